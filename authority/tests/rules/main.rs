//! The rules, tested through the crate's public interface.
#![allow(clippy::unwrap_used)]

mod eligibility;
mod forgeries;
mod history;
mod invariants;
mod passkeys;
mod policy;
mod vectors;
mod verdicts;
