//! A BERT encoder whose token states are averaged.

use std::{fs, path::Path};

use sha2::{Digest, Sha256};
use tokenizers::{Tokenizer, TruncationParams};

use super::{
    ModelError,
    bert::{Bert, Config},
    source::{CONFIG, TOKENIZER, WEIGHTS},
};
use crate::{Vector, words::split_camel_case};

/// Part of the model's id. Change it with the way text is prepared, and stored vectors are made again.
const RECIPE: &[u8] = b"countersign/embedding/v2\0";

/// The length that the default model was published for. A passage nearly always fits.
const MAX_TOKENS: usize = 256;

/// Spares the tokenizer text that would be cut anyway.
const MAX_INPUT_BYTES: usize = 16 * MAX_TOKENS;

pub struct Model {
    id: String,
    tokenizer: Tokenizer,
    bert: Bert,
}

impl Model {
    pub fn load(dir: impl AsRef<Path>) -> Result<Self, ModelError> {
        let dir = dir.as_ref();
        let read = |name| fs::read(dir.join(name)).map_err(|cause| ModelError::Missing { path: dir.join(name), cause });
        let unusable = |name, cause: tokenizers::Error| {
            // candle appends a backtrace when those are switched on.
            let cause = cause.to_string().lines().next().unwrap_or_default().to_owned();
            ModelError::Unusable { path: dir.join(name), cause }
        };
        let (config, tokenizer, weights) = (read(CONFIG)?, read(TOKENIZER)?, read(WEIGHTS)?);
        let digests = [&config, &tokenizer, &weights].map(Sha256::digest);
        let id = hex::encode(digests.iter().fold(Sha256::new_with_prefix(RECIPE), Digest::chain_update).finalize());

        let config = Config::parse(&config).map_err(|cause| unusable(CONFIG, cause))?;
        let tokenizer = load_tokenizer(&tokenizer, &config).map_err(|cause| unusable(TOKENIZER, cause))?;
        let bert = Bert::load(&weights, &config).map_err(|cause| unusable(WEIGHTS, cause.into()))?;
        let model = Self { id, tokenizer, bert };
        model.try_embed("A known word and an unknown one: \u{1f6a8}").map_err(|cause| unusable(WEIGHTS, cause))?;
        Ok(model)
    }

    /// A SHA-256 in hex over the model's files. Compare only vectors that were made under the same id.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// Reads the first 256 tokens. It computes for milliseconds, so call it off an async runtime's threads.
    pub fn embed(&self, text: &str) -> Vector {
        self.try_embed(text).expect("`load` checked the shapes, and bounded the token ids and their number")
    }

    fn try_embed(&self, text: &str) -> tokenizers::Result<Vector> {
        let text = split_camel_case(&text[..text.floor_char_boundary(MAX_INPUT_BYTES)]);
        let tokens = self.tokenizer.encode_fast(text, true)?;
        Ok(Vector::quantise(&self.bert.mean_state(tokens.get_ids())?))
    }
}

fn load_tokenizer(bytes: &[u8], config: &Config) -> tokenizers::Result<Tokenizer> {
    let mut tokenizer = Tokenizer::from_bytes(bytes)?;
    if tokenizer.get_vocab(true).values().any(|id| *id as usize >= config.vocab_size) {
        return Err("it has tokens that the model lacks".into());
    }
    if tokenizer.encode_fast("", true)?.is_empty() {
        return Err("it adds no start and end tokens".into());
    }
    // The file's own settings pad every text to a fixed length, which would be averaged in.
    let max_length = MAX_TOKENS.min(config.max_position_embeddings);
    tokenizer.with_padding(None).with_truncation(Some(TruncationParams { max_length, ..Default::default() }))?;
    Ok(tokenizer)
}
