//! Standing approvals, and the ratchet that suspends them.

use authority::{
    State,
    receipt::{Auditor, Requirement},
    tenant::TokenScope,
};
use countersign::model::files;
use countersign::receipts::{Edition, export::Export, keys};
use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::{
    support,
    support::{CATALOG, DAY, Site, Target, alert},
};

/// Each is on checkout, and judged by its latency.
async fn open(site: &Site, cluster: &str) -> String {
    let mut labels = alert("checkout", "HighLatency");
    labels["cluster"] = json!(cluster);
    site.open_with(&labels).await
}

async fn is_granted(site: &Site, id: &str, changes: Value) -> bool {
    site.propose(id, changes).await.ok()["state"] == "EXECUTING"
}

/// Proposes on an incident of its own, and takes the proposal back if it has to wait.
async fn would_grant(site: &Site, changes: Value) -> bool {
    let id = open(site, &countersign::model::random::secret()).await;
    let is_granted = is_granted(site, &id, changes).await;
    assert_eq!(site.state(&id).await == "AWAITING_OPERATOR_APPROVAL", !is_granted);
    is_granted
}

async fn page(site: &Site) -> String {
    site.operator.get("/grants").await.text()
}

#[tokio::test]
async fn a_grant_runs_its_action_with_no_click_and_the_receipt_carries_its_signature() {
    let site = Site::start().await;
    assert!(!would_grant(&site, json!({})).await, "none exists by default");
    assert_eq!(site.ask_for_grant(&[]).await.refusal(), (403, "PASSKEY_REQUIRED"));
    let (grant, id) = (site.grant(&[]).await, site.open().await);

    assert_eq!(site.propose(&id, json!({})).await.ok()["proposal"]["approved_by_grant"], grant);
    let (verdict, memory) = site.assess(&id).await;
    assert_eq!((verdict.as_str(), site.outside.actions()), ("recovered", 1));
    site.reviewer.rule(&memory, "certified", &[]).await.ok();

    let report = site.receipt(&id).await;
    assert_eq!((report.grant_uses[0].grant.to_string(), report.grant_uses[0].number), (grant, 1));
    assert!(
        report.story[2].contains("which Operator (operator) signed to hold everywhere. Signed with a passkey that"),
        "{:?}",
        report.story
    );
    assert!(page(&site).await.contains("1 of 3 used") && would_grant(&site, json!({})).await);
}

#[tokio::test]
async fn whatever_lies_outside_a_grant_waits_for_a_person() {
    let site = Site::start().await;
    site.grant(&[]).await;
    for outside in [
        json!({"params": {"limit": 7}}),
        json!({"params": {"limit": 17}}),
        json!({"target": "inventory"}),
        json!({"action": "restart", "params": {}}),
    ] {
        assert!(!would_grant(&site, outside.clone()).await, "{outside}");
    }
    let usual = json!({"epoch": 1, "action": "throttle", "params": {"limit": 16}, "rationale": "Too many."});
    for other in [&support::token(&site.app, &site.operator, TokenScope::Remediate).await, &site.operator] {
        let id = open(&site, &countersign::model::random::secret()).await;
        assert_eq!(
            other.call(&id, "propose_mitigation", usual.clone()).await.ok()["state"],
            "AWAITING_OPERATOR_APPROVAL"
        );
    }

    site.apply_catalog(&CATALOG.replace("below: 0.5", "below: 5")).await;
    assert!(!would_grant(&site, json!({})).await && page(&site).await.contains("Its action has changed"));
    site.apply_catalog(CATALOG).await;
    assert!(!would_grant(&site, json!({})).await, "changing it back takes no signature, so it restores nothing");
    site.grant(&[]).await;
    site.workflow.clock.advance(7 * DAY);
    assert!(!would_grant(&site, json!({})).await);
    assert_eq!(site.outside.actions(), 0);
}

#[tokio::test]
async fn no_grant_can_be_signed_for_what_it_must_never_cover() {
    let site = Site::start().await;
    for (change, why) in [
        (("action", "fail_over"), "a person carries it out"),
        (("action", "drain"), "two approvers"),
        (("action", "manual_steps"), "not in the catalogue"),
        (("target", "nowhere"), "may target only"),
        (("max.limit", "257"), "1 to 256"),
        (("min.limit", "17"), "1 to 256"),
        (("uses", "0"), "1 to 1000 uses"),
        (("days", "91"), "1 to 90 days"),
    ] {
        let reply = site.ask_for_grant(&[change]).await;
        assert!(reply.status == 400 && reply.message().contains(why), "{change:?}: {}", reply.text());
    }
}

#[tokio::test]
async fn simultaneous_proposals_get_one_use_at_a_time_and_no_more_than_were_signed() {
    let site = Site::start().await;
    site.grant(&[("uses", "2")]).await;
    for expected in [1, 1, 0] {
        let mut ids = Vec::new();
        for _ in 0..8 {
            ids.push(open(&site, &countersign::model::random::secret()).await);
        }
        let granted = join_all(ids.iter().map(|id| is_granted(&site, id, json!({})))).await;
        assert_eq!(granted.iter().filter(|granted| **granted).count(), expected);
        if let Some(running) = granted.iter().position(|granted| *granted) {
            assert_eq!(site.assess(&ids[running]).await.0, "recovered");
        }
    }
    assert_eq!(site.outside.actions(), 2);
}

#[tokio::test]
async fn a_failed_fix_suspends_its_grant_until_a_person_signs_again() {
    let site = Site::start().await;
    let (grant, id) = (site.grant(&[]).await, site.open().await);
    site.outside.world().target = Target::Answers(200);
    assert!(is_granted(&site, &id, json!({})).await);
    site.reach(&id, State::PostcheckReady).await;

    let sql = site.sql().await;
    let together =
        "select (select xmin from grants) = (select xmin from events where incident = $1 order by seq desc limit 1)";
    assert!(sql.query_one(together, &[&id]).await.unwrap().get::<_, bool>(0), "in the verdict's own transaction");
    assert!(page(&site).await.contains("This fix did not end in recovery") && !would_grant(&site, json!({})).await);

    let restore = format!("/grants/{grant}/restore");
    assert_eq!(site.agent.post_form(&restore, &[]).await.status, 401);
    let (first, stale) = (site.operator.post_form(&restore, &[]).await, site.operator.post_form(&restore, &[]).await);
    assert_eq!(first.refusal(), (403, "PASSKEY_REQUIRED"));
    site.operator.countersign(first).await.ok();

    // A target that refuses is an ending too, and an earlier signature does not lift the new suspension.
    site.outside.world().target = Target::Answers(409);
    let second = open(&site, "second").await;
    assert!(is_granted(&site, &second, json!({})).await);
    site.reach(&second, State::Investigating).await;
    assert_eq!(site.operator.countersign(stale).await.refusal(), (409, "CONFLICT"));
    assert!(page(&site).await.contains("2 of 3 used") && !would_grant(&site, json!({})).await);
}

#[tokio::test]
async fn a_fix_rate_below_its_objective_suspends_a_grant_that_was_never_used() {
    let site = Site::start().await;
    for _ in 0..4 {
        let id = open(&site, &countersign::model::random::secret()).await;
        site.approve(&id, json!({})).await;
        site.assess(&id).await;
    }
    site.grant(&[]).await;
    site.outside.world().target = Target::Answers(200);
    for is_suspended in [false, true] {
        let id = open(&site, &countersign::model::random::secret()).await;
        site.approve(&id, json!({"params": {"limit": 100}})).await;
        assert_eq!(site.assess(&id).await.0, "not_recovered");
        assert_eq!(page(&site).await.contains("fix rate fell below its objective"), is_suspended, "4 of 5 is enough");
    }
    assert!(!would_grant(&site, json!({})).await);
}

#[tokio::test]
async fn a_grant_ends_with_its_revocation_or_its_signers_passkey() {
    let site = Site::start().await;
    let grant = site.grant(&[]).await;
    site.operator.order(&format!("/grants/{grant}/revoke"), &[]).await.ok();
    assert!(!would_grant(&site, json!({})).await);

    site.grant(&[]).await;
    site.sql()
        .await
        .execute("update passkeys set standing = 'revoked' where person = $1", &[&site.operator.id])
        .await
        .unwrap();
    assert!(!would_grant(&site, json!({})).await);
}

#[tokio::test]
async fn an_audit_catches_a_use_that_a_dishonest_server_spent_twice() {
    let site = Site::start().await;
    site.grant(&[]).await;
    for (rewind, expected) in [(false, vec![]), (false, vec![]), (true, vec!["E_GRANT_OVERDRAWN"])] {
        site.sql().await.execute("update grants set used = 0 where $1", &[&rewind]).await.unwrap();
        let id = site.open().await;
        assert!(is_granted(&site, &id, json!({})).await);
        let (_, memory) = site.assess(&id).await;
        // The second ruling yields a successor, which repeats the use and is no fault.
        for ruling in ["certified", "revoked"] {
            site.reviewer.rule(&memory, ruling, &[]).await.ok();
            site.receipt(&id).await;
        }

        let (folder, db) = (tempfile::tempdir().unwrap(), site.workflow.database.connect().await.unwrap());
        let export =
            Export::plan(&db, site.tenant, &Default::default(), Edition::Redacted, 100).await.unwrap().unwrap();
        export.write(&db, |name, bytes| Ok(files::write_private(&folder.path().join(name), bytes)?)).await.unwrap();
        let trust = keys::trust(&site.app.notary, Some(site.tenant)).await.unwrap();
        let audit = countersign::receipts::folder::audit(
            folder.path(),
            None,
            None,
            Auditor::new(&trust, Requirement::Passkey, false),
        )
        .unwrap();
        assert_eq!(audit.findings.iter().map(|finding| finding.code.as_str()).collect::<Vec<_>>(), expected);
    }
}
