//! Stores a look, and what it saw of each suspect as evidence that a claim can cite.

use std::{collections::BTreeSet, time::Duration};

use authority::Timestamp;
use diagnosis::{
    metrics::Scraped,
    suspects::{Complaint, Shift, ShiftKind},
};

use super::{
    Plan,
    gather::{Measured, Observed, Seen},
};
use crate::{
    Result,
    db::Tx,
    model::{alert::SCOPE_LABELS, promql, text},
    store::{
        incident::incidents::IncidentRecord,
        investigation::{
            change_events,
            evidence::About,
            first_looks,
            first_looks::{Look, Reason, Suspect},
        },
    },
    workflow::{
        Principal, Workflow,
        investigation::{changes, evidence::Finding, outline},
    },
};

const MOST_SUSPECTS: usize = 5;
const MOST_METRICS: usize = 4;
const MOST_CHANGES: usize = 2;
/// Older changes are left to `list_changes`.
const RECENT: Duration = Duration::from_secs(2 * 3_600);

pub async fn keep(
    workflow: &Workflow,
    tx: &Tx,
    record: &IncidentRecord,
    who: &Principal,
    plan: &Plan,
    seen: Seen,
) -> Result<()> {
    let mut all_changes = plan.changes.clone();
    for rollout in seen.rollouts {
        if change_events::add_if_new(tx, record.tenant(), &rollout).await? {
            all_changes.push(rollout);
        }
    }
    all_changes.retain(|change| plan.onset.since(change.at) <= RECENT);
    all_changes.sort_by_key(|change| changes::apart(change.at, plan.onset));

    let mut suspects = Vec::new();
    for suspect in seen.suspects.iter().take(MOST_SUSPECTS) {
        let observed @ Observed { name, logs, .. } = &seen.services[suspect.service];
        let of_caller = suspect.complaint.iter().flat_map(|Complaint { caller, worst, shifts: all }| {
            shifts(workflow, plan, &seen.services[*caller], &[*worst], all)
        });
        let of_logs = logs.iter().filter_map(|unusual| unusual.text.clone());
        let of_changes = all_changes.iter().filter(|change| change.service == *name).take(MOST_CHANGES);
        let findings: Vec<_> = of_caller
            .chain(shifts(workflow, plan, observed, &suspect.shifts, &suspect.shifts))
            .chain(of_logs.map(|text| Finding::fetched("logs", About::service(name), text)))
            .chain(
                of_changes.map(|change| changes::finding(workflow, record, plan.onset, change, About::service(name))),
            )
            .collect();

        let mut evidence = Vec::new();
        for finding in findings {
            evidence.push(finding.issue(tx, record, who.to_string(), plan.now).await?.id);
        }
        let reasons = suspect
            .reasons
            .iter()
            .map(|reason| Reason { words: reason.to_string(), other: reason.other().map(String::from) })
            .collect();
        suspects.push(Suspect { service: name.clone(), reasons, evidence });
    }
    let compared = seen.services.into_iter().filter(Observed::was_seen).map(|service| service.name).collect();
    first_looks::put(tx, record.tenant(), record.id(), &Look { at: plan.now, compared, suspects, gaps: seen.gaps })
        .await
}

/// The strongest shift of each of a few metrics. Ten series of one metric would hide all the others. `chosen` are
/// some or `all` of the service's shifts.
fn shifts(workflow: &Workflow, plan: &Plan, observed: &Observed, chosen: &[Shift], all: &[Shift]) -> Vec<Finding> {
    let Observed { name: service, metrics: Some(measured), .. } = observed else { return Vec::new() };
    let mut metrics = BTreeSet::new();
    let strongest = chosen.iter().filter(|shift| metrics.insert(&measured.series[shift.series].name));
    let finding = |shift: &Shift| {
        let series = &measured.series[shift.series];
        let text = workflow.redact(format!("{service}: {}", describe(workflow, plan, measured, series, shift, all)));
        Finding::telemetry(About::service(service), text, vec![measured.range.samples(&series.points)])
    };
    strongest.take(MOST_METRICS).map(finding).collect()
}

/// `rate(http_requests_total){code="500"} rose from 0 to 4.2 at 2026-01-05T03:10:00Z`
fn describe(
    workflow: &Workflow,
    plan: &Plan,
    measured: &Measured,
    series: &Scraped,
    shift: &Shift,
    all: &[Shift],
) -> String {
    // What all of the service's series have alike says nothing about this one, unless it places them elsewhere.
    let is_elsewhere =
        |name: &str, value: &str| SCOPE_LABELS.contains(&name) && plan.key().scope.get(name) != Some(value);
    let is_shared = |name: &str, value| measured.series.iter().all(|other| other.labels.get(name) == Some(value));
    let own = series.labels.iter().filter(|(name, value)| is_elsewhere(name, value) || !is_shared(name, *value));
    let labels = workflow.redactor.clean_labels(&own.collect());
    let labels = text::clip(&text::one_line(&promql::braces(&labels.0)), 200);
    let what = match shift.kind {
        ShiftKind::Moved => outline::moved(shift.from, shift.to),
        ShiftKind::Began => format!("appeared, at {},", text::number(shift.to)),
        ShiftKind::Ended => format!("was {}, and ended", text::number(shift.from)),
    };
    let is_alike = |other: &&Scraped| other.name == series.name;
    // One series can have shifted more than once.
    let shifted: BTreeSet<_> = all.iter().map(|shift| shift.series).collect();
    let moved = shifted.into_iter().map(|place| &measured.series[place]).filter(is_alike).count();
    let share = match measured.series.iter().filter(is_alike).count() {
        1 => String::new(),
        alike => format!(" ({moved} of its {alike} series moved)"),
    };
    let ending = if shift.is_over { ", and later returned to its earlier level" } else { "" };
    format!("{}{labels} {what} at {}{ending}{share}", series.name, Timestamp::from_seconds(shift.at))
}
