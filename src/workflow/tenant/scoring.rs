//! An agent's track record. Whenever an event judges its work, the ledger is read back for whose work that was.

use authority::{
    AgentId, Command, Event, Sealed, TenantId, Verdict,
    investigation::{board::ClaimType, triage::Triage, update::Update},
    memory::{Decision, Outcome},
    tenant::agents::{Measure, Tally},
};
use serde::Serialize;

use crate::{
    Result,
    db::Db,
    model::text,
    store::{
        incident::spending,
        investigation::drafts,
        tenant::{marks, marks::Mark, people, tokens},
    },
    workflow::{
        Texts, Workflow,
        incident::{History, LockedIncident},
    },
};

/// Runs after `event` has been appended, and before a draft that it sends is discarded.
pub(in crate::workflow) async fn mark(
    locked: &LockedIncident<'_>,
    event: &Event,
    command: &Command,
    texts: &Texts,
) -> Result<()> {
    let history = async || History::of(locked.tx, &locked.record).await;
    let of_proposal = async |measure, counts| {
        let history = History::of_last_attempt(locked.tx, &locked.record).await?;
        Result::<_>::Ok(Vec::from_iter(
            history.attempts().last().and_then(|past| judged(&past.first().0, measure, counts)),
        ))
    };
    let marks: Vec<_> = match command {
        Command::Approve { .. } => of_proposal(Measure::Rejections, false).await?,
        Command::Reject { .. } | Command::Replace { .. } => of_proposal(Measure::Rejections, true).await?,
        Command::Observe(seen) | Command::ObserveLate(seen) => {
            of_proposal(Measure::Fixes, seen.verdict == Verdict::Recovered).await?
        }
        Command::Assess { classification, .. } => {
            let outcome = locked.incident().memories.last().map(|memory| memory.outcome);
            Vec::from_iter(judged(event, Measure::Disagreements, outcome != Some((*classification).into())))
        }
        Command::Triage(_) => Vec::from_iter(judged(event, Measure::Reversals, false)),
        Command::OverruleTriage(overruling) => reversals(&history().await?, overruling),
        Command::SendUpdate(update) => Vec::from_iter(edit(locked, event, update, texts).await?),
        Command::Review(ruling) => {
            let is_the_fix =
                |memory: &authority::memory::Memory| memory.id == ruling.memory && memory.outcome == Outcome::Recovered;
            match ruling.decision {
                _ if !locked.incident().memories.iter().any(is_the_fix) => Vec::new(),
                Decision::Certify { .. } => causes(locked, &history().await?, true),
                Decision::Quarantine | Decision::Reject | Decision::Revoke => causes(locked, &history().await?, false),
                _ => Vec::new(),
            }
        }
        _ => Vec::new(),
    };
    for mark in marks {
        marks::put(locked.tx, event.tenant, locked.record.id(), &mark, event.at).await?;
    }
    Ok(())
}

/// `None` if that work was a person's.
fn judged(work: &Event, measure: Measure, counts: bool) -> Option<Mark> {
    Some(Mark { agent: work.actor.agent()?, measure, seq: work.seq, counts })
}

fn reversals(history: &History, overruling: &Triage) -> Vec<Mark> {
    fn differ<T: PartialEq>(said: Option<T>, ruled: Option<T>) -> bool {
        said.zip(ruled).is_some_and(|(said, ruled)| said != ruled)
    }
    let team = |team: &Option<Sealed>| team.map(|team| history.texts.open(&team).to_lowercase());
    let is_reversed = |said: &Triage| {
        differ(said.severity, overruling.severity)
            || differ(said.blast_radius.as_ref(), overruling.blast_radius.as_ref())
            || differ(team(&said.team), team(&overruling.team))
    };
    let reversed = |(event, command): &(Event, Command)| match command {
        Command::Triage(said) if is_reversed(said) => judged(event, Measure::Reversals, true),
        _ => None,
    };
    history.steps.iter().filter_map(reversed).collect()
}

/// A draft is not on the ledger, so the update that is gets compared with it now.
async fn edit(locked: &LockedIncident<'_>, sent: &Event, update: &Update, texts: &Texts) -> Result<Option<Mark>> {
    let drafts = drafts::all(locked.tx, sent.tenant, locked.record.id()).await?;
    Ok(drafts.into_iter().find(|draft| draft.audience == update.audience).map(|draft| {
        let counts =
            draft.status != update.status || text::one_line(&draft.text) != text::one_line(texts.open(&update.text));
        Mark { agent: draft.agent, measure: Measure::Edits, seq: sent.seq, counts }
    }))
}

/// One mark for each agent with a causal claim that people ruled on: by dismissing it, or by settling any cause.
fn causes(locked: &LockedIncident, history: &History, is_certified: bool) -> Vec<Mark> {
    let (board, mut marks) = (&locked.incident().board, Vec::<Mark>::new());
    for (event, command) in &history.steps {
        if let Command::Hypothesise(claim) = command
            && (claim.claim_type, claim.revision) == (ClaimType::Causal, 1)
            && (board.cause.is_some() || board.dismissed.contains(&claim.id))
            && let Some(mark) = judged(event, Measure::Causes, is_certified && board.cause == Some(claim.id))
        {
            match marks.iter_mut().find(|earlier| earlier.agent == mark.agent) {
                Some(earlier) => earlier.counts |= mark.counts,
                None => marks.push(mark),
            }
        }
    }
    marks
}

#[derive(Serialize)]
pub struct Scorecard {
    pub agent: AgentId,
    pub name: String,
    pub lines: Vec<Line>,
}

#[derive(Serialize)]
pub struct Line {
    pub measure: Measure,
    pub recent: Tally,
    pub earlier: Tally,
    /// In percent.
    pub objective: Option<u32>,
    pub is_met: Option<bool>,
}

/// One for each agent's token that is in force, and for any other agent that was judged lately.
pub async fn scorecards(workflow: &Workflow, db: &Db, tenant: TenantId) -> Result<Vec<Scorecard>> {
    let (now, policy) = (workflow.clock.now(), spending::policy(db, tenant).await?);
    let all = tokens::all(db, tenant).await?;
    let name = |token: &tokens::Token| match all.iter().any(|other| other.name == token.name && other.id != token.id) {
        true => token.label(),
        false => token.name.clone(),
    };
    let by_token = all.iter().filter(|token| token.reach.scope.is_agents());
    let responders = tokens::of_responders(db, tenant).await?.into_iter();
    let in_browsers = people::all(db, tenant).await?.into_iter();
    let agents: Vec<_> = (by_token.map(|token| (AgentId::Token(token.id), token.fault(now).is_none(), name(token))))
        .chain(responders.map(|token| (AgentId::Token(token.id), false, token.name)))
        .chain(in_browsers.map(|host| (AgentId::InBrowserOf(host.id), false, format!("In {}’s browser", host.name))))
        .collect();
    let sums = marks::sums(db, tenant, &agents.iter().map(|(agent, ..)| *agent).collect::<Vec<_>>(), now).await?;

    let line = |agent, measure| {
        let [recent, earlier] = [true, false].map(|is_recent| {
            let sum = sums.iter().find(|sum| (sum.agent, sum.measure, sum.is_recent) == (agent, measure, is_recent));
            sum.map(marks::Sum::tally).unwrap_or_default()
        });
        let (objective, is_met) = (policy.objectives.get(&measure).copied(), policy.is_met(measure, recent));
        Line { measure, recent, earlier, objective, is_met }
    };
    let shown = agents.into_iter().filter(|(agent, is_live, _)| *is_live || sums.iter().any(|sum| sum.agent == *agent));
    let card =
        |(agent, _, name)| Scorecard { agent, name, lines: Measure::ALL.iter().map(|m| line(agent, *m)).collect() };
    Ok(shown.map(card).collect())
}

impl Line {
    pub fn title(&self) -> &'static str {
        title(self.measure)
    }

    /// `4 of 5, 80%`
    pub fn result(&self) -> String {
        let Tally { count, of } = self.recent;
        self.recent.percent().map_or("None yet".into(), |percent| format!("{count} of {of}, {percent}%"))
    }

    pub fn trend(&self) -> String {
        let (Some(before), of) = (self.earlier.percent(), self.earlier.of) else { return String::new() };
        match self.recent.percent().map(|now| now.cmp(&before)) {
            Some(std::cmp::Ordering::Greater) => format!("up from {before}% of {of}"),
            Some(std::cmp::Ordering::Less) => format!("down from {before}% of {of}"),
            _ => format!("was {before}% of {of}"),
        }
    }

    pub fn aim(&self) -> String {
        match self.objective {
            Some(percent) if self.measure.more_is_better() => format!("{percent}% or more"),
            Some(percent) => format!("under {percent}%"),
            None => String::new(),
        }
    }
}

pub fn title(measure: Measure) -> &'static str {
    match measure {
        Measure::Rejections => "Proposals rejected",
        Measure::Fixes => "Fixes that recovered",
        Measure::Disagreements => "Assessments against the verdict",
        Measure::Reversals => "Triage reversed",
        Measure::Edits => "Updates edited",
        Measure::Causes => "Causes upheld in review",
    }
}
