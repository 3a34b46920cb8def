//! Who works when, and what each is told.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use authority::{Role, State};
use countersign::store::jobs;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::{APIS, Asked, Scene, Turn, call, diligent, throttle};
use crate::support::{MINUTE, Target, alert, firing, until};

#[tokio::test]
async fn two_tables_lead_from_an_alert_to_a_proposal_that_waits_and_on_to_the_papers() {
    for api in APIS {
        let scene = Scene::start_with(api, "", diligent, |_, _| {}).await;
        let (id, site) = (scene.open().await, &scene.site);
        assert_eq!(
            scene.written().await,
            ["triage_recorded", "hypothesis_recorded", "mitigation_proposed"],
            "{:?}",
            scene.tasks().await
        );
        assert_eq!((site.state(&id).await, site.outside.actions()), (json!("AWAITING_OPERATOR_APPROVAL"), 0));
        assert_eq!(site.section(&id, "board").await[0]["evidence"][0], site.section(&id, "evidence").await[0]["id"]);
        let room = site.room(&id).await;
        assert!(
            room.contains("It proposed throttle.") && room.contains("5250 of 3000000 tokens (3000 cached), 5 calls"),
            "{api}"
        );
        let first = &scene.model.asked()[0];
        assert_eq!(first.tools, ["inspect_incident", "record_triage", "ask_operator"]);
        assert_eq!(first.body["model"], "scripted-max");
        assert_eq!(first.body.to_string().matches("cache_control").count(), if api == "anthropic" { 2 } else { 0 });

        site.operator.command(&id, "approve", &[]).await.ok();
        site.reach(&id, State::PendingReview).await;
        scene.rest().await;
        assert_eq!(scene.model.roles(), ["triage", "investigator", "remediation", "assessor", "scribe"]);
        let postmortem = site.operator.get(&format!("/incidents/{id}/postmortem.md")).await.text();
        let drafted = "*A model wrote this section (scripted-max), and nobody has checked it.*\n\n\
            > Checkout was \\*surely\\* overloaded.\n>\n> *It rests on a claim that is open (likely):* Too many requests run at once.\n\n## Cause";
        assert!(postmortem.contains(drafted), "{postmortem}");
        assert!(
            site.operator
                .get(&format!("/incidents/{id}/change-record.md"))
                .await
                .text()
                .contains("> The limit was lowered.")
        );

        let memory = site.inspect(&id).await["last_memory"]["id"].as_str().unwrap().to_owned();
        site.reviewer.rule(&memory, "certified", &[]).await.ok();
        let story = site.receipt(&id).await.story.join("\n");
        assert!(story.contains("The remediation responder (scripted-max, definition "), "{story}");
        assert!(site.operator.get("/agents").await.text().contains("The remediation responder (scripted-max"));
    }
}

#[tokio::test]
async fn they_wait_for_their_owner_and_say_so() {
    let scene = Scene::start_with("openai", "", diligent, |settings, _| {
        settings.responders.as_mut().unwrap().owner = "Night shift".into();
    });
    let scene = scene.await;
    let id = scene.site.open().await;
    until("the room to say why", async || {
        scene.site.room(&id).await.contains("Night shift, is no operator").then_some(())
    })
    .await;
    assert!(scene.model.asked().is_empty());

    scene.site.member("Night shift", &[Role::Operator]).await;
    scene.site.sql().await.execute("update responder_runs set due_at = now()", &[]).await.unwrap();
    scene.site.reach(&id, State::AwaitingApproval).await;
    assert!(!scene.site.room(&id).await.contains("is no operator"));
}

#[tokio::test]
async fn no_model_is_called_while_a_person_decides_and_a_rejection_wakes_only_remediation() {
    let hold = CancellationToken::new();
    let has_drafted = hold.clone();
    let script = move |asked: &Asked| match asked.role.as_str() {
        "remediation" if asked.has("Sixteen is too low.") => {
            Turn::After(has_drafted.clone(), Box::new(diligent(asked)))
        }
        _ => diligent(asked),
    };
    let scene = Scene::start("", script).await;
    let (id, site) = (scene.open().await, &scene.site);
    site.operator.command(&id, "release-fact", &[("fact", "Checkout is slow.")]).await.ok();
    site.note(&id, "It began with the sale.", true).await.ok();
    scene.rest().await;
    assert_eq!(scene.model.asked().len(), 5);

    site.operator.command(&id, "reject", &[("reason", "Sixteen is too low.")]).await.ok();
    // A proposal would interrupt the update on the fact, which would then begin again at the next rejection.
    let ended = "select role from responder_tasks where role = 'communicator' and status <> 'working'";
    until("the communicator", async || scene.column(ended).await.pop()).await;
    hold.cancel();
    scene.rest().await;
    let again = scene.model.of("remediation").pop().unwrap();
    assert!(
        again.has("Sixteen is too low.")
            && again.has(r#"{"about":"note","from":"operator","text":"It began with the sale."}"#)
    );
    assert_eq!(site.state(&id).await, "AWAITING_OPERATOR_APPROVAL");

    let before = scene.model.roles().len();
    site.operator.command(&id, "reject", &[]).await.ok();
    scene.rest().await;
    assert_eq!(scene.model.roles()[before..], ["remediation"]);

    site.wait(31 * MINUTE).await;
    scene.rest().await;
    assert_eq!(site.state(&id).await, "INVESTIGATING", "what expired unanswered is not proposed again");
}

#[tokio::test]
async fn a_failed_fix_and_a_new_alert_wake_the_investigator() {
    let has_tried = Arc::new(AtomicBool::new(false));
    let script = move |asked: &Asked| match asked.role.as_str() {
        "remediation" if has_tried.swap(true, Relaxed) => Turn::Says("No action would help."),
        _ => diligent(asked),
    };
    let scene = Scene::start("", script).await;
    let (id, site) = (scene.open().await, &scene.site);
    site.outside.world().target = Target::Answers(200);
    site.operator.command(&id, "approve", &[]).await.ok();
    site.reach(&id, State::Observing).await;
    site.reach(&id, State::Investigating).await;
    scene.rest().await;
    assert_eq!(scene.model.roles()[3..], ["assessor", "investigator", "remediation"]);
    assert_eq!(scene.tasks().await.pop().unwrap(), "remediation done: No action would help.");

    let mut another = alert("checkout", "HighLatency");
    another["pod"] = "b".into();
    let repeat = [firing(&another, &site.now())];
    for _ in 0..2 {
        site.send(&repeat).await;
        scene.rest().await;
    }
    assert_eq!(scene.model.roles()[6..], ["investigator", "remediation"]);
}

#[tokio::test]
async fn a_note_passes_the_specialist_by_and_lands_at_the_investigators_next_step() {
    let hold = CancellationToken::new();
    let noted = hold.clone();
    let script = move |asked: &Asked| match (asked.role.as_str(), asked.step) {
        ("investigator", 0) => call("ask_specialist", &json!({"specialist": "telemetry", "question": "Is it slow?"})),
        ("telemetry", 0) => Turn::After(noted.clone(), Box::new(call("query_telemetry", &json!({"query": "latency"})))),
        ("telemetry", 1) => call(
            "report_findings",
            &json!({"summary": "Yes.", "findings": [{"statement": "Slow.", "evidence": ["evd_00000000000000000000"]}]}),
        ),
        ("telemetry", _) => call(
            "report_findings",
            &json!({"summary": "Yes.", "findings": [{"statement": "Slow.", "evidence": [asked.id("evd")]}]}),
        ),
        _ => diligent(asked),
    };
    let scene = Scene::start("", script).await;
    let id = scene.site.open().await;
    until("the specialist", async || scene.model.of("telemetry").pop()).await;
    scene.site.note(&id, "Look at the sale.", false).await.ok();
    hold.cancel();
    scene.rest().await;

    let specialist = scene.model.of("telemetry").pop().unwrap();
    assert!(specialist.has("Is it slow?") && specialist.has("UNKNOWN_EVIDENCE") && !specialist.has("the sale"));
    assert_eq!(specialist.tools, ["inspect_incident", "query_telemetry", "list_metrics", "report_findings"]);
    let investigator = &scene.model.of("investigator")[1];
    assert!(investigator.has(r#""findings":[{"statement":"Slow.""#));
    assert_eq!(
        investigator.last(),
        r#"{"operator_says":[{"about":"note","from":"unsigned_browser","text":"Look at the sale."}]}"#
    );
    assert!(scene.model.of("remediation")[0].has("Look at the sale."));
    assert_eq!(scene.model.of("remediation").len(), 1);
}

#[tokio::test]
async fn the_precedent_specialist_searches_in_different_words_and_may_find_nothing() {
    let script = |asked: &Asked| match (asked.role.as_str(), asked.step) {
        ("investigator", 0) => call("ask_specialist", &json!({"specialist": "precedent", "question": "Seen before?"})),
        ("investigator", _) => Turn::Says("It is new."),
        ("precedent", 0) => call("search_precedent", &json!({"query": "slow checkout"})),
        ("precedent", 2) => call("search_precedent", &json!({"query": "pool exhausted"})),
        ("precedent", _) => call("report_findings", &json!({"summary": "Nothing applies."})),
        _ => diligent(asked),
    };
    let scene = Scene::start("", script).await;
    scene.open().await;
    assert!(scene.model.of("precedent")[2].last().contains("Search at least twice first"));
    assert_eq!(scene.tasks().await[2], "precedent done: Nothing applies.");
}

#[tokio::test]
async fn taking_the_tools_away_stops_the_run_and_giving_them_back_resumes_it() {
    let hangs = Arc::new(AtomicBool::new(true));
    let script = move |asked: &Asked| match asked.role.as_str() {
        "investigator" if hangs.swap(false, Relaxed) => Turn::Hangs,
        _ => diligent(asked),
    };
    let scene = Scene::start("", script).await;
    let id = scene.site.open().await;
    until("the investigator", async || scene.model.of("investigator").pop()).await;
    assert!(scene.site.room(&id).await.contains("The responders are investigating"));
    scene.site.operator.command(&id, "take-tools", &[]).await.ok();
    scene.rest().await;
    assert_eq!(scene.tasks().await[1..], ["investigator interrupted: An operator took the tools away."]);

    scene.site.operator.command(&id, "return-tools", &[]).await.ok();
    scene.rest().await;
    assert_eq!(scene.model.roles(), ["triage", "investigator", "investigator", "remediation"]);
}

#[tokio::test]
async fn the_critic_sends_a_draft_back_once_and_its_objection_keeps_a_grant_away() {
    let script = |asked: &Asked| match asked.role.as_str() {
        "critic" => {
            call("rule_on_draft", &json!({"checked": "The graph.", "objection": "The <b>database</b> fits too."}))
        }
        "remediation" if asked.has("The critic has sent your draft back") => call("propose_mitigation", &throttle(12)),
        _ => diligent(asked),
    };
    let other = super::Provider::start(script).await;
    let more =
        format!("models.critic = 'other'\n[models.other]\napi = 'anthropic'\nurl = '{}'\nmodel = 'second'", other.url);
    let scene = Scene::start(&more, script).await;
    scene.appoint().await;
    scene.grant().await;
    let (id, site) = (scene.open().await, &scene.site);
    assert_eq!(scene.model.roles(), ["triage", "investigator", "remediation", "remediation"]);
    assert_eq!(other.roles(), ["critic", "critic"]);
    assert!(other.asked()[1].has(r#""params":{"limit":12}"#));
    assert_eq!((site.state(&id).await, site.outside.actions()), (json!("AWAITING_OPERATOR_APPROVAL"), 0));
    assert_eq!(scene.written().await.iter().filter(|event| *event == "mitigation_proposed").count(), 1);
    let room = site.room(&id).await;
    let decision = room.split_once(r#"id="approve""#).unwrap().0;
    assert!(decision.contains("The critic objects") && decision.contains("The &#60;b&#62;database"), "{decision}");
}

#[tokio::test]
async fn the_critics_agreement_approves_nothing_and_its_silence_is_an_objection() {
    for (has_grant, answers, actions) in [(false, true, 0), (true, true, 1), (true, false, 0)] {
        let script =
            move |asked: &Asked| if asked.role == "critic" && !answers { Turn::Declines } else { diligent(asked) };
        let scene = Scene::start("critic = 'On'", script).await;
        scene.appoint().await;
        if has_grant {
            scene.grant().await;
        }
        let id = scene.open().await;
        scene.site.drain_jobs().await;
        assert_eq!((scene.model.of("critic").len(), scene.site.outside.actions()), (1, actions));
        assert_eq!(scene.site.room(&id).await.contains("The critic gave no ruling."), !answers);
    }
}

#[tokio::test]
async fn the_critic_is_called_for_a_risky_draft_unless_it_is_off() {
    for (setting, calls) in [("", 1), ("critic = 'off'", 0)] {
        let script = |asked: &Asked| match asked.role.as_str() {
            "remediation" => {
                call("propose_mitigation", &json!({"action": "restart", "params": {}, "rationale": "Why not."}))
            }
            _ => diligent(asked),
        };
        let scene = Scene::start(setting, script).await;
        let id = scene.open().await;
        assert_eq!(
            (scene.model.of("critic").len(), scene.site.state(&id).await),
            (calls, json!("AWAITING_OPERATOR_APPROVAL"))
        );
    }
}

#[tokio::test]
async fn a_question_reaches_the_room_and_the_channels_and_its_answer_wakes_the_team() {
    let question = json!({"question": "Is the sale on?", "choices": ["Yes", "No"]});
    let script = move |asked: &Asked| match (asked.role.as_str(), asked.step) {
        ("remediation", _) if asked.has("the answer is: Yes") => diligent(asked),
        ("remediation", 0) => call("ask_operator", &question),
        ("remediation", _) => Turn::Says("It depends on the sale."),
        _ => diligent(asked),
    };
    let scene =
        Scene::start_with("openai", "", script, |settings, outside| outside.listen_for("question", settings)).await;
    let (id, site) = (scene.open().await, &scene.site);
    site.drain_jobs().await;
    let [notice] = &site.outside.told("question")[..] else { panic!("one notice") };
    assert_eq!(notice["detail"], "An agent asks, in its own unchecked words: “Is the sale on?” Choices: Yes / No.");

    let yes = site
        .operator
        .get(&format!("/incidents/{id}"))
        .await
        .attribute(r#"<button name="note" value=""#)
        .replace("&#39;", "'");
    site.note(&id, &yes, true).await.ok();
    scene.rest().await;
    assert!(
        scene
            .model
            .of("remediation")
            .pop()
            .unwrap()
            .has(r#""from":"operator","text":"To an agent's question 1 (“Is the sale on?”) the answer is: Yes""#)
    );
    assert_eq!(site.state(&id).await, "AWAITING_OPERATOR_APPROVAL");
    assert!(!site.room(&id).await.contains(r#"<button name="note""#));
}

#[tokio::test]
async fn any_agent_can_ask_a_few_questions_and_learn_who_answered() {
    let site = crate::support::Site::start().await;
    let id = site.open().await;
    let ask = async |question: &str| {
        site.agent.call(&id, "ask_operator", json!({"question": question, "choices": ["A", "B"]})).await
    };
    assert_eq!(ask("Sign in at https://example.com?").await.refusal(), (400, "INVALID_ARGUMENTS"));
    assert_eq!(ask("Which?").await.ok()["answer"], Value::Null);
    for (choice, is_signed, expected) in [
        ("A", false, json!({"choice": "A", "from": "unsigned_browser"})),
        ("B", true, json!({"choice": "B", "from": "operator"})),
        ("A", false, json!({"choice": "B", "from": "operator"})),
    ] {
        site.note(&id, &format!("To an agent's question 1 (“Which?”) the answer is: {choice}"), is_signed).await.ok();
        assert_eq!(ask("Which?").await.ok()["answer"], expected);
    }
    for number in 2..=5 {
        ask(&format!("Question {number}?")).await.ok();
    }
    assert_eq!(ask("One more?").await.refusal(), (409, "CONFLICT"));
}

#[tokio::test]
async fn the_communicator_works_beside_the_investigator_and_sees_only_released_facts() {
    let script = |asked: &Asked| if asked.role == "investigator" { Turn::Hangs } else { diligent(asked) };
    let scene = Scene::start("", script).await;
    let (id, site) = (scene.site.open().await, &scene.site);
    until("the investigator", async || scene.model.of("investigator").pop()).await;
    site.note(&id, "It is the secret migration.", true).await.ok();
    site.operator.command(&id, "release-fact", &[("fact", "Checkout is slow.")]).await.ok();
    let last = until("the communicator", async || scene.model.of("communicator").into_iter().nth(1)).await;
    assert!(last.has("Checkout is slow.") && !last.has("secret migration") && !last.has("Latency"), "{:?}", last.given);
    assert_eq!(last.tools, ["inspect_incident", "draft_update"]);
    assert!(site.room(&id).await.contains("It is slow."), "{}", last.last());
    assert!(site.outside.world().notices.is_empty());
}

#[tokio::test]
async fn a_group_gets_one_run_on_its_origin_which_can_propose_on_any_member() {
    let script = |asked: &Asked| match asked.role.as_str() {
        "investigator" => Turn::Says("It is inventory."),
        "remediation" => {
            let related = asked.given[0].split_once("section related:").unwrap().1;
            let other = &related[related.find(r#""related":[{"id":""#).unwrap() + 18..][..24];
            call(
                "propose_mitigation",
                &json!({"incident": other, "action": "restart", "params": {}, "rationale": "Clear it."}),
            )
        }
        _ => diligent(asked),
    };
    let scene = Scene::start("critic = 'off'", script).await;
    let site = &scene.site;
    let alerts = ["checkout", "inventory"].map(|service| firing(&alert(service, "HighLatency"), &site.now()));
    site.send(&alerts).await;
    scene.rest().await;
    let [checkout, inventory] =
        [site.incidents("checkout").await.remove(0), site.incidents("inventory").await.remove(0)];
    assert_eq!(scene.model.roles(), ["triage", "investigator", "remediation"]);
    assert_eq!(
        scene.column("select distinct incident from responder_tasks").await,
        [inventory["id"].as_str().unwrap()]
    );
    assert_eq!(
        (&checkout["state"], &inventory["state"]),
        (&json!("AWAITING_OPERATOR_APPROVAL"), &json!("INVESTIGATING"))
    );

    site.open_with(&alert("checkout", "HighErrors")).await;
    scene.rest().await;
    assert_eq!(scene.model.roles().len(), 3, "a person is deciding for the group");
}

#[tokio::test]
async fn on_request_they_start_on_a_click_and_no_grant_covers_what_follows() {
    let scene = Scene::start("start = 'on_request'", diligent).await;
    scene.appoint().await;
    scene.grant().await;
    let (id, site) = (scene.open().await, &scene.site);
    assert!(scene.model.asked().is_empty() && site.room(&id).await.contains("Call the responders in"));
    site.operator.post_form(&format!("/incidents/{id}/responders"), &[]).await.ok();
    scene.rest().await;
    assert_eq!((site.state(&id).await, site.outside.actions()), (json!("AWAITING_OPERATOR_APPROVAL"), 0));
}

#[tokio::test]
async fn nobody_waits_afresh_for_a_first_look_that_is_long_overdue() {
    let scene = Scene::start("start = 'on_request'", diligent).await;
    let (id, site) = (scene.open().await, &scene.site);
    let tx = site.workflow.database.begin().await.unwrap();
    jobs::hold(&tx, site.tenant, &jobs::TakeFirstLook { incident: id.parse().unwrap() }).await.unwrap();
    tx.commit().await.unwrap();
    site.wait(MINUTE).await;
    let called_at = site.workflow.clock.now();
    site.operator.post_form(&format!("/incidents/{id}/responders"), &[]).await.ok();
    scene.rest().await;
    assert_eq!(site.state(&id).await, "AWAITING_OPERATOR_APPROVAL");
    // Triage and the investigator would each have waited half of this.
    assert!(site.workflow.clock.now().since(called_at) < MINUTE);
}

#[tokio::test]
async fn a_role_that_only_talks_of_its_work_is_not_shown_as_done() {
    let script = |asked: &Asked| match asked.role.as_str() {
        "triage" => Turn::Says("It is critical."),
        _ => diligent(asked),
    };
    let scene = Scene::start("", script).await;
    let id = scene.open().await;
    assert_eq!(scene.tasks().await[0], "triage stopped: It recorded nothing. It is critical.");
    assert_eq!(scene.site.state(&id).await, "AWAITING_OPERATOR_APPROVAL");
}

#[tokio::test]
async fn another_tenants_incidents_reach_no_model() {
    let scene = Scene::start("", diligent).await;
    let neighbour = scene.site.neighbour().await;
    let id = neighbour.open().await;
    assert_eq!(
        neighbour.operator.post_form(&format!("/incidents/{id}/responders"), &[]).await.refusal(),
        (409, "CONFLICT")
    );
    assert!(scene.column("select incident from responder_cues").await.is_empty());
}
