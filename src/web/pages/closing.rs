//! Closing several incidents, and merging them. Each has a page that says what will happen to how many, and that no
//! update changes.

use std::sync::Arc;

use askama::Template;
use authority::{Command, Epoch, IncidentId, State as Stage};
use axum::{extract::State, response::Html};

use super::{MAX_REASON, incidents::INCIDENTS_A_PAGE};
use crate::{
    Code, Result,
    model::text,
    store::incident::{
        alerts, listing,
        listing::{Filter, Listed, Order},
    },
    web::{
        Answer, Fields,
        extract::Seen,
        guards::Operator,
        views::{Page, render, words::Worded},
    },
    workflow::{
        Workflow,
        submission::{MAX_BATCH, Step, Submission},
    },
};

#[derive(Template)]
#[template(path = "incidents/closing.html")]
struct Confirmation {
    page: Page,
    is_merge: bool,
    chosen: Vec<Listed>,
    /// They were chosen, and have moved on since, so they are left as they are.
    moved_on: Vec<Listed>,
    /// The other incidents that could take them in.
    others: Vec<Listed>,
}

impl Confirmation {
    fn firing(&self) -> usize {
        self.chosen.iter().filter(|incident| incident.firing_alerts > 0).count()
    }
}

pub async fn confirm_closing(
    State(workflow): State<Arc<Workflow>>,
    operator: Operator,
    query: Fields,
) -> Result<Html<String>> {
    confirm(&workflow, &operator, &query, false).await
}

pub async fn confirm_merging(
    State(workflow): State<Arc<Workflow>>,
    operator: Operator,
    query: Fields,
) -> Result<Html<String>> {
    confirm(&workflow, &operator, &query, true).await
}

async fn confirm(workflow: &Workflow, operator: &Operator, query: &Fields, is_merge: bool) -> Result<Html<String>> {
    let seen: Vec<Seen<IncidentId>> = query.each("incident")?;
    Code::Invalid.unless(!seen.is_empty(), "Tick the incidents first.")?;
    // A merge is one step more.
    Code::TooLarge.unless(seen.len() < MAX_BATCH, format!("Choose fewer than {MAX_BATCH} at a time."))?;
    let (db, tenant, now) = (workflow.database.connect().await?, operator.who.tenant, workflow.clock.now());
    let pressing = Filter { order: Order::Pressing { skip: 0 }, ..Filter::default() };
    let ticked = Filter { ids: seen.iter().map(|Seen(id, _)| *id).collect(), ..pressing.clone() };
    let is_as_seen = |it: &Listed| {
        it.state == Stage::Investigating
            && seen.iter().any(|Seen(id, epoch)| (*id, Epoch(*epoch)) == (it.id, it.epoch()))
    };
    let (chosen, moved_on): (Vec<_>, _) =
        listing::list(&db, tenant, &ticked, MAX_BATCH, now).await?.into_iter().partition(is_as_seen);

    let burning = Filter { stage: listing::Stage::Burning, ..pressing };
    let mut others =
        if is_merge { listing::list(&db, tenant, &burning, INCIDENTS_A_PAGE, now).await? } else { Vec::new() };
    others.retain(|other| chosen.iter().all(|it| it.id != other.id));
    let title = format!("{} {}", if is_merge { "Merge" } else { "Close" }, text::count(chosen.len(), "incident"));
    render(&Confirmation {
        page: Page::new(workflow, &operator.visitor, "/incidents", &title),
        is_merge,
        chosen,
        moved_on,
        others,
    })
}

/// Closes the chosen incidents, or merges them into the one named by `into`, under one signature.
pub async fn close(State(workflow): State<Arc<Workflow>>, operator: Operator, form: Fields) -> Result<Answer> {
    let merged_into: Option<IncidentId> = form.optional("into")?;
    Code::Invalid.unless(merged_into.is_some() || form.get("merge").is_none(), "Choose the incident that goes on.")?;
    let mut chosen: Vec<Seen<IncidentId>> = form.each("incident")?;
    chosen.retain(|Seen(id, _)| Some(*id) != merged_into);
    Code::Invalid.unless(!chosen.is_empty(), "Tick the incidents first.")?;

    let (reason, db) = (workflow.redact(form.required_text("reason", MAX_REASON)?), workflow.database.connect().await?);
    let mut submission =
        Submission::then(merged_into.map_or("/incidents".into(), |survivor| format!("/incidents/{survivor}")));
    submission.notice = Some(format!(
        "{} {}.",
        text::count(chosen.len(), "incident"),
        if merged_into.is_some() { "merged" } else { "closed" }
    ));
    for Seen(id, epoch) in chosen {
        let alerts = alerts::summary(&db, operator.who.tenant, id, workflow.clock.now()).await?;
        let command = Command::Close { reason: submission.texts.seal(reason.clone()), alerts, merged_into };
        submission.steps.push(Step::Incident { id, epoch: Some(Epoch(epoch)), command });
    }
    drop(db);
    // It puts on the survivor's own ledger that a person has worked on it.
    submission.steps.extend(merged_into.map(|id| Step::Incident { id, epoch: None, command: Command::Claim }));
    operator.submit(&workflow, submission).await
}
