//! What is recommended, and what counts as evidence, follows every ruling and the incident's own place and time.

use authority::Role;
use countersign::model::clock;
use serde_json::{Value, json};

use crate::support::{DAY, MINUTE, Site, Target, alert, alert_in, firing, resolved};

/// A certified fix, and a certified reuse of a certified reuse of it.
async fn fix_and_reuses(site: &Site) -> [String; 3] {
    let original = site.certify(json!({})).await;
    let reuse = site.certify(json!({"memory_id": original})).await;
    let further = site.certify(json!({"memory_id": reuse})).await;
    [original, reuse, further]
}

async fn recommended(site: &Site, id: &str) -> Option<Value> {
    let summary = site.inspect(id).await;
    summary["candidates"].as_array().unwrap().iter().find(|candidate| candidate["recommended"] == true).cloned()
}

async fn search(site: &Site, id: &str, query: &str) -> Vec<Value> {
    site.agent.call(id, "search_precedent", json!({"query": query})).await.ok()["hits"].as_array().unwrap().clone()
}

#[tokio::test]
async fn every_ruling_on_a_fix_holds_for_its_reuses() {
    for (ruling, shown) in [("expired", "Expired"), ("superseded", "Superseded"), ("revoked", "Revoked")] {
        let site = Site::start().await;
        let successor = site.import("runbook.md", "# Pool sizes\n\nResize the pool.").await;
        site.reviewer.rule(&successor, "certified", &[]).await.ok();
        let [original, _, further] = fix_and_reuses(&site).await;
        site.reviewer.rule(&original, ruling, &[("successor", &successor)]).await.ok();

        let id = site.open().await;
        assert_eq!(recommended(&site, &id).await, None, "{ruling}");
        assert!(!site.offers(&id, "recall_reviewed_memory").await);
        assert_eq!(search(&site, &id, "latency is high throttle").await, [] as [Value; 0]);
        let page = site.operator.get(&format!("/memory/{further}")).await.text();
        assert!(page.contains(&format!(">{shown}<")) && !page.contains(">Certified<"), "{ruling}");
        assert!(!site.operator.get("/memory?state=CERTIFIED").await.text().contains(&further));
    }
}

#[tokio::test]
async fn a_fixs_versions_and_expiry_bound_its_reuses_until_they_are_widened() {
    let site = Site::start().await;
    let [original, ..] = fix_and_reuses(&site).await;
    let id = site.open().await;
    let tomorrow = (site.workflow.clock.now() + DAY).to_string();
    for (limits, applies) in
        [([("versions", "4.1.x")], false), ([("versions", "4.x")], true), ([("expires", &tomorrow)], true)]
    {
        site.reviewer.rule(&original, "quarantined", &[]).await.ok();
        site.reviewer.rule(&original, "certified", &limits).await.ok();
        assert_eq!(recommended(&site, &id).await.is_some(), applies, "{limits:?}");
    }
    site.workflow.clock.advance(2 * DAY);
    assert_eq!(recommended(&site, &id).await, None);
}

#[tokio::test]
async fn every_certified_failure_warns_the_room_the_approver_and_the_agent() {
    let site = Site::start().await;
    site.certify(json!({})).await;
    site.outside.world().target = Target::Answers(200);
    for limit in [16, 20, 24, 28] {
        site.certify(json!({"params": {"limit": limit}})).await;
    }
    let id = site.open().await;
    let room = site.operator.get(&format!("/incidents/{id}")).await.text();
    let listed = site.agent.call(&id, "inspect_incident", json!({"section": "candidates"})).await.text();
    for limit in [16, 20, 24, 28] {
        assert!(room.contains(&format!("throttle (limit {limit})")), "{limit} is not in the room");
        assert!(listed.contains(&format!(r#"{{"limit":{limit}}}"#)), "{limit} is not told to the agent");
    }
    assert_eq!(site.inspect(&id).await["candidates"][0]["params"], json!({"limit": 28}));

    let hits = search(&site, &id, "latency is high throttle limit 16, the service recovered").await;
    assert!(hits.iter().all(|hit| hit["applicability"] == "partial"), "{hits:?}");
    assert!(hits.iter().any(|hit| hit["untrusted"]["differs"][0] == "this fix has since failed"), "{hits:?}");

    assert!(site.propose(&id, json!({"params": {"limit": 20}})).await.ok()["warning"].is_string());
    assert!(site.operator.get(&format!("/incidents/{id}")).await.text().contains("This very fix failed"));
}

#[tokio::test]
async fn certifying_again_keeps_an_expiry_unless_the_reviewer_ends_it() {
    let site = Site::start().await;
    let memory = site.import("runbook.md", "# Pool sizes\n\nResize the pool.").await;
    let (sql, began) = (site.sql().await, site.workflow.clock.now());
    let days_to_expiry = async || {
        let expiry = sql.query_one("select (rules ->> 'expires_at')::bigint from memories", &[]).await.unwrap();
        expiry.get::<_, Option<i64>>(0).map(|millis| ((millis - began.millis()) as f64 / 86_400_000.0).round())
    };
    site.reviewer.rule(&memory, "certified", &[("expires", &(began + 3 * DAY).to_string())]).await.ok();
    site.reviewer.rule(&memory, "quarantined", &[]).await.ok();
    site.reviewer.rule(&memory, "certified", &[("expires", "")]).await.ok();
    assert_eq!(days_to_expiry().await, Some(3.0));

    site.wait(4 * DAY).await;
    site.reviewer.order("/review", &[("memory", &format!("{memory}:5"))]).await.ok();
    assert_eq!(days_to_expiry().await, Some(7.0), "one that has run out is renewed for as long again");

    site.reviewer.rule(&memory, "quarantined", &[]).await.ok();
    site.reviewer.rule(&memory, "certified", &[("lasting", "on")]).await.ok();
    assert_eq!(days_to_expiry().await, None);
}

#[tokio::test]
async fn neither_a_failure_nor_its_own_reuse_succeeds_a_fix() {
    let site = Site::start().await;
    let [original, _, further] = fix_and_reuses(&site).await;
    site.outside.world().target = Target::Answers(200);
    let failure = site.certify(json!({"params": {"limit": 99}})).await;
    for successor in [failure, further] {
        let ruled = site.reviewer.rule(&original, "superseded", &[("successor", &successor)]).await;
        assert_eq!(ruled.refusal(), (400, "INVALID_ARGUMENTS"));
    }
}

/// Uploads it, and gives the newest memory.
async fn upload(site: &Site, name: &str, text: &str) -> String {
    site.operator.upload(&[(name, text.as_bytes())]).await.ok();
    let newest = "select id from memories order by (select max(seq) from events where position(id::bytea in object) > 0 \
                  and position('document_imported' in object) > 0) desc limit 1";
    site.sql().await.query_one(newest, &[]).await.unwrap().get(0)
}

async fn certified(site: &Site, among: &[&String]) -> Vec<bool> {
    let page = site.operator.get("/memory?state=CERTIFIED").await.text();
    among.iter().map(|id| page.contains(*id)).collect()
}

#[tokio::test]
async fn another_document_of_the_same_name_supersedes_nothing() {
    let site = Site::start().await;
    let texts = [
        "# Cache stampede\n\nEvery key expired at once.",
        "# Certificate ran out\n\nNobody renewed it.",
        "# Postmortem\n\nThe disk of the queue filled overnight.",
        "# Postmortem\n\nA vendor changed its rate limits without notice.",
        "# Certificate ran out\n\nNobody renewed it, since the reminder went to someone who had left.",
        "# Acme blameless postmortem\n\nThe pool of checkout ran dry.",
        "# Acme blameless postmortem\n\nA resolver answered slowly for an hour.",
    ];
    let mut ids = Vec::new();
    for text in texts {
        ids.push(upload(&site, "postmortem.md", text).await);
        site.reviewer.rule(ids.last().unwrap(), "certified", &[]).await.ok();
    }
    assert_eq!(certified(&site, &Vec::from_iter(&ids)).await, [true, false, true, true, true, true, true]);
    let again = site.operator.upload(&[("postmortem.md", texts[2].as_bytes())]).await.ok();
    assert_eq!(again["notice"], "0 documents imported for review, 1 unchanged.");
}

#[tokio::test]
async fn only_the_latest_edition_of_a_document_becomes_current() {
    let site = Site::start().await;
    let (first, edit) = ("# Failing over\n\nPromote the standby.", "# Failing over\n\nRestart the primary.");
    let one = upload(&site, "runbook.md", first).await;
    let two = upload(&site, "runbook.md", edit).await;
    site.reviewer.order("/review", &[("memory", &format!("{two}:1")), ("memory", &format!("{one}:1"))]).await.ok();
    assert_eq!(certified(&site, &[&one, &two]).await, [false, true]);

    let three = upload(&site, "runbook.md", "# Failing over\n\nA slip.").await;
    let four = upload(&site, "runbook.md", first).await;
    assert_eq!(site.reviewer.rule(&three, "certified", &[]).await.refusal(), (409, "CONFLICT"));
    site.reviewer.rule(&four, "certified", &[]).await.ok();
    assert_eq!(certified(&site, &[&one, &two, &three, &four]).await, [false, false, false, true]);
}

#[tokio::test]
async fn an_edition_is_superseded_even_if_its_importer_certifies_the_next() {
    let site = Site::start().await;
    let both = site.member("Both", &[Role::Operator, Role::Reviewer]).await;
    both.upload(&[("runbook.md", b"# Failing over\n\nPromote the standby.")]).await.ok();
    let one: String = site.sql().await.query_one("select id from memories", &[]).await.unwrap().get(0);
    site.reviewer.rule(&one, "certified", &[]).await.ok();
    let two = upload(&site, "runbook.md", "# Failing over\n\nRestart the primary.").await;
    both.signed_in_to("/review").await.rule(&two, "certified", &[]).await.ok();
    assert_eq!(certified(&site, &[&one, &two]).await, [false, true]);
}

async fn report_change(site: &Site, summary: &str, details: Value) {
    let payload = json!({"summary": summary, "custom_details": details});
    site.intake.post("/v2/change/enqueue", &json!({"routing_key": site.intake.token, "payload": payload})).await.ok();
}

#[tokio::test]
async fn a_change_elsewhere_is_no_evidence_here() {
    let site = Site::start().await;
    report_change(&site, "To staging", json!({"service": "checkout", "env": "staging"})).await;
    report_change(&site, "To production", json!({"service": "checkout", "env": "Production"})).await;
    report_change(&site, "To wherever", json!({"service": "inventory"})).await;
    report_change(&site, "To a lookalike", json!({"service": "checkout", "env": "prod-staging"})).await;
    let id = site.open_with(&alert_in("prod")).await;
    let listed = site.agent.call(&id, "list_changes", json!({})).await.text();
    assert_eq!(["To staging", "To production", "To wherever"].map(|it| listed.contains(it)), [false, true, true]);
    assert!(!listed.contains("lookalike"));
}

#[tokio::test]
async fn earlier_blips_do_not_crowd_out_todays_deploy() {
    for blips in [1, 3] {
        let site = Site::start().await;
        let (labels, first_came) = (alert("checkout", "HighLatency"), site.workflow.clock.now());
        for _ in 0..12 {
            report_change(&site, "Long ago", json!({"service": "checkout"})).await;
        }
        for _ in 0..blips {
            let began = site.now();
            site.send(&[firing(&labels, &began), resolved(&labels, &began, &began)]).await;
            site.wait(11 * MINUTE).await;
        }
        site.wait(12 * DAY).await;
        report_change(&site, "Deployed today", json!({"service": "checkout"})).await;
        site.wait(20 * MINUTE).await;
        let id = site.open().await;
        let listed = site.agent.call(&id, "list_changes", json!({})).await.ok();
        assert!(listed.to_string().contains("Deployed today"), "{blips}: {listed}");
        let onset = clock::parse(listed["onset"].as_str().unwrap()).unwrap();
        assert_eq!((first_came - MINUTE..first_came + DAY).contains(&onset), blips == 3);
    }
}

#[tokio::test]
async fn of_many_series_those_that_moved_are_shown() {
    let site = Site::start().await;
    let steady = (0..19).map(|pod| (json!({"pod": format!("a{pod:02}")}), 100.0, 100.0 + f64::from(pod) / 10.0));
    site.outside.world().series = steady.chain([(json!({"pod": "z"}), 0.1, 2.0)]).collect();
    let found = site.agent.call(&site.open().await, "query_telemetry", json!({"query": "latency"})).await.ok();
    let lines: Vec<_> = found["evidence"]["untrusted"].as_str().unwrap().lines().collect();
    assert_eq!(lines[1], "These are the 8 of 20 series that moved most.");
    assert!(lines[2].starts_with("pod=z: rose from 0.1 to 2"), "{}", lines[2]);
}
