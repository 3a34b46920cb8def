//! The routes that carry tool calls, from a token or from a page.

use std::sync::Arc;

use authority::IncidentId;
use axum::{
    Json,
    extract::State,
    response::{IntoResponse, Response},
};
use serde_json::Value;

use crate::{
    Result, tools,
    tools::{Capabilities, Toolbox},
    web::{
        Path, RawBody,
        extract::KIB,
        guards::{Agent, Reader},
        respond,
    },
    workflow::Workflow,
};

pub const MAX_ARGUMENTS: usize = 64 * KIB;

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
