//! One fault gets one response, an unrelated one gets its own, and nothing that still fires is out of sight.

use std::{collections::BTreeSet, sync::Mutex};

use axum::response::IntoResponse;
use countersign::settings::Settings;
use serde_json::{Value, json};

use crate::{
    clients::mcp,
    support,
    support::{DAY, MINUTE, Site, StandIn, alert, firing, resolved},
};

const CHAIN: &str = "
services:
  web: { owners: [front], dependencies: [api] }
  api: { owners: [front], dependencies: [db] }
  db: { owners: [data] }
  mail: {}
";

struct Scene {
    site: Site,
    pager: StandIn,
    events: Mutex<Vec<Value>>,
    began: String,
}

impl Scene {
    async fn new(catalog: &str) -> Self {
        Self::with(catalog, json!({})).await
    }

    /// One pager with these further keys, a chat for each of two teams, and a channel that wakes agents.
    async fn with(catalog: &str, mut keys: Value) -> Self {
        let pager = StandIn::start(|_| Some("".into_response())).await;
        let site = Site::start_with(|settings: &mut Settings, outside| {
            let file = settings.data_dir.join("pager.key");
            std::fs::write(&file, "key").unwrap();
            keys["to"] = json!({"pagerduty": {"routing_key": {"file": file}, "url": pager.url}});
            // Two more pagers would be needed for the teams, so this one serves them too.
            keys["owners"] = json!([]);
            settings.notify.insert("pager".into(), serde_json::from_value(keys.clone()).unwrap());
            keys["owners"] = json!(["front", "data"]);
            settings.notify.insert("teams-pager".into(), serde_json::from_value(keys).unwrap());
            for team in ["front", "data"] {
                outside.add_channel(team, &json!({"owners": [team], "events": ["opened"]}), settings);
            }
            outside.listen_for("agent_wanted", settings);
        })
        .await;
        site.apply_catalog(catalog).await;
        Self { began: site.now(), site, pager, events: Mutex::default() }
    }

    async fn fire(&self, labels: &Value) -> String {
        self.site.send(&[firing(labels, &self.began)]).await;
        self.site.incidents(labels["service"].as_str().unwrap()).await[0]["id"].as_str().unwrap().into()
    }

    async fn resolve(&self, labels: &Value) {
        self.site.send(&[resolved(labels, &self.began, &self.site.now())]).await;
    }

    /// The headline of each trigger that woke someone, up to the incident's title.
    async fn pages(&self) -> Vec<String> {
        self.site.drain_jobs().await;
        let mut events = self.events.lock().unwrap();
        events.extend(self.pager.asked().iter().map(|asked| serde_json::from_str::<Value>(&asked.body).unwrap()));
        let (mut woken, mut open) = (Vec::new(), BTreeSet::new());
        for event in events.iter() {
            if event["event_action"] == "resolve" {
                open.remove(&event["dedup_key"].to_string());
            } else if open.insert(event["dedup_key"].to_string()) {
                woken.push(
                    event["payload"]["summary"].as_str().unwrap().trim_end_matches(": Latency is high").to_owned(),
                );
            }
        }
        woken
    }

    async fn related(&self, id: &str) -> Value {
        self.site.agent.call(id, "inspect_incident", json!({"section": "related"})).await.ok()
    }

    async fn page(&self, path: &str) -> String {
        self.site.operator.get(path).await.text()
    }
}

fn down(service: &str) -> Value {
    alert(service, "Down")
}

fn with(mut labels: Value, name: &str, value: &str) -> Value {
    labels[name] = value.into();
    labels
}

#[tokio::test]
async fn a_chain_and_an_unrelated_service_send_two_pages_in_any_order() {
    for order in ["web api db mail", "db mail web api", "web mail db api", "mail api web db"] {
        let scene = Scene::new(CHAIN).await;
        for service in order.split(' ') {
            scene.fire(&down(service)).await;
            scene.site.wait(MINUTE).await;
        }
        assert_eq!(scene.pages().await.len(), 2, "{order}");
        let mut told: Vec<_> = scene.site.outside.world().notices.iter().map(|(channel, _)| channel.clone()).collect();
        told.sort();
        assert_eq!(told, ["data", "front", "only", "only"], "{order}");
    }
}

#[tokio::test]
async fn an_opening_whose_job_is_late_is_announced_before_a_fix_can_end_it() {
    let scene = Scene::new(CHAIN).await;
    let site = &scene.site;
    // The first notice waits a second, which now never passes.
    site.workflow.clock.stop_at(site.workflow.clock.now());
    let id = scene.fire(&down("db")).await;
    site.propose(&id, json!({"action": "manual_steps", "params": {"steps": "Restart it."}})).await.ok();
    support::until("the notice", async || site.outside.told("opened").pop()).await;
}

#[tokio::test]
async fn the_page_and_the_agent_go_to_the_origin_whose_group_the_list_and_the_room_show() {
    let scene = Scene::new(CHAIN).await;
    scene.site.send(&["web", "api", "db"].map(|service| firing(&down(service), &scene.began))).await;
    assert_eq!(scene.pages().await, ["Incident opened: db"]);
    let [web, api, db] =
        [scene.fire(&down("web")).await, scene.fire(&down("api")).await, scene.fire(&down("db")).await];
    assert_eq!(
        Vec::from_iter(scene.site.outside.told("agent_wanted").iter().map(|it| it["incident"].clone())),
        [db.as_str()]
    );

    let related = scene.related(&web).await;
    assert_eq!(related["origin"], db);
    assert_eq!(
        Vec::from_iter(related["related"].as_array().unwrap().iter().map(|it| &it["id"])),
        [&json!(db), &json!(api)]
    );
    assert!(
        scene
            .page(&format!("/incidents/{web}"))
            .await
            .contains(&format!(r#"Likeliest origin: <a href="/incidents/{db}">"#))
    );
    let list = scene.page("/incidents").await;
    let members = list.split("<details id=\"group-").nth(1).unwrap().split("</details>").next().unwrap();
    assert!(members.contains("2 other incidents") && members.contains(&web) && members.contains(&api));
    assert_eq!(list.matches(&format!(r#"<li id="{web}""#)).count(), 1);
}

#[tokio::test]
async fn the_woken_agent_reaches_the_members_that_its_token_covers_and_no_other_incident() {
    let scene = Scene::new(CHAIN).await;
    let [db, web, mail] =
        [scene.fire(&down("db")).await, scene.fire(&down("web")).await, scene.fire(&down("mail")).await];
    let (address, agent) = (format!("/mcp/incidents/{db}"), &scene.site.agent);
    assert!(
        mcp(agent, &address, "tools/list", json!({})).await["tools"][0]["inputSchema"]["properties"]["incident"]
            .is_object()
    );
    for (incident, is_refused) in [(&mail, true), (&web, false)] {
        let steps = json!({"steps": "Restart it."});
        let arguments =
            json!({"incident": incident, "epoch": 1, "action": "manual_steps", "params": steps, "rationale": "Try."});
        let result =
            mcp(agent, &address, "tools/call", json!({"name": "propose_mitigation", "arguments": arguments})).await;
        assert_eq!(result["isError"], is_refused, "{result}");
    }
    assert_eq!(
        [scene.site.state(&db).await, scene.site.state(&web).await],
        ["INVESTIGATING", "AWAITING_OPERATOR_APPROVAL"]
    );
    let list = scene.page("/incidents").await;
    assert!(list.contains(&format!(r#"<li id="{web}" class="listed needing"#)), "a decision is never folded away");

    let mut reach: countersign::store::tenant::tokens::Reach = authority::tenant::TokenScope::Agent.into();
    reach.services = vec!["web".into()];
    let limited = support::token(&scene.site.app, &scene.site.operator, reach).await;
    let related = limited.call(&web, "inspect_incident", json!({"section": "related"})).await.ok();
    assert!(related["related"] == json!([]) && !related.to_string().contains(&db));
}

#[tokio::test]
async fn another_scope_or_a_much_later_alert_is_another_fault() {
    let scene = Scene::new(CHAIN).await;
    scene.fire(&with(down("db"), "env", "production")).await;
    scene.fire(&with(down("web"), "env", "staging")).await;
    scene.site.wait(11 * MINUTE).await;
    scene.fire(&with(down("api"), "env", "production")).await;
    let mut pages = scene.pages().await;
    pages.sort();
    assert_eq!(
        pages,
        ["Incident opened: api (production)", "Incident opened: db (production)", "Incident opened: web (staging)"]
    );
}

#[tokio::test]
async fn a_group_pages_again_when_it_gets_worse() {
    let scene = Scene::with(CHAIN, json!({"opened_from": "warning"})).await;
    for (service, severity, pages) in
        [("db", "warning", 1), ("api", "warning", 1), ("web", "critical", 2), ("db", "critical", 2)]
    {
        scene.fire(&with(down(service), "severity", severity)).await;
        assert_eq!(scene.pages().await.len(), pages, "{service} {severity}");
    }
    assert_eq!(scene.pages().await[1], "Incident got worse: web");
}

#[tokio::test]
async fn a_member_that_still_fires_after_the_rest_recovered_pages_once_more() {
    for (recovering, left) in [(["db", "api"], "web"), (["web", "api"], "db")] {
        let scene = Scene::new(CHAIN).await;
        scene.site.send(&["web", "api", "db"].map(|service| firing(&down(service), &scene.began))).await;
        scene.site.wait(MINUTE).await;
        for service in recovering {
            scene.resolve(&down(service)).await;
        }
        scene.site.wait(11 * MINUTE).await;
        scene.site.wait(60 * MINUTE).await;
        assert_eq!(scene.pages().await[1..], [format!("Still firing after related incidents recovered: {left}")]);
    }
}

#[tokio::test]
async fn a_group_that_recovers_whole_pages_no_more() {
    let scene = Scene::new(CHAIN).await;
    scene.site.send(&["web", "api", "db"].map(|service| firing(&down(service), &scene.began))).await;
    for service in ["db", "api", "web"] {
        scene.site.wait(3 * MINUTE).await;
        scene.resolve(&down(service)).await;
    }
    for _ in 0..4 {
        scene.site.wait(3 * MINUTE).await;
    }
    assert_eq!(scene.pages().await.len(), 1);
}

#[tokio::test]
async fn only_a_passkey_splits_an_incident_off_or_joins_one_and_what_is_split_off_pages() {
    let scene = Scene::new(CHAIN).await;
    let [db, web, mail] =
        [scene.fire(&down("db")).await, scene.fire(&down("web")).await, scene.fire(&down("mail")).await];
    assert_eq!(scene.pages().await.len(), 2);
    let asked = scene.site.operator.ask(&web, "regroup", &[]).await;
    assert_eq!(scene.related(&web).await["origin"], db);
    scene.site.operator.countersign(asked).await.ok();
    assert_eq!(scene.pages().await[2..], ["Incident opened: web"]);

    let api = scene.fire(&down("api")).await;
    assert_eq!(scene.related(&web).await["related"], json!([]), "a later alert does not undo the split");
    scene.site.operator.command(&mail, "regroup", &[("with", &api)]).await.ok();
    assert_eq!(scene.related(&mail).await["origin"], db);
    let elsewhere = scene.fire(&with(down("db"), "env", "staging")).await;
    assert_eq!(scene.site.operator.command(&mail, "regroup", &[("with", &elsewhere)]).await.status, 409);
    assert!(scene.site.close_and_list_events(&web).await.contains(&"incident_regrouped".into()));
}

#[tokio::test]
async fn a_database_under_three_hundred_services_sends_at_most_five_pages_and_keeps_every_alert() {
    let names: Vec<_> = (0..300).map(|number| format!("s{number}")).collect();
    let services: String = names.iter().map(|name| format!("  {name}: {{ dependencies: [db] }}\n")).collect();
    let scene = Scene::new(&format!("services:\n  db: {{}}\n{services}")).await;
    // The worst order: its callers come first, the first of them one by one.
    for name in &names[..5] {
        scene.fire(&down(name)).await;
        scene.site.drain_jobs().await;
    }
    for kind in ["Down", "Slow", "Errors"] {
        scene.site.send(&Vec::from_iter(names.iter().map(|name| firing(&alert(name, kind), &scene.began)))).await;
    }
    let db = scene.fire(&down("db")).await;
    assert_eq!(scene.pages().await.len(), 2);
    let count = "select count(*), count(distinct group_id) from alerts join group_members using (tenant, incident)";
    let counted = scene.site.sql().await.query_one(count, &[]).await.unwrap();
    assert_eq!((counted.get::<_, i64>(0), counted.get::<_, i64>(1)), (901, 1));
    assert!(scene.page("/incidents").await.contains("The likeliest origin of 900 other incidents"));
    assert_eq!(scene.site.inspect(&db).await["related_incidents"], 900);
}

#[tokio::test]
async fn two_servers_that_race_on_related_alerts_send_one_page() {
    let scene = Scene::new(CHAIN).await;
    let (app, _server) = support::serve((*scene.site.workflow.settings).clone()).await;
    let other = scene.site.intake.at(&app);
    for round in 0..8 {
        let [web, db] = ["web", "db"]
            .map(|service| json!({"alerts": [firing(&with(down(service), "env", &round.to_string()), &scene.began)]}));
        let path = "/api/v1/intake/alertmanager";
        let (one, two) = tokio::join!(scene.site.intake.post(path, &web), other.post(path, &db));
        assert_eq!([one.status, two.status], [200, 200]);
    }
    assert_eq!(scene.pages().await.len(), 8);
}

#[tokio::test]
async fn with_no_graph_a_flood_gets_summaries_at_intervals_and_nothing_is_dropped() {
    let scene = Scene::new("services: { db: {} }").await;
    let burst = async |numbers: std::ops::Range<u32>| {
        scene
            .site
            .send(&Vec::from_iter(numbers.map(|number| firing(&down(&format!("s{number}")), &scene.began))))
            .await;
        scene.pages().await
    };
    assert_eq!(burst(0..10).await.len(), 10);
    assert!(burst(10..11).await[10].starts_with("A flood: 1 more incident by "));
    assert_eq!(burst(11..40).await.len(), 11);
    scene.site.wait(5 * MINUTE).await;
    assert!(scene.pages().await[11].starts_with("A flood: 29 more incidents by "));
    scene.site.wait(6 * MINUTE).await;
    assert_eq!(burst(40..41).await[12..], ["Incident opened: s40"]);
}

#[tokio::test]
async fn an_alert_that_comes_and_goes_reopens_its_incident_and_pages_again_only_if_it_stays() {
    let scene = Scene::new(CHAIN).await;
    let site = &scene.site;
    let come = async || {
        let began = site.now();
        site.send(&[firing(&down("mail"), &began)]).await;
        site.wait(2 * MINUTE).await;
        began
    };
    for _ in 0..3 {
        let began = come().await;
        site.send(&[resolved(&down("mail"), &began, &site.now())]).await;
        site.wait(20 * MINUTE).await;
        assert_eq!(site.incidents("mail").await[0]["state"], "CLOSED");
    }
    assert_eq!(scene.pages().await, ["Incident opened: mail"]);

    come().await;
    let [incident] = &site.incidents("mail").await[..] else { panic!("one incident was due") };
    assert_eq!(incident["state"], "INVESTIGATING");
    assert_eq!(scene.pages().await[1..], ["Keeps coming back: mail"], "a pager is all that this service has");
    site.wait(14 * MINUTE).await;
    assert_eq!(site.outside.told("agent_wanted").len(), 2);
    assert_eq!(scene.pages().await[2..], ["Firing again: mail"]);
    let events = site.close_and_list_events(incident["id"].as_str().unwrap()).await;
    assert_eq!(events.iter().filter(|event| *event == "incident_refired").count(), 3);
}

#[tokio::test]
async fn after_a_fix_a_new_firing_is_a_new_incident_and_pages() {
    let site = Site::start_listening().await;
    let (first, _) = site.learn().await;
    assert_ne!(site.open().await, first);
    site.drain_jobs().await;
    assert_eq!(site.outside.told("opened").len(), 2);
}

#[tokio::test]
async fn a_fault_that_comes_on_thirteen_of_fifteen_days_is_put_before_a_person_once() {
    let site = Site::start_listening().await;
    let labels = with(alert("billing", "Nightly"), "severity", "warning");
    for day in 0..15 {
        if ![4, 9].contains(&day) {
            let began = site.now();
            site.send(&[firing(&labels, &began), resolved(&labels, &began, &began)]).await;
        }
        site.wait(DAY).await;
    }
    assert_eq!((site.outside.told("flapping").len(), site.outside.told("opened").len()), (1, 0));
    let operator = site.operator.signed_in_to("").await;
    assert_eq!(operator.get("/incidents").await.text().matches(r#"<li id="recurring-"#).count(), 1);
}

#[tokio::test]
async fn a_channel_can_keep_to_an_environment_and_every_notice_names_its_own() {
    let site = Site::start_with(|settings, outside| {
        outside.add_channel("team", &json!({"owners": ["payments"], "environments": ["production"]}), settings);
        outside.add_channel("trials", &json!({"environments": ["staging"]}), settings);
        outside.add_channel("fallback", &json!({}), settings);
    })
    .await;
    for (env, channel) in [("prod", "team"), ("staging", "trials"), ("", "team")] {
        site.open_with(&support::alert_in(env)).await;
        site.drain_jobs().await;
        assert_eq!(
            std::mem::take(&mut site.outside.world().notices),
            [(channel.to_owned(), "opened".to_owned())],
            "{env}"
        );
    }
    let staged = &site.outside.told("opened")[1];
    assert_eq!(
        [&staged["env"], &staged["headline"]],
        ["staging", "Incident opened: checkout (staging): Latency is high"]
    );
}

#[tokio::test]
async fn both_sides_of_a_merge_tell_of_it_with_its_reason_and_notes() {
    let site = Site::start().await;
    let survivor = site.open().await;
    site.send(&[json!({"status": "firing", "labels": down("billing"), "annotations": {"summary": "Invoices fail"}})])
        .await;
    let merged = site.incidents("billing").await[0]["id"].as_str().unwrap().to_owned();
    site.note(&merged, "The ledger is locked", true).await.ok();
    let fields = [("incident", &*format!("{merged}:1")), ("into", &survivor), ("reason", "Same lock")];
    site.operator.order("/incidents/close", &fields).await.ok();

    for page in ["", "/timeline", "/postmortem.md"] {
        let text = site.operator.get(&format!("/incidents/{merged}{page}")).await.text();
        assert!(text.contains("Latency is high") && text.contains("Same lock"), "{page}");
        let text = site.operator.get(&format!("/incidents/{survivor}{page}")).await.text();
        assert!(
            ["Invoices fail", "Same lock", "The ledger is locked"].iter().all(|words| text.contains(words)),
            "{page}"
        );
    }
}

#[tokio::test]
async fn a_member_that_went_quiet_and_fires_again_after_the_page_has_ended_pages() {
    let scene = Scene::new(CHAIN).await;
    scene.site.send(&["web", "db"].map(|service| firing(&down(service), &scene.began))).await;
    let web = scene.fire(&down("web")).await;
    scene.site.operator.command(&web, "claim", &[]).await.ok();
    scene.site.drain_jobs().await;
    for service in ["web", "db"] {
        scene.resolve(&down(service)).await;
    }
    for _ in 0..3 {
        scene.site.wait(11 * MINUTE).await;
    }
    assert_eq!(scene.pages().await, ["Incident opened: db"]);
    scene.site.send(&[firing(&down("web"), &scene.site.now())]).await;
    assert_eq!(scene.pages().await[1..], ["Still firing after related incidents recovered: web"]);
}

#[tokio::test]
async fn short_breaks_do_not_keep_a_reopened_incident_hushed() {
    let scene = Scene::new(CHAIN).await;
    let fire_for = async |minutes: u32| {
        let (began, site) = (scene.site.now(), &scene.site);
        site.send(&[firing(&down("mail"), &began)]).await;
        site.drain_jobs().await;
        site.wait(minutes * MINUTE).await;
        site.send(&[resolved(&down("mail"), &began, &site.now())]).await;
        site.wait(MINUTE).await;
    };
    fire_for(1).await;
    scene.site.wait(11 * MINUTE).await;
    fire_for(9).await;
    assert_eq!(scene.pages().await, ["Incident opened: mail"]);
    fire_for(9).await;
    assert_eq!(scene.pages().await[1..], ["Firing again: mail"]);
}

#[tokio::test]
async fn only_the_member_that_was_paged_for_sends_the_pager_an_all_clear() {
    let scene = Scene::new(CHAIN).await;
    scene.site.send(&["web", "api", "db"].map(|service| firing(&down(service), &scene.began))).await;
    let db = scene.fire(&down("db")).await;
    scene.site.drain_jobs().await;
    scene
        .site
        .send(&["web", "api", "db"].map(|service| resolved(&down(service), &scene.began, &scene.site.now())))
        .await;
    scene.site.wait(11 * MINUTE).await;
    assert_eq!(scene.pages().await.len(), 1);
    let events = scene.events.lock().unwrap();
    assert!(
        events.len() > 1 && events.iter().all(|event| event["dedup_key"].as_str().unwrap().starts_with(&db)),
        "{events:?}"
    );
}

#[tokio::test]
async fn an_incident_can_join_another_of_its_scope_however_many_are_open_elsewhere() {
    let site = Site::start().await;
    let raised = |service: &str, env| {
        let mut labels = alert(service, "HighLatency");
        labels["env"] = env;
        firing(&labels, &site.now())
    };
    site.send(&["search", "mail"].map(|service| raised(service, json!("production")))).await;
    site.send(&Vec::from_iter((0..30).map(|number| raised(&format!("trial-{number}"), json!("staging"))))).await;

    let id = async |service| site.incidents(service).await[0]["id"].as_str().unwrap().to_owned();
    let room = site.operator.get(&format!("/incidents/{}", id("search").await)).await;
    assert_eq!(room.attribute(r#"<option id="with-"#), id("mail").await);
}
