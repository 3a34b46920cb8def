//! Says what one series did over a span, by fitting a step, a ramp and a spike and keeping the one that fits best.

use std::ops::{Range, RangeInclusive};

use super::{Point, measured, seconds};

/// A series has begun or ended when it lacks more than this many steps at that end. One may be a late scrape.
const MISSING_STEPS: f64 = 2.0;
/// A move must be this many times the scatter that is left around the fitted shape.
const SCATTERS: f64 = 3.0;
/// A spike can be fitted to any one point, and the largest of a few hundred is often three scatters out by chance.
const SCATTERS_FOR_A_SPIKE: f64 = 5.0;
/// A smaller move than this share of the level is not worth a reader's attention, however clean it is.
const LEAST_SHARE: f64 = 0.01;
/// With fewer points than this, some shape always fits.
const FEWEST_POINTS: usize = 5;

#[derive(Clone, Debug, PartialEq)]
pub enum Course {
    /// It stayed between `low` and `high`, with no step, ramp or spike. `level` is its mean.
    Steady {
        level: f64,
        low: f64,
        high: f64,
    },
    Stepped {
        from: f64,
        to: f64,
        at: i64,
    },
    /// It left `from` at `since`, and had reached `to` at its last point.
    Ramped {
        from: f64,
        to: f64,
        since: i64,
    },
    /// It left `from` at `at`, went as far as `to`, which may be lower, and was back at `back_at`.
    Spiked {
        from: f64,
        to: f64,
        at: i64,
        back_at: i64,
    },
    /// Its first point is well after the start of the span. `then` is never `Began` or `Ended`.
    Began {
        at: i64,
        then: Box<Course>,
    },
    /// Its last point is well before the end of the span. `until_then` may be `Began`.
    Ended {
        at: i64,
        until_then: Box<Course>,
    },
}

/// What `points`, sampled every `step_seconds`, did over `span`. There is no answer when none of them holds a number.
pub fn course(points: &[Point], span: RangeInclusive<i64>, step_seconds: i64) -> Option<Course> {
    let mut points = measured(points);
    points.retain(|point| span.contains(&point.at));
    let (first, last) = (points.first()?.at, points.last()?.at);

    // A series with gaps, such as the latency of a rare request, has not ended because it is in one of them.
    let longest_gap = points.array_windows().map(|[earlier, later]| seconds(earlier.at, later.at)).fold(0.0, f64::max);
    let patience = MISSING_STEPS * longest_gap.max(step_seconds as f64);
    let mut course = Fitter::new(&points).course();
    if seconds(*span.start(), first) > patience {
        course = Course::Began { at: first, then: Box::new(course) };
    }
    if seconds(last, *span.end()) > patience {
        course = Course::Ended { at: last, until_then: Box::new(course) };
    }
    Some(course)
}

fn share(from: f64, to: f64) -> f64 {
    if from == to { 0.0 } else { ((to - from).abs() / from.abs().max(to.abs())).min(1.0) }
}

/// One shape, fitted by least squares.
struct Fit {
    course: Course,
    /// How much of the sum of squares the shape accounts for.
    explained: f64,
    from: f64,
    to: f64,
    scatters_needed: f64,
}

/// Fits each shape in time proportional to the number of points, of which there is at least one.
struct Fitter<'a> {
    points: &'a [Point],
    mean: f64,
    /// `sums[n]` is the sum of the first `n` values' distances above the mean.
    sums: Vec<f64>,
}

impl<'a> Fitter<'a> {
    fn new(points: &'a [Point]) -> Self {
        let mean = points.iter().map(|point| point.value).sum::<f64>() / points.len() as f64;
        let mut sums = vec![0.0];
        for (index, point) in points.iter().enumerate() {
            sums.push(sums[index] + point.value - mean);
        }
        Self { points, mean, sums }
    }

    fn course(&self) -> Course {
        let squares: f64 = self.points.iter().map(|point| (point.value - self.mean).powi(2)).sum();
        let stands_out = |fit: &Fit| {
            let scatter = ((squares - fit.explained).max(0.0) / (self.points.len() - 3) as f64).sqrt();
            (fit.to - fit.from).abs() > fit.scatters_needed * scatter && share(fit.from, fit.to) >= LEAST_SHARE
        };
        let fits = (self.points.len() >= FEWEST_POINTS).then(|| [self.spike(), self.ramp(), self.step()]);
        let best =
            fits.into_iter().flatten().flatten().filter(stands_out).max_by(|a, b| a.explained.total_cmp(&b.explained));
        best.map(|fit| fit.course).unwrap_or_else(|| {
            let (low, high) = self.extremes();
            Course::Steady { level: self.mean.max(low).min(high), low, high }
        })
    }

    /// The lowest value and the highest.
    fn extremes(&self) -> (f64, f64) {
        let values = || self.points.iter().map(|point| point.value);
        (values().fold(f64::MAX, f64::min), values().fold(f64::MIN, f64::max))
    }

    fn step(&self) -> Option<Fit> {
        let end = self.points.len();
        let run = self.best_run((1..end).map(|start| start..end))?;
        let (from, to) = self.levels(&run);
        let course = Course::Stepped { from, to, at: self.points[run.start].at };
        // A step that is one point long is as easy to fit by chance as a spike.
        let scatters_needed = if run.start == 1 || run.len() == 1 { SCATTERS_FOR_A_SPIKE } else { SCATTERS };
        Some(Fit { course, explained: self.explained_by(&run), from, to, scatters_needed })
    }

    /// Finds the best single point, then the best end for a run that begins there, then the best start for that end.
    fn spike(&self) -> Option<Fit> {
        let last = self.points.len() - 1;
        let peak = self.best_run((1..last).map(|start| start..start + 1))?.start;
        let end = self.best_run((peak + 1..=last).map(|end| peak..end))?.end;
        let run = self.best_run((1..=peak).map(|start| start..end))?;
        let (from, to) = self.levels(&run);
        let is_back = (self.points[last].value - from).abs() < (self.points[last].value - to).abs();
        let was_level = (self.points[0].value - from).abs() < (self.points[0].value - to).abs();
        let course = Course::Spiked {
            from,
            to: self.points[peak].value,
            at: self.points[run.start].at,
            back_at: self.points[end].at,
        };
        let explained = self.explained_by(&run);
        (was_level && is_back).then_some(Fit { course, explained, from, to, scatters_needed: SCATTERS_FOR_A_SPIKE })
    }

    /// Regresses the values on the number of steps since a knee, for each knee with at least three points after it.
    fn ramp(&self) -> Option<Fit> {
        let count = self.points.len();
        let mut covariance = 0.0;
        let knees = (0..count - 1).rev().map(|knee| {
            covariance += self.sums[count] - self.sums[knee + 1];
            let steps = (count - 1 - knee) as f64;
            let mean_steps = steps * (steps + 1.0) / 2.0 / count as f64;
            let variance = steps * (steps + 1.0) * (2.0 * steps + 1.0) / 6.0 - count as f64 * mean_steps.powi(2);
            let slope = covariance / variance;
            let from = self.mean - slope * mean_steps;
            (slope * covariance, knee, from, from + slope * steps)
        });
        let (explained, knee, from, to) = knees.skip(2).max_by(|a, b| a.0.total_cmp(&b.0))?;

        // The fitted line may start outside what was seen, such as below zero for a counter that curves upwards.
        let (low, high) = self.extremes();
        let level = from.clamp(low, high);
        // It may also start before the series moved, to reach a noisy jump.
        let has_not_moved = |point: &&Point| (point.value - level) * (to - from) <= 0.0;
        let since =
            self.points[knee + 1..count - 1].iter().take_while(has_not_moved).last().unwrap_or(&self.points[knee]).at;
        let course = Course::Ramped { from: level, to: self.points[count - 1].value, since };
        Some(Fit { course, explained, from, to, scatters_needed: SCATTERS })
    }

    fn best_run(&self, runs: impl Iterator<Item = Range<usize>>) -> Option<Range<usize>> {
        runs.max_by(|a, b| self.explained_by(a).total_cmp(&self.explained_by(b)))
    }

    /// The mean outside a run of points, and the mean inside it.
    fn levels(&self, run: &Range<usize>) -> (f64, f64) {
        let mean = |parts: &[&[Point]]| {
            let values = || parts.iter().copied().flatten().map(|point| point.value);
            values().sum::<f64>() / values().count() as f64
        };
        (mean(&[&self.points[..run.start], &self.points[run.end..]]), mean(&[&self.points[run.clone()]]))
    }

    /// How much of the sum of squares is accounted for by giving a run of points a level of its own.
    fn explained_by(&self, run: &Range<usize>) -> f64 {
        let inside = run.len() as f64;
        (self.sums[run.end] - self.sums[run.start]).powi(2) / (inside * (1.0 - inside / self.points.len() as f64))
    }
}
