//! A team's own role files and skills, and what a change of model or definition does to grants.

use std::{fs, path::Path};

use countersign::{
    model::responder::Role,
    responders::definitions::{Definitions, built_in_file},
    settings::Settings,
    tools::registry,
    workflow::{Principal, responders},
};
use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::{Asked, Scene, Turn, call, diligent};
use crate::support::{self, until};

const SKILL: &str = "---\nname: sales\ndescription: What to do during a sale.\nlicense: ours\n---\nRaise nothing.\n";

fn read(files: &[(&str, &str)]) -> Result<Definitions, String> {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap_or(Path::new("."))).unwrap();
        fs::write(path, text).unwrap();
    }
    Definitions::read(folder.path()).map_err(|error| format!("{error:#}"))
}

impl Scene {
    async fn apply(&self, files: &[(&str, &str)]) {
        let body = serde_json::to_string(&read(files).unwrap()).unwrap();
        responders::apply_definitions(&self.site.workflow, &Principal::console(self.site.tenant), &body).await.unwrap();
        self.appoint().await;
    }

    async fn suspensions(&self) -> Vec<String> {
        self.column("select coalesce(suspended_because, 'none') from grants").await
    }
}

#[test]
fn the_built_in_files_applied_as_they_are_change_no_definition_and_name_real_tools() {
    let handovers = ["ask_specialist", "report_cause", "report_findings", "rule_on_draft", "submit_papers"];
    for &role in Role::ALL {
        let (usual, name) = (Definitions::default().of(role), format!("roles/{role}.md"));
        let on_windows = format!("\u{feff}{}\r\n", built_in_file(role).replace('\n', " \r\n"));
        assert_eq!(read(&[(&name, &on_windows)]).unwrap().of(role).digest(), usual.digest());
        assert!(
            usual.tools.iter().all(|tool| registry::NAMES.contains(&&**tool) || handovers.contains(&&**tool)),
            "{role}"
        );
    }
}

#[test]
fn a_file_that_would_grant_a_tool_or_go_unused_is_refused() {
    let cases = [
        (
            "roles/critic.md",
            "---\ntools: [propose_mitigation]\n---\nGo.",
            "a file cannot grant a tool, and critic does not have propose_mitigation",
        ),
        ("skills/a.md", "---\ndescription: A.\nallowed-tools: Bash\n---\nGo.", "a skill cannot grant a tool"),
        ("skills/a.md", "Go.", "a skill begins with a description"),
        ("roles/boss.md", "Go.", "its name is that of no role"),
        ("critic.md", "Go.", "it would not be used"),
        ("roles/critic.md", "---\nstep: 3\n---\nGo.", "unknown field `step`"),
        ("roles/critic.md", "---\nsteps: 3\nGo.", "has no second"),
        ("roles/critic.md", "---\nreads: [logs]\n---\nGo.", "reads has logs"),
        ("roles/critic.md", &"Go on. ".repeat(10_000), "at most 64 KiB"),
    ];
    for (name, text, expected) in cases {
        let said = read(&[(name, text)]).unwrap_err();
        assert!(said.contains(expected) && said.contains(name), "{said}");
    }
}

#[test]
fn settings_that_cannot_work_say_why() {
    let model = "[models.a]\napi = 'OpenAI'\nmodel = 'm'\n";
    let cases = [
        (
            format!("{model}url = 'http://localhost/v1/chat/completions/'"),
            "In models.a: url must stop before /chat/completions.",
        ),
        (
            format!("{model}url = 'http://localhost'\n[responders]\nmodel = 'b'\nowner = 'O'"),
            "In responders: there is no [models.b]. Add it, or name one of these: a.",
        ),
        (
            format!("{model}url = 'http://localhost'\ncontext_tokens = 4096"),
            "In models.a: max_tokens must be above 0, and at most half of context_tokens. It is 8192.",
        ),
    ];
    for (file, expected) in cases {
        assert_eq!(format!("{:#}", toml::from_str::<Settings>(&file).unwrap().check().unwrap_err()), expected);
    }
}

#[tokio::test]
async fn a_role_gets_its_teams_instructions_fewer_tools_and_skills_on_demand() {
    let script = |asked: &Asked| match (asked.role.as_str(), asked.step) {
        ("investigator", 0) => call("load_skill", &json!({"name": "sales"})),
        ("investigator", 1) => call("query_telemetry", &json!({"query": "latency"})),
        ("investigator", _) => Turn::Says("Enough."),
        _ => diligent(asked),
    };
    let scene = Scene::start("", script).await;
    let own = "---\ntools: [list_changes]\n---\nOnly look at changes.";
    scene.apply(&[("roles/Investigator.md", own), ("skills/sales/SKILL.md", SKILL), ("README.md", "Ours.")]).await;
    scene.open().await;
    let asked = scene.model.of("investigator");
    let instructions = asked[0].body["messages"][0]["content"].as_str().unwrap();
    assert!(instructions.contains("never approve") && instructions.contains("Only look at changes."));
    assert!(instructions.contains("- sales: What to do during a sale.") && !instructions.contains("Raise nothing."));
    assert_eq!(asked[0].tools, ["list_changes", "load_skill"]);
    assert_eq!(asked[1].last(), r#"{"instructions":"Raise nothing."}"#);
    assert!(asked[2].last().contains("TOOL_UNAVAILABLE"));
}

#[tokio::test]
async fn a_change_of_definition_or_model_suspends_that_responders_grants_until_they_are_signed_again() {
    let mut scene = Scene::start("", diligent).await;
    scene.appoint().await;
    let grant = scene.grant().await;
    scene.apply(&[("roles/scribe.md", "Be brief.")]).await;
    assert_eq!(scene.suspensions().await, ["none"]);

    for change in [("roles/remediation.md", "Be bold."), ("skills/sales.md", SKILL)] {
        scene.apply(&[change]).await;
        assert_eq!(scene.suspensions().await, ["responder_changed"]);
        scene.site.operator.order(&format!("/grants/{grant}/restore"), &[]).await.ok();
        assert_eq!(scene.suspensions().await, ["none"]);
    }

    scene.site.server.take().unwrap().stop().await;
    let mut settings = (*scene.site.workflow.settings).clone();
    settings.models.get_mut("main").unwrap().model = "newer".into();
    let (app, server) = support::serve(settings).await;
    scene.site.move_to(app, server).await;
    until("the suspension", async || (scene.suspensions().await == ["responder_changed"]).then_some(())).await;
    assert!(scene.site.operator.get("/grants").await.text().contains("For <bdi>The remediation responder (newer"));

    scene.site.operator.order(&format!("/grants/{grant}/restore"), &[]).await.ok();
    scene.open().await;
    scene.site.drain_jobs().await;
    assert_eq!(scene.site.outside.actions(), 1);
}

#[tokio::test]
async fn a_run_goes_on_under_definitions_that_are_applied_in_the_middle_of_it() {
    let hold = CancellationToken::new();
    let applied = hold.clone();
    let script = move |asked: &Asked| match asked.role.as_str() {
        "investigator" => Turn::After(applied.clone(), Box::new(diligent(asked))),
        _ => diligent(asked),
    };
    let scene = Scene::start("", script).await;
    let id = scene.site.open().await;
    until("the investigator", async || scene.model.of("investigator").pop()).await;
    scene.apply(&[("skills/sales.md", SKILL)]).await;
    hold.cancel();
    scene.site.reach(&id, authority::State::AwaitingApproval).await;
    assert_eq!(scene.tasks().await[1], "investigator interrupted: Its model or definition changed.");
}
