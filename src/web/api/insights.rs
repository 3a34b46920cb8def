//! Insights as JSON, and each of their tables for a spreadsheet.

use std::sync::Arc;

use authority::{Severity, words};
use axum::{Json, extract::State, response::Response};

use crate::{
    Result,
    model::sheet::{cell, write},
    store::incident::insights::{ModelUse, Source},
    web::{Fields, guards::Overseer, respond, views::Insights},
    workflow::Workflow,
};

words! {
    pub enum Table {
        Openings = "openings",
        Times = "times",
        Shares = "shares",
        Alerts = "alerts",
        Services = "services",
        Responders = "responders",
    }
}

pub async fn show(
    State(workflow): State<Arc<Workflow>>,
    Overseer(reader): Overseer,
    query: Fields,
) -> Result<Json<Insights>> {
    Insights::load(&workflow, reader.view.tenant, &query).await.map(Json)
}

pub async fn csv(State(workflow): State<Arc<Workflow>>, Overseer(reader): Overseer, query: Fields) -> Result<Response> {
    let table = query.optional("table")?.unwrap_or(Table::Openings);
    let insights = Insights::load(&workflow, reader.view.tenant, &query).await?;
    Ok(respond::download(&format!("insights-{table}.csv"), "text/csv; charset=utf-8", sheet(&insights, table)))
}

fn sheet(insights: &Insights, table: Table) -> Vec<u8> {
    let sources = |sources: &[Source]| {
        let row = |source: &Source| {
            let [all, unattended, recurred, pages] =
                [source.incidents, source.unattended, source.recurred, source.pages].map(|count| count.to_string());
            [source.service.clone(), cell(source.alert.as_ref()), all, unattended, recurred, pages]
        };
        write(["service", "alert", "incidents", "unattended", "recurred", "pages"], sources.iter().map(row))
    };
    match table {
        Table::Openings => write(
            [insights.unit.as_str(), "critical", "error", "warning", "info"],
            insights.openings.iter().map(|bar| {
                let of = |severity| bar.by_severity[&severity].to_string();
                [
                    bar.day.clone(),
                    of(Severity::Critical),
                    of(Severity::Error),
                    of(Severity::Warning),
                    of(Severity::Info),
                ]
            }),
        ),
        Table::Times => write(
            ["time_to", "count", "median_seconds", "p90_seconds", "definition"],
            insights.time_to.iter().map(|(wait, time)| {
                let (median, p90) = (cell(time.spread.median_seconds), cell(time.spread.p90_seconds));
                [wait.to_string(), time.spread.count.to_string(), median, p90, time.definition.into()]
            }),
        ),
        Table::Shares => {
            let pages = (
                "pages_out_of_hours",
                insights.pages.out_of_hours,
                insights.pages.count,
                "Of all pages, those outside working hours.",
            );
            let rows = insights
                .shares
                .iter()
                .map(|(name, share)| (*name, share.count, share.of, share.definition))
                .chain([pages]);
            let row = |(name, count, of, definition): (&str, i64, i64, &str)| {
                [name.into(), count.to_string(), of.to_string(), definition.into()]
            };
            write(["figure", "count", "of", "definition"], rows.map(row))
        }
        Table::Alerts => sources(&insights.noisiest_alerts),
        Table::Services => sources(&insights.busiest_services),
        Table::Responders => {
            let ModelUse { requests, input_tokens, cached_tokens, output_tokens } = insights.responders.used;
            let row = [insights.responders.incidents, requests, input_tokens, cached_tokens, output_tokens];
            write(
                ["incidents", "requests", "input_tokens", "cached_tokens", "output_tokens"],
                [row.map(|count| count.to_string())],
            )
        }
    }
}
