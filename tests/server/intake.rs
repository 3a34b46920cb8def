//! Alerts as senders really deliver them: twice, late, out of order, huge and half broken.

use countersign::settings::Secret;
use futures_util::future::join_all;
use hmac::{Hmac, KeyInit, Mac};
use reqwest::Method;
use serde_json::{Value, json};

use crate::support::{Caller, DAY, MINUTE, Site, alert, firing, resolved};

const ROUTE: &str = "/api/v1/intake/alertmanager";
const TIMES: [&str; 4] =
    ["2026-03-02T10:00:00Z", "2026-03-02T10:07:00Z", "2026-03-02T10:10:00Z", "2026-03-02T10:15:00Z"];

/// The severity and number of firing alerts of each of the service's incidents, in order.
async fn outline(site: &Site, service: &str) -> Vec<(String, u64)> {
    let outline =
        |incident: &Value| (incident["severity"].as_str().unwrap().into(), incident["firing_alerts"].as_u64().unwrap());
    let mut all: Vec<_> = site.incidents(service).await.iter().map(outline).collect();
    all.sort();
    all
}

async fn enqueue(site: &Site, mut event: Value) -> crate::support::Reply {
    event["routing_key"] = json!(site.intake.token);
    Caller::anonymous(&site.app).post("/v2/enqueue", &event).await
}

/// Sends each case's steps, and checks the incidents that its service then has. Gives the number of cases.
async fn replay(cases: &str) -> usize {
    let site = Site::start().await;
    let cases = cases
        .replace("INTAKE_TOKEN_2", &site.intake_token("another").await)
        .replace("INTAKE_TOKEN", site.intake.token.as_ref().unwrap());
    for case in cases.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()) {
        let (name, service) = (&case["name"], case["service"].as_str().unwrap());
        for step in case["steps"].as_array().unwrap() {
            site.intake.post(step["route"].as_str().unwrap(), &step["body"]).await.ok();
        }
        let mut expected: Vec<(String, u64)> = case["incidents"]
            .as_array()
            .unwrap()
            .iter()
            .map(|one| serde_json::from_value(json!([one["severity"], one["firing_alerts"]])).unwrap())
            .collect();
        expected.sort();
        assert_eq!(outline(&site, service).await, expected, "{name}");

        let mut shown = String::new();
        for incident in site.incidents(service).await {
            assert_ne!(incident["title"], case["title_is_not"], "{name}");
            let id = incident["id"].as_str().unwrap();
            shown += &format!("{}{}", site.inspect(id).await, site.alerts(id).await);
        }
        for (list, is_shown) in [("shown", true), ("hidden", false)] {
            for text in case[list].as_array().into_iter().flatten() {
                assert_eq!(shown.contains(text.as_str().unwrap()), is_shown, "{name}: {text} in {shown}");
            }
        }
    }
    cases.lines().count()
}

#[tokio::test]
async fn each_recorded_sequence_gives_its_incidents() {
    assert_eq!(replay(include_str!("intake-cases.jsonl")).await, 13);
}

#[tokio::test]
async fn each_reported_fault_gives_its_incidents_and_shows_what_a_responder_needs() {
    assert_eq!(replay(include_str!("intake-reported.jsonl")).await, 22);
}

#[tokio::test]
async fn in_whatever_order_notices_arrive_the_newest_firing_decides() {
    let site = Site::start().await;
    let submission = [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]];
    for (number, order) in submission.iter().enumerate() {
        for (batched, service) in [(false, format!("apart{number}")), (true, format!("together{number}"))] {
            let labels = alert(&service, "HighLatency");
            let notices = [firing(&labels, TIMES[0]), resolved(&labels, TIMES[0], TIMES[1]), firing(&labels, TIMES[2])];
            for batch in order.map(|position| notices[position].clone()).chunks(if batched { 3 } else { 1 }) {
                site.send(batch).await;
            }
            assert_eq!(outline(&site, &service).await, [("critical".into(), 1)], "{order:?}");
            site.send(&[resolved(&labels, TIMES[2], TIMES[3])]).await;
            site.send(&notices).await;
            assert_eq!(outline(&site, &service).await, [("critical".into(), 0)], "{order:?}");
        }
    }
}

#[tokio::test]
async fn a_resolution_that_overtakes_its_firing_opens_nothing_but_a_much_later_firing_does() {
    let site = Site::start().await;
    let labels = alert("checkout", "HighLatency");
    site.send(&[resolved(&labels, TIMES[0], TIMES[1])]).await;
    site.send(&[firing(&labels, TIMES[0])]).await;
    assert_eq!(outline(&site, "checkout").await, []);
    site.wait(60 * MINUTE).await;
    site.send(&[firing(&labels, TIMES[0])]).await;
    assert_eq!(outline(&site, "checkout").await, [("critical".into(), 1)]);
}

#[tokio::test]
async fn after_closing_a_new_firing_opens_a_recurrence() {
    let site = Site::start().await;
    let labels = alert("checkout", "HighLatency");
    site.send(&[firing(&labels, TIMES[0])]).await;
    let first = site.incidents("checkout").await[0]["id"].as_str().unwrap().to_owned();
    site.close_and_list_events(&first).await;

    let second = site.open().await;
    assert!(
        site.operator
            .get(&format!("/incidents/{second}"))
            .await
            .text()
            .contains(&format!("href=\"/incidents/{first}\">Last time"))
    );
}

#[tokio::test]
async fn simultaneous_deliveries_open_one_incident_with_its_worst_severity() {
    let site = Site::start().await;
    let host = |number: usize| {
        let severity = ["Info", "WARN", "Major", "nonsense"][number % 4];
        firing(
            &json!({"alertname": "HighLatency", "app": "checkout", "instance": number, "severity": severity}),
            TIMES[0],
        )
    };
    join_all((0..24).map(async |number| site.send(&[host(number % 8)]).await)).await;
    assert_eq!(outline(&site, "checkout").await, [("error".into(), 8)]);
}

#[tokio::test]
async fn one_unreadable_alert_does_not_sink_its_group() {
    let site = Site::start().await;
    let odd = json!({
        "labels": {"alertname": "Odd\u{0}", "service": "checkout", "n": 7, "x": null}, "annotations": null,
        "startsAt": "yesterday",
    });
    let answer = site
        .send(&[json!(null), json!({"labels": "none"}), odd, firing(&alert("checkout", "HighLatency"), TIMES[0])])
        .await;
    assert_eq!(answer, json!({"received": 2, "unreadable": 2}));
    assert_eq!(outline(&site, "checkout").await, [("critical".into(), 1), ("warning".into(), 1)]);

    assert!(
        site.intake
            .post(ROUTE, &json!({"ruleName": "legacy", "state": "alerting"}))
            .await
            .message()
            .contains("unified alerting")
    );
    assert_eq!(
        site.intake.send(site.intake.request(Method::POST, ROUTE).body("{")).await.refusal(),
        (400, "MALFORMED_JSON")
    );
}

#[tokio::test]
async fn a_group_of_up_to_16_megabytes_is_taken() {
    let site = Site::start().await;
    let host = |number: usize| {
        json!({
            "labels": {"alertname": "Down", "service": "fleet", "instance": number},
            "annotations": {"description": "x".repeat(8_000)},
        })
    };
    let group: Vec<_> = (0..2_100).map(host).collect();
    assert_eq!(site.intake.post(ROUTE, &json!({"alerts": group})).await.refusal(), (413, "TOO_LARGE"));
    site.send(&group[..2_000]).await;
    assert_eq!(outline(&site, "fleet").await, [("warning".into(), 2_000)]);
}

#[tokio::test]
async fn overload_is_a_503_and_leaves_room_for_people() {
    let site = Site::start().await;
    let (id, blocker) = (site.open().await, site.sql_as_owner().await);
    blocker.batch_execute("begin; lock table mutes").await.unwrap();
    let (group, mut sent) =
        (json!({"alerts": [firing(&alert("billing", "Down"), TIMES[0])]}), tokio::task::JoinSet::new());
    let send = || {
        let (intake, group) = (site.intake.clone(), group.clone());
        async move { intake.post(ROUTE, &group).await }
    };
    for _ in 0..20 {
        sent.spawn(send());
    }
    let shed = sent.join_next().await.unwrap().unwrap();
    assert_eq!((shed.refusal(), &shed.json["error"]["retryable"]), ((503, "UNAVAILABLE"), &json!(true)));
    // Each sender that is shed tries again, so the overload lasts as long as the approval takes.
    let overload = async {
        loop {
            sent.spawn(send());
            sent.join_next().await.unwrap().unwrap();
        }
    };
    tokio::select! {
        () = site.approve(&id, json!({})) => {}
        () = overload => {}
    }

    blocker.batch_execute("rollback").await.unwrap();
    assert!(sent.join_all().await.iter().any(|reply| reply.status == 200));
}

#[tokio::test]
async fn pagerduty_keys_identify_alerts_and_a_trigger_after_a_resolve_is_new() {
    let site = Site::start().await;
    let payload = json!({"summary": "Replication is behind", "source": "db-1", "severity": "critical"});
    let made_up = enqueue(&site, json!({"event_action": "trigger", "payload": payload})).await;
    assert_eq!((made_up.status, &made_up.json["status"]), (202, &json!("success")));
    let key = &made_up.json["dedup_key"];

    for (action, firing) in [("trigger", 1), ("acknowledge", 1), ("resolve", 0), ("resolve", 0), ("trigger", 1)] {
        enqueue(
            &site,
            json!({"event_action": action, "dedup_key": key, "payload": (action == "trigger").then_some(&payload)}),
        )
        .await
        .ok();
        assert_eq!(outline(&site, "db-1").await, [("critical".into(), firing)], "{action}");
    }
    assert!(enqueue(&site, json!({"event_action": "resolve"})).await.message().contains("dedup_key"));
    assert!(
        enqueue(&site, json!({"event_action": "trigger", "payload": {}})).await.message().contains("payload.summary")
    );
}

#[tokio::test]
async fn a_change_to_a_dependency_shows_in_the_room() {
    let site = Site::start().await;
    let change = |service: &str| {
        json!({
            "routing_key": site.intake.token,
            "payload": {"summary": format!("Deployed {service} <b>"), "source": service},
            "links": [{"href": "javascript:alert(1)"}],
        })
    };
    for service in ["inventory", "billing"] {
        assert_eq!(site.intake.post("/v2/change/enqueue", &change(service)).await.status, 202);
    }
    let room = site.operator.get(&format!("/incidents/{}", site.open().await)).await.text();
    assert!(
        room.contains("Deployed inventory &#60;b&#62;")
            && !room.contains("Deployed billing")
            && !room.contains("javascript:")
    );
}

#[tokio::test]
async fn grafanas_signature_is_required_once_a_secret_is_set() {
    let site = Site::start_with(|settings, _| {
        std::fs::write(settings.data_dir.join("grafana"), "shared\n").unwrap();
        settings.intake.grafana_secret = Some(Secret::File(settings.data_dir.join("grafana")));
        settings.intake.grafana_timestamp_header = Some("X-Sent".into());
    })
    .await;
    let body = json!({"alerts": [firing(&alert("checkout", "HighLatency"), TIMES[0])]}).to_string();
    let send = async |secret: &str, age: i64| {
        let sent = site.workflow.clock.now().millis() / 1_000 - age;
        let mac =
            Hmac::<sha2::Sha256>::new_from_slice(secret.as_bytes()).unwrap().chain_update(format!("{sent}:{body}"));
        let request = Caller::anonymous(&site.app)
            .request(Method::POST, "/api/v1/intake/grafana")
            .basic_auth("grafana", site.intake.token.as_ref());
        site.intake
            .send(
                request
                    .header("X-Sent", sent)
                    .header("X-Grafana-Alerting-Signature", hex::encode(mac.finalize().into_bytes()))
                    .body(body.clone()),
            )
            .await
            .status
    };
    assert_eq!([send("guess", 0).await, send("shared", 600).await, send("shared", 0).await], [401, 401, 200]);
}

#[tokio::test]
async fn the_list_pages_by_cursor() {
    let site = Site::start().await;
    site.send(
        &(0..5).map(|number| firing(&alert("checkout", &format!("Alert{number}")), TIMES[0])).collect::<Vec<_>>(),
    )
    .await;
    let (mut path, mut pages) = ("/api/v1/incidents?limit=2".to_owned(), Vec::new());
    loop {
        let page = site.agent.get(&path).await.ok();
        pages.push(
            page["incidents"]
                .as_array()
                .unwrap()
                .iter()
                .map(|incident| incident["alert"].as_str().unwrap())
                .collect::<Vec<_>>()
                .join(" "),
        );
        let Some(next) = page["next"].as_str() else { break };
        path = format!("/api/v1/incidents?limit=2&cursor={next}");
    }
    assert_eq!(pages, ["Alert4 Alert3", "Alert2 Alert1", "Alert0"]);
}

#[tokio::test]
async fn a_keyed_alert_can_worsen_and_is_heard_again_after_its_incident_is_closed() {
    let site = Site::start().await;
    let trigger = async |severity| {
        let payload = json!({"summary": "Disk is full", "source": "db-1", "severity": severity});
        enqueue(&site, json!({"event_action": "trigger", "dedup_key": "k", "payload": payload})).await.ok()
    };
    trigger("warning").await;
    trigger("critical").await;
    assert_eq!(outline(&site, "db-1").await, [("critical".into(), 1)]);
    site.close_and_list_events(site.incidents("db-1").await[0]["id"].as_str().unwrap()).await;
    trigger("error").await;
    assert_eq!(outline(&site, "db-1").await, [("critical".into(), 0), ("error".into(), 1)]);
}

#[tokio::test]
async fn a_resolution_is_matched_to_its_firing_when_either_lacks_a_start() {
    let site = Site::start().await;
    let (late, timeless) = (alert("late", "Down"), alert("timeless", "Down"));
    site.send(&[firing(&late, TIMES[2]), json!({"labels": timeless})]).await;
    site.send(&[
        json!({"status": "resolved", "labels": late, "endsAt": TIMES[1]}),
        resolved(&timeless, TIMES[0], TIMES[1]),
    ])
    .await;
    assert_eq!([outline(&site, "late").await[0].1, outline(&site, "timeless").await[0].1], [1, 0]);
}

#[tokio::test]
async fn an_agent_is_told_that_it_may_do_nothing_only_once_every_alert_has_cleared() {
    let (site, labels) = (Site::start().await, alert("checkout", "Down"));
    site.send(&[firing(&labels, TIMES[0])]).await;
    let id = site.incidents("checkout").await[0]["id"].as_str().unwrap().to_owned();
    let may_do_nothing = async || site.inspect(&id).await["next"].as_str().unwrap().contains("propose nothing");
    assert!(!may_do_nothing().await);
    site.send(&[resolved(&labels, TIMES[0], TIMES[1])]).await;
    assert!(may_do_nothing().await);
}

#[tokio::test]
async fn exporters_and_severities_are_known_by_their_common_spellings() {
    let site = Site::start().await;
    let jobs = ["Node_Exporter", "node", "monitoring/redis-exporter", "kube-prometheus-stack-kubelet", "edge-node"];
    site.send(
        &jobs.map(|job| json!({"labels": {"alertname": "Down", "job": job, "namespace": "shop", "severity": "SEV-1"}})),
    )
    .await;
    assert_eq!(
        [outline(&site, "shop").await, outline(&site, "edge-node").await],
        [[("critical".into(), 4)], [("critical".into(), 1)]]
    );
}

#[tokio::test]
async fn a_broken_character_or_number_loses_no_alert() {
    let site = Site::start().await;
    let body = [br#"{"alerts": [{"labels": {"job": "odd"}, "values": {"A": 1e999}, "annotations": {"summary": "\ud83d\ude00 \\ud83d cut \ud83d "#.as_slice(), b"\xe9\"}}]}"];
    site.intake.send(site.intake.request(Method::POST, ROUTE).body(body.concat())).await.ok();
    assert_eq!(site.incidents("odd").await[0]["title"], "😀 \\ud83d cut \u{fffd} \u{fffd}");
}

#[tokio::test]
async fn a_group_of_many_signatures_is_stored_whole() {
    let site = Site::start().await;
    site.send(
        &(0..420)
            .map(|number| json!({"labels": {"job": format!("s{}", number % 210), "instance": number}}))
            .collect::<Vec<_>>(),
    )
    .await;
    let counts =
        site.sql().await.query_one("select count(distinct incident), count(*) from alerts", &[]).await.unwrap();
    assert_eq!((counts.get::<_, i64>(0), counts.get::<_, i64>(1)), (210, 420));
}

#[tokio::test]
async fn alerts_that_fire_are_listed_before_older_ones_that_have_gone_stale() {
    let site = Site::start().await;
    for (pod, quiet_for) in [("old", DAY), ("new", MINUTE)] {
        let mut labels = alert("checkout", "HighLatency");
        labels["pod"] = pod.into();
        site.send(&[firing(&labels, &site.now())]).await;
        site.wait(quiet_for).await;
    }
    let id = site.incidents("checkout").await[0]["id"].as_str().unwrap().to_owned();
    let listed = site.agent.call(&id, "inspect_incident", json!({"section": "alerts"})).await.ok();
    assert_eq!([0, 1].map(|place| listed["alerts"][place]["status"].clone()), ["firing", "stale"]);
}
