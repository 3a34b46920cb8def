//! Everything that was run on one incident, as an auditor lists it. The server reads this from its ledger and a verifier
//! from a receipt, so both give the same rows.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;

use super::{Texts, story};
use crate::{
    Assurance, Command, Digest, Event, State, Timestamp, Verdict,
    incident::{
        command::Dispatched,
        proposal::{Execution, Fix, Proposal, Risk},
    },
    words,
};

/// One request or script that was sent, or one piece of work that a person attested.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Action {
    /// The event that records it.
    pub seq: u32,
    pub at: Timestamp,
    pub attempt: Digest,
    /// The action with its parameters.
    pub what: String,
    pub target: String,
    /// The incident's scope labels, if those are disclosed.
    pub scope: BTreeMap<String, String>,
    pub means: Means,
    pub is_undo: bool,
    /// A fix that was attested afterwards has no risk, proposer or approvals.
    pub risk: Option<Risk>,
    pub proposed_by: Option<String>,
    pub approvals: Vec<Approval>,
    pub attested_by: Option<String>,
    pub outcome: Outcome,
    /// That of its whole attempt.
    pub verdict: Option<Verdict>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[schemars(rename = "ActionApproval")]
pub struct Approval {
    pub by: String,
    /// What stands behind it, such as `a passkey`.
    pub with: String,
}

words! {
    pub enum Means {
        Request = "request",
        Script = "script",
        Manual = "manual steps",
        Unapproved = "attested afterwards",
    }
}

words! {
    pub enum Outcome {
        UnderWay = "under way",
        Done = "done",
        Refused = "refused",
        Failed = "failed",
        Unknown = "unknown",
        Attested = "attested",
    }
}

/// Whether this event records an action of its own. Attesting a request whose outcome was unknown does not.
pub fn is_action(event: &Event, command: &Command) -> bool {
    match command {
        Command::StartDispatch { .. } | Command::HoldDispatch { .. } | Command::AttestFix(_) => true,
        Command::Attest { .. } => event.before.as_ref().is_some_and(|before| before.state == State::AwaitingExecution),
        _ => false,
    }
}

/// The latest proposal, and how far it has come.
struct Proposed<'a> {
    event: &'a Event,
    proposal: &'a Proposal,
    /// Each approver's event, and the grant that it signed if it is not the approval itself.
    approvals: Vec<(&'a Event, Option<String>)>,
    runs: u32,
}

pub fn actions<'a>(steps: impl IntoIterator<Item = (&'a Event, &'a Command)>, texts: &Texts) -> Vec<Action> {
    let (mut actions, mut scope, mut proposed) = (Vec::<Action>::new(), BTreeMap::new(), None::<Proposed>);
    for (event, command) in steps {
        let begin = |attempt, fix: &Fix, means| Action {
            seq: event.seq,
            at: event.at,
            attempt,
            what: story::shown(fix, texts).to_string(),
            target: fix.target.clone(),
            scope: scope.clone(),
            means,
            is_undo: false,
            risk: None,
            proposed_by: None,
            approvals: Vec::new(),
            attested_by: None,
            outcome: Outcome::UnderWay,
            verdict: None,
        };
        match (command, &mut proposed) {
            (Command::Open(opening), _) => {
                scope = texts.get(&opening.scope).and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default();
            }
            (Command::Propose(proposal), _) => {
                proposed = Some(Proposed { event, proposal, approvals: vec![], runs: 0 });
            }
            (Command::Approve { .. }, Some(proposed)) => proposed.approvals.push((event, None)),
            (Command::UseGrant(used), Some(proposed)) => {
                proposed.approvals.push((&used.event, Some(used.object.grant.id.to_string())));
            }
            (Command::WithdrawApproval { person, .. }, Some(proposed)) => {
                proposed.approvals.retain(|(approval, _)| approval.actor.person != Some(*person));
            }
            (Command::AttestFix(made), _) => {
                actions.push(Action { at: made.acted_at, ..begin(event.object, &made.fix, Means::Unapproved) });
            }
            (_, Some(proposed)) if is_action(event, command) => actions.extend(proposed.run(begin, texts)),
            _ => {}
        }
        note_result(&mut actions, event, command, texts);
    }
    actions
}

impl Proposed<'_> {
    fn run(&mut self, begin: impl Fn(Digest, &Fix, Means) -> Action, texts: &Texts) -> Option<Action> {
        let step = self.proposal.step_at(self.runs)?;
        self.runs += 1;
        let means = match step.execution {
            Execution::Request { .. } => Means::Request,
            Execution::Script(_) => Means::Script,
            Execution::Manual { .. } => Means::Manual,
        };
        let approval = |(event, grant): &(&Event, Option<String>)| Approval {
            by: story::who(&event.actor, texts),
            with: grant
                .as_ref()
                .map_or(backing(event).into(), |id| format!("grant {id}, given with {}", backing(event))),
        };
        Some(Action {
            is_undo: self.runs > self.proposal.step_count(),
            risk: Some(self.proposal.risk),
            proposed_by: Some(story::who(&self.event.actor, texts)),
            approvals: self.approvals.iter().map(approval).collect(),
            ..begin(self.event.object, &step.fix, means)
        })
    }
}

fn backing(event: &Event) -> &'static str {
    match event.assurance {
        Some(Assurance::Passkey) if event.is_paired() => "a paired device",
        Some(Assurance::Passkey) => "a passkey",
        Some(Assurance::Console) => "the command line",
        Some(Assurance::Session | Assurance::Grant) | None => "a click",
    }
}

fn note_result(actions: &mut [Action], event: &Event, command: &Command, texts: &Texts) {
    if let Some(observation) = command.observation() {
        let judged = actions.iter_mut().filter(|action| action.attempt == observation.attempt && !action.is_undo);
        judged.for_each(|action| action.verdict = Some(observation.verdict));
    }
    let Some(latest) = actions.last_mut() else { return };
    match (command, command.ending().map(|ending| ending.outcome)) {
        (Command::Attest { .. } | Command::AttestFix(_), _) => {
            (latest.outcome, latest.attested_by) = (Outcome::Attested, Some(story::who(&event.actor, texts)));
        }
        (Command::HoldDispatch { .. }, _) | (_, Some(Dispatched::Unknown)) => latest.outcome = Outcome::Unknown,
        (_, Some(Dispatched::Done)) => latest.outcome = Outcome::Done,
        (_, Some(Dispatched::Refused)) => latest.outcome = Outcome::Refused,
        (_, Some(Dispatched::Failed)) => latest.outcome = Outcome::Failed,
        (_, None) => {}
    }
}
