//! Each agent's account on an incident: what it has spent, how far it has read the operator's notes, and what
//! its writing calls returned.

use std::sync::LazyLock;

use authority::{
    AgentId, Digest, IncidentId, TenantId,
    agents::{AgentPolicy, Budget},
};
use postgres_from_row::FromRow;
use serde_json::Value;
use tokio_postgres::types::Json;

use super::{Db, Tx, steering::Note};
use crate::{Result, error::OrNotFound};

/// All that a call must know beside its incident, read in one statement.
#[derive(FromRow)]
pub struct Tab {
    pub policy: AgentPolicy,
    #[from_row(flatten)]
    pub spent: Spent,
    /// Oldest first, and more than fit in one result.
    pub unheard: Json<Vec<Note>>,
    /// If not, there is nothing to recall, and no need to look.
    pub has_certified_memory: bool,
    /// What the same call returned before.
    pub recorded: Option<Value>,
}

#[derive(Clone, Copy, Debug, FromRow)]
pub struct Spent {
    calls: i64,
    proposals: i64,
    bytes: i64,
    /// An operator has been told that its budget is spent.
    pub is_reported: bool,
}

impl From<Spent> for Budget {
    fn from(Spent { calls, proposals, bytes, .. }: Spent) -> Self {
        let [calls, proposals, bytes] = [calls, proposals, bytes].map(|sum| sum.try_into().unwrap_or(u32::MAX));
        Self { calls, proposals, bytes }
    }
}

/// [`Spent`], from a row that may be missing.
pub(super) const SPENT: &str = "coalesce(calls, 0) as calls, coalesce(proposals, 0) as proposals, \
    coalesce(bytes, 0) as bytes, stopped_because is not null as is_reported";

/// Whether a memory is certified for any signature of the incident `{id}`, in the tenant `$1`.
pub(super) fn has_certified_memory(id: &str) -> String {
    format!(
        "exists (select from signatures s join memories m using (tenant, service, alert)
                 where tenant = $1 and s.incident = {id} and m.state = 'CERTIFIED') as has_certified_memory"
    )
}

/// `call` identifies a writing call, for which an earlier result is looked up.
pub async fn tab(db: &Db, tenant: TenantId, incident: IncidentId, agent: AgentId, call: Option<Digest>) -> Result<Tab> {
    static SQL: LazyLock<String> = LazyLock::new(|| {
        format!(
            "select agent_policy as policy, {SPENT}, {},
                    (select result from tool_results where tenant = $1 and incident = $2 and call = $4) as recorded,
                    to_jsonb(array(
                        select to_jsonb(note) from steering note
                        where tenant = $1 and incident = $2 and id > coalesce(heard, 0) order by id limit 20
                    )) as unheard
             from tenants left join spending on (tenant, incident, agent) = ($1, $2, $3) where id = $1",
            has_certified_memory("$2")
        )
    });
    db.first(&SQL, &[&tenant, &incident, &agent, &call]).await?.or_not_found("tenant")
}

pub struct Charge<'a> {
    pub cost: Budget,
    /// The id of the last note that the call delivered, or 0.
    pub heard: i64,
    /// A writing call and its result, so that a repeat gets the same answer.
    pub record: Option<(Digest, &'a Value)>,
}

pub async fn charge(
    db: &Db,
    tenant: TenantId,
    incident: IncidentId,
    agent: AgentId,
    charge: &Charge<'_>,
) -> Result<()> {
    let (Charge { cost, heard, .. }, (call, result)) = (charge, charge.record.unzip());
    let [calls, proposals, bytes] = [cost.calls, cost.proposals, cost.bytes].map(i64::from);
    let sql = "with recorded as (insert into tool_results select $1, $2, $8, $9 where $8::text is not null)
               insert into spending as s values ($1, $2, $3, $4, $5, $6, $7) on conflict (tenant, incident, agent)
               do update set calls = s.calls + $4, proposals = s.proposals + $5, bytes = s.bytes + $6,
                             heard = greatest(s.heard, $7)";
    db.execute(sql, &[&tenant, &incident, &agent, &calls, &proposals, &bytes, heard, &call, &result]).await.map(drop)
}

/// An agent whose budget is spent.
#[derive(Clone, Debug, FromRow)]
pub struct Stopped {
    pub agent: AgentId,
    pub who: String,
    pub stopped_because: String,
}

/// Says whether that is news.
pub async fn stop(tx: &Tx, tenant: TenantId, incident: IncidentId, stopped: &Stopped) -> Result<bool> {
    let sql = "update spending set who = $4, stopped_because = $5
               where (tenant, incident, agent) = ($1, $2, $3) and stopped_because is null";
    Ok(tx.execute(sql, &[&tenant, &incident, &stopped.agent, &stopped.who, &stopped.stopped_because]).await? == 1)
}

pub async fn stopped(db: &Db, tenant: TenantId, incident: IncidentId) -> Result<Vec<Stopped>> {
    let sql = "select * from spending where tenant = $1 and incident = $2 and stopped_because is not null";
    db.all(sql, &[&tenant, &incident]).await
}

pub async fn renew(tx: &Tx, tenant: TenantId, incident: IncidentId, agent: AgentId) -> Result<()> {
    let sql = "update spending set calls = 0, proposals = 0, bytes = 0, stopped_because = null
               where (tenant, incident, agent) = ($1, $2, $3) returning true";
    tx.value::<bool>(sql, &[&tenant, &incident, &agent]).await?.or_not_found("agent on that incident").map(drop)
}

pub async fn policy(db: &Db, tenant: TenantId) -> Result<AgentPolicy> {
    db.value("select agent_policy from tenants where id = $1", &[&tenant]).await?.or_not_found("tenant")
}

/// An agent that is still over its budget is reported anew on its next call.
pub async fn set_policy(tx: &Tx, tenant: TenantId, policy: &AgentPolicy) -> Result<()> {
    let sql = "with pardoned as (
                   update spending set stopped_because = null where tenant = $1 and stopped_because is not null
               )
               update tenants set agent_policy = $2 where id = $1";
    tx.execute(sql, &[&tenant, policy]).await.map(drop)
}
