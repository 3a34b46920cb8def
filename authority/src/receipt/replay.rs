//! Replays a ledger through [`decide`], so that a history verifies only if it could have happened.

use super::{Code, Failure, failure::parse};
use crate::{
    Command, Digest, Event, Head, Incident, IncidentId, Kind, Request, Rules, Standing, TenantId, decide,
    ledger::{canonical::Label, corrects_the_clock},
};

/// One event that has been replayed.
#[derive(Clone, Debug)]
pub struct Step {
    pub event: Event,
    pub command: Command,
    pub needed_statement: bool,
}

impl Step {
    /// The event in which a person stood behind this one, and whether that needed a statement.
    pub(super) fn backing(&self) -> (&Event, bool) {
        match &self.command {
            Command::UseGrant(used) => (&used.event, true),
            _ => (&self.event, self.needed_statement),
        }
    }
}

/// Replays `lines`, asking `evidence` for each event's object and showing each step to `visit`.
pub fn replay<'a>(
    tenant: TenantId,
    id: IncidentId,
    lines: impl IntoIterator<Item = &'a [u8]>,
    evidence: impl Fn(&Event) -> Result<&'a [u8], Failure>,
    mut visit: impl FnMut(Step) -> Result<(), Failure>,
) -> Result<Incident, Failure> {
    let mut incident = Incident::unopened(tenant, id);
    for line in lines {
        let seq = incident.head.seq + 1;
        let replayed = step(&mut incident, line, &evidence).and_then(&mut visit);
        replayed.map_err(|failure| failure.at_event(seq))?;
    }
    Ok(incident)
}

fn step<'a>(
    incident: &mut Incident,
    line: &[u8],
    evidence: impl Fn(&Event) -> Result<&'a [u8], Failure>,
) -> Result<Step, Failure> {
    let event: Event = parse("the ledger", line)?;
    let rules = rules_of(&event)?;
    let unknown = || Code::UnsupportedEvent.because(format!("{:?} is unknown here. Use a newer verifier.", event.kind));
    let kind: Kind = event.kind.parse().ok().filter(|kind| rules.of(*kind).is_some()).ok_or_else(unknown)?;
    let object = linked(&incident.head, incident.tenant, &incident.id.to_string(), &event, evidence)?;
    let command: Command = parse("its evidence", object)?;
    Code::BindingMismatch.unless(command.kind() == kind, "Its evidence is of another type.")?;

    let needed_statement = incident.needs_statement(kind, event.actor.role);
    let needed_device = incident.needs_device(kind, event.actor.role);
    let Event { format, actor, assurance, signature, at, .. } = event.clone();
    let request = Request { format, actor, assurance, signature, epoch: None, command, at };
    let (next, expected) = decide(incident, &request)?;

    let sides = [(&event.before, &expected.before), (&event.after, &expected.after)];
    let place = |side: &Option<Standing>| side.as_ref().map(|standing| (standing.state, standing.epoch));
    let agrees = sides.iter().all(|(recorded, expected)| place(recorded) == place(expected));
    Code::IllegalTransition.unless(agrees, "It records a state or epoch that the rules do not give.")?;
    // An older release knew fewer tools, so offering fewer is no fault.
    let tools = |side: &Option<Standing>| side.iter().flat_map(|standing| standing.tools.clone()).collect::<Vec<_>>();
    let permitted =
        sides.iter().all(|(recorded, expected)| tools(recorded).iter().all(|tool| tools(expected).contains(tool)));
    Code::WrongTools.unless(permitted, "It offers a tool that agents must not have in that state.")?;

    *incident = Incident { head: Head::of(&event), ..next };
    let step = Step { event, command: request.command, needed_statement };
    Code::PairedDeviceRequired.unless(
        !needed_device || step.backing().0.is_out_of_agents_reach(),
        "The team's policy asked for a paired device, and it was not signed on one.",
    )?;
    Ok(step)
}

pub(super) fn rules_of(event: &Event) -> Result<Rules, Failure> {
    let newer = || Code::UnsupportedFormat.because("It has another format version. Use a newer verifier.");
    event.format.rules().ok_or_else(newer)
}

/// Checks that `event` follows `head` on its chain, and gives the object that it is bound to.
pub(super) fn linked<'a>(
    head: &Head,
    tenant: TenantId,
    chain: &str,
    event: &Event,
    evidence: impl Fn(&Event) -> Result<&'a [u8], Failure>,
) -> Result<&'a [u8], Failure> {
    let follows = (event.tenant, event.chain.as_str()) == (tenant, chain)
        && (Some(event.seq), event.previous) == (head.seq.checked_add(1), head.hash)
        && (event.at >= head.at || corrects_the_clock(&event.kind))
        && event.format >= head.format;
    Code::BrokenChain.unless(follows, "It does not follow the event before it.")?;
    let object = evidence(event)?;
    Code::BindingMismatch
        .unless(Digest::of_bytes(Label::Object, object) == event.object, "Its evidence is another event's.")?;
    Ok(object)
}
