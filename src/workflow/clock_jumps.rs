//! Going on after the server's clock has jumped ahead and come back. A ledger's time does not run backwards by itself,
//! so until the jump is on the record, every statement would seem to have expired.

use std::time::Duration;

use authority::{Command, State, Timestamp, tenant::Change};

use super::{Principal, Texts, Workflow, incident::LockedIncident, tenant};
use crate::{
    Result,
    db::{Party, Tx},
    redaction::Redacted,
    store::{
        clock::{self, Chain},
        jobs,
        tenant::tenants,
    },
};

/// Servers' clocks may differ by this much. It is well within the time that a person has to sign.
const LEEWAY: Duration = Duration::from_secs(60);
/// No job waits longer for its next try.
const LONGEST_RETRY: Duration = Duration::from_secs(2 * 3_600);

pub fn is_ahead(time: Timestamp, now: Timestamp) -> bool {
    time > now + LEEWAY
}

pub(super) async fn correct_incident(locked: &mut LockedIncident<'_>) -> Result<()> {
    let (before, now, mut texts) = (locked.incident().clone(), locked.now, Texts::default());
    if !is_ahead(before.head.at, now) {
        return Ok(());
    }
    locked.act(Command::CorrectClock, &mut texts).await?;
    clock::bring_back_incident(locked.tx, before.tenant, before.id, before.head.at, now).await?;
    locked.record.claimed_at = locked.record.claimed_at.min(Some(now));

    let waiting = before.attempt.filter(|_| before.state == State::AwaitingApproval);
    if let Some(attempt) = waiting.filter(|attempt| is_ahead(attempt.baseline_at, now)) {
        let reason =
            texts.seal(Redacted::exact("It was made while the server's clock was ahead, so it would never expire."));
        locked.act(Command::Void { attempt: attempt.digest, reason: Some(reason) }, &mut texts).await?;
    }
    match locked.incident().duty() {
        Some((_, due_at)) => locked.enqueue(&jobs::Advance { incident: before.id }, due_at).await,
        None => Ok(()),
    }
}

pub(super) async fn correct_tenant(workflow: &Workflow, tx: &Tx, who: &Principal) -> Result<()> {
    if is_ahead(tenants::lock_head(tx, who.tenant).await?.at, workflow.clock.now()) {
        tenant::act(workflow, tx, who.tenant, Change::ClockCorrected).await?;
    }
    Ok(())
}

/// Corrects the chains that nobody is writing to, whose jobs would otherwise wait for that future.
pub async fn look_for(workflow: &Workflow) -> Result<()> {
    let (db, now) = (workflow.database.connect().await?, workflow.clock.now());
    clock::bring_back_retries(&db, now + LONGEST_RETRY, now).await?;
    clock::bring_back_floods(&db, now + LEEWAY, workflow.settings.flood.within, now).await?;
    let chains = clock::chains_after(&db, now + LEEWAY).await?;
    drop(db);
    for Chain { tenant, incident } in chains {
        let tx = match incident {
            Some(id) => workflow.database.begin_on(id, Party::Application).await?,
            None => workflow.database.begin().await?,
        };
        match incident {
            Some(id) => correct_incident(&mut LockedIncident::lock(workflow, &tx, tenant, id).await?).await?,
            None => correct_tenant(workflow, &tx, &Principal::application(tenant)).await?,
        }
        tx.commit().await?;
    }
    Ok(())
}
