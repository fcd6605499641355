//! Paragraph vectors (Le and Mikolov 2014) as top2vec trains them: each text predicts its words,
//! and each word its neighbours, through one hierarchical softmax.
//!
//! A model holds words and nodes, and no text. Every text's vector is inferred with the model
//! frozen and without randomness, so it depends on the text and the model alone.

mod epoch;
mod step;
#[cfg(test)]
mod tests;
mod train;

use ndarray::Array2;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::Embedded;
use super::huffman::{Tally, Tree};
use super::vocabulary::{ENTRY_BYTES, Vocabulary, count_words};
use crate::control::Reservation;
use crate::simd::{F32x8, with_simd};
use crate::{Control, Error, Result};
use step::Nodes;

/// The fewest texts and the fewest distinct words that a model is trained on.
const LEAST: usize = 10;

/// The most tokens that a model is trained on.
const MAX_TOKENS: usize = 4_000_000_000;

/// Inference makes this many passes over a text, at falling rates that add up to
/// [`INFERENCE_RATE`]. Stored models depend on both.
const PASSES: usize = 8;
const INFERENCE_RATE: f32 = 0.7;

/// How a model is to be trained.
#[derive(Debug, Clone, PartialEq)]
pub struct Training {
    /// The length of the vectors, from 1.
    pub dims: usize,
    /// How many words to each side a word predicts at most, from 1.
    pub window: usize,
    /// Passes over the texts.
    pub epochs: usize,
    /// Rarer words are left out. `None` is 50, or less below 2.5 million tokens.
    pub min_count: Option<u64>,
    /// Words above this share of the tokens are thinned out; 0 keeps all. `None` is 1e-5, or more
    /// below 1.5 million tokens.
    pub sample: Option<f64>,
    /// The seed of all random choices.
    pub seed: u64,
}

impl Default for Training {
    fn default() -> Self {
        Self {
            dims: 300,
            window: 15,
            epochs: 40,
            min_count: None,
            sample: None,
            seed: 0,
        }
    }
}

impl Training {
    /// top2vec's `min_count`, which suits a large corpus.
    pub const USUAL_MIN_COUNT: u64 = 50;
    /// top2vec's `sample`, which suits a large corpus.
    pub const USUAL_SAMPLE: f64 = 1e-5;

    fn fitted_to(&self, tokens: u64) -> Settings {
        // Thinning starts at some thirty occurrences, as it does in the corpora of the defaults.
        let sample = (3_000_000 / tokens.max(1)).min(1000) as f64 / 1e5;
        Settings {
            dims: self.dims,
            window: self.window,
            epochs: self.epochs,
            min_count: self
                .min_count
                .unwrap_or((tokens / 50_000).clamp(2, Self::USUAL_MIN_COUNT)),
            sample: self.sample.unwrap_or(sample.max(Self::USUAL_SAMPLE)),
            seed: self.seed,
        }
    }
}

/// How a model was trained: a [`Training`] with nothing left open.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[allow(missing_docs)]
pub struct Settings {
    pub dims: usize,
    pub window: usize,
    pub epochs: usize,
    pub min_count: u64,
    pub sample: f64,
    pub seed: u64,
}

/// All that has to be stored of a model.
#[derive(Debug, Clone, PartialEq)]
pub struct Doc2vecParts {
    /// The words by falling count, and ties in byte order.
    pub words: Vec<String>,
    /// How often each word occurred.
    pub counts: Vec<u64>,
    /// A row for each word. It can be compared with the vectors of texts.
    pub word_vectors: Array2<f32>,
    /// A row for each inner node of the words' Huffman tree, one fewer than there are words.
    pub node_vectors: Array2<f32>,
    /// How it was trained.
    pub settings: Settings,
}

/// A trained model.
pub struct Doc2vec {
    parts: Doc2vecParts,
    vocabulary: Vocabulary,
    tree: Tree,
    keep: Vec<f32>,
    nodes: Nodes,
    _memory: Reservation,
}

impl Doc2vec {
    /// Trains a model. It depends on the order of `texts`, and not on the number of threads.
    pub fn train(texts: &[&str], training: &Training, control: &Control) -> Result<Self> {
        let counted = count_words(texts, control)?;
        let tokens: u64 = counted.iter().map(|(_, count)| count).sum();
        let settings = training.fitted_to(tokens);
        let (words, counts): (Vec<_>, Vec<_>) = (counted.into_iter())
            .take_while(|&(_, count)| count >= settings.min_count)
            .unzip();
        let known = counts.iter().sum::<u64>() as usize;
        if known > MAX_TOKENS {
            let (rows, limit) = (known, MAX_TOKENS);
            return Err(Error::TooManyRows { rows, limit });
        }
        at_least("distinct words that reach min_count", words.len())?;

        let _memory = control.reserve(4 * known + 48 * texts.len() + words.len() * ENTRY_BYTES)?;
        let vocabulary = Vocabulary::new(&words);
        let numbered = texts.par_iter().map(|text| {
            control.check()?;
            let mut numbers = Vec::new();
            vocabulary.read(text, |word| numbers.push(word));
            numbers.shrink_to_fit();
            Ok(numbers)
        });
        let mut corpus: Vec<_> = numbered.collect::<Result<_>>()?;
        corpus.retain(|text| !text.is_empty());
        at_least("texts with words to learn from", corpus.len())?;

        let (tree, keep) = (Tree::new(&counts), chances(&counts, settings.sample));
        let [word_vectors, node_vectors] = train::train(&corpus, &tree, &keep, &settings, control)?;
        let parts = Doc2vecParts {
            words,
            counts,
            word_vectors,
            node_vectors,
            settings,
        };
        Self::from_parts(parts, control)
    }

    /// The model that was stored as `parts`, if they fit together.
    pub fn from_parts(parts: Doc2vecParts, control: &Control) -> Result<Self> {
        let (words, dims) = (parts.words.len(), parts.settings.dims);
        let refuse = |why: &str| Err(Error::BadModel(format!("the doc2vec model {why}")));
        if words < 2
            || dims == 0
            || parts.counts.len() != words
            || parts.word_vectors.dim() != (words, dims)
            || parts.node_vectors.dim() != (words - 1, dims)
        {
            return refuse("lacks some of its words or nodes, or has vectors of another length");
        }
        let _memory = control.reserve(words * (12 * (dims + 8) + 2 * ENTRY_BYTES))?;
        let vocabulary = Vocabulary::new(&parts.words);
        if vocabulary.len() != words || !parts.counts.is_sorted_by(|a, b| a >= b && *b > 0) {
            return refuse("has repeated words, or counts that are out of order");
        }
        if !(parts.node_vectors.iter().chain(&parts.word_vectors)).all(|x| x.is_finite()) {
            return refuse("has a NaN or infinite element");
        }

        let mut nodes = Nodes::zeros(words - 1, dims.div_ceil(8));
        for (node, row) in (0..).zip(parts.node_vectors.rows()) {
            let elements: &mut [f32] = bytemuck::cast_slice_mut(nodes.vector_mut(node));
            elements.iter_mut().zip(row).for_each(|(to, &x)| *to = x);
        }
        with_simd!(nodes.measure());
        Ok(Self {
            tree: Tree::new(&parts.counts),
            keep: chances(&parts.counts, parts.settings.sample),
            vocabulary,
            nodes,
            parts,
            _memory,
        })
    }

    /// What is to be stored of the model.
    pub fn parts(&self) -> &Doc2vecParts {
        &self.parts
    }

    /// The vector of each text, or `None` where the model knows none of its words.
    pub fn embed(&self, texts: &[&str], control: &Control) -> Result<Vec<Option<Embedded>>> {
        let embed = |tally: &mut Tally, text: &&str| {
            control.check()?;
            Ok(with_simd!(self.infer(text, tally)))
        };
        (texts.par_iter().map_init(|| Tally::new(&self.tree), embed)).collect()
    }

    /// Each word counts for its chance of being kept, so nothing has to be drawn.
    #[inline(always)]
    fn infer(&self, text: &str, tally: &mut Tally) -> Option<Embedded> {
        let add = |word| tally.add(word, self.keep[word as usize]);
        let coverage = self.vocabulary.read(text, add);
        let mut turns = Vec::new();
        tally.drain(|it| turns.push(it));
        if turns.is_empty() {
            return None;
        }
        let dims = self.parts.settings.dims;
        let mut vector = vec![F32x8::ZERO; dims.div_ceil(8)];
        for left in (0..PASSES).rev() {
            let rate = INFERENCE_RATE * (2 * left + 1) as f32 / (PASSES * PASSES) as f32;
            self.nodes.fit(&mut vector, &turns, rate);
        }
        let vector = floats(&vector, dims).to_vec();
        Some(Embedded { vector, coverage })
    }
}

fn at_least(what: &'static str, rows: usize) -> Result<()> {
    let needed = LEAST;
    if rows < needed {
        return Err(Error::TooFewRows { what, rows, needed });
    }
    Ok(())
}

/// The chance that subsampling keeps a token of each word, by word2vec's formula.
fn chances(counts: &[u64], sample: f64) -> Vec<f32> {
    let threshold = sample * counts.iter().map(|&count| count as f64).sum::<f64>();
    let chance = |&count: &u64| match threshold / count as f64 {
        0.0 => 1.0,
        ratio => (ratio.sqrt() + ratio).min(1.0) as f32,
    };
    counts.iter().map(chance).collect()
}

fn floats(vector: &[F32x8], dims: usize) -> &[f32] {
    &bytemuck::cast_slice(vector)[..dims]
}
