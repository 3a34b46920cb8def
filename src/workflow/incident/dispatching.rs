//! What goes out with an approved step, and what is recorded of how it ended. Requests and scripts share this.

use anyhow::Context;
use authority::{
    Attempt, Command, Digest, Event, Incident, Sealed, State,
    incident::{
        command::{Dispatched, Ending},
        parcel::{Approval, Parcel},
    },
};

use super::{History, LockedIncident, cooldown};
use crate::{
    Result,
    integrations::action_target::Outcome,
    redaction::Redacted,
    store::{
        incident::{activity, activity::Activity},
        investigation::change_events,
    },
    workflow::{
        Texts, Workflow,
        investigation::{changes, evidence},
    },
};

/// The most characters that are kept of what an action printed or answered.
pub const MAX_OUTPUT: usize = 8_000;

/// Names a step or an undo that was sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sent {
    pub attempt: Digest,
    pub position: u32,
}

impl Sent {
    pub fn of(attempt: &Attempt) -> Self {
        Self { attempt: attempt.digest, position: attempt.position }
    }
}

/// For the step that `attempt` has reached. It comes from the ledger, not from today's catalogue.
pub fn parcel(history: &History, attempt: &Attempt) -> Result<Parcel> {
    let step = attempt.step().context("only a proposal is dispatched")?;
    let past = history.attempts().pop().context("an attempt has its events")?;
    let listed = |approvals: Vec<&(Event, Command)>| {
        approvals.into_iter().cloned().map(|(event, object)| Approval { event, object }).collect()
    };
    Ok(Parcel {
        proposal: past.first().1.clone(),
        position: attempt.position,
        disclosures: history.texts.used_in(&(&step.fix, &step.execution)).into_iter().cloned().collect(),
        approvals: listed(past.approvals()),
        undo_approvals: listed(past.undo_approvals()),
    })
}

/// Records how `sent` ended, whether the incident is still waiting for that, has given up, or has moved on.
pub async fn report(locked: &mut LockedIncident<'_>, sent: &Sent, outcome: Outcome) -> Result<()> {
    let (workflow, mut texts) = (locked.workflow, Texts::default());
    let said = workflow.redact(outcome.detail).clip(1_000);
    let ending = Ending {
        attempt: sent.attempt,
        outcome: outcome.outcome,
        detail: texts.seal(said.clone()),
        exit_code: outcome.exit_code,
        output: outcome.output.and_then(|output| kept(workflow, &output)).map(|output| texts.seal(output)),
    };
    let incident = locked.incident();
    let is_current = incident.attempt.as_ref().is_some_and(|attempt| Sent::of(attempt) == *sent);
    if is_current && incident.state == State::Executing {
        return locked.act(Command::FinishDispatch(ending), &mut texts).await;
    }
    if is_current && incident.state == State::ExecutionUnknown && ending.outcome != Dispatched::Unknown {
        return locked.act(Command::ReportDispatch(ending), &mut texts).await;
    }
    // An operator has settled the matter meanwhile, and should still see what the target said.
    let what = format!("heard late from the action's target: {}", &*said);
    let late = Activity { at: locked.now, kind: activity::Kind::Attempt, who: "Countersign".into(), what };
    activity::add(locked.tx, locked.record.tenant(), locked.record.id(), &late).await
}

/// What is kept of an output: its start and its end, without credentials. `None` if it is blank.
pub fn kept(workflow: &Workflow, output: &str) -> Option<Redacted> {
    let clean = workflow.redact_answer(output);
    let length = clean.chars().count();
    let part = |skip, take| clean.chars().skip(skip).take(take).collect::<String>();
    match length.saturating_sub(MAX_OUTPUT) {
        0 => (length > 0).then_some(clean),
        cut => {
            let (start, end) = (part(0, MAX_OUTPUT / 2), part(MAX_OUTPUT / 2 + cut, MAX_OUTPUT));
            Some(Redacted::exact(format!("{start}\n[{cut} characters are left out]\n{end}")))
        }
    }
}

/// Manual steps may be carried out at any time after their approval, and long before that is attested.
pub(super) async fn hand_to_a_person(locked: &LockedIncident<'_>) -> Result<()> {
    match locked.incident().attempt.as_ref().filter(|_| locked.incident().state == State::AwaitingExecution) {
        Some(attempt) => {
            let how = "An operator was asked to carry out";
            changes::record_attempt(locked, attempt.digest, attempt.plan.fix(), how, locked.now).await
        }
        None => Ok(()),
    }
}

/// Keeps the cooldowns, the list of changes and the evidence in step with what has run.
pub(super) async fn follow(
    locked: &LockedIncident<'_>,
    before: &Incident,
    event: &Event,
    command: &Command,
    texts: &Texts,
) -> Result<()> {
    const BY_HAND: &str = "An operator carried out";
    if let Command::AttestFix(attested) = command {
        changes::record_attempt(locked, event.object, &attested.fix, BY_HAND, attested.acted_at).await?;
        return keep_attested(locked, event, attested.output, texts).await;
    }
    let Some((attempt, step)) = before.attempt.as_ref().and_then(|attempt| Some((attempt, attempt.step()?))) else {
        return Ok(());
    };
    let (fix, position) = (&step.fix, attempt.position);
    match (command, command.ending()) {
        (Command::StartDispatch { .. }, _) => {
            cooldown::restart(locked, attempt).await?;
            changes::record_attempt(locked, attempt.digest, fix, "Countersign sent", event.at).await
        }
        (Command::Attest { output, .. }, _) => {
            cooldown::restart(locked, attempt).await?;
            // A request whose outcome was unknown is among the changes already.
            if attempt.dispatched_at.is_none() {
                changes::record_attempt(locked, attempt.digest, fix, BY_HAND, event.at).await?;
            }
            keep_attested(locked, event, *output, texts).await
        }
        (_, Some(Ending { outcome: Dispatched::Refused, .. })) => {
            cooldown::cancel(locked, attempt, position).await?;
            change_events::withdraw(locked.tx, before.tenant, before.id).await
        }
        (_, Some(Ending { outcome, detail, exit_code, output, .. })) => {
            if *outcome == Dispatched::Failed {
                cooldown::cancel(locked, attempt, position + 1).await?;
            }
            if exit_code.is_none() && output.is_none() {
                return Ok(());
            }
            let output = output.as_ref().map_or("", |output| texts.open(output));
            let text = format!("{} on {}, at {}: {}\n{output}", fix.action, fix.target, event.at, texts.open(detail));
            evidence::keep_output(locked, &fix.target, Redacted::exact(text.trim_end())).await
        }
        // What is left voids or abandons the attempt.
        _ if before.state == State::AwaitingExecution => {
            change_events::withdraw(locked.tx, before.tenant, before.id).await?;
            cooldown::cancel(locked, attempt, position).await
        }
        _ if before.state == State::Executing => cooldown::cancel(locked, attempt, position).await,
        _ if before.state == State::ExecutionUnknown => cooldown::cancel(locked, attempt, position + 1).await,
        _ => Ok(()),
    }
}

async fn keep_attested(
    locked: &LockedIncident<'_>,
    event: &Event,
    output: Option<Sealed>,
    texts: &Texts,
) -> Result<()> {
    let Some(output) = output else { return Ok(()) };
    let author = event.actor.name.map_or("", |name| texts.open(&name));
    evidence::keep_attested(locked, author, Redacted::exact(texts.open(&output))).await
}
