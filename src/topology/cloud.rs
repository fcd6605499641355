//! Finds the edges of a set of points that lie in a window of the filtration.
//!
//! No matrix of distances is kept. A pass screens pairs on the lattice, and measures in f64 those
//! that may lie in the window.

use std::ops::Range;

use rayon::prelude::*;

use super::edge::Edge;
use super::windows::{Part, Window};
use crate::bits;

use crate::space::Points;
use crate::space::lanes::{Lanes, prefetch, with_lanes};
use crate::space::lattice::Lattice;
use crate::space::screen::{Bounds, screen};
use crate::{Control, Result};

/// The rows that share one trip through the columns.
const ROWS_PER_TASK: usize = 128;
/// The unsure pairs that are gathered before they are measured.
const PAIRS_AT_ONCE: usize = 4096;
/// Lattice elements that are worth a parallel task.
const GRAIN: usize = 1 << 18;

/// A pair that the lattice leaves unsure: a column, and an index into the slots being screened.
struct Pair {
    column: u32,
    index: u32,
}

impl Pair {
    #[inline(always)]
    fn extend(pairs: &mut Vec<Self>, index: usize, word: usize, columns: u64) {
        for column in bits::ones(word as u32, columns) {
            pairs.push(Self {
                column,
                index: index as u32,
            });
        }
    }
}

pub(super) struct Cloud<'a> {
    pub points: &'a Points,
    pub lattice: Lattice,
    first_added: u32,
}

impl<'a> Cloud<'a> {
    /// The distinct `rows` of `points`. Those from `first_added` on are not of the base.
    pub fn new(points: &'a Points, rows: Vec<u32>, first_added: u32) -> Self {
        Self {
            points,
            lattice: Lattice::new(points, rows),
            first_added,
        }
    }

    /// The number of slots.
    pub fn len(&self) -> usize {
        self.lattice.rows.len()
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

    /// Every edge in `window`.
    pub fn parts(&self, window: Window, control: &Control) -> Result<Vec<Part>> {
        let len = self.len();
        let slots: Vec<u32> = (0..len as u32).collect();
        let tasks = slots.chunks(ROWS_PER_TASK);
        let stage = control.stage(self.pairs());
        // Taking tasks in turn keeps the threads level, though the first rows have most columns.
        let parts = tasks.par_bridge().map(|slots| {
            let (mut edges, mut pairs) = (Vec::new(), Vec::new());
            let mut measure = |pairs: &mut Vec<_>| {
                self.measure(slots, pairs, |_, _, edge| {
                    edges.extend(window.contains(edge).then_some(edge))
                })
            };
            let words = slots[0] as usize / 64..len.div_ceil(64);
            screen(
                &self.lattice,
                slots,
                words,
                self.bounds(window),
                control,
                #[inline(always)]
                |index, word, _, unsure| {
                    Pair::extend(
                        &mut pairs,
                        index,
                        word,
                        unsure & !bits::word_below(word, slots[index] as usize + 1),
                    );
                    if pairs.len() >= PAIRS_AT_ONCE {
                        measure(&mut pairs);
                    }
                },
            )?;
            measure(&mut pairs);
            stage.advance(slots.len() * (len - slots[slots.len() / 2] as usize));
            Part::new(edges, control)
        });

        parts.collect()
    }

    /// Sets in `rows`, a row of bits for each of `slots`, their edges up to `window`. Returns those
    /// of their edges in the window that `wanted` accepts, given the slot and the other end.
    pub fn stars(
        &self,
        slots: &[u32],
        rows: &mut [u64],
        window: Window,
        wanted: impl Fn(u32, u32) -> bool + Sync,
        control: &Control,
    ) -> Result<Vec<Part>> {
        let words = self.len().div_ceil(64);
        let piece = |slots: &[u32], words: Range<usize>, rows: &mut [u64]| {
            let (mut edges, mut pairs) = (Vec::new(), Vec::new());
            let mut measure = |pairs: &mut Vec<_>, rows: &mut [u64]| {
                self.measure(slots, pairs, |index, v, edge| {
                    if edge <= window.after {
                        bits::insert(
                            &mut rows[index * words.len()..],
                            v - 64 * words.start as u32,
                        );
                    } else if edge <= window.until && wanted(slots[index], v) {
                        edges.push(edge);
                    }
                })
            };
            screen(
                &self.lattice,
                slots,
                words.clone(),
                self.bounds(window),
                control,
                #[inline(always)]
                |index, word, before, unsure| {
                    let others =
                        !(u64::from(slots[index] as usize / 64 == word) << (slots[index] % 64));
                    rows[index * words.len() + word - words.start] = before & others;
                    Pair::extend(&mut pairs, index, word, unsure & others);
                    if pairs.len() >= PAIRS_AT_ONCE {
                        measure(&mut pairs, rows);
                    }
                },
            )?;
            measure(&mut pairs, rows);
            Part::new(edges, control)
        };
        let per_row = 64 * self.lattice.stride();
        if let [_] = slots {
            let step = GRAIN.div_ceil(per_row);
            let pieces = rows.par_chunks_mut(step).enumerate();
            return pieces
                .map(|(index, row)| piece(slots, index * step..index * step + row.len(), row))
                .collect();
        }
        let step = GRAIN.div_ceil(per_row * words).max(64);
        let pieces = slots
            .par_chunks(step)
            .zip(rows.par_chunks_mut(step * words));
        pieces
            .map(|(slots, rows)| piece(slots, 0..words, rows))
            .collect()
    }

    /// Empties `pairs`, giving each to `take` with its edge.
    fn measure(
        &self,
        slots: &[u32],
        pairs: &mut Vec<Pair>,
        mut take: impl FnMut(usize, u32, Edge),
    ) {
        // Long vectors come from main memory: fetch each once, and ahead of its use.
        let is_long = self.points.dims() >= 32;
        if is_long {
            pairs.sort_unstable_by_key(|pair| pair.column);
        }
        let mut fetched = u32::MAX;
        for (place, &Pair { column, index }) in pairs.iter().enumerate() {
            if let Some(ahead) = pairs
                .get(place + 4)
                .filter(|ahead| is_long && ahead.column != fetched)
            {
                fetched = ahead.column;
                self.points
                    .row(self.lattice.rows[fetched as usize])
                    .iter()
                    .step_by(8)
                    .for_each(prefetch);
            }
            take(
                index as usize,
                column,
                self.edge(slots[index as usize], column),
            );
        }
        pairs.clear();
    }

    /// The rows in the lune of `edge`, whose ends are in the slots `ends`.
    pub fn lune(&self, ends: [u32; 2], edge: Edge, control: &Control) -> Result<Vec<u32>> {
        let words = self.len().div_ceil(64);
        let mut rows = vec![0; 2 * words];
        self.stars(
            &ends,
            &mut rows,
            Window::at(edge.previous()),
            |_, _| false,
            control,
        )?;
        let lune = bits::common(&rows[..words], &rows[words..]);
        Ok(lune.map(|slot| self.lattice.rows[slot as usize]).collect())
    }

    /// Those of `others` whose edge to `slot` comes before `bound`.
    pub fn joined_before(
        &self,
        slot: u32,
        mut others: impl Iterator<Item = u32>,
        bound: Edge,
    ) -> Vec<u32> {
        let [near, far] = self.bounds(Window::at(bound)).squared();
        let mut joined = Vec::new();
        with_lanes!(|lanes| for other in &mut others {
            let squared = lanes.pair(self.lattice.slot(slot), self.lattice.slot(other));
            if squared < near || (squared < far && self.edge(slot, other) < bound) {
                joined.push(other);
            }
        });
        joined
    }

    /// The lattice's bounds for `window`.
    #[inline(always)]
    pub fn bounds(&self, window: Window) -> Bounds {
        self.lattice
            .bounds(window.after.level().length(), window.until.level().length())
    }
}
