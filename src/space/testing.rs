//! Seeded inputs and plain measures that the tests of this module share.

use ndarray::{Array2, ArrayView1};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::{Metric, Points};
use crate::Control;

/// Rows round `count` centres in the unit cube; row `i` belongs to centre `i % count`.
pub fn blobs(shape: (usize, usize), count: usize, width: f64, seed: u64) -> Array2<f64> {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    let centres = Array2::from_shape_simple_fn((count, shape.1), || random.random::<f64>());
    Array2::from_shape_fn(shape, |(row, k)| {
        centres[[row % count, k]] + width * random.random::<[f64; 3]>().iter().sum::<f64>()
    })
}

pub fn points(vectors: &Array2<f64>, metric: Metric) -> Points {
    Points::new(vectors.clone(), metric, &Control::default()).unwrap()
}

pub fn squared<T: Copy + Into<f64>>(a: ArrayView1<T>, b: ArrayView1<T>) -> f64 {
    a.iter()
        .zip(b)
        .map(|(&x, &y)| (x.into() - y.into()).powi(2))
        .sum()
}

pub fn on_threads<T: Send>(threads: usize, work: impl FnOnce() -> T + Send) -> T {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads);
    pool.build().unwrap().install(work)
}

/// A control that is cancelled, and one with next to no memory.
pub fn refusing_controls() -> [Control; 2] {
    let cancelled = Control::default();
    cancelled.cancel();
    let budget = crate::control::FixedBudget::new(1000);
    [cancelled, Control::new(std::sync::Arc::new(budget))]
}
