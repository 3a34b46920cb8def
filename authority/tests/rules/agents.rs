//! Scopes, budgets and objectives.

use authority::{
    tenant::{
        Change, Suspension,
        agents::{AgentPolicy, Budget, Measure, Tally},
    },
    *,
};

use crate::history::*;

#[test]
fn a_token_narrows_a_budget_and_never_widens_it() {
    let budget = Budget { calls: 5, proposals: 2, bytes: 100 };
    assert_eq!(budget.narrowed_by(Budget::BOUNDLESS), budget);
    assert_eq!(
        budget.narrowed_by(Budget { calls: 9, proposals: 1, bytes: 50 }),
        Budget { calls: 5, proposals: 1, bytes: 50 }
    );
}

#[test]
fn reaching_any_part_of_a_budget_leaves_only_the_reading_tools() {
    let (budget, nearly) =
        (Budget { calls: 5, proposals: 2, bytes: 100 }, Budget { calls: 4, proposals: 1, bytes: 99 });
    assert_eq!(budget.exhausted_by(nearly), None);
    let spent = [(1, 0, 0), (0, 1, 0), (0, 0, 1)]
        .map(|(calls, proposals, bytes)| nearly.plus(Budget { calls, proposals, bytes }));
    let named = spent.map(|spent| budget.exhausted_by(spent).unwrap().split(' ').nth(3).unwrap());
    assert_eq!(named, ["calls", "proposals", "bytes"]);
}

#[test]
fn fixes_must_reach_their_objective_and_reversals_stay_under_theirs() {
    let is_met = |measure, count, of| AgentPolicy::default().is_met(measure, Tally { count, of });
    assert_eq!([is_met(Measure::Fixes, 4, 5), is_met(Measure::Fixes, 799, 1_000)], [Some(true), Some(false)]);
    assert_eq!([is_met(Measure::Reversals, 99, 1_000), is_met(Measure::Reversals, 1, 10)], [Some(true), Some(false)]);
    assert_eq!([is_met(Measure::Fixes, 0, 0), is_met(Measure::Rejections, 1, 1)], [None, None]);

    let strict = AgentPolicy { objectives: [(Measure::Reversals, 0)].into(), ..AgentPolicy::default() };
    assert_eq!(
        [0, 1].map(|count| strict.is_met(Measure::Reversals, Tally { count, of: 500 })),
        [Some(true), Some(false)]
    );
}

#[test]
fn the_default_objectives_ask_for_many_fixes_and_causes_and_few_reversals_and_edits() {
    let around = |measure, percent: u32| {
        [percent - 1, percent].map(|count| AgentPolicy::default().is_met(measure, Tally { count, of: 100 }).unwrap())
    };
    assert_eq!([around(Measure::Fixes, 80), around(Measure::Causes, 70)], [[false, true]; 2]);
    assert_eq!([around(Measure::Reversals, 10), around(Measure::Edits, 15)], [[true, false]; 2]);
}

fn answer(role: Role, command: Change) -> &'static str {
    let mut history = History::opened();
    let Request { format, actor, assurance, at, .. } = history.request(role, OPERATOR, Command::Claim);
    let request = Request { format, actor, assurance, signature: None, epoch: None, command, at };
    authority::tenant::decide(history.incident.tenant, &Head::default(), &request, None)
        .map_or_else(|no| no.code(), |_| "OK")
}

#[test]
fn no_agent_changes_a_policy_a_budget_or_a_grant() {
    let mut history = History::opened();
    let (grant, incident) = (history.grant_use(|_| {}).object.grant, history.incident.id);
    let allowed = |change: Change| {
        let roles = Role::ALL.iter().filter(|role| answer(**role, change.clone()) == "OK");
        roles.map(Role::to_string).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(allowed(Change::AgentPolicySet(AgentPolicy::default())), "administrator");
    assert_eq!(allowed(Change::BudgetRenewed { incident, agent: AgentId::Token(grant.token) }), "operator");
    assert_eq!(
        allowed(Change::GrantSuspended { grant: grant.id, incident: None, because: Suspension::FixRate }),
        "application"
    );
    assert_eq!(allowed(Change::GrantRevoked { grant: grant.id }), "operator administrator");
    assert_eq!(allowed(Change::GrantSigned(grant)), "operator");
}

#[test]
fn a_policy_needs_some_budget_and_objectives_in_percent() {
    let set = |calls, percent| {
        let (budget, objectives) = (Budget { calls, ..Budget::BOUNDLESS }, [(Measure::Fixes, percent)].into());
        answer(Role::Administrator, Change::AgentPolicySet(AgentPolicy { budget, objectives }))
    };
    assert_eq!([set(1, 100), set(0, 100), set(1, 101)], ["OK", "ILLEGAL_TRANSITION", "ILLEGAL_TRANSITION"]);
    for budget in [Budget { proposals: 0, ..Budget::BOUNDLESS }, Budget { bytes: 0, ..Budget::BOUNDLESS }] {
        let policy = AgentPolicy { budget, ..AgentPolicy::default() };
        assert_eq!(answer(Role::Administrator, Change::AgentPolicySet(policy)), "ILLEGAL_TRANSITION");
    }
}

#[test]
fn an_agent_is_known_by_its_token_or_else_by_its_host() {
    let steps = History::opened().then(&[Kind::Propose, Kind::Approve]).steps;
    let (by_token, operator) = (&steps[1].0.actor, &steps[2].0.actor);
    let in_browser = Actor { token: None, ..by_token.clone() };
    let written = [by_token, &in_browser].map(|actor| actor.agent().unwrap().to_string());
    assert_eq!(written, ["tok_70707070707070707070", "per_01010101010101010101"]);
    assert_eq!(written.map(|text| text.parse().ok()), [by_token.agent(), in_browser.agent()]);
    assert_eq!(operator.agent(), None);
}
