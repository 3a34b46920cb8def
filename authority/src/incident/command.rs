//! Everything that can be asked of an incident. An accepted command is stored whole, as the
//! object of its event.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    proposal::{AttestedFix, Proposal},
    verdict::{AlertSummary, Observation},
};
use crate::{
    ClaimId, Digest, IncidentId, MemoryId, ObservationId, PersonId, Sealed, Severity, Timestamp, Verdict,
    investigation::{board::Claim, triage::Triage, update::Update},
    ledger::canonical::Label,
    memory::Ruling,
    tenant::{approval::Adoption, grant},
    values::is_default,
    words,
};

/// Declares each command once, with the name of the event that records it, and derives [`Kind`] from that list.
macro_rules! commands {
    ($($(#[$doc:meta])* $event:literal => $name:ident $(($whole:ty))? $({ $($members:tt)* })?,)+) => {
        /// Wherever a command has `attempt`, it is the digest of the proposal or attested fix it is about.
        #[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
        #[serde(tag = "type")]
        pub enum Command {
            $($(#[$doc])* #[serde(rename = $event)] $name $(($whole))? $({ $($members)* })?,)+
            #[serde(untagged)]
            Review(Ruling),
        }

        words! {
            /// A command, spelled as the event that records it.
            pub enum Kind {
                $($name = $event,)+
                Certify = "memory_certified",
                Quarantine = "memory_quarantined",
                RejectMemory = "memory_rejected",
                Revoke = "memory_revoked",
                Supersede = "memory_superseded",
                ExpireMemory = "memory_expired",
                ReopenMemory = "memory_reopened",
            }
        }

        impl Command {
            pub fn kind(&self) -> Kind {
                match self {
                    $(Self::$name { .. } => Kind::$name,)+
                    Self::Review(ruling) => ruling.decision.kind(),
                }
            }
        }
    };
}

commands! {
    "incident_opened" => Open(Opening),
    "incident_claimed" => Claim,
    "mitigation_proposed" => Propose(Box<Proposal>),
    "proposal_approved" => Approve { attempt: Digest },
    /// Comes with an approval. If every approver gives it, the undos run at the verdict `not_recovered`.
    "undo_approved" => ApproveUndo { attempt: Digest },
    /// Comes with an approval: the proposal may run although these incidents are acting on its target.
    "turn_overridden" => OverrideTurn { attempt: Digest, incidents: Vec<IncidentId> },
    /// The team's policy has changed, or has not been on this ledger yet.
    "policy_adopted" => AdoptPolicy(Box<Adoption>),
    /// Someone who is alone sets aside what the team's policy adds to the catalogue.
    "policy_overridden" => OverridePolicy { attempt: Digest, reason: Sealed },
    "override_signed_off" => SignOff { attempt: Digest },
    /// An operator proposes a changed one next.
    "proposal_replaced" => Replace { attempt: Digest },
    "grant_used" => UseGrant(Box<grant::Use>),
    /// A first approval no longer counts, because its giver could not give it now.
    "approval_withdrawn" => WithdrawApproval { attempt: Digest, person: PersonId },
    "proposal_rejected" => Reject { attempt: Digest, reason: Sealed },
    "proposal_expired" => Expire { attempt: Digest },
    "proposal_voided" => Void {
        attempt: Digest,
        /// With none, an action or a check changed in the catalogue.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        reason: Option<Sealed>,
    },
    /// The database has lost commits, and one of them may have been this request's `dispatch_started`.
    "dispatch_held" => HoldDispatch { attempt: Digest },
    "dispatch_started" => StartDispatch {
        attempt: Digest,
        #[serde(default, skip_serializing_if = "is_default")]
        position: u32,
        /// A script has none.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        request: Option<Sealed>,
    },
    "dispatch_finished" => FinishDispatch(Ending),
    /// The sender learned the outcome only after the incident had stopped waiting for it.
    "dispatch_reported" => ReportDispatch(Ending),
    "action_attested" => Attest {
        attempt: Digest,
        /// What their commands printed, by their own word.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        output: Option<Sealed>,
    },
    "fix_attested" => AttestFix(AttestedFix),
    "attempt_abandoned" => Abandon { attempt: Digest, reason: Sealed },
    "postcheck_observed" => Observe(Observation),
    /// A fix worked after its time was up, or after an operator had stopped waiting for it.
    "late_recovery_observed" => ObserveLate(Observation),
    /// Authority returns with no verdict, and the application goes on measuring.
    "waiting_stopped" => StopWaiting { attempt: Digest },
    "postcheck_unavailable" => FailToObserve { attempt: Digest, reason: Sealed },
    "postcheck_retried" => Retry { attempt: Digest },
    "postcheck_rescheduled" => Reschedule { attempt: Digest, window_start: Timestamp },
    "postcheck_assessed" => Assess { observation: ObservationId, classification: Verdict, rationale: Sealed, memory: MemoryId },
    "assessment_timed_out" => TimeOut { observation: ObservationId, memory: MemoryId },
    "incident_closed" => Close { reason: Sealed, alerts: AlertSummary, merged_into: Option<IncidentId> },
    "incident_self_resolved" => SelfResolve { alerts: AlertSummary },
    "incident_reopened" => Reopen,
    /// Its alert came back soon after it had closed by itself.
    "incident_refired" => Refire { alerts: AlertSummary },
    /// It belongs to the same fault as that incident or, with none, is a fault of its own.
    "incident_regrouped" => Regroup { with: Option<IncidentId> },
    /// The server's clock had been ahead. No other event is earlier than the one before it.
    "clock_corrected" => CorrectClock,
    "tools_taken" => TakeTools,
    "tools_returned" => ReturnTools,
    "triage_recorded" => Triage(Triage),
    "triage_overruled" => OverruleTriage(Triage),
    "hypothesis_recorded" => Hypothesise(Box<Claim>),
    "hypothesis_dismissed" => Dismiss { claim: ClaimId, revision: u32, reason: Sealed },
    "cause_settled" => SettleCause { claim: ClaimId, revision: u32 },
    "note_signed" => Note { text: Sealed },
    "fact_released" => ReleaseFact { fact: Sealed },
    "update_sent" => SendUpdate(Update),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Opening {
    pub service: String,
    pub alert: Sealed,
    pub scope: Sealed,
    pub title: Sealed,
    pub severity: Severity,
    pub alerts: AlertSummary,
    pub recurrence_of: Option<IncidentId>,
}

/// How the step that was sent ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Ending {
    pub attempt: Digest,
    pub outcome: Dispatched,
    pub detail: Sealed,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub exit_code: Option<u8>,
    /// What the script printed, or what the target answered.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output: Option<Sealed>,
}

words! {
    /// How a request or a script ended.
    pub enum Dispatched {
        Done = "done",
        /// It certainly did not run: there was no connection, or the target said 4xx.
        Refused = "refused",
        /// It ran and did not succeed, so it may have changed something.
        Failed = "failed",
        Unknown = "unknown",
    }
}

impl Dispatched {
    pub fn of_exit_code(code: u8) -> Self {
        if code == 0 { Self::Done } else { Self::Failed }
    }
}

impl Command {
    pub fn digest(&self) -> Digest {
        Digest::of(Label::Object, self)
    }

    pub fn ending(&self) -> Option<&Ending> {
        if let Self::FinishDispatch(ending) | Self::ReportDispatch(ending) = self { Some(ending) } else { None }
    }

    pub fn observation(&self) -> Option<&Observation> {
        if let Self::Observe(observed) | Self::ObserveLate(observed) = self { Some(observed) } else { None }
    }

    /// The attempt that the command is about, if it names one. For a sign-off, that may have ended long ago.
    pub fn attempt(&self) -> Option<Digest> {
        match self {
            Self::Approve { attempt }
            | Self::Reject { attempt, .. }
            | Self::Expire { attempt }
            | Self::ApproveUndo { attempt }
            | Self::OverrideTurn { attempt, .. }
            | Self::OverridePolicy { attempt, .. }
            | Self::SignOff { attempt }
            | Self::Replace { attempt }
            | Self::Void { attempt, .. }
            | Self::WithdrawApproval { attempt, .. }
            | Self::HoldDispatch { attempt }
            | Self::StartDispatch { attempt, .. }
            | Self::FinishDispatch(Ending { attempt, .. })
            | Self::ReportDispatch(Ending { attempt, .. })
            | Self::Attest { attempt, .. }
            | Self::StopWaiting { attempt }
            | Self::ObserveLate(Observation { attempt, .. })
            | Self::Abandon { attempt, .. }
            | Self::Observe(Observation { attempt, .. })
            | Self::FailToObserve { attempt, .. }
            | Self::Retry { attempt }
            | Self::Reschedule { attempt, .. } => Some(*attempt),
            Self::UseGrant(used) => Some(used.attempt),
            Self::Open(_)
            | Self::Claim
            | Self::Propose(_)
            | Self::AttestFix(_)
            | Self::Assess { .. }
            | Self::TimeOut { .. }
            | Self::Close { .. }
            | Self::SelfResolve { .. }
            | Self::Reopen
            | Self::Refire { .. }
            | Self::Regroup { .. }
            | Self::AdoptPolicy(_)
            | Self::CorrectClock
            | Self::TakeTools
            | Self::ReturnTools
            | Self::Triage(_)
            | Self::OverruleTriage(_)
            | Self::Hypothesise(_)
            | Self::Dismiss { .. }
            | Self::SettleCause { .. }
            | Self::Note { .. }
            | Self::ReleaseFact { .. }
            | Self::SendUpdate(_)
            | Self::Review(_) => None,
        }
    }
}
