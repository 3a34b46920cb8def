//! What is true of a whole ranking: its spans of time, how high the bar is, and what the alert points to.

use std::ops::RangeInclusive;

use super::{Alert, Series, Service, departure::SHORT_RUN, graph::Graph, names::name};
use crate::metrics::{Point, measured, seconds};

/// The bar, in spreads, for each factor of e in the number of runs of points that are examined. The largest of many
/// draws from a tail that falls off exponentially grows in this way, so more series bring no more false alarms.
const BAR_PER_LOG_OF_RUNS: f64 = 0.5;
/// The bar for a handful of series.
const LOWEST_BAR: f64 = 2.5;
/// The weight of a metric that the alert does not watch, or of a service that the alerting one does not depend on.
const ASIDE: f64 = 0.3;

pub struct Survey<'a> {
    /// How many spreads a series must move to stand out.
    pub bar: f64,
    /// The usual time between two points.
    pub step_seconds: f64,
    /// The most points that any series has during the fault.
    pub points_during: usize,
    pub end_of_before: Option<i64>,
    pub during: Option<RangeInclusive<i64>>,
    alert_metric: Option<&'a str>,
    /// The alerting service, if it is known to call anything.
    alerting: Option<usize>,
    graph: &'a Graph,
}

impl<'a> Survey<'a> {
    pub fn of(services: &[Service], alert: Option<&'a Alert>, graph: &'a Graph) -> Self {
        let series = || services.iter().flat_map(|service| &service.series);
        let count = |series: &Series| times(&series.during).count();
        let runs: usize =
            series().map(count).filter(|&count| count > 0).map(|count| count.saturating_sub(SHORT_RUN) + 1).sum();
        let fullest = series().max_by_key(|series| count(series)).map(|series| measured(&series.during));
        let fullest = fullest.unwrap_or_default();
        let steps = fullest.array_windows().map(|[earlier, later]| seconds(earlier.at, later.at));
        let during = || series().flat_map(|series| times(&series.during));

        // An alert that names a metric or a service that is not here must not make everything count for less.
        let alert_metric = alert.and_then(|alert| alert.metric.as_deref());
        let alerting = alert.and_then(|alert| services.iter().position(|service| service.name == alert.service));
        Self {
            bar: (BAR_PER_LOG_OF_RUNS * (runs as f64).ln()).max(LOWEST_BAR),
            step_seconds: steps.reduce(f64::min).unwrap_or(0.0),
            points_during: fullest.len(),
            end_of_before: series().flat_map(|series| times(&series.before)).max(),
            during: during().min().zip(during().max()).map(|(start, end)| start..=end),
            alert_metric: alert_metric.filter(|&metric| series().any(|series| name(series) == metric)),
            alerting: alerting.filter(|&service| !graph.callees(service).is_empty()),
            graph,
        }
    }

    /// Whether a fault in a service could reach the alerting one through calls, as far as is known.
    pub fn is_on_path(&self, service: usize) -> bool {
        self.alerting.is_none_or(|alerting| alerting == service || self.graph.depends_on(alerting, service))
    }

    pub fn weight_of_service(&self, service: usize) -> f64 {
        if self.is_on_path(service) { 1.0 } else { ASIDE }
    }

    pub fn weight_of_series(&self, series: &Series) -> f64 {
        if self.alert_metric.is_none_or(|metric| metric == name(series)) { 1.0 } else { ASIDE }
    }
}

fn times(points: &[Point]) -> impl Iterator<Item = i64> {
    points.iter().filter(|point| point.value.is_finite()).map(|point| point.at)
}
