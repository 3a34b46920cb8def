//! The values and small helpers that every layer may use.

pub mod alert;
pub mod authenticator;
pub mod chat;
pub mod clock;
pub mod environment;
pub mod error;
pub mod files;
pub mod follow_up;
pub mod notice;
pub mod places;
pub mod promql;
pub mod push;
pub mod random;
pub mod responder;
pub mod runner;
pub mod serving;
pub mod sheet;
pub mod subject;
pub mod text;
pub(crate) mod tls;
