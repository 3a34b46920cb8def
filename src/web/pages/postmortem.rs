//! The page for afterwards: the postmortem, its follow-ups, and what the catalogue could learn.

use std::sync::Arc;

use askama::Template;
use authority::{IncidentId, Timestamp};
use axum::{extract::State, response::Html};

use super::follow_ups::owners;
use crate::{
    Code, Result,
    memory::import,
    store::{
        afterwards::{postmortems, postmortems::Postmortem},
        memory::memories::MemoryRecord,
        tenant::people::Person,
    },
    web::{
        Answer, Fields, Path, RawBody,
        extract::KIB,
        guards::{Operator, Visitor},
        views::{Dossier, Page, render, words::Worded},
    },
    workflow::{
        Workflow,
        afterwards::{
            findings,
            findings::Finding,
            postmortems::{Editor, MAX_CHARACTERS, as_document, save, signed_off},
        },
        gate::{Bill, Pass},
        submission::{Step, Submission},
    },
};

/// The longest text, in any script, as a form encodes it.
const MAX_BODY: usize = 12 * MAX_CHARACTERS + KIB;

#[derive(Template)]
#[template(path = "afterwards/postmortem.html")]
struct Afterwards {
    page: Page,
    dossier: Dossier,
    saved: Option<Postmortem>,
    text: String,
    /// What the saved text became, if it has been signed off.
    memory: Option<MemoryRecord>,
    owners: Vec<Person>,
    findings: Vec<Finding>,
}

pub async fn show(
    State(workflow): State<Arc<Workflow>>,
    visitor: Visitor,
    Path(id): Path<IncidentId>,
) -> Result<Html<String>> {
    let (db, tenant) = (workflow.database.connect().await?, visitor.person.tenant);
    let dossier = Dossier::load(&workflow, &db, tenant, id, Timestamp::MAX).await?;
    let saved = postmortems::get(&db, tenant, id).await?;
    let (text, memory) = match &saved {
        Some(saved) => (saved.text.clone(), signed_off(&workflow, &db, &dossier.record, &saved.text).await?),
        None => (dossier.draft(true)?, None),
    };
    render(&Afterwards {
        page: Page::new(&workflow, &visitor, "/incidents", &format!("Postmortem · {}", dossier.record.title)),
        findings: findings::of(&workflow, &db, &dossier.record, &dossier.history).await?,
        owners: owners(&db, tenant).await?,
        dossier,
        saved,
        text,
        memory,
    })
}

/// The text is saved first, so that a signature which is not given loses nothing.
pub async fn edit(
    State(workflow): State<Arc<Workflow>>,
    operator: Operator,
    Path(id): Path<IncidentId>,
    body: RawBody,
) -> Result<Answer> {
    let (form, next) = (Fields::decode(&body.bytes(MAX_BODY).await?), format!("/incidents/{id}/postmortem"));
    let pass = Pass::for_people(&workflow, &operator.who, id, "postmortem").await?;
    let (text, record) = (workflow.redact(form.required_text("text", MAX_CHARACTERS)?), pass.record.clone());
    let editor = Editor { id: form.text("editor", 100)?, seen: form.required("revision")? };
    save(&pass.locked(), &operator.who, &editor, &text).await?;
    pass.leave(Bill::default()).await?;
    if form.get("sign").is_none() {
        return Ok(Answer::saying(next, "Saved."));
    }

    Code::Conflict.unless(record.incident.settled, "It is saved. Sign it off once the incident is over.")?;
    let db = workflow.database.connect().await?;
    let Some(document) = as_document(&workflow, &record, &text)?.if_new(&db, record.tenant()).await? else {
        return Ok(Answer::saying(next, "This text has been signed off already."));
    };
    let warning = import::lonely_warning(&db, record.tenant(), operator.visitor.person.id).await?;
    drop(db);
    let notice = format!("Signed off. It becomes memory once a reviewer certifies it. {}", warning.unwrap_or_default());
    let submission = Submission { notice: Some(notice.trim_end().into()), ..Submission::then(next) };
    operator.submit(&workflow, submission.with(Step::Import(document))).await
}
