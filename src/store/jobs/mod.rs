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
    pub lane: Lane,
    pub incident: Option<IncidentId>,
    pub description: String,
    /// When it first fell due.
    pub queued_at: Timestamp,
    pub due_at: Option<Timestamp>,
    pub tries: i32,
    pub last_error: Option<String>,
    /// A worker has it.
    pub is_running: bool,
}

impl Queued {
    /// Only a message can be let go. Whatever else a job does is owed.
    pub fn is_a_message(&self) -> bool {
        matches!(self.lane, Lane::Notices | Lane::Pushing)
    }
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
    let sql = "update jobs set due_at = $3, queued_at = $3
               where tenant = $1 and incident = any($2) and due_at is null and last_error is null";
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
    let sql = "insert into jobs (tenant, incident, lane, job, description, due_at, queued_at)
               values ($1, $2, $3, $4, $5, $6, coalesce($6, now()))";
    tx.execute(sql, &[&tenant, &job.incident(), &Job::LANE, &stored, &job.describe(), &due_at]).await.map(drop)
}

/// Takes due jobs by moving them to `until`. If their worker dies, they simply fall due again.
pub async fn lease(db: &Db, lane: Lane, limit: usize, now: Timestamp, until: Timestamp) -> Result<Vec<Queued>> {
    let sql = "update jobs set due_at = $4, tries = tries + 1, is_running = true where id = any(array(
                   select id from jobs where lane = $1 and due_at <= $3 order by due_at, id limit $2 for update skip locked
               )) returning *";
    db.all(sql, &[&lane, &(limit as i64), &now, &until]).await
}

/// The same for notices, of which each channel has its own share: at most so many for it. Any channel that is not among
/// them has left the settings, and its jobs are taken only to be failed.
pub async fn lease_notices(
    db: &Db,
    (channels, limits): (&[&str], &[i64]),
    now: Timestamp,
    until: Timestamp,
) -> Result<Vec<Queued>> {
    let sql = "update jobs set due_at = $4, tries = tries + 1, is_running = true where id = any(array(
                   select id from unnest($1::text[], $2::bigint[]) as share (channel, most), lateral (
                       select id from jobs where lane = 'notices' and job ->> 'channel' = channel and due_at <= $3
                       order by due_at, id limit most for update skip locked) due
               ) || array(
                   select id from jobs where lane = 'notices' and due_at <= $3 and job ->> 'channel' <> all($1)
                   limit 16 for update skip locked
               )) returning *";
    db.all(sql, &[&channels, &limits, &now, &until]).await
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
    let sql = "update jobs set last_error = $3, due_at = $4, is_running = false where id = $1 and tries = $2";
    db.execute(sql, &[&job.id, &job.tries, &error, &retry_at]).await.map(drop)
}

/// Jobs that have failed at least once and are not done yet, newest first.
pub async fn troubled(db: &Db, tenant: TenantId, text: &str, skip: usize, limit: usize) -> Result<Vec<Queued>> {
    let sql = "select * from jobs where tenant = $1 and last_error is not null
                 and strpos(lower(concat_ws(' ', description, last_error, incident)), lower($2)) > 0
               order by id desc offset $3 limit $4";
    db.all(sql, &[&tenant, &text, &(skip as i64), &(limit as i64)]).await
}

pub async fn count_troubled(db: &Db, tenant: TenantId) -> Result<i64> {
    let sql = "select count(*) from jobs where tenant = $1 and last_error is not null";
    Ok(db.value(sql, &[&tenant]).await?.unwrap_or(0))
}

/// No worker takes it until the transaction ends.
pub async fn lock_troubled(tx: &Tx, tenant: TenantId, id: i64) -> Result<Option<Queued>> {
    tx.first("select * from jobs where tenant = $1 and id = $2 and last_error is not null for update", &[&tenant, &id])
        .await
}

/// The caller has locked it.
pub async fn retry_now(tx: &Tx, job: &Queued, now: Timestamp) -> Result<()> {
    tx.touch(Topic::Jobs);
    tx.execute("update jobs set due_at = $2, tries = 0 where id = $1", &[&job.id, &now]).await.map(drop)
}

pub async fn queued_at<Job: Payload>(db: &Db, tenant: TenantId, incident: IncidentId) -> Result<Option<Timestamp>> {
    let sql =
        "select queued_at from jobs where (lane, tenant, incident) = ($1, $2, $3) and job ->> 'type' = $4 limit 1";
    db.value(sql, &[&Job::LANE, &tenant, &incident, &Job::TYPE]).await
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
