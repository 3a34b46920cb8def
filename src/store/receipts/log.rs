//! A tenant's log: its tree, its checkpoints and their cosignatures.

use authority::{
    Digest, TenantId, Timestamp,
    log::{Note, NoteSignature},
};
use postgres_from_row::FromRow;

use crate::{
    Result,
    db::{Db, Tx},
    model::error::OrNotFound,
};

#[derive(FromRow)]
pub struct Leaf {
    pub number: i32,
    /// Of the subtrees of 1, 2, 4 and more leaves that end with it.
    pub hashes: Vec<Digest>,
}

#[derive(FromRow)]
pub struct Unlogged {
    pub number: i32,
    pub jws: String,
}

#[derive(Clone, FromRow)]
pub struct Stored {
    pub id: i64,
    /// With the log's own signature only.
    pub note: Note,
}

#[derive(FromRow)]
pub struct Cosigned {
    pub note: Note,
    pub cosignatures: Vec<NoteSignature>,
}

impl Cosigned {
    pub fn into_note(mut self) -> Note {
        self.note.signatures.append(&mut self.cosignatures);
        self.note
    }
}

/// Oldest first.
pub async fn restarts(db: &Db, tenant: TenantId) -> Result<Vec<Timestamp>> {
    db.value("select log_restarted_at from tenants where id = $1", &[&tenant]).await?.or_not_found("tenant")
}

/// The witnesses start afresh with a log of another name.
pub async fn note_restart(tx: &Tx, tenant: TenantId, at: Timestamp) -> Result<()> {
    let sql = "with forgotten as (
                   update witnesses set checkpoint = null, cosigned_at = null, trouble = null, sees_a_fork = false where tenant = $1
               )
               update tenants set log_restarted_at = log_restarted_at || $2::timestamptz where id = $1";
    tx.execute(sql, &[&tenant, &at]).await.map(drop)
}

pub async fn leaves(db: &Db, tenant: TenantId, numbers: &[i32]) -> Result<Vec<Leaf>> {
    db.all("select number, hashes from log_leaves where tenant = $1 and number = any($2)", &[&tenant, &numbers]).await
}

/// The next few receipts after this number.
pub async fn receipts_after(db: &Db, tenant: TenantId, number: i32, limit: i64) -> Result<Vec<Unlogged>> {
    let sql = "select number, jws from receipts where tenant = $1 and number > $2 order by number limit $3";
    db.all(sql, &[&tenant, &number, &limit]).await
}

pub async fn add_leaf(tx: &Tx, tenant: TenantId, Leaf { number, hashes }: &Leaf) -> Result<()> {
    tx.execute("insert into log_leaves values ($1, $2, $3)", &[&tenant, number, hashes]).await.map(drop)
}

pub async fn add_checkpoint(tx: &Tx, tenant: TenantId, note: &Note) -> Result<()> {
    let sql = "insert into checkpoints (tenant, size, note) values ($1, $2, $3)";
    tx.execute(sql, &[&tenant, &(note.checkpoint.size as i32), note]).await.map(drop)
}

pub async fn latest(db: &Db, tenant: TenantId) -> Result<Option<Stored>> {
    db.first("select id, note from checkpoints where tenant = $1 order by id desc limit 1", &[&tenant]).await
}

/// Those of the sizes from `first` to `last`, in order.
pub async fn between(db: &Db, tenant: TenantId, first: i32, last: i32) -> Result<Vec<Stored>> {
    let sql = "select id, note from checkpoints where tenant = $1 and size between $2 and $3 order by size, id";
    db.all(sql, &[&tenant, &first, &last]).await
}

/// For each witness, the first checkpoint that it cosigned with this receipt in it. Those with the most cosignatures
/// come first.
pub async fn first_cosigned(db: &Db, tenant: TenantId, number: i32) -> Result<Vec<Cosigned>> {
    let sql = "select note, cosignatures from checkpoints c, lateral (
                   select array_agg(first order by witness) as cosignatures from cosignatures
                   where (tenant, checkpoint) = (c.tenant, c.id)
               ) s
               where tenant = $1 and id = any(array(
                   select (select checkpoint from cosignatures where (tenant, witness) = (w.tenant, w.key) and size >= $2
                           order by size, checkpoint limit 1)
                   from witnesses w where tenant = $1))
               order by cardinality(cosignatures) desc, id limit 16";
    db.all(sql, &[&tenant, &number]).await
}

/// Of the sizes from `first` to `last`, the smallest among those with the most cosignatures. It has each witness's latest.
pub async fn best_cosigned(db: &Db, tenant: TenantId, first: i32, last: i32) -> Result<Option<Cosigned>> {
    let sql = "select note, array(select latest from cosignatures where (tenant, checkpoint) = (c.tenant, c.id) order by witness) as cosignatures
               from checkpoints c where tenant = $1 and size between $2 and $3
               order by (select count(*) from cosignatures where (tenant, checkpoint) = (c.tenant, c.id)) desc, size, id desc limit 1";
    db.first(sql, &[&tenant, &first, &last]).await
}
