//! Where the windows of a sweep fall. This sets its speed and memory, and never its result.

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::cloud::{Batch, Cloud};
use super::edge::Edge;
use crate::Control;

/// The most edges in one window, whatever the memory.
const MOST_EDGES: usize = 1 << 27;
/// Fewer edges than this are not worth a window. Tests want windows on their small inputs.
const FEWEST_EDGES: usize = if cfg!(test) { 1 } else { 4096 };

/// How many edges the first window of `len` points should have.
///
/// In high dimension a pass is dear, and one window should reach the scale at which most pairs
/// have a common neighbour. In low dimension passes are cheap, and the windows start small.
pub(super) fn first_size(len: usize, dims: usize) -> usize {
    let degree = (len as f64).sqrt() * (dims as f64 / 10.0).clamp(1.0, 4.5);
    ((len as f64 * degree / 2.0) as usize).clamp(FEWEST_EDGES, MOST_EDGES)
}

/// The fewest edges that a window is cut down to when memory is short.
pub(super) fn least_size(len: usize) -> usize {
    (len * len / 1024).clamp(len.min(MOST_EDGES), MOST_EDGES)
}

/// How many edges a window may have, leaving half of the free memory to the classes.
pub(super) fn room(len: usize, control: &Control) -> usize {
    (control.available_memory() / (2 * Batch::BYTES_PER_EDGE)).clamp(least_size(len), MOST_EDGES)
}

/// A random sample of the edges, in order, from which to estimate how many precede any bound.
pub(super) struct Quantiles {
    sample: Vec<Edge>,
    len: usize,
    dims: usize,
    pairs: usize,
}

impl Quantiles {
    /// A sample fine enough to mark off every `edges` edges.
    pub fn new(cloud: &Cloud<'_>, edges: usize) -> Self {
        let (len, pairs) = (cloud.len() as u32, cloud.pairs());
        let count = if pairs > edges {
            48 * pairs / edges.max(1)
        } else {
            0
        };
        let mut random = ChaCha8Rng::seed_from_u64(0);
        let draw = |_| {
            let u = random.random_range(0..len);
            cloud.edge(u, (u + random.random_range(1..len)) % len)
        };
        let mut sample: Vec<Edge> = (0..count).map(draw).collect();
        sample.sort_unstable();
        Self {
            sample,
            len: cloud.len(),
            dims: cloud.points.dims(),
            pairs,
        }
    }

    /// About what share of the edges come up to `bound`.
    pub fn share_until(&self, bound: Edge) -> f64 {
        self.sample.partition_point(|&edge| edge <= bound) as f64 / self.sample.len().max(1) as f64
    }

    /// How many edges the window from `start` should span.
    ///
    /// A narrow window has fewer vertices to watch, but each is measured against all others once
    /// per window; so the dearer a distance is, the wider it should be.
    pub fn size_after(&self, start: Edge, is_watched: bool) -> usize {
        let edges = |share: f64| (share * self.pairs as f64) as usize;
        let swept = self.share_until(start);
        if is_watched {
            let least = 1.5 * (0.002 + self.dims as f64 / 20_000.0).min(0.03);
            let least = edges(least).min(first_size(self.len, self.dims) / 3);
            edges(0.2 * swept).max(least).max(FEWEST_EDGES)
        } else {
            edges(0.5 * swept).max(first_size(self.len, self.dims))
        }
    }

    /// A bound about `edges` after `start`, and always after it.
    pub fn bound(&self, start: Edge, edges: usize) -> Edge {
        let before = self.sample.partition_point(|&edge| edge <= start);
        let more = self.sample.len() as f64 * edges as f64 / self.pairs.max(1) as f64;
        self.sample
            .get(before.saturating_add(more as usize))
            .copied()
            .unwrap_or(Edge::END)
    }
}
