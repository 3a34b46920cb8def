//! Free PromQL: what it may read, and what it gives.

use std::collections::BTreeSet;

use authority::tenant::TokenScope;
use countersign::{
    model::promql::Query,
    settings::{Tenant, Watched},
    store::tenant::tokens::Reach,
};
use serde_json::{Value, json};

use crate::support::{self, Caller, Reply, Site};

fn services(promql: &str) -> Option<String> {
    let named = Query::parse(promql).expect(promql).services(&["service".into(), "job".into()])?;
    Some(Vec::from_iter(named).join(" "))
}

async fn ask(agent: &Caller, id: &str, promql: &str) -> Reply {
    agent.call(id, "query_telemetry", json!({"promql": promql})).await
}

async fn evidence(agent: &Caller, id: &str) -> Vec<Value> {
    let section = agent.call(id, "inspect_incident", json!({"section": "evidence"})).await.ok();
    section["evidence"].as_array().unwrap().clone()
}

async fn limited_to(site: &Site, service: &str) -> Caller {
    support::token(&site.app, &site.operator, Reach { services: vec![service.into()], ..TokenScope::Agent.into() })
        .await
}

#[test]
fn a_query_reads_only_named_services_if_every_selector_names_them_outright() {
    let named = [
        (r#"up{service="a"}"#, "a"),
        (r#"rate(x{job="a",code=~"5.."}[1m]) / on() group_left y{service=~"b|c-d"}"#, "a b c-d"),
        (r#"max_over_time(sum(x{service="a"})[5m:1m])"#, "a"),
        (r#"topk(scalar(x{service="b"}), y{service="a"})"#, "a b"),
        ("vector(1)", ""),
    ];
    for (promql, expected) in named {
        assert_eq!(services(promql).as_deref(), Some(expected), "{promql}");
    }
    let unbounded = [
        "up",
        r#"up{service!="a"}"#,
        r#"up{service=""}"#,
        r#"up{service=~"a|"}"#,
        r#"up{service=~"a.*"}"#,
        r#"up{service=~"a.b"}"#,
        r#"up{instance="a"}"#,
        r#"up{service="a" or env="prod"}"#,
        r#"up{service="a"} or up"#,
        r#"quantile(scalar(secret), up{service="a"})"#,
        r#"label_replace(secret, "service", "a", "", "")"#,
        r#"info(up{service="a"})"#,
        "up{service=\"a\"} # \r or secret",
        "up{service=\"a\",x!=`b`}",
    ];
    for promql in unbounded {
        assert_eq!(services(promql), None, "{promql}");
    }
}

#[test]
fn a_selector_is_found_wherever_it_hides() {
    const FRAMES: [&str; 9] = [
        "(_)",
        "-_",
        "sum by (a) (_)",
        "abs(_)",
        "(_) + OWN",
        "OWN unless (_)",
        "topk(scalar(_), OWN)",
        "clamp_min(OWN, scalar(_))",
        "max_over_time((_)[5m:1m])",
    ];
    let mut random = fastrand::Rng::with_seed(17);
    for _ in 0..300 {
        let wrap = |inner: String, _| {
            let frame = random.choice(FRAMES).unwrap();
            let (before, after) = frame.rsplit_once('_').unwrap();
            format!("{before}{inner}{after}")
        };
        let shape = (0..6).fold("HIDDEN".to_owned(), wrap).replace("OWN", r#"x{service="own"}"#);
        assert_eq!(services(&shape.replace("HIDDEN", "secret")), None, "{shape}");
        assert!(services(&shape.replace("HIDDEN", r#"x{service="other"}"#)).unwrap().contains("other"), "{shape}");
    }
}

#[tokio::test]
async fn a_result_says_what_changed_and_can_be_cited() {
    let site = Site::start().await;
    let id = site.open().await;
    site.outside.world().series = vec![
        (json!({"service": "checkout", "code": "200"}), 40.0, 40.0),
        (json!({"service": "checkout", "code": "500"}), 0.0, 12.5),
    ];
    let found = ask(&site.agent, &id, " sum by (code)\n(rate(requests_total[1m])) ").await.ok()["evidence"].take();
    let lines: Vec<_> = found["untrusted"].as_str().unwrap().lines().collect();
    assert!(lines[0].starts_with("sum by (code) (rate(requests_total[1m])), over the 60 minutes up to "), "{lines:?}");
    assert!(lines[0].ends_with(" in steps of 30 seconds:"), "{lines:?}");
    assert_eq!(lines[1], "All have service=checkout.");
    assert!(
        lines[2].starts_with("code=500: rose from 0 to 12.5 at ") && lines[2].ends_with("; last 12.5"),
        "{lines:?}"
    );
    assert_eq!((lines[3], &found["source"]), ("code=200: steady at 40; last 40", &json!("telemetry")));

    let claim = json!({
        "epoch": 1, "statement": "Errors rose.", "claim_type": "observation", "confidence": "confirmed",
        "falsifying_test": "The rate of errors is zero.", "evidence": [found["id"]],
    });
    site.agent.call(&id, "record_hypothesis", claim).await.ok();
}

#[tokio::test]
async fn a_query_beyond_the_bounds_is_refused_before_it_is_sent() {
    let site = Site::start().await;
    let id = site.open().await;
    let refusals = [
        ("rate(x[5m]".to_owned(), "is not valid PromQL"),
        ("x[5m]".into(), "gives a range of samples"),
        ("x @ 1000".into(), "may not use @"),
        ("rate(x[9d])".into(), "over 8 days"),
        ("max_over_time(rate(x[5d] offset 2d)[2d:1h])".into(), "over 8 days"),
        (format!("{}x{}", "(".repeat(900), ")".repeat(900)), "more than 300 brackets"),
        ("x".repeat(2_001), "promql"),
        ("up offset 1e20".into(), "out of range"),
        (r#"label_replace(vector(1), "db", "down", "", "")"#.into(), "selects no series"),
        (r#"db_info{password=~"a.*"}"#.into(), "named like a credential"),
        (r#"label_replace(db_info, "x", "$1", "password", "(.*)")"#.into(), "named like a credential"),
        (r#"label_join(db_info, "x", "", "host", ("api_key"))"#.into(), "named like a credential"),
        (r#"label_replace(db_info, "x", "$1", "dsn", ".*:(.*)@.*")"#.into(), "a part of a label"),
    ];
    for (promql, reason) in refusals {
        let refused = ask(&site.agent, &id, &promql).await;
        assert_eq!(refused.refusal(), (400, "INVALID_ARGUMENTS"), "{promql}");
        assert!(refused.message().contains(reason), "{}", refused.message());
    }
    for arguments in [json!({}), json!({"promql": "up", "query": "latency"})] {
        assert!(site.agent.call(&id, "query_telemetry", arguments).await.message().starts_with("Give either"));
    }
    assert_eq!(site.outside.world().queries, 0);

    // The deepest that is allowed must not overflow the stack.
    for deep in [format!("{}x{}", "(".repeat(300), ")".repeat(300)), ["x"; 301].join("+"), ["x"; 301].join("^")] {
        assert_ne!(ask(&site.agent, &id, &deep).await.status, 400);
    }
}

#[tokio::test]
async fn a_token_limited_to_a_service_reads_no_others_series() {
    let site = Site::start().await;
    let id = site.open().await;
    site.outside.world().series = vec![(json!({}), 1.0, 2.0)];
    let limited = limited_to(&site, "checkout").await;
    for promql in ["up", r#"up{service="payroll"}"#, r#"up{service=~"checkout|payroll"}"#] {
        assert_eq!(ask(&limited, &id, promql).await.refusal(), (403, "ROLE_FORBIDDEN"), "{promql}");
    }
    let listed = limited.call(&id, "list_metrics", json!({"service": "payroll"})).await;
    assert_eq!((listed.refusal(), site.outside.world().queries), ((403, "ROLE_FORBIDDEN"), 0));

    // Nor does it get them from what a wider agent collected.
    for promql in ["up", r#"up{service="payroll"}"#, r#"up{service="checkout"}"#] {
        ask(&site.agent, &id, promql).await.ok();
    }
    let shown = evidence(&limited, &id).await;
    assert_eq!((evidence(&site.agent, &id).await.len(), shown.len()), (3, 1));
    assert!(shown[0]["untrusted"].as_str().unwrap().starts_with(r#"up{service="checkout"}"#));
    ask(&limited, &id, r#"rate(errors_total{job="checkout"}[1m])"#).await.ok();
}

#[tokio::test]
async fn once_there_are_two_tenants_each_reads_only_what_the_settings_give_it() {
    let site = Site::start_with(|settings, _| {
        let services = Watched::Listed(BTreeSet::from(["checkout".into()]));
        settings.tenants.insert("neighbour".into(), Tenant { services: Some(services), hosts: Vec::new() });
    })
    .await;
    site.outside.world().series = vec![(json!({}), 1.0, 2.0)];
    let id = site.open().await;
    ask(&site.agent, &id, "up").await.ok();

    let neighbour = site.neighbour().await;
    let refused = ask(&site.agent, &id, r#"up{service="checkout"}"#).await;
    assert_eq!(refused.message(), "The settings give this tenant no services to read. Use a named query.");
    assert!(!site.offers(&id, "list_metrics").await && !site.offers(&id, "rank_suspects").await);
    site.agent.call(&id, "query_telemetry", json!({"query": "latency"})).await.ok();

    let theirs = neighbour.open().await;
    ask(&neighbour.agent, &theirs, r#"up{service="checkout"}"#).await.ok();
    assert_eq!(ask(&neighbour.agent, &theirs, r#"up{service="payroll"}"#).await.refusal(), (403, "ROLE_FORBIDDEN"));
    let widened = limited_to(&neighbour, "payroll").await;
    let payroll = neighbour.open_with(&support::alert("payroll", "Late")).await;
    assert_eq!(ask(&widened, &payroll, r#"up{service="payroll"}"#).await.refusal(), (403, "ROLE_FORBIDDEN"));
}
