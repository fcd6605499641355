//! Each row's neighbours, nearest first.

use super::edge::Edge;
use crate::control::Reservation;
use crate::{Control, Result};

/// A neighbour, with the place in the filtration of the edge that leads to it.
#[derive(Clone, Copy, Default)]
pub(super) struct Neighbour {
    pub row: u32,
    pub place: u32,
}

pub(super) struct Neighbours {
    starts: Vec<usize>,
    lists: Vec<Neighbour>,
    _memory: Reservation,
}

impl Neighbours {
    /// The lists of `len` rows, from edges in order.
    pub fn new(len: usize, edges: &[Edge], control: &Control) -> Result<Self> {
        let memory = control
            .reserve(2 * edges.len() * size_of::<Neighbour>() + 2 * len * size_of::<usize>())?;
        let mut starts = vec![0; len + 1];
        for row in edges.iter().flat_map(|edge| edge.rows()) {
            starts[row as usize + 1] += 1;
        }
        for row in 0..len {
            starts[row + 1] += starts[row];
        }
        let mut next = starts.clone();
        let mut lists = vec![Neighbour::default(); 2 * edges.len()];
        for (place, edge) in (0..).zip(edges) {
            control.check()?;
            let [a, b] = edge.rows();
            for (from, row) in [(a as usize, b), (b as usize, a)] {
                lists[next[from]] = Neighbour { row, place };
                next[from] += 1;
            }
        }
        Ok(Self {
            starts,
            lists,
            _memory: memory,
        })
    }

    #[inline(always)]
    pub fn of(&self, row: u32) -> &[Neighbour] {
        &self.lists[self.starts[row as usize]..self.starts[row as usize + 1]]
    }

    /// The neighbours whose edges come before the place `end`.
    pub fn before(&self, row: u32, end: u32) -> &[Neighbour] {
        let all = self.of(row);
        &all[..all.partition_point(|neighbour| neighbour.place < end)]
    }
}
