//! Whether a memory may be recommended. Similarity finds candidates; it never makes one eligible.

use semver::{Version, VersionReq};

use crate::{
    TenantId, Timestamp,
    memory::{Lifecycle, Memory, Outcome},
    words,
};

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
        /// A mark, not a refusal: teams deploy daily, and many versions cannot be compared.
        VersionUnverified = "VERSION_UNVERIFIED",
    }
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
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Eligibility {
    pub codes: Vec<Code>,
}

impl Eligibility {
    pub fn is_eligible(&self) -> bool {
        self.codes.iter().all(|code| *code == Code::VersionUnverified)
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
    let lifecycle = match memory.state {
        // The expiry holds from its very moment, whenever the job that records it runs.
        Lifecycle::Certified => memory.has_lapsed(situation.now).then_some(Code::Expired),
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
        match range.zip(situation.version).and_then(|(range, version)| in_range(&range, version)) {
            Some(true) => None,
            Some(false) => Some(Code::VersionMismatch),
            None => Some(Code::VersionUnverified),
        }
    };
    let outcome = match memory.outcome {
        Outcome::Recovered => candidate.known_failed.then_some(Code::KnownFailed),
        Outcome::NotRecovered => Some(Code::KnownFailed),
        Outcome::Inconclusive => Some(Code::Inconclusive),
        Outcome::Unmeasured => Some(Code::Unmeasured),
    };
    Some(Eligibility { codes: [lifecycle, fit, outcome].into_iter().flatten().collect() })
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

pub fn is_range(text: &str) -> bool {
    VersionReq::parse(text).is_ok()
}

/// `None` where the two cannot be compared, as with a commit hash.
pub fn in_range(range: &str, version: &str) -> Option<bool> {
    Some(VersionReq::parse(range).ok()?.matches(&release(version)?))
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
