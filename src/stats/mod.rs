//! Seeded sampling, and the permutation test that compares the samples of two groups.

mod permutation;
mod sampling;

pub use permutation::{Comparison, MAX_DRAWS, TestError, permutation_test};
pub use sampling::Sampler;
