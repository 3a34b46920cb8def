//! The rules of Countersign, with no I/O, async, clock or randomness.
//!
//! The server calls [`decide`] to accept a command, and the verifier calls it again to replay the ledger. One function
//! therefore says both what may happen and what may have happened. To read the rules, start with the table in
//! [`incident::policy`], and go on to `incident/decide.rs` and `incident/transition.rs`.

#[warn(clippy::wildcard_enum_match_arm, reason = "a new event or state must not compile until it is handled")]
pub mod incident;
pub mod investigation;
pub mod ledger;
pub mod log;
pub mod memory;
pub mod receipt;
mod refusal;

pub mod tenant;
pub mod values;

pub use incident::{
    Attempt, Duty, Incident, Plan,
    command::{Command, Kind},
    decide::{Request, decide},
    state::{Epoch, Owner, Severity, State},
    tool::Tool,
    verdict::Verdict,
};
pub use ledger::{
    Entry, Event, Head, Standing,
    actor::{Actor, AgentId, Assurance, Channel, Responder, Role},
    canonical::Digest,
    format::{Format, Rules},
    sealed::{Disclosure, Sealed},
};
pub use refusal::{Refusal, RefusalCode};
pub use tenant::scope::Scope;
pub use values::{
    bytes::Bytes,
    ids::{ClaimId, EvidenceId, GrantId, IncidentId, MemoryId, ObservationId, PersonId, TenantId, TokenId},
    time::Timestamp,
    words::Unreadable,
};
