//! The lists of what is wrong and what can be done about it, a page at a time.

use std::collections::BTreeMap;

use authority::incident::proposal::{MANUAL_STEPS, Risk};
use schemars::JsonSchema;
use serde::Serialize;

use super::Output;
use crate::{
    Result,
    catalog::{self, NamedQuery, Offer},
    store::incident::{alert_keys, alerts},
    tools::{
        Context,
        shape::{self, Page, Shorten},
    },
    workflow::incident::{steps::MAX_MANUAL, subject},
};

/// More than can fit on one page.
const ALERTS_A_PAGE: usize = 200;
const VALUES_SHOWN: usize = 20;

#[derive(Serialize, JsonSchema)]
pub struct Alert {
    status: String,
    since: String,
    untrusted: AlertText,
}

#[derive(Serialize, JsonSchema)]
struct AlertText {
    name: String,
    severity: String,
    summary: String,
    description: String,
    labels: String,
    /// Measured values, and whatever else its sender said.
    facts: Option<String>,
    link: Option<String>,
    /// Each as `name: address`.
    other_links: Option<Vec<String>>,
    /// Why its source stopped watching it. That is no recovery.
    lost_because: Option<String>,
}

#[derive(Default, Serialize, JsonSchema)]
pub struct Action {
    name: String,
    description: String,
    /// Each one's type and bounds, in words.
    params: BTreeMap<String, String>,
    targets: Option<Vec<String>>,
    risk: Option<Risk>,
    run_by: Option<&'static str>,
    untrusted: Option<ActionText>,
}

#[derive(Serialize, JsonSchema)]
struct ActionText {
    /// For each parameter that is bound to a label, the first values that it can take now. The section `alerts` has all.
    alerting: BTreeMap<String, Vec<String>>,
}

#[derive(Serialize, JsonSchema)]
pub struct Query {
    name: String,
    description: String,
    /// What it must read for a fix to count as recovered.
    judges_a_fix: Option<String>,
}

pub async fn alerts(&Context { workflow, db, record, .. }: &Context<'_>, page: Page) -> Result<Output> {
    let found =
        alerts::page(db, record.tenant(), record.id(), page.position, ALERTS_A_PAGE, workflow.clock.now()).await?;

    let shown = |alerts::Alert {
                     name,
                     summary,
                     description,
                     labels,
                     severity,
                     links,
                     facts,
                     status,
                     starts_at,
                     lost_because,
                     ..
                 }| {
        let mut links = links.0.into_iter();
        let link = links.next().map(|link| link.url);
        let others: Vec<_> = links.map(|link| format!("{}: {}", link.name, link.url)).collect();
        let untrusted = AlertText {
            name,
            severity,
            summary,
            description,
            labels: labels.to_string(),
            facts: Some(facts.to_string()).filter(|facts| !facts.is_empty()),
            link,
            other_links: Some(others).filter(|others| !others.is_empty()),
            lost_because,
        };
        Alert { status: status.to_string(), since: starts_at.to_string(), untrusted }
    };
    let (alerts, cursor) = page.fill(&(), found.into_iter().map(shown));
    Ok(Output::Alerts { alerts, cursor })
}

pub async fn actions(&Context { workflow, db, record, .. }: &Context<'_>, page: Page) -> Result<Output> {
    let (catalog, keys) = (
        workflow.catalog(db, record.tenant()).await?,
        alert_keys::of_incident(db, record.tenant(), record.id()).await?,
    );
    let offers = catalog.offers(&keys);
    let on_offer = subject::on_offer(workflow, db, record, &offers).await?;
    let alerting = |action: &catalog::Action| {
        let bound: Vec<_> = action.params.iter().filter_map(|(name, kind)| Some((name, kind.label()?))).collect();
        // A value that has been cut short cannot be proposed, so fewer are listed where room is short.
        let room = page.room_beside(&()) / 2 / bound.len().max(1);
        let values = |label: &str| {
            let fitting = |used: &mut usize, value: &String| {
                *used += shape::length(value) + 1;
                (*used <= room).then(|| value.clone())
            };
            on_offer[label].iter().take(VALUES_SHOWN).scan(0, fitting).collect()
        };
        let alerting: BTreeMap<_, _> = bound.iter().map(|&(name, label)| (name.clone(), values(label))).collect();
        (!alerting.is_empty()).then_some(ActionText { alerting })
    };
    let shown = |Offer { name, action, targets }: Offer| Action {
        untrusted: alerting(action),
        name: name.into(),
        description: action.description.clone(),
        params: action.params.iter().map(|(name, parameter)| (name.clone(), parameter.to_string())).collect(),
        targets: Some(targets.into_iter().map(String::from).collect()),
        risk: Some(action.risk),
        run_by: Some(if action.manual.is_none() { "application" } else { "operator" }),
    };
    let manual_steps = Action {
        name: MANUAL_STEPS.into(),
        description: "Outside the catalogue: steps for a person, for when no action fits. Never run automatically."
            .into(),
        params: [("steps".into(), format!("text, up to {MAX_MANUAL} characters"))].into(),
        ..Action::default()
    };
    let all = offers.into_iter().map(shown).chain([manual_steps]);
    let (actions, cursor) = page.fill(&(), all.skip(page.position));
    Ok(Output::Actions { actions, cursor })
}

pub async fn queries(context @ &Context { workflow, db, record, .. }: &Context<'_>, page: Page) -> Result<Output> {
    let (catalog, keys) = (
        workflow.catalog(db, record.tenant()).await?,
        alert_keys::of_incident(db, record.tenant(), record.id()).await?,
    );
    let service = catalog.service(&record.key.service);
    let shown = |query: NamedQuery| {
        let check = service.checks_for(&record.key.alert).find(|(name, _)| **name == query.name);
        let judges_a_fix =
            check.map(|(_, check)| check.bound()).map(|(passes, threshold)| format!("{passes} {threshold}"));
        Query { name: query.name, description: query.description.into(), judges_a_fix }
    };
    let about = "Run these with query_telemetry. If none judges a fix, the alerts do, by resolving.";
    let sight = context.sight();
    let all = catalog.queries(&keys, |service| sight.sees(service));
    let (queries, cursor) = page.fill(&about, all.into_iter().skip(page.position).map(shown));
    Ok(Output::Queries { about, queries, cursor })
}

impl Shorten for Alert {
    fn texts(&mut self) -> Vec<&mut String> {
        let AlertText { name, severity, summary, description, labels, facts, link, other_links, lost_because } =
            &mut self.untrusted;
        [name, severity, summary, description, labels]
            .into_iter()
            .chain(facts)
            .chain(link)
            .chain(other_links.iter_mut().flatten())
            .chain(lost_because)
            .collect()
    }
}

impl Shorten for Action {
    fn texts(&mut self) -> Vec<&mut String> {
        self.params.values_mut().chain([&mut self.description]).collect()
    }
}

impl Shorten for Query {
    fn texts(&mut self) -> Vec<&mut String> {
        vec![&mut self.description]
    }
}
