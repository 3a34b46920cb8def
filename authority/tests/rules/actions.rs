//! The list of everything that was run on an incident.

use authority::{
    Kind::*,
    incident::{command::Dispatched, proposal::Risk},
    receipt::{Action, Means, Outcome, is_action},
    *,
};

use crate::{approvals, grants, history::*, plans};

const COLLEAGUE: u8 = 4;

fn listed(history: &History) -> Vec<Action> {
    let texts = history.texts.iter().map(|text| (text.commitment(), text.value.clone())).collect();
    receipt::actions(history.steps.iter().map(|(event, command)| (event, command)), &texts)
}

fn approved() -> History {
    History::opened().then(&[Propose, Approve])
}

fn approve(mut history: History, number: u8, channel: Channel, assurance: Assurance) -> History {
    let mut request = history.request(Role::Operator, number, Command::Approve { attempt: history.attempt() });
    (request.actor.channel, request.assurance) = (channel, Some(assurance));
    history.submit(request).unwrap();
    history
}

/// The approvals of its first action.
fn approvers(history: &History) -> Vec<String> {
    listed(history)[0].approvals.iter().map(|approval| format!("{}: {}", approval.by, approval.with)).collect()
}

#[test]
fn every_kind_of_action_is_listed_with_who_stood_behind_it() {
    let history = History::opened().with_passkeys().then(&[Propose, Approve]);
    let history = history.send(Dispatched::Unknown).then(&[Attest]);
    let history = history.observe(Verdict::NotRecovered).then(&[TimeOut]).propose_manual();
    let history = history.then(&[Approve, Attest, Abandon, AttestFix, Observe]);
    let actions = listed(&history);
    assert_eq!(
        Vec::from_iter(actions.iter().map(|it| (it.means, it.outcome, it.verdict, it.approvals.len()))),
        [
            (Means::Request, Outcome::Attested, Some(Verdict::NotRecovered), 1),
            (Means::Manual, Outcome::Attested, None, 1),
            (Means::Unapproved, Outcome::Attested, Some(Verdict::Recovered), 0),
        ]
    );
    let (first, approval) = (&actions[0], &actions[0].approvals[0]);
    assert_eq!(
        [first.what.as_str(), first.proposed_by.as_ref().unwrap(), &approval.by, &approval.with],
        ["reduce_concurrency (limit 16)", "An agent hosted by Test person 1", "Test person 2 (operator)", "a passkey"]
    );
}

#[test]
fn sending_holding_and_attesting_are_actions_but_attesting_what_was_sent_is_not_another() {
    let kinds = |history: History| {
        let actions = history.steps.iter().filter(|(event, command)| is_action(event, command));
        Vec::from_iter(actions.map(|(_, command)| command.kind()))
    };
    assert_eq!(kinds(approved().send(Dispatched::Unknown).then(&[Attest])), [StartDispatch]);
    assert_eq!(kinds(approved().then(&[HoldDispatch])), [HoldDispatch]);
    assert_eq!(kinds(History::opened().propose_manual().then(&[Approve, Attest])), [Attest]);
    assert_eq!(kinds(History::opened().then(&[AttestFix])), [AttestFix]);
}

#[test]
fn an_action_has_the_outcome_that_was_last_recorded() {
    for (history, outcome) in [
        (approved().then(&[StartDispatch]), Outcome::UnderWay),
        (approved().send(Dispatched::Done), Outcome::Done),
        (approved().send(Dispatched::Refused), Outcome::Refused),
        (approved().send(Dispatched::Unknown), Outcome::Unknown),
        (approved().then(&[HoldDispatch]), Outcome::Unknown),
    ] {
        assert_eq!(Vec::from_iter(listed(&history).iter().map(|it| it.outcome)), [outcome]);
    }
    assert_eq!(
        Vec::from_iter(listed(&plans::scripted()).iter().map(|it| (it.means, it.outcome, it.verdict))),
        [(Means::Script, Outcome::Failed, None), (Means::Script, Outcome::Done, Some(Verdict::Recovered))]
    );
}

#[test]
fn a_plans_steps_share_its_verdict_and_its_undos_follow_with_none() {
    let row = |it: Action| (it.what, it.is_undo, it.verdict, it.risk);
    let run =
        |limit, is_undo, verdict| (format!("reduce_concurrency (limit {limit})"), is_undo, verdict, Some(Risk::Low));
    let steps = [8, 9, 10].map(|limit| run(limit, false, Some(Verdict::NotRecovered)));
    let undos = [16, 14].map(|limit| run(limit, true, None));
    assert_eq!(Vec::from_iter(listed(&plans::undone()).into_iter().map(row)), [&steps[..], &undos].concat());
}

#[test]
fn an_action_has_its_incidents_scope_if_that_is_disclosed() {
    let history = grants::scoped("staging");
    let scope = [("env".into(), "staging".into()), ("namespace".into(), "shop".into())];
    assert_eq!(listed(&history)[0].scope, scope.into());
    assert_eq!(listed(&History { texts: vec![], ..history })[0].scope, [].into());
}

#[test]
fn a_fix_that_was_attested_afterwards_is_listed_at_the_time_it_was_made() {
    let mut history = History::opened();
    let Command::AttestFix(made) = history.command(AttestFix) else { unreachable!() };
    let acted_at = made.acted_at;
    history.now = acted_at.plus_seconds(30);
    let action = listed(&history.play(Command::AttestFix(made))).remove(0);
    assert_eq!((action.seq, action.at, action.risk, action.proposed_by), (2, acted_at, None, None));
    assert_eq!(action.attested_by.unwrap(), "Test person 2 (operator)");
}

#[test]
fn an_approval_says_what_stands_behind_it() {
    let console = approve(History::opened().then(&[Propose]), OPERATOR, Channel::Console, Assurance::Console);
    for (history, with) in [
        (approved().then(&[StartDispatch]), "a click"),
        (console.then(&[StartDispatch]), "the command line"),
        (History::opened().with_passkeys().run_a_fix(), "a passkey"),
        (approvals::on_paired_devices(), "a paired device"),
        (plans::granted(), "grant grt_9a9a9a9a9a9a9a9a9a9a, given with a passkey"),
    ] {
        assert_eq!(approvers(&history), [format!("Test person 2 (operator): {with}")]);
    }
}

#[test]
fn an_approval_that_was_withdrawn_is_not_listed() {
    let click = |history, number| approve(history, number, Channel::Browser, Assurance::Session);
    let withdrawn = History::opened().then(&[AdoptPolicy, Propose, Approve, WithdrawApproval]);
    assert_eq!(
        approvers(&click(click(withdrawn, COLLEAGUE), REVIEWER).then(&[StartDispatch])),
        ["Test person 4 (operator): a click", "Test person 3 (operator): a click"]
    );
}
