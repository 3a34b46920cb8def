//! MCP over streamable HTTP. No server remembers a session, so any of them can take any request.

mod changes;
mod handler;
mod prompts;

use std::sync::Arc;

use authority::IncidentId;
use axum::{
    Extension,
    body::Body,
    extract::State,
    http::{HeaderMap, Request, request::Parts},
    response::{IntoResponse, Response},
};
use rmcp::transport::streamable_http_server::{
    StreamableHttpServerConfig, StreamableHttpService, session::never::NeverSessionManager,
};
use serde::Deserialize;

use self::handler::Handler;
use super::{Path, RawBody, api::tools::MAX_ARGUMENTS, guards::McpAgent};
use crate::{Result, model::random, tools::Toolbox};

const SESSION: &str = "mcp-session-id";

/// Which tools an address lists. Either way, each call is checked against what is on offer at that moment.
#[derive(Clone, Copy, PartialEq)]
pub enum Listing {
    /// Those on offer now. The client is told when that changes.
    OnOffer,
    /// All that the token's scope allows, for a client that lists tools only once.
    Fixed,
}

/// Empty at `/mcp`, which serves every incident.
#[derive(Deserialize)]
pub struct Endpoint {
    id: Option<IncidentId>,
}

#[derive(Deserialize)]
struct Message<'a> {
    method: &'a str,
}

pub async fn receive(
    State(toolbox): State<Arc<Toolbox>>,
    McpAgent(agent): McpAgent,
    Path(Endpoint { id }): Path<Endpoint>,
    Extension(listing): Extension<Listing>,
    parts: Parts,
    body: RawBody,
) -> Result<Response> {
    let (handler, body) = (Handler::new(toolbox, agent, id, listing).await?, body.bytes(MAX_ARGUMENTS).await?);
    // Some clients listen only if they have a session. Its id notes which tools they began with.
    let session = match serde_json::from_slice(&body) {
        Ok(Message { method: "initialize" }) if listing == Listing::OnOffer => {
            Some([(SESSION, format!("{}.{}", random::secret(), changes::version(&handler.offered().await?)))])
        }
        _ => None,
    };
    // The token is what lets a request in, under whatever host name a proxy passes on.
    let config = StreamableHttpServerConfig::default().disable_allowed_hosts().with_legacy_session_mode(false);
    let config = config.with_json_response(true);
    let service =
        StreamableHttpService::new(move || Ok(handler.clone()), Arc::new(NeverSessionManager::default()), config);
    Ok((session, service.handle(Request::from_parts(parts, Body::from(body))).await).into_response())
}

/// Where a client of a protocol version before 2026-07-28 hears that the tools have changed.
pub async fn listen(
    State(toolbox): State<Arc<Toolbox>>,
    McpAgent(agent): McpAgent,
    Path(Endpoint { id }): Path<Endpoint>,
    headers: HeaderMap,
) -> Result<impl IntoResponse> {
    let last_word = ["last-event-id", SESSION].into_iter().find_map(|name| headers.get(name)?.to_str().ok());
    let known = last_word.and_then(|word| word.rsplit('.').next()).map(String::from);
    let handler = Handler::new(toolbox, agent, id, Listing::OnOffer).await?;
    Ok(changes::Watcher::new(handler, known).await?.into_events())
}
