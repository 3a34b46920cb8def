//! Handing over: one incident to one person, and everything to the next shift.

use std::sync::Arc;

use askama::Template;
use authority::{IncidentId, State as Stage};
use axum::{extract::State, response::Html};

use super::{
    ROWS_A_PAGE,
    incidents::{Leftovers, Row},
};
use crate::{
    Result,
    model::{
        follow_up::{FollowUp, Progress},
        text,
    },
    store::{
        afterwards::follow_ups,
        incident::{
            listing,
            listing::{Filter, Order},
        },
        tenant::{mutes, mutes::Mute},
    },
    web::{
        Answer, Fields, Path,
        guards::{Operator, Visitor},
        selection,
        views::{Page, render, words::Worded},
    },
    workflow::{Workflow, gate, incident::handing_over},
};

#[derive(Template)]
#[template(path = "incidents/handover.html")]
struct Handover<'a> {
    page: Page,
    query: &'a Fields,
    teams: std::collections::BTreeSet<String>,
    sections: Vec<Section>,
    leftovers: Leftovers,
    follow_ups: Vec<FollowUp>,
    mutes: Vec<Mute>,
}

struct Section {
    title: &'static str,
    rows: Vec<Row>,
    /// Where the rest are, if these are not all.
    more: Option<String>,
}

pub async fn show(State(workflow): State<Arc<Workflow>>, visitor: Visitor, query: Fields) -> Result<Html<String>> {
    let (db, tenant, now) = (workflow.database.connect().await?, visitor.person.tenant, workflow.clock.now());
    let chosen =
        Filter { order: Order::Pressing { skip: 0 }, ..selection::incidents(&workflow, &db, tenant, &query).await? };
    let in_states =
        |states: &[Stage]| Filter { stage: listing::Stage::Unneeding, states: states.into(), ..chosen.clone() };
    let mut sections = Vec::new();
    for (title, filter) in [
        ("Waiting for a person", Filter { stage: listing::Stage::Needing, ..chosen.clone() }),
        ("Running or being measured", in_states(&[Stage::Executing, Stage::Observing, Stage::PostcheckReady])),
        ("Being investigated", in_states(&[Stage::Investigating])),
    ] {
        let mut rows = Row::list(&db, tenant, &filter, ROWS_A_PAGE + 1, now).await?;
        let more = (rows.len() > ROWS_A_PAGE).then(|| query.carried_to("/incidents"));
        rows.truncate(ROWS_A_PAGE);
        sections.push(Section { title, rows, more });
    }
    let page = Page::new(&workflow, &visitor, "/incidents", "Handover");
    let due = follow_ups::Filter { state: Some(Progress::Open), due_by: Some(page.today()), ..Default::default() };
    render(&Handover {
        page,
        query: &query,
        teams: workflow.catalog(&db, tenant).await?.teams(),
        sections,
        leftovers: Leftovers::load(&db, tenant, &chosen, now).await?,
        follow_ups: follow_ups::list(&db, tenant, &due, 0, ROWS_A_PAGE).await?,
        mutes: mutes::active(&db, tenant, now).await?,
    })
}

/// With no person, it withdraws the assignment.
pub async fn assign(
    State(workflow): State<Arc<Workflow>>,
    operator: Operator,
    Path(id): Path<IncidentId>,
    form: Fields,
) -> Result<Answer> {
    let (who, to) = (&operator.who, form.optional("person")?);
    let pass = gate::Pass::for_people(&workflow, who, id, "assign").await?;
    handing_over::assign(&pass.locked(), who, to).await?;
    pass.leave(gate::Bill::default()).await?;
    let notice =
        if to.is_some() { "Asked. It changes hands when they accept." } else { "The assignment is withdrawn." };
    Ok(Answer::saying(format!("/incidents/{id}"), notice))
}
