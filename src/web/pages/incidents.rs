//! The incident list: what needs a person, what else is open, and declaring one by hand.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use askama::Template;
use authority::{Severity, TenantId, Timestamp};
use axum::{
    extract::State,
    response::{IntoResponse, Redirect},
};

use super::ROWS_A_PAGE;
use crate::{
    Result,
    db::Db,
    model::{
        alert::{AlertKey, MAX_NAME},
        text,
    },
    store::{
        incident::{
            alert_keys, listing,
            listing::{Filter, Grouping, Listed, Order, Stage},
        },
        jobs,
        tenant::{catalogs, mutes, tenants, tokens, tokens::Token},
    },
    tools::Definition,
    web::{
        Answer, Fields,
        guards::{ALLOW_TOOLS, Operator, Visitor},
        selection,
        selection::Show,
        views::{FirstStep, Page, Pager, Sparkline, render, words::Worded},
    },
    workflow::{
        Workflow,
        incident::{FLAPPING_AT, FLAPPING_WITHIN, Opening, intake},
        submission::{Step, Submission},
    },
};

/// Some senders never resolve what they trigger, so an alert that outlives its incident is not listed for ever.
const OUTLIVED_LISTED_FOR: Duration = Duration::from_secs(7 * 86_400);

/// Long enough to bridge the quiet days of a fault that comes most days.
const RECURRING_LISTED_FOR: Duration = Duration::from_secs(3 * 86_400);
const MEMBERS_SHOWN: usize = 20;
pub(super) const INCIDENTS_A_PAGE: usize = 100;

#[derive(Template)]
#[template(path = "incidents/list.html")]
struct List<'a> {
    page: Page,
    query: &'a Fields,
    show: Show,
    is_narrowed: bool,
    teams: BTreeSet<String>,
    rows: Vec<Row>,
    /// On every page, with each member of a group.
    total: i64,
    pager: Pager<'a>,
    leftovers: Leftovers,
    /// Empty once there has been an incident.
    first_steps: Vec<FirstStep>,
    in_review: i64,
    mutes: usize,
    troubled: i64,
    has_submitted_catalog: bool,
    failing_tokens: Vec<Token>,
    history_lost_at: Option<Timestamp>,
    origin_trial_token: Option<&'a str>,
    tool_json: String,
}

/// Incidents that are over, and that somebody should still look at.
#[derive(Default)]
pub(super) struct Leftovers {
    /// Finished lately, with an alert that still fires.
    pub outlived: Vec<Listed>,
    /// One person overrode the team's policy there, and nobody has signed that off.
    pub overridden: Vec<Listed>,
    /// Each closed by itself lately, as its alert's incidents keep doing.
    pub recurring: Vec<Row>,
}

pub(super) struct Row {
    pub incident: Listed,
    /// If it is flapping.
    pub history: Option<Sparkline>,
    /// The first of those that it stands for.
    members: Vec<Row>,
}

impl Row {
    pub async fn list(
        db: &Db,
        tenant: TenantId,
        filter: &Filter<'_>,
        limit: usize,
        now: Timestamp,
    ) -> Result<Vec<Self>> {
        let mut rows = Vec::new();
        for incident in listing::list(db, tenant, filter, limit, now).await? {
            let mut history = None;
            if incident.flaps >= FLAPPING_AT {
                let openings =
                    alert_keys::unattended_openings(db, tenant, incident.key.digest(), now - FLAPPING_WITHIN).await?;
                history = Some(Sparkline::of(&openings, FLAPPING_WITHIN, now));
            }
            rows.push(Self { incident, history, members: Vec::new() });
        }
        Ok(rows)
    }

    fn group_size(&self) -> usize {
        self.incident.followers as usize
    }
}

impl Leftovers {
    pub async fn load(db: &Db, tenant: TenantId, among: &Filter<'_>, now: Timestamp) -> Result<Self> {
        let at = |stage| Filter { stage, grouping: Grouping::Each, order: Order::default(), ..among.clone() };
        let muted = mutes::active(db, tenant, now).await?;
        let again = at(Stage::RecurringSince(now - RECURRING_LISTED_FOR, FLAPPING_AT));
        let mut recurring = Row::list(db, tenant, &again, MEMBERS_SHOWN, now).await?;
        recurring.retain(|row| !muted.iter().any(|mute| mute.covers(&row.incident.key)));

        let mut outlived = Vec::new();
        for incident in
            listing::list(db, tenant, &at(Stage::OutlivedSince(now - OUTLIVED_LISTED_FOR)), ROWS_A_PAGE, now).await?
        {
            if intake::still_fires(db, tenant, incident.id, now).await? {
                outlived.push(incident);
            }
        }
        Ok(Self {
            outlived,
            recurring,
            overridden: listing::list(db, tenant, &at(Stage::Overridden), ROWS_A_PAGE, now).await?,
        })
    }
}

impl List<'_> {
    fn needing(&self) -> Vec<&Listed> {
        self.rows.iter().map(|row| &row.incident).filter(|incident| incident.need.is_some()).collect()
    }

    /// The filters that have no field in the form, and come from a link such as a figure's.
    fn hidden_filters(&self) -> Vec<(&'static str, &str)> {
        let given = |name| Some((name, self.query.get(name)?));
        ["alert", "person", "since", "until", "having", "group"].into_iter().filter_map(given).collect()
    }
}

pub async fn home() -> Redirect {
    Redirect::to("/incidents")
}

pub async fn list(State(workflow): State<Arc<Workflow>>, visitor: Visitor, query: Fields) -> Result<impl IntoResponse> {
    let (db, tenant, now) = (workflow.database.connect().await?, visitor.person.tenant, workflow.clock.now());
    let (mut filter, mut pager) =
        (selection::incidents(&workflow, &db, tenant, &query).await?, Pager::new(&query, INCIDENTS_A_PAGE)?);
    filter.person = query.get("mine").map(|_| visitor.person.id).or(filter.person);
    let is_narrowed =
        selection::FILTERS.iter().chain(&["mine"]).any(|name| *name != "show" && query.get(name).is_some());
    // Whoever asks for a state that has ended means those incidents, although the form began with the open ones.
    let wants_ended = filter.states.iter().any(|state| state.is_final() || *state == authority::State::PendingReview);
    let show = if wants_ended { Show::All } else { query.optional("show")?.unwrap_or(Show::Open) };
    (filter.stage, filter.order) = match show {
        Show::Open => (Stage::Burning, Order::Pressing { skip: pager.skip }),
        Show::Needing => (Stage::Needing, Order::Pressing { skip: pager.skip }),
        Show::All => (Stage::Any, Order::Past { skip: pager.skip }),
    };
    let total = if show == Show::All && !is_narrowed { 0 } else { listing::count(&db, tenant, &filter, now).await? };
    let is_grouped = show == Show::Open && !is_narrowed;
    if is_grouped {
        filter.grouping = Grouping::ByOrigin;
    }

    let mut rows = pager.cut(Row::list(&db, tenant, &filter, pager.limit(), now).await?);
    for row in rows.iter_mut().filter(|row| is_grouped && row.incident.followers > 0) {
        let beneath = Filter { stage: filter.stage, grouping: Grouping::Beneath(row.incident.id), ..Filter::default() };
        row.members = Row::list(&db, tenant, &beneath, MEMBERS_SHOWN, now).await?;
    }
    let in_review = Filter { states: vec![authority::State::PendingReview], ..Filter::default() };
    let mut failing_tokens = tokens::all(&db, tenant).await?;
    failing_tokens.retain(|token| token.endangers_intake(now));
    let is_new = rows.is_empty() && listing::list(&db, tenant, &Filter::default(), 1, now).await?.is_empty();
    let list = List {
        first_steps: if is_new { FirstStep::all(&workflow, &db, tenant).await? } else { Vec::new() },
        page: Page::new(&workflow, &visitor, "/incidents", "Incidents"),
        teams: workflow.catalog(&db, tenant).await?.teams(),
        leftovers: if show == Show::All {
            Leftovers::default()
        } else {
            Leftovers::load(&db, tenant, &filter, now).await?
        },
        in_review: listing::count(&db, tenant, &in_review, now).await?,
        history_lost_at: tenants::history_lost_at(&db, tenant).await?,
        mutes: mutes::active(&db, tenant, now).await?.len(),
        troubled: jobs::count_troubled(&db, tenant).await?,
        has_submitted_catalog: catalogs::has_submitted(&db, tenant).await?,
        origin_trial_token: workflow.settings.origin_trial_token.as_deref(),
        tool_json: serde_json::to_string(Definition::of_list())?,
        query: &query,
        show,
        is_narrowed,
        rows,
        total,
        pager,
        failing_tokens,
    };
    Ok(([ALLOW_TOOLS], render(&list)?))
}

pub async fn declare(State(workflow): State<Arc<Workflow>>, operator: Operator, form: Fields) -> Result<Answer> {
    let title = String::from(workflow.redact(form.required_text("title", 200)?).one_line());
    let service = workflow.redact(form.required_text("service", MAX_NAME)?);
    let key = AlertKey::new(&service, &title, form.scope_labels(&workflow.redactor));
    let mut submission = Submission::default();
    let opening = Opening::new(&workflow, key, title, form.required::<Severity>("severity")?, &mut submission.texts)?;
    operator
        .submit(&workflow, submission.with(Step::Declare { opening, is_signed: form.get("signed").is_some() }))
        .await
}
