//! The kind and the sizes of a transformer, from the `config.json` of Hugging Face.

use serde::Deserialize;

use super::elementwise::Activation;
use super::folder::Folder;
use crate::Result;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Family {
    Bert,
    Roberta,
    Distilbert,
    Mpnet,
}

/// What a family calls its tensors.
pub(super) struct Names {
    /// Before every name, in a checkpoint with a task's head.
    pub prefix: &'static str,
    /// Before the number of a layer.
    pub layers: &'static str,
    /// The query, key, value and output of the attention, and its norm.
    pub attention: [&'static str; 5],
    /// The two linear layers of the feed-forward step, and its norm.
    pub feed_forward: [&'static str; 3],
}

impl Family {
    pub fn names(self) -> Names {
        let bert = Names {
            prefix: "bert.",
            layers: "encoder.layer",
            attention: [
                "attention.self.query",
                "attention.self.key",
                "attention.self.value",
                "attention.output.dense",
                "attention.output.LayerNorm",
            ],
            feed_forward: ["intermediate.dense", "output.dense", "output.LayerNorm"],
        };
        match self {
            Self::Bert => bert,
            Self::Roberta => Names {
                prefix: "roberta.",
                ..bert
            },
            Self::Distilbert => Names {
                prefix: "distilbert.",
                layers: "transformer.layer",
                attention: [
                    "attention.q_lin",
                    "attention.k_lin",
                    "attention.v_lin",
                    "attention.out_lin",
                    "sa_layer_norm",
                ],
                feed_forward: ["ffn.lin1", "ffn.lin2", "output_layer_norm"],
            },
            Self::Mpnet => Names {
                prefix: "mpnet.",
                attention: [
                    "attention.attn.q",
                    "attention.attn.k",
                    "attention.attn.v",
                    "attention.attn.o",
                    "attention.LayerNorm",
                ],
                ..bert
            },
        }
    }
}

/// The aliases are DistilBERT's.
#[derive(Deserialize)]
struct Config {
    vocab_size: u32,
    #[serde(alias = "dim")]
    hidden_size: u32,
    #[serde(alias = "hidden_dim")]
    intermediate_size: u32,
    #[serde(alias = "n_layers")]
    num_hidden_layers: u32,
    #[serde(alias = "n_heads")]
    num_attention_heads: u32,
    max_position_embeddings: u32,
    #[serde(alias = "activation")]
    hidden_act: Option<String>,
    type_vocab_size: Option<u32>,
    layer_norm_eps: Option<f32>,
    pad_token_id: Option<u32>,
    position_embedding_type: Option<String>,
    is_decoder: Option<bool>,
}

#[derive(Debug, Clone)]
pub(super) struct Architecture {
    pub family: Family,
    pub vocabulary: usize,
    pub width: usize,
    /// The width inside the feed-forward step.
    pub inner_width: usize,
    pub layers: usize,
    pub heads: usize,
    pub positions: usize,
    pub token_types: Option<usize>,
    /// The padding token of a family that numbers the positions from that token's id on.
    pub padding: Option<u32>,
    pub activation: Activation,
    pub epsilon: f32,
}

impl Architecture {
    pub fn read(folder: &Folder, name: &str) -> Result<Self> {
        let refuse = |cause: &str| folder.refuse(format!("{name}: {cause}"));
        let config: serde_json::Value = folder.required(name)?;
        // The first BERT checkpoints name no type.
        let family = match config["model_type"].as_str().unwrap_or("bert") {
            "bert" => Family::Bert,
            "roberta" | "xlm-roberta" | "camembert" => Family::Roberta,
            "distilbert" => Family::Distilbert,
            "mpnet" => Family::Mpnet,
            other => {
                return Err(refuse(&format!(
                    "the model type '{other}' is not supported; use a model of type bert, \
                     roberta, xlm-roberta, camembert, distilbert or mpnet"
                )));
            }
        };
        let config = Config::deserialize(config).map_err(|error| refuse(&error.to_string()))?;
        let activation = match config.hidden_act.as_deref().unwrap_or("gelu") {
            "gelu" => Activation::Gelu,
            "gelu_new" | "gelu_fast" | "gelu_pytorch_tanh" => Activation::GeluTanh,
            "relu" => Activation::Relu,
            other => {
                return Err(refuse(&format!(
                    "the activation '{other}' is not supported"
                )));
            }
        };
        if let Some(kind) = config.position_embedding_type.filter(|it| it != "absolute") {
            return Err(refuse(&format!("'{kind}' positions are not supported")));
        }
        if config.is_decoder == Some(true) {
            return Err(refuse("the model is a decoder, not an encoder"));
        }
        let architecture = Self {
            family,
            vocabulary: config.vocab_size as usize,
            width: config.hidden_size as usize,
            inner_width: config.intermediate_size as usize,
            layers: config.num_hidden_layers as usize,
            heads: config.num_attention_heads as usize,
            positions: config.max_position_embeddings as usize,
            token_types: matches!(family, Family::Bert | Family::Roberta)
                .then_some(config.type_vocab_size.unwrap_or(2) as usize),
            padding: match family {
                Family::Roberta => config.pad_token_id.or(Some(1)),
                Family::Mpnet => Some(1),
                Family::Bert | Family::Distilbert => None,
            },
            activation,
            epsilon: config.layer_norm_eps.unwrap_or(1e-12),
        };
        let Self { width, heads, .. } = architecture;
        let types = architecture.token_types.unwrap_or(1);
        let sizes = [width, architecture.inner_width, architecture.layers, types];
        if sizes.contains(&0) {
            return Err(refuse("one of the sizes is 0"));
        }
        if !width.is_multiple_of(heads) {
            let cause = format!("{heads} heads cannot share a width of {width}");
            return Err(refuse(&cause));
        }
        Ok(architecture)
    }

    /// The position of a text's first token.
    pub fn first_position(&self) -> usize {
        self.padding.map_or(0, |id| id as usize + 1)
    }

    /// The most tokens that there are positions for.
    pub fn longest(&self) -> usize {
        self.positions.saturating_sub(self.first_position())
    }
}
