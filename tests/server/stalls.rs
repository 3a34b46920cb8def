//! No wait is without end, and no one caller or incident can hold up the rest.

use std::time::Duration;

use authority::{State, tenant::TokenScope};
use futures_util::future::join_all;
use reqwest::Method;
use serde_json::json;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream, tcp},
    sync::watch,
    time::timeout,
};

use crate::{
    support,
    support::{MINUTE, Reply, Site, alert_in, until},
};

/// The promise is ten seconds. This only ends a hang, so it leaves time for a busy machine.
const HANG: Duration = Duration::from_secs(25);

fn assert_retryable(reply: &Reply) {
    assert_eq!((reply.refusal(), &reply.json["error"]["retryable"]), ((503, "UNAVAILABLE"), &json!(true)));
}

/// Holds the incident's row, in the strongest way, until it is dropped.
async fn hold(site: &Site, id: &str) -> tokio_postgres::Client {
    let holder = site.sql_as_owner().await;
    holder.batch_execute(&format!("begin; select from incidents where id = '{id}' for update")).await.unwrap();
    holder
}

async fn waiting_for_locks(site: &Site) -> i64 {
    let sql = "select count(*) from pg_stat_activity where datname = current_database() and wait_event_type = 'Lock'";
    site.sql().await.query_one(sql, &[]).await.unwrap().get(0)
}

#[tokio::test]
async fn a_locked_incident_holds_up_nothing_else_and_its_callers_are_answered() {
    let site = Site::start().await;
    let (locked, free) = (site.open_with(&alert_in("a")).await, site.open_with(&alert_in("b")).await);
    site.propose(&free, json!({})).await.ok();
    let _holder = hold(&site, &locked).await;

    let proposal = |number| json!({"epoch": 1, "action": "throttle", "params": {"limit": number}, "rationale": "Now."});
    let calls = join_all((1..=24).map(|number| site.agent.call(&locked, "propose_mitigation", proposal(number))));
    let meanwhile = async {
        until("a call to wait", async || (waiting_for_locks(&site).await > 0).then_some(())).await;
        site.operator.get(&format!("/incidents/{locked}")).await.attribute("<title>");
        site.operator.command(&free, "approve", &[]).await.ok();
        assert!(waiting_for_locks(&site).await <= 2);
    };
    let (replies, ()) = timeout(HANG, async { tokio::join!(calls, meanwhile) }).await.unwrap();
    replies.iter().for_each(assert_retryable);
}

/// Passes bytes on, except while `frozen` is set.
async fn pass_on(mut from: tcp::OwnedReadHalf, mut to: tcp::OwnedWriteHalf, mut frozen: watch::Receiver<bool>) {
    let mut buffer = vec![0; 65_536];
    while let Ok(length @ 1..) = from.read(&mut buffer).await {
        if frozen.wait_for(|frozen| !frozen).await.is_err() || to.write_all(&buffer[..length]).await.is_err() {
            return;
        }
    }
}

/// A site whose Postgres seems frozen, with its connections still open, while the switch is set.
async fn freezable_site() -> (Site, watch::Sender<bool>) {
    let (listener, (switch, frozen)) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), watch::channel(false));
    let site = Site::start_with(|settings, _| {
        let mut url: url::Url = settings.database_url.as_ref().unwrap().parse().unwrap();
        let real = url.port().unwrap();
        url.set_port(Some(listener.local_addr().unwrap().port())).unwrap();
        settings.database_url = Some(url.into());
        tokio::spawn(async move {
            while let Ok((near, _)) = listener.accept().await {
                let far = TcpStream::connect(("127.0.0.1", real)).await.unwrap();
                near.set_nodelay(true).and(far.set_nodelay(true)).unwrap();
                let ((from_near, to_near), (from_far, to_far)) = (near.into_split(), far.into_split());
                tokio::spawn(pass_on(from_near, to_far, frozen.clone()));
                tokio::spawn(pass_on(from_far, to_near, frozen.clone()));
            }
        });
    });
    (site.await, switch)
}

#[tokio::test]
async fn a_frozen_database_is_a_retryable_refusal_and_the_site_recovers() {
    let (site, frozen) = freezable_site().await;
    let id = site.open().await;
    frozen.send_replace(true);
    let (room, claim) = (format!("/incidents/{id}"), format!("/incidents/{id}/commands/claim"));
    let alerts = json!({"alerts": []});
    let all = async {
        tokio::join!(
            site.agent.call(&id, "inspect_incident", json!({})),
            site.operator.get(&room),
            site.operator.post_form(&claim, &[]),
            site.intake.post("/api/v1/intake/alertmanager", &alerts),
        )
    };
    <[Reply; 4]>::from(timeout(HANG, all).await.unwrap()).iter().for_each(assert_retryable);
    frozen.send_replace(false);
    until("an answer", async || (site.operator.get(&room).await.status == 200).then_some(())).await;
}

#[tokio::test]
async fn an_actions_known_outcome_outlasts_a_lock_and_being_given_up() {
    for is_given_up in [false, true] {
        let site = Site::start().await;
        let id = site.open().await;
        site.outside.world().is_slow = true;
        site.approve(&id, json!({})).await;
        until("the request", async || (site.outside.actions() == 1).then_some(())).await;
        if is_given_up {
            site.workflow.clock.advance(2 * MINUTE);
            site.reach(&id, State::ExecutionUnknown).await;
            site.outside.world().is_slow = false;
        } else {
            let holder = hold(&site, &id).await;
            site.outside.world().is_slow = false;
            // A wait for a lock ends after three seconds. Other jobs wait for this one too, so some wait may always be on.
            let tried_again = "select from pg_locks
                where not granted and pg_backend_pid() = any(pg_blocking_pids(pid))
                  and waitstart > transaction_timestamp() + interval '4 seconds'";
            until("a later try", async || holder.query(tried_again, &[]).await.unwrap().pop()).await;
        }
        site.reach(&id, State::Observing).await;
        let (_, memory) = site.assess(&id).await;
        site.reviewer.rule(&memory, "certified", &[]).await.ok();
        let events = site.close_and_list_events(&id).await;
        assert_eq!((events.contains(&"dispatch_reported".into()), site.outside.actions()), (is_given_up, 1));
    }
}

#[tokio::test]
async fn one_token_can_hold_only_so_many_streams() {
    let site = Site::start().await;
    let other = support::token(&site.app, &site.operator, TokenScope::Agent).await;
    let listen = async |caller: &support::Caller| caller.request(Method::GET, "/mcp").send().await.unwrap();
    let mut streams = Vec::new();
    for _ in 0..100 {
        streams.push(listen(&site.agent).await.error_for_status().unwrap());
    }
    assert_eq!([listen(&site.agent).await.status(), listen(&other).await.status()], [429, 200]);
    site.inspect(&site.open().await).await;
    streams.pop();
    until("a free place", async || (listen(&site.agent).await.status() == 200).then_some(())).await;
}
