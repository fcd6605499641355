//! The barcode in dimension 0: when each component joins an older one.

use super::classes::Rank;
use super::edge::Edge;
use super::observer::Observer;
use super::sweep::Sweep;
use crate::space::Space;
use crate::{Control, Result};

/// A bar of dimension 0. It is born at 0.
#[derive(Debug, Clone, PartialEq)]
pub struct Component {
    /// Its lowest row. Of two components that merge, the one whose lowest row is higher dies.
    pub row: u32,
    /// The length of the edge that merges it; infinite if none does.
    pub death: f64,
    /// That edge's rows, ascending.
    pub death_edge: Option<[u32; 2]>,
}

struct Merges {
    /// By the row that dies.
    edges: Vec<Edge>,
    left: usize,
}

impl Observer for Merges {
    fn merged(&mut self, edge: Edge, row: u32) {
        self.edges[row as usize] = edge;
        self.left -= 1;
    }

    fn born(&mut self, _: Edge) -> Option<Rank> {
        None
    }

    fn is_satisfied(&self) -> bool {
        self.left <= 1
    }
}

/// The bars of dimension 0 up to and with `max_distance`, longest first and then by row.
/// Bars that have no length, or only that of rounding noise, are left out: those of a row's
/// copies, and of rows that differ from it in their last bits.
pub fn components(
    space: Space<'_>,
    max_distance: f64,
    control: &Control,
) -> Result<Vec<Component>> {
    let mut sweep = Sweep::new(space, u32::MAX, Edge::after(max_distance), control)?;
    let rows = space.distinct_rows();
    let mut merges = Merges {
        edges: vec![Edge::END; space.len()],
        left: rows.len(),
    };
    sweep.run_until(Edge::END, &mut merges)?;
    let mut bars: Vec<(u32, Edge)> = rows
        .into_iter()
        .map(|row| (row, merges.edges[row as usize]))
        .collect();
    bars.sort_by_key(|&(_, edge)| std::cmp::Reverse(edge.level()));
    let components = bars.into_iter().filter_map(|(row, edge)| {
        if edge == Edge::END {
            return Some(Component {
                row,
                death: f64::INFINITY,
                death_edge: None,
            });
        }
        let [a, b] = edge.rows();
        let death = space.distance(a, b);
        (death > space.noise(death, [a, b, a, b])).then_some(Component {
            row,
            death,
            death_edge: Some([a, b]),
        })
    });
    Ok(components.collect())
}
