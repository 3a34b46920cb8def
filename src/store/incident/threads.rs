//! The chat messages that stand for incidents. A whole group shares one in each channel.

use authority::{Digest, IncidentId, TenantId};
use postgres_from_row::FromRow;

use crate::{Result, db::Db, model::notice::Posted};

#[derive(Clone, Debug, FromRow)]
pub struct Thread {
    /// The one that it began with.
    pub incident: IncidentId,
    pub channel: String,
    #[from_row(flatten)]
    pub posted: Posted,
    /// Of what its first message says now.
    pub digest: Digest,
}

/// Those of this incident and of the rest of its group, its own first.
pub async fn of_group(db: &Db, tenant: TenantId, incident: IncidentId) -> Result<Vec<Thread>> {
    let sql = "select * from chat_threads where tenant = $1 and incident = any($2::text || array(
                   select incident from group_members where tenant = $1
                     and group_id = (select group_id from group_members where (tenant, incident) = ($1, $2))))
               order by incident <> $2, message";
    db.all(sql, &[&tenant, &incident]).await
}

/// If another server has begun one meanwhile, that one stays.
pub async fn put(db: &Db, tenant: TenantId, thread: &Thread) -> Result<()> {
    let Thread { incident, channel, posted: Posted { place, message }, digest } = thread;
    let sql = "insert into chat_threads as stored values ($1, $2, $3, $4, $5, $6)
               on conflict (tenant, incident, channel) do update set digest = $6 where stored.message = $5";
    db.execute(sql, &[&tenant, incident, channel, place, message, digest]).await.map(drop)
}

pub async fn forget(db: &Db, tenant: TenantId, Thread { incident, channel, .. }: &Thread) -> Result<()> {
    let sql = "delete from chat_threads where (tenant, incident, channel) = ($1, $2, $3)";
    db.execute(sql, &[&tenant, incident, channel]).await.map(drop)
}
