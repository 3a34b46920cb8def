//! In a Slack app's channel, an incident and its group have one message, which is kept up to date. The notices go in
//! its thread.

use authority::{Digest, IncidentId, TenantId};

use super::{Failure, Worker};
use crate::{
    integrations::channels::slack_app,
    model::{
        notice::{Notice, Occasion},
        random,
    },
    settings::SlackApp,
    store::incident::{threads, threads::Thread},
    workflow::incident::threads::{overview, stir},
};

/// One channel, for as long as it is this job's turn there.
pub struct Chat<'a> {
    pub worker: &'a Worker,
    pub tenant: TenantId,
    pub channel: &'a str,
    pub app: &'a SlackApp,
}

impl Chat<'_> {
    pub async fn tell(&self, incident: IncidentId, notice: &Notice) -> Result<(), Failure> {
        if let Some(thread) = self.find(incident).await? {
            if self.reply(&thread, notice).await? {
                return Ok(());
            }
            threads::forget(&self.worker.workflow.database.connect().await?, self.tenant, &thread).await?;
        }
        match notice.occasion {
            Occasion::Settled => Ok(()),
            Occasion::Opened => self.begin(incident).await.map(drop),
            _ if self.reply(&self.begin(incident).await?, notice).await? => Ok(()),
            _ => Err(Failure { reason: "Slack took no reply to its own message.".into(), retry_after: None }),
        }
    }

    async fn reply(&self, thread: &Thread, notice: &Notice) -> Result<bool, Failure> {
        Ok(self
            .worker
            .paced(self.channel, slack_app::reply(self.app, &self.worker.http, notice, &thread.posted))
            .await?)
    }

    /// A message that cannot be edited is forgotten, so that the next notice begins a new one.
    pub async fn refresh(&self, incident: IncidentId) -> Result<(), Failure> {
        let Some(thread) = self.find(incident).await? else { return Ok(()) };
        let (notice, digest) = self.overview(thread.incident).await?;
        if digest == thread.digest {
            return Ok(());
        }
        let update = slack_app::update(self.app, &self.worker.http, &notice, &thread.posted);
        let is_there = self.worker.paced(self.channel, update).await?;
        let db = self.worker.workflow.database.connect().await?;
        Ok(match is_there {
            true => threads::put(&db, self.tenant, &Thread { digest, ..thread }).await,
            false => threads::forget(&db, self.tenant, &thread).await,
        }?)
    }

    async fn find(&self, incident: IncidentId) -> crate::Result<Option<Thread>> {
        let all = threads::of_group(&self.worker.workflow.database.connect().await?, self.tenant, incident).await?;
        Ok(all.into_iter().find(|thread| thread.channel == self.channel))
    }

    async fn begin(&self, incident: IncidentId) -> Result<Thread, Failure> {
        let (workflow, (notice, digest)) = (&self.worker.workflow, self.overview(incident).await?);
        let posted = self.worker.paced(self.channel, slack_app::post(self.app, &self.worker.http, &notice)).await?;
        let (tx, thread) =
            (workflow.database.begin().await?, Thread { incident, channel: self.channel.into(), posted, digest });
        threads::put(&tx, self.tenant, &thread).await?;
        // Whatever changed while it was being posted found no message to bring up to date.
        stir(workflow, &tx, self.tenant, incident).await?;
        tx.commit().await?;
        Ok(thread)
    }

    async fn overview(&self, incident: IncidentId) -> crate::Result<(Notice, Digest)> {
        let workflow = &self.worker.workflow;
        let notice = overview(workflow, &workflow.database.connect().await?, self.tenant, incident).await?;
        let digest = random::hash(&[&notice.headline, &notice.in_full(), &notice.link].map(String::as_str).join("\n"));
        Ok((notice, digest))
    }
}
