//! The pool, and transactions that roll back unless they are committed.

use std::{
    ops::Deref,
    path::Path,
    sync::{Arc, Mutex},
    time::Duration,
};

use anyhow::Context;
use deadpool_postgres::{Manager, Object, Pool, Runtime};
use postgres_from_row::FromRow;
use tokio_postgres::{
    Client, Config, Connection, Row, Socket,
    tls::MakeTlsConnect,
    types::{FromSqlOwned, ToSql},
};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::{Topic, Wakeups, tls, unnamed::Unnamed};
use crate::{Error, Result};

const CONNECTIONS: usize = 16;
const POOLED: &str = "pgbouncer=true";
const PATIENCE: Duration = Duration::from_secs(5);

pub(super) type Params<'a> = &'a [&'a (dyn ToSql + Sync)];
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
            pool: pool.build()?,
            unnamed: address.is_pooled.then(Arc::default),
            wakeups: Arc::new(Wakeups::new(address.clone())),
        })
    }

    /// A connection for reads and single statements. Whoever holds one must not ask for another:
    /// under load, they could all wait for each other.
    pub async fn connect(&self) -> Result<Db> {
        let client = self.pool.get().await.map_err(|error| Error::Database(error.into()))?;
        Ok(Db { client, unnamed: self.unnamed.clone(), in_transaction: false })
    }

    pub async fn begin(&self) -> Result<Tx> {
        let tx = Tx {
            db: Some(Db { in_transaction: true, ..self.connect().await? }),
            touched: Mutex::default(),
            afterwards: Mutex::default(),
            wakeups: self.wakeups.clone(),
        };
        tx.client.batch_execute("begin").await?;
        Ok(tx)
    }
}

pub struct Db {
    client: Object,
    unnamed: Option<Arc<Unnamed>>,
    in_transaction: bool,
}

impl Db {
    async fn rows(&self, sql: &str, params: Params<'_>) -> Result<Vec<Row>> {
        let client = &self.client;
        Ok(match &self.unnamed {
            None => client.query(&client.prepare_cached(sql).await?, params).await?,
            Some(unnamed) => {
                client.query_typed(sql, &unnamed.typed(client, self.in_transaction, sql, params).await?).await?
            }
        })
    }

    /// Gives the number of rows that it changed.
    pub(super) async fn execute(&self, sql: &str, params: Params<'_>) -> Result<u64> {
        let client = &self.client;
        Ok(match &self.unnamed {
            None => client.execute(&client.prepare_cached(sql).await?, params).await?,
            Some(unnamed) => {
                client.execute_typed(sql, &unnamed.typed(client, self.in_transaction, sql, params).await?).await?
            }
        })
    }

    pub(super) async fn all<T: FromRow>(&self, sql: &str, params: Params<'_>) -> Result<Vec<T>> {
        self.rows(sql, params).await?.iter().map(|row| Ok(T::try_from_row(row)?)).collect()
    }

    pub(super) async fn first<T: FromRow>(&self, sql: &str, params: Params<'_>) -> Result<Option<T>> {
        Ok(self.all(sql, params).await?.into_iter().next())
    }

    pub(super) async fn column<T: FromSqlOwned>(&self, sql: &str, params: Params<'_>) -> Result<Vec<T>> {
        self.rows(sql, params).await?.iter().map(|row| Ok(row.try_get(0)?)).collect()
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
        self.client.batch_execute("commit").await?;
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
        if let (Some(Db { client, .. }), Ok(runtime)) = (self.db.take(), tokio::runtime::Handle::try_current()) {
            // The connection goes back to the pool only when this has finished.
            runtime.spawn(async move { client.batch_execute("rollback").await });
        }
    }
}
