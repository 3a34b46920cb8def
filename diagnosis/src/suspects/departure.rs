//! Measures how far one series left its usual level, and how unusual that is for it.
//!
//! Distances are logarithms of ratios, so that a doubling is the same size in any unit and long tails are tamed.

use std::f64::consts::LN_2;

use super::{grain::Grain, names::is_resource};
use crate::metrics::Point;

/// A level must hold for this many points. One or two may be a pause for garbage collection or a slow scrape.
pub const SHORT_RUN: usize = 3;
/// Over this many points, jitter averages out enough to show a smaller move.
const LONG_RUN: usize = 9;
/// Below this share of the larger of two levels, the scale turns linear, so that zero is a finite distance away.
const KNEE: f64 = 0.05;
/// The same, as a share of the ceiling, for a ratio of successes: fewer failures than this are next to none.
const KNEE_OF_FAILURES: f64 = 0.002;
/// No series is taken to be steadier than this, so that a constant one does not stand out for moving a hair.
const LEAST_SPREAD: f64 = 0.03;
/// This, divided by the number of points before, is added to the least spread. A few points can agree by chance.
const DOUBT: f64 = 0.5;
/// A level is familiar when the series spent this share of the time before at or beyond it.
const FAMILIAR_SHARE: f64 = 0.2;
/// This many points never make a level familiar, because they may be an earlier fault.
const EARLIER_FAULT_POINTS: usize = 8;
/// Turns a median absolute deviation into the standard deviation of a normal distribution.
const MAD_TO_SIGMA: f64 = 1.4826;
/// A steady series often moves by a third for no reason that matters, and a noisy one seldom holds ten times its level
/// by chance. So spreads are multiplied by this power of the number of doublings: by 0.8 and 1.35 for those two.
const SIZE_POWER: f64 = 0.25;
/// A departure began when the series passed this many spreads, or half of the whole distance if that is less.
const ONSET_SPREADS: f64 = 3.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Rose,
    Fell,
    /// It usually sits at 1 or at 100, as a ratio of successes or `up` does, and fell from there.
    Failed,
}

#[derive(Clone, Copy, Debug)]
pub struct Departure {
    pub direction: Direction,
    pub from: f64,
    pub to: f64,
    pub at: i64,
    pub is_over: bool,
    /// About the logarithm of the ratio of the two levels, and never above 3.7.
    pub distance: f64,
    /// The distance in units of the series' usual spread, weighed by its size.
    pub spreads: f64,
    /// Whether it hardly changed from one point to the next before, as an amount in store does and traffic does not.
    pub was_smooth: bool,
}

/// The most unusual departure in `during`, however slight. `points_during` is how many points a full series has there.
pub fn find(metric: &str, before: &[Point], during: &[Point], points_during: usize) -> Option<Departure> {
    // With no time before, the start of a long enough span is the best baseline that there is.
    let (before, during) = match before.len() {
        0 | 1 if during.len() >= 2 * SHORT_RUN => during.split_at(during.len() / 3),
        0 | 1 => return None,
        _ => (before, during),
    };
    if during.is_empty() || (during.len() == 1 && points_during > 1) {
        return None;
    }
    let grain = Grain::of(metric, before, during);
    let usual = median(values(before));
    let comparison = Comparison {
        before,
        during,
        usual,
        is_brief: points_during < LONG_RUN,
        is_resource: is_resource(metric),
        grain,
    };
    let departures = match comparison.ceiling() {
        Some(ceiling) => [comparison.towards(Direction::Failed, ceiling), None],
        None => [Direction::Rose, Direction::Fell].map(|direction| comparison.towards(direction, 0.0)),
    };
    departures.into_iter().flatten().max_by(|a, b| a.spreads.total_cmp(&b.spreads))
}

struct Comparison<'a> {
    before: &'a [Point],
    during: &'a [Point],
    usual: f64,
    /// Whether the span has so few points that a fault may not fill three of them.
    is_brief: bool,
    is_resource: bool,
    grain: Grain,
}

impl Comparison<'_> {
    fn ceiling(&self) -> Option<f64> {
        [1.0, 100.0].into_iter().find(|&ceiling| {
            self.usual >= 0.95 * ceiling
                && values(self.before).any(|value| value == ceiling)
                && values(self.before).chain(values(self.during)).all(|value| value <= ceiling)
        })
    }

    /// Ratios are taken from `origin`. From a ceiling of 100, a fall from 99.9 to 99 is ten times the failures.
    fn towards(&self, direction: Direction, origin: f64) -> Option<Departure> {
        let sign = if direction == Direction::Rose { 1.0 } else { -1.0 };
        let short = SHORT_RUN.min(self.during.len());
        let furthest = self.during.windows(short).map(|run| sign * median(values(run))).reduce(f64::max)? * sign;
        if sign * furthest <= sign * self.usual {
            return None;
        }
        let larger = (furthest - origin).abs().max((self.usual - origin).abs());
        // A series that usually wanders by as much as its level is never far from zero.
        let wander = median(values(self.before).map(|value| (value - self.usual).abs()));
        let knee = (KNEE * larger).max(KNEE_OF_FAILURES * origin).max(wander).max(self.grain.unit());
        let scaled = |value: f64| sign * ((value - origin) / knee).asinh();
        let zero = scaled(self.usual);
        let distances = |points| values(points).map(|value| scaled(value) - zero).collect::<Vec<_>>();
        let (before, during) = (distances(self.before), distances(self.during));

        let noise = Noise::of(&before, &during);
        let runs = |length: usize| (length..=during.len()).map(move |end| end - length..end);
        let rated = runs(short).chain(runs(LONG_RUN)).filter_map(|run| {
            let held = self.held(&during[run.clone()]);
            let spreads = self.weight(held, direction) * held / noise.spread(run.len());
            let most = self.grain.most_spreads(self.usual, &self.during[run.clone()]);
            spreads.is_finite().then_some((run, spreads.min(most)))
        });
        let (run, spreads) = rated.max_by(|a, b| a.1.total_cmp(&b.1))?;

        let distance = median(during[run.clone()].iter().copied());
        // A count that is off by one has not begun to move.
        let past_one = scaled(self.usual + sign * 1.5 * self.grain.unit()) - zero;
        let threshold = (ONSET_SPREADS * noise.spread(short)).max(past_one).min(distance / 2.0);
        let is_away = |distance: &f64| *distance >= threshold;
        // The departure reaches back to the last two usual points in a row.
        let lull = during[..run.start].windows(2).rposition(|pair| !pair.iter().any(is_away)).unwrap_or(0);
        let onset = lull + during[lull..].iter().position(is_away)?;
        Some(Departure {
            direction,
            from: self.usual,
            to: median(values(&self.during[run])),
            at: self.during[onset].at,
            is_over: !during[during.len() - short..].iter().any(is_away),
            distance,
            spreads,
            was_smooth: noise.jitter < LEAST_SPREAD / 2.0,
        })
    }

    /// What a move counts for by its size. A resource runs out, so a small rise in its use is not discounted.
    fn weight(&self, distance: f64, direction: Direction) -> f64 {
        let weight = (distance.max(0.0) / LN_2).powf(SIZE_POWER);
        if self.is_resource && direction == Direction::Rose { weight.max(1.0) } else { weight }
    }

    /// The distance that a run of points held. No point counts for more than the run's median, so a spike adds nothing.
    /// Where there are many short runs to choose from, two of three points agree by chance, so all three must.
    fn held(&self, run: &[f64]) -> f64 {
        if run.len() < SHORT_RUN && !self.is_brief {
            0.0
        } else if run.len() == SHORT_RUN && !self.is_brief {
            run.iter().copied().fold(f64::INFINITY, f64::min)
        } else {
            let cap = if let [a, b] = run { a.min(*b) } else { median(run.iter().copied()) };
            run.iter().map(|distance| distance.min(cap).max(0.0)).sum::<f64>() / run.len() as f64
        }
    }
}

/// How much a series usually varies. An earlier fault in the time before raises neither part by much.
struct Noise {
    /// The standard deviation that its changes from point to point imply. This sees rare bursts, which a median misses.
    jitter: f64,
    /// How far it usually is from its median. This sees slow waves, which jitter misses.
    width: f64,
    least: f64,
}

impl Noise {
    fn of(before: &[f64], during: &[f64]) -> Self {
        // One or two changes say too little about jitter, so those during the fault are counted with them.
        let borrowed = if before.len() <= SHORT_RUN { during } else { &[] };
        let changes = || before.array_windows().chain(borrowed.array_windows()).map(|[a, b]| (b - a).powi(2));
        let jitter = (changes().sum::<f64>() / changes().count() as f64 / 2.0).sqrt();

        let mut furthest_first = before.to_vec();
        furthest_first.sort_unstable_by(|a, b| b.total_cmp(a));
        let unfamiliar = EARLIER_FAULT_POINTS.max((FAMILIAR_SHARE * before.len() as f64) as usize);
        let familiar = furthest_first.get(unfamiliar).copied().unwrap_or(0.0);
        let width = familiar.max(MAD_TO_SIGMA * median(before.iter().map(|distance| distance.abs())));
        Self { jitter, width, least: LEAST_SPREAD + DOUBT / before.len() as f64 }
    }

    /// The spread of the level of a run of points. Jitter averages out over a long run, and a slow wave does not.
    fn spread(&self, length: usize) -> f64 {
        let waves = (self.width.powi(2) - self.jitter.powi(2)).max(0.0);
        let jitter = self.jitter.powi(2) * SHORT_RUN as f64 / length.max(SHORT_RUN) as f64;
        (waves + jitter).sqrt().max(self.least)
    }
}

pub fn values(points: &[Point]) -> impl Iterator<Item = f64> {
    points.iter().map(|point| point.value)
}

/// There must be at least one value.
pub fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values: Vec<_> = values.collect();
    values.sort_unstable_by(f64::total_cmp);
    values[(values.len() - 1) / 2].midpoint(values[values.len() / 2])
}
