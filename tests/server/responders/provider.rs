//! A scripted model behind either provider's API. It streams as their documentation says, and refuses what they refuse.

use std::{
    convert::Infallible,
    sync::{Arc, Mutex},
};

use axum::{
    body::Body,
    http::{HeaderMap, StatusCode},
    response::{IntoResponse, Response},
};
use regex::Regex;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use crate::support::StandIn;

/// One request, in neither provider's shape.
#[derive(Clone, Debug)]
pub struct Asked {
    pub role: String,
    /// How many replies the conversation has had.
    pub step: usize,
    pub tools: Vec<String>,
    /// All that the model was given, oldest first.
    pub given: Vec<String>,
    pub headers: HeaderMap,
    pub body: Value,
}

impl Asked {
    pub fn last(&self) -> &str {
        self.given.last().unwrap()
    }

    pub fn has(&self, words: &str) -> bool {
        self.given.iter().any(|text| text.contains(words))
    }

    /// The last id with this prefix that it was given.
    pub fn id(&self, prefix: &str) -> String {
        let all = self.given.join("\n");
        let found = Regex::new(&format!("{prefix}_[0-9a-f]{{20}}")).unwrap().find_iter(&all).last();
        found.unwrap_or_else(|| panic!("no {prefix} in {all}")).as_str().into()
    }
}

#[derive(Clone)]
pub enum Turn {
    Says(&'static str),
    /// Each call's name and arguments, as text.
    Calls(Vec<(String, String)>),
    /// A whole call, and then the limit of tokens.
    IsCutOff(String, String),
    Declines,
    Fails(u16, String),
    /// An error in the middle of the stream.
    IsOverloaded,
    /// The stream just ends.
    Breaks,
    Hangs,
    /// The stream of this turn is held back until the test cancels the token.
    After(CancellationToken, Box<Turn>),
}

pub fn call(name: &str, arguments: &Value) -> Turn {
    Turn::Calls(vec![(name.into(), arguments.to_string())])
}

pub struct Provider {
    pub url: String,
    asked: Arc<Mutex<Vec<Asked>>>,
}

impl Provider {
    pub async fn start(script: impl Fn(&Asked) -> Turn + Send + Sync + 'static) -> Self {
        let asked = Arc::<Mutex<Vec<Asked>>>::default();
        let log = asked.clone();
        let stand_in = StandIn::start(move |request| {
            let (body, headers) = (serde_json::from_str(&request.body).unwrap(), request.headers.clone());
            let is_anthropic = match request.url.path() {
                "/v1/messages" => true,
                "/v1/chat/completions" => false,
                _ => return Some(StatusCode::NOT_FOUND.into_response()),
            };
            let asked = match if is_anthropic { read_anthropic(body, headers) } else { read_openai(body, headers) } {
                Ok(asked) => asked,
                Err(fault) => return Some(failure(400, fault)),
            };
            let (turn, step) = (script(&asked), asked.step);
            log.lock().unwrap().push(asked);
            let (hold, turn) = match turn {
                Turn::After(hold, turn) => (Some(hold), *turn),
                turn => (None, turn),
            };
            let events = match turn {
                Turn::Hangs => return None,
                Turn::Fails(status, message) => return Some(failure(status, &message)),
                turn if is_anthropic => anthropic(&turn, step),
                turn => openai(&turn, step),
            };
            let body = match hold {
                Some(hold) => Body::from_stream(futures_util::stream::once(async move {
                    hold.cancelled().await;
                    Ok::<_, Infallible>(events)
                })),
                None => Body::from(events),
            };
            Some(([("content-type", "text/event-stream")], body).into_response())
        });
        Self { url: format!("{}/v1", stand_in.await.url), asked }
    }

    pub fn asked(&self) -> Vec<Asked> {
        self.asked.lock().unwrap().clone()
    }

    pub fn of(&self, role: &str) -> Vec<Asked> {
        self.asked().into_iter().filter(|asked| asked.role == role).collect()
    }

    /// The role of each conversation, in order.
    pub fn roles(&self) -> Vec<String> {
        self.asked().into_iter().filter(|asked| asked.step == 0).map(|asked| asked.role).collect()
    }
}

fn failure(status: u16, message: &str) -> Response {
    let body = json!({"type": "error", "error": {"type": "invalid_request_error", "message": message}});
    (StatusCode::from_u16(status).unwrap(), [("retry-after", "0")], axum::Json(body)).into_response()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().into()
}

fn asked(body: Value, headers: HeaderMap, tools: Vec<String>, given: Vec<String>) -> Result<Asked, &'static str> {
    if body["stream"] != true || !body["model"].is_string() {
        return Err("model and stream are required");
    }
    let step = list(&body["messages"]).iter().filter(|message| message["role"] == "assistant").count();
    let role = Regex::new(r#"(?m)^\{"role":"(\w+)""#).unwrap().captures(&given[0]).map(|found| found[1].to_owned());
    Ok(Asked { role: role.unwrap_or_default(), step, tools, given, headers, body })
}

fn read_openai(body: Value, headers: HeaderMap) -> Result<Asked, &'static str> {
    let (mut given, mut open) = (Vec::new(), Vec::new());
    for message in list(&body["messages"]) {
        if message["role"] == "tool" {
            let answered = open.iter().position(|id| *id == &message["tool_call_id"]);
            open.remove(answered.ok_or("a tool message must answer a tool call")?);
        } else if !open.is_empty() {
            return Err("each tool call must be answered at once");
        }
        open.extend(list(&message["tool_calls"]).iter().map(|call| &call["id"]));
        if message["role"] == "tool" || message["role"] == "user" {
            given.push(text(&message["content"]));
        }
    }
    let tools = list(&body["tools"]).iter().map(|tool| text(&tool["function"]["name"])).collect();
    asked(body, headers, tools, given)
}

fn read_anthropic(body: Value, headers: HeaderMap) -> Result<Asked, &'static str> {
    if !headers.contains_key("anthropic-version") || !body["max_tokens"].is_number() {
        return Err("anthropic-version and max_tokens are required");
    }
    let (mut given, mut open) = (Vec::new(), Vec::new());
    for message in list(&body["messages"]) {
        let blocks = list(&message["content"]);
        let of = |kind: &'static str| blocks.iter().filter(move |block| block["type"] == kind);
        if Vec::from_iter(of("tool_result").map(|block| &block["tool_use_id"])) != open {
            return Err("each tool_use must have its tool_result in the next message");
        }
        open = of("tool_use").map(|block| &block["id"]).collect();
        if !of("tool_use").all(|block| block["input"].is_object()) {
            return Err("input must be an object");
        }
        if !open.is_empty() && (&blocks[0]["thinking"], &blocks[0]["signature"]) != (&json!("Hm."), &json!("signed")) {
            return Err("thinking blocks must be passed back unchanged");
        }
        if message["role"] == "user" {
            given.extend(message["content"].as_str().map(String::from));
            given.extend(
                of("text").map(|block| text(&block["text"])).chain(of("tool_result").map(|it| text(&it["content"]))),
            );
        }
    }
    let tools = list(&body["tools"]).iter().map(|tool| text(&tool["name"])).collect();
    asked(body, headers, tools, given)
}

fn fragments(text: &str) -> Vec<String> {
    Vec::from_iter(text.chars()).chunks(9).map(String::from_iter).collect()
}

fn calls_of(turn: &Turn) -> Vec<(String, String)> {
    match turn {
        Turn::Calls(calls) => calls.clone(),
        Turn::IsCutOff(name, arguments) => vec![(name.clone(), arguments.clone())],
        _ => Vec::new(),
    }
}

fn openai(turn: &Turn, step: usize) -> String {
    let chunk = |delta: Value, finish: Option<&str>| json!({"id": "c", "object": "chat.completion.chunk", "choices": [{"index": 0, "delta": delta, "finish_reason": finish}], "usage": null});
    let mut chunks = vec![chunk(json!({"role": "assistant", "content": "", "refusal": null}), None)];
    for (index, (name, arguments)) in calls_of(turn).into_iter().enumerate() {
        let function = json!({"name": name, "arguments": ""});
        let opening =
            json!({"index": index, "id": format!("call_{step}_{index}"), "type": "function", "function": function});
        let rest =
            fragments(&arguments).into_iter().map(|part| json!({"index": index, "function": {"arguments": part}}));
        chunks.extend([opening].into_iter().chain(rest).map(|call| chunk(json!({"tool_calls": [call]}), None)));
    }
    let finish = match turn {
        Turn::Says(words) => {
            chunks.extend(fragments(words).into_iter().map(|part| chunk(json!({"content": part}), None)));
            "stop"
        }
        Turn::Declines => {
            chunks.push(chunk(json!({"refusal": "I cannot help with that."}), None));
            "stop"
        }
        Turn::IsOverloaded => {
            chunks.push(json!({"error": {"type": "server_error", "message": "Overloaded"}}));
            ""
        }
        Turn::IsCutOff(..) => "length",
        Turn::Calls(_) => "tool_calls",
        _ => "",
    };
    let usage =
        json!({"prompt_tokens": 1_000, "completion_tokens": 50, "prompt_tokens_details": {"cached_tokens": 600}});
    let mut lines: Vec<_> = chunks.iter().map(Value::to_string).collect();
    if !finish.is_empty() {
        lines.extend([
            chunk(json!({}), Some(finish)).to_string(),
            json!({"choices": [], "usage": usage}).to_string(),
            "[DONE]".into(),
        ]);
    }
    lines.iter().map(|line| format!("data: {line}\n\n")).collect()
}

fn anthropic(turn: &Turn, step: usize) -> String {
    let usage = json!({"input_tokens": 400, "cache_read_input_tokens": 600, "cache_creation_input_tokens": 0, "output_tokens": 1});
    let message =
        json!({"id": "m", "type": "message", "role": "assistant", "content": [], "stop_reason": null, "usage": usage});
    let thought = [
        json!({"type": "thinking_delta", "thinking": "Hm."}),
        json!({"type": "signature_delta", "signature": "signed"}),
    ];
    let mut blocks = vec![(json!({"type": "thinking", "thinking": ""}), Vec::from(thought))];
    if let Turn::Says(words) = turn {
        let deltas = fragments(words).into_iter().map(|part| json!({"type": "text_delta", "text": part}));
        blocks.push((json!({"type": "text", "text": ""}), deltas.collect()));
    }
    for (index, (name, arguments)) in calls_of(turn).into_iter().enumerate() {
        let deltas =
            fragments(&arguments).into_iter().map(|part| json!({"type": "input_json_delta", "partial_json": part}));
        blocks.push((
            json!({"type": "tool_use", "id": format!("toolu_{step}_{index}"), "name": name, "input": {}}),
            deltas.collect(),
        ));
    }
    let mut events = vec![json!({"type": "message_start", "message": message}), json!({"type": "ping"})];
    for (index, (block, deltas)) in blocks.into_iter().enumerate() {
        events.push(json!({"type": "content_block_start", "index": index, "content_block": block}));
        events.extend(
            deltas.into_iter().map(|delta| json!({"type": "content_block_delta", "index": index, "delta": delta})),
        );
        events.push(json!({"type": "content_block_stop", "index": index}));
    }
    let ending = |reason: &str| {
        let delta = json!({"type": "message_delta", "delta": {"stop_reason": reason}, "usage": {"output_tokens": 50}});
        vec![delta, json!({"type": "message_stop"})]
    };
    events.extend(match turn {
        Turn::Says(_) => ending("end_turn"),
        Turn::Calls(_) => ending("tool_use"),
        Turn::IsCutOff(..) => ending("max_tokens"),
        Turn::Declines => ending("refusal"),
        Turn::IsOverloaded => {
            vec![json!({"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}})]
        }
        _ => Vec::new(),
    });
    events.iter().map(|event| format!("event: {}\ndata: {event}\n\n", text(&event["type"]))).collect()
}
