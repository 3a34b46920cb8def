//! The workers of the outbox. A job may run twice, or late, so each handler first looks at where things stand.

mod chores;
mod credit;
mod dispatch;
mod flood;
mod handlers;
mod observe;
mod readings;
mod threads;
mod turns;
mod vigil;
mod windows;
mod witnesses;
mod worker;

use std::{sync::Arc, time::Duration};

use authority::{TenantId, Timestamp};
pub use chores::{recheck_archive, tidy};
use tokio_util::sync::CancellationToken;

use self::turns::Turns;
use crate::{Error, integrations::channels::Undelivered, receipts::Notary, store::jobs::Payload, workflow::Workflow};

/// The handles that jobs use.
#[derive(Clone)]
pub struct Worker {
    pub workflow: Arc<Workflow>,
    pub notary: Arc<Notary>,
    pub http: reqwest::Client,
    pub stopping: CancellationToken,
    turns: Arc<Turns>,
}

impl Worker {
    pub fn new(
        workflow: Arc<Workflow>,
        notary: Arc<Notary>,
        http: reqwest::Client,
        stopping: CancellationToken,
    ) -> Self {
        Self { turns: Arc::new(Turns::new(&workflow.settings)), workflow, notary, http, stopping }
    }
}

/// Does what a [`Payload`] asks for.
pub trait Handler: Payload + Send {
    /// By default a job is never given up: what it does is owed, however long that takes.
    const MOST_TRIES: i32 = i32::MAX;

    fn run(self, worker: &Worker, tenant: TenantId) -> impl Future<Output = Result<(), Failure>> + Send;

    /// What becomes of a job that has failed before, and first fell due at the time given. `None` drops it.
    fn again(self, _: &Worker, _: TenantId, _: Timestamp) -> impl Future<Output = crate::Result<Option<Self>>> + Send {
        async { Ok(Some(self)) }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{reason}")]
pub struct Failure {
    reason: String,
    /// The least time to wait. `None` gives the job up until someone sends it again.
    retry_after: Option<Duration>,
}

impl From<Undelivered> for Failure {
    fn from(Undelivered { reason, retry_after, .. }: Undelivered) -> Self {
        Self { reason, retry_after }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self { reason: error.in_full(), retry_after: Some(Duration::ZERO) }
    }
}
