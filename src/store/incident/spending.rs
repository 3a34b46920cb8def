//! Each agent's account on an incident: what it has spent, how far it has read the operator's notes, and what
//! its writing calls returned.

use authority::{
    AgentId, Digest, IncidentId, TenantId,
    tenant::agents::{AgentPolicy, Budget},
};
use postgres_from_row::FromRow;
use serde_json::Value;
use tokio_postgres::types::Json;

use super::steering::Note;
use crate::{
    Result,
    db::{Db, Tx},
    model::error::OrNotFound,
    store::tenant::tenants::{TENANCY, Tenancy},
};

pub const UNHEARD_AT_ONCE: usize = 50;

/// All that a call must know beside its incident, read in one statement.
#[derive(FromRow)]
pub struct Balance {
    pub policy: AgentPolicy,
    #[from_row(flatten)]
    pub tenancy: Tenancy,

    #[from_row(flatten)]
    pub spent: Spent,
    /// The oldest [`UNHEARD_AT_ONCE`] notes that the agent has not been given.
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

/// Whether a memory is certified for any alert key of an incident. Both arguments are SQL.
pub(super) fn has_certified_memory(tenant: &str, incident: &str) -> String {
    format!(
        "exists (select from signatures s join memories m using (tenant, service, alert)
                 where s.tenant = {tenant} and s.incident = {incident} and m.state = 'CERTIFIED') as has_certified_memory"
    )
}

#[derive(Clone, Copy)]
pub struct Account {
    pub tenant: TenantId,
    pub incident: IncidentId,
    pub agent: AgentId,
    /// Identifies a call that appends an event. Its result is kept, so that a repeat appends nothing.
    pub call: Option<Digest>,
}

pub async fn balance(db: &Db, account: Account) -> Result<Balance> {
    let sql = format!(
        "select agent_policy as policy, {TENANCY}, {SPENT}, {},
            (select result from tool_results where (tenant, incident, call) = ($1, $2, $4)) as recorded,
            to_jsonb(array(
                select to_jsonb(note) from steering note
                where (tenant, incident) = ($1, $2) and id > coalesce(heard, 0) order by id limit {UNHEARD_AT_ONCE}
            )) as unheard
        from tenants left join spending on (tenant, incident, agent) = ($1, $2, $3) where tenants.id = $1",
        has_certified_memory("$1", "$2"),
    );
    let Account { tenant, incident, agent, call } = account;
    db.first(&sql, &[&tenant, &incident, &agent, &call]).await?.or_not_found("tenant")
}

#[derive(Default)]
pub struct Charge {
    pub cost: Budget,
    /// The id of the last note that the call delivered, or 0.
    pub heard: i64,
    /// A writing call's, so that a repeat gets the same answer.
    pub result: Option<Value>,
}

pub async fn charge(db: &Tx, account: Account, charge: &Charge) -> Result<()> {
    let sql = "with recorded as (insert into tool_results select $1, $2, $4, $5 where $5::json is not null)
        insert into spending as s values ($1, $2, $3, $6, $7, $8, $9)
        on conflict (tenant, incident, agent) do update
        set calls = s.calls + $6, proposals = s.proposals + $7, bytes = s.bytes + $8, heard = greatest(s.heard, $9)";
    let (Account { tenant, incident, agent, call }, Charge { cost, heard, result }) = (account, charge);
    let [calls, proposals, bytes] = [cost.calls, cost.proposals, cost.bytes].map(i64::from);
    db.execute(sql, &[&tenant, &incident, &agent, &call, result, &calls, &proposals, &bytes, heard]).await.map(drop)
}

/// An agent whose budget is spent.
#[derive(Clone, Debug, FromRow)]
pub struct Stopped {
    pub agent: AgentId,
    pub who: String,
    pub stopped_because: String,
}

pub async fn stop(tx: &Tx, tenant: TenantId, incident: IncidentId, stopped: &Stopped) -> Result<()> {
    let sql = "update spending set who = $4, stopped_because = $5
               where (tenant, incident, agent) = ($1, $2, $3) and stopped_because is null";
    tx.execute(sql, &[&tenant, &incident, &stopped.agent, &stopped.who, &stopped.stopped_because]).await.map(drop)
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
