//! Adds up what one service's series and logs show, and what its callers saw of it.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    LogShift, Reason, Service, Shift, ShiftKind,
    calls::{self, Calls, Wrong},
    findings::{self, Finding, Kind, Measured, add_up, agreement, strengths},
    graph::Graph,
    survey::Survey,
};

/// A log pattern counts half of its most at this many lines.
const HALF_LINES: f64 = 3.0;
/// A log pattern stands out at this strength: 2 new errors, 4 more of a known error, or 12 new lines of another level.
const LOG_BAR: f64 = 0.4;

pub struct Symptoms {
    pub distress: f64,
    pub local: f64,
    pub slack: f64,
    /// When the first thing that stands out began. There is no onset when nothing does.
    pub onset: Option<i64>,
    /// Strongest first.
    pub shifts: Vec<Shift>,
    pub is_unobserved: bool,
    /// How its calls went, to each service that its series name.
    pub calls: BTreeMap<usize, Calls>,
    /// The caller whose calls to it went worst, if they show more trouble than it does itself.
    pub complaint: Option<(usize, Wrong)>,
    index: usize,
    /// For each series in distress, strongest first, its metric and how far it moved in that metric's unit.
    amounts: Vec<(String, f64)>,
    /// The metric that fell most with its activity.
    slackest: Option<String>,
    /// The metrics that it still reports, and that did not fall with its activity.
    kept_up: BTreeSet<String>,
    is_silent: bool,
    strongest_log: Option<LogShift>,
}

impl Symptoms {
    /// Each service's symptoms.
    pub fn of(services: &[Service], graph: &Graph, survey: &Survey<'_>) -> Vec<Self> {
        let mut all: Vec<_> = (0..services.len()).map(|index| Self::own(index, services, graph, survey)).collect();
        for callee in 0..all.len() {
            let complaint = |&caller: &usize| match all[caller].calls.get(&callee)? {
                Calls::Wrong(wrong) => Some((caller, *wrong)),
                Calls::Well => None,
            };
            let complaints = graph.callers(callee).iter().filter_map(complaint);
            if let Some((caller, wrong)) = complaints.max_by(|(_, a), (_, b)| a.strength.total_cmp(&b.strength)) {
                all[callee].hear(caller, wrong);
            }
        }
        all
    }

    fn own(index: usize, services: &[Service], graph: &Graph, survey: &Survey<'_>) -> Self {
        let (service, weight) = (&services[index], survey.weight_of_service(index));
        let callees = graph.callees(index).iter().map(|&callee| (&*services[callee].name, callee)).collect();
        let series: Vec<_> = service.series.iter().enumerate().map(Measured::of).collect();
        let findings = findings::find(&series, weight, survey);
        let of_kind = |kind| findings.iter().filter(move |finding| finding.kind == kind);
        let reported: BTreeSet<_> = series.iter().filter(|one| !one.during.is_empty()).map(Measured::metric).collect();
        let slackened = of_kind(Kind::Slack).map(|finding| finding.metric).collect();

        let logs = || service.log_shifts.iter().filter(|log| log.lines > 0);
        let strongest_log = logs().max_by(|a, b| log_strength(a).total_cmp(&log_strength(b))).copied();
        let log_onsets = logs().filter(|log| weight * log_strength(log) >= LOG_BAR).map(|log| log.first_at);
        let logged = strongest_log.map(|log| weight * log_strength(&log));
        Self {
            distress: add_up(strengths(&findings, Kind::Distress).chain(logged)),
            local: add_up(strengths(&findings, Kind::Local)),
            slack: add_up(strengths(&findings, Kind::Slack)),
            onset: findings.iter().filter_map(Finding::onset).chain(log_onsets).min(),
            shifts: findings.iter().map(|finding| finding.shift).collect(),
            is_unobserved: logged.is_none() && series.iter().all(|one| one.before.is_empty() && one.during.is_empty()),
            calls: calls::by_callee(&service.name, &series, &findings, &callees),
            complaint: None,
            index,
            amounts: of_kind(Kind::Distress).map(|finding| (finding.metric.into(), finding.amount())).collect(),
            slackest: of_kind(Kind::Slack).next().map(|finding| finding.metric.into()),
            kept_up: reported.difference(&slackened).map(ToString::to_string).collect(),
            is_silent: of_kind(Kind::Local).any(|finding| finding.shift.kind == ShiftKind::Ended),
            strongest_log,
        }
    }

    fn hear(&mut self, caller: usize, wrong: Wrong) {
        if wrong.strength > self.trouble() {
            self.onset = self.onset.into_iter().chain(wrong.onset).min();
            self.is_unobserved = false;
            self.complaint = Some((caller, wrong));
        }
    }

    /// The symptoms that can spread to a service's callers.
    pub fn trouble(&self) -> f64 {
        (self.distress + self.local).max(self.complained_of())
    }

    /// How much of this service's trouble could account for a caller's. If the caller moved in this service's worst
    /// metric too, the amounts must agree. Another's complaint counts unless the caller's own calls to it went well.
    pub fn trouble_for(&self, caller: &Self) -> f64 {
        let agreement = self.amounts.first().and_then(|(metric, ours)| {
            let (_, theirs) = caller.amounts.iter().find(|(name, _)| name == metric)?;
            Some(agreement(*ours, *theirs))
        });
        let shown = self.local + self.distress * agreement.unwrap_or(1.0);
        if matches!(caller.calls.get(&self.index), Some(Calls::Well)) { shown } else { shown.max(self.complained_of()) }
    }

    fn complained_of(&self) -> f64 {
        self.complaint.as_ref().map_or(0.0, |(_, wrong)| wrong.strength)
    }

    /// The slack that its trouble does not account for.
    pub fn idleness(&self) -> f64 {
        (self.slack - self.trouble()).max(0.0)
    }

    /// Whether it is idle in the way that a service below it is. One that answers sooner because it calls nobody also
    /// has metrics that fell, but not the one that fell most below it.
    pub fn is_idle_like(&self, dependency: &Self) -> bool {
        self.idleness() > 0.0 && dependency.slackest.as_ref().is_none_or(|metric| !self.kept_up.contains(metric))
    }

    /// Whether it shows no trouble, or none that stands out.
    pub fn is_quiet(&self) -> bool {
        self.onset.is_none() || self.trouble() == 0.0
    }

    pub fn total(&self) -> f64 {
        self.trouble() + self.slack
    }

    pub fn reasons(&self, services: &[Service]) -> Vec<Reason> {
        let complaint =
            self.complaint.as_ref().map(|(caller, _)| Reason::CallsWentWrong(services[*caller].name.clone()));
        let logged = self.strongest_log.map(|log| match (log.is_new, log.is_severe) {
            (true, true) => Reason::NewErrorsInLogs,
            (true, false) => Reason::NewLogLines,
            (false, _) => Reason::MoreLogLines,
        });
        let local = if self.is_silent { Reason::StoppedReporting } else { Reason::OwnResourcesMoved };
        let is_over = !self.shifts.is_empty() && self.shifts.iter().all(|shift| shift.is_over);
        [
            complaint,
            (self.local > self.distress / 2.0).then_some(local),
            logged,
            is_over.then_some(Reason::BackToNormal),
        ]
        .into_iter()
        .flatten()
        .collect()
    }
}

/// On the scale of a shift's strength, so that many new errors count as a tenfold rise does.
fn log_strength(log: &LogShift) -> f64 {
    let most = match (log.is_new, log.is_severe) {
        (true, true) => 1.5,
        (false, true) => 0.75,
        (true, false) => 0.5,
        (false, false) => 0.25,
    };
    most * log.lines as f64 / (log.lines as f64 + HALF_LINES)
}
