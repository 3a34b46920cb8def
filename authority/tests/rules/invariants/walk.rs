//! Random requests, most of which fit the history that they come to.

use std::time::Duration;

use authority::{
    incident::{
        command::Dispatched,
        credit::{Rival, Share},
        proposal::{Execution, Proposal, Risk, Script, Step},
        verdict::{Observation, Recovery, Series},
    },
    investigation::{
        board::{Claim, ClaimType, Confidence, Source},
        update::Status,
    },
    memory::{Decision, Ruling},
    tenant::approval::{ApprovalPolicy, ApprovalRule},
    *,
};
use fastrand::Rng;

use crate::history::*;

/// A new claim or a revision, which may well overreach.
fn random_claim(history: &mut History, random: &mut Rng) -> Claim {
    let mut claim = history.claim();
    if let Some(earlier) = history.incident.board.claims.last().filter(|_| random.bool()) {
        (claim.id, claim.revision) = (earlier.id, earlier.revision + 1);
    }
    claim.claim_type = *random.choice(ClaimType::ALL).unwrap();
    claim.confidence = *random.choice(Confidence::ALL).unwrap();
    claim.evidence = vec![history.cite(random.u8(..2), *random.choice(Source::ALL).unwrap())];
    claim.deciding.extend((random.u8(..4) == 0).then(|| history.seal("A trace")));
    claim.third_party = (random.u8(..4) == 0).then(|| history.seal("Acme"));
    claim
}

fn random_step(history: &mut History, random: &mut Rng) -> Step {
    let mut step = history.step_to(random.i64(8..=17));
    if random.u8(..6) == 0 {
        step.execution = Execution::Script(Script { runner: "batch".into(), script: "prune".into() });
    }
    step
}

fn vary_recovery(recovery: &mut Recovery, history: &mut History, random: &mut Rng) {
    recovery.late_seconds = *random.choice(&[0, 600, 3_600, 3_600]).unwrap();
    recovery.within_seconds = *random.choice(&[0, 0, 120]).unwrap();
    recovery.subject = (random.u8(..3) == 0).then(|| history.seal(r#"{"host":["batch1"]}"#));
}

fn random_proposal(history: &mut History, random: &mut Rng) -> Proposal {
    let mut proposal = Proposal { approvers: 1 + u32::from(random.u8(..4) == 0), ..history.proposal() };
    vary_recovery(&mut proposal.recovery, history, random);
    if random.u8(..6) == 0 {
        proposal.first.execution = Execution::Manual { steps: proposal.rationale };
        return proposal;
    }
    let mut steps = Vec::new();
    for _ in 0..*random.choice(&[1, 1, 2, 3]).unwrap() {
        let undo = (random.u8(..4) > 0).then(|| random_step(history, random).into());
        steps.push(Step { undo, ..random_step(history, random) });
    }
    Proposal { first: steps.remove(0), then: steps, ..proposal }
}

/// Mostly none, and sometimes one too many.
fn random_shares(history: &mut History, random: &mut Rng) -> Vec<Share> {
    let count = *random.choice(&[0, 0, 0, 0, 0, 1, 1, 3, 20, 21]).unwrap();
    (0..count).map(|_| history.share(*random.choice(Rival::ALL).unwrap())).collect()
}

/// Of a window in or near the time that is planned, perhaps with another subject failing or the credit shared.
fn random_observation(history: &mut History, random: &mut Rng) -> Observation {
    let verdicts = [Verdict::Recovered, Verdict::NotRecovered, Verdict::NotRecovered, Verdict::Inconclusive];
    let mut observation = history.observation(random.choice(verdicts).unwrap());
    if random.u8(..4) == 0 {
        observation.window_start = observation.window_start - Duration::from_secs(60);
    }
    if random.u8(..5) == 0 {
        let failing = history.observation(Verdict::NotRecovered).readings.remove(0).series.remove(0);
        observation.readings[0].series.push(Series { other: true, ..failing });
    }
    observation.shared_with = random_shares(history, random);
    if random.u8(..8) > 0 {
        history.now = history.now.max(observation.window_start.plus_seconds(WINDOW_SECONDS));
    }
    observation
}

/// Credits one of the last three attempts with the minute just gone, whatever has happened since.
fn random_late_recovery(history: &mut History, random: &mut Rng) -> Observation {
    let begun = history.steps.iter().filter(|(_, command)| matches!(command.kind(), Kind::Propose | Kind::AttestFix));
    let recent: Vec<_> = begun.rev().take(3).map(|(event, _)| event.object).collect();
    let window_start = history.now.plus_seconds(30);
    history.now = window_start.plus_seconds(WINDOW_SECONDS);
    let attempt = random.choice(recent).unwrap_or(history.attempt());
    let shared_with = random_shares(history, random);
    Observation { attempt, window_start, shared_with, ..history.observation(Verdict::Recovered) }
}

fn random_policy(random: &mut Rng) -> ApprovalPolicy {
    let mut rule = || ApprovalRule {
        env: None,
        risk: *random.choice(&[Risk::Low, Risk::Low, Risk::High]).unwrap(),
        approvers: random.u32(1..=2),
        proposer_may_approve: random.bool(),
        may_override: random.u8(..4) > 0,
    };
    ApprovalPolicy { rules: vec![rule(), rule()], ..ApprovalPolicy::default() }
}

/// What carries an attempt towards its verdict, its undos and its review. Few walks would get that far by chance.
fn onward(history: &History, random: &mut Rng) -> Option<Kind> {
    let (state, attempt) = (history.incident.state, history.incident.attempt.as_ref());
    let kinds: &[Kind] = match (state, attempt.and_then(|attempt| attempt.dispatched_at)) {
        (State::Investigating, _) => &[Kind::Propose],
        (State::AwaitingApproval, _) => &[Kind::ApproveUndo, Kind::ApproveUndo, Kind::Approve],
        (State::Executing, None) => &[Kind::StartDispatch],
        (State::Executing, Some(_)) => &[Kind::FinishDispatch],
        (State::Observing, _) if attempt.is_some_and(|attempt| attempt.window_may_move) => &[Kind::Reschedule],
        (State::Observing, _) => &[Kind::Observe],
        (State::PostcheckUnavailable, _) => &[Kind::Retry],
        (State::PendingReview, _) => &[Kind::Certify],
        (State::Closed, _) => &[Kind::Refire, Kind::Reopen, Kind::AttestFix],
        _ => &[],
    };
    random.choice(kinds).copied()
}

/// Mostly commands that fit, so that histories go deep; sometimes anything, from anyone.
pub fn random_request(history: &mut History, random: &mut Rng) -> Request {
    let state = history.incident.state;
    let fitting: Vec<_> = Kind::ALL.iter().copied().filter(|kind| kind.rule().states.contains(&state)).collect();
    let pressing: Vec<_> =
        fitting.iter().copied().filter(|kind| kind.rule().states != State::ALL && *kind != Kind::Close).collect();
    let kind = match random.u8(..16) {
        0 => random.choice(Kind::ALL).copied(),
        1..4 => None,
        4..9 => random.choice(pressing),
        _ => onward(history, random).or(random.choice(pressing)),
    };
    let kind = kind.or(random.choice(fitting)).unwrap();

    let mut command = match kind {
        Kind::Propose => Command::Propose(random_proposal(history, random).into()),
        Kind::FinishDispatch if random.u8(..3) == 0 => history.finish(*random.choice(Dispatched::ALL).unwrap()),
        Kind::Observe => Command::Observe(random_observation(history, random)),
        Kind::ObserveLate => Command::ObserveLate(random_late_recovery(history, random)),
        Kind::AdoptPolicy => history.adoption(random_policy(random)),
        Kind::Hypothesise => Command::Hypothesise(random_claim(history, random).into()),
        Kind::SendUpdate => history.update(*random.choice(Status::ALL).unwrap()),
        _ => history.command(kind),
    };
    let (cheat, wrong) = (random.u8(..8) == 0, Digest([0xff; 32]));
    match &mut command {
        Command::AttestFix(fix) => {
            vary_recovery(&mut fix.recovery, history, random);
            fix.acted_at = fix.acted_at - Duration::from_secs(*random.choice(&[0, 900]).unwrap());
            fix.fault.as_mut().unwrap().seen_until = fix.acted_at;
        }
        Command::UseGrant(used) => used.number = random.u32(1..=3),
        Command::Refire { alerts } if cheat => alerts.firing = 0,
        Command::Review(Ruling { decision: Decision::Certify { vouches, .. }, .. }) => {
            *vouches = cheat || history.incident.memories.last().is_some_and(|memory| memory.doubts.any());
        }
        Command::Approve { attempt } | Command::OverrideTurn { attempt, .. } if cheat => *attempt = wrong,
        Command::StartDispatch { position, request, .. } if random.u8(..4) == 0 => {
            let proposal = history.incident.attempt.as_ref().and_then(Attempt::proposal);
            *position = random.u32(..4);
            let signed = proposal.and_then(|proposal| proposal.step_at(*position)).filter(|_| !cheat);
            *request = signed.map_or(Some(Sealed(wrong)), |step| step.execution.request());
        }
        Command::FinishDispatch(ending) if cheat => ending.exit_code = Some(random.u8(..2)),
        Command::Observe(observation) if cheat => observation.verdict = Verdict::Recovered,
        Command::Triage(triage) if cheat => triage.severity = Some(Severity::Info),
        _ => {}
    }
    if random.u8(..8) > 0 && kind != Kind::ObserveLate {
        history.wait_for(kind);
    }
    let roles = if random.u8(..6) == 0 { Role::ALL } else { kind.rule().roles };
    let role = *random.choice(roles).unwrap();
    // A second approval is mostly one other person's, or two would hardly ever sign the same undo.
    let awaits_another = state == State::AwaitingApproval
        && history.incident.attempt.as_ref().is_some_and(|attempt| !attempt.approved_by.is_empty());
    let number = if random.u8(..3) > 0 { OPERATOR + u8::from(awaits_another) } else { random.u8(1..=4) };
    history.request(role, number, command)
}

/// Takes the shortest way to a final state, which shows that no history gets stuck.
pub fn finish(mut history: History) -> History {
    history.now = history.now.max(history.incident.head.at);
    while !history.incident.state.is_final() {
        let (kind, role) = match history.incident.state {
            State::Investigating => (Kind::Close, Role::Operator),
            State::AwaitingApproval => (Kind::Reject, Role::Operator),
            State::Executing if history.incident.attempt.as_ref().unwrap().dispatched_at.is_none() => {
                (Kind::Void, Role::Application)
            }
            State::Executing => (Kind::FinishDispatch, Role::Application),
            State::PostcheckReady => (Kind::TimeOut, Role::Application),
            State::PendingReview => (Kind::Certify, Role::Reviewer),
            _ => (Kind::Abandon, Role::Operator),
        };
        let command = history.command(kind);
        history.wait_for(kind);
        let request = history.request(role, 9, command);
        history.submit(request).unwrap();
    }
    history
}
