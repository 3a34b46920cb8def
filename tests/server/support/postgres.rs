//! The Postgres that the tests of a run share. It keeps off the disk, since a wait for that can outlast a time-out.

use std::{
    fs,
    fs::File,
    path::Path,
    sync::{Arc, LazyLock, Mutex, Weak},
};

use countersign::{
    db::{Address, PrivatePostgres},
    model::random,
};
use tokio::runtime::Runtime;

/// Each test's own runtime ends with that test.
static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());

/// It stops when this process ends.
pub static POSTGRES: LazyLock<PrivatePostgres> = LazyLock::new(|| {
    let runs = Path::new(env!("CARGO_TARGET_TMPDIR")).join("postgres");
    for earlier in fs::read_dir(&runs).into_iter().flatten().flatten() {
        if File::open(earlier.path().join("lock")).is_ok_and(|lock| lock.try_lock().is_ok()) {
            let _ = fs::remove_dir_all(earlier.path());
        }
    }
    let start = async move {
        let postgres = PrivatePostgres::start(&runs.join(std::process::id().to_string())).await.unwrap();
        let sql = connect(&postgres.owner_url("postgres")).await;
        for setting in ["fsync", "full_page_writes"] {
            sql.batch_execute(&format!("alter system set {setting} = off")).await.unwrap();
        }
        sql.batch_execute("select pg_reload_conf()").await.unwrap();
        postgres
    };
    std::thread::spawn(|| RUNTIME.block_on(start)).join().unwrap()
});

/// Makes a database for this test, and drops those of the tests that have ended.
pub async fn fresh_database() -> String {
    // Each test has a thread of its own.
    thread_local!(static TEST: Arc<()> = Arc::default());
    static DATABASES: Mutex<Vec<(Weak<()>, String)>> = Mutex::new(Vec::new());

    let name = format!("test_{}", hex::encode(random::bytes::<6>()));
    POSTGRES.provide(&name).await.unwrap();
    let mut databases = DATABASES.lock().unwrap();
    for (_, spent) in databases.extract_if(.., |(test, _)| test.strong_count() == 0) {
        RUNTIME.spawn(async move {
            let sql = connect(&POSTGRES.owner_url("postgres")).await;
            sql.batch_execute(&format!("drop database {spent} with (force)")).await
        });
    }
    databases.push((TEST.with(Arc::downgrade), name.clone()));
    name
}

pub async fn connect(url: &str) -> tokio_postgres::Client {
    Address::parse(url, None).unwrap().connect().await.unwrap()
}
