//! A fix for one host or queue among many is judged by that one, and the others still count for the incident.

use authority::{
    Kind::*,
    Verdict::*,
    incident::{
        command::Dispatched::Done,
        verdict::{Observation, OtherAlerts, Series},
    },
    memory::Outcome,
    receipt::Code,
    *,
};
use serde_json::json;

use crate::{
    forgeries::{Forgery, with_member},
    history::*,
};

const PASSES: &str = "0.2";
const FAILS: &str = "2";

fn fix_batch1(history: History) -> History {
    let proposed = history.propose(|new, history| new.recovery.subject = Some(history.seal(r#"{"host":["batch1"]}"#)));
    proposed.then(&[Approve]).send(Done)
}

fn ran() -> History {
    fix_batch1(History::opened().with_passkeys())
}

/// `batch1` recovers, while `batch2` goes from one value to another.
fn beside_batch2(history: &mut History, before: &str, after: &str) -> Observation {
    let mut observation = history.observation(Recovered);
    let [baseline, window] = [before, after].map(|value| vec![Some(value.to_owned()); 3]);
    let series = &mut observation.readings[0].series;
    series[0].labels = history.seal("host=batch1");
    series.push(Series { labels: history.seal("host=batch2"), baseline, window, other: true });
    observation
}

fn assessed(before: &str, after: &str, other_alerts: OtherAlerts) -> History {
    let mut history = ran();
    let observation = Observation { other_alerts, ..beside_batch2(&mut history, before, after) };
    history.play(Command::Observe(observation)).then(&[Assess])
}

/// The first fix cures its subject while another begins to fail. A second fix ends the incident.
pub fn fault_moved() -> History {
    assessed(PASSES, FAILS, OtherAlerts { unresolved: 1, new: 1 }).then(&[Certify]).tell_the_story()
}

#[test]
fn another_subject_keeps_the_incident_open_if_it_fails_and_casts_doubt_if_it_began_to() {
    use State::{Investigating, PendingReview};
    for (before, after, unresolved, new, expected) in [
        (PASSES, PASSES, 0, 0, (PendingReview, false)),
        (FAILS, PASSES, 0, 0, (PendingReview, false)),
        (FAILS, FAILS, 0, 0, (Investigating, false)),
        (PASSES, FAILS, 0, 0, (Investigating, true)),
        ("NaN", FAILS, 0, 0, (Investigating, true)),
        (PASSES, PASSES, 1, 0, (Investigating, false)),
        (PASSES, PASSES, 0, 1, (PendingReview, true)),
    ] {
        let Incident { state, memories, settled, is_resolved, .. } =
            assessed(before, after, OtherAlerts { unresolved, new }).incident;
        assert_eq!((state, memories[0].doubts.moved_the_fault), expected, "{before} to {after}, {unresolved}, {new}");
        assert_eq!(memories[0].outcome, Outcome::Recovered);
        assert_eq!([settled, is_resolved], [state == PendingReview; 2]);
    }
}

#[test]
fn another_subject_fails_by_any_sample_of_its_window_and_failed_before_only_by_the_last_of_its_baseline() {
    let mut history = ran();
    let (checks, mut observation) = (history.recovery().checks, beside_batch2(&mut history, PASSES, PASSES));
    for (baseline, window, expected) in [
        ([PASSES, PASSES, FAILS], [FAILS, PASSES, PASSES], (true, false)),
        ([FAILS, FAILS, PASSES], [PASSES, FAILS, PASSES], (true, true)),
        ([PASSES; 3], [PASSES, "NaN", PASSES], (false, false)),
    ] {
        let batch2 = &mut observation.readings[0].series[1];
        [batch2.baseline, batch2.window] = [baseline, window].map(|values| values.map(|it| Some(it.into())).into());
        let others = observation.others(&checks);
        assert_eq!((others.are_failing, others.began_to_fail), expected, "{baseline:?} to {window:?}");
    }
}

#[test]
fn the_cure_of_another_subject_is_no_evidence_for_this_one() {
    let mut history = ran();
    history.wait_for(Observe);
    let accepted = |change: fn(&mut Vec<Series>)| {
        let mut observation = beside_batch2(&mut history.clone(), FAILS, PASSES);
        change(&mut observation.readings[0].series);
        let answer = |verdict| history.answer(Command::Observe(Observation { verdict, ..observation.clone() }));
        Vec::from_iter(Verdict::ALL.iter().copied().filter(|verdict| answer(*verdict) == "OK"))
    };
    assert_eq!(accepted(|series| drop(series.remove(0))), [Inconclusive]);
    assert_eq!(accepted(|series| series[0].baseline = series[0].window.clone()), [Inconclusive]);
    assert_eq!(accepted(|series| series[0].window = series[0].baseline.clone()), [NotRecovered]);
    assert_eq!(accepted(|series| series[1].window = vec![None; 3]), [Recovered]);
}

#[test]
fn nothing_is_left_out_of_the_verdict_of_a_fix_with_no_subject() {
    let mut history = History::opened().run_a_fix();
    history.wait_for(Observe);
    let other_series = beside_batch2(&mut history, FAILS, FAILS);
    let other_alerts =
        Observation { other_alerts: OtherAlerts { unresolved: 1, new: 0 }, ..history.observation(Recovered) };
    assert_eq!(
        [other_series, other_alerts].map(|seen| history.answer(Command::Observe(seen))),
        ["VERDICT_MISMATCH"; 2]
    );
}

#[test]
fn ruling_on_an_earlier_subjects_recovery_does_not_review_the_last() {
    let mut first = assessed(FAILS, FAILS, OtherAlerts::default());
    let on_the_first = first.command(Certify);
    let both = fix_batch1(first).then(&[Observe, Assess]).play(on_the_first);
    assert_eq!(both.incident.state, State::PendingReview);
    assert_eq!(both.then(&[Certify]).incident.state, State::Reviewed);
}

pub fn forgeries() -> Vec<Forgery> {
    let (whole, calm) = (History::opened().tell_the_story(), assessed(PASSES, PASSES, OtherAlerts::default()));
    let series = beside_batch2(&mut ran(), FAILS, FAILS).readings.remove(0).series;
    let mut ended_regardless = calm.clone();
    let (event, command) = &mut ended_regardless.steps[5];
    *command = Command::Observe(beside_batch2(&mut ran(), PASSES, FAILS));
    event.object = command.digest();
    use Code::*;
    vec![
        (
            "other-series-with-no-subject",
            VerdictMismatch,
            with_member(&whole, Observe, "/readings/0/series", json!(series)),
        ),
        (
            "recovered-on-other-series-alone",
            VerdictMismatch,
            with_member(&calm, Observe, "/readings/0/series/0/other", json!(true)),
        ),
        ("ended-while-another-subject-fails", IllegalTransition, crate::forgeries::rechain(ended_regardless)),
        (
            "no-other-alerts-spelled-out",
            Malformed,
            with_member(&calm, Observe, "/other_alerts", json!({"new": 0, "unresolved": 0})),
        ),
    ]
}
