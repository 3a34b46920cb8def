//! A service, and how its recovery is judged.

use std::{collections::BTreeMap, time::Duration};

use authority::incident::verdict::{Comparison, Decimal, MAX_CHECKS, MAX_SECONDS, MAX_STEPS, Recovery};
use serde::{Deserialize, Serialize};

use super::{check_name, ensure, query::Dialect};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Service {
    pub tier: Option<String>,
    pub owners: Vec<String>,
    pub dependencies: Vec<String>,
    /// Its objectives in words, shown in the room.
    pub slos: BTreeMap<String, String>,
    pub version: VersionSource,
    pub recovery: Timing,
    pub checks: BTreeMap<String, Check>,
    /// For investigating. They judge nothing.
    pub queries: BTreeMap<String, Query>,
    /// Someone else runs it, so a claim that mentions it trips the attribution guard.
    pub third_party: bool,
    #[serde(skip_serializing_if = "Dialect::is_default")]
    pub dialect: Dialect,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Query {
    pub description: String,
    pub query: String,
}

/// The running version is this label of the alert or, with a query, of the series that it gives.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct VersionSource {
    pub label: String,
    pub query: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Timing {
    #[serde(with = "crate::settings::duration")]
    pub settle: Duration,
    #[serde(with = "crate::settings::duration")]
    pub window: Duration,
    #[serde(with = "crate::settings::duration")]
    pub step: Duration,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Check {
    pub title: Option<String>,
    /// The names of the alerts that it judges, or `*`.
    pub alerts: Vec<String>,
    pub query: String,
    below: Option<Decimal>,
    at_most: Option<Decimal>,
    above: Option<Decimal>,
    at_least: Option<Decimal>,
    /// Left out when absent, so that the digest of a check without it stays as it was.
    #[serde(default, with = "crate::settings::duration::optional", skip_serializing_if = "Option::is_none")]
    pub takes_up_to: Option<Duration>,
}

impl Default for VersionSource {
    fn default() -> Self {
        Self { label: "version".into(), query: None }
    }
}

impl Default for Timing {
    fn default() -> Self {
        Self { settle: Duration::from_secs(300), window: Duration::from_secs(300), step: Duration::from_secs(15) }
    }
}

impl Timing {
    pub fn without_checks(&self) -> Recovery {
        let [settle_seconds, window_seconds, step_seconds] =
            [self.settle, self.window, self.step].map(|span| span.as_secs().try_into().unwrap_or(u32::MAX));
        Recovery { settle_seconds, window_seconds, step_seconds, ..Recovery::default() }
    }
}

impl Service {
    /// Every template of PromQL in it.
    pub fn all_queries(&self) -> impl Iterator<Item = &String> {
        let named = self.queries.values().map(|named| &named.query);
        self.checks.values().map(|check| &check.query).chain(named).chain(&self.version.query)
    }
    pub fn checks_for(&self, alert: &str) -> impl Iterator<Item = (&String, &Check)> {
        self.checks.iter().filter(move |(_, check)| check.alerts.iter().any(|name| name == alert || name == "*"))
    }

    pub(super) fn check(&self) -> Result<(), String> {
        let Timing { settle, window, step } = self.recovery;
        ensure(
            self.recovery.without_checks().is_sound()
                && [settle, window, step].iter().all(|span| span.subsec_nanos() == 0),
            format!("recovery needs whole seconds, nothing over a day, and a window of 1 to {MAX_STEPS} whole steps"),
        )?;
        if let Some(query) = &self.version.query {
            self.dialect.check(query).map_err(|fault| format!("version: {fault}"))?;
        }
        for (name, Query { query, .. }) in &self.queries {
            check_name(name)?;
            ensure(!self.checks.contains_key(name), format!("{name} is both a check and a query"))?;
            self.dialect.check(query).map_err(|fault| format!("query {name}: {fault}"))?;
        }
        for (name, check) in &self.checks {
            check_name(name)?;
            check.check(self.dialect).map_err(|fault| format!("check {name}: {fault}"))?;
            let crowded = check.alerts.iter().any(|alert| self.checks_for(alert).count() > MAX_CHECKS);
            ensure(!crowded, format!("at most {MAX_CHECKS} checks can judge one alert"))?;
        }
        Ok(())
    }
}

pub(super) fn check_patience(takes_up_to: Option<Duration>) -> Result<(), String> {
    let is_sound = |span: Duration| (1..=MAX_SECONDS.into()).contains(&span.as_secs()) && span.subsec_nanos() == 0;
    ensure(takes_up_to.is_none_or(is_sound), "takes_up_to needs whole seconds, and at most a day")
}

impl Check {
    fn bounds(&self) -> impl Iterator<Item = (Comparison, &Decimal)> {
        use Comparison::*;
        let given = [(Below, &self.below), (AtMost, &self.at_most), (Above, &self.above), (AtLeast, &self.at_least)];
        given.into_iter().filter_map(|(comparison, threshold)| Some((comparison, threshold.as_ref()?)))
    }

    /// When a sample passes.
    pub fn bound(&self) -> (Comparison, &Decimal) {
        self.bounds().next().expect("checked when the catalogue was read")
    }

    fn check(&self, dialect: Dialect) -> Result<(), String> {
        ensure(self.bounds().count() == 1, "give exactly one of below, at_most, above and at_least")?;
        check_patience(self.takes_up_to)?;
        ensure(!self.alerts.is_empty(), "list the alerts that it judges, or \"*\" for all")?;
        dialect.check_measures(&self.query, matches!(self.bound().0, Comparison::Below | Comparison::AtMost))
    }
}
