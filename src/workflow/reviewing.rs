//! Rulings on memories. A measured memory's goes on its incident's ledger, a document's on the tenant's.

use authority::{
    Command, Event, Kind, MemoryId, TenantId, eligibility,
    memory::{Decision, Lifecycle, Memory, Ruling},
    roster::Change,
};

use super::{
    Principal, Texts,
    orders::{Order, Orders},
};
use crate::{
    Code, Result,
    store::{
        Db, Tx,
        jobs::{self, Job},
        memories::{self, Record, Status},
    },
};

/// Adds a ruling on the revision of `record` that the reviewer saw. Certifying a new edition of a
/// document also supersedes the edition that was certified.
pub async fn rule(
    db: &Db,
    orders: &mut Orders,
    who: &Principal,
    record: &Record,
    revision: u32,
    decision: Decision,
    reason: &str,
) -> Result<()> {
    let is_certifying = decision.kind() == Kind::Certify;
    Code::Invalid.unless(is_certifying || !reason.trim().is_empty(), "Give a reason. It goes on the record.")?;
    let message = format!("“{}” is a draft, and cannot be certified. Finish it and import it again.", record.title);
    Code::Conflict.unless(!is_certifying || record.status() != Status::Draft, message)?;
    check(db, who.tenant, &decision).await?;
    push(orders, record, revision, decision, reason);

    let Some(document) = record.document.as_ref().filter(|_| is_certifying) else { return Ok(()) };
    for earlier in memories::editions(db, who.tenant, &document.name).await? {
        let is_earlier = earlier.document.as_ref().is_some_and(|theirs| theirs.edition < document.edition);
        // Whoever imported the earlier edition cannot rule on it, even in passing.
        let may_rule = who.person.is_some_and(|person| !earlier.memory.involved.contains(&person));
        if is_earlier && may_rule && earlier.memory.state == Lifecycle::Certified {
            push(
                orders,
                &earlier,
                earlier.memory.revision,
                Decision::Supersede { by: record.id() },
                "A newer edition was certified.",
            );
        }
    }
    Ok(())
}

fn push(orders: &mut Orders, record: &Record, revision: u32, decision: Decision, reason: &str) {
    let ruling = Ruling {
        memory: record.id(),
        digest: record.memory.digest,
        revision,
        reason: orders.texts.seal(reason.trim()),
        decision,
    };
    orders.list.push(match record.incident {
        Some(id) => Order::Incident { id, epoch: None, command: Command::Review(ruling) },
        None => Order::Tenant(Change::Review(ruling)),
    });
}

async fn check(db: &Db, tenant: TenantId, decision: &Decision) -> Result<()> {
    match decision {
        Decision::Certify { versions: Some(range), .. } => Code::Invalid.unless(
            range.len() <= 100 && eligibility::is_range(range),
            "The versions must be a range such as 4.x or >=4.2, <5. Use * for all.",
        ),
        Decision::Supersede { by } => {
            let is_certified = memories::get(db, tenant, *by).await?.memory.state == Lifecycle::Certified;
            Code::Invalid.unless(is_certified, "Only a certified memory can supersede another. Certify that one first.")
        }
        _ => Ok(()),
    }
}

/// What a tie to an alert's signature commits to.
pub fn tie(texts: &mut Texts, service: &str, alert: &str) -> authority::Sealed {
    texts.seal(serde_json::json!([service, alert]).to_string())
}

/// Brings the memory's row in line with a ruling that was accepted.
pub(super) async fn store(tx: &Tx, memory: &Memory, ruling: &Ruling, event: &Event, texts: &Texts) -> Result<()> {
    let id: MemoryId = memory.id;
    let mut record = Record { memory: memory.clone(), ..memories::get(tx, event.tenant, id).await? };
    match &ruling.decision {
        Decision::Certify { expires_at, tie, .. } => {
            record.certified_in = Some(event.seq.cast_signed());
            if record.document.is_some() {
                let tie: Option<(String, String)> =
                    tie.map(|tie| serde_json::from_str(texts.open(&tie))).transpose()?;
                (record.service, record.alert) = tie.unzip();
            }
            if let Some(expires_at) = expires_at {
                jobs::enqueue(tx, event.tenant, &Job::ExpireMemory { memory: id }, *expires_at).await?;
            }
        }
        Decision::Supersede { by } => record.superseded_by = Some(*by),
        _ => {}
    }
    memories::save(tx, &record).await
}
