//! The write path of a tenant's own chain: people, passkeys, tokens, grants, mutes and documents.

mod allowances;
pub mod approvals;
pub mod archive_faults;
pub mod cataloguing;
pub mod departures;
pub mod lost_history;
pub mod scoring;
mod spelling;
pub mod survey;
pub mod token_warnings;
pub mod witnessed;

use std::time::Duration;

use authority::{
    Bytes, Channel, Entry, Event, Head, PersonId, Role, Scope, TenantId, Timestamp,
    ledger::passkey::PublicKey,
    tenant,
    tenant::{Change, Suspension, TokenScope, roster::Roster},
};
use serde::Serialize;

use super::{Backing, Principal, Texts, clock_jumps, grants::suspending, memory::reviewing};
use crate::{
    Code, Result,
    db::{Topic, Tx},
    model::random,
    store::{
        clock, grants,
        incident::{incidents, spending},
        jobs, ledger,
        memory::memories,
        tenant::{
            invitations,
            invitations::{Invitation, Purpose},
            mutes,
            mutes::Mute,
            passkeys,
            passkeys::{Passkey, Standing},
            people,
            people::Person,
            policies, tenants, tokens,
            tokens::Reach,
        },
    },
    workflow::Workflow,
};

/// Changes that follow each other this closely share a receipt.
const SIGNED_AFTER: Duration = Duration::from_secs(10);

/// A secret that a change made. It is shown once, and only its hash is kept.
#[derive(Clone, Debug, Serialize)]
pub struct Issued {
    pub what: &'static str,
    pub value: String,
    /// It is a link that a phone should open.
    #[serde(skip)]
    pub is_for_a_camera: bool,
}

impl Issued {
    pub fn new(what: &'static str, value: String) -> Self {
        Self { what, value, is_for_a_camera: false }
    }
}

/// Asks the rules. If they accept, appends the event and makes the change.
pub async fn apply(
    workflow: &Workflow,
    tx: &Tx,
    who: &Principal,
    backing: &Backing,
    change: Change,
    texts: &mut Texts,
) -> Result<(Event, Option<Issued>)> {
    if change != Change::ClockCorrected {
        Box::pin(clock_jumps::correct_tenant(workflow, tx, who)).await?;
    }
    let head = tenants::lock_head(tx, who.tenant).await?;
    let request = who.request(backing, None, change, workflow.clock.now(), texts);
    let change = &request.command;
    let mut memory = match change {
        Change::Review(ruling) => Some(memories::get(tx, who.tenant, ruling.memory).await?.memory),
        _ => None,
    };
    let is_alone = memory.is_some() && people::is_one_person(tx, who.tenant).await?;
    let reviewed = memory.as_mut().map(|memory| tenant::Reviewed { memory, is_alone });
    let event = tenant::decide(who.tenant, &head, &request, reviewed)?;
    let mut roster = roster(tx, who.tenant, &head).await?;
    let fits = roster.admit(&event, change);
    roster.follow(&event, change);
    ledger::append(tx, None, &event, &Entry::new(&event, change), &texts.used_in(&(&event.actor, change))).await?;
    tenants::advance(tx, who.tenant, Head::of(&event), &roster).await?;
    if !jobs::is_waiting::<jobs::SignTenant>(tx, who.tenant).await? {
        jobs::enqueue(tx, who.tenant, &jobs::SignTenant {}, request.at + SIGNED_AFTER).await?;
    }
    tx.touch(Topic::Tenant(who.tenant));

    if let (Change::Review(ruling), Some(memory)) = (change, &memory) {
        reviewing::store(tx, memory, ruling, &event, texts).await?;
    }
    let losing = match change {
        &(Change::RolesSet { person, .. }
        | Change::PersonDisabled { person }
        | Change::PasskeyRevoked { person, .. }
        | Change::PersonInvited { person, replacing: true, .. }) => Some(people::get(tx, who.tenant, person).await?),
        _ => None,
    };
    let issued = Effects { workflow, tx, who, texts, event: &event }.of(change).await?;
    // This refuses last, because the stored rows can say more exactly what is wrong.
    fits?;
    if let Some(person) = losing {
        if person.holds(Role::Administrator) && who.channel == Channel::Browser && workflow.settings.require_passkey {
            departures::keep_an_administrator(tx, who.tenant).await?;
        }
        Box::pin(departures::follow(workflow, tx, who.tenant, person.id)).await?;
    }
    Ok((event, issued))
}

/// For a change that the application makes by itself, and that holds no text.
pub async fn act(workflow: &Workflow, tx: &Tx, tenant: TenantId, change: Change) -> Result<()> {
    apply(workflow, tx, &Principal::application(tenant), &Backing::Channel, change, &mut Texts::default())
        .await
        .map(drop)
}

async fn roster(tx: &Tx, tenant: TenantId, head: &Head) -> Result<Roster> {
    const AT_ONCE: i32 = 100;
    if let Some(stored) = tenants::roster(tx, tenant).await? {
        return Ok(stored);
    }
    let mut roster = Roster::default();
    for first in (1..=head.seq.cast_signed()).step_by(AT_ONCE as usize) {
        for stored in ledger::between(tx, tenant, None, first, first + AT_ONCE - 1).await? {
            let (event, change) = stored.parse()?;
            roster.follow(&event, &change);
        }
    }
    Ok(roster)
}

struct Effects<'a> {
    workflow: &'a Workflow,
    tx: &'a Tx,
    who: &'a Principal,
    texts: &'a Texts,
    event: &'a Event,
}

impl Effects<'_> {
    async fn of(&self, change: &Change) -> Result<Option<Issued>> {
        let &Self { tx, texts, event: &Event { at: now, .. }, who: &Principal { tenant, .. }, .. } = self;
        match change {
            Change::PersonAdded { person, name, roles } => {
                people::add(tx, tenant, *person, texts.open(name), roles).await?;
            }
            &Change::PersonInvited { person, replacing, expires_at } => {
                return self.invite(person, replacing, expires_at).await.map(Some);
            }
            Change::EmailSet { person, email } => {
                let email = texts.open(email);
                if let Some(holder) = people::find(tx, tenant, email).await?.filter(|holder| holder.id != *person) {
                    return Err(
                        Code::Conflict.because(format!("{} has that email address. Use that name.", holder.name))
                    );
                }
                self.edit(*person, |person| person.email = Some(email.into())).await?;
            }
            Change::RolesSet { person, roles } => {
                self.edit(*person, |person| person.roles = roles.iter().copied().collect()).await?;
            }
            &Change::PersonDisabled { person } => {
                invitations::withdraw(tx, tenant, person).await?;
                self.edit(person, |person| (person.disabled, person.sessions_from) = (true, now)).await?;
            }
            &Change::PersonEnabled { person } => self.edit(person, |person| person.disabled = false).await?,
            &Change::SignOnWaived { person, until } => {
                self.edit(person, |person| person.grace_until = Some(until)).await?;
            }
            Change::SignOnLinked { person, subject } => self.link_sign_on(*person, texts.open(subject)).await?,
            Change::PasskeyEnrolled { person, key, credential, active, model } => {
                let standing = if *active { Standing::Active } else { Standing::Inactive };
                self.add_passkey(self.passkey(*person, key, credential, model.as_deref(), standing)).await?;
            }
            Change::PasskeyAdded { person, key, credential, model } => {
                self.add_passkey(self.passkey(*person, key, credential, model.as_deref(), Standing::Active)).await?;
            }
            &Change::PairingBegun { person, expires_at } => {
                let (invitation, secret) =
                    (Invitation { tenant, person, purpose: Purpose::Pair, expires_at }, random::secret());
                invitations::replace(tx, &invitation, &secret).await?;
                let link = format!("{}/paired/pair/{secret}", self.workflow.origin);
                return Ok(Some(Issued { is_for_a_camera: true, ..Issued::new("Pair a device", link) }));
            }
            Change::DevicePaired { person, key, credential, model } => {
                let passkey = self.passkey(*person, key, credential, model.as_deref(), Standing::Inactive);
                self.add_passkey(Passkey { is_paired: true, ..passkey }).await?;
            }
            &Change::PasskeyActivated { person, fingerprint } => {
                let changed = passkeys::set_standing(tx, tenant, person, Some(fingerprint), Standing::Active).await?;
                Code::NotFound.unless(changed > 0, "That person has no passkey with this fingerprint.")?;
            }
            &Change::PasskeyRevoked { person, fingerprint } => {
                let changed = passkeys::set_standing(tx, tenant, person, Some(fingerprint), Standing::Revoked).await?;
                Code::NotFound.unless(changed > 0, "That person has no passkey with this fingerprint.")?;
                self.edit(person, |person| person.sessions_from = now).await?;
            }
            &Change::TokenIssued { token, ref name, scope, ref services, budget, owner, expires_at } => {
                if let Some(owner) = owner {
                    self.check_owner(owner, scope).await?;
                }
                for service in services {
                    spelling::check(self.workflow, tx, tenant, service, "").await?;
                }
                let value = format!("cs_{scope}_{}", random::secret());
                let new = tokens::New {
                    id: token,
                    hash: random::hash(&value),
                    name: texts.open(name),
                    reach: Reach { scope, services: services.iter().cloned().collect(), budget },
                    owner,
                    expires_at,
                };
                tokens::add(tx, tenant, &new).await?;
                token_warnings::plan_warning(tx, &tokens::get(tx, tenant, token).await?, now, true).await?;
                return Ok(Some(Issued::new("Token", value)));
            }
            &Change::TokenHandedOver { token, owner } => {
                self.check_owner(owner, tokens::get(tx, tenant, token).await?.reach.scope).await?;
                tokens::hand_over(tx, tenant, token, owner).await?;
            }
            Change::HistoryLost => tenants::set_history_lost_at(tx, tenant, Some(now)).await?,
            &Change::CredentialsChecked { noticed_at } => {
                let is_latest = tenants::history_lost_at(tx, tenant).await? == Some(noticed_at);
                Code::Conflict.unless(is_latest, "That list is out of date. Reload the page.")?;
                tenants::set_history_lost_at(tx, tenant, None).await?;
            }
            Change::TokenRevoked { token } => tokens::revoke(tx, tenant, *token).await?,
            &Change::ResponderAppointed { token, ref responder, scope, owner } => {
                self.check_owner(owner, scope).await?;
                let (replaced, because) =
                    (tokens::appoint(tx, tenant, token, responder, scope, owner).await?, Suspension::ResponderChanged);
                let is_anothers = |grant: &tenant::grant::Grant| !replaced.contains(&grant.token);
                Box::pin(suspending::suspend_all(self.workflow, tx, tenant, because, is_anothers)).await?;
            }
            Change::ApprovalPolicySet(policy) => {
                policies::set(tx, policy, self.event).await?;
                // An incident is locked before its tenant and never after, so its first approvals are looked at by a job.
                for record in incidents::half_approved(tx, tenant).await? {
                    jobs::enqueue(tx, tenant, &jobs::Advance { incident: record.id() }, now).await?;
                }
            }
            Change::ClockCorrected => clock::bring_back_people(tx, tenant, now).await?,
            Change::AgentPolicySet(policy) => spending::set_policy(tx, tenant, policy).await?,
            &Change::BudgetRenewed { incident, agent } => spending::renew(tx, tenant, incident, agent).await?,
            Change::GrantSigned(grant) => Code::Conflict
                .unless(grants::sign(tx, grant, self.event).await?, "That grant has changed. Look at it again.")?,
            &Change::GrantSuspended { grant, incident, because } => {
                grants::suspend(tx, tenant, grant, incident, because).await?;
            }
            Change::GrantRevoked { grant } => grants::revoke(tx, tenant, *grant).await?,
            Change::AlertsMuted { service, alert, scope, reason, until } => {
                let mute = Mute {
                    service: service.clone(),
                    alert: texts.open(alert).into(),
                    scope: scope.map_or(Ok(Scope::EVERYWHERE), |scope| serde_json::from_str(texts.open(&scope)))?,
                    reason: texts.open(reason).into(),
                    until: *until,
                };
                // One that was misspelled can still be lifted.
                if mute.until > now {
                    spelling::check(self.workflow, tx, tenant, &mute.service, &mute.alert).await?;
                }
                mutes::set(tx, tenant, &mute).await?;
            }
            // The caller stores what follows from these. Most have content that is too large for the chain.
            Change::CatalogApplied { .. }
            | Change::DefinitionsApplied { .. }
            | Change::DocumentImported { .. }
            | Change::LogRestarted { .. }
            | Change::Review(_) => {}
        }
        Ok(None)
    }

    async fn edit(&self, id: PersonId, change: impl FnOnce(&mut Person)) -> Result<()> {
        let mut person = people::get(self.tx, self.who.tenant, id).await?;
        let was_operator = person.holds(Role::Operator);
        change(&mut person);
        if person.holds(Role::Operator) && !was_operator {
            person.operator_since = self.event.at;
        }
        people::save(self.tx, &person).await
    }

    /// An identity belongs to one person. It moves only from a duplicate: a disabled account that never had a passkey.
    async fn link_sign_on(&self, id: PersonId, subject: &str) -> Result<()> {
        let (tx, tenant) = (self.tx, self.who.tenant);
        if let Some(holder) = people::by_subject(tx, tenant, subject).await?.filter(|holder| holder.id != id) {
            let had_passkey = passkeys::all(tx, tenant).await?.iter().any(|passkey| passkey.person == holder.id);
            if had_passkey || !holder.disabled {
                let cure = if had_passkey { "Sign in as them" } else { "Ask an administrator to disable that account" };
                return Err(Code::Conflict.because(format!("That identity is linked to {}. {cure}.", holder.name)));
            }
            self.edit(holder.id, |holder| holder.subject = None).await?;
        }
        self.edit(id, |person| {
            person.subject = Some(subject.into());
            person.vouched_at = Some(self.event.at);
            person.grace_until = None;
        })
        .await
    }

    async fn check_owner(&self, owner: PersonId, scope: TokenScope) -> Result<()> {
        let holder = people::get(self.tx, self.who.tenant, owner).await?;
        Code::Invalid.unless(!holder.disabled, "A token's owner cannot be someone who is disabled.")?;
        let may_host = !scope.is_agents() || holder.holds(Role::Operator);
        Code::Invalid.unless(may_host, "An agent's token must be owned by an operator, who counts as its host.")
    }

    fn passkey(
        &self,
        person: PersonId,
        key: &PublicKey,
        credential: &Bytes,
        model: Option<&str>,
        standing: Standing,
    ) -> Passkey {
        Passkey {
            credential: credential.clone(),
            tenant: self.who.tenant,
            person,
            key: key.clone(),
            fingerprint: key.fingerprint(),
            standing,
            was_active: standing == Standing::Active,
            created_at: self.event.at,
            is_paired: false,
            model: model.map(String::from),
        }
    }

    async fn add_passkey(&self, passkey: Passkey) -> Result<()> {
        if let Some(make) = passkey.make().filter(|make| make.is_lax)
            && policies::current(self.tx, passkey.tenant).await?.policy.refuses_lax_passkeys
        {
            return Err(Code::Forbidden.because(format!(
                "The team's policy refuses passkeys that {} keeps. Try again, and choose this device or a security key.",
                make.name
            )));
        }
        passkeys::add(self.tx, &passkey).await
    }

    async fn invite(&self, id: PersonId, replacing: bool, expires_at: Timestamp) -> Result<Issued> {
        let (tx, tenant) = (self.tx, self.who.tenant);
        let person = people::get(tx, tenant, id).await?;
        Code::Conflict.unless(!person.disabled, "That person is disabled. Enable them first.")?;
        if replacing {
            passkeys::set_standing(tx, tenant, id, None, Standing::Revoked).await?;
            invitations::withdraw(tx, tenant, id).await?;
            self.edit(id, |person| person.sessions_from = self.event.at).await?;
        }
        Code::Conflict.unless(
            !passkeys::is_enrolled(tx, tenant, id).await?,
            "That person has a passkey, and can add another on their account page. If it is lost, replace it.",
        )?;

        let purpose = if self.who.channel == Channel::Console { Purpose::EnrolActive } else { Purpose::EnrolInactive };
        let secret = random::secret();
        invitations::replace(tx, &Invitation { tenant, person: id, purpose, expires_at }, &secret).await?;
        Ok(Issued::new("Invitation", invitation_url(self.workflow, &person, &secret)))
    }
}

/// Someone who only reviews is let into the review area, and anyone else into the main one.
pub fn invitation_url(workflow: &Workflow, person: &Person, secret: &str) -> String {
    let area = if person.roles == [Role::Reviewer] { "/review" } else { "" };
    format!("{}{area}/invitations/{secret}", workflow.origin)
}
