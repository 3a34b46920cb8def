//! Notices that fail: sending them again, letting them go, and keeping one channel from holding up another.

use std::sync::{
    Arc,
    atomic::{AtomicU16, Ordering::Relaxed},
};

use axum::{http::StatusCode, response::IntoResponse};
use countersign::workflow::incident::notices;
use serde_json::json;

use crate::{
    chat::add_channel,
    support::{MINUTE, Site, StandIn, alert, firing, until},
};

/// Its channel answers with this status, or never if that is 0.
async fn with_a_chat(status: u16) -> (Site, StandIn, Arc<AtomicU16>) {
    let status = Arc::new(AtomicU16::new(status));
    let answer = status.clone();
    let chat = StandIn::start(move |_| Some(StatusCode::from_u16(answer.load(Relaxed)).ok()?.into_response())).await;
    let site = Site::start_with(|settings, outside| {
        (settings.groups.within, settings.flood.openings) = (std::time::Duration::ZERO, 1_000);
        add_channel(settings, &chat.url, |secret| json!({"teams": {"url": secret}}));
        outside.add_channel("pager", &json!({"events": ["opened"]}), settings);
    })
    .await;
    (site, chat, status)
}

async fn failed_job(site: &Site) -> String {
    site.drain_jobs().await;
    site.operator.get("/deliveries").await.attribute(r#"<li id="job-"#)
}

#[tokio::test]
async fn a_second_press_does_not_send_a_notice_twice() {
    let (site, chat, status) = with_a_chat(404).await;
    let id = site.open().await;
    let retry = format!("/deliveries/{}/retry", failed_job(&site).await);
    let page = site.operator.get("/deliveries?q=opened").await.text();
    assert!(page.contains(&format!(r#"href="/incidents/{id}""#)) && page.contains("From <time"));
    assert!(site.operator.get("/deliveries?q=unheard").await.text().contains("Nothing matches."));

    status.store(0, Relaxed);
    chat.asked();
    site.operator.order(&retry, &[]).await.ok();
    until("the second try", async || chat.asked().pop()).await;
    assert_eq!(site.operator.order(&retry, &[]).await.ok()["notice"], "It is being sent now.");
    let tries = "select tries from jobs where lane = 'notices' and due_at > $1";
    assert_eq!(site.sql().await.query_one(tries, &[&site.workflow.clock.now()]).await.unwrap().get::<_, i32>(0), 1);
}

#[tokio::test]
async fn a_stale_notice_is_not_sent_again_and_can_be_dismissed() {
    let (site, chat, status) = with_a_chat(404).await;
    let id = site.open().await;
    let job = failed_job(&site).await;
    site.operator.command(&id, "close", &[("reason", "Over.")]).await.ok();
    status.store(202, Relaxed);
    chat.asked();
    assert_eq!(site.operator.order(&format!("/deliveries/{job}/retry"), &[]).await.status, 409);
    site.operator.order(&format!("/deliveries/{job}/dismiss"), &[]).await.ok();
    site.drain_jobs().await;
    assert!(
        chat.asked().is_empty()
            && site.operator.get("/deliveries").await.text().contains("Everything has got through.")
    );
}

#[tokio::test]
async fn after_an_outage_a_call_that_was_answered_is_dropped_and_the_rest_say_how_old_they_are() {
    let (site, chat, status) = with_a_chat(503).await;
    let id = site.open().await;
    let job = failed_job(&site).await;
    assert_eq!(site.operator.order(&format!("/deliveries/{job}/dismiss"), &[]).await.status, 409);
    site.propose(&id, json!({})).await.ok();
    site.drain_jobs().await;
    site.operator.command(&id, "reject", &[]).await.ok();
    until("a pause between tries", async || {
        site.sql().await.query("select from jobs where is_running", &[]).await.unwrap().is_empty().then_some(())
    })
    .await;
    site.workflow.clock.advance(20 * MINUTE);
    status.store(202, Relaxed);
    until("the outbox", async || {
        site.sql().await.query("select from jobs where lane = 'notices'", &[]).await.unwrap().is_empty().then_some(())
    })
    .await;
    let late: Vec<_> = chat.asked().into_iter().filter(|it| it.body.contains("could not be sent for 2")).collect();
    assert!(!late.is_empty() && late.iter().all(|it| it.body.contains("Incident opened")));
}

#[tokio::test]
async fn a_call_for_a_decision_stays_news_for_as_long_as_that_proposal_waits() {
    let (site, _chat, _) = with_a_chat(404).await;
    let id = site.open().await;
    let is_stale = async || site.operator.get("/deliveries?q=approval").await.text().contains("Out of date");
    site.propose(&id, json!({})).await.ok();
    site.drain_jobs().await;
    for command in ["take-tools", "return-tools"] {
        site.operator.command(&id, command, &[]).await.ok();
    }
    assert!(!is_stale().await);
    site.operator.command(&id, "reject", &[]).await.ok();
    site.propose(&id, json!({"params": {"limit": 8}})).await.ok();
    assert!(is_stale().await);
}

#[tokio::test]
async fn a_chat_that_hangs_delays_no_other_channel() {
    let (site, chat, _) = with_a_chat(0).await;
    site.send(&Vec::from_iter((0..20).map(|n| firing(&alert("search", &format!("Alert{n}")), &site.now())))).await;
    until("every page", async || (site.outside.told("opened").len() == 20).then_some(())).await;
    let hanging = until("the chat's request", async || Some(chat.asked().len()).filter(|count| *count > 0)).await;
    let timed_out = site.sql().await.query("select from jobs where last_error is not null", &[]).await.unwrap();
    assert_eq!((timed_out.len(), hanging + chat.asked().len()), (0, 1));
}

#[tokio::test]
async fn a_call_for_an_agent_is_stale_once_the_tools_are_taken_away() {
    let site = Site::start_with(|settings, outside| {
        outside.add_channel("agents", &json!({"events": ["agent_wanted"]}), settings);
    })
    .await;
    let id = site.open().await;
    site.drain_jobs().await;
    let notice = serde_json::from_value(site.outside.told("agent_wanted").remove(0)).unwrap();
    let is_stale = async || {
        let (db, now) = (site.workflow.database.connect().await.unwrap(), site.workflow.clock.now());
        notices::is_stale(&db, site.tenant, &notice, now).await.unwrap()
    };
    assert!(!is_stale().await);
    site.operator.command(&id, "take-tools", &[]).await.ok();
    assert!(is_stale().await);
}
