//! Deployments and other changes: those reported to the intake, Kubernetes' rollouts, and Countersign's own actions.

use authority::{Digest, IncidentId, TenantId, Timestamp};
use postgres_from_row::FromRow;

use crate::{
    Result,
    db::Db,
    model::alert::{AlertKey, Labels},
};

#[derive(Clone, Debug, FromRow)]
pub struct ChangeEvent {
    pub service: String,
    /// Empty if its sender did not say where it was made.
    pub scope: Labels,
    pub summary: String,
    pub link: Option<String>,
    pub at: Timestamp,
    /// The incident that it was meant to fix.
    pub incident: Option<IncidentId>,
}

/// `attempt` is given for one of Countersign's own actions.
pub async fn add(db: &Db, tenant: TenantId, change: &ChangeEvent, attempt: Option<Digest>) -> Result<()> {
    let ChangeEvent { service, scope, summary, link, at, incident } = change;
    let sql = "insert into change_events (tenant, service, scope, summary, link, at, incident, attempt)
               values ($1, $2, $3, $4, $5, $6, $7, $8)";
    db.execute(sql, &[&tenant, service, scope, summary, link, at, incident, &attempt]).await.map(drop)
}

/// For what an attempt has run so far.
pub async fn set_failed(
    db: &Db,
    tenant: TenantId,
    incident: IncidentId,
    attempt: Digest,
    has_failed: bool,
) -> Result<()> {
    let sql = "update change_events set has_failed = $4 where (tenant, incident, attempt) = ($1, $2, $3)";
    db.execute(sql, &[&tenant, &incident, &attempt, &has_failed]).await.map(drop)
}

/// For a change that is read from its source again and again, and whose time may move while it is under way. Says
/// whether it was new.
pub async fn add_if_new(db: &Db, tenant: TenantId, change: &ChangeEvent) -> Result<bool> {
    let ChangeEvent { service, scope, summary, link, at, .. } = change;
    let sql = "insert into change_events (tenant, service, scope, summary, link, at) select $1, $2, $3, $4, $5, $6
               where not exists (
                   select from change_events where (tenant, service, scope, summary) = ($1, $2, $3, $4)
                     and at between $6::timestamptz - interval '1 day' and $6::timestamptz + interval '1 day')";
    Ok(db.execute(sql, &[&tenant, service, scope, summary, link, at]).await? == 1)
}

/// For an action that turned out never to have run. It is the incident's latest.
pub async fn withdraw(db: &Db, tenant: TenantId, incident: IncidentId) -> Result<()> {
    let sql =
        "delete from change_events where id = (select max(id) from change_events where (tenant, incident) = ($1, $2))";
    db.execute(sql, &[&tenant, &incident]).await.map(drop)
}

pub struct Near<'a> {
    /// `None` for every service.
    pub services: Option<&'a [&'a str]>,
    /// The incident's own.
    pub key: &'a AlertKey,
    /// The earlier first.
    pub moments: [Timestamp; 2],
    pub most: i64,
}

pub struct Between<'a> {
    pub services: &'a [&'a str],
    /// The incident's own.
    pub key: &'a AlertKey,
    pub during: [Timestamp; 2],
    /// An attempt whose own actions are left out.
    pub besides: (IncidentId, Digest),
    pub most: i64,
}

/// A condition that leaves out a change which names another place than the incident's scope, `$5`, does. The usual
/// spellings of an environment, such as `prod` and `production`, are one place. A service other than the incident's own,
/// `$6`, has a namespace of its own.
fn in_place() -> String {
    let plain = |value| {
        format!(r"regexp_replace(lower({value}), '^(?:(prod)uction|(dev)elopment|(stag)(?:e|ing))\M', '\1\2\3')")
    };
    let (theirs, ours) = (plain("theirs.value"), plain("ours.value"));
    format!(
        "not exists (select from jsonb_each_text(scope) theirs join jsonb_each_text($5) ours using (key)
                     where {theirs} <> {ours} and (key <> 'namespace' or service = $6))"
    )
}

/// Other fixes first, and then the newest. An earlier attempt that was measured to fail is left out. A later one may have
/// failed its own incident's checks and still have cured this one.
pub async fn between(db: &Db, tenant: TenantId, between: &Between<'_>) -> Result<Vec<ChangeEvent>> {
    let Between {
        services,
        key: AlertKey { service, scope, .. },
        during: [from, to],
        besides: (incident, attempt),
        most,
    } = between;
    let sql = format!(
        "select * from change_events where tenant = $1 and service = any($2) and at between $3 and $4 and {}
           and attempt is distinct from $7 and not (has_failed and (incident = $9 or at < coalesce(
               (select min(at) from change_events where (tenant, incident, attempt) = ($1, $9, $7)), $4)))
         order by incident is null, at desc limit $8",
        in_place()
    );
    db.all(&sql, &[&tenant, services, from, to, scope, service, attempt, most, incident]).await
}

/// The newest changes to any service, leaving out the actions of the attempt `besides`.
pub async fn anywhere(
    db: &Db,
    tenant: TenantId,
    AlertKey { service, scope, .. }: &AlertKey,
    [from, to]: [Timestamp; 2],
    besides: Option<Digest>,
    most: i64,
) -> Result<Vec<ChangeEvent>> {
    let sql = format!(
        "select * from change_events where tenant = $1 and at between $2 and $3 and (attempt = $4) is not true and {}
         order by at desc limit $7",
        in_place()
    );
    db.all(&sql, &[&tenant, &from, &to, &besides, scope, service, &most]).await
}

/// Changes from a day before the first moment to a day after the second, taking the nearest to each in turn.
pub async fn near(db: &Db, tenant: TenantId, near: &Near<'_>) -> Result<Vec<ChangeEvent>> {
    let Near { services, key: AlertKey { service, scope, .. }, moments: [first, second], most } = near;
    let in_place = in_place();
    let sql = format!(
        "select * from change_events
               where tenant = $1 and ($2::text[] is null or service = any($2)) and {in_place}
                 and at between $3::timestamptz - interval '1 day' and $4::timestamptz + interval '1 day'
               order by least(row_number() over (order by abs(extract(epoch from at - $3)), id),
                              row_number() over (order by abs(extract(epoch from at - $4)), id)),
                        abs(extract(epoch from at - $3))
               limit $7"
    );
    db.all(&sql, &[&tenant, services, first, second, scope, service, most]).await
}
