//! What is worked out for a notice only as it is sent: the facts that are known by then, and whether it is still news.

use authority::{Command, Owner, Sealed, State, TenantId, Timestamp, incident::proposal::Fix};

use super::History;
use crate::{
    Result,
    db::Db,
    model::{
        follow_up::Progress,
        notice::{Fact, Notice, Occasion},
    },
    store::{
        afterwards::follow_ups,
        incident::{alerts, incidents},
        investigation::{first_looks, questions},
        tenant::people,
    },
};

const FIGURES_NAMED: usize = 3;

pub fn stage(state: State) -> &'static str {
    match state {
        State::Investigating => "Investigating",
        State::AwaitingApproval => "Needs approval",
        State::AwaitingExecution => "Needs carrying out",
        State::Executing => "Running",
        State::ExecutionUnknown => "Outcome unknown",
        State::Observing => "Measuring",
        State::PostcheckUnavailable => "Could not measure",
        State::PostcheckReady => "Measured",
        State::PendingReview => "Recovered, in review",
        State::Reviewed => "Reviewed",
        State::Closed => "Closed",
    }
}

/// A parameter of free text is an agent's own words, and is left out.
pub(super) fn action(fix: &Fix) -> Fact {
    let mut fix = fix.clone();
    fix.params.retain(|_, value| value.to_string().parse::<Sealed>().is_err());
    Fact::new("Action", &format!("{fix} on {}", fix.target))
}

/// Puts the alert's own figures and the first suspect before its other facts, if it calls someone to a fault.
pub async fn add_facts(db: &Db, tenant: TenantId, notice: &mut Notice) -> Result<()> {
    let Some(id) = notice.incident.filter(|_| notice.occasion == Occasion::Opened || notice.occasion.asks()) else {
        return Ok(());
    };
    let mut facts = Vec::new();
    if let Some(alert) = alerts::page(db, tenant, id, 0, 1, Timestamp::default()).await?.first() {
        facts.extend(alert.facts.0.iter().take(FIGURES_NAMED).map(|(name, value)| Fact::new(name, value)));
        facts.extend((!alert.description.is_empty()).then(|| Fact::new("The alert says", &alert.description)));
    }
    if let Some(suspect) = first_looks::get(db, tenant, id).await?.and_then(|look| look.suspects.into_iter().next()) {
        facts.push(Fact::new("First suspect", &suspect.service));
    }
    notice.facts.splice(..0, facts);
    Ok(())
}

/// Whether what it says, as of `queued_at`, would mislead by now.
pub async fn is_stale(db: &Db, tenant: TenantId, notice: &Notice, queued_at: Timestamp) -> Result<bool> {
    use Occasion::*;
    let Some(id) = notice.incident else { return Ok(false) };
    let record = incidents::get(db, tenant, id).await?;
    let incident = &record.incident;
    let is_of_this_attempt =
        notice.attempt.is_none_or(|digest| incident.attempt.as_ref().is_some_and(|it| it.digest == digest));
    let waits_in = |states: &[State]| is_of_this_attempt && states.contains(&incident.state);
    Ok(match notice.occasion {
        Opened => incident.settled,
        ApprovalWanted | Escalation | Expiring => !waits_in(&[State::AwaitingApproval]),
        OperatorWanted => !waits_in(&[State::ExecutionUnknown, State::PostcheckUnavailable]),
        AgentWanted => incident.owner() != Owner::Agent,
        Question => incident.settled || questions::all(db, tenant, id).await?.iter().all(|it| it.answer.is_some()),
        Assigned => {
            let Some(person) = record.assigned_to.filter(|_| !incident.settled) else { return Ok(true) };
            Some(&people::get(db, tenant, person).await?.name) != notice.person.as_ref().map(|it| &it.name)
        }
        FollowUpDue => {
            let id = notice.follow_up.as_ref().map(|it| it.id);
            let open = follow_ups::Filter { id, state: Some(Progress::Open), ..Default::default() };
            follow_ups::list(db, tenant, &open, 0, 1).await?.is_empty()
        }
        Update => History::of(db, &record).await?.steps.iter().any(|(event, command)| {
            event.at > queued_at && matches!(command, Command::SendUpdate(later) if later.audience == notice.audience)
        }),
        Flapping | BudgetSpent | PolicyOverridden | GrantUsed | GrantSuspended | Verdict | ReviewWanted | Settled
        | StillFiring | TakenOver | FollowUp | Flood | TokenExpiring | TokenRefused | SignOnWaived | HistoryLost
        | ArchiveDamaged | DiskLow | LogForked | CatalogSubmitted => false,
    })
}
