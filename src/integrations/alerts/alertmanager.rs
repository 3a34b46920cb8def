//! Alertmanager's webhook. Grafana sends the same shape.

use authority::{Digest, ledger::canonical::Label};
use serde::Deserialize;
use serde_json::{Value, value::RawValue};

use super::{
    AlertSource, Group,
    extras::Extras,
    rule_name,
    spellings::{Found, Spellings},
    wire,
};
use crate::{
    Code, Result,
    model::{
        alert::{Details, Reasons, Signal, Status},
        text,
    },
    redaction::{Batch, Redactor},
    settings::Intake,
};

pub struct Alertmanager;

#[derive(Deserialize)]
struct Envelope<'a> {
    #[serde(default)]
    status: Value,
    #[serde(borrow)]
    alerts: Vec<&'a RawValue>,
}

/// Only what is used is parsed, so nothing else in an alert can make it unreadable.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Alert {
    status: Value,
    labels: Value,
    annotations: Value,
    starts_at: Value,
    ends_at: Value,
    #[serde(rename = "generatorURL")]
    generator_url: Value,
    #[serde(rename = "dashboardURL")]
    dashboard_url: Value,
    #[serde(rename = "panelURL")]
    panel_url: Value,
    #[serde(rename = "silenceURL")]
    silence_url: Value,
    #[serde(rename = "imageURL")]
    image_url: Value,
    /// What Grafana measured. It is parsed later, since a number can be too large to read.
    values: Option<Box<RawValue>>,
    value_string: Value,
}

impl AlertSource for Alertmanager {
    fn name(&self) -> &'static str {
        "alertmanager"
    }

    fn description(&self) -> &'static str {
        "Store an Alertmanager webhook."
    }

    fn read(&self, body: &[u8], intake: &Intake, redactor: &Redactor) -> Result<Group> {
        let body = wire::mended(body);
        let Envelope { status, alerts } = serde_json::from_str(&body).map_err(|error| match error.is_data() {
            true => Code::Invalid.because(
                "The body has no \"alerts\" array. Send the webhook format of Alertmanager or \
            of Grafana's unified alerting.",
            ),
            false => Code::MalformedJson.because(format!("The body is not JSON: {error}.")),
        })?;
        let spellings = Spellings::new(intake);
        let mut cleaner = redactor.batch();
        let read = |raw: &&RawValue| signal(serde_json::from_str(raw.get()).ok()?, &status, &spellings, &mut cleaner);
        let signals: Vec<_> = alerts.iter().filter_map(read).collect();
        Code::Invalid.unless(
            alerts.is_empty() || !signals.is_empty(),
            "No alert could be read. Each needs labels, and a status of firing or resolved.",
        )?;
        Ok(Group { unreadable: alerts.len() - signals.len(), signals })
    }
}

fn signal(mut alert: Alert, group_status: &Value, spellings: &Spellings, cleaner: &mut Batch) -> Option<Signal> {
    // Two alerts that differ only in a secret are still two.
    let identity = Some(wire::labels(&alert.labels)).filter(|labels| !labels.0.is_empty())?;
    for text in [&mut alert.labels, &mut alert.annotations] {
        cleaner.clean_json(text);
    }
    let details = Box::new(details(&alert, spellings, cleaner));
    // A firing group can hold resolved alerts, so the group's status is only a fallback.
    let status = alert.status.as_str().or(group_status.as_str()).unwrap_or("firing");
    let status = match status.to_lowercase().as_str() {
        "firing" => Status::Firing(details),
        "resolved" if let Some(reason) = wire::lost_because(&alert.annotations) => Status::Lost(reason),
        "resolved" => Status::Resolved { ends_at: wire::time(&alert.ends_at), details: Some(details) },
        _ => return None,
    };
    let fingerprint = Digest::of(Label::Lookup, &identity);
    Some(Signal { fingerprint, unowned_fingerprint: None, starts_at: wire::time(&alert.starts_at), status })
}

/// The alert's labels and annotations have been cleaned.
fn details(alert: &Alert, spellings: &Spellings, cleaner: &mut Batch) -> Details {
    let labels = wire::labels(&alert.labels);
    let annotation = |names: &[&'static str], limit| {
        names.iter().find_map(|name| Some((*name, wire::text(&alert.annotations[name], limit)?)))
    };
    let error = annotation(&["Error", "error"], 500).map(|(_, error)| error);
    let (summary_name, summary) = match rule_name::blind_summary(&labels, error.as_deref()) {
        Some(summary) => ("", text::clip(&summary, 1_000)),
        None => annotation(&["summary", "title", "message"], 1_000).unwrap_or_default(),
    };
    let (description_name, description) = annotation(&["description", "message"], 4_000).unwrap_or_default();
    let (links, facts) = extras(alert, [summary_name, description_name], cleaner).finish();

    let reading = spellings.read(&labels);
    let service = reading.service().unwrap_or_else(Found::unassigned);
    let grade = reading.grade();
    let (name, name_reason) = match rule_name::of(&labels) {
        Some(name) => (name, "the label alertname"),
        None => ("Unnamed".into(), "it has no label alertname"),
    };
    Details {
        key: reading.place().key(&service.value, &name),
        labels: wire::bounded(&labels),
        summary,
        description,
        severity: grade.word,
        rank: grade.rank,
        links,
        facts,
        is_repeated: true,
        reasons: Reasons { service: service.reason, name: name_reason.into(), severity: grade.reason },
    }
}

/// `shown` are the annotations that already stand as the summary and the description.
fn extras(alert: &Alert, shown: [&str; 2], cleaner: &mut Batch) -> Extras {
    let mut extras = Extras::default();
    // The first link is the one that a short result keeps.
    for (name, address) in [
        ("Runbook", &alert.annotations["runbook_url"]),
        ("Source", &alert.generator_url),
        ("Dashboard", &alert.dashboard_url),
        ("Panel", &alert.panel_url),
        ("Image", &alert.image_url),
        ("Silence", &alert.silence_url),
    ] {
        if let Some(address) = address.as_str() {
            extras.add_link(name, &cleaner.clean(address));
        }
    }
    // Grafana's own bookkeeping is in names like `__orgId__`.
    for (name, value) in alert.annotations.as_object().into_iter().flatten().filter(|(name, _)| !name.starts_with("__"))
    {
        if shown.contains(&name.as_str()) {
            extras.add_links_in(name, value.as_str().unwrap_or_default());
        } else {
            extras.add(name, value);
        }
    }
    let values = alert.values.as_ref().and_then(|raw| serde_json::from_str(raw.get()).ok()).unwrap_or(Value::Null);
    for (name, mut measured) in [("values", values), ("valueString", alert.value_string.clone())] {
        cleaner.clean_json(&mut measured);
        extras.add(name, &measured);
    }
    extras
}
