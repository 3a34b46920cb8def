//! Which past fixes resemble an incident, and which of those may be recommended for it.

use std::{cmp::Reverse, collections::HashMap};

use authority::{
    Timestamp,
    eligibility::{self, Code, Eligibility, Situation},
    memory::Outcome,
};
use serde::Serialize;

use crate::{
    App, Result,
    alert::Signature,
    store::{
        Db, incidents,
        memories::{self, Record, Status},
        signatures,
    },
};

const SHOWN: usize = 3;
/// How many different situations are compared by meaning. Beyond those nearest in words, words decide.
const EMBEDDED: usize = 20;

/// A memory, judged for one incident.
#[derive(Clone, Debug)]
pub struct Assessed {
    pub record: Record,
    pub eligibility: Eligibility,
    pub track: TrackRecord,
    /// It was learned on, or tied to, this very alert on this very service.
    pub has_signature: bool,
}

#[derive(Clone, Debug)]
pub struct Candidate {
    pub memory: Assessed,
    pub similarity: f32,
    pub is_recommended: bool,
}

/// How the fix fared when later proposals cited and repeated it.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct TrackRecord {
    pub recovered: usize,
    pub failed: usize,
}

impl TrackRecord {
    pub fn of(original: &Record, others: &[Record]) -> Self {
        let count = |outcome| {
            others.iter().filter(|other| other.reuses == Some(original.id()) && other.memory.outcome == outcome).count()
        };
        Self { recovered: count(Outcome::Recovered), failed: count(Outcome::NotRecovered) }
    }

    fn balance(self) -> isize {
        self.recovered as isize - self.failed as isize
    }
}

/// Judges the memories of the incident's services. Those with the best track record come first,
/// and then the newest.
pub async fn assess(db: &Db, incident: &incidents::Record, now: Timestamp) -> Result<Vec<Assessed>> {
    let signatures = signatures::of_incident(db, incident.tenant(), incident.id()).await?;
    let services: Vec<_> = signatures.iter().map(|signature| signature.service.as_str()).collect();
    let records = memories::of_services(db, incident.tenant(), &services).await?;

    let has_signature = |record: &Record| {
        let is_its = |Signature { service, alert, .. }: &Signature| {
            (record.service.as_ref(), record.alert.as_ref()) == (Some(service), Some(alert))
        };
        signatures.iter().any(is_its)
    };
    let judge = |record: &Record, known_failed| {
        let service = record
            .service
            .as_deref()
            .filter(|service| services.contains(service))
            .unwrap_or(&incident.signature.service);
        // The incident knows the version of its own service, not of those merged into it.
        let version = incident.version.as_deref().filter(|_| service == incident.signature.service);
        let (tenant, memory) = (record.tenant, &record.memory);
        let candidate = eligibility::Candidate {
            tenant,
            memory,
            service: record.service.as_deref(),
            version: record.version.as_deref(),
            known_failed,
        };
        eligibility::assess(&candidate, &Situation { tenant: incident.tenant(), service, version, now })
    };
    // A failure counts once a reviewer has certified it for this version, or if it happened right here.
    let counts = |failure: &Record| {
        let stands = |judged: Eligibility| judged.is_readable() && !judged.codes.contains(&Code::VersionMismatch);
        failure.incident == Some(incident.id()) || (has_signature(failure) && judge(failure, false).is_some_and(stands))
    };
    let failures: Vec<_> =
        records.iter().filter(|record| record.memory.outcome == Outcome::NotRecovered && counts(record)).collect();
    let has_since_failed = |record: &Record| {
        let repeats = |failure: &Record| {
            failure.lesson.as_ref().zip(record.lesson.as_ref()).is_some_and(|(a, b)| a.fix.repeats(&b.fix))
        };
        failures.iter().any(|failure| failure.known_at > record.known_at && repeats(failure))
    };

    let assessed = |record: &Record| {
        let eligibility = judge(record, has_since_failed(record))?;
        Some(Assessed {
            record: record.clone(),
            eligibility,
            track: TrackRecord::of(record, &records),
            has_signature: has_signature(record),
        })
    };
    let mut all: Vec<_> = records.iter().filter_map(assessed).collect();
    all.sort_by_key(|assessed| Reverse(assessed.track.balance()));
    Ok(all)
}

/// The certified memory with this incident's signature: a measured fix if there is one, or else a
/// document that a reviewer tied to the alert.
pub async fn recall(db: &Db, incident: &incidents::Record, now: Timestamp) -> Result<Option<Assessed>> {
    let mut own = assess(db, incident, now).await?;
    own.retain(|memory| memory.has_signature && memory.record.status() == Status::Final);
    let is_precedent = |memory: &&Assessed| {
        memory.eligibility.codes.iter().all(|code| matches!(code, Code::Unmeasured | Code::VersionUnverified))
    };
    Ok(own.iter().find(|memory| memory.eligibility.is_eligible()).or(own.iter().find(is_precedent)).cloned())
}

/// The most similar past attempts, eligible or not. The recommended one is always among them.
pub async fn candidates(app: &App, db: &Db, incident: &incidents::Record) -> Result<Vec<Candidate>> {
    let mut past = assess(db, incident, app.clock.now()).await?;
    past.retain(|memory| memory.record.incident.is_some_and(|source| source != incident.id()));
    if past.is_empty() {
        return Ok(Vec::new());
    }

    let situation = incident.situation();
    let vector = app.library.embed(&situation).await;
    let compare = |memory: Assessed| {
        let theirs = incidents::situation(memory.record.alert.as_deref().unwrap_or_default(), &memory.record.title);
        (retrieval::similarity(&situation, &theirs, None), theirs, memory)
    };
    let mut compared: Vec<_> = past.into_iter().map(compare).collect();
    compared.sort_by(|(a, ..), (b, ..)| b.total_cmp(a));

    // A service has few different alerts, and the library remembers their vectors.
    let mut vectors = HashMap::new();
    let mut found = Vec::new();
    for (by_words, theirs, memory) in compared {
        if vector.is_some() && vectors.len() < EMBEDDED && !vectors.contains_key(&theirs) {
            vectors.insert(theirs.clone(), app.library.embed(&theirs).await);
        }
        let pair = vector.as_ref().zip(vectors.get(&theirs).and_then(Option::as_ref));
        let similarity = pair.map_or(by_words, |pair| retrieval::similarity(&situation, &theirs, Some(pair)));
        // The same alert on the same service is a candidate however its text has been reworded.
        if similarity >= retrieval::SIMILARITY_FLOOR || memory.has_signature {
            found.push(Candidate { memory, similarity, is_recommended: false });
        }
    }
    found.sort_by(|a, b| b.similarity.total_cmp(&a.similarity));

    if let Some(best) =
        eligibility::recommend(found.iter().map(|candidate| (candidate.similarity, &candidate.memory.eligibility)))
    {
        found[best].is_recommended = true;
        found.swap(best, best.min(SHOWN - 1));
    }
    found.truncate(SHOWN);
    Ok(found)
}
