//! Editing a postmortem, and signing it off. It then goes to review as any imported document does.

use crate::{
    Code, Result,
    db::Db,
    memory::{
        converting::Source,
        import::{Import, Understanding},
    },
    redaction::Redacted,
    store::{
        afterwards::{postmortems, postmortems::Postmortem},
        incident::incidents::IncidentRecord,
        memory::{
            memories,
            memories::{MemoryRecord, Status},
        },
    },
    workflow::{Principal, Workflow, incident::LockedIncident},
};

pub const MAX_CHARACTERS: usize = 200_000;

/// One opening of the page.
pub struct Editor<'a> {
    pub id: &'a str,
    /// The revision that it began from, or 0 for the draft.
    pub seen: i32,
}

/// An editor may overwrite what it began from, and what it has saved itself, as before a signature that was not given.
pub async fn save(locked: &LockedIncident<'_>, who: &Principal, editor: &Editor<'_>, text: &Redacted) -> Result<()> {
    let LockedIncident { tx, record, now, .. } = locked;
    let revision = match postmortems::get(tx, record.tenant(), record.id()).await? {
        Some(stored) if stored.text == **text => return Ok(()),
        Some(Postmortem { revision, edited_by, editor: last, .. })
            if revision != editor.seen && (last.is_empty() || last != editor.id) =>
        {
            return Err(Code::Conflict.because(format!(
                "{edited_by} has saved another text since you began. Copy yours, reload the page, and work it in."
            )));
        }
        stored => stored.map_or(1, |stored| stored.revision + 1),
    };
    let edited = Postmortem {
        revision,
        text: (**text).into(),
        editor: editor.id.into(),
        edited_by: who.name.clone(),
        edited_at: *now,
    };
    postmortems::put(tx, record.tenant(), record.id(), &edited).await
}

/// The text as a document of memory. It names its service, so that a token which is kept to others cannot read it.
pub fn as_document(workflow: &Workflow, record: &IncidentRecord, text: &str) -> Result<Import> {
    let (service, date) = (serde_json::to_string(&record.key.service)?, record.opened_at.utc().strftime("%F"));
    let bytes = format!("---\nservices: [{service}]\ndate: {date}\n---\n\n{text}\n").into_bytes();
    let source = Source { name: format!("postmortems/{}.md", record.id()), bytes, is_converted: false };
    let mut import = Import::of(&workflow.redactor, source)?;
    import.correction = Some(Understanding { status: Status::Final, ..import.understanding()? });
    Ok(import)
}

/// The memory that exactly this text became, if it has been signed off.
pub async fn signed_off(
    workflow: &Workflow,
    db: &Db,
    record: &IncidentRecord,
    text: &str,
) -> Result<Option<MemoryRecord>> {
    match as_document(workflow, record, text) {
        Ok(document) => memories::with_digest(db, record.tenant(), document.digest()).await,
        Err(_) => Ok(None),
    }
}
