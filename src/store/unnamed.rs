//! Statements behind a pooler such as PgBouncer, where one that was prepared may be gone by the next
//! transaction. Each is sent whole every time, which takes the types of its parameters.

use std::{collections::HashMap, sync::Mutex};

use futures_util::FutureExt;
use tokio_postgres::{Client, Error, types::Type};

#[derive(Default)]
pub struct Unnamed(Mutex<HashMap<String, Vec<Type>>>);

impl Unnamed {
    /// Postgres is asked for the types the first time.
    pub async fn types(&self, client: &Client, in_transaction: bool, sql: &str) -> Result<Vec<Type>, Error> {
        if let Some(types) = self.0.lock().expect("never poisoned").get(sql) {
            return Ok(types.clone());
        }
        // It must be closed in the session that prepared it, and only a transaction keeps to one.
        let _bracket = match in_transaction {
            true => None,
            false => Some(Bracket::open(client).await?),
        };
        let types = client.prepare(sql).await?.params().to_vec();
        self.0.lock().expect("never poisoned").insert(sql.into(), types.clone());
        Ok(types)
    }
}

/// A transaction that ends when this is dropped, also if its caller gives up halfway.
struct Bracket<'a>(&'a Client);

impl<'a> Bracket<'a> {
    async fn open(client: &'a Client) -> Result<Self, Error> {
        let bracket = Self(client);
        client.batch_execute("begin").await.map(|()| bracket)
    }
}

impl Drop for Bracket<'_> {
    fn drop(&mut self) {
        // The first poll queues the request ahead of any later one. Its answer is of no interest.
        self.0.batch_execute("rollback").now_or_never();
    }
}
