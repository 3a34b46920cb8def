//! An attempt as a person needs to see it: what was asked for, what was sent, what was measured.

use std::time::Duration;

use authority::{
    Actor, Command, Digest, Event, IncidentId, MemoryId, Plan, Role, Timestamp, Verdict,
    incident::{
        credit::{Rival, Share},
        proposal::{Fix, Proposal, Risk},
        verdict,
        verdict::{Finding, Recovery},
    },
};

use super::{chart::Chart, step::StepView, subject::SubjectView};
use crate::{
    model::text,
    store::memory::passages::PassageId,
    workflow::incident::{History, Past},
};

pub struct AttemptView {
    pub digest: Digest,
    pub at: Timestamp,
    /// When its last step was done. For a fix that was attested afterwards, when it was begun.
    pub acted_at: Option<Timestamp>,
    /// That of its first step.
    pub fix: Fix,
    /// Every step with its target, on one line.
    pub title: String,
    /// Empty for a fix that was attested afterwards.
    pub plan: Vec<StepView>,
    pub undos: Vec<StepView>,
    pub will_undo: bool,
    pub attested_output: Option<String>,
    /// How long after the action it recovered, if that was late.
    pub late_after: Option<String>,
    /// What else could explain its recovery, each with the incident whose fix it was.
    pub shared_with: Vec<(Option<IncidentId>, String)>,
    /// `None` for a fix that was attested afterwards.
    pub terms: Option<Terms>,
    pub steps: Option<String>,
    pub checks: Vec<CheckView>,
    pub timing: String,
    pub finding: Option<Finding>,
    pub caveat: Option<&'static str>,
    pub subject: Option<SubjectView>,
    pub assessment: Option<(Verdict, Said)>,
    /// The last thing that happened to it, in a sentence.
    pub ending: String,
    pub memory: Option<MemoryId>,
}

pub struct Terms {
    pub risk: Risk,
    pub rationale: Said,
    pub objection: Option<String>,
    /// As many as the catalogue asks for.
    pub approvers: u32,
    /// It got all the approvals that it needed.
    pub is_approved: bool,
    pub overridden: Option<Overridden>,
    pub approved_by: Vec<String>,
    pub cites: Option<MemoryId>,
    pub evidence: Vec<PassageId>,
    /// How many of its citations are the incident's own evidence.
    pub own_evidence: usize,
}

/// One person set the team's policy aside.
pub struct Overridden {
    pub reason: Said,
    pub signed_off_by: Option<String>,
}

/// Someone's own words, set apart as theirs.
pub struct Said {
    pub who: String,
    pub is_agent: bool,
    pub text: String,
}

pub struct CheckView {
    pub title: String,
    pub query: String,
    pub passes: String,
    pub chart: Option<Chart>,
}

impl AttemptView {
    pub fn of(history: &History, past: &Past) -> Self {
        let (open, (first, _), recovery) = (|sealed| history.texts.open(sealed), past.first(), past.plan.recovery());
        let name = |actor: &Actor| actor.name.map(|name| history.texts.open(&name).to_owned()).unwrap_or_default();
        let said = |actor: &Actor, text: &str| Said {
            who: name(actor),
            is_agent: actor.role == Role::Agent,
            text: text.into(),
        };
        let (proposal, observation) = (past.plan.proposal(), past.observation());

        let approvals = past.approvals().into_iter().filter_map(|(event, command)| match command {
            Command::Approve { .. } => Some(name(&event.actor)),
            Command::UseGrant(used) => Some(format!("{}, by a standing approval", name(&used.event.actor))),
            _ => None,
        });
        let overridden = past.steps.iter().rev().find_map(|(event, command)| {
            let &Command::OverridePolicy { attempt, ref reason } = command else { return None };
            let signs_off =
                |(later, command): &&(Event, _)| later.seq > event.seq && *command == Command::SignOff { attempt };
            let signed_off_by = history.steps.iter().find(signs_off).map(|(event, _)| name(&event.actor));
            Some(Overridden { reason: said(&event.actor, open(reason)), signed_off_by })
        });
        let terms = proposal.map(|proposal| Terms {
            is_approved: past.was_approved(),
            overridden,
            risk: proposal.risk,
            rationale: said(&first.actor, open(&proposal.rationale)),
            objection: proposal.objection.as_ref().map(|words| open(words).into()),
            approvers: proposal.approvers,
            approved_by: approvals.collect(),
            cites: proposal.memory.as_ref().map(|citation| citation.object.memory),
            own_evidence: proposal.evidence.iter().filter(|id| id.parse::<PassageId>().is_err()).count(),
            evidence: proposal.evidence.iter().filter_map(|id| id.parse().ok()).collect(),
        });
        let runs = past.runs();
        let steps = proposal.into_iter().flat_map(Proposal::steps_and_undos).enumerate();
        let mut plan: Vec<_> =
            steps.map(|(position, step)| StepView::of(step, runs.get(position), &history.texts)).collect();
        let undos = plan.split_off(proposal.map_or(0, |proposal| proposal.then.len() + 1));
        let checks = recovery.checks.iter().enumerate().map(|(position, check)| CheckView {
            title: Some(open(&check.title)).filter(|title| !title.is_empty()).unwrap_or(&check.name).into(),
            query: open(&check.query).into(),
            passes: format!("{} {}", check.passes.as_str().replace('_', " "), check.threshold),
            chart: observation.map(|observation| Chart::of(check, &observation.readings[position], &history.texts)),
        });
        let baseline_at = if let Plan::Retrospective(attested) = &past.plan { attested.acted_at } else { first.at };
        let finding = observation.map(|observed| match recovery.checks.as_slice() {
            [] => verdict::by_alerts(&observed.alerts, baseline_at, observed.window_start),
            checks => verdict::by_checks(checks, &observed.readings),
        });
        let (assessment, memory) = match past.last() {
            (event, Command::Assess { classification, rationale, memory, .. }) => {
                (Some((*classification, said(&event.actor, open(rationale)))), Some(*memory))
            }
            (_, Command::TimeOut { memory, .. }) => (None, Some(*memory)),
            _ => (None, None),
        };
        let fixes = history.fixes(&past.plan);
        let attested_output = if let Plan::Retrospective(attested) = &past.plan { attested.output } else { None };

        Self {
            digest: past.digest(),
            acted_at: past.acted_at(),
            at: first.at,
            fix: history.fix(&past.plan),
            title: Vec::from_iter(fixes.iter().map(|fix| format!("{fix} on {}", fix.target))).join(", then "),
            plan,
            will_undo: !undos.is_empty()
                && past.was_approved()
                && past.undo_approvals().len() == past.approvals().len(),
            undos,
            attested_output: attested_output.map(|output| history.texts.open(&output).into()),
            shared_with: Vec::from_iter(
                observation
                    .filter(|seen| seen.verdict == Verdict::Recovered)
                    .into_iter()
                    .flat_map(|seen| &seen.shared_with)
                    .map(|share| (share.incident, rival(share, open(&share.summary)))),
            ),
            late_after: past.late_after().map(text::span),
            terms,
            steps: history.manual_steps(&past.plan).map(String::from),
            checks: checks.collect(),
            timing: timing(recovery),
            finding,
            caveat: observation.and_then(verdict::Observation::caveat),
            subject: SubjectView::of(history, past),
            assessment,
            ending: history.describe(past.last()),
            memory,
        }
    }

    pub fn is_outside_catalog(&self) -> bool {
        self.fix.action == authority::incident::proposal::MANUAL_STEPS
    }

    /// Fully approved, or attested afterwards.
    pub fn was_sanctioned(&self) -> bool {
        self.terms.as_ref().is_none_or(|terms| terms.is_approved)
    }

    /// `3 minutes after it was proposed`
    pub fn distance_from(&self, other: Timestamp) -> String {
        let (span, side) =
            if other < self.at { (self.at.since(other), "before") } else { (other.since(self.at), "after") };
        format!(
            "{} {side} this fix was {}",
            text::span(span),
            if self.terms.is_some() { "proposed" } else { "attested" }
        )
    }

    pub fn overridden(&self) -> Option<&Overridden> {
        self.terms.as_ref()?.overridden.as_ref()
    }

    pub fn lacks_an_undo(&self) -> bool {
        self.plan.iter().any(|step| step.lacks_its_undo)
    }

    pub fn assessment_disagrees(&self) -> bool {
        self.assessment.as_ref().zip(self.finding).is_some_and(|((opinion, _), finding)| *opinion != finding.verdict)
    }
}

fn rival(Share { kind, service, at, .. }: &Share, summary: &str) -> String {
    match kind {
        Rival::Fix => format!("Another fix touched {service} at {at}: {summary}."),
        Rival::Change => format!("A change to {service} was reported at {at}: {summary}."),
        Rival::HeadStart => "It had begun to recover before the action ran.".into(),
    }
}

fn timing(recovery: &Recovery) -> String {
    let seconds = |count: u32| text::span(Duration::from_secs(count.into()));
    let (window, settle) = (seconds(recovery.window_seconds), seconds(recovery.settle_seconds));
    match recovery.within_seconds {
        0 => format!("for {window}, starting {settle} after the action"),
        within => format!("until it has passed for {window}, which may take up to {} to begin", seconds(within)),
    }
}
