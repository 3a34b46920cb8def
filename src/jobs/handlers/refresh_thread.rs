//! Brings the chat message that stands for an incident up to date.

use authority::TenantId;

use crate::{
    jobs::{Failure, Handler, Worker, threads::Chat},
    settings::Destination,
    store::jobs::RefreshThread,
};

impl Handler for RefreshThread {
    const MOST_TRIES: i32 = 25;

    async fn run(self, worker: &Worker, tenant: TenantId) -> Result<(), Failure> {
        let channel = &self.channel;
        let Some(Destination::SlackApp(app)) = worker.workflow.settings.notify.get(channel).map(|it| &it.to) else {
            return Ok(());
        };
        let _turn = worker.take_turn(channel).await?;
        Chat { worker, tenant, channel, app }.refresh(self.incident).await
    }
}
