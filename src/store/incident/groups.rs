//! Groups of incidents. Whoever changes one holds the lock of its scope, and takes no other lock after that.

use std::collections::BTreeMap;

use authority::{IncidentId, Severity, TenantId, Timestamp, json_column};
use postgres_from_row::FromRow;
use serde::{Deserialize, Serialize};

use super::incidents::IncidentRecord;
use crate::{
    Result,
    db::{Db, Topic, Tx},
    model::alert::Labels,
};

pub type GroupId = i64;

#[derive(Clone, Copy, Debug, FromRow)]
pub struct Group {
    pub id: GroupId,
    pub origin: IncidentId,
    pub size: i64,
}

/// What has been said of one member. It counts for the whole group while that member's fault lasts.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Telling {
    /// Its group has been tended since it joined.
    pub is_seen: bool,
    /// Its alert keeps coming and going, so up to this severity it calls for nobody until that has fired for a while.
    pub hushed_at: Option<Severity>,
    /// Each channel that was told, and the severity that it was told of.
    pub told: BTreeMap<String, Severity>,
    pub has_woken_an_agent: bool,
    /// It has been announced as the last of its group.
    pub is_straggler: bool,
}

json_column!(Telling);

#[derive(Clone, Debug, FromRow)]
pub struct Member {
    #[from_row(flatten)]
    pub record: IncidentRecord,
    pub telling: Telling,
    /// When it opened, or last opened again.
    pub joined_at: Timestamp,
    /// Its own, and those of the incidents that were merged into it.
    pub services: Vec<String>,
    /// When the earliest of its unresolved alerts began.
    pub firing_since: Option<Timestamp>,
    /// `None` if it has no alerts.
    pub last_heard: Option<Timestamp>,
}

/// A service with an unsettled incident in a group.
#[derive(Clone, Debug, FromRow)]
pub struct Presence {
    pub group_id: GroupId,
    pub service: String,
    /// Its first such incident.
    pub incident: IncidentId,
    pub opened_at: Timestamp,
}

/// `offset 0` has each incident looked up by its key. In a storm the statistics are out of date, and Postgres would
/// plan a join by reading all of the tenant's incidents once for each member.
const PRESENCES: &str = "select distinct on (group_id, service) group_id, service, incident, opened_at
    from group_members m, lateral (select * from incidents where (tenant, id) = (m.tenant, m.incident) offset 0) i
    where m.tenant = $1 and settled_at is null";

/// The ids of the incident `$2` of the tenant `$1`, and of the others in its group.
pub(in crate::store) const WITH_ITS_GROUP: &str = "(select $2::text union
    select m.incident from group_members own join group_members m using (tenant, group_id)
    where (own.tenant, own.incident) = ($1, $2))";

/// Whether `other` is this incident, or in its group.
pub async fn holds(db: &Db, tenant: TenantId, incident: IncidentId, other: IncidentId) -> Result<bool> {
    Ok(db.value(&format!("select $3 in {WITH_ITS_GROUP}"), &[&tenant, &incident, &other]).await? == Some(true))
}

/// Whether this incident does, or any in its group.
pub async fn has_unsigned_words(db: &Db, tenant: TenantId, incident: IncidentId) -> Result<bool> {
    let sql = format!("select bool_or(has_unsigned_words) from incidents where tenant = $1 and id in {WITH_ITS_GROUP}");
    Ok(db.value(&sql, &[&tenant, &incident]).await? != Some(false))
}

pub async fn of(db: &Db, tenant: TenantId, incident: IncidentId) -> Result<Option<Group>> {
    let sql = "select id, origin, (select count(*) from group_members where (tenant, group_id) = ($1, g.id)) as size
               from incident_groups g
               where tenant = $1 and id = (select group_id from group_members where (tenant, incident) = ($1, $2))";
    db.first(sql, &[&tenant, &incident]).await
}

/// Whether it is in a group that has not been looked at since it joined.
pub async fn is_unseen(db: &Db, tenant: TenantId, incident: IncidentId) -> Result<bool> {
    let sql = "select telling from group_members where (tenant, incident) = ($1, $2)";
    Ok(db.value::<Telling>(sql, &[&tenant, &incident]).await?.is_some_and(|telling| !telling.is_seen))
}

/// `None` for an incident that is alone in its group.
pub async fn telling_of(db: &Db, tenant: TenantId, incident: IncidentId) -> Result<Option<Telling>> {
    let sql = "select telling from group_members own where (tenant, incident) = ($1, $2) and exists (
                   select from group_members where (tenant, group_id) = ($1, own.group_id) and incident <> $2)";
    db.value(sql, &[&tenant, &incident]).await
}

/// Oldest first.
pub async fn members(db: &Db, tenant: TenantId, group: GroupId) -> Result<Vec<Member>> {
    let sql = "select i.*, telling, joined_at, heard.*,
                      array(select service from signatures s where (s.tenant, s.incident) = (i.tenant, i.id)) as services
               from group_members m join incidents i on (i.tenant, i.id) = (m.tenant, m.incident), lateral (
                   select (select min(starts_at) from alerts a
                           where (a.tenant, a.incident) = (i.tenant, i.id) and resolved_at is null) as firing_since,
                          (select max(heard_at) from alerts a where (a.tenant, a.incident) = (i.tenant, i.id)) as last_heard
               ) heard
               where m.tenant = $1 and group_id = $2 order by position";
    db.all(sql, &[&tenant, &group]).await
}

/// Of these services, in the groups that an incident joined lately.
pub async fn recent(
    db: &Db,
    tenant: TenantId,
    scope: &Labels,
    services: &[&str],
    since: Timestamp,
) -> Result<Vec<Presence>> {
    let sql = format!(
        "{PRESENCES} and joined_at > $4 and scope = $2 and service = any($3) and not is_apart order by group_id, service, position"
    );
    db.all(&sql, &[&tenant, scope, &services, &since]).await
}

pub async fn presences(db: &Db, tenant: TenantId, group: GroupId) -> Result<Vec<Presence>> {
    db.all(&format!("{PRESENCES} and group_id = $2 order by group_id, service, position"), &[&tenant, &group]).await
}

pub async fn create(tx: &Tx, tenant: TenantId, origin: IncidentId) -> Result<GroupId> {
    let sql = "insert into incident_groups (tenant, origin) values ($1, $2) returning id";
    Ok(tx.value(sql, &[&tenant, &origin]).await?.expect("an insert gives its row"))
}

/// Each begins afresh: whatever was said of it in an earlier group no longer counts.
pub async fn enter(
    tx: &Tx,
    tenant: TenantId,
    group: GroupId,
    incidents: &[IncidentId],
    telling: &Telling,
    now: Timestamp,
) -> Result<()> {
    let sql = "insert into group_members select $1, unnest($3::text[]), $2, $5, false, $4
               on conflict (tenant, incident) do update set group_id = $2, joined_at = $5, is_apart = false, telling = $4";
    tx.execute(sql, &[&tenant, &group, &incidents, telling, &now]).await.map(drop)
}

/// Moves the incident, and keeps the record of which channels were told of it.
pub async fn transfer(tx: &Tx, tenant: TenantId, incident: IncidentId, to: GroupId, is_apart: bool) -> Result<()> {
    let sql = "update group_members set group_id = $3, is_apart = $4 where (tenant, incident) = ($1, $2)";
    tx.execute(sql, &[&tenant, &incident, &to, &is_apart]).await.map(drop)
}

pub async fn merge(tx: &Tx, tenant: TenantId, groups: &[GroupId], into: GroupId) -> Result<()> {
    let sql = "update group_members set group_id = $3 where tenant = $1 and group_id = any($2)";
    tx.execute(sql, &[&tenant, &groups, &into]).await?;
    tx.execute("delete from incident_groups where tenant = $1 and id = any($2)", &[&tenant, &groups]).await.map(drop)
}

/// With no `origin`, it keeps the one that it has if that is still a member. A group with no members is deleted.
pub async fn set_origin(tx: &Tx, tenant: TenantId, group: GroupId, origin: Option<IncidentId>) -> Result<()> {
    let sql = "with chosen as (
                   select incident from group_members m where (tenant, group_id) = ($1, $2)
                   order by incident = coalesce($3, (select origin from incident_groups where (tenant, id) = ($1, $2))) desc
                   limit 1
               ),
               emptied as (delete from incident_groups where (tenant, id) = ($1, $2) and not exists (table chosen))
               update incident_groups set origin = incident from chosen where (tenant, id) = ($1, $2) and origin <> incident";
    tx.execute(sql, &[&tenant, &group, &origin]).await.map(drop)
}

pub async fn set_telling(tx: &Tx, tenant: TenantId, changed: &[(IncidentId, &Telling)]) -> Result<()> {
    let (incidents, tellings): (Vec<_>, Vec<_>) = changed.iter().copied().unzip::<IncidentId, &Telling, _, _>();
    incidents.iter().for_each(|incident| tx.touch(Topic::Incident(*incident)));
    let sql = "update group_members m set telling = new.telling from unnest($2::text[], $3::jsonb[]) as new (incident, telling)
               where (m.tenant, m.incident) = ($1, new.incident)";
    tx.execute(sql, &[&tenant, &incidents, &tellings]).await.map(drop)
}
