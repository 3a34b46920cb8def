//! The routes for programs. [`super::contract`] describes them.

pub mod audit;
pub mod health;
pub mod incidents;
pub mod intake;
pub mod log;
pub mod metrics;
pub mod paging;
pub mod receipts;
pub mod runners;
