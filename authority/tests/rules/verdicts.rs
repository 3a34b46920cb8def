//! The verdict rules, in their order.

use authority::{
    Timestamp, Verdict,
    Verdict::*,
    incident::verdict::{
        AlertSummary, Check, Comparison, Observation, Reading, Recovery, Series, by_alerts, by_checks, number,
    },
};

use crate::history::History;

fn check() -> Check {
    History::opened().recovery().checks.remove(0)
}

/// `-` is a missing sample. The check passes below 0.5.
fn reading(baseline: &str, window: &str) -> Reading {
    let samples = |text: &str| text.split(' ').map(|value| (value != "-").then(|| value.to_owned())).collect();
    let series = Series { labels: check().title, baseline: samples(baseline), window: samples(window), other: false };
    Reading { check: "latency".into(), partial: false, mixed: false, series: vec![series] }
}

fn verdict(readings: &[Reading]) -> Verdict {
    by_checks(&vec![check(); readings.len()], readings).verdict
}

#[test]
fn one_check_decides_by_its_samples() {
    for (baseline, window, expected) in [
        ("2 2", "0.1 0.2", Recovered),
        ("- 2", "0.1 2e-1", Recovered),
        ("2 2", "0.1 0.5", NotRecovered),
        ("2 2", "- 0.9", NotRecovered),
        ("0.1 0.1", "0.1 0.9", NotRecovered),
        ("2 2", "0.1 -", Inconclusive),
        ("2 2", "0.1 NaN", Inconclusive),
        ("2 2", "0.1 +Inf", Inconclusive),
        ("2 -", "0.1 0.1", Inconclusive),
        ("2 0.1", "0.1 0.1", Inconclusive),
    ] {
        assert_eq!(verdict(&[reading(baseline, window)]), expected, "{baseline} → {window}");
    }
}

#[test]
fn a_guard_that_always_passed_does_not_spoil_a_recovery() {
    assert_eq!(verdict(&[reading("2", "0.1"), reading("0.1", "0.1")]), Recovered);
}

#[test]
fn partial_or_empty_data_is_inconclusive_unless_a_sample_fails() {
    assert_eq!(verdict(&[Reading { partial: true, ..reading("2", "0.1") }]), Inconclusive);
    assert_eq!(verdict(&[reading("2", "0.1"), Reading { series: vec![], ..reading("2", "0.1") }]), Inconclusive);
    assert_eq!(verdict(&[Reading { partial: true, ..reading("2", "0.9") }]), NotRecovered);
}

#[test]
fn one_reading_of_several_environments_is_inconclusive_even_if_a_sample_fails() {
    for window in ["0.1", "0.9"] {
        let mixed = Reading { mixed: true, ..reading("2", "0.1") };
        assert_eq!(verdict(&[reading("2", window), mixed]), Inconclusive, "{window}");
    }
}

#[test]
fn only_a_recovery_beside_a_firing_alert_has_a_caveat() {
    let caveat = |(verdict, firing)| {
        let alerts = AlertSummary { firing, stale: 1, resolved: 1, last_resolved_at: None };
        Observation { alerts, ..History::opened().observation(verdict) }.caveat()
    };
    let expected = Some("The checks passed while an alert of this incident was still firing.");
    assert_eq!([(Recovered, 1), (Recovered, 2)].map(caveat), [expected; 2]);
    assert_eq!([(Recovered, 0), (NotRecovered, 1), (Inconclusive, 1), (NotRecovered, 0)].map(caveat), [None; 4]);
}

#[test]
fn each_comparison_treats_its_threshold_as_its_name_says() {
    for (passes, expected) in [
        (Comparison::Below, [true, false, false]),
        (Comparison::AtMost, [true, true, false]),
        (Comparison::Above, [false, false, true]),
        (Comparison::AtLeast, [false, true, true]),
    ] {
        assert_eq!(
            ["0.4", "0.5", "0.6"].map(|value| Check { passes, ..check() }.judge(&Some(value.into())).unwrap()),
            expected
        );
    }
}

#[test]
fn without_checks_the_alerts_decide() {
    let at = Timestamp::from_millis;
    for (firing, stale, last_resolved_at, expected) in [
        (0, 0, Some(15), Recovered),
        (0, 0, Some(20), Recovered),
        (1, 0, Some(15), NotRecovered),
        (0, 0, Some(21), NotRecovered),
        (0, 1, Some(15), Inconclusive),
        (0, 0, Some(10), Inconclusive),
        (0, 0, None, Inconclusive),
    ] {
        let alerts = AlertSummary { firing, stale, resolved: 1, last_resolved_at: last_resolved_at.map(at) };
        assert_eq!(by_alerts(&alerts, at(10), at(20)).verdict, expected, "{alerts:?}");
    }
}

#[test]
fn a_summary_is_empty_only_with_no_alert_of_any_kind() {
    let is_empty = |[firing, stale, resolved]: [u32; 3]| {
        AlertSummary { firing, stale, resolved, last_resolved_at: None }.is_empty()
    };
    assert!(is_empty([0, 0, 0]));
    assert_eq!([[1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 1, 0], [0, 1, 1]].map(is_empty), [false; 5]);
}

#[test]
fn only_plain_finite_decimals_are_numbers() {
    assert_eq!(["1", "-0.5", "1e3", "2.5E-1"].map(number), [Some(1.0), Some(-0.5), Some(1000.0), Some(0.25)]);
    for text in ["", "+1", ".5", "1.", "1.2.3", "1e", "1e999", "inf", "NaN", " 1", "0x10", "--1"] {
        assert_eq!(number(text), None, "{text:?}");
    }
}

#[test]
fn a_window_is_one_to_120_whole_steps() {
    for (settle_seconds, window_seconds, step_seconds, checks, sound) in [
        (0, 1, 1, 0, true),
        (86_400, 86_400, 720, 8, true),
        (0, 121, 1, 1, false),
        (0, 86_401, 86_401, 1, false),
        (0, 0, 1, 1, false),
        (0, 10, 0, 1, false),
        (0, 10, 3, 1, false),
        (86_401, 10, 1, 1, false),
        (0, 10, 1, 9, false),
    ] {
        let recovery = Recovery {
            settle_seconds,
            window_seconds,
            step_seconds,
            checks: vec![check(); checks],
            ..Recovery::default()
        };
        assert_eq!(recovery.is_sound(), sound, "{settle_seconds} {window_seconds} {step_seconds} {checks}");
    }
}
