//! The systems that carry notices to people. Each has its settings in [`Destination`], and a file here.

mod email;
mod pagerduty;
mod slack;
pub mod slack_app;
mod teams;
mod webhook;

use std::time::Duration;

use async_trait::async_trait;
use authority::Timestamp;

use crate::{model::notice::Notice, settings::Destination};

pub fn of(destination: &Destination) -> &dyn Carrier {
    match destination {
        Destination::Email(email) => email,
        Destination::PagerDuty(pagerduty) => pagerduty,
        Destination::Slack(slack) => slack,
        Destination::SlackApp(app) => app,
        Destination::Teams(teams) => teams,
        Destination::Webhook(webhook) => webhook,
    }
}

#[async_trait]
pub trait Carrier: Sync {
    async fn deliver(&self, delivery: Delivery<'_>) -> Result<(), Undelivered>;

    /// Checks its secrets and its connection, and sends nothing.
    async fn probe(&self) -> anyhow::Result<()>;
}

/// One try at sending a notice.
#[derive(Clone, Copy)]
pub struct Delivery<'a> {
    pub http: &'a reqwest::Client,
    /// The same on every try, so that a receiver can drop duplicates.
    pub id: &'a str,
    pub notice: &'a Notice,
    pub now: Timestamp,
    /// For a pager: the page to open or resolve, if it is not the incident's first.
    pub page: Option<&'a str>,
    /// For a channel with several recipients: the only one that this is for.
    pub recipient: Option<&'a str>,
}

/// Why a notice did not arrive.
#[derive(Debug, thiserror::Error)]
#[error("{reason}")]
pub struct Undelivered {
    pub reason: String,
    /// The least time to wait before another try. `None` if the same message would only be refused again.
    pub retry_after: Option<Duration>,
    /// If one recipient's refusal may have stopped it for all: the recipients, who should each be sent their own.
    pub try_each: Vec<String>,
}

impl Undelivered {
    pub fn new(reason: String, retry_after: Option<Duration>) -> Self {
        Self { reason, retry_after, try_each: Vec::new() }
    }
}

impl From<anyhow::Error> for Undelivered {
    fn from(error: anyhow::Error) -> Self {
        Self::new(format!("{error:#}"), Some(Duration::ZERO))
    }
}
