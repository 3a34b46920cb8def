//! `query_source` against a stand-in MCP server. `e2e/sources.test.mjs` has a real one.

use std::sync::{Arc, Mutex};

use authority::tenant::TokenScope;
use axum::{Json, http::StatusCode, response::IntoResponse};
use countersign::{integrations::evidence::mcp::Definition, settings::Settings, store::tenant::tokens::Reach};
use serde_json::{Value, json};

use crate::{
    support,
    support::{Reply, Site, StandIn},
};

const NO_COMFORT: &str = "That does not show that all is well.";

fn tool(name: &str, annotations: &Value) -> Value {
    let schema = json!({"type": "object", "properties": {"answer": {"type": "string"}, "limit": {"type": "integer", "maximum": 5}}});
    json!({"name": name, "description": "Finds traces.", "inputSchema": schema, "annotations": annotations})
}

fn digest(tool: &Value) -> String {
    Definition::from(serde_json::from_value::<rmcp::model::Tool>(tool.clone()).unwrap()).digest().to_string()
}

/// Each tool answers with its argument `answer`, except for a few words that choose a fault.
struct Tracing {
    stand_in: StandIn,
    tools: Arc<Mutex<Vec<Value>>>,
}

impl Tracing {
    async fn start() -> Self {
        let tools = Arc::new(Mutex::new(vec![
            tool("find", &json!({"readOnlyHint": true})),
            tool("silent", &json!({})),
            tool("vouched", &json!({})),
            tool("purge", &json!({"readOnlyHint": true, "destructiveHint": true})),
            tool("unpinned", &json!({"readOnlyHint": true})),
        ]));
        let listed = tools.clone();
        let stand_in = StandIn::start(move |asked| {
            let request: Value = serde_json::from_str(&asked.body).unwrap_or_default();
            let text = |text: &str| json!([{"type": "text", "text": text}]);
            let result = match (request["method"].as_str(), request["params"]["arguments"]["answer"].as_str()) {
                (Some("initialize"), _) => json!({
                    "protocolVersion": "2025-06-18", "capabilities": {"tools": {}},
                    "serverInfo": {"name": "tracing", "version": "1"},
                }),
                (Some("tools/list"), _) => json!({"tools": *listed.lock().unwrap()}),
                (Some("tools/call"), Some("slow")) => return None,
                (Some("tools/call"), Some("down")) => return Some(StatusCode::BAD_GATEWAY.into_response()),
                (Some("tools/call"), Some("huge")) => json!({"content": text(&"a".repeat(3 << 20))}),
                (Some("tools/call"), Some("long")) => json!({"content": text(&"\"😀 ".repeat(9_000))}),
                (Some("tools/call"), Some("error")) => json!({"content": text("No such index."), "isError": true}),
                (Some("tools/call"), answer) => json!({"content": text(answer.unwrap_or("One trace."))}),
                _ if request["id"].is_null() => return Some(StatusCode::ACCEPTED.into_response()),
                _ => {
                    let error = json!({"code": -32601, "message": "Method not found"});
                    return Some(Json(json!({"jsonrpc": "2.0", "id": request["id"], "error": error})).into_response());
                }
            };
            Some(Json(json!({"jsonrpc": "2.0", "id": request["id"], "result": result})).into_response())
        })
        .await;
        Self { stand_in, tools }
    }

    /// Pins all but the last tool.
    fn settings(&self) -> Value {
        let pin = |tool: &Value| {
            let name = tool["name"].as_str().unwrap();
            (name.to_owned(), json!({"digest": digest(tool), "read_only": matches!(name, "vouched" | "purge")}))
        };
        let pins: serde_json::Map<_, _> = self.tools.lock().unwrap()[..4].iter().map(pin).collect();
        json!({"url": self.stand_in.url, "description": "Traces of the shop.", "tools": pins})
    }

    /// The tools that were called since this was last asked.
    fn called(&self) -> Vec<Value> {
        let requests =
            self.stand_in.asked().into_iter().filter_map(|asked| serde_json::from_str::<Value>(&asked.body).ok());
        requests
            .filter(|request| request["method"] == "tools/call")
            .map(|call| call["params"]["name"].clone())
            .collect()
    }
}

async fn site_with(sources: Value) -> (Site, String) {
    let site = Site::start_with(|settings, _| settings.sources = serde_json::from_value(sources).unwrap()).await;
    let id = site.open().await;
    (site, id)
}

async fn call(site: &Site, id: &str, tool: &str, arguments: Value) -> Reply {
    site.agent.call(id, "query_source", json!({"tool": tool, "arguments": arguments.to_string()})).await
}

#[test]
fn a_digest_covers_all_that_an_agent_reads_or_a_call_relies_on_and_not_the_order_of_members() {
    let original = tool("find", &json!({"readOnlyHint": true}));
    assert_eq!(digest(&original), "4cecebc4a784709b166dcb3c9cc5518bcf2bed17094de1f0f8b08578566765eb");
    let mut reordered = original.clone();
    reordered["inputSchema"].as_object_mut().unwrap().sort_keys();
    assert_eq!(digest(&reordered), digest(&original));
    for (member, value) in [
        ("title", json!("Find")),
        ("description", json!("Finds traces. ")),
        ("inputSchema", json!({"type": "object"})),
        ("outputSchema", json!({"type": "object"})),
        ("annotations", json!({"readOnlyHint": false})),
    ] {
        let mut changed = original.clone();
        changed[member] = value;
        assert_ne!(digest(&changed), digest(&original), "{member}");
    }
}

#[test]
fn a_source_that_is_set_up_wrongly_is_refused_by_name() {
    for (line, fault) in
        [("services = []", "services must"), ("services = ['*']", "services must"), ("timeout = '5m'", "timeout must")]
    {
        let settings: Settings =
            toml::from_str(&format!("[sources.tracing]\nurl = 'https://a.example'\n{line}")).unwrap();
        assert!(format!("{:#}", settings.check().unwrap_err()).starts_with(&format!("In sources.tracing: {fault}")));
    }
}

#[tokio::test]
async fn a_source_with_no_pinned_tool_is_not_on_offer_and_is_never_contacted() {
    let tracing = Tracing::start().await;
    let (site, id) = site_with(json!({"tracing": {"url": tracing.stand_in.url}})).await;
    assert_eq!(call(&site, &id, "find", json!({})).await.refusal(), (409, "TOOL_UNAVAILABLE"));
    assert!(!site.operator.get(&format!("/incidents/{id}")).await.text().contains("/evidence/source"));
    assert_eq!(tracing.stand_in.asked().len(), 0);
}

#[tokio::test]
async fn an_agent_discovers_the_sources_and_then_the_pinned_tools_with_their_schemas() {
    let tracing = Tracing::start().await;
    let (site, id) = site_with(json!({"tracing": tracing.settings(), "audit": tracing.settings()})).await;
    let listed = site.agent.call(&id, "query_source", json!({})).await.ok();
    let entry =
        json!({"name": "tracing", "description": "Traces of the shop.", "tools": "find, purge, silent, vouched"});
    assert_eq!(listed["sources"][1], entry);
    assert_eq!(call(&site, &id, "find", json!({})).await.message(), "Name one of these sources: audit, tracing.");
    assert_eq!(tracing.stand_in.asked().len(), 0);

    let schema =
        r#"{"type":"object","properties":{"answer":{"type":"string"},"limit":{"type":"integer","maximum":5}}}"#;
    let words = json!({"description": "Finds traces.", "arguments": schema});
    let expected = json!([
        {"name": "find", "untrusted": words},
        {"name": "purge", "withheld": "it declares itself destructive"},
        {"name": "silent", "withheld": "it does not declare itself read-only, and the settings do not state that it is"},
        {"name": "vouched", "untrusted": words},
    ]);
    assert_eq!(site.agent.call(&id, "query_source", json!({"source": "tracing"})).await.ok()["tools"], expected);
}

#[tokio::test]
async fn an_answer_is_redacted_and_kept_as_direct_evidence_with_its_query() {
    let tracing = Tracing::start().await;
    let (site, id) = site_with(json!({"tracing": tracing.settings()})).await;
    let evidence = &call(&site, &id, "find", json!({"limit": 2})).await.ok()["evidence"];
    assert_eq!(evidence["untrusted"], "tracing, find {\"limit\":2}:\nOne trace.");
    assert_eq!((&evidence["source"], &evidence["origin"]), (&json!("fetched"), &json!("tracing")));
    for answer in ["It used password=hunter2secret", r#"{"span": {"password": "hunter2secret"}}"#] {
        assert!(call(&site, &id, "find", json!({"answer": answer})).await.text().contains("[redacted:"));
    }
    let secret = r#"{"apiVersion": "v1", "kind": "Secret", "data": {"dsn": "\u0068unter2secret"}}"#;
    let evidence = call(&site, &id, "find", json!({"answer": secret})).await.ok()["evidence"]["untrusted"].take();
    assert!(evidence.as_str().unwrap().ends_with(r#"{"apiVersion":"v1","kind":"Secret"}"#), "{evidence}");
    assert_eq!(site.tables_holding("hunter2secret").await, [""; 0]);

    let room = format!("/incidents/{id}");
    assert!(site.operator.get(&room).await.text().contains("<option>tracing/find</option>"));
    let fields = [("tool", "tracing/find"), ("arguments", r#"{"answer": "By hand."}"#)];
    site.operator.post_form(&format!("{room}/evidence/source"), &fields).await.ok();
    assert!(site.operator.get(&room).await.text().contains(":\nBy hand."));
}

#[tokio::test]
async fn only_a_pinned_tool_that_is_read_only_is_ever_called() {
    let tracing = Tracing::start().await;
    let (site, id) = site_with(json!({"tracing": tracing.settings()})).await;
    for (tool, status) in [("find", 200), ("silent", 409), ("vouched", 200), ("purge", 409), ("unpinned", 400)] {
        assert_eq!(call(&site, &id, tool, json!({})).await.status, status, "{tool}");
    }
    assert_eq!(tracing.called(), ["find", "vouched"]);
}

#[tokio::test]
async fn a_changed_doubled_or_missing_definition_withholds_only_that_tool_and_is_never_repeated() {
    let tracing = Tracing::start().await;
    let (site, id) = site_with(json!({"tracing": tracing.settings()})).await;
    call(&site, &id, "find", json!({})).await.ok();
    let original = tracing.tools.lock().unwrap()[0].clone();
    let mut changed = original.clone();
    changed["description"] = "NEW WORDS".into();
    for (versions, reason) in [
        (vec![changed.clone()], "its definition has changed"),
        (vec![original, changed], "its definition has changed"),
        (vec![], "its server no longer lists it"),
    ] {
        tracing.tools.lock().unwrap().retain(|tool| tool["name"] != "find");
        tracing.tools.lock().unwrap().extend(versions);
        for reply in [call(&site, &id, "find", json!({})).await, site.agent.call(&id, "query_source", json!({})).await]
        {
            assert!(reply.text().contains(reason) && !reply.text().contains("NEW WORDS"), "{}", reply.text());
        }
    }
    call(&site, &id, "vouched", json!({})).await.ok();
    assert_eq!(tracing.called(), ["find", "vouched"]);
}

#[tokio::test]
async fn arguments_that_do_not_fit_the_pinned_schema_are_not_sent() {
    let tracing = Tracing::start().await;
    let (site, id) = site_with(json!({"tracing": tracing.settings()})).await;
    for (arguments, said) in [
        (json!({"limit": 6}), "In arguments/limit: value is greater than the maximum of 5. find takes: answer, limit."),
        (json!({"limt": 2}), "One of the arguments is unknown. find takes: answer, limit."),
        (json!([1]), "The arguments must be one JSON object"),
        (json!({"answer": "a".repeat(4_000)}), "In arguments: value is longer than 4000 characters."),
    ] {
        let refused = call(&site, &id, "find", arguments).await;
        assert_eq!(refused.refusal(), (400, "INVALID_ARGUMENTS"));
        assert!(refused.message().starts_with(said), "{}", refused.message());
    }
    assert_eq!(tracing.called().len(), 0);
}

#[tokio::test]
async fn a_source_that_is_empty_failing_huge_down_or_slow_says_so_and_leaves_no_evidence() {
    let tracing = Tracing::start().await;
    let (site, id) = site_with(json!({"tracing": tracing.settings()})).await;
    for (answer, said) in [
        (" ", "The tool's answer holds no text or data."),
        (r#"{"traces": [], "next": null}"#, "The tool's answer holds no text or data."),
        ("huge", "The source tracing gave an answer of more than 2097152 bytes. Ask for less."),
        ("down", "The source tracing failed: HTTP 502."),
    ] {
        assert_eq!(call(&site, &id, "find", json!({"answer": answer})).await.message(), format!("{said} {NO_COMFORT}"));
    }
    let failure =
        json!({"message": format!("The tool reported an error. {NO_COMFORT}"), "untrusted": "No such index."});
    assert_eq!(call(&site, &id, "find", json!({"answer": "error"})).await.ok()["failure"], failure);
    assert_eq!(site.tables_holding("tracing, find").await, [""; 0]);

    // Only the call that is never answered has a short time-out.
    let mut settings = tracing.settings();
    settings["timeout"] = "5s".into();
    let (site, id) = site_with(json!({"tracing": settings})).await;
    let refused = call(&site, &id, "find", json!({"answer": "slow"})).await;
    assert_eq!(refused.message(), format!("The source tracing did not answer within 5s. {NO_COMFORT}"));
    assert_eq!(site.tables_holding("tracing, find").await, [""; 0]);
}

#[tokio::test]
async fn a_long_answer_is_cut_to_the_callers_limit_and_says_so() {
    let tracing = Tracing::start().await;
    let (site, id) = site_with(json!({"tracing": tracing.settings()})).await;
    for (caller, limit) in [(&site.agent, 16_000), (&site.operator.browser, 1_500)] {
        let reply =
            caller.call(&id, "query_source", json!({"tool": "find", "arguments": r#"{"answer":"long"}"#})).await;
        assert!(reply.text().encode_utf16().count() <= limit);
        assert!(reply.text().contains("(the first 12000 of 26999 characters)"));
        assert_eq!(reply.json["is_cut"], true);
        assert!(caller.call(&id, "query_source", json!({})).await.text().encode_utf16().count() <= limit);
    }
}

#[tokio::test]
async fn a_token_that_is_limited_to_services_uses_only_sources_that_are_about_those() {
    let tracing = Tracing::start().await;
    let about = |services: Value| {
        let mut settings = tracing.settings();
        settings["services"] = services;
        settings
    };
    let sources = json!({"all": tracing.settings(), "own": about(json!(["checkout"])), "both": about(json!(["checkout", "billing"]))});
    let (site, id) = site_with(sources).await;
    let reach = Reach { services: vec!["checkout".into()], ..TokenScope::Agent.into() };
    let narrow = support::token(&site.app, &site.operator, reach).await;
    for (source, status) in [("own", 200), ("both", 400), ("all", 400)] {
        let arguments = json!({"source": source, "tool": "find"});
        assert_eq!(narrow.call(&id, "query_source", arguments.clone()).await.status, status, "{source}");
        site.agent.call(&id, "query_source", arguments).await.ok();
    }
    let seen = narrow.call(&id, "inspect_incident", json!({"section": "evidence"})).await.text();
    assert_eq!(["own, find", "both, find", "all, find"].map(|text| seen.contains(text)), [true, false, false]);

    let neighbour = site.neighbour().await;
    assert!(!neighbour.offers(&neighbour.open().await, "query_source").await);
}
