//! Logs as evidence.

mod cursor;
mod wording;

use std::time::Duration;

use anyhow::anyhow;
use authority::Timestamp;
use diagnosis::patterns::{Consumer, Level, Needle, Pattern, Search, Tally, Trend, WILDCARD};
use tokio::time::Instant;

use self::{cursor::Cursor, wording::Report};
use super::{
    changes,
    evidence::{Finding, unavailable},
};
use crate::{
    Code, Result,
    integrations::evidence::logs::{Answers, Found, Query},
    model::alert::AlertKey,
    redaction::Redacted,
    store::investigation::evidence::{About, Evidence},
    workflow::{Workflow, gate::Pass},
};

pub const MAX_CONTAINS: usize = 200;
pub const MAX_MINUTES: u32 = 7 * 24 * 60;
/// How many characters a page of patterns or lines aims at. One long stack trace may take more.
pub const PAGE: usize = 4_000;
/// How much of the time before the onset is compared with the time since. It sees an hourly job twice.
const HISTORY: Duration = Duration::from_secs(2 * 3_600);
/// How far a service's clock may be ahead of ours.
const SKEW: Duration = Duration::from_secs(300);
const PATIENCE: Duration = Duration::from_secs(20);
/// How many matching lines are counted, and can be paged through.
const MAX_MATCHES: usize = 1_000;

pub struct Asked<'a> {
    pub service: Option<&'a str>,
    pub contains: Option<&'a str>,
    pub minutes: Option<u32>,
    pub cursor: Option<&'a str>,
}

pub struct Page {
    pub evidence: Evidence,
    /// Part of the log was not read.
    pub is_incomplete: bool,
    pub cursor: Option<String>,
}

/// One page of a service's patterns, or of its matching lines, in at most `room` characters of JSON.
pub async fn query(pass: &mut Pass<'_>, asked: &Asked<'_>, room: usize) -> Result<Page> {
    let workflow = pass.workflow;
    if !workflow.logs.is_set() {
        return Err(Code::Conflict.because("No source of logs is set. Add [logs.files] or another to the settings."));
    }
    if asked.minutes.is_some_and(|minutes| !(1..=MAX_MINUTES).contains(&minutes)) {
        return Err(Code::Invalid.because(format!("Look back 1 to {MAX_MINUTES} minutes.")));
    }
    let service = asked.service.map(str::trim).filter(|name| !name.is_empty());
    let service = service.unwrap_or(&pass.record.key.service).to_owned();
    pass.sight().must_see(&service)?;

    let cursor = Cursor::of(asked, &service)?;
    let now = cursor.until.unwrap_or_else(|| workflow.clock.now());
    let onset = changes::onset(&pass.tx, &pass.record).await?;
    let since = asked.minutes.map_or(onset - HISTORY, |minutes| now - Duration::from_secs(60) * minutes);
    let mut query = around(&service, &pass.record.key, onset, now, PATIENCE);
    query.window = since..cursor.until.unwrap_or(query.window.end);

    let report = match asked.contains.filter(|text| !text.trim().is_empty()) {
        Some(contains) => pass.unlocked(lines(workflow, query, contains)).await??,
        None => pass.unlocked(patterns(workflow, query)).await??,
    };
    let (text, shown) = report.page(workflow, cursor.position, room)?;
    let next = cursor.after(shown, now.max(report.newest() + Duration::from_millis(1)));
    Ok(Page {
        evidence: Finding::fetched("logs", About::service(&service), text).keep(pass).await?,
        is_incomplete: report.is_incomplete(),
        cursor: (next.position < report.len()).then(|| next.to_string()),
    })
}

fn around(service: &str, key: &AlertKey, onset: Timestamp, now: Timestamp, patience: Duration) -> Query {
    let window = onset - HISTORY..now + SKEW;
    Query {
        service: service.into(),
        scope: key.scope.clone(),
        wider_scope: Some(key.scope_of(service)).filter(|wider| *wider != key.scope),
        window,
        focus: onset,
        now,
        deadline: Instant::now() + patience,
    }
}

/// Lists the patterns that occur in the query's window. However short that is, they are compared with their history.
async fn patterns(workflow: &Workflow, mut query: Query) -> Result<Report> {
    let since = query.window.start;
    query.window.start = since.min(query.focus - HISTORY);
    let (found, failures) = must_have_lines(workflow, &query, tally(workflow, &query).await)?;
    let mut summary = found.consumer.summarise(&found.reading.coverage);
    summary.patterns.retain(|pattern| pattern.seen.is_none_or(|(_, last_at)| last_at >= since.millis()));
    if summary.patterns.is_empty() {
        return Err(nothing(workflow, &format!("{} has logged nothing since {since}.", query.service)));
    }
    Ok(Report::of_patterns(&query, found.source, &found.reading, &failures, summary))
}

async fn tally(workflow: &Workflow, query: &Query) -> Answers<Tally> {
    let Query { window, focus, .. } = query;
    workflow.logs.ask(query, || Tally::new(window.start.millis()..window.end.millis(), focus.millis())).await
}

/// Only what would be shown of a line can match, and not even the name of a hole. Otherwise a caller could guess a
/// password letter by letter.
async fn lines(workflow: &Workflow, mut query: Query, contains: &str) -> Result<Report> {
    query.focus = query.window.end;
    // Evidence repeats this text, so whatever a caller writes inside a hole must not stay in it.
    let contains = &Redacted::exact(contains).with_holes_as(WILDCARD);
    let needle = Needle::new(contains);
    let search = || {
        let (redactor, sought) = (workflow.redactor.clone(), needle.clone());
        let is_shown = move |line: &str| sought.is_in(redactor.clean(line).with_holes_as("\0").as_bytes());
        let window = query.window.start.millis()..query.window.end.millis();
        Search::new(window, needle.clone(), MAX_MATCHES + 1, Box::new(is_shown))
    };
    let (found, failures) = must_have_lines(workflow, &query, workflow.logs.ask(&query, search).await)?;
    let Found { source, reading, consumer } = found;
    let searched = consumer.lines();
    let matches = tokio::task::spawn_blocking(|| consumer.finish()).await.map_err(anyhow::Error::from)?;
    let report = Report::of_lines(&query, source, &reading, &failures, contains, searched, matches);
    if report.len() == 0 {
        return Err(nothing(workflow, &format!("{} Leave out contains to see its patterns.", report.heading())));
    }
    Ok(report)
}

/// What the first source with lines gave, and why any before it failed.
fn must_have_lines<C>(workflow: &Workflow, query: &Query, answers: Answers<C>) -> Result<(Found<C>, Vec<String>)> {
    let failures: Vec<_> = answers.failures.iter().map(|error| format!("{error:#}.")).collect();
    match answers.found {
        Some(found) => Ok((found, failures)),
        None if failures.is_empty() => Err(nothing(workflow, &wording::no_lines(query, &answers.empty))),
        None => Err(unavailable(workflow, &anyhow!(failures.join(" ")))),
    }
}

/// Silence is a refusal, so that it can never be cited.
fn nothing(workflow: &Workflow, what: &str) -> crate::Error {
    Code::Conflict
        .because(format!("Nothing was found, which does not show that all is well. {}", &*workflow.redact(what)))
}

/// What stands out in a service's log, for the first look.
pub struct Unusual {
    /// The most notable first. It is empty when nothing is new or has grown.
    pub shifts: Vec<Shifted>,
    /// The first few of them as evidence, in under 900 characters, with any warning or error that may be new by chance.
    pub text: Option<Redacted>,
    /// If not, the lack of shifts says nothing.
    pub is_compared: bool,
    /// Part of the log was not read.
    pub is_incomplete: bool,
}

pub struct Shifted {
    /// When it appeared, or began to grow.
    pub first_at: Timestamp,
    pub lines: u64,
    pub is_new: bool,
    pub is_severe: bool,
}

/// It holds no database connection. `None` if this service has no log, or no lines in that time.
pub async fn unusual(
    workflow: &Workflow,
    service: &str,
    key: &AlertKey,
    onset: Timestamp,
    patience: Duration,
) -> anyhow::Result<Option<Unusual>> {
    const MAX_SHIFTS: usize = 10;
    const ROOM: usize = 899;
    let query = around(service, key, onset, workflow.clock.now(), patience);
    let Answers { found, failures, .. } = tally(workflow, &query).await;
    let Some(Found { source, reading, consumer }) = found else {
        return failures.into_iter().next().map_or(Ok(None), Err);
    };
    let mut summary = consumer.summarise(&reading.coverage);
    let is_compared = summary.patterns.iter().any(|pattern| !matches!(pattern.trend, Trend::Unknown | Trend::Late));
    // One line is too little to make a suspect, and may still be the one that says what happened to it.
    let may_explain = |pattern: &Pattern| matches!(pattern.trend, Trend::New { .. }) && pattern.level > Level::Routine;
    summary.patterns.retain(|pattern| shifted_at(pattern).is_some() || may_explain(pattern));
    let shift = |pattern: &Pattern| {
        let is_new = matches!(pattern.trend, Trend::New { .. });
        Some(Shifted {
            first_at: shifted_at(pattern)?,
            lines: if is_new { pattern.lines() } else { pattern.after },
            is_new,
            is_severe: pattern.level == Level::Error,
        })
    };
    let shifts = summary.patterns.iter().filter_map(shift).take(MAX_SHIFTS).collect();
    let failures: Vec<_> = failures.iter().map(|error| format!("{error:#}.")).collect();
    let report = Report::of_patterns(&query, source, &reading, &failures, summary);
    let text = if report.len() > 0 { Some(report.only_page(workflow, ROOM)?) } else { None };
    Ok(Some(Unusual { shifts, text, is_compared, is_incomplete: report.is_incomplete() }))
}

/// When a pattern appeared or began to grow, unless chance explains that.
fn shifted_at(pattern: &Pattern) -> Option<Timestamp> {
    let at = match pattern.trend {
        Trend::New { may_be_chance: false } => pattern.seen?.0,
        Trend::Grown { since, .. } => since,
        Trend::New { may_be_chance: true } | Trend::Fallen | Trend::Steady | Trend::Late | Trend::Unknown => {
            return None;
        }
    };
    Some(Timestamp::from_millis(at))
}
