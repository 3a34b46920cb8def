//! What a server does now and then, with no job to ask for it.

use crate::{
    Result,
    receipts::{Notary, archive},
    store::{receipts::archived, retention},
    workflow::{Workflow, tenant::archive_faults},
};

const RECHECKED_AT_ONCE: i64 = 1_000;

/// Deletes what has expired, and erases text that is past its retention.
pub async fn tidy(workflow: &Workflow) -> Result<()> {
    let (database, now) = (workflow.database.for_chores(), workflow.clock.now());
    retention::drop_expired(&database.connect().await?, now).await?;
    match workflow.settings.retention {
        Some(kept_for) => retention::erase(&database, now - kept_for).await,
        None => Ok(()),
    }
}

/// Looks at the archived copies that have gone unchecked for longest, and clears away what crashes have left there.
pub async fn recheck_archive(workflow: &Workflow, notary: &Notary) -> Result<()> {
    let since = workflow.clock.now() - archive::RECHECK_AFTER;
    let due = archived::unchecked_since(&workflow.database.connect().await?, since, RECHECKED_AT_ONCE).await?;
    archive_faults::look_for(workflow, notary, &due).await?;
    archive::remove_unfinished(notary).await
}
