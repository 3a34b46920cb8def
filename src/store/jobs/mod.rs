//! The outbox. A job is queued in the transaction that calls for it, and runs at least once.

mod payloads;

use authority::{IncidentId, TenantId, Timestamp, words};
pub use payloads::*;
use postgres_from_row::FromRow;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

use super::incident::groups::GroupId;
use crate::{
    Result,
    db::{Db, Topic, Tx},
};

/// What a job is told when it is queued. Its handler is in [`crate::jobs`].
pub trait Payload: Serialize + DeserializeOwned {
    /// Stored with it, so it never changes.
    const TYPE: &str;
    const LANE: Lane = Lane::Workflow;

    fn incident(&self) -> Option<IncidentId>;

    /// How the Deliveries page names it.
    fn describe(&self) -> String;
}

words! {
    /// Each has workers of its own, so that a stalled chat server never delays an action.
    pub enum Lane {
        Workflow = "workflow",
        Grouping = "grouping",
        Notices = "notices",
        Pushing = "pushing",
        Looking = "looking",
        Charting = "charting",
        Signing = "signing",
        Archiving = "archiving",
    }
}

#[derive(Clone, Debug, FromRow)]
pub struct Queued {
    pub id: i64,
    pub tenant: TenantId,
    /// A [`Payload`], with its `type` as a further member.
    pub job: Value,
    pub description: String,
    pub due_at: Option<Timestamp>,
    pub tries: i32,
    pub last_error: Option<String>,
}

pub async fn enqueue<Job: Payload>(tx: &Tx, tenant: TenantId, job: &Job, due_at: Timestamp) -> Result<()> {
    insert(tx, tenant, job, Some(due_at)).await
}

/// Stores a job that waits for [`release`]. Unlike one that was given up on, it has no error.
pub async fn hold<Job: Payload>(tx: &Tx, tenant: TenantId, job: &Job) -> Result<()> {
    insert(tx, tenant, job, None).await
}

/// Makes the held jobs of these incidents due.
pub async fn release(tx: &Tx, tenant: TenantId, incidents: &[IncidentId], now: Timestamp) -> Result<()> {
    tx.touch(Topic::Jobs);
    let sql = "update jobs set due_at = $3 where tenant = $1 and incident = any($2) and due_at is null and last_error is null";
    tx.execute(sql, &[&tenant, &incidents, &now]).await.map(drop)
}

/// Drops the [`TendGroup`] jobs of this group's members that no worker has taken.
pub async fn drop_tending(tx: &Tx, tenant: TenantId, group: GroupId) -> Result<()> {
    let sql = "delete from jobs where id = any(array(
                   select id from jobs j where (lane, tenant, tries) = ($1, $2, 0) and exists (
                       select from group_members m where (m.tenant, m.incident, group_id) = ($2, j.incident, $3))
                   for update skip locked))";
    tx.execute(sql, &[&TendGroup::LANE, &tenant, &group]).await.map(drop)
}

/// Whether a [`SummariseFlood`] job is still to come for this channel. One that a worker has taken may have looked already.
pub async fn awaits_summary(db: &Db, tenant: TenantId, channel: &str) -> Result<bool> {
    let sql = "select true from jobs where (lane, tenant, tries) = ($1, $2, 0) and job ->> 'type' = $3 and job ->> 'channel' = $4 limit 1";
    Ok(db.value::<bool>(sql, &[&SummariseFlood::LANE, &tenant, &SummariseFlood::TYPE, &channel]).await?.is_some())
}

async fn insert<Job: Payload>(tx: &Tx, tenant: TenantId, job: &Job, due_at: Option<Timestamp>) -> Result<()> {
    let mut stored = serde_json::to_value(job)?;
    stored["type"] = Job::TYPE.into();
    tx.touch(Topic::Jobs);
    let sql = "insert into jobs (tenant, incident, lane, job, description, due_at) values ($1, $2, $3, $4, $5, $6)";
    tx.execute(sql, &[&tenant, &job.incident(), &Job::LANE, &stored, &job.describe(), &due_at]).await.map(drop)
}

/// Takes due jobs by moving them to `until`. If their worker dies, they simply fall due again.
pub async fn lease(db: &Db, lane: Lane, limit: usize, now: Timestamp, until: Timestamp) -> Result<Vec<Queued>> {
    let sql = "update jobs set due_at = $4, tries = tries + 1 where id = any(array(
                   select id from jobs where lane = $1 and due_at <= $3 order by due_at, id limit $2 for update skip locked
               )) returning *";
    db.all(sql, &[&lane, &(limit as i64), &now, &until]).await
}

pub async fn extend_lease(db: &Db, job: &Queued, until: Timestamp) -> Result<()> {
    db.execute("update jobs set due_at = $3 where id = $1 and tries = $2", &[&job.id, &job.tries, &until])
        .await
        .map(drop)
}

pub async fn finish(db: &Db, job: &Queued) -> Result<()> {
    db.execute("delete from jobs where id = $1", &[&job.id]).await.map(drop)
}

/// With no `retry_at`, the job is given up on.
pub async fn fail(db: &Db, job: &Queued, error: &str, retry_at: Option<Timestamp>) -> Result<()> {
    let sql = "update jobs set last_error = $3, due_at = $4 where id = $1 and tries = $2";
    db.execute(sql, &[&job.id, &job.tries, &error, &retry_at]).await.map(drop)
}

/// Jobs that have failed at least once and are not done yet, newest first.
pub async fn troubled(db: &Db, tenant: TenantId) -> Result<Vec<Queued>> {
    db.all("select * from jobs where tenant = $1 and last_error is not null order by id desc limit 200", &[&tenant])
        .await
}

/// Says whether there was such a job.
pub async fn retry_now(tx: &Tx, tenant: TenantId, id: i64, now: Timestamp) -> Result<bool> {
    tx.touch(Topic::Jobs);
    let sql = "update jobs set due_at = $3, tries = 0 where tenant = $1 and id = $2 and last_error is not null";
    Ok(tx.execute(sql, &[&tenant, &id, &now]).await? == 1)
}

pub async fn is_queued<Job: Payload>(db: &Db, tenant: TenantId, incident: IncidentId) -> Result<bool> {
    let sql = "select true from jobs where (lane, tenant, incident) = ($1, $2, $3) and job ->> 'type' = $4 limit 1";
    Ok(db.value::<bool>(sql, &[&Job::LANE, &tenant, &incident, &Job::TYPE]).await?.is_some())
}

/// Whether a job of this type waits that no worker has taken yet.
pub async fn is_waiting<Job: Payload>(db: &Db, tenant: TenantId) -> Result<bool> {
    let sql = "select true from jobs where (lane, tenant, tries) = ($1, $2, 0) and job ->> 'type' = $3 limit 1";
    Ok(db.value::<bool>(sql, &[&Job::LANE, &tenant, &Job::TYPE]).await?.is_some())
}

/// The most events of this incident that a receipt is still to be signed for.
pub async fn events_to_sign(db: &Db, tenant: TenantId, incident: IncidentId) -> Result<Option<i32>> {
    let sql = "select max((job ->> 'events')::int) from jobs where (lane, tenant, incident) = ($1, $2, $3)";
    Ok(db.value(sql, &[&Sign::LANE, &tenant, &incident]).await?.flatten())
}

/// How many receipts should have been signed by now.
pub async fn unsigned(db: &Db, tenant: TenantId, now: Timestamp) -> Result<i64> {
    let sql = "select count(*) from jobs where lane = $1 and tenant = $2 and (tries > 0 or due_at <= $3)";
    Ok(db.value(sql, &[&Sign::LANE, &tenant, &now]).await?.unwrap_or(0))
}

#[derive(FromRow)]
pub struct Backlog {
    pub lane: Lane,
    pub due: i64,
    pub failing: i64,
}

/// Of all tenants together.
pub async fn backlog(db: &Db, now: Timestamp) -> Result<Vec<Backlog>> {
    let sql = "select lane, count(*) filter (where due_at <= $1) as due, count(last_error) as failing
               from jobs group by lane";
    db.all(sql, &[&now]).await
}
