//! The policy table: which role may cause which event in which state.

use serde::Serialize;

use crate::{Format, Kind, Role, State, Tool, words};

words! {
    /// When a person must sign a statement for the command. It is waived only where a click
    /// gives an agent nothing that it lacked.
    pub enum Signing {
        Never = "never",
        UnlessToolOffered = "unless_tool_offered",
        Always = "always",
    }
}

/// Which part of a ledger's room an event takes. The limits keep every receipt within what a verifier accepts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Room {
    /// Triage and claims stop first, so that no amount of talk can use up the room that a proposal needs.
    Talk,
    /// Each attempt also leaves a memory, and an incident holds only so many.
    Attempts,
    Decisions,
    /// Whatever is under way may always end, so that a full ledger never traps an incident. No agent can repeat one of
    /// these: each follows an event that has a limit, or needs one from the application.
    Endings,
}

#[derive(Debug, Serialize)]
pub struct Rule {
    pub event: Kind,
    pub states: &'static [State],
    pub roles: &'static [Role],
    pub statement: Signing,
    /// The tool through which an agent issues the command, and only while that is on offer.
    pub tool: Option<Tool>,
    #[serde(skip)]
    pub room: Room,
    /// The first format that has this row.
    #[serde(skip)]
    pub since: Format,
}

#[rustfmt::skip]
pub const POLICY: &[Rule] = {
    use {Kind::*, Role::*, Room::*, Signing::*, State::*};
    const ANY: &[State] = State::ALL;
    const BURNING: &[State] = &[Investigating, AwaitingApproval, AwaitingExecution, Executing, ExecutionUnknown, Observing, PostcheckUnavailable, PostcheckReady];
    const STALLABLE: &[State] = &[AwaitingExecution, ExecutionUnknown, Observing, PostcheckUnavailable];
    const WATCHING: &[State] = &[Investigating, AwaitingApproval, Observing, PostcheckReady];
    &[
        rule(Open,             &[Investigating],                      &[Application, Operator], Never,  Endings),
        rule(Claim,            BURNING,                               &[Operator],              Never,  Decisions),
        tool(Propose,          &[Investigating],                      Tool::Propose,                    Attempts),
        rule(Approve,          &[AwaitingApproval],                   &[Operator],              Always, Endings),
        rule(UseGrant,         &[AwaitingApproval],                   &[Application],           Never,  Endings),
        rule(Reject,           &[AwaitingApproval],                   &[Operator],              Never,  Endings),
        rule(Expire,           &[AwaitingApproval],                   &[Application],           Never,  Endings),
        rule(Void,             &[AwaitingApproval, Executing],        &[Application],           Never,  Endings),
        rule(StartDispatch,    &[Executing],                          &[Application],           Never,  Endings),
        rule(FinishDispatch,   &[Executing],                          &[Application],           Never,  Endings),
        rule(Attest,           &[AwaitingExecution, ExecutionUnknown],&[Operator],              Always, Endings),
        rule(AttestFix,        &[Investigating, Closed],              &[Operator],              Always, Attempts),
        rule(Abandon,          STALLABLE,                             &[Operator],              Always, Endings),
        rule(Observe,          &[Observing],                          &[Application],           Never,  Endings),
        rule(FailToObserve,    &[Observing],                          &[Application],           Never,  Endings),
        rule(Retry,            &[PostcheckUnavailable],               &[Operator],              Never,  Decisions),
        rule(Reschedule,       &[Observing],                          &[Application],           Never,  Endings),
        tool(Assess,           &[PostcheckReady],                     Tool::Assess,                     Endings),
        rule(TimeOut,          &[PostcheckReady],                     &[Application],           Never,  Endings),
        rule(Close,            &[Investigating],                      &[Operator],              Always, Endings),
        rule(SelfResolve,      &[Investigating],                      &[Application],           Never,  Endings),
        rule(TakeTools,        ANY,                                   &[Operator],              Never,  Endings),
        rule(ReturnTools,      ANY,                                   &[Operator],              Always, Decisions),
        tool(Triage,           &[Investigating],                      Tool::Triage,                     Talk),
        rule(OverruleTriage,   BURNING,                               &[Operator],              Always, Decisions),
        tool(Hypothesise,      ANY,                                   Tool::Hypothesis,                 Talk),
        rule(Dismiss,          ANY,                                   &[Operator],              Always, Endings),
        rule(SettleCause,      ANY,                                   &[Operator],              Always, Decisions),
        rule(ReleaseFact,      ANY,                                   &[Operator],              Always, Decisions),
        rule(SendUpdate,       ANY,                                   &[Operator],              Always, Decisions),
        rule(Certify,          ANY,                                   &[Reviewer],              Always, Decisions),
        rule(Quarantine,       ANY,                                   &[Reviewer],              Always, Endings),
        rule(RejectMemory,     ANY,                                   &[Reviewer],              Always, Endings),
        rule(Revoke,           ANY,                                   &[Reviewer],              Always, Endings),
        rule(Supersede,        ANY,                                   &[Reviewer],              Always, Endings),
        rule(ExpireMemory,     ANY,                                   &[Reviewer, Application], Always, Endings),
        rule(ReopenMemory,     ANY,                                   &[Application],           Never,  Endings),

        rule(Reopen,           &[Closed],                             &[Operator],              Always, Decisions).since(2),
        rule(WithdrawApproval, &[AwaitingApproval],                   &[Application],           Never,  Endings).since(2),
        rule(HoldDispatch,     &[Executing],                          &[Application],           Never,  Endings).since(2),
        rule(Note,             ANY,                                   &[Operator],              Always, Decisions).since(2),
        rule(ReportDispatch,   &[ExecutionUnknown],                   &[Application],           Never,  Endings).since(2),
        rule(ApproveUndo,      &[AwaitingApproval],                   &[Operator],              Always, Endings).since(2),
        rule(StopWaiting,      &[Observing],                          &[Operator],              Always, Endings).since(2),
        rule(ObserveLate,      WATCHING,                              &[Application],           Never,  Endings).since(2),
        rule(Refire,           &[Closed],                             &[Application],           Never,  Decisions).since(2),
        rule(Regroup,          BURNING,                               &[Operator],              Always, Decisions).since(2),
        rule(OverrideTurn,     &[AwaitingApproval],                   &[Operator],              Always, Decisions).since(2),
        rule(Replace,          &[AwaitingApproval],                   &[Operator],              Always, Endings).since(2),
        rule(AdoptPolicy,      ANY,                                   &[Application],           Never,  Endings).since(2),
        rule(OverridePolicy,   &[AwaitingApproval],                   &[Operator],              Always, Decisions).since(2),
        rule(SignOff,          ANY,                                   &[Operator],              Always, Endings).since(2),
        rule(CorrectClock,     ANY,                                   &[Application],           Never,  Endings).since(2),
    ]
};

const fn rule(event: Kind, states: &'static [State], roles: &'static [Role], statement: Signing, room: Room) -> Rule {
    Rule { event, states, roles, statement, tool: None, room, since: Format::FIRST }
}

/// Whatever an agent can do by tool, an operator can do by form.
const fn tool(event: Kind, states: &'static [State], tool: Tool, room: Room) -> Rule {
    let roles = &[Role::Agent, Role::Operator];
    Rule { event, states, roles, statement: Signing::UnlessToolOffered, tool: Some(tool), room, since: Format::FIRST }
}

impl Rule {
    const fn since(self, format: u32) -> Self {
        Self { since: Format(format), ..self }
    }
}

impl Kind {
    /// Its row in the current format.
    pub fn rule(self) -> &'static Rule {
        POLICY.iter().find(|rule| rule.event == self).expect("every kind has a row")
    }
}
