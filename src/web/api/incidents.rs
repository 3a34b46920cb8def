//! Listing incidents, and the route that carries every tool call, from a token or from the room.

use authority::{Capabilities, IncidentId};
use axum::{
    Json,
    extract::State,
    response::{IntoResponse, Response},
};
use serde_json::{Value, json};

use crate::{
    App, Code, Result,
    store::incidents::{self, Filter, Listed},
    tools,
    web::{
        Fields, Path, RawBody,
        extract::KIB,
        guards::{Agent, Reader},
        respond,
    },
    workflow::{offer, within_scope},
};

const MAX_ARGUMENTS: usize = 64 * KIB;
const DEFAULT_LIMIT: usize = 50;
const MAX_LIMIT: usize = 200;

/// A larger limit than is served is no error: `next` leads to the rest.
pub async fn list(State(app): State<App>, reader: Reader, query: Fields) -> Result<Json<Value>> {
    let limit = query.optional("limit")?.unwrap_or(DEFAULT_LIMIT).min(MAX_LIMIT);
    Code::Invalid.unless(limit > 0, format!("limit must be 1 to {MAX_LIMIT}."))?;
    let filter = Filter { service: query.get("service"), after: query.optional("cursor")?, ..Filter::default() };
    if let Some(last) = filter.after {
        incidents::get(&app.database.connect().await?, reader.tenant, last).await?;
    }
    let found =
        incidents::list(&app.database.connect().await?, reader.tenant, &filter, limit + 1, app.clock.now()).await?;

    let next = found.get(limit).map(|_| found[limit - 1].id);
    let shown =
        |Listed { id, title, signature, severity, state, opened_at, firing_alerts, stale_alerts, .. }: &Listed| {
            json!({
                "id": id, "title": title, "service": signature.service, "alert": signature.alert,
                "scope": signature.scope,
                "severity": severity, "state": state, "firing_alerts": firing_alerts, "stale_alerts": stale_alerts,
                "opened_at": opened_at.to_string(),
            })
        };
    Ok(Json(json!({"incidents": found.iter().take(limit).map(shown).collect::<Vec<_>>(), "next": next})))
}

pub async fn capabilities(
    State(app): State<App>,
    reader: Reader,
    Path(id): Path<IncidentId>,
) -> Result<Json<Capabilities>> {
    let db = app.database.connect().await?;
    let offer = offer(&db, &incidents::get(&db, reader.tenant, id).await?, app.clock.now()).await?;
    Ok(Json(within_scope(offer, reader.only_communicates())))
}

pub async fn call_tool(
    State(app): State<App>,
    Agent(agent): Agent,
    Path((id, name)): Path<(IncidentId, String)>,
    body: RawBody,
) -> Result<Response> {
    let reply = tools::call(&app, &agent, id, &name, &body.json(MAX_ARGUMENTS).await?).await?;
    Ok(match &reply.outcome {
        Ok(_) => Json(reply.to_json()).into_response(),
        Err(error) => respond::refusal(error, reply.to_json()),
    })
}
