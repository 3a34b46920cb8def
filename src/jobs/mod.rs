//! The workers of the outbox. A job may run twice, or late, so each handler first looks at where things stand.

mod chores;
mod credit;
mod dispatch;
mod flood;
mod handlers;
mod observe;
mod readings;
mod windows;
mod witnesses;
mod worker;

use std::{sync::Arc, time::Duration};

use authority::TenantId;
pub use chores::{recheck_archive, tidy};
use tokio_util::sync::CancellationToken;

use crate::{Error, receipts::Notary, store::jobs::Payload, workflow::Workflow};

/// The handles that jobs use.
#[derive(Clone)]
pub struct Worker {
    pub workflow: Arc<Workflow>,
    pub notary: Arc<Notary>,
    pub http: reqwest::Client,
    pub stopping: CancellationToken,
}

/// Does what a [`Payload`] asks for.
pub trait Handler: Payload {
    /// By default a job is never given up: what it does is owed, however long that takes.
    const MOST_TRIES: i32 = i32::MAX;

    fn run(self, worker: &Worker, tenant: TenantId) -> impl Future<Output = Result<(), Failure>> + Send;
}

#[derive(Debug, thiserror::Error)]
#[error("{reason}")]
pub struct Failure {
    reason: String,
    /// The least time to wait. `None` gives the job up until someone sends it again.
    retry_after: Option<Duration>,
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self { reason: error.in_full(), retry_after: Some(Duration::ZERO) }
    }
}
