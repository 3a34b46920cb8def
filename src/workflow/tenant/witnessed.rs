//! What follows when a witness does not cosign, and the way on after a fork.

use authority::{Severity, TenantId, log, tenant::Change};

use crate::{
    Code, Result,
    model::notice::{Notice, Occasion},
    receipts::{
        Notary, witnessing,
        witnessing::{Shown, Status},
    },
    settings::Witness,
    store::{jobs, receipts::log as stored, receipts::witnesses},
    workflow::{Backing, Principal, Texts, Workflow, incident::tell_everyone, tenant},
};

pub const AFTER_A_FORK: &str = "A restore of an older backup does this. Receipts are still issued, but that witness cosigns \
     none of them. Restore a later backup if there is one. Otherwise run: countersign log restart --reason TEXT";

/// Shows the log to a witness, and puts any trouble on record. Gives that trouble.
pub async fn ask(
    workflow: &Workflow,
    notary: &Notary,
    http: &reqwest::Client,
    tenant: TenantId,
    witness: &Witness,
) -> Result<Option<String>> {
    let trouble = match witnessing::show(notary, http, tenant, witness).await? {
        Shown::Cosigned | Shown::Nothing => return Ok(None),
        Shown::Failed(error) => {
            let trouble = String::from(workflow.redact(format!("{error:#}")).clip(300));
            witnesses::note_trouble(&workflow.database.connect().await?, tenant, &witness.key, &trouble).await?;
            trouble
        }
        Shown::Fork(how) => {
            report_fork(workflow, tenant, witness, &how).await?;
            format!("the log has forked: {how}")
        }
    };
    Ok(Some(trouble))
}

async fn report_fork(workflow: &Workflow, tenant: TenantId, witness: &Witness, how: &str) -> Result<()> {
    let tx = workflow.database.begin().await?;
    if witnesses::note_fork(&tx, tenant, &witness.key, how).await? {
        let notice = Notice::about_countersign(
            Occasion::LogForked,
            Severity::Error,
            "The log of receipts has forked".into(),
            format!("The witness {} refuses it: {how}. {AFTER_A_FORK}", witness.key.name),
            format!("{}/receipts", workflow.origin),
        );
        tell_everyone(workflow, &tx, tenant, &notice).await?;
    }
    tx.commit().await
}

/// Goes on under a new name, which is given back. The receipts stay as they are. Every witness and every auditor must
/// then be told the name, and the tenant's own ledger records why, so the break cannot pass unseen.
pub async fn restart_log(workflow: &Workflow, who: &Principal, reason: &str) -> Result<String> {
    let tx = workflow.database.begin().await?;
    if !Status::of(&workflow.settings, &tx, who.tenant).await?.is_forked() {
        return Err(Code::Conflict.because("No witness has reported a fork, so the log needs no restart."));
    }
    let (now, mut texts) = (workflow.clock.now(), Texts::default());
    let origin = log::origin(who.tenant, Some(now));
    let change = Change::LogRestarted { origin: origin.clone(), reason: texts.seal(workflow.redact(reason)) };
    tenant::apply(workflow, &tx, who, &Backing::Channel, change, &mut texts).await?;
    stored::note_restart(&tx, who.tenant, now).await?;
    jobs::enqueue(&tx, who.tenant, &jobs::ExtendLog {}, now).await?;
    tx.commit().await.map(|()| origin)
}
