//! Seeded sampling, the permutation test that compares the samples of two groups, and means.

mod mean;
mod permutation;
mod sampling;

pub use mean::{MeanError, VectorMean};
pub use permutation::{Comparison, MAX_DRAWS, TestError, permutation_test};
pub use sampling::Sampler;
