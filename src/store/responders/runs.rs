//! The cues that wake the responders, and the leases under which one server at a time works on an incident.
//! A lease goes by the database's clock, so servers need not agree on the time.

use authority::{IncidentId, TenantId, Timestamp};
use postgres_from_row::FromRow;

use crate::{
    Result,
    db::{Db, Topic, Tx},
    model::responder::{Cue, Role},
    store::incident::groups::WITH_ITS_GROUP,
};

/// Short, so that a dead server's run is soon taken over. A live one renews it.
pub const LEASE_SECONDS: u64 = 9;

#[derive(Clone, Copy, Debug, FromRow)]
pub struct Lease {
    pub tenant: TenantId,
    pub incident: IncidentId,
    lease: i64,
}

#[derive(Clone, Debug, Default, FromRow)]
pub struct RunRecord {
    pub leads: bool,
    pub wants: Option<Role>,
    pub trouble: Option<String>,
    /// It is due, or a server is working on it.
    pub is_busy: bool,
}

#[derive(FromRow)]
pub struct Cued {
    pub incident: IncidentId,
    pub cue: Cue,
    /// Someone has acted on it, so it may need an assessment, an update or a postmortem of its own.
    pub is_attended: bool,
}

/// How the unsettled incidents of a group stand.
#[derive(Clone, Copy, Debug, Default, FromRow)]
pub struct GroupStanding {
    pub is_deciding: bool,
    /// An attempt is under way on one of them.
    pub is_acting: bool,
    pub has_tools_taken: bool,
}

/// It does nothing unless the tenant has this name.
pub async fn cue(
    tx: &Tx,
    (tenant, name): (TenantId, &str),
    incidents: &[IncidentId],
    cue: Cue,
    due_at: Timestamp,
) -> Result<()> {
    tx.touch(Topic::Jobs);
    let sql =
        "insert into responder_cues select id, unnest($3::text[]), $4, $5 from tenants where id = $1 and name = $2";
    tx.execute(sql, &[&tenant, &name, &incidents, &cue, &due_at]).await.map(drop)
}

/// Takes due cues, oldest first. Those of one kind on a group's unattended incidents count as one.
pub async fn take_cues(tx: &Tx, tenant: TenantId, now: Timestamp) -> Result<Vec<Cued>> {
    let sql = "with taken as (
                   delete from responder_cues where ctid = any(array(
                       select ctid from responder_cues where tenant = $1 and due_at <= $2 order by due_at limit 500
                   )) returning *
               ),
               described as (
                   select incident, cue, due_at, group_id, (aggregate ->> 'attended')::boolean as is_attended
                   from taken join incidents i on (i.tenant, i.id) = ($1, incident)
                       left join group_members m using (incident) where coalesce(m.tenant, $1) = $1
               )
               select min(incident) as incident, cue, is_attended from described
               group by cue, is_attended, case when cue <> 'fault' or is_attended or group_id is null then incident end, group_id
               order by max(due_at)";
    tx.all(sql, &[&tenant, &now]).await
}

pub async fn get(db: &Db, tenant: TenantId, incident: IncidentId) -> Result<Option<RunRecord>> {
    let sql = "select *, coalesce(due_at, leased_until) is not null as is_busy from responder_runs
               where tenant = $1 and incident = $2";
    db.first(sql, &[&tenant, &incident]).await
}

/// The unsettled incident that leads the work on this one's group. Where groups have merged, it is the older.
pub async fn leader(db: &Db, tenant: TenantId, incident: IncidentId) -> Result<Option<IncidentId>> {
    let sql = format!(
        "select id from responder_runs r join incidents i on (i.tenant, i.id) = (r.tenant, r.incident)
         where r.tenant = $1 and id in {WITH_ITS_GROUP} and leads and settled_at is null order by position limit 1"
    );
    db.value(&sql, &[&tenant, &incident]).await
}

/// Makes the group's likeliest origin its leader, or else its oldest unsettled incident.
pub async fn elect(tx: &Tx, tenant: TenantId, incident: IncidentId) -> Result<Option<IncidentId>> {
    let sql = format!(
        "insert into responder_runs (tenant, incident, leads)
         select tenant, id, true from incidents where tenant = $1 and id in {WITH_ITS_GROUP} and settled_at is null
         order by id = (select origin from incident_groups g join group_members m on (m.tenant, m.group_id) = (g.tenant, g.id)
                        where (m.tenant, m.incident) = ($1, $2)) desc, position
         limit 1
         on conflict (tenant, incident) do update set leads = true returning incident"
    );
    tx.value(&sql, &[&tenant, &incident]).await
}

pub async fn resign(tx: &Tx, tenant: TenantId, incident: IncidentId) -> Result<()> {
    let sql = "update responder_runs set leads = false, wants = null where tenant = $1 and incident = $2";
    tx.execute(sql, &[&tenant, &incident]).await.map(drop)
}

/// Whether the responders have ever been on this incident or its group.
pub async fn were_called(db: &Db, tenant: TenantId, incident: IncidentId) -> Result<bool> {
    let sql = format!("select true from responder_runs where tenant = $1 and incident in {WITH_ITS_GROUP} limit 1");
    Ok(db.value::<bool>(&sql, &[&tenant, &incident]).await?.is_some())
}

pub async fn add(tx: &Tx, tenant: TenantId, incident: IncidentId) -> Result<()> {
    let sql = "insert into responder_runs (tenant, incident) values ($1, $2) on conflict do nothing";
    tx.execute(sql, &[&tenant, &incident]).await.map(drop)
}

/// Makes each run in the incident's group due, since any may have been waiting for it.
pub async fn wake(tx: &Tx, tenant: TenantId, incident: IncidentId) -> Result<()> {
    tx.touch(Topic::Incident(incident));
    let sql = format!(
        "update responder_runs set due_at = least(due_at, now()) where tenant = $1 and incident in {WITH_ITS_GROUP}"
    );
    tx.execute(&sql, &[&tenant, &incident]).await.map(drop)
}

/// Calls a role back. The investigator goes before any other.
pub async fn want(tx: &Tx, tenant: TenantId, incident: IncidentId, role: Role) -> Result<()> {
    let sql = "update responder_runs set wants = $3 where tenant = $1 and incident = $2 and wants is distinct from 'investigator'";
    tx.execute(sql, &[&tenant, &incident, &role]).await.map(drop)
}

/// Forgets that one of these roles was wanted.
pub async fn satisfy(tx: &Tx, tenant: TenantId, incident: IncidentId, roles: &[Role]) -> Result<()> {
    let sql = "update responder_runs set wants = null where tenant = $1 and incident = $2 and wants = any($3)";
    tx.execute(sql, &[&tenant, &incident, &roles]).await.map(drop)
}

/// Takes due runs, and those of dead servers, until `at_once` are under way. The worst incidents come first.
pub async fn lease(tx: &Tx, tenant: TenantId, at_once: u16) -> Result<Vec<Lease>> {
    let sql = format!(
        "update responder_runs set lease = lease + 1, leased_until = now() + '{LEASE_SECONDS} s', due_at = null
         where tenant = $1 and incident in (
             select id from responder_runs r join incidents i on (i.tenant, i.id) = (r.tenant, r.incident)
             where r.tenant = $1 and (r.due_at is not null or leased_until is not null) and coalesce(leased_until, r.due_at) <= now()
             order by array_position($3, severity) desc, position
             limit greatest(0, $2 - (select count(*) from responder_runs where tenant = $1 and leased_until > now()))
         ) returning *"
    );
    tx.all(&sql, &[&tenant, &i64::from(at_once), &authority::Severity::ALL]).await
}

/// Says whether the lease is still this one's. If so, it stays so until the transaction ends.
pub async fn renew(db: &Db, Lease { tenant, incident, lease }: Lease) -> Result<bool> {
    let sql = format!(
        "update responder_runs set leased_until = now() + '{LEASE_SECONDS} s'
         where (tenant, incident, lease) = ($1, $2, $3) and leased_until is not null"
    );
    Ok(db.execute(&sql, &[&tenant, &incident, &lease]).await? == 1)
}

/// With `again_in`, the run is due again after that many seconds.
pub async fn release(tx: &Tx, lease: Lease, again_in: Option<f64>, trouble: Option<&str>) -> Result<()> {
    tx.touch(Topic::Incident(lease.incident));
    let sql = "update responder_runs
               set leased_until = null, trouble = $5, due_at = least(due_at, now() + make_interval(secs => $4))
               where (tenant, incident, lease) = ($1, $2, $3)";
    tx.execute(sql, &[&lease.tenant, &lease.incident, &lease.lease, &again_in, &trouble]).await.map(drop)
}

pub async fn clear_trouble(db: &Db, lease: Lease) -> Result<()> {
    let sql = "update responder_runs set trouble = null where tenant = $1 and incident = $2 and trouble is not null";
    db.execute(sql, &[&lease.tenant, &lease.incident]).await.map(drop)
}

/// Whether no run is due or under way, and no cue is due.
pub async fn are_idle(db: &Db, tenant: TenantId, now: Timestamp) -> Result<bool> {
    let sql = "select not exists (select from responder_cues where tenant = $1 and due_at <= $2)
                  and not exists (select from responder_runs where tenant = $1 and (due_at is not null or leased_until is not null))";
    Ok(db.value(sql, &[&tenant, &now]).await? == Some(true))
}

pub async fn group_standing(db: &Db, tenant: TenantId, incident: IncidentId) -> Result<GroupStanding> {
    let sql = format!(
        "select count(*) filter (where state = 'AWAITING_OPERATOR_APPROVAL') > 0 as is_deciding,
                count(*) filter (where state <> 'INVESTIGATING') > 0 as is_acting,
                count(*) filter (where has_tools_taken) > 0 as has_tools_taken
         from incidents where tenant = $1 and id in {WITH_ITS_GROUP} and settled_at is null"
    );
    Ok(db.first(&sql, &[&tenant, &incident]).await?.unwrap_or_default())
}
