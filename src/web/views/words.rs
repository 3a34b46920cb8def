//! How states and codes are put to people. A tone is a class in the stylesheet.

use askama::filters::Safe;
use authority::{
    Severity, State, Verdict,
    incident::proposal::Risk,
    investigation::board::{Confidence, Source},
    memory::{Lifecycle, Outcome, eligibility::Code},
    tenant::Suspension,
};

use crate::{
    memory::Assessed,
    model::{follow_up::Progress, responder},
    store::incident::listing::Need,
    workflow::incident::{notices, subject::Fared},
};

pub trait Worded {
    /// Its tone, and its name.
    fn words(&self) -> (&'static str, &'static str);

    fn label(&self) -> &'static str {
        self.words().1
    }

    fn tone(&self) -> &'static str {
        self.words().0
    }

    fn pill(&self) -> Safe<String> {
        Safe(format!(r#"<span class="pill {}">{}</span>"#, self.tone(), self.label()))
    }
}

/// Only the states that wait for an operator are solid, so that they stand out in a list.
impl Worded for State {
    fn words(&self) -> (&'static str, &'static str) {
        let tone = match self {
            Self::Investigating | Self::PostcheckReady => "agent",
            Self::AwaitingApproval | Self::AwaitingExecution => "warn solid",
            Self::Executing | Self::Observing => "busy",
            Self::ExecutionUnknown | Self::PostcheckUnavailable => "bad solid",
            Self::PendingReview => "good",
            Self::Reviewed | Self::Closed => "plain",
        };
        (tone, notices::stage(*self))
    }
}

impl Worded for Need {
    fn words(&self) -> (&'static str, &'static str) {
        match self {
            Self::Approval => ("warn", "Approve or reject the proposed fix"),
            Self::CarryingOut => ("warn", "Carry out the approved steps"),
            Self::Outcome => ("bad", "Find out whether the action ran"),
            Self::Measurement => ("bad", "Retry the measurement, or give it up"),
            Self::Answer => ("warn", "Answer an agent’s question"),
            Self::Acceptance => ("warn", "Accept the hand-over"),
            Self::Work => ("warn", "Take it on: agents have no tools here"),
            Self::Budget => ("warn", "Take it on, or renew the spent budget"),
        }
    }
}

impl Worded for Progress {
    fn words(&self) -> (&'static str, &'static str) {
        match self {
            Self::Open => ("busy", "Open"),
            Self::Done => ("good", "Done"),
            Self::Dropped => ("plain", "Dropped"),
        }
    }
}

impl Worded for Fared {
    fn words(&self) -> (&'static str, &'static str) {
        match self {
            Self::Failed => ("bad", "Failed"),
            Self::LacksData => ("warn", "Lacks data"),
            Self::Passed => ("good", "Passed"),
            Self::OtherBeganToFail => ("warn", "Began to fail"),
            Self::OtherStillFails => ("warn", "Still failing"),
            Self::OtherDidNotFail => ("plain", "Did not fail"),
        }
    }
}

impl Worded for Severity {
    fn words(&self) -> (&'static str, &'static str) {
        match self {
            Self::Critical => ("bad", "Critical"),
            Self::Error => ("warn", "Error"),
            Self::Warning => ("plain", "Warning"),
            Self::Info => ("plain", "Info"),
        }
    }
}

impl Worded for Risk {
    fn words(&self) -> (&'static str, &'static str) {
        match self {
            Self::Low => ("plain", "Low risk"),
            Self::Medium => ("warn", "Medium risk"),
            Self::High => ("bad", "High risk"),
        }
    }
}

impl Worded for Outcome {
    fn words(&self) -> (&'static str, &'static str) {
        match self {
            Self::Recovered => ("good", "Recovered"),
            Self::NotRecovered => ("bad", "Not recovered"),
            Self::Inconclusive => ("warn", "Inconclusive"),
            Self::Unmeasured => ("plain", "Document"),
        }
    }
}

impl Worded for Verdict {
    fn words(&self) -> (&'static str, &'static str) {
        Outcome::from(*self).words()
    }
}

impl Worded for Lifecycle {
    fn words(&self) -> (&'static str, &'static str) {
        match self {
            Self::PendingReview => ("warn", "Awaiting review"),
            Self::Certified => ("busy", "Certified"),
            Self::Quarantined => ("bad", "Quarantined"),
            Self::Rejected => ("plain", "Rejected"),
            Self::Revoked => ("bad", "Revoked"),
            Self::Superseded => ("plain", "Superseded"),
            Self::Expired => ("plain", "Expired"),
        }
    }
}

impl Worded for Confidence {
    fn words(&self) -> (&'static str, &'static str) {
        match self {
            Self::Speculative => ("plain", "Speculative"),
            Self::Plausible => ("plain", "Plausible"),
            Self::Likely => ("warn", "Likely"),
            Self::Supported => ("busy", "Supported"),
            Self::Confirmed => ("good", "Confirmed"),
        }
    }
}

impl Worded for Source {
    fn words(&self) -> (&'static str, &'static str) {
        match self {
            Self::Telemetry => ("busy", "Telemetry"),
            Self::Change => ("busy", "Change"),
            Self::Note => ("busy", "A signed note"),
            Self::BrowserNote => ("agent", "An unsigned note"),
            Self::Excerpt => ("agent", "An agent’s excerpt, unchecked"),
            Self::Precedent => ("plain", "Precedent"),
            Self::Fetched => ("busy", "Fetched"),
            Self::Reference => ("plain", "Reference"),
        }
    }
}

impl Worded for responder::Status {
    fn words(&self) -> (&'static str, &'static str) {
        match self {
            Self::Working => ("agent", "Working"),
            Self::Done => ("plain", "Done"),
            Self::Stopped => ("warn", "Stopped"),
            Self::Interrupted => ("plain", "Interrupted"),
        }
    }
}

impl Worded for responder::Role {
    fn words(&self) -> (&'static str, &'static str) {
        let name = match self {
            Self::Triage => "Triage",
            Self::Investigator => "Investigator",
            Self::Telemetry => "Specialist for metrics and logs",
            Self::Changes => "Specialist for changes",
            Self::Precedent => "Specialist for precedent",
            Self::Remediation => "Remediation",
            Self::Critic => "Critic",
            Self::Assessor => "Assessor",
            Self::Communicator => "Communicator",
            Self::Scribe => "Scribe",
        };
        ("plain", name)
    }
}

impl Worded for Suspension {
    fn words(&self) -> (&'static str, &'static str) {
        match self {
            Self::UseFailed => ("bad", "This fix did not end in recovery"),
            Self::FixRate => ("bad", "The agent’s fix rate fell below its objective"),
            Self::CatalogChanged => ("warn", "The catalogue changed"),
            Self::Restored => ("warn", "The database was restored or failed over"),
            Self::SignerStopped => ("warn", "Its signer lost their role or passkey"),
            Self::NoScope => ("warn", "It does not say where it holds"),
            Self::ResponderChanged => ("warn", "Its responder’s model or definition changed"),
        }
    }
}

/// Why a memory has this code on one incident.
pub fn explain(Assessed { record, failed_in, .. }: &Assessed, code: Code) -> String {
    match (code, failed_in, record.env()) {
        // Only a failed reuse sends a certified memory back.
        (Code::PendingReview, ..) if record.certified_in.is_some() => {
            "It failed when it was reused, so a reviewer must look again".into()
        }
        (Code::PendingReview, ..) if record.is_failure() => "This failure waits for review".into(),
        (Code::KnownFailed, Some(env), _) if !record.is_failure() => format!("This fix has since failed in {env}"),
        (Code::KnownFailed, _, Some(env)) if record.is_failure() => format!("This fix was measured to fail in {env}"),
        (Code::EnvironmentUnverified, _, Some(env)) => format!("It has worked only in {env}"),
        (code, ..) => meaning(code).into(),
    }
}

pub fn meaning(code: Code) -> &'static str {
    match code {
        Code::PendingReview => "No reviewer has certified it",
        Code::Quarantined => "A reviewer set it aside",
        Code::Rejected => "A reviewer rejected it",
        Code::Revoked => "Its certification was revoked",
        Code::Superseded => "A newer memory replaces it",
        Code::Expired => "Its certification ran out",
        Code::ServiceMismatch => "It is for another service",
        Code::VersionMismatch => "It is for another version",
        Code::KnownFailed => "This fix was measured to fail",
        Code::Inconclusive => "Its result proved nothing",
        Code::Unmeasured => "It was never measured",
        Code::Late => "It recovered late",
        Code::MovedTheFault => "It may only have moved the fault",
        Code::SharedCredit => "Something else may have been the cure",
        Code::SubjectNotAlerting => "Nothing that it could act on is alerting",
        Code::EnvironmentUnverified => "It has worked only in another environment",
        Code::VersionUnverified => "The versions cannot be compared",
    }
}
