//! The catalogue that a pipeline has submitted: its difference from the one in force, and signing or discarding it.

use std::sync::Arc;

use askama::Template;
use axum::{extract::State, response::Html};

use crate::{
    Result,
    catalog::{Catalog, Difference},
    model::text,
    store::tenant::{catalogs, tenants},
    web::{
        Answer, Fields,
        guards::Administrator,
        views::{Page, render},
    },
    workflow::{
        Workflow,
        submission::{Step, Submission},
        tenant::{
            cataloguing,
            cataloguing::{Seen, Waiting, digest},
        },
    },
};

#[derive(Template)]
#[template(path = "catalog.html")]
struct Review {
    page: Page,
    in_force: Arc<Catalog>,
    waiting: Option<Waiting>,
    differences: Vec<Difference>,
}

pub async fn show(State(workflow): State<Arc<Workflow>>, administrator: Administrator) -> Result<Html<String>> {
    let (db, tenant) = (workflow.database.connect().await?, administrator.who.tenant);
    let (in_force, waiting) = (workflow.catalog(&db, tenant).await?, cataloguing::waiting(&db, tenant).await?);
    render(&Review {
        page: Page::new(&workflow, &administrator.visitor, "/tokens", "Catalogue"),
        differences: waiting.as_ref().map(|waiting| waiting.catalog.differences_from(&in_force)).unwrap_or_default(),
        in_force,
        waiting,
    })
}

fn seen(form: &Fields) -> Result<Seen> {
    Ok(Seen { in_force: form.required("in_force")?, submitted: form.required("submitted")? })
}

pub async fn sign(State(workflow): State<Arc<Workflow>>, administrator: Administrator, form: Fields) -> Result<Answer> {
    let submission = Submission { notice: Some("The catalogue is in force.".into()), ..Submission::then("/catalog") };
    administrator.submit(&workflow, submission.with(Step::Catalog(seen(&form)?))).await
}

/// It needs no statement: nothing in force changes, and the pipeline can submit it again.
pub async fn discard(
    State(workflow): State<Arc<Workflow>>,
    administrator: Administrator,
    form: Fields,
) -> Result<Answer> {
    let (tx, tenant) = (workflow.database.begin().await?, administrator.who.tenant);
    tenants::lock_head(&tx, tenant).await?;
    seen(&form)?.waiting(&workflow, &tx, tenant).await?;
    catalogs::discard_submitted(&tx, tenant).await?;
    tx.commit().await.map(|()| Answer::saying("/catalog", "Discarded."))
}
