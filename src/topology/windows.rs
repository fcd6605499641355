//! The windows in which a sweep takes the edges. Where they fall sets its speed and memory, and
//! never its result.

use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

use super::edge::{self, Edge};
use super::source::Source;

use crate::control::Reservation;
use crate::{Control, Result};

/// The most edges in one window, whatever the memory.
const MOST_EDGES: usize = 1 << 27;
/// Fewer edges than this are not worth a window. Tests want windows on their small inputs.
const FEWEST_EDGES: usize = if cfg!(test) { 1 } else { 4096 };

/// The edges after one bound, up to and with another.
#[derive(Debug, Clone, Copy)]
pub(super) struct Window {
    pub after: Edge,
    pub until: Edge,
}

impl Window {
    /// The empty window that splits the edges at `bound`.
    pub fn at(bound: Edge) -> Self {
        Self {
            after: bound,
            until: bound,
        }
    }

    #[inline(always)]
    pub fn contains(self, edge: Edge) -> bool {
        self.after < edge && edge <= self.until
    }
}

/// Edges in order, with the memory that they take.
pub(super) struct Batch {
    pub edges: Vec<Edge>,
    _memory: Reservation,
}

/// Edges in no order, and the memory to hold and sort them.
pub(super) struct Part {
    pub edges: Vec<Edge>,
    memory: Reservation,
}

impl Part {
    pub fn new(mut edges: Vec<Edge>, control: &Control) -> Result<Self> {
        edges.shrink_to_fit();
        let memory = control.reserve(edges.len() * Batch::BYTES_PER_EDGE)?;
        Ok(Self { edges, memory })
    }
}

impl Batch {
    /// What an edge takes while it is being sorted.
    pub const BYTES_PER_EDGE: usize = 2 * size_of::<Edge>();

    pub fn new(parts: Vec<Part>, control: &Control) -> Result<Self> {
        let (parts, memory): (Vec<_>, Vec<_>) = parts
            .into_iter()
            .map(|part| (part.edges, part.memory))
            .unzip();
        let edges = edge::sorted(parts, control)?;
        drop(memory);
        let memory = control.reserve(size_of_val(edges.as_slice()))?;
        Ok(Self {
            edges,
            _memory: memory,
        })
    }
}

/// How many edges the first window of `len` points should have.
///
/// In high dimension a pass is dear, and one window should reach the scale at which most pairs
/// have a common neighbour. In low dimension passes are cheap, and the windows start small.
pub(super) fn first_size(len: usize, dims: usize) -> usize {
    let degree = (len as f64).sqrt() * (dims as f64 / 10.0).clamp(1.4, 4.8);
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
    pairs: usize,
}

impl Quantiles {
    /// A sample fine enough to mark off every `edges` edges.
    pub fn new(source: &Source<'_>, edges: usize) -> Self {
        let pairs = source.edge_count();
        // A large window is worth placing more exactly.
        let draws = (edges / 1024).clamp(48, 512);
        let count = if pairs > edges {
            draws * pairs / edges.max(1)
        } else {
            0
        };
        let mut random = ChaCha8Rng::seed_from_u64(0);
        let mut sample: Vec<Edge> = (0..count).map(|_| source.draw(&mut random)).collect();
        sample.sort_unstable();
        Self { sample, pairs }
    }

    /// Makes the sample fine enough for windows that memory has cut down to `edges`.
    pub fn refine(&mut self, source: &Source<'_>, edges: usize) {
        if self.sample.len().saturating_mul(edges) < 8 * self.pairs {
            *self = Self::new(source, edges);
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
    pub fn size_after(&self, start: Edge, len: usize, dims: usize, is_watched: bool) -> usize {
        let edges = |share: f64| (share * self.pairs as f64) as usize;
        let swept = self.share_until(start);
        if is_watched {
            let least = (0.006 + dims as f64 / 15_000.0).min(0.04);
            let least = edges(least).min(first_size(len, dims) / 3);
            edges(0.2 * swept).max(least).max(FEWEST_EDGES)
        } else {
            edges(0.5 * swept).max(first_size(len, dims))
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
