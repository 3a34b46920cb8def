//! The only place that reads the time.

use std::{
    sync::{
        Arc, OnceLock,
        atomic::{AtomicI64, Ordering::Relaxed},
    },
    time::Duration,
};

use authority::Timestamp;

/// The system's time plus a skew that all clones share. Tests move it to reach a deadline, and the
/// demo moves it to write its history.
#[derive(Clone, Debug, Default)]
pub struct Clock {
    skew_millis: Arc<AtomicI64>,
    stopped_at: Arc<OnceLock<Timestamp>>,
}

impl Clock {
    #[expect(clippy::disallowed_methods, reason = "everything else asks this clock")]
    pub fn now(&self) -> Timestamp {
        let running = Timestamp::from_millis(jiff::Timestamp::now().as_millisecond() + self.skew_millis.load(Relaxed));
        self.stopped_at.get().copied().unwrap_or(running)
    }

    /// Stops it for good. A captured drill shows one moment, however long a model takes over it.
    pub fn stop_at(&self, time: Timestamp) {
        self.stopped_at.get_or_init(|| time);
    }

    pub fn set(&self, time: Timestamp) {
        self.skew_millis.fetch_add(time.millis() - self.now().millis(), Relaxed);
    }

    pub fn advance(&self, by: Duration) {
        self.set(self.now() + by);
    }

    pub fn reset(&self) {
        self.skew_millis.store(0, Relaxed);
    }
}

pub fn parse_date(text: &str) -> crate::Result<jiff::civil::Date> {
    let date = text.trim().parse().ok().filter(|date: &jiff::civil::Date| (2000..3000).contains(&date.year()));
    date.ok_or_else(|| crate::Code::Invalid.because("Write a date as 2026-03-02."))
}

/// Reads the end of a period. A date stands for the whole of that day.
pub fn parse_end(text: &str) -> crate::Result<Timestamp> {
    Ok(parse(text)? + Duration::from_secs(if text.contains(':') { 0 } else { 86_400 }))
}

/// Reads an RFC 3339 time, or a date as its start in UTC.
pub fn parse(text: &str) -> crate::Result<Timestamp> {
    let text = text.trim();
    let time = text.parse::<jiff::Timestamp>().or_else(|_| format!("{text}T00:00Z").parse());
    time.map(Timestamp::from)
        .map_err(|_| crate::Code::Invalid.because("Write a time as 2026-03-02 or 2026-03-02T10:00:00Z."))
}
