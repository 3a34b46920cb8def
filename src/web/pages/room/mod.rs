//! The room: one incident, for someone who was asleep a minute ago.

pub mod approving;
pub mod collecting;
pub mod commands;
mod investigation;
pub mod live;
mod propose;
mod rail;
pub mod responders;

use std::{borrow::Borrow, sync::Arc};

use askama::Template;
use authority::{
    Attempt, IncidentId, Kind, ObservationId, Owner, PersonId, State as Stage, Timestamp, Verdict,
    incident::{
        proposal::{Fix, MAX_PLAN},
        verdict::AlertSummary,
    },
};
use axum::{extract::State, response::IntoResponse};

use self::rail::Entry;
use crate::{
    Result,
    catalog::{NamedQuery, Offer, Parameter, Service},
    memory,
    memory::{Candidate, Library},
    model::{
        follow_up::{FollowUp, Progress},
        text,
    },
    store::{
        afterwards::follow_ups,
        incident::{
            activity,
            activity::Activity,
            alert_keys, alerts,
            alerts::Alert,
            incidents,
            incidents::IncidentRecord,
            listing,
            listing::{Filter, Grouping, Listed},
            progress as stored_progress, spending,
            spending::Stopped,
            steering::Speaker,
        },
        investigation::questions::{self, Question},
        memory::memories,
        receipts,
        receipts::Receipt,
        tenant::{people, people::Person},
    },
    tools::{Capabilities, Facts, registry},
    web::{
        Fields, Path,
        guards::{ALLOW_TOOLS, LeadToDevice, Visitor},
        views::{
            AttemptView, Card, Investigation, Outside, Page, ProgressView, Responders, Runners, Trace, render, words,
            words::Worded,
        },
    },
    workflow::{
        Workflow,
        gate::Allowance,
        incident::{FLAPPING_AT, History, groups::Related, merged::Merges, progress, steps::Wanted, subject},
        investigation::sight::Sight,
    },
};

const ALERTS_SHOWN: usize = 200;
const RELATED_SHOWN: usize = 20;
const OWNERS: [(Owner, &str); 4] = [
    (Owner::Agent, "Agent"),
    (Owner::Operator, "Operator"),
    (Owner::Application, "Application"),
    (Owner::Reviewer, "Reviewer"),
];

#[derive(Template)]
#[template(path = "room/room.html")]
struct Room<'a> {
    page: Page,
    record: &'a IncidentRecord,
    service: Service,
    offer: Capabilities,
    /// Agents whose budget is spent.
    stopped: Vec<Stopped>,
    /// Newest first. While an attempt is under way, it is the first.
    attempts: Vec<AttemptView>,
    /// Of a fix that has not worked yet.
    progress: Option<ProgressView>,
    /// What would take the last attempt back.
    way_back: Vec<Fix>,

    related: Related,
    /// The other open incidents of its scope.
    joinable: Vec<Listed>,
    merges: Merges,
    /// Of the proposal that waits.
    card: Option<Card>,
    /// The steps that the operator has put together so far.
    plan: Vec<Wanted>,
    candidates: Vec<Candidate>,
    runbooks: Vec<memories::MemoryRecord>,
    last_memory: Option<memories::MemoryRecord>,
    actions: Vec<Offer<'a>>,
    /// The values that a parameter can take, by the label that it is bound to.
    alerting: subject::OnOffer,
    counts: AlertSummary,
    alerts: Vec<Alert>,
    investigation: Investigation,
    queries: Vec<NamedQuery<'a>>,
    outside: Outside,
    runners: Runners,
    responders: Responders,
    /// Those that no person has signed an answer to.
    questions: Vec<Question>,
    rail: Vec<Entry>,
    last_call: Option<Activity>,
    people: Vec<Person>,
    /// What was promised after earlier incidents of this fault, and is still open.
    unkept: Vec<FollowUp>,
    /// How it came to be closed, in a sentence.
    closing: Option<String>,
    /// `None` until the latest state of a finished incident has been signed.
    receipt: Option<Receipt>,
    tools_json: String,
    origin: &'a str,
    origin_trial_token: Option<&'a str>,
}

pub async fn show(
    State(workflow): State<Arc<Workflow>>,
    State(library): State<Arc<Library>>,
    _: LeadToDevice,
    visitor: Visitor,
    Path(id): Path<IncidentId>,
    query: Fields,
) -> Result<impl IntoResponse> {
    let (db, tenant, now) = (workflow.database.connect().await?, visitor.person.tenant, workflow.clock.now());
    let record = incidents::get(&db, tenant, id).await?;
    let (history, activity) = (History::of(&db, &record).await?, activity::recent(&db, tenant, id, now).await?);
    let (catalog, keys) = (workflow.catalog(&db, tenant).await?, alert_keys::of_incident(&db, tenant, id).await?);
    let unkept =
        follow_ups::Filter { state: Some(Progress::Open), of_the_same_fault_as: Some(id), ..Default::default() };

    let agent = visitor.agent();
    let known = memory::assess(&db, &record, &agent.reach, now).await?;
    let card = Card::load(&workflow, &db, (&record, &history), &known, visitor.person.id).await?;
    let balance = spending::balance(&db, agent.account(id)).await?;

    let sight = Sight::of_tenant(&workflow.settings, &balance.tenancy);

    let last_memory = match record.incident.memories.last() {
        Some(memory) => Some(memories::get(&db, tenant, memory.id).await?),
        None => None,
    };
    let alerts = alerts::page(&db, tenant, id, 0, ALERTS_SHOWN, now).await?;
    let runners = Runners::load(&db, &record, now).await?;
    let progress = match progress::followed(&record.incident) {
        Some(attempt) => {
            ProgressView::of(attempt, stored_progress::get(&db, tenant, id, attempt.digest).await?, &history.texts, now)
        }
        None => None,
    };
    let related = Related::of(&db, &record).await?;
    let origins = Filter {
        stage: listing::Stage::Unsettled,
        scope: Some(&record.key.scope),
        grouping: Grouping::ByOrigin,
        ..Filter::default()
    };
    let mut joinable = if record.incident.settled {
        Vec::new()
    } else {
        listing::list(&db, tenant, &origins, RELATED_SHOWN, now).await?
    };
    joinable.retain(|other| ![Some(id), related.origin].contains(&Some(other.id)));

    let mut questions = questions::all(&db, tenant, id).await?;
    questions.retain(|question| question.answered_by != Some(Speaker::Operator) && !record.incident.settled);
    let room = Room {
        questions,
        responders: Responders::load(&workflow, &db, &record).await?,
        related,
        joinable,
        merges: Merges::of(&db, &record, &history).await?,
        card,
        progress,
        way_back: history.way_back(&history.attempts()),

        plan: propose::plan_so_far(&query)?,
        outside: Outside::new(&workflow, &sight, &alerts, &runners.all),
        runners,
        last_memory,
        page: Page::new(
            &workflow,
            &visitor,
            "/incidents",
            &format!("{} · {}", record.incident.state.label(), record.title),
        ),
        record: &record,
        service: catalog.service(&record.key.service),
        offer: Capabilities::new(
            &record.incident,
            &Facts::new(&workflow, &agent, &balance.tenancy, memory::recallable(&known).is_some()),
            &agent,
            Allowance::of(&agent, &balance),
        ),
        stopped: spending::stopped(&db, tenant, id).await?,
        attempts: history.attempts().iter().rev().map(|past| AttemptView::of(&history, past)).collect(),
        runbooks: memory::runbooks(&known).map(|runbook| runbook.record.clone()).collect(),
        candidates: if record.incident.settled { Vec::new() } else { memory::rank(&library, &record, known).await },
        actions: catalog.offers(&keys),
        alerting: subject::on_offer(&workflow, &db, &record, &catalog.offers(&keys)).await?,
        counts: alerts::summary(&db, tenant, id, now).await?,
        alerts,
        investigation: Investigation::load(&workflow, &db, &record, &history, &sight, query.optional("revise")?)
            .await?,
        queries: catalog.queries(&keys, |service| sight.sees(service)),
        last_call: rail::last_call(&history, &activity),
        rail: rail::entries(&history, activity),
        people: people::all(&db, tenant).await?,
        unkept: follow_ups::list(&db, tenant, &unkept, 0, RELATED_SHOWN).await?,
        closing: history
            .steps
            .iter()
            .rfind(|(_, command)| matches!(command.kind(), Kind::Close | Kind::SelfResolve))
            .map(|step| history.describe(step)),
        receipt: receipts::latest_of(&db, tenant, id)
            .await?
            .filter(|receipt| receipt.events.cast_unsigned() == record.incident.head.seq),
        tools_json: serde_json::to_string(&Vec::from_iter(registry::definitions()))?,
        origin: &workflow.origin,
        origin_trial_token: workflow.settings.origin_trial_token.as_deref(),
    };
    Ok(([ALLOW_TOOLS], render(&room)?))
}

impl Room<'_> {
    fn stage(&self) -> Stage {
        self.record.incident.state
    }

    fn is_own_browser(&self, spent: &Stopped) -> bool {
        matches!(spent.agent, authority::AgentId::InBrowserOf(host) if self.page.is(Some(host)))
    }

    fn name_of(&self, person: impl Borrow<Option<PersonId>>) -> Option<&str> {
        self.people.iter().find(|it| Some(it.id) == *person.borrow()).map(|it| it.name.as_str())
    }

    /// What is going on, as the first card's heading.
    fn headline(&self) -> &'static str {
        match self.stage() {
            Stage::Investigating if self.record.incident.tools_taken => "The tools are taken away: over to you",
            Stage::Investigating if self.responders.are_working() => "The responders are investigating",
            Stage::Investigating => "Waiting for a proposal",
            Stage::AwaitingApproval if self.card.as_ref().is_some_and(|card| !card.can_approve()) => {
                "Waiting for a second operator"
            }
            Stage::AwaitingApproval => "A fix needs a decision",
            Stage::AwaitingExecution => "Carry out these steps",
            Stage::Executing if self.record.incident.attempt.as_ref().is_some_and(Attempt::is_undoing) => {
                "That did not fix it: undoing it"
            }
            Stage::Executing => "Running the action",
            Stage::ExecutionUnknown => "Did the action run?",
            Stage::Observing => "Measuring the result",
            Stage::PostcheckUnavailable => "The result could not be measured",
            Stage::PostcheckReady => match self.observation() {
                Some((_, Verdict::NotRecovered)) if self.progress.is_some() => "That has not fixed it yet",
                Some((_, Verdict::NotRecovered)) => "That did not fix it",
                Some((_, Verdict::Inconclusive)) => "The result is inconclusive",
                _ if self.still_burns() => "That worked, but something else is failing",
                _ => "That fixed it: the assessment is next",
            },
            Stage::PendingReview => "Recovered: a reviewer is next",
            Stage::Reviewed => "Recovered and reviewed",
            Stage::Closed => "Closed",
        }
    }

    /// The verdict is in, and it does not end the incident.
    fn still_burns(&self) -> bool {
        self.record
            .incident
            .attempt
            .as_ref()
            .and_then(|attempt| attempt.measured)
            .is_some_and(|it| !it.ends_the_incident())
    }

    fn still_firing(&self) -> Option<String> {
        let verb = if self.counts.firing == 1 { "is" } else { "are" };
        (self.counts.firing > 0).then(|| format!("{} {verb} still firing.", text::count(self.counts.firing, "alert")))
    }

    fn can_be_judged(&self) -> bool {
        !self.counts.is_empty() || self.service.checks_for(&self.record.key.alert).next().is_some()
    }

    /// A fix has been made that nothing can judge, so only a person can say that the incident is over.
    fn awaits_a_persons_word(&self) -> bool {
        let was_measured = self.attempts.first().is_some_and(|attempt| attempt.finding.is_some());
        !self.can_be_judged() && was_measured && matches!(self.stage(), Stage::Investigating | Stage::PostcheckReady)
    }

    /// Why a source has stopped watching one of the alerts, if one has.
    fn lost_because(&self) -> Option<&str> {
        self.alerts.iter().filter(|alert| alert.resolved_at.is_none()).find_map(|alert| alert.lost_because.as_deref())
    }

    fn can_abandon(&self) -> bool {
        Kind::Abandon.rule().states.contains(&self.stage())
    }

    /// The one that waits for an assessment, and its verdict.
    fn observation(&self) -> Option<(ObservationId, Verdict)> {
        self.record.incident.attempt.as_ref()?.measured.map(|measured| (measured.id, measured.verdict))
    }

    /// Where a command's form posts to.
    fn command(&self, name: &str) -> String {
        format!("/incidents/{}/commands/{name}", self.record.id())
    }

    /// The attempt that is under way.
    fn current(&self) -> Option<&AttemptView> {
        self.attempts.first().filter(|_| self.record.incident.attempt.is_some())
    }

    /// The one that the first card is about: under way, or the fix that worked.
    fn featured(&self) -> Option<&AttemptView> {
        self.current()
            .or(self.attempts.first().filter(|_| matches!(self.stage(), Stage::PendingReview | Stage::Reviewed)))
    }

    fn earlier(&self) -> &[AttemptView] {
        &self.attempts[usize::from(self.featured().is_some())..]
    }

    fn due_at(&self) -> Option<Timestamp> {
        let patience = self.record.incident.attempt.as_ref().filter(|_| self.stage() == Stage::Observing);
        let within = patience.map_or(0, |attempt| attempt.plan.recovery().within_seconds);
        self.record.incident.duty().map(|(_, due_at)| due_at.plus_seconds(within))
    }

    /// The likeliest origin of its group, if that is another incident.
    fn origin_elsewhere(&self) -> Option<&IncidentRecord> {
        self.related.others.first().map(|member| &member.record).filter(|first| Some(first.id()) == self.related.origin)
    }

    /// Whether the viewer could sign off this attempt's override. `None` unless it waits for that.
    fn may_sign_off(&self, attempt: &AttemptView) -> Option<bool> {
        let barred = self.record.incident.open_overrides.get(&attempt.digest)?;
        Some(self.page.is_operator() && self.page.person.as_ref().is_some_and(|person| !barred.contains(&person.id)))
    }

    /// The verdict may come before it is due.
    fn is_patient(&self) -> bool {
        self.record.incident.attempt.as_ref().is_some_and(|attempt| attempt.plan.recovery().within_seconds > 0)
    }

    /// Attesting a step whose outcome is unknown lets the rest run, so the button says that.
    fn attest_label(&self) -> &'static str {
        let attempt = self.record.incident.attempt.as_ref();
        if attempt.is_some_and(Attempt::has_more_to_run) {
            "Attest that it ran, and run the next step"
        } else {
            "Attest that it ran"
        }
    }

    fn plan_field(&self) -> String {
        serde_json::json!(self.plan).to_string()
    }

    /// The step in a form would be one more, and a further one must fit after it.
    fn can_add_step(&self) -> bool {
        self.plan.len() + 2 <= MAX_PLAN
    }

    fn recommended(&self) -> Option<&Candidate> {
        self.candidates.iter().find(|candidate| candidate.is_recommended)
    }

    /// The recommended fix, if it uses this action.
    fn suggestion(&self, action: &str) -> Option<&Fix> {
        let recipe = self.recommended()?.memory.today.as_ref()?;
        Some(&recipe.fix).filter(|fix| fix.action == action && recipe.then.is_empty())
    }

    /// What a form for this action starts with.
    fn suggested(&self, action: &str, param: &str) -> String {
        self.suggestion(action).and_then(|fix| fix.params.get(param)).map(ToString::to_string).unwrap_or_default()
    }

    /// The recommended one first, and then the safest.
    fn choices(&self) -> Vec<&Offer<'_>> {
        let mut choices: Vec<_> = self.actions.iter().collect();
        choices.sort_by_key(|choice| (self.suggestion(choice.name).is_none(), choice.action.risk));
        choices
    }

    fn is_flapping(&self) -> bool {
        self.record.flaps >= FLAPPING_AT
    }

    fn mute_link(&self) -> String {
        let key = &self.record.key;
        let query = url::form_urlencoded::Serializer::new(String::new())
            .extend_pairs([("service", &key.service), ("alert", &key.alert)])
            .extend_pairs(&key.scope.0)
            .finish();
        format!("/mutes?{query}")
    }

    fn tools(&self) -> impl Iterator<Item = (&'static str, Option<&'static str>)> {
        registry::NAMES.iter().map(|name| (*name, self.offer.why_withheld(name)))
    }
}
