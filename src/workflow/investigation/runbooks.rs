//! The runbook that an incident's alerts link to, a page at a time. It was written before the incident, so it is a
//! reference and never direct evidence.

use url::Url;

use super::{
    evidence::{Finding, unavailable},
    sight::Sight,
};
use crate::{
    Code, Result,
    integrations::evidence::runbooks::Page,
    model::{alert::Link, text},
    redaction::{Redacted, Redactor},
    settings::Settings,
    store::{
        incident::{alerts, alerts::Alert},
        investigation::evidence::Evidence,
    },
    workflow::gate::Pass,
};

pub const MAX_RUNBOOKS: usize = 10;
/// In characters of JSON.
pub const LONGEST_PAGE: usize = 12_000;
const ALERTS_SEARCHED: usize = 200;

pub struct Wanted {
    /// Which of the linked runbooks, counted from 1.
    pub number: usize,
    /// The character to begin at. With none, it is where the link points.
    pub from: Option<usize>,
    /// How many characters of JSON the text may take.
    pub room: usize,
}

pub struct Reading {
    pub evidence: Evidence,
    /// The character that the next page begins at.
    pub next: Option<usize>,
    /// How many runbooks the incident's alerts link to that may be read.
    pub runbooks: usize,
}

pub fn why_none(settings: &Settings, sight: &Sight) -> Option<&'static str> {
    settings.runbooks.allow.is_empty().then_some("The settings allow no site for runbooks.").or(sight.why_blind())
}

/// The links that are called a runbook or a playbook, and then those whose address says so.
pub fn links(alerts: &[Alert]) -> Vec<Url> {
    let says_so = |words: &str| ["runbook", "playbook"].iter().any(|word| words.to_lowercase().contains(word));
    let all = || alerts.iter().flat_map(|alert| &alert.links.0);
    let by_name = all().filter(|link| says_so(&link.name));
    let parse = |link: &Link| Url::parse(&link.url).ok();
    // The query of a link to a graph can hold any word.
    let by_address = all().filter_map(parse).filter(|url| says_so(&url[..url::Position::AfterPath]));
    let mut seen = std::collections::HashSet::new();
    by_name.filter_map(parse).chain(by_address).filter(|url| seen.insert(url.clone())).collect()
}

pub async fn read(pass: &mut Pass<'_>, wanted: Wanted) -> Result<Reading> {
    let workflow = pass.workflow;
    if let Some(reason) = why_none(&workflow.settings, &pass.sight()) {
        return Err(Code::Conflict.because(reason));
    }
    let now = workflow.clock.now();
    let mut links =
        links(&alerts::page(&pass.tx, pass.record.tenant(), pass.record.id(), 0, ALERTS_SEARCHED, now).await?);
    if links.is_empty() {
        return Err(Code::Conflict.because("None of this incident's alerts links to a runbook. Try search_precedent."));
    }
    links.retain(|link| workflow.runbooks.allows(link));
    links.truncate(MAX_RUNBOOKS);
    if links.is_empty() {
        return Err(Code::Conflict.because("The linked runbook was not read: its address is not in runbooks.allow."));
    }
    let Some(link) = wanted.number.checked_sub(1).and_then(|index| links.get(index)) else {
        return Err(Code::Invalid.because(format!("This incident has {}.", text::count(links.len(), "runbook"))));
    };

    let page = pass.unlocked(workflow.runbooks.read(link)).await?.map_err(|error| unavailable(workflow, &error))?;
    let (whole, fragment_at) = clean(&workflow.redactor, &page);
    if whole.trim().is_empty() {
        return Err(Code::Conflict.because("The runbook's page holds no text. It may need a browser to show any."));
    }
    let length = whole.chars().count();
    let from = wanted.from.or(fragment_at.filter(|at| *at < length)).unwrap_or(0);
    if from >= length {
        return Err(Code::Invalid.because("That cursor is past the runbook's end. Leave it out to start again."));
    }

    let address = workflow.redact(link).clip(200);
    let is_lost = link.fragment().is_some_and(|name| !name.is_empty()) && fragment_at.is_none() && from == 0;
    let note = if is_lost { " (it has no such section)" } else { "" };
    let heading = format!("Runbook {}{note}, from character {from} of {length}:\n", &*address);
    let room = wanted.room.min(LONGEST_PAGE).saturating_sub(heading.chars().map(text::json_length).sum());
    let part = first_page(whole.chars().skip(from), room);
    let next = Some(from + part.chars().count()).filter(|next| *next < length);
    let evidence = Finding::reference("runbook", Redacted::exact(heading + part.trim_end())).keep(pass).await?;
    Ok(Reading { evidence, next, runbooks: links.len() })
}

/// The whole text is redacted before any of it is left out, since half a credential matches no pattern. That moves the
/// fragment, which is now where the redacted text stops agreeing with its redacted beginning.
fn clean(redactor: &Redactor, page: &Page) -> (Redacted, Option<usize>) {
    let whole = redactor.clean(&page.text);
    let moved = |at| redactor.clean(&page.text[..at]).chars().zip(whole.chars()).take_while(|(a, b)| a == b).count();
    let fragment_at = page.fragment_at.map(moved);
    (whole, fragment_at)
}

/// As much as fits in `room`, ending with a whole line unless that would lose half of it.
fn first_page(characters: impl Iterator<Item = char>, room: usize) -> String {
    let mut page = String::new();
    let mut used = 0;
    for character in characters {
        used += text::json_length(character);
        if used > room && !page.is_empty() {
            let line_end = page.rfind('\n').filter(|end| *end > page.len() / 2);
            page.truncate(line_end.map_or(page.len(), |end| end + 1));
            break;
        }
        page.push(character);
    }
    page
}
