//! What an auditor should not miss in a history that is sound.

use serde::Serialize;

use super::Step;
use crate::{
    Command, Event, Role, State,
    memory::{Decision, Ruling},
    tenant::Change,
    words,
};

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Remark {
    pub kind: RemarkKind,
    pub seq: u32,
    pub text: String,
}

words! {
    pub enum RemarkKind {
        OnePerson = "one_person",
        OverrideOpen = "override_open",
        OverrideSignedOff = "override_signed_off",
        ClockCorrected = "clock_corrected",
        MemoryWithdrawn = "memory_withdrawn",
        HistoryLost = "history_lost",
        LogRestarted = "log_restarted",
    }
}

pub(super) fn on_change(event: &Event, change: &Change) -> Option<Remark> {
    let (kind, what) = match change {
        Change::ClockCorrected => (RemarkKind::ClockCorrected, "found that its clock had been ahead"),
        Change::HistoryLost => (
            RemarkKind::HistoryLost,
            "found that its database had been restored or failed over. What happened shortly before may be missing",
        ),
        Change::LogRestarted { .. } => (
            RemarkKind::LogRestarted,
            "gave up its log and began another. Receipts that witnesses had seen may be missing, and their numbers reused",
        ),
        _ => return None,
    };
    Some(Remark { kind, seq: event.seq, text: format!("At {}, the server {what}.", event.at) })
}

/// How a memory was withdrawn, if this ruling does that and none of the `later` ones is about the same memory.
fn withdrawal(ruling: &Ruling, later: &[Step]) -> Option<&'static str> {
    let is_about_it = |step: &Step| matches!(&step.command, Command::Review(next) if next.memory == ruling.memory);
    let how = match ruling.decision {
        Decision::Revoke => "revoked",
        Decision::Supersede { .. } => "superseded",
        Decision::Expire => "expired",
        Decision::Reopen => "sent back for review",
        Decision::Quarantine => "quarantined",
        Decision::Certify { .. } | Decision::Reject => return None,
    };
    (!later.iter().any(is_about_it)).then_some(how)
}

pub(super) fn all(steps: &[Step]) -> Vec<Remark> {
    let (mut remarks, mut proposed, mut approvers) = (Vec::new(), None, Vec::new());
    for (index, step @ Step { event, command, .. }) in steps.iter().enumerate() {
        let (later, mut remark) = (&steps[index..], |kind, text| remarks.push(Remark { kind, seq: event.seq, text }));
        match command {
            Command::Propose(_) => (proposed, approvers) = (Some(event), Vec::new()),
            Command::Approve { .. } | Command::UseGrant(_) => approvers.push(step.backing().0.actor.person),
            Command::WithdrawApproval { person, .. } => approvers.retain(|approver| *approver != Some(*person)),
            &Command::OverridePolicy { attempt, .. } => {
                let (kind, since) = match later.iter().any(|step| step.command == Command::SignOff { attempt }) {
                    true => (RemarkKind::OverrideSignedOff, "A second person signed that off afterwards."),
                    false => (RemarkKind::OverrideOpen, "Nobody had signed that off when this receipt was issued."),
                };
                remark(
                    kind,
                    format!("One person overrode the team's policy for proposal {}. {since}", attempt.short()),
                );
            }
            Command::Review(ruling) if let Some(how) = withdrawal(ruling, &later[1..]) => remark(
                RemarkKind::MemoryWithdrawn,
                format!("Memory {} was {how} at {}, so it is not recommended.", ruling.memory, event.at),
            ),
            Command::CorrectClock => remark(
                RemarkKind::ClockCorrected,
                format!("The server's clock had been ahead, so the times before event {} are in doubt.", event.seq),
            ),
            _ => {}
        }
        if let Some(proposed) =
            proposed.filter(|proposed| is_last_approval(event) && approvers == [proposed.actor.person])
        {
            remark(RemarkKind::OnePerson, did_it_alone(proposed, later));
        }
    }
    remarks
}

fn is_last_approval(Event { before, after, .. }: &Event) -> bool {
    before.as_ref().is_some_and(|before| before.state == State::AwaitingApproval)
        && after.as_ref().is_some_and(|after| matches!(after.state, State::Executing | State::AwaitingExecution))
}

fn did_it_alone(proposed: &Event, later: &[Step]) -> String {
    let attests = |Step { event, command, .. }: &Step| {
        matches!(command, Command::Attest { attempt, .. } if *attempt == proposed.object)
            && event.actor.person == proposed.actor.person
    };
    let made = if proposed.actor.role == Role::Agent { "hosted the agent that made" } else { "made" };
    let rest =
        if later.iter().any(attests) { ", approved it and attested that it was done" } else { " and approved it" };
    format!("One person {made} proposal {}{rest}. Nobody else approved it.", proposed.object.short())
}
