//! Keeps each tenant's receipts as a Merkle log, and proves things about it. Appending and proving both read only as
//! many hashes as the tree is high.

use std::collections::BTreeMap;

use anyhow::Context;
use authority::{
    Digest, TenantId, log,
    log::{
        Addition, Checkpoint, Key, KeyKind, Note, Proof,
        tree::{self, Frontier, Span},
    },
};

use super::{Notary, issue, keys::Registered};
use crate::{
    Result,
    db::{Db, Tx},
    store::receipts::{log as stored, log::Leaf},
};

/// An upgrade can bring many receipts at once, and each takes a signature.
const APPENDED_AT_ONCE: i64 = 100;

/// Every name that the tenant's log has had. The last is today's.
pub async fn names(db: &Db, tenant: TenantId) -> Result<Vec<String>> {
    let restarts = stored::restarts(db, tenant).await?.into_iter().map(Some);
    Ok([None].into_iter().chain(restarts).map(|restarted_at| log::origin(tenant, restarted_at)).collect())
}

pub async fn name(db: &Db, tenant: TenantId) -> Result<String> {
    Ok(log::origin(tenant, stored::restarts(db, tenant).await?.pop()))
}

pub async fn size(db: &Db, tenant: TenantId) -> Result<u64> {
    Ok(stored::latest(db, tenant).await?.map_or(0, |latest| latest.note.checkpoint.size))
}

/// Logs every receipt, and sees that the latest checkpoint has today's name and key.
pub async fn catch_up(notary: &Notary, tenant: TenantId) -> Result<()> {
    let key = Registered::current(notary).await?;
    loop {
        let tx = issue::begin(notary, tenant).await?;
        let appended = append(&tx, &key, tenant).await?;
        tx.commit().await?;
        if appended == 0 {
            return Ok(());
        }
    }
}

/// Appends the next receipts that are not in the log, each with a checkpoint, and says how many. The caller holds the
/// lock on signing.
pub(super) async fn append(tx: &Tx, key: &Registered, tenant: TenantId) -> Result<usize> {
    let latest = stored::latest(tx, tenant).await?.map(|latest| latest.note);
    let size = latest.as_ref().map_or(0, |note| note.checkpoint.size);
    let peaks = hashes(tx, tenant, tree::subtrees(0..size).collect()).await?;
    let mut frontier = Frontier { size, peaks };
    let named = Key::new(&name(tx, tenant).await?, KeyKind::Log, &*key.public.x);
    let publish = async |frontier: &Frontier| {
        let checkpoint = Checkpoint { origin: named.name.clone(), size: frontier.size, root: frontier.root() };
        let mut note = Note::unsigned(checkpoint);
        note.signatures.push(named.signature(&key.signer.sign(note.text().as_bytes()).await?));
        stored::add_checkpoint(tx, tenant, &note).await
    };

    let receipts = stored::receipts_after(tx, tenant, size as i32, APPENDED_AT_ONCE).await?;
    for receipt in &receipts {
        let hashes = frontier.push(tree::leaf(receipt.jws.as_bytes()));
        if frontier.size != receipt.number as u64 {
            return Err(anyhow::anyhow!("receipt {} is missing, so no later one can be logged", frontier.size).into());
        }
        stored::add_leaf(tx, tenant, &Leaf { number: receipt.number, hashes }).await?;
        publish(&frontier).await?;
    }
    if receipts.is_empty() && latest.is_some_and(|note| !note.signatures.iter().any(|it| named.is_named_by(it))) {
        publish(&frontier).await?;
    }
    Ok(receipts.len())
}

async fn hashes(db: &Db, tenant: TenantId, spans: Vec<Span>) -> Result<Vec<Digest>> {
    let ends: Vec<_> = spans.iter().cloned().flat_map(tree::subtrees).map(|part| part.end as i32).collect();
    let leaves = stored::leaves(db, tenant, &ends).await?;
    let leaves: BTreeMap<_, _> = leaves.into_iter().map(|leaf| (leaf.number as u64, leaf.hashes)).collect();
    let of_subtree = |part: Span| leaves.get(&part.end)?.get((part.end - part.start).ilog2() as usize).copied();
    let of_span =
        |span| Some(tree::join(tree::subtrees(span).map(of_subtree).collect::<Option<Vec<_>>>()?.into_iter()));
    Ok(spans.into_iter().map(of_span).collect::<Option<_>>().context("the log has lost some of its hashes")?)
}

/// The proofs that together give each witness's earliest word on this receipt, with the best first. Before any witness
/// has cosigned there is one, and before the receipt is logged none.
pub async fn proofs(db: &Db, tenant: TenantId, number: i32) -> Result<Vec<Proof>> {
    let mut notes =
        Vec::from_iter(stored::first_cosigned(db, tenant, number).await?.into_iter().map(|it| it.into_note()));
    if notes.is_empty() {
        notes.extend(stored::between(db, tenant, number, number).await?.into_iter().take(1).map(|first| first.note));
    }
    let (index, mut proofs) = (number as u64 - 1, Vec::new());
    for note in notes {
        proofs.push(Proof {
            index,
            path: hashes(db, tenant, tree::inclusion(index, note.checkpoint.size)).await?,
            note,
        });
    }
    Ok(proofs)
}

/// Shows that the log of `old` receipts, no more than the note has, begins the note's.
pub async fn addition(db: &Db, tenant: TenantId, old: u64, note: Note) -> Result<Addition> {
    Ok(Addition { old, consistency: hashes(db, tenant, tree::consistency(old, note.checkpoint.size)).await?, note })
}
