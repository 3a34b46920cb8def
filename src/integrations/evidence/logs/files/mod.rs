//! Logs in files on this machine.

mod names;
mod segments;

use std::{
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;
use authority::Timestamp;
use diagnosis::patterns::{Calendar, Consumer};
use tokio::sync::Semaphore;

use self::segments::Layout;
use super::{LogSource, Query, READS_AT_ONCE, Reading, Sink};
use crate::{
    model::{alert::Labels, text},
    settings::{logs, logs::Part},
};

/// How much one query reads, after unpacking.
const MAX_BYTES: u64 = 2 << 30;

pub struct Files {
    settings: logs::Files,
    /// A thread that hangs on a dead network drive cannot be ended, so it keeps its place after its caller has left.
    threads: Arc<Semaphore>,
}

impl Files {
    pub fn new(settings: &logs::Files) -> Self {
        Self { settings: settings.clone(), threads: Arc::new(Semaphore::new(2 * READS_AT_ONCE)) }
    }
}

#[async_trait]
impl LogSource for Files {
    fn name(&self) -> &'static str {
        "files"
    }

    async fn read(&self, query: &Query, sink: &Sink) -> Result<Reading> {
        let path = match names::path(&self.settings.path, &query.service, &query.scope) {
            Ok(path) => path,
            Err(reason) => return Ok(Reading { remarks: vec![reason], ..Reading::default() }),
        };
        let offset = self.settings.time_zone.as_ref().map_or(0, |zone| zone.0.to_offset(query.now.utc()).seconds());
        let calendar = Calendar { now: query.now.millis(), offset: i64::from(offset) * 1_000 };
        let is_numbered = names::may_be_numbered(&self.settings.path);
        let thread = self.threads.clone().acquire_owned().await?;
        let query = query.clone();
        sink.blocking(move |consumer| {
            let _thread = thread;
            let mut reading = Reading::default();
            let files = names::with_rotated(&path, is_numbered, query.window.start, &mut reading.remarks)?;
            read(&files, &query, calendar, consumer, Reading { place: path, ..reading })
        })
        .await?
    }

    async fn probe(&self) -> Result<()> {
        let Some(Part::Text(opening)) = self.settings.path.parts().next() else { return Ok(()) };
        let fixed = opening.split('*').next().unwrap_or_default();
        let folder = Path::new(fixed.rfind('/').map_or(".", |end| &fixed[..=end]));
        let mut entries = fs::read_dir(folder).with_context(|| format!("cannot list {}", folder.display()))?;
        ensure!(entries.next().is_some(), "{} is empty", folder.display());
        Ok(())
    }

    fn lacks(&self, service: &str) -> bool {
        let template = &self.settings.path;
        let Ok(path) = names::path(template, service, &Labels::default()) else { return false };
        let files =
            names::with_rotated(&path, names::may_be_numbered(template), Timestamp::from_millis(0), &mut Vec::new());
        files.is_ok_and(|files| files.is_empty())
    }
}

/// Reads the parts of the files that matter most first, so that a cut loses the least.
fn read(
    files: &[PathBuf],
    query: &Query,
    calendar: Calendar,
    consumer: &mut dyn Consumer,
    mut reading: Reading,
) -> Result<Reading> {
    let layout = |path: &PathBuf| Layout::of(path, query, calendar).with_context(|| path.display().to_string());
    let layouts = files.iter().map(layout).collect::<Result<Vec<_>>>()?;
    reading.coverage.reaches_back = layouts.iter().any(|layout| layout.reaches_back);
    reading.remarks.extend(layouts.iter().filter_map(|layout| layout.remark.clone()));

    let mut segments: Vec<_> = layouts.iter().flat_map(|layout| &layout.segments).collect();
    segments.sort_by_key(|segment| segment.distance(query));
    let mut bytes_left = MAX_BYTES;
    for segment in segments {
        reading.coverage.gaps.extend(segment.read(query, calendar, &mut bytes_left, consumer, &mut reading.remarks));
    }

    let newest = layouts.iter().filter_map(|layout| layout.newest).max().map(Timestamp::from_millis);
    let advice = "If its times are local, logs.files.time_zone must say so.";
    match newest {
        Some(newest) if newest > query.window.end.plus_seconds(600) => {
            let ahead = text::span(newest.since(query.now));
            reading.remarks.push(format!("Lines dated up to {ahead} from now were left out. {advice}"));
        }
        Some(newest) if newest < query.window.start => {
            reading.remarks.push(format!("Its last line is dated {newest}. {advice}"));
        }
        None if files.is_empty() => reading.remarks.push("There is no such file.".into()),
        _ => {}
    }
    Ok(reading)
}
