//! The pages, one file each, with the handlers of their forms.

pub mod account;
pub mod agents;
pub mod catalog;
pub mod closing;
pub mod deliveries;
pub mod follow_ups;
pub mod grants;
pub mod handover;
pub mod history_lost;
pub mod importing;
pub mod incidents;
pub mod insights;
pub mod library;
pub mod mutes;
pub mod paired;
pub mod people;
pub mod policy;
pub mod postmortem;
pub mod receipts;
pub mod reports;
pub mod review;
pub mod room;
pub mod sign_in;
pub mod statements;
pub mod tokens;

const ROWS_A_PAGE: usize = 50;
const MAX_REASON: usize = 2_000;
