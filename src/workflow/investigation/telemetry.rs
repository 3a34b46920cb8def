//! Runs a query over the metrics, and keeps what it shows as evidence.

use std::time::Duration;

use authority::Timestamp;

use super::{
    evidence::{Finding, unavailable},
    outline::Outline,
};
use crate::{
    Code, Result,
    catalog::Bindings,
    integrations::evidence::prometheus::{Declined, Matrix, Prometheus, Range},
    model::{promql::Query, text},
    redaction::Redactor,
    store::{
        incident::alert_keys,
        investigation::evidence::{About, Evidence},
    },
    workflow::incident::subject::Alerting,
    workflow::{Workflow, gate::Pass},
};

pub const MAX_MINUTES: u32 = 30 * 24 * 60;
pub const MAX_PROMQL: usize = 2_000;
/// How far a query's own ranges and offsets may reach back from each step. It allows a comparison with last week.
const LONGEST_LOOKBACK: Duration = Duration::from_secs(8 * 86_400);
const STEPS: u32 = 120;
pub const NO_SOURCE: &str = "No metrics source is set.";

struct Question {
    /// How the evidence names it.
    title: String,
    promql: String,
    about: About,
    /// For a query that makes numbers of its own: another that has data only where one of its selectors has.
    witness: Option<String>,
}

pub fn source(workflow: &Workflow) -> Result<&Prometheus> {
    let missing = || Code::Conflict.because(format!("{NO_SOURCE} Add prometheus.url to the settings."));
    workflow.prometheus.as_ref().ok_or_else(missing)
}

/// Runs one of the catalogue's named queries over the last `minutes`.
pub async fn named(pass: &mut Pass<'_>, name: &str, minutes: u32) -> Result<Evidence> {
    let Pass { workflow, ref tx, ref record, .. } = *pass;
    let catalog = workflow.catalog(tx, record.tenant()).await?;
    let keys = alert_keys::of_incident(tx, record.tenant(), record.id()).await?;
    let sight = pass.sight();
    let queries = catalog.queries(&keys, |service| sight.sees(service));
    let Some(named) = queries.iter().find(|query| query.name == name) else {
        let names =
            if queries.is_empty() { "none".into() } else { text::list(queries.iter().map(|query| &query.name)) };
        return Err(Code::Invalid
            .because(format!("No query has that name; PromQL goes in promql. The named queries here are: {names}.")));
    };
    let bindings = Bindings { service: named.service.into(), ..Bindings::of(&record.key) };
    let promql = match Alerting::load(workflow, tx, record).await?.only_values_for(named.query) {
        Some(labels) => Bindings { labels, ..bindings }.promql(named.query),
        None => bindings.promql_for_any_subject(named.query),
    };
    let promql = promql.map_err(anyhow::Error::msg)?;
    let is_near = catalog.blast_radius(&keys).contains(&named.service);
    let about = if is_near { About::Incident } else { About::service(named.service) };
    ask(pass, Question { title: name.into(), promql, about, witness: None }, minutes).await
}

/// Runs the caller's own PromQL over the last `minutes`, if it reads only what the caller may.
pub async fn free(pass: &mut Pass<'_>, promql: &str, minutes: u32) -> Result<Evidence> {
    let labels = source(pass.workflow)?.service_labels();
    let promql = promql.trim();
    let (about, witness) = {
        let refuse = |fault| Code::Invalid.because(format!("The query {}.", &*pass.workflow.redact(fault).clip(300)));
        let query = within_bounds(promql, &pass.workflow.redactor).map_err(refuse)?;
        let counts = query.selectors().into_iter().map(|selector| format!("count({selector})"));
        let witness = query.fills_silence().then(|| counts.collect::<Vec<_>>().join(" or "));
        (query.services(labels).map_or(About::Anything, About::Services), witness)
    };
    let sight = pass.sight();
    if let Some(reason) = sight.why_blind() {
        return Err(Code::Forbidden.because(format!("{reason} Use a named query.")));
    }
    if let About::Services(services) = &about {
        services.iter().try_for_each(|service| sight.must_see(service))?;
    }
    if !sight.covers(&about) {
        return Err(Code::Forbidden.because(format!(
            "You may read only some services, so each selector must name one of them, as in {{{}=\"{}\"}}, and the \
             query may hold no comment, raw string or info().",
            labels[0], pass.record.key.service,
        )));
    }
    ask(pass, Question { title: text::one_line(promql), promql: promql.into(), about, witness }, minutes).await
}

/// The error completes the sentence "The query …".
fn within_bounds<'a>(promql: &'a str, redactor: &Redactor) -> Result<Query<'a>, String> {
    if promql.chars().count() > MAX_PROMQL {
        return Err(format!("is longer than {MAX_PROMQL} characters"));
    }
    let query = Query::parse(promql)?;
    let fault = if !query.is_instant() {
        "gives a range of samples. Leave out the [range], or put it in a function such as rate()"
    } else if query.selectors().is_empty() {
        "selects no series, so it measures nothing"
    } else if query.lookback().is_none_or(|lookback| lookback > LONGEST_LOOKBACK) {
        "may not use @, or ranges and offsets of over 8 days in all. Raise minutes instead"
    } else if query.labels_read().into_iter().any(|label| redactor.hides_label(label)) {
        "tests or copies a label that is named like a credential"
    } else if query.cuts_labels() {
        "copies a part of a label, which redaction could not recognise. In label_replace, capture only (.*)"
    } else {
        return Ok(query);
    };
    Err(fault.into())
}

async fn ask(pass: &mut Pass<'_>, question: Question, minutes: u32) -> Result<Evidence> {
    let Question { title, promql, about, witness } = question;
    Code::Invalid.unless((1..=MAX_MINUTES).contains(&minutes), format!("Look back 1 to {MAX_MINUTES} minutes."))?;
    let workflow = pass.workflow;
    let (now, length) = (workflow.clock.now(), Duration::from_secs(60) * minutes);
    let source = source(workflow)?;
    let measure = async {
        let mut fetched = fetch(source, &promql, now - length, now).await?;
        if let Some(witness) = &witness
            && source.query(witness, fetched.range).await?.series.is_empty()
        {
            fetched.matrix.series.clear();
        }
        anyhow::Ok(fetched)
    };
    let answer = pass.unlocked(measure).await?;
    let Fetched { matrix, range, begins_at } = answer.map_err(|error| match error.downcast_ref::<Declined>() {
        Some(declined) => Code::Invalid.because(format!("{}.", &*workflow.redact(declined.to_string()).clip(400))),
        None => unavailable(workflow, &error),
    })?;

    let step = text::span(Duration::from_secs(range.step_seconds.into()));
    let mut heading = format!("{title}, over the {} up to {now} in steps of {step}", text::span(length));
    heading.extend(begins_at.map(|first| format!(" (no data before {first})")));
    heading.extend(matrix.partial.then_some(" (partial: the source left something out)"));
    let since = begins_at.unwrap_or(range.start);
    let window = Query::parse(&promql).ok().and_then(|query| query.lookback()).unwrap_or_default();
    // No data shows nothing, and must not count as direct evidence of anything.
    let Some(outline) = Outline::of(matrix.series, range, since, window, &workflow.redactor) else {
        return Err(Code::Conflict.because(
            "The query found no data in that time. That does not show that all is well: check its names and labels, \
             or look further back.",
        ));
    };
    let text = workflow.redact(format!("{heading}:\n{}", outline.lines.join("\n")));
    Finding::telemetry(about, text, outline.series).keep(pass).await
}

struct Fetched {
    matrix: Matrix,
    range: Range,
    /// The first sample, if the range was narrowed to it.
    begins_at: Option<Timestamp>,
}

/// Series that began lately would be a point or two at the end of the range, so they are read again more finely.
async fn fetch(source: &Prometheus, promql: &str, start: Timestamp, end: Timestamp) -> anyhow::Result<Fetched> {
    let read = async |start: Timestamp| {
        let step = end.since(start).as_secs().div_ceil(STEPS.into()).max(1) as u32;
        let range = Range::between(start, end, step);
        let matrix = source.query(promql, range).await?;
        let first = matrix.series.values().filter_map(|samples| Some(range.points(samples).first()?.at)).min();
        anyhow::Ok(Fetched { matrix, range, begins_at: first.map(Timestamp::from_seconds) })
    };
    let whole = read(start).await?;
    match whole.begins_at {
        Some(first) if end.since(first) < end.since(start) / 4 => {
            read(first - Duration::from_secs(whole.range.step_seconds.into())).await
        }
        _ => Ok(Fetched { begins_at: None, ..whole }),
    }
}
