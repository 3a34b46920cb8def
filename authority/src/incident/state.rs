//! Where an incident can stand, and who holds authority there.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::words;

words! {
    pub enum State {
        Investigating = "INVESTIGATING",
        AwaitingApproval = "AWAITING_OPERATOR_APPROVAL",
        AwaitingExecution = "APPROVED_AWAITING_EXECUTION",
        Executing = "EXECUTING",
        ExecutionUnknown = "EXECUTION_UNKNOWN",
        Observing = "OBSERVING_POSTCHECK",
        PostcheckUnavailable = "POSTCHECK_UNAVAILABLE",
        PostcheckReady = "POSTCHECK_READY",
        PendingReview = "PENDING_REVIEW",
        Reviewed = "REVIEWED",
        Closed = "CLOSED",
    }
}

words! {
    pub enum Owner {
        Agent = "AGENT",
        Operator = "OPERATOR",
        Application = "APPLICATION",
        Reviewer = "REVIEWER",
        Nobody = "NONE",
    }
}

impl State {
    pub const fn owner(self) -> Owner {
        use State::*;
        match self {
            Investigating | PostcheckReady => Owner::Agent,
            AwaitingApproval | AwaitingExecution | ExecutionUnknown | PostcheckUnavailable => Owner::Operator,
            Executing | Observing => Owner::Application,
            PendingReview => Owner::Reviewer,
            Reviewed | Closed => Owner::Nobody,
        }
    }

    /// Whether the incident has ended. From here, every event leads to a receipt.
    pub const fn is_final(self) -> bool {
        matches!(self, Self::Reviewed | Self::Closed)
    }
}

words! {
    /// Ordered from mildest to worst.
    pub enum Severity {
        Info = "info",
        Warning = "warning",
        Error = "error",
        Critical = "critical",
    }
}

/// Counts moves of authority. A writer names the epoch it last saw, so nobody acts on an old view.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct Epoch(pub u32);

impl fmt::Display for Epoch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
