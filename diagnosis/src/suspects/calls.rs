//! What a service's own metrics say of those that it calls, where a label names the other end. Nothing else shows a
//! fault at a vendor, or in the network before a service.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    Shift,
    findings::{Finding, Kind, Measured, add_up, agreement, strengths},
    names::{self, is_mean, is_rate},
};

/// The calls from one service to another that slowed or failed.
#[derive(Clone, Copy)]
pub struct Wrong {
    pub strength: f64,
    pub onset: Option<i64>,
    /// Of one of the caller's series.
    pub worst: Shift,
}

#[derive(Clone, Copy)]
pub enum Calls {
    /// They are still being made, and nothing about them stands out.
    Well,
    Wrong(Wrong),
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Harm {
    /// In seconds.
    Delay,
    /// For each second.
    Failures,
}

/// How the calls to each of `callees` went, where the series of `caller` say. They say nothing if calls to several went
/// wrong and none went well, since the caller is then what they have in common.
pub fn by_callee(
    caller: &str,
    series: &[Measured<'_>],
    findings: &[Finding<'_>],
    callees: &BTreeMap<&str, usize>,
) -> BTreeMap<usize, Calls> {
    let called: Vec<_> = series.iter().map(|one| callee_of(one, caller, callees)).collect();
    let is_measured = |one: &&Measured<'_>| (is_rate(one.metric()) || is_mean(one.metric())) && !one.during.is_empty();
    let measured = series.iter().filter(is_measured).filter_map(|one| called[one.index]);
    let mut calls: BTreeMap<_, _> = measured.map(|callee| (callee, Calls::Well)).collect();
    for callee in
        findings.iter().filter(|finding| finding.stands_out).filter_map(|finding| called[finding.shift.series])
    {
        calls.remove(&callee);
    }

    let mut harmed = BTreeMap::<_, Vec<_>>::new();
    for finding in harms(series, findings) {
        if let Some(callee) = called[finding.shift.series] {
            harmed.entry(callee).or_default().push(finding);
        }
    }
    calls.extend(harmed.into_iter().filter_map(|(callee, findings)| Some((callee, Calls::Wrong(wrong(&findings)?)))));

    let is_clearly_wrong = |calls: &Calls| matches!(calls, Calls::Wrong(Wrong { onset: Some(_), .. }));
    if calls.len() > 1 && calls.values().all(is_clearly_wrong) { BTreeMap::new() } else { calls }
}

/// There is none if the labels could mean several, or name the caller itself, as those of the requests to it do.
fn callee_of(series: &Measured<'_>, caller: &str, callees: &BTreeMap<&str, usize>) -> Option<usize> {
    let peers: BTreeSet<_> = names::peers(series.series).collect();
    let mut named = peers.iter().filter_map(|peer| callees.get(peer));
    named.next().copied().filter(|_| named.next().is_none() && !peers.contains(caller))
}

/// The findings of more delay or more failures. Each counts only as far as it could account for the service's largest.
fn harms<'a>(series: &[Measured<'_>], findings: &[Finding<'a>]) -> Vec<Finding<'a>> {
    let harm_of = |finding: &Finding<'a>| {
        let (harm, scale) = match names::seconds_in_unit(finding.metric) {
            Some(seconds) => (Harm::Delay, seconds),
            None => names::counts_failures(series[finding.shift.series].series).then_some((Harm::Failures, 1.0))?,
        };
        Some((*finding, harm, scale * finding.amount()))
    };
    let has_risen = |finding: &&Finding<'a>| finding.kind == Kind::Distress && finding.shift.to > finding.shift.from;
    let harms: Vec<_> = findings.iter().filter(has_risen).filter_map(harm_of).collect();
    let mut largest = BTreeMap::new();
    for &(_, harm, amount) in &harms {
        largest.entry(harm).and_modify(|most| *most = amount.max(*most)).or_insert(amount);
    }
    let weigh = |(mut finding, harm, amount): (Finding<'a>, Harm, f64)| {
        let agreement = agreement(amount, largest[&harm]);
        finding.shift.strength *= agreement;
        finding.stands_out &= agreement == 1.0;
        finding
    };
    harms.into_iter().map(weigh).collect()
}

fn wrong(findings: &[Finding<'_>]) -> Option<Wrong> {
    Some(Wrong {
        strength: add_up(strengths(findings, Kind::Distress)),
        onset: findings.iter().filter_map(Finding::onset).min(),
        worst: findings.iter().map(|finding| finding.shift).max_by(|a, b| a.strength.total_cmp(&b.strength))?,
    })
}
