//! The published contract, generated from the types that the server itself reads and writes.

mod openapi;

use authority::{Command, Event};
use axum::Json;
use schemars::{SchemaGenerator, generate::SchemaSettings};
use serde_json::{Map, Value, json};

pub use self::openapi::openapi;
use super::{
    api::{audit, catalog, follow_ups, incidents, memory},
    views::Insights,
};
use crate::{
    model::{error::Problem, notice::Notice, runner},
    tools::{Answer, Capabilities, Definition, registry},
};

/// JSON Schemas for each tool's arguments and result, for refusals, and for events and their objects.
pub fn schemas() -> Value {
    json!({
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "Countersign",
        "$defs": definitions("/$defs"),
    })
}

pub async fn serve_schemas() -> Json<Value> {
    Json(schemas())
}

pub async fn serve_openapi() -> Json<Value> {
    Json(openapi())
}

fn every_tool() -> impl Iterator<Item = &'static Definition> {
    registry::definitions().chain([Definition::of_list()])
}

/// `path` is where in its document they will stand.
fn definitions(path: &'static str) -> Map<String, Value> {
    let mut generator: SchemaGenerator =
        SchemaSettings::draft2020_12().with(|settings| settings.definitions_path = path.into()).into_generator();
    let mut named = Map::new();
    for tool in every_tool() {
        named.insert(format!("{}.arguments", tool.name), tool.input_schema.clone());
        named.insert(format!("{}.result", tool.name), (tool.result_schema)(&mut generator).into());
    }
    named.insert("ToolRefusal".into(), <Answer<Problem> as schemars::JsonSchema>::json_schema(&mut generator).into());
    generator.subschema_for::<Problem>();
    generator.subschema_for::<incidents::Incidents>();
    generator.subschema_for::<incidents::IncidentDetail>();
    generator.subschema_for::<memory::Memories>();
    generator.subschema_for::<memory::MemoryDetail>();
    generator.subschema_for::<follow_ups::FollowUps>();
    generator.subschema_for::<Insights>();
    generator.subschema_for::<catalog::CatalogStanding>();
    generator.subschema_for::<audit::Receipts>();
    generator.subschema_for::<audit::Actions>();
    generator.subschema_for::<Capabilities>();
    generator.subschema_for::<Event>();
    generator.subschema_for::<Command>();
    generator.subschema_for::<Notice>();
    generator.subschema_for::<runner::Poll>();
    generator.subschema_for::<runner::Polled>();
    generator.subschema_for::<runner::Report>();
    named.extend(generator.take_definitions(true));
    named
}
