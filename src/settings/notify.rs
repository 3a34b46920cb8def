//! Notification channels, and which of them a notice goes to.

use authority::Severity;
use serde::Deserialize;
use url::Url;

use super::{Secret, Settings};
use crate::notice::{Notice, Occasion};

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Channel {
    pub to: Destination,
    /// The teams whose services it serves. With none, it takes what no other channel takes.
    #[serde(default)]
    pub owners: Vec<String>,
    pub events: Option<Vec<Occasion>>,
    /// The mildest severity whose opening is announced.
    #[serde(default = "Channel::default_opened_from")]
    pub opened_from: Severity,
    #[serde(default = "super::default_tenant")]
    pub tenant: String,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "lowercase", deny_unknown_fields)]
pub enum Destination {
    Slack { url: Secret },
    PagerDuty { routing_key: Secret, url: Option<Url> },
    Email { smtp_url: Secret, from: String, to: Vec<String> },
    Webhook { url: Url, secret: Secret },
}

impl Channel {
    fn default_opened_from() -> Severity {
        Severity::Critical
    }

    fn covers(&self, occasion: Occasion) -> bool {
        use Occasion::*;
        match (&self.events, &self.to) {
            (Some(events), _) => events.contains(&occasion),
            // A pager wakes someone, so it gets only what needs them now, and the all-clear.
            (None, Destination::PagerDuty { .. }) => {
                matches!(occasion, Opened | ApprovalWanted | Escalation | OperatorWanted | Settled)
            }
            (None, Destination::Webhook { .. }) => true,
            (None, _) => occasion != Settled,
        }
    }
}

impl Settings {
    /// The names of the channels that get `notice` about a service with these owners.
    pub fn route(&self, tenant: &str, owners: &[String], notice: &Notice) -> Vec<&str> {
        let listening =
            || self.notify.iter().filter(|(_, channel)| channel.tenant == tenant && channel.covers(notice.occasion));
        let is_theirs = |channel: &Channel| channel.owners.iter().any(|owner| owners.contains(owner));
        let has_own = listening().any(|(_, channel)| is_theirs(channel));
        listening()
            .filter(|(_, channel)| if has_own { is_theirs(channel) } else { channel.owners.is_empty() })
            .filter(|(_, channel)| notice.occasion != Occasion::Opened || notice.severity >= channel.opened_from)
            .map(|(name, _)| name.as_str())
            .collect()
    }
}
