//! The memory library: searching it, and browsing it.

use std::sync::Arc;

use askama::Template;
use authority::{MemoryId, memory::Lifecycle};
use axum::{extract::State, response::Html};

use super::ROWS_A_PAGE;
use crate::{
    Code, Result, memory,
    memory::{Findings, Library, Mention, Query},
    model::{clock, text},
    store::memory::{memories, memories::Filter},
    web::{
        Fields, Path,
        guards::Visitor,
        views::{MemoryPage, MemoryRow, Page, render, words::Worded},
    },
    workflow::Workflow,
};

const HITS: usize = 10;
const MENTIONS: usize = 30;

#[derive(Template)]
#[template(path = "memory/library.html")]
struct List<'a> {
    page: Page,
    query: &'a Fields,
    filter: Filter<'a>,
    /// How many memories the model has read, of how many.
    progress: Option<(usize, usize)>,
    /// Instead of `rows`, when something was searched for.
    findings: Option<Findings>,
    /// Beside the findings.
    mentions: Vec<Mention>,
    rows: Vec<MemoryRow>,
    more: Option<String>,
}

impl List<'_> {
    fn waiting(&self) -> usize {
        self.mentions.iter().filter(|mention| mention.record.state() == Lifecycle::PendingReview).count()
    }

    fn is_narrowed(&self) -> bool {
        ["service", "state", "from", "to", "as_of"].iter().any(|field| self.query.get(field).is_some())
    }
}

#[derive(Template)]
#[template(path = "memory/memory.html")]
pub struct Detail {
    /// Another that this reviewer could certify.
    pub next: Option<MemoryId>,
    pub page: Page,
    pub memory: MemoryPage,
}

pub async fn list(
    State(workflow): State<Arc<Workflow>>,
    State(library): State<Arc<Library>>,
    visitor: Visitor,
    query: Fields,
) -> Result<Html<String>> {
    let (db, tenant) = (workflow.database.connect().await?, visitor.person.tenant);
    let day = |name| query.get(name).map(clock::parse).transpose();
    let (from, before) = (day("from")?, query.get("to").map(clock::parse_end).transpose()?);
    Code::Invalid
        .unless(from.zip(before).is_none_or(|(from, before)| from < before), "The first date is after the second.")?;
    let mut list = List {
        page: Page::new(&workflow, &visitor, "/memory", "Memory"),
        query: &query,
        filter: Filter {
            state: query.optional("state")?,
            service: query.get("service"),
            from,
            before,
            ..Filter::default()
        },
        progress: library.progress(&db, tenant).await?,
        findings: None,
        mentions: Vec::new(),
        rows: Vec::new(),
        more: None,
    };
    if query.get("q").is_some() {
        let (text, as_of, reach) = (query.text("q", 1_000)?, day("as_of")?, &visitor.agent().reach);
        let mut among = memories::ids(&db, tenant, &list.filter).await?;
        let search = Query { tenant, text, as_of, incident: None, reach, among: Some(&among), limit: HITS };
        let findings = memory::search(&library, &db, &search).await?;
        among.retain(|id| findings.hits.iter().all(|hit| hit.id.memory != *id));
        list.mentions = memory::mentions(&library, &db, tenant, text, &among, MENTIONS).await?;
        list.mentions.retain(|it| (it.holds_all || findings.hits.is_empty()) && it.record.was_known(as_of));
        list.findings = Some(findings);
    } else {
        let skip = query.optional::<u32>("skip")?.unwrap_or(0) as usize;
        let mut found = memories::list(&db, tenant, &list.filter, skip, ROWS_A_PAGE + 1).await?;
        list.more = (found.len() > ROWS_A_PAGE).then(|| query.link_with("skip", skip + ROWS_A_PAGE));
        found.truncate(ROWS_A_PAGE);
        list.rows = MemoryRow::group(&db, found, visitor.person.id).await?;
    }
    render(&list)
}

pub async fn show(
    State(workflow): State<Arc<Workflow>>,
    visitor: Visitor,
    Path(id): Path<MemoryId>,
    query: Fields,
) -> Result<Html<String>> {
    let db = workflow.database.connect().await?;
    let memory = MemoryPage::load(&db, &visitor.person, id, query.optional("passage")?, workflow.clock.now()).await?;
    render(&Detail { next: None, page: Page::new(&workflow, &visitor, "/memory", &memory.row.record.title), memory })
}
