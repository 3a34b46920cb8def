//! Writes pieces of a catalogue, for a person to read and keep.

use std::{collections::BTreeMap, time::Duration};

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

#[derive(Clone)]
pub struct Check {
    /// How long a fault stays in its query's own ranges.
    pub looks_back: Duration,
    pub alert: String,
    pub query: String,
    /// Its key and its value.
    pub bound: (&'static str, String),
}

impl Check {
    /// It passes where the rule does not fire. `None` unless the rule compares one measurement with one number.
    pub fn of_rule(alert: &str, rule: &str) -> Option<Self> {
        let rule = Query::parse(rule).ok()?;
        let ((query, fires_when, threshold), looks_back) = (rule.threshold()?, rule.lookback()?);
        let passes = match fires_when.as_str() {
            ">" => "at_most",
            ">=" => "below",
            "<" => "at_least",
            "<=" => "above",
            "==" if threshold == 0.0 => "above",
            _ => return None,
        };
        Dialect::PromQl.check_measures(&query, matches!(passes, "at_most" | "below")).ok()?;
        Some(Self { alert: alert.into(), query, looks_back, bound: (passes, threshold.to_string()) })
    }

    /// A catalogue refuses it until it has been filled in.
    pub fn blank(alert: &str) -> Self {
        Self { alert: alert.into(), query: String::new(), looks_back: Duration::ZERO, bound: ("below", "1".into()) }
    }
}

/// As they stand in a service's entry.
pub fn checks(all: &[Check]) -> String {
    let (mut yaml, mut uses) = (String::from("    checks:\n"), BTreeMap::<_, u32>::new());
    for Check { alert, query, bound: (passes, threshold), .. } in all {
        let name = match uses.entry(name(alert)).and_modify(|uses| *uses += 1).or_insert(1) {
            1 => name(alert),
            number => format!("{}-{number}", name(alert)),
        };
        let (alert, query) = (quoted(alert), quoted(query));
        yaml += &format!(
            "      {name}:\n        alerts: [{alert}]\n        query: {query}\n        {passes}: {threshold}\n"
        );
    }
    yaml
}

pub fn check(service: &str, check: Check) -> String {
    format!("services:\n  {}:\n{}", quoted(service), checks(&[check]))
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
