//! Asks a language model for its next reply, over Anthropic's Messages API or OpenAI's chat API.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use futures_util::StreamExt;
use genai::{
    Client, ModelIden, ServiceTarget,
    adapter::AdapterKind,
    chat::{
        CacheControl, ChatMessage, ChatOptions, ChatRequest, ChatStreamEvent, ContentPart, StopReason, StreamEnd, Tool,
        ToolResponse,
    },
    resolver::{AuthData, Endpoint},
};
use reqwest::{StatusCode, header::RETRY_AFTER};
use serde_json::{Value, json};

use crate::{
    integrations::http,
    model::chat::{self, Message, Reply, Request, ToolCall, Usage},
    settings::{self, Api},
};

const TRIES: u32 = 4;
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
/// Each token comes in an event of a few hundred bytes, so this is far more than any reply takes.
const MOST_BYTES: usize = 64 << 20;

pub struct Model {
    pub settings: settings::Model,
    client: Client,
    target: ServiceTarget,
    /// Its key, and the values of its secret headers.
    secrets: Vec<String>,
}

/// Why there is no reply to act on. Each is a sentence for the room.
#[derive(Debug, thiserror::Error)]
pub enum Fault {
    #[error("Its reply was cut off at the model's limit of tokens.")]
    CutOff,
    #[error("The model declined to answer.")]
    Declined,
    #[error("The model's provider refused the request: {0}")]
    Refused(String),
    /// The same request could succeed later.
    #[error("The model's provider could not be reached, or was too busy: {0}")]
    Unavailable(String, Option<Duration>),
}

impl Fault {
    pub fn kind(&self) -> &'static str {
        match self {
            Self::CutOff => "cut_off",
            Self::Declined => "declined",
            Self::Refused(_) => "refused",
            Self::Unavailable(..) => "unavailable",
        }
    }
}

/// What the library does not report of a stream.
#[derive(Default)]
struct Seen {
    bytes: AtomicUsize,
    has_refusal: AtomicBool,
}

impl Model {
    pub fn new(settings: &settings::Model) -> anyhow::Result<Self> {
        let key = settings.api_key.as_ref().map(settings::Secret::reveal).transpose()?;
        let (kind, mut headers) = match settings.api {
            Api::OpenAi => {
                (AdapterKind::OpenAI, Vec::from_iter(key.iter().map(|key| ("authorization", format!("Bearer {key}")))))
            }
            Api::Anthropic => {
                let key = key.iter().map(|key| ("x-api-key", key.clone()));
                (AdapterKind::Anthropic, key.chain([("anthropic-version", "2023-06-01".into())]).collect())
            }
        };
        let mut secrets = Vec::from_iter(key);
        headers.extend(settings.headers.iter().map(|(name, value)| (name.as_str(), value.clone())));
        for (name, secret) in &settings.secret_headers {
            let value = secret.reveal()?;
            secrets.push(value.clone());
            headers.push((name, value));
        }
        let headers = Vec::from_iter(headers.into_iter().map(|(name, value)| (name.to_lowercase(), value))).into();

        let http = http::builder(settings.ca_file.as_deref())?.read_timeout(settings.timeout).build()?;
        Ok(Self {
            client: Client::builder().with_reqwest(http).build()?,
            target: ServiceTarget {
                endpoint: Endpoint::from_owned(settings.url.as_str()),
                auth: AuthData::RequestOverride { url: settings.endpoint().into(), headers },
                model: ModelIden::new(kind, settings.model.as_str()),
            },
            settings: settings.clone(),
            secrets,
        })
    }

    /// A provider can quote a key back, and so can a service's log. A short one is a placeholder for a local server.
    pub fn hide_secrets(&self, text: String) -> String {
        let real = self.secrets.iter().filter(|secret| secret.len() >= 8);
        real.fold(text, |text, secret| text.replace(secret, "[redacted:model_key]"))
    }

    /// It tries again only after a fault of the transport or a rate limit. Every try adds what it cost to `usage`.
    pub async fn ask(&self, request: &Request, usage: &mut Usage) -> Result<Reply, Fault> {
        for tried in 0..TRIES - 1 {
            match self.ask_once(request, usage).await {
                Err(Fault::Unavailable(_, pause)) if pause.is_none_or(|pause| pause <= LONGEST_PAUSE) => {
                    tokio::time::sleep(pause.unwrap_or(Duration::from_secs(1 << tried))).await;
                }
                outcome => return outcome,
            }
        }
        self.ask_once(request, usage).await
    }

    pub async fn ask_once(&self, request: &Request, usage: &mut Usage) -> Result<Reply, Fault> {
        let seen = Arc::<Seen>::default();
        let ended = self.stream(request, &seen).await;
        // A provider charges for a request that it began to answer.
        if ended.is_err() && seen.bytes.load(Relaxed) > 0 {
            usage.input += chat::tokens(request);
        }
        read(request, ended?, seen.has_refusal.load(Relaxed), usage)
    }

    async fn stream(&self, request: &Request, seen: &Arc<Seen>) -> Result<StreamEnd, Fault> {
        let options = self.options(seen.clone());
        let response = self.client.exec_chat_stream(self.target.clone(), self.translate(request), Some(&options)).await;
        let mut stream = response.map_err(|error| self.fault(&error))?.stream;
        while let Some(event) = stream.next().await {
            if let ChatStreamEvent::End(end) = event.map_err(|error| self.fault(&error))? {
                return Ok(end);
            }
            if seen.bytes.load(Relaxed) > MOST_BYTES {
                return Err(Fault::CutOff);
            }
        }
        Err(Fault::Unavailable("its stream ended before the reply did.".into(), None))
    }

    fn options(&self, seen: Arc<Seen>) -> ChatOptions {
        ChatOptions::default()
            .with_max_tokens(self.settings.max_tokens)
            .with_capture_usage(true)
            .with_capture_content(true)
            .with_capture_tool_calls(true)
            .with_capture_reasoning_content(true)
            // The library reads options out of a model's name, and would send what is left of it.
            .with_extra_body(json!({"model": self.settings.model}))
            .with_raw_frame_fn(move |_, frame| {
                seen.bytes.fetch_add(frame.data.len(), Relaxed);
                let chunk = serde_json::from_str::<Value>(frame.data).unwrap_or_default();
                let refusal = chunk["choices"][0]["delta"]["refusal"].as_str();
                seen.has_refusal.fetch_or(refusal.is_some_and(|words| !words.is_empty()), Relaxed);
            })
    }

    fn translate(&self, Request { instructions, tools, messages }: &Request) -> ChatRequest {
        let mut sent = vec![ChatMessage::system(instructions).with_options(CacheControl::Ephemeral)];
        // Some chat templates refuse two turns in a row from one side.
        let is_users = |message: &Message| matches!(message, Message::Prompt { .. } | Message::Reading { .. });
        let is_result = |message: &Message| matches!(message, Message::Result { .. });
        let turns = messages.chunk_by(|a, b| (is_users(a) && is_users(b)) || (is_result(a) && is_result(b)));
        sent.extend(turns.map(turn));
        // OpenAI finds the longest cached prefix by itself. Anthropic caches up to a mark.
        if let (Api::Anthropic, Some(last)) = (self.settings.api, sent.last_mut()) {
            last.options = Some(CacheControl::Ephemeral.into());
        }
        let tool = |tool: &chat::Offered| {
            Tool::new(tool.name).with_description(tool.description).with_schema(tool.schema.clone())
        };
        let request = ChatRequest::new(sent);
        if tools.is_empty() { request } else { request.with_tools(tools.iter().map(tool)) }
    }

    fn fault(&self, error: &genai::Error) -> Fault {
        let said = |body: &Value| {
            let message = body["error"]["message"].as_str().or(body["message"].as_str());
            self.hide_secrets(message.map_or(body.to_string(), String::from))
        };
        match error {
            genai::Error::WebStream { error, .. } => match error.downcast_ref() {
                Some(inner) => self.fault(inner),
                None => {
                    let causes = anyhow::Chain::new(&**error).last().map(ToString::to_string);
                    Fault::Unavailable(self.hide_secrets(causes.unwrap_or_default()), None)
                }
            },
            genai::Error::HttpError { status, body, headers, .. } => {
                let words = format!("{status}: {}", said(&serde_json::from_str(body).unwrap_or(body.as_str().into())));
                let asks_for_patience = matches!(*status, StatusCode::TOO_MANY_REQUESTS | StatusCode::REQUEST_TIMEOUT);
                if !asks_for_patience && !status.is_server_error() {
                    return Fault::Refused(words);
                }
                let seconds = headers.get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
                Fault::Unavailable(words, seconds.map(Duration::from_secs))
            }
            // An error in the middle of a stream that began with 200.
            genai::Error::ChatResponse { body, .. } => match body["error"]["type"].as_str().or(body["type"].as_str()) {
                Some("overloaded_error" | "rate_limit_error" | "api_error" | "server_error") => {
                    Fault::Unavailable(said(body), None)
                }
                _ => Fault::Refused(said(body)),
            },
            other => Fault::Refused(self.hide_secrets(other.to_string())),
        }
    }
}

/// One side's messages in a row.
fn turn(messages: &[Message]) -> ChatMessage {
    let (mut texts, mut results) = (Vec::new(), Vec::new());
    for message in messages {
        match message {
            Message::Prompt { text } => texts.push(text.clone()),
            Message::Reading { section, text } => texts.push(format!("inspect_incident, section {section}:\n{text}")),
            Message::Result { call, text, .. } => results.push(ToolResponse::new(call, text)),
            Message::Reply(reply) => return ChatMessage::assistant(parts(reply)),
        }
    }
    if results.is_empty() { ChatMessage::user(texts.join("\n\n")) } else { results.into() }
}

fn parts(Reply { text, calls, thoughts }: &Reply) -> Vec<ContentPart> {
    let thoughts = thoughts.iter().filter_map(|thought| serde_json::from_value(thought.clone()).ok());
    let text = (!text.is_empty()).then(|| ContentPart::Text(text.clone()));
    let calls = calls.iter().map(|call| {
        // A provider refuses a history that holds arguments which are no object.
        let fn_arguments = if call.arguments.is_object() { call.arguments.clone() } else { json!({}) };
        let (call_id, fn_name) = (call.id.clone(), call.name.clone());
        ContentPart::ToolCall(genai::chat::ToolCall { call_id, fn_name, fn_arguments, thought_signatures: None })
    });
    thoughts.chain(text).chain(calls).collect()
}

fn read(request: &Request, end: StreamEnd, has_refusal: bool, usage: &mut Usage) -> Result<Reply, Fault> {
    let mut reply = Reply::default();
    for part in end.captured_content.into_iter().flatten() {
        match part {
            ContentPart::Text(text) => reply.text += text.trim(),
            ContentPart::ToolCall(call) => {
                let arguments = if call.fn_arguments == "" { json!({}) } else { call.fn_arguments };
                reply.calls.push(ToolCall { id: call.call_id, name: call.fn_name, arguments });
            }
            thought => reply.thoughts.extend(serde_json::to_value(thought).ok()),
        }
    }
    // Some servers report no usage, and must not be free for that.
    let reported = end.captured_usage.unwrap_or_default();
    let or_estimate = |tokens: Option<i32>, estimate| tokens.filter(|tokens| *tokens > 0).map_or(estimate, i64::from);
    usage.input += or_estimate(reported.prompt_tokens, chat::tokens(request));
    usage.cached += or_estimate(reported.prompt_tokens_details.and_then(|details| details.cached_tokens), 0);
    usage.output += or_estimate(reported.completion_tokens, chat::tokens(&reply));
    match end.captured_stop_reason {
        // Its last call may be half written, and could still parse.
        Some(StopReason::MaxTokens(_)) => Err(Fault::CutOff),
        Some(StopReason::ContentFilter(_)) => Err(Fault::Declined),
        _ if has_refusal => Err(Fault::Declined),
        _ => Ok(reply),
    }
}
