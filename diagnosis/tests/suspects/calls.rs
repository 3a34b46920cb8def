//! Faults that only a caller can see: at a vendor, or in the network before a service.

use diagnosis::suspects::{Reason, Series, Service, rank};

use crate::{
    calling, gauge, in_shops, names_of,
    system::{CPU, DELAY, ERRORS, System, TRAFFIC},
};

const CALL_DELAY: &str = "mean(call_seconds)";
const ANSWERS: &str = "rate(answers_total)";

/// Has `cart` call a service that has no metrics, and measure those calls under `label`.
fn add_vendor(shop: &mut System, name: &str, label: &str) {
    shop.services.push(Service { name: name.into(), ..Service::default() });
    let cart = shop.service("cart");
    cart.calls.push(name.into());
    for (like, metric) in [
        (DELAY, format!("{CALL_DELAY}{{{label}}}")),
        (TRAFFIC, format!("{ANSWERS}{{code=\"200\",{label}}}")),
        (ERRORS, format!("{ANSWERS}{{code=\"503\",{label}}}")),
    ] {
        let like = cart.series.iter().find(|series| series.metric.starts_with(like)).unwrap().clone();
        cart.series.push(Series { metric, ..like });
    }
}

/// Adds a delay to the calls that have `label`, and to everything that waits on them.
fn slow_calls(shop: &mut System, label: &str) {
    shop.alter("cart", &format!("{CALL_DELAY}{{{label}"), 5, |value, _| value + 0.5);
    for name in ["cart", "web"] {
        shop.alter(name, DELAY, 5, |value, _| value + 0.5);
    }
}

#[test]
fn a_vendor_that_fails_is_first_with_what_its_caller_saw() {
    in_shops(|mut shop| {
        add_vendor(&mut shop, "bank", r#"peer="bank""#);
        shop.alter("cart", &format!("{ANSWERS}{{code=\"503\""), 5, |_, _| 20.0);
        for name in ["cart", "web"] {
            shop.alter(name, ERRORS, 5, |_, _| 10.0);
        }
        let (name, reasons) = shop.first();
        assert_eq!((name, &*reasons[0]), ("bank", "calls to it from cart slowed or failed"));
        let complaint = shop.suspects().remove(0).complaint.unwrap();
        let series = &shop.services[complaint.caller].series[complaint.worst.series];
        assert_eq!(series.metric, r#"rate(answers_total){code="503",peer="bank"}"#);
    });
}

#[test]
fn a_label_names_a_service_by_its_name_or_address_and_only_if_it_is_about_a_peer() {
    for (label, expected) in [
        (r#"peer="bank""#, "bank"),
        (r#"server_address="bank:443""#, "bank"),
        (r#"destination_service="bank.prod.svc.cluster.local""#, "bank"),
        (r#"env="prod",url="https://api.bank.example/v1""#, "bank"),
        (r#"cluster_name="outbound|80||bank.prod.svc""#, "bank"),
        (r#"grpc_target="dns:///bank:443""#, "bank"),
        (r#"destination_service="ledger.bank.svc.cluster.local""#, "cart"),
        (r#"destination_service_namespace="bank""#, "cart"),
        (r#"destination_workload="cart",peer="bank""#, "cart"),
        (r#"server_address="db.bank.example""#, "cart"),
        (r#"url="https://example.org/bank""#, "cart"),
        (r#"peer="banking""#, "cart"),
        (r#"table="bank""#, "cart"),
    ] {
        let mut shop = System::shop(1);
        add_vendor(&mut shop, "bank", label);
        slow_calls(&mut shop, label);
        assert_eq!(shop.first().0, expected, "{label}");
    }
}

#[test]
fn a_service_whose_calls_go_well_is_cleared_and_if_all_go_wrong_the_caller_is_to_blame() {
    in_shops(|mut shop| {
        add_vendor(&mut shop, "bank", r#"peer="bank""#);
        add_vendor(&mut shop, "post", r#"peer="post""#);
        slow_calls(&mut shop, r#"peer="bank""#);
        assert_eq!(shop.first().0, "bank");
        assert!(!shop.names().contains(&"post"));
        shop.alter("cart", &format!("{CALL_DELAY}{{peer=\"post\""), 5, |value, _| value + 0.5);
        assert_eq!(shop.first().0, "cart");
    });
}

#[test]
fn more_calls_are_no_complaint_and_nor_is_a_delay_too_small_to_explain_the_callers() {
    in_shops(|mut shop| {
        add_vendor(&mut shop, "bank", r#"peer="bank""#);
        shop.multiply("cart", &format!("{ANSWERS}{{code=\"200\""), 5, 20.0);
        assert_eq!(shop.first().0, "cart");
        assert!(shop.suspects().iter().all(|suspect| suspect.complaint.is_none()));
        shop.multiply("cart", CALL_DELAY, 5, 4.0);
        shop.alter("cart", DELAY, 5, |value, _| value + 30.0);
        assert_eq!(shop.first().0, "cart");
    });
}

#[test]
fn failures_are_known_by_a_name_or_an_outcome_and_are_not_weighed_against_bytes() {
    for (metric, expected) in [
        (r#"rate(client_errors_total){peer="bank"}"#, true),
        (r#"rate(calls_total){grpc_code="Unavailable",peer="bank"}"#, true),
        (r#"rate(calls_total){peer="bank",status="429"}"#, true),
        (r#"rate(calls_total){peer="bank",status="404"}"#, false),
        (r#"rate(calls_total){peer="bank",route="500"}"#, false),
    ] {
        let mut cart = calling(&["bank"], gauge("cart", metric, &[0.0; 20], &[20.5; 3]));
        cart.series.extend(gauge("cart", "rate(sent_bytes_total)", &[1e4; 20], &[9e4; 3]).series);
        let suspects = rank(&[cart, Service { name: "bank".into(), ..Service::default() }], None);
        assert_eq!(suspects[0].complaint.is_some(), expected, "{metric}");
    }
}

#[test]
fn a_vendor_whose_answers_stopped_is_not_cleared() {
    in_shops(|mut shop| {
        add_vendor(&mut shop, "bank", r#"peer="bank""#);
        shop.multiply("cart", ANSWERS, 5, 0.0);
        shop.alter("cart", CALL_DELAY, 5, |_, _| f64::NAN);
        shop.multiply("cart", DELAY, 5, 100.0);
        assert_eq!(shop.names()[..2], ["cart", "bank"]);
    });
}

#[test]
fn a_tiny_delay_in_other_calls_does_not_cancel_a_complaint() {
    in_shops(|mut shop| {
        add_vendor(&mut shop, "bank", r#"peer="bank""#);
        add_vendor(&mut shop, "post", r#"peer="post""#);
        shop.alter("cart", &format!("{CALL_DELAY}{{peer=\"bank\""), 5, |value, _| value + 30.0);
        shop.multiply("cart", &format!("{CALL_DELAY}{{peer=\"post\""), 5, 5.0);
        assert_eq!(shop.first().0, "bank");
    });
}

#[test]
fn one_callers_complaint_does_not_explain_another_whose_calls_go_well() {
    let delay = |name, metric, during| gauge(name, metric, &[0.1; 20], &[during; 3]);
    let to_db = r#"mean(call_seconds){peer="db"}"#;
    let mut other = calling(&["db"], delay("other", to_db, 0.1));
    other.series.extend(delay("other", DELAY, 0.9).series);
    let db = Service { name: "db".into(), ..Service::default() };
    let suspects = rank(&[calling(&["db"], delay("api", to_db, 0.9)), other, db], None);
    let waiting = suspects.iter().filter(|suspect| suspect.reasons.contains(&Reason::MayBeWaitingOn("db".into())));
    assert_eq!(waiting.map(|suspect| suspect.service).collect::<Vec<_>>(), [0]);
}

#[test]
fn a_dependency_with_no_metrics_is_a_lead_after_the_service_that_calls_it() {
    let mut shop = System::shop(1);
    shop.services.push(Service { name: "vendor".into(), ..Service::default() });
    shop.service("cart").calls.push("vendor".into());
    shop.multiply("cart", DELAY, 5, 10.0);
    assert_eq!(shop.names(), ["cart", "vendor", "db"]);
    assert_eq!(shop.suspects()[1].reasons, [Reason::CalledBy("cart".into()), Reason::Unobserved]);
}

#[test]
fn a_quiet_dependency_comes_before_the_callers_that_are_explained() {
    let delay = |name, during| gauge(name, "delay", &[1.0; 20], &[during; 3]);
    let services = [
        calling(&["api"], delay("edge", 5.0)),
        calling(&["store"], delay("api", 7.0)),
        calling(&["db"], delay("store", 9.0)),
        delay("db", 1.0),
    ];
    assert_eq!(names_of(&services)[..2], ["store", "db"]);
}

#[test]
fn a_quiet_dependency_is_less_suspect_if_another_of_its_callers_is_well() {
    let quiet = |name| gauge(name, "delay", &[1.0; 20], &[1.0; 3]);
    let slow = calling(&["shared", "sole"], gauge("slow", "delay", &[1.0; 20], &[9.0; 3]));
    let services = [slow, calling(&["shared"], quiet("well")), quiet("shared"), quiet("sole")];
    assert_eq!(names_of(&services), ["slow", "sole", "shared"]);
}

#[test]
fn a_service_that_its_own_resources_explain_casts_no_suspicion_below_it() {
    let mut shop = System::shop(1);
    shop.multiply("cart", DELAY, 5, 3.0);
    shop.multiply("cart", CPU, 5, 20.0);
    assert_eq!(shop.names(), ["cart"]);
}
