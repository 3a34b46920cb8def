//! The routes for programs. [`super::contract`] describes them.

pub mod audit;
pub mod catalog;
pub mod follow_ups;
pub mod health;
pub mod incidents;
pub mod insights;
pub mod intake;
pub mod log;
pub mod memory;
pub mod metrics;
pub mod paging;
pub mod receipts;
pub mod runners;
pub mod tools;
