//! Mutes: alerts that open nothing for a while.

use std::{sync::Arc, time::Duration};

use askama::Template;
use authority::{Scope, tenant::Change};
use axum::{extract::State, response::Html};

use super::MAX_REASON;
use crate::{
    Code, Result,
    model::alert::MAX_NAME,
    redaction::Redacted,
    store::tenant::{mutes, mutes::Mute},
    web::{
        Answer, Fields,
        extract::Breadth,
        guards::{Operator, Visitor},
        views::{Page, render},
    },
    workflow::{
        Workflow,
        submission::{Step, Submission},
    },
};

const LONGEST_HOURS: u32 = 30 * 24;

#[derive(Template)]
#[template(path = "mutes.html")]
struct Mutes<'a> {
    page: Page,
    mutes: Vec<Mute>,
    service: &'a str,
    alert: &'a str,
    /// Where the form starts: the scope of the room that led here, and no other.
    scope: Scope,
}

pub async fn list(State(workflow): State<Arc<Workflow>>, visitor: Visitor, query: Fields) -> Result<Html<String>> {
    let mutes = mutes::active(&workflow.database.connect().await?, visitor.person.tenant, workflow.clock.now()).await?;
    let (service, alert) = (query.get("service").unwrap_or_default(), query.get("alert").unwrap_or_default());
    render(&Mutes {
        page: Page::new(&workflow, &visitor, "/incidents", "Mutes"),
        mutes,
        service,
        alert,
        scope: query.scope(&workflow.redactor, Breadth::Exact)?,
    })
}

/// With no hours, it lifts the mute.
pub async fn set(State(workflow): State<Arc<Workflow>>, operator: Operator, form: Fields) -> Result<Answer> {
    let hours: u32 = form.required("hours")?;
    Code::Invalid.unless(
        hours <= LONGEST_HOURS,
        "A mute lasts at most 30 days. For longer, add an ignore rule to the settings.",
    )?;
    let scope = serde_json::to_string(&form.scope(&workflow.redactor, Breadth::Exact)?)?;
    let mut submission = Submission::then("/mutes");
    let change = Change::AlertsMuted {
        service: workflow.redact(form.required_text("service", MAX_NAME)?).into(),
        alert: submission.texts.seal(workflow.redact(form.text("alert", MAX_NAME)?)),
        scope: Some(submission.texts.seal(Redacted::exact(scope))),
        reason: submission.texts.seal(workflow.redact(form.required_text("reason", MAX_REASON)?)),
        until: workflow.clock.now() + Duration::from_secs(3_600) * hours,
    };
    operator.submit(&workflow, submission.with(Step::Tenant(change))).await
}
