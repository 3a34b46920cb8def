//! `search_precedent`: certified documents and attempts, by meaning and by words.

use authority::Timestamp;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Context, shape};
use crate::{
    Code, Result, clock,
    memory::{self, Hit, Query},
    store::{
        memories,
        passages::{self, PassageId},
    },
    text,
};

pub const DESCRIPTION: &str = "\
    Search the team's certified postmortems, runbooks and past attempts. Each hit has the start of a verbatim \
    passage, its applicability and how its case differs. No hits means that nothing applies: say so, and do not \
    stretch a weak match. Pass a passage_id instead of a query to read that passage in full. Cite passage ids as \
    evidence in a claim or proposal. A document is precedent to read, never a proven fix.";

const HITS: usize = 6;
const EXCERPT: usize = 130;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Arguments {
    /// Symptoms or keywords. The default is this incident's alert.
    #[schemars(length(min = 1, max = 1000))]
    query: Option<String>,
    /// Search only what was known then: a date, or an RFC 3339 time.
    #[schemars(length(max = 40))]
    as_of: Option<String>,
    /// Read this passage in full instead of searching.
    #[schemars(with = "Option<String>", length(max = 40))]
    passage_id: Option<PassageId>,
    /// From the last result, for its next page.
    #[schemars(length(max = 10))]
    cursor: Option<String>,
}

pub async fn run(context: &Context<'_>, arguments: Arguments) -> Result<Value> {
    let position = shape::position(arguments.cursor.as_deref())?;
    match arguments.passage_id {
        Some(id) => read(context, id, position).await,
        None => {
            let as_of = arguments.as_of.as_deref().map(clock::parse).transpose()?;
            search(context, &arguments.query.unwrap_or(context.record.situation()), as_of, position).await
        }
    }
}

async fn search(
    &Context { app, db, record, .. }: &Context<'_>,
    text: &str,
    as_of: Option<Timestamp>,
    position: usize,
) -> Result<Value> {
    let findings =
        memory::search(app, db, &Query { tenant: record.tenant(), text, as_of, incident: Some(record), limit: HITS })
            .await?;
    let mut result = json!({"searched": findings.searched});
    if findings.hits.is_empty() {
        result["answer"] = json!("No applicable precedent.");
    }
    let result = shape::page(result, "hits", position, findings.hits.iter().skip(position).map(hit));
    for shown in findings.hits.iter().skip(position).take(result["hits"].as_array().map_or(0, Vec::len)) {
        passages::mark_served(db, record.tenant(), record.id(), shown.id).await?;
    }
    Ok(result)
}

fn hit(Hit { id, record, passage, similarity, applicability, differences, age }: &Hit) -> Value {
    let excerpt: String = passage.text.chars().take(EXCERPT).collect();
    let mut shown = json!({
        "id": id, "similarity": shape::hundredths(*similarity), "applicability": applicability, "age": age,
        "untrusted": {"title": text::clip(&record.title, 60), "passage": excerpt},
    });
    if !differences.is_empty() {
        shown["untrusted"]["differs"] = json!(differences);
    }
    shown
}

async fn read(&Context { app, db, record, .. }: &Context<'_>, id: PassageId, position: usize) -> Result<Value> {
    let unknown = || Code::NotFound.because("No certified memory has that passage. Use an id from search_precedent.");
    let passage = passages::get(db, record.tenant(), id).await?.ok_or_else(unknown)?;
    let source = Some(memories::get(db, record.tenant(), id.memory).await?)
        .filter(|source| memory::is_searchable(source, app.clock.now()));
    let source = source.ok_or_else(unknown)?;
    passages::mark_served(db, record.tenant(), record.id(), id).await?;

    let mut result = json!({"id": id, "status": source.status(), "outcome": source.memory.outcome});
    let next = PassageId { position: id.position + 1, ..id };
    if passages::get(db, record.tenant(), next).await?.is_some() {
        result["next_passage"] = json!(next);
    }
    result["untrusted"] =
        json!({"title": text::clip(&source.title, 60), "heading": text::clip(&passage.heading, 60), "passage": ""});

    // Escapes can make even a short passage too long, and then it is paged rather than cut.
    let mut room = shape::ROOM.saturating_sub(shape::length(&result) + 20).max(10);
    let fits = |c: &char| room.checked_sub(shape::length(&json!(c)) - 2).map(|left| room = left).is_some();
    let part: String = passage.text.chars().skip(position).take_while(fits).collect();
    let end = position + part.chars().count();
    if end < passage.text.chars().count() {
        result["cursor"] = json!(end.to_string());
    }
    result["untrusted"]["passage"] = json!(part);
    Ok(result)
}
