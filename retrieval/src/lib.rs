//! Reads a team's documents and finds the passages that fit an alert. No database, no network, no async.
//!
//! A [`Format`] turns an export into Markdown, [`Document::read`] decodes a file, [`passages`] splits it,
//! [`Model::embed`] gives each passage a [`Vector`], and an [`Index`] ranks documents by meaning and by words, or answers
//! that nothing applies. A [`Concordance`] finds the very words that were typed.

mod concordance;
mod document;
pub mod evaluation;
mod formats;
mod index;
mod markdown;
mod model;
mod pair;
mod passage;
mod render;
mod vector;
mod words;

pub use concordance::{Concordance, Mention};
pub use document::{Document, MAX_DOCUMENT_BYTES, MAX_FILE_BYTES, Status, Unreadable, decode};
pub use formats::{EXTENSIONS, Entry, Format, MAX_ARCHIVE_BYTES, is_archive, unpack};
pub use index::{Hit, Index, Title};
pub use markdown::bare;
pub use model::{DEFAULT_MODEL, Model, ModelError, ModelFile, ModelSource};
pub use pair::{SIMILARITY_FLOOR, similarity};
pub use passage::{MAX_PASSAGE_CHARS, Passage, passages};
pub use render::to_html;
pub use vector::Vector;
