//! The pages of a paired device. They load no tool code, and a decision's page never changes once it is shown, so
//! what a finger lands on is what the eye has read.

pub mod pairing;
pub mod push;

use std::sync::Arc;

use askama::Template;
use authority::{Bytes, IncidentId, Role};
use axum::{Json, extract::State, response::Html};
use serde::Deserialize;

use super::room::{approving, commands};
use crate::{
    Code, Result, memory,
    model::error::OrNotFound,
    store::{
        incident::{
            incidents,
            incidents::IncidentRecord,
            listing,
            listing::{Filter, Listed, Order},
        },
        tenant::{statements, statements::Sent},
    },
    web::{
        Answer, Fields, Path,
        guards::Visitor,
        views::{Card, Page, Signing, render, words::Worded},
    },
    workflow::{
        Workflow,
        incident::History,
        submission::{Challenge, Pending, Step, Submission},
    },
};

const WAITING_SHOWN: usize = 50;

#[derive(Template)]
#[template(path = "paired/home.html")]
struct Home {
    page: Page,
    sent: Vec<Sent>,
    undecided: Vec<Listed>,
    /// `None` if Web Push is off.
    push_key: Option<Bytes>,
}

#[derive(Template)]
#[template(path = "paired/incident.html")]
struct Incident {
    page: Page,
    record: IncidentRecord,
    card: Option<Card>,
}

#[derive(Template)]
#[template(path = "paired/decision.html")]
struct Decision {
    page: Page,
    nonce: String,
    signing: Signing,
}

pub async fn home(State(workflow): State<Arc<Workflow>>, visitor: Visitor) -> Result<Html<String>> {
    visitor.browser.renew().await?;
    let (db, now, person) = (workflow.database.connect().await?, workflow.clock.now(), &visitor.person);
    let undecided = Filter {
        states: vec![authority::State::AwaitingApproval],
        order: Order::Pressing { skip: 0 },
        ..Filter::default()
    };
    render(&Home {
        page: Page::new(&workflow, &visitor, "/paired", "Decisions"),
        sent: statements::sent(&db, person.tenant, person.id, now).await?,
        undecided: listing::list(&db, person.tenant, &undecided, WAITING_SHOWN, now).await?,
        push_key: push::public_key(&workflow, &db, &visitor).await?,
    })
}

/// Where a notice's link leads on a paired device.
pub async fn incident(
    State(workflow): State<Arc<Workflow>>,
    visitor: Visitor,
    Path(id): Path<IncidentId>,
) -> Result<Html<String>> {
    let db = workflow.database.connect().await?;
    let record = incidents::get(&db, visitor.person.tenant, id).await?;
    let known = memory::assess(&db, &record, &visitor.agent().reach, workflow.clock.now()).await?;
    let card =
        Card::load(&workflow, &db, (&record, &History::of(&db, &record).await?), &known, visitor.person.id).await?;
    render(&Incident { page: Page::new(&workflow, &visitor, "", &record.title), record, card })
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Answering {
    Approve,
    Reject,
}

pub async fn answer(
    State(workflow): State<Arc<Workflow>>,
    visitor: Visitor,
    Path((id, answering)): Path<(IncidentId, Answering)>,
    form: Fields,
) -> Result<Answer> {
    let who = visitor.acting_as(Role::Operator)?;
    let record = incidents::get(&workflow.database.connect().await?, who.tenant, id).await?;
    let submission = match answering {
        Answering::Approve => approving::read(&workflow, &who, &record, &form).await?,
        Answering::Reject => {
            let mut submission = Submission { notice: Some("Rejected.".into()), ..Submission::default() };
            let command = commands::rejection(&workflow, &form, &mut submission.texts)?;
            submission.with(Step::Incident { id, epoch: Some(authority::Epoch(form.required("epoch")?)), command })
        }
    };
    Submission { next: "/paired".into(), ..submission }.submit(&workflow, &who).await.map(Answer)
}

async fn sent(workflow: &Workflow, Visitor { person, .. }: &Visitor, nonce: &str) -> Result<Pending> {
    let db = workflow.database.connect().await?;
    let found = statements::peek(&db, (person.tenant, person.id), nonce, workflow.clock.now()).await?;
    found.ok_or_else(|| Code::NotFound.because("This decision has been answered, or has run out of time."))
}

/// A decision that the desk has sent.
pub async fn decision(
    State(workflow): State<Arc<Workflow>>,
    visitor: Visitor,
    Path(nonce): Path<String>,
) -> Result<Html<String>> {
    let pending = sent(&workflow, &visitor, &nonce).await?;
    let signing = Signing::of(&workflow, &workflow.database.connect().await?, &pending).await?;
    render(&Decision { page: Page::new(&workflow, &visitor, "", "Sign this?"), nonce, signing })
}

pub async fn challenge(
    State(workflow): State<Arc<Workflow>>,
    visitor: Visitor,
    Path(nonce): Path<String>,
) -> Result<Json<Challenge>> {
    let Pending { statement, .. } = sent(&workflow, &visitor, &nonce).await?;
    Ok(Json(Challenge::new(&workflow, &statement, vec![visitor.device.or_not_found("device")?])))
}
