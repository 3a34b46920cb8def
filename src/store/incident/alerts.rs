//! Alerts: one row for each time one fired. They are written many to a statement.

use authority::{
    Digest, IncidentId, TenantId, Timestamp,
    incident::verdict::{AlertSummary, OtherAlerts},
    words,
};
use postgres_from_row::FromRow;

use super::alert_keys;
use crate::{
    Result,
    db::{Db, Topic, Tx},
    model::{
        alert::{Details, Labels, Links, MAX_NAME, Signal},
        error::OrNotFound,
        subject::Subject,
        text,
    },
};

/// One firing, from its start to its resolution.
#[derive(Clone, Debug, PartialEq, Eq, FromRow)]
pub struct Episode {
    /// `None` until it is stored.
    pub id: Option<i64>,
    pub fingerprint: Digest,
    pub incident: Option<IncidentId>,
    /// Its incident has recovered or been closed.
    pub is_settled: bool,
    pub starts_at: Timestamp,
    pub is_start_known: bool,
    /// When its source's word last changed or refreshed it.
    pub heard_at: Timestamp,
    pub stale_at: Timestamp,
    pub resolved_at: Option<Timestamp>,
    /// Why its source stopped watching it, if it did.
    pub lost_because: Option<String>,
}

words! {
    pub enum Status {
        Firing = "firing",
        /// Its sender has stopped repeating it, and has not resolved it.
        Stale = "stale",
        Resolved = "resolved",
    }
}

#[derive(Clone, Debug, FromRow)]
pub struct Alert {
    pub name: String,
    pub labels: Labels,
    pub summary: String,
    pub description: String,
    pub severity: String,
    pub links: Links,
    pub facts: Labels,
    pub starts_at: Timestamp,
    pub resolved_at: Option<Timestamp>,
    pub status: Status,
    pub lost_because: Option<String>,
}

pub async fn latest_episodes(db: &Db, tenant: TenantId, fingerprints: &[Digest]) -> Result<Vec<Episode>> {
    let sql = "select latest.*, coalesce((select (aggregate ->> 'settled')::boolean from incidents
                                          where tenant = $1 and id = latest.incident), false) as is_settled
               from (select distinct unnest($2::text[]) as wanted) fingerprints, lateral (
                   select id, fingerprint, incident, starts_at, is_start_known, heard_at, stale_at, resolved_at, lost_because
            from alerts where tenant = $1 and fingerprint = wanted order by id desc limit 1
               ) latest";
    db.all(sql, &[&tenant, &fingerprints]).await
}

fn each<'a, T, U>(rows: &'a [T], field: impl Fn(&'a T) -> U) -> Vec<U> {
    rows.iter().map(field).collect()
}

pub async fn add(tx: &Tx, tenant: TenantId, new: &[(Episode, &Details)]) -> Result<()> {
    if new.is_empty() {
        return Ok(());
    }
    let sql = "insert into alerts (tenant, incident, fingerprint, starts_at, heard_at, stale_at, resolved_at,
                                   name, labels, summary, description, severity, links, facts, is_start_known)
               select $1, * from unnest($2::text[], $3::text[], $4::timestamptz[], $5::timestamptz[], $6::timestamptz[],
                   $7::timestamptz[], $8::text[], $9::jsonb[], $10::text[], $11::text[], $12::text[], $13::jsonb[],
                   $14::jsonb[], $15::boolean[])";
    tx.execute(
        sql,
        &[
            &tenant,
            &each(new, |(episode, _)| episode.incident),
            &each(new, |(episode, _)| episode.fingerprint),
            &each(new, |(episode, _)| episode.starts_at),
            &each(new, |(episode, _)| episode.heard_at),
            &each(new, |(episode, _)| episode.stale_at),
            &each(new, |(episode, _)| episode.resolved_at),
            &each(new, |(_, details)| &details.key.alert),
            &each(new, |(_, details)| &details.labels),
            &each(new, |(_, details)| &details.summary),
            &each(new, |(_, details)| &details.description),
            &each(new, |(_, details)| &details.severity),
            &each(new, |(_, details)| &details.links),
            &each(new, |(_, details)| &details.facts),
            &each(new, |(episode, _)| episode.is_start_known),
        ],
    )
    .await
    .map(drop)
}

pub async fn update(tx: &Tx, tenant: TenantId, changed: &[Episode]) -> Result<()> {
    if changed.is_empty() {
        return Ok(());
    }
    // A firing that outlived an incident has a row there too, which resolves with it.
    let sql = "with changed as (
                   update alerts set heard_at = new.heard_at, stale_at = new.stale_at, resolved_at = new.resolved_at,
                lost_because = new.lost_because
            from unnest($2::bigint[], $3::timestamptz[], $4::timestamptz[], $5::timestamptz[], $6::text[])
                as new (id, heard_at, stale_at, resolved_at, lost_because)
                   where tenant = $1 and alerts.id = new.id returning alerts.id, fingerprint, new.resolved_at
               )
               update alerts set resolved_at = changed.resolved_at from changed
               where tenant = $1 and alerts.fingerprint = changed.fingerprint and alerts.id < changed.id
                 and alerts.resolved_at is null and changed.resolved_at is not null";
    let (ids, heard) = (each(changed, |episode| episode.id), each(changed, |episode| episode.heard_at));
    let (stale, resolved) = (each(changed, |episode| episode.stale_at), each(changed, |episode| episode.resolved_at));
    let lost = each(changed, |episode| &episode.lost_because);
    tx.execute(sql, &[&tenant, &ids, &heard, &stale, &resolved, &lost]).await.map(drop)
}

/// Gives each of these firings its latest words.
pub async fn reword(tx: &Tx, tenant: TenantId, latest: &[(Episode, &Details)]) -> Result<()> {
    if latest.is_empty() {
        return Ok(());
    }
    let sql = "update alerts a
               set (name, labels, summary, description, severity, links, facts)
                 = (n.name, n.labels, n.summary, n.description, n.severity, n.links, n.facts)
               from unnest($2::bigint[], $3::text[], $4::jsonb[], $5::text[], $6::text[], $7::text[], $8::jsonb[], $9::jsonb[])
                   as n (id, name, labels, summary, description, severity, links, facts)
               where tenant = $1 and a.id = n.id
                 and (a.name, a.labels, a.summary, a.description, a.severity, a.links, a.facts)
                  <> (n.name, n.labels, n.summary, n.description, n.severity, n.links, n.facts)";
    tx.execute(
        sql,
        &[
            &tenant,
            &each(latest, |(episode, _)| episode.id),
            &each(latest, |(_, details)| &details.key.alert),
            &each(latest, |(_, details)| &details.labels),
            &each(latest, |(_, details)| &details.summary),
            &each(latest, |(_, details)| &details.description),
            &each(latest, |(_, details)| &details.severity),
            &each(latest, |(_, details)| &details.links),
            &each(latest, |(_, details)| &details.facts),
        ],
    )
    .await
    .map(drop)
}

/// The fingerprint of a stored alert that has this signal's key but no known sender, if it is taken to be this sender's.
///
/// It is not if the sender already has an alert of its own under the key, or if a trigger tells of something else. A
/// resolution says nothing but its key, so it is believed.
pub async fn unowned(db: &Db, tenant: TenantId, signal: &Signal) -> Result<Option<Digest>> {
    let Some(unowned) = signal.unowned_fingerprint else { return Ok(None) };
    let sql = "select fingerprint
               from (select * from alerts where tenant = $1 and fingerprint = $2 order by id desc limit 1) last
               where not exists (select from alerts where tenant = $1 and fingerprint = $3)
                 and ($4::jsonb is null or summary = $5 or labels -> 'alertname' = $4 -> 'alertname'
                      or (labels -> 'source', labels -> 'component') is not distinct from ($4 -> 'source', $4 -> 'component'))";
    let (labels, summary) = signal.details().map(|details| (&details.labels, &details.summary)).unzip();
    db.value(sql, &[&tenant, &unowned, &signal.fingerprint, &labels, &summary]).await
}

pub async fn change_fingerprint(tx: &Tx, tenant: TenantId, from: Digest, to: Digest) -> Result<()> {
    let sql = "update alerts set fingerprint = $3 where tenant = $1 and fingerprint = $2";
    tx.execute(sql, &[&tenant, &from, &to]).await.map(drop)
}

pub async fn hand_over(tx: &Tx, tenant: TenantId, from: IncidentId, to: IncidentId) -> Result<()> {
    tx.touch(Topic::Incident(to));
    tx.execute("update alerts set incident = $3 where tenant = $1 and incident = $2", &[&tenant, &from, &to])
        .await
        .map(drop)
}

/// [`Subject::excludes`], for the subject in `$3`.
const IS_OTHER: &str = "exists (select from jsonb_each($3) subject
                                where btrim(labels ->> subject.key) <> '' and not subject.value ? btrim(labels ->> subject.key))";

pub async fn summary(db: &Db, tenant: TenantId, incident: IncidentId, now: Timestamp) -> Result<AlertSummary> {
    summary_about(db, tenant, incident, &Subject::default(), now).await
}

/// Less the alerts that are about another subject.
pub async fn summary_about(
    db: &Db,
    tenant: TenantId,
    incident: IncidentId,
    subject: &Subject,
    now: Timestamp,
) -> Result<AlertSummary> {
    #[derive(FromRow)]
    struct Counts {
        firing: i64,
        stale: i64,
        resolved: i64,
        last_resolved_at: Option<Timestamp>,
    }
    let sql = format!(
        "select count(*) filter (where resolved_at is null and stale_at > $4) as firing,
                count(*) filter (where resolved_at is null and stale_at <= $4) as stale,
                count(resolved_at) as resolved, max(resolved_at) as last_resolved_at
         from alerts where tenant = $1 and incident = $2 and not {IS_OTHER}"
    );
    let counts: Counts = db.first(&sql, &[&tenant, &incident, subject, &now]).await?.or_not_found("incident")?;
    let [firing, stale, resolved] = [counts.firing, counts.stale, counts.resolved].map(|count| count as u32);
    Ok(AlertSummary { firing, stale, resolved, last_resolved_at: counts.last_resolved_at })
}

/// Those that [`summary_about`] leaves out. One is new if it began after `baseline_at`.
pub async fn about_others(
    db: &Db,
    tenant: TenantId,
    incident: IncidentId,
    subject: &Subject,
    baseline_at: Timestamp,
) -> Result<OtherAlerts> {
    #[derive(FromRow)]
    struct Counts {
        unresolved: i64,
        new: i64,
    }
    let sql = format!(
        "select count(*) filter (where resolved_at is null) as unresolved, count(*) filter (where starts_at > $4) as new
         from alerts where tenant = $1 and incident = $2 and {IS_OTHER}"
    );
    let counts: Counts =
        db.first(&sql, &[&tenant, &incident, subject, &baseline_at]).await?.or_not_found("incident")?;
    Ok(OtherAlerts { unresolved: counts.unresolved as u32, new: counts.new as u32 })
}

/// All the firings of one alert.
#[derive(Clone, Debug, FromRow)]
pub struct Labelled {
    pub name: String,
    pub labels: Labels,
    pub is_firing: bool,
    /// Of the latest.
    pub starts_at: Timestamp,
}

/// Oldest first, less those that a merge has brought from another scope: a host in staging is none to act on in production.
pub async fn in_own_scope(db: &Db, tenant: TenantId, incident: IncidentId, now: Timestamp) -> Result<Vec<Labelled>> {
    let sql =
        "select name, labels, bool_or(resolved_at is null and stale_at > $3) as is_firing, max(starts_at) as starts_at
               from alerts where tenant = $1 and incident = $2 group by name, labels order by starts_at, min(id)";
    let mut all: Vec<Labelled> = db.all(sql, &[&tenant, &incident, &now]).await?;
    let keys = alert_keys::of_incident(db, tenant, incident).await?;
    let Some(own) = keys.first().map(|key| &key.scope) else { return Ok(all) };

    // Alerts spell the scope's labels in many ways, so only the values are compared. In doubt, an alert is left out.
    let lies_in = |labels: &Labels, scope: &Labels| {
        scope.0.values().all(|part| labels.0.values().any(|value| text::clip(value.trim(), MAX_NAME) == *part))
    };
    for foreign in keys.iter().map(|key| &key.scope).filter(|scope| *scope != own) {
        let is_wider = foreign.0.iter().all(|(part, value)| own.0.get(part) == Some(value));
        all.retain(|alert| lies_in(&alert.labels, own) && (is_wider || !lies_in(&alert.labels, foreign)));
    }
    Ok(all)
}

pub async fn first_start(db: &Db, tenant: TenantId, incident: IncidentId) -> Result<Option<Timestamp>> {
    let sql = "select starts_at from alerts where tenant = $1 and incident = $2 order by starts_at limit 1";
    db.value(sql, &[&tenant, &incident]).await
}

/// Whether any alert that may be about `subject` is known to have fired after this time. A sender that repeats its alerts
/// also groups them, and may be holding a resolution back. Any other sender would have said so at once.
pub async fn surely_fired_after(
    db: &Db,
    tenant: TenantId,
    incident: IncidentId,
    subject: &Subject,
    time: Timestamp,
) -> Result<bool> {
    let sql = format!(
        "select true from alerts where tenant = $1 and incident = $2 and not {IS_OTHER} and resolved_at is null
         and (heard_at > $4 or stale_at >= $5) limit 1"
    );
    Ok(db.value(&sql, &[&tenant, &incident, subject, &time, &Timestamp::MAX]).await?.unwrap_or(false))
}

pub async fn last_heard(db: &Db, tenant: TenantId, incident: IncidentId) -> Result<Option<Timestamp>> {
    let sql = "select heard_at from alerts where tenant = $1 and incident = $2 order by heard_at desc limit 1";
    db.value(sql, &[&tenant, &incident]).await
}

/// Those still firing come first, and then the stale ones.
pub async fn page(
    db: &Db,
    tenant: TenantId,
    incident: IncidentId,
    skip: usize,
    limit: usize,
    now: Timestamp,
) -> Result<Vec<Alert>> {
    let sql = "select *, case when resolved_at is not null then 'resolved'
                              when stale_at <= $5 then 'stale' else 'firing' end as status
               from alerts where tenant = $1 and incident = $2 order by resolved_at is not null, resolved_at is null and stale_at <= $5, id offset $3 limit $4";
    db.all(sql, &[&tenant, &incident, &(skip as i64), &(limit as i64), &now]).await
}
