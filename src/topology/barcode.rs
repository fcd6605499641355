//! The barcode in dimension 1.

use std::cmp::Reverse;

use rayon::prelude::*;

use super::boundary;
use super::classes::{Annotation, Classes, Rank};
use super::edge::{Edge, Level};
use super::observer::{Death, Observer};
use super::sweep::Sweep;
use crate::control::Reservation;
use crate::space::Space;
use crate::{Control, Result};

/// A bar of dimension 1.
#[derive(Debug, Clone, PartialEq)]
pub struct Hole {
    /// The length of the edge that closes a loop round it.
    pub birth: f64,
    /// The longest side of the triangle that fills it; infinite if none does.
    pub death: f64,
    /// The rows of that edge, ascending.
    pub birth_edge: [u32; 2],
    /// The rows of that triangle, ascending.
    pub death_triangle: Option<[u32; 3]>,
}

impl Hole {
    /// How long it lives.
    pub fn persistence(&self) -> f64 {
        self.death - self.birth
    }
}

/// The life of a class, however short. Its rank is its place in the order of births.
#[derive(Clone, Copy)]
pub(super) struct Bar {
    pub birth: Edge,
    pub death: Option<Death>,
}

impl Bar {
    /// What holes are sorted by. Lengths are rounded as in the filtration, so that equal holes tie.
    fn persistence(self) -> Level {
        let length = |edge: Edge| edge.level().length();
        self.death.map_or(Level::NEVER, |death| {
            Level::of(length(death.edge) - length(self.birth))
        })
    }
}

#[derive(Default)]
pub(super) struct Bars {
    /// By rank.
    pub all: Vec<Bar>,
    /// The minimum spanning forest, in order.
    pub forest: Vec<Edge>,
}

impl Observer for Bars {
    fn merged(&mut self, edge: Edge, _: u32) {
        self.forest.push(edge);
    }

    fn born(&mut self, birth: Edge) -> Option<Rank> {
        self.all.push(Bar { birth, death: None });
        Some(self.all.len() as Rank - 1)
    }

    fn died(&mut self, rank: Rank, death: Death, _: Annotation, _: &Classes) {
        self.all[rank as usize].death = Some(death);
    }

    fn memory(&self) -> usize {
        size_of_val(self.all.as_slice()) + size_of_val(self.forest.as_slice())
    }
}

/// The holes of a space.
pub struct Barcode<'a> {
    pub(super) space: Space<'a>,
    pub(super) bars: Bars,
    holes: Vec<Hole>,
    /// The rank of each hole's bar.
    pub(super) ranks: Vec<Rank>,
    _memory: Reservation,
}

impl<'a> Barcode<'a> {
    /// Finds the holes up to and with `max_distance`, which may be infinite.
    pub fn new(space: Space<'a>, max_distance: f64, control: &Control) -> Result<Self> {
        let mut bars = Bars::default();
        Sweep::new(space, u32::MAX, Edge::after(max_distance), control)?
            .run_until(Edge::END, &mut bars)?;
        let memory = control.reserve(bars.memory() + bars.all.len() * 2 * size_of::<Hole>())?;
        let found = bars.all.par_iter().enumerate().with_min_len(1024);
        let mut found: Vec<_> = found
            .filter_map(|(rank, bar)| Some((hole(space, bar)?, rank as Rank)))
            .collect();
        found.par_sort_by_cached_key(|&(_, rank)| Reverse(bars.all[rank as usize].persistence()));
        let (holes, ranks) = found.into_iter().unzip();
        Ok(Self {
            space,
            bars,
            holes,
            ranks,
            _memory: memory,
        })
    }

    /// The holes, most persistent first and then by birth. Bars that have no length, or only
    /// that of rounding noise, are not holes.
    pub fn holes(&self) -> &[Hole] {
        &self.holes
    }

    /// How many of the first holes have a persistence above `least`. Holes that tie in the order
    /// count together: all of them if each is above it, and otherwise none.
    pub fn count_above(&self, least: f64) -> usize {
        let key = |&rank: &Rank| self.bars.all[rank as usize].persistence();
        let is_above = |hole: &&Hole| hole.persistence() > least;
        let above = self.holes.iter().take_while(is_above).count();
        self.ranks.get(above).map_or(above, |cut| {
            self.ranks.partition_point(|rank| key(rank) > key(cut))
        })
    }

    /// For each of the first `count` holes, a cycle whose longest edge is its birth edge, that
    /// bounds nothing before its death and bounds at its death. A cycle is one or more loops,
    /// each a list of rows in walking order; the first starts along the birth edge.
    pub fn boundaries(&self, count: usize, control: &Control) -> Result<Vec<Vec<Vec<u32>>>> {
        boundary::boundaries(
            self.space,
            &self.bars,
            &self.ranks[..count.min(self.ranks.len())],
            control,
        )
    }
}

fn hole(space: Space<'_>, bar: &Bar) -> Option<Hole> {
    let [a, b] = bar.birth.rows();
    let mut hole = Hole {
        birth: space.distance(a, b),
        death: f64::INFINITY,
        birth_edge: [a, b],
        death_triangle: None,
    };
    if let Some(death) = bar.death {
        let [u, v] = death.edge.rows();
        hole.death = space.distance(u, v);
        if hole.persistence() <= space.noise(hole.death, [a, b, u, v]) {
            return None;
        }
        hole.death_triangle = Some(death.triangle());
    }
    Some(hole)
}
