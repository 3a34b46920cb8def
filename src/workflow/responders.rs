//! The workflow's side of the built-in responders: telling them that something happened, and putting on the record who
//! they are.

use std::time::Duration;

use authority::{
    Command, Digest, Incident, IncidentId, Kind, PersonId, Responder, State, TenantId, Tool,
    ledger::canonical::Label,
    tenant::{Change, TokenScope},
};

use super::{
    Backing, Principal, Texts, Workflow,
    gate::{Bill, Effect, Pass, Request},
    incident::LockedIncident,
    tenant,
};
use crate::{
    Code, Result,
    db::{Db, Tx},
    model::{random, responder::Cue},
    store::{
        responders::{definitions, runs},
        tenant::{tenants, tokens, tokens::Token},
    },
};

/// How long a new fault waits for the alerts of linked services, so that the work begins on the likeliest origin.
const GATHER: Duration = Duration::from_secs(1);

pub async fn cue(workflow: &Workflow, tx: &Tx, tenant: TenantId, incidents: &[IncidentId], cue: Cue) -> Result<()> {
    cue_after(workflow, tx, tenant, incidents, cue, if cue == Cue::Fault { GATHER } else { Duration::ZERO }).await
}

/// Has the rest of the incident's group investigated, once those that have gone quiet have had the time to close.
pub async fn cue_for_stragglers(workflow: &Workflow, tx: &Tx, tenant: TenantId, incident: IncidentId) -> Result<()> {
    cue_after(workflow, tx, tenant, &[incident], Cue::Fault, 2 * workflow.settings.intake.quiet_for).await
}

async fn cue_after(
    workflow: &Workflow,
    tx: &Tx,
    tenant: TenantId,
    incidents: &[IncidentId],
    cue: Cue,
    delay: Duration,
) -> Result<()> {
    match workflow.settings.responders.as_ref().filter(|_| !incidents.is_empty()) {
        Some(settings) => runs::cue(tx, (tenant, &settings.tenant), incidents, cue, workflow.clock.now() + delay).await,
        None => Ok(()),
    }
}

/// A person's click. An agent could have made it, so it is charged, and no grant covers what follows from it.
pub async fn call_in(workflow: &Workflow, who: &Principal, incident: IncidentId) -> Result<()> {
    let request = Request { who, incident, name: "responders", size: 0, repeat_key: None };
    let pass = Pass::enter(workflow, request).await?;
    if !serve(workflow, &pass.tx, who.tenant).await? {
        return Err(Code::Conflict.because("There are no responders here. Add [responders] to the settings."));
    }
    if let Some(reason) = Tool::Propose.why_withheld(&pass.record.incident) {
        return Err(Code::Conflict.because(format!("The responders cannot start now. {reason}")));
    }
    pass.admit(Effect::Writes)?;
    cue(workflow, &pass.tx, who.tenant, &[incident], Cue::Asked).await?;
    pass.leave(Bill { has_words: true, ..Bill::default() }).await.map(drop)
}

/// Whether the responders work for this tenant.
pub async fn serve(workflow: &Workflow, db: &Db, tenant: TenantId) -> Result<bool> {
    match &workflow.settings.responders {
        Some(settings) => Ok(tenants::name(db, tenant).await? == settings.tenant),
        None => Ok(false),
    }
}

/// After an event on an incident.
pub(super) async fn follow(locked: &LockedIncident<'_>, before: &Incident, command: &Command) -> Result<()> {
    let (after, kind) = (locked.incident(), command.kind());
    let is_back = after.state == State::Investigating && before.state != State::Investigating;
    let reason = match kind {
        // The intake gives one cue for all that arrives together. A second would have the same fault investigated twice.
        Kind::Open | Kind::Refire => return Ok(()),
        Kind::Regroup | Kind::ReturnTools => Cue::Fault,
        Kind::Reject | Kind::Void => Cue::Refused,
        // Nobody answered, so the same proposal again would only page again.
        Kind::Expire => Cue::Moved,
        Kind::Replace => Cue::Moved,
        _ if is_back => Cue::Fault,
        _ if after.settled && !before.settled && command.observation().is_some() => Cue::Cured,
        _ if after.epoch != before.epoch || kind == Kind::ReleaseFact => Cue::Moved,
        _ => return Ok(()),
    };
    cue(locked.workflow, locked.tx, after.tenant, &[after.id], reason).await
}

/// Gives each responder its role under this owner, and gives their tokens in the same order. One that differs from
/// the last in its role replaces that, whose grants are then suspended.
pub async fn appoint(
    workflow: &Workflow,
    tenant: TenantId,
    owner: PersonId,
    team: &[(Responder, TokenScope)],
) -> Result<Vec<Token>> {
    let find = |known: &[Token], wanted: &Responder| {
        known.iter().find(|token| token.responder.as_ref() == Some(wanted)).cloned()
    };
    let is_in_place = |token: &Token| !token.is_replaced && token.owner == Some(owner);
    let in_place = |known: &[Token]| team.iter().map(|(wanted, _)| find(known, wanted).filter(is_in_place)).collect();
    if let Some(all) = in_place(&tokens::of_responders(&workflow.database.connect().await?, tenant).await?) {
        return Ok(all);
    }

    let tx = workflow.database.begin().await?;
    tenants::lock_head(&tx, tenant).await?;
    let known = tokens::of_responders(&tx, tenant).await?;
    for (responder, scope) in team.iter().cloned() {
        let token = match find(&known, &responder) {
            Some(token) if is_in_place(&token) => continue,
            earlier => earlier.map_or_else(random::id, |token| token.id),
        };
        let change = Change::ResponderAppointed { token, responder, scope, owner };
        tenant::act(workflow, &tx, tenant, change).await?;
    }
    let all: Option<_> = in_place(&tokens::of_responders(&tx, tenant).await?);
    tx.commit().await?;
    Ok(all.expect("each has just been appointed"))
}

/// Stores a team's own definitions, on the record. Says whether they differ from the last.
pub async fn apply_definitions(workflow: &Workflow, who: &Principal, body: &str) -> Result<bool> {
    let tx = workflow.database.begin().await?;
    tenants::lock_head(&tx, who.tenant).await?;
    if definitions::latest(&tx, who.tenant).await?.as_deref() == Some(body) {
        return Ok(false);
    }
    let change = Change::DefinitionsApplied { digest: Digest::of_bytes(Label::Definition, body.as_bytes()) };
    tenant::apply(workflow, &tx, who, &Backing::Channel, change, &mut Texts::default()).await?;
    definitions::add(&tx, who.tenant, body).await?;
    tx.commit().await.map(|()| true)
}
