//! Turns a file into a memory that waits for review.

use std::collections::BTreeSet;

use authority::{
    Bytes, Digest, MemoryId, PersonId, Role, TenantId, Timestamp,
    ledger::canonical::Label,
    memory::{Memory, Outcome, eligibility::Inherited},
};
use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use super::{
    converting::{Source, refusal},
    lineage,
};
use crate::{
    Code, Result,
    db::{Db, Tx},
    model::{random, text},
    redaction::Redactor,
    store::{
        memory::{
            memories,
            memories::{Document, MemoryRecord, Status},
            passages,
        },
        tenant::people,
    },
};

/// A file that was found to be readable.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Import {
    pub memory: MemoryId,
    pub name: String,
    bytes: Bytes,
    is_converted: bool,
    /// What the importer said in place of what was understood.
    pub correction: Option<Understanding>,
    /// How it stands to a document that already has its name, if one does.
    remark: Option<String>,
    /// How many credentials were taken out. If any, what is kept is the cleaned text and not the file.
    redacted: usize,
}

/// What a document is called, when it is from, and whether its authors stand behind it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Understanding {
    pub title: String,
    pub date: Option<Date>,
    pub status: Status,
}

impl Understanding {
    fn is_of(&self, record: &MemoryRecord) -> bool {
        let date = record
            .document
            .as_ref()
            .filter(|it| it.is_dated)
            .map(|_| jiff::tz::Offset::UTC.to_datetime(record.known_at.utc()).date());
        (&self.title, self.date, self.status) == (&record.title, date, record.status())
    }
}

impl Import {
    pub fn of(redactor: &Redactor, source: Source) -> Result<Self> {
        let Source { name, bytes, is_converted } = source;
        let steps = name.split(['/', '\\']).filter(|step| !step.trim_matches('.').is_empty());
        let name = redactor.clean(steps.collect::<Vec<_>>().join("/")).replace(char::is_control, " ");
        Code::Invalid.unless((1..=400).contains(&name.len()), "its name must have 1 to 400 bytes; rename it")?;
        let (memory, bytes) = (random::id(), Bytes(bytes));
        let mut import = Self { memory, name, bytes, is_converted, correction: None, remark: None, redacted: 0 };
        import.read()?;
        import.redact(redactor);
        Ok(import)
    }

    /// `None` if there is nothing new in it.
    pub async fn if_new(mut self, db: &Db, tenant: TenantId) -> Result<Option<Self>> {
        let Some(Place { name, follows }) = self.place(db, tenant).await? else { return Ok(None) };
        self.remark = match follows {
            Some(latest) => {
                Some(format!("a new edition of “{}”, which it supersedes once it is certified.", latest.title))
            }
            None => (name != self.name).then(|| format!("another document has this name, so it is kept as {name}.")),
        };
        Ok(Some(self))
    }

    /// Markup can hide a credential, as in `**API\_KEY:** …`. A line that holds such a one loses its markup too.
    fn redact(&mut self, redactor: &Redactor) {
        let text = retrieval::decode(&self.bytes).unwrap_or_default();
        let (text, in_plain_sight) = redactor.clean_and_count(&text);
        let bare = retrieval::bare(&text);
        let (cleaned, hidden) = redactor.clean_and_count(&bare);
        self.redacted = in_plain_sight + hidden;
        if cleaned.matches('\n').count() != bare.matches('\n').count() {
            self.bytes = Bytes::of(&*cleaned);
        } else if self.redacted > 0 {
            let lines = text.split('\n').zip(bare.split('\n').zip(cleaned.split('\n')));
            let kept: Vec<_> =
                lines.map(|(line, (bare, cleaned))| if bare == cleaned { line } else { cleaned }).collect();
            self.bytes = Bytes::of(kept.join("\n"));
        }
    }

    pub fn digest(&self) -> Digest {
        Digest::of_bytes(Label::Document, &self.bytes)
    }

    pub fn size(&self) -> usize {
        self.bytes.len()
    }

    pub fn understanding(&self) -> Result<Understanding> {
        let retrieval::Document { title, date, status, .. } = self.read()?;
        let status = match status {
            retrieval::Status::Final => Status::Final,
            retrieval::Status::Draft => Status::Draft,
            retrieval::Status::Superseded => Status::Superseded,
        };
        Ok(self.correction.clone().unwrap_or(Understanding { title, date, status }))
    }

    /// What its importer should know, in sentences that can follow its name.
    pub fn remarks(&self) -> Result<Vec<String>> {
        let unknown = self.read()?.unknown_status.filter(|_| self.correction.is_none());
        let unknown =
            unknown.map(|status| format!("its status “{status}” was not understood, so it is taken for final."));
        let redacted = (self.redacted > 0).then(|| format!("{} redacted.", text::count(self.redacted, "credential")));
        Ok([self.remark.clone(), unknown, redacted].into_iter().flatten().collect())
    }

    fn read(&self) -> Result<retrieval::Document> {
        retrieval::Document::read(&self.name, &self.bytes).map_err(refusal)
    }

    /// Where it goes, or `None` if it is stored already. Many files are called `postmortem.md`, so one that is not an
    /// edit of its namesake gets a number after its name. An edit is new even if it goes back to earlier text, and
    /// so is a correction of what was understood.
    async fn place(&self, db: &Db, tenant: TenantId) -> Result<Option<Place>> {
        let (read, digest) = (self.read()?, self.digest());
        for name in (1..).map(|number| numbered(&self.name, number)) {
            let editions = memories::editions(db, tenant, &name).await?;
            let Some(latest) = editions.first() else {
                return Ok(memories::with_digest(db, tenant, digest)
                    .await?
                    .is_none()
                    .then_some(Place { name, follows: None }));
            };
            if latest.memory.digest == digest && self.correction.as_ref().is_none_or(|said| said.is_of(latest)) {
                return Ok(None);
            }
            let earlier = retrieval::Document::read(&self.name, &memories::file(db, tenant, latest.id()).await?);
            if earlier.is_ok_and(|earlier| read.is_edit_of(&earlier))
                || editions.iter().any(|edition| edition.memory.digest == digest)
            {
                return Ok(Some(Place { name, follows: Some(latest.clone()) }));
            }
        }
        unreachable!("some number is free")
    }

    /// The caller holds the tenant's lock.
    pub async fn store(&self, tx: &Tx, tenant: TenantId, importer: Option<PersonId>, now: Timestamp) -> Result<()> {
        let copy = || Code::Conflict.because("One of these files is a copy of another. Leave it out.");
        let Place { name, follows } = self.place(tx, tenant).await?.ok_or_else(copy)?;
        let (read, Understanding { title, date, status }) = (self.read()?, self.understanding()?);
        let date = date.and_then(|date| jiff::tz::Offset::UTC.to_timestamp(date.into()).ok());
        let document = Document {
            name: name.clone(),
            edition: follows.and_then(|latest| latest.document).map_or(1, |latest| latest.edition + 1),
            status,
            is_converted: self.is_converted,
            services: read.services,
            is_dated: date.is_some(),
        };
        let record = MemoryRecord {
            tenant,
            memory: Memory::new(self.memory, self.digest(), Outcome::Unmeasured, BTreeSet::from_iter(importer)),
            title: text::clip(&title, 200),
            service: None,
            alert: None,
            version: read.version,
            known_at: date.map_or(now, Timestamp::from),
            incident: None,
            lesson: None,
            reuses: None,
            document: Some(document),
            certified_in: None,
            superseded_by: None,
            inherited: Inherited::default(),
            ruled_at: None,
        };
        memories::add(tx, &record).await?;
        memories::add_file(tx, tenant, self.memory, &self.bytes).await?;
        passages::add(tx, tenant, self.memory, &retrieval::passages(&title, &read.body)).await?;
        lineage::settle_editions(tx, tenant, &name, now).await
    }
}

struct Place {
    name: String,
    /// The latest edition so far.
    follows: Option<MemoryRecord>,
}

/// `postmortem.md`, `postmortem (2).md`, and so on.
fn numbered(name: &str, number: u32) -> String {
    match name.rsplit_once('.').filter(|(_, extension)| !extension.contains('/')) {
        _ if number == 1 => name.into(),
        Some((stem, extension)) => format!("{stem} ({number}).{extension}"),
        None => format!("{name} ({number})"),
    }
}

/// What to tell an importer whose imports nobody else could review.
pub async fn lonely_warning(db: &Db, tenant: TenantId, importer: PersonId) -> Result<Option<&'static str>> {
    let reviewers: Vec<_> = people::all(db, tenant).await?.into_iter().filter(|it| it.holds(Role::Reviewer)).collect();
    Ok(if reviewers.iter().any(|person| person.id != importer) {
        None
    } else if people::is_one_person(db, tenant).await? {
        Some(
            "You are the only person here, so as a reviewer you may certify your own documents. They are marked self-reviewed.",
        )
    } else {
        Some("Nobody else is a reviewer, and an importer cannot review their own imports. Invite a reviewer.")
    })
}
