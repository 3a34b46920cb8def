//! Fixes that take their time: which windows may judge one, and when a recovery still counts as its own.

use std::time::Duration;

use authority::{
    Kind::*,
    Verdict::*,
    incident::{
        command::Dispatched::{Done, Failed, Refused, Unknown},
        proposal::AttestedFix,
        verdict::{AlertSummary, Observation, Recovery},
    },
    memory::{Decision, Doubts, Lifecycle, Outcome},
    receipt::Code,
    *,
};
use serde_json::json;

use crate::{
    forgeries::{Forgery, rechain, with_member},
    history::*,
    plans::about_to_undo,
};

const TICK: Duration = Duration::from_millis(1);
const VOUCH: Decision = Decision::Certify { versions: None, expires_at: None, tie: None, vouches: true };

/// It may take five minutes longer than usual, and recover up to an hour late.
fn slow(recovery: &mut Recovery) {
    (recovery.within_seconds, recovery.late_seconds) = (300, 3_600);
}

fn ran_with(change: impl FnOnce(&mut Recovery)) -> History {
    History::opened().with_passkeys().propose(|new, _| change(&mut new.recovery)).then(&[Approve]).send(Done)
}

fn ran() -> History {
    ran_with(slow)
}

fn failed() -> History {
    ran().observe(NotRecovered).then(&[Assess])
}

/// The start of the first window of [`ran`], and so many seconds more.
fn start(seconds: u32) -> Timestamp {
    ran().now.plus_seconds(30 + seconds)
}

/// The answer to an observation of the fix of [`ran`], long after any window has ended.
fn answer(
    history: &History,
    event: fn(Observation) -> Command,
    window_start: Timestamp,
    verdict: Verdict,
) -> &'static str {
    let observation =
        Observation { window_start, attempt: history.steps[1].0.object, ..history.clone().observation(verdict) };
    History { now: start(86_400), ..history.clone() }.answer(event(observation))
}

fn answer_to_late(history: &History) -> &'static str {
    answer(history, Command::ObserveLate, start(900), Recovered)
}

fn attest_slow_fix(mut history: History, acted_at: Timestamp) -> History {
    let Command::AttestFix(mut fix) = history.command(AttestFix) else { unreachable!() };
    slow(&mut fix.recovery);
    fix.fault.as_mut().unwrap().seen_until = acted_at;
    history.play(Command::AttestFix(AttestedFix { acted_at, ..fix }))
}

/// A failure is certified, and a second fix is waiting for approval when the first works after all.
pub fn recovered_late() -> History {
    let mut assessed = failed().then(&[Certify, Propose, ObserveLate, Assess]);
    let vouching = assessed.ruling(VOUCH);
    assessed.play(vouching)
}

/// An agent goes on investigating while a fix is measured, until an operator stops waiting.
pub fn no_longer_awaited() -> History {
    ran().then(&[Hypothesise, StopWaiting, ObserveLate, Assess, Certify])
}

#[test]
fn any_window_in_time_shows_a_recovery_and_only_the_last_anything_else() {
    let starts = [start(0) - TICK, start(0), start(300) - TICK, start(300), start(300) + TICK];
    let accepted = |verdict| starts.map(|start| answer(&ran(), Command::Observe, start, verdict) == "OK");
    assert_eq!(accepted(Recovered), [false, true, true, true, false]);
    assert_eq!([NotRecovered, Inconclusive].map(accepted), [[false, false, false, true, false]; 2]);
}

#[test]
fn a_later_window_must_have_ended_too() {
    for event in [Command::Observe, Command::ObserveLate] {
        let observation = Observation { window_start: start(120), ..ran().observation(Recovered) };
        let answers =
            [start(180) - TICK, start(180)].map(|now| History { now, ..ran() }.answer(event(observation.clone())));
        assert_eq!(answers, ["BAD_TIMING", "OK"]);
    }
}

#[test]
fn a_corrected_clock_brings_back_only_the_times_that_lie_ahead_of_it() {
    let at = |seconds| History::unopened().now.plus_seconds(seconds);
    let mut history = History::opened().run_a_fix();
    let observation = Observation { assess_by: at(50), ..history.observation(Recovered) };
    let observed = history.play(Command::Observe(observation));
    // The baseline time, the dispatch, the window's start after 30 seconds of settling, and the time to assess by.
    for (now, expected) in [(1, [1, 1, 31, 1]), (3, [2, 3, 33, 3]), (49, [2, 4, 35, 49]), (51, [2, 4, 35, 50])] {
        let (corrected, _) = decide(&observed.incident, &by_application(Command::CorrectClock, at(now))).unwrap();
        let Attempt { baseline_at, dispatched_at, window_start, measured, .. } = corrected.attempt.unwrap();
        let times = [baseline_at, dispatched_at.unwrap(), window_start.unwrap(), measured.unwrap().assess_by];
        assert_eq!(times, expected.map(at), "{now}");
    }
}

#[test]
fn a_recovery_in_time_is_in_no_doubt() {
    assert_eq!(ran().then(&[Observe, Assess]).incident.memories[0].doubts, Doubts::default());
}

#[test]
fn without_checks_the_alerts_must_have_resolved_by_the_window_that_is_named() {
    let mut history =
        ran_with(|recovery| *recovery = Recovery { checks: vec![], within_seconds: 300, ..recovery.clone() });
    history.now = start(86_400);
    let alerts = AlertSummary { resolved: 1, last_resolved_at: Some(start(100)), ..AlertSummary::default() };
    let recovered = Observation { readings: vec![], alerts, ..history.observation(Recovered) };
    let answers = [99, 100].map(|second| {
        history.answer(Command::Observe(Observation { window_start: start(second), ..recovered.clone() }))
    });
    assert_eq!(answers, ["VERDICT_MISMATCH", "OK"]);
}

#[test]
fn neither_wait_is_longer_than_a_day() {
    let is_sound = |(within_seconds, late_seconds)| {
        Recovery { within_seconds, late_seconds, ..History::opened().recovery() }.is_sound()
    };
    assert_eq!([(86_400, 86_400), (86_401, 0), (0, 86_401)].map(is_sound), [true, false, false]);
}

#[test]
fn an_agent_may_only_hypothesise_while_a_fix_is_measured_and_only_if_that_is_slow() {
    let tools = |(settle_seconds, within_seconds, late_seconds)| {
        let timed = |recovery: &mut Recovery| {
            *recovery = Recovery { settle_seconds, within_seconds, late_seconds, ..recovery.clone() };
        };
        ran_with(timed).incident.standing().tools.join(" ")
    };
    assert_eq!([(30, 1, 1), (301, 0, 1)].map(tools), ["record_hypothesis"; 2]);
    assert_eq!([(300, 0, 1), (301, 1, 0)].map(tools), [""; 2]);
    assert_eq!(ran().then(&[TakeTools]).answer_to(Hypothesise), "TOOL_UNAVAILABLE");
}

#[test]
fn stopping_the_wait_returns_authority_with_no_verdict_and_no_memory() {
    let stopped = ran().then(&[StopWaiting]);
    let Incident { state, attempt, memories, is_resolved, .. } = stopped.incident.clone();
    assert_eq!((state, attempt, memories, is_resolved), (State::Investigating, None, vec![], false));
    assert_eq!([answer_to_late(&stopped), stopped.answer_to(Propose)], ["OK"; 2]);
}

#[test]
fn a_late_recovery_is_recorded_in_four_states_and_settles_the_incident() {
    for (history, state) in [
        (ran(), State::Observing),
        (ran().observe(NotRecovered), State::PostcheckReady),
        (failed(), State::Investigating),
        (failed().then(&[Propose]), State::AwaitingApproval),
    ] {
        assert_eq!((history.incident.state, history.incident.settled), (state, false));
        let recovered = history.then(&[ObserveLate]);
        assert_eq!((recovered.attempt(), recovered.incident.settled), (ran().attempt(), true), "{state}");
        let Incident { state, memories, .. } = recovered.then(&[Assess]).incident;
        let newest = memories.last().unwrap();
        assert_eq!((state, newest.outcome, newest.doubts.late), (State::PendingReview, Outcome::Recovered, true));
    }
}

#[test]
fn a_proposal_that_a_late_recovery_displaced_cannot_be_approved() {
    let mut waiting = failed().then(&[Propose]);
    let approval = waiting.command(Approve);
    assert_eq!(waiting.then(&[ObserveLate]).answer(approval), "ILLEGAL_TRANSITION");
}

#[test]
fn a_late_window_starts_by_the_deadline_and_not_before_the_one_that_failed() {
    let starts = [start(0) - TICK, start(0), start(300) - TICK, start(300), start(3_900), start(3_900) + TICK];
    let accepted = |history| starts.map(|start| answer(&history, Command::ObserveLate, start, Recovered) == "OK");
    assert_eq!(accepted(failed()), [false, false, false, true, true, false]);
    assert_eq!(accepted(ran().then(&[StopWaiting])), [false, true, true, true, true, false]);
}

#[test]
fn only_a_measured_recovery_is_recorded_late_and_only_once() {
    let answers =
        [NotRecovered, Inconclusive].map(|verdict| answer(&failed(), Command::ObserveLate, start(900), verdict));
    assert_eq!(answers, ["VERDICT_MISMATCH"; 2]);
    let mut history = History { now: start(86_400), ..failed() };
    let belied = Observation { readings: history.observation(NotRecovered).readings, ..history.late_observation() };
    assert_eq!(history.answer(Command::ObserveLate(belied)), "VERDICT_MISMATCH");
    assert_eq!(answer_to_late(&failed().then(&[ObserveLate])), "DIGEST_MISMATCH");
}

#[test]
fn only_a_fix_that_failed_or_was_not_waited_for_is_watched() {
    for unwatched in [
        ran_with(|recovery| recovery.within_seconds = 300).observe(NotRecovered).then(&[Assess]),
        ran().observe(Inconclusive),
        ran().observe(Inconclusive).then(&[Assess]),
        ran().observe(Recovered),
        ran().then(&[Abandon]),
        failed().then(&[Close, Reopen]),
    ] {
        assert_eq!(answer_to_late(&unwatched), "DIGEST_MISMATCH");
    }
    let closed = History::opened().then(&[Close]);
    let attested = attest_slow_fix(closed.clone(), closed.now).observe(NotRecovered).then(&[Assess, Reopen]);
    assert_eq!(attested.incident.watched(), None);
}

#[test]
fn a_fix_gets_no_late_recovery_once_another_may_have_run() {
    let approved = || failed().then(&[Propose, Approve]);
    for overtaken in [
        approved().send(Failed),
        approved().send(Refused),
        approved().send(Done),
        approved().send(Done).then(&[StopWaiting]),
        approved().send(Unknown).then(&[Abandon]),
        approved().then(&[HoldDispatch, Abandon]),
        failed().propose_manual().then(&[Approve, Abandon]),
        failed().then(&[AttestFix, Abandon]),
    ] {
        assert_eq!(answer_to_late(&overtaken), "DIGEST_MISMATCH");
    }
    for unharmed in [failed().then(&[Propose, Reject]), failed().then(&[Propose, Expire]), approved().then(&[Void])] {
        assert_eq!(answer_to_late(&unharmed), "OK");
    }
}

#[test]
fn a_fix_that_is_dated_before_another_ran_has_only_its_first_window() {
    let stopped = ran().then(&[StopWaiting]);
    let sent_at = stopped.steps[3].0.at;
    let windows = |acted_at: Timestamp| {
        let attested = History { now: start(86_400), ..attest_slow_fix(stopped.clone(), acted_at) };
        let recovered = |seconds| Observation {
            window_start: acted_at.plus_seconds(seconds),
            ..attested.clone().observation(Recovered)
        };
        [Command::Observe(recovered(30)), Command::Observe(recovered(90)), Command::ObserveLate(recovered(900))]
            .map(|command| attested.answer(command))
    };
    assert_eq!(windows(sent_at), ["OK"; 3]);
    assert_eq!(windows(sent_at - TICK), ["OK", "DIGEST_MISMATCH", "DIGEST_MISMATCH"]);
    assert_eq!(attest_slow_fix(stopped.clone(), sent_at - TICK).incident.attempt.unwrap().starts_late(), None);
}

#[test]
fn an_undo_that_may_have_been_sent_ends_the_watch() {
    for undone in [
        about_to_undo().send(Done).send(Done),
        about_to_undo().send(Done).then(&[Void]),
        about_to_undo().send(Failed),
        about_to_undo().then(&[HoldDispatch, Abandon]),
    ] {
        assert_eq!([answer_to_late(&undone), answer_to_late(&undone.then(&[Assess]))], ["DIGEST_MISMATCH"; 2]);
    }
    assert_eq!(answer_to_late(&about_to_undo().then(&[Void, Assess])), "OK");
}

#[test]
fn a_late_recovery_supersedes_the_memory_of_its_failure_unless_that_is_out_of_use() {
    use Lifecycle::*;
    for (rulings, expected) in [
        (&[][..], (Superseded, 2)),
        (&[Certify], (Superseded, 3)),
        (&[Quarantine], (Superseded, 3)),
        (&[RejectMemory], (Rejected, 2)),
        (&[Certify, Revoke], (Revoked, 3)),
    ] {
        let memories = failed().then(rulings).then(&[ObserveLate]).incident.memories;
        assert_eq!((memories[0].state, memories[0].revision), expected, "{rulings:?}");
    }
    let second = failed().propose_patiently().then(&[Approve]).send(Done).then(&[StopWaiting, ObserveLate]);
    assert_eq!(second.incident.memories[0].state, PendingReview, "another fix's failure stands");
}

#[test]
fn a_reviewer_vouches_only_for_a_recovery_in_doubt_and_only_until_the_next_certification() {
    for mut certain in [ran().then(&[Observe, Assess]), failed()] {
        let vouching = certain.ruling(VOUCH);
        assert_eq!(certain.answer(vouching), "ILLEGAL_TRANSITION");
    }
    let histories = [recovered_late(), recovered_late().then(&[Quarantine, Certify]), no_longer_awaited()];
    assert_eq!(histories.map(|history| history.incident.memories.last().unwrap().is_vouched_for), [true, false, false]);
}

pub fn forgeries() -> Vec<Forgery> {
    // The server goes on as if the fix were still watched.
    let watched_again = |mut history: History, earlier: History| {
        history.incident.watch = earlier.incident.watch;
        rechain(history.then(&[ObserveLate, Assess, Certify]))
    };
    let not_undone = || about_to_undo().then(&[Void, Assess]);
    let backdated = {
        let stopped = ran().then(&[StopWaiting]);
        let mut attested = attest_slow_fix(stopped.clone(), stopped.steps[1].0.at);
        attested.incident.attempt.as_mut().unwrap().is_overtaken = false;
        rechain(attested.then(&[ObserveLate, Assess, Certify]))
    };
    let moved = |history: History, kind, start: Timestamp| with_member(&history, kind, "/window_start", json!(start));
    // Its ruling is only clicked, so that no signature gives a change to it away first.
    let on_time = History { passkeys: false, ..ran() }.then(&[Observe, Assess, Certify]);
    use Code::*;
    vec![
        (
            "late-after-another-fix",
            BindingMismatch,
            watched_again(failed().then(&[Propose, Approve]).send(Failed), failed()),
        ),
        (
            "late-after-an-undo",
            BindingMismatch,
            watched_again(about_to_undo().send(Failed).then(&[Assess]), not_undone()),
        ),
        (
            "late-after-a-held-undo",
            BindingMismatch,
            watched_again(about_to_undo().then(&[HoldDispatch, Abandon, Assess]), not_undone()),
        ),
        ("late-by-backdating", BindingMismatch, backdated),
        ("late-past-the-deadline", BindingMismatch, moved(recovered_late(), ObserveLate, start(3_901))),
        ("late-before-the-failure", BindingMismatch, moved(recovered_late(), ObserveLate, start(299))),
        ("late-passed-off-as-in-time", BindingMismatch, moved(on_time.clone(), Observe, start(301))),
        ("failed-before-its-time-was-up", BindingMismatch, moved(failed(), Observe, start(0))),
        ("vouched-for-with-no-doubt", IllegalTransition, with_member(&on_time, Certify, "/vouches", json!(true))),
        ("vouches-false-spelled-out", Malformed, with_member(&on_time, Certify, "/vouches", json!(false))),
    ]
}
