//! One file for each outside system. Nothing here touches the database.

pub mod action_target;
pub mod alerts;
#[cfg_attr(not(feature = "aws"), path = "aws/left_out.rs")]
pub mod aws;
pub mod channels;
pub mod evidence;
pub mod http;
pub mod models;
pub mod oidc;
mod proxy;
pub mod standard_webhooks;
pub mod web_push;
pub mod witness;
