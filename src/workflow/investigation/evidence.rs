//! Evidence gets its id here, and only an id that was issued on an incident can be cited on it.
//! None of it feeds a verdict.

use authority::{
    Digest, Timestamp,
    incident::verdict::Samples,
    investigation::board::{Cited, Source},
    ledger::canonical::Label,
};

use super::notes;
use crate::{
    Code, Error, Result,
    db::{Db, Tx},
    model::random,
    redaction::Redacted,
    store::{
        incident::{incidents, incidents::IncidentRecord, steering, steering::Speaker},
        investigation::{
            evidence,
            evidence::{About, Content, Evidence},
        },
        memory::{memories, passages},
    },
    workflow::{Texts, Workflow, gate::Pass, incident::LockedIncident},
};

pub const MAX_TEXT: usize = 1_000;

/// A piece of evidence that has no id yet. What came from a source opens its text with the query that was sent.
pub struct Finding {
    source: Source,
    origin: Option<String>,
    about: About,
    text: Redacted,
    series: Vec<Samples>,
}

impl Finding {
    fn words(source: Source, text: Redacted) -> Self {
        Self { source, origin: None, about: About::Incident, text, series: Vec::new() }
    }

    pub fn telemetry(about: About, text: Redacted, series: Vec<Samples>) -> Self {
        Self { about, series, ..Self::words(Source::Telemetry, text) }
    }

    pub fn change(about: About, text: Redacted) -> Self {
        Self { about, ..Self::words(Source::Change, text) }
    }

    /// Direct evidence from the source named `origin`, such as `logs`. It must show something: an answer with nothing
    /// in it is a refusal, so that silence can never be cited.
    pub fn fetched(origin: &str, about: About, text: Redacted) -> Self {
        Self { origin: Some(origin.into()), about, ..Self::words(Source::Fetched, text) }
    }

    /// A document that was not written about this incident, such as a runbook. It is not direct evidence.
    pub fn reference(origin: &str, text: Redacted) -> Self {
        Self { origin: Some(origin.into()), ..Self::words(Source::Reference, text) }
    }

    pub async fn keep(self, pass: &Pass<'_>) -> Result<Evidence> {
        self.issue(&pass.tx, &pass.record, pass.who.to_string(), pass.workflow.clock.now()).await
    }

    /// The same text from the same source is the same evidence, so asking twice is safe.
    pub(super) async fn issue(self, tx: &Tx, record: &IncidentRecord, who: String, at: Timestamp) -> Result<Evidence> {
        let (source, most) = (self.source, most_of(self.source));
        self.store(tx, record, who, at).await?.ok_or_else(|| {
            Code::Conflict.because(format!("This incident has {most} pieces of {source} evidence. Cite one of those."))
        })
    }

    /// `None` if the incident has no room for it.
    async fn store(self, tx: &Tx, record: &IncidentRecord, who: String, at: Timestamp) -> Result<Option<Evidence>> {
        let Self { source, origin, about, text, series } = self;
        let key = Digest::of(Label::Lookup, &(source, &*text));
        let content = Content { text: Texts::salted(text), series, origin, about };
        let new = Evidence { id: random::id(), source, at, who, content };
        evidence::add(tx, record.tenant(), record.id(), key, &new, most_of(source)).await
    }
}

/// How many pieces of one kind an incident holds. Several agents and first looks draw on the first two.
fn most_of(source: Source) -> i64 {
    match source {
        Source::Telemetry | Source::Fetched => 300,
        Source::Change
        | Source::Note
        | Source::BrowserNote
        | Source::Excerpt
        | Source::Precedent
        | Source::Reference => 100,
    }
}

/// The refusal for a source that failed. It says outright that nothing was learned, because an agent would otherwise
/// be tempted to rule a service out.
pub fn unavailable(workflow: &Workflow, error: &anyhow::Error) -> Error {
    let reason = workflow.redact(format!("{error:#}")).clip(400);
    Code::Unavailable.because(format!("{}. That does not show that all is well.", reason.trim_end_matches('.')))
}

/// Text that an agent says it found.
pub async fn keep_excerpt(pass: &Pass<'_>, text: &str) -> Result<Evidence> {
    Finding::words(Source::Excerpt, pass.workflow.redact(text.trim())).keep(pass).await
}

/// A note from a browser, with no signature. Agents get it with their next result, marked as such.
pub async fn keep_unsigned_note(pass: &Pass<'_>, text: Redacted) -> Result<()> {
    notes::pass_on(pass.workflow, &pass.tx, &pass.record, steering::About::Note, Speaker::UnsignedBrowser, &text)
        .await?;
    incidents::acknowledge(&pass.tx, pass.record.tenant(), pass.record.id(), pass.workflow.clock.now()).await?;
    Finding::words(Source::BrowserNote, text).keep(pass).await.map(drop)
}

pub(in crate::workflow) async fn keep_signed_note(
    locked: &LockedIncident<'_>,
    author: &str,
    text: Redacted,
) -> Result<()> {
    Finding::words(Source::Note, text).issue(locked.tx, &locked.record, author.into(), locked.now).await.map(drop)
}

/// What an action printed or answered. Where the incident has no room for it, the ledger still has it.
pub(in crate::workflow) async fn keep_output(locked: &LockedIncident<'_>, target: &str, text: Redacted) -> Result<()> {
    let finding = Finding::fetched("action", About::service(target), text);
    finding.store(locked.tx, &locked.record, "Countersign".into(), locked.now).await.map(drop)
}

/// What an operator attests that their commands printed.
pub(in crate::workflow) async fn keep_attested(
    locked: &LockedIncident<'_>,
    author: &str,
    text: Redacted,
) -> Result<()> {
    Finding::words(Source::Note, text).store(locked.tx, &locked.record, author.into(), locked.now).await.map(drop)
}

/// What `id` stands for on this incident: evidence, or a passage that search returned and that is still certified.
pub async fn cite(workflow: &Workflow, db: &Db, record: &IncidentRecord, id: &str, texts: &mut Texts) -> Result<Cited> {
    let (tenant, incident) = (record.tenant(), record.id());
    if let Ok(issued) = id.parse()
        && let Some(Evidence { source, content, .. }) = evidence::get(db, tenant, incident, issued).await?
    {
        let cited =
            Cited { id: issued.to_string(), source, origin: content.origin, content: content.text.commitment() };
        texts.extend([content.text]);
        return Ok(cited);
    }
    if let Ok(passage) = id.parse()
        && passages::was_served(db, tenant, incident, passage).await?
    {
        let document = memories::get(db, tenant, passage.memory).await?;
        if document.is_certified(workflow.clock.now()) {
            return Ok(Cited {
                id: passage.to_string(),
                source: Source::Precedent,
                origin: None,
                content: texts.seal(workflow.redact(document.title)),
            });
        }
    }
    Err(Code::UnknownEvidence.because(
        "Cite only ids that were issued on this incident: those in section evidence, or passages that \
         search_precedent returned and that are still certified. A passage's id ends in # and a number.",
    ))
}
