//! A message for people outside Countersign, before any channel gives it a shape.

use authority::{Digest, IncidentId, Severity, investigation::update::Audience, words};
use postgres_from_row::FromRow;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{follow_up::FollowUp, text};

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
/// Someone is asked to take the incident.
Assigned = "assigned",
/// Someone has claimed an incident that another person was on.
TakenOver = "taken_over",
/// A follow-up was made or changed. It is for a tracker.
FollowUp = "follow_up",
FollowUpDue = "follow_up_due",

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
DiskLow = "disk_low",
        /// A witness has seen receipts that the log does not have.
        LogForked = "log_forked",
/// A pipeline's catalogue waits for an administrator.
CatalogSubmitted = "catalog_submitted",
    }
}

impl Occasion {
    /// Whether the incident cannot go on until a person answers it.
    pub fn asks(self) -> bool {
        use Occasion::*;
        matches!(self, ApprovalWanted | Escalation | Expiring | OperatorWanted | Question | Assigned)
    }
}

/// Something that the application knows, and no agent has said.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "NoticeFact")]
pub struct Fact {
    pub name: String,
    pub value: String,
}

impl Fact {
    pub fn new(name: &str, value: &str) -> Self {
        Self { name: text::clip(&text::one_line(name), 40), value: text::clip(&text::one_line(value), 200) }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Addressee {
    pub name: String,
    pub email: Option<String>,
}

/// A message in a chat, by the chat's own ids for its channel and for it.
#[derive(Clone, Debug, FromRow)]
pub struct Posted {
    pub place: String,
    pub message: String,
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
    /// The digest of the proposal or fix that it asks about.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub attempt: Option<Digest>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub facts: Vec<Fact>,
    /// The one person whom it is meant for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub person: Option<Addressee>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub follow_up: Option<FollowUp>,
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
        Self {
            occasion,
            incident: None,
            service,
            env: None,
            severity,
            headline,
            detail,
            audience,
            link,
            attempt: None,
            facts: Vec::new(),
            person: None,
            follow_up: None,
        }
    }

    /// Its detail, and then a line for each fact.
    pub fn in_full(&self) -> String {
        self.facts.iter().fold(self.detail.clone(), |text, Fact { name, value }| format!("{text}\n{name}: {value}"))
    }

    pub fn link_words(&self) -> &'static str {
        match self.occasion {
            Occasion::ApprovalWanted | Occasion::Escalation | Occasion::Expiring => "Decide in Countersign",
            _ => "Open in Countersign",
        }
    }
}
