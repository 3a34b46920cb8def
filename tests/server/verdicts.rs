//! A fix is never called recovered when it is not, and a good fix is not failed by a slow or odd outside system.

use authority::State;
use countersign::settings::{Secret, SigV4};
use hmac::{Hmac, KeyInit, Mac};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::support::{CATALOG, DAY, MINUTE, Metrics, Site, alert, firing, resolved};

async fn room(site: &Site, id: &str) -> String {
    site.operator.get(&format!("/incidents/{id}")).await.text()
}

/// An incident that only its alert can judge, with a fix that has just run. Gives the alert's labels and start too.
async fn acted_with_no_check(site: &Site, name: &str) -> (String, Value, String) {
    let (labels, began) = (alert("checkout", name), site.now());
    site.send(&[firing(&labels, &began)]).await;
    let id = site.incidents("checkout").await[0]["id"].as_str().unwrap().to_owned();
    site.approve(&id, json!({})).await;
    site.reach(&id, State::Observing).await;
    (id, labels, began)
}

fn lost(labels: &Value, began: &str, now: &str, reason: &str) -> Value {
    let mut alert = resolved(labels, began, now);
    alert["annotations"] = json!({"grafana_state_reason": reason});
    alert
}

#[tokio::test]
async fn an_alert_that_grafana_has_lost_sight_of_is_no_recovery() {
    let site = Site::start().await;
    for reason in ["MissingSeries", "Paused", "RuleDeleted", "Updated", "Error", "NoData"] {
        let (id, labels, began) = acted_with_no_check(&site, reason).await;
        let body = json!({"alerts": [lost(&labels, &began, &site.now(), reason)]});
        site.intake.post("/api/v1/intake/grafana", &body).await.ok();
        assert_eq!(site.assess(&id).await.0, "inconclusive", "{reason}");
        assert!(room(&site, &id).await.contains(&format!("gives the reason “<bdi>{reason}</bdi>”")));
    }
}

#[tokio::test]
async fn a_fix_by_hand_is_not_proved_by_a_series_that_went_missing() {
    let site = Site::start().await;
    site.apply_catalog("services:\n  r12:\n    recovery: { settle: 8s, window: 4s, step: 1s }\n").await;
    let labels =
        json!({"alertname": "Errors high", "service": "r12", "grafana_folder": "Shop", "severity": "critical"});
    let began = site.now();
    let send = async |alert: Value| site.intake.post("/api/v1/intake/grafana", &json!({"alerts": [alert]})).await.ok();
    send(firing(&labels, &began)).await;
    let id = site.incidents("r12").await[0]["id"].as_str().unwrap().to_owned();
    site.approve(&id, json!({"action": "manual_steps", "params": {"steps": "Restart it."}})).await;
    site.operator.command(&id, "attest", &[]).await.ok();
    send(lost(&labels, &began, &site.now(), "MissingSeries")).await;
    assert_eq!(site.assess(&id).await.0, "inconclusive");
}

#[tokio::test]
async fn grafana_loses_sight_in_pagerdutys_format_too() {
    let site = Site::start().await;
    let listed = |annotations: &str| {
        format!(
            "\nValue: B=1\nLabels:\n - alertname = Queue\n - service = checkout\nAnnotations:\n{annotations}Source: x\n"
        )
    };
    let blind = listed(" - description = Two\nlines\n - grafana_state_reason = Paused\n");
    for (key, resolved, expected) in [("a", listed(""), "recovered"), ("b", listed("") + &blind, "inconclusive")] {
        let send = async |action: &str, details: Value| {
            let payload = json!({"summary": key, "component": "checkout", "class": key, "custom_details": details});
            let event =
                json!({"routing_key": site.intake.token, "event_action": action, "dedup_key": key, "payload": payload});
            site.intake.post("/v2/enqueue", &event).await.ok();
        };
        send("trigger", json!({"firing": listed("")})).await;
        let id = site.incidents("checkout").await[0]["id"].as_str().unwrap().to_owned();
        site.approve(&id, json!({})).await;
        site.reach(&id, State::Observing).await;
        send("resolve", json!({"firing": "", "resolved": resolved})).await;
        assert_eq!(site.assess(&id).await.0, expected);
    }
}

#[tokio::test]
async fn an_incident_whose_alert_was_lost_stays_open_until_it_really_resolves() {
    let site = Site::start().await;
    let (labels, began) = (alert("checkout", "Blind"), site.now());
    site.send(&[firing(&labels, &began), lost(&labels, &began, &began, "MissingSeries")]).await;
    let id = site.incidents("checkout").await[0]["id"].as_str().unwrap().to_owned();
    site.wait(30 * MINUTE).await;
    assert_eq!(site.state(&id).await, "INVESTIGATING");

    site.send(&[firing(&labels, &began)]).await;
    assert!(!room(&site, &id).await.contains("lost-sight"));
    site.send(&[resolved(&labels, &began, &site.now())]).await;
    site.wait(30 * MINUTE).await;
    assert_eq!(site.state(&id).await, "CLOSED");
}

async fn attest(site: &Site, id: &str, minutes: &str) -> crate::support::Reply {
    site.operator.command(id, "attest-fix", &[("steps", "Rolled back."), ("minutes", minutes)]).await
}

#[tokio::test]
async fn an_attested_fix_must_lie_within_its_fault() {
    let site = Site::start().await;
    let (labels, began) = (alert("checkout", "HighLatency"), site.now());
    let id = site.open().await;
    site.operator.ask(&id, "claim", &[]).await.ok();
    site.wait(10 * MINUTE).await;
    assert_eq!(attest(&site, &id, "11").await.refusal(), (400, "INVALID_ARGUMENTS"));

    site.send(&[resolved(&labels, &began, &site.now())]).await;
    site.wait(10 * MINUTE).await;
    assert_eq!(attest(&site, &id, "5").await.refusal(), (400, "INVALID_ARGUMENTS"));
    attest(&site, &id, "15").await.ok();
}

#[tokio::test]
async fn a_lull_in_a_fault_does_not_pass_for_its_end() {
    let site = Site::start().await;
    let (id, opened) = (site.open().await, site.workflow.clock.now());
    site.outside.world().healthy_since = Some(opened + 6 * MINUTE);
    site.outside.world().relapse = Some(opened + 20 * MINUTE);
    site.wait(60 * MINUTE).await;
    attest(&site, &id, "55").await.ok();
    assert_eq!(site.assess(&id).await.0, "not_recovered");

    site.wait(2 * DAY).await;
    assert_eq!(attest(&site, &id, "2880").await.refusal(), (400, "INVALID_ARGUMENTS"));
}

#[tokio::test]
async fn checks_that_pass_while_an_alert_fires_say_so_to_everyone() {
    const CAVEAT: &str = "The checks passed while an alert of this incident was still firing.";
    let site = Site::start().await;
    for is_resolved in [false, true] {
        let (labels, began) = (crate::support::alert_in(&is_resolved.to_string()), site.now());
        let id = site.open_with(&labels).await;
        site.approve(&id, json!({})).await;
        if is_resolved {
            site.send(&[resolved(&labels, &began, &site.now())]).await;
        }
        let (verdict, memory) = site.assess(&id).await;
        let for_reviewer = site.reviewer.get(&format!("/review/{memory}")).await.text();
        site.reviewer.rule(&memory, "certified", &[]).await.ok();
        let for_agent = site.agent.call(&id, "inspect_incident", json!({"section": "attempts"})).await.text();
        let told = [room(&site, &id).await, for_reviewer, for_agent, site.receipt(&id).await.story.concat()];
        assert_eq!((verdict.as_str(), told.map(|text| text.contains(CAVEAT))), ("recovered", [!is_resolved; 4]));
    }
}

#[tokio::test]
async fn a_resolution_that_arrives_five_minutes_late_is_judged_by_when_it_happened() {
    let site = Site::start().await;
    let (id, labels, began) = acted_with_no_check(&site, "Late").await;
    site.wait(MINUTE / 2).await;
    let ended = site.now();
    site.wait(5 * MINUTE).await;
    assert_eq!(site.state(&id).await, "OBSERVING_POSTCHECK");
    site.send(&[resolved(&labels, &began, &ended)]).await;
    assert_eq!(site.assess(&id).await.0, "recovered");
}

#[tokio::test]
async fn an_alert_that_is_repeated_during_the_window_fails_the_fix_on_time() {
    let site = Site::start().await;
    let (id, labels, began) = acted_with_no_check(&site, "Stubborn").await;
    site.wait(2 * MINUTE).await;
    site.send(&[firing(&labels, &began)]).await;
    site.wait(MINUTE).await;
    assert_eq!(site.inspect(&id).await["verdict"], "not_recovered");
}

#[tokio::test]
async fn series_from_several_environments_are_no_basis_for_a_verdict() {
    let site = Site::start().await;
    site.apply_catalog(&CATALOG.replace(r#"latency{service="{{service}}"}"#, "max(latency{ {{scope}} })")).await;
    let two = |label: &str| vec![json!({label: "staging"}), json!({label: "production"})];
    let cases = [
        (two("env"), "inconclusive"),
        (two("environment"), "inconclusive"),
        (two("exported_env"), "inconclusive"),
        (vec![json!({"env": "staging"}), json!({"deployment_environment": "production"})], "inconclusive"),
        (two("cluster"), "inconclusive"),
        (vec![json!({"env": "production", "pod": "a"}), json!({"env": "production", "pod": "b"})], "recovered"),
    ];
    for (selected, expected) in cases {
        site.outside.world().selected = selected;
        let id = site.open().await;
        site.approve(&id, json!({})).await;
        assert_eq!(site.assess(&id).await.0, expected);
        assert!(expected == "recovered" || room(&site, &id).await.contains("more than one environment"));
    }
}

#[tokio::test]
async fn an_incident_that_nothing_can_judge_says_so_first_and_can_still_end_well() {
    let site = Site::start().await;
    let fields = [("title", "Odd"), ("service", "checkout"), ("severity", "error")];
    let next = site.operator.order("/incidents", &fields).await.ok()["next"].take();
    let id = next.as_str().unwrap().rsplit('/').next().unwrap();
    assert!(site.propose(id, json!({})).await.ok()["warning"].as_str().unwrap().contains("no check and no alert"));
    assert!(room(&site, id).await.contains("Nothing can judge a fix here"));

    let approved_at = site.workflow.clock.now();
    site.operator.command(id, "approve", &[]).await.ok();
    site.reach(id, State::PostcheckReady).await;
    assert!(site.workflow.clock.now().since(approved_at) < MINUTE);
    assert!(room(&site, id).await.contains("It is fixed: close the incident"));
    site.operator.command(id, "close", &[("reason", "Seen to be fixed.")]).await.ok();
    assert_eq!(site.receipt(id).await.state.unwrap(), State::Closed);
}

async fn verdict_behind(metrics: impl FnOnce(&Site) -> Metrics) -> String {
    let site = Site::start().await;
    let id = site.open().await;
    site.outside.world().metrics = metrics(&site);
    site.approve(&id, json!({})).await;
    site.assess(&id).await.0
}

#[tokio::test]
async fn a_good_fix_recovers_behind_a_source_that_aligns_steps_gives_advice_or_is_strict() {
    for metrics in [Metrics::Aligns, Metrics::Advises, Metrics::Strict] {
        // Twenty seconds into a step of thirty, an aligned sample is nearer to the wrong moment than to the right one.
        let late_in_a_step = |site: &Site| {
            let now = site.workflow.clock.now().millis();
            site.workflow.clock.set(authority::Timestamp::from_millis(now / 30_000 * 30_000 + 50_000));
            metrics
        };
        assert_eq!(verdict_behind(late_in_a_step).await, "recovered");
    }
}

#[tokio::test]
async fn a_sample_that_is_repeated_from_before_the_action_is_missing() {
    assert_eq!(verdict_behind(|site| Metrics::DeadSince(site.workflow.clock.now())).await, "inconclusive");
}

#[tokio::test]
async fn an_error_that_is_an_object_is_passed_on_in_words() {
    let site = Site::start().await;
    site.apply_catalog(&CATALOG.replace("latency{", "broken{")).await;
    site.outside.world().metrics = Metrics::Strict;
    let reply = site.agent.call(&site.open().await, "query_telemetry", json!({"query": "latency"})).await;
    assert!(reply.text().contains("400 Bad Request: Cannot bind query parameter"), "{}", reply.text());
}

#[tokio::test]
async fn a_query_is_signed_as_amazon_checks_it() {
    let site = Site::start_with(|settings, _| {
        let file = settings.data_dir.join("aws.secret");
        std::fs::write(&file, "not-a-real-key").unwrap();
        let (access_key_id, secret_access_key) = (Some("TESTKEY".into()), Some(Secret::File(file)));
        settings.prometheus.as_mut().unwrap().sigv4 =
            Some(SigV4 { region: "eu-west-1".into(), access_key_id, secret_access_key });
    })
    .await;
    site.agent.call(&site.open().await, "query_telemetry", json!({"query": "latency"})).await.ok();

    let (headers, body) = site.outside.world().last_query.clone();
    let header = |name: &str| headers[name].to_str().unwrap();
    let hash = |text: &str| hex::encode(Sha256::digest(text));
    let signed = ["content-type", "host", "x-amz-date"];
    let lines: String = signed.iter().map(|name| format!("{name}:{}\n", header(name))).collect();
    let request = format!("POST\n/api/v1/query_range\n\n{lines}\n{}\n{}", signed.join(";"), hash(&body));
    let scope = format!("{}/eu-west-1/aps/aws4_request", &header("x-amz-date")[..8]);
    let to_sign = format!("AWS4-HMAC-SHA256\n{}\n{scope}\n{}", header("x-amz-date"), hash(&request));
    let mac = |key: Vec<u8>, text: &str| {
        Hmac::<Sha256>::new_from_slice(&key).unwrap().chain_update(text).finalize().into_bytes().to_vec()
    };
    let signature = scope.split('/').chain([to_sign.as_str()]).fold(b"AWS4not-a-real-key".to_vec(), mac);
    let expected = format!(
        "AWS4-HMAC-SHA256 Credential=TESTKEY/{scope}, SignedHeaders={}, Signature={}",
        signed.join(";"),
        hex::encode(signature)
    );
    assert_eq!(header("authorization"), expected);
}
