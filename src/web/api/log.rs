//! The tenant's log: its checkpoint, and proofs of inclusion and consistency.

use std::sync::Arc;

use authority::{TenantId, log::Note};
use axum::{
    extract::State,
    response::{IntoResponse, Response},
};

use super::receipts::visible;
use crate::{
    Code, Result,
    db::Db,
    receipts::{Notary, log},
    store::receipts::log as stored,
    web::{
        Fields, Path,
        guards::{Overseer, ReceiptReader},
        respond,
    },
};

pub async fn proof(
    State(notary): State<Arc<Notary>>,
    ReceiptReader(reader): ReceiptReader,
    Path(number): Path<i32>,
) -> Result<Response> {
    let db = notary.database.connect().await?;
    let receipt = visible(&db, &reader, number).await?;
    Ok(match log::proofs(&db, receipt.tenant, number).await?.first() {
        Some(best) => best.to_string().into_response(),
        None => respond::not_yet("logging", "The receipt is being added to the log. Ask again in a moment."),
    })
}

pub async fn checkpoint(
    State(notary): State<Arc<Notary>>,
    Overseer(reader): Overseer,
    query: Fields,
) -> Result<String> {
    Ok(at_size(&notary.database.connect().await?, reader.view.tenant, &query).await?.to_string())
}

/// It has the form of a request to a witness: the old size, the proof, and the checkpoint that it leads to.
pub async fn consistency(
    State(notary): State<Arc<Notary>>,
    Overseer(reader): Overseer,
    query: Fields,
) -> Result<String> {
    let (db, tenant, old) = (notary.database.connect().await?, reader.view.tenant, query.required("old")?);
    let note = at_size(&db, tenant, &query).await?;
    if old > note.checkpoint.size {
        return Err(Code::Invalid.because(format!("old cannot be above the size, which is {}.", note.checkpoint.size)));
    }
    Ok(log::addition(&db, tenant, old, note).await?.to_string())
}

/// The latest, if the query names no size.
async fn at_size(db: &Db, tenant: TenantId, query: &Fields) -> Result<Note> {
    let latest = log::size(db, tenant).await? as i32;
    let size = query.optional("size")?.unwrap_or(latest);
    let found = stored::best_cosigned(db, tenant, size, size).await?.map(stored::Cosigned::into_note);
    found.ok_or_else(|| Code::NotFound.because(format!("There is no checkpoint of that size. The log's is {latest}.")))
}
