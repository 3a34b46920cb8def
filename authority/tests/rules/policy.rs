//! Every state × command × role, against a literal table.

use authority::{
    Kind::*,
    incident::{command::Dispatched, policy::POLICY},
    *,
};

use crate::history::*;

/// Each line is `state command role → next state`. What is not listed must be refused.
/// `*` stands for every state, and `=` for staying in it.
const ALLOWED: &str = "
    INVESTIGATING                mitigation_proposed    agent        AWAITING_OPERATOR_APPROVAL
    INVESTIGATING                mitigation_proposed    operator     AWAITING_OPERATOR_APPROVAL
    INVESTIGATING                fix_attested           operator     OBSERVING_POSTCHECK
    INVESTIGATING                incident_closed        operator     CLOSED
    INVESTIGATING                incident_self_resolved application  CLOSED
    INVESTIGATING                incident_claimed       operator     =
    INVESTIGATING                triage_recorded        agent        =
    INVESTIGATING                triage_recorded        operator     =
    INVESTIGATING                triage_overruled       operator     =
    INVESTIGATING                hypothesis_recorded    agent        =
    AWAITING_OPERATOR_APPROVAL   proposal_approved      operator     EXECUTING
    AWAITING_OPERATOR_APPROVAL   grant_used             application  EXECUTING
    AWAITING_OPERATOR_APPROVAL   proposal_rejected      operator     INVESTIGATING
    AWAITING_OPERATOR_APPROVAL   proposal_expired       application  INVESTIGATING
    AWAITING_OPERATOR_APPROVAL   proposal_voided        application  INVESTIGATING
    AWAITING_OPERATOR_APPROVAL   incident_claimed       operator     =
    AWAITING_OPERATOR_APPROVAL   triage_overruled       operator     =
    APPROVED_AWAITING_EXECUTION  action_attested        operator     OBSERVING_POSTCHECK
    APPROVED_AWAITING_EXECUTION  attempt_abandoned      operator     INVESTIGATING
    APPROVED_AWAITING_EXECUTION  incident_claimed       operator     =
    APPROVED_AWAITING_EXECUTION  triage_overruled       operator     =
    EXECUTING                    dispatch_started       application  =
    EXECUTING                    dispatch_finished      application  OBSERVING_POSTCHECK
    EXECUTING                    proposal_voided        application  INVESTIGATING
    EXECUTING                    incident_claimed       operator     =
    EXECUTING                    triage_overruled       operator     =
    EXECUTION_UNKNOWN            action_attested        operator     OBSERVING_POSTCHECK
    EXECUTION_UNKNOWN            attempt_abandoned      operator     INVESTIGATING
    EXECUTION_UNKNOWN            incident_claimed       operator     =
    EXECUTION_UNKNOWN            triage_overruled       operator     =
    EXECUTION_UNKNOWN            dispatch_reported      application  OBSERVING_POSTCHECK
    OBSERVING_POSTCHECK          postcheck_observed     application  POSTCHECK_READY
    OBSERVING_POSTCHECK          postcheck_unavailable  application  POSTCHECK_UNAVAILABLE
    OBSERVING_POSTCHECK          postcheck_rescheduled  application  =
    OBSERVING_POSTCHECK          attempt_abandoned      operator     INVESTIGATING
    OBSERVING_POSTCHECK          incident_claimed       operator     =
    OBSERVING_POSTCHECK          triage_overruled       operator     =
    POSTCHECK_UNAVAILABLE        postcheck_retried      operator     OBSERVING_POSTCHECK
    POSTCHECK_UNAVAILABLE        attempt_abandoned      operator     INVESTIGATING
    POSTCHECK_UNAVAILABLE        incident_claimed       operator     =
    POSTCHECK_UNAVAILABLE        triage_overruled       operator     =
    POSTCHECK_READY              postcheck_assessed     agent        PENDING_REVIEW
    POSTCHECK_READY              postcheck_assessed     operator     PENDING_REVIEW
    POSTCHECK_READY              assessment_timed_out   application  PENDING_REVIEW
    POSTCHECK_READY              incident_claimed       operator     =
    POSTCHECK_READY              triage_overruled       operator     =
    PENDING_REVIEW               memory_certified       reviewer     REVIEWED
    PENDING_REVIEW               memory_quarantined     reviewer     REVIEWED
    PENDING_REVIEW               memory_rejected        reviewer     REVIEWED
    CLOSED                       fix_attested           operator     OBSERVING_POSTCHECK
    CLOSED                       incident_reopened      operator     INVESTIGATING
    AWAITING_OPERATOR_APPROVAL   approval_withdrawn     application  =
    EXECUTING                    dispatch_held          application  EXECUTION_UNKNOWN
    AWAITING_OPERATOR_APPROVAL   undo_approved          operator     =
    OBSERVING_POSTCHECK          waiting_stopped        operator     INVESTIGATING
    INVESTIGATING                late_recovery_observed application  POSTCHECK_READY
    AWAITING_OPERATOR_APPROVAL   late_recovery_observed application  POSTCHECK_READY
    OBSERVING_POSTCHECK          late_recovery_observed application  POSTCHECK_READY
    POSTCHECK_READY              late_recovery_observed application  =
    CLOSED                       incident_refired       application  INVESTIGATING
    INVESTIGATING                incident_regrouped     operator     =
    AWAITING_OPERATOR_APPROVAL   incident_regrouped     operator     =
    APPROVED_AWAITING_EXECUTION  incident_regrouped     operator     =
    EXECUTING                    incident_regrouped     operator     =
    EXECUTION_UNKNOWN            incident_regrouped     operator     =
    OBSERVING_POSTCHECK          incident_regrouped     operator     =
    POSTCHECK_UNAVAILABLE        incident_regrouped     operator     =
    POSTCHECK_READY              incident_regrouped     operator     =
    AWAITING_OPERATOR_APPROVAL   turn_overridden        operator     =
    AWAITING_OPERATOR_APPROVAL   proposal_replaced      operator     INVESTIGATING
    AWAITING_OPERATOR_APPROVAL   policy_overridden      operator     =
    *                            policy_adopted         application  =
    *                            override_signed_off    operator     =
    *                            clock_corrected        application  =
    *                            tools_taken            operator     =
    *                            tools_returned         operator     =
    *                            hypothesis_recorded    operator     =
    *                            hypothesis_dismissed   operator     =
    *                            cause_settled          operator     =
    *                            fact_released          operator     =
    *                            note_signed            operator     =
    *                            update_sent            operator     =
    *                            memory_certified       reviewer     =
    *                            memory_quarantined     reviewer     =
    *                            memory_rejected        reviewer     =
    *                            memory_revoked         reviewer     =
    *                            memory_superseded      reviewer     =
    *                            memory_expired         reviewer     =
    *                            memory_expired         application  =
    *                            memory_reopened        application  =
";

/// An incident in `state` that meets every condition of `kind` which has nothing to do with state
/// or role, so that only those two can be the reason for a refusal.
fn ripe(state: State, kind: Kind) -> History {
    let patient = || History::opened().propose_patiently().then(&[Approve]).send(Dispatched::Done);
    let opened = if kind == ObserveLate { patient().then(&[StopWaiting]) } else { History::opened() };
    let mut history = match state {
        State::Observing if kind == ObserveLate => patient(),
        State::PostcheckReady if kind == ObserveLate => patient().observe(Verdict::NotRecovered),
        State::AwaitingApproval if kind == ApproveUndo => {
            opened.propose(|new, history| new.first.undo = Some(history.step().into()))
        }
        State::Investigating => opened,
        State::AwaitingApproval if kind == WithdrawApproval => {
            opened.propose(|new, _| new.approvers = 2).then(&[Approve])
        }
        State::AwaitingApproval => opened.then(&[Propose]),
        State::AwaitingExecution => opened.propose_manual().then(&[Approve]),
        State::Executing if kind == FinishDispatch => opened.then(&[Propose, Approve, StartDispatch]),
        State::Executing => opened.then(&[Propose, Approve]),
        State::ExecutionUnknown => {
            let mut sent = opened.then(&[Propose, Approve, StartDispatch]);
            let finish = sent.finish(Dispatched::Unknown);
            sent.play(finish)
        }
        State::Observing => opened.run_a_fix().then(&[FailToObserve, Retry]),
        State::PostcheckUnavailable => opened.run_a_fix().then(&[FailToObserve]),
        State::PostcheckReady => opened.run_a_fix().then(&[Observe]),
        State::PendingReview => opened.run_a_fix().then(&[Observe, Assess]),
        State::Reviewed => opened.tell_the_story(),
        State::Closed if kind == Refire => opened.then(&[SelfResolve]),
        State::Closed => opened.then(&[Close]),
    };
    assert_eq!(history.incident.state, state);
    if matches!(kind, Dismiss | SettleCause) {
        let claim = history.claim();
        history.incident.board.claims.push(claim);
    }
    if kind == OverridePolicy {
        history.incident.in_force.policy = crate::approvals::of(&[crate::approvals::TWO]);
    }
    if kind == SignOff {
        history.incident.open_overrides.insert(history.attempt(), [].into());
    }
    history.incident.tools_taken = kind == ReturnTools;
    if !(state == State::PendingReview && matches!(kind, Certify | Quarantine | RejectMemory)) {
        // Imported documents are the one kind that every ruling fits and that moves no incident.
        let mut memory = memory::Memory::new([1; 10].into(), Digest([1; 32]), memory::Outcome::Unmeasured, [].into());
        if matches!(kind, Revoke | Supersede | ExpireMemory | ReopenMemory) {
            (memory.state, memory.expires_at) = (memory::Lifecycle::Certified, Some(history.now));
        }
        history.incident.memories.push(memory);
    }
    history
}

#[test]
fn every_state_command_and_role_matches_the_table() {
    let table: Vec<Vec<&str>> = ALLOWED.trim().lines().map(|line| line.split_whitespace().collect()).collect();
    for &state in State::ALL {
        for &kind in Kind::ALL {
            let ripe = ripe(state, kind);
            for &role in Role::ALL {
                let row = table
                    .iter()
                    .find(|row| [state.as_str(), "*"].contains(&row[0]) && row[1..3] == [kind.as_str(), role.as_str()]);
                let expected = row.map(|row| if row[3] == "=" { state.as_str() } else { row[3] });

                let mut history = ripe.clone();
                let command = history.command(kind);
                // A ruling on the newest memory ends the review, so the stand-in that it names becomes the oldest.
                history.incident.memories.reverse();
                history.wait_for(kind);
                let request = history.request(role, REVIEWER, command);
                let outcome = history.submit(request).map(|()| history.incident.state.as_str());
                assert_eq!(outcome.clone().ok(), expected, "{state} × {kind} × {role}: {outcome:?}");
            }
        }
    }
}

#[test]
fn each_state_offers_its_tools_and_names_its_owner() {
    let expected = [
        ("INVESTIGATING", "AGENT", "record_triage record_hypothesis propose_mitigation"),
        ("AWAITING_OPERATOR_APPROVAL", "OPERATOR", ""),
        ("APPROVED_AWAITING_EXECUTION", "OPERATOR", ""),
        ("EXECUTING", "APPLICATION", ""),
        ("EXECUTION_UNKNOWN", "OPERATOR", ""),
        ("OBSERVING_POSTCHECK", "APPLICATION", ""),
        ("POSTCHECK_UNAVAILABLE", "OPERATOR", ""),
        ("POSTCHECK_READY", "AGENT", "record_postcheck_assessment"),
        ("PENDING_REVIEW", "REVIEWER", ""),
        ("REVIEWED", "NONE", ""),
        ("CLOSED", "NONE", ""),
    ];

    assert_eq!(expected.len(), State::ALL.len());
    for (state, owner, in_turn) in expected {
        let mut incident = ripe(state.parse().unwrap(), Claim).incident;
        assert_eq!(
            (incident.owner().as_str(), incident.standing().tools.join(" ").as_str()),
            (owner, in_turn),
            "{state}"
        );

        incident.tools_taken = true;
        assert!(incident.standing().tools.is_empty());
        assert_ne!(incident.owner(), Owner::Agent);
    }
}

#[test]
fn an_agent_is_told_why_a_tool_is_withheld() {
    let expected = [
        "No attempt is waiting for an assessment.",
        "An operator is deciding on a proposal.",
        "An operator is carrying out the action.",
        "The approved action is running.",
        "An operator must say whether the action ran.",
        "The result is still being measured.",
        "The result could not be measured.",
        "The last attempt needs its assessment first.",
        "The service recovered; a reviewer is next.",
        "The incident is over.",
        "The incident is over.",
    ];
    assert_eq!(expected.len(), State::ALL.len());
    for (&state, reason) in State::ALL.iter().zip(expected) {
        let (kind, tool) = match state {
            State::Investigating => (Assess, "record_postcheck_assessment"),
            _ => (Propose, "propose_mitigation"),
        };
        let mut history = ripe(state, Claim);
        let command = history.command(kind);
        let request = history.usual(command);
        assert_eq!(history.submit(request), Err(Refusal::ToolUnavailable(tool, reason)), "{state}");
    }
}

#[test]
fn a_tool_that_belongs_to_no_state_is_withheld_only_once_the_tools_are_taken() {
    let withheld = |kinds| History::opened().then(kinds).incident.withholds_tools(None);
    assert_eq!([&[][..], &[Close], &[TakeTools]].map(withheld), [None, None, Some("An operator took the tools away.")]);
}

#[test]
fn an_incident_has_ended_only_when_it_is_reviewed_or_closed() {
    assert_eq!(Vec::from_iter(State::ALL.iter().filter(|state| state.is_final())), [&State::Reviewed, &State::Closed]);
}

#[test]
fn a_ledger_begins_with_its_opening_and_has_no_other() {
    let answers = [History::unopened(), History::opened()].map(|it| [Open, Claim].map(|kind| it.answer_to(kind)));
    assert_eq!(answers, [["OK", "ILLEGAL_TRANSITION"], ["ILLEGAL_TRANSITION", "OK"]]);
}

#[test]
fn a_caller_that_names_an_epoch_must_name_the_current_one() {
    let mut history = History::opened().then(&[Propose]);
    let request = history.usual(Command::Claim);
    let refusals = [None, Some(2), Some(1), Some(3)]
        .map(|seen| decide(&history.incident, &Request { epoch: seen.map(Epoch), ..request.clone() }).err());
    let stale = Some(Refusal::StaleEpoch(Epoch(2)));
    assert_eq!(refusals, [None, None, stale.clone(), stale]);
    assert_eq!(Epoch(2).to_string(), "2");
}

#[test]
fn the_use_of_a_grant_and_no_other_event_has_the_assurance_grant() {
    let mut history = History::opened().then(&[Propose]);
    let refusals = [UseGrant, Void].map(|kind| {
        let request = by_application(history.command(kind), history.now);
        [None, Some(Assurance::Grant)]
            .map(|assurance| decide(&history.incident, &Request { assurance, ..request.clone() }).err())
    });
    let forbidden = |kind| Some(Refusal::Forbidden(Role::Application, kind));
    assert_eq!(refusals, [[forbidden(UseGrant), None], [None, forbidden(Void)]]);
}

#[test]
fn only_a_person_is_asked_for_a_statement() {
    let incident = History::opened().incident;
    let needs = [(ExpireMemory, Role::Reviewer), (ExpireMemory, Role::Application), (Claim, Role::Operator)];
    assert_eq!(needs.map(|(kind, role)| incident.needs_statement(kind, role)), [true, false, false]);
}

#[test]
fn a_form_that_mirrors_a_tool_needs_a_statement_once_the_tool_is_taken() {
    let history = History::opened();
    assert!(!history.incident.needs_statement(Propose, Role::Operator));
    assert!(history.then(&[TakeTools]).incident.needs_statement(Propose, Role::Operator));
}

#[test]
fn an_attempt_that_began_in_closed_returns_there() {
    let history = History::opened().then(&[Close, AttestFix]).observe(Verdict::NotRecovered).then(&[Assess]);
    assert_eq!((history.incident.state, history.incident.settled), (State::Closed, true));
}

#[test]
fn a_nearly_full_ledger_lets_work_end_but_not_begin() {
    let mut history = History::opened();
    history.incident.head.seq = 1_999;
    let mut history = history.then(&[Propose, Reject]);
    let command = history.command(Propose);
    let request = history.usual(command);
    assert_eq!(history.submit(request), Err(Refusal::LedgerFull));
    assert_eq!(history.then(&[Close]).incident.state, State::Closed);
}

#[test]
fn the_table_in_the_specification_is_the_one_that_runs() {
    fn cell<T: std::fmt::Display>(words: &[T]) -> String {
        words.iter().map(|word| format!(" `{word}`")).collect()
    }
    let rows = POLICY.iter().map(|rule| {
        let states = if rule.states == State::ALL { " *any*".into() } else { cell(rule.states) };
        format!(
            "| `{}` |{states} |{} | `{}` |{} |",
            rule.event,
            cell(rule.roles),
            rule.statement,
            cell(rule.tool.as_slice())
        )
    });
    let specification = include_str!("../../../docs/receipt-format.md");
    let documented = specification.lines().skip_while(|line| *line != "<!-- policy -->").skip(3);
    assert_eq!(documented.take_while(|line| *line != "<!-- /policy -->").collect::<Vec<_>>(), rows.collect::<Vec<_>>());
}
