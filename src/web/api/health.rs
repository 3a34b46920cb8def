//! For load balancers, supervisors and Prometheus.

use axum::{extract::State, http::header::CONTENT_TYPE, response::IntoResponse};

use crate::{App, Code, Result, monitoring::Metrics, web::guards::Scraper};

pub async fn alive() -> &'static str {
    "ok\n"
}

pub async fn ready(State(app): State<App>) -> Result<&'static str> {
    Code::Unavailable.unless(!app.stopping.is_cancelled(), "This server is shutting down.")?;
    app.database.connect().await?.ping().await?;
    Ok("ok\n")
}

pub async fn metrics(State(app): State<App>, _: Scraper) -> Result<impl IntoResponse> {
    Ok(([(CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], Metrics::render(&app).await?))
}
