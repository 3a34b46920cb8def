//! Writes pieces of a catalogue, for a person to read and keep.

use super::{Catalog, query::Dialect};
use crate::model::promql::Query;

/// A string that JSON, YAML and TOML all read as this text.
pub fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string().replace('\u{7f}', r"\u007f")
}

/// A name of an action or a check, from any words.
fn name(words: &str) -> String {
    let mut name = String::new();
    for (before, letter) in " ".chars().chain(words.chars()).zip(words.chars()) {
        if !letter.is_ascii_alphanumeric() || (letter.is_ascii_uppercase() && before.is_ascii_lowercase()) {
            name.extend((!name.is_empty() && !name.ends_with('_')).then_some('_'));
        }
        name.extend(letter.is_ascii_alphanumeric().then(|| letter.to_ascii_lowercase()));
    }
    name.truncate(40);
    Some(name.trim_end_matches('_')).filter(|name| !name.is_empty()).unwrap_or("alert").into()
}

pub struct Check {
    pub alert: String,
    pub query: String,
    /// Its key and its value.
    bound: (&'static str, String),
}

impl Check {
    /// It passes where the rule does not fire. `None` unless the rule compares one measurement with one number.
    pub fn of_rule(alert: &str, rule: &str) -> Option<Self> {
        let (query, fires_when, threshold) = Query::parse(rule).ok()?.threshold()?;
        let passes = match fires_when.as_str() {
            ">" => "at_most",
            ">=" => "below",
            "<" => "at_least",
            "<=" => "above",
            "==" if threshold == 0.0 => "above",
            _ => return None,
        };
        Dialect::PromQl.check_measures(&query, matches!(passes, "at_most" | "below")).ok()?;
        Some(Self { alert: alert.into(), query, bound: (passes, threshold.to_string()) })
    }

    /// A catalogue refuses it until it has been filled in.
    pub fn blank(alert: &str) -> Self {
        Self { alert: alert.into(), query: String::new(), bound: ("below", "1".into()) }
    }

    /// As it stands under a service's `checks`.
    pub fn entry(&self) -> String {
        let Self { alert, query, bound: (passes, threshold) } = self;
        let (name, alert, query) = (name(alert), quoted(alert), quoted(query));
        format!("      {name}:\n        alerts: [{alert}]\n        query: {query}\n        {passes}: {threshold}\n")
    }
}

pub fn check(service: &str, check: &Check) -> String {
    format!("services:\n  {}:\n    checks:\n{}", quoted(service), check.entry())
}

/// The caller's whole list of dependencies, with this one more.
pub fn dependency(catalog: &Catalog, caller: &str, callee: &str, is_third_party: bool) -> String {
    let all: Vec<_> = catalog.dependencies(caller).iter().map(String::as_str).chain([callee]).map(quoted).collect();
    let mut yaml = format!("services:\n  {}:\n    dependencies: [{}]\n", quoted(caller), all.join(", "));
    if is_third_party && !catalog.services.contains_key(callee) {
        yaml += &format!("  {}:\n    third_party: true\n", quoted(callee));
    }
    yaml
}

pub fn manual_action(service: &str, alert: &str, steps: &str) -> String {
    let (name, description) = (name(alert), quoted(&format!("The steps by hand that have cured {alert}.")));
    let (service, steps) = (quoted(service), quoted(steps));
    format!(
        "actions:\n  fix_{name}:\n    description: {description}\n    targets: [{service}]\n    risk: medium\n    manual: {steps}\n"
    )
}
