//! Replays a tenant's own chain, and tells it in sentences. That chain never ends, so each of its receipts holds only the
//! events since the last one, and says where the chain stood before them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{
    Code, Failure, Texts, Trust,
    failure::parse,
    replay::{linked, rules_of},
    story,
};
use crate::{
    Command, Event, Head, PersonId, Request, Role, Sealed, TenantId, tenant,
    tenant::grant::Grant,
    tenant::{Change, roster::Roster},
};

/// Where a tenant's chain stands between two events.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Start {
    pub head: Head,
    pub roster: Roster,
}

impl Start {
    /// Checks the next event against the rules, and moves past it.
    pub fn replay<'a>(
        &mut self,
        id: TenantId,
        line: &[u8],
        evidence: impl Fn(&Event) -> Result<&'a [u8], Failure>,
    ) -> Result<(Event, Change), Failure> {
        let event: Event = parse("the ledger", line)?;
        rules_of(&event)?;
        let change: Change = parse("its evidence", linked(&self.head, id, &id.to_string(), &event, evidence)?)?;
        Code::BindingMismatch.unless(change.name() == event.kind, "Its evidence is of another type.")?;
        Code::IllegalTransition.unless(event.before.is_none() && event.after.is_none(), "It records a state.")?;

        let Event { format, actor, assurance, signature, at, .. } = event.clone();
        let request = Request { format, actor, assurance, signature, epoch: None, command: change, at };
        tenant::check(id, &self.head, &request)?;
        let change = request.command;
        self.roster.admit(&event, &change)?;
        if self.roster.lacks_device(&event, &change) {
            return Err(Code::PairedDeviceRequired.because("It had to be signed on a paired device, and was not."));
        }
        self.roster.follow(&event, &change);
        self.head = Head::of(&event);
        Ok((event, change))
    }
}

pub(super) fn tell(changes: &[(Event, Change)], texts: &Texts, trust: &Trust) -> Vec<String> {
    let texts = &story::quotable(texts);
    let added = changes.iter().filter_map(|(_, change)| match change {
        Change::PersonAdded { person, name, .. } => Some((*person, texts.get(name)?)),
        _ => None,
    });
    let names: BTreeMap<_, _> = added.collect();
    let name = |person: PersonId| names.get(&person).map_or(person.to_string(), |name| format!("“{name}” ({person})"));
    let sentence = |(event, change): &(Event, Change)| {
        let what = match change {
            Change::Review(ruling) => story::describe(&event.actor, &Command::Review(ruling.clone()), texts),
            _ => {
                let whom = change.person().map(name).unwrap_or_default();
                format!("{} {}", story::who(&event.actor, texts), deed(change, &whom, texts))
            }
        };
        story::line(event, &what, (event, true), trust)
    };
    changes.iter().map(sentence).collect()
}

fn deed(change: &Change, whom: &str, texts: &Texts) -> String {
    let quoted = |sealed: &Sealed| texts.get(sealed).map(|text| format!(" “{text}”")).unwrap_or_default();
    let listed = |roles: &std::collections::BTreeSet<Role>| match Vec::from_iter(roles.iter().map(Role::to_string)) {
        roles if roles.is_empty() => "no role".into(),
        roles => roles.join(" and "),
    };
    match change {
        Change::PersonAdded { roles, .. } => format!("added {whom} as {}.", listed(roles)),
        Change::PersonInvited { replacing: false, .. } => format!("invited {whom}."),
        Change::PersonInvited { .. } => format!("revoked the passkeys of {whom}, and invited them again."),
        Change::EmailSet { email, .. } => format!("gave {whom} the address{}.", quoted(email)),
        Change::RolesSet { roles, .. } => format!("made {whom} {}.", listed(roles)),
        Change::PersonDisabled { .. } => format!("disabled {whom}."),
        Change::PersonEnabled { .. } => format!("enabled {whom}."),
        Change::SignOnWaived { until, .. } => format!("let {whom} in without single sign-on until {until}."),
        Change::SignOnLinked { .. } => "linked their single sign-on.".into(),
        Change::PasskeyEnrolled { key, active, .. } => {
            let standing = if *active { "active" } else { "inactive" };
            format!("enrolled the {standing} passkey {} of {whom}.", key.fingerprint().short())
        }
        Change::PasskeyAdded { key, .. } => format!("added the passkey {}.", key.fingerprint().short()),
        Change::PairingBegun { .. } => "asked to pair a device.".into(),
        Change::DevicePaired { key, .. } => format!("paired the device {} of {whom}.", key.fingerprint().short()),
        Change::PasskeyActivated { fingerprint, .. } => {
            format!("activated the passkey {} of {whom}.", fingerprint.short())
        }
        Change::PasskeyRevoked { fingerprint, .. } => format!("revoked the passkey {} of {whom}.", fingerprint.short()),
        Change::TokenIssued { token, name, scope, .. } => format!("issued the {scope} token{} {token}.", quoted(name)),
        Change::TokenHandedOver { token, owner } => format!("handed the token {token} over to {owner}."),
        Change::TokenRevoked { token } => format!("revoked the token {token}."),
        Change::ResponderAppointed { token, responder, .. } => format!("appointed the {responder} as {token}."),
        Change::DefinitionsApplied { digest } => format!("applied the responders' definitions {}.", digest.short()),
        Change::AgentPolicySet(_) => "set the agents' budgets and objectives.".into(),
        Change::ApprovalPolicySet(policy) => format!("set the team's policy. {}", policy.sentences().join(" ")),
        Change::BudgetRenewed { incident, agent } => format!("renewed the budget of {agent} on {incident}."),
        Change::GrantSigned(grant) => {
            let Grant { id, token, action, target, scope, params, uses, expires_at, .. } = grant;
            let scope = scope.iter().map(|scope| format!(", {scope}"));
            let terms: String =
                scope.chain(params.iter().map(|(name, bound)| format!(", with {name} {bound}"))).collect();
            format!(
                "signed grant {id}: {token} may run {action} on {target} up to {uses} times{terms}, until {expires_at}."
            )
        }
        Change::GrantSuspended { grant, because, .. } => format!("suspended grant {grant} ({because})."),
        Change::GrantRevoked { grant } => format!("revoked grant {grant}."),
        Change::CatalogApplied { digest } => format!("applied the catalogue {}.", digest.short()),
        Change::AlertsMuted { service, alert, scope, until, .. } => {
            let scope = scope.map(|scope| format!(" in one scope{}", quoted(&scope))).unwrap_or_default();
            format!("muted the alerts{} of {service}{scope} until {until}.", quoted(alert))
        }
        Change::HistoryLost => "found that its database had been restored or failed over.".into(),
        Change::LogRestarted { origin, reason } => format!("restarted the log as {origin}.{}", quoted(reason)),
        Change::ClockCorrected => "found that its clock had been ahead.".into(),
        Change::CredentialsChecked { .. } => "checked the credentials after that loss.".into(),
        Change::DocumentImported { memory, .. } => format!("imported the document {memory}."),
        Change::Review(ruling) => format!("ruled on {}.", ruling.memory),
    }
}
