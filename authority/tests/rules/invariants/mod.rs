//! Random command sequences, judged by an account of the invariants that reads only the ledger.

mod walk;

use std::collections::{BTreeMap, BTreeSet};

use authority::{
    incident::{
        command::Dispatched,
        proposal::{Param, Proposal, Risk, Step},
    },
    investigation::{
        board::{ClaimType, Confidence, Source},
        update::Status,
    },
    memory::{Decision, Lifecycle, Outcome, Ruling},
    receipt::{Requirement, verify},
    *,
};
use fastrand::Rng;
use walk::{finish, random_request};

use crate::history::*;

fn check_invariants(history: &History) {
    let (mut current, mut involved) = (Digest([0; 32]), BTreeMap::<_, BTreeSet<_>>::new());
    let (mut involved_in_memory, mut is_slow) = (BTreeMap::new(), false);

    for (event, command) in &history.steps {
        let (role, person, after) = (event.actor.role, event.actor.person, event.after.as_ref().unwrap());
        match command {
            Command::Propose(new) => (current, is_slow) = (event.object, new.recovery.within_seconds > 0),
            Command::AttestFix(fix) => (current, is_slow) = (event.object, fix.recovery.within_seconds > 0),
            Command::ObserveLate(observation) => current = observation.attempt,
            _ => {}
        }
        if role == Role::Agent {
            assert!(
                matches!(
                    command,
                    Command::Propose(_) | Command::Assess { .. } | Command::Triage(_) | Command::Hypothesise(_)
                ),
                "an agent only proposes, assesses, triages and hypothesises"
            );
            assert!(event.before.as_ref().unwrap().tools.contains(&command.kind().rule().tool.unwrap().to_string()));
        }
        let awaits_a_slow_fix = is_slow && after.state == State::Observing && after.tools == ["record_hypothesis"];
        assert!(
            after.tools.is_empty() || after.state.owner() == Owner::Agent || awaits_a_slow_fix,
            "tools are offered only on the agent's turn, or to investigate during a long wait"
        );
        if let Some(before) = &event.before {
            let moved = before.state != after.state || matches!(command, Command::TakeTools | Command::ReturnTools);
            assert_eq!(after.epoch.0, before.epoch.0 + u32::from(moved));
        }

        match command {
            Command::Propose(_) | Command::AttestFix(_) => drop(involved.insert(current, [person].into())),
            Command::Approve { .. }
            | Command::ApproveUndo { .. }
            | Command::OverrideTurn { .. }
            | Command::OverridePolicy { .. }
            | Command::Attest { .. } => {
                involved.entry(current).or_default().insert(person);
            }
            Command::UseGrant(used) => drop(involved.entry(current).or_default().insert(used.event.actor.person)),
            Command::Observe(observation) | Command::ObserveLate(observation) => {
                assert_eq!(role, Role::Application);
                let passed =
                    observation.readings[0].series[0].window.iter().all(|sample| sample.as_deref() == Some("0.21"));
                assert_eq!(observation.verdict == Verdict::Recovered, passed, "the measurements give the verdict");
            }
            Command::Assess { memory, .. } | Command::TimeOut { memory, .. } => {
                drop(involved_in_memory.insert(*memory, involved[&current].clone()));
            }
            Command::Review(ruling) => {
                assert!(!involved_in_memory[&ruling.memory].contains(&person), "nobody reviews their own work");
            }
            _ => {}
        }
    }
    for memory in &history.incident.memories {
        assert_ne!((memory.state, memory.outcome), (Lifecycle::Certified, Outcome::Inconclusive));
    }
}

/// Whatever runs was signed, and runs in order and at most once. `events` are those that follow the proposal.
fn check_runs(digest: Digest, proposal: &Proposal, events: &[(Event, Command)], seen: &mut Sightings) {
    let steps: Vec<_> = [&proposal.first].into_iter().chain(&proposal.then).collect();
    let undos = steps.iter().rev().filter_map(|step| step.undo.as_deref());
    let runs: Vec<_> = steps.iter().copied().chain(undos).collect();
    let (mut approvers, mut undo_approvers) = (BTreeSet::new(), BTreeSet::new());
    let (mut started, mut done, mut has_stopped, mut verdict) = (BTreeSet::new(), 0, false, None);

    for (event, command) in events.iter().filter(|(_, command)| command.attempt() == Some(digest)) {
        match command {
            Command::Approve { .. } => drop(approvers.insert(event.actor.person)),
            Command::ApproveUndo { .. } => drop(undo_approvers.insert(event.actor.person)),
            Command::WithdrawApproval { person, .. } => {
                approvers.remove(&Some(*person));
                undo_approvers.remove(&Some(*person));
            }
            Command::UseGrant(used) => {
                assert_eq!(proposal.approvers, 1, "a grant stands for the only approver");
                let is_covered =
                    |run: &&Step| run.execution.request().is_some() && run.fix.params["limit"] != Param::Integer(17);
                assert!(runs.iter().all(is_covered), "a grant covers every step and undo");
                assert!(used.number as usize >= steps.len(), "each step takes a use");
                approvers.insert(used.event.actor.person);
            }
            Command::HoldDispatch { .. } => drop(started.insert(done)),
            Command::StartDispatch { position, request, .. } => {
                assert!(approvers.len() >= proposal.approvers as usize, "what runs was approved");
                assert_eq!((*position as usize, *request), (done, runs[done].execution.request()), "in order");
                assert!(started.insert(done), "one approval starts it once");
                assert!(!has_stopped, "nothing follows a run that was not done");
                if done >= steps.len() {
                    assert_eq!(verdict, Some(Verdict::NotRecovered), "only a failure is undone");
                    assert!(approvers.is_subset(&undo_approvers), "every approver signed the undo");
                }
                seen.note(done > steps.len(), "a second undo");
                seen.note(done >= steps.len() && approvers.len() == 2, "an undo that two signed");
                seen.note(done == 2 && steps.len() == 3, "a third step");
                seen.note(request.is_none(), "a script");
            }
            Command::FinishDispatch(ending) | Command::ReportDispatch(ending) => {
                assert!(ending.exit_code.is_none_or(|code| (code == 0) == (ending.outcome == Dispatched::Done)));
                done += usize::from(ending.outcome == Dispatched::Done);
                has_stopped |= matches!(ending.outcome, Dispatched::Refused | Dispatched::Failed);
            }
            Command::Attest { .. } => done += 1,
            Command::Void { .. } | Command::Abandon { .. } | Command::StopWaiting { .. } => has_stopped = true,
            Command::Observe(observation) => {
                assert_eq!((done, verdict), (steps.len(), None), "one verdict judges the whole plan");
                verdict = Some(observation.verdict);
                let is_unsigned = runs.len() > steps.len() && !approvers.is_subset(&undo_approvers);
                seen.note(
                    is_unsigned && observation.verdict == Verdict::NotRecovered,
                    "a failure whose undo is unsigned",
                );
            }
            _ => {}
        }
    }
}

/// A late recovery goes to the last thing that was done about the fault, if that was not an undo, and only once.
fn check_late_recoveries(history: &History, seen: &mut Sightings) {
    let (mut last_to_act, mut last_acted_at, mut judged) = (None, Timestamp::default(), BTreeSet::new());
    for (event, command) in &history.steps {
        match command {
            Command::StartDispatch { attempt, .. }
            | Command::HoldDispatch { attempt }
            | Command::Attest { attempt, .. } => {
                (last_to_act, last_acted_at) = (Some(*attempt).filter(|attempt| !judged.contains(attempt)), event.at);
            }
            Command::AttestFix(fix) => {
                last_to_act = Some(event.object).filter(|_| fix.acted_at >= last_acted_at);
                last_acted_at = last_acted_at.max(fix.acted_at);
            }
            Command::CorrectClock => last_acted_at = last_acted_at.min(event.at),
            Command::Observe(observation) => {
                judged.insert(observation.attempt);
                last_to_act = last_to_act.filter(|_| observation.verdict == Verdict::NotRecovered);
            }
            Command::ObserveLate(observation) => {
                assert_eq!(last_to_act.take(), Some(observation.attempt), "no late recovery after another fix");
                let before = event.before.as_ref().unwrap().state;
                seen.note(before == State::Investigating, "a late recovery of an ended attempt");
                seen.note(before == State::AwaitingApproval, "a late recovery past a proposal");
            }
            _ => {}
        }
    }
}

/// Nothing is let run with fewer approvers than the catalogue and the policy ask, unless the policy may be overridden and was.
fn check_policies(history: &History, seen: &mut Sightings) {
    let (mut rules, mut asked, mut proposer) = (Vec::new(), 0, None);
    let (mut approvers, mut is_overridden) = (BTreeSet::new(), false);
    for (event, command) in &history.steps {
        match command {
            Command::AdoptPolicy(adoption) => {
                rules = adoption.object.policy.rules.iter().filter(|rule| rule.risk == Risk::Low).collect();
            }
            Command::Propose(proposal) => {
                (asked, proposer, approvers, is_overridden) =
                    (proposal.approvers, event.actor.person, BTreeSet::new(), false);
            }
            Command::Approve { .. } => drop(approvers.insert(event.actor.person)),
            Command::UseGrant(used) => drop(approvers.insert(used.event.actor.person)),
            Command::WithdrawApproval { person, .. } => drop(approvers.remove(&Some(*person))),
            Command::OverridePolicy { .. } => is_overridden = true,
            _ => {}
        }
        let [before, after] = [&event.before, &event.after].map(|side| side.as_ref().map(|side| side.state));
        if before != Some(State::AwaitingApproval)
            || !matches!(after, Some(State::Executing | State::AwaitingExecution))
        {
            continue;
        }
        assert!(approvers.len() >= asked as usize, "the catalogue's approvers are never waived");
        let is_kept = rules.iter().all(|rule| {
            approvers.iter().filter(|it| rule.proposer_may_approve || **it != proposer).count()
                >= rule.approvers as usize
        });
        assert!(is_kept || (is_overridden && rules.iter().all(|rule| rule.may_override)), "the policy holds");
        seen.note(!is_kept, "an override that mattered");
        seen.note(is_kept && rules.iter().any(|rule| rule.approvers > asked), "a policy that added an approver");
    }
}

/// An incident refires only while no person has acted on it and nothing has been proposed.
fn check_refirings(history: &History, seen: &mut Sightings) {
    let mut is_untouched = true;
    for (event, command) in &history.steps {
        if let Command::Refire { alerts } = command {
            assert!(is_untouched && alerts.firing > 0, "a firing after somebody's work is a new incident");
            seen.note(true, "a refiring");
        }
        is_untouched &= !event.actor.role.is_human() && command.kind() != Kind::Propose;
    }
}

/// A fix takes sole credit only when it acted alone, and only a recovery in doubt is vouched for.
fn check_credit(history: &History, seen: &mut Sightings) {
    let (mut is_shared, mut is_in_doubt, mut doubted) = (false, false, BTreeSet::new());
    for (_, command) in &history.steps {
        match command {
            Command::Observe(observation) | Command::ObserveLate(observation) => {
                assert!(observation.shared_with.len() <= 20);
                let (has_recovered, is_late) =
                    (observation.verdict == Verdict::Recovered, command.kind() == Kind::ObserveLate);
                let has_moved = observation.readings[0].series.len() > 1;
                is_shared = has_recovered && !observation.shared_with.is_empty();
                is_in_doubt = is_shared || is_late || (has_recovered && has_moved);
                seen.note(is_shared && is_late, "a late recovery that is shared");
            }
            Command::Assess { memory, .. } | Command::TimeOut { memory, .. } => {
                let kept = history.incident.memories.iter().find(|kept| kept.id == *memory).unwrap();
                assert_eq!(kept.doubts.shared, is_shared, "a memory says whether its credit is shared");
                doubted.extend(is_in_doubt.then_some(*memory));
                seen.note(is_shared, "a memory with shared credit");
            }
            Command::Review(Ruling { memory, decision: Decision::Certify { vouches: true, .. }, .. }) => {
                assert!(doubted.contains(memory), "nobody vouches where there is no doubt");
                seen.note(true, "a reviewer who vouches");
            }
            _ => {}
        }
    }
}

/// The rarer cases that the walks have reached, without which the checks on them would prove nothing.
#[derive(Default)]
struct Sightings(BTreeSet<&'static str>);

impl Sightings {
    fn note(&mut self, is_seen: bool, case: &'static str) {
        self.0.extend(is_seen.then_some(case));
    }
}

fn check_investigation(history: &History) {
    let (mut standing, mut resolved) = (BTreeMap::new(), false);
    for (_, command) in &history.steps {
        match command {
            Command::Triage(triage) => assert!(triage.severity >= Some(triage.was), "only overruling lowers it"),
            Command::Hypothesise(claim) => {
                let (is_causal, source) = (claim.claim_type == ClaimType::Causal, claim.evidence[0].source);
                let is_hearsay = matches!(source, Source::Excerpt | Source::Precedent);
                assert!(claim.confidence <= Confidence::Likely || !(is_causal || is_hearsay), "evidence caps a claim");
                standing.insert(claim.id, claim);
            }
            Command::Dismiss { claim, .. } => assert!(standing.remove(claim).is_some()),
            Command::SettleCause { claim, .. } => {
                let cause = standing[claim];
                assert_eq!(cause.claim_type, ClaimType::Causal);
                assert!(standing.values().all(|claim| claim.deciding.is_empty()), "nothing deciding is outstanding");
                let mut confirmed = standing.values().filter(|claim| claim.confidence == Confidence::Confirmed);
                assert!(
                    cause.third_party.is_none() || confirmed.any(|claim| claim.third_party == cause.third_party),
                    "nobody is blamed on inference"
                );
            }
            Command::Observe(observation) | Command::ObserveLate(observation) => {
                let another_fails = observation.readings[0].series.len() > 1;
                resolved |= observation.verdict == Verdict::Recovered && !another_fails;
            }
            Command::Close { .. } => resolved = true,
            Command::SendUpdate(update) => assert!(resolved || update.status != Status::Resolved),
            _ => {}
        }
    }
}

#[test]
fn random_histories_hold_the_invariants_and_verify() {
    let (mut kinds, mut states, mut refusals) = (BTreeSet::new(), BTreeSet::new(), 0);
    let mut seen = Sightings::default();
    for seed in 0..400 {
        let mut random = Rng::with_seed(seed);
        let mut history = History { passkeys: seed % 10 == 0, ..History::opened() };
        if seed % 8 == 1 {
            history = history.then(&[Kind::SelfResolve]);
        }
        for _ in 0..80 {
            let request = random_request(&mut history, &mut random);
            refusals += usize::from(history.submit(request).is_err());
            states.insert(history.incident.state);
        }
        let history = finish(history);
        check_invariants(&history);
        check_investigation(&history);
        check_late_recoveries(&history, &mut seen);
        check_refirings(&history, &mut seen);
        check_credit(&history, &mut seen);
        check_policies(&history, &mut seen);
        for (index, (event, command)) in history.steps.iter().enumerate() {
            if let Command::Propose(proposal) = command {
                check_runs(event.object, proposal, &history.steps[index..], &mut seen);
            }
            let is_about_an_attempt = |attempt| history.steps[..index].iter().any(|(begun, _)| begun.object == attempt);
            assert!(command.attempt().is_none_or(is_about_an_attempt), "an approval or a run names its attempt");
        }
        let verified = verify(
            &history.redacted(),
            &trust(),
            if history.passkeys { Requirement::Passkey } else { Requirement::Click },
        );
        assert_eq!(verified.err(), None, "seed {seed}");
        kinds.extend(history.steps.iter().map(|(_, command)| command.kind()));
    }
    let missed = Vec::from_iter(Kind::ALL.iter().filter(|kind| !kinds.contains(*kind)));
    assert_eq!((missed, states.len()), (vec![], State::ALL.len()), "the walk must reach everything");
    assert_eq!(seen.0.len(), 13, "the walk reached only {:?}", seen.0);
    assert!(refusals > 1_000);
}
