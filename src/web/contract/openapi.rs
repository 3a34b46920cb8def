//! The HTTP API as OpenAPI 3.1. A test holds its paths against the router's.

use serde_json::{Map, Value, json};

use super::{definitions, every_tool};
use crate::{
    integrations::{alerts, alerts::AlertSource},
    model::runner,
    tools::list,
    web::{
        api::{audit, follow_ups, incidents, intake, memory, paging::MAX_LIMIT},
        selection,
    },
};

const SCHEMAS: &str = "/components/schemas";

pub fn openapi() -> Value {
    let (id, object) = (parameter("path", "id", "string"), json!({"type": "object"}));
    let group = json!({"type": "object", "required": ["alerts"], "properties": {"alerts": {"type": "array"}}});
    let event =
        json!({"type": "object", "required": ["routing_key"], "properties": {"routing_key": {"type": "string"}}});

    let webhook = |source: &&dyn AlertSource| {
        let id = format!("receive_{}", source.name());
        Operation::post(&intake::path(*source), &id, source.description(), &group).answers(200, &object)
    };
    let mut operations: Vec<_> = alerts::SOURCES.iter().map(webhook).collect();
    operations.extend([
        Operation::post(
            "/v2/enqueue",
            "receive_event",
            "Store a PagerDuty event. Its routing_key is the token.",
            &event,
        )
        .with("security", json!([]))
        .answers(202, &object),
        Operation::post("/v2/change/enqueue", "receive_change", "Store a PagerDuty change event.", &event)
            .with("security", json!([]))
            .answers(202, &object),
        Operation::get("/api/v1/incidents", "get_incidents", "Incidents, newest first.")
            .with("parameters", queries(&incidents::filters()))
            .answers(200, &named("Incidents")),
        Operation::get("/api/v1/incidents/{id}/capabilities", "get_capabilities", "The tools on offer to the caller.")
            .with("parameters", json!([id]))
            .answers(200, &named("Capabilities")),
        Operation::post(runner::POLL_PATH, "poll_for_work", "A runner asks for work.", &named("RunnerPoll"))
            .answers(200, &named("RunnerPolled")),
        Operation::post(
            runner::REPORT_PATH,
            "report_work",
            "A runner says how its work stands.",
            &named("RunnerReport"),
        )
        .answers(200, &object),
        Operation::get("/api/v1/openapi.json", "get_openapi", "This document.")
            .with("security", json!([]))
            .answers(200, &object),
        Operation::get("/api/v1/schemas.json", "get_schemas", "The same schemas, as one JSON Schema document.")
            .with("security", json!([]))
            .answers(200, &object),
    ]);
    operations.extend(the_record().into_iter().chain(the_week()).chain(the_catalog()));
    operations.extend(every_tool().map(|tool| {
        let (arguments, result) = (named(&format!("{}.arguments", tool.name)), named(&format!("{}.result", tool.name)));
        let call = |path: &str| {
            Operation::post(&format!("{path}/tools/{}", tool.name), tool.name, tool.description, &arguments)
        };
        let call = if tool.name == list::NAME {
            call("/api/v1")
        } else {
            call("/api/v1/incidents/{id}").with("parameters", json!([id]))
        };
        call.answers(200, &result)
    }));

    let mut paths = Map::new();
    for Operation { path, method, body } in operations {
        paths.entry(path).or_insert(json!({}))[method] = body;
    }
    json!({
        "openapi": "3.1.0",
        "info": {"title": "Countersign", "version": "1"},
        "security": [{"token": []}],
        "paths": paths,
        "components": {"securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}, "schemas": definitions(SCHEMAS)},
    })
}

fn the_record() -> Vec<Operation> {
    let (id, number) = (parameter("path", "id", "string"), parameter("path", "number", "integer"));
    let [redacted, proofs] = ["redacted", "proofs"].map(|name| parameter("query", name, "boolean"));
    let [old, size] = ["old", "size"].map(|name| parameter("query", name, "integer"));
    let later = json!({"description": "It is on its way. Ask again in a moment."});
    let unpaged = &audit::FILTERS[..audit::FILTERS.len() - 2];
    vec![
        Operation::get("/api/v1/incidents/{id}/receipt.zip", "get_latest_receipt", "An incident's newest receipt.")
            .with("parameters", json!([id, redacted, proofs]))
            .gives("application/zip")
            .responds(202, later.clone()),
        Operation::get("/api/v1/receipts/{number}/receipt.zip", "get_receipt", "A receipt, by its number.")
            .with("parameters", json!([number, redacted, proofs]))
            .gives("application/zip"),
        Operation::get("/api/v1/receipts/{number}/receipt.tlog-proof", "get_proof", "A receipt's c2sp.org/tlog-proof.")
            .with("parameters", json!([number]))
            .gives("text/plain")
            .responds(202, later),
        Operation::get("/api/v1/receipts", "get_receipts", "Receipts, newest first.")
            .with("parameters", queries(audit::FILTERS))
            .answers(200, &named("Receipts")),
        Operation::get("/api/v1/receipts.zip", "export_receipts", "The files of audit export, as one ZIP.")
            .with("parameters", queries(&[unpaged, &["redacted"]].concat()))
            .gives("application/zip"),
        Operation::get("/api/v1/actions", "get_actions", "Everything that was run or attested, newest first.")
            .with("parameters", queries(audit::FILTERS))
            .answers(200, &named("Actions")),
        Operation::get("/api/v1/actions.csv", "export_actions", "The same for a spreadsheet, oldest first.")
            .with("parameters", queries(unpaged))
            .gives("text/csv"),
        Operation::get("/api/v1/log/checkpoint", "get_checkpoint", "The log's latest checkpoint, or that of a size.")
            .with("parameters", json!([size]))
            .gives("text/plain"),
        Operation::get("/api/v1/log/consistency", "get_consistency", "Proof that the log began with one of size old.")
            .with("parameters", json!([old, size]))
            .gives("text/plain"),
        Operation::get("/api/v1/trust.json", "get_trust", "The server's own word on its keys and passkeys.")
            .answers(200, &json!({"type": "object"})),
    ]
}

fn the_week() -> Vec<Operation> {
    let id = json!([parameter("path", "id", "string")]);
    vec![
        Operation::get("/api/v1/incidents/{id}", "get_incident", "One incident, with its times and its record.")
            .with("parameters", id.clone())
            .answers(200, &named("IncidentDetail")),
        Operation::get("/api/v1/incidents/{id}/postmortem.md", "get_postmortem", "Its postmortem, or else the draft.")
            .with("parameters", id.clone())
            .gives("text/markdown"),
        Operation::get("/api/v1/incidents/{id}/change-record.md", "get_change_record", "A draft of its change record.")
            .with("parameters", id)
            .gives("text/markdown"),
        Operation::get("/api/v1/memory", "get_memories", "Memories: measured ones first, and then the newest.")
            .with("parameters", queries(memory::FILTERS))
            .answers(200, &named("Memories")),
        Operation::get("/api/v1/memory/{memory}", "get_memory", "One memory, with its rulings and reuses.")
            .with("parameters", json!([parameter("path", "memory", "string")]))
            .answers(200, &named("MemoryDetail")),
        Operation::get("/api/v1/follow-ups", "get_follow_ups", "Follow-ups: open ones first, by their dates.")
            .with("parameters", queries(follow_ups::FILTERS))
            .answers(200, &named("FollowUps")),
        Operation::get("/api/v1/insights", "get_insights", "The figures of a period, by default the last 30 days.")
            .with("parameters", queries(selection::FILTERS))
            .answers(200, &named("Insights")),
        Operation::get("/api/v1/insights.csv", "export_insights", "One table of them, for a spreadsheet.")
            .with("parameters", queries(&[selection::FILTERS, &["table"]].concat()))
            .gives("text/csv"),
    ]
}

fn the_catalog() -> [Operation; 2] {
    let standing = named("CatalogStanding");
    let files = json!({"type": "object", "properties": {"file": {"type": "array", "items": {"type": "string", "format": "binary"}}}});
    [
        Operation::get("/api/v1/catalog", "get_catalog", "Which catalogue is in force, and which waits.")
            .answers(200, &standing),
        Operation::post(
            "/api/v1/catalog",
            "submit_catalog",
            "Submit a catalogue. It answers 202 if that must be signed.",
            &files,
        )
        .with("requestBody", json!({"required": true, "content": {"multipart/form-data": {"schema": files}}}))
        .answers(200, &standing)
        .answers(202, &standing),
    ]
}

struct Operation {
    path: String,
    method: &'static str,
    body: Value,
}

impl Operation {
    fn get(path: &str, id: &str, description: &str) -> Self {
        let refusal = json!({"description": "A refusal.", "content": content(&named("Problem"))});
        let body = json!({"operationId": id, "description": description, "responses": {"default": refusal}});
        Self { path: path.into(), method: "get", body }
    }

    fn post(path: &str, id: &str, description: &str, takes: &Value) -> Self {
        Self { method: "post", ..Self::get(path, id, description) }
            .with("requestBody", json!({"required": true, "content": content(takes)}))
    }

    fn with(mut self, member: &str, value: Value) -> Self {
        self.body[member] = value;
        self
    }

    fn answers(self, status: u16, schema: &Value) -> Self {
        self.responds(status, json!({"description": "Done.", "content": content(schema)}))
    }

    fn gives(self, kind: &str) -> Self {
        self.responds(200, json!({"description": "The file.", "content": {kind: {}}}))
    }

    fn responds(mut self, status: u16, response: Value) -> Self {
        self.body["responses"][status.to_string()] = response;
        self
    }
}

fn named(schema: &str) -> Value {
    json!({"$ref": format!("#{SCHEMAS}/{schema}")})
}

fn content(schema: &Value) -> Value {
    json!({"application/json": {"schema": schema}})
}

/// The parameters of a list.
fn queries(names: &[&str]) -> Value {
    let query = |name: &&str| match *name {
        "limit" => {
            let mut limit = parameter("query", name, "integer");
            limit["schema"]["minimum"] = json!(1);
            limit["description"] = json!(format!("At most {MAX_LIMIT} are given."));
            limit
        }
        _ => parameter("query", name, "string"),
    };
    names.iter().map(query).collect()
}

fn parameter(place: &str, name: &str, kind: &str) -> Value {
    json!({"in": place, "name": name, "required": place == "path", "schema": {"type": kind}})
}
