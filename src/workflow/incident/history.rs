//! An incident's ledger, read back with its text.

use std::time::Duration;

use authority::{
    Command, Digest, Event, Plan, Sealed, Standing, State, Timestamp,
    incident::{
        command::{Dispatched, Ending},
        proposal::{Execution, Fix, Step},
        verdict::Observation,
    },
    receipt,
};

use super::subject;
use crate::{
    Result,
    db::Db,
    memory,
    memory::Assessed,
    store::{
        incident::incidents::IncidentRecord,
        ledger,
        memory::{memories, recipe::Recipe},
    },
    workflow::Texts,
};

#[derive(Default)]
pub struct History {
    pub steps: Vec<(Event, Command)>,
    pub texts: Texts,
}

/// One attempt, as far as it got.
pub struct Past<'a> {
    pub plan: Plan,
    /// The proposal or attestation, and every later event that is about it.
    pub steps: Vec<&'a (Event, Command)>,
}

/// One step or undo, from the moment that it was sent.
#[derive(Clone, Copy, Default)]
pub struct Run {
    pub ending: Option<Ending>,
    /// By its own report, or by an operator's word.
    pub done_at: Option<Timestamp>,
    pub output: Option<Sealed>,
}

impl History {
    pub async fn of(db: &Db, record: &IncidentRecord) -> Result<Self> {
        Self::read(ledger::prefix(db, record.tenant(), Some(record.id()), record.incident.head.seq).await?)
    }

    /// Enough of it to tell of its last attempt, at a cost that does not grow with the rest.
    pub async fn of_last_attempt(db: &Db, record: &IncidentRecord) -> Result<Self> {
        let mut end = Self::read(ledger::since_last_attempt(db, record.tenant(), record.id()).await?)?;
        // A late recovery can be that of an earlier attempt, and events that are newer than the record are not part of it.
        let is_whole = |(event, command): &(Event, Command)| {
            event.seq <= record.incident.head.seq && !matches!(command, Command::ObserveLate(_))
        };
        if !end.steps.iter().all(is_whole) {
            end = Self::of(db, record).await?;
        }
        Ok(end)
    }

    fn read(events: Vec<ledger::Stored>) -> Result<Self> {
        let mut history = Self::default();
        for stored in events {
            history.steps.push(stored.parse()?);
            history.texts.extend(stored.disclosures);
        }
        Ok(history)
    }

    /// Oldest first. One that recovered late comes after any that were proposed meanwhile.
    pub fn attempts(&self) -> Vec<Past<'_>> {
        let mut attempts = Vec::<Past>::new();
        for step in &self.steps {
            match &step.1 {
                Command::Propose(proposal) => {
                    attempts.push(Past { plan: Plan::Proposed(proposal.clone()), steps: vec![step] });
                }
                Command::AttestFix(fix) => {
                    attempts.push(Past { plan: Plan::Retrospective(fix.clone().into()), steps: vec![step] });
                }
                // It can come long after its attempt has ended.
                Command::SignOff { .. } => {}
                command
                    if command.attempt().is_some()
                        || matches!(command, Command::Assess { .. } | Command::TimeOut { .. }) =>
                {
                    if let Command::ObserveLate(late) = command {
                        attempts.sort_by_key(|past| past.digest() == late.attempt);
                    }
                    attempts.last_mut().into_iter().for_each(|attempt| attempt.steps.push(step));
                }
                _ => {}
            }
        }
        attempts
    }

    /// The fixes that would take back the last of `attempts` that ran, in order.
    pub fn way_back(&self, attempts: &[Past]) -> Vec<Fix> {
        let last = attempts.iter().rfind(|past| past.has_changed_something());
        let texts = self.texts.plain();
        last.map(Past::open_undos).unwrap_or_default().iter().map(|undo| undo.fix.opened(&texts)).collect()
    }

    /// Whether these fixes are exactly the [`Self::way_back`] after `attempts`.
    pub fn is_way_back(&self, attempts: &[Past], fixes: &[Fix]) -> bool {
        let way_back = self.way_back(attempts);
        way_back.len() == fixes.len() && way_back.iter().zip(fixes).all(|(undo, fix)| undo.repeats(fix))
    }

    /// Whether the newest attempt takes back an earlier one.
    pub fn is_undoing(&self) -> bool {
        let attempts = self.attempts();
        attempts.split_last().is_some_and(|(newest, earlier)| self.is_way_back(earlier, &self.fixes(&newest.plan)))
    }

    /// Each of the plan's fixes, with any parameters of free text readable.
    pub fn fixes(&self, plan: &Plan) -> Vec<Fix> {
        let texts = self.texts.plain();
        plan.fixes().map(|fix| fix.opened(&texts)).collect()
    }

    /// The plan's first fix, with any parameters of free text readable.
    pub fn fix(&self, plan: &Plan) -> Fix {
        plan.fix().opened(&self.texts.plain())
    }

    /// The plan as memory compares it with others.
    pub fn recipe(&self, plan: &Plan) -> Recipe {
        let (mut fixes, subject) = (self.fixes(plan), subject::open(plan.recovery(), &self.texts));
        Recipe { fix: fixes.remove(0), then: fixes, subject, steps: self.manual_steps(plan).map(String::from) }
    }

    /// What a person does or did under this plan.
    pub fn manual_steps(&self, plan: &Plan) -> Option<&str> {
        let steps: &Sealed = match plan {
            Plan::Retrospective(attested) => &attested.steps,
            Plan::Proposed(proposal) => match &proposal.first.execution {
                Execution::Manual { steps } => steps,
                Execution::Request { .. } | Execution::Script(_) => return None,
            },
        };
        Some(self.texts.open(steps))
    }

    /// The latest of these memories in which the fix that is now under way failed.
    pub fn failure_of_current_fix<'a>(
        &self,
        record: &IncidentRecord,
        known: &'a [Assessed],
    ) -> Option<&'a memories::MemoryRecord> {
        let plan = &record.incident.attempt.as_ref()?.plan;
        memory::failure_of(known, &self.recipe(plan))
    }

    pub fn describe(&self, (event, command): &(Event, Command)) -> String {
        let used = self.texts.used_in(&(&event.actor, command));
        let texts = used.into_iter().map(|text| (text.commitment(), text.value.clone())).collect();
        let sentence = receipt::describe(&event.actor, command, &texts);
        // A receipt names a claim by its id, which says nothing to someone who reads along.
        match command {
            Command::Hypothesise(claim) => sentence.replacen(&format!(" {}", claim.id), "", 1),
            Command::Dismiss { claim, revision, .. } | Command::SettleCause { claim, revision } => {
                let stated = self.steps.iter().find_map(|(_, earlier)| match earlier {
                    Command::Hypothesise(it) if (it.id, it.revision) == (*claim, *revision) => {
                        Some(format!("the claim “{}” ({})", self.texts.open(&it.statement), it.confidence))
                    }
                    _ => None,
                });
                stated.map_or(sentence.clone(), |stated| sentence.replacen(&format!("claim {claim}"), &stated, 1))
            }
            _ => sentence,
        }
    }
}

impl<'a> Past<'a> {
    pub fn digest(&self) -> Digest {
        self.first().0.object
    }

    pub fn first(&self) -> &'a (Event, Command) {
        self.steps[0]
    }

    pub fn last(&self) -> &'a (Event, Command) {
        self.steps[self.steps.len() - 1]
    }

    /// The events that approved it, less any that were withdrawn.
    pub fn approvals(&self) -> Vec<&'a (Event, Command)> {
        let mut approvals: Vec<&(Event, Command)> = Vec::new();
        for &step in &self.steps {
            if let Command::WithdrawApproval { person, .. } = step.1 {
                approvals.retain(|(event, _)| event.actor.person != Some(person));
            } else if matches!(step.1, Command::Approve { .. } | Command::UseGrant(_)) {
                approvals.push(step);
            }
        }
        approvals
    }

    /// Whether it got all the approvals that it needed.
    pub fn was_approved(&self) -> bool {
        let lets_it_run = |after: &Standing| matches!(after.state, State::Executing | State::AwaitingExecution);
        self.steps.iter().any(|(event, _)| event.after.as_ref().is_some_and(lets_it_run))
    }

    /// Each approver's latest signing of its undos.
    pub fn undo_approvals(&self) -> Vec<&'a (Event, Command)> {
        let of = |(approval, _): &(Event, Command)| {
            let is_theirs = |(event, command): &&(Event, Command)| {
                matches!(command, Command::ApproveUndo { .. }) && event.actor.person == approval.actor.person
            };
            self.steps.iter().copied().rfind(is_theirs)
        };
        self.approvals().into_iter().filter_map(of).collect()
    }

    /// The one that gave its latest verdict.
    pub fn observation(&self) -> Option<&'a Observation> {
        self.steps.iter().rev().find_map(|(_, command)| command.observation())
    }

    /// The earliest time at which anything may have been done under it.
    pub fn began_at(&self) -> Option<Timestamp> {
        match &self.plan {
            Plan::Retrospective(attested) => Some(attested.acted_at),
            Plan::Proposed(_) => self.approvals().last().map(|(event, _)| event.at),
        }
    }

    /// When its last step was done.
    pub fn acted_at(&self) -> Option<Timestamp> {
        match &self.plan {
            Plan::Retrospective(attested) => Some(attested.acted_at),
            Plan::Proposed(proposal) => self.runs().get(proposal.then.len())?.done_at,
        }
    }

    /// How long after the action it recovered, if that was late.
    pub fn late_after(&self) -> Option<Duration> {
        let late = self.steps.iter().find(|(_, command)| matches!(command, Command::ObserveLate(_)))?;
        Some(late.1.observation()?.window_start.since(self.acted_at()?))
    }

    /// The steps and undos that were begun, by their position.
    pub fn runs(&self) -> Vec<Run> {
        let mut runs = Vec::<Run>::new();
        for (event, command) in &self.steps {
            let is_by_hand = runs.is_empty() && matches!(command, Command::Attest { .. });
            if is_by_hand || matches!(command, Command::StartDispatch { .. } | Command::HoldDispatch { .. }) {
                runs.push(Run::default());
            }
            let Some(run) = runs.last_mut() else { continue };
            if let Some(ending) = command.ending() {
                (run.ending, run.output) = (Some(*ending), ending.output.or(run.output));
                run.done_at = (ending.outcome == Dispatched::Done).then_some(event.at);
            } else if let Command::Attest { output, .. } = command {
                (run.done_at, run.output) = (Some(event.at), output.or(run.output));
            }
        }
        runs
    }

    pub fn has_changed_something(&self) -> bool {
        self.plan.proposal().is_none() || self.runs().iter().any(Run::has_changed_something)
    }

    /// The undos of the steps that ran, less those that are done, in the order in which they should run.
    fn open_undos(&self) -> Vec<&Step> {
        let Some(proposal) = self.plan.proposal() else { return Vec::new() };
        let runs = self.runs();
        let ran: Vec<_> = proposal.steps().zip(&runs).filter(|(_, run)| run.has_changed_something()).collect();
        let undone = runs.iter().skip(proposal.step_count() as usize).filter(|run| run.done_at.is_some()).count();
        ran.into_iter().rev().filter_map(|(step, _)| step.undo.as_deref()).skip(undone).collect()
    }
}

impl Run {
    fn has_changed_something(&self) -> bool {
        self.done_at.is_some() || self.ending.is_some_and(|ending| ending.outcome == Dispatched::Failed)
    }
}
