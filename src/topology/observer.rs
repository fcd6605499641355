//! What a sweep tells of its births and deaths.

use super::classes::{Annotation, Classes, Rank};
use super::edge::{Edge, Level};

/// The triangle that kills a class: `edge` and `apex`. The edge was already homologous to the
/// path through `via`, so the four rows span a cycle of the class.
#[derive(Debug, Clone, Copy)]
pub(super) struct Death {
    pub edge: Edge,
    pub apex: u32,
    pub via: u32,
}

impl Death {
    /// The triangle's rows, ascending.
    pub fn triangle(self) -> [u32; 3] {
        let [u, v] = self.edge.rows();
        let mut rows = [u, v, self.apex];
        rows.sort_unstable();
        rows
    }
}

/// What a sweep reports to. Vertices are given as rows.
pub(super) trait Observer {
    /// Two components merge; `row` is the higher of their lowest rows.
    fn merged(&mut self, _edge: Edge, _row: u32) {}
    /// A class is born. Returns its rank, or `None` to ignore it.
    fn born(&mut self, edge: Edge) -> Option<Rank>;
    /// Whether the death of a class must be reported; another may be too.
    fn follows(&self, _rank: Rank) -> bool {
        true
    }
    /// The class of rank `rank` dies, as `relation` becomes zero.
    fn died(&mut self, _rank: Rank, _death: Death, _relation: Annotation, _classes: &Classes) {}
    /// An edge gets an annotation other than zero.
    fn annotated(&mut self, _edge: Edge, _annotation: Annotation, _classes: &Classes) {}
    /// Orders the triangles that enter with `edge`, by their third row.
    fn order(&self, _edge: Edge, apex: u32) -> (bool, Level, u32) {
        (false, Level::ZERO, apex)
    }
    /// The bytes that it has gathered, for the sweep to reserve.
    fn memory(&self) -> usize {
        0
    }
    /// Whether the sweep may end.
    fn is_satisfied(&self) -> bool {
        false
    }
}
