//! Postmortems, follow-ups, and what an incident suggests for the catalogue.

use authority::{Role, tenant::TokenScope};
use countersign::{catalog, settings::Settings, store::tenant::tokens::Reach};
use serde_json::{Value, json};

use crate::{
    support,
    support::{DAY, MINUTE, Site, alert, alert_in, firing, must_fit, resolved},
};

#[tokio::test]
async fn a_postmortem_is_edited_from_its_draft_and_signed_off_into_review() {
    let site = Site::start().await;
    let (id, other) = (site.open().await, site.member("Another", &[Role::Operator]).await);
    let page = format!("/incidents/{id}/postmortem");
    let draft = site.operator.get(&page).await.text();
    assert!(draft.contains("## Timeline") && !draft.contains("Status: draft"));

    let text = "# The quokka outage\r\n\r\nThe quokka pool ran dry, so we raised it. password=hunter2hunter2";
    for text in ["A first try.", text] {
        let early =
            site.operator.order(&page, &[("text", text), ("revision", "0"), ("editor", "one"), ("sign", "yes")]).await;
        assert_eq!(early.message(), "It is saved. Sign it off once the incident is over.");
    }
    assert_eq!(other.order(&page, &[("text", "Mine."), ("revision", "0")]).await.status, 409);
    let auditor = site.auditor().await;
    assert!(
        auditor
            .get(&format!("/api/v1/incidents/{id}/postmortem.md"))
            .await
            .text()
            .starts_with("# The quokka outage\n\nThe quokka")
    );
    assert_eq!(site.tables_holding("hunter2").await, [""; 0]);

    site.operator.command(&id, "close", &[("reason", "Over.")]).await.ok();
    let signing = [("text", text), ("revision", "2"), ("sign", "yes")];
    assert_eq!(site.operator.post_form(&page, &signing).await.refusal(), (403, "PASSKEY_REQUIRED"));
    site.operator.order(&page, &signing).await.ok();
    assert_eq!(site.operator.order(&page, &signing).await.ok()["notice"], "This text has been signed off already.");
    let listed = auditor.get("/api/v1/memory?state=PENDING_REVIEW&service=checkout").await.ok();
    must_fit("Memories", &listed);
    let memory = listed["memories"][0]["id"].as_str().unwrap();
    assert!(site.operator.get(&page).await.text().contains(&format!(r#"href="/memory/{memory}">Signed off"#)));

    site.reviewer.rule(memory, "certified", &[]).await.ok();
    let detail = auditor.get(&format!("/api/v1/memory/{memory}")).await.ok();
    must_fit("MemoryDetail", &detail);
    assert_eq!(
        (&detail["title"], &detail["state"], detail["rulings"].as_array().unwrap().len()),
        (&json!("The quokka outage"), &json!("CERTIFIED"), 1)
    );
    let (later, question) = (site.open_with(&alert("billing", "Slow")).await, json!({"query": "quokka pool ran dry"}));
    assert!(site.agent.call(&later, "search_precedent", question.clone()).await.text().contains(memory));
    let narrow = support::token(
        &site.app,
        &site.operator,
        Reach { services: vec!["billing".into()], ..TokenScope::Agent.into() },
    )
    .await;
    assert!(!narrow.call(&later, "search_precedent", question).await.text().contains(memory));
}

#[tokio::test]
async fn a_follow_up_reaches_the_tracker_reminds_its_owner_and_shows_when_the_fault_returns() {
    let site = Site::start_with(|settings, outside| {
        outside.add_channel("tracker", &json!({"events": ["follow_up"]}), settings);
        outside.add_channel("team", &json!({}), settings);
    })
    .await;
    let (id, owner) = (site.open_with(&alert_in("prod")).await, site.operator.id.to_string());
    site.operator.command(&id, "close", &[("reason", "Over.")]).await.ok();
    let due = (site.workflow.clock.now() + 3 * DAY).utc().strftime("%F").to_string();
    let add = async |due: &str| {
        site.operator
            .order(
                &format!("/incidents/{id}/follow-ups"),
                &[("text", "Raise the pool."), ("owner", &owner), ("due", due)],
            )
            .await
    };
    assert_eq!(add("03/02/2026").await.message(), "Write a date as 2026-03-02.");
    add(&due).await.ok();
    assert_eq!(add(&due).await.status, 409);

    let (again, unrelated) =
        (site.open_with(&alert_in("staging")).await, site.open_with(&alert("checkout", "Errors")).await);
    assert!(
        site.room(&again).await.contains("Raise the pool.") && !site.room(&unrelated).await.contains("Raise the pool.")
    );
    assert!(
        site.operator.get(&format!("/incidents/{id}/postmortem.md")).await.text().contains("- [ ] Raise the pool.")
    );

    let auditor = site.auditor().await;
    for (days, reminders) in [(2, 0), (2, 1), (3, 1), (4, 2)] {
        site.wait(days * DAY).await;
        assert_eq!(site.outside.told("follow_up_due").len(), reminders);
    }
    let listed = auditor.get(&format!("/api/v1/follow-ups?state=open&owner={owner}&due_by={due}")).await.ok();
    must_fit("FollowUps", &listed);
    let operator = site.operator.signed_in_to("").await;
    assert!(operator.get("/handover").await.text().contains(&format!("Overdue since {due}")));
    operator.order(&format!("/follow-ups/{}", listed["follow_ups"][0]["id"]), &[("state", "done")]).await.ok();
    assert!(!operator.get(&format!("/incidents/{again}")).await.text().contains("Raise the pool."));
    site.wait(8 * DAY).await;

    let tracked: Vec<_> = site
        .outside
        .told("follow_up")
        .iter()
        .map(|it| (it["follow_up"]["state"].clone(), it["follow_up"]["due"].clone()))
        .collect();
    assert_eq!(tracked, [(json!("open"), json!(due)), (json!("done"), json!(due))]);
    assert_eq!(site.outside.told("follow_up_due").len(), 2);
}

#[tokio::test]
async fn retention_erases_a_postmortem_and_keeps_only_the_follow_ups_that_are_still_owed() {
    let site = Site::start_with(|settings, _| settings.retention = Some(DAY)).await;
    let (id, owner) = (site.open().await, site.operator.id.to_string());
    site.operator.command(&id, "triage", &[("team", "wombat")]).await.ok();
    site.operator.command(&id, "close", &[("reason", "Over.")]).await.ok();
    site.operator.order(&format!("/incidents/{id}/postmortem"), &[("text", "A wombat."), ("revision", "0")]).await.ok();
    for (text, state) in [("Feed the wombat.", "done"), ("Count the quokkas.", "open")] {
        let fields = [("text", text), ("owner", &owner), ("due", "2099-01-01"), ("state", state)];
        site.operator.order(&format!("/incidents/{id}/follow-ups"), &fields).await.ok();
    }
    site.wait(2 * DAY).await;
    countersign::jobs::tidy(&site.workflow).await.unwrap();
    assert_eq!(
        (site.tables_holding("wombat").await, site.tables_holding("quokka").await),
        (vec![], vec!["follow_ups".to_owned()])
    );
}

async fn finding(site: &Site, id: &str, kind: &str) -> Option<String> {
    let detail = site.auditor().await.get(&format!("/api/v1/incidents/{id}")).await.ok();
    must_fit("IncidentDetail", &detail);
    let found = detail["findings"].as_array().unwrap().iter().find(|finding| finding["kind"] == kind)?;
    Some(found["change"].as_str().unwrap().into())
}

fn pasted(yaml: &str) -> Value {
    json!(catalog::parse(&[("pasted.yaml".into(), yaml.into())]).unwrap())
}

#[tokio::test]
async fn a_merge_suggests_a_dependency_and_an_alerts_rule_suggests_a_check() {
    let site = Site::start().await;
    let mut raised = firing(&alert("db: main", "Pool \"Full\""), &site.now());
    raised["generatorURL"] =
        json!("http://prometheus/graph?g0.expr=sum%28pool_waiting%7Bdb%3D%22main%22%7D%29+%3E+10&g0.tab=1");
    site.send(&[raised]).await;
    let (cause, effect) = (site.incidents("db: main").await[0]["id"].as_str().unwrap().to_owned(), site.open().await);
    let check = &pasted(&finding(&site, &cause, "check").await.unwrap())["services"]["db: main"]["checks"]["pool_full"];
    assert_eq!(
        (&check["query"], &check["at_most"], &check["alerts"]),
        (&json!(r#"sum(pool_waiting{db="main"})"#), &json!("10"), &json!(["Pool \"Full\""]))
    );
    assert_eq!((finding(&site, &effect, "check").await, finding(&site, &cause, "dependency").await), (None, None));

    site.operator
        .order("/incidents/close", &[("incident", &format!("{effect}:1")), ("into", &cause), ("reason", "One cause.")])
        .await
        .ok();
    let linked = pasted(&finding(&site, &cause, "dependency").await.unwrap());
    assert_eq!(linked["services"]["checkout"]["dependencies"], json!(["inventory", "db: main"]));
}

#[tokio::test]
async fn steps_by_hand_that_work_twice_suggest_an_action() {
    let site = Site::start().await;
    let mut found = Vec::new();
    for _ in 0..2 {
        let id = site.open().await;
        site.approve(
            &id,
            json!({"action": "manual_steps", "params": {"steps": "Flush the cache:\n  redis-cli flushall"}}),
        )
        .await;
        site.outside.world().healthy_since = Some(site.workflow.clock.now());
        site.operator.command(&id, "attest", &[]).await.ok();
        assert_eq!(site.assess(&id).await.0, "recovered");
        found.push(finding(&site, &id, "action").await);
    }
    assert_eq!(found[0], None);
    let catalog = pasted(&format!("services: {{ checkout: {{}} }}\n{}", found[1].as_ref().unwrap()));
    assert_eq!(catalog["actions"]["fix_high_latency"]["manual"], "Flush the cache:\n  redis-cli flushall");
}

#[tokio::test]
async fn an_alert_that_keeps_closing_by_itself_suggests_a_rule_that_keeps_the_default_ones() {
    let site = Site::start().await;
    let labels = json!({"alertname": "Blip", "app": "search", "pod": "search-1"});
    for _ in 0..4 {
        let began = site.now();
        site.send(&[firing(&labels, &began)]).await;
        site.send(&[resolved(&labels, &began, &site.now())]).await;
        site.wait(11 * MINUTE).await;
    }
    let change = finding(&site, site.incidents("search").await[0]["id"].as_str().unwrap(), "noise").await.unwrap();
    let file = site.workflow.settings.data_dir.join("pasted.toml");
    std::fs::write(&file, change).unwrap();
    let rules =
        json!([{"alertname": "Watchdog"}, {"alertname": "InfoInhibitor"}, {"alertname": "Blip", "app": "search"}]);
    assert_eq!(json!(Settings::read(&file).unwrap().intake.ignore), rules);
}
