//! From a proposal to its verdict, by every exit.

use authority::{Role, State};
use futures_util::future::join_all;
use serde_json::json;

use crate::{
    support,
    support::{CATALOG, MINUTE, Metrics, Site, Target, alert, resolved, until},
};

#[tokio::test]
async fn an_approved_action_runs_once_as_approved_and_ends_in_a_receipt() {
    let site = Site::start().await;
    let (id, _) = site.learn().await;
    assert_eq!(site.outside.world().actions, [("checkout".to_owned(), json!({"limit": 16}))]);
    assert_eq!(
        site.close_and_list_events(&id).await,
        [
            "incident_opened",
            "mitigation_proposed",
            "proposal_approved",
            "dispatch_started",
            "dispatch_finished",
            "postcheck_observed",
            "postcheck_assessed",
            "memory_certified"
        ]
    );
    let statements = site.receipt(&id).await.statements;
    assert_eq!((statements.passkey, statements.pinned, statements.session), (2, 2, 0));
}

#[tokio::test]
async fn an_altered_digest_or_a_stale_epoch_approves_nothing() {
    let site = Site::start().await;
    let id = site.open().await;
    site.propose(&id, json!({})).await.ok();
    assert_eq!(
        site.operator.command(&id, "approve", &[("digest", &"0".repeat(64))]).await.refusal(),
        (409, "DIGEST_MISMATCH")
    );
    assert_eq!(site.operator.command(&id, "approve", &[("epoch", "1")]).await.refusal(), (409, "STALE_EPOCH"));
    assert_eq!((site.state(&id).await, site.outside.actions()), (json!("AWAITING_OPERATOR_APPROVAL"), 0));
}

#[tokio::test]
async fn approvals_at_once_on_two_servers_start_the_action_once() {
    let site = Site::start().await;
    let (_second, _server) = support::serve((*site.workflow.settings).clone()).await;
    let id = site.open().await;
    site.propose(&id, json!({})).await.ok();

    let asked = join_all((0..8).map(|_| site.operator.ask(&id, "approve", &[]))).await;
    let replies = join_all(asked.into_iter().map(|reply| site.operator.countersign(reply))).await;
    assert_eq!(replies.iter().filter(|reply| reply.status == 200).count(), 1);
    site.reach(&id, State::PostcheckReady).await;
    assert_eq!(site.outside.actions(), 1);
}

#[tokio::test]
async fn a_proposal_that_nobody_answers_expires() {
    let site = Site::start().await;
    let id = site.open().await;
    site.propose(&id, json!({})).await.ok();
    site.wait(29 * MINUTE).await;
    assert_eq!(site.state(&id).await, "AWAITING_OPERATOR_APPROVAL");
    site.wait(2 * MINUTE).await;
    assert_eq!(site.close_and_list_events(&id).await[2..], ["proposal_expired", "incident_closed"]);
}

#[tokio::test]
async fn a_fix_that_fails_returns_the_tools_whatever_the_agent_says() {
    let site = Site::start().await;
    let id = site.open().await;
    site.outside.world().target = Target::Answers(200);
    site.approve(&id, json!({})).await;
    let (verdict, memory) = site.assess(&id).await;
    assert_eq!(verdict, "not_recovered");
    assert!(site.offers(&id, "propose_mitigation").await);
    assert!(site.reviewer.get(&format!("/review/{memory}")).await.text().contains("Disagrees with the verdict"));
}

#[tokio::test]
async fn only_what_certainly_did_not_run_counts_as_refused() {
    let site = Site::start().await;
    let id = site.open().await;
    site.outside.world().target = Target::Answers(403);
    site.approve(&id, json!({})).await;
    site.reach(&id, State::Investigating).await;

    for status in [500, 302] {
        site.outside.world().target = Target::Answers(status);
        site.approve(&id, json!({})).await;
        site.reach(&id, State::ExecutionUnknown).await;
        site.operator.command(&id, "abandon", &[("reason", "It did not run.")]).await.ok();
    }
    assert_eq!(site.outside.actions(), 3);

    // It never listens, and keeps any other test from taking its port.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let closed_port = socket.local_addr().unwrap();
    site.apply_catalog(&CATALOG.replace("OUTSIDE", &format!("http://{closed_port}"))).await;
    site.approve(&id, json!({})).await;
    site.reach(&id, State::Investigating).await;
    assert_eq!(site.close_and_list_events(&id).await.iter().filter(|kind| *kind == "attempt_abandoned").count(), 2);
}

#[tokio::test]
async fn a_target_that_does_not_answer_in_time_leaves_the_outcome_unknown() {
    let site = Site::start().await;
    site.apply_catalog(&CATALOG.replace("timeout: 60s", "timeout: 10s")).await;
    let id = site.open().await;
    site.outside.world().target = Target::Hangs;
    site.approve(&id, json!({})).await;
    site.reach(&id, State::ExecutionUnknown).await;

    site.outside.world().healthy_since = Some(site.workflow.clock.now());
    site.operator.command(&id, "attest", &[]).await.ok();
    assert_eq!((site.assess(&id).await.0.as_str(), site.outside.actions()), ("recovered", 1));
}

#[tokio::test]
async fn a_crash_in_mid_call_never_sends_the_action_again() {
    let mut site = Site::start().await;
    let id = site.open().await;
    site.outside.world().target = Target::Hangs;
    site.approve(&id, json!({})).await;
    until("the request", async || (site.outside.actions() == 1).then_some(())).await;

    site.server = None;
    let (app, server) = support::serve((*site.workflow.settings).clone()).await;
    (site.workflow, site.app, site.server) = (app.workflow.clone(), app, Some(server));
    // Past the dead worker's lease, but not past the request's time-out.
    site.wait(MINUTE / 2).await;
    site.reach(&id, State::Executing).await;
    site.wait(MINUTE).await;
    site.reach(&id, State::ExecutionUnknown).await;
    assert_eq!(site.outside.actions(), 1);
}

#[tokio::test]
async fn a_retry_measures_again_and_never_acts_again() {
    let site = Site::start().await;
    let id = site.open().await;
    site.outside.world().metrics = Metrics::Down;
    site.approve(&id, json!({})).await;
    site.reach(&id, State::PostcheckUnavailable).await;

    // The source is back a minute later, but has nothing for the time that it was down.
    site.wait(MINUTE).await;
    let acted_at = site.outside.world().healthy_since.unwrap();
    site.outside.world().metrics = Metrics::Gap(acted_at, site.workflow.clock.now());
    site.operator.ask(&id, "retry", &[]).await.ok();
    let (verdict, memory) = site.assess(&id).await;
    assert_eq!((verdict.as_str(), site.outside.actions()), ("recovered", 1));
    site.reviewer.rule(&memory, "certified", &[]).await.ok();
    assert_eq!(
        site.close_and_list_events(&id).await[5..9],
        ["postcheck_unavailable", "postcheck_retried", "postcheck_rescheduled", "postcheck_observed"]
    );
}

#[tokio::test]
async fn partial_data_is_inconclusive_and_cannot_be_certified() {
    let site = Site::start().await;
    let id = site.open().await;
    site.outside.world().metrics = Metrics::Warning;
    site.approve(&id, json!({})).await;
    let (verdict, memory) = site.assess(&id).await;
    assert_eq!(verdict, "inconclusive");
    assert_eq!(site.reviewer.rule(&memory, "certified", &[]).await.refusal(), (409, "INCONCLUSIVE_OUTCOME"));
    assert!(!site.reviewer.get("/review").await.text().contains(&memory));
    assert!(site.reviewer.get("/review?inconclusive=on").await.text().contains(&memory));
}

#[tokio::test]
async fn people_run_a_whole_incident_with_no_agent_catalogue_or_metrics() {
    let site = Site::start_with(|settings, _| settings.prometheus = None).await;
    let (labels, began) = (alert("search", "IndexBehind"), site.now());
    site.send(&[support::firing(&labels, &began)]).await;
    let id = site.incidents("search").await[0]["id"].as_str().unwrap().to_owned();

    let steps = [("action", "manual_steps"), ("steps", "Rebuild the index."), ("rationale", "It is corrupt.")];
    site.operator.ask(&id, "propose", &steps).await.ok();
    assert!(site.operator.get(&format!("/incidents/{id}")).await.text().contains("Outside the catalogue"));
    site.operator.command(&id, "approve", &[]).await.ok();
    site.operator.command(&id, "attest", &[]).await.ok();
    site.wait(MINUTE).await;
    site.send(&[resolved(&labels, &began, &site.now())]).await;
    site.reach(&id, State::PostcheckReady).await;
    site.operator.ask(&id, "assess", &[("classification", "recovered")]).await.ok();
    assert_eq!((site.state(&id).await, site.outside.actions()), (json!("PENDING_REVIEW"), 0));
}

#[tokio::test]
async fn a_missing_assessment_times_out_and_still_leaves_a_memory() {
    let site = Site::start().await;
    let id = site.open().await;
    site.approve(&id, json!({})).await;
    site.reach(&id, State::PostcheckReady).await;
    site.wait(11 * MINUTE).await;
    let summary = site.inspect(&id).await;
    assert_eq!(
        (&summary["state"], &summary["last_memory"]["outcome"]),
        (&json!("PENDING_REVIEW"), &json!("recovered"))
    );
}

#[tokio::test]
async fn a_change_to_its_action_or_checks_voids_a_proposal_and_any_other_does_not() {
    let site = Site::start().await;
    let id = site.open().await;
    for (from, to) in [("act/{{target}}", "act/elsewhere"), ("below: 0.5", "below: 5")] {
        site.apply_catalog(CATALOG).await;
        site.propose(&id, json!({})).await.ok();
        let asked = site.operator.ask(&id, "approve", &[]).await;
        site.apply_catalog(&CATALOG.replace(from, to)).await;
        assert_eq!(site.operator.countersign(asked).await.refusal(), (409, "PROPOSAL_VOIDED"));
        assert_eq!((site.state(&id).await, site.outside.actions()), (json!("INVESTIGATING"), 0));
    }
    site.apply_catalog(CATALOG).await;
    site.propose(&id, json!({})).await.ok();
    site.apply_catalog(&CATALOG.replace("Restart it.", "Start it again.")).await;
    site.operator.command(&id, "approve", &[]).await.ok();
}

#[tokio::test]
async fn an_action_can_need_two_different_approvers() {
    let site = Site::start().await;
    let (id, second) = (site.open().await, site.member("Second operator", &[Role::Operator]).await);
    site.approve(&id, json!({"action": "drain", "params": {"zone": "east/1?x"}})).await;
    assert_eq!(site.operator.command(&id, "approve", &[]).await.refusal(), (403, "SEPARATION_OF_DUTIES"));
    assert_eq!((site.state(&id).await, site.outside.actions()), (json!("AWAITING_OPERATOR_APPROVAL"), 0));

    second.command(&id, "approve", &[]).await.ok();
    site.reach(&id, State::Observing).await;
    let (path, body) = site.outside.world().actions[0].clone();
    assert_eq!((path.as_str(), &body["params"]), ("east/1?x", &json!({"zone": "east/1?x"})));
    assert_eq!(
        body["approvals"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|approval| approval["event"]["signature"].is_object())
            .count(),
        2
    );
}

#[tokio::test]
async fn an_action_cools_down_across_incidents() {
    let site = Site::start().await;
    let (first, second) = (site.open().await, site.open_with(&alert("checkout", "HighErrors")).await);
    let restart = json!({"action": "restart", "params": {}});
    site.propose(&second, restart.clone()).await.ok();
    site.approve(&first, restart.clone()).await;
    site.reach(&first, State::Observing).await;

    assert_eq!(site.operator.command(&second, "approve", &[]).await.refusal(), (409, "ACTION_COOLING_DOWN"));
    site.operator.command(&second, "reject", &[]).await.ok();
    assert_eq!(site.propose(&second, restart.clone()).await.refusal(), (409, "ACTION_COOLING_DOWN"));
    site.wait(61 * MINUTE).await;
    site.propose(&second, restart).await.ok();
}

#[tokio::test]
async fn a_fix_made_in_a_terminal_is_judged_over_history_even_after_closing() {
    let site = Site::start().await;
    let id = site.open().await;
    site.operator.command(&id, "close", &[("reason", "Fixed it.")]).await.ok();
    site.receipt(&id).await;
    site.outside.world().healthy_since = Some(site.workflow.clock.now() + MINUTE / 2);
    site.wait(20 * MINUTE).await;

    site.operator.command(&id, "attest-fix", &[("steps", "Rolled back."), ("minutes", "20")]).await.ok();
    let (verdict, memory) = site.assess(&id).await;
    assert_eq!(verdict, "recovered");
    site.reviewer.rule(&memory, "certified", &[]).await.ok();
    let recalled = site.agent.call(&id, "recall_reviewed_memory", json!({})).await.ok();
    assert_eq!(
        (&recalled["untrusted"]["steps"], &recalled["provenance"]["retrospective"]),
        (&json!("Rolled back."), &json!(true))
    );
    assert!(site.receipt(&id).await.manifest.supersedes.is_some());
}

#[tokio::test]
async fn of_two_approvals_at_once_only_one_passes_a_cooldown() {
    let site = Site::start().await;
    let ids = [site.open().await, site.open_with(&alert("checkout", "HighErrors")).await];
    let mut asked = Vec::new();
    for id in &ids {
        site.propose(id, json!({"action": "restart", "params": {}})).await.ok();
        asked.push(site.operator.ask(id, "approve", &[]).await);
    }
    let replies = join_all(asked.into_iter().map(|reply| site.operator.countersign(reply))).await;
    assert_eq!(replies.iter().filter(|reply| reply.refusal() == (409, "ACTION_COOLING_DOWN")).count(), 1);
}
