//! The versions of the rules. Each event names the one that it was made under, and is replayed by that one for ever,
//! so a rule can be tightened without making an old event fail.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Kind,
    incident::policy::{POLICY, Rule},
};

/// Any number can be read, so that an event from a newer release can be named as such.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct Format(pub u32);

/// All that differs between formats.
#[derive(Clone, Copy, Debug)]
pub struct Rules {
    format: Format,
    /// A standing approval says where it holds.
    pub grants_name_a_scope: bool,
    /// Dismissing a claim makes room on a full board.
    pub dismissing_makes_room: bool,
    /// A note that nobody signed has a source of its own.
    pub has_browser_notes: bool,
    /// Evidence may come from any system, which it then names.
    pub evidence_has_origins: bool,
    /// An attested fix names the fault that it lies within, and a reading says whether it mixes environments.
    pub verdicts_know_their_fault: bool,
    /// There are scripts, plans, undos, outputs, subjects and slow fixes.
    pub fixes_are_varied: bool,
    /// An agent can be a built-in responder, and a proposal can carry an objection.
    pub has_responders: bool,
    /// There are a team's approval policies, amended proposals, paired devices and RSA keys.
    pub has_team_policies: bool,
    /// A change on a tenant's own chain must fit the people, passkeys and tokens that the chain has so far.
    pub keeps_a_roster: bool,
    /// A statement can cover a batch of acts by the root of their tree.
    pub has_batches: bool,
}

impl Format {
    pub const FIRST: Self = Self(1);
    /// The one in which every new event is written.
    pub const CURRENT: Self = Self(2);

    /// `None` for a format that this release does not know.
    pub fn rules(self) -> Option<Rules> {
        let is_second = self.0 >= 2;
        let rules = Rules {
            format: self,
            grants_name_a_scope: is_second,
            dismissing_makes_room: is_second,
            has_browser_notes: is_second,
            evidence_has_origins: is_second,
            verdicts_know_their_fault: is_second,
            fixes_are_varied: is_second,
            has_responders: is_second,
            has_team_policies: is_second,
            keeps_a_roster: is_second,
            has_batches: is_second,
        };
        (Self::FIRST..=Self::CURRENT).contains(&self).then_some(rules)
    }

    /// The first format is never written out: it had no such member, and its bytes must not change.
    pub(crate) fn is_first(&self) -> bool {
        *self == Self::FIRST
    }
}

impl Default for Format {
    fn default() -> Self {
        Self::FIRST
    }
}

impl Rules {
    /// This format's rows of the policy table.
    pub fn policy(self) -> impl Iterator<Item = &'static Rule> {
        POLICY.iter().filter(move |rule| rule.since <= self.format)
    }

    /// `None` for an event that this format does not have.
    pub fn of(self, kind: Kind) -> Option<&'static Rule> {
        self.policy().find(|rule| rule.event == kind)
    }
}
