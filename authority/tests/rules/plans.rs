//! Scripts, plans and undos: what one signature lets run, in which order, and how often.

use authority::{
    Kind::*,
    incident::{
        command::{Dispatched, Dispatched::*, Ending},
        proposal::{Execution, MANUAL_STEPS, Param, Proposal, Script, Step},
    },
    memory::Outcome,
    receipt::{Code, Requirement, verify},
    tenant::grant::{Grant, Use},
    *,
};
use serde_json::json;

use crate::{
    forgeries::{Forgery, rechain, rewrite, rewrite_list, with_member},
    history::*,
};

const COLLEAGUE: u8 = 4;
const REVIEWED: &[Kind] = &[Observe, Assess, Certify];

fn script(runner: &str, script: &str) -> Script {
    Script { runner: runner.into(), script: script.into() }
}

impl History {
    /// The usual step with another limit, which is also the whole of its request.
    pub fn step_to(&mut self, limit: i64) -> Step {
        let execution = Execution::Request { request: self.seal(&limit.to_string()), timeout_seconds: 10 };
        let mut step = Step { execution, ..self.step() };
        step.fix.params.insert("limit".into(), Param::Integer(limit));
        step
    }

    /// Steps to 8, 9 and 10. The first is undone by a step to 14, and the last by one to 16.
    fn propose_a_plan(self, change: impl FnOnce(&mut Proposal)) -> Self {
        self.propose(|new, history| {
            new.first = Step { undo: Some(history.step_to(14).into()), ..history.step_to(8) };
            new.then = vec![history.step_to(9), Step { undo: Some(history.step_to(16).into()), ..history.step_to(10) }];
            new.recovery.late_seconds = 3_600;
            change(new);
        })
    }

    fn propose_a_script(self) -> Self {
        self.propose(|new, _| new.first.execution = Execution::Script(script("batch", "prune")))
    }

    fn send_the_steps(self) -> Self {
        self.send(Done).send(Done).send(Done)
    }

    fn by(mut self, number: u8, kinds: &[Kind]) -> Self {
        for &kind in kinds {
            let command = self.command(kind);
            let request = self.request(Role::Operator, number, command);
            self.submit(request).unwrap();
        }
        self
    }

    /// The state, and every request that has been sent.
    fn progress(&self) -> String {
        let sent = self.steps.iter().filter_map(|(_, command)| {
            let Command::StartDispatch { request, .. } = command else { return None };
            self.texts.iter().find(|text| Some(text.commitment()) == *request)
        });
        sent.fold(format!("{}:", self.incident.state), |line, request| format!("{line} {}", request.value))
    }

    fn answer_to_sending(&self, position: u32, limit: i64) -> &'static str {
        let request = self.clone().step_to(limit).execution.request();
        self.answer(Command::StartDispatch { attempt: self.attempt(), position, request })
    }

    fn exit_with(self, outcome: Dispatched, code: u8, output: &str) -> Self {
        let mut sent = self.then(&[StartDispatch]);
        let ending = Ending { exit_code: Some(code), output: Some(sent.seal(output)), ..sent.ending(outcome) };
        sent.play(Command::FinishDispatch(ending))
    }
}

fn planned() -> History {
    History::opened().with_passkeys().propose_a_plan(|_| {})
}

/// The plan ran and did not work, and its first undo is next.
pub fn about_to_undo() -> History {
    planned().then(&[ApproveUndo, Approve]).send_the_steps().observe(Verdict::NotRecovered)
}

/// A script fails, and works when it is approved again.
pub fn scripted() -> History {
    let approved = |history: History| history.propose_a_script().then(&[Approve]);
    let failed = approved(History::opened().with_passkeys()).exit_with(Failed, 3, "prune: busy");
    approved(failed).exit_with(Done, 0, "Freed 12 GB").then(REVIEWED)
}

pub fn carried_out() -> History {
    planned().then(&[Approve]).send_the_steps().then(REVIEWED)
}

pub fn undone() -> History {
    about_to_undo().send(Done).send(Done).then(&[Assess, Certify, Close])
}

/// Its steps take the uses 2, 3 and 4.
pub fn granted() -> History {
    let mut proposed = planned();
    let used = Use { number: 4, ..proposed.grant_use(|grant| grant.uses = 5) };
    proposed.play(Command::UseGrant(used.into())).send_the_steps().then(REVIEWED)
}

#[test]
fn a_script_is_sent_with_no_request_and_a_request_never_without() {
    let (script, request) = (History::opened().propose_a_script().then(&[Approve]), planned().then(&[Approve]));
    let bare = |history: &History| {
        history.answer(Command::StartDispatch { attempt: history.attempt(), position: 0, request: None })
    };
    assert_eq!([bare(&script), script.answer_to_sending(0, 8)], ["OK", "DIGEST_MISMATCH"]);
    assert_eq!([bare(&request), request.answer_to_sending(0, 8)], ["DIGEST_MISMATCH", "OK"]);
}

#[test]
fn a_script_that_was_sent_is_waited_for_and_never_sent_again() {
    let sent = History::opened().propose_a_script().then(&[Approve, StartDispatch]);
    assert_eq!(sent.incident.duty(), Some((Duty::AwaitRunner, sent.now)));
    assert_eq!([StartDispatch, Void, HoldDispatch].map(|kind| sent.answer_to(kind)), ["ILLEGAL_TRANSITION"; 3]);
}

#[test]
fn exit_0_is_done_and_any_other_is_a_failure_however_late_it_is_reported() {
    let approved = History::opened().propose_a_script().then(&[Approve]);
    let on_time = (approved.clone().then(&[StartDispatch]), Command::FinishDispatch as fn(Ending) -> Command);
    for (sent, report) in [on_time, (approved.send(Unknown), Command::ReportDispatch)] {
        let accepted = |code| {
            let ending = |outcome| Ending { exit_code: Some(code), ..sent.clone().ending(outcome) };
            Vec::from_iter(
                Dispatched::ALL.iter().copied().filter(|outcome| sent.answer(report(ending(*outcome))) == "OK"),
            )
        };
        assert_eq!([0, 1, 255].map(accepted), [[Done], [Failed], [Failed]]);
    }
}

#[test]
fn a_script_that_failed_is_not_measured_and_leaves_no_memory() {
    let Incident { state, attempt, memories, .. } =
        History::opened().propose_a_script().then(&[Approve]).exit_with(Failed, 3, "busy").incident;
    assert_eq!((state, attempt, memories), (State::Investigating, None, vec![]));
}

#[test]
fn a_plan_has_up_to_five_steps_none_by_hand_and_an_undo_has_no_undo() {
    let proposing = |change: fn(&mut Proposal, Step, Step)| {
        let mut history = History::opened();
        let (mut proposal, step) = (history.proposal(), history.step());
        let by_hand = Step { execution: Execution::Manual { steps: step.snapshot }, ..step.clone() };
        change(&mut proposal, step, by_hand);
        history.answer(Command::Propose(proposal.into()))
    };
    assert_eq!(proposing(|new, step, _| new.then = vec![Step { undo: Some(step.clone().into()), ..step }; 4]), "OK");
    let refused: [fn(&mut Proposal, Step, Step); 7] = [
        |new, step, _| new.then = vec![step; 5],
        |new, step, _| new.first.undo = Some(Step { undo: Some(step.clone().into()), ..step }.into()),
        |new, _, by_hand| new.then = vec![by_hand],
        |new, _, by_hand| new.first.undo = Some(by_hand.into()),
        |new, step, by_hand| (new.first, new.then) = (by_hand, vec![step]),
        |new, step, by_hand| new.first = Step { undo: Some(step.into()), ..by_hand },
        |new, mut step, _| {
            (step.fix.action, step.execution) = (MANUAL_STEPS.into(), Execution::Script(script("batch", "prune")));
            new.then = vec![step];
        },
    ];
    assert_eq!(refused.map(proposing), ["ILLEGAL_TRANSITION"; 7]);
}

#[test]
fn a_plan_runs_in_order_and_is_measured_from_the_end_of_its_last_step() {
    let begun = planned().then(&[Approve]).send(Done);
    assert_eq!(begun.progress(), "EXECUTING: 8");
    assert_eq!(begun.incident.duty().unwrap().0, Duty::Dispatch);
    let ended = begun.send(Done).send(Done);
    assert_eq!(ended.progress(), "OBSERVING_POSTCHECK: 8 9 10");
    assert_eq!(ended.incident.duty(), Some((Duty::Observe, ended.now.plus_seconds(90))));
}

#[test]
fn the_fixes_of_an_attempt_are_its_steps_in_order_without_their_undos() {
    let limits = |history: History| {
        Vec::from_iter(history.incident.attempt.unwrap().plan.fixes().map(|fix| fix.params["limit"].to_string()))
    };
    assert_eq!(limits(planned()), ["8", "9", "10"]);
    assert_eq!(limits(History::opened().then(&[AttestFix])), ["16"]);
}

#[test]
fn only_the_next_step_is_sent_with_its_own_request_and_only_once() {
    let begun = planned().then(&[Approve]).send(Done);
    assert_eq!(begun.answer_to_sending(1, 9), "OK");
    let others = [(0, 8), (2, 10), (3, 16), (1, 8), (1, 10), (2, 9), (u32::MAX, 9)];
    assert_eq!(others.map(|(position, limit)| begun.answer_to_sending(position, limit)), ["DIGEST_MISMATCH"; 7]);
    assert_eq!(begun.answer_to(FinishDispatch), "ILLEGAL_TRANSITION");
    let sent = begun.then(&[StartDispatch]);
    assert_eq!([sent.answer_to_sending(1, 9), sent.answer_to_sending(2, 10)], ["ILLEGAL_TRANSITION"; 2]);
}

#[test]
fn each_run_has_an_id_of_its_own() {
    let digest = Digest([0xab; 32]);
    let ids = [0, 1, 9].map(|position| Proposal::run_id(digest, position).replace(&digest.to_string(), "DIGEST"));
    assert_eq!(ids, ["DIGEST", "DIGEST-1", "DIGEST-9"]);
}

#[test]
fn a_plan_stops_at_the_first_step_that_is_not_done_and_undoes_nothing() {
    let begun = || planned().then(&[ApproveUndo, Approve]).send(Done);
    for (stopped, expected) in [
        (begun().send(Refused), "INVESTIGATING: 8 9"),
        (begun().send(Failed), "INVESTIGATING: 8 9"),
        (begun().send(Unknown).then(&[Abandon]), "INVESTIGATING: 8 9"),
        (begun().then(&[Void]), "INVESTIGATING: 8"),
    ] {
        assert_eq!((stopped.progress().as_str(), &stopped.incident.attempt), (expected, &None));
    }
}

#[test]
fn a_plan_goes_on_past_an_unknown_step_only_once_that_is_attested_or_reported() {
    let begun = || planned().then(&[Approve]).send(Done);
    let unknown = begun().send(Unknown);
    assert_eq!([unknown.answer_to_sending(1, 9), unknown.answer_to_sending(2, 10)], ["ILLEGAL_TRANSITION"; 2]);
    for learned in [Attest, ReportDispatch] {
        assert_eq!(unknown.clone().then(&[learned]).send(Done).progress(), "OBSERVING_POSTCHECK: 8 9 10");
    }
    assert_eq!(begun().then(&[HoldDispatch, Attest]).send(Done).progress(), "OBSERVING_POSTCHECK: 8 10");
}

#[test]
fn an_undo_is_signed_once_by_each_person_in_time_and_only_where_there_is_one() {
    assert_eq!(planned().then(&[ApproveUndo]).answer_to(ApproveUndo), "SEPARATION_OF_DUTIES");
    assert_eq!(History::opened().then(&[Propose]).answer_to(ApproveUndo), "ILLEGAL_TRANSITION");
    assert_eq!(planned().then(&[Approve]).answer_to(ApproveUndo), "ILLEGAL_TRANSITION");
    assert_eq!(
        History { now: planned().now.plus_seconds(899), ..planned() }.answer_to(ApproveUndo),
        "PROPOSAL_EXPIRED"
    );
    assert_eq!(planned().then(&[ApproveUndo]).progress(), "AWAITING_OPERATOR_APPROVAL:");
}

#[test]
fn undos_run_only_if_every_approver_signed_them() {
    let is_undone =
        |approved: History| approved.send_the_steps().observe(Verdict::NotRecovered).incident.state == State::Executing;
    let for_two = || History::opened().propose_a_plan(|new| new.approvers = 2);
    let (both, fix) = (&[ApproveUndo, Approve][..], &[Approve][..]);
    let signings = [(both, both), (both, fix), (fix, both), (fix, fix)];
    let undone = signings.map(|(first, second)| is_undone(for_two().then(first).by(COLLEAGUE, second)));
    assert_eq!(undone, [true, false, false, false]);
    assert!(!is_undone(planned().by(COLLEAGUE, &[ApproveUndo]).then(fix)), "a bystander's signature does not count");
    let withdrawn = for_two().then(both).then(&[WithdrawApproval, Approve]).by(COLLEAGUE, both);
    assert!(!is_undone(withdrawn), "nor does one that was withdrawn");
}

#[test]
fn only_the_verdict_not_recovered_sets_off_the_undos() {
    let ran = planned().then(&[ApproveUndo, Approve]).send_the_steps();
    let verdicts = [Verdict::Recovered, Verdict::Inconclusive, Verdict::NotRecovered];
    let states = verdicts.map(|verdict| ran.clone().observe(verdict).incident.state);
    assert_eq!(states, [State::PostcheckReady, State::PostcheckReady, State::Executing]);
    assert_eq!([StopWaiting, Abandon].map(|kind| ran.clone().then(&[kind]).progress()), ["INVESTIGATING: 8 9 10"; 2]);
}

#[test]
fn undos_run_from_the_last_step_to_the_first_and_each_once() {
    let undoing = about_to_undo();
    assert_eq!([undoing.answer_to_sending(2, 10), undoing.answer_to_sending(4, 14)], ["DIGEST_MISMATCH"; 2]);
    assert_eq!(undoing.clone().send(Done).answer_to_sending(3, 16), "DIGEST_MISMATCH");
    let undone = undoing.send(Done).send(Done);
    assert_eq!(undone.progress(), "POSTCHECK_READY: 8 9 10 16 14");
    assert_eq!([undone.answer_to_sending(4, 14), undone.answer_to(Observe)], ["ILLEGAL_TRANSITION"; 2]);
}

#[test]
fn the_failure_is_remembered_however_its_undos_end() {
    for ended in [
        about_to_undo().send(Done).send(Done),
        about_to_undo().send(Failed),
        about_to_undo().send(Done).send(Refused),
        about_to_undo().send(Unknown).then(&[Abandon]),
        about_to_undo().send(Done).send(Unknown).then(&[Attest]),
        about_to_undo().then(&[Void]),
    ] {
        let Incident { state, memories, .. } = ended.then(&[TimeOut]).incident;
        let outcomes = Vec::from_iter(memories.iter().map(|memory| memory.outcome));
        assert_eq!((state, outcomes), (State::Investigating, vec![Outcome::NotRecovered]));
    }
}

#[test]
fn whoever_signed_an_undo_does_not_review_the_fix() {
    let signed = planned().by(REVIEWER, &[ApproveUndo]).then(&[Approve]);
    assert_eq!(signed.send_the_steps().then(&[Observe, Assess]).answer_to(Certify), "SEPARATION_OF_DUTIES");
}

fn answer_to_grant(mut proposed: History, number: u32, change: impl FnOnce(&mut Grant)) -> &'static str {
    let used = Use { number, ..proposed.grant_use(change) };
    proposed.answer(Command::UseGrant(used.into()))
}

#[test]
fn a_grant_must_cover_every_step_and_every_undo() {
    let changes: [fn(&mut Step); 5] = [
        |step| step.fix.action = "restart".into(),
        |step| step.fix.target = "billing".into(),
        |step| step.definition = Some(Digest([2; 32])),
        |step| drop(step.fix.params.insert("limit".into(), Param::Integer(17))),
        |step| step.execution = Execution::Script(script("batch", "prune")),
    ];
    assert_eq!(answer_to_grant(planned(), 3, |_| {}), "OK");
    for change in changes {
        let in_a_step = History::opened().propose_a_plan(|new| change(&mut new.then[0]));
        let in_an_undo = History::opened().propose_a_plan(|new| change(new.then[1].undo.as_mut().unwrap()));
        assert_eq!([in_a_step, in_an_undo].map(|plan| answer_to_grant(plan, 3, |_| {})), ["OUTSIDE_GRANT"; 2]);
    }
}

#[test]
fn each_step_takes_a_use_of_the_grant() {
    let answers = [2, 3, 5, 6].map(|number| answer_to_grant(planned(), number, |grant| grant.uses = 5));
    assert_eq!(answers, ["OUTSIDE_GRANT", "OK", "OK", "OUTSIDE_GRANT"]);
    let uses = verify(&granted().full(), &trust(), Requirement::Passkey).unwrap().grant_uses;
    assert_eq!(Vec::from_iter(uses.iter().map(|used| (used.number, used.seq))), [(2, 3), (3, 3), (4, 3)]);
}

#[test]
fn a_grant_covers_only_the_script_and_runner_that_it_names() {
    let runs = [Some(script("batch", "prune")), Some(script("batch", "wipe")), Some(script("db", "prune")), None];
    let answers = runs.map(|run| answer_to_grant(History::opened().propose_a_script(), 1, |grant| grant.run = run));
    assert_eq!(answers, ["OK", "OUTSIDE_GRANT", "OUTSIDE_GRANT", "OUTSIDE_GRANT"]);
    let for_a_script = |grant: &mut Grant| grant.run = Some(script("batch", "prune"));
    assert_eq!(answer_to_grant(History::opened().then(&[Propose]), 1, for_a_script), "OUTSIDE_GRANT");
}

#[test]
fn a_grant_alone_sets_off_no_undo() {
    let after_failing = |mut proposed: History| {
        let used = Use { number: 3, ..proposed.grant_use(|_| {}) };
        proposed.play(Command::UseGrant(used.into())).send_the_steps().observe(Verdict::NotRecovered).incident.state
    };
    let signings = [planned(), planned().by(COLLEAGUE, &[ApproveUndo]), planned().then(&[ApproveUndo])];
    assert_eq!(signings.map(after_failing), [State::PostcheckReady, State::PostcheckReady, State::Executing]);
}

/// The plan is changed after it was signed, and the approval is made to name the new one.
fn replanned(change: fn(&mut Vec<Step>)) -> Vec<u8> {
    rewrite_list(&carried_out(), |steps| {
        let Command::Propose(proposal) = &mut steps[1].1 else { unreachable!() };
        change(&mut proposal.then);
        steps[2].1 = Command::Approve { attempt: steps[1].1.digest() };
        steps.iter_mut().for_each(|(event, command)| event.object = command.digest());
    })
}

/// The steps are sent as these positions and limits, in place of (0, 8), (1, 9) and (2, 10).
fn dispatched(runs: &[(u32, i64)]) -> Vec<u8> {
    let mut history = carried_out();
    let (attempt, honest) = (history.steps[1].0.object, history.steps[3..9].to_vec());
    let mut forged = Vec::new();
    for (index, &(position, limit)) in runs.iter().enumerate() {
        let start = Command::StartDispatch { attempt, position, request: history.step_to(limit).execution.request() };
        // Only the last claims to end the execution.
        let (finished, finish) = honest[if index + 1 == runs.len() { 5 } else { 1 }].clone();
        let at = honest[5].0.at;
        forged.push((Event { at, object: start.digest(), ..honest[0].0.clone() }, start));
        forged.push((Event { at, ..finished }, finish));
    }
    history.steps.splice(3..9, forged);
    rechain(history)
}

#[test]
fn the_honest_dispatches_survive_the_forgers_rewriting() {
    for zip in [dispatched(&[(0, 8), (1, 9), (2, 10)]), replanned(|_| {})] {
        let bundle = receipt::Bundle::from_zip(&zip).unwrap();
        assert_eq!(verify(&bundle, &trust(), Requirement::Passkey).err(), None);
    }
}

pub fn forgeries() -> Vec<Forgery> {
    let without_the_first_undo_approval = |history: &History| {
        rewrite_list(history, |steps| {
            steps.remove(steps.iter().position(|(_, command)| command.kind() == ApproveUndo).unwrap());
        })
    };
    let for_two = History::opened().with_passkeys().propose_a_plan(|new| new.approvers = 2);
    let by_two = for_two.then(&[ApproveUndo, Approve]).by(COLLEAGUE, &[ApproveUndo, Approve]).send_the_steps();
    let undone_by_two = by_two.observe(Verdict::NotRecovered).send(Done).send(Done).then(&[Assess, Close]);
    let approval_as_the_undos = rewrite_list(&undone(), |steps| steps[2].0.signature = steps[3].0.signature.clone());
    let underdrawn = rewrite(&granted(), UseGrant, |_, command| {
        let Command::UseGrant(used) = command else { unreachable!() };
        used.number = 2;
    });
    let mut under_a_grant = History::opened().with_passkeys().propose_a_script();
    let used = under_a_grant.grant_use(|grant| grant.run = Some(script("batch", "prune")));
    let under_a_grant = under_a_grant.play(Command::UseGrant(used.into()));
    let for_another_script = rewrite(&under_a_grant, UseGrant, |_, command| {
        *command = Command::UseGrant(
            under_a_grant.clone().grant_use(|grant| grant.run = Some(script("batch", "wipe"))).into(),
        );
    });
    let step = History::opened().step();
    use Code::*;
    vec![
        ("plan-step-added-after-signing", BadAssertion, replanned(|then| then.push(then[0].clone()))),
        ("plan-step-dropped-after-signing", BadAssertion, replanned(|then| drop(then.remove(0)))),
        ("plan-reordered-after-signing", BadAssertion, replanned(|then| then.swap(0, 1))),
        ("plan-step-added-in-dispatch", IllegalTransition, dispatched(&[(0, 8), (1, 9), (2, 10), (3, 16)])),
        ("plan-step-repeated-in-dispatch", BindingMismatch, dispatched(&[(0, 8), (0, 8), (1, 9), (2, 10)])),
        ("plan-step-dropped-in-dispatch", BindingMismatch, dispatched(&[(0, 8), (2, 10)])),
        ("plan-last-step-dropped-in-dispatch", IllegalTransition, dispatched(&[(0, 8), (1, 9)])),
        ("plan-reordered-in-dispatch", BindingMismatch, dispatched(&[(0, 8), (2, 10), (1, 9)])),
        ("plan-reordered-and-renumbered", BindingMismatch, dispatched(&[(0, 8), (1, 10), (2, 9)])),
        (
            "plan-goes-on-after-a-failure",
            IllegalTransition,
            with_member(&carried_out(), FinishDispatch, "/outcome", json!("failed")),
        ),
        ("plan-of-six-steps", IllegalTransition, with_member(&carried_out(), Propose, "/then", json!(vec![step; 5]))),
        ("undo-that-nobody-signed", IllegalTransition, without_the_first_undo_approval(&undone())),
        ("undo-that-one-of-two-signed", IllegalTransition, without_the_first_undo_approval(&undone_by_two)),
        ("undo-under-the-fixs-signature", BadAssertion, approval_as_the_undos),
        (
            "script-exit-code-belied",
            IllegalTransition,
            with_member(&scripted(), FinishDispatch, "/exit_code", json!(0)),
        ),
        ("script-exit-code-256", Malformed, with_member(&scripted(), FinishDispatch, "/exit_code", json!(256))),
        ("grant-underdrawn-by-a-plan", OutsideGrant, underdrawn),
        ("grant-for-another-script", OutsideGrant, for_another_script),
        ("position-0-spelled-out", Malformed, with_member(&scripted(), StartDispatch, "/position", json!(0))),
        ("empty-plan-spelled-out", Malformed, with_member(&scripted(), Propose, "/then", json!([]))),
    ]
}
