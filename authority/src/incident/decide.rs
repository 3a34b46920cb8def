//! Every command is decided here: may this actor ask for this, now?

use super::{policy::Room, transition};
use crate::{
    Actor, Assurance, Command, Epoch, Event, Format, Head, Incident, Kind, Refusal, Role, Rules, Timestamp,
    ledger::statement::Signature, refusal::require,
};

/// The lengths of a ledger at which each kind of [`Room`] runs out.
const MOST_EVENTS: u32 = 2_000;
const MOST_EVENTS_FOR_TALK: u32 = 1_000;
const MOST_MEMORIES: usize = 50;

#[derive(Clone, Debug)]
pub struct Request<C = Command> {
    pub format: Format,
    pub actor: Actor,
    pub assurance: Option<Assurance>,
    pub signature: Option<Signature>,
    /// The epoch that the caller last saw. The application, which reads under the lock, names none.
    pub epoch: Option<Epoch>,
    pub command: C,
    pub at: Timestamp,
}

impl<C> Request<C> {
    /// The rules that judge it, if it may follow `head`.
    pub(crate) fn rules(&self, head: &Head) -> Result<Rules, Refusal> {
        self.format.rules().filter(|_| self.format >= head.format).ok_or(Refusal::OlderFormat)
    }
}

/// Accepts or refuses a command. On acceptance, gives the incident after it and the event that
/// records it.
pub fn decide(incident: &Incident, request: &Request) -> Result<(Incident, Event), Refusal> {
    let (kind, rules) = (request.command.kind(), request.rules(&incident.head)?);
    admit(incident, kind, request, rules)?;

    let mut event = incident.head.draft(incident.tenant, incident.id.to_string(), kind.as_str(), request);
    event.before = (kind != Kind::Open).then(|| incident.standing());
    let binds_epoch = !matches!(request.command, Command::Review(_));
    event.check_signature(binds_epoch.then_some(incident.epoch))?;

    let mut next = incident.clone();
    transition::apply(&mut next, &request.command, &event, rules)?;
    next.attended |= request.actor.role.is_human() || next.attempt.is_some();
    if next.state != incident.state || next.tools_taken != incident.tools_taken || kind == Kind::Open {
        next.epoch.0 += 1;
    }
    event.after = Some(next.standing());
    next.head = Head::of(&event);
    Ok((next, event))
}

fn admit(incident: &Incident, kind: Kind, request: &Request, rules: Rules) -> Result<(), Refusal> {
    let (rule, role) = (rules.of(kind).ok_or(Refusal::OlderFormat)?, request.actor.role);
    let is_coherent = request.actor.is_coherent(request.assurance)
        && (rules.has_responders || request.actor.responder.is_none())
        && (kind == Kind::UseGrant) == (request.assurance == Some(Assurance::Grant));
    require(rule.roles.contains(&role) && is_coherent, Refusal::Forbidden(role, kind))?;
    require(request.epoch.is_none_or(|seen| seen == incident.epoch), Refusal::StaleEpoch(incident.epoch))?;
    if let (Role::Agent, Some(tool)) = (role, rule.tool)
        && let Some(reason) = tool.why_withheld(incident)
    {
        return Err(Refusal::ToolUnavailable(tool.as_str(), reason));
    }
    let in_order = (kind == Kind::Open) == (incident.head.seq == 0);
    require(in_order && rule.states.contains(&incident.state), Refusal::WrongState(kind, incident.state))?;

    let has_room = match rule.room {
        Room::Talk => incident.head.seq < MOST_EVENTS_FOR_TALK,
        Room::Attempts => incident.head.seq < MOST_EVENTS && incident.memories.len() < MOST_MEMORIES,
        Room::Decisions => incident.head.seq < MOST_EVENTS,
        Room::Endings => true,
    };
    require(has_room, Refusal::LedgerFull)
}
