//! Going on from a database that may have lost commits, as after a restore or a failover. It knows nothing of the
//! actions that were sent, or the credentials that were revoked, in the time that is missing.

use std::path::PathBuf;

use authority::{
    Command, Duty, Severity, TenantId,
    tenant::{Change, Suspension},
};

use crate::{
    Result,
    db::{Db, Tx},
    model::{
        files,
        notice::{Notice, Occasion},
        text,
    },
    store::{
        incident::incidents,
        installation, runners,
        tenant::{invitations, passkeys, people, tenants, tokens},
    },
    workflow::{
        Texts, Workflow,
        grants::suspending,
        incident::{LockedIncident, tell_everyone},
        tenant,
    },
};

fn pulse_file(workflow: &Workflow) -> PathBuf {
    workflow.settings.data_dir.join("pulse")
}

fn pulse_seen(workflow: &Workflow) -> i64 {
    files::read_text(&pulse_file(workflow)).ok().and_then(|pulse| pulse.parse().ok()).unwrap_or(0)
}

/// A snapshot of Postgres's own files keeps its cluster and its timeline. It gives itself away by a pulse that is lower
/// than the one in the data folder.
pub async fn keep_pulse(workflow: &Workflow) {
    let keep = async {
        let beat = installation::beat(&workflow.database.connect().await?, pulse_seen(workflow)).await?;
        Result::<_>::Ok(beat.map(|pulse| files::write_private(&pulse_file(workflow), pulse.to_string())).transpose()?)
    };
    if let Err(error) = keep.await {
        tracing::warn!("the database's pulse was not noted: {}", error.in_full());
    }
}

pub async fn has_lost_history(workflow: &Workflow, db: &Db) -> Result<bool> {
    // The file is read first, so that it can never be ahead merely because another server has just written it.
    let seen = pulse_seen(workflow);
    installation::get(db).await.map(|found| found.is_copy || found.pulse < seen)
}

/// Of several servers that notice a loss, one deals with it.
pub async fn look_for_loss(workflow: &Workflow) -> Result<()> {
    if !has_lost_history(workflow, &workflow.database.connect().await?).await? {
        return Ok(());
    }
    let tx = workflow.database.begin().await?;
    installation::lock(&tx).await?;
    if has_lost_history(workflow, &tx).await? {
        go_on_after_loss(workflow, &tx).await?;
    }
    tx.commit().await
}

pub async fn go_on_after_loss(workflow: &Workflow, tx: &Tx) -> Result<()> {
    for tenant in tenants::all(tx).await? {
        distrust(workflow, tx, tenant.id).await?;
    }
    installation::adopt(tx, pulse_seen(workflow), workflow.clock.now()).await
}

async fn distrust(workflow: &Workflow, tx: &Tx, tenant: TenantId) -> Result<()> {
    let open = incidents::unsettled(tx, tenant).await?;
    for record in incidents::lock(tx, tenant, &open).await? {
        if let (Some((Duty::Dispatch, _)), Some(attempt)) = (record.incident.duty(), &record.incident.attempt) {
            let command = Command::HoldDispatch { attempt: attempt.digest };
            LockedIncident::of(workflow, tx, record).act(command, &mut Texts::default()).await?;
        }
    }
    runners::presume_taken(tx, tenant).await?;
    incidents::mark_history_lost(tx, tenant, &open).await?;
    suspending::suspend_all(workflow, tx, tenant, Suspension::Restored, |_| false).await?;
    invitations::withdraw_all(tx, tenant).await?;
    tenant::act(workflow, tx, tenant, Change::HistoryLost).await?;
    let notice = Notice::about_countersign(
        Occasion::HistoryLost,
        Severity::Error,
        "The database was restored or failed over".into(),
        "Unsent actions are held, and grants are suspended. Credentials that were revoked lately may work again: check them.".into(),
        format!("{}/history-lost", workflow.origin),
    );
    tell_everyone(workflow, tx, tenant, &notice).await
}

/// Everyone and everything that can get in now, in words.
pub async fn credentials(workflow: &Workflow, db: &Db, tenant: TenantId) -> Result<Vec<String>> {
    let (passkeys, mut all) = (passkeys::all(db, tenant).await?, Vec::new());
    for person in people::all(db, tenant).await?.iter().filter(|person| !person.disabled && !person.roles.is_empty()) {
        let theirs = passkeys.iter().filter(|passkey| passkey.person == person.id && passkey.is_active());
        let theirs: Vec<_> = theirs.map(|passkey| format!("the passkey {}", passkey.fingerprint.short())).collect();
        let with = if theirs.is_empty() { "no passkey".into() } else { text::list(theirs) };
        all.push(format!("{}, who is {}, with {with}", person.name, text::list(&person.roles)));
    }
    let tokens = tokens::all(db, tenant).await?.into_iter().filter(|token| token.fault(workflow.clock.now()).is_none());
    all.extend(tokens.map(|token| format!("the token “{}” ({}), {}", token.name, token.reach, token.id)));
    Ok(all)
}
