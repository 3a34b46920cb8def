//! A series that counts whole things cannot move by less than one, so being flat before says little about it. Among
//! thousands of series, some count always goes from 0 to 1 and stays there for a while.

use super::{
    departure::{median, values},
    names::{is_flag, is_rate},
};
use crate::metrics::{Point, seconds};

/// The standard deviation of rounding to a whole number, which is one over the root of twelve.
const ROUNDING: f64 = 0.29;

pub enum Grain {
    /// Any move may mean something.
    Fine,
    /// A gauge of whole things, such as open requests.
    Things,
    /// The rate of a counter of whole events.
    Events { step_seconds: f64, usual_per_step: f64 },
}

impl Grain {
    /// `before` has at least two points.
    pub fn of(metric: &str, before: &[Point], during: &[Point]) -> Self {
        let is_whole_times = |factor: f64| {
            values(before).chain(values(during)).all(|value| (value * factor - (value * factor).round()).abs() < 1e-6)
        };
        let step_seconds = before.array_windows().map(|[a, b]| seconds(a.at, b.at)).fold(f64::MAX, f64::min);
        if is_rate(metric) && is_whole_times(step_seconds) {
            // One event is added, since having seen none does not show that there are none.
            let events = values(before).sum::<f64>() * step_seconds + 1.0;
            Self::Events { step_seconds, usual_per_step: events / before.len() as f64 }
        } else if !is_flag(metric) && values(before).chain(values(during)).all(|value| value.fract() == 0.0) {
            Self::Things
        } else {
            Self::Fine
        }
    }

    /// The level below which ratios mean nothing.
    pub fn unit(&self) -> f64 {
        match self {
            Self::Things => 1.0,
            Self::Fine | Self::Events { .. } => 0.0,
        }
    }

    /// The most standard deviations that a run of points can be from `usual`, however steady the series has been.
    pub fn most_spreads(&self, usual: f64, run: &[Point]) -> f64 {
        match *self {
            Self::Fine => f64::MAX,
            Self::Things => (median(values(run)) - usual).abs() / ROUNDING,
            Self::Events { step_seconds, usual_per_step } => {
                poisson_deviance(values(run).sum::<f64>() * step_seconds, usual_per_step * run.len() as f64).sqrt()
            }
        }
    }
}

fn poisson_deviance(seen: f64, expected: f64) -> f64 {
    let excess = if seen > 0.0 { seen * (seen / expected).ln() } else { 0.0 };
    (2.0 * (excess - seen + expected)).max(0.0)
}
