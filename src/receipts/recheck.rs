//! Rechecks what is stored: every chain against the rules and its head, every receipt against its chain, and the log
//! against the receipts. It reads a page at a time, so its memory does not grow with the history.

use anyhow::{Context, ensure};
use authority::{
    Event, Sealed, TenantId,
    log::tree::{self, Frontier},
    receipt,
    receipt::{Requirement, Start, Trust},
};
use serde::Serialize;

use super::{Edition, Notary, bundle, keys};
use crate::{
    Result,
    db::Db,
    store::{
        ledger,
        ledger::{Chain, Stored},
        receipts,
        receipts::{Receipt, log},
        tenant::{tenants, tenants::Tenant},
    },
};

const EVENTS_AT_ONCE: i32 = 100;

#[derive(Debug, Default, Serialize)]
pub struct Report {
    pub chains: usize,
    pub events: usize,
    pub receipts: usize,
    /// One for each chain or receipt that does not hold.
    pub faults: Vec<String>,
}

/// Safe while servers run: each chain is checked up to the head that it had when it was listed.
pub async fn everything(notary: &Notary) -> Result<Report> {
    let (mut report, mut trust) = (Report::default(), keys::trust(notary, None).await?);
    // The question here is whether a receipt still fits its ledger, not whether its key has leaked since.
    trust.keys.iter_mut().for_each(|key| (key.revoked, key.leaked_at) = (false, None));

    let db = notary.database.for_chores().connect().await?;
    for tenant in tenants::all(&db).await? {
        let faults_before = report.faults.len();
        report.check_tenant(&db, &tenant).await?;
        let mut chains = ledger::chains_after(&db, tenant.id, None).await?;
        while let Some(last) = chains.last().map(|chain| chain.id) {
            for chain in chains {
                report.check_incident(&db, tenant.id, &chain).await?;
            }
            chains = ledger::chains_after(&db, tenant.id, Some(last)).await?;
        }
        // A damaged chain fails its receipts too, which would say nothing new.
        if report.faults.len() == faults_before {
            report.check_receipts(&db, &tenant, &trust).await?;
        }
    }
    Ok(report)
}

impl Report {
    fn note(&mut self, chain: &str, checked: anyhow::Result<()>) {
        self.faults.extend(checked.err().map(|fault| format!("{chain}: {fault:#}")));
    }

    async fn check_tenant(&mut self, db: &Db, Tenant { id, name }: &Tenant) -> Result<()> {
        let (stored, mut replayed) = (ledger::tenants_chain(db, *id).await?, Start::default());
        let last = stored.head.seq.cast_signed();
        self.chains += 1;
        for first in (1..=last).step_by(EVENTS_AT_ONCE as usize) {
            let events = ledger::between(db, *id, None, first, last.min(first + EVENTS_AT_ONCE - 1)).await?;
            self.events += events.len();
            let checked = events.iter().try_for_each(|event| {
                let seq = replayed.head.seq + 1;
                let followed = replayed.replay(*id, &event.entry.event, |_| Ok(&event.entry.object));
                followed.with_context(|| format!("event {seq}")).and_then(|_| check_texts(event))
            });
            if checked.is_err() {
                self.note(name, checked);
                return Ok(());
            }
        }
        let is_as_stored = (replayed.head, last) == (stored.head, stored.last)
            && stored.roster.is_none_or(|roster| roster == replayed.roster);
        self.note(name, is_as_stored.then_some(()).context("its own chain does not end at its stored head."));
        Ok(())
    }

    async fn check_incident(&mut self, db: &Db, tenant: TenantId, chain: &Chain) -> Result<()> {
        let events = ledger::prefix(db, tenant, Some(chain.id), chain.events.cast_unsigned()).await?;
        (self.chains, self.events) = (self.chains + 1, self.events + events.len());
        let check = || {
            let lines = events.iter().map(|stored| stored.entry.event.as_slice());
            let evidence = |event: &Event| Ok(events[event.seq as usize - 1].entry.object.as_slice());
            let replayed = receipt::replay(tenant, chain.id, lines, evidence, |_| Ok(()));
            let replayed = replayed.context("the stored ledger does not follow the rules")?;
            let is_as_stored =
                serde_json::to_value(&replayed)? == chain.aggregate && replayed.state.as_str() == chain.state;
            ensure!(is_as_stored, "its stored state is not what its ledger leads to.");
            events.iter().try_for_each(check_texts)
        };
        self.note(&chain.id.to_string(), check());
        Ok(())
    }

    /// Stops at the first fault, since every later root would differ too.
    async fn check_receipts(&mut self, db: &Db, Tenant { id, name }: &Tenant, trust: &Trust) -> Result<()> {
        let mut frontier = Frontier::default();
        loop {
            let page = receipts::after(db, *id, frontier.size as i32).await?;
            if page.is_empty() {
                return Ok(());
            }
            for receipt in page {
                self.receipts += 1;
                if let Err(fault) = check_receipt(db, &receipt, trust, &mut frontier).await? {
                    self.note(name, Err(fault));
                    return Ok(());
                }
            }
        }
    }
}

async fn check_receipt(
    db: &Db,
    stored: &Receipt,
    trust: &Trust,
    frontier: &mut Frontier,
) -> Result<anyhow::Result<()>> {
    let &Receipt { tenant, number, digest, .. } = stored;
    let bundle = bundle(db, stored, Edition::Redacted).await?;
    let (leaves, checkpoints) =
        (log::leaves(db, tenant, &[number]).await?, log::between(db, tenant, number, number).await?);
    let hashes = frontier.push(tree::leaf(stored.jws.as_bytes()));
    let check = || {
        ensure!(frontier.size == number as u64, "receipt {} is missing.", frontier.size);
        let verified = receipt::verify(&bundle, trust, Requirement::Click);
        let manifest = verified.with_context(|| format!("receipt {number} does not fit its ledger"))?.manifest;
        ensure!(
            (manifest.number.cast_signed(), manifest.digest()) == (number, digest),
            "receipt {number} is another than it says."
        );
        let is_as_logged = leaves.iter().all(|leaf| leaf.hashes == hashes)
            && checkpoints.iter().all(|stored| stored.note.checkpoint.root == frontier.root());
        ensure!(is_as_logged, "the log does not hold receipt {number} as it is stored.");
        Ok(())
    };
    Ok(check())
}

/// Text may have been erased, but what is there must be what was committed to.
fn check_texts(stored: &Stored) -> anyhow::Result<()> {
    let (event, object): (Event, serde_json::Value) = stored.parse()?;
    let committed = Sealed::all_in(&serde_json::json!([event.actor, object]));
    let opens = stored.disclosures.iter().all(|text| committed.contains(&text.commitment()));
    ensure!(opens, "the text of event {} was changed.", event.seq);
    Ok(())
}
