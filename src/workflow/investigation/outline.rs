//! Says in a few lines what the series of a query did, and when.

use std::{ops::RangeInclusive, time::Duration};

use authority::{
    Timestamp,
    incident::verdict::{MAX_SERIES, Samples, number},
};
use diagnosis::metrics::{Course, course};

use crate::{
    integrations::evidence::prometheus::Range,
    model::{alert::Labels, text},
    redaction::Redactor,
};

const DAY_IN_SECONDS: i64 = 86_400;
const MOST_OF_LABELS: usize = 140;

pub struct Outline {
    /// One for each of `series`, after any that say what was left out of them.
    pub lines: Vec<String>,
    pub series: Vec<Samples>,
}

impl Outline {
    /// `None` if no series holds a number. `since` is when the data is expected to begin, and `window` is how far back
    /// the query reads at each step.
    pub fn of(
        series: impl IntoIterator<Item = (Labels, Samples)>,
        range: Range,
        since: Timestamp,
        window: Duration,
        redactor: &Redactor,
    ) -> Option<Self> {
        let mut found = most_moved_first(series);
        let mut lines = Vec::new();
        if found.len() > MAX_SERIES {
            lines.push(format!("These are the {MAX_SERIES} of {} series that moved most.", found.len()));
            found.truncate(MAX_SERIES);
        }
        let (labels, series): (Vec<_>, Vec<_>) = found.into_iter().unzip();
        let mut labels: Vec<_> = labels.iter().map(|labels| redactor.clean_labels(labels)).collect();
        if labels.len() > 1 {
            let shared = take_shared(&mut labels);
            lines.extend((!shared.0.is_empty()).then(|| format!("All have {}.", in_brief(&shared))));
        }
        let span = since.seconds()..=range.end().seconds();
        lines.extend(
            labels.iter().zip(&series).filter_map(|(labels, samples)| line(labels, samples, range, &span, window)),
        );
        (!series.is_empty()).then_some(Self { lines, series })
    }
}

/// Removes the labels that all have alike, and gives them.
pub fn take_shared(all: &mut [Labels]) -> Labels {
    let mut shared = all.first().cloned().unwrap_or_default();
    shared.0.retain(|name, value| all.iter().all(|labels| labels.0.get(name) == Some(value)));
    all.iter_mut().for_each(|labels| labels.0.retain(|name, _| !shared.0.contains_key(name)));
    shared
}

fn in_brief(labels: &Labels) -> String {
    let pair =
        |(name, value): (&String, &String)| if name == "__name__" { value.clone() } else { format!("{name}={value}") };
    text::clip(&text::one_line(&text::list(labels.0.iter().map(pair))), MOST_OF_LABELS)
}

fn line(
    labels: &Labels,
    samples: &Samples,
    range: Range,
    span: &RangeInclusive<i64>,
    window: Duration,
) -> Option<String> {
    let points = range.points(samples);
    let course = course(&points, span.clone(), range.step_seconds.into())?;
    let last = text::number(points.last()?.value);
    // Within a day the date is clear from the heading.
    let time = |at: i64| match Timestamp::from_seconds(at) {
        moment if span.end() - span.start() < DAY_IN_SECONDS => moment.utc().strftime("%H:%M:%S").to_string(),
        moment => moment.to_string(),
    };
    let subject = if labels.0.is_empty() { String::new() } else { format!("{}: ", in_brief(labels)) };
    // The rate of a series that is younger than the query's window is too low, and climbs until it is not.
    let first = points.first()?.at;
    let is_young = first > range.start.seconds() + i64::from(range.step_seconds);
    let rose_while_filling = stepped_up_at(&course).is_some_and(|at| at.abs_diff(first) <= window.as_secs());
    let doubt = if is_young && rose_while_filling { " (perhaps only as the query's window filled)" } else { "" };
    Some(format!("{subject}{}{doubt}; last {last}", words(&course, &time)))
}

fn stepped_up_at(course: &Course) -> Option<i64> {
    match course {
        Course::Stepped { from, to, at } => (to > from).then_some(*at),
        Course::Began { then, .. } => stepped_up_at(then),
        Course::Steady { .. } | Course::Ramped { .. } | Course::Spiked { .. } | Course::Ended { .. } => None,
    }
}

fn words(course: &Course, time: &impl Fn(i64) -> String) -> String {
    let number = text::number;
    match *course {
        Course::Steady { level, low, high } if number(low) == number(high) => format!("steady at {}", number(level)),
        Course::Steady { level, low, high } => {
            format!("no lasting change, about {} ({} to {})", number(level), number(low), number(high))
        }
        Course::Stepped { from, to, at } => format!("{} at {}", moved(from, to), time(at)),
        Course::Ramped { from, to, since } => format!("{}, steadily since {}", moved(from, to), time(since)),
        Course::Spiked { from, to, at, back_at } => {
            format!("{} at {}, then {} at {}", moved(from, to), time(at), moved(to, from), time(back_at))
        }
        Course::Began { at, ref then } => format!("began at {}, then {}", time(at), words(then, time)),
        Course::Ended { at, ref until_then } => format!("{}, and ended at {}", words(until_then, time), time(at)),
    }
}

/// `rose from 0.02 to 1.3`
pub fn moved(from: f64, to: f64) -> String {
    format!("{} from {} to {}", if to > from { "rose" } else { "fell" }, text::number(from), text::number(to))
}

/// The series that hold any number. One ranks high if it went from one level to another rather than jittering, and if
/// that step is large beside its own level and not negligible beside the others' steps. A gap counts as zero, so a
/// series that ends or begins has moved, unless all have that gap: then it is the source that had no data.
fn most_moved_first(series: impl IntoIterator<Item = (Labels, Samples)>) -> Vec<(Labels, Samples)> {
    struct Movement {
        span: f64,
        travel: f64,
        level: f64,
    }
    let series: Vec<_> = series.into_iter().collect();
    let steps = series.iter().map(|(_, samples)| samples.len()).max().unwrap_or(0);
    let value = |samples: &Samples, step: usize| number(samples.get(step)?.as_deref()?);
    let measured_steps: Vec<_> =
        (0..steps).filter(|&step| series.iter().any(|(_, samples)| value(samples, step).is_some())).collect();
    let measure = |samples: &Samples| {
        let known: Vec<_> = measured_steps.iter().map(|&step| value(samples, step)).collect();
        let level = known.iter().flatten().map(|value| value.abs()).reduce(f64::min)?;
        let values: Vec<_> = known.iter().map(|value| value.unwrap_or(0.0)).collect();
        let span = values.iter().copied().reduce(f64::max)? - values.iter().copied().reduce(f64::min)?;
        Some(Movement { span, level, travel: values.windows(2).map(|pair| (pair[1] - pair[0]).abs()).sum() })
    };
    let mut measured: Vec<_> = series.into_iter().filter_map(|one| Some((measure(&one.1)?, one))).collect();
    let widest = measured.iter().map(|(movement, _)| movement.span).fold(0.0, f64::max);
    let score = |&Movement { span, travel, level }: &Movement| {
        if span > 0.0 { span / travel * span / (span + level + widest / 10.0) } else { 0.0 }
    };
    measured.sort_by(|(a, _), (b, _)| score(b).total_cmp(&score(a)));
    measured.into_iter().map(|(_, one)| one).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rise_is_doubted_only_in_the_first_window_of_a_young_series() {
        let range = Range::between(Timestamp::from_seconds(0), Timestamp::from_seconds(390), 10);
        let is_doubted = |missing: usize, low: usize, window: u64| {
            let sample = |step: usize| (step >= missing).then(|| if step < missing + low { "1" } else { "3" }.into());
            let samples = (0..40).map(sample).collect();
            let line = line(&Labels::default(), &samples, range, &(0..=390), Duration::from_secs(window)).unwrap();
            assert!(line.contains("rose from 1 to 3"), "{line}");
            line.contains("window filled")
        };
        assert!(is_doubted(10, 4, 60));
        assert_eq!([is_doubted(0, 4, 60), is_doubted(10, 9, 60), is_doubted(10, 4, 0)], [false; 3]);
    }

    #[test]
    fn a_gap_in_every_series_is_no_movement() {
        let one = |name: &str, last: &str| {
            let samples = [None, None, Some("9"), Some("9"), Some(last)].map(|sample| sample.map(str::to_owned));
            (Labels([("pod".to_owned(), name.to_owned())].into()), samples.to_vec())
        };
        let ranked = most_moved_first([one("steady", "9"), one("dropped", "1")]);
        assert_eq!(ranked[0].0.0["pod"], "dropped");
    }
}
