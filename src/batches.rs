//! Requests that would each make the same trip to the database make it together. Most of what a small statement
//! costs Postgres is the same for one row as for twenty.

use std::time::Duration;

use anyhow::anyhow;
use tokio::{
    sync::{oneshot, watch},
    task::yield_now,
    time::timeout,
};

use crate::{Error, Result};

/// The longest that a batch waits, so that a stuck one holds up nobody else.
const PATIENCE: Duration = Duration::from_millis(10);

/// A batch sets off when it is full, or when no other is under way. So on a quiet server nobody waits.
pub struct Batches<Question, Answer>(watch::Sender<Queue<Question, Answer>>);

#[derive(Clone, Copy)]
pub struct Pace {
    pub full: usize,
    /// How often a batch lets other tasks run before it closes, so that requests already received can join it.
    pub yields: usize,
}

struct Queue<Question, Answer> {
    pace: Pace,
    /// For every full batch of these, and for any remainder, one task is waiting to take them.
    waiting: Vec<(Question, oneshot::Sender<Result<Answer>>)>,
    under_way: usize,
}

impl<Question, Answer> Queue<Question, Answer> {
    fn is_due(&self) -> bool {
        self.under_way == 0 || self.waiting.len() >= self.pace.full
    }
}

impl<Question: Send + Sync + 'static, Answer: Send + 'static> Batches<Question, Answer> {
    pub fn new(pace: Pace) -> Self {
        Self(watch::Sender::new(Queue { pace, waiting: Vec::new(), under_way: 0 }))
    }

    /// `work` answers a batch, in order. It begins after every question in it was asked, and may be any asker's.
    /// It runs to its end even if they have all gone.
    pub async fn ask<Work>(
        &self,
        question: Question,
        work: impl FnOnce(Vec<Question>) -> Work + Send + 'static,
    ) -> Result<Answer>
    where
        Work: Future<Output = Result<Vec<Answer>>> + Send + 'static,
    {
        let ((asker, answer), mut is_first) = (oneshot::channel(), false);
        self.0.send_if_modified(|queue| {
            is_first = queue.waiting.len().is_multiple_of(queue.pace.full);
            queue.waiting.push((question, asker));
            queue.is_due()
        });
        if is_first {
            tokio::spawn(Batch { queue: self.0.clone(), size: 0 }.answer(work));
        }
        answer.await.map_err(|_| anyhow!("a batch ended without an answer"))?
    }
}

struct Batch<Question, Answer> {
    queue: watch::Sender<Queue<Question, Answer>>,
    size: usize,
}

impl<Question, Answer> Batch<Question, Answer> {
    async fn answer<Work>(mut self, work: impl FnOnce(Vec<Question>) -> Work)
    where
        Work: Future<Output = Result<Vec<Answer>>>,
    {
        drop(timeout(PATIENCE, self.queue.subscribe().wait_for(Queue::is_due)).await);
        let Pace { yields, .. } = self.queue.borrow().pace;
        for _ in 0..yields {
            yield_now().await;
        }
        let (mut questions, mut askers) = (Vec::new(), Vec::new());
        self.queue.send_modify(|queue| {
            self.size = queue.waiting.len().min(queue.pace.full);
            queue.under_way += self.size;
            (questions, askers) = queue.waiting.drain(..self.size).unzip();
        });
        match work(questions).await {
            Ok(answers) => askers.into_iter().zip(answers).for_each(|(asker, answer)| drop(asker.send(Ok(answer)))),
            Err(error) => askers.into_iter().for_each(|asker| drop(asker.send(Err(shared(&error))))),
        }
    }
}

impl<Question, Answer> Drop for Batch<Question, Answer> {
    fn drop(&mut self) {
        self.queue.send_modify(|queue| queue.under_way -= self.size);
    }
}

/// A refusal was one question's, and must not be taken for the answer to another.
fn shared(error: &Error) -> Error {
    match error {
        Error::Database(_) => Error::Database(anyhow!(error.in_full())),
        _ => Error::Internal(anyhow!(error.in_full())),
    }
}

#[cfg(test)]
mod tests {
    use std::future::pending;

    use futures_util::future::join_all;

    use super::*;
    use crate::Code;

    const PACE: Pace = Pace { full: 32, yields: 0 };

    #[tokio::test]
    async fn each_asker_gets_its_own_answer_from_a_batch_of_bounded_size() {
        let batches = Batches::new(PACE);
        let echo = async |all: Vec<usize>| Ok(all.iter().map(|question| (*question, all.len())).collect());
        let answers = join_all((0..70).map(|question| batches.ask(question, echo))).await;

        let expected = (0..70).map(|question| Some((question, if question < 64 { 32 } else { 6 })));
        assert!(answers.into_iter().map(Result::ok).eq(expected));
    }

    #[tokio::test]
    async fn a_stuck_batch_does_not_hold_up_a_smaller_one() {
        let batches = Batches::new(PACE);
        let stuck = join_all([1, 2].map(|question| batches.ask(question, |_| pending())));
        let next = async {
            drop(batches.0.subscribe().wait_for(|queue| queue.under_way == 2).await);
            batches.ask(3, async |all| Ok(all)).await
        };
        tokio::select! { _ = stuck => unreachable!(), answer = next => assert_eq!(answer.ok(), Some(3)) }
    }

    #[tokio::test]
    async fn an_outage_is_told_to_everyone_and_a_refusal_to_nobody() {
        let batches = Batches::<(), ()>::new(PACE);
        let codes = async |error: fn() -> Error| {
            let answers = join_all([(), ()].map(|()| batches.ask((), async move |_| Err(error())))).await;
            answers.into_iter().filter_map(Result::err).map(|error| error.code()).collect::<Vec<_>>()
        };
        assert_eq!(codes(|| Error::Database(anyhow!("down"))).await, [Code::Unavailable.as_str(); 2]);
        assert_eq!(codes(|| Code::Forbidden.because("No.")).await, [Code::Internal.as_str(); 2]);
    }
}
