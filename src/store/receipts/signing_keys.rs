//! The public keys that have signed this server's receipts, and when each was good for it.

use authority::{Bytes, Timestamp, receipt::TrustedKey};
use postgres_from_row::FromRow;

use crate::{Result, db::Db};

#[derive(FromRow)]
struct Row {
    public: Bytes,
    not_before: Timestamp,
    not_after: Option<Timestamp>,
    revoked: bool,
    leaked_at: Option<Timestamp>,
}

/// Oldest first.
pub async fn all(db: &Db) -> Result<Vec<TrustedKey>> {
    let key = |row: Row| TrustedKey {
        x: row.public,
        not_before: Some(row.not_before),
        not_after: row.not_after,
        revoked: row.revoked,
        leaked_at: row.leaked_at,
    };
    Ok(db.all("select * from signing_keys order by not_before", &[]).await?.into_iter().map(key).collect())
}

/// A key that is already known keeps its dates.
pub async fn register(db: &Db, public: &Bytes, not_before: Timestamp) -> Result<()> {
    db.execute("insert into signing_keys values ($1, $2) on conflict do nothing", &[public, &not_before])
        .await
        .map(drop)
}

pub async fn retire(db: &Db, public: &Bytes, not_after: Timestamp) -> Result<()> {
    db.execute("update signing_keys set not_after = $2 where public = $1 and not_after is null", &[public, &not_after])
        .await
        .map(drop)
}

pub async fn revoke(db: &Db, public: &Bytes, leaked_at: Option<Timestamp>) -> Result<()> {
    let sql = "update signing_keys set revoked = true, leaked_at = $2 where public = $1";
    db.execute(sql, &[public, &leaked_at]).await.map(drop)
}
