//! Revisions of each tenant's catalogue, and the one that waits to be signed.

use authority::{TenantId, Timestamp, TokenId};
use postgres_from_row::FromRow;

use crate::{
    Result,
    db::{Db, Tx},
};

#[derive(FromRow)]
pub struct Latest {
    pub revision: i32,
    /// Left out if the caller has it already.
    pub body: Option<String>,
}

pub async fn latest(db: &Db, tenant: TenantId, known: i32) -> Result<Option<Latest>> {
    let sql = "select revision, case when revision <> $2 then body end as body from catalogs
               where tenant = $1 order by revision desc limit 1";
    db.first(sql, &[&tenant, &known]).await
}

/// The caller holds the tenant's lock.
pub async fn add(tx: &Tx, tenant: TenantId, body: &str) -> Result<i32> {
    let sql = "insert into catalogs select $1, coalesce(max(revision), 0) + 1, $2 from catalogs where tenant = $1
               returning revision";
    Ok(tx.value(sql, &[&tenant, &body]).await?.unwrap_or_default())
}

#[derive(FromRow)]
pub struct Submitted {
    pub body: String,
    pub token: TokenId,
    pub at: Timestamp,
}

pub async fn submitted(db: &Db, tenant: TenantId) -> Result<Option<Submitted>> {
    db.first("select * from submitted_catalogs where tenant = $1", &[&tenant]).await
}

pub async fn has_submitted(db: &Db, tenant: TenantId) -> Result<bool> {
    Ok(db.value::<bool>("select true from submitted_catalogs where tenant = $1", &[&tenant]).await?.is_some())
}

/// The caller holds the tenant's lock.
pub async fn submit(tx: &Tx, tenant: TenantId, body: &str, token: TokenId, at: Timestamp) -> Result<()> {
    let sql = "insert into submitted_catalogs values ($1, $2, $3, $4)
               on conflict (tenant) do update set body = $2, token = $3, at = $4";
    tx.execute(sql, &[&tenant, &body, &token, &at]).await.map(drop)
}

/// The caller holds the tenant's lock.
pub async fn discard_submitted(tx: &Tx, tenant: TenantId) -> Result<()> {
    tx.execute("delete from submitted_catalogs where tenant = $1", &[&tenant]).await.map(drop)
}
