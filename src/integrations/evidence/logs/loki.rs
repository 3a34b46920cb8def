//! Logs in Loki, or in anything else that serves its `query_range`.

use std::{collections::BTreeMap, ops::Range};

use anyhow::{Context, Result};
use async_trait::async_trait;
use authority::Timestamp;
use reqwest::RequestBuilder;
use serde::{Deserialize, de::IgnoredAny};

use super::{
    LogSource, Query, Reading, Record, Sink, paging,
    paging::{Order, PAGE_LINES, Page, Paged},
};
use crate::{
    integrations::http,
    model::environment::Environment,
    settings::{logs, logs::Template},
};

const NANOS_A_MILLI: i64 = 1_000_000;

/// The last two are what Loki makes of OpenTelemetry's attributes.
const ENV_LABELS: [&str; 4] = ["env", "environment", "deployment_environment", "deployment_environment_name"];

pub struct Loki {
    settings: logs::Loki,
    client: reqwest::Client,
}

#[derive(Deserialize)]
struct Answer {
    data: Data,
    #[serde(default)]
    warnings: Vec<String>,
}

#[derive(Deserialize)]
struct Data {
    result: Vec<Stream>,
}

#[derive(Deserialize)]
struct Stream {
    values: Vec<Line>,
}

/// Its time in nanoseconds, its text, and perhaps its metadata.
#[derive(Deserialize)]
struct Line(String, String, #[serde(default)] IgnoredAny);

impl Loki {
    pub fn new(settings: &logs::Loki) -> Result<Self> {
        Ok(Self { client: http::client(settings.ca_file.as_deref())?, settings: settings.clone() })
    }

    /// A label that the incident's scope lacks is left out. With no labels in the settings, a stream must not
    /// contradict the scope, and need not name it.
    fn selector(&self, Query { service, scope, .. }: &Query) -> Option<String> {
        let default = BTreeMap::from([("service_name".to_owned(), Template::service())]);
        let labels = self.settings.labels.as_ref().unwrap_or(&default);
        let mut matchers = Vec::new();
        for (label, template) in labels {
            match template.fill(service, scope) {
                Some(value) => matchers.push(format!("{label}={}", quoted(&value))),
                None if template.names_service() => return None,
                None => {}
            }
        }
        if self.settings.labels.is_none() {
            for (part, value) in scope.scope().0 {
                let (labels, same) = match part.as_str() {
                    "env" => (&ENV_LABELS[..], Environment::named(&value).pattern()),
                    part => (&[part][..], regex::escape(&value)),
                };
                let same_or_none = quoted(&format!("{same}|"));
                matchers.extend(labels.iter().map(|label| format!("{label}=~{same_or_none}")));
            }
        }
        Some(format!("{{{}}}", matchers.join(",")))
    }

    fn get(&self, path: &str) -> RequestBuilder {
        self.client.get(format!("{}/loki/api/v1/{path}", self.settings.url.as_str().trim_end_matches('/')))
    }

    async fn send(&self, request: RequestBuilder) -> Result<Vec<u8>> {
        let logs::Loki { bearer_token, username, password, headers, .. } = &self.settings;
        let request = http::Credentials { bearer_token, username, password, headers }.apply(request)?;
        // Its errors are plain text.
        paging::fetch(request, |_| None).await
    }
}

/// LogQL's strings are Go's, which take every escape that JSON writes.
fn quoted(value: &str) -> String {
    serde_json::Value::from(value).to_string()
}

#[async_trait]
impl LogSource for Loki {
    fn name(&self) -> &'static str {
        "Loki"
    }

    fn assumes_the_scope(&self) -> bool {
        self.settings.labels.is_none()
    }

    async fn read(&self, query: &Query, sink: &Sink) -> Result<Reading> {
        match self.selector(query) {
            Some(selector) => paging::read(self, query, sink, selector).await,
            None => Ok(Reading::without_scope()),
        }
    }

    async fn probe(&self) -> Result<()> {
        self.send(self.get("labels")).await.map(drop)
    }
}

#[async_trait]
impl Paged for Loki {
    async fn page(&self, query: &Query, span: Range<Timestamp>, order: Order) -> Result<Page> {
        let nanos = |time: Timestamp| (i128::from(time.millis()) * i128::from(NANOS_A_MILLI)).to_string();
        let parameters = [
            ("query", self.selector(query).context("there is no selector")?),
            ("start", nanos(span.start)),
            ("end", nanos(span.end)),
            ("limit", PAGE_LINES.to_string()),
            ("direction", if order == Order::OldestFirst { "forward" } else { "backward" }.into()),
        ];
        let body = self.send(self.get("query_range").query(&parameters)).await?;
        let answer: Answer = serde_json::from_slice(&body).ok().context("its answer is not a list of log lines")?;

        let records = |Stream { mut values }| {
            if order == Order::NewestFirst {
                values.reverse();
            }
            let record = |Line(nanos, text, _)| {
                let nanos: i64 = nanos.parse().context("its answer has a time that is no number")?;
                Ok(Record { at: Timestamp::from_millis(nanos / NANOS_A_MILLI), text })
            };
            values.into_iter().map(record).collect::<Result<Vec<_>>>()
        };
        let streams = answer.data.result.into_iter().map(records).collect::<Result<Vec<_>>>()?;
        let times = || streams.iter().flatten().map(|record| record.at);
        let last = if order == Order::OldestFirst { times().max() } else { times().min() };
        let ended_at = last.filter(|_| times().count() >= PAGE_LINES);
        Ok(Page { streams, ended_at, warning: answer.warnings.into_iter().next() })
    }
}
