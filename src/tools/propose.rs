//! `propose_mitigation`: hands authority to an operator.

use authority::{MemoryId, proposal::Params};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::{Context, Write};
use crate::{
    Result,
    workflow::{
        Texts,
        proposing::{self, Draft},
    },
};

pub const DESCRIPTION: &str = "\
    Propose one action for an operator to approve. Nothing runs until a person approves this exact proposal, and \
    this tool is withdrawn meanwhile. Get action names and parameter bounds from inspect_incident, section actions. \
    If no action fits, propose manual_steps with params {\"steps\": \"...\"}. The application then measures the \
    result itself. Repeating a call is safe.";

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Arguments {
    /// The epoch in your latest result.
    #[expect(dead_code, reason = "checked for every writing tool alike")]
    epoch: u32,
    /// The action's name.
    #[schemars(length(min = 1, max = 48))]
    action: String,
    /// The action's parameters by name; {} if it has none.
    #[schemars(schema_with = "params")]
    params: Params,
    /// Why this should help. The operator reads it before deciding.
    #[schemars(length(min = 1, max = 2000))]
    rationale: String,
    /// The service to act on, if the action has several targets.
    #[schemars(length(max = 120))]
    target: Option<String>,
    /// The eligible candidate whose fix this reuses.
    #[schemars(with = "Option<String>", length(max = 24))]
    memory_id: Option<MemoryId>,
    /// Ids of evidence or passages that were returned on this incident.
    #[serde(default)]
    #[schemars(length(max = 10), inner(length(max = 40)))]
    evidence: Vec<String>,
}

fn params(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
    schemars::json_schema!({
        "type": "object",
        "maxProperties": 8,
        "propertyNames": {"maxLength": 48},
        "additionalProperties": {"type": ["integer", "boolean", "string"], "maxLength": proposing::MAX_STEPS},
    })
}

pub async fn run(context: &Context<'_>, arguments: Arguments) -> Result<Write> {
    let Arguments { action, params, rationale, target, memory_id, evidence, .. } = arguments;
    let (draft, mut texts) =
        (Draft { action, target, params, rationale, memory: memory_id, evidence }, Texts::default());
    let command = proposing::proposal(context.app, context.db, context.record, draft, &mut texts).await?;
    let result = json!({
        "proposal": {"digest": command.digest()},
        "next": "Tell your user that an operator must decide, and do not approve it yourself. Wait with \
            inspect_incident and wait_seconds.",
    });
    Ok(Write { command, texts, result })
}
