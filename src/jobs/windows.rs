//! Finds the window that judges an attempt, where its rules allow more than one.

use std::{ops::RangeInclusive, time::Duration};

use authority::{
    Attempt, Timestamp, Verdict,
    incident::verdict::{AlertSummary, Observation, Reading},
};

use super::{
    credit,
    readings::{self, Measured},
};
use crate::{
    Result,
    model::random,
    store::incident::incidents::IncidentRecord,
    workflow::{
        Texts, Workflow,
        incident::{History, LockedIncident, subject},
    },
};

const SHORTEST_PAUSE: Duration = Duration::from_secs(2);

/// The windows of one attempt. Their starts are one step apart.
pub struct Windows<'a> {
    workflow: &'a Workflow,
    attempt: &'a Attempt,
    /// As they stood when this was made.
    pub alerts: AlertSummary,
    began_at: Option<Timestamp>,
}

pub struct Window {
    pub start: Timestamp,
    pub readings: Vec<Reading>,
    /// When the action ran, if the service had begun to recover by then.
    head_start: Option<Timestamp>,
}

/// When a window may start.
type Starts = RangeInclusive<Timestamp>;

pub enum Found {
    /// The first window of the unbroken run that passes now.
    Passing(Window),
    /// The last window of the range, which does not pass.
    Last(Window),
    /// There is nothing to say before this time.
    NotBefore(Timestamp),
}

impl<'a> Windows<'a> {
    /// Also gives the texts of the incident's ledger.
    pub async fn load(workflow: &'a Workflow, record: &IncidentRecord, attempt: &'a Attempt) -> Result<(Self, Texts)> {
        let db = workflow.database.connect().await?;
        let history = History::of(&db, record).await?;
        let (alerts, _) = subject::alerts(workflow, &db, record, attempt, &history.texts).await?;
        let past = history.attempts().into_iter().find(|past| past.digest() == attempt.digest);
        let began_at = past.and_then(|past| past.began_at());
        Ok((Self { workflow, attempt, alerts, began_at }, history.texts))
    }

    /// It goes by the newest window, so that a lull which has ended since cannot pass for a recovery.
    pub async fn search(&self, starts: &Starts, texts: &mut Texts) -> anyhow::Result<Found> {
        let now = self.workflow.clock.now();
        let newest_start = (now - self.length()).min(*starts.end());
        if newest_start < *starts.start() {
            return Ok(Found::NotBefore(*starts.start() + self.length()));
        }
        let mut place = self.steps_in(newest_start.since(*starts.start()));
        if self.start_of(starts, place) > newest_start {
            place -= 1;
        }
        let newest = loop {
            match self.read(self.start_of(starts, place), texts).await? {
                Ok(window) => break window,
                Err(ready_at) if place == 0 => return Ok(Found::NotBefore(ready_at)),
                Err(ready_at) => place = place.saturating_sub(self.steps_in(ready_at.since(now)).max(1)),
            }
        };
        if self.passes(&newest) {
            let first = self.first_of_run(starts, place, newest, texts).await?;
            Ok(Found::Passing(Window { head_start: self.head_start(texts).await?, ..first }))
        } else if newest.start == *starts.end() {
            Ok(Found::Last(newest))
        } else {
            Ok(Found::NotBefore(now + pause(self.attempt)))
        }
    }

    /// Halves its way back from a window that passes.
    async fn first_of_run(
        &self,
        starts: &Starts,
        mut place: u32,
        mut first: Window,
        texts: &mut Texts,
    ) -> anyhow::Result<Window> {
        let mut earliest = 0;
        while earliest < place {
            let middle = earliest.midpoint(place);
            match self.read(self.start_of(starts, middle), texts).await? {
                Ok(window) if self.passes(&window) => (place, first) = (middle, window),
                Ok(_) | Err(_) => earliest = middle + 1,
            }
        }
        Ok(first)
    }

    async fn head_start(&self, texts: &Texts) -> anyhow::Result<Option<Timestamp>> {
        let Some(at) = self.began_at else { return Ok(None) };
        Ok(credit::was_recovering(self.workflow, self.attempt, &self.alerts, at, texts).await?.then_some(at))
    }

    /// Gives the window, or the time before which the source will not have it.
    async fn read(&self, start: Timestamp, texts: &mut Texts) -> anyhow::Result<Result<Window, Timestamp>> {
        Ok(match Box::pin(readings::measure(self.workflow, self.attempt, start, texts)).await? {
            Measured::Readings(readings) => Ok(Window { start, readings, head_start: None }),
            Measured::NotBefore(time) => Err(time),
        })
    }

    fn passes(&self, window: &Window) -> bool {
        self.attempt.judge(window.start, &window.readings, &self.alerts).verdict == Verdict::Recovered
    }

    fn start_of(&self, starts: &Starts, place: u32) -> Timestamp {
        starts.start().plus_seconds(place * self.attempt.plan.recovery().step_seconds).min(*starts.end())
    }

    /// Rounded up.
    fn steps_in(&self, span: Duration) -> u32 {
        span.as_millis().div_ceil(u128::from(self.attempt.plan.recovery().step_seconds) * 1_000) as u32
    }

    fn length(&self) -> Duration {
        Duration::from_secs(self.attempt.plan.recovery().window_seconds.into())
    }
}

impl Window {
    /// With the verdict that follows from the alerts as they stand now.
    pub async fn observation(
        self,
        locked: &LockedIncident<'_>,
        attempt: &Attempt,
        texts: &mut Texts,
    ) -> Result<Observation> {
        let LockedIncident { workflow, tx, record, now } = locked;
        let (alerts, other_alerts) = subject::alerts(workflow, tx, record, attempt, texts).await?;
        let end = self.start.plus_seconds(attempt.plan.recovery().window_seconds);
        let rivals = credit::rivals(workflow, tx, record, attempt, end, texts).await?;
        let head_start = self.head_start.map(|at| credit::head_start(record, at, texts));
        Ok(Observation {
            id: random::id(),
            attempt: attempt.digest,
            window_start: self.start,
            verdict: attempt.judge(self.start, &self.readings, &alerts).verdict,
            assess_by: *now + workflow.settings.deadlines.assessment,
            readings: self.readings,
            alerts,
            other_alerts,
            shared_with: head_start.into_iter().chain(rivals).collect(),
        })
    }
}

/// How long to wait before there can be anything new to read.
pub fn pause(attempt: &Attempt) -> Duration {
    Duration::from_secs(attempt.plan.recovery().step_seconds.into()).max(SHORTEST_PAUSE)
}
