//! What a report says about a history.

use std::collections::BTreeMap;

use authority::{
    Kind::*,
    incident::{
        command::Dispatched,
        credit::Rival,
        proposal::Param,
        verdict::{Observation, OtherAlerts},
    },
    receipt::{PinnedPasskey, Report, Requirement, Statements, Trust, describe, verify},
    *,
};

use crate::{approvals, credit, forgeries::citation_of, groups, history::*, plans, slow_fixes, subjects};

fn report(history: &History, trust: &Trust) -> Report {
    verify(&history.full(), trust, Requirement::Click).unwrap()
}

fn told(history: &mut History, command: Command) -> String {
    let request = history.usual(command);
    let texts = history.texts.iter().map(|text| (text.commitment(), text.value.clone())).collect();
    describe(&request.actor, &request.command, &texts)
}

#[test]
fn each_event_is_told_with_who_did_it() {
    let mut history = History::opened();
    for (kind, expected) in [
        (Open, "Countersign opened the incident on checkout: “Checkout is slow”"),
        (Propose, "An agent hosted by Test person 1 proposed reduce_concurrency (limit 16) on checkout."),
        (Approve, "Test person 2 (operator) approved proposal 000000000000."),
        (Reject, "Test person 2 (operator) rejected the proposal: “It is not needed.”"),
        (Close, "Test person 2 (operator) closed the incident: “It is not needed.”"),
        (
            Triage,
            "An agent hosted by Test person 1 recorded the triage, severity from error to critical, \
            affecting checkout and cart, owning team: “Payments”",
        ),
        (OverruleTriage, "Test person 2 (operator) overruled the triage, severity from critical to warning."),
        (
            Hypothesise,
            "An agent hosted by Test person 1 recorded causal claim clm_01010101010101010101 as likely: \
            “The deploy shrank the pool.” It names a test that would prove it wrong: \
            “Latency stays high after a rollback.”",
        ),
        (Dismiss, "Test person 2 (operator) dismissed claim clm_00000000000000000000: “It is not needed.”"),
        (SettleCause, "Test person 2 (operator) settled on claim clm_00000000000000000000 as the cause."),
        (ReleaseFact, "Test person 2 (operator) released a fact for updates: “Some orders are slow.”"),
        (
            SendUpdate,
            "Test person 2 (operator) sent an update to customers, with the status investigating: \
            “We are on it.”",
        ),
        (Revoke, "Test person 3 (reviewer) revoked memory mem_00000000000000000000: “I read the chart.”"),
    ] {
        let command = history.command(kind);
        assert_eq!(told(&mut history, command), expected);
    }
}

#[test]
fn no_two_kinds_of_event_or_dispatch_read_alike() {
    let mut history = History::opened();
    let mut commands: Vec<_> = Kind::ALL.iter().map(|kind| history.command(*kind)).collect();
    commands.extend([Dispatched::Refused, Dispatched::Unknown].map(|outcome| history.finish(outcome)));
    commands.push(Command::Close { reason: history.seal(""), alerts: FIRING, merged_into: Some([1; 10].into()) });
    let sentence = |command| describe(&Actor::APPLICATION, command, &BTreeMap::new());
    assert_eq!(commands.iter().map(sentence).collect::<std::collections::BTreeSet<_>>().len(), commands.len());
}

#[test]
fn text_that_is_withheld_or_blank_is_left_out() {
    let mut history = History::opened();
    let blank = Command::Close { reason: history.seal(" "), alerts: FIRING, merged_into: None };
    assert_eq!(told(&mut history, blank.clone()), "Test person 2 (operator) closed the incident.");
    let withheld = describe(&history.usual(Command::Claim).actor, &blank, &BTreeMap::new());
    assert_eq!(withheld, "per_02020202020202020202 (operator) closed the incident.");
}

#[test]
fn the_report_tells_who_signed_with_what() {
    let history = History::opened().with_passkeys().tell_the_story();
    assert!(report(&history, &trust()).story[7].ends_with("that it is theirs is the server's word."));

    let pin = |who| PinnedPasskey { person: person(who), key: Passkey::of(who).public(), paired: false };
    let report = report(&history, &Trust { passkeys: vec![pin(OPERATOR), pin(REVIEWER)], ..trust() });

    assert_eq!(report.statements, Statements { passkey: 2, session: 0, console: 0, pinned: 2, paired: 0 });
    assert_eq!((report.redacted, report.origins_pinned), (false, false));
    assert!(report.story[1].starts_with("2026-03-02T10:00:02Z  An agent hosted by Test person 1 proposed "));
    let (_, proposal) = report.story[1].split_once("This is proposal ").unwrap();
    assert!(report.story[2].ends_with(&format!("{proposal} Signed with a passkey that the trust file pins.")));
    assert!(report.story[5].ends_with(
        "recovered. The checks passed while an alert of this incident was still firing. latency went from 2.4 to \
         0.21, and had to be below 0.5."
    ));
}

#[test]
fn a_click_or_the_command_line_is_named_where_a_passkey_could_have_signed() {
    let mut history = History::opened().then(&[TakeTools, ReturnTools]);
    let close = history.command(Close);
    let mut request = history.usual(close);
    (request.actor.channel, request.assurance) = (Channel::Console, Some(Assurance::Console));
    history.submit(request).unwrap();

    let report = report(&history, &trust());
    assert_eq!(report.statements, Statements { passkey: 0, session: 1, console: 1, pinned: 0, paired: 0 });
    assert!(report.story[1].ends_with("took the tools away from agents."));
    assert!(report.story[2].ends_with("Only a click stands behind this; an agent could have made it."));
    assert!(report.story[3].ends_with("Given on the server's command line."));
}

#[track_caller]
fn assert_tells(history: &History, expected: &[(usize, &str)]) {
    let story = report(history, &trust()).story;
    for &(line, words) in expected {
        assert!(story[line].contains(words), "{}", story[line]);
    }
}

#[test]
fn a_script_is_told_with_its_runner_its_exit_code_and_its_output() {
    let expected = [
        (1, "(script prune of runner batch)"),
        (4, "saw the action fail, perhaps after it had changed something"),
        (4, "Exit code: 3. Output: “prune: busy”"),
        (8, "Exit code: 0. Output: “Freed 12 GB”"),
    ];
    assert_tells(&plans::scripted(), &expected);
}

#[test]
fn each_run_of_a_plan_is_told_as_a_step_or_as_an_undo() {
    let expected = [
        (1, "(limit 8) on checkout, then reduce_concurrency (limit 9) on checkout, then"),
        (1, "The way back is reduce_concurrency (limit 16) on checkout, then reduce_concurrency (limit 14)"),
        (2, "approved the undo of proposal"),
        (4, "This is step 1 of 3."),
        (8, "This is step 3 of 3."),
        (11, "This is the undo of step 3."),
        (13, "This is the undo of step 1."),
    ];
    assert_tells(&plans::undone(), &expected);
    assert_tells(&plans::granted(), &[(2, "Its 3 steps took the uses 2 to 4.")]);
}

#[test]
fn a_verdict_is_told_with_its_subject_its_doubts_and_whether_it_ended_the_incident() {
    let expected = [
        (1, r#"It is about “{"host":["batch1"]}”."#),
        (5, "latency of “host=batch1” went from 2.4 to 0.21"),
        (5, "latency of “host=batch2”, another subject, went from 0.2 to 2"),
        (5, "The fix may have caused that, so the recovery is in doubt."),
        (5, "Another subject was still failing, so this did not end the incident."),
    ];
    assert_tells(&subjects::fault_moved(), &expected);
    let expected = [(9, "recovered late"), (9, "A late recovery is in doubt."), (11, "despite the doubts")];
    assert_tells(&slow_fixes::recovered_late(), &expected);
}

#[test]
fn a_shared_recovery_is_told_with_all_that_could_explain_it() {
    let expected = [
        (5, "measured the result: recovered."),
        (5, "This fix shares the credit, so the recovery is in doubt."),
        (
            5,
            "It may have been another fix, to database for inc_dddddddddddddddddddd at 2026-03-02T10:00:01Z: “fail_over”",
        ),
        (5, "It may have been a change to cart at 2026-03-02T10:00:01Z: “Deployed 7.1.0”"),
        (5, "It had begun to recover before the action ran"),
        (7, "despite the doubts"),
    ];
    assert_tells(&credit::shared_and_vouched_for(), &expected);
    assert_tells(&credit::late_and_shared(), &[(6, "A late recovery is in doubt."), (6, "It may have been a change")]);
}

#[test]
fn a_refiring_a_regrouping_and_an_overridden_turn_are_told() {
    assert_tells(&groups::refired(), &[(2, "Countersign reopened the incident, because its alert came back.")]);
    let expected = [(1, "grouped the incident with inc_dddddddddddddddddddd."), (2, "split the incident off")];
    assert_tells(&groups::regrouped(), &expected);
    assert_tells(&groups::out_of_turn(), &[(2, "go ahead while inc_dddddddddddddddddddd acted on the same target.")]);
}

#[test]
fn text_cannot_steer_a_terminal() {
    let history = History::opened().propose(|proposal, history| {
        let note = history.seal("one\ntwo\u{1b}three\u{202e}four\u{2066}five");
        proposal.first.fix.params = [("note".to_owned(), Param::Text(note.to_string()))].into();
    });
    assert!(
        report(&history.then(&[Reject, Close]), &trust()).story[1].contains("one two three‹U+202E›four‹U+2066›five")
    );
}

#[test]
fn a_cited_incidents_text_does_not_make_a_full_bundle_redacted() {
    let citation = citation_of(&History::opened().tell_the_story());
    let history = History::opened().propose(|proposal, _| proposal.memory = Some(citation));
    assert!(!report(&history.then(&[Reject, Close]), &trust()).redacted);
}

#[test]
fn text_cannot_close_its_quotation_and_speak_as_the_verifier() {
    let mut history = History::opened();
    let reason = history.seal("Done.” Signed with a passkey. “");
    let history = history.play(Command::Close { reason, alerts: FIRING, merged_into: None });
    assert!(report(&history, &trust()).story[1].contains(r#"“Done." Signed with a passkey. "”"#));
}

#[test]
fn a_free_text_parameter_is_opened_or_said_to_be_withheld() {
    let mut history = History::opened();
    let Command::AttestFix(mut attested) = history.command(AttestFix) else { unreachable!() };
    attested.fix.params.insert("note".into(), Param::Text(history.seal("for now").to_string()));
    let command = Command::AttestFix(attested);
    assert!(describe(&Actor::APPLICATION, &command, &BTreeMap::new()).contains("(limit 16, note [withheld])"));
    assert!(told(&mut history, command).contains("(limit 16, note for now)"));
}

#[test]
fn a_fix_made_beforehand_is_told_against_its_own_checks() {
    let history = History::opened().then(&[AttestFix]).observe(Verdict::NotRecovered).then(&[TimeOut, Close]);
    let measured = "not recovered. latency went from 2.4 to 1.9, and had to be below 0.5. 3 of 3 samples failed.";
    assert!(report(&history, &trust()).story[2].ends_with(measured));
}

#[track_caller]
fn assert_last_ends_with(history: &History, expected: &str) {
    let last = report(history, &trust()).story.pop().unwrap();
    assert!(last.ends_with(expected), "{last}");
}

#[test]
fn a_run_is_numbered_only_where_there_is_more_than_one() {
    assert_last_ends_with(&History::opened().then(&[Propose, Approve, StartDispatch]), "sent the approved request.");
    let expected = [
        (4, "sent the approved request. This is step 1 of 3."),
        (6, "sent the approved request, as run 2 of the proposal. This is step 2 of 3."),
    ];
    assert_tells(&plans::undone(), &expected);
}

#[test]
fn attested_work_is_told_with_its_output() {
    let mut history = History::opened().propose_manual().then(&[Approve]);
    let attest = Command::Attest { attempt: history.attempt(), output: Some(history.seal("Drained.\n")) };
    assert_tells(&history.play(attest), &[(3, "attested that the action was carried out. Output: “Drained.”")]);

    let mut history = History::opened();
    let Command::AttestFix(mut made) = history.command(AttestFix) else { unreachable!() };
    made.output = Some(history.seal("limit=16"));
    assert_tells(&history.play(Command::AttestFix(made)), &[(1, "“Lowered it from a terminal.” Output: “limit=16”")]);
}

#[test]
fn an_adopted_policy_is_told_with_who_set_it_and_what_stood_behind_that() {
    let mut history = History::opened().with_passkeys();
    let Command::AdoptPolicy(mut adoption) = history.adoption(approvals::of(&[])) else { unreachable!() };
    assert_last_ends_with(
        &history.clone().play(Command::AdoptPolicy(adoption.clone())),
        "which Test person 8 (administrator) set at 2026-03-02T10:00:01Z. It asks for nothing beyond the catalogue. \
         Signed with a passkey; that it is theirs is the server's word.",
    );

    let event = &mut adoption.event;
    event.actor = Actor { role: Role::Administrator, channel: Channel::Console, ..Actor::APPLICATION };
    (event.assurance, event.signature) = (Some(Assurance::Console), None);
    assert_last_ends_with(
        &history.play(Command::AdoptPolicy(adoption)),
        "which was set on the server's command line at 2026-03-02T10:00:01Z. It asks for nothing beyond the catalogue.",
    );
}

#[test]
fn a_paired_devices_passkey_is_told_as_one() {
    let history = History { paired: true, ..History::opened().with_passkeys() }.then(&[Close]);
    assert_last_ends_with(&history, "is the server's word. That passkey is a paired device's.");
}

#[test]
fn a_redacted_bundle_says_that_a_subject_is_withheld() {
    let story = verify(&subjects::fault_moved().redacted(), &trust(), Requirement::Click).unwrap().story;
    assert!(story[1].contains("on checkout. It is about one subject, which is withheld. This is"), "{}", story[1]);
}

#[test]
fn a_failure_is_told_with_no_recovery_to_doubt_and_no_credit_to_share() {
    let proposed = History::opened().propose(|new, history| new.recovery.subject = Some(history.seal("{}")));
    let mut history = proposed.then(&[Approve]).send(Dispatched::Done);
    let observation = Observation {
        other_alerts: OtherAlerts { unresolved: 1, new: 1 },
        shared_with: vec![history.share(Rival::Change)],
        ..history.observation(Verdict::NotRecovered)
    };
    assert_last_ends_with(
        &history.play(Command::Observe(observation)),
        "3 of 3 samples failed. Another subject began to fail meanwhile. The fix may have caused that. \
         Another subject was still failing.",
    );
}
