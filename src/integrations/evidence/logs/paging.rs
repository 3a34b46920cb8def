//! Reads a window from a server that gives only so many lines at a time.
//!
//! The lines after the focus are read forward from it and backward from the end, and those before it backward, by
//! turns. What is left when time runs out is thus at most two stretches, and counts are compared over the rest.

use std::ops::Range;

use anyhow::{Context, Result};
use async_trait::async_trait;
use authority::Timestamp;
use diagnosis::patterns::Coverage;
use reqwest::RequestBuilder;
use tokio::time::timeout_at;

use super::{Query, Reading, Record, Sink};
use crate::{integrations::http, model::text};

/// Loki refuses to give more, unless it is set up otherwise.
pub const PAGE_LINES: usize = 5_000;
const MAX_PAGES: usize = 100;
const MAX_ANSWER: usize = 32 << 20;

#[derive(Clone, Copy, PartialEq)]
pub enum Order {
    OldestFirst,
    NewestFirst,
}

#[derive(Default)]
pub struct Page {
    /// The records of each stream, oldest first.
    pub streams: Vec<Vec<Record>>,
    /// If the page was full: the time of the line at which it ended.
    pub ended_at: Option<Timestamp>,
    /// The server says that it left something out, for this reason.
    pub warning: Option<String>,
}

#[async_trait]
pub trait Paged: Sync {
    /// Up to [`PAGE_LINES`] of the query's lines from one end of `span`.
    async fn page(&self, query: &Query, span: Range<Timestamp>, order: Order) -> Result<Page>;
}

pub async fn read(source: &dyn Paged, query: &Query, sink: &Sink, place: String) -> Result<Reading> {
    const BEFORE: usize = 0;
    const AFTER: usize = 1;
    let Range { start, end } = query.window;
    let focus = query.focus.max(start).min(end);
    let mut unread = [start.millis()..focus.millis(), focus.millis()..end.millis()];
    let turns = [(AFTER, Order::OldestFirst), (BEFORE, Order::NewestFirst), (AFTER, Order::NewestFirst)];
    let mut reading = Reading { place, ..Reading::default() };
    let mut pages = 0;
    for (side, order) in turns.into_iter().cycle() {
        if pages == MAX_PAGES || unread.iter().all(Range::is_empty) {
            break;
        }
        let span = &mut unread[side];
        if Range::is_empty(span) {
            continue;
        }
        let asked = source.page(query, Timestamp::from_millis(span.start)..Timestamp::from_millis(span.end), order);
        let page = match timeout_at(query.deadline, asked).await.context("it was too slow").flatten() {
            Ok(page) => page,
            Err(error) if pages == 0 => return Err(error),
            Err(error) => {
                reading.remarks.push(format!("The read ended early: {error:#}."));
                break;
            }
        };
        pages += 1;
        let warning = page.warning.map(|warning| format!("Lines may be missing: {}.", text::clip(&warning, 200)));
        reading.remarks.extend(warning.filter(|warning| !reading.remarks.contains(warning)));
        let read = advance(span, page.ended_at.map(Timestamp::millis), order, &mut reading.coverage);
        for mut records in page.streams {
            records.retain(|record| read.contains(&record.at.millis()));
            sink.records(records).await?;
        }
    }
    reading.coverage.gaps.extend(unread.into_iter().filter(|span| !span.is_empty()));
    Ok(reading)
}

/// Takes what a page has covered from `span`, and gives it. A full page may lack some lines of its last millisecond, so
/// that is left to the next page. If it is the only one, its other lines are out of reach.
fn advance(span: &mut Range<i64>, ended_at: Option<i64>, order: Order, coverage: &mut Coverage) -> Range<i64> {
    let Range { start, end } = *span;
    let Some(ended_at) = ended_at.map(|at| at.clamp(start, end - 1)) else {
        span.start = end;
        return start..end;
    };
    let mut read = match order {
        Order::OldestFirst => start..ended_at,
        Order::NewestFirst => ended_at + 1..end,
    };
    if read.is_empty() {
        read = ended_at..ended_at + 1;
        coverage.gaps.push(read.clone());
    }
    match order {
        Order::OldestFirst => span.start = read.end,
        Order::NewestFirst => span.end = read.start,
    }
    read
}

/// Gives the body of a success. For anything else, the error quotes the server's words.
pub async fn fetch(request: RequestBuilder, reason: fn(&[u8]) -> Option<String>) -> Result<Vec<u8>> {
    let response = http::send(request).await.context("it could not be reached")?;
    let status = response.status();
    let body = http::read(response, MAX_ANSWER).await?;
    let words = || reason(&body).unwrap_or_else(|| String::from_utf8_lossy(&body[..body.len().min(4_000)]).into());
    anyhow::ensure!(status.is_success(), "it answered {status}: {}", text::one_line(&words()));
    Ok(body)
}
