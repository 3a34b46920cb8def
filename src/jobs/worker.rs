//! Takes due jobs, keeps their leases alive, and backs off when they fail.

use std::{collections::HashMap, time::Duration};

use tokio::{
    task,
    task::{JoinError, JoinSet},
    time::sleep,
};

use super::{Failure, Worker, handlers};
use crate::{
    Result,
    db::Topic,
    model::random,
    store::{
        jobs,
        jobs::{Lane, Queued},
    },
    workflow::Workflow,
};

/// Short, so that a dead server's jobs are soon taken over. A live one renews it.
const LEASE: Duration = Duration::from_secs(6);
/// Each channel has so many places of its own, so that one which hangs holds up no other.
const A_CHANNEL: i64 = 12;
const POLL: Duration = Duration::from_millis(250);
const LONGEST_BACK_OFF: Duration = Duration::from_secs(300);

impl Worker {
    /// Works on one lane until the server stops, and then finishes what it has begun.
    pub async fn work(self, lane: Lane) {
        let workflow = &self.workflow;
        let (mut queued, mut running) = (workflow.database.wakeups.watch(Topic::Jobs), JoinSet::new());
        let mut channels = HashMap::new();
        while !self.stopping.is_cancelled() {
            while let Some(ended) = running.try_join_next_with_id() {
                channels.remove(&task_of(ended));
            }
            match self.lease(lane, &channels).await {
                Ok(due) => {
                    for job in due {
                        let channel = job.job["channel"].as_str().unwrap_or_default().to_owned();
                        channels.insert(running.spawn(attempt(self.clone(), job)).id(), channel);
                    }
                }
                Err(error) => {
                    tracing::warn!(%lane, "cannot take jobs: {}", error.in_full());
                    sleep(Duration::from_secs(1)).await;
                }
            }
            // A full lane has a backlog, so it looks again as soon as it has a place.
            if capacity(lane).is_some_and(|most| running.len() >= most) {
                channels.remove(&task_of(running.join_next_with_id().await.expect("the lane is full")));
                continue;
            }
            // Under load, the pause gathers many wake-ups into one look.
            sleep(Duration::from_millis(if matches!(lane, Lane::Workflow | Lane::Grouping) { 10 } else { 50 })).await;
            tokio::select! {
                _ = queued.changed() => {}
                Some(ended) = running.join_next_with_id() => drop(channels.remove(&task_of(ended))),
                () = sleep(POLL) => {}
            }
        }
        while running.join_next().await.is_some() {}
    }

    /// `running` has the channel, if any, of each job that is under way.
    async fn lease(&self, lane: Lane, running: &HashMap<task::Id, String>) -> Result<Vec<Queued>> {
        let (db, now) = (self.workflow.database.connect().await?, self.workflow.clock.now());
        if let Some(most) = capacity(lane) {
            return jobs::lease(&db, lane, most - running.len(), now, now + LEASE).await;
        }
        let free = |name: &String| A_CHANNEL - running.values().filter(|busy| *busy == name).count() as i64;
        let (names, limits): (Vec<_>, Vec<_>) =
            self.workflow.settings.notify.keys().map(|name| (name.as_str(), free(name))).unzip();
        let mut due = jobs::lease_notices(&db, (&names, &limits), now, now + LEASE).await?;
        due.sort_by_key(|job| job.id);
        Ok(due)
    }
}

/// How many of its jobs one server runs at once. Notices have [`A_CHANNEL`] instead.
fn capacity(lane: Lane) -> Option<usize> {
    match lane {
        Lane::Workflow => Some(64),
        Lane::Grouping | Lane::Pushing | Lane::Charting => Some(4),
        Lane::Looking | Lane::Signing | Lane::Archiving => Some(2),
        Lane::Notices => None,
    }
}

fn task_of(ended: Result<(task::Id, ()), JoinError>) -> task::Id {
    ended.map_or_else(|error| error.id(), |(id, ())| id)
}

async fn attempt(worker: Worker, job: Queued) {
    let workflow = &worker.workflow;
    let renew = async {
        loop {
            sleep(LEASE / 3).await;
            let _ = async {
                jobs::extend_lease(&workflow.database.connect().await?, &job, workflow.clock.now() + LEASE).await
            }
            .await;
        }
    };
    let outcome = tokio::select! { outcome = handlers::perform(&worker, &job) => outcome, never = renew => never };
    if let Err(error) = record(workflow, &job, outcome).await {
        tracing::warn!(job = job.id, "its outcome was not stored, so it will run again: {}", error.in_full());
    }
}

async fn record(workflow: &Workflow, job: &Queued, outcome: Result<(), Failure>) -> Result<()> {
    let db = workflow.database.connect().await?;
    let Err(Failure { reason, retry_after }) = outcome else { return jobs::finish(&db, job).await };
    let reason = workflow.redact(reason).clip(1_000);
    tracing::warn!(job = job.id, tries = job.tries, "{}", &*reason);
    let retry_at = retry_after.map(|least| workflow.clock.now() + back_off(job.tries).max(least));
    jobs::fail(&db, job, &crate::model::text::storable(&reason), retry_at).await
}

/// Doubles from a second, with jitter, so that a receiver that comes back is not flooded.
fn back_off(tries: i32) -> Duration {
    let [jitter] = random::bytes();
    Duration::from_secs(1 << (tries - 1).clamp(0, 10)).min(LONGEST_BACK_OFF).mul_f32(0.75 + f32::from(jitter) / 1_024.0)
}
