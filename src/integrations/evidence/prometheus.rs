//! Range queries and lists of series, from any Prometheus-compatible API.

use std::{collections::BTreeMap, time::Duration};

use anyhow::{Context, Result, bail};
use authority::{
    Timestamp,
    incident::verdict::{Samples, number},
};
use diagnosis::metrics::Point;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;

use crate::{
    integrations::{aws, http},
    model::{alert::Labels, text},
    settings,
};

const MAX_ANSWER: usize = 8 << 20;
const MAX_SAMPLE: usize = 400;
/// For this long, VictoriaMetrics gives earlier points in place of its newest: its flag `-search.latencyOffset`.
const VICTORIA_METRICS_DELAY: Duration = Duration::from_secs(30);

/// The source understood the request, and will not run this query.
#[derive(Debug, thiserror::Error)]
#[error("The metrics source answered {0}")]
pub struct Declined(String);

pub struct Prometheus {
    settings: settings::Prometheus,
    client: reqwest::Client,
    signer: Option<aws::Signer>,
}

#[derive(Deserialize)]
pub struct Rule {
    pub name: String,
    pub query: String,
    #[serde(default)]
    pub labels: BTreeMap<String, String>,
}

/// Evenly spaced moments.
#[derive(Clone, Copy, Debug)]
pub struct Range {
    pub start: Timestamp,
    pub step_seconds: u32,
    pub samples: usize,
}

#[derive(Debug, Default)]
pub struct Matrix {
    /// The source warned that something was left out.
    pub partial: bool,
    /// Samples that are newer than this may not be the real ones yet.
    pub delay: Duration,
    /// Each has one entry for every moment of the range.
    pub series: BTreeMap<Labels, Samples>,
}

#[derive(Deserialize)]
struct Answer<T> {
    data: Option<T>,
    /// Text or, from Google, an object with a `message`.
    error: Option<Value>,
    warnings: Option<Vec<String>>,
    /// VictoriaMetrics' way to warn.
    #[serde(rename = "isPartial")]
    is_partial: Option<bool>,
}

/// A successful [`Answer`].
struct Answered<T> {
    data: T,
    is_partial: bool,
    is_victoria_metrics: bool,
}

#[derive(Deserialize)]
struct Data {
    result: Vec<Series>,
}

#[derive(Deserialize)]
struct Series {
    metric: BTreeMap<String, String>,
    #[serde(default)]
    values: Vec<(f64, String)>,
}

impl Prometheus {
    pub fn new(settings: &settings::Prometheus) -> Result<Self> {
        let signer = settings.sigv4.as_ref().map(aws::Signer::new).transpose()?;
        Ok(Self { signer, client: http::client(settings.ca_file.as_deref())?, settings: settings.clone() })
    }

    pub fn service_labels(&self) -> &[String] {
        &self.settings.service_labels
    }

    pub async fn query(&self, query: &str, range: Range) -> Result<Matrix> {
        let form = [
            ("query", query),
            ("start", &seconds(range.start)),
            ("end", &seconds(range.end())),
            ("step", &range.step_seconds.to_string()),
        ];
        let answer: Answered<Data> = self.ask(self.client.post(self.url("query_range")).form(&form)).await?;
        let placed = |series: Series| (series.metric.into_iter().collect(), range.place(&series.values));
        Ok(Matrix {
            partial: answer.is_partial,
            delay: self
                .settings
                .delay
                .or(answer.is_victoria_metrics.then_some(VICTORIA_METRICS_DELAY))
                .unwrap_or_default(),
            series: answer.data.result.into_iter().map(placed).collect(),
        })
    }

    /// The values that a label had in that time, among the series of a selector.
    pub async fn label_values(&self, label: &str, selector: &str, during: [Timestamp; 2]) -> Result<Vec<String>> {
        let request = self.client.get(self.url(&format!("label/{label}/values")));
        Ok(self.ask(request.query(&matching(selector, during))).await?.data)
    }

    /// The labels of each series that a selector matched in that time.
    pub async fn series(&self, selector: &str, during: [Timestamp; 2]) -> Result<Vec<Labels>> {
        let request = self.client.post(self.url("series")).form(&matching(selector, during));
        let found: Vec<BTreeMap<String, String>> = self.ask(request).await?.data;
        Ok(found.into_iter().map(Labels::from_iter).collect())
    }

    pub async fn alert_rules(&self) -> Result<Vec<Rule>> {
        #[derive(Deserialize)]
        struct Groups {
            groups: Vec<Group>,
        }
        #[derive(Deserialize)]
        struct Group {
            rules: Vec<Rule>,
        }
        let request = self.client.get(self.url("rules")).query(&[("type", "alert"), ("exclude_alerts", "true")]);
        Ok(self.ask::<Groups>(request).await?.data.groups.into_iter().flat_map(|group| group.rules).collect())
    }

    /// Where it sends its alerts.
    pub async fn alertmanagers(&self) -> Result<Vec<url::Url>> {
        let found: Value = self.ask(self.client.get(self.url("alertmanagers"))).await?.data;
        let active = found["activeAlertmanagers"].as_array().into_iter().flatten();
        Ok(active.filter_map(|it| it["url"].as_str()?.parse().ok()).collect())
    }

    fn url(&self, path: &str) -> String {
        format!("{}/api/v1/{path}", self.settings.url.as_str().trim_end_matches('/'))
    }

    async fn ask<T: DeserializeOwned>(&self, request: reqwest::RequestBuilder) -> Result<Answered<T>> {
        let mut request = self.with_credentials(request)?.build()?;
        if let Some(signer) = &self.signer {
            signer.sign(&mut request).await?;
        }
        let response = http::send(reqwest::RequestBuilder::from_parts(self.client.clone(), request)).await;
        let response = response.context("The metrics source could not be reached")?;
        let (status, names_its_host) = (response.status(), response.headers().contains_key("x-server-hostname"));
        let body = http::read(response, MAX_ANSWER).await.context("The metrics source could not be read")?;
        match serde_json::from_slice(&body) {
            Ok(Answer { data: Some(data), error: None, warnings, is_partial }) if status.is_success() => Ok(Answered {
                data,
                // Thanos and some releases of Prometheus put advice about the query among the warnings.
                is_partial: is_partial == Some(true)
                    || warnings.iter().flatten().any(|warning| !warning.contains("PromQL info:")),
                // Only VictoriaMetrics sends that header or that member.
                is_victoria_metrics: names_its_host || is_partial.is_some(),
            }),
            Ok(Answer { error: Some(error), .. }) => {
                let said = format!("{status}: {}", error.as_str().or(error["message"].as_str()).unwrap_or("no reason"));
                if matches!(status.as_u16(), 400 | 422) {
                    Err(Declined(said).into())
                } else {
                    bail!("The metrics source answered {said}")
                }
            }
            _ => bail!("The metrics source answered {status}, and not with a query result"),
        }
    }

    fn with_credentials(&self, request: reqwest::RequestBuilder) -> Result<reqwest::RequestBuilder> {
        let settings::Prometheus { bearer_token, username, password, headers, .. } = &self.settings;
        http::Credentials { bearer_token, username, password, headers }.apply(request)
    }
}

fn seconds(time: Timestamp) -> String {
    format!("{}.{:03}", time.millis() / 1_000, time.millis() % 1_000)
}

fn matching(selector: &str, [start, end]: [Timestamp; 2]) -> [(&'static str, String); 3] {
    [("match[]", selector.into()), ("start", seconds(start)), ("end", seconds(end))]
}

impl Range {
    /// It ends at `end` exactly, so that it holds the newest samples, and reaches back to about `start`.
    pub fn between(start: Timestamp, end: Timestamp, step_seconds: u32) -> Self {
        let steps = (end.since(start).as_secs() / u64::from(step_seconds)) as u32;
        Self {
            start: end - Duration::from_secs(step_seconds.into()) * steps,
            step_seconds,
            samples: steps as usize + 1,
        }
    }

    pub fn at(moment: Timestamp) -> Self {
        Self::ending_by(moment, 1, 1)
    }

    /// Thanos and VictoriaMetrics move a range to whole multiples of its step, so these two give ranges that are there
    /// already. This one begins at `time`, or less than a step after it.
    pub fn starting_from(time: Timestamp, step_seconds: u32, samples: usize) -> Self {
        let step = i64::from(step_seconds) * 1_000;
        Self { start: Timestamp::from_millis((time.millis() + step - 1) / step * step), step_seconds, samples }
    }

    /// It ends at `time`, or less than a step before it.
    pub fn ending_by(time: Timestamp, step_seconds: u32, samples: usize) -> Self {
        let step = i64::from(step_seconds) * 1_000;
        Self {
            start: Timestamp::from_millis((time.millis() / step - (samples as i64 - 1)) * step),
            step_seconds,
            samples,
        }
    }

    pub fn end(self) -> Timestamp {
        self.start.plus_seconds(self.step_seconds * (self.samples as u32 - 1))
    }

    /// The samples that hold a number, each with its moment.
    pub fn points(self, samples: &Samples) -> Vec<Point> {
        let moments = (0..).map(|step| self.start.seconds() + step * i64::from(self.step_seconds));
        moments.zip(samples).filter_map(|(at, sample)| Some(Point { at, value: number(sample.as_deref()?)? })).collect()
    }

    /// The reverse of [`Self::points`].
    pub fn samples(self, points: &[Point]) -> Samples {
        self.place(&points.iter().map(|point| (point.at as f64, text::number(point.value))).collect::<Vec<_>>())
    }

    /// The source leaves out the moments for which it has nothing.
    fn place(self, values: &[(f64, String)]) -> Samples {
        let mut samples = vec![None; self.samples];
        for (seconds, value) in values {
            let steps = ((seconds - self.start.millis() as f64 / 1_000.0) / f64::from(self.step_seconds)).round();
            if let Some(sample) = samples.get_mut(steps as usize).filter(|_| steps >= 0.0) {
                *sample = Some(text::clip(&text::storable(value), MAX_SAMPLE));
            }
        }
        samples
    }
}
