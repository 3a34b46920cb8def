//! Sends one notice through one channel.

use std::time::Duration;

use authority::{TenantId, Timestamp, investigation::update::Audience};

use crate::{
    integrations::{
        channels,
        channels::{Delivery, Undelivered},
    },
    jobs::{Failure, Handler, Worker, flood, threads::Chat},
    model::{
        notice::{Notice, Occasion},
        text,
    },
    settings::Destination,
    store::{
        incident::{incidents, insights},
        jobs,
        jobs::Notify,
    },
    workflow::{Workflow, incident::notices},
};

/// A notice that failed, and gets through later than this, says how old it is.
const NEWS_FOR: Duration = Duration::from_secs(5 * 60);

impl Handler for Notify {
    /// With the back-off, that is about an hour and a half.
    const MOST_TRIES: i32 = 25;

    async fn again(
        mut self,
        Worker { workflow, .. }: &Worker,
        tenant: TenantId,
        queued_at: Timestamp,
    ) -> crate::Result<Option<Self>> {
        let age = workflow.clock.now().since(queued_at);
        if age > NEWS_FOR {
            self.notice.detail =
                format!("This could not be sent for {}. As of {queued_at}: {}", text::span(age), self.notice.detail);
        }
        let is_stale = notices::is_stale(&workflow.database.connect().await?, tenant, &self.notice, queued_at).await?;
        Ok((!is_stale).then_some(self))
    }

    async fn run(mut self, worker: &Worker, tenant: TenantId) -> Result<(), Failure> {
        let Worker { workflow, http, .. } = worker;
        let Some(channel) = workflow.settings.notify.get(&self.channel) else {
            return Err(Failure {
                reason: format!("The settings have no channel {}.", self.channel),
                retry_after: None,
            });
        };
        // No later notice uses such a page, so it is resolved even if the incident has been reopened.
        let resolves_own_page = self.page.is_some() && self.notice.occasion == Occasion::Settled;
        if channel.to.is_pager() && !resolves_own_page && is_overtaken(workflow, tenant, &self.notice).await? {
            return Ok(());
        }
        if !flood::lets_through(workflow, tenant, &self).await? {
            return Ok(());
        }
        let _turn = worker.take_turn(&self.channel).await?;
        notices::add_facts(&workflow.database.connect().await?, tenant, &mut self.notice).await?;
        // The thread's first message tells of things that only the team may know.
        let is_internal = self.notice.audience == Audience::Internal;
        if let (Destination::SlackApp(app), Some(incident), true) = (&channel.to, self.notice.incident, is_internal) {
            return Chat { worker, tenant, channel: &self.channel, app }.tell(incident, &self.notice).await;
        }
        let delivery = Delivery {
            http,
            id: &self.id,
            notice: &self.notice,
            now: workflow.clock.now(),
            page: self.page.as_deref(),
            recipient: self.recipient.as_deref(),
        };
        match worker.paced(&self.channel, channels::of(&channel.to).deliver(delivery)).await {
            Ok(()) if channel.to.is_pager() => Ok(note_page(workflow, tenant, &self).await?),
            Ok(()) => Ok(()),
            Err(Undelivered { try_each, .. }) if !try_each.is_empty() => {
                Ok(queue_for_each(workflow, tenant, &self, try_each).await?)
            }
            Err(undelivered) => Err(undelivered.into()),
        }
    }
}

async fn note_page(
    workflow: &Workflow,
    tenant: TenantId,
    Notify { channel, notice, page, .. }: &Notify,
) -> crate::Result<()> {
    let Some(incident) = notice.incident.filter(|_| notice.occasion != Occasion::Settled) else { return Ok(()) };
    let key = page.as_ref().unwrap_or(channel);
    insights::note_page(&workflow.database.connect().await?, tenant, incident, key, workflow.clock.now()).await
}

/// With a job each, one recipient's retries send the others nothing twice.
async fn queue_for_each(
    workflow: &Workflow,
    tenant: TenantId,
    job: &Notify,
    recipients: Vec<String>,
) -> crate::Result<()> {
    let tx = workflow.database.begin().await?;
    for recipient in recipients {
        jobs::enqueue(&tx, tenant, &Notify { recipient: Some(recipient), ..job.clone() }, workflow.clock.now()).await?;
    }
    tx.commit().await
}

/// A page that was held up must not arrive after its all-clear, because nothing would resolve it. Nor may an all-clear
/// resolve the page of an incident that has been reopened.
async fn is_overtaken(workflow: &Workflow, tenant: TenantId, notice: &Notice) -> crate::Result<bool> {
    let Some(id) = notice.incident else { return Ok(false) };
    let incident = incidents::get(&workflow.database.connect().await?, tenant, id).await?.incident;
    if matches!(notice.occasion, Occasion::Settled | Occasion::StillFiring) {
        return Ok(!incident.settled);
    }
    Ok(incident.settled && incident.attempt.is_none_or(|attempt| attempt.measured.is_some()))
}
