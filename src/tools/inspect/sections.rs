//! The lists behind the summary, a page at a time.

use std::collections::BTreeMap;

use authority::{Command, proposal::MANUAL_STEPS, verdict::Samples};
use serde_json::{Value, json};

use crate::{
    Result,
    catalog::{NamedQuery, Offer},
    store::{alerts, signatures},
    text,
    tools::{Context, shape},
    workflow::{History, Past, proposing::MAX_STEPS},
};

/// More than can fit on one page.
const ALERTS_A_PAGE: usize = 20;

pub async fn alerts(&Context { app, db, record, .. }: &Context<'_>, position: usize) -> Result<Value> {
    let alerts = alerts::page(db, record.tenant(), record.id(), position, ALERTS_A_PAGE, app.clock.now()).await?;
    let shown = |alert: &alerts::Alert| {
        // One that is too long for a page of its own is shortened as the result is fitted.
        let alerts::Alert { name, summary, description, labels, severity, link, .. } = alert;
        let text = json!({
            "name": name, "severity": severity, "summary": summary, "description": description,
            "labels": labels.to_string(), "link": link,
        });
        json!({"status": alert.status, "since": alert.starts_at.to_string(), "untrusted": text})
    };
    Ok(shape::page(json!({}), "alerts", position, alerts.iter().map(shown)))
}

pub async fn actions(&Context { app, db, record, .. }: &Context<'_>, position: usize) -> Result<Value> {
    let (catalog, signatures) =
        (app.catalog(db, record.tenant()).await?, signatures::of_incident(db, record.tenant(), record.id()).await?);
    let shown = |Offer { name, action, targets }: Offer| {
        let params: BTreeMap<_, _> =
            action.params.iter().map(|(name, parameter)| (name, parameter.to_string())).collect();
        let run_by = if action.request.is_some() { "application" } else { "operator" };
        json!({
            "name": name, "description": text::clip(&action.description, 300), "params": params, "targets": targets,
            "risk": action.risk, "run_by": run_by,
        })
    };
    let manual_steps = json!({
        "name": MANUAL_STEPS,
        "description": "Outside the catalogue: steps for a person, for when no action fits. Never run automatically.",
        "params": {"steps": format!("text, up to {MAX_STEPS} characters")},
    });
    let all = catalog.offers(&signatures).into_iter().map(shown).chain([manual_steps]);
    Ok(shape::page(json!({}), "actions", position, all.skip(position)))
}

pub async fn queries(&Context { app, db, record, .. }: &Context<'_>, position: usize) -> Result<Value> {
    let (catalog, signatures) =
        (app.catalog(db, record.tenant()).await?, signatures::of_incident(db, record.tenant(), record.id()).await?);
    let service = catalog.service(&record.signature.service);
    let shown = |query: NamedQuery| {
        let mut shown = json!({"name": query.name, "description": text::clip(query.description, 200)});
        if let Some((_, check)) = service.checks_for(&record.signature.alert).find(|(name, _)| **name == query.name) {
            let (comparison, threshold) = check.bound();
            shown["judges_a_fix"] = json!(format!("{comparison} {threshold}"));
        }
        shown
    };
    let about = json!({"about": "Run these with query_telemetry. If none judges a fix, the alerts do, by resolving."});
    Ok(shape::page(about, "queries", position, catalog.queries(&signatures).into_iter().skip(position).map(shown)))
}

/// Newest first.
pub async fn attempts(&Context { db, record, .. }: &Context<'_>, position: usize) -> Result<Value> {
    let history = History::of(db, record).await?;
    let attempts = history.attempts();
    Ok(shape::page(
        json!({}),
        "attempts",
        position,
        attempts.iter().rev().skip(position).map(|past| attempt(&history, past)),
    ))
}

fn attempt(history: &History, past: &Past) -> Value {
    let (fix, (_, last)) = (history.fix(&past.plan), past.last());
    let mut shown = json!({
        "action": fix.action, "last_event": last.kind(), "untrusted": {"target": fix.target, "params": fix.params},
    });
    match last {
        Command::Reject { reason, .. } | Command::Abandon { reason, .. } => {
            shown["operator_says"] = json!(text::clip(history.texts.open(reason), 500));
        }
        Command::FinishDispatch { detail: said, .. } | Command::FailToObserve { reason: said, .. } => {
            shown["untrusted"]["detail"] = json!(history.texts.open(said));
        }
        _ => {}
    }
    if let Some(observation) = past.observation() {
        let ends = |samples: &Samples| {
            samples.last().cloned().flatten().and_then(|sample| authority::verdict::number(&sample)).map(text::number)
        };
        let readings = past.plan.recovery().checks.iter().zip(&observation.readings).map(|(check, reading)| {
            let failing = |series: &&authority::verdict::Series| {
                series.window.iter().filter(|sample| check.judge(sample) == Some(false)).count()
            };
            let worst = reading.series.iter().max_by_key(failing);
            let (before, after) =
                (worst.and_then(|series| ends(&series.baseline)), worst.and_then(|series| ends(&series.window)));
            json!({"check": check.name, "before": before, "after": after, "failing": worst.as_ref().map_or(0, failing)})
        });
        shown["verdict"] = json!(observation.verdict);
        shown["readings"] = readings.collect();
    }
    shown
}
