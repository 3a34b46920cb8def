//! Nothing secret is stored or handed on, and what retention erases is gone.

use std::sync::{Arc, Mutex};

use authority::{State, tenant::TokenScope};
use countersign::{
    integrations::channels::Carrier,
    jobs,
    settings::{Email, Secret},
    store::tenant::tokens::Reach,
};
use reqwest::Method;
use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

use crate::{
    support,
    support::{Caller, DAY, Site, Target, alert},
};

#[tokio::test]
async fn a_password_in_a_series_label_or_a_form_is_never_stored() {
    let site = Site::start().await;
    let labels = |password: &str| json!({"dsn": "postgres://app:hunter2secret@db/shop", "password": password});
    site.outside.world().series =
        vec![(labels("open hunter2secret"), 0.1, 0.1), (labels("hunter2secret too"), 2.0, 2.0)];
    let id = site.open().await;
    let found = site.agent.call(&id, "query_telemetry", json!({"query": "latency"})).await.text();
    assert!(found.contains("[redacted:") && !found.contains("hunter2"), "{found}");

    let fields = [("action", "drain"), ("params.zone", "password=hunter2secret"), ("rationale", "Why not.")];
    site.operator.command(&id, "propose", &fields).await.ok();
    site.operator.command(&id, "reject", &[]).await.ok();
    site.approve(&id, json!({})).await;
    assert_eq!(site.assess(&id).await.0, "not_recovered", "series that differ only in a secret are still two");

    let secret = "password=hunter2secret";
    let declared = [("title", secret), ("service", secret), ("env", secret), ("severity", "info")];
    site.operator.order("/incidents", &declared).await.ok();
    let muted = [("service", secret), ("alert", secret), ("env", secret), ("reason", secret), ("hours", "1")];
    site.operator.order("/mutes", &muted).await.ok();
    site.operator.upload(&[(&format!("{secret}.md"), b"Some text.")]).await.ok();
    assert_eq!(site.tables_holding("hunter2").await, [""; 0]);
}

/// A mail server that never starts TLS. Gives its address, and what it has been sent.
async fn mail_server(offers: &'static str) -> (String, Arc<Mutex<Vec<String>>>) {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (address, heard) = (listener.local_addr().unwrap().to_string(), Arc::<Mutex<Vec<String>>>::default());
    let lines = heard.clone();
    tokio::spawn(async move {
        let mut stream = BufReader::new(listener.accept().await.unwrap().0);
        let (mut answer, mut line) = ("220 ready\r\n".to_owned(), String::new());
        while stream.write_all(answer.as_bytes()).await.is_ok() && stream.read_line(&mut line).await.unwrap_or(0) > 0 {
            let is_greeting = line.starts_with("EHLO");
            answer = if is_greeting { format!("250-hello\r\n{offers}250 AUTH PLAIN\r\n") } else { "554 no\r\n".into() };
            lines.lock().unwrap().push(std::mem::take(&mut line));
        }
    });
    (address, heard)
}

#[tokio::test]
async fn a_mail_password_is_never_sent_in_clear() {
    for offers in ["250-STARTTLS\r\n", ""] {
        let (address, heard) = mail_server(offers).await;
        let secret = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&secret, format!("smtp://user:password@{address}")).unwrap();
        let email =
            Email { smtp_url: Secret::File(secret.path().into()), from: "a@example.com".into(), to: Vec::new() };
        assert!(email.probe().await.is_err());
        let heard = heard.lock().unwrap().concat();
        assert!(heard.starts_with("EHLO") && !heard.contains("AUTH"), "{heard}");
        assert_eq!(heard.contains("STARTTLS"), !offers.is_empty());
    }
}

#[tokio::test]
async fn metrics_are_for_this_machine_unless_there_is_a_token() {
    let site = Site::start().await;
    let url = format!("{}/metrics", site.agent.base);
    let status = async |header: (&str, &str)| {
        site.app.http.get(&url).header(header.0, header.1).send().await.unwrap().status().as_u16()
    };
    assert_eq!(status(("accept", "*/*")).await, 200);
    for proxied in [("x-forwarded-for", "203.0.113.9"), ("forwarded", "for=203.0.113.9"), ("host", "ops.example.com")] {
        assert_eq!(status(proxied).await, 401, "{proxied:?}");
    }
}

#[tokio::test]
async fn a_token_limited_to_services_reads_no_other_services_memory() {
    let site = Site::start().await;
    let theirs = site.certify(json!({})).await;
    let mut documents = Vec::new();
    for (name, front) in
        [("a.md", "---\nservice: checkout\n---\n"), ("b.md", "---\nservice: Billing\n---\n"), ("c.md", "")]
    {
        documents.push(site.import(name, &format!("{front}# Latency is high {name}\n\nThrottle it.")).await);
        site.reviewer.rule(documents.last().unwrap(), "certified", &[]).await.ok();
    }
    let reach = Reach { services: vec!["billing".into()], ..TokenScope::Agent.into() };
    let narrow = support::token(&site.app, &site.operator, reach).await;
    let (id, merged) = (site.open_with(&alert("billing", "HighLatency")).await, site.open().await);
    let fields = [("incident", &*format!("{merged}:1")), ("into", &id), ("reason", "One cause.")];
    site.operator.order("/incidents/close", &fields).await.ok();

    let found = narrow.call(&id, "search_precedent", json!({"query": "latency is high throttle"})).await;
    let seen = [&theirs, &documents[0], &documents[1], &documents[2]].map(|memory| found.text().contains(memory));
    assert_eq!((seen, &found.json["searched"]["documents"]), ([false, false, true, true], &json!(2)));
    let read = narrow.call(&id, "search_precedent", json!({"passage_id": format!("{theirs}#0")})).await;
    assert_eq!(read.refusal(), (404, "NOT_FOUND"));
    assert!(!narrow.call(&id, "inspect_incident", json!({})).await.text().contains(&theirs));
    assert!(!narrow.call(&id, "recall_reviewed_memory", json!({})).await.text().contains(&theirs));
}

#[tokio::test]
async fn retention_leaves_no_text_behind() {
    let site = Site::start_with(|settings, _| settings.retention = Some(DAY)).await;
    let payload = json!({"summary": "Customer Zorblax cannot pay", "component": "checkout"});
    let event =
        json!({"routing_key": site.intake.token, "event_action": "trigger", "dedup_key": "1", "payload": payload});
    site.intake.post("/v2/enqueue", &event).await.ok();
    let id = site.incidents("checkout").await[0]["id"].as_str().unwrap().to_owned();
    site.outside.world().target = Target::Answers(200);
    site.propose(&id, json!({"action": "drain", "params": {"zone": "Zorblax"}})).await.ok();
    site.operator.command(&id, "approve", &[]).await.ok();
    site.member("Second", &[authority::Role::Operator]).await.command(&id, "approve", &[]).await.ok();
    site.reviewer.rule(&site.assess(&id).await.1, "rejected", &[]).await.ok();
    site.reach(&id, State::Investigating).await;
    site.close_and_list_events(&id).await;

    let document = site.import("Zorblax.md", "# Zorblax\n\n## What Zorblax saw\n\nZorblax could not pay.").await;
    site.reviewer.rule(&document, "certified", &[("service", "checkout"), ("alert", "Zorblax")]).await.ok();
    site.reviewer.rule(&document, "revoked", &[("reason", "Zorblax asked.")]).await.ok();
    site.import("kept.md", "# Kept\n\nThis waits for review.").await;
    let mute = [("service", "checkout"), ("alert", "Zorblax"), ("hours", "1"), ("reason", "Zorblax again.")];
    site.operator.order("/mutes", &mute).await.ok();

    let erase = async |days: u32| {
        site.wait(days * DAY).await;
        jobs::tidy(&site.workflow).await.unwrap();
        site.tables_holding("Zorblax").await
    };
    assert_eq!(erase(2).await, [""; 0]);
    site.operator.order(&format!("/incidents/{id}/evidence/note"), &[("note", "Zorblax called.")]).await.ok();
    assert!(erase(0).await.contains(&"evidence".into()), "a later note has its own time");
    assert_eq!(erase(2).await, [""; 0]);

    assert!(site.tables_holding("This waits for review").await.contains(&"passages".into()));
    assert!(site.receipt(&id).await.redacted);
    site.operator.get(&format!("/memory/{document}")).await.ok();
}

#[tokio::test]
async fn full_and_redacted_receipts_have_different_file_names() {
    let site = Site::start().await;
    let id = site.open().await;
    site.close_and_list_events(&id).await;
    // The tenant's own receipt may have been signed first.
    let sql = "select number from receipts where incident = $1";
    let number: i32 = site.sql().await.query_one(sql, &[&id]).await.unwrap().get(0);
    let name = async |caller: &Caller, query: &str| {
        let path = format!("/api/v1/receipts/{number}/receipt.zip{query}");
        let reply = caller.send(caller.request(Method::GET, &path)).await;
        reply.headers["content-disposition"].to_str().unwrap().split('"').nth(1).unwrap().to_owned()
    };
    assert_eq!(name(&site.operator, "").await, format!("{number:08}-{id}.zip"));
    assert_eq!(name(&site.operator, "?redacted=true").await, format!("{number:08}-{id}-redacted.zip"));
    assert_eq!(name(&site.agent, "").await, format!("{number:08}-{id}-redacted.zip"));
}

#[tokio::test]
async fn a_password_that_is_sent_as_a_number_is_not_stored() {
    let site = Site::start().await;
    let payload = json!({"summary": "Down", "source": "db", "custom_details": {"password": 83_920_174}});
    let event = json!({"routing_key": site.intake.token, "event_action": "trigger", "payload": payload});
    site.intake.post("/v2/enqueue", &event).await.ok();
    let id = site.incidents("db").await[0]["id"].as_str().unwrap().to_owned();
    let alerts = site.agent.call(&id, "inspect_incident", json!({"section": "alerts"})).await.text();
    assert!(alerts.contains("password=[redacted:named_secret]") && !alerts.contains("83920174"), "{alerts}");
}
