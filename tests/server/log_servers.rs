//! `query_logs` against stand-ins that give the documented replies of Loki and OpenSearch.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use axum::{
    Json,
    http::StatusCode,
    response::{IntoResponse, Response},
};
use serde_json::{Value, json};

use crate::{
    logs::Scene,
    support::{StandIn, alert, firing},
};

/// Each line with its time in milliseconds, oldest first.
type Lines = Arc<Mutex<Vec<(i64, String)>>>;

/// It answers `pages` requests, and then fails.
async fn loki(lines: Lines, pages: usize) -> StandIn {
    let left = Mutex::new(0..pages);
    StandIn::start(move |asked| {
        let [start, end, limit] =
            ["start", "end", "limit"].map(|name| asked.parameter(name).unwrap().parse::<i64>().unwrap());
        let mut lines = lines.lock().unwrap().clone();
        lines.retain(|(at, _)| (start..end).contains(&(at * 1_000_000)));
        if asked.parameter("direction").unwrap() == "backward" {
            lines.reverse();
        }
        if !lines.is_empty() && left.lock().unwrap().next().is_none() {
            return Some((StatusCode::TOO_MANY_REQUESTS, "too many outstanding requests\n").into_response());
        }
        let values: Vec<_> =
            lines.iter().take(limit as usize).map(|(at, line)| json!([format!("{at}000000"), line])).collect();
        let result = [json!({"stream": {"service_name": "checkout"}, "values": values})];
        Some(
            Json(json!({"status": "success", "data": {"resultType": "streams", "result": result, "stats": {}}}))
                .into_response(),
        )
    })
    .await
}

/// Ten lines a second, with a rare one in the oldest minute and again after the onset, and a trace that is new.
fn busy(scene: &Scene) -> Vec<(i64, String)> {
    let onset = scene.onset.millis();
    let mut lines: Vec<_> =
        (-12_000..3_000).map(|tenth| (onset + tenth * 100, format!("served {}", tenth.abs()))).collect();
    lines.extend([-1_190_000, 50_000].map(|at| (onset + at, "compacted the store".into())));
    lines.extend(["ERROR cannot save", "OSError: full", "  at write"].map(|line| (onset + 200_050, line.into())));
    lines.sort_by_key(|(at, _)| *at);
    lines
}

#[tokio::test]
async fn loki_is_read_page_by_page_so_that_its_limit_makes_nothing_look_new() {
    let lines = Lines::default();
    let loki = loki(lines.clone(), usize::MAX).await;
    let scene = Scene::with(&format!("logs.loki = {{ url = '{}', headers.X-Scope-OrgID = 'shop' }}", loki.url)).await;
    *lines.lock().unwrap() = busy(&scene);
    assert_eq!(
        scene.text(json!({})).await,
        r#"Logs of checkout from Loki {service_name="checkout",env=~"(?i:(prod|production))|",environment=~"(?i:(prod|production))|",deployment_environment=~"(?i:(prod|production))|",deployment_environment_name=~"(?i:(prod|production))|"}: patterns of 15003 lines. 1 new, 0 grown. Counts are for 20 minutes before the onset (T) → 5 minutes after.
NEW (or rare) 0→1, first T: ERROR cannot save … OSError: full
  e.g. ERROR cannot save
  OSError: full
    at write
steady 12000→3000 (600→600 a minute): served <*>
  e.g. served 0
steady 1→1 (0.05→0.2 a minute): compacted the store
  e.g. compacted the store"#
    );
    let asked = loki.asked().pop().unwrap();
    assert_eq!((asked.url.path(), asked.header("x-scope-orgid")), ("/loki/api/v1/query_range", Some("shop")));
    let found = scene.text(json!({"contains": "cannot save"})).await;
    assert!(found.ends_with("\n- T ERROR cannot save\n  OSError: full\n    at write"), "{found}");
}

#[tokio::test]
async fn a_read_that_ends_early_says_what_is_missing() {
    let lines = Lines::default();
    let loki = loki(lines.clone(), 2).await;
    let scene = Scene::with(&format!("logs.loki.url = '{}'", loki.url)).await;
    *lines.lock().unwrap() = busy(&scene);
    let result = scene.ask(json!({})).await.ok();
    let text = scene.plain(result["evidence"]["untrusted"].as_str().unwrap());
    let caveat = "Counts are for 8 minutes before the onset (T) → 5 minutes after. INCOMPLETE: The read was cut short, so \
        lines between T and T are missing. The read ended early: it answered 429 Too Many Requests: too many \
        outstanding requests. A rare pattern may be missing, or only seem new.";
    assert!(text.contains(caveat) && text.contains("steady 4999→3000"), "{text}");
    assert_eq!(result["incomplete"], true);
}

#[tokio::test]
async fn more_lines_in_one_millisecond_than_a_page_holds_are_said_to_be_cut() {
    let lines = Lines::default();
    let loki = loki(lines.clone(), usize::MAX).await;
    let scene = Scene::with(&format!("logs.loki.url = '{}'", loki.url)).await;
    *lines.lock().unwrap() = vec![(scene.at(9).millis(), "burst".into()); 5_001];
    let text = scene.text(json!({})).await;
    assert!(text.contains("patterns of 5000 lines") && text.contains("INCOMPLETE"), "{text}");
}

#[tokio::test]
async fn no_name_alters_a_logql_query_and_what_is_sought_is_never_sent() {
    let loki = loki(Lines::default(), 0).await;
    let labels = "{ app = 'shop/{{service}}', stage = '{{scope.env}}', zone = '{{scope.cluster}}' }";
    let scene = Scene::with(&format!("logs.loki = {{ url = '{}', labels = {labels} }}", loki.url)).await;
    let refused = scene.ask(json!({"service": "a\\\"} or {app=~\".+\n{{scope.env}}", "contains": "sought"})).await;
    assert_eq!(refused.refusal(), (409, "CONFLICT"));
    assert_eq!(
        loki.asked().pop().unwrap().parameter("query").unwrap(),
        r#"{app="shop/a\\\"} or {app=~\".+\n{{scope.env}}",stage="production"}"#
    );
}

#[tokio::test]
async fn a_server_that_is_down_huge_or_slow_says_so_and_leaves_no_evidence() {
    let cases: [(fn() -> Response, _); 3] = [
        (|| (StatusCode::BAD_GATEWAY, "no ring").into_response(), "it answered 502 Bad Gateway: no ring"),
        (|| "<html>".into_response(), "its answer is not a list of log lines"),
        (|| " ".repeat(33 << 20).into_response(), "its answer is larger than 33554432 bytes"),
    ];
    for (answer, reason) in cases {
        let loki = StandIn::start(move |_| Some(answer())).await;
        let scene = Scene::with(&format!("logs.loki.url = '{}'", loki.url)).await;
        let refused = scene.ask(json!({})).await;
        let expected = format!("Logs from Loki could not be read: {reason}. That does not show that all is well.");
        assert_eq!((refused.refusal(), refused.message()), ((503, "UNAVAILABLE"), &*expected));
        assert_eq!(scene.pieces_of_evidence().await, 0);
    }
    let silent = StandIn::start(|_| None).await;
    let scene = Scene::with(&format!("logs.loki.url = '{}'", silent.url)).await;
    let error = scene.unusual("checkout", Duration::from_millis(50)).await.err().unwrap();
    assert_eq!(error.to_string(), "Logs from Loki could not be read");
}

#[tokio::test]
async fn the_first_source_with_lines_answers_and_a_failure_before_it_is_told() {
    let down = StandIn::start(|_| Some(StatusCode::BAD_GATEWAY.into_response())).await;
    let search = opensearch(0, vec![json!({"service.name": "checkout", "message": "from the index"})]).await;
    let sources = format!("logs.loki.url = '{}'\nlogs.opensearch.url = '{}'", down.url, search.url);
    let scene = Scene::with(&format!("{sources}\nlogs.files.path = 'FOLDER/{{{{service}}}}.log'")).await;
    let text = scene.text(json!({})).await;
    assert!(text.contains("from the index") && text.contains("INCOMPLETE: Logs from Loki could not be read"), "{text}");

    scene.write("checkout.log", "from the file");
    let text = scene.text(json!({})).await;
    assert!(text.contains("from the file") && !text.contains("index") && !text.contains("INCOMPLETE"), "{text}");
}

/// It gives these documents for the time since the onset, whatever else is asked for.
async fn opensearch(failed_shards: u32, documents: Vec<Value>) -> StandIn {
    StandIn::start(move |asked| {
        let search: Value = serde_json::from_str(&asked.body).unwrap();
        let at = &search["query"]["bool"]["filter"][0]["range"]["@timestamp"]["gte"];
        let documents = documents.iter().filter(|_| search["sort"][0]["@timestamp"]["order"] == "asc");
        let hits: Vec<_> = documents.map(|document| json!({"_source": document, "sort": [at, 0]})).collect();
        let shards = json!({"total": 3, "successful": 3 - failed_shards, "failed": failed_shards});
        Some(Json(json!({"took": 1, "timed_out": false, "_shards": shards, "hits": {"hits": hits}})).into_response())
    })
    .await
}

#[tokio::test]
async fn opensearch_gives_only_documents_of_that_very_service_and_tells_of_failed_shards() {
    let documents = vec![
        json!({"service": {"name": "checkout", "environment": "Prod"}, "log": {"level": "error"}, "message": "lost", "error.stack_trace": "OSError: full"}),
        json!({"service": {"name": "checkout-admin"}, "message": "confidential"}),
        json!({"service": {"name": "checkout", "environment": "staging"}, "message": "from another environment"}),
    ];
    let search = opensearch(1, documents).await;
    let scene = Scene::with(&format!("logs.opensearch.url = '{}'", search.url)).await;
    let text = scene.text(json!({})).await;
    assert!(
        text.starts_with(r#"Logs of checkout from OpenSearch logs-* service.name="checkout": patterns of 1 line."#)
    );
    assert!(
        text.contains("Lines may be missing: 1 of 3 shards failed.") && text.ends_with("ERROR lost\n  OSError: full"),
        "{text}"
    );

    let name = r#"*"}}, {"match_all": {"#;
    assert_eq!(scene.ask(json!({"service": name})).await.refusal(), (409, "CONFLICT"));
    let asked = search.asked().pop().unwrap();
    let filters = serde_json::from_str::<Value>(&asked.body).unwrap()["query"]["bool"]["filter"].take();
    assert_eq!((asked.url.path(), &filters[1]), ("/logs-*/_search", &json!({"match_phrase": {"service.name": name}})));
}

#[tokio::test]
async fn only_a_dependency_is_looked_for_in_other_namespaces() {
    let elsewhere = |name| json!({"service.name": name, "kubernetes.namespace": "billing", "message": "declined"});
    let search = opensearch(0, vec![elsewhere("payments"), elsewhere("cart")]).await;
    let mut scene = Scene::with(&format!("logs.opensearch.url = '{}'", search.url)).await;
    let mut labels = alert("cart", "HighLatency");
    labels["namespace"] = "shop".into();
    scene.site.send(&[firing(&labels, &scene.onset.to_string())]).await;
    scene.id = scene.site.incidents("cart").await[0]["id"].as_str().unwrap().into();

    assert!(scene.text(json!({"service": "payments"})).await.ends_with("declined"));
    assert_eq!(scene.ask(json!({})).await.refusal(), (409, "CONFLICT"));
}
