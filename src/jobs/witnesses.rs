//! Keeps each witness up to date. Each has a loop of its own, and no receipt waits for any of them.

use std::time::Duration;

use futures_util::future::join_all;
use tokio::time::sleep;

use super::Worker;
use crate::{
    Result,
    settings::Witness,
    store::{
        receipts::{log, witnesses},
        tenant::tenants,
    },
    workflow::tenant::witnessed,
};

/// Receipts that are issued within this time share a cosignature.
const PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(16);
/// A log that stands still is cosigned again, which proves that nothing was added meanwhile.
const REFRESH_AFTER: Duration = Duration::from_secs(3_600);

impl Worker {
    pub async fn keep_witnessed(&self) {
        join_all(self.workflow.settings.witnesses.iter().map(|(name, witness)| self.keep(name, witness))).await;
    }

    async fn keep(&self, name: &str, witness: &Witness) {
        // A restored database believes that its witnesses are up to date, so a server always begins by asking.
        let (mut pause, mut must_ask) = (PAUSE, true);
        loop {
            let trouble = self.update(witness, must_ask).await.unwrap_or_else(|error| Some(error.in_full()));
            if let Some(trouble) = trouble.as_ref().filter(|_| pause == PAUSE) {
                tracing::warn!("the witness {name} has not cosigned: {trouble}");
            }
            must_ask = trouble.is_some();
            pause = if must_ask { LONGEST_PAUSE.min(pause * 2) } else { PAUSE };
            sleep(pause).await;
        }
    }

    async fn update(&self, witness: &Witness, must_ask: bool) -> Result<Option<String>> {
        let db = self.workflow.database.connect().await?;
        let tenant = tenants::by_name(&db, &witness.tenant).await?;
        let (standing, latest) = (witnesses::get(&db, tenant, &witness.key).await?, log::latest(&db, tenant).await?);
        drop(db);
        let is_current = standing.checkpoint == latest.map(|latest| latest.id)
            && standing.cosigned_at.is_none_or(|time| self.workflow.clock.now() < time + REFRESH_AFTER);
        if is_current && !must_ask {
            return Ok(None);
        }
        witnessed::ask(&self.workflow, &self.notary, &self.http, tenant, witness).await
    }
}
