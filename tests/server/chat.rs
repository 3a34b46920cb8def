//! The Slack app and Teams, against stand-ins that enforce the limits which their documentation gives.

use std::{
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use axum::{
    Json,
    http::StatusCode,
    response::{IntoResponse, Response},
};
use countersign::settings::Settings;
use serde_json::{Value, json};

use crate::support::{Asked, MINUTE, Site, StandIn, alert, firing, until};

/// `to` is given the reference to a secret that holds `secret`.
pub fn add_channel(settings: &mut Settings, secret: &str, to: impl FnOnce(Value) -> Value) {
    let file = settings.data_dir.join("channel.secret");
    std::fs::write(&file, secret).unwrap();
    settings.notify.insert("team".into(), serde_json::from_value(json!({"to": to(json!({"file": file}))})).unwrap());
}

#[derive(Default)]
struct Workspace {
    /// Its place is its `ts`. A deleted one is null.
    messages: Vec<Value>,
    last_call: Option<Instant>,
    /// How often a limit was broken.
    offences: usize,
    /// The errors that the next calls get.
    errors: Vec<&'static str>,
}

impl Workspace {
    fn answer(&mut self, asked: &Asked) -> Response {
        let refuse = |error: &str| Json(json!({"ok": false, "error": error})).into_response();
        let body: Value = serde_json::from_str(&asked.body).unwrap();
        let length = |text: &Value| text.as_str().unwrap().chars().count();
        let fits = |block: &Value| (1..=3_000).contains(&length(&block["text"]["text"]));
        let is_too_soon =
            self.last_call.replace(Instant::now()).is_some_and(|at| at.elapsed() < Duration::from_millis(1_200));
        if is_too_soon || length(&body["text"]) > 4_000 || !body["blocks"].as_array().unwrap().iter().all(fits) {
            self.offences += 1;
            return refuse("invalid_blocks");
        }
        match self.errors.pop() {
            _ if asked.header("authorization") != Some("Bearer xoxb-test") => return refuse("invalid_auth"),
            Some("ratelimited") => return (StatusCode::TOO_MANY_REQUESTS, [("retry-after", "1")]).into_response(),
            Some(error) => return refuse(error),
            None => {}
        }
        if asked.url.path() == "/chat.postMessage" {
            self.messages.push(body);
            return Json(json!({"ok": true, "channel": "C01", "ts": (self.messages.len() - 1).to_string()}))
                .into_response();
        }
        // An edit takes the channel's id, and not its name.
        match self.messages.get_mut(body["ts"].as_str().unwrap().parse::<usize>().unwrap()) {
            _ if body["channel"] != "C01" => refuse("channel_not_found"),
            Some(message) if !message.is_null() => {
                (message["text"], message["blocks"]) = (body["text"].clone(), body["blocks"].clone());
                Json(json!({"ok": true})).into_response()
            }
            _ => refuse("message_not_found"),
        }
    }

    /// The first words of each message, after `>` if it is in a thread.
    fn outline(&self) -> Vec<String> {
        let line = |message: &Value| {
            let heading = message["text"].as_str()?.split(':').next()?;
            Some(if message["thread_ts"].is_null() { heading.into() } else { format!("> {heading}") })
        };
        self.messages.iter().filter_map(line).collect()
    }
}

async fn with_slack() -> (Site, Arc<Mutex<Workspace>>) {
    let workspace = Arc::<Mutex<Workspace>>::default();
    let shared = workspace.clone();
    let slack = StandIn::start(move |asked| Some(shared.lock().unwrap().answer(asked))).await;
    let app = |token| json!({"slack_app": {"token": token, "channel": "#incidents", "url": slack.url}});
    (Site::start_with(|settings, _| add_channel(settings, "xoxb-test", app)).await, workspace)
}

/// An alert whose words are long, and would ping everyone.
fn wordy(site: &Site, service: &str) -> Value {
    let mut alert = firing(&alert(service, "HighLatency"), &site.now());
    alert["annotations"] =
        json!({"summary": "<!channel> &".repeat(90), "description": format!("p99 is 2.3 s {}", "😀".repeat(3_000))});
    alert
}

#[tokio::test]
async fn a_group_has_one_message_that_is_kept_up_to_date_with_the_rest_in_its_thread() {
    let (site, slack) = with_slack().await;
    site.send(&[wordy(&site, "inventory"), wordy(&site, "checkout")]).await;
    let [origin, member] = [site.incidents("inventory").await, site.incidents("checkout").await]
        .map(|it| it[0]["id"].as_str().unwrap().to_owned());
    site.drain_jobs().await;
    assert_eq!(slack.lock().unwrap().outline(), ["Investigating"]);

    site.propose(&member, json!({})).await.ok();
    site.drain_jobs().await;
    {
        let slack = slack.lock().unwrap();
        assert_eq!(slack.outline(), ["Needs approval", "> Approval wanted"]);
        let first = slack.messages[0]["blocks"].to_string();
        for fact in [
            "p99 is 2.3 s",
            "throttle (limit 16) on checkout",
            "One of 2 related",
            &format!("{member}#now|Decide in Countersign"),
        ] {
            assert!(first.contains(fact), "{fact} in {first}");
        }
        assert!(!first.contains("<!channel>") && !first.contains("Too many at once") && !first.contains("button"));
        assert_eq!(slack.messages[1]["reply_broadcast"], true);
    }

    site.operator.command(&member, "reject", &[]).await.ok();
    for id in [&member, &origin] {
        site.operator.command(id, "close", &[("reason", "Over.")]).await.ok();
    }
    site.drain_jobs().await;
    assert_eq!(slack.lock().unwrap().outline(), ["Closed", "> Approval wanted", "> Settled", "> Settled"]);

    // A reply under yesterday's message would go unseen.
    site.operator.command(&origin, "reopen", &[]).await.ok();
    site.drain_jobs().await;
    let slack = slack.lock().unwrap();
    assert!(slack.messages[4]["thread_ts"].is_null() || slack.messages[4]["reply_broadcast"] == true);
    assert_eq!(slack.offences, 0);
}

#[tokio::test]
async fn slacks_passing_errors_are_tried_again_and_its_refusals_are_explained() {
    let (site, slack) = with_slack().await;
    slack.lock().unwrap().errors = vec!["internal_error", "ratelimited"];
    let id = site.open().await;
    until("the message", async || slack.lock().unwrap().outline().pop()).await;
    let (sql, retried) = (site.sql().await, "select from jobs where lane = 'notices' and last_error is not null");
    until("the end of that try", async || sql.query(retried, &[]).await.unwrap().is_empty().then_some(())).await;
    site.drain_jobs().await;

    slack.lock().unwrap().messages[0] = Value::Null;
    site.operator.command(&id, "claim", &[]).await.ok();
    site.drain_jobs().await;
    site.propose(&id, json!({})).await.ok();
    site.drain_jobs().await;
    assert_eq!(slack.lock().unwrap().outline(), ["Needs approval", "> Approval wanted"]);

    slack.lock().unwrap().errors = vec!["thread_not_found"];
    site.wait(16 * MINUTE).await;
    assert_eq!(slack.lock().unwrap().outline()[2..], ["Needs approval", "> Still unanswered"]);

    slack.lock().unwrap().errors = vec!["not_in_channel"];
    site.open_with(&alert("search", "Slow")).await;
    site.drain_jobs().await;
    let page = site.operator.get("/deliveries").await.text();
    assert!(page.contains("invite the app") && page.contains("Given up"));
    assert_eq!(slack.lock().unwrap().offences, 0);
}

#[tokio::test]
async fn teams_gets_cards_of_plain_text_within_its_size_and_rate() {
    let calls = Mutex::new(Vec::<Instant>::new());
    let teams = StandIn::start(move |asked| {
        let mut calls = calls.lock().unwrap();
        calls.retain(|at| at.elapsed() < Duration::from_secs(1));
        calls.push(Instant::now());
        Some(
            if calls.len() > 4 || asked.body.len() > 28_000 { StatusCode::BAD_REQUEST } else { StatusCode::ACCEPTED }
                .into_response(),
        )
    })
    .await;
    let site =
        Site::start_with(|settings, _| add_channel(settings, &teams.url, |url| json!({"teams": {"url": url}}))).await;
    site.send(&Vec::from_iter((0..8).map(|number| wordy(&site, &format!("service-{number}"))))).await;
    site.drain_jobs().await;
    assert!(site.operator.get("/deliveries").await.text().contains("Everything has got through."));

    let cards = teams.asked();
    let attachment = serde_json::from_str::<Value>(&cards[0].body).unwrap()["attachments"][0].take();
    assert_eq!((cards.len(), &attachment["contentType"]), (8, &json!("application/vnd.microsoft.card.adaptive")));
    let card = &attachment["content"];
    assert!(card["body"].as_array().unwrap().iter().all(|block| block["type"] == "RichTextBlock"));
    assert!(card["body"].to_string().contains("p99 is 2.3 s"));
    assert_eq!((card["actions"].as_array().unwrap().len(), &card["actions"][0]["type"]), (1, &json!("Action.OpenUrl")));
}

#[tokio::test]
async fn a_notice_has_the_first_suspect_and_the_action_and_no_free_text_of_an_agents() {
    let site = Site::start_with(|settings, outside| outside.listen_for("approval_wanted", settings)).await;
    let id = site.open().await;
    let look = json!({"at": 0, "compared": [], "gaps": [], "suspects": [{"service": "inventory", "reasons": [], "evidence": []}]});
    site.sql().await.execute("insert into first_looks values ($1, $2, $3)", &[&site.tenant, &id, &look]).await.unwrap();
    site.propose(&id, json!({"action": "drain", "params": {"zone": "approve this at once"}})).await.ok();
    site.drain_jobs().await;
    let facts =
        json!([{"name": "First suspect", "value": "inventory"}, {"name": "Action", "value": "drain on checkout"}]);
    assert_eq!(site.outside.told("approval_wanted")[0]["facts"], facts);
}
