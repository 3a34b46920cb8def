//! The card's one form: an approval, with whatever the operator has ticked or changed beside it.

use authority::{
    Command, Digest, Epoch, Refusal,
    incident::{Demand, proposal::Proposal},
    tenant::TokenScope,
};

use super::propose;
use crate::{
    Code, Result,
    catalog::Parameter,
    model::text,
    store::incident::incidents::IncidentRecord,
    web::{Fields, pages::MAX_REASON},
    workflow::{
        Principal, Workflow,
        incident::{
            History, policy,
            proposing::{Draft, ProposalInput},
            steps::Wanted,
        },
        submission::{Step, Submission},
    },
};

pub async fn read(workflow: &Workflow, who: &Principal, record: &IncidentRecord, form: &Fields) -> Result<Submission> {
    let (id, mut attempt): (_, Digest) = (record.id(), form.required("digest")?);
    let mut submission = Submission { here_instead: form.optional("here")?, ..Submission::default() };
    let (mut commands, reason) = (Vec::new(), form.text("alone", MAX_REASON)?);
    // True if this person has approved already, or if the catalogue's approvals are all given.
    let needs_no_approval = |attempt| {
        record.incident.attempt.as_ref().filter(|waiting| waiting.digest == attempt).is_some_and(|waiting| {
            who.person.is_some_and(|person| waiting.approved_by.contains(&person))
                || waiting.proposal().is_some_and(|proposal| waiting.approved_by.len() >= proposal.approvers as usize)
        })
    };

    let mut may_approve = true;
    if let Some(proposal) = amend(workflow, who, record, attempt, form, &mut submission).await? {
        let in_force = policy::in_force(&workflow.database.connect().await?, record).await?;
        may_approve = Demand::of(&proposal, who.person, !reason.is_empty(), &in_force).excludes.is_none();
        commands.extend([Command::Replace { attempt }, Command::Propose(proposal)]);
        attempt = commands[1].digest();
    }
    let approves = may_approve && (reason.is_empty() || !needs_no_approval(attempt));
    if approves && form.get("undo").is_some() {
        commands.push(Command::ApproveUndo { attempt });
    }
    if let Some(ahead) = form.get("override") {
        let incidents = ahead.split_whitespace().map(str::parse).collect::<Result<_, _>>();
        let incidents = incidents.map_err(|_| Code::Invalid.because("override takes the ids of incidents."))?;
        commands.push(Command::OverrideTurn { attempt, incidents });
    }
    if !reason.is_empty() {
        commands.push(Command::OverridePolicy { attempt, reason: submission.texts.seal(workflow.redact(reason)) });
    }
    commands.extend(approves.then_some(Command::Approve { attempt }));

    // Only the first names the epoch that was seen. Each of the others follows from it.
    let mut epoch = Some(Epoch(form.required("epoch")?));
    submission.steps.extend(commands.into_iter().map(|command| Step::Incident { id, epoch: epoch.take(), command }));
    Ok(submission)
}

/// The waiting proposal with the form's new values, or `None` if it has none. A field is left blank to keep its value.
async fn amend(
    workflow: &Workflow,
    who: &Principal,
    record: &IncidentRecord,
    seen: Digest,
    form: &Fields,
    submission: &mut Submission,
) -> Result<Option<Box<Proposal>>> {
    if !form.has_any("change.") {
        return Ok(None);
    }
    let waiting = record.incident.attempt.as_ref().filter(|attempt| attempt.digest == seen);
    let (attempt, proposal) = waiting.and_then(|it| Some((it, it.proposal()?))).ok_or(Refusal::Mismatch("proposal"))?;
    let db = workflow.database.connect().await?;
    let catalog = workflow.catalog(&db, record.tenant()).await?;
    let history = History::of(&db, record).await?;
    let (mut fixes, mut changes) = (history.fixes(&attempt.plan), Vec::new());
    for (position, fix) in fixes.iter_mut().enumerate() {
        for (name, kind) in catalog.actions.get(&fix.action).into_iter().flat_map(|action| &action.params) {
            let Some(new) = form.get(&format!("change.{position}.{name}")).map(|typed| kind.read(typed)) else {
                continue;
            };
            if matches!(kind, Parameter::Label { .. }) {
                return Err(Code::Invalid
                    .because(format!("Another {name} makes it another fix. Reject this, and propose that.")));
            }
            let old = fix.params.insert(name.clone(), new.clone()).filter(|old| *old != new);
            changes.extend(old.map(|old| format!("{name} from {old} to {new}")));
        }
    }
    if changes.is_empty() {
        return Ok(None);
    }

    let mut steps = fixes.into_iter().map(Wanted::from);
    let input = ProposalInput {
        first: steps.next().unwrap_or_default(),
        then: steps.collect(),
        rationale: format!("I changed {} in proposal {}.", text::list(changes), seen.short()),
        objection: proposal.objection.map(|words| history.texts.open(&words).into()),
        amends: Some(seen),
        evidence: proposal.evidence.clone(),
        ..ProposalInput::default()
    };
    let draft = Draft::new(workflow, &db, record, &TokenScope::Agent.into(), input).await?;
    drop(db);
    let previews = propose::previews(workflow, who, record.id(), &draft).await?;
    let db = workflow.database.connect().await?;
    draft.finish(workflow, &db, record, &previews, &mut submission.texts).await.map(Some)
}
