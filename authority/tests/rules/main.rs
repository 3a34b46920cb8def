//! The rules, tested through the crate's public interface.
#![allow(clippy::unwrap_used)]

mod agents;
mod approvals;
mod attempts;
mod audits;
mod batches;
mod board;
mod bundles;
mod credit;
mod eligibility;
mod false_recoveries;
mod forgeries;
mod formats;
mod grants;
mod groups;
mod history;
mod invariants;
mod investigations;
mod logs;
mod memories;
mod passkeys;
mod plans;
mod policy;
mod responders;
mod rosters;
mod slow_fixes;
mod story;
mod subjects;
mod tenants;
mod triage;
mod updates;
mod values;
mod vectors;
mod verdicts;
