//! The team's working hours. Insights count pages outside them, and reminders come as they begin.

use anyhow::{Result, ensure};
use authority::words;
use jiff::civil::{Time, time};
use serde::Deserialize;

use super::any_case;

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Hours {
    /// Such as `Europe/Berlin`.
    pub zone: String,
    #[serde(deserialize_with = "any_case::list")]
    pub days: Vec<Weekday>,
    pub from: Time,
    pub to: Time,
}

words! {
    pub enum Weekday {
        Monday = "mon",
        Tuesday = "tue",
        Wednesday = "wed",
        Thursday = "thu",
        Friday = "fri",
        Saturday = "sat",
        Sunday = "sun",
    }
}

impl Default for Hours {
    fn default() -> Self {
        Self { zone: "UTC".into(), days: Weekday::ALL[..5].into(), from: time(9, 0, 0, 0), to: time(18, 0, 0, 0) }
    }
}

impl Hours {
    pub(super) fn check(&self) -> Result<()> {
        ensure!(self.from < self.to, "hours.from must be earlier in the day than hours.to.");
        Ok(())
    }
}

/// `09:00 to 18:00 UTC on mon, tue`
impl std::fmt::Display for Hours {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let [from, to] = [self.from, self.to].map(|time| time.strftime("%H:%M"));
        write!(f, "{from} to {to} {} on {}", self.zone, crate::model::text::list(&self.days))
    }
}
