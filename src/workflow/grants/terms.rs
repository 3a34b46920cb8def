//! Drawing up the terms of a grant, and checking that they still mean what was signed.

use std::{collections::BTreeMap, time::Duration};

use authority::{
    Event, Scope, TenantId, TokenId,
    tenant::grant::{Bound, Grant, Signed},
};

use crate::{
    Code, Result,
    catalog::{Action, Catalog, Parameter},
    db::Db,
    model::{random, text},
    store::{grants, ledger, tenant::tokens},
    workflow::Workflow,
};

pub const MAX_USES: u32 = 1_000;
pub const MAX_DAYS: u32 = 90;

pub struct GrantInput {
    pub token: TokenId,
    pub action: String,
    pub target: String,
    pub scope: Scope,
    pub params: BTreeMap<String, Bound>,
    pub uses: u32,
    pub days: u32,
}

/// Why no grant can cover this action, if none can.
pub fn obstacle(action: &Action) -> Option<&'static str> {
    match action {
        Action { manual: Some(_), .. } => Some("a person carries it out"),
        Action { approvers: 2.., .. } => Some("it takes two approvers"),
        _ if action.params.values().any(|kind| matches!(kind, Parameter::Text { .. })) => {
            Some("it takes free text, which has no bounds")
        }
        _ => None,
    }
}

/// The terms that a person is asked to sign.
pub async fn draw_up(workflow: &Workflow, db: &Db, tenant: TenantId, draft: GrantInput) -> Result<Grant> {
    let GrantInput { token, action: name, target, scope, params, uses, days } = draft;
    let (holder, catalog) = (tokens::get(db, tenant, token).await?, workflow.catalog(db, tenant).await?);
    Code::Invalid.unless(
        holder.fault(workflow.clock.now()).is_none() && holder.reach.scope.may_propose(),
        "Choose a token that is in force and may propose: one with the scope agent or remediate.",
    )?;
    let unknown = || Code::UnknownAction.because("That action is not in the catalogue. Reload the page.");
    let action = catalog.actions.get(&name).ok_or_else(unknown)?;
    if let Some(obstacle) = obstacle(action) {
        return Err(Code::Invalid.because(format!("No grant can cover {name}: {obstacle}.")));
    }
    if let Some(undo) = action.undo.as_ref().filter(|undo| undo.action != name) {
        let fault = format!("a grant must cover the undo too, and that is another action, {}", undo.action);
        return Err(Code::Invalid.because(format!("No grant can cover {name}: {fault}.")));
    }
    Code::OutsideBlastRadius.unless(
        action.targets.contains(&target),
        format!("{name} may target only: {}.", text::list(&action.targets)),
    )?;
    Code::Invalid.unless(
        holder.reach.sees(&target),
        format!(
            "That token sees only {}, so it could never use a grant on {target}.",
            text::list(&holder.reach.services)
        ),
    )?;
    if let Some((label, value)) =
        action.scope.iter().find(|(label, value)| scope.0.get(*label).is_some_and(|own| own != *value))
    {
        return Err(Code::Invalid
            .because(format!("{name} is offered only where {label} is {value}, so this grant could never be used.")));
    }
    for (param, kind) in &action.params {
        let is_within = params.get(param).is_some_and(|bound| kind.contains(bound));
        Code::Invalid.unless(is_within, format!("Bound {param} within what the action takes: {kind}."))?;
    }
    Code::Invalid.unless(
        (1..=MAX_USES).contains(&uses) && (1..=MAX_DAYS).contains(&days),
        format!("A grant has 1 to {MAX_USES} uses, and lasts 1 to {MAX_DAYS} days."),
    )?;

    let (definitions, expires_at) =
        (catalog.definitions(&name, &target), workflow.clock.now() + Duration::from_secs(86_400) * days);
    Ok(Grant {
        id: random::id(),
        revision: 1,
        token,
        target,
        action: name,
        scope: Some(scope),
        run: action.run.clone(),
        definitions,
        params,
        uses,
        expires_at,
    })
}

/// Whether the action and its target's checks are still as they were signed.
pub fn is_current(grant: &Grant, catalog: &Catalog) -> bool {
    grant.definitions == catalog.definitions(&grant.action, &grant.target)
}

/// The event in which it was last signed.
pub async fn signing(db: &Db, tenant: TenantId, grant: &grants::GrantRecord) -> Result<Event> {
    Ok(ledger::get(db, tenant, None, grant.signed_in).await?.parse::<Signed>()?.0)
}
