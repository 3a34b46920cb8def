//! What a tenant allows its agents, and what it expects of them. These are live rules, never replayed.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{json_column, words};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct AgentPolicy {
    pub budget: Budget,
    /// In percent. A measure that is not listed has no objective.
    pub objectives: BTreeMap<Measure, u32>,
}

json_column!(AgentPolicy);

impl Default for AgentPolicy {
    fn default() -> Self {
        use Measure::*;
        Self {
            budget: Budget { calls: 2_000, proposals: 25, bytes: 4_000_000 },
            objectives: [(Fixes, 80), (Reversals, 10), (Edits, 15), (Causes, 70)].into(),
        }
    }
}

/// What one agent may spend on one incident, or what it has spent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Budget {
    pub calls: u32,
    pub proposals: u32,
    /// Of arguments and results together.
    pub bytes: u32,
}

json_column!(Budget);

impl Budget {
    /// That of a token that narrows nothing.
    pub const BOUNDLESS: Self = Self { calls: u32::MAX, proposals: u32::MAX, bytes: u32::MAX };

    pub fn narrowed_by(self, other: Self) -> Self {
        Self {
            calls: self.calls.min(other.calls),
            proposals: self.proposals.min(other.proposals),
            bytes: self.bytes.min(other.bytes),
        }
    }

    pub fn plus(self, cost: Self) -> Self {
        Self {
            calls: self.calls.saturating_add(cost.calls),
            proposals: self.proposals.saturating_add(cost.proposals),
            bytes: self.bytes.saturating_add(cost.bytes),
        }
    }

    /// Why an agent that has `spent` this much may write no more, if so.
    pub fn exhausted_by(self, spent: Self) -> Option<&'static str> {
        [
            (spent.proposals >= self.proposals, "Its budget of proposals is spent. An operator can renew it."),
            (spent.calls >= self.calls, "Its budget of calls is spent. An operator can renew it."),
            (spent.bytes >= self.bytes, "Its budget of bytes is spent. An operator can renew it."),
        ]
        .into_iter()
        .find_map(|(is_spent, reason)| is_spent.then_some(reason))
    }
}

words! {
    /// A line of an agent's scorecard.
    pub enum Measure {
        /// Proposals rejected, of those that a person decided on.
        Rejections = "rejections",
        /// Fixes that recovered, of those that were measured.
        Fixes = "fixes",
        /// Assessments that disagreed with the verdict.
        Disagreements = "disagreements",
        /// Calls of triage that an operator reversed.
        Reversals = "reversals",
        /// Drafted updates that were edited, of those that were sent.
        Edits = "edits",
        /// Causal claims that stood as the cause when a reviewer certified the fix.
        Causes = "causes",
    }
}

impl Measure {
    pub fn more_is_better(self) -> bool {
        matches!(self, Self::Fixes | Self::Causes)
    }
}

/// How often something happened, of the times that it could have.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Tally {
    pub count: u32,
    pub of: u32,
}

impl Tally {
    /// Rounded down. `None` while there is nothing to go by.
    pub fn percent(self) -> Option<u32> {
        (u64::from(self.count) * 100).checked_div(self.of.into()).map(|percent| percent as u32)
    }
}

impl AgentPolicy {
    /// `None` if there is no objective, or nothing to hold against it.
    pub fn is_met(&self, measure: Measure, tally: Tally) -> Option<bool> {
        let reaches = tally.percent()? >= *self.objectives.get(&measure)?;
        // Nothing is under an objective of 0, so that asks for none.
        Some(if measure.more_is_better() { reaches } else { !reaches || tally.count == 0 })
    }

    pub(crate) fn is_sound(&self) -> bool {
        let Budget { calls, proposals, bytes } = self.budget;
        calls.min(proposals).min(bytes) > 0 && self.objectives.values().all(|percent| *percent <= 100)
    }
}
