//! Reads a team's documents and finds the passages that fit an alert. No database, no network, no async.
//!
//! [`Document::read`] decodes a file, [`passages`] splits it, [`Model::embed`] gives each passage a [`Vector`], and
//! an [`Index`] ranks documents by meaning and by words, or answers that nothing applies.

mod document;
pub mod evaluation;
mod index;
mod markdown;
mod model;
mod pair;
mod passage;
mod vector;
mod words;

pub use document::{Document, MAX_DOCUMENT_BYTES, Status, Unreadable, decode};
pub use index::{Hit, Index, Scoring};
pub use model::{DEFAULT_MODEL, Model, ModelError, ModelFile, ModelSource};
pub use pair::{SIMILARITY_FLOOR, similarity};
pub use passage::{MAX_PASSAGE_CHARS, Passage, passages};
pub use vector::Vector;
