//! The review area. It offers no tools, and its cookie is its own.

use std::sync::Arc;

use askama::Template;
use authority::{
    Kind, MemoryId,
    memory::{Decision, Lifecycle},
};
use axum::{
    extract::State,
    response::{Html, Response},
};

use super::{MAX_REASON, library::Detail};
use crate::{
    Code, Result,
    db::Db,
    model::{alert::MAX_NAME, clock, error::OrNotFound},
    receipts::Edition,
    store::memory::{
        memories,
        memories::{Filter, MemoryRecord},
    },
    web::api::receipts::Wanted,
    web::{
        Answer, Fields, Path, api,
        extract::Seen,
        guards::Reviewer,
        views::{MemoryPage, MemoryRow, Page, render, words::Worded},
    },
    workflow::{
        Texts, Workflow,
        memory::reviewing,
        submission::{MAX_BATCH, Submission},
    },
};

/// Certifying an edition can supersede another, and both count towards a batch.
const ROWS_A_PAGE: usize = MAX_BATCH / 2;

#[derive(Template)]
#[template(path = "memory/queue.html")]
struct Queue<'a> {
    page: Page,
    query: &'a Fields,
    rows: Vec<MemoryRow>,
    state: Lifecycle,
    total: i64,
    back: Option<String>,
    more: Option<String>,
}

impl Queue<'_> {
    fn can_certify_any(&self) -> bool {
        self.rows.iter().flat_map(|row| row.reuses.iter().chain([row])).any(|row| row.can_certify() && !row.is_heading)
    }
}

pub async fn queue(State(workflow): State<Arc<Workflow>>, reviewer: Reviewer, query: Fields) -> Result<Html<String>> {
    let (state, skip) = (
        query.optional("state")?.unwrap_or(Lifecycle::PendingReview),
        query.optional::<u32>("skip")?.unwrap_or(0) as usize,
    );
    let hide_inconclusive = state == Lifecycle::PendingReview && query.get("inconclusive").is_none();
    let (db, filter) = (
        workflow.database.connect().await?,
        Filter {
            state: Some(state),
            text: query.get("q"),
            hide_inconclusive,
            is_document: query.get("kind").map(|kind| kind == "document"),
            ..Filter::default()
        },
    );
    let mut found = memories::list(&db, reviewer.who.tenant, &filter, skip, ROWS_A_PAGE + 1).await?;
    let more = (found.len() > ROWS_A_PAGE).then(|| query.link_with("skip", skip + ROWS_A_PAGE));
    let back = (skip > 0).then(|| query.link_with("skip", skip.saturating_sub(ROWS_A_PAGE)));
    let total = memories::count(&db, reviewer.who.tenant, &filter).await?;
    found.truncate(ROWS_A_PAGE);

    let section = if state == Lifecycle::Certified { "/review?state=CERTIFIED" } else { "/review" };
    let rows = MemoryRow::group(&db, found, reviewer.visitor.person.id).await?;
    render(&Queue {
        page: Page::new(&workflow, &reviewer.visitor, section, "Review"),
        query: &query,
        rows,
        state,
        total,
        back,
        more,
    })
}

pub async fn show(
    State(workflow): State<Arc<Workflow>>,
    reviewer: Reviewer,
    Path(id): Path<MemoryId>,
    query: Fields,
) -> Result<Html<String>> {
    let (db, person) = (workflow.database.connect().await?, &reviewer.visitor.person);
    let memory = MemoryPage::load(&db, person, id, query.optional("passage")?, workflow.clock.now()).await?;
    let next = memories::next_for(&db, &memory.row.record, person.id).await?;
    render(&Detail { next, page: Page::new(&workflow, &reviewer.visitor, "/review", &memory.row.record.title), memory })
}

pub async fn rule(
    State(workflow): State<Arc<Workflow>>,
    reviewer: Reviewer,
    Path(id): Path<MemoryId>,
    form: Fields,
) -> Result<Answer> {
    let (db, mut submission) = (workflow.database.connect().await?, Submission::then(format!("/review/{id}")));
    let record = memories::get(&db, reviewer.who.tenant, id).await?;
    if let Some(next) = form.optional::<MemoryId>("next")? {
        submission.next = format!("/review/{next}");
        submission.notice = Some(format!("“{}” is certified. This is the next.", record.title));
    }
    let decision = match form.required("ruling")? {
        Kind::Certify => certification(&workflow, &db, &record, &form, &mut submission.texts).await?,
        Kind::Quarantine => Decision::Quarantine,
        Kind::RejectMemory => Decision::Reject,
        Kind::Revoke => Decision::Revoke,
        Kind::ExpireMemory => Decision::Expire,
        Kind::Supersede => Decision::Supersede { by: form.required("successor")? },
        _ => return Err(Code::Invalid.because("That is not a reviewer's ruling.")),
    };
    reviewing::rule(
        &db,
        &mut submission,
        &reviewer.who,
        &record,
        form.required("revision")?,
        decision,
        workflow.redact(form.text("reason", MAX_REASON)?),
    )
    .await?;
    drop(db);
    reviewer.submit(&workflow, submission).await
}

/// A limit that an earlier certification set is kept unless the form replaces it.
async fn certification(
    workflow: &Workflow,
    db: &Db,
    record: &MemoryRecord,
    form: &Fields,
    texts: &mut Texts,
) -> Result<Decision> {
    let expires_at = match form.get("expires") {
        Some(date) => Some(clock::parse(date)?),
        None if form.get("lasting").is_some() => None,
        None => reviewing::kept_expiry(db, record, workflow.clock.now()).await?,
    };
    // The tie's fields come filled in, so blank ones untie it.
    let tied = match (form.get("service").or(form.get("alert")), form.all("service").next()) {
        _ if record.document.is_none() => None,
        (Some(_), _) => Some((form.required_text("service", MAX_NAME)?, form.required_text("alert", MAX_NAME)?)),
        (None, Some(_)) => None,
        (None, None) => record.service.as_deref().zip(record.alert.as_deref()),
    };
    Ok(Decision::Certify {
        vouches: form.get("vouches").is_some(),
        versions: form.optional("versions")?.or(record.memory.versions.clone()),
        expires_at,
        tie: tied.map(|(service, alert)| reviewing::tie(workflow, texts, service, alert)),
    })
}

/// Certifies the chosen memories under one signature. Any limits that a reviewer set before are kept. It vouches for
/// none, since the queue does not show what there is to vouch for.
pub async fn certify_many(State(workflow): State<Arc<Workflow>>, reviewer: Reviewer, form: Fields) -> Result<Answer> {
    let chosen: Vec<Seen<MemoryId>> = form.each("memory")?;
    Code::Invalid.unless(!chosen.is_empty(), "Tick the memories first.")?;
    let (db, mut submission) = (workflow.database.connect().await?, Submission::then("/review"));
    let (reason, mut replaced) = (workflow.redact(form.text("reason", MAX_REASON)?), 0);
    for &Seen(id, revision) in &chosen {
        let record = memories::get(&db, reviewer.who.tenant, id).await?;
        if record.state() == Lifecycle::Superseded {
            replaced += 1;
            continue;
        }
        let decision = certification(&workflow, &db, &record, &Fields::default(), &mut submission.texts).await?;
        reviewing::rule(&db, &mut submission, &reviewer.who, &record, revision, decision, reason.clone()).await?;
    }
    let passed_over =
        if replaced > 0 { format!(" {replaced} passed over, for a later edition.") } else { String::new() };
    submission.notice = Some(format!("{} certified.{passed_over}", chosen.len() - replaced));
    drop(db);
    reviewer.submit(&workflow, submission).await
}

pub async fn receipt(
    State(workflow): State<Arc<Workflow>>,
    reviewer: Reviewer,
    Path(id): Path<MemoryId>,
) -> Result<Response> {
    let (db, tenant) = (workflow.database.connect().await?, reviewer.who.tenant);
    let incident = memories::get(&db, tenant, id).await?.incident.or_not_found("receipt")?;
    api::receipts::latest(&db, tenant, incident, Wanted { edition: Edition::Full, has_proofs: true }).await
}
