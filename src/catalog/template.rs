//! `{{placeholders}}`. A value is encoded for the place where it lands, and is never read again, so
//! it cannot become syntax or another placeholder.

use std::{collections::BTreeSet, sync::LazyLock};

use authority::incident::proposal::{Param, Params};
use percent_encoding::{AsciiSet, CONTROLS, NON_ALPHANUMERIC, utf8_percent_encode};
use regex::{Captures, Regex};
use serde_json::Value;

use super::ensure;
use crate::model::{
    alert::{AlertKey, Labels},
    promql::{self, escape},
};

const IN_URL: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
const IN_HEADER: &AsciiSet = &CONTROLS.add(b'%');

/// What `{{scope}}` becomes when the incident has none. It matches every series, and keeps the commas around it legal.
pub const ANY_SCOPE: &str = r#"env=~".*""#;

#[derive(Clone, Debug, Default)]
pub struct Bindings {
    pub service: String,
    pub scope: Labels,
    /// As [`AlertKey::spellings`].
    pub spellings: Labels,
    pub target: String,
    pub incident: String,
    /// When the proposal was made.
    pub time: String,
    pub params: Params,
    /// In an undo, the value that was read before the fix.
    pub current: Option<String>,
    /// In a query, one value of each label that it uses.
    pub labels: Labels,
}

impl Bindings {
    pub fn of(key: &AlertKey) -> Self {
        let AlertKey { service, scope, spellings, .. } = key.clone();
        Self { target: service.clone(), service, scope, spellings, ..Self::default() }
    }

    pub fn promql(&self, template: &str) -> Result<String, String> {
        query(template, self)
    }

    /// For a query that judges nothing, and is about no one subject: a matcher that uses a label matches every value.
    pub fn promql_for_any_subject(&self, template: &str) -> Result<String, String> {
        query(&for_any_subject(template), self)
    }

    /// Stand-ins with which a template can be tried out.
    pub fn sample(value: &str) -> Self {
        let scope = ["cluster", "namespace", "env"].into_iter().map(|label| (label, value)).collect();
        let sample = || value.to_owned();
        Self { service: sample(), scope, target: sample(), incident: sample(), time: sample(), ..Self::default() }
    }

    fn get(&self, name: &str) -> Result<Param, String> {
        let text = |text: &str| Param::Text(text.into());
        match name.split_once('.').unwrap_or((name, "")) {
            ("service", "") => Ok(text(&self.service)),
            ("target", "") => Ok(text(&self.target)),
            ("incident", "") => Ok(text(&self.incident)),
            ("time", "") => Ok(text(&self.time)),
            ("current", "") => self
                .current
                .as_deref()
                .map(text)
                .ok_or("{{current}} stands only in the undo of an action with current".into()),
            ("scope", label) => {
                self.scope.get(label).map(text).ok_or(format!("the incident's scope has no label {label:?}"))
            }
            ("labels", label) => self.labels.get(label).map(text).ok_or(format!(
                "{{{{{name}}}}} stands only in a query; give the action a parameter of type label, and use that"
            )),
            ("params", param) => self.params.get(param).cloned().ok_or(format!("there is no parameter {param:?}")),
            _ => Err(format!(
                "{{{{{name}}}}} is unknown; use params.NAME, target, service, scope.LABEL, incident or time"
            )),
        }
    }
}

/// Replaces each placeholder by what `place` makes of its name and the template before it.
fn fill(template: &str, place: impl Fn(&str, &str) -> Result<String, String>) -> Result<String, String> {
    let (mut filled, mut done) = (String::new(), 0);
    while let Some(found) = template[done..].find("{{") {
        // In `metric{{{scope}}}` the first brace is the query's own.
        let open = done + found + template[done + found..].bytes().take_while(|c| *c == b'{').count() - 2;
        let length = template[open..].find("}}").ok_or("a {{ is never closed")?;
        filled += &template[done..open];
        filled += &place(template[open + 2..open + length].trim(), &template[..open])?;
        done = open + length + 2;
    }
    Ok(filled + &template[done..])
}

pub fn plain(template: &str, bindings: &Bindings) -> Result<String, String> {
    fill(template, |name, _| Ok(bindings.get(name)?.to_string()))
}

pub fn url(template: &str, bindings: &Bindings) -> Result<String, String> {
    fill(template, |name, _| {
        let value = bindings.get(name)?.to_string();
        // Dots climb the path even when they are percent-encoded.
        ensure(!value.trim_matches('.').is_empty(), format!("{name} cannot be only dots in a URL"))?;
        Ok(utf8_percent_encode(&value, IN_URL).to_string())
    })
}

pub fn header(template: &str, bindings: &Bindings) -> Result<String, String> {
    fill(template, |name, _| Ok(utf8_percent_encode(&bindings.get(name)?.to_string(), IN_HEADER).to_string()))
}

/// A string that is one placeholder and nothing else takes the value's own type.
pub fn json(template: &Value, bindings: &Bindings) -> Result<Value, String> {
    Ok(match template {
        Value::String(text) => match text.strip_prefix("{{").and_then(|rest| rest.strip_suffix("}}")) {
            Some(name) if !name.contains(['{', '}']) => serde_json::json!(bindings.get(name.trim())?),
            _ => plain(text, bindings)?.into(),
        },
        Value::Array(items) => items.iter().map(|item| json(item, bindings)).collect::<Result<_, _>>()?,
        Value::Object(members) => {
            let member = |(name, value): (&String, &Value)| {
                ensure(!name.contains("{{"), "a placeholder cannot be a name in the body")?;
                Ok((name.clone(), json(value, bindings)?))
            };
            members.iter().map(member).collect::<Result<_, String>>()?
        }
        other => other.clone(),
    })
}

/// `{{scope}}` becomes label matchers. Any other value is escaped for the query's own double quotes, where
/// [`super::query`] has made sure that it stands.
fn query(template: &str, bindings: &Bindings) -> Result<String, String> {
    static ENDS_IN_PATTERN: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"~\s*"(?:[^"\\]|\\.)*$"#).expect("it is a pattern"));
    fill(template, |name, before| {
        let value = match name.split_once('.') {
            None if name == "scope" => return Ok(scope_matchers(bindings)),
            // A label that the incident lacks matches the series that lack it too.
            Some(("scope", label @ ("cluster" | "namespace" | "env"))) => {
                bindings.scope.get(label).unwrap_or_default().to_owned()
            }
            _ => bindings.get(name)?.to_string(),
        };
        Ok(escape(&if ENDS_IN_PATTERN.is_match(before) { promql::literally(&value) } else { value }))
    })
}

/// The labels that a query uses as `{{labels.NAME}}`.
pub fn labels_in(template: &str) -> BTreeSet<String> {
    static PLACEHOLDER: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\{\{\s*labels\.([^}]*?)\s*\}\}").expect("it is a pattern"));
    PLACEHOLDER.captures_iter(template).map(|found| found[1].to_owned()).collect()
}

/// The template with `=~".+"` for each matcher that selects by one of those labels.
pub(super) fn for_any_subject(template: &str) -> String {
    static STRING: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"(?:(!=|!~|=~|=)\s*)?"(?:[^"\\]|\\.)*""#).expect("it is a pattern"));
    let widened = |found: &Captures| {
        let selects = found.get(1).is_some_and(|operator| operator.as_str().starts_with('='));
        if selects && !labels_in(&found[0]).is_empty() { r#"=~".+""#.into() } else { found[0].to_owned() }
    };
    STRING.replace_all(template, widened).into_owned()
}

/// The series have each label as the alert spelled it.
fn scope_matchers(Bindings { scope, spellings, .. }: &Bindings) -> String {
    let matcher = |(part, value): (&String, &String)| {
        format!("{}=\"{}\"", promql::label(spellings.get(part).unwrap_or(part)), escape(value))
    };
    if scope.0.is_empty() { ANY_SCOPE.into() } else { scope.0.iter().map(matcher).collect::<Vec<_>>().join(",") }
}
