//! Where each receipt's copy is, and how it was last found.

use authority::{Digest, IncidentId, TenantId, Timestamp, words};
use postgres_from_row::FromRow;

use crate::{
    Result,
    db::{Db, Tx},
};

words! {
    /// What is wrong with an archived copy.
    pub enum Fault {
        Missing = "missing",
        Overwritten = "overwritten",
        Unreadable = "unreadable",
    }
}

#[derive(Clone, Debug, FromRow)]
pub struct Archived {
    pub tenant: TenantId,
    pub number: i32,
    pub incident: Option<IncidentId>,
    /// Of the right bytes. The first release kept none.
    pub digest: Option<Digest>,
    pub fault: Option<Fault>,
}

const ARCHIVED: &str = "select a.*, r.incident from archived_receipts a join receipts r using (tenant, number)";

pub async fn mark(db: &Db, tenant: TenantId, number: i32, location: &str, digest: Digest) -> Result<()> {
    let sql = "insert into archived_receipts (tenant, number, location, digest) values ($1, $2, $3, $4)
               on conflict (tenant, number) do update set location = $3, digest = $4, fault = null";
    db.execute(sql, &[&tenant, &number, &location, &digest]).await.map(drop)
}

pub async fn of(db: &Db, tenant: TenantId, numbers: &[i32]) -> Result<Vec<Archived>> {
    db.all(&format!("{ARCHIVED} where tenant = $1 and number = any($2)"), &[&tenant, &numbers]).await
}

/// Of all tenants: those last checked before `time`, longest ago first.
pub async fn unchecked_since(db: &Db, time: Timestamp, limit: i64) -> Result<Vec<Archived>> {
    db.all(&format!("{ARCHIVED} where checked_at < $1 order by checked_at limit $2"), &[&time, &limit]).await
}

/// Says whether `copy` was still as it had been read, so that of two who find a fault only one reports it.
pub async fn note_checked(
    tx: &Tx,
    copy: &Archived,
    digest: Digest,
    fault: Option<Fault>,
    now: Timestamp,
) -> Result<bool> {
    let sql = "update archived_receipts set digest = $4, fault = $5, checked_at = $6
               where tenant = $1 and number = $2 and fault is not distinct from $3";
    Ok(tx.execute(sql, &[&copy.tenant, &copy.number, &copy.fault, &digest, &fault, &now]).await? == 1)
}

pub async fn count_damaged(db: &Db, tenant: TenantId) -> Result<i64> {
    Ok(db.value("select count(fault) from archived_receipts where tenant = $1", &[&tenant]).await?.unwrap_or(0))
}
