//! Feeds the parsers that this project wrote with seeded mutations of good input. None may panic, and a changed receipt
//! may not verify as the original. `scripts/fuzz` runs each for longer, with other seeds.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use authority::{
    log::{Addition, Key, Note, Proof},
    receipt,
    receipt::{Bundle, Requirement, Trust},
};
use countersign::{
    catalog,
    catalog::Bindings,
    integrations::{
        alerts::{SOURCES, pagerduty},
        models::chat::Model,
    },
    model::chat::{Message, Request, Usage},
    redaction::Redactor,
    settings::Intake,
};
use diagnosis::patterns::{Calendar, Needle, Search, Splitter, Tally};
use fastrand::Rng;

const QUICK_ROUNDS: u64 = 300;
#[rustfmt::skip]
const AWKWARD: &[&str] = &[
    "", "\0", "\n", "\r\n", "\"", "'", "\\", "{{", "}}", "{", "[", "]", "*a", "&a ", "---\n", ": ", "null", "-1", "0", "1e999", "-0.0",
    "99999999999999999999", "9223372036854775807", "é", "😀", "\u{202e}", "\u{feff}", "\u{a0}", "\\ud800", "İ", "%", "=", "\t",
];

fn mutate(rng: &mut Rng, seeds: &[Vec<u8>], seed: &[u8]) -> Vec<u8> {
    let mut bytes = seed.to_vec();
    for _ in 0..rng.usize(1..=4) {
        let start = rng.usize(..=bytes.len());
        let longest = 1 << rng.u32(..7);
        let end = (start + rng.usize(..longest)).min(bytes.len());
        let other = &seeds[rng.usize(..seeds.len())];
        let from = rng.usize(..=other.len());
        let with = match rng.u8(..5) {
            0 => vec![rng.u8(..)],
            1 => bytes[start..end].repeat(rng.usize(2..200)),
            2 => other[from..(from + rng.usize(..80)).min(other.len())].to_vec(),
            _ => AWKWARD[rng.usize(..AWKWARD.len())].into(),
        };
        bytes.splice(start..if rng.bool() { start } else { end }, with);
    }
    bytes
}

/// `parse` is given the place of the seed, and its mutation. A failure names its round, which is its only randomness.
fn fuzz(seeds: &[Vec<u8>], parse: impl Fn(usize, &[u8])) {
    let setting = |name| std::env::var(name).ok().map(|value| value.parse::<u64>().unwrap());
    let (first, deadline) =
        (setting("FUZZ_FROM").unwrap_or(0), setting("FUZZ_SECONDS").map(|it| Instant::now() + Duration::from_secs(it)));
    let mut round = first;
    while deadline.map_or(round < first + QUICK_ROUNDS, |deadline| Instant::now() < deadline) {
        let mut rng = Rng::with_seed(round);
        let place = rng.usize(..seeds.len());
        let input = mutate(&mut rng, seeds, &seeds[place]);
        let outcome = catch_unwind(AssertUnwindSafe(|| parse(place, &input)));
        assert!(outcome.is_ok(), "FUZZ_FROM={round} fails on {:?}", String::from_utf8_lossy(&input));
        round += 1;
    }
    println!("{} rounds", round - first);
}

fn file(path: &str) -> Vec<u8> {
    std::fs::read(format!("{}/{path}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

#[test]
fn intake() {
    let cases = String::from_utf8(file("tests/server/intake-cases.jsonl")).unwrap();
    let steps = cases
        .lines()
        .flat_map(|line| serde_json::from_str::<serde_json::Value>(line).unwrap()["steps"].as_array().unwrap().clone());
    let seeds: Vec<_> =
        steps.map(|step| step["body"].to_string().into_bytes()).filter(|body| body.len() < 4_000).collect();
    let (intake, redactor) = (Intake::default(), Redactor::new(&Default::default(), &[]).unwrap());
    fuzz(&seeds, |_, body| {
        SOURCES.iter().for_each(|source| drop(source.read(body, &intake, &redactor)));
        if let Ok(event) = serde_json::from_slice::<serde_json::Value>(body) {
            drop(pagerduty::read(event.clone(), "sender", &intake, &redactor, "key".into()));
            drop(pagerduty::read_change(event, &intake, &redactor));
        }
    });
}

#[test]
fn catalogues() {
    let examples = ["argocd", "feature-flag", "kubernetes", "own-target"]
        .map(|name| file(&format!("examples/catalog/{name}.yaml")));
    let services = String::from_utf8(file("examples/catalog/services.yaml")).unwrap();
    fuzz(&[&examples[..], &[services.clone().into()]].concat(), |place, yaml| {
        let mut files = vec![("fuzzed.yaml".to_owned(), String::from_utf8_lossy(yaml).into_owned())];
        files.extend((place < examples.len()).then(|| ("services.yaml".into(), services.clone())));
        let Ok(catalog) = catalog::parse(&files) else { return };
        let bindings = Bindings::sample("a\"b/\\\n{{c}}");
        catalog.actions.values().flat_map(|action| action.requests()).for_each(|request| drop(request.fill(&bindings)));
        catalog
            .services
            .values()
            .flat_map(|service| service.all_queries())
            .for_each(|query| drop(bindings.promql(query)));
    });
}

#[test]
fn receipts() {
    let trust = Trust::parse(&String::from_utf8(file("tests/vectors/trust-witnessed.json")).unwrap()).unwrap();
    let zip = file("tests/vectors/witnessed.zip");
    let bundle = Bundle::from_zip(&zip).unwrap();
    let original = receipt::verify(&bundle, &trust, Requirement::Click).unwrap().manifest;
    let (names, mut seeds): (Vec<_>, Vec<_>) = bundle.files.clone().into_iter().unzip();
    seeds.push(zip);
    fuzz(&seeds, |place, bytes| {
        let text = String::from_utf8_lossy(bytes);
        drop((
            text.parse::<Proof>(),
            text.parse::<Note>(),
            text.parse::<Addition>(),
            text.parse::<Key>(),
            Trust::parse(&text),
        ));
        let mut changed = bundle.clone();
        match names.get(place) {
            Some(name) => drop(changed.files.insert(name.clone(), bytes.into())),
            None => changed = Bundle::from_zip(bytes).unwrap_or_default(),
        }
        if let Ok(report) = receipt::verify(&changed, &trust, Requirement::Click) {
            assert_eq!((report.manifest, changed.event_digests()), (original.clone(), bundle.event_digests()));
        }
    });
}

#[test]
fn log_lines() {
    const NOW: i64 = 1_772_452_800_000;
    let logs = [
        "2026-03-02T11:59:58.123+01:00 ERROR pool exhausted after 30 s id=4f2a\njava.lang.IllegalStateException: no\n\tat a.B.c(B.java:12)\n",
        "{\"time\":1772452799.5,\"level\":\"warn\",\"msg\":\"slow \\\"query\\\"\",\"ms\":1200}\nts=2026-03-02T11:59:59Z level=info msg=\"ok\"\n",
        "Mar  2 11:59:57 host app[12]: Traceback (most recent call last):\n  File \"a.py\", line 1\nKeyError: 'x'\nE0302 11:59:58.000001 1 a.go:1] x\n",
        "10.0.0.1 - - [02/Mar/2026:11:59:59 +0000] \"GET /a/1 HTTP/1.1\" 500 12\n2026-03-02T11:59:59.000000001Z stderr F panic: \x1b[31mred\n",
    ];
    fuzz(&logs.map(Into::into), |_, log| {
        let window = NOW - 3_600_000..NOW + 1;
        let (mut tally, mut search) = (
            Tally::new(window.clone(), NOW - 60_000),
            Search::new(window, Needle::new("pool İd"), 5, Box::new(|_| true)),
        );
        for consumer in [&mut tally as &mut dyn diagnosis::patterns::Consumer, &mut search] {
            let mut splitter = Splitter::new(Calendar { now: NOW, offset: 0 }, None);
            log.chunks(37).for_each(|chunk| splitter.feed(chunk, consumer));
            splitter.finish(consumer);
        }
        drop((
            tally.summarise(&Default::default()),
            search.finish(),
            diagnosis::patterns::gist(&String::from_utf8_lossy(log)),
        ));
    });
}

#[test]
fn documents() {
    let documents = [
        "---\ntitle: \"Checkout: down\"\ndate: 2026-03-02\nservices: [checkout, search]\nstatus: final\nversion: 4.10\n---\n# Cause\n\nThe pool.\n",
        "+++\ntitle = 'Outage'\ndate = 2026-03-02T10:00:00Z\n+++\n## Fix\n\n```sh\nrestart\n```\n",
        "Outage of 2 March 2026\n======\n\n| Date | March 2nd, 2026 |\n|---|---|\n| **Status** | Draft |\n\n- [a](b) <b>c</b> ![d](e)\n",
    ];
    fuzz(&documents.map(Into::into), |_, bytes| {
        if let Ok(document) = retrieval::Document::read("2026-03-02-outage.md", bytes) {
            drop((retrieval::passages(&document.title, &document.body), retrieval::bare(&document.body)));
            assert!(!retrieval::to_html(&document.body, None, false).contains("<b>"));
        }
    });
}

#[test]
fn model_streams() {
    let openai = [
        r#"{"choices":[{"delta":{"content":"Looking.","refusal":null}}]}"#,
        r#"{"choices":[{"delta":{"tool_calls":[{"index":0,"id":"c1","function":{"name":"list_changes","arguments":"{\"a\""}}]}}]}"#,
        r#"{"choices":[{"delta":{"tool_calls":[{"index":0,"function":{"arguments":":1}"}}]},"finish_reason":"tool_calls"}]}"#,
        r#"{"choices":[],"usage":{"prompt_tokens":90,"completion_tokens":7,"prompt_tokens_details":{"cached_tokens":64}}}"#,
        "[DONE]",
    ];
    let anthropic = [
        (
            "message_start",
            r#"{"message":{"usage":{"input_tokens":26,"cache_read_input_tokens":64,"output_tokens":1}}}"#,
        ),
        ("content_block_start", r#"{"index":0,"content_block":{"type":"tool_use","id":"c1","name":"list_changes"}}"#),
        ("content_block_delta", r#"{"index":0,"delta":{"type":"input_json_delta","partial_json":"{\"a\":1}"}}"#),
        ("content_block_stop", r#"{"index":0}"#),
        ("message_delta", r#"{"delta":{"stop_reason":"tool_use"},"usage":{"output_tokens":7}}"#),
        ("message_stop", "{}"),
    ];
    let seeds = [
        openai.map(|data| format!("data: {data}\n\n")).concat().into_bytes(),
        anthropic.map(|(event, data)| format!("event: {event}\ndata: {data}\n\n")).concat().into_bytes(),
    ];

    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let models = ["openai", "anthropic"].map(|api| {
        let settings = format!("api = '{api}'\nurl = 'http://{}/v1'\nmodel = 'fuzzed'", listener.local_addr().unwrap());
        Model::new(&toml::from_str(&settings).unwrap()).unwrap()
    });
    let stream = Arc::<Mutex<Vec<u8>>>::default();
    let sent = stream.clone();
    let answer = async move |_: String| ([("content-type", "text/event-stream")], sent.lock().unwrap().clone());
    runtime.spawn(axum::serve(listener, axum::Router::new().fallback(answer)).into_future());

    let messages = vec![Message::Prompt { text: "Look.".into() }];
    let request = Request { instructions: "Investigate.".into(), tools: Vec::new(), messages };
    let ask = |place: usize, bytes: &[u8]| {
        *stream.lock().unwrap() = bytes.into();
        let mut usage = Usage::default();
        let reply = runtime.block_on(models[place].ask_once(&request, &mut usage));
        // Otherwise a provider could refill a budget.
        assert!(usage.input >= 0 && usage.output >= 0 && usage.cached >= 0);
        reply
    };
    for (place, seed) in seeds.iter().enumerate() {
        assert_eq!(ask(place, seed).unwrap().calls[0].arguments, serde_json::json!({"a": 1}));
    }
    fuzz(&seeds, |place, bytes| drop(ask(place, bytes)));
}
