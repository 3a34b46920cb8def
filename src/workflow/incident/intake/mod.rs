//! Alerts in, incidents out.

mod episodes;
mod preview;
mod refiring;
mod rejoining;

use std::collections::{BTreeMap, BTreeSet, HashMap};

use authority::{Digest, Event, IncidentId, Severity, TenantId, Timestamp};

use self::episodes::{Changes, Fresh};
pub use self::preview::{Outcome, preview};
use super::{LockedIncident, Opening, groups, groups::Arrival};
use crate::{
    Result,
    db::{AdvisoryLock, Db, Topic, Tx},
    model::{
        alert::{AlertKey, Details, Labels, MAX_NAME, Signal, Status},
        responder::Cue,
        text,
    },
    store::{
        incident::{alert_keys, alerts, alerts::Episode, incidents, incidents::IncidentRecord},
        installation, jobs,
        tenant::mutes,
    },
    workflow::{Backing, Principal, Texts, Workflow, responders},
};

/// Bounds how long one transaction holds its locks. Should a later one fail, the sender repeats the
/// whole group, which changes nothing that is already stored.
const SIGNATURES_A_TRANSACTION: usize = 200;

pub async fn receive(workflow: &Workflow, tenant: TenantId, mut signals: Vec<Signal>) -> Result<()> {
    workflow.metrics.alerts.inc_by(signals.len() as u64);
    signals.retain(|signal| signal.details().is_none_or(|details| !workflow.settings.intake.ignores(details)));
    // The sort is stable, so each alert's notices keep their order.
    signals.sort_by(|a, b| a.key().cmp(&b.key()));
    let sizes: Vec<_> = signals.chunk_by(|a, b| a.key() == b.key()).map(<[_]>::len).collect();
    let mut rest = signals.as_slice();
    for sizes in sizes.chunks(SIGNATURES_A_TRANSACTION) {
        let batch;
        (batch, rest) = rest.split_at(sizes.iter().sum());
        store(workflow, tenant, batch).await?;
    }
    Ok(())
}

async fn store(workflow: &Workflow, tenant: TenantId, signals: &[Signal]) -> Result<()> {
    let (tx, intake) = (workflow.database.begin().await?, &workflow.settings.intake);
    tx.lock_all(tenant, turns(signals)).await?;

    let now = workflow.clock.now();
    for signal in signals {
        if let Some(unowned) = alerts::unowned(&tx, tenant, signal).await? {
            alerts::change_fingerprint(&tx, tenant, unowned, signal.fingerprint).await?;
        }
    }
    let fingerprints: Vec<_> = signals.iter().map(|signal| signal.fingerprint).collect();
    let latest = alerts::latest_episodes(&tx, tenant, &fingerprints).await?;
    let Changes { updated, mut fresh } = episodes::fold(latest.clone(), signals, now, intake.stale_after);

    let former = rejoining::signatures(&tx, tenant, intake, &latest, &fresh).await?;
    let arrivals = assign(workflow, &tx, tenant, &mut fresh, &former).await?;
    // A muted alert leaves no trace, so its first repeat after the mute opens an incident.
    fresh.retain(|alert| !alert.has_fired || alert.episode.incident.is_some());
    let fresh: Vec<_> = fresh.into_iter().map(|alert| (alert.episode, alert.details)).collect();
    alerts::update(&tx, tenant, &updated).await?;
    alerts::add(&tx, tenant, &fresh).await?;
    alerts::reword(&tx, tenant, &repeats(latest, signals)).await?;

    // An alert that its sender keys can get worse and still be the same alert.
    for (signal, details) in
        signals.iter().filter_map(|signal| Some((signal, signal.details().filter(|details| !details.is_repeated)?)))
    {
        let repeated = updated.iter().find(|episode| {
            episode.fingerprint == signal.fingerprint && episode.resolved_at.is_none() && !episode.is_settled
        });
        if let Some(incident) = repeated.and_then(|episode| episode.incident) {
            worsen(workflow, &tx, tenant, incident, details.rank).await?;
        }
    }

    let mut has_resolution = BTreeMap::<IncidentId, bool>::new();
    for episode in updated.iter().chain(fresh.iter().map(|(episode, _)| episode)) {
        if let Some(incident) = episode.incident {
            *has_resolution.entry(incident).or_default() |= episode.resolved_at.is_some();
        }
    }
    for (incident, has_resolution) in has_resolution {
        tx.touch(Topic::Incident(incident));
        if has_resolution {
            jobs::enqueue(&tx, tenant, &jobs::SelfResolve { incident }, now + intake.quiet_for).await?;
        }
    }
    let newly_firing = fresh.iter().filter(|(episode, _)| episode.resolved_at.is_none());
    let newly_firing: BTreeSet<_> = newly_firing.filter_map(|(episode, _)| episode.incident).collect();
    let arrived: BTreeSet<_> = arrivals.iter().map(|arrival| arrival.id).collect();
    // One that had gone quiet may have been covered by a page that has been resolved since.
    for incident in newly_firing.difference(&arrived) {
        groups::stir_later(workflow, &tx, tenant, *incident).await?;
    }
    responders::cue(workflow, &tx, tenant, &Vec::from_iter(&newly_firing | &arrived), Cue::Fault).await?;
    groups::place(workflow, &tx, tenant, &arrivals).await?;
    tx.commit().await
}

/// The stored firings that these notices repeat, each with its latest words. A late copy of an earlier firing has none.
fn repeats(latest: Vec<Episode>, signals: &[Signal]) -> Vec<(Episode, &Details)> {
    let mut notices = HashMap::<_, Vec<_>>::new();
    for signal in signals {
        if let Status::Firing(details) = &signal.status {
            notices.entry(signal.fingerprint).or_default().push((signal.starts_at, &**details));
        }
    }
    let firing = latest.into_iter().filter(|episode| episode.resolved_at.is_none() && !episode.is_settled);
    firing
        .filter_map(|episode| {
            let is_of_it = |start: Timestamp| start == episode.starts_at || !episode.is_start_known;
            let (_, details) =
                notices.get(&episode.fingerprint)?.iter().rfind(|(start, _)| start.is_none_or(is_of_it))?;
            Some((episode, *details))
        })
        .collect()
}

/// Gives each new firing its incident: the one that takes its `former` signature, or else its own. Gives
/// those that it opened.
///
/// A mute only keeps one from opening: an incident that is open
/// must go on hearing its alerts, or it could be judged recovered while they fire.
async fn assign(
    workflow: &Workflow,
    tx: &Tx,
    tenant: TenantId,
    fresh: &mut [Fresh<'_>],
    former: &HashMap<Digest, Digest>,
) -> Result<Vec<Arrival>> {
    let mut firing = Vec::new();
    for alike in fresh.chunk_by_mut(|a, b| a.details.key == b.details.key) {
        let signature = alike[0].details.key.digest();
        firing.extend(alike.iter_mut().filter(|alert| alert.has_fired).map(|alert| (signature, alert)));
    }
    let mutes = mutes::active(tx, tenant, workflow.clock.now()).await?;
    let lost_at = installation::lost_at(tx).await?;
    let signatures: BTreeSet<_> = firing.iter().map(|(own, _)| own).chain(former.values()).copied().collect();
    let takers = lock_takers(tx, tenant, signatures.into_iter().collect()).await?;

    let mut arrivals = Vec::new();
    let mut by_signature = BTreeMap::<(&str, &str, &Labels, Digest), Vec<&mut Fresh>>::new();
    for (own, alert) in firing {
        let former = former.get(&alert.episode.fingerprint).filter(|signature| takers.contains_key(signature));
        let AlertKey { service, alert: name, scope, .. } = &alert.details.key;
        by_signature.entry((service, name, scope, *former.unwrap_or(&own))).or_default().push(alert);
    }
    for ((.., signature), group) in by_signature {
        let details = group.iter().map(|alert| alert.details);
        let worst = details.rev().max_by_key(|details| details.rank).expect("no group is empty");
        let incident = match takers.get(&signature) {
            Some(record) if worst.rank > record.severity => {
                worsen(workflow, tx, tenant, record.id(), worst.rank).await?
            }
            Some(record) => record.id(),
            None if mutes.iter().any(|mute| mute.covers(&worst.key)) => continue,
            None => {
                let arrival = open(workflow, tx, tenant, worst, group.len() as u32).await?;
                let id = arrival.id;
                arrivals.push(arrival);
                // An earlier incident for this very firing may be among the commits that were lost.
                if group.iter().any(|alert| Some(alert.episode.starts_at) < lost_at) {
                    incidents::mark_history_lost(tx, tenant, &[id]).await?;
                }
                id
            }
        };
        group.into_iter().for_each(|alert| alert.episode.incident = Some(incident));
    }
    Ok(arrivals)
}

/// Opens a person's own incident, and gives it with its first event. If an incident is open for that key already, that
/// one is given instead, at the worse of the two severities.
pub(in crate::workflow) async fn declare<'a>(
    workflow: &'a Workflow,
    tx: &'a Tx,
    who: &Principal,
    backing: &Backing,
    opening: Opening,
    texts: &mut Texts,
) -> Result<(LockedIncident<'a>, Option<Event>)> {
    let digest = opening.key.digest();
    tx.lock_all(who.tenant, [AdvisoryLock::Intake(digest)]).await?;
    if let Some(record) = lock_takers(tx, who.tenant, vec![digest]).await?.into_values().next() {
        worsen(workflow, tx, who.tenant, record.id(), opening.severity).await?;
        return Ok((LockedIncident::of(workflow, tx, record), None));
    }
    let (locked, event) = LockedIncident::open(workflow, tx, who, backing, opening, texts).await?;
    responders::cue(workflow, tx, who.tenant, &[locked.record.id()], Cue::Fault).await?;
    groups::place(workflow, tx, who.tenant, &[Arrival::of(&locked.record)]).await?;
    Ok((locked, Some(event)))
}

/// Batches that could touch the same alert or open the same incident go one after the other.
fn turns(signals: &[Signal]) -> Vec<AdvisoryLock> {
    let keys: BTreeSet<_> = signals.iter().filter_map(Signal::key).collect();
    // A labelled alert's identity fixes its signature. One that its sender keys can change it, or give none.
    let keyed = signals.iter().filter(|signal| signal.details().is_none_or(|details| !details.is_repeated));
    keys.into_iter()
        .map(AlertKey::digest)
        .chain(keyed.flat_map(|signal| signal.unowned_fingerprint.into_iter().chain([signal.fingerprint])))
        .map(AdvisoryLock::Intake)
        .collect()
}

async fn lock_takers(tx: &Tx, tenant: TenantId, keys: Vec<Digest>) -> Result<HashMap<Digest, IncidentRecord>> {
    loop {
        let takers = alert_keys::takers(tx, tenant, &keys).await?;
        let records =
            incidents::lock(tx, tenant, &takers.iter().map(|taker| taker.incident).collect::<Vec<_>>()).await?;
        // One that settled or was merged while we waited has let its signatures go.
        if records.iter().all(|record| !record.incident.settled) {
            let records: HashMap<_, _> = records.into_iter().map(|record| (record.id(), record)).collect();
            return Ok(takers.into_iter().map(|taker| (taker.key, records[&taker.incident].clone())).collect());
        }
    }
}

/// An incident takes its worst alert's severity.
async fn worsen(
    workflow: &Workflow,
    tx: &Tx,
    tenant: TenantId,
    id: IncidentId,
    severity: Severity,
) -> Result<IncidentId> {
    let mut locked = LockedIncident::lock(workflow, tx, tenant, id).await?;
    if severity > locked.record.severity {
        locked.set_severity(severity).await?;
    }
    Ok(id)
}

async fn open(workflow: &Workflow, tx: &Tx, tenant: TenantId, worst: &Details, firing: u32) -> Result<Arrival> {
    let source = workflow.catalog(tx, tenant).await?.service(&worst.key.service).version;
    let version = worst.labels.get(&source.label).map(|version| text::clip(&text::one_line(version), MAX_NAME));
    if let Some(reopened) = refiring::reopen(workflow, tx, tenant, worst, version.clone(), firing).await? {
        return Ok(reopened);
    }
    let mut texts = Texts::default();
    let mut opening = Opening::new(workflow, worst.key.clone(), worst.title(), worst.rank, &mut texts)?;
    (opening.version, opening.firing) = (version, firing);
    let who = Principal::application(tenant);
    Ok(Arrival::of(&LockedIncident::open(workflow, tx, &who, &Backing::Channel, opening, &mut texts).await?.0.record))
}

/// Whether an alert of this incident fires and is not muted.
pub async fn still_fires(db: &Db, tenant: TenantId, id: IncidentId, now: Timestamp) -> Result<bool> {
    if alerts::summary(db, tenant, id, now).await?.firing == 0 {
        return Ok(false);
    }
    let (mutes, keys) = (mutes::active(db, tenant, now).await?, alert_keys::of_incident(db, tenant, id).await?);
    Ok(!keys.iter().all(|key| mutes.iter().any(|mute| mute.covers(key))))
}
