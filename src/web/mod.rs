//! Routes and pages. A handler's extractors say who may call it, so it cannot forget to ask.

mod api;
mod app;
mod assets;
pub mod contract;
mod extract;
mod guards;
mod mcp;
mod pages;
mod respond;
mod routes;
mod selection;
mod views;

pub use app::App;
pub use extract::{Fields, Path, RawBody};
pub use guards::{Area, Operator};
pub use respond::Answer;
pub use routes::{Routes, routes};
