//! Whether a memory may be recommended. Similarity finds candidates; it never makes one eligible.

use std::collections::BTreeSet;

use semver::{Version, VersionReq};
use serde::{Deserialize, Serialize};

use super::{Doubts, Lifecycle, Memory, Outcome};
use crate::{TenantId, Timestamp, json_column, words};

words! {
    pub enum Code {
        PendingReview = "LIFECYCLE_PENDING_REVIEW",
        Quarantined = "LIFECYCLE_QUARANTINED",
        Rejected = "LIFECYCLE_REJECTED",
        Revoked = "LIFECYCLE_REVOKED",
        Superseded = "LIFECYCLE_SUPERSEDED",
        Expired = "LIFECYCLE_EXPIRED",
        ServiceMismatch = "SERVICE_MISMATCH",
        VersionMismatch = "SERVICE_VERSION_MISMATCH",
        KnownFailed = "KNOWN_FAILED_OUTCOME",
        Inconclusive = "INCONCLUSIVE_OUTCOME",
        Unmeasured = "UNMEASURED_OUTCOME",
        Late = "LATE_RECOVERY",
        MovedTheFault = "FAULT_MAY_HAVE_MOVED",
        SharedCredit = "SHARED_CREDIT",
        SubjectNotAlerting = "SUBJECT_NOT_ALERTING",
        /// A mark, not a refusal: teams deploy daily, and many versions cannot be compared.
        VersionUnverified = "VERSION_UNVERIFIED",
        /// A mark too: a fix is tried in staging so that it can be used in production.
        EnvironmentUnverified = "ENVIRONMENT_UNVERIFIED",
    }
}

impl Code {
    pub fn is_mark(self) -> bool {
        matches!(self, Self::VersionUnverified | Self::EnvironmentUnverified)
    }

    /// One for each doubt.
    pub fn of_doubts(Doubts { late, moved_the_fault, shared }: Doubts) -> impl Iterator<Item = Self> {
        those_that_hold([(Self::Late, late), (Self::MovedTheFault, moved_the_fault), (Self::SharedCredit, shared)])
    }
}

fn those_that_hold(codes: impl IntoIterator<Item = (Code, bool)>) -> impl Iterator<Item = Code> {
    codes.into_iter().filter_map(|(code, holds)| holds.then_some(code))
}

/// The incident that memory is wanted for.
#[derive(Clone, Copy, Debug)]
pub struct Situation<'a> {
    pub tenant: TenantId,
    pub service: &'a str,
    pub version: Option<&'a str>,
    pub now: Timestamp,
}

#[derive(Clone, Copy, Debug)]
pub struct Candidate<'a> {
    pub tenant: TenantId,
    pub memory: &'a Memory,
    /// The service and version on which it was learned.
    pub service: Option<&'a str>,
    pub version: Option<&'a str>,
    /// The same fix has since been measured to fail on this fault.
    pub known_failed: bool,
    pub inherited: &'a Inherited,
    pub fit: Fit,
}

/// What other memories and the incident's alerts say of a fix that worked.
#[derive(Clone, Copy, Debug, Default)]
pub struct Fit {
    /// On another incident, which clears any doubt.
    pub has_worked_again: bool,
    /// It acts on the alerting host, queue or the like, and none that it could take is alerting.
    pub lacks_subject: bool,
    /// It has worked only in another environment.
    pub is_from_elsewhere: bool,
}

/// What holds for a memory because of rulings on others: on the fix that it reuses, or on a later edition.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Inherited {
    /// The state that takes the place of its own certification.
    pub state: Option<Lifecycle>,
    /// Ranges that the running version must be in, beside its own.
    pub versions: BTreeSet<String>,
    pub expires_at: Option<Timestamp>,
}
json_column!(Inherited);

impl Inherited {
    /// What the reuses of `original` inherit, where `self` is what it has inherited itself.
    pub fn passed_on_by(&self, original: &Memory) -> Self {
        Self {
            state: self.state.or(Some(original.state).filter(|state| *state != Lifecycle::Certified)),
            versions: self.versions.iter().chain(&original.versions).cloned().collect(),
            expires_at: self.expires_at.into_iter().chain(original.expires_at).min(),
        }
    }

    /// The state of `heir` at this time. An expiry holds from its very moment, whenever the job that records it runs.
    pub fn state_of(&self, heir: &Memory, now: Timestamp) -> Lifecycle {
        let has_lapsed = heir.has_lapsed(now) || self.expires_at.is_some_and(|end| end <= now);
        match heir.state {
            Lifecycle::Certified => self.state.unwrap_or(if has_lapsed { Lifecycle::Expired } else { heir.state }),
            own => own,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Eligibility {
    pub codes: Vec<Code>,
}

impl Eligibility {
    pub fn is_eligible(&self) -> bool {
        self.codes.iter().all(|code| code.is_mark())
    }

    pub fn is_in_doubt(&self) -> bool {
        self.codes.iter().any(|code| matches!(code, Code::Late | Code::MovedTheFault | Code::SharedCredit))
    }

    /// Whether its certification stands, so that an agent may read its text.
    pub fn is_readable(&self) -> bool {
        use Code::*;
        !self
            .codes
            .iter()
            .any(|code| matches!(code, PendingReview | Quarantined | Rejected | Revoked | Superseded | Expired))
    }
}

/// `None` for another tenant's memory, which does not exist as far as this incident knows.
pub fn assess(candidate: &Candidate, situation: &Situation) -> Option<Eligibility> {
    if candidate.tenant != situation.tenant {
        return None;
    }
    let memory = candidate.memory;
    let lifecycle = match candidate.inherited.state_of(memory, situation.now) {
        Lifecycle::Certified => None,
        Lifecycle::PendingReview => Some(Code::PendingReview),
        Lifecycle::Quarantined => Some(Code::Quarantined),
        Lifecycle::Rejected => Some(Code::Rejected),
        Lifecycle::Revoked => Some(Code::Revoked),
        Lifecycle::Superseded => Some(Code::Superseded),
        Lifecycle::Expired => Some(Code::Expired),
    };
    let fit = if candidate.service.is_some_and(|service| service != situation.service) {
        Some(Code::ServiceMismatch)
    } else {
        let range = memory.versions.clone().or_else(|| default_range(candidate.version?));
        let fits = |range: &String| in_range(range, situation.version?);
        let inherited_excludes = candidate.inherited.versions.iter().any(|range| fits(range) == Some(false));
        match range.as_ref().and_then(fits) {
            _ if inherited_excludes => Some(Code::VersionMismatch),
            Some(true) => None,
            Some(false) => Some(Code::VersionMismatch),
            None => Some(Code::VersionUnverified),
        }
    };
    let outcome = match memory.outcome {
        Outcome::Recovered => candidate.known_failed.then_some(Code::KnownFailed),
        // A late recovery has overtaken it, or a reviewer has replaced it.
        Outcome::NotRecovered if memory.state == Lifecycle::Superseded => None,
        Outcome::NotRecovered => Some(Code::KnownFailed),
        Outcome::Inconclusive => Some(Code::Inconclusive),
        Outcome::Unmeasured => Some(Code::Unmeasured),
    };
    let mut codes: Vec<_> = [lifecycle, fit, outcome].into_iter().flatten().collect();
    if memory.outcome == Outcome::Recovered {
        let Fit { has_worked_again, lacks_subject, is_from_elsewhere } = candidate.fit;
        codes.extend(Code::of_doubts(memory.doubts).filter(|_| !memory.is_vouched_for && !has_worked_again));
        codes.extend(those_that_hold([
            (Code::SubjectNotAlerting, lacks_subject),
            (Code::EnvironmentUnverified, is_from_elsewhere),
        ]));
    }
    Some(Eligibility { codes })
}

/// The position of the most similar eligible candidate, if there is one. The earlier wins a tie.
pub fn recommend<'a>(candidates: impl IntoIterator<Item = (f32, &'a Eligibility)>) -> Option<usize> {
    let eligible = candidates.into_iter().enumerate().filter(|(_, (_, eligibility))| eligibility.is_eligible());
    eligible.min_by(|(_, (a, _)), (_, (b, _))| b.total_cmp(a)).map(|(position, _)| position)
}

/// Unless its reviewer says otherwise, a lesson holds for the major version it was learned on.
pub fn default_range(version: &str) -> Option<String> {
    release(version).map(|version| format!("{}.x", version.major))
}

/// `4.2-4.5` is none, since it would be read as a pre-release of 4.2.
pub fn is_range(text: &str) -> bool {
    let is_number = |rest: &str| rest.trim_start_matches([' ', 'v', 'V']).starts_with(|c: char| c.is_ascii_digit());
    alternatives(text).is_some() && !text.split('-').skip(1).any(is_number)
}

/// `None` where the two cannot be compared, as with a commit hash.
pub fn in_range(range: &str, version: &str) -> Option<bool> {
    let version = release(version)?;
    Some(alternatives(range)?.iter().any(|range| range.matches(&version)))
}

/// A version with no operator covers only what it spells: `4.2.0` that release, and `4.2` its patches. A list of such
/// versions covers each. Cargo's own reading of `4.2.0` would reach up to 5.
fn alternatives(range: &str) -> Option<Vec<VersionReq>> {
    let parts: Vec<_> = range.split(',').map(|part| part.trim().trim_start_matches(['v', 'V'])).collect();
    let is_bare = |part: &&str| part.starts_with(|c: char| c.is_ascii_digit());
    let explicit = parts.iter().map(|part| match part.split(['-', '+']).next() {
        Some(numbers) if is_bare(part) => format!("={numbers}"),
        _ => part.to_string(),
    });
    if parts.iter().all(is_bare) {
        explicit.map(|version| version.parse().ok()).collect()
    } else {
        Some(vec![explicit.collect::<Vec<_>>().join(",").parse().ok()?])
    }
}

/// Reads `v4.2`, `4.2.1-rc1` or `4.2.1+build` as its release. A bare number is more likely a build
/// counter than a major version, so it is not read.
fn release(text: &str) -> Option<Version> {
    let numbers = text.trim().trim_start_matches(['v', 'V']).split(['-', '+']).next()?;
    match *numbers.split('.').map(|number| number.parse().ok()).collect::<Option<Vec<u64>>>()? {
        [major, minor] => Some(Version::new(major, minor, 0)),
        [major, minor, patch, ..] => Some(Version::new(major, minor, patch)),
        _ => None,
    }
}
