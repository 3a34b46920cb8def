//! Asks the sources about each related service, within one deadline, and ranks what they show.

use std::{collections::BTreeMap, time::Duration};

use anyhow::{Context, Result};
use authority::Timestamp;
use diagnosis::{metrics::Scraped, suspects};
use futures_util::{StreamExt, stream};
use tokio::time::{Instant, timeout_at};

use super::{Plan, metrics::Survey};
use crate::{
    integrations::evidence::prometheus::{Prometheus, Range},
    model::promql,
    store::investigation::{change_events::ChangeEvent, first_looks::Gap},
    workflow::{
        Workflow,
        investigation::{
            logs,
            logs::Unusual,
            selectors::{Locator, Matchers},
            workloads,
        },
    },
};

const MOST_SERVICES: usize = 40;
/// How much of the time before and after the onset is read.
const BEFORE: Duration = Duration::from_secs(30 * 60);
const AFTER: Duration = Duration::from_secs(60 * 60);
/// What has not answered by then is reported as not seen.
const PATIENCE: Duration = Duration::from_secs(12);
/// The time that the logs of all services share.
const TIME_FOR_LOGS: Duration = Duration::from_secs(3);
const REQUESTS_AT_ONCE: usize = 4;
const METRICS_NOT_READ: &str = "Metrics were not read";

pub struct Seen {
    pub services: Vec<Observed>,
    /// Each one's `service` is a position in `services`.
    pub suspects: Vec<suspects::Suspect>,
    pub rollouts: Vec<ChangeEvent>,
    pub gaps: Vec<Gap>,
}

pub struct Observed {
    pub name: String,
    pub metrics: Option<Measured>,
    pub logs: Option<Unusual>,
}

pub struct Measured {
    pub range: Range,
    pub series: Vec<Scraped>,
    /// The fault is taken to begin after this.
    pub calm_until: Timestamp,
}

/// One look while it runs.
struct Gathering<'a> {
    workflow: &'a Workflow,
    plan: &'a Plan,
    during: [Timestamp; 2],
    deadline: Instant,
}

/// For each reason, the services that it hid.
#[derive(Default)]
struct Gaps(BTreeMap<String, Vec<String>>);

/// It cannot fail: whatever a source does not answer becomes a gap.
pub async fn gather(workflow: &Workflow, plan: &Plan) -> Seen {
    let during = [plan.onset - BEFORE, plan.now.min(plan.onset + AFTER)];
    let gathering = Gathering { workflow, plan, during, deadline: Instant::now() + PATIENCE };
    let mut gaps = Gaps::default();
    let names = gathering.services(&mut gaps).await;
    let names: Vec<_> = names.iter().map(String::as_str).collect();

    let rollouts = gathering.in_time(workloads::rollouts(workflow, &names, &plan.key().scope, during[0]));
    let ((mut metrics, hidden_metrics), (mut logs, hidden_logs), rollouts) =
        tokio::join!(gathering.metrics(&names), gathering.logs(&names), rollouts);
    gaps.extend(hidden_metrics);
    gaps.extend(hidden_logs);
    let rollouts = gaps.unless_failed(workflow, None, rollouts.context("Rollouts were not read")).unwrap_or_default();

    let observed =
        |name: &&str| Observed { name: name.to_string(), metrics: metrics.remove(*name), logs: logs.remove(*name) };
    let services: Vec<_> = names.iter().map(observed).collect();
    for service in services.iter().filter(|service| !service.was_seen()) {
        if !gaps.covers(&service.name) {
            gaps.add(Some(&service.name), "No metrics or log lines were found.");
        }
    }

    if during[1] < plan.now && workflow.prometheus.is_some() {
        gaps.add(None, &format!("Metrics after {} were not compared.", during[1]));
    }

    let changes = || plan.changes.iter().chain(&rollouts);
    let compared: Vec<_> = services.iter().map(|service| service.to_compare(plan, changes())).collect();
    let alert = suspects::Alert { service: plan.key().service.clone(), metric: None };
    let ranking = tokio::task::spawn_blocking(move || suspects::rank(&compared, Some(&alert))).await;
    let suspects = gaps.unless_failed(workflow, None, ranking.context("The ranking failed")).unwrap_or_default();
    let gaps = gaps.0.into_iter().map(|(reason, services)| Gap { services, reason }).collect();
    Seen { services, suspects, rollouts, gaps }
}

impl Gathering<'_> {
    /// Where the catalogue relates the incident's service to no other, every service in its scope is looked at.
    async fn services(&self, gaps: &mut Gaps) -> Vec<String> {
        let Plan { catalog, keys, sight, changes, .. } = self.plan;
        let mut names: Vec<_> = catalog.related(keys).into_iter().map(String::from).collect();
        if let ([own], Some(source)) = (names.as_slice(), &self.workflow.prometheus) {
            let neighbours = self.in_time(self.locator(source).neighbours()).await.context(METRICS_NOT_READ);
            let mut neighbours = gaps.unless_failed(self.workflow, None, neighbours).unwrap_or_default();
            neighbours.retain(|name| name != own);
            neighbours.sort_by_key(|name| !changes.iter().any(|change| change.service == *name));
            names.extend(neighbours);
        }
        names.retain(|name| sight.sees(name));
        for name in names.split_off(names.len().min(MOST_SERVICES)) {
            gaps.add(Some(&name), &format!("A look takes in at most {MOST_SERVICES} services."));
        }
        names
    }

    async fn metrics(&self, names: &[&str]) -> (BTreeMap<String, Measured>, Gaps) {
        let mut gaps = Gaps::default();
        let Some(source) = &self.workflow.prometheus else { return (BTreeMap::new(), gaps) };
        let located = self.in_time(self.locator(source).these(names)).await.context(METRICS_NOT_READ);
        let located: BTreeMap<String, Matchers> = gaps.unless_failed(self.workflow, None, located).unwrap_or_default();

        let calm = self.plan.onset - BEFORE / 2;
        let surveys = located.iter().map(|(name, matchers)| (name, Survey::take(source, matchers, self.during, calm)));
        let surveys = self.each(surveys.collect(), METRICS_NOT_READ, &mut gaps).await;
        for (name, _) in surveys.iter().filter(|(_, survey)| survey.is_sampled) {
            gaps.add(Some(name), "There were too many series, so only some instances were compared.");
        }

        // An alert fires some time after its fault begins, so the last third of the time before it is suspect too.
        let [start, end] = self.during;
        let start = surveys.values().map(|survey| survey.since).min().unwrap_or(start);
        let calm_until = self.plan.onset - self.plan.onset.since(start) / 3;
        let readings = surveys.iter().map(|(name, survey)| (name, survey.read(source, [start, end])));
        let readings = self.each(readings.collect(), METRICS_NOT_READ, &mut gaps).await;

        let mut measured = BTreeMap::new();
        for (name, (range, series)) in readings {
            let has_past =
                |series: &Scraped| series.points.first().is_some_and(|first| first.at < calm_until.seconds());
            if series.iter().any(has_past) {
                measured.insert(name, Measured { range, series, calm_until });
            } else {
                gaps.add(Some(&name), "The metrics have no earlier time to compare with.");
            }
        }
        (measured, gaps)
    }

    async fn logs(&self, names: &[&str]) -> (BTreeMap<String, Unusual>, Gaps) {
        let mut gaps = Gaps::default();
        if !self.workflow.logs.is_set() {
            return (BTreeMap::new(), gaps);
        }
        let share = TIME_FOR_LOGS / names.len().div_ceil(REQUESTS_AT_ONCE).max(1) as u32;
        let (key, onset) = (self.plan.key(), self.plan.onset);
        let readings = names.iter().map(|name| (name, logs::unusual(self.workflow, name, key, onset, share)));
        let readings = self.each(readings.collect(), "Logs were not read", &mut gaps).await;
        let mut compared = BTreeMap::new();
        for (name, unusual) in readings.into_iter().filter_map(|(name, unusual)| Some((name, unusual?))) {
            if !unusual.is_compared {
                gaps.add(Some(&name), "The log gives no times, or has no earlier time to compare with.");
                continue;
            }
            if unusual.is_incomplete {
                gaps.add(Some(&name), "Only a part of the log was read.");
            }
            compared.insert(name, unusual);
        }
        (compared, gaps)
    }

    /// Runs one request for each service, a few at a time. One that fails is left out, and becomes a gap.
    async fn each<T>(
        &self,
        requests: Vec<(impl ToString, impl Future<Output = Result<T>>)>,
        failure: &'static str,
        gaps: &mut Gaps,
    ) -> BTreeMap<String, T> {
        let (names, requests): (Vec<_>, Vec<_>) =
            requests.into_iter().map(|(name, request)| (name.to_string(), self.in_time(request))).unzip();
        let answers: Vec<_> = stream::iter(requests).buffered(REQUESTS_AT_ONCE).collect().await;
        let answered = |(name, answer): (String, Result<T>)| {
            gaps.unless_failed(self.workflow, Some(&name), answer.context(failure)).map(|answer| (name, answer))
        };
        names.into_iter().zip(answers).filter_map(answered).collect()
    }

    async fn in_time<T>(&self, request: impl Future<Output = Result<T>>) -> Result<T> {
        timeout_at(self.deadline, request).await.ok().context("the source was too slow")?
    }

    fn locator<'a>(&'a self, source: &'a Prometheus) -> Locator<'a> {
        Locator { source, key: self.plan.key(), during: self.during }
    }
}

impl Observed {
    pub fn was_seen(&self) -> bool {
        self.metrics.is_some() || self.logs.is_some()
    }

    fn to_compare<'a>(&self, plan: &Plan, changes: impl Iterator<Item = &'a ChangeEvent>) -> suspects::Service {
        let split = |measured: &Measured, scraped: &Scraped| {
            let (before, during) = scraped.points.iter().partition(|point| point.at < measured.calm_until.seconds());
            suspects::Series { metric: format!("{}{}", scraped.name, promql::braces(&scraped.labels)), before, during }
        };
        let shift = |shift: &logs::Shifted| suspects::LogShift {
            first_at: shift.first_at.seconds(),
            lines: shift.lines,
            is_new: shift.is_new,
            is_severe: shift.is_severe,
        };
        suspects::Service {
            name: self.name.clone(),
            series: self.metrics.iter().flat_map(|all| all.series.iter().map(|one| split(all, one))).collect(),
            calls: plan.catalog.dependencies(&self.name).to_vec(),
            changes: changes.filter(|change| change.service == self.name).map(|change| change.at.seconds()).collect(),
            log_shifts: self.logs.iter().flat_map(|unusual| &unusual.shifts).map(shift).collect(),
        }
    }
}

impl Gaps {
    fn add(&mut self, service: Option<&str>, reason: &str) {
        self.0.entry(reason.into()).or_default().extend(service.map(String::from));
    }

    fn unless_failed<T>(&mut self, workflow: &Workflow, service: Option<&str>, answer: Result<T>) -> Option<T> {
        answer.map_err(|error| self.add(service, &workflow.redact(format!("{error:#}.")).one_line().clip(200))).ok()
    }

    fn extend(&mut self, other: Self) {
        other.0.into_iter().for_each(|(reason, services)| self.0.entry(reason).or_default().extend(services));
    }

    /// Whether a gap covers this service already, by its name or by naming none.
    fn covers(&self, service: &str) -> bool {
        self.0.values().any(|services| services.is_empty() || services.iter().any(|name| name == service))
    }
}
