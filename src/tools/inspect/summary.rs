//! All that an agent needs for its next step, in one result.

use std::collections::BTreeMap;

use authority::{Capabilities, State, Tool, proposal::MANUAL_STEPS};
use serde_json::{Value, json};

use crate::{
    Result,
    memory::{self, Candidate},
    store::{alerts, incidents::Record, signatures},
    tools::{Context, shape},
    workflow::{FLAPPING_AT, History},
};

/// Characters of action names. The `actions` section has the rest.
const ROOM_FOR_NAMES: usize = 150;

pub async fn summary(&Context { app, db, record, offer }: &Context<'_>) -> Result<Value> {
    let (tenant, incident) = (record.tenant(), &record.incident);
    let mut result = json!({
        "untrusted": {
            "title": record.title, "service": record.signature.service, "alert": record.signature.alert,
            "version": record.version,
        },
        "severity": record.severity,
        "firing_alerts": alerts::summary(db, tenant, incident.id, app.clock.now()).await?.firing,
        "authority_owner": offer.authority_owner,
        "next": next_step(record, offer),
    });

    if let Some(attempt) = &incident.attempt {
        result["proposal"] = json!({"digest": attempt.digest, "action": attempt.plan.fix().action});
        if let Some(measured) = attempt.measured {
            result["observation"] = json!({"id": measured.id, "verdict": measured.verdict});
            result["verdict"] = json!(measured.verdict);
        }
    } else if incident.state == State::Investigating && incident.attended {
        if let Some(past) = History::of(db, record).await?.attempts().last() {
            let ended =
                past.observation().map_or(json!(past.last().1.kind()), |observation| json!(observation.verdict));
            result["last_attempt"] = json!({"action": past.plan.fix().action, "ended": ended});
            if !incident.tools_taken {
                result["next"] =
                    json!("The last attempt did not fix it. Read why in section attempts before you propose again.");
            }
        }
    } else if let Some(survivor) = record.merged_into {
        result["merged_into"] = json!(survivor);
    } else if let Some(memory) = incident.memories.last() {
        result["last_memory"] = json!({"id": memory.id, "outcome": memory.outcome, "state": memory.state});
    }
    if incident.state == State::Investigating {
        let (catalog, signatures) =
            (app.catalog(db, tenant).await?, signatures::of_incident(db, tenant, incident.id).await?);
        let offers = catalog.offers(&signatures);
        let fitting = |used: &mut usize, name| {
            *used += str::len(name) + 3;
            (*used <= ROOM_FOR_NAMES).then_some(name)
        };
        let names: Vec<_> = offers.iter().map(|offer| offer.name).scan(0, fitting).chain([MANUAL_STEPS]).collect();
        if names.len() <= offers.len() {
            result["more_actions"] = json!(offers.len() + 1 - names.len());
        }
        result["actions"] = json!(names);
        result["candidates"] = memory::candidates(app, db, record).await?.iter().map(candidate).collect();
    }
    if record.flaps >= FLAPPING_AT {
        result["came_and_went_lately"] = json!(record.flaps);
    }
    let mut withheld = BTreeMap::<_, Vec<_>>::new();
    offer.withheld_tools.iter().for_each(|tool| withheld.entry(tool.reason).or_default().push(tool.tool));
    result["withheld_tools"] = withheld.into_iter().map(|(why, tools)| json!({"tools": tools, "why": why})).collect();
    Ok(result)
}

/// A memory that no reviewer stands behind shows its id, similarity and codes, and none of its content.
fn candidate(Candidate { memory, similarity, is_recommended }: &Candidate) -> Value {
    let eligibility = &memory.eligibility;
    let mut shown = json!({
        "id": memory.record.id(), "similarity": shape::hundredths(*similarity), "eligible": eligibility.is_eligible(),
    });
    shown["codes"] = json!(eligibility.codes);
    if let Some(lesson) = memory.record.lesson.as_ref().filter(|_| eligibility.is_readable()) {
        shown["action"] = json!(lesson.fix.action);
        // Long parameters would crowd out the rest. They can be read with search_precedent.
        if *is_recommended && shape::length(&json!(lesson.fix.params)) <= 80 {
            shown["params"] = json!(lesson.fix.params);
        }
    }
    if *is_recommended {
        shown["recommended"] = json!(true);
    }
    shown
}

fn next_step(record: &Record, offer: &Capabilities) -> &'static str {
    match offer.state {
        _ if record.incident.tools_taken => "An operator has taken over. You can only read.",
        State::Closed if record.merged_into.is_some() => "Go on with the incident named in merged_into.",
        State::Investigating if offer.available_tools.contains(&Tool::Recall) => {
            "Call recall_reviewed_memory, then propose_mitigation."
        }
        State::Investigating => "Read section actions and try search_precedent, then call propose_mitigation.",
        State::PostcheckReady => "Read section attempts, then call record_postcheck_assessment with observation.id.",
        State::PendingReview | State::Reviewed | State::Closed => "Nothing. Your part is done.",
        _ => "Wait: call inspect_incident with wait_seconds. Never approve or attest on the page yourself.",
    }
}
