//! Follow-ups: their page, and the forms that make and change one.

use std::sync::Arc;

use askama::Template;
use authority::{IncidentId, TenantId};
use axum::{extract::State, response::Html};

use super::ROWS_A_PAGE;
use crate::{
    Result,
    db::Db,
    model::{
        clock,
        follow_up::{FollowUp, MAX_TEXT, Progress},
    },
    store::{
        afterwards::{follow_ups, follow_ups::Terms},
        tenant::{people, people::Person},
    },
    web::{
        Answer, Fields, Path,
        api::follow_ups::filter,
        guards::{Operator, Visitor},
        views::{Page, Pager, render, words::Worded},
    },
    workflow::{
        Workflow,
        afterwards::follow_ups::save,
        gate::{Bill, Pass},
    },
};

#[derive(Template)]
#[template(path = "afterwards/follow_ups.html")]
struct List<'a> {
    page: Page,
    query: &'a Fields,
    follow_ups: Vec<FollowUp>,
    owners: Vec<Person>,
    pager: Pager<'a>,
}

pub(super) async fn owners(db: &Db, tenant: TenantId) -> Result<Vec<Person>> {
    Ok(people::all(db, tenant).await?.into_iter().filter(|person| !person.disabled).collect())
}

pub async fn list(State(workflow): State<Arc<Workflow>>, visitor: Visitor, query: Fields) -> Result<Html<String>> {
    let (db, tenant, mut pager) =
        (workflow.database.connect().await?, visitor.person.tenant, Pager::new(&query, ROWS_A_PAGE)?);
    let found = follow_ups::list(&db, tenant, &filter(&db, tenant, &query).await?, pager.skip, pager.limit()).await?;
    render(&List {
        page: Page::new(&workflow, &visitor, "/incidents", "Follow-ups"),
        query: &query,
        follow_ups: pager.cut(found),
        owners: owners(&db, tenant).await?,
        pager,
    })
}

pub async fn add(
    State(workflow): State<Arc<Workflow>>,
    operator: Operator,
    Path(id): Path<IncidentId>,
    form: Fields,
) -> Result<Answer> {
    keep(&workflow, &operator, id, None, &form).await?;
    Ok(Answer::saying(format!("/incidents/{id}/postmortem"), "Added."))
}

/// A field that is left out stays as it is, so that marking one as done undoes nobody's edit.
pub async fn change(
    State(workflow): State<Arc<Workflow>>,
    operator: Operator,
    Path(id): Path<i64>,
    form: Fields,
) -> Result<Answer> {
    let incident = follow_ups::get(&workflow.database.connect().await?, operator.who.tenant, id).await?.incident;
    keep(&workflow, &operator, incident, Some(id), &form).await?;
    let next =
        if form.is("from", "postmortem") { format!("/incidents/{incident}/postmortem") } else { "/follow-ups".into() };
    Ok(Answer::saying(next, "Saved."))
}

async fn keep(
    workflow: &Workflow,
    operator: &Operator,
    incident: IncidentId,
    id: Option<i64>,
    form: &Fields,
) -> Result<()> {
    let pass = Pass::for_people(workflow, &operator.who, incident, "follow-up").await?;
    let earlier = match id {
        Some(id) => Some(follow_ups::get(&pass.tx, operator.who.tenant, id).await?),
        None => None,
    };
    let kept = |name: &str| earlier.as_ref().filter(|_| form.get(name).is_none());
    let text = match kept("text") {
        Some(earlier) => earlier.text.clone(),
        None => workflow.redact(form.required_text("text", MAX_TEXT)?).one_line().into(),
    };
    let terms = Terms {
        text: &text,
        owner: kept("owner").map_or_else(|| form.required("owner"), |earlier| Ok(earlier.owner))?,
        due: clock::parse_date(kept("due").map_or(form.get("due").unwrap_or_default(), |earlier| &earlier.due))?,
        state: form.optional("state")?.or(earlier.as_ref().map(|earlier| earlier.state)).unwrap_or(Progress::Open),
    };
    save(&pass.locked(), earlier.as_ref(), &terms).await?;
    pass.leave(Bill::default()).await.map(drop)
}
