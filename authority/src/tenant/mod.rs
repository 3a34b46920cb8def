//! A tenant's own chain: its people, their passkeys, its tokens, grants, catalogue, mutes and documents.

pub mod agents;
pub mod approval;
pub mod grant;
pub mod roster;
pub(crate) mod scope;

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::{
    AgentId, Assurance, Digest, Event, GrantId, Head, IncidentId, MemoryId, PersonId, Refusal, Request, Responder,
    Role, Sealed, TenantId, Timestamp, TokenId,
    ledger::passkey::PublicKey,
    memory::{Memory, Ruling},
    refusal::require,
    tenant::{
        agents::{AgentPolicy, Budget},
        approval::{ApprovalPolicy, Pairing},
        grant::Grant,
    },
    words,
};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Change {
    PersonAdded {
        person: PersonId,
        name: Sealed,
        roles: BTreeSet<Role>,
    },
    /// `replacing` revokes the person's passkeys, for one that was lost.
    PersonInvited {
        person: PersonId,
        replacing: bool,
        expires_at: Timestamp,
    },
    /// Lets a person sign in through the identity provider, under this address.
    EmailSet {
        person: PersonId,
        email: Sealed,
    },
    RolesSet {
        person: PersonId,
        roles: BTreeSet<Role>,
    },
    PersonDisabled {
        person: PersonId,
    },
    PersonEnabled {
        person: PersonId,
    },
    /// Until then, someone who came by single sign-on need not pass through it again.
    SignOnWaived {
        person: PersonId,
        until: Timestamp,
    },
    /// A person says which identity at the provider is theirs.
    SignOnLinked {
        person: PersonId,
        subject: Sealed,
    },
    /// A first passkey, from an invitation.
    PasskeyEnrolled {
        person: PersonId,
        key: PublicKey,
        credential: crate::Bytes,
        active: bool,
        /// The authenticator's own word for its make: its AAGUID, in hex.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        model: Option<String>,
    },
    /// A further passkey, vouched for by one that the person already has.
    PasskeyAdded {
        person: PersonId,
        key: PublicKey,
        credential: crate::Bytes,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        model: Option<String>,
    },
    /// A person asks for a link with which to pair a device.
    PairingBegun {
        person: PersonId,
        expires_at: Timestamp,
    },
    /// The passkey of a device that opened that link. It is good for nothing until it is activated.
    DevicePaired {
        person: PersonId,
        key: PublicKey,
        credential: crate::Bytes,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        model: Option<String>,
    },
    PasskeyActivated {
        person: PersonId,
        fingerprint: Digest,
    },
    PasskeyRevoked {
        person: PersonId,
        fingerprint: Digest,
    },
    TokenIssued {
        token: TokenId,
        name: Sealed,
        scope: TokenScope,
        /// With none, it sees the incidents of every service.
        services: BTreeSet<String>,
        budget: Budget,
        /// An intake token or a runner's has none: it belongs to the tenant.
        owner: Option<PersonId>,
        expires_at: Option<Timestamp>,
    },
    TokenHandedOver {
        token: TokenId,
        owner: PersonId,
    },
    TokenRevoked {
        token: TokenId,
    },
    /// From now on, this responder fills its role, and acts as this token. The token has no secret.
    ResponderAppointed {
        token: TokenId,
        responder: Responder,
        scope: TokenScope,
        owner: PersonId,
    },
    /// A team's own instructions for the responders, and its skills.
    DefinitionsApplied {
        digest: Digest,
    },
    AgentPolicySet(AgentPolicy),
    ApprovalPolicySet(ApprovalPolicy),
    BudgetRenewed {
        incident: IncidentId,
        agent: AgentId,
    },
    /// Signed again, it is restored.
    GrantSigned(Grant),
    GrantSuspended {
        grant: GrantId,
        incident: Option<IncidentId>,
        because: Suspension,
    },
    GrantRevoked {
        grant: GrantId,
    },
    CatalogApplied {
        digest: Digest,
    },
    /// With an empty `alert`, every alert of the service. A mute is lifted by ending it now.
    AlertsMuted {
        service: String,
        alert: Sealed,
        /// A [`Scope`](crate::Scope), in JSON. A mute of format 1 has none, and holds everywhere.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        scope: Option<Sealed>,
        reason: Sealed,
        until: Timestamp,
    },
    /// The database was found to be a restored or promoted copy, which may lack commits.
    HistoryLost,
    /// The log of receipts goes on under another name, because its witnesses had seen receipts that were then lost.
    LogRestarted {
        origin: String,
        reason: Sealed,
    },
    /// The server's clock had been ahead.
    ClockCorrected,
    /// An administrator has checked the credentials since the loss that was noticed at this time.
    CredentialsChecked {
        noticed_at: Timestamp,
    },
    DocumentImported {
        memory: MemoryId,
        digest: Digest,
    },
    #[serde(untagged)]
    Review(Ruling),
}

words! {
    pub enum TokenScope {
        /// Reads incidents and calls every tool.
        Agent = "agent",
        Triage = "triage",
        Investigate = "investigate",
        Remediate = "remediate",
        /// Drafts updates from released facts, and sees nothing of the investigation.
        Communicate = "communicate",
        /// Delivers alerts, and reads nothing.
        Intake = "intake",
        /// Reads incidents and downloads receipts.
        Auditor = "auditor",
        /// Asks for the work of the runner that has the token's name, and reports on it.
        Runner = "runner",
        /// Submits catalogues, each of which waits for an administrator's signature.
        Catalog = "catalog",
    }
}

impl TokenScope {
    pub const AGENTS: &[Self] = &[Self::Agent, Self::Triage, Self::Investigate, Self::Remediate, Self::Communicate];

    pub fn may_propose(self) -> bool {
        matches!(self, Self::Agent | Self::Remediate)
    }

    pub fn is_agents(self) -> bool {
        Self::AGENTS.contains(&self)
    }
}

words! {
    pub enum Suspension {
        /// A use of it, or of another that covers the same fix, ended in anything but recovery.
        UseFailed = "use_failed",
        /// Its agent's fix rate fell below the objective.
        FixRate = "fix_rate",
        /// Its action or its target's checks changed. Changing them back does not restore it.
        CatalogChanged = "catalog_changed",
        /// The database was restored or failed over, and may know nothing of later uses or suspensions.
        Restored = "restored",
        /// Its signer was disabled, stopped being an operator, or lost the passkey that signed it.
        SignerStopped = "signer_stopped",
        /// It was signed before grants said where they hold.
        NoScope = "no_scope",
        /// Its responder's model or definition changed.
        ResponderChanged = "responder_changed",
    }
}

impl Change {
    pub fn name(&self) -> String {
        let json = serde_json::to_value(self).unwrap_or_default();
        json["type"].as_str().unwrap_or_default().to_owned()
    }

    /// The person whom it is about.
    pub fn person(&self) -> Option<PersonId> {
        match *self {
            Self::PersonAdded { person, .. }
            | Self::PersonInvited { person, .. }
            | Self::EmailSet { person, .. }
            | Self::RolesSet { person, .. }
            | Self::PersonDisabled { person }
            | Self::PersonEnabled { person }
            | Self::SignOnWaived { person, .. }
            | Self::SignOnLinked { person, .. }
            | Self::PasskeyEnrolled { person, .. }
            | Self::PasskeyAdded { person, .. }
            | Self::PairingBegun { person, .. }
            | Self::DevicePaired { person, .. }
            | Self::PasskeyActivated { person, .. }
            | Self::PasskeyRevoked { person, .. } => Some(person),
            _ => None,
        }
    }

    /// Whether `actor` must sign it on a paired device, under this policy.
    #[warn(clippy::wildcard_enum_match_arm, reason = "a new change must not compile until this is stated")]
    pub fn needs_device(&self, actor: Option<PersonId>, policy: &ApprovalPolicy) -> bool {
        match self {
            // Whoever has lost their phone must be able to disown it and to pair the next. Neither gives any authority.
            Self::PairingBegun { .. } => false,
            Self::PasskeyRevoked { person, .. } if Some(*person) == actor => false,
            // An agent that controls the desk can swap what a touch there signs, and would confirm a browser of its own.
            Self::PasskeyActivated { person, .. } if Some(*person) == actor => true,
            // So nobody can ask for a device before they have one.
            Self::ApprovalPolicySet(next) => policy.paired_device.or(next.paired_device).is_some(),
            Self::AlertsMuted { .. }
            | Self::BudgetRenewed { .. }
            | Self::DocumentImported { .. }
            | Self::GrantRevoked { .. }
            | Self::TokenRevoked { .. }
            | Self::Review(_) => policy.paired_device == Some(Pairing::All),
            Self::PersonAdded { .. }
            | Self::PersonInvited { .. }
            | Self::EmailSet { .. }
            | Self::RolesSet { .. }
            | Self::PersonDisabled { .. }
            | Self::PersonEnabled { .. }
            | Self::SignOnWaived { .. }
            | Self::SignOnLinked { .. }
            | Self::PasskeyEnrolled { .. }
            | Self::PasskeyAdded { .. }
            | Self::DevicePaired { .. }
            | Self::PasskeyActivated { .. }
            | Self::PasskeyRevoked { .. }
            | Self::TokenIssued { .. }
            | Self::TokenHandedOver { .. }
            | Self::ResponderAppointed { .. }
            | Self::DefinitionsApplied { .. }
            | Self::AgentPolicySet(_)
            | Self::GrantSigned(_)
            | Self::GrantSuspended { .. }
            | Self::CatalogApplied { .. }
            | Self::HistoryLost
            | Self::ClockCorrected
            | Self::LogRestarted { .. }
            | Self::CredentialsChecked { .. } => policy.paired_device.is_some(),
        }
    }

    #[warn(clippy::wildcard_enum_match_arm, reason = "a new change must not compile until a role is named for it")]
    fn permits(&self, role: Role, person: Option<PersonId>) -> bool {
        match self {
            // The identity provider's groups become roles when a person signs in.
            Self::PersonAdded { .. } | Self::RolesSet { .. } | Self::SignOnWaived { .. } => {
                matches!(role, Role::Administrator | Role::Application)
            }
            Self::PasskeyEnrolled { .. } | Self::DevicePaired { .. } => role == Role::Application,
            Self::PasskeyAdded { person: owner, .. }
            | Self::PairingBegun { person: owner, .. }
            | Self::SignOnLinked { person: owner, .. } => role.is_human() && person == Some(*owner),
            Self::PasskeyRevoked { person: owner, .. } => {
                role == Role::Administrator || (role.is_human() && person == Some(*owner))
            }
            Self::AlertsMuted { .. } | Self::BudgetRenewed { .. } | Self::GrantSigned(_) => role == Role::Operator,
            Self::GrantSuspended { .. }
            | Self::HistoryLost
            | Self::ClockCorrected
            | Self::ResponderAppointed { .. } => role == Role::Application,
            Self::GrantRevoked { .. } => matches!(role, Role::Operator | Role::Administrator),
            Self::DocumentImported { .. } => role.is_human() && person.is_some(),
            Self::Review(ruling) => ruling.decision.kind().rule().roles.contains(&role),
            Self::PersonInvited { .. }
            | Self::EmailSet { .. }
            | Self::PersonDisabled { .. }
            | Self::PersonEnabled { .. }
            | Self::PasskeyActivated { .. }
            | Self::TokenIssued { .. }
            | Self::TokenHandedOver { .. }
            | Self::TokenRevoked { .. }
            | Self::AgentPolicySet(_)
            | Self::ApprovalPolicySet(_)
            | Self::CatalogApplied { .. }
            | Self::DefinitionsApplied { .. }
            | Self::LogRestarted { .. }
            | Self::CredentialsChecked { .. } => role == Role::Administrator,
        }
    }
}

/// The imported document that a ruling is applied to.
pub struct Reviewed<'a> {
    pub memory: &'a mut Memory,
    /// The tenant has only one person who is not disabled.
    pub is_alone: bool,
}

/// Accepts or refuses a change, and gives the event that records it.
pub fn decide(
    tenant: TenantId,
    head: &Head,
    request: &Request<Change>,
    reviewed: Option<Reviewed>,
) -> Result<Event, Refusal> {
    let event = check(tenant, head, request)?;
    if let Change::Review(ruling) = &request.command {
        let Reviewed { memory, is_alone } = reviewed.ok_or(Refusal::Mismatch("memory"))?;
        memory.apply(ruling, &event, is_alone)?;
    }
    Ok(event)
}

/// All of [`decide`] but the rules of a document's life, since a tenant's receipt does not carry its documents.
pub(crate) fn check(tenant: TenantId, head: &Head, request: &Request<Change>) -> Result<Event, Refusal> {
    let (change, actor) = (&request.command, &request.actor);
    // Whoever has the server's command line need not be anyone yet: someone must add the first person.
    let coherent = actor.is_coherent(request.assurance) || request.assurance == Some(Assurance::Console);
    require(coherent && change.permits(actor.role, actor.person), Refusal::NotYours(actor.role))?;

    request.rules(head)?;
    let event = head.draft(tenant, tenant.to_string(), &change.name(), request);
    event.check_signature(None)?;
    if let Change::PersonAdded { roles, .. } | Change::RolesSet { roles, .. } = change {
        require(
            roles.iter().all(|role| role.is_human()),
            Refusal::Illegal("A person can be an operator, reviewer, auditor or administrator."),
        )?;
    } else if let Change::AgentPolicySet(policy) = change {
        require(policy.is_sound(), Refusal::Illegal("A budget is at least 1, and an objective at most 100."))?;
    } else if let Change::ApprovalPolicySet(policy) = change {
        policy.check()?;
    }
    Ok(event)
}
