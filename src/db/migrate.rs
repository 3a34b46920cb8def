//! Brings the schema up to date, and gives the runtime role its privileges.

use anyhow::{Context, Result, ensure};
use refinery::{Migration, Runner};
use tokio_postgres::{Client, types::Type};

use super::Address;

const MIGRATIONS: &[(&str, &str)] = &[
    ("V1__schema", include_str!("../../migrations/V1__schema.sql")),
    ("V2__safe_defaults", include_str!("../../migrations/V2__safe_defaults.sql")),
    ("V3__one_gate", include_str!("../../migrations/V3__one_gate.sql")),
    ("V4__real_alerts", include_str!("../../migrations/V4__real_alerts.sql")),
    ("V5__first_look", include_str!("../../migrations/V5__first_look.sql")),
    ("V6__slow_fixes", include_str!("../../migrations/V6__slow_fixes.sql")),
    ("V7__runners", include_str!("../../migrations/V7__runners.sql")),
    ("V8__subjects", include_str!("../../migrations/V8__subjects.sql")),
    ("V9__groups", include_str!("../../migrations/V9__groups.sql")),
    ("V10__responders", include_str!("../../migrations/V10__responders.sql")),
    ("V11__decisions", include_str!("../../migrations/V11__decisions.sql")),
    ("V12__witnessed_log", include_str!("../../migrations/V12__witnessed_log.sql")),
    ("V13__afterwards", include_str!("../../migrations/V13__afterwards.sql")),
    ("V14__long_lists", include_str!("../../migrations/V14__long_lists.sql")),
];
const APPEND_ONLY: &str = "events, receipts, log_leaves, checkpoints, catalogs";

/// Safe when several servers start together: one migrates while the others wait.
pub async fn migrate(owner: &Address, runtime: &Address) -> Result<()> {
    let serving_role = serving_role(owner, runtime).await?;
    // The lock is a transaction's, on a connection of its own, so that it also holds behind a pooler.
    let (lock, mut client) = (owner.connect().await?, owner.connect().await?);
    lock.batch_execute("begin; select pg_advisory_xact_lock(hashtext('countersign migrations'))").await?;

    let (stored, known) = (version(&client).await?, MIGRATIONS.len() as i32);
    ensure!(
        stored <= known,
        "The database has schema version {stored}, and this program knows only up to {known}. Run a newer Countersign."
    );
    if stored < known {
        let migrations = MIGRATIONS.iter().map(|(name, sql)| Migration::unapplied(name, sql));
        let runner = Runner::new(&migrations.collect::<Result<Vec<_>, _>>()?).set_grouped(true);
        let migrated = runner.run_async(&mut client).await;
        migrated.context("Cannot migrate the database. Set migration_database_url to a role that owns its schema")?;
    }
    if let Some(role) = serving_role {
        grant(&lock, &role).await?;
    }
    Ok(lock.batch_execute("commit").await?)
}

/// `None` if the owner serves too. Postgres is asked, because Supabase's pooler takes `role.project` as the login.
async fn serving_role(owner: &Address, runtime: &Address) -> Result<Option<String>> {
    if owner.login() == runtime.login() {
        return Ok(None);
    }
    let serving = role_of(runtime).await?;
    Ok((serving != role_of(owner).await?).then_some(serving))
}

async fn role_of(address: &Address) -> Result<String> {
    Ok(address.connect().await?.query_typed_one("select current_user::text", &[]).await?.get(0))
}

async fn version(client: &Client) -> Result<i32> {
    if !client
        .query_typed_one("select to_regclass('refinery_schema_history') is not null", &[])
        .await?
        .get::<_, bool>(0)
    {
        return Ok(0);
    }
    Ok(client.query_typed_one("select coalesce(max(version), 0) from refinery_schema_history", &[]).await?.get(0))
}

async fn grant(client: &Client, role: &str) -> Result<()> {
    let names =
        client.query_typed_one("select quote_ident($1), quote_ident(current_schema())", &[(&role, Type::TEXT)]).await?;
    let (role, schema): (&str, &str) = (names.get(0), names.get(1));
    let grants = format!(
        "grant usage on schema {schema} to {role};
         grant select, insert, update, delete on all tables in schema {schema} to {role};
         revoke update, delete on {APPEND_ONLY} from {role};
         revoke insert, update, delete on refinery_schema_history from {role};"
    );
    client.batch_execute(&grants).await.with_context(|| format!("Cannot grant privileges to the role {role}"))
}
