//! The team's own rules: how many approve, who may not, and the override at night.

use authority::{Role, State, receipt::RemarkKind};
use serde_json::json;

use crate::support::{Member, Site, alert_in};

const WAITING: &str = "AWAITING_OPERATOR_APPROVAL";
const TWO_IN_PRODUCTION: &[(&str, &str)] = &[("env.0", "Production"), ("risk.0", "low"), ("approvers.0", "2")];

async fn set(site: &Site, fields: &[(&str, &str)]) -> Member {
    let administrator = site.member("Administrator", &[Role::Administrator]).await;
    administrator.order("/policy", fields).await.ok();
    administrator
}

async fn proposed(site: &Site, env: &str) -> String {
    let id = site.open_with(&alert_in(env)).await;
    site.propose(&id, json!({})).await.ok();
    id
}

#[tokio::test]
async fn a_rule_holds_in_its_environment_and_the_receipt_holds_the_policy() {
    let site = Site::start().await;
    let (first, second) =
        (site.member("First", &[Role::Operator]).await, site.member("Second", &[Role::Operator]).await);
    let id = proposed(&site, "prod").await;
    set(&site, TWO_IN_PRODUCTION).await;

    assert!(site.room(&id).await.contains("You or your agent proposed it, so you cannot be one."));
    assert_eq!(site.operator.command(&id, "approve", &[]).await.refusal(), (403, "SEPARATION_OF_DUTIES"));
    first.command(&id, "approve", &[]).await.ok();
    assert_eq!(site.state(&id).await, WAITING);
    assert_eq!(first.command(&id, "approve", &[("alone", "Please.")]).await.refusal(), (409, "ILLEGAL_TRANSITION"));
    second.command(&id, "approve", &[]).await.ok();
    let (_, memory) = site.assess(&id).await;
    site.reviewer.rule(&memory, "certified", &[]).await.ok();
    let report = site.receipt(&id).await;
    let rule = "In Production, from low risk up: 2 approvers besides the proposer.";
    let is_told = |line: &String| line.contains(rule) && line.contains("Signed with a passkey");
    assert!(report.remarks.is_empty() && report.story.iter().any(is_told), "{:?}", report.story);

    let staging = proposed(&site, "staging").await;
    site.operator.command(&staging, "approve", &[]).await.ok();
    assert_ne!(site.state(&staging).await, WAITING);
}

#[tokio::test]
async fn a_proposer_cannot_choose_a_laxer_environment_by_declaring_or_merging() {
    let site = Site::start().await;
    set(&site, TWO_IN_PRODUCTION).await;
    let fields = [("title", "Slow"), ("service", "checkout"), ("env", "dev"), ("severity", "error")];
    let declared = site.operator.order("/incidents", &fields).await.ok()["next"].take();
    let (production, staging) = (site.open_with(&alert_in("prod")).await, site.open_with(&alert_in("staging")).await);
    site.note(&staging, "This puts the policy on its ledger.", true).await.ok();
    let merging = [("incident", &*format!("{production}:1")), ("into", &staging), ("reason", "The same.")];
    site.operator.order("/incidents/close", &merging).await.ok();

    for id in [declared.as_str().unwrap().rsplit('/').next().unwrap(), &staging] {
        site.propose(id, json!({})).await.ok();
        assert_eq!(site.operator.command(id, "approve", &[]).await.refusal(), (403, "SEPARATION_OF_DUTIES"));
        site.operator.command(id, "reject", &[]).await.ok();
        site.close_and_list_events(id).await;
    }
}

#[tokio::test]
async fn the_proposer_can_override_after_someone_else_has_approved() {
    let site = Site::start().await;
    set(&site, &[TWO_IN_PRODUCTION, &[("may_override.0", "on")]].concat()).await;
    let id = proposed(&site, "prod").await;
    site.member("Colleague", &[Role::Operator]).await.command(&id, "approve", &[]).await.ok();
    site.operator.command(&id, "approve", &[("alone", "They have gone back to sleep.")]).await.ok();
    site.reach(&id, State::PostcheckReady).await;
}

#[tokio::test]
async fn steps_outside_the_catalogue_fall_under_the_rule_for_a_high_risk() {
    let site = Site::start().await;
    set(&site, &[("risk.0", "high"), ("approvers.0", "2"), ("proposer_may_approve.0", "on")]).await;
    let id = site.open().await;
    site.approve(&id, json!({"action": "manual_steps", "params": {"steps": "Drain zone b."}})).await;
    assert_eq!(site.state(&id).await, WAITING);
}

#[tokio::test]
async fn an_override_is_marked_tells_the_channels_and_waits_for_a_second_person() {
    let site = Site::start_listening().await;
    set(&site, &[TWO_IN_PRODUCTION, &[("may_override.0", "on")]].concat()).await;
    let id = proposed(&site, "prod").await;
    site.operator.command(&id, "approve", &[("alone", "Nobody answers.")]).await.ok();
    let (_, memory) = site.assess(&id).await;
    assert!(site.reviewer.get(&format!("/review/{memory}")).await.text().contains("Nobody has signed that off yet."));
    site.reviewer.rule(&memory, "certified", &[]).await.ok();
    let remarks = async || Vec::from_iter(site.receipt(&id).await.remarks.into_iter().map(|remark| remark.kind));
    assert_eq!(remarks().await, [RemarkKind::OverrideOpen, RemarkKind::OnePerson]);
    site.drain_jobs().await;
    assert_eq!(site.outside.told("policy_overridden").len(), 1);

    let listed = async || site.operator.get("/incidents").await.text().contains(&format!("overridden-{id}"));
    let record = async || site.operator.get(&format!("/incidents/{id}/change-record.md")).await.text();
    assert!(listed().await && record().await.contains("Override signed off by: nobody yet"));
    let colleague = site.member("Colleague", &[Role::Operator]).await;
    let attempt = colleague.get(&format!("/incidents/{id}")).await.attribute(r#"name="overridden" value=""#);
    let signing_off = [("overridden", attempt.as_str())];
    assert_eq!(site.operator.command(&id, "sign-off", &signing_off).await.refusal(), (403, "SEPARATION_OF_DUTIES"));
    colleague.command(&id, "sign-off", &signing_off).await.ok();
    site.drain_jobs().await;
    assert!(!listed().await && record().await.contains("Override signed off by: Colleague"));
    assert_eq!(remarks().await, [RemarkKind::OverrideSignedOff, RemarkKind::OnePerson]);
}

#[tokio::test]
async fn an_override_after_ones_own_approval_runs_it_but_waives_nothing_of_the_catalogues() {
    let site = Site::start().await;
    set(&site, &[("risk.0", "low"), ("approvers.0", "3"), ("proposer_may_approve.0", "on"), ("may_override.0", "on")])
        .await;
    let id = site.open().await;
    site.approve(&id, json!({"action": "drain", "params": {"zone": "b"}})).await;
    site.operator.command(&id, "approve", &[("alone", "It is night.")]).await.ok();
    assert_eq!(site.state(&id).await, WAITING);
    site.operator.command(&id, "reject", &[]).await.ok();

    site.approve(&id, json!({})).await;
    assert_eq!(site.state(&id).await, WAITING);
    site.operator.command(&id, "approve", &[("alone", "It is night.")]).await.ok();
    site.reach(&id, State::PostcheckReady).await;
}

#[tokio::test]
async fn a_grant_gives_way_to_the_policy() {
    let site = Site::start().await;
    site.grant(&[]).await;
    let administrator = set(&site, &[("risk.0", "low"), ("approvers.0", "1")]).await;
    let id = proposed(&site, "prod").await;
    assert_eq!(site.state(&id).await, WAITING, "its signer hosts the agent");

    administrator.order("/policy", &[]).await.ok();
    assert_ne!(site.state(&proposed(&site, "staging").await).await, WAITING);
}

#[tokio::test]
async fn a_policy_beyond_its_limits_is_refused() {
    let site = Site::start().await;
    let administrator = set(&site, &[]).await;
    for approvers in ["0", "4"] {
        let refused = administrator.order("/policy", &[("risk.0", "low"), ("approvers.0", approvers)]).await;
        assert!(refused.message().contains("1 to 3 approvers"), "{}", refused.text());
    }
}

#[tokio::test]
async fn an_incident_leaves_the_open_list_with_its_fault_and_stays_in_sight_while_its_alert_fires() {
    let site = Site::start().await;
    let id = site.open().await;
    let list = async || site.operator.get("/incidents").await.text();
    assert!(list().await.contains(&format!(r#"<li id="{id}""#)));
    site.approve(&id, json!({})).await;
    site.reach(&id, State::PostcheckReady).await;
    assert!(!list().await.contains(&format!(r#"<li id="{id}""#)));
    site.assess(&id).await;
    let list = list().await;
    assert!(!list.contains(&format!(r#"<li id="{id}""#)) && list.contains("Lessons that wait for review (1)"));
    assert!(list.contains(&format!("outlived-{id}")));
}
