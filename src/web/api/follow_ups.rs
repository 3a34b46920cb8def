//! The list of follow-ups.

use std::sync::Arc;

use authority::TenantId;
use axum::{Json, extract::State};
use schemars::JsonSchema;
use serde::Serialize;

use super::paging;
use crate::{
    Result,
    db::Db,
    model::{clock, follow_up::FollowUp},
    store::afterwards::{follow_ups, follow_ups::Filter},
    web::{Fields, guards::Overseer, selection},
    workflow::Workflow,
};

pub const FILTERS: &[&str] = &["state", "owner", "incident", "service", "q", "due_by", "limit", "cursor"];

pub async fn filter<'a>(db: &Db, tenant: TenantId, query: &'a Fields) -> Result<Filter<'a>> {
    Ok(Filter {
        state: query.optional("state")?,
        owner: selection::person(db, tenant, query.get("owner")).await?,
        incident: query.optional("incident")?,
        service: query.get("service"),
        text: query.get("q"),
        due_by: query.get("due_by").map(clock::parse_date).transpose()?,
        ..Filter::default()
    })
}

#[derive(Serialize, JsonSchema)]
pub struct FollowUps {
    follow_ups: Vec<FollowUp>,
    /// The cursor for the rest.
    next: Option<usize>,
    /// The parameters that were not understood.
    ignored: Vec<String>,
}

pub async fn list(
    State(workflow): State<Arc<Workflow>>,
    Overseer(reader): Overseer,
    query: Fields,
) -> Result<Json<FollowUps>> {
    let (db, tenant) = (workflow.database.connect().await?, reader.view.tenant);
    let (skip, limit) = (paging::offset(&query)?, paging::limit(&query)?);
    let mut follow_ups = follow_ups::list(&db, tenant, &filter(&db, tenant, &query).await?, skip, limit + 1).await?;
    let next = paging::cut(&mut follow_ups, limit, |_| skip + limit);
    Ok(Json(FollowUps { follow_ups, next, ignored: query.unknown(FILTERS) }))
}
