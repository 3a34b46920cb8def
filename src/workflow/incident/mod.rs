//! An incident from its first alert to its end.

pub mod announce;
mod consequences;
mod cooldown;
pub mod dispatching;
pub mod groups;
pub mod handing_over;
mod history;
pub mod intake;
mod locked;
pub mod merged;
pub mod notices;
pub mod policy;
pub mod previews;
pub mod progress;
pub mod proposing;
pub mod steps;
pub mod subject;
pub mod threads;
pub mod turns;

pub use announce::{announce, tell_everyone};
pub use history::{History, Past, Run};
pub use locked::{FLAPPING_AT, FLAPPING_WITHIN, LockedIncident, Opening};
