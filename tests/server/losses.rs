//! Lost keys, data, receipts and commits are noticed, and said.

use std::{
    fs,
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering::Relaxed},
    },
};

use authority::{Digest, Role, State, ledger::canonical::Label};
use axum::{http::StatusCode, response::IntoResponse};
use countersign::{
    receipts::archive,
    server,
    server::{Backend, Server},
    settings::Settings,
    store::receipts::archived::{Archived, Fault},
    web,
    workflow::{
        Principal,
        submission::{Step, Submission},
    },
};
use serde_json::json;

use crate::{
    support,
    support::{Site, StandIn, alert, firing, until},
};

/// Starts a server and stops it again, or says why it would not start.
async fn start(settings: &Settings) -> Result<(), String> {
    let mut settings = Settings { port: 0, ..settings.clone() };
    let listener = server::listen(&mut settings).await.unwrap();
    let backend = Backend::start(settings).await.map_err(|error| format!("{error:#}"))?;
    let started = match Server::start(&backend.app, listener, web::routes()).await {
        Ok(server) => {
            server.stop().await;
            Ok(())
        }
        Err(error) => Err(format!("{error:#}")),
    };
    backend.stop().await;
    started
}

#[tokio::test]
async fn a_server_that_has_lost_a_key_or_its_database_does_not_start() {
    let folder = tempfile::tempdir().unwrap();
    let mut settings = Settings { data_dir: folder.path().join("data"), ..Settings::default() };
    settings.memory.embeddings = false;
    start(&settings).await.unwrap();
    for (lost, way_on) in [("signing.key", "keys rotate"), ("action.secret", "whsec_"), ("postgres", "restore")] {
        let (path, aside) = (settings.data_dir.join(lost), folder.path().join(lost));
        fs::rename(&path, &aside).unwrap();
        let refusal = start(&settings).await.expect_err(lost);
        assert!(refusal.contains(lost) && refusal.contains(way_on) && !path.exists(), "{refusal}");
        fs::rename(&aside, &path).unwrap();
    }
    start(&settings).await.unwrap();

    let emptied = support::fresh_settings(&settings.data_dir).await;
    assert!(start(&emptied).await.unwrap_err().contains("the database is empty"));
}

#[tokio::test]
async fn a_receipt_that_is_gone_from_the_archive_or_overwritten_is_noticed() {
    let mut site = Site::start_listening().await;
    let mut files = Vec::new();
    for _ in 0..3 {
        let id = site.open().await;
        site.close_and_list_events(&id).await;
        let number = site.receipt(&id).await.manifest.number;
        files.push(site.workflow.settings.data_dir.join(format!("archive/{}/{number:08}-{id}.zip", site.tenant)));
    }
    site.drain_jobs().await;
    let (original, leftover) = (fs::read(&files[0]).unwrap(), files[0].with_file_name(".draft-0badc0de"));
    site.restart(async |_| {
        fs::remove_file(&files[0]).unwrap();
        fs::write(&files[1], "something else").unwrap();
        fs::remove_file(&files[2]).and_then(|()| fs::create_dir(&files[2])).unwrap();
        fs::File::create(&leftover).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    })
    .await;
    let page = site.operator.get("/receipts").await.text();
    assert!(page.contains("Overwritten in the archive"));
    assert!(page.contains("Cannot be read in the archive"));

    until("the copy", async || (files[0].exists() && !leftover.exists()).then_some(())).await;
    site.drain_jobs().await;
    assert_eq!((fs::read(&files[0]).unwrap(), fs::read(&files[1]).unwrap()), (original, b"something else".into()));
    assert!(!site.outside.told("archive_damaged").is_empty());
}

#[tokio::test]
async fn a_request_to_the_bucket_that_breaks_is_no_lost_receipt() {
    let failures = Arc::new(AtomicU32::new(0));
    let left = failures.clone();
    let bucket = StandIn::start(move |asked| {
        let fails = || left.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1)).is_ok();
        Some(if asked.parameter("versioning").is_some() {
            "<VersioningConfiguration><Status>Enabled</Status></VersioningConfiguration>".into_response()
        } else if asked.url.path().ends_with("99-tenant.zip") && !fails() {
            "the bundle".into_response()
        } else {
            StatusCode::SERVICE_UNAVAILABLE.into_response()
        })
    })
    .await;
    let site = Site::start_with(|settings, _| {
        let file = settings.data_dir.join("s3.key");
        fs::write(&file, "secret").unwrap();
        let s3 = json!({
            "name": "receipts", "region": "us-east-1", "endpoint": bucket.url, "access_key_id": "test",
            "secret_access_key": {"file": file},
        });
        settings.archive.s3 = serde_json::from_value(s3).unwrap();
    })
    .await;
    let digest = Some(Digest::of_bytes(Label::File, b"the bundle"));
    let copies = [Archived { tenant: site.tenant, number: 99, incident: None, digest, fault: None }];
    for (times, expected) in [(2, None), (3, Some(Fault::Unreadable))] {
        failures.store(times, Relaxed);
        assert_eq!(archive::inspect(&site.app.notary, &copies).await.unwrap()[0].fault, expected);
    }
}

#[test]
fn a_write_that_fails_leaves_nothing_behind() {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir_all(folder.path().join("taken/inside")).unwrap();
    assert!(countersign::model::files::write_private(&folder.path().join("taken"), "text").is_err());
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
}

/// Loads a dump of the site's database back into it, as someone would who runs their own Postgres.
async fn restore_in_place(site: &Site, dump: &Path) {
    let database = site.workflow.settings.database_url.as_ref().unwrap().rsplit('/').next().unwrap();
    site.sql_as_owner().await.batch_execute("drop schema public cascade; create schema public").await.unwrap();
    support::POSTGRES.load(database, dump).await.unwrap();
}

#[tokio::test]
async fn after_a_restore_nothing_is_sent_twice_and_credentials_are_listed() {
    let mut site = Site::start_listening().await;
    let administrator = site.member("Administrator", &[Role::Administrator]).await;
    let (approved, waiting) = (site.open().await, site.open_with(&alert("inventory", "Down")).await);
    let attempt =
        site.propose(&approved, json!({})).await.ok()["proposal"]["digest"].as_str().unwrap().parse().unwrap();
    site.propose(&waiting, json!({})).await.ok();
    site.grant(&[]).await;

    // The backup is taken between the approval and the request.
    let dump = site.workflow.settings.data_dir.join("dump");
    site.restart(async |site| {
        let db = site.workflow.database.connect().await.unwrap();
        let person = countersign::store::tenant::people::get(&db, site.tenant, site.operator.id).await.unwrap();
        let approver = Principal::person(&person, Role::Operator, authority::Channel::Console);
        let command = authority::Command::Approve { attempt };
        let order = Step::Incident { id: approved.parse().unwrap(), epoch: None, command };

        Submission::default().with(order).carry_out(&site.workflow, &approver).await.unwrap();
        let database = site.workflow.settings.database_url.as_ref().unwrap().rsplit('/').next().unwrap();
        support::POSTGRES.dump(database, &dump).await.unwrap();
    })
    .await;
    site.reach(&approved, State::Observing).await;
    assert!(!site.operator.get("/incidents").await.text().contains("/history-lost"), "a restart is no restore");

    let unrecorded = [firing(&alert("search", "Slow"), &site.now())];
    site.send(&unrecorded).await;
    site.restart(async |site| restore_in_place(site, &dump).await).await;
    site.drain_jobs().await;
    assert_eq!((site.outside.actions(), site.state(&approved).await), (1, json!("EXECUTION_UNKNOWN")));
    assert!(site.operator.get(&format!("/incidents/{waiting}")).await.text().contains("may already have run"));
    assert!(site.operator.get("/grants").await.text().contains("Suspended"));
    assert_eq!(site.outside.told("history_lost").len(), 1);
    site.send(&unrecorded).await;
    let again = site.incidents("search").await[0]["id"].as_str().unwrap().to_owned();
    site.propose(&again, json!({"action": "manual_steps", "params": {"steps": "Restart it."}})).await.ok();
    assert!(site.operator.get(&format!("/incidents/{again}")).await.text().contains("may already have run"));

    let administrator = administrator.moved_to(&site.app).await;
    assert!(administrator.get("/incidents").await.text().contains("/history-lost"));
    let page = administrator.get("/history-lost").await;
    assert!(
        ["the token “agent”", "the token “intake”", "Operator, who is operator"]
            .iter()
            .all(|it| page.text().contains(it))
    );
    administrator.order("/history-lost", &[("noticed", &page.attribute(r#"name="noticed" value=""#))]).await.ok();
    assert!(!administrator.get("/incidents").await.text().contains("/history-lost"));

    site.operator.command(&approved, "attest", &[]).await.ok();
    assert_eq!(site.assess(&approved).await.0, "recovered");
    assert!(countersign::receipts::recheck::everything(&site.app.notary).await.unwrap().faults.is_empty());
}
