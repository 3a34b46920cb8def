//! The built-in responders' roles, what wakes them, and what each hands on.

use std::time::Duration;

use authority::{ClaimId, IncidentId, json_column, tenant::TokenScope, words};
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// However often they are woken, the responders do no more than this on one incident.
pub const MOST_TASKS: usize = 200;

words! {
    pub enum Role {
        Triage = "triage",
        Investigator = "investigator",
        Telemetry = "telemetry",
        Changes = "changes",
        Precedent = "precedent",
        Remediation = "remediation",
        Critic = "critic",
        Assessor = "assessor",
        Communicator = "communicator",
        Scribe = "scribe",
    }
}

impl Role {
    pub fn scope(self) -> TokenScope {
        match self {
            Self::Triage => TokenScope::Triage,
            Self::Remediation | Self::Assessor => TokenScope::Remediate,
            Self::Communicator => TokenScope::Communicate,
            Self::Investigator | Self::Telemetry | Self::Changes | Self::Precedent | Self::Critic | Self::Scribe => {
                TokenScope::Investigate
            }
        }
    }

    /// It is one of those that work towards a proposal, one after the other.
    pub fn is_in_line(self) -> bool {
        matches!(self, Self::Triage | Self::Investigator | Self::Remediation | Self::Critic)
    }

    /// It answers a question of the investigator's.
    pub fn is_specialist(self) -> bool {
        matches!(self, Self::Telemetry | Self::Changes | Self::Precedent)
    }

    /// Finding nothing, or proposing nothing, is an answer from it. The others' part is a write.
    pub fn may_end_in_words(self) -> bool {
        !matches!(self, Self::Triage | Self::Critic | Self::Assessor | Self::Scribe)
    }

    /// It can act on what an operator says.
    pub fn hears_notes(self) -> bool {
        self.is_in_line() || self == Self::Assessor
    }
}

words! {
    /// Why the responders should look at an incident again.
    pub enum Cue {
        /// Authority moved, or a fact was released.
        Moved = "moved",
        /// An operator said something.
        Noted = "noted",
        /// A proposal was rejected or became void.
        Refused = "refused",
        /// An alert fired or a fix failed, so there is something to investigate.
        Fault = "fault",
        /// A fix worked, which answers the earlier cues.
        Cured = "cured",
        /// A person called them in.
        Asked = "asked",
    }
}

words! {
    pub enum Status {
        Working = "working",
        Done = "done",
        /// It could not finish. The later roles go on without it.
        Stopped = "stopped",
        /// Authority moved while it worked. It begins again if it is still wanted.
        Interrupted = "interrupted",
    }
}

/// What a task hands on. It is stored as JSON, so a field keeps its name.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Conclusion {
    /// Its work is on the ledger, or was refused there.
    Recorded,
    Cause {
        service: Option<String>,
    },
    Findings {
        findings: Vec<Finding>,
    },
    Draft(Draft),
    Ruling {
        objection: Option<String>,
    },
    Papers(Papers),
}

json_column!(Conclusion);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Finding {
    /// One thing that you saw, with its figures and times.
    #[schemars(length(min = 1, max = 500))]
    pub statement: String,
    /// The ids of the evidence or passages that show it.
    #[schemars(length(min = 1, max = 10), inner(length(max = 40)))]
    pub evidence: Vec<String>,
}

/// A proposal that has passed every check, and has not been made yet.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Draft {
    pub incident: IncidentId,
    /// Those of `propose_mitigation`.
    pub arguments: Value,
    pub warning: Option<String>,
    pub is_low_risk: bool,
}

/// The scribe's part of the postmortem and of the change record.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Papers {
    /// What happened, in order.
    #[schemars(length(min = 1, max = 12))]
    pub narrative: Vec<Paragraph>,
    /// What was changed, why, and with what result. Leave it out if nothing was.
    #[serde(default)]
    #[schemars(length(max = 6))]
    pub change_record: Vec<Paragraph>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Paragraph {
    /// Plain text.
    #[schemars(length(min = 1, max = 1500))]
    pub text: String,
    /// The ids of the claims on the board that it rests on. Each is printed under it, with its confidence.
    #[serde(default)]
    #[schemars(with = "Vec<String>", length(max = 10))]
    pub claims: Vec<ClaimId>,
}

/// What requests to models have cost, or may cost.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Cost {
    pub tokens: u64,
    pub calls: u64,
    /// Spent waiting for models.
    pub time: Duration,
}
