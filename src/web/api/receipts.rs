//! Receipt bundles and the trust file.

use std::sync::Arc;

use authority::{IncidentId, TenantId};
use axum::{extract::State, response::Response};

use crate::{
    Code, Result,
    db::Db,
    model::error::OrNotFound,
    receipts,
    receipts::{Edition, Notary, keys},
    store,
    store::{incident::incidents, jobs, receipts::Receipt},
    web::{
        Fields, Path,
        guards::{Reader, ReceiptReader},
        respond,
    },
};

#[derive(Clone, Copy)]
pub struct Wanted {
    pub edition: Edition,
    /// Proofs come and go with the witnesses, so only a bundle without them is the same bytes each time.
    pub has_proofs: bool,
}

impl Wanted {
    fn of(query: &Fields, may_read_text: bool) -> Result<Self> {
        let is_full = may_read_text && query.optional("redacted")? != Some(true);
        let edition = if is_full { Edition::Full } else { Edition::Redacted };
        Ok(Self { edition, has_proofs: query.optional("proofs")? == Some(true) })
    }
}

/// An agent gets the redacted bundle: the full one holds text that no reviewer has certified.
pub async fn of_incident(
    State(notary): State<Arc<Notary>>,
    ReceiptReader(reader): ReceiptReader,
    Path(id): Path<IncidentId>,
    query: Fields,
) -> Result<Response> {
    let db = notary.database.connect().await?;
    reader.view.incident(&db, id).await?;
    latest(&db, reader.view.tenant, id, Wanted::of(&query, !reader.is_agent)?).await
}

/// The incident's newest receipt. While a newer one is owed, it says so and gives none.
pub async fn latest(db: &Db, tenant: TenantId, id: IncidentId, wanted: Wanted) -> Result<Response> {
    // In this order, a job that ends in between has left its receipt.
    let owed = jobs::events_to_sign(db, tenant, id).await?;
    let receipt = store::receipts::latest_of(db, tenant, id).await?;
    if owed > receipt.as_ref().map(|receipt| receipt.events) {
        return Ok(respond::not_yet("signing", "The receipt is being signed. Ask again in a moment."));
    }
    let Some(receipt) = receipt else {
        let state = incidents::get(db, tenant, id).await?.incident.state;
        let when = "A receipt is issued once an action has been sent or attested, or the incident has ended.";
        return Err(Code::NoReceipt.because(format!("The incident is {state}. {when}")));
    };
    download(db, &receipt, wanted).await
}

pub async fn by_number(
    State(notary): State<Arc<Notary>>,
    ReceiptReader(reader): ReceiptReader,
    Path(number): Path<i32>,
    query: Fields,
) -> Result<Response> {
    let db = notary.database.connect().await?;
    let receipt = visible(&db, &reader, number).await?;
    // The text of a tenant's receipt has people's addresses.
    let may_read_text = if receipt.incident.is_some() { !reader.is_agent } else { reader.oversees };
    download(&db, &receipt, Wanted::of(&query, may_read_text)?).await
}

/// An agent sees those of the incidents that it sees, and none of the tenant's own.
pub(super) async fn visible(db: &Db, reader: &Reader, number: i32) -> Result<Receipt> {
    let receipt = store::receipts::get(db, reader.view.tenant, number).await?;
    match receipt.incident {
        Some(incident) => reader.view.incident(db, incident).await.map(|_| receipt),
        None => Some(receipt).filter(|_| !reader.is_agent).or_not_found("receipt"),
    }
}

async fn download(db: &Db, receipt: &Receipt, Wanted { edition, has_proofs }: Wanted) -> Result<Response> {
    let bundle = match has_proofs {
        true => receipts::proven_bundle(db, receipt, edition).await?,
        false => receipts::bundle(db, receipt, edition).await?,
    };
    let ending = if edition == Edition::Redacted { "-redacted.zip" } else { ".zip" };
    let name = receipts::file_name(receipt.number, receipt.incident).replace(".zip", ending);
    Ok(respond::download(&name, "application/zip", bundle.to_zip()))
}

pub async fn trust_file(State(notary): State<Arc<Notary>>, ReceiptReader(reader): ReceiptReader) -> Result<Response> {
    let trust = keys::trust(&notary, Some(reader.view.tenant)).await?;
    Ok(respond::download("trust.json", "application/json", trust.to_json().into()))
}
