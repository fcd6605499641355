//! Scaled dot-product attention (Vaswani et al. 2017) in single precision.
//!
//! The lanes are eight queries. Keys and values are spread over them one at a time.

use super::LANES;
use crate::simd::{F32x8, exp, with_simd};

/// MPNet's bias for each head, by the distance from a query to a key (Song et al. 2020).
pub(super) struct RelativeBias {
    /// For each head, the bias at `query - key + REACH`.
    tables: Vec<[f32; 2 * REACH + LANES]>,
}

/// All distances beyond `REACH - LANES` have the same bias.
const REACH: usize = 128;

impl RelativeBias {
    pub const BUCKETS: usize = 32;

    /// `biases` has a row for each bucket and a column for each head.
    pub fn new(biases: &[f32], heads: usize) -> Self {
        let table = |head| {
            std::array::from_fn(|at| {
                let distance = at.abs_diff(REACH);
                // Exact below 8, then two buckets for each doubling.
                let bucket = match distance {
                    0..8 => distance,
                    _ => (distance.pow(2).ilog2() as usize + 2).min(15),
                };
                biases[(bucket + if at < REACH { 16 } else { 0 }) * heads + head]
            })
        };
        Self {
            tables: (0..heads).map(table).collect(),
        }
    }

    /// The biases towards `key` of the queries from `query` on.
    #[inline(always)]
    fn of(&self, head: usize, query: usize, key: usize) -> F32x8 {
        let at = (query + REACH).saturating_sub(key).min(2 * REACH);
        F32x8(self.tables[head][at..].as_chunks().0[0])
    }
}

/// The projections of one text in one layer, each in blocks of `width` features.
pub(super) struct Attention<'a> {
    pub keys: &'a [F32x8],
    pub values: &'a [F32x8],
    pub tokens: usize,
    pub width: usize,
    pub heads: usize,
    pub bias: Option<&'a RelativeBias>,
}

impl Attention<'_> {
    /// Replaces `queries`, the blocks from `first` on, by what they gather from the values.
    /// `scores` has room for the tokens of all the blocks.
    pub fn gather(&self, first: usize, queries: &mut [F32x8], scores: &mut [[F32x8; LANES]]) {
        let size = self.width / self.heads;
        let scale = F32x8::splat(1.0 / (size as f32).sqrt());
        for head in 0..self.heads {
            for (index, block) in queries.chunks_exact_mut(self.width).enumerate() {
                let features = &mut block[head * size..][..size];
                with_simd!(self.score(head * size, features, scale, scores));
                let (real, padding) = scores.as_flattened_mut().split_at_mut(self.tokens);
                padding.fill(F32x8::ZERO);
                if let Some(bias) = self.bias {
                    with_simd!(for (key, score) in real.iter_mut().enumerate() {
                        *score = *score + bias.of(head, (first + index) * LANES, key);
                    });
                }
                let share = with_simd!(exponentiate(real));
                with_simd!(self.mix(head * size, scores, share, features));
            }
        }
    }

    #[inline(always)]
    fn score(&self, start: usize, query: &[F32x8], scale: F32x8, scores: &mut [[F32x8; LANES]]) {
        for (scores, keys) in scores.iter_mut().zip(self.keys.chunks_exact(self.width)) {
            let mut sums = [F32x8::ZERO; LANES];
            for (feature, keys) in query.iter().zip(&keys[start..]) {
                for (sum, &key) in sums.iter_mut().zip(&keys.0) {
                    *sum = feature.mul_add(F32x8::splat(key), *sum);
                }
            }
            for (score, sum) in scores.iter_mut().zip(sums) {
                *score = sum * scale;
            }
        }
    }

    /// Sets `output` to the weighted sums of the values' features from `start` on, times `share`.
    #[inline(always)]
    fn mix(&self, start: usize, weights: &[[F32x8; LANES]], share: F32x8, output: &mut [F32x8]) {
        let (eights, rest) = output.as_chunks_mut::<8>();
        for (index, eight) in eights.iter_mut().enumerate() {
            *eight = self.mixed(start + 8 * index, weights, share);
        }
        for (index, one) in rest.iter_mut().enumerate() {
            [*one] = self.mixed(start + 8 * eights.len() + index, weights, share);
        }
    }

    #[inline(always)]
    fn mixed<const N: usize>(
        &self,
        start: usize,
        weights: &[[F32x8; LANES]],
        share: F32x8,
    ) -> [F32x8; N] {
        let mut sums = [F32x8::ZERO; N];
        for (weights, values) in weights.iter().zip(self.values.chunks_exact(self.width)) {
            let values = &values[start..][..N];
            for (key, weight) in weights.iter().enumerate() {
                for (sum, value) in sums.iter_mut().zip(values) {
                    *sum = weight.mul_add(F32x8::splat(value.0[key]), *sum);
                }
            }
        }
        for sum in &mut sums {
            *sum = *sum * share;
        }
        sums
    }
}

/// The softmax, but for the last step: returns the factor that makes the results sum to 1.
#[inline(always)]
fn exponentiate(scores: &mut [F32x8]) -> F32x8 {
    let mut top = scores[0];
    for &score in &*scores {
        top = top.zip(score, |a, b| if a > b { a } else { b });
    }
    let mut total = F32x8::ZERO;
    for score in scores {
        // The floor keeps the products with the values from being subnormal, which is slow.
        *score = (*score - top).map(|it| exp(if it < -40.0 { -40.0 } else { it }));
        total = total + *score;
    }
    total.map(f32::recip)
}
