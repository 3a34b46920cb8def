//! Who may act for a tenant, as replaying its own chain leaves that. With it, a change is checked against the changes
//! before it: nobody acts in a role that they were never given, or with a passkey that was never activated.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{
    Change, TokenScope,
    approval::{ApprovalPolicy, Pairing},
};
use crate::{
    Assurance, Digest, Event, PersonId, Refusal, Role, TokenId, json_column, ledger::passkey::BadAssertion,
    refusal::require, values::is_default, words,
};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Roster {
    people: BTreeMap<PersonId, Member>,
    /// Those that are not revoked.
    tokens: BTreeMap<TokenId, TokenScope>,
    #[serde(default, skip_serializing_if = "is_default")]
    paired_device: Option<Pairing>,
}

json_column!(Roster);

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
struct Member {
    roles: BTreeSet<Role>,
    /// Those that are not revoked, by fingerprint.
    passkeys: BTreeMap<Digest, Passkey>,
    #[serde(default, skip_serializing_if = "is_default")]
    disabled: bool,
    /// Where their unused invitation was made.
    #[serde(default, skip_serializing_if = "is_default")]
    invited: Option<Inviter>,
    /// They have asked to pair a device, and none has answered yet.
    #[serde(default, skip_serializing_if = "is_default")]
    pairing: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Passkey {
    active: bool,
    paired: bool,
}

words! {
    enum Inviter {
        Console = "console",
        /// An agent could have read the link there, so its passkey must be activated afterwards.
        Browser = "browser",
    }
}

impl Roster {
    /// Refuses an event that does not fit what came before it. Events of format 1 were not held to this.
    pub fn admit(&self, event: &Event, change: &Change) -> Result<(), Refusal> {
        if !event.format.rules().is_some_and(|rules| rules.keeps_a_roster) {
            return Ok(());
        }
        self.admit_actor(event)?;
        let member = change.person().and_then(|person| self.people.get(&person));
        let (fits, otherwise) = match change {
            Change::PersonAdded { .. } => (member.is_none(), "That person has been added already."),
            Change::PasskeyEnrolled { active, .. } => (
                member.and_then(|member| member.invited).is_some_and(|by| by == Inviter::Console || !active),
                "A first passkey takes an invitation, and only one from the command line makes it active.",
            ),
            Change::DevicePaired { .. } => {
                (member.is_some_and(|member| member.pairing), "That person has not asked to pair a device.")
            }
            Change::PasskeyActivated { fingerprint, .. } => (
                member.is_some_and(|member| member.passkeys.contains_key(fingerprint)),
                "That person has no such passkey, or it is revoked.",
            ),
            &Change::TokenIssued { scope, owner, .. } => (self.may_own(owner, scope), HOSTS_ARE_OPERATORS),
            &Change::ResponderAppointed { scope, owner, .. } => (self.may_own(Some(owner), scope), HOSTS_ARE_OPERATORS),
            Change::TokenHandedOver { token, owner } => {
                (self.tokens.get(token).is_some_and(|scope| self.may_own(Some(*owner), *scope)), HOSTS_ARE_OPERATORS)
            }
            Change::GrantSigned(grant) => (
                self.tokens.get(&grant.token).is_some_and(|scope| scope.may_propose()),
                "A grant is for a token that can propose and is not revoked.",
            ),
            _ => (member.is_some() || change.person().is_none(), "There is no such person."),
        };
        require(fits, Refusal::Illegal(otherwise))
    }

    fn admit_actor(&self, Event { actor, assurance, signature, .. }: &Event) -> Result<(), Refusal> {
        if !actor.role.is_human() || *assurance == Some(Assurance::Console) {
            return Ok(());
        }
        let member = actor.person.and_then(|person| self.holder(person, actor.role));
        let member = member.ok_or(Refusal::NotYours(actor.role))?;
        let is_theirs = signature.as_ref().is_none_or(|signature| {
            let expected = Passkey { active: true, paired: signature.statement.paired };
            member.passkeys.get(&signature.key.fingerprint()) == Some(&expected)
        });
        require(is_theirs, BadAssertion::OtherPerson.into())
    }

    fn holder(&self, person: PersonId, role: Role) -> Option<&Member> {
        self.people.get(&person).filter(|member| !member.disabled && member.roles.contains(&role))
    }

    fn may_own(&self, owner: Option<PersonId>, scope: TokenScope) -> bool {
        !scope.is_agents() || owner.is_some_and(|owner| self.holder(owner, Role::Operator).is_some())
    }

    /// Whether the team's policy asked that this be signed on a paired device, and it was not.
    pub(crate) fn lacks_device(&self, event: &Event, change: &Change) -> bool {
        let policy = ApprovalPolicy { paired_device: self.paired_device, ..ApprovalPolicy::default() };
        event.format.rules().is_some_and(|rules| rules.keeps_a_roster)
            && event.actor.role.is_human()
            && change.needs_device(event.actor.person, &policy)
            && !event.is_out_of_agents_reach()
    }

    pub fn follow(&mut self, event: &Event, change: &Change) {
        match change {
            &Change::PersonAdded { person, .. } => _ = self.people.entry(person).or_default(),
            &(Change::TokenIssued { token, scope, .. } | Change::ResponderAppointed { token, scope, .. }) => {
                self.tokens.insert(token, scope);
            }
            Change::TokenRevoked { token } => _ = self.tokens.remove(token),
            Change::ApprovalPolicySet(policy) => self.paired_device = policy.paired_device,
            _ => {}
        }
        if let Some(member) = change.person().and_then(|person| self.people.get_mut(&person)) {
            member.follow(event, change);
        }
    }
}

const HOSTS_ARE_OPERATORS: &str = "An agent's token must be owned by an operator, and not be revoked.";

impl Member {
    fn follow(&mut self, event: &Event, change: &Change) {
        match change {
            Change::PersonAdded { roles, .. } | Change::RolesSet { roles, .. } => self.roles.clone_from(roles),
            Change::PersonDisabled { .. } => (self.disabled, self.invited, self.pairing) = (true, None, false),
            Change::PersonEnabled { .. } => self.disabled = false,
            Change::PersonInvited { replacing, .. } => {
                let is_console = event.assurance == Some(Assurance::Console);
                self.invited = Some(if is_console { Inviter::Console } else { Inviter::Browser });
                self.passkeys.retain(|_, _| !replacing);
            }
            Change::PasskeyEnrolled { key, active, .. } => {
                self.invited = None;
                self.passkeys.insert(key.fingerprint(), Passkey { active: *active, paired: false });
            }
            Change::PasskeyAdded { key, .. } => {
                self.passkeys.insert(key.fingerprint(), Passkey { active: true, paired: false });
            }
            Change::PairingBegun { .. } => self.pairing = true,
            Change::DevicePaired { key, .. } => {
                self.pairing = false;
                self.passkeys.insert(key.fingerprint(), Passkey { active: false, paired: true });
            }
            Change::PasskeyActivated { fingerprint, .. } => {
                self.passkeys.entry(*fingerprint).and_modify(|passkey| passkey.active = true);
            }
            Change::PasskeyRevoked { fingerprint, .. } => _ = self.passkeys.remove(fingerprint),
            _ => {}
        }
    }
}
