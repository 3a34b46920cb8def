//! A message for people outside Countersign, before any channel gives it a shape.

use authority::{IncidentId, Severity, words};
use serde::{Deserialize, Serialize};

words! {
    pub enum Occasion {
        Opened = "opened",
        Flapping = "flapping",
        ApprovalWanted = "approval_wanted",
        Escalation = "escalation",
        Expiring = "expiring",
        /// An outcome is unknown or could not be measured, and only an operator can go on.
        OperatorWanted = "operator_wanted",
        Verdict = "verdict",
        ReviewWanted = "review_wanted",
        /// The incident recovered or was closed.
        Settled = "settled",
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Notice {
    pub occasion: Occasion,
    pub incident: IncidentId,
    pub service: String,
    pub severity: Severity,
    /// One line.
    pub headline: String,
    pub detail: String,
    /// Leads straight to what is asked for.
    pub link: String,
}
