//! Notification channels, and which of them a notice goes to.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use authority::{Severity, investigation::update::Audience};
use lettre::message::Mailbox;
use serde::Deserialize;
use url::Url;

use super::{MINUTE, Secret, Settings, any_case};
use crate::model::{
    environment::Environment,
    notice::{Notice, Occasion},
};

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Groups {
    /// How close together linked incidents must open to be one fault. With zero, each stands alone.
    #[serde(with = "crate::settings::duration")]
    pub within: Duration,
}

/// Past this many openings within this time, a channel gets summaries.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Flood {
    pub openings: u32,
    #[serde(with = "crate::settings::duration")]
    pub within: Duration,
}

impl Default for Groups {
    fn default() -> Self {
        Self { within: 10 * MINUTE }
    }
}

impl Default for Flood {
    fn default() -> Self {
        Self { openings: 10, within: 5 * MINUTE }
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Channel {
    pub to: Destination,
    /// The teams whose services it serves. With none, it takes what no other channel takes.
    #[serde(default)]
    pub owners: Vec<String>,
    /// With none, it serves every environment.
    #[serde(default)]
    pub environments: Vec<Environment>,
    #[serde(default, deserialize_with = "any_case::optional_list")]
    pub events: Option<Vec<Occasion>>,
    /// Whose updates it carries. Every other notice is internal.
    #[serde(default = "Channel::default_audiences", deserialize_with = "any_case::list")]
    pub audiences: Vec<Audience>,
    /// The mildest severity whose opening is announced.
    #[serde(default = "Channel::default_opened_from", deserialize_with = "any_case::word")]
    pub opened_from: Severity,
    #[serde(default = "super::default_tenant")]
    pub tenant: String,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "lowercase", deny_unknown_fields)]
pub enum Destination {
    Slack(Slack),
    #[serde(rename = "slack_app")]
    SlackApp(SlackApp),
    Teams(Teams),
    PagerDuty(PagerDuty),
    Email(Email),
    Webhook(Webhook),
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Slack {
    pub url: Secret,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SlackApp {
    pub token: Secret,
    /// Its id, or its name.
    pub channel: String,
    /// Of the API, if it is not slack.com's.
    pub url: Option<Url>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Teams {
    pub url: Secret,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PagerDuty {
    pub routing_key: Secret,
    pub url: Option<Url>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Email {
    pub smtp_url: Secret,
    pub from: String,
    pub to: Vec<String>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Webhook {
    pub url: Url,
    pub secret: Secret,
}

impl Destination {
    /// Whether it wakes someone up.
    pub fn is_pager(&self) -> bool {
        matches!(self, Self::PagerDuty(_))
    }

    pub fn has_threads(&self) -> bool {
        matches!(self, Self::SlackApp(_))
    }

    /// The least time between two requests. Slack takes a message a second and 50 edits a minute, and Teams four messages a second.
    pub fn pace(&self) -> Option<Duration> {
        match self {
            Self::Slack(_) => Some(Duration::from_secs(1)),
            Self::SlackApp(_) => Some(Duration::from_millis(1_200)),
            Self::Teams(_) => Some(Duration::from_millis(250)),
            Self::PagerDuty(_) | Self::Email(_) | Self::Webhook(_) => None,
        }
    }
}

impl Channel {
    fn default_audiences() -> Vec<Audience> {
        vec![Audience::Internal]
    }

    fn default_opened_from() -> Severity {
        Severity::Critical
    }

    pub(super) fn check(&self) -> Result<()> {
        match &self.to {
            Destination::Email(Email { from, to, .. }) => {
                ensure!(!to.is_empty(), "to lists nobody");
                let check = |address: &String| {
                    address.parse::<Mailbox>().map(drop).with_context(|| format!("{address:?} is no email address"))
                };
                to.iter().chain([from]).try_for_each(check)
            }
            Destination::Webhook(Webhook { url, .. })
            | Destination::SlackApp(SlackApp { url: Some(url), .. })
            | Destination::PagerDuty(PagerDuty { url: Some(url), .. }) => {
                ensure!(matches!(url.scheme(), "http" | "https"), "url must start with http:// or https://");
                Ok(())
            }
            Destination::Slack(_) | Destination::SlackApp(_) | Destination::Teams(_) | Destination::PagerDuty(_) => {
                Ok(())
            }
        }
    }

    pub fn serves(&self, owners: &[String]) -> bool {
        self.owners.iter().any(|own| owners.iter().any(|owner| owner.eq_ignore_ascii_case(own)))
    }

    /// An incident with no environment may be in any.
    fn serves_in(&self, env: Option<&Environment>) -> bool {
        self.environments.is_empty() || env.is_none_or(|env| self.environments.contains(env))
    }

    /// An alert that was too mild to page anyone does not do so by going on.
    fn goes_by_severity(&self, occasion: Occasion) -> bool {
        occasion == Occasion::Opened || (occasion == Occasion::StillFiring && self.to.is_pager())
    }

    pub fn covers(&self, occasion: Occasion) -> bool {
        use Occasion::*;
        match (&self.events, &self.to) {
            (Some(events), _) => events.contains(&occasion),
            // These are for programs, so a channel must ask for them.
            _ if matches!(occasion, AgentWanted | FollowUp) => false,
            // A pager wakes someone, so it gets only what needs them now, and the all-clear.
            (None, Destination::PagerDuty(_)) => {
                matches!(occasion, Opened | ApprovalWanted | Escalation | OperatorWanted | Settled | StillFiring)
            }
            (None, Destination::Webhook(_) | Destination::SlackApp(_)) => true,
            (None, Destination::Slack(_) | Destination::Teams(_) | Destination::Email(_)) => occasion != Settled,
        }
    }
}

impl Settings {
    pub fn has_channel_for(&self, tenant: &str, audience: Audience) -> bool {
        let carries = |channel: &Channel| channel.audiences.contains(&audience) && channel.covers(Occasion::Update);
        self.notify.values().any(|channel| channel.tenant == tenant && carries(channel))
    }

    /// The names of the channels that get a notice about Countersign itself. It concerns every team, and a critical one
    /// also goes wherever a critical incident would.
    pub fn route_to_all(&self, tenant: &str, notice: &Notice) -> Vec<&str> {
        let takes = |channel: &Channel| {
            channel.covers(notice.occasion)
                || (notice.severity == Severity::Critical && channel.covers(Occasion::Opened))
        };
        let is_ours = |channel: &Channel| channel.tenant == tenant && channel.audiences.contains(&notice.audience);
        self.notify
            .iter()
            .filter(|(_, channel)| is_ours(channel) && takes(channel))
            .map(|(name, _)| name.as_str())
            .collect()
    }

    /// The names of the channels that get `notice` about a service with these owners.
    pub fn route(&self, tenant: &str, owners: &[String], notice: &Notice) -> Vec<&str> {
        let listening = || {
            self.notify.iter().filter(|(_, channel)| {
                channel.tenant == tenant
                    && channel.audiences.contains(&notice.audience)
                    && channel.covers(notice.occasion)
            })
        };
        let env = notice.env.as_deref().map(Environment::named);
        let has_own = listening().any(|(_, channel)| channel.serves(owners));
        let has_own_here = listening().any(|(_, channel)| channel.serves(owners) && channel.serves_in(env.as_ref()));
        // A team whose pager leaves staging out does not mean the general fallback to be paged for it.
        let is_fallback =
            |channel: &Channel| channel.owners.is_empty() && !(has_own && channel.environments.is_empty());
        listening()
            .filter(|(_, channel)| channel.serves_in(env.as_ref()))
            .filter(|(_, channel)| if has_own_here { channel.serves(owners) } else { is_fallback(channel) })
            .filter(|(_, channel)| !channel.goes_by_severity(notice.occasion) || notice.severity >= channel.opened_from)
            .map(|(name, _)| name.as_str())
            .collect()
    }
}
