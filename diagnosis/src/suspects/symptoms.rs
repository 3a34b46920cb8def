//! Adds up what one service's series and logs show, by who could be to blame for it.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    LogShift, Reason, Series, Service, Shift, ShiftKind,
    departure::{self, Departure, Direction},
    presence,
    survey::{Survey, name},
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
/// What a service uses of these is its own doing, and no service that it calls explains it.
const RESOURCE_WORDS: [&str; 5] = ["cpu", "mem", "heap", "disk", "filesystem"];
/// It takes this many metrics beginning together to mean a new instance.
const METRICS_OF_AN_INSTANCE: usize = 3;
/// A log pattern counts half of its most at this many lines.
const HALF_LINES: f64 = 3.0;
/// A log pattern stands out at this strength: 2 new errors, 4 more of a known error, or 12 new lines of another level.
const LOG_BAR: f64 = 0.4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    /// More delay, errors or backlog, which may come from a service that it calls.
    Distress,
    /// Its own resources, or its going silent.
    Local,
    /// Less activity, which may come from a service that calls it.
    Slack,
}

struct Finding<'a> {
    metric: &'a str,
    kind: Kind,
    shift: Shift,
    stands_out: bool,
}

pub struct Symptoms {
    pub distress: f64,
    pub local: f64,
    pub slack: f64,
    /// When the first thing that stands out began. There is no onset when nothing does.
    pub onset: Option<i64>,
    /// Strongest first.
    pub shifts: Vec<Shift>,
    pub is_unobserved: bool,
    /// For each series in distress, strongest first, its metric and how far it moved in that metric's unit.
    amounts: Vec<(String, f64)>,
    is_silent: bool,
    strongest_log: Option<LogShift>,
}

impl Symptoms {
    pub fn of(index: usize, service: &Service, survey: &Survey<'_>) -> Self {
        let weight = survey.weight_of_service(index);
        let series: Vec<_> = service.series.iter().enumerate().map(Measured::of).collect();
        let mut findings: Vec<_> = series.iter().filter_map(|series| series.moved(weight, survey)).collect();
        findings.extend(comings_and_goings(&series, weight, survey));
        findings.sort_by(|a, b| b.shift.strength.total_cmp(&a.shift.strength));

        let logs = || service.log_shifts.iter().filter(|log| log.lines > 0);
        let strongest_log = logs().max_by(|a, b| log_strength(a).total_cmp(&log_strength(b))).copied();
        let metric_onsets = findings.iter().filter(|finding| finding.stands_out).map(|finding| finding.shift.at);
        let log_onsets = logs().filter(|log| weight * log_strength(log) >= LOG_BAR).map(|log| log.first_at);
        let logged = strongest_log.map(|log| weight * log_strength(&log));
        let went_silent = |finding: &Finding<'_>| finding.shift.kind == ShiftKind::Ended && finding.kind == Kind::Local;
        let amount = |Finding { metric, shift, .. }: &Finding<'_>| (metric.to_string(), (shift.to - shift.from).abs());
        Self {
            distress: add_up(strengths(&findings, Kind::Distress).chain(logged)),
            local: add_up(strengths(&findings, Kind::Local)),
            slack: add_up(strengths(&findings, Kind::Slack)),
            onset: metric_onsets.chain(log_onsets).min(),
            shifts: findings.iter().map(|finding| finding.shift).collect(),
            is_unobserved: logged.is_none() && series.iter().all(|one| one.before.is_empty() && one.during.is_empty()),
            amounts: findings.iter().filter(|finding| finding.kind == Kind::Distress).map(amount).collect(),
            is_silent: findings.iter().any(went_silent),
            strongest_log,
        }
    }

    /// The symptoms that can spread to a service's callers.
    pub fn trouble(&self) -> f64 {
        self.distress + self.local
    }

    /// How much of this service's trouble could account for a caller's. If the caller moved in this service's worst
    /// metric too, the amounts must agree: one more millisecond here does not explain one more second there.
    pub fn trouble_for(&self, caller: &Self) -> f64 {
        let agreement = self.amounts.first().and_then(|(metric, ours)| {
            let (_, theirs) = caller.amounts.iter().find(|(name, _)| name == metric)?;
            Some((CALLS_PER_REQUEST * ours / theirs).min(1.0))
        });
        self.local + self.distress * agreement.unwrap_or(1.0)
    }

    pub fn total(&self) -> f64 {
        self.trouble() + self.slack
    }

    pub fn reasons(&self) -> Vec<Reason> {
        let logged = self.strongest_log.map(|log| match (log.is_new, log.is_severe) {
            (true, true) => Reason::NewErrorsInLogs,
            (true, false) => Reason::NewLogLines,
            (false, _) => Reason::MoreLogLines,
        });
        let local = if self.is_silent { Reason::StoppedReporting } else { Reason::OwnResourcesMoved };
        let is_over = !self.shifts.is_empty() && self.shifts.iter().all(|shift| shift.is_over);
        [(self.local > self.distress / 2.0).then_some(local), logged, is_over.then_some(Reason::BackToNormal)]
            .into_iter()
            .flatten()
            .collect()
    }
}

/// A series with only the points that hold a number.
struct Measured<'a> {
    index: usize,
    series: &'a Series,
    before: Vec<Point>,
    during: Vec<Point>,
}

impl<'a> Measured<'a> {
    fn of((index, series): (usize, &'a Series)) -> Self {
        Self { index, series, before: measured(&series.before), during: measured(&series.during) }
    }

    /// Being unusual only makes a departure believable. Its size is what counts, since a cause moves by a larger ratio
    /// than the callers that it slows, however steady they usually are.
    fn moved(&self, weight: f64, survey: &Survey<'_>) -> Option<Finding<'a>> {
        let metric = name(self.series);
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

fn kind(metric: &str, departure: &Departure) -> Kind {
    let metric = metric.to_lowercase();
    let unmistakable = metric.replace("memcache", "").replace("member", "");
    let is_resource = RESOURCE_WORDS.iter().any(|word| unmistakable.contains(word));
    let follows_traffic = !departure.was_smooth || metric.starts_with("rate(");
    match departure.direction {
        Direction::Rose if is_resource => Kind::Local,
        Direction::Rose | Direction::Failed => Kind::Distress,
        // What takes less time than usual is failing early, and that spreads to callers as delay does.
        Direction::Fell if metric.starts_with("mean(") => Kind::Distress,
        Direction::Fell if follows_traffic => Kind::Slack,
        Direction::Fell => Kind::Local,
    }
}

/// The series that began or ended. There are none when most of the service's metrics began, because that is a new
/// instance, and whatever ended is the one that it replaced.
fn comings_and_goings<'a>(series: &[Measured<'a>], weight: f64, survey: &Survey<'_>) -> Vec<Finding<'a>> {
    let known = series.iter().filter(|one| one.before.len() >= presence::POINTS_TO_KNOW).count();
    let names: BTreeSet<_> = series.iter().map(|one| name(one.series)).collect();
    let is_new = |one: &&Measured<'_>| one.before.is_empty() && !one.during.is_empty();
    let new_names: BTreeSet<_> = series.iter().filter(is_new).map(|one| name(one.series)).collect();
    if known == 0 || (new_names.len() >= METRICS_OF_AN_INSTANCE && new_names.len() * 2 > names.len()) {
        return Vec::new();
    }
    let began = series.iter().filter_map(|one| presence::began(one.index, &one.before, &one.during, survey));
    let ended: Vec<_> =
        series.iter().filter_map(|one| presence::ended(one.index, &one.before, &one.during, survey)).collect();
    // A few series end when there is no traffic to measure. When most do, the service has gone.
    let kind_of_ending = if ended.len() * 2 >= known { Kind::Local } else { Kind::Slack };

    let finding = |shift: Shift, kind| {
        let series = series[shift.series].series;
        let weight = weight * survey.weight_of_series(series);
        let shift = Shift { strength: weight * shift.strength, ..shift };
        Finding { metric: name(series), kind, shift, stands_out: weight == 1.0 }
    };
    let began = began.map(|shift| finding(shift, Kind::Distress));
    began.chain(ended.into_iter().map(|shift| finding(shift, kind_of_ending))).collect()
}

/// For each metric, the strength of its strongest series of a kind. A fault on one host of ten counts in full.
fn strengths(findings: &[Finding<'_>], kind: Kind) -> impl Iterator<Item = f64> {
    let mut strongest = BTreeMap::new();
    for finding in findings.iter().filter(|finding| finding.kind == kind) {
        let strength = strongest.entry(finding.metric).or_insert(0.0);
        *strength = finding.shift.strength.max(*strength);
    }
    strongest.into_values()
}

fn add_up(strengths: impl Iterator<Item = f64>) -> f64 {
    let mut strengths: Vec<_> = strengths.collect();
    strengths.sort_by(f64::total_cmp);
    strengths.into_iter().fold(0.0, |weaker, strength| strength + FURTHER * weaker)
}

/// On the scale of a shift's strength, so that many new errors count as a tenfold rise does.
fn log_strength(log: &LogShift) -> f64 {
    let most = match (log.is_new, log.is_severe) {
        (true, true) => 1.5,
        (false, true) => 0.75,
        (true, false) => 0.5,
        (false, false) => 0.25,
    };
    most * log.lines as f64 / (log.lines as f64 + HALF_LINES)
}
