//! The places where logs are kept. Each is one file that implements [`LogSource`], and one line in [`Logs::new`].

mod files;
mod loki;
mod opensearch;
mod paging;
mod pods;
mod sink;

use std::{ops::Range, time::Duration};

use anyhow::{Result, anyhow};
use async_trait::async_trait;
use authority::Timestamp;
use diagnosis::patterns::{Consumer, Coverage};
pub use sink::{Record, Sink};
use tokio::{
    sync::Semaphore,
    time::{Instant, timeout_at},
};

use crate::{model::alert::Labels, settings::Settings};

/// How many logs one server reads at once. Each read can keep a core busy.
const READS_AT_ONCE: usize = 4;

#[async_trait]
pub trait LogSource: Send + Sync {
    /// As in "logs from Loki".
    fn name(&self) -> &'static str;

    /// Whether it keeps to the incident's scope by default, and not because the settings name that scope.
    fn assumes_the_scope(&self) -> bool {
        false
    }

    /// Gives the service's lines to the `sink`. Lines from outside the window do no harm. By the query's deadline it
    /// stops, and reports the times that it has not read. A source that still runs a moment later has failed.
    async fn read(&self, query: &Query, sink: &Sink) -> Result<Reading>;

    /// For `doctor`.
    async fn probe(&self) -> Result<()>;

    /// For `doctor` too: whether it can tell, with no incident at hand, that it has no log of this service.
    fn lacks(&self, _service: &str) -> bool {
        false
    }
}

/// The service and the scope come from outside, so a source must never let them become syntax. What a caller searches
/// for is not here: a source that filtered by it would tell the caller what redaction hides.
#[derive(Clone, Debug)]
pub struct Query {
    pub service: String,
    pub scope: Labels,
    /// For a dependency, which may run in another namespace: where to look if `scope` has none of its lines.
    pub wider_scope: Option<Labels>,
    pub window: Range<Timestamp>,
    /// If not everything can be read, the lines nearest to this moment matter most.
    pub focus: Timestamp,
    pub now: Timestamp,
    pub deadline: Instant,
}

/// What a source says of a read, whether or not it found lines.
#[derive(Debug, Default)]
pub struct Reading {
    /// The path or the query, as a reader is shown it.
    pub place: String,
    pub coverage: Coverage,
    /// Whole sentences on why there were no lines, or on what else was left out.
    pub remarks: Vec<String>,
}

impl Reading {
    fn without_scope() -> Self {
        let remark = "The settings name this service's log by its scope, and this incident's does not fit.";
        Self { remarks: vec![remark.into()], ..Self::default() }
    }
}

/// The outcome of asking the sources in turn.
pub struct Answers<C> {
    /// From the first source that had lines.
    pub found: Option<Found<C>>,
    /// The sources before it that had none.
    pub empty: Vec<(&'static str, Reading)>,
    pub failures: Vec<anyhow::Error>,
}

pub struct Found<C> {
    pub source: &'static str,
    pub reading: Reading,
    pub consumer: C,
}

pub struct Logs {
    sources: Vec<Box<dyn LogSource>>,
    reads: Semaphore,
}

impl Logs {
    pub fn new(settings: &Settings) -> Result<Self> {
        fn boxed(source: impl LogSource + 'static) -> Box<dyn LogSource> {
            Box::new(source)
        }
        // In the order in which they are asked.
        let sources = [
            settings.logs.files.as_ref().map(files::Files::new).map(boxed),
            settings.logs.loki.as_ref().map(loki::Loki::new).transpose()?.map(boxed),
            settings.logs.opensearch.as_ref().map(opensearch::OpenSearch::new).transpose()?.map(boxed),
            settings.kubernetes.as_ref().filter(|cluster| cluster.logs).map(pods::Pods::new).transpose()?.map(boxed),
        ];
        Ok(Self { sources: sources.into_iter().flatten().collect(), reads: Semaphore::new(READS_AT_ONCE) })
    }

    /// Whether [`Self::new`] finds any source in these settings.
    pub fn are_in(settings: &Settings) -> bool {
        settings.logs.is_set() || settings.kubernetes.as_ref().is_some_and(|cluster| cluster.logs)
    }

    pub fn is_set(&self) -> bool {
        !self.sources.is_empty()
    }

    pub fn sources(&self) -> impl Iterator<Item = &dyn LogSource> {
        self.sources.iter().map(Box::as_ref)
    }

    /// Asks each source until one has lines. They are not added together, since two often hold the same log. It returns
    /// by the query's deadline.
    pub async fn ask<C: Consumer + Send + 'static>(&self, query: &Query, consumer: impl Fn() -> C) -> Answers<C> {
        let mut answers = Answers { found: None, empty: Vec::new(), failures: Vec::new() };
        let Ok(_place) = timeout_at(query.deadline, self.reads.acquire()).await else {
            answers.failures.push(anyhow!("The logs were not read, because too many others are being read"));
            return answers;
        };
        for (position, source) in self.sources().enumerate() {
            // A source that hangs leaves time for those after it.
            let left = query.deadline.saturating_duration_since(Instant::now());
            let patience = if position + 1 < self.sources.len() { left * 2 / 3 } else { left };
            let began = Instant::now();
            let mut answer = read(source, query, patience, consumer()).await;
            let is_empty =
                matches!(&answer, Ok((reading, read)) if read.lines() == 0 && reading.coverage.gaps.is_empty());
            if let Some(scope) = query.wider_scope.clone().filter(|_| is_empty && source.assumes_the_scope()) {
                let wider = Query { scope, ..query.clone() };
                answer = read(source, &wider, patience.saturating_sub(began.elapsed()), consumer()).await;
            }
            match answer {
                Ok((reading, consumer)) if consumer.lines() > 0 => {
                    answers.found = Some(Found { source: source.name(), reading, consumer });
                    break;
                }
                Ok((reading, _)) if reading.coverage.gaps.is_empty() => answers.empty.push((source.name(), reading)),
                Ok(_) => {
                    answers.failures.push(anyhow!("The read from {} was cut short before any line", source.name()));
                }
                Err(error) => {
                    answers.failures.push(error.context(format!("Logs from {} could not be read", source.name())));
                }
            }
        }
        answers
    }
}

async fn read<C: Consumer + Send + 'static>(
    source: &dyn LogSource,
    query: &Query,
    patience: Duration,
    consumer: C,
) -> Result<(Reading, C)> {
    let started = Instant::now();
    let query = Query { deadline: started + patience * 4 / 5, ..query.clone() };
    let reading = Sink::filling(consumer, query.now, |sink| async move { source.read(&query, &sink).await });
    let too_slow = |_| anyhow!("it did not answer within {:.1} seconds", patience.as_secs_f64());
    timeout_at(started + patience, reading).await.map_err(too_slow)?
}
