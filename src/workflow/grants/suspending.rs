//! Suspends a grant once there is reason to doubt it. Only a new signature restores it.

use authority::{
    AgentId, GrantId, Incident, IncidentId, TenantId, TokenId, Verdict,
    tenant::{Change, Suspension, agents::Measure, grant::Grant},
};

use crate::{
    Result,
    db::Tx,
    model::notice::Occasion,
    store::{grants, incident::spending, tenant::marks},
    workflow::{
        Workflow,
        incident::{LockedIncident, announce},
        tenant,
    },
};

/// Once an attempt has its outcome: frees the grant that it ran under, and suspends what the outcome discredits.
pub(in crate::workflow) async fn ratchet(locked: &LockedIncident<'_>, before: &Incident) -> Result<()> {
    let Some(attempt) = before.attempt.as_ref().filter(|attempt| attempt.measured.is_none()) else { return Ok(()) };
    // A late recovery of an earlier fix puts that one in the place of a proposal that was waiting.
    let verdict = match locked
        .incident()
        .attempt
        .as_ref()
        .filter(|after| after.digest == attempt.digest)
        .map(|attempt| attempt.measured)
    {
        Some(None) => return Ok(()),
        ended => ended.flatten().map(|measured| measured.verdict),
    };
    let (tx, tenant, has_failed) = (locked.tx, before.tenant, verdict != Some(Verdict::Recovered));

    if has_failed {
        let by_rate = match attempt.proposed_with.filter(|_| verdict.is_some()) {
            Some(token) if falls_short(locked, token).await? => Some(token),
            _ => None,
        };
        let (fix, labels, mut has_suspended) = (attempt.plan.fix(), &locked.record.key.scope.0, false);
        for grant in grants::standing(tx, tenant, None).await? {
            // Any other grant of the same fix would simply run it again.
            let overlaps =
                attempt.grant.is_some() && grant.has_uses_left(locked.now) && grant.terms.is_for(fix, labels);
            let because = match grant.terms.id {
                id if attempt.grant == Some(id) || overlaps => Suspension::UseFailed,
                _ if by_rate == Some(grant.terms.token) && grant.has_uses_left(locked.now) => Suspension::FixRate,
                _ => continue,
            };
            suspend(locked.workflow, tx, tenant, grant.terms.id, Some(before.id), because).await?;
            has_suspended = true;
        }
        if has_suspended {
            announce(locked, Occasion::GrantSuspended).await?;
        }
    }
    match attempt.grant {
        Some(grant) => grants::settle(tx, tenant, grant).await,
        None => Ok(()),
    }
}

async fn falls_short(locked: &LockedIncident<'_>, token: TokenId) -> Result<bool> {
    let (tenant, agent) = (locked.record.tenant(), [AgentId::Token(token)]);
    let (policy, sums) =
        (spending::policy(locked.tx, tenant).await?, marks::sums(locked.tx, tenant, &agent, locked.now).await?);
    let fixes = sums.iter().find(|sum| sum.measure == Measure::Fixes && sum.is_recent);
    Ok(fixes.and_then(|fixes| policy.is_met(Measure::Fixes, fixes.tally())) == Some(false))
}

/// For a cause that lies in no incident.
pub async fn suspend_all(
    workflow: &Workflow,
    tx: &Tx,
    tenant: TenantId,
    because: Suspension,
    unless: impl Fn(&Grant) -> bool,
) -> Result<()> {
    for grant in grants::standing(tx, tenant, None).await?.iter().filter(|grant| !unless(&grant.terms)) {
        suspend(workflow, tx, tenant, grant.terms.id, None, because).await?;
    }
    Ok(())
}

pub(in crate::workflow) async fn suspend(
    workflow: &Workflow,
    tx: &Tx,
    tenant: TenantId,
    grant: GrantId,
    incident: Option<IncidentId>,
    because: Suspension,
) -> Result<()> {
    let change = Change::GrantSuspended { grant, incident, because };
    tenant::act(workflow, tx, tenant, change).await
}
