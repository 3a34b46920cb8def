//! One file for each type of job.

use futures_util::future::BoxFuture;

use super::{Failure, Handler, Worker};
use crate::{
    Error,
    store::{
        jobs,
        jobs::{Payload, Queued},
    },
};

macro_rules! handlers {
    ($($file:ident: $job:ident,)+) => {
        $(mod $file;)+

        pub(super) async fn perform(worker: &Worker, queued: &Queued) -> Result<(), Failure> {
            match queued.job["type"].as_str().unwrap_or_default() {
                $(jobs::$job::TYPE => run::<jobs::$job>(worker, queued).await,)+
                unknown => Err(Error::from(anyhow::anyhow!("only a newer release knows the job {unknown}")).into()),
            }
        }
    };
}

handlers! {
    advance: Advance,
    archive: Archive,
    expire_memory: ExpireMemory,
    extend_log: ExtendLog,
    first_look: TakeFirstLook,
    follow_fix: FollowFix,
    learn_version: LearnVersion,
    look_for_stragglers: LookForStragglers,
    notify: Notify,
    push: Push,
    refresh_thread: RefreshThread,
    remind: Remind,
    remind_owner: RemindOwner,
    reopen_memory: ReopenMemory,
    self_resolve: SelfResolve,
    sign: Sign,
    sign_tenant: SignTenant,
    summarise_flood: SummariseFlood,
    tend_group: TendGroup,
    warn_of_expiry: WarnOfExpiry,
    watch_fault: WatchFault,
}

/// Boxed, so that one job's stack does not hold room for every type of job.
fn run<'a, Job: Handler + 'a>(worker: &'a Worker, queued: &'a Queued) -> BoxFuture<'a, Result<(), Failure>> {
    Box::pin(try_once::<Job>(worker, queued))
}

async fn try_once<Job: Handler>(worker: &Worker, queued: &Queued) -> Result<(), Failure> {
    let job = Job::deserialize(&queued.job).map_err(Error::from)?;
    let job =
        if queued.last_error.is_some() { job.again(worker, queued.tenant, queued.queued_at).await? } else { Some(job) };
    let Some(job) = job else { return Ok(()) };
    job.run(worker, queued.tenant).await.map_err(|Failure { reason, retry_after }| Failure {
        reason,
        retry_after: retry_after.filter(|_| queued.tries < Job::MOST_TRIES),
    })
}
