//! Alertmanager's webhook. Grafana sends the same shape.

use authority::{Digest, canonical::Label};
use serde_json::Value;

use super::wire;
use crate::{
    Code, Result,
    alert::{self, Details, Signal, Signature, Status},
    settings::Intake,
};

/// The alerts of one notification.
pub struct Group {
    pub signals: Vec<Signal>,
    /// They are counted and passed over, so that one bad alert does not sink the rest.
    pub unreadable: usize,
}

pub fn read(body: &Value, intake: &Intake) -> Result<Group> {
    let alerts = body["alerts"].as_array().ok_or_else(|| {
        Code::Invalid.because(
            "The body has no \"alerts\" array. Send the webhook format of Alertmanager or of Grafana's unified alerting.",
        )
    })?;
    let signals: Vec<_> = alerts.iter().filter_map(|alert| signal(alert, body, intake)).collect();
    Code::Invalid.unless(
        alerts.is_empty() || !signals.is_empty(),
        "No alert could be read. Each needs labels, and a status of firing or resolved.",
    )?;
    Ok(Group { unreadable: alerts.len() - signals.len(), signals })
}

fn signal(alert: &Value, group: &Value, intake: &Intake) -> Option<Signal> {
    let labels = Some(wire::labels(&alert["labels"])).filter(|labels| !labels.0.is_empty())?;
    let annotation =
        |names: &[&str], limit| names.iter().find_map(|name| wire::text(&alert["annotations"][name], limit));
    let links = [&alert["annotations"]["runbook_url"], &alert["generatorURL"]];
    let details = Box::new(Details {
        signature: Signature::new(labels.service(intake), labels.get("alertname").unwrap_or("Unnamed"), labels.scope()),
        summary: annotation(&["summary", "title", "message"], 1_000).unwrap_or_default(),
        description: annotation(&["description", "message"], 4_000).unwrap_or_default(),
        severity: crate::text::clip(labels.get("severity").unwrap_or_default(), alert::MAX_NAME),
        link: links.into_iter().find_map(|link| alert::web_link(link.as_str()?)),
        labels: wire::bounded(&labels),
        is_repeated: true,
    });
    // A firing group can hold resolved alerts, so the group's status is only a fallback.
    let status = alert["status"].as_str().or(group["status"].as_str()).unwrap_or("firing");
    let status = match status.to_lowercase().as_str() {
        "firing" => Status::Firing(details),
        "resolved" => Status::Resolved { ends_at: wire::time(&alert["endsAt"]), details: Some(details) },
        _ => return None,
    };
    Some(Signal { fingerprint: Digest::of(Label::Lookup, &labels), starts_at: wire::time(&alert["startsAt"]), status })
}
