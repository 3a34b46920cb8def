//! `list_changes`: what changed near the onset.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::shape;
use crate::{
    App, Result,
    store::incidents::Record,
    workflow::{Principal, evidence},
};

pub const DESCRIPTION: &str = "\
    List deployments and other changes to this service and its dependencies, nearest to the onset first, each with \
    an evidence id. If the alert has been coming and going, the onset is when it first came. Nearness in time \
    suggests a cause and does not prove one.";

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Arguments {
    /// From the last result, for its next page.
    #[schemars(length(max = 10))]
    cursor: Option<String>,
}

pub async fn run(app: &App, agent: &Principal, record: &Record, arguments: Arguments) -> Result<Value> {
    let position = shape::position(arguments.cursor.as_deref())?;
    let (onset, changes) = evidence::collect_changes(app, agent, record).await?;
    Ok(shape::page(
        json!({"onset": onset.to_string()}),
        "changes",
        position,
        changes.iter().skip(position).map(shape::evidence),
    ))
}
