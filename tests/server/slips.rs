//! What the room and the record once got wrong, and slips of the hand that forms catch.

use authority::{Role, tenant::TokenScope};
use countersign::store::{incident::incidents, tenant::tokens::Reach};
use serde_json::json;

use crate::{
    support,
    support::{MINUTE, Site, alert, firing, resolved},
};

async fn paper(site: &Site, id: &str, name: &str) -> String {
    site.operator.get(&format!("/incidents/{id}/{name}")).await.text()
}

#[tokio::test]
async fn the_change_record_gives_the_severity_at_the_opening() {
    let site = Site::start().await;
    let id = site.open().await;
    site.operator.command(&id, "triage", &[("severity", "info")]).await.ok();
    assert!(paper(&site, &id, "change-record.md").await.contains("with the severity critical"));
}

#[tokio::test]
async fn an_attested_fix_stands_in_the_timeline_before_the_alert_that_it_cleared() {
    let site = Site::start().await;
    let (began, id) = (site.now(), site.open().await);
    site.operator.command(&id, "claim", &[]).await.ok();
    site.wait(10 * MINUTE).await;
    site.send(&[resolved(&alert("checkout", "HighLatency"), &began, &site.now())]).await;
    site.wait(2 * MINUTE).await;
    site.operator.command(&id, "attest-fix", &[("steps", "Purged it."), ("minutes", "5")]).await.ok();
    for name in ["timeline", "postmortem.md"] {
        let text = paper(&site, &id, name).await;
        assert!(text.find("began a fix by hand").unwrap() < text.find("HighLatency resolved.").unwrap(), "{name}");
    }
    assert!(paper(&site, &id, "change-record.md").await.contains("as begun at"));
}

#[tokio::test]
async fn a_claim_that_is_ruled_out_is_named_by_its_words_and_says_why() {
    let site = Site::start().await;
    let id = site.open().await;
    let claim = json!({
        "epoch": 1, "statement": "The disk is slow.", "claim_type": "causal", "confidence": "plausible", "falsifying_test": "It is fast.",
    });
    let claim = site.agent.call(&id, "record_hypothesis", claim).await.ok()["claim"]["id"].as_str().unwrap().to_owned();
    site.operator
        .command(&id, "dismiss", &[("claim", &claim), ("revision", "1"), ("reason", "It is idle.")])
        .await
        .ok();

    let timeline = paper(&site, &id, "timeline").await;
    assert!(timeline.contains("dismissed the claim “The disk is slow.” (plausible)") && !timeline.contains(&claim));
    assert!(site.room(&id).await.contains("<b>Ruled out because:</b> <bdi>It is idle.</bdi>"));
    assert!(paper(&site, &id, "postmortem.md").await.contains("It was ruled out because: It is idle."));
}

#[tokio::test]
async fn an_incident_with_any_note_does_not_close_as_self_resolved() {
    let site = Site::start().await;
    let mut ids = Vec::new();
    for (name, is_signed) in [("Signed", Some(true)), ("Unsigned", Some(false)), ("Untouched", None)] {
        let (labels, began) = (alert("billing", name), site.now());
        site.send(&[firing(&labels, &began)]).await;
        ids.push(site.incidents("billing").await[0]["id"].as_str().unwrap().to_owned());
        if let Some(is_signed) = is_signed {
            site.note(ids.last().unwrap(), "Looking at the queue.", is_signed).await.ok();
        }
        site.send(&[resolved(&labels, &began, &site.now())]).await;
    }
    site.wait(11 * MINUTE).await;
    assert_eq!(
        [site.state(&ids[0]).await, site.state(&ids[1]).await, site.state(&ids[2]).await],
        ["INVESTIGATING", "INVESTIGATING", "CLOSED"]
    );
}

#[tokio::test]
async fn a_new_change_event_changes_what_an_open_room_is_told() {
    let site = Site::start().await;
    let id = site.open().await;
    let stamp = async || {
        let db = site.workflow.database.connect().await.unwrap();
        incidents::stamp(&db, site.tenant, id.parse().unwrap(), site.workflow.clock.now()).await.unwrap()
    };
    site.drain_jobs().await;
    let before = stamp().await;
    let change =
        json!({"routing_key": site.intake.token, "payload": {"summary": "Deployed 4.3", "source": "checkout"}});
    site.intake.post("/v2/change/enqueue", &change).await.ok();
    assert_ne!(stamp().await, before);
}

#[tokio::test]
async fn a_grant_that_its_token_could_never_use_is_refused() {
    let site = Site::start().await;
    support::token(&site.app, &site.operator, Reach { services: vec!["billing".into()], ..TokenScope::Agent.into() })
        .await;
    let narrow: String =
        site.sql().await.query_one("select id from tokens where services <> '{}'", &[]).await.unwrap().get(0);
    let refused = site.ask_for_grant(&[("token", &narrow)]).await;
    assert_eq!(refused.message(), "That token sees only billing, so it could never use a grant on checkout.");

    // Both are called agent.
    let form = site.operator.get("/grants").await.text();
    assert!([narrow, site.agent_token().await].iter().all(|id| form.contains(&format!("(…{})", &id[id.len() - 4..]))));

    site.apply_catalog(&support::CATALOG.replace("Lower the limit.", "Lower the limit.\n    scope: { env: staging }"))
        .await;
    let elsewhere = site.ask_for_grant(&[("reach", "matching"), ("env", "prod")]).await;
    assert!(elsewhere.message().contains("offered only where env is staging"), "{}", elsewhere.text());
}

#[tokio::test]
async fn a_name_in_the_wrong_letter_case_is_caught_in_a_mute_and_in_a_token() {
    let site = Site::start().await;
    site.open_with(&alert("Search", "SlowQueries")).await;
    let mute = async |service, alert| {
        site.operator
            .order("/mutes", &[("service", service), ("alert", alert), ("hours", "1"), ("reason", "Work.")])
            .await
    };
    assert!(mute("Checkout", "").await.message().ends_with("Write checkout."));
    assert!(mute("search", "").await.message().ends_with("Write Search."));
    assert!(mute("Search", "slowqueries").await.message().ends_with("Write SlowQueries."));
    mute("yet-to-come", "").await.ok();

    let administrator = site.member("Administrator", &[Role::Administrator]).await;
    let fields = [
        ("name", "bot"),
        ("scope", "agent"),
        ("owner", &site.operator.id.to_string()),
        ("services", "billing, CHECKOUT"),
    ];
    assert!(administrator.order("/tokens", &fields).await.message().ends_with("Write checkout."));
}

#[tokio::test]
async fn a_number_that_cannot_be_read_is_explained_in_our_own_words() {
    let site = Site::start().await;
    for (hours, why) in [
        ("99999999999999", "that number is too large"),
        ("-1", "give a number that is not negative"),
        ("1.5", "give a whole number, in digits alone"),
    ] {
        assert_eq!(site.operator.post_form("/mutes", &[("hours", hours)]).await.message(), format!("In hours: {why}."));
    }
    let mut program = std::process::Command::new(env!("CARGO_BIN_EXE_countersign"));
    let said = program.args(["serve", "--port", "99999999999999999999"]).output().unwrap().stderr;
    assert!(String::from_utf8(said).unwrap().contains("that number is too large"));
}
