//! What a service's own metrics say of those that it calls, where a label names the other end. Nothing else shows a
//! fault at a vendor, or in the network before a service.

use std::collections::BTreeMap;

use super::{
    Shift,
    departure::{median, values},
    findings::{Finding, Kind, Measured, add_up, agreement, strengths},
    names::{is_rate, peers, unit},
};

/// How the calls from one service to another went. All is well with them when `strength` is zero.
#[derive(Clone)]
pub struct Calls {
    pub strength: f64,
    pub onset: Option<i64>,
    /// Of the caller's series, strongest first.
    pub shifts: Vec<Shift>,
}

/// The calls to each of `callees` that the series name. There are none if calls to several went wrong and none went
/// well, since the caller is then what they have in common.
pub fn by_callee(
    series: &[Measured<'_>],
    findings: &[Finding<'_>],
    callees: &BTreeMap<&str, usize>,
) -> BTreeMap<usize, Calls> {
    let named: Vec<_> =
        series.iter().map(|one| peers(one.series).find_map(|name| callees.get(name).copied())).collect();
    // The rate of the usual outcome, for each service that was being called.
    let mut traffic = BTreeMap::new();
    for (one, callee) in series.iter().zip(&named).filter(|(one, _)| !one.before.is_empty()) {
        let Some(callee) = *callee else { continue };
        let usual = if is_rate(one.metric()) { median(values(&one.before)) } else { 0.0 };
        let busiest = traffic.entry(callee).or_insert(0.0);
        *busiest = usual.max(*busiest);
    }

    let distress = || findings.iter().filter(|finding| finding.kind == Kind::Distress);
    let mut largest = BTreeMap::new();
    for finding in distress() {
        let amount = largest.entry(unit(finding.metric)).or_insert(0.0);
        *amount = finding.amount().max(*amount);
    }
    let to = |(callee, traffic): (usize, f64)| {
        // More of the usual outcome is only more traffic. More of a rare one is errors or retries.
        let is_traffic = |finding: &Finding<'_>| is_rate(finding.metric) && finding.shift.from >= traffic / 2.0;
        let wrong = distress().filter(|finding| named[finding.shift.series] == Some(callee) && !is_traffic(finding));
        let weighed = wrong.copied().map(|mut finding| {
            finding.shift.strength *= agreement(finding.amount(), largest[&unit(finding.metric)]);
            finding
        });
        (callee, Calls::of(weighed.collect()))
    };
    let calls: BTreeMap<_, _> = traffic.into_iter().map(to).collect();
    let is_the_callers_fault = calls.len() > 1 && calls.values().all(|calls| calls.onset.is_some());
    if is_the_callers_fault { BTreeMap::new() } else { calls }
}

impl Calls {
    fn of(mut findings: Vec<Finding<'_>>) -> Self {
        findings.sort_by(|a, b| b.shift.strength.total_cmp(&a.shift.strength));
        Self {
            strength: add_up(strengths(&findings, Kind::Distress)),
            onset: findings.iter().filter_map(Finding::onset).min(),
            shifts: findings.iter().map(|finding| finding.shift).collect(),
        }
    }
}
