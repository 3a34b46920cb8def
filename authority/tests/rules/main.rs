//! The rules, tested through the crate's public interface.
#![allow(clippy::unwrap_used)]

mod attempts;
mod bundles;
mod eligibility;
mod forgeries;
mod history;
mod invariants;
mod memories;
mod passkeys;
mod policy;
mod roster;
mod story;
mod values;
mod vectors;
mod verdicts;
