//! Turns a file into a memory that waits for review.

use std::collections::BTreeSet;

use authority::{
    Bytes, Digest, MemoryId, PersonId, Role, TenantId, Timestamp,
    canonical::Label,
    memory::{Memory, Outcome},
};
use serde::{Deserialize, Serialize};

use crate::{
    App, Code, Result, random,
    store::{
        Db, Tx,
        memories::{self, Document, Record, Status},
        passages, people,
    },
    text,
};

pub const EXTENSIONS: &[&str] = &["md", "markdown", "mdx", "txt", "text"];

/// A file that was found to be readable and new.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Import {
    pub memory: MemoryId,
    name: String,
    bytes: Bytes,
    /// How many credentials were taken out. If any, what is kept is the cleaned text and not the file.
    pub redacted: usize,
}

impl Import {
    /// `None` if there is nothing new in it. `name` is its path under the folder that it came from.
    pub async fn prepare(app: &App, db: &Db, tenant: TenantId, name: &str, bytes: Vec<u8>) -> Result<Option<Self>> {
        let steps = name.split(['/', '\\']).filter(|step| !step.trim_matches('.').is_empty());
        let name = steps.collect::<Vec<_>>().join("/").replace(char::is_control, " ");
        Code::Invalid.unless((1..=400).contains(&name.len()), "its name must have 1 to 400 bytes; rename it")?;
        let mut import = Self { memory: random::id(), name, bytes: Bytes(bytes), redacted: 0 };
        import.read()?;
        if let (cleaned, holes @ 1..) = app.guard.clean(&retrieval::decode(&import.bytes).unwrap_or_default()) {
            (import.bytes, import.redacted) = (Bytes::of(&*cleaned), holes);
        }
        Ok(import.is_new(db, tenant).await?.then_some(import))
    }

    pub fn digest(&self) -> Digest {
        Digest::of_bytes(Label::Document, &self.bytes)
    }

    pub fn read(&self) -> Result<retrieval::Document> {
        retrieval::Document::read(&self.name, &self.bytes).map_err(|fault| Code::Invalid.because(fault.to_string()))
    }

    /// An edit is new even if it goes back to earlier text. A copy under another name is not.
    pub async fn is_new(&self, db: &Db, tenant: TenantId) -> Result<bool> {
        Ok(match memories::editions(db, tenant, &self.name).await?.first() {
            Some(latest) => latest.memory.digest != self.digest(),
            None => memories::with_digest(db, tenant, self.digest()).await?.is_none(),
        })
    }

    /// The caller holds the tenant's lock.
    pub async fn store(&self, tx: &Tx, tenant: TenantId, importer: Option<PersonId>, now: Timestamp) -> Result<()> {
        let read = self.read()?;
        let date = read.date.and_then(|date| jiff::tz::Offset::UTC.to_timestamp(date.into()).ok());
        let document = Document {
            name: self.name.clone(),
            edition: memories::editions(tx, tenant, &self.name).await?.len() as u32 + 1,
            status: match read.status {
                retrieval::Status::Final => Status::Final,
                retrieval::Status::Draft => Status::Draft,
                retrieval::Status::Superseded => Status::Superseded,
            },
            services: read.services,
            is_dated: date.is_some(),
        };
        let record = Record {
            tenant,
            memory: Memory::new(self.memory, self.digest(), Outcome::Unmeasured, BTreeSet::from_iter(importer)),
            title: text::clip(&read.title, 200),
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
        };
        memories::add(tx, &record).await?;
        memories::add_file(tx, tenant, self.memory, &self.bytes).await?;
        passages::add(tx, tenant, self.memory, &retrieval::passages(&read.title, &read.body)).await
    }
}

/// What to tell an importer whose imports nobody could review.
pub async fn lonely_warning(db: &Db, tenant: TenantId, importer: PersonId) -> Result<Option<&'static str>> {
    let has_reviewer =
        people::all(db, tenant).await?.iter().any(|person| person.id != importer && person.holds(Role::Reviewer));
    Ok((!has_reviewer)
        .then_some("Nobody else is a reviewer, and an importer cannot review their own imports. Invite a reviewer."))
}
