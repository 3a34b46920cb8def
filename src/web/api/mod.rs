//! The routes for programs. `docs/api.md` describes them.

pub mod health;
pub mod incidents;
pub mod intake;
pub mod receipts;
