//! The record: receipts with their witnesses, and every action of a period.

use std::sync::Arc;

use askama::Template;
use axum::{extract::State, response::Html};

use super::ROWS_A_PAGE;
use crate::{
    Result,
    model::text,
    receipts::{Notary, actions, outcome, witnessing::Status},
    store::{
        jobs, receipts,
        receipts::{Listed, archived, archived::Fault},
        tenant::{people, people::Person},
    },
    web::{
        Fields,
        api::{audit, paging},
        guards::Visitor,
        views::{Page, render, words::Worded},
    },
    workflow::{
        Workflow,
        tenant::{archive_faults, witnessed::AFTER_A_FORK},
    },
};

#[derive(Template)]
#[template(path = "record/receipts.html")]
struct Receipts<'a> {
    page: Page,
    query: &'a Fields,
    people: Vec<Person>,
    receipts: Vec<Listed>,
    older: Option<String>,
    unsigned: i64,
    log: Status,
}

#[derive(Template)]
#[template(path = "record/actions.html")]
struct Actions<'a> {
    page: Page,
    query: &'a Fields,
    people: Vec<Person>,
    actions: Vec<actions::Listed>,
    older: Option<String>,
    not_covered: Vec<String>,
}

pub async fn list(
    State(workflow): State<Arc<Workflow>>,
    State(notary): State<Arc<Notary>>,
    visitor: Visitor,
    query: Fields,
) -> Result<Html<String>> {
    let tenant = visitor.person.tenant;
    let filter = audit::filter(&workflow.database.connect().await?, tenant, &query).await?;
    let list =
        async || receipts::list(&workflow.database.connect().await?, tenant, &filter, ROWS_A_PAGE as i64 + 1).await;
    // Files are quick to read, so the page says how they are now. A bucket is left to the daily recheck.
    if workflow.settings.archive.s3.is_none() {
        let numbers: Vec<_> = list().await?.iter().map(|receipt| receipt.number).collect();
        let copies = archived::of(&workflow.database.connect().await?, tenant, &numbers).await?;
        if let Err(error) = archive_faults::look_for(&workflow, &notary, &copies).await {
            tracing::warn!("rechecking the archive failed: {}", error.in_full());
        }
    }
    let mut receipts = list().await?;
    let db = workflow.database.connect().await?;
    render(&Receipts {
        page: Page::new(&workflow, &visitor, "/receipts", "Receipts"),
        query: &query,
        people: people::all(&db, tenant).await?,
        older: paging::cut(&mut receipts, ROWS_A_PAGE, |last| query.link_with("cursor", last.number)),
        receipts,
        unsigned: jobs::unsigned(&db, tenant, workflow.clock.now()).await?,
        log: Status::of(&workflow.settings, &db, tenant).await?,
    })
}

pub async fn actions(State(workflow): State<Arc<Workflow>>, visitor: Visitor, query: Fields) -> Result<Html<String>> {
    let (db, tenant) = (workflow.database.connect().await?, visitor.person.tenant);
    let filter = audit::filter(&db, tenant, &query).await?;
    let mut actions = actions::list(&db, tenant, &filter, ROWS_A_PAGE as i64 + 1, true).await?;
    render(&Actions {
        page: Page::new(&workflow, &visitor, "/receipts", "Actions"),
        query: &query,
        people: people::all(&db, tenant).await?,
        older: paging::cut(&mut actions, ROWS_A_PAGE, |last| query.link_with("cursor", last.place.id)),
        actions,
        not_covered: actions::unlisted(&db, tenant, &filter).await?,
    })
}
