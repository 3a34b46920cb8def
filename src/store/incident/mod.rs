//! An incident's own row, its alerts, and what each agent has done and heard on it.

pub mod activity;
pub mod alert_keys;
pub mod alerts;
pub mod groups;
pub mod incidents;
pub mod insights;
pub mod listing;
pub mod progress;
pub mod spending;
pub mod steering;
pub mod threads;
pub mod traits;
