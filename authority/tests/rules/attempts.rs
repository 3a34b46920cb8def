//! The conditions on an attempt that state and role do not decide, each at its boundary.

use std::time::Duration;

use authority::{
    Kind::*,
    incident::{
        command::Dispatched,
        proposal::{AttestedFix, Citation, Execution, Fault, MANUAL_STEPS, Proposal},
        verdict::{AlertSummary, Observation},
    },
    memory::{Decision, Memory, Outcome},
    *,
};

use crate::{forgeries::citation_of, history::*};

const TICK: Duration = Duration::from_millis(1);

#[test]
fn an_actors_channel_person_token_and_assurance_must_fit_its_role() {
    let mut accepted = Vec::new();
    for (role, kind) in [(Role::Application, SelfResolve), (Role::Agent, Propose), (Role::Operator, Claim)] {
        let mut history = History::opened();
        let command = history.command(kind);
        for (&channel, parts) in Channel::ALL.iter().flat_map(|channel| (0..8).map(move |parts| (channel, parts))) {
            let (person, token) = ((parts & 4 > 0).then(|| person(1)), (parts & 2 > 0).then(|| [1; 10].into()));
            let mut request = by_application(command.clone(), history.now);
            request.actor = Actor { role, channel, person, token, name: None, responder: None };
            request.assurance = (parts & 1 > 0).then_some(Assurance::Session);
            accepted.extend(decide(&history.incident, &request).map(|_| format!("{role} {channel} {parts:03b}")));
        }
    }
    // The digits say whether there is a person, a token and an assurance.
    let expected = "application system 000, agent webmcp 100, agent webmcp 110, agent http 100, agent http 110, \
                    agent mcp 100, agent mcp 110, operator browser 101, operator console 101";
    assert_eq!(accepted.join(", "), expected);
}

fn proposing(change: impl FnOnce(&mut Proposal, Timestamp)) -> &'static str {
    let mut history = History::opened();
    let mut proposal = history.proposal();
    change(&mut proposal, history.now);
    history.answer(Command::Propose(proposal.into()))
}

#[test]
fn a_proposal_must_be_current_sound_and_approvable() {
    assert_eq!(proposing(|proposal, now| proposal.expires_at = now + TICK), "OK");
    assert_eq!(proposing(|proposal, now| proposal.expires_at = now), "BAD_TIMING");
    assert_eq!(proposing(|proposal, _| proposal.incident = [1; 10].into()), "DIGEST_MISMATCH");
    assert_eq!(proposing(|proposal, _| proposal.approvers = 0), "ILLEGAL_TRANSITION");
    assert_eq!(proposing(|proposal, _| proposal.approvers = 3), "ILLEGAL_TRANSITION");
    assert_eq!(proposing(|proposal, _| proposal.recovery.step_seconds = 0), "ILLEGAL_TRANSITION");
    assert_eq!(proposing(|proposal, _| proposal.first.fix.action = MANUAL_STEPS.into()), "ILLEGAL_TRANSITION");
    let by_hand = |proposal: &mut Proposal, _| {
        proposal.first.fix.action = MANUAL_STEPS.into();
        proposal.first.execution = Execution::Manual { steps: proposal.rationale };
    };
    assert_eq!(proposing(by_hand), "OK");
}

#[test]
fn a_citation_must_be_a_reviewers_certification_in_this_tenant() {
    let genuine = citation_of(&History::opened().tell_the_story());
    let citing = |change: fn(&mut Citation)| {
        let mut citation = genuine.clone();
        change(&mut citation);
        proposing(|proposal, _| proposal.memory = Some(citation))
    };
    assert_eq!(citing(|_| {}), "OK");
    assert_eq!(citing(|citation| citation.event.tenant = [1; 10].into()), "DIGEST_MISMATCH");
    assert_eq!(citing(|citation| citation.event.kind = Revoke.to_string()), "DIGEST_MISMATCH");
    assert_eq!(citing(|citation| citation.event.actor.role = Role::Operator), "DIGEST_MISMATCH");
    assert_eq!(citing(|citation| citation.object.revision += 1), "DIGEST_MISMATCH");
    assert_eq!(citing(|citation| citation.event.assurance = Some(Assurance::Passkey)), "BAD_ASSERTION");
    let revocation_in_disguise = |citation: &mut Citation| {
        citation.object.decision = Decision::Revoke;
        citation.event.object = Command::Review(citation.object.clone()).digest();
    };
    assert_eq!(citing(revocation_in_disguise), "DIGEST_MISMATCH");
}

#[test]
fn each_waiting_state_owes_one_duty_at_a_fixed_time() {
    let duty = |kinds: &[Kind]| {
        let history = History::opened().then(kinds);
        history.incident.duty().map(|(duty, due)| (duty, due.since(history.now).as_secs()))
    };
    assert_eq!(duty(&[]), None);
    assert_eq!(duty(&[Propose]), Some((Duty::ExpireProposal, 899)));
    assert_eq!(duty(&[Propose, Approve]), Some((Duty::Dispatch, 0)));
    assert_eq!(duty(&[Propose, Approve, StartDispatch]), Some((Duty::GiveUpOnDispatch, 15)));
    assert_eq!(duty(&[Propose, Approve, StartDispatch, FinishDispatch]), Some((Duty::Observe, 90)));
    assert_eq!(duty(&[AttestFix, FailToObserve]), None);
    assert_eq!(duty(&[AttestFix, Observe]), Some((Duty::StopWaitingForAssessment, 511)));
}

#[test]
fn a_deadline_holds_from_its_very_millisecond() {
    for (before, kind, expected) in [
        (&[Propose][..], Approve, ["OK", "PROPOSAL_EXPIRED"]),
        (&[Propose], Expire, ["BAD_TIMING", "OK"]),
        (&[AttestFix], Observe, ["BAD_TIMING", "OK"]),
        (&[AttestFix, Observe], TimeOut, ["BAD_TIMING", "OK"]),
        (&[AttestFix, Observe], Assess, ["OK", "OK"]),
    ] {
        let history = History::opened().then(before);
        let (_, due) = history.incident.duty().unwrap();
        assert_eq!([due - TICK, due].map(|now| History { now, ..history.clone() }.answer_to(kind)), expected, "{kind}");
    }
}

#[test]
fn a_fix_cannot_be_attested_before_it_was_made() {
    let mut history = History::opened();
    let Command::AttestFix(mut attested) = history.command(AttestFix) else { unreachable!() };
    assert_eq!(history.answer(Command::AttestFix(attested.clone())), "OK");
    attested.acted_at = history.now + TICK;
    assert_eq!(history.answer(Command::AttestFix(attested)), "BAD_TIMING");
}

#[test]
fn an_attested_fix_lies_within_its_fault_and_its_first_window_does_not_end_before_that() {
    let mut history = History::opened();
    let Command::AttestFix(fix) = history.command(AttestFix) else { unreachable!() };
    let (acted, window_end) = (fix.acted_at, fix.acted_at.plus_seconds(30 + WINDOW_SECONDS));
    let answer = |(began_at, seen_until)| {
        history.answer(Command::AttestFix(AttestedFix { fault: Some(Fault { began_at, seen_until }), ..fix.clone() }))
    };
    assert_eq!([(acted, acted), (acted, window_end)].map(answer), ["OK"; 2]);
    let outside = [(acted + TICK, window_end), (acted - TICK, acted - TICK), (acted, window_end + TICK)];
    assert_eq!(outside.map(answer), ["BAD_TIMING"; 3]);
}

#[test]
fn an_assessment_names_the_current_observation_and_a_new_memory() {
    let failed = History::opened().run_a_fix().observe(Verdict::NotRecovered);
    let Command::Assess { observation: earlier, memory: taken, .. } = failed.clone().command(Assess) else {
        unreachable!()
    };
    let mut history = failed.then(&[Assess, AttestFix, Observe]);
    let Command::Assess { observation, classification, rationale, memory } = history.command(Assess) else {
        unreachable!()
    };
    let answers = [(observation, memory), (earlier, memory), (observation, taken)].map(|(observation, memory)| {
        history.answer(Command::Assess { observation, classification, rationale, memory })
    });
    assert_eq!(answers, ["OK", "DIGEST_MISMATCH", "ILLEGAL_TRANSITION"]);
}

fn ran_patiently() -> History {
    History::opened().propose_patiently().then(&[Approve]).send(Dispatched::Done)
}

#[test]
fn the_watched_attempt_is_one_that_has_run_and_may_still_recover() {
    let watched = |history: History| history.incident.watched().map(|attempt| attempt.digest);
    let failed = ran_patiently().observe(Verdict::NotRecovered).then(&[Assess]);
    let may_recover = [ran_patiently(), failed.clone(), failed.propose_patiently()];
    assert_eq!(may_recover.map(watched), [Some(ran_patiently().attempt()); 3]);

    let with_no_time_to_spare = || History::opened().run_a_fix();
    let others = [
        History::opened().propose_patiently(),
        with_no_time_to_spare(),
        with_no_time_to_spare().then(&[StopWaiting]),
        with_no_time_to_spare().observe(Verdict::NotRecovered).then(&[Assess]),
        ran_patiently().observe(Verdict::Inconclusive),
        ran_patiently().observe(Verdict::Inconclusive).then(&[Assess]),
    ];
    assert_eq!(others.map(watched), [None; 6]);
}

#[test]
fn a_clock_is_corrected_only_to_before_the_last_event() {
    let history = History::opened();
    let last = history.incident.head.at;
    let answers =
        [last - TICK, last, last + TICK].map(|now| History { now, ..history.clone() }.answer_to(CorrectClock));
    assert_eq!(answers, ["OK", "BAD_TIMING", "BAD_TIMING"]);
}

#[test]
fn a_corrected_clock_drops_the_watch_and_leaves_no_action_in_the_future() {
    let stopped = ran_patiently().then(&[StopWaiting]);
    let sent_at = stopped.steps[3].0.at;
    for (now, last_acted_at) in [(sent_at - TICK, sent_at - TICK), (sent_at + TICK, sent_at)] {
        let (corrected, _) = decide(&stopped.incident, &by_application(Command::CorrectClock, now)).unwrap();
        assert_eq!((corrected.watch, corrected.last_acted_at), (None, Some(last_acted_at)));
    }
}

#[test]
fn a_window_moves_only_forward_and_once_for_each_retry() {
    let retried = History::opened().then(&[AttestFix, FailToObserve, Retry]);
    let start = retried.incident.attempt.as_ref().unwrap().window_start.unwrap();
    let moving = |window_start| retried.answer(Command::Reschedule { attempt: retried.attempt(), window_start });
    assert_eq!([start - TICK, start, start + TICK].map(moving), ["BAD_TIMING", "BAD_TIMING", "OK"]);
    assert_eq!(retried.then(&[Reschedule]).answer_to(Reschedule), "ILLEGAL_TRANSITION");
    assert_eq!(History::opened().then(&[AttestFix]).answer_to(Reschedule), "ILLEGAL_TRANSITION");
}

#[test]
fn readings_must_be_of_the_planned_checks_with_at_most_eight_series() {
    let mut history = History::opened().then(&[AttestFix]);
    history.wait_for(Observe);
    let observing = |change: fn(&mut Observation)| {
        let mut observation = history.clone().observation(Verdict::Recovered);
        change(&mut observation);
        history.answer(Command::Observe(observation))
    };
    assert_eq!(observing(|seen| seen.readings[0].series = vec![seen.readings[0].series[0].clone(); 8]), "OK");
    let nine = observing(|seen| seen.readings[0].series = vec![seen.readings[0].series[0].clone(); 9]);
    assert_eq!([nine, observing(|seen| seen.readings[0].check = "errors".into())], ["VERDICT_MISMATCH"; 2]);
}

#[test]
fn an_incident_resolves_itself_only_if_nobody_came_and_every_alert_resolved() {
    let resolving = |[firing, stale, resolved]: [u32; 3]| {
        History::opened().answer(Command::SelfResolve { alerts: AlertSummary { firing, stale, resolved, ..FIRING } })
    };
    assert_eq!(resolving([0, 0, 1]), "OK");
    assert_eq!([[1, 0, 1], [0, 1, 1], [0, 0, 0]].map(resolving), ["ILLEGAL_TRANSITION"; 3]);
    for before in [&[Claim][..], &[Propose, Expire]] {
        assert_eq!(History::opened().then(before).answer_to(SelfResolve), "ILLEGAL_TRANSITION", "{before:?}");
    }
}

#[test]
fn an_incident_is_settled_by_recovering_or_closing_and_stays_so() {
    let settled = |verdict| History::opened().then(&[AttestFix]).observe(verdict).incident.settled;
    assert_eq!([Verdict::Recovered, Verdict::NotRecovered, Verdict::Inconclusive].map(settled), [true, false, false]);
    assert!(History::opened().then(&[Close, AttestFix, Observe]).incident.settled);
}

#[test]
fn an_ended_attempt_is_dropped() {
    let proposed = History::opened().then(&[Propose, Approve]);
    assert_eq!(proposed.incident.attempt.as_ref().unwrap().plan.fix().action, "reduce_concurrency");
    assert_eq!(proposed.then(&[Void]).incident.attempt, None);
}

#[test]
fn a_full_ledger_refuses_exactly_what_could_make_it_grow_without_end() {
    for (before, kind, at_the_limit) in [
        (&[][..], Propose, "LEDGER_FULL"),
        (&[], AttestFix, "LEDGER_FULL"),
        (&[], Claim, "LEDGER_FULL"),
        (&[AttestFix, FailToObserve], Retry, "LEDGER_FULL"),
        (&[TakeTools], ReturnTools, "LEDGER_FULL"),
        (&[AttestFix, Observe, Assess], Certify, "LEDGER_FULL"),
        (&[AttestFix, Observe, Assess], RejectMemory, "OK"),
        (&[], TakeTools, "OK"),
        (&[], OverruleTriage, "LEDGER_FULL"),
        (&[Hypothesise], SettleCause, "LEDGER_FULL"),
        (&[], ReleaseFact, "LEDGER_FULL"),
        (&[], SendUpdate, "LEDGER_FULL"),
        (&[Hypothesise], Dismiss, "OK"),
    ] {
        let mut history = History::opened().then(before);
        let answers = [1_999, 2_000].map(|events| {
            history.incident.head.seq = events;
            history.answer_to(kind)
        });
        assert_eq!(answers, ["OK", at_the_limit], "{kind}");
    }
}

#[test]
fn no_attempt_begins_after_fifty_memories() {
    let mut history = History::opened();
    let answers = [49, 50].map(|count| {
        let memory = Memory::new([1; 10].into(), Digest([1; 32]), Outcome::NotRecovered, [].into());
        history.incident.memories = vec![memory; count];
        history.answer_to(Propose)
    });
    assert_eq!(answers, ["OK", "LEDGER_FULL"]);
}
