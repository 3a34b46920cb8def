//! The ranking of suspects, on seeded systems with one fault each.
#![cfg(test)]

mod calls;
mod system;

use diagnosis::{
    metrics::Point,
    suspects::{Alert, LogShift, Reason, Series, Service, ShiftKind, rank},
};
use system::{CPU, DELAY, ERRORS, HEAP, SPACE, STEP, System, TRAFFIC, UP, last};

/// Runs a test on the shop under each of twenty seeds.
fn in_shops(test: impl Fn(System)) {
    for seed in 0..20 {
        println!("seed {seed}");
        test(System::shop(seed));
    }
}

/// Adds the same delay to `db` and to everything that waits on it.
fn slow_the_database(shop: &mut System, points: i64) {
    for name in ["db", "cart", "web"] {
        shop.alter(name, DELAY, points, |value, _| value + 0.5);
    }
}

/// A service with one series, sampled every minute.
fn gauge(name: &str, metric: &str, before: &[f64], during: &[f64]) -> Service {
    let points = |values: &[f64], start: i64| {
        (start..).zip(values).map(|(minute, &value)| Point { at: minute * 60, value }).collect()
    };
    let series = Series { metric: metric.into(), before: points(before, 0), during: points(during, 100) };
    Service { name: name.into(), series: vec![series], ..Service::default() }
}

fn calling(calls: &[&str], service: Service) -> Service {
    Service { calls: calls.iter().map(ToString::to_string).collect(), ..service }
}

fn names_of(services: &[Service]) -> Vec<&str> {
    rank(services, None).iter().map(|suspect| services[suspect.service].name.as_str()).collect()
}

fn stands_out(before: &[f64], during: &[f64]) -> bool {
    !rank(&[gauge("a", "level", before, during)], None).is_empty()
}

fn new_errors(lines: u64) -> LogShift {
    LogShift { first_at: last(5), lines, is_new: true, is_severe: true }
}

#[test]
fn a_healthy_system_is_nearly_always_silent_however_many_series_it_has() {
    for (services, hosts) in [(2, 1), (5, 4), (30, 20)] {
        let system = |seed| System::of(seed, (0..services).map(|number| format!("s{number}")), hosts);
        let alarms = (0..20).filter(|&seed| !system(seed).suspects().is_empty()).count();
        assert!(alarms <= 1, "{alarms} false alarms in 20, with {services} services");
    }
}

#[test]
fn one_slow_host_is_found_among_six_thousand_series() {
    for seed in 0..5 {
        let mut system = System::of(seed, (0..30).map(|number| format!("s{number}")), 20);
        system.multiply("s17", &format!("{DELAY}{{host=\"3\"}}"), 3, 5.0);
        assert_eq!(system.first().0, "s17");
    }
}

#[test]
fn a_slow_dependency_two_calls_down_outranks_those_that_wait_on_it() {
    for points in [3, 6, 25] {
        in_shops(|mut shop| {
            slow_the_database(&mut shop, points);
            assert_eq!(shop.first().0, "db");
            let suspects = shop.suspects();
            assert!(suspects[0].reasons.contains(&Reason::CallersMovedToo));
            assert!(suspects[1].reasons.contains(&Reason::MayBeWaitingOn("db".into())));
        });
    }
}

#[test]
fn with_no_graph_the_service_that_moved_by_the_largest_ratio_is_first() {
    in_shops(|mut shop| {
        shop.services.iter_mut().for_each(|service| service.calls.clear());
        for (name, factor) in [("web", 3.0), ("cart", 5.0), ("db", 40.0)] {
            shop.multiply(name, DELAY, 5, factor);
        }
        assert_eq!(shop.names()[..3], ["db", "cart", "web"]);
    });
}

#[test]
fn a_shift_gives_its_series_levels_and_onset() {
    let suspects = rank(&[gauge("a", "depth", &[10.0; 20], &[10.0, 10.0, 80.0, 80.0, 80.0])], None);
    let shift = suspects[0].shifts[0];
    assert_eq!((shift.series, shift.kind, shift.from, shift.to, shift.at), (0, ShiftKind::Moved, 10.0, 80.0, 6120));
}

#[test]
fn a_count_that_is_off_by_one_neither_begins_a_shift_nor_prolongs_it() {
    for (usual, near, far) in [(0.0, 1.0, 18.0), (4.0, 5.0, 60.0)] {
        let during = [[near; 8], [far; 8], [near; 8]].concat();
        let shift = rank(&[gauge("a", "open_requests", &[usual; 60], &during)], None)[0].shifts[0];
        assert_eq!((shift.to, shift.at, shift.is_over), (far, 108 * 60, true));
    }
}

#[test]
fn a_leak_is_found_through_the_sawtooth_of_garbage_collection() {
    in_shops(|mut shop| {
        shop.alter("cart", HEAP, 15, |value, progress| value + 4e8 * progress);
        shop.multiply("web", DELAY, 4, 3.0);
        let (name, reasons) = shop.first();
        assert_eq!(name, "cart");
        assert!(reasons.contains(&"its own resources moved".into()), "{reasons:?}");
    });
}

#[test]
fn a_name_that_only_looks_like_memory_is_no_resource() {
    let is_resource = |metric| {
        let [suspect] = &rank(&[gauge("a", metric, &[1.0; 30], &[9.0; 5])], None)[..] else { panic!("{metric}") };
        suspect.reasons.iter().any(|reason| reason.to_string() == "its own resources moved")
    };
    assert_eq!(["memory_bytes", "memcached_memory_bytes"].map(is_resource), [true; 2]);
    assert_eq!(["mean(memcached_request_seconds)", "members_waiting"].map(is_resource), [false; 2]);
}

#[test]
fn a_volume_that_fills_on_one_host_of_two_is_not_blamed_on_callers() {
    in_shops(|mut shop| {
        shop.alter("cart", &format!("{SPACE}{{host=\"1\"}}"), 12, |value, progress| value * (1.0 - progress));
        assert_eq!(shop.first().0, "cart");
    });
}

#[test]
fn a_service_that_stops_calling_is_blamed_for_the_idleness_below_it() {
    in_shops(|mut shop| {
        for name in ["cart", "db"] {
            shop.multiply(name, TRAFFIC, 5, 0.0);
            shop.multiply(name, CPU, 5, 0.1);
        }
        let (name, reasons) = shop.first();
        assert_eq!(name, "web");
        assert!(reasons.iter().any(|reason| reason.starts_with("may be sending less to")), "{reasons:?}");
    });
}

#[test]
fn a_service_that_answers_sooner_because_it_calls_nobody_is_not_idle() {
    let noisy = |level: f64| (0..20).map(|point| level * [0.95, 1.05][point % 2]).collect::<Vec<_>>();
    let service = |name, calls, [delay, traffic]: [f64; 2]| {
        let mut service = calling(calls, gauge(name, "delay", &noisy(1.0), &[delay; 3]));
        service.series.extend(gauge(name, "traffic", &noisy(1.0), &[traffic; 3]).series);
        service
    };
    let services =
        [service("web", &["cart"], [0.6, 1.0]), service("cart", &["db"], [0.3, 1.0]), service("db", &[], [1.0, 0.01])];
    assert_eq!(names_of(&services)[0], "cart");
}

#[test]
fn a_service_with_no_traffic_to_measure_has_not_stopped_reporting() {
    in_shops(|mut shop| {
        shop.service("db").series.retain(|series| [DELAY, CPU].iter().any(|kept| series.metric.starts_with(kept)));
        shop.alter("db", DELAY, 5, |_, _| f64::NAN);
        shop.alter("cart", "", 5, |_, _| f64::NAN);
        let suspects = shop.suspects();
        let stopped = suspects.iter().filter(|suspect| suspect.reasons.contains(&Reason::StoppedReporting));
        assert_eq!(stopped.map(|suspect| &shop.services[suspect.service].name).collect::<Vec<_>>(), ["cart"]);
    });
}

#[test]
fn a_service_has_stopped_reporting_though_its_sidecar_goes_on() {
    let mut shop = System::shop(1);
    shop.alter("db", "", 5, |_, _| f64::NAN);
    let sidecar: Vec<_> =
        shop.service("web").series.iter().filter(|one| one.metric.starts_with(HEAP)).cloned().collect();
    for copy in 0..3 {
        let renamed = |series: &Series| Series { metric: format!("proxy{copy}_{}", series.metric), ..series.clone() };
        shop.service("db").series.extend(sidecar.iter().map(renamed));
    }
    let (name, reasons) = shop.first();
    assert_eq!((name, &*reasons[0]), ("db", "stopped reporting metrics"));
}

#[test]
fn successes_that_fall_as_failures_rise_leave_no_more_to_explain() {
    let mut shop = System::shop(1);
    for name in ["db", "cart"] {
        shop.alter(name, ERRORS, 5, |_, _| 20.0);
    }
    shop.multiply("cart", TRAFFIC, 5, 0.0);
    shop.service("cart").changes.push(last(6));
    let suspects = shop.suspects();
    assert_eq!(shop.names()[..2], ["db", "cart"]);
    assert!(suspects[1].reasons.contains(&Reason::MayBeWaitingOn("db".into())), "{:?}", suspects[1]);
    assert!(suspects[0].score > 3.0 * suspects[1].score, "{suspects:?}");
}

#[test]
fn a_dependency_that_slowed_by_a_tiny_amount_does_not_explain_its_caller() {
    let caller = Service { calls: vec!["db".into()], ..gauge("api", "delay", &[0.2; 20], &[0.6; 3]) };
    let first =
        |usual: f64| rank(&[caller.clone(), gauge("db", "delay", &[usual; 20], &[usual * 2.0; 3])], None)[0].service;
    assert_eq!((first(0.002), first(0.2)), (0, 1));
}

#[test]
fn errors_that_appear_count_whether_they_were_zero_or_absent() {
    in_shops(|mut shop| {
        shop.alter("search", ERRORS, 4, |_, _| 3.0);
        assert_eq!(shop.first().0, "search");

        let errors = shop.service("search").series.iter_mut().filter(|series| series.metric.starts_with(ERRORS));
        for series in errors {
            series.before.clear();
            series.during.retain(|point| point.at >= last(4));
        }
        assert_eq!(shop.first().0, "search");
        let shift = shop.suspects()[0].shifts[0];
        assert_eq!((shift.kind, shift.to, shift.at), (ShiftKind::Began, 3.0, 1720));
    });
}

#[test]
fn a_service_that_stops_reporting_outranks_the_callers_that_fail() {
    in_shops(|mut shop| {
        shop.alter("db", "", 5, |_, _| f64::NAN);
        shop.alter("db", UP, 5, |_, _| 0.0);
        shop.alter("cart", ERRORS, 5, |_, _| 10.0);
        shop.alter("web", ERRORS, 5, |_, _| 10.0);
        let (name, reasons) = shop.first();
        assert_eq!(name, "db");
        assert!(reasons.contains(&"stopped reporting metrics".into()), "{reasons:?}");
    });
}

#[test]
fn a_host_that_is_replaced_by_another_has_not_moved() {
    let mut shop = System::shop(1);
    let cart = shop.service("cart");
    for index in 0..10 {
        let old = &mut cart.series[index];
        let new = Series { metric: old.metric.replace('0', "2"), before: Vec::new(), during: old.during.split_off(25) };
        cart.series.push(new);
    }
    assert_eq!(shop.names(), [""; 0]);
}

#[test]
fn a_change_alone_is_no_suspect_and_never_outranks_a_service_that_moved() {
    let mut shop = System::shop(1);
    shop.service("search").changes.push(last(6));
    assert_eq!(shop.names(), [""; 0]);

    shop.multiply("web", DELAY, 5, 50.0);
    shop.multiply("db", TRAFFIC, 5, 1.6);
    assert_eq!(shop.names(), ["web", "db", "search", "cart"]);
    assert!(shop.suspects().is_sorted_by(|a, b| a.score >= b.score));
}

#[test]
fn of_two_that_moved_alike_the_one_changed_just_before_is_first() {
    for (change, expected) in [(last(8), "search"), (last(1), "db"), (last(5) - 7200, "db")] {
        let mut shop = System::shop(1);
        shop.multiply("search", DELAY, 5, 8.0);
        shop.multiply("db", DELAY, 5, 12.0);
        shop.service("search").changes.push(change);
        assert_eq!(shop.first().0, expected, "changed at {change}");
    }
}

#[test]
fn a_change_does_not_lift_a_service_that_its_dependency_explains() {
    let mut shop = System::shop(1);
    slow_the_database(&mut shop, 5);
    let unchanged = shop.suspects().into_iter().find(|suspect| suspect.service == 1).unwrap();
    shop.service("cart").changes.push(last(6));
    let changed = shop.suspects().into_iter().find(|suspect| suspect.service == 1).unwrap();
    assert_eq!(changed.score, unchanged.score);
    assert!(changed.reasons.contains(&Reason::ChangedJustBefore));
}

#[test]
fn of_two_that_moved_alike_the_earlier_is_first() {
    let mut shop = System::shop(1);
    shop.multiply("search", DELAY, 8, 8.0);
    shop.multiply("db", DELAY, 4, 12.0);
    assert_eq!(shop.first(), ("search", vec!["moved first".into()]));
}

#[test]
fn a_blip_is_said_to_be_over_and_ranks_below_a_fault_that_goes_on() {
    let mut shop = System::shop(1);
    shop.multiply("search", DELAY, 20, 10.0);
    shop.multiply("search", DELAY, 16, 0.1);
    assert_eq!(shop.first(), ("search", vec!["its metrics are back to normal".into(), "moved most".into()]));
    shop.multiply("db", DELAY, 4, 10.0);
    assert_eq!(shop.names()[..2], ["db", "search"]);
}

#[test]
fn a_service_with_only_logs_is_a_suspect_from_its_second_new_error() {
    let mut shop = System::shop(1);
    shop.service("db").series.clear();
    shop.service("db").log_shifts = vec![new_errors(1)];
    assert_eq!(shop.names(), [""; 0]);
    shop.service("db").log_shifts = vec![new_errors(2)];
    assert_eq!(shop.names(), ["db"]);

    shop.service("db").log_shifts = vec![new_errors(40)];
    shop.multiply("cart", DELAY, 5, 10.0);
    let (name, reasons) = shop.first();
    assert_eq!((name, &*reasons[0]), ("db", "logs new errors"));
}

#[test]
fn a_service_that_the_alerting_one_does_not_depend_on_counts_for_less() {
    let mut shop = System::shop(1);
    shop.service("web").calls = vec!["cart".into()];
    shop.multiply("search", DELAY, 5, 30.0);
    shop.multiply("db", DELAY, 5, 6.0);
    assert_eq!(shop.names()[..2], ["db", "search"]);
    assert!(shop.suspects()[1].reasons.contains(&Reason::OffThePath));
}

#[test]
fn the_metric_that_the_alert_watches_counts_most_unless_nobody_has_it() {
    let services = [gauge("a", "visits", &[1.0; 20], &[9.0; 3]), gauge("b", "delay", &[1.0; 20], &[3.0; 3])];
    let first =
        |metric: &str| rank(&services, Some(&Alert { service: "a".into(), metric: Some(metric.into()) }))[0].service;
    assert_eq!((first("delay"), first("unknown")), (1, 0));
}

#[test]
fn services_that_call_each_other_keep_their_own_blame() {
    let services = [gauge("a", "delay", &[1.0; 20], &[3.0; 3]), gauge("b", "delay", &[1.0; 20], &[9.0; 3])];
    assert_eq!(names_of(&services.map(|service| calling(&["a", "b", "nobody"], service))), ["b", "a"]);
}

#[test]
fn a_small_fall_counts_only_in_a_ratio_of_successes() {
    assert!(stands_out(&[100.0; 20], &[98.0; 3]));
    assert!(stands_out(&[1.0; 20], &[0.98; 3]));
    assert!(!stands_out(&[200.0; 20], &[196.0; 3]));
    assert!(!stands_out(&[0.99; 20], &[0.97; 3]));
}

#[test]
fn a_count_that_moves_by_one_and_a_few_rare_events_are_chance_in_a_large_system() {
    let mut system = System::of(1, (0..10).map(|number| format!("s{number}")), 10);
    system.services.push(gauge("quiet", "waiting", &[0.0; 60], &[1.0; 30]));
    system.alter("s1", ERRORS, 3, |_, _| 0.05);
    assert_eq!(system.names(), [""; 0]);
    system.alter("s1", ERRORS, 3, |_, _| 0.25);
    assert_eq!(system.first().0, "s1");
}

#[test]
fn a_fall_from_one_to_zero_counts_in_a_flag_and_not_in_a_count() {
    let suspects_with = |metric: &str| {
        let mut shop = System::shop(1);
        shop.services.push(gauge("quiet", metric, &[1.0; 60], &[0.0; 30]));
        rank(&shop.services, None).len()
    };
    assert_eq!(suspects_with("broker_up"), 1);
    assert_eq!(suspects_with("uploads"), 0);
}

#[test]
fn a_service_that_fails_early_is_blamed_for_its_callers_doing_so() {
    in_shops(|mut shop| {
        for (name, factor) in [("cart", 0.02), ("web", 0.2)] {
            shop.multiply(name, DELAY, 5, factor);
        }
        assert_eq!(shop.first().0, "cart");
    });
}

#[test]
fn a_steady_series_must_move_further_than_a_fifth_unless_it_uses_up_a_resource() {
    let stands_out = |metric, during| !rank(&[gauge("a", metric, &[100.5; 20], &[during; 3])], None).is_empty();
    assert_eq!([stands_out("level", 118.5), stands_out("level", 140.5)], [false, true]);
    assert_eq!([stands_out("disk_used_bytes", 118.5), stands_out("memory_bytes", 85.5)], [true, false]);
}

#[test]
fn a_large_move_stands_out_in_a_noisy_series_sooner_than_a_small_one_in_a_steady_series() {
    // Both are as many spreads from their usual level.
    let moved = |spread: f64| {
        let before: Vec<_> = (0..30).map(|point| (spread * [-1.0, 0.0, 1.0][point % 3]).exp()).collect();
        stands_out(&before, &[(4.2 * spread).exp(); 3])
    };
    assert_eq!([0.05, 0.5].map(moved), [false, true]);
}

#[test]
fn one_wild_point_is_not_a_shift() {
    assert!(!stands_out(&[1.0; 20], &[1.0, 500.0, 1.0]));
    assert!(stands_out(&[1.0; 20], &[500.0, 500.0, 1.0]));
}

#[test]
fn an_earlier_fault_does_not_hide_the_next_but_a_habit_does() {
    assert!(stands_out(&[&[1.0; 12][..], &[20.0; 4], &[1.0; 14]].concat(), &[20.0; 3]));
    assert!(!stands_out(&[&[1.0; 12][..], &[20.0; 12], &[1.0; 14]].concat(), &[20.0; 3]));
}

#[test]
fn a_short_time_before_needs_a_larger_move_and_an_empty_one_needs_a_longer_span() {
    assert!(stands_out(&[10.0; 30], &[15.0; 3]));
    assert!(!stands_out(&[10.0; 2], &[15.0; 3]));
    assert!(stands_out(&[10.0; 2], &[50.0; 3]));
    assert!(!stands_out(&[], &[10.0, 50.0, 50.0]));
    assert!(stands_out(&[], &[10.0, 10.0, 10.0, 50.0, 50.0, 50.0]));
}

#[test]
fn the_unit_of_a_series_and_the_order_of_its_points_change_nothing() {
    in_shops(|mut shop| {
        slow_the_database(&mut shop, 5);
        let expected = shop.names().join(" ");
        for series in shop.services.iter_mut().flat_map(|service| &mut service.series) {
            let unit = if series.metric.starts_with(UP) { 1.0 } else { 1024.0 };
            series.before.iter_mut().chain(&mut series.during).for_each(|point| point.value *= unit);
            series.during.reverse();
        }
        assert_eq!(shop.names().join(" "), expected);
    });
}

#[test]
fn any_numbers_and_any_graph_give_finite_scores_in_order() {
    let values = [0.0, 1.0, 1.0, 100.0, -3.0, 5e-324, f64::MAX, f64::MIN, f64::NAN, f64::INFINITY];
    let mut ranked = 0;
    for seed in 0..2000 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut points = |start: i64| {
            let usual = values[random.usize(..values.len())];
            let steps = start..start + random.i64(0..14);
            let point = |step| Point {
                at: [i64::MIN, i64::MAX].get(random.usize(..200)).copied().unwrap_or(step * STEP),
                value: values.get(random.usize(..40)).copied().unwrap_or(usual),
            };
            steps.map(point).collect()
        };
        let mut services = ["a", "b", "c", "d"].map(|name| {
            let series = vec![Series { metric: "level".into(), before: points(0), during: points(14) }];
            Service { name: name.into(), series, changes: vec![i64::MIN], ..Service::default() }
        });
        for service in &mut services {
            service.calls = (0..2).map(|_| random.char('a'..='e').into()).collect();
        }
        let suspects = rank(&services, None);
        assert!(suspects.iter().all(|suspect| suspect.score.is_finite() && suspect.score > 0.0), "seed {seed}");
        assert!(suspects.is_sorted_by(|a, b| a.score >= b.score), "seed {seed}");
        ranked += usize::from(!suspects.is_empty());
    }
    assert!(ranked > 500, "only {ranked} systems had a suspect");
    assert_eq!(rank(&[], None), []);
}
