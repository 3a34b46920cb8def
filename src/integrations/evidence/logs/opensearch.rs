//! Logs in OpenSearch or Elasticsearch.

use std::{collections::BTreeMap, ops::Range};

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;
use authority::Timestamp;
use reqwest::header::AUTHORIZATION;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    LogSource, Query, Reading, Record, Sink, paging,
    paging::{Order, PAGE_LINES, Page, Paged},
};
use crate::{
    integrations::http,
    model::environment::Environment,
    model::text,
    settings::{logs, logs::Template},
};

/// Where the usual shippers put each part of a line. The first that a document has is taken.
const MESSAGE_FIELDS: [&str; 4] = ["message", "log", "msg", "body"];
const LEVEL_FIELDS: [&str; 4] = ["log.level", "level", "severityText", "severity"];
const TRACE_FIELDS: [&str; 3] = ["error.stack_trace", "stack_trace", "exception.stacktrace"];

/// Where the usual shippers put each part of a scope.
const SCOPE_FIELDS: [(&str, &str); 9] = [
    ("env", "service.environment"),
    ("env", "deployment.environment"),
    ("env", "deployment.environment.name"),
    ("env", "environment"),
    ("env", "env"),
    ("namespace", "kubernetes.namespace"),
    ("namespace", "kubernetes.namespace_name"),
    ("namespace", "k8s.namespace.name"),
    ("cluster", "orchestrator.cluster.name"),
];

pub struct OpenSearch {
    settings: logs::OpenSearch,
    fields: BTreeMap<String, Template>,
    client: reqwest::Client,
}

#[derive(Deserialize)]
struct Answer {
    #[serde(default)]
    timed_out: bool,
    #[serde(rename = "_shards")]
    shards: Option<Shards>,
    hits: Hits,
}

#[derive(Deserialize)]
struct Shards {
    total: u32,
    failed: u32,
}

#[derive(Deserialize)]
struct Hits {
    hits: Vec<Hit>,
}

#[derive(Deserialize)]
struct Hit {
    #[serde(rename = "_source", default)]
    document: Value,
    /// Its time in milliseconds, and then whatever else it was sorted by.
    sort: Vec<i64>,
}

impl OpenSearch {
    pub fn new(settings: &logs::OpenSearch) -> Result<Self> {
        let fields = settings.fields.clone().unwrap_or_else(|| [("service.name".into(), Template::service())].into());
        Ok(Self { fields, client: http::client(settings.ca_file.as_deref())?, settings: settings.clone() })
    }

    fn index(&self) -> &str {
        self.settings.index.as_deref().unwrap_or("logs-*")
    }

    /// The value that each field must have. One that the incident's scope lacks is left out.
    fn wanted(&self, Query { service, scope, .. }: &Query) -> Option<Vec<(&str, String)>> {
        let mut wanted = Vec::new();
        for (field, template) in &self.fields {
            match template.fill(service, scope) {
                Some(value) => wanted.push((field.as_str(), value)),
                None if template.names_service() => return None,
                None => {}
            }
        }
        Some(wanted)
    }

    /// With no fields in the settings, a document must not contradict the scope, and need not name it.
    fn is_from_elsewhere(&self, document: &Value, query: &Query) -> bool {
        let contradicts = |(part, name): (&str, &str)| {
            let said = field(document, name).and_then(Value::as_str);
            query.scope.get(part).zip(said).is_some_and(|(ours, theirs)| match part {
                "env" => Environment::named(ours) != Environment::named(theirs),
                _ => ours != theirs,
            })
        };
        self.settings.fields.is_none() && SCOPE_FIELDS.into_iter().any(contradicts)
    }

    async fn search(&self, search: &Value) -> Result<Answer> {
        let logs::OpenSearch { url, api_key, bearer_token, username, password, headers, .. } = &self.settings;
        let mut url = url.clone();
        url.path_segments_mut().ok().context("its url has no path")?.pop_if_empty().extend([self.index(), "_search"]);
        let mut request = self.client.post(url).json(search);
        if let Some(key) = api_key {
            request = request.header(AUTHORIZATION, format!("ApiKey {}", key.reveal()?));
        }
        let request = http::Credentials { bearer_token, username, password, headers }.apply(request)?;
        let body = paging::fetch(request, reason).await?;
        let answer: Answer = serde_json::from_slice(&body).ok().context("its answer is not a list of documents")?;
        ensure!(answer.shards.as_ref().is_none_or(|shards| shards.total > 0), "no index matches {}", self.index());
        Ok(answer)
    }

    fn message_fields(&self) -> Vec<&str> {
        self.settings.message_field.as_deref().map_or(MESSAGE_FIELDS.into(), |field| vec![field])
    }

    fn line(&self, document: &Value) -> Option<String> {
        let first = |fields: &[&str]| fields.iter().find_map(|name| field(document, name)?.as_str());
        let message = first(&self.message_fields())?.trim_end();
        let level = first(&LEVEL_FIELDS).map(str::to_uppercase);
        // A line that was shipped as it was written has its level already.
        let level = level.filter(|level| !message.starts_with('{') && !message.contains(level.as_str()));
        let level = level.map(|level| level + " ").unwrap_or_default();
        Some(format!("{level}{message}\n{}", first(&TRACE_FIELDS).unwrap_or_default()))
    }
}

fn reason(body: &[u8]) -> Option<String> {
    let error = &serde_json::from_slice::<Value>(body).ok()?["error"];
    error["root_cause"][0]["reason"].as_str().or(error["reason"].as_str()).map(String::from)
}

/// A dot in a field's name may stand for an object, or be part of a member's name.
fn field<'a>(document: &'a Value, name: &str) -> Option<&'a Value> {
    let nested = |(dot, _)| field(document.get(&name[..dot])?, &name[dot + 1..]);
    document.get(name).or_else(|| name.match_indices('.').find_map(nested))
}

/// A field that is mapped as text matches by its words, so that `api` would find the lines of `api-gateway`.
fn has_exactly(document: &Value, name: &str, wanted: &str) -> bool {
    let values = field(document, name).map(|value| value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice));
    values.is_some_and(|values| values.iter().any(|value| value == wanted))
}

#[async_trait]
impl LogSource for OpenSearch {
    fn name(&self) -> &'static str {
        "OpenSearch"
    }

    fn assumes_the_scope(&self) -> bool {
        self.settings.fields.is_none()
    }

    async fn read(&self, query: &Query, sink: &Sink) -> Result<Reading> {
        let Some(wanted) = self.wanted(query) else { return Ok(Reading::without_scope()) };
        let terms = text::list(wanted.iter().map(|(field, value)| format!("{field}={value:?}")));
        paging::read(self, query, sink, format!("{} {terms}", self.index())).await
    }

    async fn probe(&self) -> Result<()> {
        self.search(&json!({"size": 0})).await.map(drop)
    }
}

#[async_trait]
impl Paged for OpenSearch {
    async fn page(&self, query: &Query, span: Range<Timestamp>, order: Order) -> Result<Page> {
        let wanted = self.wanted(query).context("there are no fields to select by")?;
        let wanted: Vec<_> = wanted.iter().map(|(name, value)| (name.trim_end_matches(".keyword"), value)).collect();
        let time = self.settings.time_field.as_deref().unwrap_or("@timestamp");
        let between = json!({"gte": span.start.millis(), "lt": span.end.millis(), "format": "epoch_millis"});
        let mut filters = vec![json!({"range": {time: between}})];
        filters.extend(wanted.iter().map(|(name, value)| json!({"match_phrase": {*name: value}})));
        let mut shown = self.message_fields();
        shown.extend(LEVEL_FIELDS.into_iter().chain(TRACE_FIELDS).chain(wanted.iter().map(|(name, _)| *name)));
        shown.extend(SCOPE_FIELDS.map(|(_, name)| name));
        let direction = if order == Order::OldestFirst { "asc" } else { "desc" };
        let search = json!({
            "size": PAGE_LINES,
            "track_total_hits": false,
            "query": {"bool": {"filter": filters}},
            // Lines of one millisecond come in the order in which they were stored, which keeps a trace together.
            "sort": [{time: {"order": direction, "numeric_type": "date"}}, {"_doc": {"order": direction}}],
            "_source": shown,
        });
        let Answer { timed_out, shards, hits: Hits { mut hits } } = self.search(&search).await?;

        let time_of = |hit: &Hit| hit.sort.first().copied().map(Timestamp::from_millis);
        let ended_at = hits.last().filter(|_| hits.len() >= PAGE_LINES).and_then(time_of);
        hits.retain(|hit| wanted.iter().all(|(name, value)| has_exactly(&hit.document, name, value)));
        hits.retain(|hit| !self.is_from_elsewhere(&hit.document, query));
        if order == Order::NewestFirst {
            hits.reverse();
        }
        let record = |hit: &Hit| Some(Record { at: time_of(hit)?, text: self.line(&hit.document)? });
        let records: Vec<_> = hits.iter().filter_map(record).collect();
        let warning = match shards {
            Some(Shards { failed: failed @ 1.., total }) => Some(format!("{failed} of {total} shards failed")),
            _ if timed_out => Some("the search timed out".into()),
            _ if records.len() < hits.len() => Some("some documents have no message_field".into()),
            _ => None,
        };
        Ok(Page { streams: vec![records], ended_at, warning })
    }
}
