//! Mutes: alerts that open nothing for a while.

use std::time::Duration;

use askama::Template;
use authority::roster::Change;
use axum::{extract::State, response::Html};

use super::MAX_REASON;
use crate::{
    App, Code, Result,
    alert::MAX_NAME,
    store::mutes::{self, Mute},
    web::{
        Answer, Fields,
        guards::{Operator, Visitor},
        views::{Page, render},
    },
    workflow::orders::{Order, Orders},
};

const LONGEST_HOURS: u32 = 30 * 24;

#[derive(Template)]
#[template(path = "mutes.html")]
struct Mutes<'a> {
    page: Page,
    mutes: Vec<Mute>,
    service: &'a str,
    alert: &'a str,
}

pub async fn list(State(app): State<App>, visitor: Visitor, query: Fields) -> Result<Html<String>> {
    let mutes = mutes::active(&app.database.connect().await?, visitor.person.tenant, app.clock.now()).await?;
    let (service, alert) = (query.get("service").unwrap_or_default(), query.get("alert").unwrap_or_default());
    render(&Mutes { page: Page::new(&app, &visitor, "/incidents", "Mutes"), mutes, service, alert })
}

/// With no hours, it lifts the mute.
pub async fn set(State(app): State<App>, operator: Operator, form: Fields) -> Result<Answer> {
    let hours: u32 = form.required("hours")?;
    Code::Invalid.unless(
        hours <= LONGEST_HOURS,
        "A mute lasts at most 30 days. For longer, add an ignore rule to the settings.",
    )?;
    let mut orders = Orders::then("/mutes");
    let change = Change::AlertsMuted {
        service: form.required_text("service", MAX_NAME)?.into(),
        alert: orders.texts.seal(form.text("alert", MAX_NAME)?),
        reason: orders.texts.seal(form.required_text("reason", MAX_REASON)?),
        until: app.clock.now() + Duration::from_secs(3_600) * hours,
    };
    operator.submit(&app, orders.with(Order::Tenant(change))).await
}
