//! Tenants, and the head of each one's own chain.

use authority::{
    Head, TenantId, Timestamp,
    tenant::{agents::AgentPolicy, roster::Roster},
};
use postgres_from_row::FromRow;
use tokio_postgres::types::Json;

use crate::{
    Result,
    db::{Db, Tx},
    model::{error::OrNotFound, random},
    store::investigation::evidence::About,
};

#[derive(Clone, Debug, FromRow)]
pub struct Tenant {
    pub id: TenantId,
    pub name: String,
}

/// A tenant's place in its installation.
#[derive(Clone, Debug, FromRow)]
pub struct Tenancy {
    pub tenant_name: String,
    /// There is no other tenant.
    pub is_alone: bool,
    /// For each of its runners that has probes, whose data they show.
    pub probes: Json<Vec<About>>,
}

/// [`Tenancy`], from a row of `tenants`.
pub(in crate::store) const TENANCY: &str = "
    tenants.name as tenant_name, not exists (select from tenants other where other.id <> tenants.id) as is_alone,
    to_jsonb(array(
        select probes_about from runners r join tokens k on (k.tenant, k.id) = (r.tenant, r.token)
        where r.tenant = tenants.id and probes_about is not null and not k.revoked
    )) as probes";

pub async fn tenancy(db: &Db, tenant: TenantId) -> Result<Tenancy> {
    db.first(&format!("select {TENANCY} from tenants where id = $1"), &[&tenant]).await?.or_not_found("tenant")
}

/// The tenant of this name, created if there is none.
pub async fn provide(db: &Db, name: &str) -> Result<TenantId> {
    let sql =
        "insert into tenants (id, name, head, agent_policy) values ($1, $2, $3, $4) on conflict (name) do nothing";
    db.execute(sql, &[&random::id::<TenantId>(), &name, &Head::default(), &AgentPolicy::default()]).await?;
    by_name(db, name).await
}

pub async fn by_name(db: &Db, name: &str) -> Result<TenantId> {
    db.value("select id from tenants where name = $1", &[&name]).await?.or_not_found("tenant")
}

pub async fn name(db: &Db, tenant: TenantId) -> Result<String> {
    db.value("select name from tenants where id = $1", &[&tenant]).await?.or_not_found("tenant")
}

pub async fn all(db: &Db) -> Result<Vec<Tenant>> {
    db.all("select id, name from tenants order by name", &[]).await
}

pub async fn lock_head(tx: &Tx, tenant: TenantId) -> Result<Head> {
    tx.value("select head from tenants where id = $1 for no key update", &[&tenant]).await?.or_not_found("tenant")
}

/// `None` if no event has been written since there are rosters.
pub async fn roster(db: &Db, tenant: TenantId) -> Result<Option<Roster>> {
    db.value("select roster from tenants where id = $1", &[&tenant]).await?.or_not_found("tenant")
}

pub async fn advance(tx: &Tx, tenant: TenantId, head: Head, roster: &Roster) -> Result<()> {
    tx.execute("update tenants set head = $2, roster = $3 where id = $1", &[&tenant, &head, roster]).await.map(drop)
}

pub async fn memory_version(db: &Db, tenant: TenantId) -> Result<i64> {
    db.value("select memory_version from tenants where id = $1", &[&tenant]).await?.or_not_found("tenant")
}

/// The row stays locked until commit, so versions become visible in order.
pub(in crate::store) async fn next_memory_version(tx: &Tx, tenant: TenantId) -> Result<i64> {
    let sql = "update tenants set memory_version = memory_version + 1 where id = $1 returning memory_version";
    tx.value(sql, &[&tenant]).await?.or_not_found("tenant")
}

pub async fn rename(db: &Db, tenant: TenantId, name: &str) -> Result<()> {
    db.execute("update tenants set name = $2 where id = $1", &[&tenant, &name]).await.map(drop)
}

/// When a loss of commits was noticed, until an administrator has checked the credentials.
pub async fn history_lost_at(db: &Db, tenant: TenantId) -> Result<Option<Timestamp>> {
    db.value("select history_lost_at from tenants where id = $1", &[&tenant]).await?.or_not_found("tenant")
}

pub async fn set_history_lost_at(tx: &Tx, tenant: TenantId, at: Option<Timestamp>) -> Result<()> {
    tx.execute("update tenants set history_lost_at = $2 where id = $1", &[&tenant, &at]).await.map(drop)
}
