//! What follows when an archived receipt is found damaged. A missing copy is written again, and an overwritten one is
//! left as evidence. The channels hear of both.

use std::collections::BTreeMap;

use authority::Severity;

use crate::{
    Result,
    model::{
        notice::{Notice, Occasion},
        text,
    },
    receipts::{Notary, archive, archive::Finding},
    store::{
        jobs,
        receipts::archived::{self, Archived, Fault},
    },
    workflow::{Workflow, incident::tell_everyone},
};

pub async fn look_for(workflow: &Workflow, notary: &Notary, copies: &[Archived]) -> Result<()> {
    let mut findings = archive::inspect(notary, copies).await?;
    findings.sort_by_key(|finding| (finding.copy.tenant, finding.copy.number));

    let tx = workflow.database.begin().await?;
    let now = workflow.clock.now();
    let mut damaged = BTreeMap::<_, Vec<_>>::new();
    for Finding { copy, right, fault } in findings {
        if archived::note_checked(&tx, copy, right, fault, now).await?
            && let Some(fault) = fault.filter(|_| fault != copy.fault)
        {
            damaged.entry(copy.tenant).or_default().push(format!("receipt {} is {fault}", copy.number));
            if fault == Fault::Missing {
                jobs::enqueue(&tx, copy.tenant, &jobs::Archive { number: copy.number }, now).await?;
            }
        }
    }
    for (tenant, faults) in damaged {
        let notice = Notice::about_countersign(
            Occasion::ArchiveDamaged,
            Severity::Error,
            format!("The archive has lost {}", text::count(faults.len(), "receipt")),
            format!(
                "Found: {}. A missing one is written again. Remove an overwritten one to have that done.",
                text::clip(&text::list(faults), 300)
            ),
            format!("{}/receipts", workflow.origin),
        );
        tell_everyone(workflow, &tx, tenant, &notice).await?;
    }
    tx.commit().await
}
