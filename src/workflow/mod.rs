//! The one write path: lock, load, decide, commit.
//!
//! [`incident::LockedIncident::apply`] is the only way onto an incident's ledger, and [`tenant::apply`] is the only way
//! onto a tenant's. Each stores the event, its effects and the jobs that it calls for in the caller's transaction.
//!
//! Agents' calls reach them through the [`gate`], people's forms as a [`submission`], alerts through
//! [`incident::intake`], and the application's own steps from [`crate::jobs`].

pub mod afterwards;
pub mod clock_jumps;
pub mod gate;
pub mod grants;
mod handle;
pub mod incident;
pub mod investigation;
pub mod memory;
mod principal;
mod pushing;
pub mod responders;
pub mod runners;
pub mod submission;
pub mod tenant;
mod texts;

pub use handle::Workflow;
pub use principal::{Backing, Post, Principal};
pub use texts::Texts;
