//! Issuing receipts, logging them, and rebuilding their bundles. The formats and their checking are `authority`'s.

pub mod actions;
pub mod archive;
pub mod export;
pub mod folder;
mod issue;
pub mod keys;
pub mod log;
pub mod outcome;
pub mod recheck;
pub mod witnessing;

use std::sync::Arc;

use authority::{Entry, IncidentId, receipt::Bundle};
pub use issue::{issue, issue_for_tenant};

use crate::{
    Result,
    db::{Database, Db},
    model::clock::Clock,
    settings::Settings,
    store::{ledger, ledger::Stored, receipts::Receipt},
};

/// The handles that signing and archiving use.
pub struct Notary {
    pub settings: Arc<Settings>,
    pub database: Database,
    pub clock: Clock,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Edition {
    Full,
    /// No free text, names or request details, under the same signature.
    Redacted,
}

fn unsigned(incident: Option<IncidentId>, first_event: i32, events: &[Stored], preface: Vec<u8>) -> Bundle {
    let entries: Vec<Entry> = events.iter().map(|stored| stored.entry.clone()).collect();
    match incident {
        Some(_) => Bundle::of_ledger(&entries, preface),
        None => Bundle::of_tenant(&entries, first_event.cast_unsigned(), preface),
    }
}

/// It has no proofs, so it is the same bytes for as long as its text is kept.
pub async fn bundle(db: &Db, receipt: &Receipt, edition: Edition) -> Result<Bundle> {
    let events = ledger::between(db, receipt.tenant, receipt.incident, receipt.first_event, receipt.events).await?;
    let mut bundle = unsigned(receipt.incident, receipt.first_event, &events, receipt.preface.clone());
    bundle.attach_receipt(&receipt.jws);
    if edition == Edition::Full {
        events.iter().flat_map(|stored| &stored.disclosures).for_each(|disclosure| bundle.disclose(disclosure));
    }
    Ok(bundle)
}

/// With the proofs that the log has for it by now.
pub async fn proven_bundle(db: &Db, receipt: &Receipt, edition: Edition) -> Result<Bundle> {
    let mut bundle = bundle(db, receipt, edition).await?;
    bundle.attach_proofs(&log::proofs(db, receipt.tenant, receipt.number).await?);
    Ok(bundle)
}

pub fn file_name(number: i32, incident: Option<IncidentId>) -> String {
    format!("{number:08}-{}.zip", incident.map_or("tenant".into(), |incident| incident.to_string()))
}
