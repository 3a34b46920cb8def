//! Listing incidents, and the routes that carry tool calls, from a token or from a page.

use std::{collections::BTreeMap, sync::Arc};

use authority::{IncidentId, Severity};
use axum::{
    Json,
    extract::State,
    response::{IntoResponse, Response},
};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use crate::{
    Result,
    store::incident::{
        incidents,
        incidents::{Filter, Listed},
    },
    tools,
    tools::{Capabilities, Toolbox},
    web::{
        Fields, Path, RawBody,
        extract::KIB,
        guards::{Agent, Reader},
        respond,
    },
    workflow::Workflow,
};

pub const MAX_ARGUMENTS: usize = 64 * KIB;

#[derive(Serialize, JsonSchema)]
pub struct Incidents {
    incidents: Vec<Incident>,
    /// The cursor for the rest.
    next: Option<IncidentId>,
}

#[derive(Serialize, JsonSchema)]
struct Incident {
    id: IncidentId,
    title: String,
    service: String,
    alert: String,
    scope: BTreeMap<String, String>,
    severity: Severity,
    state: authority::State,
    firing_alerts: i64,
    stale_alerts: i64,
    opened_at: String,
}

impl From<Listed> for Incident {
    fn from(Listed { id, title, key, severity, state, opened_at, firing_alerts, stale_alerts, .. }: Listed) -> Self {
        let (service, alert, scope, opened_at) = (key.service, key.alert, key.scope.0, opened_at.to_string());
        Self { id, title, service, alert, scope, severity, state, firing_alerts, stale_alerts, opened_at }
    }
}

pub async fn list(
    State(workflow): State<Arc<Workflow>>,
    Reader { view, .. }: Reader,
    query: Fields,
) -> Result<Json<Incidents>> {
    let (limit, db) = (super::paging::limit(&query)?, workflow.database.connect().await?);
    let (service, services, after) = (query.get("service"), &view.reach.services, query.optional("cursor")?);
    if let Some(last) = after {
        view.incident(&db, last).await?;
    }
    let filter = Filter { service, services, after, ..Filter::default() };
    let found = incidents::list(&db, view.tenant, &filter, limit + 1, workflow.clock.now()).await?;
    let next = found.get(limit).map(|_| found[limit - 1].id);
    Ok(Json(Incidents { incidents: found.into_iter().take(limit).map(Incident::from).collect(), next }))
}

pub async fn capabilities(
    State(workflow): State<Arc<Workflow>>,
    Reader { view, .. }: Reader,
    Path(id): Path<IncidentId>,
) -> Result<Json<Capabilities>> {
    let db = workflow.database.connect().await?;
    Capabilities::load(&workflow, &db, &view.incident(&db, id).await?, &view).await.map(Json)
}

pub async fn call_tool(
    State(toolbox): State<Arc<Toolbox>>,
    Agent(agent): Agent,
    Path((id, name)): Path<(IncidentId, String)>,
    body: RawBody,
) -> Result<Response> {
    let reply = tools::call(&toolbox, &agent, id, &name, body.json(MAX_ARGUMENTS).await?).await?;
    Ok(match &reply.outcome {
        Ok(_) => Json(reply.to_json()).into_response(),
        Err(error) => respond::refusal(error, reply.to_json()),
    })
}

pub async fn call_list(
    State(workflow): State<Arc<Workflow>>,
    Agent(agent): Agent,
    body: RawBody,
) -> Result<Json<Value>> {
    tools::list::call(&workflow, &agent, body.json(MAX_ARGUMENTS).await?).await.map(Json)
}
