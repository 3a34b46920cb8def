//! What stands above Approve, and changing a proposal from there.

use authority::{Role, State, receipt::RemarkKind};
use serde_json::json;

use crate::support::{MINUTE, Metrics, Site, alert, resolved};

async fn card(site: &Site, id: &str) -> String {
    site.drain_jobs().await;
    let room = site.room(id).await;
    room[room.find(r#"id="fault""#).unwrap()..room.find(r#"id="approve""#).unwrap()].into()
}

#[tokio::test]
async fn the_facts_come_first_and_follow_the_fault() {
    let site = Site::start().await;
    site.learn().await;
    let id = site.open().await;
    site.propose(&id, json!({})).await.ok();
    let shown = card(&site, &id).await;
    let order = [
        "must be below 0.5",
        "class=\"threshold\"",
        "throttle",
        "Tried here 1 time: 1 recovered.",
        "It cites no evidence.",
        "Too many at once.",
    ];
    assert!(order.map(|words| shown.find(words).unwrap_or_else(|| panic!("no {words} in {shown}"))).is_sorted());
    assert!(!shown.contains("may have cleared"));

    site.outside.world().healthy_since = Some(site.workflow.clock.now());
    site.wait(2 * MINUTE).await;
    assert!(card(&site, &id).await.contains("The fault may have cleared: its checks pass now."));
    site.outside.world().metrics = Metrics::Down;
    site.wait(2 * MINUTE).await;
    let blind = card(&site, &id).await;
    assert!(blind.contains("A check has no fresh data") && blind.contains("HighLatency"), "{blind}");
}

#[tokio::test]
async fn with_no_check_it_shows_the_alerts_and_says_when_they_have_resolved() {
    let site = Site::start().await;
    let (labels, began) = (alert("inventory", "Stale"), site.now());
    let id = site.open_with(&labels).await;
    site.note(&id, "The cache is cold.", true).await.ok();
    let note = site.section(&id, "evidence").await[0]["id"].take();
    site.propose(&id, json!({"evidence": [note]})).await.ok();
    let shown = card(&site, &id).await;
    assert!(
        shown.contains("<b>Stale</b>") && shown.contains("The cache is cold.") && !shown.contains(r#"id="warnings""#)
    );

    site.wait(MINUTE).await;
    site.send(&[resolved(&labels, &began, &site.now())]).await;
    assert!(card(&site, &id).await.contains("its alerts have resolved"));
}

#[tokio::test]
async fn a_changed_parameter_is_the_operators_own_proposal_approved_in_the_same_step() {
    let site = Site::start_listening().await;
    let (id, colleague) = (site.open().await, site.member("Colleague", &[Role::Operator]).await);
    site.propose(&id, json!({})).await.ok();
    let refused = colleague.command(&id, "approve", &[("change.0.limit", "999")]).await;
    assert_eq!(refused.refusal(), (400, "INVALID_ARGUMENTS"));
    colleague.command(&id, "approve", &[("change.0.limit", "32")]).await.ok();

    let (_, memory) = site.assess(&id).await;
    assert_eq!(
        Vec::from_iter(site.outside.world().actions.iter().map(|(_, body)| body.clone())),
        [json!({"limit": 32})]
    );
    site.drain_jobs().await;
    assert_eq!(site.outside.told("approval_wanted").len(), 1);
    let review = site.reviewer.get(&format!("/review/{memory}")).await.text();
    assert!(
        review.contains("I changed limit from 16 to 32")
            && review.contains("throttle (limit 32) on checkout is then recommended")
    );
    site.reviewer.rule(&memory, "certified", &[]).await.ok();
    let report = site.receipt(&id).await;
    let own = "Colleague (operator) proposed throttle (limit 32) on checkout, as their own change to proposal";
    assert!(report.story.iter().any(|line| line.contains(own)), "{:?}", report.story);
    assert_eq!(report.remarks[0].kind, RemarkKind::OnePerson);
}

#[tokio::test]
async fn a_value_that_is_typed_again_changes_nothing_and_a_policy_keeps_the_changer_from_approving() {
    let site = Site::start().await;
    let administrator = site.member("Administrator", &[Role::Administrator, Role::Operator]).await;
    administrator.order("/policy", &[("risk.0", "low"), ("approvers.0", "1")]).await.ok();
    let id = site.open().await;
    site.propose(&id, json!({})).await.ok();
    administrator.command(&id, "approve", &[("change.0.limit", "8")]).await.ok();
    assert_eq!(site.state(&id).await, "AWAITING_OPERATOR_APPROVAL");
    site.operator.command(&id, "approve", &[("change.0.limit", " 8 ")]).await.ok();
    site.reach(&id, State::PostcheckReady).await;
    assert!(!site.room(&id).await.contains("Operator (operator) set proposal"));
}

#[tokio::test]
async fn a_change_keeps_the_objection() {
    let site = Site::start().await;
    let id = site.open().await;
    site.propose(&id, json!({"action": "drain", "params": {"zone": "a"}, "objection": "The database fits too."}))
        .await
        .ok();
    site.operator.command(&id, "approve", &[("change.0.zone", "b")]).await.ok();
    let shown = card(&site, &id).await;
    assert!(shown.contains("I changed zone from a to b") && shown.contains("The database fits too."), "{shown}");
}

#[tokio::test]
async fn the_reviewer_sees_what_else_happened() {
    let site = Site::start().await;
    let id = site.open().await;
    let change =
        json!({"routing_key": site.intake.token, "payload": {"summary": "Deployed billing 7.1", "source": "billing"}});
    site.intake.post("/v2/change/enqueue", &change).await.ok();
    site.approve(&id, json!({})).await;
    let (_, memory) = site.assess(&id).await;
    let page = site.reviewer.get(&format!("/review/{memory}")).await.text();
    let meanwhile = &page[page.find(r#"id="meanwhile""#).unwrap()..page.find(r#"id="cause""#).unwrap()];
    assert!(meanwhile.contains("Deployed billing 7.1") && !meanwhile.contains("throttle"), "{meanwhile}");
}

#[tokio::test]
async fn the_rail_keeps_only_requests_that_were_never_signed() {
    let site = Site::start().await;
    let id = site.open().await;
    site.propose(&id, json!({"action": "fail_over", "params": {}})).await.ok();
    let lines = async |class: &str| site.room(&id).await.matches(&format!(r#"<li class="{class}">"#)).count();
    site.operator.command(&id, "approve", &[]).await.ok();
    assert!(!site.room(&id).await.contains("without a signature"));

    site.operator.ask(&id, "attest", &[]).await;
    assert_eq!((lines("asking").await, lines("attempt").await), (1, 0));
    site.wait(4 * MINUTE).await;
    assert_eq!((lines("asking").await, lines("attempt").await), (0, 1));
}
