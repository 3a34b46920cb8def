//! Signs receipts. A tenant's are numbered with no gaps, so they are signed one at a time.

use anyhow::Context;
use authority::{
    Bytes, Event, Format, Head, IncidentId, TenantId,
    ledger::canonical,
    receipt,
    receipt::{Manifest, Requirement, Start, Trust},
    tenant::Change,
};

use super::{Notary, keys::Registered, log, unsigned};
use crate::{
    Result,
    db::{AdvisoryLock, Db, Tx},
    store::{jobs, ledger, ledger::Stored, receipts, receipts::Receipt, tenant::tenants},
};

/// Keeps a tenant's receipt small enough to check in a browser, even after an import of thousands of documents.
const MOST_EVENTS_OF_A_TENANT: i32 = 500;

/// All of a receipt that does not depend on its place among the others.
struct Draft<'a> {
    tenant: TenantId,
    incident: Option<IncidentId>,
    is_open: bool,
    earlier: Option<Receipt>,
    first_event: i32,
    events: &'a [Stored],
    preface: Vec<u8>,
}

/// Signs the first `events` events of an incident, unless a receipt covers them already.
pub async fn issue(notary: &Notary, tenant: TenantId, incident: IncidentId, events: u32) -> Result<()> {
    let covers = |earlier: &Option<Receipt>| earlier.as_ref().is_some_and(|it| it.events.cast_unsigned() >= events);
    if covers(&receipts::latest_of(&notary.database.connect().await?, tenant, incident).await?) {
        return Ok(());
    }
    let key = Registered::current(notary).await?;
    let tx = begin(notary, tenant).await?;
    let earlier = receipts::latest_of(&tx, tenant, incident).await?;
    if covers(&earlier) {
        return Ok(());
    }
    let events = &ledger::prefix(&tx, tenant, Some(incident), events).await?;
    let is_open = !last(events)?.after.is_some_and(|after| after.state.is_final());
    let preface = receipt::policy_file(Format::CURRENT.rules().context("the current format is known")?);
    let draft = Draft { tenant, incident: Some(incident), is_open, earlier, first_event: 1, events, preface };
    sign(notary, &key, &tx, draft).await?;
    tx.commit().await
}

/// Signs the events on the tenant's own chain that no receipt covers yet.
pub async fn issue_for_tenant(notary: &Notary, tenant: TenantId) -> Result<()> {
    // A writer that saw this job waiting has queued no other, so its commit is waited for.
    let head = tenants::lock_head(&notary.database.begin().await?, tenant).await?;
    let key = Registered::current(notary).await?;
    loop {
        let tx = begin(notary, tenant).await?;
        let start = end_of_last_receipt(&tx, tenant).await?;
        if start.head.seq >= head.seq {
            return Ok(());
        }
        let first_event = start.head.seq.cast_signed() + 1;
        let events =
            &ledger::between(&tx, tenant, None, first_event, first_event + MOST_EVENTS_OF_A_TENANT - 1).await?;
        let preface = canonical::to_bytes(&start);
        let draft = Draft { tenant, incident: None, is_open: false, earlier: None, first_event, events, preface };
        sign(notary, &key, &tx, draft).await?;
        tx.commit().await?;
    }
}

async fn end_of_last_receipt(db: &Db, tenant: TenantId) -> Result<Start> {
    let Some(receipt) = receipts::latest_of_tenant(db, tenant).await? else { return Ok(Start::default()) };
    let mut end: Start = serde_json::from_slice(&receipt.preface)?;
    for stored in ledger::between(db, tenant, None, receipt.first_event, receipt.events).await? {
        let (event, change): (Event, Change) = stored.parse()?;
        end.roster.follow(&event, &change);
        end.head = Head::of(&event);
    }
    Ok(end)
}

pub(super) async fn begin(notary: &Notary, tenant: TenantId) -> Result<Tx> {
    let tx = notary.database.begin().await?;
    tx.lock_all(tenant, [AdvisoryLock::Signing]).await?;
    Ok(tx)
}

fn last(events: &[Stored]) -> Result<Event> {
    Ok(serde_json::from_slice(&events.last().context("the ledger is empty")?.entry.event)?)
}

async fn sign(notary: &Notary, key: &Registered, tx: &Tx, draft: Draft<'_>) -> Result<()> {
    let Draft { tenant, incident, is_open, earlier, first_event, events, preface } = draft;
    let (head, previous) = (Head::of(&last(events)?), receipts::latest(tx, tenant).await?);
    let mut bundle = unsigned(incident, first_event, events, preface.clone());
    let manifest = Manifest {
        format: Format::CURRENT,
        tenant,
        incident,
        open: is_open,
        number: previous.as_ref().map_or(1, |previous| previous.number.cast_unsigned() + 1),
        previous: previous.map(|previous| previous.digest),
        supersedes: earlier.map(|earlier| earlier.digest),
        issued_at: notary.clock.now().max(head.at),
        events: head.seq,
        head: head.hash.context("an event has a hash")?,
        index: bundle.index_digest().map_err(anyhow::Error::from)?,
    };
    let input = manifest.signing_input(&key.public);
    let jws = format!("{input}.{}", Bytes(key.signer.sign(input.as_bytes()).await?));
    bundle.attach_receipt(&jws);
    // The signature never leaves this function unless the whole history verifies under it.
    let trust = Trust { keys: vec![key.public.clone()], ..Trust::default() };
    receipt::verify(&bundle, &trust, Requirement::Click)
        .context("It was not signed: the stored ledger does not follow the rules")?;

    let (number, events) = (manifest.number.cast_signed(), manifest.events.cast_signed());
    let (digest, issued_at) = (manifest.digest(), manifest.issued_at);
    receipts::add(tx, &Receipt { tenant, number, incident, first_event, events, digest, jws, preface, issued_at })
        .await?;
    log::append(tx, key, tenant).await?;
    jobs::enqueue(tx, tenant, &jobs::Archive { number }, notary.clock.now()).await
}
