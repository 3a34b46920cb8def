//! All that an agent needs for its next step, in one result.

use std::collections::BTreeMap;

use authority::{
    Digest, IncidentId, Kind, MemoryId, ObservationId, Owner, Severity, State, Verdict,
    incident::Measured,
    incident::proposal::{MANUAL_STEPS, Params},
    incident::verdict::AlertSummary,
    memory::{Lifecycle, Outcome, eligibility},
};
use schemars::JsonSchema;
use serde::Serialize;

use super::{Output, credit, credit::Shared, related};
use crate::{
    Result, memory,
    store::{
        incident::{alert_keys, alerts, incidents::IncidentRecord, progress as stored_progress, progress::Trend},
        investigation::first_looks,
        memory::memories,
        tenant::tenants,
    },
    tools::{
        Capabilities, Context, Tool,
        offer::ToolName,
        registry,
        registry::{ProposeMitigation, RankSuspects, RecallMemory, RecordAssessment, RecordHypothesis, RecordTriage},
        shape,
        shape::{Page, Shorten},
    },
    workflow::incident::{FLAPPING_AT, History, progress},
};

/// The `candidates` section has the rest.
const CANDIDATES_SHOWN: usize = 4;
const SUSPECTS_SHOWN: usize = 3;

#[derive(Serialize, JsonSchema)]
pub struct Summary {
    untrusted: IncidentText,
    severity: Severity,
    firing_alerts: u32,
    authority_owner: Owner,
    next: &'static str,
    #[serde(flatten)]
    progress: Progress,
    #[serde(flatten)]
    choices: Choices,
    /// How many other incidents are taken for the same fault. The section `related` lists them.
    related_incidents: Option<usize>,
    /// Set if that is another incident.
    likeliest_origin: Option<IncidentId>,
    came_and_went_lately: Option<i32>,
    withheld_tools: Option<Vec<WithheldTools>>,
}

#[derive(Serialize, JsonSchema)]
struct IncidentText {
    title: String,
    service: String,
    alert: String,
    version: Option<String>,
    /// From the first look, best first. The section `suspects` says what was seen.
    suspects: Option<Vec<String>>,
}

#[derive(Default, Serialize, JsonSchema)]
struct Progress {
    proposal: Option<Proposed>,
    observation: Option<Observed>,
    verdict: Option<Verdict>,
    last_attempt: Option<Ended>,
    /// The last fix that ran has not worked yet, and is measured until this time or until another fix runs.
    measuring_until: Option<String>,
    /// How its worst check is moving.
    #[serde(serialize_with = "in_a_word")]
    #[schemars(with = "Option<String>")]
    trend: Option<Trend>,
    merged_into: Option<IncidentId>,
    last_memory: Option<Remembered>,
}

fn in_a_word<S: serde::Serializer>(trend: &Option<Trend>, serializer: S) -> Result<S::Ok, S::Error> {
    trend.map(Trend::word).serialize(serializer)
}

#[derive(Serialize, JsonSchema)]
struct Proposed {
    digest: Digest,
    action: String,
}

#[derive(Serialize, JsonSchema)]
struct Observed {
    id: ObservationId,
    verdict: Verdict,
    late: Option<bool>,
    /// The other fixes and changes that could explain the recovery.
    shared_with: Option<Vec<Shared>>,
}

#[derive(Serialize, JsonSchema)]
struct Ended {
    action: String,
    /// Its verdict, or else its last event.
    ended: &'static str,
}

#[derive(Serialize, JsonSchema)]
struct Remembered {
    id: MemoryId,
    outcome: Outcome,
    state: Lifecycle,
}

#[derive(Default, Serialize, JsonSchema)]
struct Choices {
    more_actions: Option<usize>,
    actions: Option<Vec<String>>,
    candidates: Option<Vec<Candidate>>,
    more_candidates: Option<usize>,
}

/// A memory that no reviewer stands behind shows its id, similarity and codes, and none of its content.
#[derive(Serialize, JsonSchema)]
pub struct Candidate {
    id: MemoryId,
    similarity: f64,
    eligible: bool,
    codes: Vec<eligibility::Code>,
    action: Option<String>,
    params: Option<Params>,
    /// The actions of a plan's further steps.
    then: Option<Vec<String>>,
    recommended: Option<bool>,
    /// Of the recommended one.
    why: Option<&'static str>,
}

#[derive(Serialize, JsonSchema)]
struct WithheldTools {
    tools: Vec<ToolName>,
    why: &'static str,
}

pub async fn summary(context @ &Context { workflow, db, record, offer, .. }: &Context<'_>) -> Result<Summary> {
    let (progress, key) = (progress(context).await?, record.key.clone());
    let mut withheld = BTreeMap::<_, Vec<_>>::new();
    // A tool whose source was never set up is not worth an agent's attention.
    let is_set_up =
        |name: ToolName| registry::find(name.0).is_some_and(|tool| tool.is_set_up(&workflow.settings, context.tenancy));
    for tool in offer.withheld_tools.iter().filter(|tool| is_set_up(tool.name)) {
        withheld.entry(tool.reason).or_default().push(tool.name);
    }
    let has_memory = tenants::memory_version(db, record.tenant()).await? > 0;
    let related = related::visible(context).await?;
    let alerts = alerts::summary(db, record.tenant(), record.id(), workflow.clock.now()).await?;
    let whole = Summary {
        untrusted: IncidentText {
            title: record.title.clone(),
            service: key.service,
            alert: key.alert,
            version: record.version.clone(),
            suspects: suspects(context).await?,
        },
        severity: record.severity,
        firing_alerts: alerts.firing,
        authority_owner: offer.authority_owner,
        next: next_step(record, offer, &progress, &alerts, has_memory),
        progress,
        choices: if offer.state == State::Investigating { choices(context).await? } else { Choices::default() },
        related_incidents: Some(related.others.len()).filter(|count| *count > 0),
        likeliest_origin: related.origin.filter(|origin| *origin != record.id()),
        came_and_went_lately: Some(record.flaps).filter(|flaps| *flaps >= FLAPPING_AT),
        withheld_tools: Some(withheld.into_iter().map(|(why, tools)| WithheldTools { tools, why }).collect()),
    };
    Ok(whole.fitted(context.room))
}

impl Summary {
    /// Where room is short, it leaves out what can be asked for again, and only then cuts the incident's own text.
    fn fitted(mut self, room: usize) -> Self {
        /// Each text may be cut to this length before any part is left out.
        const SPARE_TEXT: usize = 100;
        let spare_parts: [fn(&mut Self); 3] = [
            |summary| summary.withheld_tools = None,
            |summary| summary.choices.candidates = None,
            |summary| summary.choices.actions = None,
        ];
        for leave_out in spare_parts {
            let spare: usize = self.texts().iter().map(|text| shape::length(text).saturating_sub(SPARE_TEXT)).sum();
            if shape::length(&self) > room + spare {
                leave_out(&mut self);
            }
        }
        self.within(room)
    }
}

impl Shorten for Summary {
    fn texts(&mut self) -> Vec<&mut String> {
        let IncidentText { title, service, alert, version, suspects } = &mut self.untrusted;
        let shared = self.progress.observation.iter_mut().flat_map(|seen| seen.shared_with.iter_mut().flatten());
        let own = [title, service, alert].into_iter().chain(version).chain(suspects.iter_mut().flatten());
        own.chain(shared.flat_map(Shared::texts)).collect()
    }
}

impl Shorten for Candidate {
    fn texts(&mut self) -> Vec<&mut String> {
        self.params.iter_mut().flat_map(shape::texts_of).collect()
    }
}

async fn suspects(context @ &Context { workflow, db, record, offer, .. }: &Context<'_>) -> Result<Option<Vec<String>>> {
    if offer.state != State::Investigating {
        return Ok(None);
    }
    let sight = context.sight();
    let all = first_looks::get(db, record.tenant(), record.id()).await?.unwrap_or_default().suspects;
    let readable = all.iter().take(SUSPECTS_SHOWN).take_while(|suspect| sight.sees(&suspect.service));
    let names: Vec<String> = readable.map(|suspect| workflow.redact(&suspect.service).one_line().into()).collect();
    Ok(Some(names).filter(|names| !names.is_empty()))
}

async fn progress(&Context { workflow, db, agent, record, .. }: &Context<'_>) -> Result<Progress> {
    let (incident, mut progress) = (&record.incident, Progress::default());
    if let Some(attempt) = &incident.attempt {
        progress.proposal = Some(Proposed { digest: attempt.digest, action: attempt.plan.fix().action.clone() });
        if let Some(Measured { id, verdict, doubts, .. }) = attempt.measured {
            let history = History::of_last_attempt(db, record).await?;
            let seen = history.steps.iter().rev().find_map(|(_, command)| command.observation());
            let shared_with = seen.and_then(|seen| credit::shared_with(seen, &history.texts, &agent.reach));
            progress.observation = Some(Observed { id, verdict, late: shape::flag(doubts.late), shared_with });
        }
        progress.verdict = attempt.measured.map(|measured| measured.verdict);
    } else if incident.state == State::Investigating && incident.attended {
        progress.last_attempt = History::of_last_attempt(db, record).await?.attempts().last().map(|past| Ended {
            action: past.plan.fix().action.clone(),
            ended: past.observation().map_or(past.last().1.kind().as_str(), |seen| seen.verdict.as_str()),
        });
    } else if record.merged_into.is_some() {
        progress.merged_into = record.merged_into;
    } else if let Some(memory) = incident.memories.last() {
        let state = memories::get(db, record.tenant(), memory.id).await?.state();
        progress.last_memory = Some(Remembered { id: memory.id, outcome: memory.outcome, state });
    }
    let followed = progress::followed(incident).and_then(|it| Some((it.digest, progress::followed_until(it)?)));
    if let Some((attempt, until)) = followed.filter(|(_, until)| *until > workflow.clock.now()) {
        let read = stored_progress::get(db, record.tenant(), record.id(), attempt).await?;
        let checks = read.into_iter().flat_map(|read| read.checks);
        progress.trend = checks.map(|check| check.trend).max();
        progress.measuring_until = Some(until.to_string());
    }
    Ok(progress)
}

async fn choices(&Context { workflow, library, db, agent, record, room, .. }: &Context<'_>) -> Result<Choices> {
    let (catalog, keys) = (
        workflow.catalog(db, record.tenant()).await?,
        alert_keys::of_incident(db, record.tenant(), record.id()).await?,
    );
    let offers = catalog.offers(&keys);
    // The section `actions` has the names that do not fit here.
    let fitting = |used: &mut usize, name| {
        *used += str::len(name) + 3;
        (*used <= room / 8).then_some(name)
    };
    let names: Vec<_> = offers.iter().map(|offer| offer.name).scan(0, fitting).collect();
    let mut candidates = memory::candidates(library, db, record, &agent.reach).await?;
    let more_candidates = candidates.len().checked_sub(CANDIDATES_SHOWN).filter(|more| *more > 0);
    if more_candidates.is_some() {
        candidates.sort_by_key(|candidate| !candidate.is_recommended);
        candidates.truncate(CANDIDATES_SHOWN);
    }
    Ok(Choices {
        more_candidates,
        more_actions: Some(offers.len() - names.len()).filter(|more| *more > 0),
        actions: Some(names.into_iter().chain([MANUAL_STEPS]).map(String::from).collect()),
        candidates: Some(candidates.into_iter().map(candidate).map(Candidate::in_brief).collect()),
    })
}

/// The section that lists them all, with their parameters however long.
pub async fn candidates(&Context { library, db, agent, record, .. }: &Context<'_>, page: Page) -> Result<Output> {
    let all = memory::candidates(library, db, record, &agent.reach).await?;
    let (candidates, cursor) = page.fill(&(), all.into_iter().skip(page.position).map(candidate));
    Ok(Output::Candidates { candidates, cursor })
}

impl Candidate {
    /// Long parameters would crowd out the rest of a summary.
    fn in_brief(self) -> Self {
        Self { params: self.params.filter(|params| shape::length(params) <= 80), ..self }
    }
}

fn candidate(memory::Candidate { memory, similarity, is_recommended }: memory::Candidate) -> Candidate {
    let why = is_recommended.then(|| memory.why_recommended());
    let matters = is_recommended || memory.warns() || memory.eligibility.is_in_doubt();
    let recipe = memory.recipe().filter(|_| memory.eligibility.is_readable()).cloned();
    let (id, eligibility) = (memory.record.id(), memory.eligibility);
    let then: Vec<_> = recipe.iter().flat_map(|recipe| &recipe.then).map(|fix| fix.action.clone()).collect();
    let (action, params) = recipe.map(|recipe| (recipe.fix.action, recipe.fix.params)).unzip();
    Candidate {
        id,
        similarity: shape::hundredths(similarity),
        eligible: eligibility.is_eligible(),
        codes: eligibility.codes,
        action,
        params: params.filter(|_| matters),
        then: Some(then).filter(|then| !then.is_empty()),
        recommended: shape::flag(is_recommended),
        why,
    }
}

fn next_step(
    record: &IncidentRecord,
    offer: &Capabilities,
    progress: &Progress,
    alerts: &AlertSummary,
    has_memory: bool,
) -> &'static str {
    let has_cleared = alerts.resolved > 0 && alerts.firing + alerts.stale == 0;
    let last_ending = progress.last_attempt.as_ref().map(|attempt| attempt.ended);
    let is_on_its_way = matches!(progress.trend, Some(Trend::Passing | Trend::Improving { .. }));
    let offers = |name| offer.why_withheld(name).is_none();
    match offer.state {
        _ if record.incident.tools_taken => "An operator has taken over. You can only read.",
        State::Closed if record.merged_into.is_some() => "Go on with the incident named in merged_into.",
        State::Investigating if offers(ProposeMitigation::NAME) && last_ending == Some(Kind::Reject.as_str()) => {
            "An operator rejected the last proposal, so nothing ran. Read why in section attempts first."
        }
        State::Investigating if offers(ProposeMitigation::NAME) && last_ending == Some(Verdict::Recovered.as_str()) => {
            "The last fix worked, but another subject is failing. Read section attempts, then propose a fix for that."
        }
        State::Investigating if is_on_its_way => {
            "The last fix seems to be working slowly, and another would end its measuring. Wait with wait_seconds."
        }
        State::Observing if offers(RecordHypothesis::NAME) => {
            "The fix is slow. Go on investigating, or wait: call inspect_incident with wait_seconds."
        }
        State::Investigating if offers(ProposeMitigation::NAME) && last_ending.is_some() => {
            "The last attempt did not fix it. Read why in section attempts before you propose again."
        }
        State::Investigating if offers(ProposeMitigation::NAME) && has_cleared => {
            "Every alert has cleared. Find out what happened. If the fault is over, propose nothing and tell your user."
        }
        State::Investigating if offers(ProposeMitigation::NAME) && offers(RecallMemory::NAME) => {
            "Call recall_reviewed_memory, then propose_mitigation."
        }
        State::Investigating if offers(ProposeMitigation::NAME) => match (offers(RankSuspects::NAME), has_memory) {
            (true, true) => {
                "Test the leads in section suspects, and try search_precedent. Read section actions. Then propose_mitigation."
            }
            (true, false) => "Test the leads in section suspects. Read section actions. Then propose_mitigation.",
            (false, true) => "Try list_changes and search_precedent. Read section actions. Then propose_mitigation.",
            (false, false) => "Try list_changes. Read section actions. Then propose_mitigation.",
        },
        State::Investigating if offers(RecordHypothesis::NAME) => "Collect evidence, then call record_hypothesis.",
        State::Investigating if offers(RecordTriage::NAME) => "Read section alerts, then call record_triage.",
        State::PostcheckReady if offers(RecordAssessment::NAME) => {
            "Read section attempts, then call record_postcheck_assessment with observation.id."
        }
        State::Investigating | State::PostcheckReady => "You can only read; withheld_tools says why. Tell your user.",
        State::PendingReview | State::Reviewed | State::Closed => "Nothing. Your part is done.",
        _ => "Wait: call inspect_incident with wait_seconds. Never approve or attest on the page yourself.",
    }
}
