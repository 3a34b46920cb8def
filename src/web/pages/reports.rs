//! The timeline, and the papers that are made from it. Countersign submits neither anywhere.

use std::sync::Arc;

use askama::Template;
use authority::{IncidentId, Timestamp};
use axum::{
    extract::State,
    response::{Html, Response},
};

use crate::{
    Result,
    model::clock,
    web::{
        Fields, Path,
        guards::{Overseer, Visitor},
        respond,
        views::{Dossier, Page, render, words::Worded},
    },
    workflow::Workflow,
};

const MARKDOWN: &str = "text/markdown; charset=utf-8";

#[derive(Template)]
#[template(path = "reports/timeline.html")]
struct Timeline {
    page: Page,
    dossier: Dossier,
    until: Option<Timestamp>,
}

pub async fn show_timeline(
    State(workflow): State<Arc<Workflow>>,
    visitor: Visitor,
    Path(id): Path<IncidentId>,
    query: Fields,
) -> Result<Html<String>> {
    let (db, until) = (workflow.database.connect().await?, query.get("at").map(clock::parse).transpose()?);
    let dossier = Dossier::load(&workflow, &db, visitor.person.tenant, id, until.unwrap_or(Timestamp::MAX)).await?;
    render(&Timeline {
        page: Page::new(&workflow, &visitor, "/incidents", &format!("Timeline · {}", dossier.record.title)),
        dossier,
        until,
    })
}

pub async fn postmortem(
    State(workflow): State<Arc<Workflow>>,
    Overseer(reader): Overseer,
    Path(id): Path<IncidentId>,
) -> Result<Response> {
    let db = workflow.database.connect().await?;
    let text = Dossier::load(&workflow, &db, reader.view.tenant, id, Timestamp::MAX).await?.postmortem(&db).await?;
    Ok(respond::download(&format!("postmortem-{id}.md"), MARKDOWN, text.into()))
}

pub async fn change_record(
    State(workflow): State<Arc<Workflow>>,
    Overseer(reader): Overseer,
    Path(id): Path<IncidentId>,
) -> Result<Response> {
    let db = workflow.database.connect().await?;
    let text = Dossier::load(&workflow, &db, reader.view.tenant, id, Timestamp::MAX).await?.change_record()?;
    Ok(respond::download(&format!("change-record-{id}.md"), MARKDOWN, text.into()))
}
