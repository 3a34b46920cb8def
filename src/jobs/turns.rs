//! A chat takes only so many messages a second, so the jobs of one channel take turns, in the order in which they came.

use std::{collections::BTreeMap, sync::Mutex as Cell, time::Duration};

use tokio::{
    sync::{Mutex, MutexGuard},
    time::{Instant, sleep_until},
};

use super::{Failure, Worker};
use crate::{integrations::channels::Undelivered, settings::Settings};

pub struct Turns(BTreeMap<String, Queue>);

struct Queue {
    turn: Mutex<()>,
    pace: Duration,
    free_at: Cell<Instant>,
}

impl Turns {
    pub fn new(settings: &Settings) -> Self {
        let queue = |pace| Queue { turn: Mutex::default(), pace, free_at: Instant::now().into() };
        Self(
            settings
                .notify
                .iter()
                .filter_map(|(name, channel)| Some((name.clone(), queue(channel.to.pace()?))))
                .collect(),
        )
    }
}

impl Worker {
    /// `None` for a channel that takes messages as fast as they come.
    pub(super) async fn take_turn(&self, channel: &str) -> Result<Option<MutexGuard<'_, ()>>, Failure> {
        let Some(queue) = self.turns.0.get(channel) else { return Ok(None) };
        Ok(Some(self.stopping.run_until_cancelled(queue.turn.lock()).await.ok_or_else(stopped)?))
    }

    /// Sends it once the channel's last request is long enough ago, and any pause that the chat asked for is over. The
    /// caller has the turn.
    pub(super) async fn paced<T>(
        &self,
        channel: &str,
        request: impl Future<Output = Result<T, Undelivered>>,
    ) -> Result<T, Undelivered> {
        let Some(Queue { pace, free_at, .. }) = self.turns.0.get(channel) else { return request.await };
        let due = *free_at.lock().expect("never poisoned");
        self.stopping.run_until_cancelled(sleep_until(due)).await.ok_or_else(stopped)?;
        let answer = request.await;
        let asked = answer.as_ref().err().and_then(|refusal| refusal.retry_after).unwrap_or_default();
        *free_at.lock().expect("never poisoned") = Instant::now() + asked.max(*pace);
        answer
    }
}

fn stopped() -> Undelivered {
    Undelivered::new("The server stopped before its turn.".into(), Some(Duration::ZERO))
}
