//! Finds the edges of a set of points that lie in a window of the filtration.
//!
//! No matrix of distances is kept. A pass screens pairs on the lattice, and measures in f64 those
//! that may lie in the window.

use std::ops::Range;

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;

use super::edge::{self, Edge};
use crate::bits;
use crate::control::Reservation;
use crate::space::lanes::{Lanes, with_lanes};
use crate::space::lattice::Lattice;
use crate::space::{Graph, Points};
use crate::{Control, Result};

/// The edges after one bound, up to and with another.
#[derive(Debug, Clone, Copy)]
pub(super) struct Window {
    pub after: Edge,
    pub until: Edge,
}

impl Window {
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
    edges: Vec<Edge>,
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

    /// The edges of `graph` up to `limit`.
    pub fn of_graph(graph: &Graph, limit: Edge, control: &Control) -> Result<Self> {
        let parts = graph.pairs().par_chunks(1 << 16).map(|pairs| {
            let edges = pairs
                .iter()
                .map(|&(a, b, length)| Edge::of_base(length, a, b));
            Part::new(edges.filter(|&edge| edge <= limit).collect(), control)
        });
        control.count_pass();
        Self::new(parts.collect::<Result<_>>()?, control)
    }
}

/// The rows that share one trip through the columns.
const ROWS_PER_TASK: usize = 256;
/// Lattice elements that are worth a parallel task.
const GRAIN: usize = 1 << 20;

pub(super) struct Cloud<'a> {
    pub points: &'a Points,
    pub lattice: Lattice,
    first_added: u32,
}

impl<'a> Cloud<'a> {
    /// The points from `first_added` on are not of the base.
    pub fn new(points: &'a Points, first_added: u32) -> Self {
        Self {
            points,
            lattice: Lattice::new(points),
            first_added,
        }
    }

    pub fn len(&self) -> usize {
        self.points.len()
    }

    pub fn pairs(&self) -> usize {
        self.len() * self.len().saturating_sub(1) / 2
    }

    /// The edge between two slots.
    #[inline(always)]
    pub fn edge(&self, u: u32, v: u32) -> Edge {
        let (a, b) = (self.lattice.rows[u as usize], self.lattice.rows[v as usize]);
        Edge::new(self.points.distance(a, b), a, b, self.first_added)
    }

    /// A random sample of the edges, in order, fine enough to mark off every `edges` of them.
    pub fn quantiles(&self, edges: usize) -> Quantiles {
        let pairs = self.pairs();
        let count = if pairs > edges {
            48 * pairs / edges.max(1)
        } else {
            0
        };
        let mut random = ChaCha8Rng::seed_from_u64(0);
        let len = self.len() as u32;
        let mut draw = |_| {
            let u = random.random_range(0..len);
            self.edge(u, (u + random.random_range(1..len)) % len)
        };
        let mut sample: Vec<Edge> = (0..count).map(&mut draw).collect();
        sample.sort_unstable();
        Quantiles { sample, pairs }
    }

    /// Every edge in `window`.
    pub fn edges(&self, window: Window, control: &Control) -> Result<Batch> {
        let len = self.len();
        let slots: Vec<u32> = (0..len as u32).collect();
        let tasks = slots.chunks(ROWS_PER_TASK);
        let stage = control.stage(self.pairs());
        // Taking tasks in turn keeps the threads level, though the first rows have most columns.
        let parts = tasks.par_bridge().map(|slots| {
            let mut edges = Vec::new();
            let words = slots[0] as usize / 64..len.div_ceil(64);
            self.screen(slots, words, window, control, |index, word, _, unsure| {
                let u = slots[index];
                for v in bits::ones(
                    word as u32,
                    unsure & !bits::word_below(word, u as usize + 1),
                ) {
                    let edge = self.edge(u, v);
                    if window.contains(edge) {
                        edges.push(edge);
                    }
                }
            })?;
            stage.advance(slots.len() * (len - slots[slots.len() / 2] as usize));
            Part::new(edges, control)
        });
        control.count_pass();
        Batch::new(parts.collect::<Result<_>>()?, control)
    }

    /// For each of `slots`, a row of bits for its edges before `window`; and those of their edges
    /// in the window that `wanted` accepts, given the slot and the other end.
    pub fn stars(
        &self,
        slots: &[u32],
        window: Window,
        wanted: impl Fn(u32, u32) -> bool + Sync,
        control: &Control,
    ) -> Result<(Vec<u64>, Vec<Edge>)> {
        let words = self.len().div_ceil(64);
        let step = (GRAIN / (64 * slots.len() * self.lattice.stride())).max(1);
        let starts: Vec<usize> = (0..words).step_by(step).collect();
        let pieces = starts.par_iter().map(|&start| {
            let (mut earlier, mut edges) = (Vec::new(), Vec::new());
            self.screen(
                slots,
                start..words.min(start + step),
                window,
                control,
                |index, word, mut before, unsure| {
                    let u = slots[index];
                    for v in bits::ones(word as u32, unsure).filter(|&v| v != u) {
                        let edge = self.edge(u, v);
                        before |= u64::from(edge <= window.after) << (v % 64);
                        if window.contains(edge) && wanted(u, v) {
                            edges.push(edge);
                        }
                    }
                    let itself = u64::from(u as usize / 64 == word) << (u % 64);
                    earlier.push((index * words + word, before & !itself));
                },
            )?;
            Ok((earlier, edges))
        });
        let (mut rows, mut all_edges) = (vec![0; slots.len() * words], Vec::new());
        for (earlier, edges) in pieces.collect::<Result<Vec<_>>>()? {
            earlier
                .into_iter()
                .for_each(|(index, word)| rows[index] = word);
            all_edges.extend(edges);
        }
        Ok((rows, all_edges))
    }

    /// Those of `others` whose edge to `slot` comes before `bound`.
    pub fn joined_before(
        &self,
        slot: u32,
        mut others: impl Iterator<Item = u32>,
        bound: Edge,
    ) -> Vec<u32> {
        let [near, far] = self.squared_bounds(Window {
            after: bound,
            until: bound,
        });
        let mut joined = Vec::new();
        with_lanes!(|lanes| for other in &mut others {
            let squared = lanes.pair(self.lattice.slot(slot), self.lattice.slot(other));
            if squared < near || (squared < far && self.edge(slot, other) < bound) {
                joined.push(other);
            }
        });
        joined
    }

    /// Squared lattice distances: below the first a pair is surely before `window`, and from the
    /// second on surely after it.
    pub fn squared_bounds(&self, window: Window) -> [i32; 2] {
        let [near, far] = self.bounds(window).map(f64::from);
        [(near * near) as i32, (far * far) as i32]
    }

    /// The same bounds for the rounded roots.
    pub fn bounds(&self, window: Window) -> [u16; 2] {
        let near = self.lattice.surely_nearer(window.after.level().length());
        let far = self.lattice.surely_farther(window.until.level().length());
        [near as u16, (far as u16).saturating_add(1)]
    }

    /// Calls `visit` with an index into `slots`, a word of columns, the columns that are surely
    /// before `window`, and those that may be in it. Words that are all after it are left out.
    #[inline(always)]
    fn screen(
        &self,
        slots: &[u32],
        words: Range<usize>,
        window: Window,
        control: &Control,
        mut visit: impl FnMut(usize, usize, u64, u64),
    ) -> Result<()> {
        let lattice = &self.lattice;
        let [near, far] = self.squared_bounds(window);
        let rows: Vec<&[i32]> = slots.iter().map(|&slot| lattice.slot(slot)).collect();
        let (fours, rest) = rows.as_chunks::<4>();
        let mut masks = vec![[0u64; 2]; slots.len()];
        with_lanes!(|lanes| {
            for word in words.clone() {
                control.check()?;
                for quarter in 0..4 {
                    let panel = lattice.panel(word * 4 + quarter);
                    let (of_fours, of_rest) = masks.split_at_mut(fours.len() * 4);
                    for (&rows, masks) in fours.iter().zip(of_fours.as_chunks_mut().0) {
                        mark(lanes, lanes.block(rows, panel), [near, far], quarter, masks);
                    }
                    for (&row, masks) in rest.iter().zip(of_rest.as_chunks_mut().0) {
                        mark(
                            lanes,
                            lanes.block([row], panel),
                            [near, far],
                            quarter,
                            masks,
                        );
                    }
                }
                let real = bits::word_below(word, self.len());
                for (index, masks) in masks.iter_mut().enumerate() {
                    if masks[1] != 0 {
                        let [before, within] = std::mem::take(masks);
                        visit(index, word, before & real, within & !before & real);
                    }
                }
            }
            Ok(())
        })
    }
}

/// Sets, in one quarter of each row's two masks, the columns below each of two bounds.
#[inline(always)]
fn mark<const R: usize>(
    lanes: impl Lanes,
    block: [[i32; 16]; R],
    [near, far]: [i32; 2],
    quarter: usize,
    masks: &mut [[u64; 2]; R],
) {
    let mut least = block[0];
    for line in &block[1..] {
        for lane in 0..16 {
            least[lane] = least[lane].min(line[lane]);
        }
    }
    if lanes.below(&least, far) != 0 {
        for (line, masks) in block.iter().zip(masks) {
            masks[0] |= u64::from(lanes.below(line, near)) << (16 * quarter);
            masks[1] |= u64::from(lanes.below(line, far)) << (16 * quarter);
        }
    }
}

/// An estimate of how many edges come before any bound.
pub(super) struct Quantiles {
    sample: Vec<Edge>,
    pairs: usize,
}

impl Quantiles {
    /// About how many edges there are up to `bound`.
    pub fn edges_until(&self, bound: Edge) -> usize {
        let before = self.sample.partition_point(|&edge| edge <= bound);
        (self.pairs as f64 * before as f64 / self.sample.len().max(1) as f64) as usize
    }

    /// A bound about `edges` after `start`, and always after it.
    pub fn bound(&self, start: Edge, edges: usize) -> Edge {
        let before = self.sample.partition_point(|&edge| edge <= start);
        let more = self.sample.len() as f64 * edges as f64 / self.pairs.max(1) as f64;
        let index = before.saturating_add(more as usize);
        self.sample.get(index).copied().unwrap_or(Edge::END)
    }
}
