//! Clients that stall, rows that pile up, large catalogues, and saying that Countersign is alive.

use std::time::Duration;

use axum::{http::StatusCode, response::IntoResponse};
use countersign::{
    catalog,
    model::{files::Space, serving::TIME_TO_BEGIN},
    store::incident::incidents,
    workflow::incident::History,
};
use serde_json::json;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
    time::timeout,
};

use crate::support::{DAY, Site, StandIn, alert, firing, until};

async fn connect(site: &Site) -> TcpStream {
    TcpStream::connect(("127.0.0.1", site.workflow.settings.port)).await.unwrap()
}

#[tokio::test]
async fn senders_that_stall_in_a_body_hold_up_no_alert_and_a_silent_connection_is_closed() {
    let site = Site::start().await;
    let (mut silent, mut stalled) = (connect(&site).await, Vec::new());
    let head = format!(
        "POST /api/v1/intake/alertmanager HTTP/1.1\r\nhost: localhost\r\nauthorization: Bearer {}\r\n\
         content-length: 1000\r\nexpect: 100-continue\r\n\r\n",
        site.intake.token.as_ref().unwrap()
    );
    for _ in 0..16 {
        let mut sender = connect(&site).await;
        sender.write_all(head.as_bytes()).await.unwrap();
        // The server says this once it has begun to read the body.
        let mut answer = [0; 12];
        sender.read_exact(&mut answer).await.unwrap();
        assert_eq!(&answer, b"HTTP/1.1 100");
        sender.write_all(br#"{"alerts": ["#).await.unwrap();
        stalled.push(sender);
    }
    site.open().await;
    assert_eq!(timeout(3 * TIME_TO_BEGIN, silent.read(&mut [0])).await.unwrap().unwrap(), 0);
}

#[tokio::test]
async fn retention_leaves_only_the_record_and_what_insights_count() {
    let site = Site::start_with(|settings, _| settings.retention = Some(DAY)).await;
    site.learn().await;
    let noisy: Vec<_> =
        (0..30).map(|pod| json!({"alertname": "Slow", "service": "search", "pod": pod.to_string()})).collect();
    site.send(&Vec::from_iter(noisy.iter().map(|labels| firing(labels, &site.now())))).await;
    let id = site.incidents("search").await[0]["id"].as_str().unwrap().to_owned();
    site.operator.command(&id, "close", &[("reason", "Noise.")]).await.ok();
    let sql = site.sql().await;
    let given_up = "insert into jobs (tenant, lane, job, last_error) values ($1, 'notices', '{}', 'It answered 404.')";
    sql.execute(given_up, &[&site.tenant]).await.unwrap();
    site.drain_jobs().await;
    site.wait(2 * DAY).await;
    countersign::jobs::tidy(&site.workflow).await.unwrap();

    let tables = sql
        .query("select table_name::text from information_schema.columns where column_name = 'incident' order by 1", &[])
        .await
        .unwrap();
    let mut kept = Vec::new();
    for table in tables.iter().map(|row| row.get::<_, String>(0)) {
        let others = if table == "jobs" { "where incident is not null or lane = 'notices'" } else { "" };
        kept.extend(
            (!sql.query(&format!("select from {table} {others}"), &[]).await.unwrap().is_empty()).then_some(table),
        );
    }
    assert_eq!(kept, ["actions", "events", "marks", "memories", "receipts", "signatures"]);
    let operator = site.operator.signed_in_to("").await;
    assert_eq!(operator.get(&format!("/incidents/{id}")).await.status, 200);
    assert_ne!(site.open_with(&alert("search", "Slow")).await, id);
}

#[tokio::test]
async fn the_summary_reads_no_more_of_a_long_ledger_than_of_a_short_one() {
    let site = Site::start().await;
    site.set_budget(1_000, 100).await;
    let (id, mut read) = (site.open().await, Vec::new());
    for limit in 1..=6 {
        site.propose(&id, json!({"params": {"limit": limit}})).await.ok();
        site.operator.command(&id, "reject", &[]).await.ok();
        site.note(&id, &format!("Not {limit}."), true).await.ok();
        let db = site.workflow.database.connect().await.unwrap();
        let record = incidents::get(&db, site.tenant, id.parse().unwrap()).await.unwrap();
        read.push(History::of_last_attempt(&db, &record).await.unwrap().steps.len());
    }
    assert_eq!(read, [2; 6]);
    assert_eq!(site.inspect(&id).await["last_attempt"], json!({"action": "throttle", "ended": "proposal_rejected"}));
}

#[test]
fn a_catalogue_of_5000_services_loads_from_one_file() {
    let service = |number: usize| {
        let queries: String =
            (0..6).map(|it| format!("      q{it}: {{ description: Query {it}., query: up }}\n")).collect();
        format!(
            "  service-{number}:\n    <<: *usual\n    dependencies: [service-{}]\n    queries:\n{queries}",
            (number + 1) % 5_000
        )
    };
    let usual = "x-usual: &usual\n  owners: [platform]\n  recovery: { settle: 1m, window: 1m, step: 15s }\n  \
                 checks: { errors: { alerts: [Errors], query: 'errors{service=\"{{service}}\"}', below: 1 } }\n";
    let yaml = format!("{usual}services:\n{}", (0..5_000).map(service).collect::<String>());
    assert_eq!(catalog::parse(&[("all.yaml".into(), yaml)]).unwrap().services.len(), 5_000);
}

#[tokio::test]
async fn the_heartbeat_stops_while_the_workers_are_stuck() {
    let switch = StandIn::start(|_| Some(StatusCode::OK.into_response())).await;
    let site = Site::start_with(|settings, _| {
        let file = settings.data_dir.join("heartbeat.url");
        std::fs::write(&file, format!("{}/ping/abc", switch.url)).unwrap();
        settings.heartbeat = serde_json::from_value(json!({"url": {"file": file}, "every": "1s"})).unwrap();
    })
    .await;
    assert_eq!(until("a beat", async || switch.asked().pop()).await.url.path(), "/ping/abc");

    // No worker can take a job that is locked.
    let (holder, id) = (site.sql_as_owner().await, site.open().await);
    let job = json!({"type": "advance", "incident": id});
    let insert = "insert into jobs (tenant, lane, job, due_at) values ($1, 'workflow', $2, now() + interval '1 hour')";
    holder.execute(insert, &[&site.tenant, &job]).await.unwrap();
    holder.batch_execute("begin; select from jobs where lane = 'workflow' for update").await.unwrap();
    site.workflow.clock.advance(DAY);
    until("three silent seconds", async || {
        switch.asked();
        tokio::time::sleep(Duration::from_secs(3)).await;
        switch.asked().is_empty().then_some(())
    })
    .await;
    holder.batch_execute("rollback").await.unwrap();
    until("a further beat", async || switch.asked().pop()).await;
}

#[test]
fn a_disk_is_nearly_full_by_its_share_but_a_large_one_is_not_with_gigabytes_left() {
    let is_low = |free: u64, total: u64| Space { free: free << 20, total: total << 20 }.is_nearly_gone();
    assert_eq!(
        [is_low(900, 4_000), is_low(1_100, 4_000), is_low(2_000, 50_000), is_low(6_000, 2_000_000)],
        [true, false, true, false]
    );
}
