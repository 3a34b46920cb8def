//! Alerts in, incidents out. A batch is stored whole or not at all.

mod episodes;

use std::collections::{BTreeMap, BTreeSet, HashMap};

use authority::{Digest, IncidentId, Severity, TenantId};

use self::episodes::{Changes, Fresh};
use super::{Case, Opening, Principal, announce::announce_worsening};
use crate::{
    App, Result,
    alert::{Details, MAX_NAME, Signal, Signature, Status},
    store::{
        Topic, Tx, alerts,
        incidents::{self, Record},
        jobs::{self, Job},
        mutes, signatures,
    },
    text,
};

pub async fn receive(app: &App, tenant: TenantId, mut signals: Vec<Signal>) -> Result<()> {
    let (tx, intake) = (app.database.begin().await?, &app.settings.intake);
    let mutes = mutes::active(&tx, tenant, app.clock.now()).await?;
    // A muted alert leaves no trace, so its first repeat after the mute opens an incident.
    signals.retain(|signal| match &signal.status {
        Status::Firing(details) => {
            !intake.ignores(details) && !mutes.iter().any(|mute| mute.covers(&details.signature))
        }
        Status::Resolved { .. } => true,
    });
    tx.take_turn(turns(tenant, &signals)).await?;

    let now = app.clock.now();
    let fingerprints: Vec<_> = signals.iter().map(|signal| signal.fingerprint).collect();
    let latest = alerts::latest_episodes(&tx, tenant, &fingerprints).await?;
    let Changes { updated, mut fresh } = episodes::fold(latest, &signals, now, intake.stale_after);

    let mut groups = BTreeMap::<&Signature, Vec<&mut Fresh>>::new();
    for alert in fresh.iter_mut().filter(|alert| alert.has_fired) {
        groups.entry(&alert.details.signature).or_default().push(alert);
    }
    let mut takers = lock_takers(&tx, tenant, groups.keys().map(|signature| signature.key()).collect()).await?;
    for (signature, mut group) in groups {
        let worst = group
            .iter()
            .map(|alert| alert.details)
            .rev()
            .max_by_key(|details| details.rank())
            .expect("no group is empty");
        let incident = match takers.remove(&signature.key()) {
            Some(record) => join(app, &tx, &record, worst.rank()).await?,
            None => open(app, &tx, tenant, worst, group.len()).await?,
        };
        group.iter_mut().for_each(|alert| alert.episode.incident = Some(incident));
    }

    let fresh: Vec<_> = fresh.into_iter().map(|alert| (alert.episode, alert.details)).collect();
    alerts::update(&tx, tenant, &updated).await?;
    alerts::add(&tx, tenant, &fresh).await?;

    let all = || updated.iter().chain(fresh.iter().map(|(episode, _)| episode));
    all()
        .filter_map(|episode| episode.incident)
        .collect::<BTreeSet<_>>()
        .into_iter()
        .for_each(|id| tx.touch(Topic::Incident(id)));
    for incident in all()
        .filter(|episode| episode.resolved_at.is_some())
        .filter_map(|episode| episode.incident)
        .collect::<BTreeSet<_>>()
    {
        jobs::enqueue(&tx, tenant, &Job::SelfResolve { incident }, now + intake.quiet_for).await?;
    }
    tx.commit().await
}

/// A person's own incident. If one already takes this signature, that one is given instead.
pub async fn declare(
    app: &App,
    who: &Principal,
    signature: Signature,
    title: String,
    severity: Severity,
) -> Result<IncidentId> {
    let tx = app.database.begin().await?;
    tx.take_turn(vec![turn(who.tenant, signature.key())]).await?;
    let id = match lock_takers(&tx, who.tenant, vec![signature.key()]).await?.into_values().next() {
        Some(record) => record.id(),
        None => Case::open(app, &tx, who, Opening { signature, title, severity, version: None, firing: 0 })
            .await?
            .record
            .id(),
    };
    tx.commit().await?;
    Ok(id)
}

/// Batches that could touch the same alert or open the same incident go one after the other.
fn turns(tenant: TenantId, signals: &[Signal]) -> Vec<i64> {
    let signatures: BTreeSet<_> =
        signals.iter().filter_map(Signal::details).map(|details| &details.signature).collect();
    // A labelled alert's identity fixes its signature. One that its sender keys can change it, or give none.
    let keyed = signals.iter().filter(|signal| signal.details().is_none_or(|details| !details.is_repeated));
    signatures
        .into_iter()
        .map(Signature::key)
        .chain(keyed.map(|signal| signal.fingerprint))
        .map(|key| turn(tenant, key))
        .collect()
}

/// Keys share 256 locks a tenant, since Postgres has room for only so many.
fn turn(tenant: TenantId, key: Digest) -> i64 {
    let [a, b, c, d, e, f, ..] = crate::random::hash(&tenant.to_string()).0;
    i64::from_be_bytes([1, a, b, c, d, e, f, key.0[0]])
}

async fn lock_takers(tx: &Tx, tenant: TenantId, keys: Vec<Digest>) -> Result<HashMap<Digest, Record>> {
    loop {
        let takers = signatures::takers(tx, tenant, &keys).await?;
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
async fn join(app: &App, tx: &Tx, record: &Record, severity: Severity) -> Result<IncidentId> {
    if severity > record.severity {
        // After a merge, several groups can lead to one incident, so it is read again.
        let mut case = Case::lock(app, tx, record.tenant(), record.id()).await?;
        let was = case.record.severity;
        case.record.severity = severity.max(was);
        incidents::save(tx, &case.record).await?;
        announce_worsening(&case, was).await?;
    }
    Ok(record.id())
}

async fn open(app: &App, tx: &Tx, tenant: TenantId, worst: &Details, firing: usize) -> Result<IncidentId> {
    let source = app.catalog(tx, tenant).await?.service(&worst.signature.service).version;
    let opening = Opening {
        signature: worst.signature.clone(),
        title: worst.title(),
        severity: worst.rank(),
        version: worst.labels.get(&source.label).map(|version| text::clip(&text::one_line(version), MAX_NAME)),
        firing: firing as u32,
    };
    Ok(Case::open(app, tx, &Principal::application(tenant), opening).await?.record.id())
}
