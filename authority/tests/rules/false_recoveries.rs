//! Each way to a `recovered` that is not true, as far as a receipt can show it.

use authority::{
    Command,
    Kind::*,
    Timestamp, Verdict,
    incident::{
        proposal::AttestedFix,
        verdict::{AlertSummary, Observation},
    },
    receipt::Code,
};

use crate::{
    forgeries::{Forgery, rewrite},
    history::History,
};

fn attested(change: impl FnOnce(&mut AttestedFix)) -> Vec<u8> {
    let honest = History::opened().then(&[AttestFix, Abandon, Close]);
    rewrite(&honest, AttestFix, |_, command| {
        if let Command::AttestFix(fix) = command {
            change(fix);
        }
    })
}

fn observed(measured: History, change: impl FnOnce(&mut Observation)) -> Vec<u8> {
    rewrite(&measured.then(&[Assess, Certify]), Observe, |_, command| {
        if let Command::Observe(observation) = command {
            change(observation);
        }
    })
}

fn recovered_by_its_alerts() -> History {
    let proposed = History::opened().propose(|proposal, _| proposal.recovery.checks.clear());
    let mut acted = proposed.then(&[Approve, StartDispatch, FinishDispatch]);
    let alerts = AlertSummary { resolved: 1, last_resolved_at: Some(acted.now), ..AlertSummary::default() };
    let observation = Observation { readings: Vec::new(), alerts, ..acted.observation(Verdict::Recovered) };
    acted.play(Command::Observe(observation))
}

pub fn mixed_and_inconclusive() -> History {
    let mut acted = History::opened().run_a_fix();
    let mut observation = Observation { verdict: Verdict::Inconclusive, ..acted.observation(Verdict::NotRecovered) };
    observation.readings[0].mixed = true;
    acted.play(Command::Observe(observation)).then(&[Assess, Close])
}

pub fn forgeries() -> Vec<Forgery> {
    let fault = |change: fn(Timestamp) -> [Timestamp; 2]| {
        attested(|fix| {
            let [began_at, seen_until] = change(fix.acted_at);
            fix.fault = Some(authority::incident::proposal::Fault { began_at, seen_until });
        })
    };
    let by_checks = || History::opened().run_a_fix().then(&[Observe]);
    vec![
        ("fix-before-its-fault", Code::BadTiming, fault(|acted| [acted.plus_seconds(1), acted.plus_seconds(2)])),
        ("fix-after-its-fault", Code::BadTiming, fault(|_| [Timestamp::default(); 2])),
        // It settles for 30 seconds and is then watched for 60.
        ("window-ends-in-the-fault", Code::BadTiming, fault(|acted| [acted, acted.plus_seconds(91)])),
        ("fix-with-no-fault", Code::IllegalTransition, attested(|fix| fix.fault = None)),
        (
            "recovered-across-environments",
            Code::VerdictMismatch,
            observed(by_checks(), |seen| seen.readings[0].mixed = true),
        ),
        (
            "recovered-while-blind",
            Code::VerdictMismatch,
            observed(recovered_by_its_alerts(), |seen| seen.alerts.stale = 1),
        ),
        (
            "recovered-with-nothing-to-judge",
            Code::VerdictMismatch,
            observed(recovered_by_its_alerts(), |seen| seen.alerts = AlertSummary::default()),
        ),
        (
            "recovered-on-repeated-samples",
            Code::VerdictMismatch,
            observed(by_checks(), |seen| seen.readings[0].series[0].window[0] = None),
        ),
    ]
}

#[test]
fn a_window_is_stretched_in_whole_steps_and_never_shortened() {
    let recovery = History::opened().recovery();
    let stretched = [10, 61, 3_600, 3_601, 86_400].map(|seconds| recovery.clone().stretched_to(seconds));
    assert!(stretched.iter().all(|recovery| recovery.is_sound()));
    let timing = stretched.map(|recovery| (recovery.window_seconds, recovery.step_seconds));
    assert_eq!(timing, [(60, 30), (90, 30), (3_600, 30), (3_627, 31), (86_400, 720)]);
}

#[test]
fn a_baseline_and_a_window_each_have_one_sample_more_than_steps() {
    let mut history = History::opened().run_a_fix();
    history.wait_for(Observe);
    let answer = |(baseline, window)| {
        let mut observation = history.clone().observation(Verdict::Recovered);
        let series = &mut observation.readings[0].series[0];
        series.baseline.resize(baseline, Some("2.4".into()));
        series.window.resize(window, Some("0.21".into()));
        history.answer(Command::Observe(observation))
    };
    assert_eq!(answer((3, 3)), "OK");
    assert_eq!([(2, 3), (4, 3), (3, 2), (3, 4)].map(answer), ["VERDICT_MISMATCH"; 4]);
}

#[test]
fn no_reading_of_the_first_format_is_mixed() {
    let answers = |opened: History| {
        let mut history = opened.run_a_fix();
        history.wait_for(Observe);
        [false, true].map(|mixed| {
            let mut observation = history.observation(Verdict::Inconclusive);
            observation.readings[0].mixed = mixed;
            history.answer(Command::Observe(observation))
        })
    };
    assert_eq!(answers(History::of_the_first_format()), ["OK", "VERDICT_MISMATCH"]);
    assert_eq!(answers(History::opened()), ["OK"; 2]);
}
