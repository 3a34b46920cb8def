//! In a build without the feature `embeddings`, no model can exist.

use std::path::Path;

use super::ModelError;
use crate::Vector;

pub enum Model {}

impl Model {
    pub fn load(_: impl AsRef<Path>) -> Result<Self, ModelError> {
        Err(ModelError::LeftOut)
    }

    pub fn id(&self) -> &str {
        match *self {}
    }

    pub fn embed(&self, _: &str) -> Vector {
        match *self {}
    }
}
