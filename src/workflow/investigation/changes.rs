//! When an incident began, and what was changed near that moment.

use std::time::Duration;

use authority::{Digest, Timestamp, incident::proposal::Fix};

use super::{evidence::Finding, workloads};
use crate::{
    Result,
    db::Db,
    model::text,
    store::{
        incident::{alert_keys, alerts, incidents::IncidentRecord},
        investigation::{
            change_events,
            change_events::{ChangeEvent, Near},
            evidence::{About, Evidence},
        },
        tenant::tokens::Reach,
    },
    workflow::{
        Workflow,
        gate::{Effect, Pass},
        incident::{FLAPPING_AT, FLAPPING_WITHIN, LockedIncident},
    },
};

const MOST_LISTED: i64 = 20;
const BEFORE_THE_ONSET: Duration = Duration::from_secs(3_600);
const DAY: Duration = Duration::from_secs(86_400);

/// When this firing began.
pub async fn began(db: &Db, record: &IncidentRecord) -> Result<Timestamp> {
    let first_alert = alerts::first_start(db, record.tenant(), record.id()).await?;
    Ok(first_alert.map_or(record.opened_at, |start| start.min(record.opened_at)))
}

/// When the trouble began. A fault that keeps coming and going began when it first came; a blip or two is not that.
pub async fn onset(db: &Db, record: &IncidentRecord) -> Result<Timestamp> {
    let mut earlier = Vec::new();
    if record.flaps >= FLAPPING_AT {
        let since = record.opened_at - FLAPPING_WITHIN;
        earlier = alert_keys::unattended_openings(db, record.tenant(), record.key.digest(), since).await?;
    }
    Ok(earlier.into_iter().fold(began(db, record).await?, Timestamp::min))
}

pub struct Changes {
    pub onset: Timestamp,
    /// Nearest to the onset or to the opening first.
    pub events: Vec<ChangeEvent>,
}

/// Changes in the incident's scope to its services and to all that they depend on.
pub async fn near(workflow: &Workflow, db: &Db, record: &IncidentRecord) -> Result<Changes> {
    let catalog = workflow.catalog(db, record.tenant()).await?;
    let keys = alert_keys::of_incident(db, record.tenant(), record.id()).await?;
    to(db, record, &catalog.downstream(&keys)).await
}

async fn to(db: &Db, record: &IncidentRecord, services: &[&str]) -> Result<Changes> {
    let onset = onset(db, record).await?;
    let near =
        Near { services: Some(services), key: &record.key, moments: [onset, record.opened_at], most: MOST_LISTED };
    Ok(Changes { onset, events: change_events::near(db, record.tenant(), &near).await? })
}

/// What was done to any service in the incident's scope, from a while before the onset until `end`, other than by the
/// attempt itself. Oldest first.
pub async fn during(
    db: &Db,
    record: &IncidentRecord,
    besides: Option<Digest>,
    end: Timestamp,
) -> Result<Vec<ChangeEvent>> {
    let during = [onset(db, record).await? - BEFORE_THE_ONSET, end];
    let mut found = change_events::anywhere(db, record.tenant(), &record.key, during, besides, MOST_LISTED).await?;
    found.reverse();
    Ok(found)
}

pub struct Collected {
    pub onset: Timestamp,
    pub evidence: Vec<Evidence>,
    /// Why rollouts may be missing from it.
    pub gap: Option<String>,
}

/// The same changes, as far as the caller may read them, each with an id.
pub async fn collect(pass: &mut Pass<'_>) -> Result<Collected> {
    let (workflow, reach): (_, &Reach) = (pass.workflow, &pass.who.reach);
    let catalog = workflow.catalog(&pass.tx, pass.record.tenant()).await?;
    let keys = alert_keys::of_incident(&pass.tx, pass.record.tenant(), pass.record.id()).await?;
    let services = catalog.readable(&keys, |service| reach.sees(service));
    let gap = learn_rollouts(pass, &services).await?;

    let Changes { onset, events } = to(&pass.tx, &pass.record, &services).await?;
    let radius = catalog.blast_radius(&keys);
    let mut evidence = Vec::new();
    for change in &events {
        let is_near = radius.contains(&change.service.as_str());
        let about = if is_near { About::Incident } else { About::service(&change.service) };
        evidence.push(finding(workflow, &pass.record, onset, change, about).keep(pass).await?);
    }
    Ok(Collected { onset, evidence, gap })
}

/// Stores the rollouts that Kubernetes knows of as changes. Gives the reason if it could not.
async fn learn_rollouts(pass: &mut Pass<'_>, services: &[&str]) -> Result<Option<String>> {
    let (workflow, sight) = (pass.workflow, pass.sight());
    if workflow.settings.kubernetes.is_none() {
        return Ok(None);
    }
    if let Some(reason) = pass.allowance().why_spent(Effect::Fetches) {
        return Ok(Some(format!("Rollouts were not read. {reason}")));
    }
    let services: Vec<_> = services.iter().copied().filter(|service| sight.sees(service)).collect();
    let (scope, since) = (pass.record.key.scope.clone(), onset(&pass.tx, &pass.record).await? - DAY);
    match pass.unlocked(workloads::rollouts(workflow, &services, &scope, since)).await? {
        Ok(rollouts) => {
            for rollout in &rollouts {
                change_events::add_if_new(&pass.tx, pass.record.tenant(), rollout).await?;
            }
            Ok(None)
        }
        Err(error) => Ok(Some(workflow.redact(format!("Rollouts were not read: {error:#}.")).clip(200).into())),
    }
}

pub(super) fn apart(one: Timestamp, other: Timestamp) -> Duration {
    one.since(other).max(other.since(one))
}

/// `checkout (env=prod), 4 minutes before the onset (2026-01-05T03:06:00Z): Deployed 2.7`
pub(super) fn finding(
    workflow: &Workflow,
    record: &IncidentRecord,
    onset: Timestamp,
    &ChangeEvent { ref service, ref scope, ref summary, at, .. }: &ChangeEvent,
    about: About,
) -> Finding {
    let is_of_this_firing = record.flaps >= FLAPPING_AT && apart(at, record.opened_at) < apart(at, onset);
    let (moment, name) =
        if is_of_this_firing { (record.opened_at, "this incident opened") } else { (onset, "the onset") };
    let side = if at <= moment { "before" } else { "after" };
    let place = if scope.0.is_empty() { String::new() } else { format!(" ({scope})") };
    let (distance, summary) = (text::span(apart(at, moment)), workflow.redact(summary).clip(300));
    Finding::change(about, workflow.redact(format!("{service}{place}, {distance} {side} {name} ({at}): {}", &*summary)))
}

/// Puts the attempt of `incident` among the changes, where other incidents will find it. Its parameters stay in the
/// ledger, since some are free text.
pub async fn record_attempt(
    locked: &LockedIncident<'_>,
    attempt: Digest,
    fix: &Fix,
    how: &str,
    at: Timestamp,
) -> Result<()> {
    let id = locked.record.id();
    let change = ChangeEvent {
        service: fix.target.clone(),
        scope: locked.record.key.scope_of(&fix.target),
        summary: format!("{how} {} for incident {id}", fix.action),
        link: Some(locked.workflow.room_url(id)),
        at,
        incident: Some(id),
    };
    change_events::add(locked.tx, locked.record.tenant(), &change, Some(attempt)).await
}
