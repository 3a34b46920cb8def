//! The local sentence-embedding model, which a build has only with the feature `embeddings`.

#[cfg(feature = "embeddings")]
mod bert;
#[cfg_attr(not(feature = "embeddings"), path = "left_out.rs")]
mod encoder;
mod source;

use std::{io, path::PathBuf};

use self::source::{CONFIG, TOKENIZER, WEIGHTS};
pub use self::{
    encoder::Model,
    source::{DEFAULT_MODEL, ModelFile, ModelSource},
};

#[derive(Debug, thiserror::Error)]
pub enum ModelError {
    #[error("cannot read {path}: {cause}. A model's folder holds {CONFIG}, {TOKENIZER} and {WEIGHTS}")]
    Missing { path: PathBuf, cause: io::Error },
    #[error("cannot use {path}: {cause}. Download it again, or choose a BERT sentence-embedding model")]
    Unusable { path: PathBuf, cause: String },
    #[error("this program was built without the feature `embeddings`. Build it with its default features")]
    LeftOut,
}
