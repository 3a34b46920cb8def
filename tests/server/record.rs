//! Every action is on the record as soon as it is sent, and so is every change to the team.

use authority::{
    Role, State,
    log::{Addition, Note, Proof, tree},
    receipt,
    receipt::{Auditor, Bundle, Requirement},
    tenant::TokenScope,
};
use countersign::receipts::{folder, keys};
use serde_json::{Value, json};

use crate::{
    support,
    support::{MINUTE, Metrics, Site, Target, alert, must_fit, until},
};

/// Sends six requests, and leaves their incidents in six states.
async fn six_requests(site: &Site) -> Vec<String> {
    let mut ids = vec![site.learn().await.0];
    let cases = [
        (Target::Cures, Metrics::Working, State::PendingReview),
        (Target::Cures, Metrics::Down, State::PostcheckUnavailable),
        (Target::Answers(400), Metrics::Working, State::Investigating),
        (Target::Answers(503), Metrics::Working, State::ExecutionUnknown),
        (Target::Hangs, Metrics::Working, State::Executing),
    ];
    for (number, (target, metrics, state)) in cases.into_iter().enumerate() {
        let mut labels = alert("checkout", "HighLatency");
        labels["env"] = format!("zone{number}").into();
        let id = site.open_with(&labels).await;
        site.outside.world().target = target;
        site.approve(&id, json!({"params": {"limit": 20 + number}})).await;
        until("the request", async || (site.outside.actions() == number + 2).then_some(())).await;
        site.outside.world().metrics = metrics;
        if state == State::PendingReview {
            site.assess(&id).await;
        }
        site.reach(&id, state).await;
        site.outside.world().metrics = Metrics::Working;
        ids.push(id);
    }
    ids
}

#[tokio::test]
async fn an_audit_lists_six_requests_of_six_whatever_has_become_of_their_incidents() {
    let site = Site::start().await;
    let (ids, auditor) =
        (six_requests(&site).await, support::token(&site.app, &site.operator, TokenScope::Auditor).await);
    for id in &ids {
        assert_eq!(site.receipt(id).await.manifest.open, *id != ids[0]);
    }
    let listed = auditor.get("/api/v1/actions").await.ok();
    must_fit("Actions", &listed);
    let row = |action: &Value| json!([action["action"], action["outcome"], action["verdict"], action["scope"]["env"]]);
    assert_eq!(
        json!(Vec::from_iter(listed["actions"].as_array().unwrap().iter().rev().map(row))),
        json!([
            ["throttle (limit 16)", "done", "recovered", null],
            ["throttle (limit 20)", "done", "recovered", "zone0"],
            ["throttle (limit 21)", "done", null, "zone1"],
            ["throttle (limit 22)", "refused", null, "zone2"],
            ["throttle (limit 23)", "unknown", null, "zone3"],
            ["throttle (limit 24)", "under way", null, "zone4"],
        ])
    );
    assert_eq!(listed["actions"][0]["approvals"], json!([{"by": "Operator (operator)", "with": "a passkey"}]));
    assert_eq!(auditor.get("/api/v1/actions.csv").await.text().lines().count(), 7);
    assert_eq!(site.operator.get("/receipts/actions").await.text().matches(r#"<li id="action-"#).count(), 6);

    // The same six follow from the receipts alone.
    let (export, unpacked) = (auditor.get("/api/v1/receipts.zip").await, tempfile::tempdir().unwrap());
    for (name, bytes) in Bundle::from_zip(&export.bytes).unwrap().files {
        std::fs::write(unpacked.path().join(name.trim_start_matches("receipts/")), bytes).unwrap();
    }
    let trust = keys::trust(&site.app.notary, Some(site.tenant)).await.unwrap();
    let audit = folder::audit(unpacked.path(), None, None, Auditor::new(&trust, Requirement::Passkey, false)).unwrap();
    assert_eq!((audit.findings, audit.actions.len(), audit.complete.is_some()), (vec![], 6, true));
}

#[tokio::test]
async fn what_an_export_leaves_out_is_named() {
    let site = Site::start().await;
    let id = site.open().await;
    site.approve(&id, json!({"action": "fail_over", "params": {}})).await;
    let not_covered = async |query: &str| {
        let export = Bundle::from_zip(&site.operator.get(&format!("/api/v1/receipts.zip{query}")).await.bytes).unwrap();
        String::from_utf8(export.files["receipts/not-covered.txt"].clone()).unwrap()
    };
    assert!(not_covered("").await.contains(&format!("Manual steps were approved on {id}, and nobody has attested")));
    assert!(not_covered("?service=checkout").await.starts_with("This is a selection."));

    std::fs::remove_file(keys::key_file(&site.workflow.settings)).unwrap();
    site.operator.command(&id, "attest", &[]).await.ok();
    assert!(not_covered("").await.contains(&format!("on {id}: its receipt has not been signed yet.")));
}

#[tokio::test]
async fn changes_to_the_team_get_receipts_that_follow_each_other() {
    let site = Site::start().await;
    site.wait(MINUTE).await;
    site.grant(&[]).await;
    let auditor = site.member("Auditor", &[Role::Auditor]).await;
    site.wait(MINUTE).await;

    let listed = auditor.get("/api/v1/receipts").await.ok();
    must_fit("Receipts", &listed);
    let trust = keys::trust(&site.app.notary, Some(site.tenant)).await.unwrap();
    let (mut checker, mut story) = (Auditor::new(&trust, Requirement::Passkey, false), Vec::new());
    for number in 1..=listed["receipts"][0]["number"].as_u64().unwrap() {
        let path = format!("/api/v1/receipts/{number}/receipt.zip");
        let bundle = Bundle::from_zip(&auditor.get(&path).await.bytes).unwrap();
        story.extend(receipt::verify(&bundle, &trust, Requirement::Passkey).unwrap().story);
        checker.add(&path, Ok(bundle));
        // People's addresses are for those who may see the list of people.
        assert!(!site.operator.get(&path).await.text().contains("disclosures/"));
        assert_eq!(site.agent.get(&path).await.status, 404);
    }
    let audit = checker.finish(None, None);
    assert!(audit.findings.is_empty() && audit.verified >= 2, "{audit:?}");
    let grants: Vec<_> = story.iter().filter(|line| line.contains("Operator (operator) signed grant")).collect();
    assert!(
        matches!(grants[..], [line] if line.contains("3 times, everywhere, with limit 8 to 16, until")),
        "{grants:?}"
    );
    assert_eq!(story.iter().filter(|line| line.contains("added “Auditor”")).count(), 1);
}

#[tokio::test]
async fn receipts_can_be_found_by_service_incident_person_and_period() {
    let site = Site::start().await;
    let (other, learned) = (site.member("Other", &[Role::Operator]).await, site.learn().await.0);
    let closed = site.open_with(&alert("billing", "Down")).await;
    other.command(&closed, "close", &[("reason", "Noise.")]).await.ok();
    site.drain_jobs().await;
    let outcomes = async |query: &str| {
        let listed = site.operator.get(&format!("/api/v1/receipts?{query}")).await.ok();
        let of_incidents = listed["receipts"].as_array().unwrap().iter().filter(|it| !it["incident"].is_null());
        // A request that takes over two seconds gets a receipt for its start too.
        json!(Vec::from_iter(of_incidents.map(|it| &it["outcome"]).filter(|outcome| *outcome != "action sent")))
    };
    assert_eq!(outcomes(&format!("incident={learned}")).await, json!(["memory certified", "recovered", "action done"]));
    assert_eq!(outcomes("service=billing").await, json!(["closed"]));
    assert_eq!(outcomes("person=other").await, json!(["closed"]));
    assert_eq!(outcomes("person=Reviewer").await, json!(["memory certified"]));
    assert_eq!(outcomes("to=2020-01-01").await, json!([]));
    assert_eq!(site.operator.get("/api/v1/receipts?colour=red").await.ok()["ignored"], json!(["colour"]));
}

#[tokio::test]
async fn the_log_proves_each_receipt_and_that_it_only_grew() {
    let site = Site::start().await;
    for _ in 0..2 {
        site.receipt(&site.learn().await.0).await;
    }
    let text = async |path: String| site.operator.get(&format!("/api/v1/{path}")).await.text();
    let latest = text("log/checkpoint".into()).await.parse::<Note>().unwrap().checkpoint;
    assert!(latest.size >= 6);
    for number in 1..=latest.size {
        let bundle =
            Bundle::from_zip(&site.operator.get(&format!("/api/v1/receipts/{number}/receipt.zip")).await.bytes);
        let proof: Proof = text(format!("receipts/{number}/receipt.tlog-proof")).await.parse().unwrap();
        assert!(proof.index + 1 == number && proof.includes(&bundle.unwrap().files["receipt.jws"]));

        let then = proof.note.checkpoint;
        let since: Addition = text(format!("log/consistency?old={number}&size={}", latest.size)).await.parse().unwrap();
        assert!(tree::extends((then.size, then.root), (latest.size, latest.root), &since.consistency));
    }
    assert_eq!(site.operator.get("/api/v1/log/consistency?old=999").await.refusal(), (400, "INVALID_ARGUMENTS"));
}

#[tokio::test]
async fn a_batch_under_one_signature_costs_each_event_little() {
    let site = Site::start().await;
    let mut rows = Vec::new();
    for number in 0..40 {
        rows.push(format!("{}:1", site.open_with(&alert("billing", &format!("Alert{number}"))).await));
    }
    let fields: Vec<_> = rows.iter().map(|row| ("incident", row.as_str())).chain([("reason", "Noise.")]).collect();
    site.operator.order("/incidents/close", &fields).await.ok();
    let longest: i32 = site.sql().await.query_one("select max(length(event)) from events", &[]).await.unwrap().get(0);
    assert!(longest < 2_500, "{longest}");
    assert_eq!(site.receipt(&rows[39][..24]).await.statements.pinned, 1);
}
