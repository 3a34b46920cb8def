//! What a person is shown before they approve: the application's facts, and then the agent's words. The room and a
//! paired device draw the same card.

use authority::{
    Attempt, Epoch, EvidenceId, IncidentId, PersonId, State, Timestamp,
    incident::{Demand, proposal::Proposal},
    memory::{Lifecycle, Outcome},
};

use super::{AttemptView, Trace, progress::LiveCheck, warnings, warnings::Warning};
use crate::{
    Result,
    db::Db,
    memory::Assessed,
    model::{environment::Environment, text},
    store::{
        incident::{alerts, alerts::Alert, incidents::IncidentRecord, progress},
        investigation::{evidence, evidence::Evidence},
        memory::{memories::MemoryRecord, recipe::Recipe},
    },
    workflow::{
        Workflow,
        incident::{History, policy, turns},
    },
};

const ALERTS_SHOWN: usize = 3;

pub struct Card {
    pub incident: IncidentId,
    pub epoch: Epoch,
    pub expires_at: Timestamp,
    pub attempt: AttemptView,
    /// Those that could be read, the failing ones first.
    pub checks: Vec<LiveCheck>,
    pub read_at: Timestamp,
    pub firing: Vec<Alert>,
    /// How the same fix has fared here, in a sentence.
    pub record: String,
    pub warnings: Vec<Warning>,
    pub evidence: Vec<(Evidence, Trace)>,
    /// The incidents that it must wait for.
    pub ahead: Vec<IncidentId>,
    pub demand: Demand,

    pub has_approved: bool,
    /// The team's policy excludes the viewer as its proposer.
    pub is_excluded: bool,
    /// It would exclude them as the proposer of a change to it.
    pub may_approve_a_change: bool,
}

/// All that the card and its warnings are worked out from.
pub(super) struct Case<'a> {
    pub workflow: &'a Workflow,
    pub db: &'a Db,
    pub record: &'a IncidentRecord,
    pub history: &'a History,
    pub known: &'a [Assessed],
    pub attempt: &'a Attempt,
    pub proposal: &'a Proposal,
}

impl Card {
    /// `None` unless a proposal waits. `known` are the memories as they were judged for this incident.
    pub async fn load(
        workflow: &Workflow,
        db: &Db,
        (record, history): (&IncidentRecord, &History),
        known: &[Assessed],
        viewer: PersonId,
    ) -> Result<Option<Self>> {
        let waiting = record.incident.attempt.as_ref().filter(|_| record.incident.state == State::AwaitingApproval);
        let Some((attempt, proposal)) = waiting.and_then(|attempt| Some((attempt, attempt.proposal()?))) else {
            return Ok(None);
        };
        let Some(past) = history.attempts().pop() else { return Ok(None) };
        let (tenant, id, now) = (record.tenant(), record.id(), workflow.clock.now());
        let case = Case { workflow, db, record, history, known, attempt, proposal };

        let (checks, read_at) = case.readings().await?;
        let mut firing = alerts::page(db, tenant, id, 0, ALERTS_SHOWN, now).await?;
        firing.retain(|alert| alert.status == alerts::Status::Firing);
        let cited: Vec<EvidenceId> = proposal.evidence.iter().filter_map(|id| id.parse().ok()).collect();
        let traced = |found: Evidence| {
            let trace = Trace::of(&found.content.series);
            (found, trace)
        };
        let (view, ahead) = (AttemptView::of(history, &past), turns::holders(db, record).await?);
        let in_force = policy::in_force(db, record).await?;
        let demand = attempt.demand(&in_force)?;
        Ok(Some(Self {
            incident: id,
            epoch: record.incident.epoch,
            expires_at: proposal.expires_at,
            warnings: warnings::about(&case, &view, &checks, &ahead).await?,
            attempt: view,
            checks,
            read_at,
            firing,
            record: how_it_fared(record, known, &history.recipe(&attempt.plan)),
            evidence: evidence::these(db, tenant, id, &cited).await?.into_iter().map(traced).collect(),
            ahead: ahead.iter().map(IncidentRecord::id).collect(),
            demand,

            has_approved: attempt.approved_by.contains(&viewer),
            is_excluded: demand.excludes == Some(viewer),
            may_approve_a_change: Demand::of(proposal, Some(viewer), false, &in_force).excludes.is_none(),
        }))
    }

    pub fn can_approve(&self) -> bool {
        !self.has_approved && !self.is_excluded
    }

    /// The policy stands between the viewer and the fix, and may be set aside.
    pub fn offers_override(&self) -> bool {
        let policy_adds = self.attempt.terms.as_ref().is_some_and(|terms| self.demand.approvers > terms.approvers);
        self.demand.may_override && (self.is_excluded || policy_adds)
    }

    /// Who must still approve, unless the viewer's word is all that it takes.
    pub fn quorum(&self) -> Option<String> {
        let given = self.attempt.terms.as_ref().map(|terms| &terms.approved_by[..]).unwrap_or_default();
        let so_far = match given {
            [] => "Nobody has approved yet.".into(),
            [only] => format!("{only} has approved."),
            several => format!("{} have approved.", several.join(" and ")),
        };
        let besides = if self.is_excluded { " You or your agent proposed it, so you cannot be one." } else { "" };
        match self.demand.approvers {
            1 if self.is_excluded => Some("You or your agent proposed this, so someone else must approve it.".into()),
            1 => None,
            2 => Some(format!("This takes two different people. {so_far}{besides}")),
            _ => Some(format!("This takes three different people. {so_far}{besides}")),
        }
    }

    pub fn what_approving_does(&self) -> String {
        let approving = match self.demand.approvers {
            1 => "Approving",
            2 => "The second approval",
            _ => "The last approval",
        };
        match self.attempt.plan.as_slice() {
            [only] if only.request.is_some() => format!("{approving} sends the request below, once."),
            [only] if only.script.is_some() => format!("{approving} runs the script below, once."),
            [] | [_] => "Approving runs nothing: you then carry out the steps yourself.".into(),
            _ => format!("{approving} runs these in order, each once, until one is not done."),
        }
    }

    pub fn ahead_field(&self) -> String {
        Vec::from_iter(self.ahead.iter().map(ToString::to_string)).join(" ")
    }

    pub fn can_be_changed(&self) -> bool {
        self.attempt.plan.iter().any(|step| !step.changeable.is_empty())
    }
}

impl Case<'_> {
    /// A changed proposal that is still to be signed has no reading of its own.
    async fn readings(&self) -> Result<(Vec<LiveCheck>, Timestamp)> {
        for attempt in [self.attempt.digest].into_iter().chain(self.proposal.amends) {
            if let Some(read) = progress::get(self.db, self.record.tenant(), self.record.id(), attempt).await? {
                let checks = self.proposal.recovery.checks.iter().zip(&read.checks);
                let mut checks: Vec<_> =
                    checks.map(|(check, it)| LiveCheck::of(check, it, &self.history.texts)).collect();
                checks.sort_by_key(|check| (check.now.is_empty(), check.is_passing));
                return Ok((checks, read.at));
            }
        }
        Ok(Default::default())
    }
}

/// By what was measured, whether or not a reviewer has seen it yet.
fn how_it_fared(record: &IncidentRecord, known: &[Assessed], recipe: &Recipe) -> String {
    let env = Environment::of(&record.key.scope);
    let counts = |memory: &&MemoryRecord| {
        memory.recipe().is_some_and(|tried| tried.repeats(recipe))
            && memory.bears_on(env.as_ref())
            && !matches!(memory.state(), Lifecycle::Rejected | Lifecycle::Revoked)
            && !memory.is_superseded_failure()
    };
    let tries: Vec<_> = known.iter().map(|memory| &memory.record).filter(counts).collect();
    if tries.is_empty() {
        return "This very fix has not been tried here.".into();
    }
    let outcomes =
        [(Outcome::Recovered, "recovered"), (Outcome::NotRecovered, "failed"), (Outcome::Inconclusive, "inconclusive")];
    let tally = outcomes.into_iter().filter_map(|(outcome, word)| {
        let count = tries.iter().filter(|memory| memory.memory.outcome == outcome).count();
        (count > 0).then(|| format!("{count} {word}"))
    });
    format!("Tried here {}: {}.", text::count(tries.len(), "time"), text::list(tally))
}
