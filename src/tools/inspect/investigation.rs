//! The sections about the investigation: its board, its evidence and its released facts.

use authority::board::Cited;
use serde_json::{Value, json};

use crate::{
    Result,
    store::evidence,
    tools::{Context, shape},
    workflow::{History, board::Stated},
};

pub async fn board(&Context { db, record, .. }: &Context<'_>, position: usize) -> Result<Value> {
    let claims = History::of(db, record).await?.board();
    Ok(shape::page(json!({}), "board", position, claims.iter().skip(position).map(claim)))
}

fn claim(stated: &Stated) -> Value {
    let (claim, ids) = (&stated.claim, |cited: &[Cited]| cited.iter().map(|cited| json!(cited.id)).collect::<Value>());
    let mut shown = shape::claim(stated);
    (shown["id"], shown["revision"], shown["claim_type"]) =
        (json!(claim.id), json!(claim.revision), json!(claim.claim_type));
    (shown["evidence"], shown["against"]) = (ids(&claim.evidence), ids(&claim.against));
    (shown["untrusted"]["deciding"], shown["untrusted"]["third_party"]) =
        (json!(stated.deciding), json!(stated.third_party));
    let marks = [
        ("settled_as_cause", stated.is_cause),
        ("dismissed", stated.is_dismissed),
        ("attribution_guard", stated.is_guarded),
    ];
    marks.into_iter().filter(|(_, holds)| *holds).for_each(|(mark, _)| shown[mark] = json!(true));
    shown
}

pub async fn evidence(&Context { db, record, .. }: &Context<'_>, position: usize) -> Result<Value> {
    let all = evidence::all(db, record.tenant(), record.id()).await?;
    Ok(shape::page(json!({}), "evidence", position, all.iter().skip(position).map(shape::evidence)))
}

/// This is all that a communications token can read, so nothing in it may come from the board.
pub async fn facts(&Context { db, record, .. }: &Context<'_>, position: usize) -> Result<Value> {
    let history = History::of(db, record).await?;
    let about =
        json!({"untrusted": {"service": record.signature.service}, "may_say_resolved": record.incident.is_resolved});
    let facts =
        history.facts().into_iter().skip(position).map(|(number, text)| json!({"number": number, "untrusted": text}));
    Ok(shape::page(about, "facts", position, facts))
}
