//! The lists of receipts and of actions, and a period as one download.

use std::{collections::BTreeMap, sync::Arc};

use authority::{
    Digest, IncidentId, TenantId, Verdict,
    incident::proposal::Risk,
    receipt::{Approval, Bundle, MAX_BYTES, Means, Outcome},
};
use axum::{Json, extract::State, response::Response};
use schemars::JsonSchema;
use serde::Serialize;

use super::paging;
use crate::{
    Code, Result,
    db::Db,
    model::clock,
    receipts::{Edition, Notary, actions, export::Export, outcome},
    store::{receipts, receipts::Filter},
    web::{Fields, guards::Overseer, respond, selection},
};

pub const FILTERS: &[&str] = &["from", "to", "service", "incident", "person", "limit", "cursor"];
/// A download is put together in memory. `audit export` writes a file at a time, and has no limit.
const MOST_RECEIPTS: i64 = 2_000;
const MOST_ACTIONS: i64 = 10_000;
const TOO_MANY: &str = "That is too much for one download. Choose a shorter period, or run: countersign audit export";

pub async fn filter(db: &Db, tenant: TenantId, query: &Fields) -> Result<Filter> {
    Ok(Filter {
        from: query.get("from").map(clock::parse).transpose()?,
        before: query.get("to").map(clock::parse_end).transpose()?,
        service: query.get("service").map(String::from),
        incident: query.optional("incident")?,
        person: selection::person(db, tenant, query.get("person")).await?,
        below: query.optional("cursor")?,
    })
}

#[derive(Serialize, JsonSchema)]
pub struct Receipts {
    receipts: Vec<Receipt>,
    /// The cursor for the rest.
    next: Option<i32>,
    /// The parameters that were not understood.
    ignored: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
struct Receipt {
    number: i32,
    issued_at: String,
    /// Null for a receipt of the tenant's own ledger.
    incident: Option<IncidentId>,
    service: String,
    title: String,
    /// Its last event, in words.
    outcome: String,
    /// Of its manifest.
    digest: Digest,
    successor: Option<i32>,
    /// How many witnesses have cosigned a checkpoint that holds it.
    witnesses: i64,
    is_archived: bool,
}

pub async fn receipts(
    State(notary): State<Arc<Notary>>,
    Overseer(reader): Overseer,
    query: Fields,
) -> Result<Json<Receipts>> {
    let (db, tenant, limit) = (notary.database.connect().await?, reader.view.tenant, paging::limit(&query)?);
    let mut found = receipts::list(&db, tenant, &filter(&db, tenant, &query).await?, limit as i64 + 1).await?;
    let next = paging::cut(&mut found, limit, |last| last.number);
    let receipt = |listed: receipts::Listed| Receipt {
        outcome: outcome::of(&listed),
        number: listed.number,
        issued_at: listed.issued_at.to_string(),
        incident: listed.incident,
        digest: listed.digest,
        successor: listed.successor,
        witnesses: listed.witnesses,
        is_archived: listed.archived_at.is_some() && listed.archive_fault.is_none(),
        service: listed.service,
        title: listed.title,
    };
    Ok(Json(Receipts { receipts: found.into_iter().map(receipt).collect(), next, ignored: query.unknown(FILTERS) }))
}

#[derive(Serialize, JsonSchema)]
pub struct Actions {
    actions: Vec<Action>,
    /// What may have been run, and is on no list.
    not_covered: Vec<String>,
    /// The cursor for the rest.
    next: Option<i64>,
    /// The parameters that were not understood.
    ignored: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "ListedAction")]
struct Action {
    at: String,
    action: String,
    target: String,
    scope: BTreeMap<String, String>,
    means: Means,
    is_undo: bool,
    risk: Option<Risk>,
    proposed_by: Option<String>,
    approvals: Vec<Approval>,
    attested_by: Option<String>,
    outcome: Outcome,
    verdict: Option<Verdict>,
    incident: IncidentId,
    /// Null while it is being signed.
    receipt: Option<i32>,
}

pub async fn actions(
    State(notary): State<Arc<Notary>>,
    Overseer(reader): Overseer,
    query: Fields,
) -> Result<Json<Actions>> {
    let (db, tenant, limit) = (notary.database.connect().await?, reader.view.tenant, paging::limit(&query)?);
    let filter = filter(&db, tenant, &query).await?;
    let mut found = actions::list(&db, tenant, &filter, limit as i64 + 1, true).await?;
    let next = paging::cut(&mut found, limit, |last| last.place.id);
    let action = |actions::Listed { place, action }| Action {
        at: action.at.to_string(),
        action: action.what,
        target: action.target,
        scope: action.scope,
        means: action.means,
        is_undo: action.is_undo,
        risk: action.risk,
        proposed_by: action.proposed_by,
        approvals: action.approvals,
        attested_by: action.attested_by,
        outcome: action.outcome,
        verdict: action.verdict,
        incident: place.incident,
        receipt: place.receipt,
    };
    let (not_covered, ignored) = (actions::unlisted(&db, tenant, &filter).await?, query.unknown(FILTERS));
    Ok(Json(Actions { actions: found.into_iter().map(action).collect(), not_covered, next, ignored }))
}

pub async fn actions_csv(
    State(notary): State<Arc<Notary>>,
    Overseer(reader): Overseer,
    query: Fields,
) -> Result<Response> {
    let (db, tenant) = (notary.database.connect().await?, reader.view.tenant);
    let found = actions::list(&db, tenant, &filter(&db, tenant, &query).await?, MOST_ACTIONS + 1, true).await?;
    if found.len() as i64 > MOST_ACTIONS {
        return Err(Code::TooLarge.because(TOO_MANY));
    }
    Ok(respond::download("actions.csv", "text/csv; charset=utf-8", actions::csv(&found)))
}

/// The files of `audit export`, as one ZIP.
pub async fn export(State(notary): State<Arc<Notary>>, Overseer(reader): Overseer, query: Fields) -> Result<Response> {
    let (db, tenant) = (notary.database.connect().await?, reader.view.tenant);
    let is_full = reader.oversees && query.optional("redacted")? != Some(true);
    let edition = if is_full { Edition::Full } else { Edition::Redacted };
    let export = Export::plan(&db, tenant, &filter(&db, tenant, &query).await?, edition, MOST_RECEIPTS).await?;
    let (mut archive, mut size) = (Bundle::default(), 0);
    let keep = |name: &str, bytes: Vec<u8>| {
        size += bytes.len() as u64;
        archive.files.insert(format!("receipts/{name}"), bytes);
        if size > MAX_BYTES { Err(Code::TooLarge.because(TOO_MANY)) } else { Ok(()) }
    };
    export.ok_or_else(|| Code::TooLarge.because(TOO_MANY))?.write(&db, keep).await?;
    let name = if is_full { "receipts.zip" } else { "receipts-redacted.zip" };
    Ok(respond::download(name, "application/zip", archive.to_zip()))
}
