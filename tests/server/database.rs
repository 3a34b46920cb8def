//! What Postgres itself guarantees, whatever the server's code does.

use std::{fs, os::unix::fs::chown, process::Command};

use authority::{AgentId, tenant::agents::Budget};
use countersign::{
    db::{Address, PrivatePostgres},
    model::random,
    server::Backend,
    store::incident::{
        spending,
        spending::{Account, Charge},
    },
};
use serde_json::json;
use tokio_postgres::error::SqlState;

use crate::{support, support::Site};

#[tokio::test]
async fn the_runtime_role_cannot_alter_the_ledger() {
    let site = Site::start().await;
    let (id, _) = site.learn().await;
    site.receipt(&id).await;
    let changes = [
        "update events set event = ''",
        "delete from events",
        "truncate events cascade",
        "update receipts set jws = ''",
        "delete from receipts",
        "update log_leaves set hashes = '{}'",
        "delete from checkpoints",
        "update catalogs set body = ''",
        "drop table events cascade",
        "alter table events disable trigger all",
        "set session_replication_role = replica",
    ];
    let sql = site.sql().await;
    for change in changes {
        assert_eq!(
            sql.batch_execute(change).await.unwrap_err().code(),
            Some(&SqlState::INSUFFICIENT_PRIVILEGE),
            "{change}"
        );
    }
    // Nor can the owner, short of dropping the trigger.
    assert!(site.sql_as_owner().await.batch_execute(changes[0]).await.is_err());
    site.receipt(&id).await;
}

#[tokio::test]
async fn no_row_can_point_into_another_tenant() {
    let site = Site::start().await;
    let ((theirs, memory), neighbour) = (site.learn().await, site.neighbour().await);
    let ((ours, _), tenant, person, sql) =
        (neighbour.learn().await, neighbour.tenant, site.operator.id, site.sql().await);
    let links = [
        format!("update alerts set incident = '{theirs}' where tenant = '{tenant}'"),
        format!("update incidents set recurrence_of = '{theirs}' where id = '{ours}'"),
        format!("update memories set reuses = '{memory}' where tenant = '{tenant}'"),
        format!("update tokens set owner = '{person}' where tenant = '{tenant}'"),
        format!("update passkeys set person = '{person}' where tenant = '{tenant}'"),
        format!(
            "insert into events (tenant, incident, seq, event, object) values ('{tenant}', '{theirs}', 99, '', '')"
        ),
    ];
    for link in links {
        assert_eq!(
            sql.batch_execute(&link).await.unwrap_err().code(),
            Some(&SqlState::FOREIGN_KEY_VIOLATION),
            "{link}"
        );
    }

    // The same holds for any table that is added later.
    let tenantless = "select relname::text from pg_class c where relkind = 'r' and relnamespace = 'public'::regnamespace
                      and not exists (select from pg_attribute where attrelid = c.oid and attname = 'tenant' and attnotnull) order by 1";
    let names =
        async |query| sql.query(query, &[]).await.unwrap().iter().map(|row| row.get(0)).collect::<Vec<String>>();
    assert_eq!(
        names(tenantless).await,
        ["installation", "refinery_schema_history", "sessions", "signing_keys", "tenants"]
    );
    let bare_keys = "select conname::text from pg_constraint where contype = 'f' and pg_get_constraintdef(oid) not \
        like 'FOREIGN KEY (tenant%'";
    assert_eq!(names(bare_keys).await, [""; 0]);
}

#[tokio::test]
async fn an_event_commits_with_its_state_and_jobs_or_not_at_all() {
    let site = Site::start().await;
    let (id, owner) = (site.open().await, site.sql_as_owner().await);
    owner.batch_execute("alter table jobs add constraint broken check (false) not valid").await.unwrap();
    assert_eq!(site.propose(&id, json!({})).await.refusal(), (500, "INTERNAL"));
    owner.batch_execute("alter table jobs drop constraint broken").await.unwrap();
    assert_eq!(site.close_and_list_events(&id).await, ["incident_opened", "incident_closed"]);
}

#[tokio::test]
async fn a_call_is_not_acknowledged_if_a_write_that_went_with_its_commit_failed() {
    for table in ["incidents", "events", "disclosures", "tool_results", "spending"] {
        let site = Site::start().await;
        let (id, owner) = (site.open().await, site.sql_as_owner().await);
        let claim = json!({
            "epoch": 1, "statement": "The pool is small.", "claim_type": "causal", "confidence": "plausible",
            "falsifying_test": "It is not."
        });
        let record = async || site.agent.call(&id, "record_hypothesis", claim.clone()).await;

        owner
            .batch_execute(&format!("alter table {table} add constraint broken check (false) not valid"))
            .await
            .unwrap();
        assert_eq!(record().await.refusal(), (500, "INTERNAL"), "{table}");
        owner.batch_execute(&format!("alter table {table} drop constraint broken")).await.unwrap();
        record().await.ok();
        let events = site.close_and_list_events(&id).await;
        assert_eq!(events, ["incident_opened", "hypothesis_recorded", "incident_closed"], "{table}");
    }
}

#[tokio::test]
async fn a_transaction_that_ignores_a_failure_cannot_commit() {
    let site = Site::start().await;
    let tx = site.workflow.database.begin().await.unwrap();
    let agent = AgentId::InBrowserOf(site.operator.id);
    let nowhere = Account { tenant: site.tenant, incident: random::id(), agent, call: None };
    let charge = Charge { cost: Budget::BOUNDLESS, heard: 0, result: None };
    assert!(spending::charge(&tx, nowhere, &charge).await.is_err());
    assert!(tx.commit().await.is_err());
}

#[tokio::test]
async fn servers_that_start_together_migrate_once_and_refuse_a_newer_schema() {
    let folder = tempfile::tempdir().unwrap();
    let settings = support::fresh_settings(folder.path()).await;
    let started = futures_util::future::join_all((0..3).map(|_| Backend::start(settings.clone()))).await;
    assert!(started.iter().all(Result::is_ok));

    let owner = support::connect(settings.migration_database_url.as_ref().unwrap()).await;
    owner.batch_execute("insert into refinery_schema_history (version) values (999)").await.unwrap();
    assert!(Backend::start(settings).await.err().unwrap().to_string().contains("Run a newer Countersign"));
}

#[tokio::test]
async fn tls_to_postgres_checks_the_certificate_and_never_falls_back() {
    let folder = tempfile::tempdir().unwrap();
    let postgres = PrivatePostgres::start(folder.path()).await.unwrap();
    let with_tls = |url: String, ca: Option<&str>| {
        Address::parse(&format!("{url}?sslmode=verify-full"), ca.map(|name| folder.path().join(name)).as_deref())
    };
    assert!(with_tls(postgres.owner_url("postgres"), None).unwrap().connect().await.is_err());
    postgres.stop().await;

    let data = folder.path().join("postgres/data");
    for name in ["server", "other"] {
        let arguments = "req -x509 -nodes -newkey rsa:2048 -subj /CN=db -addext subjectAltName=IP:127.0.0.1 -addext \
            basicConstraints=critical,CA:FALSE";
        let files = ["-keyout".into(), format!("{name}.key"), "-out".into(), format!("{name}.crt")];
        assert!(
            Command::new("openssl")
                .args(arguments.split(' '))
                .args(files)
                .current_dir(&data)
                .output()
                .unwrap()
                .status
                .success()
        );
    }
    chown(data.join("server.key"), Some(std::os::unix::fs::MetadataExt::uid(&data.metadata().unwrap())), None).unwrap();
    fs::write(data.join("postgresql.auto.conf"), "ssl = on\n").unwrap();

    let postgres = PrivatePostgres::start(folder.path()).await.unwrap();
    let url = postgres.owner_url("postgres");
    let client = with_tls(url.clone(), Some("postgres/data/server.crt")).unwrap().connect().await.unwrap();
    assert!(
        client
            .query_one("select ssl from pg_stat_ssl where pid = pg_backend_pid()", &[])
            .await
            .unwrap()
            .get::<_, bool>(0)
    );
    assert!(with_tls(url.clone(), Some("postgres/data/other.crt")).unwrap().connect().await.is_err());
    assert!(
        with_tls(url.replace("127.0.0.1", "localhost"), Some("postgres/data/server.crt"))
            .unwrap()
            .connect()
            .await
            .is_err()
    );
    postgres.stop().await;
}
