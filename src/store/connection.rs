//! The pool, and transactions that roll back unless they are committed.

use std::{
    ops::Deref,
    path::Path,
    sync::{Arc, Mutex},
    time::Duration,
};

use anyhow::Context;
use authority::IncidentId;
use deadpool_postgres::{Manager, Pool, QueueMode, Runtime};
use futures_util::future::try_join;
use postgres_from_row::FromRow;
use tokio_postgres::{Client, Config, Connection, Socket, tls::MakeTlsConnect, types::FromSqlOwned};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::{
    Topic, Wakeups,
    pipeline::{Params, Pipeline},
    tls,
    unnamed::Unnamed,
};
use crate::{Error, Result};

const CONNECTIONS: usize = 16;
const POOLED: &str = "pgbouncer=true";
const PATIENCE: Duration = Duration::from_secs(5);
/// Most connections lie idle until a storm, and a firewall must not have forgotten them by then.
const KEEPALIVE: Duration = Duration::from_secs(60);

type Driver = Connection<Socket, <MakeRustlsConnect as MakeTlsConnect<Socket>>::Stream>;

/// Where a database is, and as whom to connect.
#[derive(Clone)]
pub struct Address {
    config: Config,
    tls: MakeRustlsConnect,
    /// A pooler may give each transaction another session, so nothing can be kept in one.
    pub(super) is_pooled: bool,
}

impl Address {
    pub fn parse(url: &str, ca_file: Option<&Path>) -> anyhow::Result<Self> {
        let direct = url
            .replace(&format!("&{POOLED}"), "")
            .replace(&format!("?{POOLED}&"), "?")
            .replace(&format!("?{POOLED}"), "");
        let mut config: Config = tls::spell_mode(&direct)
            .parse()
            .context("The database URL is not of the form postgres://user:password@host:5432/name")?;
        config.connect_timeout(PATIENCE).application_name("countersign");
        config.keepalives_idle(config.get_keepalives_idle().min(KEEPALIVE));
        let tls = tls::connector(&mut config, ca_file)?;
        Ok(Self { config, tls, is_pooled: direct != url })
    }

    pub(super) fn user(&self) -> Option<&str> {
        self.config.get_user()
    }

    pub(super) async fn open(&self) -> anyhow::Result<(Client, Driver)> {
        let opened = self.config.connect(self.tls.clone()).await;
        opened.context("Cannot connect to Postgres. Check that it is running, and the database URL")
    }

    /// One connection outside the pool.
    pub async fn connect(&self) -> anyhow::Result<Client> {
        let (client, driver) = self.open().await?;
        tokio::spawn(driver);
        Ok(client)
    }
}

#[derive(Clone)]
pub struct Database {
    pool: Pool,
    unnamed: Option<Arc<Unnamed>>,
    pub wakeups: Arc<Wakeups>,
}

impl Database {
    pub fn new(address: &Address) -> anyhow::Result<Self> {
        let manager = Manager::new(address.config.clone(), address.tls.clone());
        let pool = Pool::builder(manager).max_size(CONNECTIONS).runtime(Runtime::Tokio1).wait_timeout(Some(PATIENCE));
        Ok(Self {
            // The session that was used last still has its plans and pages in the processor's cache.
            pool: pool.queue_mode(QueueMode::Lifo).build()?,
            unnamed: address.is_pooled.then(Arc::default),
            wakeups: Arc::new(Wakeups::new(address.clone())),
        })
    }

    /// A connection for reads and single statements. Whoever holds one must not ask for another:
    /// under load, they could all wait for each other.
    pub async fn connect(&self) -> Result<Db> {
        self.take(false).await
    }

    pub async fn begin(&self) -> Result<Tx> {
        self.begin_with(async |_| Ok(())).await.map(|(tx, ())| tx)
    }

    /// Sends the statements of `reading` along with `BEGIN`. They may lock, but must not write: if `BEGIN` fails,
    /// they have run outside any transaction.
    pub async fn begin_with<T>(&self, reading: impl AsyncFnOnce(&Tx) -> Result<T>) -> Result<(Tx, T)> {
        let tx = Tx {
            db: Some(self.take(true).await?),
            touched: Mutex::default(),
            afterwards: Mutex::default(),
            wakeups: self.wakeups.clone(),
        };
        let ((), read) = try_join(tx.0.begin(), reading(&tx)).await?;
        Ok((tx, read))
    }

    async fn take(&self, in_transaction: bool) -> Result<Db> {
        let client = self.pool.get().await.map_err(|error| Error::Database(error.into()))?;
        Ok(Db(Pipeline::new(client, self.unnamed.clone(), in_transaction)))
    }
}

/// Statements that are awaited together share a round trip, and run in the order in which they are named.
pub struct Db(Pipeline);

impl Db {
    /// Gives the number of rows that it changed.
    pub(super) async fn execute(&self, sql: &str, params: Params<'_>) -> Result<u64> {
        self.0.execute(sql, params).await
    }

    /// Adds a row to a write of [`rows`](super::rows::rows) whose outcome decides nothing. In a transaction it goes
    /// out ahead of the next statement, or of the commit, and that one gets its error. Rows `about` different
    /// incidents may share a statement, and so change places.
    pub(super) async fn defer(&self, sql: &'static str, about: Option<IncidentId>, row: Params<'_>) -> Result<()> {
        self.0.defer(sql, about, row).await
    }

    pub(super) async fn all<T: FromRow>(&self, sql: &str, params: Params<'_>) -> Result<Vec<T>> {
        self.0.query(sql, params).await?.iter().map(|row| Ok(T::try_from_row(row)?)).collect()
    }

    pub(super) async fn first<T: FromRow>(&self, sql: &str, params: Params<'_>) -> Result<Option<T>> {
        Ok(self.all(sql, params).await?.into_iter().next())
    }

    pub(super) async fn column<T: FromSqlOwned>(&self, sql: &str, params: Params<'_>) -> Result<Vec<T>> {
        self.0.query(sql, params).await?.iter().map(|row| Ok(row.try_get(0)?)).collect()
    }

    pub(super) async fn value<T: FromSqlOwned>(&self, sql: &str, params: Params<'_>) -> Result<Option<T>> {
        Ok(self.column(sql, params).await?.into_iter().next())
    }

    pub async fn ping(&self) -> Result<()> {
        self.execute("select 1", &[]).await.map(drop)
    }
}

/// Unlike the driver's own, it owns its connection, so it can be stored and passed as a [`Db`].
pub struct Tx {
    db: Option<Db>,
    touched: Mutex<Vec<Topic>>,
    afterwards: Mutex<Vec<Box<dyn FnOnce() + Send>>>,
    wakeups: Arc<Wakeups>,
}

impl Tx {
    /// Wakes whoever watches `topic`, once this has committed.
    pub fn touch(&self, topic: Topic) {
        self.touched.lock().expect("never poisoned").push(topic);
    }

    pub fn on_commit(&self, then: impl FnOnce() + Send + 'static) {
        self.afterwards.lock().expect("never poisoned").push(Box::new(then));
    }

    pub async fn commit(mut self) -> Result<()> {
        self.0.commit().await?;
        self.db = None;
        self.wakeups.publish(std::mem::take(self.touched.get_mut().expect("never poisoned")));
        self.afterwards.get_mut().expect("never poisoned").drain(..).for_each(|then| then());
        Ok(())
    }
}

impl Deref for Tx {
    type Target = Db;

    fn deref(&self) -> &Db {
        self.db.as_ref().expect("only committing or dropping takes the connection")
    }
}

impl Drop for Tx {
    fn drop(&mut self) {
        if let (Some(Db(Pipeline { client, .. })), Ok(runtime)) =
            (self.db.take(), tokio::runtime::Handle::try_current())
        {
            // The connection goes back to the pool only when this has finished.
            runtime.spawn(async move { client.batch_execute("rollback").await });
        }
    }
}
