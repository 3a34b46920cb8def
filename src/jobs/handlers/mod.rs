//! One file for each type of job.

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
    remind: Remind,
    reopen_memory: ReopenMemory,
    self_resolve: SelfResolve,
    sign: Sign,
    sign_tenant: SignTenant,
    summarise_flood: SummariseFlood,
    tend_group: TendGroup,
    warn_of_expiry: WarnOfExpiry,
    watch_fault: WatchFault,
}

async fn run<Job: Handler>(worker: &Worker, queued: &Queued) -> Result<(), Failure> {
    let job = Job::deserialize(&queued.job).map_err(Error::from)?;
    job.run(worker, queued.tenant).await.map_err(|Failure { reason, retry_after }| Failure {
        reason,
        retry_after: retry_after.filter(|_| queued.tries < Job::MOST_TRIES),
    })
}
