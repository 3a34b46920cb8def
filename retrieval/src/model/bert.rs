//! BERT's forward pass for one unpadded text, from candle's layers.
//!
//! candle-transformers has this too, but it has no features to choose by: every build would compile all its models.

use candle_core::{DType, Device, Module, Result, Tensor};
use candle_nn::{Embedding, LayerNorm, Linear, VarBuilder, embedding, layer_norm, ops::softmax_last_dim};
use serde::Deserialize;

#[derive(Deserialize)]
pub struct Config {
    pub vocab_size: usize,
    pub max_position_embeddings: usize,
    model_type: String,
    hidden_act: String,
    hidden_size: usize,
    intermediate_size: usize,
    layer_norm_eps: f64,
    num_attention_heads: usize,
    num_hidden_layers: usize,
    type_vocab_size: usize,
}

impl Config {
    pub fn parse(json: &[u8]) -> tokenizers::Result<Self> {
        let config: Self = serde_json::from_slice(json)?;
        if config.model_type != "bert" || config.hidden_act != "gelu" {
            return Err(format!("it is {} with {}, not bert with gelu", config.model_type, config.hidden_act).into());
        }
        if config.hidden_size.checked_rem(config.num_attention_heads) != Some(0) {
            return Err("its attention heads do not divide its hidden size".into());
        }
        Ok(config)
    }
}

pub struct Bert {
    words: Embedding,
    /// Each position's embedding, with that of the only segment already added.
    positions: Tensor,
    norm: LayerNorm,
    layers: Vec<Layer>,
}

impl Bert {
    pub fn load(safetensors: &[u8], config: &Config) -> Result<Self> {
        let weights = VarBuilder::from_slice_safetensors(safetensors, DType::F32, &Device::Cpu)?;
        let table = |rows, name| embedding(rows, config.hidden_size, weights.pp("embeddings").pp(name));
        let segment = table(config.type_vocab_size, "token_type_embeddings")?.embeddings().get(0)?;
        let layer = |number| Layer::load(&weights.pp("encoder.layer").pp(number), config);
        Ok(Self {
            words: table(config.vocab_size, "word_embeddings")?,
            positions: table(config.max_position_embeddings, "position_embeddings")?
                .embeddings()
                .broadcast_add(&segment)?,
            norm: layer_norm(config.hidden_size, config.layer_norm_eps, weights.pp("embeddings.LayerNorm"))?,
            layers: (0..config.num_hidden_layers).map(layer).collect::<Result<_>>()?,
        })
    }

    pub fn mean_state(&self, tokens: &[u32]) -> Result<Vec<f32>> {
        let words = self.words.forward(&Tensor::new(tokens, &Device::Cpu)?)?;
        let states = self.norm.forward(&(words + self.positions.narrow(0, 0, tokens.len())?)?)?;
        self.layers.iter().try_fold(states, |states, layer| layer.forward(&states))?.mean(0)?.to_vec1()
    }
}

/// Stores the weights transposed, as the product reads them. Otherwise they are copied into that order on each call.
fn linear(inputs: usize, outputs: usize, weights: &VarBuilder) -> Result<Linear> {
    let matrix = weights.get((outputs, inputs), "weight")?.t()?.contiguous()?.t()?;
    Ok(Linear::new(matrix, Some(weights.get(outputs, "bias")?)))
}

struct Layer {
    heads: usize,
    query: Linear,
    key: Linear,
    value: Linear,
    merge: Linear,
    attention_norm: LayerNorm,
    widen: Linear,
    narrow: Linear,
    output_norm: LayerNorm,
}

impl Layer {
    fn load(weights: &VarBuilder, config: &Config) -> Result<Self> {
        let (hidden, wide) = (config.hidden_size, config.intermediate_size);
        let square = |name| linear(hidden, hidden, &weights.pp(name));
        let norm = |name| layer_norm(hidden, config.layer_norm_eps, weights.pp(name));
        Ok(Self {
            heads: config.num_attention_heads,
            query: square("attention.self.query")?,
            key: square("attention.self.key")?,
            value: square("attention.self.value")?,
            merge: square("attention.output.dense")?,
            attention_norm: norm("attention.output.LayerNorm")?,
            widen: linear(hidden, wide, &weights.pp("intermediate.dense"))?,
            narrow: linear(wide, hidden, &weights.pp("output.dense"))?,
            output_norm: norm("output.LayerNorm")?,
        })
    }

    fn forward(&self, states: &Tensor) -> Result<Tensor> {
        let states = self.attention_norm.forward(&(self.attend(states)? + states)?)?;
        let output = self.narrow.forward(&self.widen.forward(&states)?.gelu_erf()?)?;
        self.output_norm.forward(&(output + states)?)
    }

    fn attend(&self, states: &Tensor) -> Result<Tensor> {
        let (tokens, hidden) = states.dims2()?;
        let width = hidden / self.heads;
        let by_head =
            |layer: &Linear| layer.forward(states)?.reshape((tokens, self.heads, width))?.transpose(0, 1)?.contiguous();
        let affinity = (by_head(&self.query)?.matmul(&by_head(&self.key)?.t()?)? / (width as f64).sqrt())?;
        let attended = softmax_last_dim(&affinity)?.matmul(&by_head(&self.value)?)?;
        self.merge.forward(&attended.transpose(0, 1)?.reshape((tokens, hidden))?)
    }
}
