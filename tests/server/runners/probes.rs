//! Probes as a source of evidence, and as an action's reads.

use authority::tenant::TokenScope;
use countersign::store::tenant::tokens::Reach;
use serde_json::{Value, json};

use super::host::{Host, LIMIT, site};
use crate::support::{self, MINUTE, Site, until};

const VOLUME: &str = "read_only = true\ndescription = \"How full a volume is.\"\n\
    params.volume = { type = \"text\", max_length = 20, pattern = \"[a-z]+\" }";

async fn host_with_a_probe(site: &Site) -> Host {
    let mut host = Host::new(site).await;
    let body = r#"case $PARAM_VOLUME in data) echo "data is 97% full";; empty) ;; wide) printf '%070000d\n' 1;; *) echo "no such volume"; exit 2;; esac"#;
    host.script("usage", body, VOLUME);
    host
}

fn usage(volume: &str) -> Value {
    json!({"source": "batch1", "tool": "usage", "arguments": json!({"volume": volume}).to_string()})
}

#[tokio::test]
async fn an_agent_runs_a_probe_with_no_approval_and_only_its_success_is_evidence() {
    let site = site().await;
    let (host, id) = (host_with_a_probe(&site).await, site.open().await);
    assert!(!site.offers(&id, "query_source").await);
    let running = host.connect(&site).await;
    let query = async |arguments| site.agent.call(&id, "query_source", arguments).await;

    let tools = query(json!({})).await.ok()["tools"].take();
    assert_eq!((tools.as_array().unwrap().len(), &tools[0]["name"]), (1, &json!("usage")));
    assert_eq!(tools[0]["untrusted"]["description"], "How full a volume is.");
    let found = query(usage("data")).await.ok()["evidence"].to_string();
    assert!(
        found.contains(r#"batch1, usage {\"volume\":\"data\"}:\ndata is 97% full"#) && found.contains("fetched"),
        "{found}"
    );

    let failure = async |volume| query(usage(volume)).await.ok()["failure"]["untrusted"].take();
    assert_eq!(failure("logs").await, "The script exited with 2.\nno such volume");
    assert!(
        failure("../etc")
            .await
            .as_str()
            .unwrap()
            .starts_with("The runner batch1 refused: the parameter volume must be")
    );
    assert_eq!(query(usage("empty")).await.refusal(), (409, "CONFLICT"));
    assert!(query(usage("wide")).await.message().starts_with("The probe printed one line that is too long"));
    let action = query(json!({"tool": "throttle", "arguments": r#"{"limit": 1}"#})).await;
    assert_eq!(action.message(), "Only these tools of batch1 may be called: usage.");
    assert_eq!(host.ran(), [""; 0]);
    assert!(site.operator.get(&format!("/incidents/{id}")).await.text().contains("<option>batch1/usage</option>"));

    drop(running);
    site.wait(MINUTE).await;
    assert!(query(usage("data")).await.message().starts_with("The runner batch1 was last heard from"));
}

#[tokio::test]
async fn a_probe_and_its_evidence_are_only_for_those_who_may_read_its_services() {
    let site = site().await;
    let (mut host, id) = (host_with_a_probe(&site).await, site.open().await);
    let reach = Reach { services: vec!["checkout".into()], ..TokenScope::Agent.into() };
    let narrow = support::token(&site.app, &site.operator, reach).await;
    let running = host.connect(&site).await;
    site.agent.call(&id, "query_source", usage("data")).await.ok();
    assert_eq!(narrow.call(&id, "query_source", usage("data")).await.refusal().1, "TOOL_UNAVAILABLE");
    let read = async |agent: &support::Caller| {
        agent.call(&id, "inspect_incident", json!({"section": "evidence"})).await.text()
    };
    assert!(read(&site.agent).await.contains("97% full") && !read(&narrow).await.contains("97% full"));

    drop(running);
    host.top = "services = [\"checkout\"]".into();
    let _running = host.connect(&site).await;
    let answer = async || {
        Some(narrow.call(&id, "query_source", usage("data")).await).filter(|reply| reply.text().contains("97% full"))
    };
    until("the narrower listing", answer).await;

    let neighbour = site.neighbour().await;
    assert!(!neighbour.offers(&neighbour.open().await, "query_source").await);
}

#[tokio::test]
async fn a_probe_gives_the_value_that_an_action_changes() {
    let site = site().await;
    let (mut host, id) = (Host::new(&site).await, site.open().await);
    host.script("limit", "echo 16", "read_only = true");
    host.script("rehearse", r#"echo "would set $PARAM_LIMIT""#, &format!("read_only = true\n{LIMIT}"));
    site.apply_catalog(
        "services: { checkout: {} }\nactions:\n  throttle:
    { description: Lower it., targets: [checkout], risk: low, params: { limit: { type: integer, min: 1, max: 256 } },
      run: { runner: batch1, script: throttle }, dry_run: { run: { runner: batch1, script: rehearse } },
      current: { run: { runner: batch1, script: limit }, params: [] } }",
    )
    .await;
    let _running = host.connect(&site).await;
    assert_eq!(site.propose(&id, json!({})).await.message(), "throttle would change nothing: the value is 16 already.");
    site.propose(&id, json!({"params": {"limit": 8}})).await.ok();
    assert_eq!(site.tables_holding("would set 8").await, ["disclosures"]);
}

#[tokio::test]
async fn a_value_that_the_runner_redacted_is_not_taken_for_the_real_one() {
    let site = site().await;
    let (mut host, id) = (Host::new(&site).await, site.open().await);
    host.script("limit", "echo password=hunter2xK9q", "read_only = true");
    site.apply_catalog(
        "services: { checkout: {} }\nactions:\n  throttle:
    { description: Lower it., targets: [checkout], risk: low, params: { limit: { type: integer, min: 1, max: 256 } },
      run: { runner: batch1, script: throttle }, current: { run: { runner: batch1, script: limit }, params: [] } }",
    )
    .await;
    let _running = host.connect(&site).await;
    let answer = site.propose(&id, json!({})).await.text();
    assert!(answer.contains("the answer looks like a credential"), "{answer}");
}
