//! Notices, as PagerDuty, Mattermost and a mail relay treat them.

use std::{
    collections::BTreeSet,
    sync::{Arc, Mutex},
};

use authority::State;
use axum::{Json, Router, routing::post};
use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
};

use crate::{
    chat::add_channel,
    support::{MINUTE, Site, Target, alert, until},
};

type Shared<T> = Arc<Mutex<T>>;

/// Gives its URL, and every body that is posted there.
async fn receiver() -> (String, Shared<Vec<Value>>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/", listener.local_addr().unwrap());
    let bodies = Shared::<Vec<Value>>::default();
    let kept = bodies.clone();
    let routes = Router::new().route("/", post(async move |Json(body): Json<Value>| kept.lock().unwrap().push(body)));
    tokio::spawn(axum::serve(listener, routes).into_future());
    (url, bodies)
}

/// PagerDuty wakes someone only for a key that is not open. Gives the headings that did, and how many pages are open.
fn pages(events: &Shared<Vec<Value>>) -> (Vec<String>, usize) {
    let (mut woken, mut open) = (Vec::new(), BTreeSet::new());
    for event in events.lock().unwrap().iter() {
        let key = event["dedup_key"].to_string();
        if event["event_action"] == "resolve" {
            open.remove(&key);
        } else if open.insert(key) {
            woken.push(event["payload"]["summary"].as_str().unwrap().split(':').next().unwrap().to_owned());
        }
    }
    (woken, open.len())
}

#[tokio::test]
async fn every_escalation_and_call_for_an_operator_wakes_someone_and_is_resolved_at_the_end() {
    let (url, events) = receiver().await;
    let site = Site::start_with(|settings, _| {
        add_channel(settings, "key", |secret| json!({"pagerduty": {"routing_key": secret, "url": url}}));
    })
    .await;
    let id = site.open().await;
    site.drain_jobs().await;
    site.outside.world().target = Target::Answers(500);
    for _ in 0..2 {
        site.propose(&id, json!({})).await.ok();
        site.wait(6 * MINUTE).await;
        site.operator.command(&id, "approve", &[]).await.ok();
        site.reach(&id, State::ExecutionUnknown).await;
        site.drain_jobs().await;
        site.operator.command(&id, "abandon", &[("reason", "It did not run.")]).await.ok();
    }
    let woken = ["Incident opened", "Still unanswered", "Operator wanted", "Still unanswered", "Operator wanted"];
    assert_eq!(pages(&events), (woken.map(String::from).into(), 5));

    site.operator.command(&id, "close", &[("reason", "It passed.")]).await.ok();
    site.drain_jobs().await;
    assert_eq!(pages(&events).1, 0);
}

#[tokio::test]
async fn a_chat_that_ignores_blocks_gets_the_whole_notice_and_no_mention_or_link_of_an_alerts() {
    let (url, posts) = receiver().await;
    let site =
        Site::start_with(|settings, _| add_channel(settings, &url, |secret| json!({"slack": {"url": secret}}))).await;
    let id = site.open_with(&alert("checkout", "@all [see](x)")).await;
    site.drain_jobs().await;

    let text = posts.lock().unwrap()[0]["text"].as_str().unwrap().to_owned();
    let lines: Vec<_> = text.lines().collect();
    assert!(lines[0].starts_with("Incident opened: checkout: "), "{text}");
    assert_eq!(lines[1], "@\u{200b}all [see]\u{200b}(x), severity critical.");
    assert_eq!(lines[2], format!("{}/incidents/{id}", site.workflow.origin));
    assert!(!text.contains("@all"), "{text}");
}

#[derive(Default)]
struct Relay {
    greetings: Vec<String>,
    /// A recipient for each copy that was taken.
    delivered: Vec<String>,
    has_room: bool,
}

/// It refuses a greeting as Google's relay or a strict Postfix would, `gone@` for good, and `full@` until there is room.
async fn serve_smtp(socket: TcpStream, relay: Shared<Relay>) -> std::io::Result<()> {
    let (from, mut to) = socket.into_split();
    let mut lines = BufReader::new(from).lines();
    let mut recipients = Vec::new();
    to.write_all(b"220 relay\r\n").await?;
    while let Some(line) = lines.next_line().await? {
        let answer = if let Some(name) = line.strip_prefix("EHLO ") {
            relay.lock().unwrap().greetings.push(name.into());
            let is_named = name.contains('.') && !name.starts_with('[') && !name.starts_with("localhost");
            if is_named { "250 relay" } else { "421 4.7.0 Try again later, closing connection. (EHLO)" }
        } else if let Some(address) = line.strip_prefix("RCPT TO:") {
            match address.trim_matches(['<', '>']) {
                "gone@example.com" => "550 5.1.1 No such user",
                "full@example.com" if !relay.lock().unwrap().has_room => "452 4.2.2 Over quota",
                address => {
                    recipients.push(address.to_owned());
                    "250 ok"
                }
            }
        } else if line == "DATA" {
            to.write_all(b"354 go on\r\n").await?;
            while lines.next_line().await?.is_some_and(|line| line != ".") {}
            relay.lock().unwrap().delivered.append(&mut recipients);
            "250 ok"
        } else {
            "250 ok"
        };
        to.write_all(format!("{answer}\r\n").as_bytes()).await?;
    }
    Ok(())
}

/// A site that has sent one notice by mail.
async fn mailed(path: &str, to: &[&str]) -> (Site, Shared<Relay>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("smtp://{}{path}", listener.local_addr().unwrap());
    let relay = Shared::<Relay>::default();
    let served = relay.clone();
    tokio::spawn(async move {
        while let Ok((socket, _)) = listener.accept().await {
            tokio::spawn(serve_smtp(socket, served.clone()));
        }
    });
    let email = |secret| json!({"email": {"smtp_url": secret, "from": "countersign@example.com", "to": to}});
    let site = Site::start_with(|settings, _| add_channel(settings, &url, email)).await;
    site.open().await;
    site.drain_jobs().await;
    (site, relay)
}

#[tokio::test]
async fn mail_greets_with_a_full_host_name_or_the_one_in_its_url() {
    let (_site, relay) = mailed("", &["ops@example.com"]).await;
    assert_eq!(relay.lock().unwrap().delivered, ["ops@example.com"]);
    let (_site, relay) = mailed("/mail.example.com", &["ops@example.com"]).await;
    assert_eq!(relay.lock().unwrap().greetings, ["mail.example.com"]);
}

#[tokio::test]
async fn a_refused_recipient_neither_stops_nor_repeats_the_others_mail() {
    let (site, relay) = mailed("", &["gone@example.com", "full@example.com", "Ops <ops@example.com>"]).await;
    site.wait(MINUTE).await;
    assert_eq!(relay.lock().unwrap().delivered, ["ops@example.com"]);

    // The clock stays put until the retry is done: a jump would end the lease of one that is under way.
    relay.lock().unwrap().has_room = true;
    let page = until("the retry", async || {
        Some(site.operator.get("/deliveries").await.text()).filter(|page| !page.contains("full@example.com"))
    })
    .await;
    site.wait(6 * MINUTE).await;
    assert_eq!(relay.lock().unwrap().delivered, ["ops@example.com", "full@example.com"]);
    assert!(page.contains("To team (gone@example.com)") && page.contains("No such user"), "{page}");
}

#[tokio::test]
async fn a_target_that_only_queues_is_not_taken_to_have_acted() {
    let site = Site::start().await;
    site.apply_catalog(&crate::support::CATALOG.replace("timeout: 60s", "only_queues: true")).await;
    let id = site.open().await;
    site.approve(&id, json!({})).await;
    site.reach(&id, State::ExecutionUnknown).await;
    let room = site.operator.get(&format!("/incidents/{id}")).await.text();
    assert!(room.contains("The target answered 200 OK, so it has queued the request."), "{room}");
    assert_eq!(site.outside.actions(), 1);
}
