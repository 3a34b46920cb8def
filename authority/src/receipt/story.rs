//! A history in sentences, for an auditor's report and for the room.

use std::collections::BTreeMap;

use super::{Step, Trust};
use crate::{
    Actor, Assurance, Command, Digest, Event, Kind, Role, Sealed, Verdict,
    incident::{
        command::{Dispatched, Ending},
        credit::{Rival, Share},
        proposal::{self, Fix, Param, Proposal},
        verdict::{self, Check, Observation, Recovery, Samples},
    },
    memory::Decision,
    values::visible,
};

pub type Texts = BTreeMap<Sealed, String>;

pub(super) fn tell<'a>(steps: &'a [Step], texts: &Texts, trust: &Trust) -> Vec<String> {
    let texts = &quotable(texts);
    let mut checks = BTreeMap::<Digest, &[Check]>::new();
    let mut latest: Option<&Proposal> = None;
    let sentence = |step @ Step { event, command, .. }: &'a Step| {
        let detail = match command {
            Command::Propose(proposal) => {
                checks.insert(event.object, &proposal.recovery.checks);
                latest = Some(proposal);
                format!("{} This is proposal {}.", subject(&proposal.recovery, texts), event.object.short())
            }
            Command::AttestFix(made) => {
                checks.insert(event.object, &made.recovery.checks);
                subject(&made.recovery, texts) + &output(made.output, texts)
            }
            Command::UseGrant(used) => match latest.map_or(1, Proposal::step_count) {
                1 => String::new(),
                count => format!(" Its {count} steps took the uses {} to {}.", used.number - (count - 1), used.number),
            },
            Command::StartDispatch { position, .. } => {
                let name = latest.and_then(|proposal| name_of_run(proposal, *position));
                name.map(|name| format!(" This is {name}.")).unwrap_or_default()
            }
            Command::FinishDispatch(ending) | Command::ReportDispatch(ending) => {
                let exit_code = ending.exit_code.map(|code| format!(" Exit code: {code}."));
                exit_code.unwrap_or_default() + &output(ending.output, texts)
            }
            Command::Attest { output: printed, .. } => output(*printed, texts),
            Command::Observe(observation) | Command::ObserveLate(observation) => {
                let checks = checks.get(&observation.attempt).copied().unwrap_or_default();
                let late = if command.kind() == Kind::ObserveLate { " A late recovery is in doubt." } else { "" };
                measurements(checks, observation, texts)
                    + &others(checks, observation)
                    + late
                    + &credit(observation, texts)
            }
            _ => String::new(),
        };
        let backing = match command {
            Command::AdoptPolicy(adoption) if adoption.event.actor.person.is_some() => (&adoption.event, true),
            _ => step.backing(),
        };
        line(event, &(describe(&event.actor, command, texts) + &detail), backing, trust)
    };
    steps.iter().map(sentence).collect()
}

/// No text may close its own quotation and go on in the verifier's voice.
pub(super) fn quotable(texts: &Texts) -> Texts {
    texts.iter().map(|(sealed, text)| (*sealed, text.replace(['“', '”'], "\""))).collect()
}

/// One line of a report: when, what, and what stood behind it.
pub(super) fn line(event: &Event, what: &str, (backed_by, needed_statement): (&Event, bool), trust: &Trust) -> String {
    let backing = match (&backed_by.signature, backed_by.assurance) {
        (Some(signed), _) if trust.pins(signed.statement.person, &signed.key) => {
            " Signed with a passkey that the trust file pins."
        }
        (Some(_), _) => " Signed with a passkey; that it is theirs is the server's word.",
        (_, Some(Assurance::Session)) if needed_statement => {
            " Only a click stands behind this; an agent could have made it."
        }
        (_, Some(Assurance::Console)) => " Given on the server's command line.",
        _ => "",
    };
    let device = if backed_by.is_paired() { " That passkey is a paired device's." } else { "" };
    // The report goes to a terminal, and its text came from outside.
    visible::spelled_out(&format!("{}  {what}{backing}{device}", event.at))
        .replace(|c: char| c.is_control() || matches!(c, '\u{2028}' | '\u{2029}'), " ")
}

/// The fix with its free text put back, or marked where that is not in `texts`.
pub(super) fn shown(fix: &Fix, texts: &Texts) -> Fix {
    let mut shown = fix.opened(texts);
    let withheld = shown.params.values_mut().filter(|value| value.to_string().parse::<Sealed>().is_ok());
    withheld.for_each(|value| *value = Param::Text("[withheld]".into()));
    shown
}

/// What happened, in one sentence. Text that is not in `texts` is left out.
pub fn describe(actor: &Actor, command: &Command, texts: &Texts) -> String {
    let quoted = |sealed: &Sealed| match texts.get(sealed).map(|text| text.trim()) {
        None | Some("") => ".".to_owned(),
        Some(text) => format!(": “{text}”"),
    };
    let fix = |fix: &Fix| shown(fix, texts);
    let in_turn = |steps: &mut dyn Iterator<Item = &proposal::Step>| {
        let step = |step: &proposal::Step| {
            let by = step.execution.script().map(|run| format!(" (script {} of runner {})", run.script, run.runner));
            format!("{} on {}{}", fix(&step.fix), step.fix.target, by.unwrap_or_default())
        };
        steps.map(step).collect::<Vec<_>>().join(", then ")
    };
    let deed = match command {
        Command::Open(opening) => format!("opened the incident on {}{}", opening.service, quoted(&opening.title)),
        Command::Claim => "is on it.".into(),
        Command::Propose(proposal) => {
            let undos = match in_turn(&mut proposal.undos()).as_str() {
                "" => String::new(),
                undos => format!(" The way back is {undos}."),
            };
            let objection = proposal.objection.map(|words| format!(" It carries an objection{}", quoted(&words)));
            let amends = proposal.amends.map(|other| format!(", as their own change to proposal {}", other.short()));
            let (amends, objection) = (amends.unwrap_or_default(), objection.unwrap_or_default());
            format!("proposed {}{amends}.{undos}{objection}", in_turn(&mut proposal.steps()))
        }
        Command::ApproveUndo { attempt } => {
            format!("approved the undo of proposal {}, to run if the service does not recover.", attempt.short())
        }
        Command::Approve { attempt } => format!("approved proposal {}.", attempt.short()),
        Command::UseGrant(used) => format!(
            "approved proposal {} as use {} of {} of grant {}, which {} signed{}.",
            used.attempt.short(),
            used.number,
            used.object.grant.uses,
            used.object.grant.id,
            who(&used.event.actor, texts),
            used.object.grant.scope.as_ref().map(|scope| format!(" to hold {scope}")).unwrap_or_default()
        ),
        Command::WithdrawApproval { person, .. } => {
            format!("withdrew the approval of {person}, who lost their role or passkey meanwhile.")
        }
        Command::HoldDispatch { .. } => {
            "held the request back: the database was restored or failed over, so it may have been sent already.".into()
        }
        Command::Replace { attempt } => format!("set proposal {} aside, to change it.", attempt.short()),
        Command::AdoptPolicy(adoption) => {
            let setter = if adoption.event.actor.person.is_some() {
                format!("{} set", who(&adoption.event.actor, texts))
            } else {
                "was set on the server's command line".into()
            };
            let sentences = adoption.object.policy.sentences().join(" ");
            format!("applied the team's policy, which {setter} at {}. {sentences}", adoption.event.at)
        }
        Command::OverridePolicy { attempt, reason } => {
            format!("overrode the team's policy for proposal {}{}", attempt.short(), quoted(reason))
        }
        Command::SignOff { attempt } => format!("signed off the override for proposal {}.", attempt.short()),
        Command::CorrectClock => "found that its clock had been ahead, and went on from the right time.".into(),
        Command::Reopen => "reopened the incident.".into(),
        Command::Refire { .. } => "reopened the incident, because its alert came back.".into(),
        Command::Regroup { with: Some(other) } => format!("grouped the incident with {other}."),
        Command::Regroup { with: None } => "split the incident off from its group.".into(),
        Command::OverrideTurn { attempt, incidents } => {
            let others: Vec<_> = incidents.iter().map(ToString::to_string).collect();
            format!(
                "let proposal {} go ahead while {} acted on the same target.",
                attempt.short(),
                others.join(" and ")
            )
        }
        Command::Reject { reason, .. } => format!("rejected the proposal{}", quoted(reason)),
        Command::Expire { .. } => "let the proposal expire: it was not approved in time.".into(),
        Command::Void { reason: None, .. } => {
            "voided the proposal: its action or checks changed in the catalogue.".into()
        }
        Command::Void { reason: Some(reason), .. } => format!("voided the proposal{}", quoted(reason)),
        Command::StartDispatch { position, request, .. } => {
            let what = if request.is_some() { "request" } else { "script to its runner" };
            let place =
                if *position == 0 { String::new() } else { format!(", as run {} of the proposal", position + 1) };
            format!("sent the approved {what}{place}.")
        }
        Command::FinishDispatch(Ending { outcome, detail, .. }) => match outcome {
            Dispatched::Done => format!("saw the action accepted{}", quoted(detail)),
            Dispatched::Refused => format!("could not run the action{}", quoted(detail)),
            Dispatched::Failed => {
                format!("saw the action fail, perhaps after it had changed something{}", quoted(detail))
            }
            Dispatched::Unknown => format!("could not tell whether the action ran{}", quoted(detail)),
        },
        Command::ReportDispatch(Ending { outcome, detail, .. }) => {
            let learned = match outcome {
                Dispatched::Done => "was accepted",
                Dispatched::Failed => "failed, perhaps after it had changed something",
                Dispatched::Refused | Dispatched::Unknown => "did not run",
            };
            format!("learned late that the action {learned}{}", quoted(detail))
        }
        Command::StopWaiting { .. } => "stopped waiting for the verdict.".into(),
        Command::ObserveLate(observation) => {
            let caveat = observation.caveat().map(|caveat| format!(" {caveat}")).unwrap_or_default();
            let (attempt, since) = (observation.attempt.short(), observation.window_start);
            format!("measured the result of attempt {attempt}: recovered late, from {since}.{caveat}")
        }
        Command::Note { text } => format!("signed a note{}", quoted(text)),
        Command::Attest { .. } => "attested that the action was carried out.".into(),
        Command::AttestFix(made) => format!(
            "attested {} on {} after the fact, with no approval{}",
            fix(&made.fix),
            made.fix.target,
            quoted(&made.steps)
        ),
        Command::Abandon { reason, .. } => format!("abandoned the attempt{}", quoted(reason)),
        Command::Observe(observation) => {
            let caveat = observation.caveat().map(|caveat| format!(" {caveat}")).unwrap_or_default();
            format!("measured the result: {}.{caveat}", spaced(&observation.verdict))
        }
        Command::FailToObserve { reason, .. } => format!("could not measure the result{}", quoted(reason)),
        Command::Retry { .. } => "asked for the measurement again.".into(),
        Command::Reschedule { window_start, .. } => format!("found no data and moved the window to {window_start}."),
        Command::Assess { classification, .. } => format!("assessed the result as {}.", spaced(classification)),
        Command::TimeOut { .. } => "stopped waiting for an assessment.".into(),
        Command::Close { merged_into: Some(survivor), .. } => format!("merged the incident into {survivor}."),
        Command::Close { reason, .. } => format!("closed the incident{}", quoted(reason)),
        Command::SelfResolve { .. } => "closed the incident as self-resolved, cause unknown.".into(),
        Command::TakeTools => "took the tools away from agents.".into(),
        Command::ReturnTools => "gave agents their tools back.".into(),
        Command::Triage(triage) | Command::OverruleTriage(triage) => {
            let severity = triage
                .severity
                .filter(|severity| *severity != triage.was)
                .map(|severity| format!(", severity from {} to {severity}", triage.was));
            let radius = triage.blast_radius.as_ref().map(|services| format!(", affecting {}", services.join(" and ")));
            let team = triage.team.map_or(".".into(), |team| format!(", owning team{}", quoted(&team)));
            let verb = if command.kind() == Kind::Triage { "recorded" } else { "overruled" };
            format!("{verb} the triage{}{}{team}", severity.unwrap_or_default(), radius.unwrap_or_default())
        }
        // The confidence and the test go wherever the claim does.
        Command::Hypothesise(claim) => format!(
            "recorded {} claim {} as {}{} It names a test that would prove it wrong{}",
            claim.claim_type,
            claim.id,
            claim.confidence,
            quoted(&claim.statement),
            quoted(&claim.falsifying_test)
        ),
        Command::Dismiss { claim, reason, .. } => format!("dismissed claim {claim}{}", quoted(reason)),
        Command::SettleCause { claim, .. } => format!("settled on claim {claim} as the cause."),
        Command::ReleaseFact { fact } => format!("released a fact for updates{}", quoted(fact)),
        Command::SendUpdate(update) => {
            format!("sent an update to {}, with the status {}{}", update.audience, update.status, quoted(&update.text))
        }
        Command::Review(ruling) => {
            let ruled = match ruling.decision {
                Decision::Certify { vouches: true, .. } => {
                    "signed that the fix was the cure despite the doubts, and certified"
                }
                Decision::Certify { .. } => "certified",
                Decision::Quarantine => "quarantined",
                Decision::Reject => "rejected",
                Decision::Revoke => "revoked",
                Decision::Supersede { .. } => "superseded",
                Decision::Expire => "expired",
                Decision::Reopen => "reopened the review of",
            };
            format!("{ruled} memory {}{}", ruling.memory, quoted(&ruling.reason))
        }
    };
    format!("{} {deed}", who(actor, texts))
}

pub(super) fn who(actor: &Actor, texts: &Texts) -> String {
    let name = actor.name.and_then(|name| texts.get(&name).cloned());
    let name = name.or(actor.person.map(|person| person.to_string())).unwrap_or("Someone at the server".into());
    match actor.role {
        Role::Application => "Countersign".into(),
        Role::Agent => match &actor.responder {
            Some(responder) => format!("The {responder} hosted by {name}"),
            None => format!("An agent hosted by {name}"),
        },
        role => format!("{name} ({role})"),
    }
}

/// `None` for the only step of a proposal.
fn name_of_run(proposal: &Proposal, position: u32) -> Option<String> {
    let count = proposal.step_count();
    let Some(undo) = position.checked_sub(count) else {
        return (count > 1).then(|| format!("step {} of {count}", position + 1));
    };
    let mut undone = (1..=count).rev().zip(proposal.steps().rev()).filter(|(_, step)| step.undo.is_some());
    undone.nth(undo as usize).map(|(number, _)| format!("the undo of step {number}"))
}

fn subject(recovery: &Recovery, texts: &Texts) -> String {
    match recovery.subject.map(|subject| texts.get(&subject)) {
        None => String::new(),
        Some(None) => " It is about one subject, which is withheld.".into(),
        Some(Some(subject)) => format!(" It is about “{subject}”."),
    }
}

fn output(output: Option<Sealed>, texts: &Texts) -> String {
    output.and_then(|output| texts.get(&output)).map(|text| format!(" Output: “{}”", text.trim())).unwrap_or_default()
}

fn others(checks: &[Check], observation: &Observation) -> String {
    let (others, has_recovered) = (observation.others(checks), observation.verdict == Verdict::Recovered);
    let mut told = String::new();
    if others.began_to_fail {
        told += " Another subject began to fail meanwhile. The fix may have caused that";
        told += if has_recovered { ", so the recovery is in doubt." } else { "." };
    }
    if others.are_failing {
        told += " Another subject was still failing";
        told += if has_recovered { ", so this did not end the incident." } else { "." };
    }
    told
}

fn measurements(checks: &[Check], observation: &Observation, texts: &Texts) -> String {
    let last = |samples: &Samples| samples.last().cloned().flatten().unwrap_or("no data".into());
    verdict::series_of(checks, &observation.readings)
        .map(|(check @ Check { name, passes, threshold, .. }, s)| {
            let labels = texts.get(&s.labels).filter(|labels| !labels.is_empty());
            let labels = labels.map(|labels| format!(" of “{labels}”")).unwrap_or_default();
            let name = format!("{name}{labels}{}", if s.other { ", another subject," } else { "" });
            // The last sample alone can pass where the window did not.
            let failures = match s.window.iter().filter(|sample| check.judge(sample) == Some(false)).count() {
                0 => String::new(),
                failed => format!(" {failed} of {} samples failed.", s.window.len()),
            };
            format!(
                " {name} went from {} to {}, and had to be {} {threshold}.{failures}",
                last(&s.baseline),
                last(&s.window),
                spaced(passes)
            )
        })
        .collect()
}

/// What else could explain a recovery.
fn credit(observation: &Observation, texts: &Texts) -> String {
    let told = |Share { kind, service, incident, at, summary }: &Share| {
        let summary = texts.get(summary).map(|summary| format!(": “{summary}”")).unwrap_or(".".into());
        match kind {
            Rival::HeadStart => {
                " It had begun to recover before the action ran, so it may have ended by itself.".into()
            }
            Rival::Fix => {
                let incident = incident.map(|incident| format!(" for {incident}")).unwrap_or_default();
                format!(" It may have been another fix, to {service}{incident} at {at}{summary}")
            }
            Rival::Change => format!(" It may have been a change to {service} at {at}{summary}"),
        }
    };
    if observation.shared_with.is_empty() || observation.verdict != Verdict::Recovered {
        return String::new();
    }
    let shares: String = observation.shared_with.iter().map(told).collect();
    format!(" This fix shares the credit, so the recovery is in doubt.{shares}")
}

fn spaced(word: &impl ToString) -> String {
    word.to_string().replace('_', " ")
}
