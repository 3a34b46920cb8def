//! Slack's Web API, as an app with the scope `chat:write`. Unlike a webhook, it can edit a message and reply to it.

use std::time::Duration;

use anyhow::Context;
use async_trait::async_trait;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Carrier, Delivery, Undelivered, slack::message};
use crate::{
    integrations::http,
    model::{
        notice::{Notice, Occasion, Posted},
        text,
    },
    settings::SlackApp,
};

const MAX_ANSWER: usize = 1 << 20;

/// Slack refuses with a 200, and says why in the body.
#[derive(Deserialize)]
struct Answer {
    ok: bool,
    #[serde(default)]
    error: String,
    channel: Option<String>,
    ts: Option<String>,
}

#[async_trait]
impl Carrier for SlackApp {
    async fn deliver(&self, Delivery { http, notice, .. }: Delivery<'_>) -> Result<(), Undelivered> {
        post(self, http, notice).await.map(drop)
    }

    async fn probe(&self) -> anyhow::Result<()> {
        Ok(call(self, &http::client(None)?, "auth.test", &json!({})).await?.accepted().map(drop)?)
    }
}

pub async fn post(app: &SlackApp, client: &reqwest::Client, notice: &Notice) -> Result<Posted, Undelivered> {
    let Answer { channel, ts, .. } =
        call(app, client, "chat.postMessage", &new_message(notice, &app.channel)).await?.accepted()?;
    let (place, message) = channel.zip(ts).context("Slack did not say which message it made")?;
    Ok(Posted { place, message })
}

/// Gives false if the thread is gone. Few people follow one, so whatever calls for someone shows in the channel too.
pub async fn reply(
    app: &SlackApp,
    client: &reqwest::Client,
    notice: &Notice,
    under: &Posted,
) -> Result<bool, Undelivered> {
    use Occasion::{Flapping, FollowUpDue, Opened, StillFiring};
    let mut body = new_message(notice, &under.place);
    let calls = notice.occasion.asks() || matches!(notice.occasion, Opened | StillFiring | Flapping | FollowUpDue);
    (body["thread_ts"], body["reply_broadcast"]) = (json!(under.message), json!(calls));
    call(app, client, "chat.postMessage", &body).await?.accepted_unless_gone()
}

fn new_message(notice: &Notice, channel: &str) -> Value {
    let mut body = message(notice);
    // An unfurled link would have Slack fetch the room.
    (body["channel"], body["unfurl_links"]) = (json!(channel), json!(false));
    body
}

/// Gives false if the message is gone, or can no longer be edited.
pub async fn update(
    app: &SlackApp,
    client: &reqwest::Client,
    notice: &Notice,
    posted: &Posted,
) -> Result<bool, Undelivered> {
    let mut body = message(notice);
    // Unlike a new message, an edit is parsed for links and names unless it says otherwise.
    (body["channel"], body["ts"], body["parse"]) = (json!(posted.place), json!(posted.message), json!("none"));
    call(app, client, "chat.update", &body).await?.accepted_unless_gone()
}

async fn call(app: &SlackApp, client: &reqwest::Client, method: &str, body: &Value) -> Result<Answer, Undelivered> {
    let url = format!(
        "{}/{method}",
        app.url.as_ref().map_or("https://slack.com/api", |url| url.as_str().trim_end_matches('/'))
    );
    let request =
        client.post(url).bearer_auth(app.token.reveal()?).header("content-type", "application/json; charset=utf-8");
    let response = http::send(request.body(body.to_string())).await?;
    http::judge(&response)?;
    Ok(serde_json::from_slice(&http::read(response, MAX_ANSWER).await?).context("The answer is not Slack's")?)
}

impl Answer {
    fn accepted_unless_gone(self) -> Result<bool, Undelivered> {
        match self.error.as_str() {
            "message_not_found"
            | "thread_not_found"
            | "cannot_reply_to_message"
            | "cant_update_message"
            | "edit_window_closed"
            | "channel_not_found"
            | "is_archived" => Ok(false),
            _ => self.accepted().map(|_| true),
        }
    }
    fn accepted(self) -> Result<Self, Undelivered> {
        let (advice, is_passing) = match self.error.as_str() {
            _ if self.ok => return Ok(self),
            "ratelimited"
            | "rate_limited"
            | "internal_error"
            | "fatal_error"
            | "service_unavailable"
            | "request_timeout" => ("", true),
            "not_in_channel" | "channel_not_found" => (" Check the channel, and invite the app to it.", false),
            "missing_scope" => (" Give the app the scope chat:write.", false),
            "invalid_auth" | "not_authed" | "token_revoked" | "token_expired" | "account_inactive" => {
                (" Give Countersign the app's present bot token.", false)
            }
            _ => ("", false),
        };
        let reason = format!("Slack answered {}.{advice}", text::clip(&self.error, 80));
        Err(Undelivered::new(reason, is_passing.then_some(Duration::ZERO)))
    }
}
