//! Incidents: the aggregate that the rules work on, and the facts that pages need.

use authority::{AgentId, Digest, Incident, IncidentId, PersonId, Severity, State, TenantId, Timestamp};
use postgres_from_row::FromRow;

use super::{
    spending,
    spending::{SPENT, Spent},
};
use crate::{
    Result,
    db::{Db, Topic, Tx},
    model::{alert::AlertKey, error::OrNotFound},
};

#[derive(Clone, Debug, FromRow)]
pub struct IncidentRecord {
    #[from_row(rename = "aggregate")]
    pub incident: Incident,
    #[from_row(flatten)]
    pub key: AlertKey,
    pub title: String,
    pub severity: Severity,
    pub version: Option<String>,
    pub opened_at: Timestamp,
    pub recurrence_of: Option<IncidentId>,
    pub merged_into: Option<IncidentId>,
    pub claimed_by: Option<PersonId>,
    pub claimed_at: Option<Timestamp>,
    /// Who has been asked to take it, and has not yet.
    pub assigned_to: Option<PersonId>,
    /// Who had claimed it before.
    pub taken_from: Option<PersonId>,
    /// When an operator first did anything on it, as it stood when this was read.
    pub acknowledged_at: Option<Timestamp>,
    pub flaps: i32,
    /// It was open when the database lost commits, so an action may have run that its ledger does not show.
    pub lost_history: bool,
}

impl IncidentRecord {
    pub fn is_erased(&self) -> bool {
        self.title == crate::store::retention::ERASED
    }

    pub fn tenant(&self) -> TenantId {
        self.incident.tenant
    }

    pub fn id(&self) -> IncidentId {
        self.incident.id
    }

    pub fn situation(&self) -> String {
        situation(&self.key.alert, &self.title)
    }
}

/// The text by which an incident is compared with past ones. The service is left out: only the
/// same service's are compared, so it would make them all look alike.
pub fn situation(alert: &str, title: &str) -> String {
    format!("{alert}: {title}")
}

pub async fn get(db: &Db, tenant: TenantId, id: IncidentId) -> Result<IncidentRecord> {
    db.first("select * from incidents where tenant = $1 and id = $2", &[&tenant, &id]).await?.or_not_found("incident")
}

/// It has a statement of its own because Postgres plans one over a list afresh each time.
pub async fn lock_one(tx: &Tx, tenant: TenantId, id: IncidentId) -> Result<IncidentRecord> {
    let sql = "select * from incidents where tenant = $1 and id = $2 for no key update";
    tx.first(sql, &[&tenant, &id]).await?.or_not_found("incident")
}

/// Locks them in order of id, so that two callers cannot deadlock. Those that do not exist are left out.
pub async fn lock(tx: &Tx, tenant: TenantId, ids: &[IncidentId]) -> Result<Vec<IncidentRecord>> {
    let sql = "select * from incidents where tenant = $1 and id = any($2) order by id for no key update";
    tx.all(sql, &[&tenant, &ids]).await
}

/// The incident, locked, if it closed by itself after `since` and has come back fewer than `most` times. One that
/// someone else has locked is passed over, since a person who reopens it takes the caller's locks in the other order.
pub async fn lock_self_resolved(
    tx: &Tx,
    tenant: TenantId,
    id: IncidentId,
    since: Timestamp,
    most: i32,
) -> Result<Option<IncidentRecord>> {
    let sql = "select * from incidents where tenant = $1 and id = $2 and state = 'CLOSED' and settled_at > $3
                 and not (aggregate ->> 'attended')::boolean and not erased and cardinality(refired_at) < $4
               for no key update skip locked";
    tx.first(sql, &[&tenant, &id, &since, &most]).await
}

/// The caller has locked it.
pub async fn note_return(tx: &Tx, tenant: TenantId, id: IncidentId, at: Timestamp) -> Result<()> {
    let sql = "update incidents set refired_at = refired_at || $3::timestamptz, flaps = flaps + 1 where tenant = $1 and id = $2";
    tx.execute(sql, &[&tenant, &id, &at]).await.map(drop)
}

/// Those in these states, none of them final, whose attempt has one of these targets.
pub async fn in_states(db: &Db, tenant: TenantId, states: &[State], targets: &[&str]) -> Result<Vec<IncidentRecord>> {
    let sql = "select * from incidents where tenant = $1 and state not in ('REVIEWED', 'CLOSED') and state = any($2)
                 and jsonb_path_query_array(aggregate #> '{attempt,plan}', 'strict $.**.fix.target') ?| $3
               order by position";
    db.all(sql, &[&tenant, &states, &targets]).await
}

/// Those that were merged into this one, or into any of those. Oldest first.
pub async fn merged_into(db: &Db, tenant: TenantId, id: IncidentId, most: i64) -> Result<Vec<IncidentRecord>> {
    let sql = "with recursive merged as (
                   select id from incidents where (tenant, merged_into) = ($1, $2)
                   union select i.id from incidents i join merged on (i.tenant, i.merged_into) = ($1, merged.id)
               )
               select * from incidents where tenant = $1 and id = any(array(table merged)) order by position limit $3";
    db.all(sql, &[&tenant, &id, &most]).await
}

pub async fn add(tx: &Tx, record: &IncidentRecord) -> Result<()> {
    let IncidentRecord { incident, title, severity, version, opened_at, recurrence_of, flaps, .. } = record;
    let (Incident { tenant, id, state, .. }, AlertKey { service, alert, scope, spellings }) = (incident, &record.key);
    let sql = "insert into incidents (tenant, id, aggregate, state, service, alert, scope, title, severity, version,
                                      opened_at, changed_at, recurrence_of, flaps, spellings)
               values ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $11, $12, $13, $14)";
    tx.execute(
        sql,
        &[
            tenant,
            id,
            incident,
            state,
            service,
            alert,
            scope,
            title,
            severity,
            version,
            opened_at,
            recurrence_of,
            flaps,
            spellings,
        ],
    )
    .await
    .map(drop)
}

/// Stores the facts beside a locked incident's aggregate, which itself changes only with an event.
pub async fn save(tx: &Tx, record: &IncidentRecord) -> Result<()> {
    let IncidentRecord { incident: Incident { tenant, id, .. }, severity, version, merged_into, .. } = record;
    tx.touch(Topic::Incident(*id));
    let sql = "update incidents set severity = $3, version = $4, merged_into = $5, erased = false where tenant = $1 and id = $2";
    tx.execute(sql, &[tenant, id, severity, version, merged_into]).await.map(drop)
}

/// The caller has locked it. With `None`, the assignment is withdrawn.
pub async fn assign(tx: &Tx, tenant: TenantId, id: IncidentId, to: Option<PersonId>) -> Result<()> {
    tx.touch(Topic::Incident(id));
    tx.execute("update incidents set assigned_to = $3 where tenant = $1 and id = $2", &[&tenant, &id, &to])
        .await
        .map(drop)
}

/// A claim answers any assignment. The caller has locked it.
pub async fn claim(tx: &Tx, tenant: TenantId, id: IncidentId, by: Option<PersonId>, at: Timestamp) -> Result<()> {
    let sql = "update incidents set claimed_by = $3, claimed_at = $4, assigned_to = null,
                   taken_from = case when claimed_by = $3 then taken_from else claimed_by end
               where tenant = $1 and id = $2";
    tx.execute(sql, &[&tenant, &id, &by, &at]).await.map(drop)
}

/// For an operator's work that is not on the ledger. The caller has locked it.
pub async fn acknowledge(tx: &Tx, tenant: TenantId, id: IncidentId, at: Timestamp) -> Result<()> {
    let sql = "update incidents set acknowledged_at = $3
               where tenant = $1 and id = $2 and acknowledged_at is null and settled_at is null";
    tx.execute(sql, &[&tenant, &id, &at]).await.map(drop)
}

/// The caller has locked it.
pub async fn set_team(tx: &Tx, tenant: TenantId, id: IncidentId, team: &str) -> Result<()> {
    tx.execute("update incidents set team = $3 where tenant = $1 and id = $2", &[&tenant, &id, &team]).await.map(drop)
}

#[derive(FromRow)]
pub struct Names {
    pub service: String,
    pub alert: String,
}

/// The names under which incidents of this service have opened, in any letter case.
pub async fn names_like(db: &Db, tenant: TenantId, service: &str) -> Result<Vec<Names>> {
    let sql = "select distinct service, alert from incidents where tenant = $1 and position > 0 and lower(service) = lower($2)";
    db.all(sql, &[&tenant, &service]).await
}

#[derive(FromRow)]
pub struct Sampled {
    #[from_row(flatten)]
    pub record: IncidentRecord,
    #[from_row(flatten)]
    pub spent: Spent,
    pub has_certified_memory: bool,
}

/// The 25 newest in each open state, and the 25 newest of all, with what `agent` has spent on each.
pub async fn sample(db: &Db, tenant: TenantId, agent: AgentId, services: &[String]) -> Result<Vec<Sampled>> {
    let visible = "incidents where tenant = $1 and position > 0 and (cardinality($3::text[]) = 0 or service = any($3))";
    let recallable = spending::has_certified_memory("$1", "i.id");
    let sql = format!(
        "with open as (
             select id, row_number() over (partition by state order by position desc) as rank
             from {visible} and state not in ('REVIEWED', 'CLOSED')
         ),
         chosen as (select id from open where rank <= 25 union (select id from {visible} order by position desc limit 25))
         select i.*, {SPENT}, {recallable}
         from chosen join incidents i on (i.tenant, i.id) = ($1, chosen.id)
         left join spending on (spending.tenant, incident, agent) = ($1, i.id, $2)"
    );
    db.all(&sql, &[&tenant, &agent, &services]).await
}

/// When it recovered or was closed.
pub async fn settled_at(db: &Db, tenant: TenantId, id: IncidentId) -> Result<Option<Timestamp>> {
    Ok(db.value("select settled_at from incidents where tenant = $1 and id = $2", &[&tenant, &id]).await?.flatten())
}

/// Those that have neither recovered nor been closed.
pub async fn unsettled(db: &Db, tenant: TenantId) -> Result<Vec<IncidentId>> {
    let sql =
        "select id from incidents where tenant = $1 and state not in ('REVIEWED', 'CLOSED') and settled_at is null";
    db.column(sql, &[&tenant]).await
}

/// Words that no passkey signed may have steered an agent, so no grant covers it afterwards. The caller has locked it.
pub async fn mark_unsigned_words(tx: &Tx, tenant: TenantId, id: IncidentId) -> Result<()> {
    let sql = "update incidents set has_unsigned_words = true where tenant = $1 and id = $2 and not has_unsigned_words";
    tx.execute(sql, &[&tenant, &id]).await.map(drop)
}

/// The caller has locked them.
pub async fn mark_history_lost(tx: &Tx, tenant: TenantId, ids: &[IncidentId]) -> Result<()> {
    tx.execute("update incidents set lost_history = true where tenant = $1 and id = any($2)", &[&tenant, &ids])
        .await
        .map(drop)
}

/// Those whose proposal has an approval, and waits for another.
pub async fn half_approved(db: &Db, tenant: TenantId) -> Result<Vec<IncidentRecord>> {
    let sql = "select * from incidents where tenant = $1 and state = 'AWAITING_OPERATOR_APPROVAL'
               and aggregate #> '{attempt,approved_by}' <> '[]'";
    db.all(sql, &[&tenant]).await
}

#[derive(FromRow)]
pub struct Open {
    pub state: State,
    pub count: i64,
}

/// Of all tenants together.
pub async fn count_open(db: &Db) -> Result<Vec<Open>> {
    db.all("select state, count(*) from incidents where state not in ('REVIEWED', 'CLOSED') group by state", &[]).await
}

/// Changes whenever something that the room shows does.
pub async fn stamp(db: &Db, tenant: TenantId, id: IncidentId, now: Timestamp) -> Result<String> {
    let sql = "select concat_ws('/', aggregate #>> '{head,seq}', severity, version, lost_history, assigned_to,
                   (select concat(count(*), '/', max(c.id)) from change_events c
                    where tenant = $1 and at between opened_at - interval '1 day' and opened_at + interval '1 day'),
                   (select concat(count(*), '/', max(f.changed_at)) from follow_ups f where tenant = $1 and f.state = 'open'),
                   (select max(id) from activity where tenant = $1 and incident = $2),
                   (select count(*) from evidence where tenant = $1 and incident = $2),
                   (select count(stopped_because) from spending where tenant = $1 and incident = $2),
                   (select count(*) from receipts where tenant = $1 and incident = $2),
                   (select concat_ws('/', count(*), count(resolved_at), count(*) filter (where stale_at <= $3))
                    from alerts where tenant = $1 and incident = $2),
                   (select string_agg(name, ',' order by name) from runners where tenant = $1 and seen_at > $4),
                   (select string_agg(concat(heard_at, md5(output)), ',') from runner_work where tenant = $1 and incident = $2),
                   (select concat_ws('/', min(origin), count(*), max(o.changed_at))
                    from group_members own join incident_groups g on (g.tenant, g.id) = (own.tenant, own.group_id)
                        join group_members m on (m.tenant, m.group_id) = (g.tenant, g.id)
                        join incidents o on (o.tenant, o.id) = (m.tenant, m.incident)
                    where (own.tenant, own.incident) = ($1, $2)),
                   case when state = 'AWAITING_OPERATOR_APPROVAL' then (
                       select md5(string_agg(concat(id, state), ',' order by id)) from incidents
                       where tenant = $1 and state not in ('REVIEWED', 'CLOSED') and state <> 'INVESTIGATING') end,
                   (select md5(string_agg(progress::text, '' order by attempt)) from fix_progress where tenant = $1 and incident = $2),
                   (select concat_ws('/', count(*), md5(string_agg(answer, '' order by id)))
                    from questions where tenant = $1 and incident = $2),
                   (select md5(string_agg(concat(status, summary), '' order by id))
                    from responder_tasks where tenant = $1 and incident = $2),
                   (select concat(leads, trouble) from responder_runs where tenant = $1 and incident = $2),
                   (select count(*) from activity a join statements s using (nonce)
                    where a.tenant = $1 and incident = $2 and pending is not null and expires_at > $3),
                   (select concat_ws('/', memory_version, approval_policy_seq) from tenants where id = $1))
               from incidents where tenant = $1 and id = $2";
    db.value(sql, &[&tenant, &id, &now, &(now - crate::store::runners::ALIVE_FOR)]).await?.or_not_found("incident")
}

pub async fn last_run(db: &Db, tenant: TenantId, action: Digest) -> Result<Option<Timestamp>> {
    db.value("select at from action_runs where tenant = $1 and key = $2", &[&tenant, &action]).await
}

pub async fn set_last_run(tx: &Tx, tenant: TenantId, action: Digest, at: Timestamp) -> Result<()> {
    let sql = "insert into action_runs values ($1, $2, $3) on conflict (tenant, key) do update set at = $3";
    tx.execute(sql, &[&tenant, &action, &at]).await.map(drop)
}
