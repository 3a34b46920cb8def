//! The Countersign server. The rules live in the `authority` crate; this crate stores, serves and acts.
//!
//! The folders are layers, and each imports only from the rows below it. `tests/server/layers.rs` holds them to that.
//!
//! ```text
//! cli
//! demo
//! server
//! web  jobs  responders  runner  witness
//! tools  identity
//! workflow
//! memory  receipts
//! integrations
//! store
//! catalog  db
//! settings  redaction  monitoring
//! model
//! ```
//!
//! Start at [`workflow`], which holds the one write path.

pub mod catalog;
pub mod cli;
pub mod db;
pub mod demo;
pub mod identity;
pub mod integrations;
pub mod jobs;
pub mod memory;
pub mod model;
pub mod monitoring;
pub mod receipts;
pub mod redaction;
pub mod responders;
pub mod runner;
pub mod server;
pub mod settings;
pub mod store;
pub mod tools;
pub mod web;
pub mod witness;
pub mod workflow;

pub use model::error::{Code, Error, Result};
