//! The pool of connections, and the limits that keep any wait on Postgres short.

use std::{sync::Arc, time::Duration};

use anyhow::anyhow;
use authority::IncidentId;
use deadpool_postgres::{Hook, HookError, Pool, QueueMode, Runtime};
use tokio::time::timeout;

use super::{Address, Db, Tx, Wakeups, address::TIME_TO_CONNECT};
use crate::{Error, Result, model::places::Places};

const CONNECTIONS: usize = 16;
const TIME_FOR_A_CONNECTION: Duration = Duration::from_secs(3);
/// How many connections one party may use on one incident. If its row is locked, the rest of the pool stays free.
const CONNECTIONS_AN_INCIDENT: usize = 2;
const TIME_FOR_A_PLACE: Duration = Duration::from_secs(4);

/// How long Postgres may take over each kind of wait.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Timeouts {
    lock: Duration,
    statement: Duration,
    idle_in_transaction: Duration,
}

impl Timeouts {
    /// With the waits for a place and for a connection, these answer a request within ten seconds.
    const FOR_REQUESTS: Self = Self {
        lock: Duration::from_secs(3),
        statement: Duration::from_secs(5),
        idle_in_transaction: Duration::from_secs(30),
    };
    const FOR_CHORES: Self =
        Self { lock: Duration::from_secs(60), statement: Duration::from_secs(900), ..Self::FOR_REQUESTS };

    /// A frozen server enforces no time-out, so the client stops waiting a little after the server should have.
    pub fn answer(self) -> Duration {
        self.statement + Duration::from_secs(1)
    }

    /// `scope` is `session`, or `local` for the current transaction alone. Compiling a statement is switched off with
    /// them, since Postgres cannot interrupt it, and it takes longer than any statement here gains by it.
    pub fn sql(self, scope: &str) -> String {
        let [lock, statement, idle] = [self.lock, self.statement, self.idle_in_transaction].map(|it| it.as_millis());
        format!(
            "set {scope} lock_timeout = {lock}; set {scope} statement_timeout = {statement};
             set {scope} idle_in_transaction_session_timeout = {idle}; set {scope} jit = off"
        )
    }
}

/// Who waits for an incident. Each has places of its own, so that a crowd of agents cannot keep a person out.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Party {
    Agents,
    People,
    Application,
}

#[derive(Clone)]
pub struct Database {
    pool: Pool,
    places: Arc<Places<(IncidentId, Party)>>,
    pub(super) timeouts: Timeouts,
    pub(super) is_pooled: bool,
    pub wakeups: Arc<Wakeups>,
}

impl Database {
    pub fn new(address: &Address) -> anyhow::Result<Self> {
        let mut pool = Pool::builder(address.manager())
            .max_size(CONNECTIONS)
            .runtime(Runtime::Tokio1)
            .wait_timeout(Some(TIME_FOR_A_CONNECTION))
            // The further second is for the host after one that did not answer.
            .create_timeout(Some(TIME_TO_CONNECT + Duration::from_secs(1)))
            // The session that was used last still has its plans and pages in the processor's cache.
            .queue_mode(QueueMode::Lifo);
        if !address.is_pooled {
            pool = pool.post_create(Hook::async_fn(|client, _| {
                Box::pin(async {
                    let sql = Timeouts::FOR_REQUESTS.sql("session");
                    let answer = timeout(TIME_FOR_A_CONNECTION, client.batch_execute(&sql)).await;
                    answer.map_err(|_| HookError::message("Postgres did not answer"))?.map_err(HookError::Backend)
                })
            }));
        }
        Ok(Self {
            pool: pool.build()?,
            places: Arc::new(Places::new(CONNECTIONS_AN_INCIDENT)),
            timeouts: Timeouts::FOR_REQUESTS,
            is_pooled: address.is_pooled,
            wakeups: Arc::new(Wakeups::new(address.clone())),
        })
    }

    /// The same pool with long time-outs, for commands and chores that go through whole tables.
    pub fn for_chores(&self) -> Self {
        Self { timeouts: Timeouts::FOR_CHORES, ..self.clone() }
    }

    /// Whether a statement is bound by the right time-outs even outside a transaction.
    pub(super) fn sessions_have_timeouts(&self) -> bool {
        !self.is_pooled && self.timeouts == Timeouts::FOR_REQUESTS
    }

    /// Takes a connection for reads and single statements. Whoever holds one must not ask for another, because under
    /// load all holders could end up waiting for each other.
    pub async fn connect(&self) -> Result<Db> {
        let client = self.pool.get().await.map_err(|error| Error::Database(error.into()))?;
        Ok(Db::new(client, self.clone()))
    }

    /// The idle connections most likely lead to the same server as one that has proved frozen or read-only, and each
    /// would fail a request to find that out.
    pub(super) fn close_idle_connections(&self) {
        self.pool.retain(|_, _| false);
    }

    pub async fn begin(&self) -> Result<Tx> {
        Tx::begin(self.connect().await?, None).await
    }

    /// Begins a transaction that will lock this incident. Callers beyond the party's places wait with no connection.
    pub async fn begin_on(&self, incident: IncidentId, party: Party) -> Result<Tx> {
        let place = timeout(TIME_FOR_A_PLACE, self.places.wait((incident, party))).await;
        let place = place.map_err(|_| Error::Database(anyhow!("too many requests wait for {incident}")))?;
        Tx::begin(self.connect().await?, Some(place)).await
    }
}
