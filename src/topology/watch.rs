//! The part of a sweep that skips edges.
//!
//! Once the edges with an empty lune are known, only the edges at *watched* vertices are swept:
//! those that touch a live class, or will within the window. Any other edge has a lune that
//! proposes zero. The adjacency is complete in the rows and columns of watched vertices, and holds
//! only true edges elsewhere.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use super::cloud::Cloud;
use super::cocycles::Cocycles;
use super::edge::Edge;
use super::observer::Observer;
use super::windows::{Part, Window};
use crate::{Control, Result, bits};

pub(super) struct Watch {
    /// The empty-lune edges still to come.
    critical: VecDeque<Edge>,
    watched: Vec<bool>,
    /// The end of the window.
    until: Edge,
    /// The window's edges at vertices that came to be watched within it.
    late: BinaryHeap<Reverse<Edge>>,
}

impl Watch {
    /// A watch over `len` vertices from the bound `after` on, given the empty-lune edges in order.
    pub fn new(len: usize, after: Edge, critical: Vec<Edge>) -> Self {
        Self {
            critical: critical.into_iter().filter(|&edge| edge > after).collect(),
            watched: vec![false; len],
            until: after,
            late: BinaryHeap::new(),
        }
    }

    pub fn memory(&self) -> usize {
        (self.critical.capacity() + self.late.capacity()) * size_of::<Edge>()
    }

    pub fn next_critical(&self) -> Option<Edge> {
        self.critical.front().copied()
    }

    /// Whether `edge`, which is being swept, has an empty lune.
    #[inline(always)]
    pub fn take_critical(&mut self, edge: Edge) -> bool {
        self.critical.pop_front_if(|next| *next == edge).is_some()
    }

    /// The first late edge, unless it comes after `bound`.
    #[inline(always)]
    pub fn take_late(&mut self, bound: Edge) -> Option<Edge> {
        self.late.peek().filter(|late| late.0 <= bound)?;
        self.late.pop().map(|late| late.0)
    }

    /// Chooses the vertices to watch in `window`, completes their rows, and returns their edges.
    pub fn open(
        &mut self,
        window: Window,
        cloud: &Cloud<'_>,
        cocycles: &mut Cocycles,
        control: &Control,
    ) -> Result<Vec<Part>> {
        let coming = self
            .critical
            .iter()
            .take_while(|&&edge| edge <= window.until);
        self.until = window.until;
        self.watched.fill(false);
        for slot in coming
            .flat_map(|&edge| cocycles.ends(edge))
            .chain(cocycles.active())
        {
            self.watched[slot as usize] = true;
        }
        let slots: Vec<u32> = (0..cloud.len() as u32)
            .filter(|&slot| self.watched[slot as usize])
            .collect();
        let (words, mut parts) = (cloud.len().div_ceil(64), Vec::new());
        for slots in slots.chunks(256 * rayon::current_num_threads()) {
            let once = |u: u32, v: u32| u < v || !self.watched[v as usize];
            let _memory = control.reserve(slots.len() * words * size_of::<u64>())?;
            let mut rows = vec![0; slots.len() * words];
            parts.extend(cloud.stars(slots, &mut rows, window, once, control)?);
            for (&slot, row) in slots.iter().zip(rows.chunks(words)) {
                cocycles.adjacency.complete(slot, row);
            }
        }
        Ok(parts)
    }

    /// Settles an edge that meets a live class. If one end is not watched its lune is measured,
    /// and if the edge then gets an annotation that end is watched from here on.
    pub fn add_probed(
        &mut self,
        edge: Edge,
        cloud: &Cloud<'_>,
        cocycles: &mut Cocycles,
        observer: &mut impl Observer,
        control: &Control,
    ) -> Result<()> {
        let [u, v] = cocycles.ends(edge);
        let [known, new] = if self.watched[u as usize] {
            [u, v]
        } else {
            [v, u]
        };
        if self.watched[new as usize] {
            cocycles.add_probed(edge, observer);
            return Ok(());
        }
        let adjacency = &mut cocycles.adjacency;
        let mut row: Vec<u64> = adjacency
            .row(known)
            .iter()
            .zip(adjacency.row(new))
            .map(|(a, b)| a & !b)
            .collect();
        for w in cloud.joined_before(new, bits::members(&row), edge) {
            adjacency.insert(new, w);
        }
        if cocycles.add_probed(edge, observer) {
            let rest = Window {
                after: edge.previous(),
                until: self.until,
            };
            let unwatched = |_, other: u32| !self.watched[other as usize];
            row.fill(0);
            for part in cloud.stars(&[new], &mut row, rest, unwatched, control)? {
                part.edges
                    .into_iter()
                    .for_each(|edge| self.late.push(Reverse(edge)));
            }
            cocycles.adjacency.complete(new, &row);
            self.watched[new as usize] = true;
        }
        Ok(())
    }
}
