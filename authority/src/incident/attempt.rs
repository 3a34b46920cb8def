//! One try at a fix, and how it moves: through its approvals, its steps, its verdict and its undos. Each move gives the
//! incident's next state.

use std::{collections::BTreeSet, ops::RangeInclusive};

use serde::{Deserialize, Serialize};

use super::{
    command::{Dispatched, Ending},
    credit::MAX_SHARES,
    proposal::{AttestedFix, Fix, Proposal, Step},
    verdict::{self, AlertSummary, Finding, Observation, Reading, Recovery},
};
use crate::{
    Digest, Event, GrantId, IncidentId, ObservationId, PersonId, Refusal, Rules, Sealed, State, Timestamp, TokenId,
    Verdict, memory::Doubts, refusal::require, values::is_default,
};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Attempt {
    pub digest: Digest,
    pub plan: Plan,
    /// Where the incident returns if this leads nowhere.
    pub began_in: State,
    pub baseline_at: Timestamp,
    /// The token of the agent that proposed it.
    pub proposed_with: Option<TokenId>,
    /// Who proposed it, or hosted the agent that did. A proposal of format 1 leaves this alone.
    #[serde(default, skip_serializing_if = "is_default")]
    pub proposed_by: Option<PersonId>,
    pub approved_by: Vec<PersonId>,
    /// Someone has set aside what the team's policy adds to the catalogue.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_overridden: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub undo_approved_by: BTreeSet<PersonId>,
    /// The incidents that a person has said it need not wait for.
    #[serde(default, skip_serializing_if = "is_default")]
    pub goes_before: BTreeSet<IncidentId>,
    /// The standing approval that it runs under.
    pub grant: Option<GrantId>,
    pub involved: BTreeSet<PersonId>,
    /// Of the step or undo that it has reached, in [`Proposal::steps_and_undos`].
    #[serde(default, skip_serializing_if = "is_default")]
    pub position: u32,
    /// When that one was sent.
    pub dispatched_at: Option<Timestamp>,
    /// Of its first window.
    pub window_start: Option<Timestamp>,
    /// After a retry, a window that holds no data may be replaced, once.
    pub window_may_move: bool,
    pub measured: Option<Measured>,
    /// Something else may have been done about the fault since its fix: an undo, or a fix that ran after the time at
    /// which this one is attested to have been made. Waiting longer would then measure that instead.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_overtaken: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Plan {
    Proposed(Box<Proposal>),
    Retrospective(Box<AttestedFix>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Measured {
    pub id: ObservationId,
    pub digest: Digest,
    pub verdict: Verdict,
    pub assess_by: Timestamp,
    /// Only a recovery has any.
    #[serde(default, skip_serializing_if = "is_default")]
    pub doubts: Doubts,
    #[serde(default, skip_serializing_if = "is_default")]
    pub others_are_failing: bool,
}

impl Measured {
    pub fn ends_the_incident(&self) -> bool {
        self.verdict == Verdict::Recovered && !self.others_are_failing
    }
}

impl Plan {
    pub fn proposal(&self) -> Option<&Proposal> {
        match self {
            Self::Proposed(proposal) => Some(proposal),
            Self::Retrospective(_) => None,
        }
    }

    /// The first, if it has several steps.
    pub fn fix(&self) -> &Fix {
        match self {
            Self::Proposed(proposal) => &proposal.first.fix,
            Self::Retrospective(attested) => &attested.fix,
        }
    }

    /// That of each step, in order.
    pub fn fixes(&self) -> impl Iterator<Item = &Fix> {
        let further = self.proposal().into_iter().flat_map(|proposal| &proposal.then);
        [self.fix()].into_iter().chain(further.map(|step| &step.fix))
    }

    pub fn recovery(&self) -> &Recovery {
        match self {
            Self::Proposed(proposal) => &proposal.recovery,
            Self::Retrospective(attested) => &attested.recovery,
        }
    }
}

impl Attempt {
    pub fn proposal(&self) -> Option<&Proposal> {
        self.plan.proposal()
    }

    /// The step or undo that it has reached.
    pub fn step(&self) -> Option<&Step> {
        self.proposal()?.step_at(self.position)
    }

    pub fn is_undoing(&self) -> bool {
        self.proposal().is_some_and(|proposal| self.position >= proposal.step_count())
    }

    /// Whether another step follows the one that it has reached, or another undo the undo.
    pub fn has_more_to_run(&self) -> bool {
        let next = self.position + 1;
        self.proposal().is_some_and(|proposal| next != proposal.step_count() && proposal.step_at(next).is_some())
    }

    /// Whether every approver has signed its undos too. A grant signs none.
    pub fn will_undo(&self) -> bool {
        !self.approved_by.is_empty() && self.approved_by.iter().all(|person| self.undo_approved_by.contains(person))
    }

    /// Of its first window.
    pub fn window_end(&self) -> Option<Timestamp> {
        Some(self.window_start?.plus_seconds(self.plan.recovery().window_seconds))
    }

    /// When a window may start for the verdict to be on time.
    pub fn starts_on_time(&self) -> Option<RangeInclusive<Timestamp>> {
        let is_backdated = self.is_overtaken && self.proposal().is_none();
        let within = if is_backdated { 0 } else { self.plan.recovery().within_seconds };
        self.window_start.map(|first| first..=first.plus_seconds(within))
    }

    /// When a window may start for a late recovery, if it can have one. After a verdict, no earlier window counts.
    pub fn starts_late(&self) -> Option<RangeInclusive<Timestamp>> {
        let (first, last) = self.starts_on_time().filter(|_| self.may_recover_late())?.into_inner();
        Some(if self.measured.is_some() { last } else { first }..=last.plus_seconds(self.plan.recovery().late_seconds))
    }

    pub fn judge(&self, window_start: Timestamp, readings: &[Reading], alerts: &AlertSummary) -> Finding {
        match self.plan.recovery().checks.as_slice() {
            [] => verdict::by_alerts(alerts, self.baseline_at, window_start),
            checks => verdict::by_checks(checks, readings),
        }
    }

    pub fn may_recover_late(&self) -> bool {
        self.plan.recovery().late_seconds > 0
            && self.measured.is_none_or(|measured| measured.verdict == Verdict::NotRecovered)
            && !self.is_overtaken
    }

    pub(super) fn has_expired(&self, at: Timestamp) -> bool {
        self.proposal().is_some_and(|proposal| at >= proposal.expires_at)
    }

    /// Nothing that it waits for may lie in a future that the clock only seemed to reach.
    pub(super) fn bring_back_to(&mut self, now: Timestamp) {
        let latest_start = now.plus_seconds(self.plan.recovery().settle_seconds);
        self.baseline_at = self.baseline_at.min(now);
        self.dispatched_at = self.dispatched_at.map(|at| at.min(now));
        self.window_start = self.window_start.map(|start| start.min(latest_start));
        self.measured = self.measured.map(|measured| Measured { assess_by: measured.assess_by.min(now), ..measured });
    }

    pub(super) fn require_unsent(&self) -> Result<(), Refusal> {
        require(self.dispatched_at.is_none(), Refusal::Illegal("The request has already been sent."))
    }

    pub(super) fn start_dispatch(
        &mut self,
        position: u32,
        request: Option<Sealed>,
        at: Timestamp,
    ) -> Result<State, Refusal> {
        self.require_unsent()?;
        let is_next = position == self.position && self.step().is_some_and(|step| step.execution.request() == request);
        require(is_next, Refusal::Mismatch("approved request"))?;
        self.dispatched_at = Some(at);
        self.is_overtaken = self.is_undoing();
        Ok(State::Executing)
    }

    pub(super) fn hold_dispatch(&mut self) -> Result<State, Refusal> {
        self.require_unsent()?;
        self.is_overtaken = self.is_undoing();
        Ok(State::ExecutionUnknown)
    }

    pub(super) fn finish_dispatch(&mut self, ending: &Ending, at: Timestamp) -> Result<State, Refusal> {
        require(self.dispatched_at.is_some(), Refusal::Illegal("No request has been sent."))?;
        let by_exit_code = ending.exit_code.map(Dispatched::of_exit_code);
        require(
            by_exit_code.is_none_or(|outcome| outcome == ending.outcome),
            Refusal::Illegal("The outcome does not follow from the exit code."),
        )?;
        Ok(match ending.outcome {
            Dispatched::Done => self.go_on(at),
            Dispatched::Refused | Dispatched::Failed => self.halt(),
            Dispatched::Unknown => State::ExecutionUnknown,
        })
    }

    /// The step or undo that it had reached was done at `at`.
    pub(super) fn go_on(&mut self, at: Timestamp) -> State {
        if self.has_more_to_run() {
            self.reach_next()
        } else if self.is_undoing() {
            self.halt()
        } else {
            self.observe_from(at)
        }
    }

    fn reach_next(&mut self) -> State {
        self.position += 1;
        self.dispatched_at = None;
        State::Executing
    }

    /// Nothing more runs. If there is a verdict, as there is for an undo, it is still to be assessed and remembered.
    pub(super) fn halt(&self) -> State {
        if self.measured.is_some() { State::PostcheckReady } else { self.began_in }
    }

    pub(super) fn observe_from(&mut self, acted_at: Timestamp) -> State {
        self.window_start = Some(acted_at.plus_seconds(self.plan.recovery().settle_seconds));
        State::Observing
    }

    pub(super) fn move_window(&mut self, start: Timestamp) -> Result<State, Refusal> {
        require(self.window_may_move, Refusal::Illegal("The window moves only after a retry."))?;
        require(Some(start) > self.window_start, Refusal::Timing("The window only moves forward."))?;
        (self.window_start, self.window_may_move) = (Some(start), false);
        Ok(State::Observing)
    }

    /// Any window that is on time can show a recovery. Only the last of them can show anything else.
    pub(super) fn measure(&mut self, observation: &Observation, event: &Event, rules: Rules) -> Result<State, Refusal> {
        let (starts, start) = (self.starts_on_time().ok_or(Refusal::Mismatch("window"))?, observation.window_start);
        let has_recovered = observation.verdict == Verdict::Recovered;
        require(start == *starts.end() || (has_recovered && starts.contains(&start)), Refusal::Mismatch("window"))?;
        self.record(observation, event, rules)?;
        let is_undone = observation.verdict == Verdict::NotRecovered && self.will_undo();
        Ok(if is_undone { self.reach_next() } else { State::PostcheckReady })
    }

    pub(super) fn measure_late(
        &mut self,
        observation: &Observation,
        event: &Event,
        rules: Rules,
    ) -> Result<State, Refusal> {
        let is_in_time = self.starts_late().is_some_and(|starts| starts.contains(&observation.window_start));
        require(is_in_time, Refusal::Mismatch("window"))?;
        let measured = self.record(observation, event, rules)?;
        require(measured.verdict == Verdict::Recovered, Refusal::WrongVerdict)?;
        measured.doubts.late = true;
        Ok(State::PostcheckReady)
    }

    fn record(&mut self, observation: &Observation, event: &Event, rules: Rules) -> Result<&mut Measured, Refusal> {
        let &Observation { id, window_start, ref readings, ref alerts, verdict, assess_by, .. } = observation;
        let recovery = self.plan.recovery();
        let has_ended = event.at >= window_start.plus_seconds(recovery.window_seconds);
        require(has_ended, Refusal::Timing("The window has not ended yet."))?;
        let fits = recovery.is_answered_by(readings)
            && observation.shared_with.len() <= MAX_SHARES
            && (rules.verdicts_know_their_fault || readings.iter().all(|reading| !reading.mixed))
            && (recovery.subject.is_some() || !observation.tells_of_others());
        require(fits && self.judge(window_start, readings, alerts).verdict == verdict, Refusal::WrongVerdict)?;

        let others = observation.others(&recovery.checks);
        let doubts =
            Doubts { late: false, moved_the_fault: others.began_to_fail, shared: !observation.shared_with.is_empty() };
        let doubts = if verdict == Verdict::Recovered { doubts } else { Doubts::default() };
        let others_are_failing = others.are_failing;
        Ok(self.measured.insert(Measured { id, digest: event.object, verdict, assess_by, doubts, others_are_failing }))
    }
}
