//! A memory, in a list and on its own page. Both areas show the same; only the review area can rule.

use std::time::Duration;

use authority::{
    Command, Event, Kind, MemoryId, PersonId, Timestamp,
    memory::{Decision, Doubts, Lifecycle, Outcome, Ruling, eligibility, eligibility::Code},
    receipt,
};

use super::{AttemptView, document::DocumentView, words};
use crate::{
    Result,
    db::Db,
    memory::TrackRecord,
    model::{environment::Environment, text},
    store::{
        incident::{alerts, alerts::Alert, incidents},
        investigation::change_events::ChangeEvent,
        ledger,
        memory::{
            memories,
            memories::{MemoryRecord, Status},
        },
        receipts,
        tenant::people,
    },
    workflow::{
        Texts,
        incident::History,
        investigation::{board::Stated, changes},
        memory::reviewing,
    },
};

/// Of its incident's alerts, so many are read to name other subjects.
const ALERTS_READ: usize = 200;

pub struct MemoryRow {
    pub record: MemoryRecord,
    /// Successful reuses that are in the same list, grouped under this one.
    pub reuses: Vec<MemoryRow>,
    pub tracks: Vec<(Option<Environment>, TrackRecord)>,
    pub is_own_work: bool,
    /// It is here only to head its reuses.
    pub is_heading: bool,
}

impl MemoryRow {
    /// Groups each successful reuse under its original, fetching the original if it is not among them.
    pub async fn group(db: &Db, records: Vec<MemoryRecord>, viewer: PersonId) -> Result<Vec<Self>> {
        let Some(tenant) = records.first().map(|record| record.tenant) else { return Ok(Vec::new()) };
        let original = |record: &MemoryRecord| record.reuses.filter(|_| record.memory.outcome == Outcome::Recovered);
        let ids: Vec<_> = records.iter().flat_map(|record| [Some(record.id()), original(record)]).flatten().collect();
        let later = memories::reuses_of(db, tenant, &ids).await?;
        let is_alone = people::is_one_person(db, tenant).await?;
        let row = |record: MemoryRecord, is_heading| Self {
            tracks: TrackRecord::by_environment(&record, &later),
            is_own_work: record.memory.bars(viewer, is_alone),
            reuses: Vec::new(),
            is_heading,
            record,
        };

        let mut rows: Vec<Self> = Vec::new();
        for record in &records {
            let head = original(record).unwrap_or(record.id());
            if rows.iter().all(|row| row.record.id() != head) {
                let listed = records.iter().find(|record| record.id() == head && original(record).is_none());
                rows.push(match listed {
                    Some(listed) => row(listed.clone(), false),
                    None => row(memories::get(db, tenant, head).await?, true),
                });
            }
            if let Some(group) = rows.iter_mut().find(|row| row.record.id() == head && head != record.id()) {
                group.reuses.push(row(record.clone(), false));
            }
        }
        Ok(rows)
    }

    pub fn disagrees(&self) -> bool {
        let opinion = self.record.lesson.as_ref().and_then(|lesson| lesson.assessed_as);
        opinion.is_some_and(|opinion| Outcome::from(opinion) != self.record.memory.outcome)
    }

    pub fn doubts(&self) -> impl Iterator<Item = &'static str> {
        Code::of_doubts(self.record.memory.doubts).map(words::meaning)
    }

    pub fn can_certify(&self) -> bool {
        !self.is_own_work
            && self.record.memory.after(Kind::Certify).is_ok()
            && self.record.status() != Status::Draft
            && self.record.state() != Lifecycle::Superseded
    }
}

pub struct MemoryPage {
    pub row: MemoryRow,
    pub attempt: Option<AttemptView>,
    /// Of its incident.
    pub alerts: Vec<Alert>,
    /// How long after the action it recovered, if that was late.
    late_after: Option<Duration>,
    /// What else was done between the onset and its verdict, in its environment. Oldest first.
    pub meanwhile: Vec<ChangeEvent>,
    /// Of its incident, if one was settled.
    pub cause: Option<Stated>,
    pub document: Option<DocumentView>,
    /// Certifying it would be a self-review.
    pub is_own_document: bool,
    /// What could supersede it.
    pub successors: Vec<MemoryRecord>,
    pub involved: String,
    pub rulings: Vec<Told>,
    pub later: Vec<MemoryRecord>,
    pub has_receipt: bool,
    /// The versions that it holds for unless its reviewer says otherwise.
    pub versions: String,
    /// The expiry that certifying it again would keep.
    pub kept_expiry: Option<Timestamp>,
    /// The certified edition that certifying this one would supersede.
    pub current_edition: Option<MemoryRecord>,
}

impl MemoryPage {
    /// `marked` is the position of a passage to point out.
    pub async fn load(
        db: &Db,
        viewer: &people::Person,
        id: MemoryId,
        marked: Option<usize>,
        now: Timestamp,
    ) -> Result<Self> {
        let (tenant, record) = (viewer.tenant, memories::get(db, viewer.tenant, id).await?);
        let (mut attempt, mut cause, mut document, mut has_receipt) = (None, None, None, false);
        let (mut alerts, mut late_after, mut meanwhile) = (Vec::new(), None, Vec::new());
        let rulings = rulings_of(db, &record).await?;
        match record.incident {
            Some(incident) => {
                let source = incidents::get(db, tenant, incident).await?;
                let history = History::of(db, &source).await?;
                meanwhile = changes::during(db, &source, record.attempt(), record.known_at).await?;
                let past = history.attempts().into_iter().find(|past| Some(past.digest()) == record.attempt());
                attempt = past.as_ref().map(|past| AttemptView::of(&history, past));
                late_after = past.and_then(|past| past.late_after());
                alerts = alerts::page(db, tenant, incident, 0, ALERTS_READ, now).await?;
                cause = history.board().into_iter().find(|claim| claim.is_cause);
                has_receipt = receipts::latest_of(db, tenant, incident).await?.is_some();
            }
            None => document = Some(DocumentView::load(db, &record, marked).await?),
        }
        let everyone = people::all(db, tenant).await?;
        let is_alone = people::is_one_person(db, tenant).await?;
        let later = memories::reuses_of(db, tenant, &[id]).await?;
        let editions = match &record.document {
            Some(document) => memories::editions(db, tenant, &document.name).await?,
            None => Vec::new(),
        };
        Ok(Self {
            kept_expiry: reviewing::kept_expiry(db, &record, now).await?,
            is_own_document: is_alone && record.memory.involved.contains(&viewer.id),
            successors: match record.memory.after(Kind::Supersede) {
                Ok(_) => memories::successors_for(db, &record).await?,
                Err(_) => Vec::new(),
            },
            current_edition: editions
                .into_iter()
                .find(|edition| edition.id() != id && edition.state() == Lifecycle::Certified),
            involved: text::list(
                everyone.iter().filter(|person| record.memory.involved.contains(&person.id)).map(|person| &person.name),
            ),
            versions: record
                .memory
                .versions
                .clone()
                .or_else(|| eligibility::default_range(record.version.as_ref()?))
                .unwrap_or_default(),
            row: MemoryRow {
                tracks: TrackRecord::by_environment(&record, &later),
                is_own_work: record.memory.bars(viewer.id, is_alone),
                reuses: Vec::new(),
                is_heading: false,
                record,
            },
            attempt,
            alerts,
            late_after,
            meanwhile,
            cause,
            document,
            rulings,
            later,
            has_receipt,
        })
    }

    /// The rulings other than certifying that are possible now: pairs of value and name.
    pub fn other_rulings(&self) -> Vec<(Kind, &'static str)> {
        let all = [
            (Kind::Quarantine, "Quarantine"),
            (Kind::RejectMemory, "Reject"),
            (Kind::Revoke, "Revoke"),
            (Kind::ExpireMemory, "Expire now"),
            (Kind::Supersede, "Supersede"),
        ];
        all.into_iter()
            .filter(|(kind, _)| !self.row.is_own_work && self.row.record.memory.after(*kind).is_ok())
            .filter(|(kind, _)| *kind != Kind::Supersede || !self.successors.is_empty())
            .collect()
    }

    /// What a reviewer must be shown before vouching for it, in sentences.
    pub fn doubts(&self) -> Vec<String> {
        let Doubts { late, moved_the_fault, shared } = self.row.record.memory.doubts;
        let delay = self.late_after.filter(|_| late).map(text::span).map(|delay| {
            format!(
                "It recovered only {delay} after the action, when its time was up. The fault may have ended by itself."
            )
        });
        let moved = moved_the_fault.then(|| {
            let named = self.attempt.as_ref().and_then(|attempt| attempt.subject.as_ref()?.began_to_fail(&self.alerts));
            named.unwrap_or_else(|| "Another subject began to fail meanwhile.".into())
        });
        let rivals = self.attempt.iter().filter(|_| shared).flat_map(|attempt| &attempt.shared_with);
        delay.into_iter().chain(moved).chain(rivals.map(|(_, words)| words.clone())).collect()
    }

    /// What agents and operators will be told once a fix that worked is certified.
    pub fn recommendation(&self) -> Option<String> {
        let record = &self.row.record;
        let recipe = record.recipe().filter(|_| record.memory.outcome == Outcome::Recovered)?;
        let (alert, service) = record.alert.as_ref().zip(record.service.as_ref())?;
        let elsewhere =
            record.env().map(|env| format!(" Outside {env}, it comes with a warning until it has worked there."));
        Some(format!(
            "{} on {} is then recommended to agents and operators when {alert}, or a similar alert, fires on {service} \
             at a version that the field Versions allows. It still needs an approval.{}",
            recipe.in_general(),
            recipe.targets(),
            elsewhere.unwrap_or_default()
        ))
    }

    pub fn was_overtaken(&self) -> bool {
        self.row.record.memory.outcome == Outcome::NotRecovered && self.late_after.is_some()
    }

    pub fn is_certified(&self) -> bool {
        self.row.record.memory.state == Lifecycle::Certified
    }

    pub fn is_failure(&self) -> bool {
        self.row.record.memory.outcome == Outcome::NotRecovered
    }
}

/// A ruling, as a memory's history shows it.
pub struct Told {
    pub at: Timestamp,
    pub sentence: String,
    /// The versions and the expiry that a certification set.
    pub limits: Option<(Option<String>, Option<Timestamp>)>,
}

impl Told {
    fn of(event: &Event, ruling: &Ruling, sentence: String) -> Self {
        let limits = match &ruling.decision {
            Decision::Certify { versions, expires_at, .. } => Some((versions.clone(), *expires_at)),
            _ => None,
        };
        Self { at: event.at, sentence, limits }
    }
}

/// Oldest first.
pub async fn rulings_of(db: &Db, record: &MemoryRecord) -> Result<Vec<Told>> {
    if let Some(incident) = record.incident {
        let history = History::of(db, &incidents::get(db, record.tenant, incident).await?).await?;
        let told = |step: &(Event, Command)| match &step.1 {
            Command::Review(it) if it.memory == record.id() => Some(Told::of(&step.0, it, history.describe(step))),
            _ => None,
        };
        return Ok(history.steps.iter().filter_map(told).collect());
    }
    let mut rulings = Vec::new();
    for stored in ledger::mentioning(db, record.tenant, record.id()).await? {
        // The import itself is no ruling.
        let Ok((event, ruling)) = stored.parse::<Ruling>() else { continue };
        let mut texts = Texts::default();
        texts.extend(stored.disclosures);
        let sentence = receipt::describe(&event.actor, &Command::Review(ruling.clone()), &texts.plain());
        rulings.push(Told::of(&event, &ruling, sentence));
    }
    Ok(rulings)
}
