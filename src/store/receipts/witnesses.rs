//! How things stand with each witness.

use authority::{
    TenantId, Timestamp,
    log::{Key, NoteSignature},
};
use postgres_from_row::FromRow;

use super::log;
use crate::{
    Result,
    db::{Db, Tx},
};

#[derive(Clone, Debug, Default, FromRow)]
pub struct Standing {
    /// The id and size of what it last cosigned.
    pub checkpoint: Option<i64>,
    pub size: Option<i32>,
    pub cosigned_at: Option<Timestamp>,
    pub trouble: Option<String>,
    /// It has seen receipts that the log does not have.
    pub sees_a_fork: bool,
}

pub async fn get(db: &Db, tenant: TenantId, key: &Key) -> Result<Standing> {
    let sql = "select w.*, size from witnesses w left join checkpoints c on (c.tenant, c.id) = (w.tenant, w.checkpoint)
               where w.tenant = $1 and key = $2";
    Ok(db.first(sql, &[&tenant, key]).await?.unwrap_or_default())
}

pub async fn note_cosigned(
    db: &Db,
    (tenant, key): (TenantId, &Key),
    checkpoint: &log::Stored,
    cosignature: &NoteSignature,
    now: Timestamp,
) -> Result<()> {
    let sql = "with standing as (
                   insert into witnesses values ($1, $2, $3, $6) on conflict (tenant, key) do update
                   set checkpoint = greatest(witnesses.checkpoint, $3), cosigned_at = $6, trouble = null, sees_a_fork = false
               )
               insert into cosignatures values ($1, $3, $2, $4, $5, $5)
               on conflict (tenant, checkpoint, witness) do update set latest = $5";
    let size = checkpoint.note.checkpoint.size as i32;
    db.execute(sql, &[&tenant, key, &checkpoint.id, &size, cosignature, &now]).await.map(drop)
}

/// A fork stays on record while the witness is out of reach.
pub async fn note_trouble(db: &Db, tenant: TenantId, key: &Key, trouble: &str) -> Result<()> {
    let sql = "insert into witnesses (tenant, key, trouble) values ($1, $2, $3)
               on conflict (tenant, key) do update set trouble = $3 where not witnesses.sees_a_fork";
    db.execute(sql, &[&tenant, key, &trouble]).await.map(drop)
}

/// Says whether that is news.
pub async fn note_fork(tx: &Tx, tenant: TenantId, key: &Key, trouble: &str) -> Result<bool> {
    let sql = "insert into witnesses (tenant, key, trouble, sees_a_fork) values ($1, $2, $3, true)
               on conflict (tenant, key) do update set trouble = $3, sees_a_fork = true where not witnesses.sees_a_fork";
    Ok(tx.execute(sql, &[&tenant, key, &trouble]).await? == 1)
}
