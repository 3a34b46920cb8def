//! One connection's statements. They reach Postgres in the order in which they were begun, and none waits for
//! the answer to another unless its caller does. A round trip costs both sides more than most statements do.

use std::{
    future::ready,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use anyhow::anyhow;
use authority::IncidentId;
use deadpool_postgres::Object;
use futures_util::future::{Either, poll_immediate};
use tokio::sync::{Mutex, MutexGuard};
use tokio_postgres::{
    Client, Row, Statement,
    types::{ToSql, Type},
};

use super::{rows::Columns, unnamed::Unnamed};
use crate::{Error, Result};

pub type Params<'a> = &'a [&'a (dyn ToSql + Sync)];
type Answer<T> = Result<T, tokio_postgres::Error>;

pub struct Pipeline {
    pub client: Object,
    unnamed: Option<Arc<Unnamed>>,
    in_transaction: bool,
    /// Whoever holds this is next to send, and sends these first.
    deferred: Mutex<Vec<Deferred>>,
    /// Sendings that failed, or whose answer nobody waited for.
    in_doubt: AtomicUsize,
}

impl Pipeline {
    pub fn new(client: Object, unnamed: Option<Arc<Unnamed>>, in_transaction: bool) -> Self {
        Self { client, unnamed, in_transaction, deferred: Mutex::default(), in_doubt: AtomicUsize::new(0) }
    }

    pub async fn query(&self, sql: &str, params: Params<'_>) -> Result<Vec<Row>> {
        let turn = self.deferred.lock().await;
        self.exchange(turn, self.prepare(sql).await?.query(&self.client, params)).await
    }

    pub async fn execute(&self, sql: &str, params: Params<'_>) -> Result<u64> {
        let turn = self.deferred.lock().await;
        self.exchange(turn, self.prepare(sql).await?.execute(&self.client, params)).await
    }

    pub async fn defer(&self, sql: &'static str, about: Option<IncidentId>, row: Params<'_>) -> Result<()> {
        let mut turn = self.deferred.lock().await;
        // It must not pass an earlier row about the same incident, nor share its statement.
        let mut passable = turn.iter_mut().rev().take_while(|earlier| !earlier.about.contains(&about));
        if let Some(earlier) = passable.find(|earlier| earlier.sql == sql) {
            return earlier.add(about, row);
        }
        let mut first =
            Deferred { sql, statement: self.prepare(sql).await?, about: Vec::new(), columns: Columns::default() };
        first.add(about, row)?;
        match self.in_transaction {
            true => turn.push(first),
            false => drop(first.execute(&self.client).await?),
        }
        Ok(())
    }

    pub async fn begin(&self) -> Result<()> {
        self.exchange(self.deferred.lock().await, self.client.batch_execute("begin")).await
    }

    pub async fn commit(&self) -> Result<()> {
        // After a statement has failed, Postgres takes COMMIT for ROLLBACK, and the driver reports success.
        if self.in_doubt.load(Relaxed) > 0 {
            return Err(Error::Internal(anyhow!("a transaction went on after a statement that did not succeed")));
        }
        self.exchange(self.deferred.lock().await, self.client.batch_execute("commit")).await
    }

    async fn prepare<'a>(&self, sql: &'a str) -> Answer<Prepared<'a>> {
        self.in_doubt.fetch_add(1, Relaxed);
        let prepared = match &self.unnamed {
            None => Prepared::Named(self.client.prepare_cached(sql).await?),
            Some(unnamed) => Prepared::Unnamed(sql, unnamed.types(&self.client, self.in_transaction, sql).await?),
        };
        self.in_doubt.fetch_sub(1, Relaxed);
        Ok(prepared)
    }

    /// Sends what was deferred and then `request`. The first of them to fail gives the error.
    async fn exchange<T>(
        &self,
        mut turn: MutexGuard<'_, Vec<Deferred>>,
        request: impl Future<Output = Answer<T>>,
    ) -> Result<T> {
        self.in_doubt.fetch_add(1, Relaxed);
        let mut earlier = Vec::new();
        for deferred in turn.drain(..) {
            earlier.push(send(deferred.execute(&self.client)).await?);
        }
        let last = send(request).await?;
        drop(turn);

        for answer in earlier {
            answer.await?;
        }
        let answer = last.await?;
        self.in_doubt.fetch_sub(1, Relaxed);
        Ok(answer)
    }
}

/// The driver queues a request when it is first polled. This does that, and gives the answer to wait for.
async fn send<T>(request: impl Future<Output = Answer<T>>) -> Answer<impl Future<Output = Answer<T>>> {
    let mut request = Box::pin(request);
    Ok(match poll_immediate(&mut request).await {
        Some(answer) => Either::Left(ready(Ok(answer?))),
        None => Either::Right(request),
    })
}

/// A statement whose parameters' types are known.
enum Prepared<'a> {
    Named(Statement),
    Unnamed(&'a str, Vec<Type>),
}

impl Prepared<'_> {
    fn types(&self) -> &[Type] {
        match self {
            Self::Named(statement) => statement.params(),
            Self::Unnamed(_, types) => types,
        }
    }

    async fn query(self, client: &Client, params: Params<'_>) -> Answer<Vec<Row>> {
        match self {
            Self::Named(statement) => client.query(&statement, params).await,
            Self::Unnamed(sql, types) => client.query_typed(sql, &typed(params, types)).await,
        }
    }

    async fn execute(self, client: &Client, params: Params<'_>) -> Answer<u64> {
        match self {
            Self::Named(statement) => client.execute(&statement, params).await,
            Self::Unnamed(sql, types) => client.execute_typed(sql, &typed(params, types)).await,
        }
    }
}

fn typed<'a>(params: Params<'a>, types: Vec<Type>) -> Vec<(&'a (dyn ToSql + Sync), Type)> {
    params.iter().copied().zip(types).collect()
}

struct Deferred {
    sql: &'static str,
    statement: Prepared<'static>,
    about: Vec<Option<IncidentId>>,
    columns: Columns,
}

impl Deferred {
    fn add(&mut self, about: Option<IncidentId>, row: Params<'_>) -> Result<()> {
        self.columns.add(row, self.statement.types())?;
        self.about.push(about);
        Ok(())
    }

    async fn execute(self, client: &Client) -> Answer<u64> {
        self.statement.execute(client, &self.columns.params()).await
    }
}
