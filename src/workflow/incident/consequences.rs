//! What an accepted event changes outside the ledger: other rows, and jobs.

use std::time::Duration;

use authority::{
    Attempt, Command, Event, Incident, IncidentId, Kind, Owner, Sealed, State, Timestamp, Verdict, receipt,
};

use super::{
    FLAPPING_AT, LockedIncident, announce, cooldown, dispatching, groups, groups::Arrival, handing_over, progress,
    threads, turns,
};
use crate::{
    Code, Result,
    db::{AdvisoryLock, Topic},
    model::{alert::AlertKey, notice::Occasion},
    redaction::Redacted,
    store::{
        incident::{
            alert_keys, alerts, incidents,
            steering::{About, Speaker},
        },
        investigation::{change_events, drafts},
        jobs,
        receipts::actions,
        tenant::pushes,
    },
    workflow::{
        Texts,
        grants::{suspending, using},
        investigation::{evidence, first_look, notes},
        memory::{lessons, reopening, reviewing},
        responders,
        tenant::scoring,
    },
};

#[warn(clippy::wildcard_enum_match_arm, reason = "a new event must not compile until its effects are stated")]
pub async fn follow(
    locked: &mut LockedIncident<'_>,
    before: &Incident,
    event: &Event,
    command: &Command,
    texts: &Texts,
) -> Result<()> {
    let (tenant, incident) = (locked.record.tenant(), locked.record.id());
    if locked.incident().settled && !before.settled {
        alert_keys::set_taking(locked.tx, tenant, incident, false).await?;
        groups::stir(locked).await?;
        if !locked.workflow.settings.notify.is_empty() {
            locked
                .enqueue(&jobs::LookForStragglers { incident }, locked.now + locked.workflow.settings.intake.quiet_for)
                .await?;
        }
    }
    if matches!(command, Command::Propose(_) | Command::AttestFix(_)) {
        groups::catch_up(locked).await?;
    }
    scoring::mark(locked, event, command, texts).await?;
    suspending::ratchet(locked, before).await?;
    reopening::follow(locked, before).await?;
    match command {
        // The grant's own event has then said all that follows.
        Command::Propose(proposal) if using::approve(locked, event, proposal).await? => return Ok(()),
        Command::Open(_) => {
            learn_version(locked).await?;
            first_look::schedule(locked).await?;
        }
        Command::Reopen => reopen(locked).await?,
        Command::Regroup { with } => groups::regroup(locked, *with).await?,
        Command::Claim => handing_over::follow_claim(locked, event).await?,
        Command::Propose(proposal) => {
            if !proposal.recovery.checks.is_empty() {
                locked.enqueue(&jobs::WatchFault { incident, attempt: event.object }, locked.now).await?;
            }
            set_reminders(locked, event, proposal.expires_at).await?;
        }
        Command::Approve { .. } | Command::UseGrant(_) | Command::OverridePolicy { .. } => {
            // The cooldown is named first, since nobody can override that.
            let ahead = turns::ahead_of(locked).await?;
            cooldown::begin(locked).await?;
            turns::give_way_to(&ahead, locked)?;
            dispatching::hand_to_a_person(locked).await?;
        }
        Command::StartDispatch { .. }
        | Command::FinishDispatch(_)
        | Command::ReportDispatch(_)
        | Command::Attest { .. }
        | Command::AttestFix(_)
        | Command::Void { .. }
        | Command::Abandon { .. } => dispatching::follow(locked, before, event, command, texts).await?,
        Command::Observe(seen) => {
            change_events::set_failed(locked.tx, tenant, incident, seen.attempt, seen.verdict == Verdict::NotRecovered)
                .await?;
        }
        Command::ObserveLate(seen) => {
            change_events::set_failed(locked.tx, tenant, incident, seen.attempt, false).await?;
            lessons::overtake(locked, before).await?;
        }
        Command::Assess { classification, .. } => lessons::keep(locked, before, Some(*classification)).await?,
        Command::TimeOut { .. } => lessons::keep(locked, before, None).await?,
        Command::Close { merged_into: Some(survivor), .. } => merge(locked, *survivor).await?,
        Command::Triage(triage) | Command::OverruleTriage(triage) => {
            locked.set_severity(triage.severity.unwrap_or(locked.record.severity)).await?;
            if let Some(team) = &triage.team {
                incidents::set_team(locked.tx, tenant, incident, texts.open(team)).await?;
            }
        }
        Command::SendUpdate(update) => {
            drafts::discard(locked.tx, tenant, incident, update.audience).await?;
            announce::send_update(locked, update, texts).await?;
        }
        Command::Review(ruling) => {
            let memory = locked.incident().memories.iter().find(|memory| memory.id == ruling.memory);
            reviewing::store(locked.tx, memory.expect("the rules found it"), ruling, event, texts).await?;
        }
        Command::Note { text } => {
            let author = event.actor.name.map_or("", |name| texts.open(&name));
            evidence::keep_signed_note(locked, author, Redacted::exact(texts.open(text))).await?;
        }
        // These change only the incident itself.
        Command::WithdrawApproval { .. }
        | Command::Reject { .. }
        | Command::Expire { .. }
        | Command::ApproveUndo { .. }
        | Command::HoldDispatch { .. }
        | Command::StopWaiting { .. }
        | Command::OverrideTurn { .. }
        | Command::Replace { .. }
        | Command::AdoptPolicy(_)
        | Command::SignOff { .. }
        | Command::CorrectClock
        | Command::Refire { .. }
        | Command::FailToObserve { .. }
        | Command::Retry { .. }
        | Command::Reschedule { .. }
        | Command::Close { .. }
        | Command::SelfResolve { .. }
        | Command::TakeTools
        | Command::ReturnTools
        | Command::Hypothesise(_)
        | Command::Dismiss { .. }
        | Command::SettleCause { .. }
        | Command::ReleaseFact { .. } => {}
    }
    if let Some((about, words)) = said_to_agents(command) {
        let from = Speaker::of(event, command.kind());
        notes::pass_on(locked.workflow, locked.tx, &locked.record, about, from, texts.open(words)).await?;
    }
    responders::follow(locked, before, command).await?;

    let after = locked.incident();
    if (after.epoch, after.has_released_facts) != (before.epoch, before.has_released_facts) {
        locked.tx.touch(Topic::Offers(tenant));
    }
    if let Some((_, due_at)) = after.duty().filter(|duty| Some(*duty) != before.duty()) {
        locked.enqueue(&jobs::Advance { incident }, due_at).await?;
    }
    if let Some(attempt) = progress::followed(after).filter(|_| progress::followed(before).is_none()) {
        locked.enqueue(&jobs::FollowFix { incident, attempt: attempt.digest }, locked.now).await?;
    }
    put_on_record(locked, event, command).await?;
    if after.state != before.state
        || matches!(command, Command::Claim | Command::Triage(_) | Command::OverruleTriage(_))
    {
        threads::stir(locked.workflow, locked.tx, tenant, incident).await?;
    }
    if begins_a_pattern(locked, command).await? {
        announce(locked, Occasion::Flapping).await?;
    }
    for occasion in occasions(locked.incident(), before, command) {
        announce(locked, occasion).await?;
    }
    Ok(())
}

/// An action gets a receipt as soon as it is sent, ends or is judged, and so does all that happens once the incident has
/// ended.
async fn put_on_record(locked: &LockedIncident<'_>, event: &Event, command: &Command) -> Result<()> {
    /// Most requests end within this time, and one receipt then covers both their start and their end.
    const TIME_TO_END: Duration = Duration::from_secs(2);
    let after = locked.incident();
    let is_action = receipt::is_action(event, command);
    if is_action {
        let at = if let Command::AttestFix(made) = command { made.acted_at } else { event.at };
        actions::add(locked.tx, after.tenant, after.id, event.seq, at).await?;
    }
    let is_result = command.ending().is_some() || command.observation().is_some() || command.kind() == Kind::Attest;
    if !(is_action || is_result || after.state.is_final()) {
        return Ok(());
    }
    let due_at = if command.kind() == Kind::StartDispatch { locked.now + TIME_TO_END } else { locked.now };
    locked.enqueue(&jobs::Sign { incident: after.id, events: after.head.seq }, due_at).await
}

fn said_to_agents(command: &Command) -> Option<(About, &Sealed)> {
    if let Command::Reject { reason, .. } = command {
        Some((About::Rejection, reason))
    } else if let Command::Abandon { reason, .. } = command {
        Some((About::Abandoning, reason))
    } else if let Command::Note { text } = command {
        Some((About::Note, text))
    } else {
        None
    }
}

/// Whether this opening is the one that shows the alert to keep coming and going. Later ones say nothing new.
async fn begins_a_pattern(LockedIncident { tx, record, .. }: &LockedIncident<'_>, command: &Command) -> Result<bool> {
    let Command::Open(opening) = command else {
        return Ok(matches!(command, Command::Refire { .. }) && record.flaps == FLAPPING_AT);
    };
    match opening.recurrence_of.filter(|_| record.flaps >= FLAPPING_AT) {
        Some(earlier) => Ok(incidents::get(tx, record.tenant(), earlier).await?.flaps < FLAPPING_AT),
        None => Ok(false),
    }
}

/// An opening is announced, and its agent woken, once for its whole group.
fn occasions(after: &Incident, before: &Incident, command: &Command) -> Vec<Occasion> {
    let is_opening = matches!(command, Command::Open(_) | Command::Reopen | Command::Refire { .. });
    let entered = |state| after.state == state && before.state != state;
    // An operator who changes a proposal puts theirs in its place at once, and approves that too if they may.
    let wants_agent = after.owner() == Owner::Agent && !is_opening && command.kind() != Kind::Replace;
    let may_approve_it = |attempt: &Attempt| attempt.demand(&after.in_force).is_ok_and(|it| it.excludes.is_none());
    let is_amended = matches!(command, Command::Propose(proposal) if proposal.amends.is_some());
    let wants_approval = matches!(command, Command::Propose(_) | Command::Approve { .. })
        && !(is_amended && after.attempt.as_ref().is_some_and(may_approve_it));
    let candidates = [
        (Occasion::ApprovalWanted, after.state == State::AwaitingApproval && wants_approval),
        (Occasion::PolicyOverridden, command.kind() == Kind::OverridePolicy),
        (Occasion::OperatorWanted, entered(State::ExecutionUnknown) || entered(State::PostcheckUnavailable)),
        (Occasion::AgentWanted, wants_agent && after.epoch != before.epoch),
        (Occasion::GrantUsed, matches!(command, Command::UseGrant(_))),
        (Occasion::Verdict, command.observation().is_some()),
        (Occasion::ReviewWanted, entered(State::PendingReview)),
        (Occasion::Settled, after.settled && !before.settled),
    ];
    candidates.into_iter().filter_map(|(occasion, applies)| applies.then_some(occasion)).collect()
}

async fn learn_version(locked: &LockedIncident<'_>) -> Result<()> {
    let catalog = locked.workflow.catalog(locked.tx, locked.record.tenant()).await?;
    match catalog.service(&locked.record.key.service).version.query {
        Some(_) => locked.enqueue(&jobs::LearnVersion { incident: locked.record.id() }, locked.now).await,
        None => Ok(()),
    }
}

async fn set_reminders(locked: &LockedIncident<'_>, proposed: &Event, expires_at: Timestamp) -> Result<()> {
    if locked.workflow.settings.notify.is_empty()
        && pushes::subscribers(locked.tx, proposed.tenant, None).await?.is_empty()
    {
        return Ok(());
    }
    let remind = |occasion| jobs::Remind { incident: locked.record.id(), attempt: proposed.object, occasion };
    locked.enqueue(&remind(Occasion::Escalation), proposed.at + locked.workflow.settings.deadlines.escalation).await?;
    locked.enqueue(&remind(Occasion::Expiring), expires_at - expires_at.since(proposed.at) / 5).await
}

/// The reopened incident takes the alerts of its keys again.
async fn reopen(LockedIncident { workflow, tx, record, .. }: &LockedIncident<'_>) -> Result<()> {
    if record.merged_into.is_some() {
        return Err(
            Code::Conflict.because("It was merged, and its alerts went with it. Go on in the incident that took over.")
        );
    }
    if record.is_erased() {
        return Err(Code::Conflict.because("Its text has been erased. Declare a new incident."));
    }
    let keys: Vec<_> =
        alert_keys::of_incident(tx, record.tenant(), record.id()).await?.iter().map(AlertKey::digest).collect();
    tx.lock_all(record.tenant(), keys.iter().copied().map(AdvisoryLock::Intake)).await?;
    if let Some(taker) = alert_keys::takers(tx, record.tenant(), &keys).await?.first() {
        return Err(Code::Conflict.because(format!("Its alert has opened {} since. Go on there.", taker.incident)));
    }
    alert_keys::set_taking(tx, record.tenant(), record.id(), true).await?;
    groups::place(workflow, tx, record.tenant(), &[Arrival::of(record)]).await
}

/// The survivor takes this incident's alerts and their keys, and with those any later firing.
async fn merge(locked: &mut LockedIncident<'_>, survivor: IncidentId) -> Result<()> {
    let (tenant, id, tx) = (locked.record.tenant(), locked.record.id(), locked.tx);
    let mut into = LockedIncident::lock(locked.workflow, tx, tenant, survivor).await?;
    Code::Conflict.unless(
        survivor != id && !into.incident().settled,
        "Merge into another incident, one that still takes alerts.",
    )?;

    for key in alert_keys::of_incident(tx, tenant, id).await? {
        alert_keys::take(tx, tenant, survivor, &key, locked.now).await?;
    }
    alerts::hand_over(tx, tenant, id, survivor).await?;
    into.record.severity = into.record.severity.max(locked.record.severity);
    locked.record.merged_into = Some(survivor);
    incidents::save(tx, &locked.record).await?;
    incidents::save(tx, &into.record).await?;
    groups::stir(&into).await
}
