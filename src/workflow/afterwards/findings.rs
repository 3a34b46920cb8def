//! What an incident has shown that the catalogue or the settings do not know, as text to paste there. Nothing here is
//! applied.

use std::collections::BTreeMap;

use authority::{Command, incident::proposal::MANUAL_STEPS, memory::Outcome, words};
use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    Result,
    catalog::{Catalog, drafting, drafting::quoted},
    db::Db,
    model::text,
    settings::Intake,
    store::{
        incident::{alerts, alerts::Alert, incidents::IncidentRecord},
        memory::{memories, recipe::Recipe},
    },
    workflow::{
        Workflow,
        incident::{FLAPPING_AT, History, groups::Related, merged::Merges},
    },
};

const MEMORIES_READ: usize = 200;

words! {
    pub enum Subject {
        Dependency = "dependency",
        Check = "check",
        Action = "action",
        Noise = "noise",
    }
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "CatalogFinding")]
pub struct Finding {
    pub kind: Subject,
    /// What was seen, and where the change goes.
    pub why: String,
    /// YAML for the catalogue or, for noise, TOML for the settings.
    pub change: String,
}

pub async fn of(workflow: &Workflow, db: &Db, record: &IncidentRecord, history: &History) -> Result<Vec<Finding>> {
    if record.is_erased() {
        return Ok(Vec::new());
    }
    let catalog = workflow.catalog(db, record.tenant()).await?;
    let mut found = dependencies(db, &catalog, record, history).await?;
    found.extend(action(db, &catalog, record, history).await?);
    if let Some(alert) = alerts::page(db, record.tenant(), record.id(), 0, 1, workflow.clock.now()).await?.first() {
        found.extend(check(&catalog, record, alert));
        found.extend(noise(&workflow.settings.intake, record, alert));
    }
    Ok(found)
}

/// A person put two services' incidents together, or settled on a third party, and the catalogue does not link them.
async fn dependencies(db: &Db, catalog: &Catalog, record: &IncidentRecord, history: &History) -> Result<Vec<Finding>> {
    let (own, related) = (&record.key.service, Related::of(db, record).await?);
    let mut links = Vec::new();
    let was_regrouped = history.steps.iter().any(|(_, command)| matches!(command, Command::Regroup { with: Some(_) }));
    for other in related.others.iter().filter(|other| was_regrouped && Some(other.record.id()) == related.origin) {
        links.push((
            own.clone(),
            other.record.key.service.clone(),
            "was the likeliest origin of an incident on",
            false,
        ));
    }
    for merge in Merges::of(db, record, history).await?.took_in {
        links.push((merge.service, own.clone(), "had the incident that took in one on", false));
    }
    for party in history.board().into_iter().filter(|claim| claim.is_cause).filter_map(|claim| claim.third_party) {
        links.push((own.clone(), party, "was settled as the cause of an incident on", true));
    }
    links.retain(|(caller, callee, ..)| !catalog.reaches(caller, callee) && !catalog.reaches(callee, caller));
    links.sort();
    links.dedup();
    let finding = |(caller, callee, how, is_third_party): (String, String, _, bool)| Finding {
        kind: Subject::Dependency,
        why: format!("{callee} {how} {caller}, and the catalogue does not link them. If {caller} calls it, add this."),
        change: drafting::dependency(catalog, &caller, &callee, is_third_party),
    };
    Ok(links.into_iter().map(finding).collect())
}

fn check(catalog: &Catalog, record: &IncidentRecord, first: &Alert) -> Option<Finding> {
    let (service, alert) = (&record.key.service, &record.key.alert);
    if catalog.service(service).checks_for(alert).next().is_some() {
        return None;
    }
    // Prometheus puts the rule's expression in the link that it gives each alert.
    let links = first.links.0.iter().filter_map(|link| url::Url::parse(&link.url).ok());
    let mut rules = links.filter_map(|url| Some(url.query_pairs().find(|(name, _)| name == "g0.expr")?.1.into_owned()));
    let drafted = rules.find_map(|rule| drafting::Check::of_rule(alert, &rule));
    let advice = if drafted.is_some() { "This one is made from its rule." } else { "Fill in the query and its bound." };
    Some(Finding {
        kind: Subject::Check,
        why: format!(
            "No check judges {alert} on {service}, so a fix is judged only by whether the alert resolves. {advice}"
        ),
        change: drafting::check(service, drafted.unwrap_or_else(|| drafting::Check::blank(alert))),
    })
}

/// Steps from outside the catalogue worked here, and have worked before on this alert.
async fn action(db: &Db, catalog: &Catalog, record: &IncidentRecord, history: &History) -> Result<Option<Finding>> {
    let (service, alert) = (&record.key.service, &record.key.alert);
    if history.attempts().iter().all(|past| past.plan.fix().action != MANUAL_STEPS) {
        return Ok(None);
    }
    let own = memories::Filter { service: Some(service), is_document: Some(false), ..memories::Filter::default() };
    let mut worked = memories::list(db, record.tenant(), &own, 0, MEMORIES_READ).await?;
    worked.retain(|it| it.memory.outcome == Outcome::Recovered && it.alert.as_ref() == Some(alert));
    let by_hand = |recipe: &Recipe| recipe.steps.clone().filter(|_| recipe.fix.action == MANUAL_STEPS);
    let Some(steps) = worked.iter().filter(|it| it.incident == Some(record.id())).find_map(|it| by_hand(it.recipe()?))
    else {
        return Ok(None);
    };
    let is_same = |other: &String| text::one_line(other).to_lowercase() == text::one_line(&steps).to_lowercase();
    let times = worked.iter().filter_map(|it| by_hand(it.recipe()?)).filter(is_same).count();
    let is_known = catalog.actions.values().any(|action| action.manual.as_ref().is_some_and(is_same));
    Ok((times > 1 && !is_known).then(|| Finding {
        kind: Subject::Action,
        why: format!("The same steps by hand have cured {alert} on {service} {times} times. Check the risk, and add them as an action."),
        change: drafting::manual_action(service, alert, &steps),
    }))
}

/// A list in the settings replaces the default one, so the change repeats the rules that are in force.
fn noise(intake: &Intake, record: &IncidentRecord, first: &Alert) -> Option<Finding> {
    let (key, times) = (&record.key, record.flaps);
    let names_it =
        |value: &String| [&key.alert, &key.service].into_iter().chain(key.scope.0.values()).any(|own| own == value);
    let mut rule = first.labels.0.clone();
    rule.retain(|_, value| names_it(value));
    let line = |rule: &BTreeMap<String, String>| {
        format!(
            "  {{ {} }},\n",
            text::list(rule.iter().map(|(name, value)| format!("{} = {}", quoted(name), quoted(value))))
        )
    };
    let is_exact = rule.values().any(|value| *value == key.alert);
    (is_exact && times >= FLAPPING_AT && !record.incident.attended).then(|| Finding {
        kind: Subject::Noise,
        why: format!(
            "{} has come and gone {times} times lately with nobody acting. Mend its rule or, if it is only noise, put this in the settings.",
            key.alert
        ),
        change: format!("[intake]\nignore = [\n{}]\n", intake.ignore.iter().chain([&rule]).map(line).collect::<String>()),
    })
}
