//! `recall_reviewed_memory`: on offer only while there is something to recall.

use authority::{Event, memory::Ruling, proposal::MANUAL_STEPS};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Context, shape};
use crate::{
    Result,
    error::OrNotFound,
    memory::{self, Assessed},
    store::{incidents, ledger, passages::PassageId},
    text,
    workflow::History,
};

pub const DESCRIPTION: &str = "\
    Get the fix that a reviewer certified for this very alert on this service, with where it came from and how it \
    has fared since. To reuse it, call propose_mitigation with its action and params, and its id as memory_id; any \
    steps are copied for you. If proven is false, it is a document to read with search_precedent, not a measured \
    fix.";

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Arguments {}

pub async fn run(&Context { app, db, record, .. }: &Context<'_>) -> Result<Value> {
    let Assessed { record: found, eligibility, track, .. } =
        memory::recall(db, record, app.clock.now()).await?.or_not_found("memory")?;
    let certification = ledger::get(db, found.tenant, found.incident, found.certified_in.unwrap_or_default()).await?;
    let (certified, _): (Event, Ruling) = certification.parse()?;

    let mut result = json!({
        "memory": {
            "id": found.id(), "state": found.memory.state, "outcome": found.memory.outcome,
            "proven": found.lesson.is_some(), "codes": eligibility.codes,
        },
        "untrusted": {"title": found.title, "version": found.version},
        "provenance": {
            "incident": found.incident, "known_at": found.known_at.to_string(), "versions": found.memory.versions,
            "certified_by": certified.actor.person, "certified_at": certified.at.to_string(),
            "assurance": certified.assurance,
        },
    });
    result["first_passage"] = json!(PassageId { memory: found.id(), position: 0 });
    if let Some(source) = found.incident {
        // As the reviewer saw it: what was settled later is text that nobody has certified.
        let board = History::of(db, &incidents::get(db, found.tenant, source).await?)
            .await?
            .board_after(certified.seq as usize);
        result["cause"] =
            board.iter().find(|claim| claim.is_cause).map_or(json!("It was never settled."), shape::claim);
    }
    if let Some(lesson) = found.lesson {
        result["fix"] = json!({"action": lesson.fix.action, "params": lesson.fix.params});
        if lesson.fix.action != MANUAL_STEPS {
            result["fix"]["target"] = json!(lesson.fix.target);
        }
        result["provenance"]["retrospective"] = json!(lesson.retrospective);
        result["reuses"] = json!(track);
        if let Some(steps) = lesson.steps {
            result["untrusted"]["steps"] = json!(text::clip(&steps, 500));
        }
    }
    Ok(result)
}
