//! A first catalogue, from the alert rules of a Prometheus and the labels of the series that they watch.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use anyhow::Result;
use authority::{Timestamp, incident::verdict::MAX_CHECKS};

use regex::{Captures, Regex};

use crate::{
    catalog::{
        drafting,
        drafting::{Check, quoted},
    },
    integrations::{
        alerts::spellings::{Found, Spellings},
        evidence::prometheus::{Prometheus, Range, Rule},
    },
    model::{alert::Labels, promql},
    settings::Intake,
};

/// Beyond a query's own range, a fix needs this long to reach the next scrapes.
const TO_BE_SCRAPED: Duration = Duration::from_secs(30);
const LONGEST_SETTLING: Duration = Duration::from_secs(3_600);
const HEADING: &str = "\
# Made by countersign init from your alert rules: each check passes where its rule does not fire. Add each service's
# dependencies, and the actions that may be proposed. Then run: countersign catalog apply catalog
# If a service runs in several environments, put {{scope}} among the label matchers of its queries.
services:
";

#[derive(Default)]
pub struct Survey {
    services: BTreeMap<String, Watched>,
    /// The alerts whose rule is no plain comparison, or has no series now.
    pub unjudged: BTreeSet<String>,
}

#[derive(Default)]
struct Watched {
    owners: BTreeSet<String>,
    checks: Vec<Check>,
}

/// A rule's label as an alert of this series would have it. Only `{{ $labels.NAME }}` is understood.
fn expand(value: &str, series: &Labels) -> String {
    let pattern = Regex::new(r"\{\{-?\s*(?:\$labels|\.Labels)\.(\w+)\s*-?\}\}").expect("it is a pattern");
    pattern.replace_all(value, |found: &Captures| series.get(&found[1]).unwrap_or_default().to_owned()).into()
}

impl Survey {
    pub async fn of(source: &Prometheus, intake: &Intake, now: Timestamp) -> Result<Self> {
        let (spellings, mut survey) = (Spellings::new(intake), Self::default());
        let lately = Range { start: now - Duration::from_secs(600), step_seconds: 60, samples: 11 };
        for name in source.label_values("service", r#"{service!=""}"#, [lately.start, now]).await? {
            survey.services.entry(name).or_default();
        }
        for rule in source.alert_rules().await? {
            let (check, mut watched) = (Check::of_rule(&rule.name, &rule.query), Vec::new());
            if let Some(check) = &check {
                watched.extend(source.query(&check.query, lately).await.unwrap_or_default().series.into_keys());
            }
            match check.filter(|_| !watched.is_empty()) {
                Some(check) => survey.add(&spellings, &rule, &check, &watched),
                None => drop(survey.unjudged.insert(rule.name)),
            }
        }
        Ok(survey)
    }

    /// Gives the check to each service that an alert of these series would open an incident on.
    fn add(&mut self, spellings: &Spellings, rule: &Rule, check: &Check, series: &[Labels]) {
        let mut naming = BTreeMap::<String, BTreeSet<Option<&String>>>::new();
        for own in series {
            let added = rule.labels.iter().map(|(name, value)| (name.clone(), expand(value, own)));
            let labels: Labels =
                own.0.clone().into_iter().chain(added).chain([("alertname".into(), rule.name.clone())]).collect();
            let service = spellings.read(&labels).service().unwrap_or_else(Found::unassigned).value;
            if service.contains("{{") {
                self.unjudged.insert(rule.name.clone());
                continue;
            }
            let label = own.0.iter().find(|(_, value)| **value == service);
            naming.entry(service).or_default().insert(label.map(|(name, _)| name));
        }
        let is_shared = naming.len() > 1;
        for (service, labels) in naming {
            // Another service's series must not judge this one's fix.
            let query = match Vec::from_iter(labels)[..] {
                [Some(label)] if promql::label(label) == *label => format!(
                    r#"({}) and on({label}) label_replace(vector(1), "{label}", "{{{{service}}}}", "", "")"#,
                    check.query
                ),
                _ if !is_shared => check.query.clone(),
                _ => {
                    self.unjudged.insert(rule.name.clone());
                    continue;
                }
            };
            let Watched { owners, checks } = self.services.entry(service).or_default();
            let named = ["team", "owner"].into_iter().filter_map(|label| rule.labels.get(label));
            owners.extend(named.filter(|owner| !owner.contains("{{")).cloned());
            if checks.iter().filter(|other| other.alert == check.alert).count() < MAX_CHECKS {
                checks.push(Check { query, ..check.clone() });
            }
        }
    }

    pub fn services(&self) -> impl Iterator<Item = &String> {
        self.services.keys()
    }

    pub fn checks(&self) -> usize {
        self.services.values().map(|service| service.checks.len()).sum()
    }

    pub fn catalog(&self) -> String {
        if self.services.is_empty() {
            return HEADING.replace("services:", "services: {}");
        }
        let entry = |(name, Watched { owners, checks }): (&String, &Watched)| {
            let owners = Vec::from_iter(owners.iter().map(|owner| quoted(owner))).join(", ");
            let mut entry = format!("  {}:\n    owners: [{owners}]\n    dependencies: []\n", quoted(name));
            if let Some(range) = checks.iter().map(|check| check.looks_back).max() {
                let settle = (range + TO_BE_SCRAPED).min(LONGEST_SETTLING).as_secs();
                entry += &format!(
                    "    recovery: {{ settle: {settle}s, window: 1m, step: 15s }}\n{}",
                    drafting::checks(checks)
                );
            }
            entry
        };
        self.services.iter().map(entry).fold(HEADING.into(), |yaml: String, entry| yaml + &entry)
    }
}
