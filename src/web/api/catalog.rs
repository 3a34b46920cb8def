//! A pipeline submits a catalogue here. It takes effect only when an administrator signs it.

use std::sync::Arc;

use authority::Digest;
use axum::{
    Json,
    extract::{Multipart, State, multipart::MultipartRejection},
    http::StatusCode,
};
use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    Code, Result, catalog,
    model::text,
    web::guards::Pipeline,
    workflow::{Workflow, tenant::cataloguing},
};

const MAX_BYTES: usize = 16 << 20;
const MOST_FILES: usize = 10_000;
const PROBLEMS_NAMED: usize = 50;
const HOW: &str = "Send the YAML files as multipart/form-data, as with curl -F file=@catalog.yaml.";

#[derive(Serialize, JsonSchema)]
pub struct CatalogStanding {
    /// The digest of the catalogue in force.
    in_force: Digest,
    /// That of the one that waits for an administrator.
    waiting: Option<Digest>,
    /// Where they sign it.
    link: String,
}

pub async fn standing(
    State(workflow): State<Arc<Workflow>>,
    Pipeline(token): Pipeline,
) -> Result<Json<CatalogStanding>> {
    let db = workflow.database.connect().await?;
    Ok(Json(CatalogStanding {
        in_force: cataloguing::digest(&*workflow.catalog(&db, token.tenant).await?),
        waiting: cataloguing::waiting(&db, token.tenant).await?.map(|waiting| cataloguing::digest(&waiting.catalog)),
        link: format!("{}/catalog", workflow.origin),
    }))
}

pub async fn submit(
    State(workflow): State<Arc<Workflow>>,
    pipeline: Pipeline,
    form: Result<Multipart, MultipartRejection>,
) -> Result<(StatusCode, Json<CatalogStanding>)> {
    let files = read(form.map_err(|_| Code::Invalid.because(HOW))?).await?;
    let parsed = tokio::task::spawn_blocking(move || catalog::parse(&files)).await.map_err(anyhow::Error::from)?;
    let catalog = parsed.map_err(|problems| {
        let lines = problems.iter().take(PROBLEMS_NAMED).map(|problem| text::clip(&problem.to_string(), 500));
        Code::Invalid.because(String::from(workflow.redact(Vec::from_iter(lines).join("\n"))))
    })?;
    Code::Invalid.unless(!catalog.services.is_empty(), format!("No service was found. {HOW}"))?;
    let status = if cataloguing::submit(&workflow, &pipeline.0, &catalog).await? {
        StatusCode::ACCEPTED
    } else {
        StatusCode::OK
    };
    Ok((status, standing(State(workflow), pipeline).await?))
}

/// Pairs of name and text.
async fn read(mut form: Multipart) -> Result<Vec<(String, String)>> {
    let (mut files, mut size) = (Vec::new(), 0);
    let too_large =
        || Code::TooLarge.because(format!("A catalogue has at most {MOST_FILES} files, and 16 MiB in all."));
    let cut_off = |error: axum::extract::multipart::MultipartError| match error.status() {
        StatusCode::PAYLOAD_TOO_LARGE => too_large(),
        _ => Code::Invalid.because("The upload was cut off. Send it again."),
    };
    while let Some(field) = form.next_field().await.map_err(cut_off)? {
        let name = text::clip(&text::one_line(field.file_name().ok_or_else(|| Code::Invalid.because(HOW))?), 200);
        let bytes = field.bytes().await.map_err(cut_off)?;
        size += bytes.len();
        if size > MAX_BYTES || files.len() == MOST_FILES {
            return Err(too_large());
        }
        let text = retrieval::decode(&bytes)
            .map_err(|_| Code::Invalid.because(format!("{name} is not text. Save it as UTF-8.")))?;
        files.push((name, text));
    }
    Ok(files)
}
