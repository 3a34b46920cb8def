//! The memory library, in every state of review. Agents have tools for it instead, which give only what is certified.

use std::sync::Arc;

use authority::{
    IncidentId, MemoryId, Timestamp,
    memory::{Lifecycle, Outcome},
};
use axum::{Json, extract::State};
use schemars::JsonSchema;
use serde::Serialize;

use super::paging;
use crate::{
    Result,
    model::clock,
    store::memory::{
        memories,
        memories::{Filter, MemoryRecord},
    },
    web::{Fields, Path, guards::Overseer, views::rulings_of},
    workflow::Workflow,
};

pub const FILTERS: &[&str] = &["state", "service", "q", "from", "to", "limit", "cursor"];

#[derive(Serialize, JsonSchema)]
pub struct Memories {
    memories: Vec<ListedMemory>,
    /// The cursor for the rest.
    next: Option<usize>,
    /// The parameters that were not understood.
    ignored: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
struct ListedMemory {
    id: MemoryId,
    title: String,
    state: Lifecycle,
    outcome: Outcome,
    services: Vec<String>,
    alert: Option<String>,
    /// When it was measured, or the date that its document gives.
    known_at: String,
    /// The versions that it is certified for.
    versions: Option<String>,
    expires_at: Option<String>,
    incident: Option<IncidentId>,
    /// What was done. Null for a document.
    fix: Option<String>,
    /// What a person did, where no request did it.
    steps: Option<String>,
    /// A document's name.
    file: Option<String>,
    /// The memory whose fix it repeated.
    reuses: Option<MemoryId>,
    superseded_by: Option<MemoryId>,
}

impl From<MemoryRecord> for ListedMemory {
    fn from(record: MemoryRecord) -> Self {
        Self {
            id: record.id(),
            state: record.state(),
            outcome: record.memory.outcome,
            services: record.services().cloned().collect(),
            known_at: record.known_at.to_string(),
            expires_at: record.memory.expires_at.as_ref().map(Timestamp::to_string),
            fix: record.recipe().map(|recipe| format!("{recipe} on {}", recipe.targets())),
            steps: record.recipe().and_then(|recipe| recipe.steps.clone()),
            file: record.document.map(|document| document.name),
            versions: record.memory.versions,
            title: record.title,
            alert: record.alert,
            incident: record.incident,
            reuses: record.reuses,
            superseded_by: record.superseded_by,
        }
    }
}

pub async fn list(
    State(workflow): State<Arc<Workflow>>,
    Overseer(reader): Overseer,
    query: Fields,
) -> Result<Json<Memories>> {
    let filter = Filter {
        state: query.optional("state")?,
        service: query.get("service"),
        text: query.get("q"),
        from: query.get("from").map(clock::parse).transpose()?,
        before: query.get("to").map(clock::parse_end).transpose()?,
        ..Filter::default()
    };
    let (db, skip, limit) = (workflow.database.connect().await?, paging::offset(&query)?, paging::limit(&query)?);
    let mut found = memories::list(&db, reader.view.tenant, &filter, skip, limit + 1).await?;
    let next = paging::cut(&mut found, limit, |_| skip + limit);
    Ok(Json(Memories { memories: found.into_iter().map(Into::into).collect(), next, ignored: query.unknown(FILTERS) }))
}

#[derive(Serialize, JsonSchema)]
pub struct MemoryDetail {
    #[serde(flatten)]
    listed: ListedMemory,
    /// A document's own.
    text: Option<String>,
    /// Oldest first.
    rulings: Vec<ListedRuling>,
    /// The later attempts that repeated its fix.
    reused_in: Vec<ListedMemory>,
}

#[derive(Serialize, JsonSchema)]
struct ListedRuling {
    at: String,
    text: String,
}

pub async fn show(
    State(workflow): State<Arc<Workflow>>,
    Overseer(reader): Overseer,
    Path(id): Path<MemoryId>,
) -> Result<Json<MemoryDetail>> {
    let (db, tenant) = (workflow.database.connect().await?, reader.view.tenant);
    let record = memories::get(&db, tenant, id).await?;
    let rulings = rulings_of(&db, &record).await?.into_iter();
    Ok(Json(MemoryDetail {
        text: match record.document {
            Some(_) => retrieval::decode(&memories::file(&db, tenant, id).await?).ok(),
            None => None,
        },
        rulings: rulings.map(|told| ListedRuling { at: told.at.to_string(), text: told.sentence }).collect(),
        reused_in: memories::reuses_of(&db, tenant, &[id]).await?.into_iter().map(Into::into).collect(),
        listed: record.into(),
    }))
}
