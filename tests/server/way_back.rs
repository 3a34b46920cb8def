//! An approver sees what a fix will change, and it can be taken back. A plan runs in order, and each step at most once.

use std::sync::{Arc, Mutex};

use authority::State;
use axum::{Json, http::StatusCode, response::IntoResponse};
use countersign::catalog;
use serde_json::{Value, json};

use crate::support::{MINUTE, Site, StandIn, until};

const CATALOG: &str = r#"
services:
  checkout:
    recovery: { settle: 1m, window: 2m, step: 30s }
    checks:
      latency: { alerts: [HighLatency], query: latency, below: 0.5 }
actions:
  scale:
    description: Set the replicas.
    targets: [checkout]
    risk: low
    params: { replicas: { type: integer, min: 2, max: 20 } }
    request: { method: PUT, url: TARGET/scale, body: { replicas: "{{params.replicas}}" } }
    current: { request: { method: GET, url: TARGET/replicas }, value: /spec/replicas }
    dry_run: { request: { method: PUT, url: TARGET/try, body: { replicas: "{{params.replicas}}" } } }
    undo: { action: scale, params: { replicas: "{{current}}" } }
  pause:
    description: Pause the queue.
    targets: [checkout]
    risk: low
    cooldown: 1h
    request: { method: POST, url: TARGET/pause }
    undo: { action: resume }
  resume: { description: Resume it., targets: [checkout], risk: medium, cooldown: 1h, request: { method: POST, url: TARGET/resume } }
  wipe: { description: Wipe it., targets: [checkout], risk: high, approvers: 2, request: { method: POST, url: TARGET/wipe } }
  refuse: { description: It says no., targets: [checkout], risk: low, request: { method: POST, url: TARGET/refuse } }
  crash: { description: It breaks., targets: [checkout], risk: low, request: { method: POST, url: TARGET/crash } }
  by_hand: { description: By hand., targets: [checkout], risk: low, manual: Do it. }
  roll_back:
    description: Queue a rollback.
    targets: [checkout]
    risk: low
    request:
      method: POST
      url: TARGET/queue
      until_done: { url: TARGET/jobs, append: /id, value: /phase, done: [Succeeded], failed: [Failed], timeout: PATIENCE }
"#;

/// What the target holds, and each request that changed it with its `webhook-id`.
struct Held {
    replicas: Value,
    phase: &'static str,
    runs: Vec<(String, String)>,
}

struct Scene {
    site: Site,
    id: String,
    held: Arc<Mutex<Held>>,
    target: StandIn,
}

impl Scene {
    async fn new() -> Self {
        Self::waiting("1m").await
    }

    async fn waiting(patience: &str) -> Self {
        let held = Arc::new(Mutex::new(Held { replicas: json!(3), phase: "Running", runs: Vec::new() }));
        let shared = held.clone();
        let target = StandIn::start(move |asked| {
            let mut held = shared.lock().unwrap();
            let body: Value = serde_json::from_str(&asked.body).unwrap_or_default();
            let name = asked.url.path().trim_start_matches('/');
            if let Some(id) = asked.header("webhook-id") {
                let run = if name == "scale" { format!("scale {}", body["replicas"]) } else { name.into() };
                held.runs.push((run, id.into()));
            }
            Some(match name {
                "replicas" => Json(json!({"spec": {"replicas": held.replicas}})).into_response(),
                "try" => format!("would scale to {}", body["replicas"]).into_response(),
                "scale" => {
                    held.replicas = body["replicas"].clone();
                    let spec = json!({"scaled": true, "api_key": "k9f8a7d6s5a4", "env": [{"name": "MODE", "value": "private-mode"}]});
                    Json(json!({"apiVersion": "apps/v1", "kind": "Deployment", "spec": spec})).into_response()
                }
                "queue" => (StatusCode::ACCEPTED, Json(json!({"id": "a/7"}))).into_response(),
                "jobs/a%2F7" => Json(json!({"phase": held.phase})).into_response(),
                "refuse" => StatusCode::FORBIDDEN.into_response(),
                "crash" => StatusCode::BAD_GATEWAY.into_response(),
                _ => StatusCode::OK.into_response(),
            })
        })
        .await;
        let site = Site::start().await;
        site.apply_catalog(&CATALOG.replace("TARGET", &target.url).replace("PATIENCE", patience)).await;
        Self { id: site.open().await, site, held, target }
    }

    fn runs(&self) -> Vec<String> {
        self.held.lock().unwrap().runs.iter().map(|(run, _)| run.clone()).collect()
    }

    async fn room(&self) -> String {
        self.site.operator.get(&format!("/incidents/{}", self.id)).await.text()
    }

    async fn command(&self, name: &str, fields: &[(&str, &str)]) {
        self.site.operator.command(&self.id, name, fields).await.ok();
    }

    async fn section(&self, name: &str) -> Value {
        self.site.agent.call(&self.id, "inspect_incident", json!({"section": name})).await.ok()[name].take()
    }

    async fn reach(&self, state: State) {
        self.site.reach(&self.id, state).await;
    }
}

/// Steps such as `scale 8` and `pause`, as the arguments of a proposal.
fn plan(steps: &[&str]) -> Value {
    let step = |step: &&str| match step.split_once(' ') {
        Some((action, replicas)) => json!({"action": action, "params": {"replicas": replicas.parse::<i64>().unwrap()}}),
        None => json!({"action": step, "params": {}}),
    };
    let mut arguments = step(&steps[0]);
    arguments["then"] = steps[1..].iter().map(step).collect();
    arguments
}

#[tokio::test]
async fn the_approver_sees_the_change_and_the_dry_run_and_no_change_is_refused() {
    let scene = Scene::new().await;
    let refused = scene.site.propose(&scene.id, plan(&["scale 3"])).await;
    assert_eq!(refused.message(), "scale would change nothing: the value is 3 already.");
    scene.site.propose(&scene.id, plan(&["scale 8"])).await.ok();
    let room = scene.room().await;
    assert!(room.contains("<bdi>3</bdi> → <b><bdi>8</bdi></b>") && room.contains("would scale to 8"));
    assert_eq!(scene.runs(), [""; 0], "a read carries no signature");
}

#[tokio::test]
async fn a_value_that_cannot_be_read_whole_refuses_the_proposal() {
    let scene = Scene::new().await;
    for (value, cause) in [(Value::Null, "nothing at /spec/replicas"), (json!("x".repeat(201)), "not one line")] {
        scene.held.lock().unwrap().replicas = value;
        let refused = scene.site.propose(&scene.id, plan(&["scale 8"])).await;
        assert!(refused.message().contains(cause), "{}", refused.message());
    }
}

#[tokio::test]
async fn a_proposal_is_void_if_the_value_has_changed_by_the_time_of_sending() {
    let scene = Scene::new().await;
    scene.site.propose(&scene.id, plan(&["scale 8"])).await.ok();
    scene.held.lock().unwrap().replicas = json!(12);
    scene.command("approve", &[]).await;
    scene.reach(State::Investigating).await;
    assert!(scene.room().await.contains("was to be 3, and is now 12"));
    assert_eq!(scene.runs(), [""; 0]);
    assert!(scene.site.close_and_list_events(&scene.id).await.contains(&"proposal_voided".into()));
}

#[tokio::test]
async fn a_successful_answer_is_redacted_evidence_and_is_in_the_receipt() {
    let scene = Scene::new().await;
    scene.site.approve(&scene.id, plan(&["scale 8"])).await;
    scene.reach(State::Observing).await;
    let evidence = &scene.section("evidence").await[0];
    assert!(evidence["source"] == "fetched" && evidence["untrusted"].as_str().unwrap().contains(r#""scaled":true"#));
    assert_eq!(scene.site.tables_holding("k9f8a7d6s5a4").await, [""; 0]);
    assert_eq!(scene.site.tables_holding("private-mode").await, [""; 0]);
    scene.site.assess(&scene.id).await;
    scene.site.close_and_list_events(&scene.id).await;
    let files = scene.site.bundle(&scene.id).await.files;
    assert!(files.values().any(|bytes| String::from_utf8_lossy(bytes).contains("scaled")));
}

#[tokio::test]
async fn after_a_fix_that_did_not_work_its_undo_is_a_ready_proposal_that_waits_for_no_cooldown() {
    let scene = Scene::new().await;
    scene.site.approve(&scene.id, plan(&["resume"])).await;
    scene.site.assess(&scene.id).await;
    scene.site.approve(&scene.id, plan(&["pause", "scale 8"])).await;
    scene.site.assess(&scene.id).await;
    assert_eq!(scene.runs(), ["resume", "pause", "scale 8"], "an undo that nobody signed does not run");
    assert_eq!(
        scene.section("attempts").await[0]["untrusted"]["undo"],
        json!([
            {"action": "scale", "params": {"replicas": 3}, "target": "checkout"},
            {"action": "resume", "params": {}, "target": "checkout"},
        ])
    );

    scene.command("propose-undo", &[]).await;
    assert!(scene.room().await.contains("<bdi>8</bdi> → <b><bdi>3</bdi></b>"));
    scene.command("approve", &[]).await;
    scene.site.assess(&scene.id).await;
    assert_eq!(scene.runs()[3..], ["scale 3", "resume"]);
    assert!(!scene.room().await.contains("way-back"), "an undo has no undo");
    assert_eq!(scene.site.propose(&scene.id, plan(&["pause"])).await.refusal().1, "ACTION_COOLING_DOWN");
}

#[tokio::test]
async fn a_signed_undo_runs_once_at_the_first_failure_and_ends_the_wait_for_a_late_recovery() {
    let scene = Scene::new().await;
    scene.site.propose(&scene.id, plan(&["pause", "scale 8"])).await.ok();
    scene.command("approve", &[("undo", "on")]).await;
    assert_eq!(scene.site.assess(&scene.id).await.0, "not_recovered");
    scene.site.outside.world().healthy_since = Some(scene.site.workflow.clock.now());
    scene.site.wait(10 * MINUTE).await;

    assert_eq!(scene.runs(), ["pause", "scale 8", "scale 3", "resume"]);
    let ids: Vec<_> = scene.held.lock().unwrap().runs.iter().map(|(_, id)| id[64..].to_owned()).collect();
    assert_eq!(ids, ["", "-1", "-2", "-3"]);
    assert!(!scene.room().await.contains("way-back"));
    let events = scene.site.close_and_list_events(&scene.id).await;
    assert!(events.contains(&"undo_approved".into()) && !events.contains(&"late_recovery_observed".into()));
}

#[tokio::test]
async fn a_signed_undo_does_not_run_after_a_recovery_nor_over_a_value_that_someone_else_has_set() {
    for is_cured in [true, false] {
        let scene = Scene::new().await;
        scene.site.propose(&scene.id, plan(&["scale 8"])).await.ok();
        scene.command("approve", &[("undo", "on")]).await;
        scene.reach(State::Observing).await;
        if is_cured {
            scene.site.outside.world().healthy_since = Some(scene.site.workflow.clock.now());
        } else {
            scene.held.lock().unwrap().replicas = json!(12);
        }
        assert_eq!(scene.site.assess(&scene.id).await.0, if is_cured { "recovered" } else { "not_recovered" });
        assert_eq!(scene.runs(), ["scale 8"]);
    }
}

#[tokio::test]
async fn the_approver_is_told_when_the_value_lies_outside_what_the_undo_takes() {
    let scene = Scene::new().await;
    scene.held.lock().unwrap().replicas = json!(1);
    scene.site.propose(&scene.id, plan(&["scale 8"])).await.ok();
    assert!(scene.room().await.contains("there is no ready way back"));
    assert_eq!(scene.site.operator.command(&scene.id, "approve", &[("undo", "on")]).await.status, 409);
}

#[tokio::test]
async fn a_plan_stops_at_the_first_step_that_is_not_done_and_only_what_ran_is_undone_or_cools_down() {
    let scene = Scene::new().await;
    scene.site.approve(&scene.id, plan(&["scale 8", "scale 5", "refuse", "pause"])).await;
    scene.reach(State::Investigating).await;
    assert_eq!(scene.runs(), ["scale 8", "scale 5", "refuse"]);
    let undo = scene.section("attempts").await[0]["untrusted"]["undo"].take();
    assert_eq!(Vec::from_iter(undo.as_array().unwrap().iter().map(|step| &step["params"]["replicas"])), [8, 3]);
    scene.site.propose(&scene.id, plan(&["pause"])).await.ok();
}

#[tokio::test]
async fn a_step_whose_outcome_is_unknown_holds_the_plan_until_an_operator_attests_it() {
    let mut scene = Scene::new().await;
    scene.site.approve(&scene.id, plan(&["crash", "pause"])).await;
    scene.reach(State::ExecutionUnknown).await;
    scene.site.restart(async |_| {}).await;
    scene.site.wait(MINUTE).await;
    assert!(scene.runs() == ["crash"] && scene.room().await.contains("Attest that it ran, and run the next step"));
    scene.command("attest", &[("output", "It is there.")]).await;
    scene.reach(State::Observing).await;
    assert_eq!(scene.runs(), ["crash", "pause"]);
    assert_eq!(scene.section("evidence").await[0]["untrusted"], "It is there.");
}

#[tokio::test]
async fn the_strictest_step_or_undo_sets_the_risk_and_the_approvers() {
    let scene = Scene::new().await;
    scene.site.propose(&scene.id, plan(&["pause"])).await.ok();
    let now = scene.room().await.split(r#"class="fix""#).nth(1).unwrap().split("</p>").next().unwrap().to_owned();
    assert!(now.contains("Medium risk"), "{now}");
    scene.command("reject", &[]).await;

    scene.site.propose(&scene.id, plan(&["pause", "wipe"])).await.ok();
    scene.command("approve", &[("undo", "on")]).await;
    assert_eq!(scene.site.state(&scene.id).await, "AWAITING_OPERATOR_APPROVAL");
    let second = scene.site.member("Second", &[authority::Role::Operator]).await;
    second.command(&scene.id, "approve", &[]).await.ok();
    scene.site.assess(&scene.id).await;
    assert_eq!(scene.runs(), ["pause", "wipe"], "only one of the two signed the undo");
}

#[tokio::test]
async fn a_plan_is_refused_if_it_is_too_long_holds_manual_steps_or_repeats_what_must_cool_down() {
    let scene = Scene::new().await;
    for (steps, cause) in
        [(&["refuse"; 6][..], "then"), (&["pause", "by_hand"], "manual steps"), (&["pause", "pause"], "only once")]
    {
        let refused = scene.site.propose(&scene.id, plan(steps)).await;
        assert!((400..500).contains(&refused.status) && refused.message().contains(cause), "{}", refused.message());
    }
}

#[tokio::test]
async fn a_grant_must_cover_every_step_and_undo_and_each_step_takes_a_use() {
    let scene = Scene::new().await;
    let bounds = [("action", "scale"), ("min.replicas", "3"), ("max.replicas", "10")];
    scene.site.grant(&bounds).await;
    let is_granted = async |steps: &[&str]| {
        let is_granted =
            scene.site.propose(&scene.id, plan(steps)).await.ok()["proposal"]["approved_by_grant"].is_string();
        // It expires. After a rejection, no grant would apply at all.
        if !is_granted {
            scene.site.wait(31 * MINUTE).await;
        }
        is_granted
    };
    assert!(!is_granted(&["scale 8", "pause"]).await && !is_granted(&["scale 8", "scale 12"]).await);
    assert!(!is_granted(&["scale 4", "scale 5", "scale 6", "scale 7"]).await, "it has three uses");
    scene.held.lock().unwrap().replicas = json!(2);
    assert!(!is_granted(&["scale 8"]).await, "its undo is out of bounds");
    scene.held.lock().unwrap().replicas = json!(3);
    assert!(is_granted(&["scale 8", "scale 9"]).await);
    scene.site.assess(&scene.id).await;
    assert_eq!(scene.runs(), ["scale 8", "scale 9"]);
    scene.command("close", &[("reason", "Enough.")]).await;
    assert_eq!(Vec::from_iter(scene.site.receipt(&scene.id).await.grant_uses.iter().map(|used| used.number)), [1, 2]);
    assert!(scene.site.ask_for_grant(&[("action", "pause")]).await.message().contains("another action, resume"));
}

#[tokio::test]
async fn an_operator_puts_a_plan_together_by_form() {
    let scene = Scene::new().await;
    let added =
        scene.site.operator.ask(&scene.id, "add-step", &[("action", "scale"), ("params.replicas", "8")]).await.ok();
    let room = scene.site.operator.get(added["next"].as_str().unwrap()).await;
    assert!(room.text().contains("<code>scale (replicas 8) on checkout</code>"));
    let so_far = room.attribute(r#"name="plan" value=""#).replace("&#34;", "\"");
    scene.command("propose", &[("plan", &so_far), ("action", "pause"), ("rationale", "Both.")]).await;
    scene.command("approve", &[]).await;
    scene.reach(State::Observing).await;
    assert_eq!(scene.runs(), ["scale 8", "pause"]);
}

#[tokio::test]
async fn queued_work_is_polled_until_it_is_done_has_failed_or_is_overdue() {
    for (phase, patience, state) in [
        ("Succeeded", "1m", State::Observing),
        ("Failed", "1m", State::Investigating),
        // Long enough for a slow machine to read the status once.
        ("Running", "12s", State::ExecutionUnknown),
    ] {
        let scene = Scene::waiting(patience).await;
        scene.site.approve(&scene.id, plan(&["roll_back"])).await;
        until("a poll", async || scene.target.asked().iter().any(|asked| asked.url.path() != "/queue").then_some(()))
            .await;
        scene.held.lock().unwrap().phase = phase;
        scene.reach(state).await;
        assert!(scene.section("attempts").await[0]["untrusted"]["detail"].as_str().unwrap().contains(phase));
        assert_eq!(scene.runs(), ["queue"]);
    }
}

#[test]
fn a_catalogue_that_would_misuse_a_read_or_an_undo_is_refused_with_the_cause() {
    let whole = CATALOG.replace("TARGET", "http://127.0.0.1:1").replace("PATIENCE", "1m");
    for (from, to, cause) in [
        ("method: GET", "method: DELETE", "current: its request must be a GET"),
        ("/try", "/scale", "dry_run: its request is the action's own"),
        ("value: /spec/replicas", "value: spec.replicas", "must be a JSON pointer"),
        ("action: resume }", "action: resum }", "undo: there is no action \"resum\""),
        ("action: resume }", "action: by_hand }", "undo: manual steps have no undo"),
        ("action: resume }", "action: scale }", "undo: give exactly the params of scale"),
        ("action: resume }", "action: scale, params: { replicas: 1 } }", "undo: replicas must be integer, 2 to 20"),
        ("action: resume }", "action: scale, params: { replicas: '{{current}}' } }", "an action with current"),
        ("1:1/jobs", "1:2/jobs", "until_done: its url must be on the request's host"),
        ("cooldown: 1h\n", "takes_up_to: 2d\n", "takes_up_to needs whole seconds, and at most a day"),
        ("manual: Do it.", "manual: Do it., run: { runner: a, script: b }", "give either request, run or manual"),
    ] {
        let problems = catalog::parse(&[("test.yaml".into(), whole.replace(from, to))]).unwrap_err();
        assert!(problems[0].message.contains(cause), "{to}: {}", problems[0]);
    }
}
