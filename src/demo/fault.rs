//! A spell of trouble in a simulated service, and what its monitoring says of it.

use authority::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Fault {
    pub since: Timestamp,
    pub cured_at: Option<Timestamp>,
}

pub struct Alert {
    pub name: &'static str,
    pub service: &'static str,
    pub severity: &'static str,
    pub summary: &'static str,
}

impl Fault {
    /// As Alertmanager would send it.
    pub fn notification(self, Alert { name, service, severity, summary }: Alert) -> Value {
        json!({"alerts": [{
            "status": if self.cured_at.is_some() { "resolved" } else { "firing" },
            "labels": {"alertname": name, "service": service, "env": "simulated", "severity": severity},
            "annotations": {"summary": summary},
            "startsAt": self.since.utc().to_string(),
            "endsAt": self.cured_at.map(|cured| cured.utc().to_string()),
        }]})
    }
}
