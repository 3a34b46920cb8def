//! What the outbox could not do: notices that did not arrive, receipts not yet signed or archived.

use std::sync::Arc;

use askama::Template;
use axum::{extract::State, response::Html};
use serde::Deserialize;

use super::ROWS_A_PAGE;
use crate::{
    Code, Result,
    db::{Db, Tx},
    store::{
        jobs,
        jobs::{Notify, Queued},
    },
    web::{
        Answer, Fields, Path,
        guards::{Operator, Visitor},
        views::{Page, Pager, render},
    },
    workflow::{Workflow, incident::notices},
};

#[derive(Template)]
#[template(path = "deliveries.html")]
struct Deliveries<'a> {
    page: Page,
    /// Each with whether it is out of date.
    jobs: Vec<(Queued, bool)>,
    pager: Pager<'a>,
}

async fn is_stale(db: &Db, queued: &Queued) -> Result<bool> {
    match Notify::deserialize(&queued.job) {
        Ok(job) => notices::is_stale(db, queued.tenant, &job.notice, queued.queued_at).await,
        Err(_) => Ok(false),
    }
}

pub async fn list(State(workflow): State<Arc<Workflow>>, visitor: Visitor, query: Fields) -> Result<Html<String>> {
    let (db, mut pager, mut jobs) = (workflow.database.connect().await?, Pager::new(&query, ROWS_A_PAGE)?, Vec::new());
    for queued in
        pager.cut(jobs::troubled(&db, visitor.person.tenant, pager.search(), pager.skip, pager.limit()).await?)
    {
        let is_stale = is_stale(&db, &queued).await?;
        jobs.push((queued, is_stale));
    }
    render(&Deliveries { page: Page::new(&workflow, &visitor, "/incidents", "Deliveries"), jobs, pager })
}

async fn lock(workflow: &Workflow, operator: &Operator, job: i64) -> Result<(Tx, Queued)> {
    let tx = workflow.database.begin().await?;
    let queued = jobs::lock_troubled(&tx, operator.who.tenant, job).await?;
    Ok((tx, queued.ok_or_else(|| Code::NotFound.because("That has been delivered or dismissed meanwhile."))?))
}

/// It needs no statement: it only brings forward what is owed already.
pub async fn retry(State(workflow): State<Arc<Workflow>>, operator: Operator, Path(job): Path<i64>) -> Result<Answer> {
    let (tx, queued) = lock(&workflow, &operator, job).await?;
    Code::Conflict.unless(!is_stale(&tx, &queued).await?, "That is out of date, and would mislead. Dismiss it.")?;
    if queued.is_running {
        return Ok(Answer::saying("/deliveries", "It is being sent now."));
    }
    jobs::retry_now(&tx, &queued, workflow.clock.now()).await?;
    tx.commit().await.map(|()| Answer::saying("/deliveries", "Trying again."))
}

/// A click could be an agent's, so it cannot stop a message that is still news and is still being tried.
pub async fn dismiss(
    State(workflow): State<Arc<Workflow>>,
    operator: Operator,
    Path(job): Path<i64>,
) -> Result<Answer> {
    let (tx, queued) = lock(&workflow, &operator, job).await?;
    Code::Conflict.unless(queued.is_a_message(), "Only a notice can be dismissed. This is owed until it is done.")?;
    let is_over = queued.due_at.is_none() || is_stale(&tx, &queued).await?;
    Code::Conflict
        .unless(is_over, "This is still news, and is still being tried. It can be dismissed once it is given up on.")?;
    jobs::finish(&tx, &queued).await?;
    tx.commit().await.map(|()| Answer::saying("/deliveries", "Dismissed."))
}
