//! Raw series made readable, and the course of one series.

use diagnosis::metrics::{Course, Point, Scraped, course, readable};

/// A point every ten seconds from zero. NaN stands for no sample.
fn points(values: impl IntoIterator<Item = f64>) -> Vec<Point> {
    (0..).zip(values).map(|(step, value)| Point { at: step * 10, value }).collect()
}

fn scraped(name: &str, instance: &str, values: &[f64]) -> Scraped {
    let labels = [("instance".into(), instance.into())].into();
    Scraped { name: name.into(), labels, points: points(values.iter().copied()) }
}

fn read(series: Vec<Scraped>) -> Vec<String> {
    let line = |series: &Scraped| {
        let points: Vec<_> = series.points.iter().map(|point| format!("{}={}", point.at, point.value)).collect();
        format!("{} on {}: {}", series.name, series.labels["instance"], points.join(" "))
    };
    readable(series).iter().map(line).collect()
}

const NONE: f64 = f64::NAN;

#[test]
fn a_counter_becomes_a_rate_through_resets_and_gaps() {
    let counter = scraped("jobs_total", "a", &[100.0, 120.0, 5.0, NONE, 65.0]);
    assert_eq!(read(vec![counter]), ["rate(jobs_total) on a: 10=2 20=0.5 40=3"]);
}

#[test]
fn a_counter_that_appears_was_zero_only_while_its_instance_reported() {
    let series = vec![
        scraped("up", "old", &[1.0, 1.0, 1.0, 1.0]),
        scraped("errors_total", "old", &[NONE, NONE, 10.0, 30.0]),
        scraped("errors_total", "new", &[NONE, NONE, 900.0, 910.0]),
    ];
    assert_eq!(read(series)[1..], ["rate(errors_total) on old: 10=0 20=1 30=2", "rate(errors_total) on new: 30=1"]);
}

#[test]
fn a_sum_and_its_count_become_a_mean_and_a_rate() {
    let series = vec![
        scraped("wait_seconds_sum", "a", &[1.0, 6.0, 6.0, 8.0]),
        scraped("wait_seconds_count", "a", &[10.0, 20.0, 20.0, 2.0]),
    ];
    assert_eq!(
        read(series),
        ["mean(wait_seconds) on a: 10=0.5 30=4", "rate(wait_seconds_count) on a: 10=1 20=0 30=0.2"]
    );
}

#[test]
fn a_count_with_no_sum_is_a_counter_only_if_it_climbs() {
    let series =
        vec![scraped("thread_count", "a", &[8.0, 8.0, 9.0, 9.0]), scraped("hit_count", "a", &[0.0, 10.0, 30.0, 40.0])];
    assert_eq!(read(series), ["thread_count on a: 0=8 10=8 20=9 30=9", "rate(hit_count) on a: 10=1 20=2 30=1"]);
}

#[test]
fn buckets_clocks_and_info_are_dropped_and_a_gauge_of_any_size_stays() {
    let names = [
        "wait_seconds_bucket",
        "jobs_created",
        "build_info",
        "process_start_time_seconds",
        "process_uptime_seconds",
        "last_run_timestamp",
        "node_time_seconds",
        "heap_bytes",
    ];
    assert_eq!(read(names.map(|name| scraped(name, "a", &[1.7e9])).into()), ["heap_bytes on a: 0=1700000000"]);
}

/// The course of sixty points.
fn course_of(value: impl FnMut(i32) -> f64) -> Option<Course> {
    course(&points((0..60).map(value)), 0..=590, 10)
}

#[test]
fn each_clean_shape_is_named_with_its_levels_and_times() {
    assert_eq!(course_of(|_| 4.0), Some(Course::Steady { level: 4.0, low: 4.0, high: 4.0 }));
    assert_eq!(course_of(|n| if n < 40 { 2.0 } else { 8.0 }), Some(Course::Stepped { from: 2.0, to: 8.0, at: 400 }));
    assert_eq!(course_of(|n| if n < 59 { 1.0 } else { 0.0 }), Some(Course::Stepped { from: 1.0, to: 0.0, at: 590 }));
    assert_eq!(
        course_of(|n| if (20..23).contains(&n) { 9.0 } else { 1.0 }),
        Some(Course::Spiked { from: 1.0, to: 9.0, at: 200, back_at: 230 })
    );
    let Some(Course::Ramped { from, to, since }) = course_of(|n| f64::from(n.max(30))) else { panic!("not a ramp") };
    assert_eq!((from.round(), to, since), (30.0, 59.0, 300));
}

#[test]
fn a_ramp_starts_from_a_level_that_was_seen() {
    let Some(Course::Ramped { from, .. }) = course_of(|n| f64::from(n).powf(0.9)) else { panic!("not a ramp") };
    assert!(from >= 0.0, "{from}");
    let course = course_of(|n| if n < 2 { 0.0 } else { f64::from(n).powf(1.05) - 2.0 });
    assert!(matches!(course, Some(Course::Ramped { from, .. }) if from >= 0.0), "{course:?}");
}

#[test]
fn a_noisy_jump_is_never_dated_before_it_happened() {
    let ramps = (0..200).filter_map(|seed| {
        let mut random = fastrand::Rng::with_seed(seed);
        match course_of(|n| if n < 45 { 0.0 } else { f64::from(random.u8(0..=10)) }) {
            Some(Course::Ramped { since, .. }) => Some(since),
            _ => None,
        }
    });
    assert_eq!(ramps.min(), Some(440));
}

#[test]
fn a_series_that_began_or_ended_keeps_its_shape() {
    let steady = Box::new(Course::Steady { level: 3.0, low: 3.0, high: 3.0 });
    let began = Box::new(Course::Began { at: 100, then: steady });
    let course = course_of(|n| if (10..50).contains(&n) { 3.0 } else { NONE });
    assert_eq!(course, Some(Course::Ended { at: 490, until_then: began }));
}

#[test]
fn a_series_with_gaps_has_not_ended_in_one_of_them() {
    let course = course_of(|n| if n % 10 == 5 { 3.0 } else { NONE });
    assert_eq!(course, Some(Course::Steady { level: 3.0, low: 3.0, high: 3.0 }));
}

#[test]
fn no_number_gives_no_course_and_one_number_is_steady() {
    assert_eq!(course_of(|_| NONE), None);
    assert_eq!(course(&points([7.0]), 0..=0, 10), Some(Course::Steady { level: 7.0, low: 7.0, high: 7.0 }));
}

#[test]
fn noise_and_a_sawtooth_are_steady_and_a_step_in_noise_is_found() {
    assert!(matches!(course_of(|n| f64::from(50 + n % 12 * 5)), Some(Course::Steady { .. })));
    for seed in 0..200 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut noise = || random.f64() + random.f64();
        assert!(matches!(course_of(|_| 10.0 + noise()), Some(Course::Steady { .. })), "seed {seed}");
        let stepped = course_of(|n| if n < 45 { 10.0 } else { 15.0 } + noise());
        assert!(matches!(stepped, Some(Course::Stepped { at: 450, .. })), "seed {seed}: {stepped:?}");
    }
}
