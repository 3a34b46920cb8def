//! The insights page. Each figure leads to the list of the incidents behind it.

use std::{collections::BTreeSet, fmt::Display, sync::Arc, time::Duration};

use askama::Template;
use authority::Severity;
use axum::{extract::State, response::Html};

use crate::{
    Result,
    model::text,
    store::incident::insights::Source,
    web::{
        Fields,
        guards::Visitor,
        views::{Insights, Page, render, words::Worded},
    },
    workflow::Workflow,
};

#[derive(Template)]
#[template(path = "insights.html")]
struct Figures<'a> {
    page: Page,
    query: &'a Fields,
    teams: BTreeSet<String>,
    insights: Insights,
}

/// One bar of the chart, in hundredths of its width and height.
struct Column {
    x: f64,
    width: f64,
    title: String,
    link: String,
    /// From the ground up: severity, top and height.
    parts: Vec<(Severity, f64, f64)>,
}

pub async fn show(State(workflow): State<Arc<Workflow>>, visitor: Visitor, query: Fields) -> Result<Html<String>> {
    let insights = Insights::load(&workflow, visitor.person.tenant, &query).await?;
    let teams = workflow.catalog(&workflow.database.connect().await?, visitor.person.tenant).await?.teams();
    render(&Figures { page: Page::new(&workflow, &visitor, "/insights", "Insights"), query: &query, teams, insights })
}

impl Figures<'_> {
    /// This selection, with its period spelled out and these further fields.
    fn link(&self, path: &str, further: &[(&str, &str)]) -> String {
        let period = [
            ("since", &*self.insights.since),
            ("until", &self.insights.until),
            ("show", self.query.get("show").unwrap_or("all")),
        ];
        self.query.with(&period).with(further).carried_to(path)
    }

    fn behind(&self, name: &str, value: impl Display) -> String {
        self.link("/incidents", &[(name, &value.to_string())])
    }

    fn behind_source(&self, Source { service, alert, .. }: &Source) -> String {
        self.link(
            "/incidents",
            &[("service", service), ("alert", alert.as_deref().or(self.query.get("alert")).unwrap_or_default())],
        )
    }

    fn csv(&self, table: &str) -> String {
        self.link("/api/v1/insights.csv", &[("table", table)])
    }

    fn tallest(&self) -> i64 {
        self.insights.openings.iter().map(|bar| bar.by_severity.values().sum()).max().unwrap_or(0).max(1)
    }

    fn columns(&self) -> Vec<Column> {
        let (width, tallest) = (100.0 / self.insights.openings.len() as f64, self.tallest() as f64);
        let mut columns = Vec::new();
        for (place, bar) in self.insights.openings.iter().enumerate() {
            let (mut top, mut parts) = (100.0, Vec::new());
            for (severity, count) in bar.by_severity.iter().rev().filter(|(_, count)| **count > 0) {
                let height = 100.0 * *count as f64 / tallest;
                top -= height;
                parts.push((*severity, top, height));
            }
            let [since, until] = bar.during.map(|time| time.to_string());
            columns.push(Column {
                x: width * (place as f64 + 0.1),
                width: width * 0.8,
                title: format!("{}: {}", bar.day, text::count(bar.by_severity.values().sum::<i64>(), "incident")),
                link: self.link("/incidents", &[("since", &since), ("until", &until)]),
                parts,
            });
        }
        columns.retain(|column| !column.parts.is_empty());
        columns
    }

    /// A length of time as hundredths of the longest that is shown.
    fn length(&self, seconds: impl std::borrow::Borrow<Option<f64>>) -> f64 {
        let longest = self.insights.time_to.values().filter_map(|time| time.spread.p90_seconds).fold(1.0, f64::max);
        100.0 * seconds.borrow().unwrap_or(0.0) / longest
    }

    fn span(seconds: impl std::borrow::Borrow<Option<f64>>) -> String {
        seconds.borrow().map_or("none".into(), |seconds| text::span(Duration::from_secs_f64(seconds.round())))
    }
}
