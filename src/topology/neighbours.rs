//! The short edges of a space, as each row's list of neighbours, nearest first.

use super::edge::Edge;
use super::source::Source;
use super::windows::{Batch, Part, Quantiles, Window};
use crate::control::Reservation;
use crate::space::Space;
use crate::{Control, Result};

/// A neighbour, with the place in the filtration of the edge that leads to it.
#[derive(Clone, Copy, Default)]
pub(super) struct Neighbour {
    pub row: u32,
    pub place: u32,
}

pub(super) struct Neighbours {
    batch: Batch,
    complete_until: Edge,
    starts: Vec<usize>,
    lists: Vec<Neighbour>,
    _memory: Reservation,
}

impl Neighbours {
    /// The first edges, up to `limit`, and the `others`. `size` says about how many, given the
    /// number of distinct rows. Which they are depends on the arguments alone.
    pub fn new(
        space: Space<'_>,
        size: impl FnOnce(usize) -> usize,
        limit: Edge,
        others: impl Iterator<Item = Edge>,
        control: &Control,
    ) -> Result<Self> {
        let _memory = control.reserve(Source::memory(space))?;
        let rows = space.distinct_rows();
        let size = size(rows.len());
        let source = Source::new(space, rows, u32::MAX);
        let until = Quantiles::new(&source, size)
            .bound(Edge::START, size)
            .min(limit);
        let mut parts = source.parts(
            Window {
                after: Edge::START,
                until,
            },
            control,
        )?;
        parts.push(Part::new(
            others.filter(|&edge| edge > until).collect(),
            control,
        )?);
        Self::of_batch(space.len(), Batch::new(parts, control)?, until, control)
    }

    fn of_batch(len: usize, batch: Batch, complete_until: Edge, control: &Control) -> Result<Self> {
        let edges = &batch.edges;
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
            batch,
            complete_until,
            starts,
            lists,
            _memory: memory,
        })
    }

    /// The listed edges, in order.
    #[inline(always)]
    pub fn edges(&self) -> &[Edge] {
        &self.batch.edges
    }

    /// Every edge up to this bound is listed.
    pub fn complete_until(&self) -> Edge {
        self.complete_until
    }

    /// How many listed edges come before `edge`.
    pub fn place(&self, edge: Edge) -> u32 {
        self.edges().partition_point(|&listed| listed < edge) as u32
    }

    #[inline(always)]
    pub fn of(&self, row: u32) -> &[Neighbour] {
        &self.lists[self.starts[row as usize]..self.starts[row as usize + 1]]
    }

    /// The neighbours whose edges come before the place `end`.
    #[inline(always)]
    pub fn before(&self, row: u32, end: u32) -> impl Iterator<Item = &Neighbour> {
        self.of(row)
            .iter()
            .take_while(move |neighbour| neighbour.place < end)
    }

    /// The edge that leads to a neighbour.
    #[inline(always)]
    pub fn edge(&self, neighbour: &Neighbour) -> Edge {
        self.edges()[neighbour.place as usize]
    }
}
