//! Alerts and changes from outside. A 2xx means that they are stored.

use std::sync::Arc;

use authority::tenant::TokenScope;
use axum::{
    Extension, Json,
    extract::State,
    http::{HeaderMap, StatusCode},
};
use serde_json::{Value, json};

use crate::{
    Code, Result, identity,
    integrations::alerts::{AlertSource, MAX_GROUP, pagerduty, wire},
    model::random,
    store::{
        investigation::{change_events, change_events::ChangeEvent},
        tenant::tokens::Token,
    },
    web::{
        extract::{RawBody, parse_json},
        guards::{Limits, Sender},
    },
    workflow::{Workflow, incident::intake, tenant::token_warnings},
};

pub fn path(source: &dyn AlertSource) -> String {
    format!("/api/v1/intake/{}", source.name())
}

pub async fn webhook(
    State(workflow): State<Arc<Workflow>>,
    Extension(source): Extension<&'static dyn AlertSource>,
    Sender(token): Sender,
    Extension(limits): Extension<Limits>,
    headers: HeaderMap,
    body: RawBody,
) -> Result<Json<Value>> {
    // A sender that stalls holds only the bytes that it has sent, and no place.
    let mut held = limits.hold_alerts();
    let body = body.bytes_with(MAX_GROUP, |size| held.more(size)).await?;
    let place = limits.admit_alerts().await?;
    if let Err(refusal) = source.check_signature(&workflow.settings.intake, &headers, &body, workflow.clock.now()) {
        token_warnings::report_refusal(&workflow, &token, true, &refusal).await;
        return Err(refusal);
    }
    let tenant = token.tenant;

    // A large group takes a while to read, and must not hold up the requests that share its thread.
    let reader = workflow.clone();
    let read = tokio::task::spawn_blocking(move || source.read(&body, &reader.settings.intake, &reader.redactor));
    let group = read.await.map_err(anyhow::Error::from)??;
    if group.unreadable > 0 {
        tracing::warn!(%tenant, count = group.unreadable, "some alerts had no labels or an unknown status, and were \
            passed over");
    }
    let answer = json!({"received": group.signals.len(), "unreadable": group.unreadable});
    // A sender that gives up on a large group would otherwise undo the work, each time that it tried.
    let stored = tokio::spawn(async move { (intake::receive(&workflow, tenant, group.signals).await, place) });
    stored.await.map_err(anyhow::Error::from)?.0?;
    Ok(Json(answer))
}

pub async fn pagerduty(
    State(workflow): State<Arc<Workflow>>,
    Extension(limits): Extension<Limits>,
    body: RawBody,
) -> Result<(StatusCode, Json<Value>)> {
    let (token, body) = routed(&workflow, body).await?;
    let fresh_key = hex::encode(random::bytes::<16>());
    let event = pagerduty::read(body, &token.name, &workflow.settings.intake, &workflow.redactor, fresh_key)?;
    let _place = limits.admit_alerts().await?;
    intake::receive(&workflow, token.tenant, event.signal.into_iter().collect()).await?;
    Ok((
        StatusCode::ACCEPTED,
        Json(json!({"status": "success", "message": "Event processed", "dedup_key": event.dedup_key})),
    ))
}

pub async fn pagerduty_change(
    State(workflow): State<Arc<Workflow>>,
    body: RawBody,
) -> Result<(StatusCode, Json<Value>)> {
    let (token, body) = routed(&workflow, body).await?;
    let pagerduty::Change { service, place, summary, link, at } =
        pagerduty::read_change(body, &workflow.settings.intake, &workflow.redactor)?;
    let at = at.unwrap_or(workflow.clock.now());
    let change = ChangeEvent { service: service.value, scope: place.scope, summary, link, at, incident: None };
    change_events::add(&workflow.database.connect().await?, token.tenant, &change, None).await?;
    Ok((StatusCode::ACCEPTED, Json(json!({"status": "success", "message": "Change event processed"}))))
}

async fn routed(workflow: &Workflow, body: RawBody) -> Result<(Token, Value)> {
    let body: Value = parse_json(wire::mended(&body.bytes(pagerduty::MAX_EVENT).await?).as_bytes())?;
    let key = body["routing_key"]
        .as_str()
        .ok_or_else(|| Code::Unauthenticated.because("Send an intake token as the routing_key."))?;
    let token = identity::token(workflow, random::hash(key.trim()), &[TokenScope::Intake]).await?;
    Ok((token, body))
}
