//! What may be recommended, and how that changes with rulings and reuse.

use serde_json::{Value, json};

use crate::{
    support,
    support::{DAY, Site, Target, alert},
};

const RECALL: &str = "recall_reviewed_memory";

async fn candidate(site: &Site, incident: &str, memory: &str) -> Value {
    site.inspect(incident).await["candidates"]
        .as_array()
        .unwrap()
        .iter()
        .find(|candidate| candidate["id"] == memory)
        .unwrap()
        .clone()
}

#[tokio::test]
async fn a_fix_is_recalled_and_recommended_only_once_it_is_certified() {
    let site = Site::start().await;
    let source = site.open().await;
    site.approve(&source, json!({})).await;
    let (_, memory) = site.assess(&source).await;
    let again = site.open().await;

    let pending = json!({"id": memory, "similarity": 1.0, "eligible": false, "codes": ["LIFECYCLE_PENDING_REVIEW"]});
    assert_eq!(candidate(&site, &again, &memory).await, pending);
    assert!(!site.offers(&source, RECALL).await && !site.offers(&again, RECALL).await);
    assert_eq!(site.agent.call(&again, "search_precedent", json!({})).await.ok()["hits"], json!([]));
    assert!(site.propose(&again, json!({"memory_id": memory})).await.message().contains("LIFECYCLE_PENDING_REVIEW"));

    site.reviewer.rule(&memory, "certified", &[]).await.ok();
    assert!(site.offers(&source, RECALL).await);
    assert_eq!(candidate(&site, &again, &memory).await["recommended"], true);
    assert_eq!(
        site.agent.call(&again, RECALL, json!({})).await.ok()["fix"],
        json!({"action": "throttle", "params": {"limit": 16}, "target": "checkout"})
    );
}

#[tokio::test]
async fn a_revocation_holds_on_the_very_next_search_on_every_server() {
    let site = Site::start().await;
    let ((_, memory), id) = (site.learn().await, site.open().await);
    // Learning moves the clock, and a server that was left behind would correct the incidents' times.
    let (second, _server) = support::serve((*site.workflow.settings).clone()).await;
    second.workflow.clock.set(site.workflow.clock.now());
    let hits = async |agent: &support::Caller| {
        agent.call(&id, "search_precedent", json!({})).await.ok()["hits"].as_array().unwrap().len()
    };
    let elsewhere = site.agent.at(&second);
    assert_eq!((hits(&site.agent).await, hits(&elsewhere).await), (1, 1));

    site.reviewer.rule(&memory, "revoked", &[]).await.ok();
    assert_eq!((hits(&elsewhere).await, hits(&site.agent).await), (0, 0));
    assert_eq!(elsewhere.call(&id, RECALL, json!({})).await.refusal(), (409, "TOOL_UNAVAILABLE"));
    assert_eq!(elsewhere.call(&id, "search_precedent", json!({"passage_id": format!("{memory}#0")})).await.status, 404);
    assert_eq!(
        site.propose(&id, json!({"evidence": [format!("{memory}#0")]})).await.refusal(),
        (400, "UNKNOWN_EVIDENCE")
    );
}

#[tokio::test]
async fn a_proposal_whose_cited_memory_is_withdrawn_says_so_before_it_is_approved() {
    let site = Site::start().await;
    let ((_, memory), id) = (site.learn().await, site.open().await);
    let room = async || site.operator.get(&format!("/incidents/{id}")).await.text();
    site.propose(&id, json!({"memory_id": memory, "params": {"limit": 200}})).await.ok();
    assert!(room().await.contains("This is not the certified fix that it cites"));
    site.reviewer.rule(&memory, "revoked", &[]).await.ok();
    assert!(room().await.contains("no longer certified"));
}

#[tokio::test]
async fn a_reviewer_narrows_versions_and_a_version_that_cannot_be_compared_is_only_marked() {
    let site = Site::start().await;
    let id = site.open().await;
    site.approve(&id, json!({})).await;
    let (_, memory) = site.assess(&id).await;
    assert_eq!(site.reviewer.rule(&memory, "certified", &[("versions", "the new ones")]).await.status, 400);
    site.reviewer.rule(&memory, "certified", &[("versions", ">=4.2, <4.5")]).await.ok();

    for (version, eligible, codes) in [
        ("4.4.9", true, json!([])),
        ("4.5.0", false, json!(["SERVICE_VERSION_MISMATCH"])),
        ("a1b2c3d", true, json!(["VERSION_UNVERIFIED"])),
    ] {
        let mut labels = alert("checkout", "HighLatency");
        (labels["version"], labels["env"]) = (json!(version), json!(version));
        let id = site.open_with(&labels).await;
        let judged = candidate(&site, &id, &memory).await;
        assert_eq!(
            (&judged["eligible"], &judged["codes"], site.offers(&id, RECALL).await),
            (&json!(eligible), &codes, eligible),
            "{version}"
        );
    }
}

#[tokio::test]
async fn a_memory_expires_on_the_record_and_its_receipt_gets_a_successor() {
    let site = Site::start().await;
    let id = site.open().await;
    site.approve(&id, json!({})).await;
    let (_, memory) = site.assess(&id).await;
    site.reviewer.rule(&memory, "certified", &[("expires", &(site.workflow.clock.now() + DAY).to_string())]).await.ok();
    let first = site.receipt(&id).await.manifest;

    site.wait(2 * DAY).await;
    assert!(!site.offers(&id, RECALL).await);
    assert_eq!(site.close_and_list_events(&id).await.last().unwrap(), "memory_expired");
    assert_eq!(site.receipt(&id).await.manifest.supersedes, Some(first.digest()));
}

#[tokio::test]
async fn each_ruling_needs_a_reason_and_the_revision_that_was_read() {
    let site = Site::start().await;
    let ((id, old), (_, new)) = (site.learn().await, site.learn().await);
    assert_eq!(site.reviewer.rule(&old, "revoked", &[("reason", " ")]).await.status, 400);
    assert_eq!(site.reviewer.rule(&old, "revoked", &[("revision", "1")]).await.refusal(), (409, "STALE_REVISION"));

    site.reviewer.rule(&new, "quarantined", &[]).await.ok();
    assert_eq!(site.reviewer.rule(&old, "superseded", &[("successor", &new)]).await.status, 400);
    site.reviewer.rule(&new, "certified", &[]).await.ok();
    site.reviewer.rule(&old, "superseded", &[("successor", &new)]).await.ok();
    assert_eq!(site.close_and_list_events(&id).await.last().unwrap(), "memory_superseded");
    assert_eq!(candidate(&site, &site.open().await, &old).await["codes"], json!(["LIFECYCLE_SUPERSEDED"]));
}

#[tokio::test]
async fn reuse_counts_for_a_memory_and_a_failure_sends_it_back_to_a_reviewer() {
    let mut site = Site::start().await;
    let ((source, original), second) = (site.learn().await, site.open().await);
    site.approve(&second, json!({"memory_id": original})).await;
    let (_, reuse) = site.assess(&second).await;
    let queue = site.reviewer.get("/review").await.text();
    assert!(queue.contains("1 successful reuse") && queue.find(&original) < queue.find(&reuse));
    site.reviewer.rule(&reuse, "rejected", &[]).await.ok();
    site.receipt(&second).await;

    let third = site.open().await;
    assert_eq!(site.agent.call(&third, RECALL, json!({})).await.ok()["reuses"], json!({"recovered": 1, "failed": 0}));
    site.outside.world().target = Target::Answers(200);
    site.approve(&third, json!({"memory_id": original})).await;
    site.assess(&third).await;
    // The failure is final once no late recovery can overtake it.
    site.wait(DAY).await;
    site.operator = site.operator.signed_in_to("").await;
    assert_eq!(
        candidate(&site, &third, &original).await["codes"],
        json!(["LIFECYCLE_PENDING_REVIEW", "KNOWN_FAILED_OUTCOME"])
    );
    assert_eq!(site.close_and_list_events(&source).await.last().unwrap(), "memory_reopened");
}

#[tokio::test]
async fn a_certified_failure_warns_against_the_same_fix_and_never_fades() {
    let mut site = Site::start().await;
    let ((_, success), id) = (site.learn().await, site.open().await);
    site.outside.world().target = Target::Answers(200);
    site.approve(&id, json!({})).await;
    let (_, failure) = site.assess(&id).await;
    site.reviewer.rule(&failure, "certified", &[]).await.ok();
    assert_eq!(site.state(&id).await, "INVESTIGATING");
    site.close_and_list_events(&id).await;

    site.wait(300 * DAY).await;
    site.operator = site.operator.signed_in_to("").await;
    let later = site.open().await;
    for memory in [success, failure] {
        assert_eq!(candidate(&site, &later, &memory).await["codes"], json!(["KNOWN_FAILED_OUTCOME"]));
    }
    assert!(!site.offers(&later, RECALL).await);
}

#[tokio::test]
async fn a_revoked_fix_does_not_live_on_in_its_reuses() {
    let site = Site::start().await;
    let ((_, original), second) = (site.learn().await, site.open().await);
    site.approve(&second, json!({"memory_id": original})).await;
    let (_, reuse) = site.assess(&second).await;
    site.reviewer.rule(&reuse, "certified", &[]).await.ok();
    site.reviewer.rule(&original, "revoked", &[]).await.ok();

    let third = site.open().await;
    assert_eq!(candidate(&site, &third, &reuse).await["codes"], json!(["LIFECYCLE_REVOKED"]));
    assert!(!site.offers(&third, RECALL).await);
}

#[tokio::test]
async fn certified_manual_steps_are_reused_whole() {
    let site = Site::start().await;
    let (first, steps) = (site.open().await, format!("{}AdvisoryLock traffic back on.", "Take a step. ".repeat(140)));
    site.approve(&first, json!({"action": "manual_steps", "params": {"steps": steps}})).await;
    site.outside.world().healthy_since = Some(site.workflow.clock.now());
    site.operator.command(&first, "attest", &[]).await.ok();
    site.reviewer.rule(&site.assess(&first).await.1, "certified", &[]).await.ok();

    let second = site.open().await;
    let recalled = site.agent.call(&second, RECALL, json!({})).await.ok();
    let as_recalled = json!({
        "action": recalled["fix"]["action"], "params": recalled["fix"]["params"], "memory_id": recalled["memory"]["id"],
    });
    site.propose(&second, as_recalled).await.ok();
    let room = site.operator.get(&format!("/incidents/{second}")).await.text();
    assert!(room.contains(&steps) && !room.contains("not the certified fix"));
}

#[tokio::test]
async fn newer_memories_never_crowd_out_a_warning() {
    let site = Site::start().await;
    let id = site.open().await;
    site.outside.world().target = Target::Answers(200);
    site.approve(&id, json!({"action": "restart", "params": {}})).await;
    let (_, failure) = site.assess(&id).await;
    site.reviewer.rule(&failure, "certified", &[]).await.ok();
    site.close_and_list_events(&id).await;

    site.outside.world().target = Target::Cures;
    for _ in 0..3 {
        site.learn().await;
    }
    assert_eq!(candidate(&site, &site.open().await, &failure).await["codes"], json!(["KNOWN_FAILED_OUTCOME"]));
}
