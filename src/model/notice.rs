//! A message for people outside Countersign, before any channel gives it a shape.

use authority::{IncidentId, Severity, investigation::update::Audience, words};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub const MAX_UPDATE: usize = 1_000;

words! {
    pub enum Occasion {
        Opened = "opened",
        Flapping = "flapping",
        ApprovalWanted = "approval_wanted",
        Escalation = "escalation",
        Expiring = "expiring",
        /// An outcome is unknown or could not be measured, and only an operator can go on.
        OperatorWanted = "operator_wanted",
        /// The incident opened, or authority has come back to the agent.
        AgentWanted = "agent_wanted",
        /// An agent asks the operators something.
        Question = "question",
        BudgetSpent = "budget_spent",
        /// One person set the team's policy aside, and a second must sign that off.
        PolicyOverridden = "policy_overridden",
        GrantUsed = "grant_used",
        GrantSuspended = "grant_suspended",
        Verdict = "verdict",
        ReviewWanted = "review_wanted",
        /// The incident recovered or was closed.
        Settled = "settled",
        /// An alert has gone on firing since then.
        StillFiring = "still_firing",
        /// An operator's own words for an audience.
        Update = "update",

        // These are about no incident.
        /// It stands for many openings, whatever the channel's `events` are.
        Flood = "flood",
        TokenExpiring = "token_expiring",
        TokenRefused = "token_refused",
        /// Someone was let in without passing through single sign-on.
        SignOnWaived = "sign_on_waived",
        /// The database was restored or failed over.
        HistoryLost = "history_lost",
        ArchiveDamaged = "archive_damaged",
        /// A witness has seen receipts that the log does not have.
        LogForked = "log_forked",
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Notice {
    pub occasion: Occasion,
    /// Left out of a notice about Countersign itself, whose `service` is `countersign`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub incident: Option<IncidentId>,
    pub service: String,
    /// The incident's environment, if it has one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub env: Option<String>,
    pub severity: Severity,
    /// One line.
    pub headline: String,
    pub detail: String,
    pub audience: Audience,
    /// Leads straight to what is asked for. Empty for customers, who cannot sign in.
    pub link: String,
}

impl Notice {
    /// One that concerns the whole tenant and no incident.
    pub fn about_countersign(
        occasion: Occasion,
        severity: Severity,
        headline: String,
        detail: String,
        link: String,
    ) -> Self {
        let (audience, service) = (Audience::Internal, "countersign".into());
        Self { occasion, incident: None, service, env: None, severity, headline, detail, audience, link }
    }
}
