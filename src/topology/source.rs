//! Where a sweep's edges come from: a cloud of points, or a graph.

use rand::Rng;
use rayon::prelude::*;

use super::cloud::Cloud;
use super::edge::Edge;
use super::windows::{Part, Window};
use crate::space::lattice::Lattice;
use crate::space::{Graph, Space};
use crate::{Control, Result};

pub(super) enum Source<'a> {
    Cloud(Box<Cloud<'a>>),
    Graph(&'a Graph),
}

impl<'a> Source<'a> {
    /// The distinct `rows` of `space`. Those from `first_added` on are not of the base.
    pub fn new(space: Space<'a>, rows: Vec<u32>, first_added: u32) -> Self {
        match space {
            Space::Points(points) => Self::Cloud(Box::new(Cloud::new(points, rows, first_added))),
            Space::Graph(graph) => Self::Graph(graph),
        }
    }

    /// The bytes that the source of `space` takes.
    pub fn memory(space: Space<'_>) -> usize {
        match space {
            Space::Points(points) => Lattice::memory(points),
            Space::Graph(_) => 0,
        }
    }

    pub fn cloud(&self) -> Option<&Cloud<'a>> {
        match self {
            Self::Cloud(cloud) => Some(cloud),
            Self::Graph(_) => None,
        }
    }

    /// The row in each slot.
    pub fn rows(&self) -> Vec<u32> {
        match self {
            Self::Cloud(cloud) => cloud.lattice.rows.clone(),
            Self::Graph(graph) => (0..graph.len() as u32).collect(),
        }
    }

    /// How many edges there are.
    pub fn edge_count(&self) -> usize {
        match self {
            Self::Cloud(cloud) => cloud.pairs(),
            Self::Graph(graph) => graph.pairs().len(),
        }
    }

    /// An edge, drawn at random. There must be one.
    pub fn draw(&self, random: &mut impl Rng) -> Edge {
        match self {
            Self::Cloud(cloud) => {
                let len = cloud.len() as u32;
                let u = random.random_range(0..len);
                cloud.edge(u, (u + random.random_range(1..len)) % len)
            }
            Self::Graph(graph) => edge(&graph.pairs()[random.random_range(0..graph.pairs().len())]),
        }
    }

    /// Every edge in `window`.
    pub fn parts(&self, window: Window, control: &Control) -> Result<Vec<Part>> {
        control.count_pass();
        match self {
            Self::Cloud(cloud) => cloud.parts(window, control),
            Self::Graph(graph) => {
                // Most pairs are ruled out by their distance alone, with room for its rounding.
                let from = window.after.level().length() * (1.0 - 1e-9) - f64::MIN_POSITIVE;
                let to = window.until.level().length() * (1.0 + 1e-9) + f64::MIN_POSITIVE;
                let part = |pairs: &[(u32, u32, f64)]| {
                    let (mut places, mut count) = (vec![0; pairs.len()], 0);
                    for (place, &(_, _, length)) in (0u32..).zip(pairs) {
                        places[count] = place;
                        count += usize::from((from <= length) & (length <= to));
                    }
                    let edges = places[..count]
                        .iter()
                        .map(|&place| edge(&pairs[place as usize]));
                    Part::new(
                        edges.filter(|&edge| window.contains(edge)).collect(),
                        control,
                    )
                };
                graph.pairs().par_chunks(1 << 14).map(part).collect()
            }
        }
    }
}

#[inline(always)]
fn edge(&(a, b, length): &(u32, u32, f64)) -> Edge {
    Edge::of_base(length, a, b)
}
