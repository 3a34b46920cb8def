//! Moves blame along the call graph. Delay and errors spread from a service to its callers, so blame for them moves
//! down. A loss of traffic spreads from a service to those that it calls, so blame for that moves up.

use super::{Reason, Service, graph::Graph, symptoms::Symptoms};

/// The most of a symptom's blame that moves on. The rest stays, since the graph only says what could have happened.
const PASSED: f64 = 0.75;
/// The share of unexplained distress that also falls on the quiet services called: their own metrics
/// cannot see a fault in the network before them.
const UNSEEN: f64 = 0.3;
/// What is left of that by each alibi. One is another caller that is well, since such a fault would trouble it too.
/// Another is that the caller's series name other services and never this one, which it may not have called at all.
const ALIBI: f64 = 0.5;

#[derive(Clone, Default)]
pub struct Blame {
    pub amount: f64,
    /// A service below it that stands out, if those below explain most of its blame.
    pub waits_on: Option<usize>,
    moved_most: bool,
    lost_traffic: bool,
    callees_are_well: bool,
    has_troubled_callers: bool,
    starves: Option<usize>,
    called_by: Option<usize>,
}

impl Blame {
    /// Each service's blame.
    pub fn share(symptoms: &[Symptoms], graph: &Graph) -> Vec<Self> {
        let mut blames: Vec<_> = symptoms.iter().map(|own| Self { amount: own.total(), ..Self::default() }).collect();
        if let Some(most) = blames.iter_mut().max_by(|a, b| a.amount.total_cmp(&b.amount)) {
            most.moved_most = true;
        }
        pass_up(&mut blames, symptoms, graph);
        let explained = pass_down(&mut blames, symptoms, graph);
        add_the_unseen(&mut blames, symptoms, graph, &explained);
        blames
    }

    pub fn reasons(&self, services: &[Service]) -> impl Iterator<Item = Reason> {
        let name = |service: usize| services[service].name.clone();
        let reasons = [
            self.moved_most.then_some(Reason::MovedMost),
            self.callees_are_well.then_some(Reason::NothingItCallsMoved),
            self.has_troubled_callers.then_some(Reason::CallersMovedToo),
            self.starves.map(name).map(Reason::SendsLessTo),
            self.waits_on.map(name).map(Reason::MayBeWaitingOn),
            self.lost_traffic.then_some(Reason::LostTraffic),
            self.called_by.map(name).map(Reason::CalledBy),
        ];
        reasons.into_iter().flatten()
    }
}

/// A service with more slack than trouble passes the difference to its nearest callers that are still busy.
fn pass_up(blames: &mut [Blame], symptoms: &[Symptoms], graph: &Graph) {
    let idleness = |service: usize| symptoms[service].idleness();
    for service in (0..blames.len()).filter(|&service| idleness(service) > 0.0) {
        let callers = graph.nearest_callers(service, |caller| symptoms[caller].is_idle_like(&symptoms[service]));
        let share = PASSED * idleness(service) / callers.len() as f64;
        for caller in callers {
            blames[service].amount -= share;
            blames[service].lost_traffic = true;
            blames[caller].amount += share;
            if blames[caller].starves.is_none_or(|other| idleness(other) < idleness(service)) {
                blames[caller].starves = Some(service);
            }
        }
    }
}

/// A service is explained as far as the most troubled service below it is as troubled. It passes that share of its
/// blame to those below, most of it to the worst that are not explained in turn. Returns each service's share.
fn pass_down(blames: &mut [Blame], symptoms: &[Symptoms], graph: &Graph) -> Vec<f64> {
    let held: Vec<_> = blames.iter().map(|blame| blame.amount).collect();
    let trouble = |other: usize, caller: usize| symptoms[other].trouble_for(&symptoms[caller]);
    let stands_out = |service: usize| symptoms[service].onset.is_some();
    let explained_share = |service: usize| {
        let worst_below = graph.below(service).map(|other| trouble(other, service)).fold(0.0, f64::max);
        // Successes fall as failures rise, and that is one symptom to explain.
        let counted_twice = symptoms[service].slack.min(symptoms[service].distress);
        if worst_below > 0.0 { (worst_below / (held[service] - counted_twice)).min(1.0) } else { 0.0 }
    };
    let explained: Vec<_> = (0..blames.len()).map(explained_share).collect();

    for service in (0..blames.len()).filter(|&service| held[service] > 0.0) {
        let pull = |other: usize| (trouble(other, service) * (1.0 - PASSED * explained[other])).powi(2);
        let passed = PASSED * explained[service] * (held[service] - symptoms[service].local).max(0.0);
        let troubled: Vec<_> = graph.below(service).filter(|&other| pull(other) > 0.0).collect();
        let total_pull: f64 = troubled.iter().copied().map(pull).sum();
        for &other in &troubled {
            let share = passed * pull(other) / total_pull;
            blames[service].amount -= share;
            blames[other].amount += share;
            blames[other].has_troubled_callers |= stands_out(service) && stands_out(other);
        }
        let callees = graph.callees(service);
        let is_well = |&callee: &usize| !symptoms[callee].is_unobserved && symptoms[callee].total() == 0.0;
        blames[service].callees_are_well = !callees.is_empty() && callees.iter().all(is_well);
        let standing_out = troubled.into_iter().filter(|&other| stands_out(other) && explained[service] > 0.5);
        blames[service].waits_on = standing_out.max_by(|&a, &b| pull(a).total_cmp(&pull(b)));
    }
    explained
}

/// Distress that neither a dependency nor a service's own resources explain also casts suspicion on the quiet services
/// that it calls, unless its series show how those calls went.
fn add_the_unseen(blames: &mut [Blame], symptoms: &[Symptoms], graph: &Graph, explained: &[f64]) {
    let held: Vec<_> = blames.iter().map(|blame| blame.amount).collect();
    let is_well = |&&caller: &&usize| symptoms[caller].distress == 0.0 && !symptoms[caller].is_unobserved;
    let well_callers: Vec<_> =
        (0..blames.len()).map(|callee| graph.callers(callee).iter().filter(is_well).count()).collect();
    for (caller, own) in symptoms.iter().enumerate() {
        if own.distress <= own.local || explained[caller] == 1.0 {
            continue;
        }
        let share_for_distress = (own.distress - own.local) / own.total();
        let unexplained = held[caller] * share_for_distress * (1.0 - explained[caller]);
        let is_unseen = |callee: &usize| symptoms[*callee].is_quiet() && !own.calls.contains_key(callee);
        let unseen: Vec<_> = graph.callees(caller).iter().copied().filter(is_unseen).collect();
        let names_others = usize::from(!own.calls.is_empty());
        let odds = |callee: usize| ALIBI.powi((well_callers[callee] + names_others) as i32);
        let all_odds = unseen.iter().copied().map(odds).sum::<f64>().max(1.0);
        for callee in unseen {
            blames[callee].amount += UNSEEN * unexplained * odds(callee) / all_odds;
            if blames[callee].called_by.is_none_or(|other| symptoms[other].distress < own.distress) {
                blames[callee].called_by = Some(caller);
            }
        }
    }
}
