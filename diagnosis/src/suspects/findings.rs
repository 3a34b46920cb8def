//! Finds the series of one service that shifted, and says of each who could be to blame for it.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    Series, Shift, ShiftKind,
    departure::{self, Departure, Direction},
    names::{is_mean, is_rate, is_resource, name},
    presence,
    survey::Survey,
};
use crate::metrics::{Point, measured};

/// A departure starts to count at this share of the bar. Once something stands out, a near miss is worth hearing of.
const FAINT: f64 = 0.75;
/// Each further metric counts this share of the one before it. Metrics repeat each other, so a service must not gain
/// much by exporting more of them.
const FURTHER: f64 = 0.5;
/// What a shift that is over counts, as a share of one that goes on.
const OVER: f64 = 0.5;
/// A request seldom calls one dependency more often than this.
const CALLS_PER_REQUEST: f64 = 10.0;
/// It takes this many metrics beginning together to mean a new instance.
const METRICS_OF_AN_INSTANCE: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// More delay, errors or backlog, which may come from a service that it calls.
    Distress,
    /// Its own resources, or its going silent.
    Local,
    /// Less activity, which may come from a service that calls it.
    Slack,
}

#[derive(Clone, Copy)]
pub struct Finding<'a> {
    pub metric: &'a str,
    pub kind: Kind,
    pub shift: Shift,
    pub stands_out: bool,
}

impl Finding<'_> {
    /// How far it moved, in its metric's unit.
    pub fn amount(&self) -> f64 {
        (self.shift.to - self.shift.from).abs()
    }

    pub fn onset(&self) -> Option<i64> {
        self.stands_out.then_some(self.shift.at)
    }
}

/// A series with only the points that hold a number.
pub struct Measured<'a> {
    pub index: usize,
    pub series: &'a Series,
    pub before: Vec<Point>,
    pub during: Vec<Point>,
}

impl<'a> Measured<'a> {
    pub fn of((index, series): (usize, &'a Series)) -> Self {
        Self { index, series, before: measured(&series.before), during: measured(&series.during) }
    }

    pub fn metric(&self) -> &'a str {
        name(self.series)
    }

    /// Being unusual only makes a departure believable. Its size is what counts, since a cause moves by a larger ratio
    /// than the callers that it slows, however steady they usually are.
    fn moved(&self, weight: f64, survey: &Survey<'_>) -> Option<Finding<'a>> {
        let metric = self.metric();
        let departure = departure::find(metric, &self.before, &self.during, survey.points_during)?;
        let Departure { from, to, at, is_over, distance, spreads, .. } = departure;
        let weight = weight * survey.weight_of_series(self.series);
        let belief = 1.0 - FAINT * survey.bar / spreads;
        let strength = weight * belief * distance.sqrt() * if is_over { OVER } else { 1.0 };
        (spreads > FAINT * survey.bar).then(|| Finding {
            metric,
            kind: kind(metric, &departure),
            shift: Shift { series: self.index, kind: ShiftKind::Moved, from, to, at, is_over, strength },
            stands_out: weight * spreads >= survey.bar,
        })
    }
}

/// Strongest first. `weight` is what the service counts for.
pub fn find<'a>(series: &[Measured<'a>], weight: f64, survey: &Survey<'_>) -> Vec<Finding<'a>> {
    let mut findings: Vec<_> = series.iter().filter_map(|series| series.moved(weight, survey)).collect();
    findings.extend(comings_and_goings(series, weight, survey));
    findings.sort_by(|a, b| b.shift.strength.total_cmp(&a.shift.strength));
    findings
}

/// For each metric, the strength of its strongest series of a kind. A fault on one host of ten counts in full.
pub fn strengths(findings: &[Finding<'_>], kind: Kind) -> impl Iterator<Item = f64> {
    let mut strongest = BTreeMap::new();
    for finding in findings.iter().filter(|finding| finding.kind == kind) {
        let strength = strongest.entry(finding.metric).or_insert(0.0);
        *strength = finding.shift.strength.max(*strength);
    }
    strongest.into_values()
}

pub fn add_up(strengths: impl Iterator<Item = f64>) -> f64 {
    let mut strengths: Vec<_> = strengths.collect();
    strengths.sort_by(f64::total_cmp);
    strengths.into_iter().fold(0.0, |weaker, strength| strength + FURTHER * weaker)
}

/// How well an amount in a dependency could account for one of the same unit in its caller, up to 1. One more
/// millisecond here does not explain one more second there.
pub fn agreement(dependency: f64, caller: f64) -> f64 {
    (CALLS_PER_REQUEST * dependency / caller).min(1.0)
}

fn kind(metric: &str, departure: &Departure) -> Kind {
    let follows_traffic = !departure.was_smooth || is_rate(metric);
    match departure.direction {
        Direction::Rose if is_resource(metric) => Kind::Local,
        Direction::Rose | Direction::Failed => Kind::Distress,
        // What takes less time than usual is failing early, and that spreads to callers as delay does.
        Direction::Fell if is_mean(metric) => Kind::Distress,
        Direction::Fell if follows_traffic => Kind::Slack,
        Direction::Fell => Kind::Local,
    }
}

/// The series that began or ended. There are none when most of the service's metrics began, because that is a new
/// instance, and whatever ended is the one that it replaced.
fn comings_and_goings<'a>(series: &[Measured<'a>], weight: f64, survey: &Survey<'_>) -> Vec<Finding<'a>> {
    let known: Vec<_> = series.iter().filter(|one| one.before.len() >= presence::POINTS_TO_KNOW).collect();
    let names: BTreeSet<_> = series.iter().map(Measured::metric).collect();
    let is_new = |one: &&Measured<'_>| one.before.is_empty() && !one.during.is_empty();
    let new_names: BTreeSet<_> = series.iter().filter(is_new).map(Measured::metric).collect();
    if known.is_empty() || (new_names.len() >= METRICS_OF_AN_INSTANCE && new_names.len() * 2 > names.len()) {
        return Vec::new();
    }
    let began = series.iter().filter_map(|one| presence::began(one.index, &one.before, &one.during, survey));
    let ended: Vec<_> =
        series.iter().filter_map(|one| presence::ended(one.index, &one.before, &one.during, survey)).collect();
    let kind_of_ending = if has_gone(&known, &ended) { Kind::Local } else { Kind::Slack };

    let finding = |shift: Shift, kind| {
        let series = series[shift.series].series;
        let weight = weight * survey.weight_of_series(series);
        let shift = Shift { strength: weight * shift.strength, ..shift };
        Finding { metric: name(series), kind, shift, stands_out: weight == 1.0 }
    };
    let began = began.map(|shift| finding(shift, Kind::Distress));
    began.chain(ended.into_iter().map(|shift| finding(shift, kind_of_ending))).collect()
}

/// A service has gone when half of its series ended. They also end when there is no traffic to measure, but the use of a
/// resource does not, so one of those must have ended too if there are any.
fn has_gone(known: &[&Measured<'_>], ended: &[Shift]) -> bool {
    let ended: BTreeSet<_> = ended.iter().map(|shift| shift.series).collect();
    let resources: Vec<_> = known.iter().filter(|one| is_resource(one.metric()) && !is_mean(one.metric())).collect();
    ended.len() * 2 >= known.len() && (resources.is_empty() || resources.iter().any(|one| ended.contains(&one.index)))
}
