//! Incidents for a script: the list, and one with its whole record.

use std::{collections::BTreeMap, sync::Arc};

use authority::{
    IncidentId, MemoryId, Severity, Timestamp, Verdict,
    incident::proposal::Risk,
    investigation::board::{ClaimType, Confidence},
};
use axum::{Json, extract::State};
use schemars::JsonSchema;
use serde::Serialize;

use super::paging;
use crate::{
    Code, Result,
    catalog::Catalog,
    db::Db,
    model::{error::OrNotFound, follow_up::FollowUp},
    store::{
        incident::{
            alerts, listing,
            listing::{Filter, Listed, Need, Order},
        },
        investigation::first_looks,
    },
    web::{
        Fields, Path,
        guards::Reader,
        selection,
        views::{AttemptView, Dossier, Moment},
    },
    workflow::{
        Workflow,
        afterwards::{findings, findings::Finding},
        incident::groups::Related,
        investigation::board::Stated,
    },
};

const ALERTS_GIVEN: usize = 200;

pub fn filters() -> Vec<&'static str> {
    [selection::FILTERS, &["limit", "cursor"]].concat()
}

#[derive(Serialize, JsonSchema)]
pub struct Incidents {
    incidents: Vec<Incident>,
    /// The cursor for the rest.
    next: Option<IncidentId>,
    /// The parameters that were not understood.
    ignored: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
struct Incident {
    id: IncidentId,
    title: String,
    service: String,
    alert: String,
    scope: BTreeMap<String, String>,
    severity: Severity,
    state: authority::State,
    firing_alerts: i64,
    stale_alerts: i64,
    opened_at: String,
    /// When an operator first did anything on it.
    acknowledged_at: Option<String>,
    /// When a fix was first proposed.
    proposed_at: Option<String>,
    /// When a proposal was first approved or rejected.
    decided_at: Option<String>,
    /// When a fix was measured to have ended it.
    recovered_at: Option<String>,
    /// When it was reviewed or closed.
    ended_at: Option<String>,
    /// What it waits for from a person.
    needs: Option<Need>,
    recurrence_of: Option<IncidentId>,
    merged_into: Option<IncidentId>,
    /// Left out for an agent's token.
    #[serde(flatten)]
    people: Option<People>,
}

#[derive(Serialize, JsonSchema)]
struct People {
    /// The one that triage named, or else the service's owners.
    teams: Vec<String>,
    claimed_by: Option<String>,
    assigned_to: Option<String>,
}

impl Incident {
    fn of(listed: Listed, catalog: &Catalog, reader: &Reader) -> Self {
        let Listed { id, title, key, severity, state, times, team, claimed_by, assigned_to, .. } = listed;
        let written = |time: Option<Timestamp>| time.map(|time| time.to_string());
        let teams = team.map_or_else(|| catalog.service(&key.service).owners, |team| vec![team]);
        Self {
            id,
            title,
            service: key.service,
            alert: key.alert,
            scope: key.scope.0,
            severity,
            state,
            firing_alerts: listed.firing_alerts,
            stale_alerts: listed.stale_alerts,
            opened_at: times.opened_at.to_string(),
            acknowledged_at: written(times.acknowledged_at),
            proposed_at: written(times.proposed_at),
            decided_at: written(times.decided_at),
            recovered_at: written(times.recovered_at),
            ended_at: written(times.ended_at),
            needs: listed.need,
            recurrence_of: listed.recurrence_of,
            merged_into: listed.merged_into,
            people: (!reader.is_agent).then_some(People { teams, claimed_by, assigned_to }),
        }
    }
}

pub async fn list(State(workflow): State<Arc<Workflow>>, reader: Reader, query: Fields) -> Result<Json<Incidents>> {
    let (limit, db, view) = (paging::limit(&query)?, workflow.database.connect().await?, &reader.view);
    let after = query.optional("cursor")?;
    if let Some(last) = after {
        view.incident(&db, last).await?;
    }
    // These would tell an agent what its tools keep from it.
    let is_private = ["team", "person", "having", "group"].iter().any(|name| query.get(name).is_some());
    Code::Forbidden.unless(!(reader.is_agent && is_private), "That filter takes a token with the scope auditor.")?;
    let chosen = selection::incidents(&workflow, &db, view.tenant, &query).await?;
    let filter = Filter { services: &view.reach.services, order: Order::Newest(after), ..chosen };
    let mut found = listing::list(&db, view.tenant, &filter, limit + 1, workflow.clock.now()).await?;
    let (next, catalog) = (paging::cut(&mut found, limit, |last| last.id), workflow.catalog(&db, view.tenant).await?);
    let incidents = found.into_iter().map(|listed| Incident::of(listed, &catalog, &reader)).collect();
    Ok(Json(Incidents { incidents, next, ignored: query.unknown(&filters()) }))
}

#[derive(Serialize, JsonSchema)]
pub struct IncidentDetail {
    #[serde(flatten)]
    listed: Incident,
    /// Left out for an agent's token, which has tools for it.
    #[serde(flatten)]
    record: Option<Record>,
}

#[derive(Serialize, JsonSchema)]
struct Record {
    alerts: Vec<ListedAlert>,
    /// The other incidents of its group.
    related: Vec<IncidentId>,
    /// The services that the latest look named, best first.
    suspects: Vec<String>,
    claims: Vec<ListedClaim>,
    attempts: Vec<ListedAttempt>,
    timeline: Vec<ListedMoment>,
    follow_ups: Vec<FollowUp>,
    findings: Vec<Finding>,
}

#[derive(Serialize, JsonSchema)]
struct ListedAlert {
    name: String,
    summary: String,
    labels: BTreeMap<String, String>,
    starts_at: String,
    resolved_at: Option<String>,
}

#[derive(Serialize, JsonSchema)]
struct ListedClaim {
    statement: String,
    claim_type: ClaimType,
    confidence: Confidence,
    falsifying_test: String,
    is_cause: bool,
    dismissed_because: Option<String>,
}

#[derive(Serialize, JsonSchema)]
struct ListedAttempt {
    /// Each step, with its target.
    fix: String,
    /// When it was proposed or attested.
    at: String,
    acted_at: Option<String>,
    risk: Option<Risk>,
    approved_by: Vec<String>,
    verdict: Option<Verdict>,
    /// The last thing that happened to it.
    ending: String,
    memory: Option<MemoryId>,
}

#[derive(Serialize, JsonSchema)]
struct ListedMoment {
    at: String,
    /// `ledger`, `gap`, or where else it is known from.
    kind: &'static str,
    text: String,
}

pub async fn show(
    State(workflow): State<Arc<Workflow>>,
    reader: Reader,
    Path(id): Path<IncidentId>,
) -> Result<Json<IncidentDetail>> {
    let (db, tenant) = (workflow.database.connect().await?, reader.view.tenant);
    let only = Filter { ids: vec![id], services: &reader.view.reach.services, ..Filter::default() };
    let listed = listing::list(&db, tenant, &only, 1, workflow.clock.now()).await?.pop().or_not_found("incident")?;
    Ok(Json(IncidentDetail {
        listed: Incident::of(listed, &*workflow.catalog(&db, tenant).await?, &reader),
        record: match reader.is_agent {
            true => None,
            false => Some(
                Record::of(&workflow, &db, Dossier::load(&workflow, &db, tenant, id, Timestamp::MAX).await?).await?,
            ),
        },
    }))
}

impl Record {
    async fn of(workflow: &Workflow, db: &Db, dossier: Dossier) -> Result<Self> {
        let Dossier { record, history, claims, attempts, moments, follow_ups, .. } = dossier;
        let (tenant, id) = (record.tenant(), record.id());
        let alert = |alert: alerts::Alert| ListedAlert {
            name: alert.name,
            summary: alert.summary,
            labels: alert.labels.0,
            starts_at: alert.starts_at.to_string(),
            resolved_at: alert.resolved_at.map(|at| at.to_string()),
        };
        let claim = |Stated { claim, statement, falsifying_test, is_cause, dismissed_because, .. }| {
            let (claim_type, confidence) = (claim.claim_type, claim.confidence);
            ListedClaim { statement, claim_type, confidence, falsifying_test, is_cause, dismissed_because }
        };
        let attempt = |attempt: AttemptView| ListedAttempt {
            fix: attempt.title,
            at: attempt.at.to_string(),
            acted_at: attempt.acted_at.map(|at| at.to_string()),
            risk: attempt.terms.as_ref().map(|terms| terms.risk),
            approved_by: attempt.terms.map(|terms| terms.approved_by).unwrap_or_default(),
            verdict: attempt.finding.map(|finding| finding.verdict),
            ending: attempt.ending,
            memory: attempt.memory,
        };
        let look = first_looks::get(db, tenant, id).await?.unwrap_or_default();
        Ok(Self {
            alerts: alerts::page(db, tenant, id, 0, ALERTS_GIVEN, workflow.clock.now())
                .await?
                .into_iter()
                .map(alert)
                .collect(),
            related: Related::of(db, &record).await?.others.iter().map(|member| member.record.id()).collect(),
            suspects: look.suspects.into_iter().map(|suspect| suspect.service).collect(),
            claims: claims.into_iter().map(claim).collect(),
            attempts: attempts.into_iter().map(attempt).collect(),
            timeline: moments
                .into_iter()
                .map(|Moment { at, kind, text }| ListedMoment { at: at.to_string(), kind, text })
                .collect(),
            findings: findings::of(workflow, db, &record, &history).await?,
            follow_ups,
        })
    }
}
