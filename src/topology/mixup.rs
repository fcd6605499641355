//! Mixup barcodes (Wagner, Arustamyan, Wheeler and Bubenik): how much earlier the holes of a
//! base die when rows are added.
//!
//! This is the sweep of base and added rows together. As each birth edge of the base goes by, its
//! cycle in the base's spanning tree gets a class of its own, a *label*, equated with the cycle's
//! annotation. Labels rank by age below all other classes, so one dies only when a combination of
//! the base's cycles is filled: that is the death of its bar in the image of the base's homology.

use rayon::prelude::*;

use super::barcode::{Barcode, Hole};
use super::classes::{Annotation, Classes, Rank};
use super::cocycles::{Cocycles, Death, Observer};
use super::edge::Edge;
use super::solo::{self, SoloMixup};
use super::sweep::Sweep;
use crate::space::{Points, Space};
use crate::{Control, Result};

/// What some added rows do to one hole.
#[derive(Debug, Clone, PartialEq)]
pub struct Mixup {
    /// When the hole dies with the rows added: from its birth to its death.
    pub mixup_death: f64,
    /// The share of its life that they take, from 0 to 1.
    pub mixup: f64,
    /// The base rows of the triangle that fills it early, ascending; empty where `mixup` is 0.
    pub base_rows: Vec<u32>,
    /// The added rows of that triangle, ascending. Empty too if the hole inherits the death of
    /// another in the base.
    pub added_rows: Vec<u32>,
}

/// A base, prepared once for any number of additions.
pub struct Landscape<'a> {
    pub(super) base: &'a Points,
    barcode: Barcode<'a>,
    followed: usize,
    /// For each bar's rank, its place among the followed holes.
    pub(super) places: Vec<Option<u32>>,
    /// The last death among the followed holes.
    pub(super) limit: Edge,
    /// For each row, its parent in the spanning tree and its depth.
    tree: Vec<(u32, u32)>,
}

impl<'a> Landscape<'a> {
    /// Finds the holes of `base`, and follows those longer than `min_persistence`.
    pub fn new(base: &'a Points, min_persistence: f64, control: &Control) -> Result<Self> {
        let barcode = Barcode::new(Space::Points(base), f64::INFINITY, control)?;
        let followed = barcode
            .holes()
            .partition_point(|hole| hole.persistence() > min_persistence);
        let (mut places, mut limit) = (Vec::new(), Edge::START);
        for (place, &rank) in (0..).zip(&barcode.ranks[..followed]) {
            places.resize(places.len().max(rank as usize + 1), None);
            places[rank as usize] = Some(place);
            let death = barcode.bars.all[rank as usize].death;
            limit = limit.max(death.expect("every hole among points dies").edge);
        }
        let tree = rooted(base.len(), &barcode.bars.forest);
        Ok(Self {
            base,
            barcode,
            followed,
            places,
            limit,
            tree,
        })
    }

    /// The base's barcode, with all its holes.
    pub fn barcode(&self) -> &Barcode<'a> {
        &self.barcode
    }

    /// The followed holes: the first of the barcode's.
    pub fn holes(&self) -> &[Hole] {
        &self.barcode.holes()[..self.followed]
    }

    /// What the `rows` (ascending) of `added` do to each followed hole.
    ///
    /// # Panics
    ///
    /// If `added` has another metric than the base.
    pub fn mixup(&self, added: &Points, rows: &[u32], control: &Control) -> Result<Vec<Mixup>> {
        self.base.check_comparable(added)?;
        if rows.is_empty() || self.followed == 0 {
            return Ok(self.holes().iter().map(untouched).collect());
        }
        let union = self.base.joined(added, rows, control)?;
        let first_added = self.base.len() as u32;
        let mut sweep = Sweep::new(Space::Points(&union), first_added, self.limit, control)?;
        let mut labels = Labels {
            union: &union,
            first_added,
            places: &self.places,
            ends: vec![None; self.followed],
            open: self.followed,
        };
        for (rank, bar) in (0..).zip(&self.barcode.bars.all[..self.places.len()]) {
            sweep.run_until(bar.birth, &mut labels)?;
            if !self.label(rank, bar.birth, &mut sweep.cocycles) {
                labels.end(rank, bar.birth, None);
            }
        }
        sweep.run_until(self.limit, &mut labels)?;
        drop(sweep);
        let ends = labels.ends.par_iter().zip(self.holes()).with_min_len(256);
        let mixups = ends.map(|(end, hole)| {
            let (edge, apex) = end.expect("a hole dies no later than in the base");
            let [u, v] = edge.rows();
            let Some((mixup_death, mixup)) = shortened(&union, hole, union.distance(u, v)) else {
                return untouched(hole);
            };
            let mut triangle = [u, v, apex.unwrap_or_else(|| labels.nearest_added(edge))];
            triangle.sort_unstable();
            let (of_base, of_added) =
                triangle.split_at(triangle.partition_point(|&row| row < first_added));
            let added_rows = of_added
                .iter()
                .map(|row| rows[(row - first_added) as usize])
                .collect();
            Mixup {
                mixup_death,
                mixup,
                base_rows: of_base.to_vec(),
                added_rows,
            }
        });
        Ok(mixups.collect())
    }

    /// Every row of `added` that shortens a followed hole on its own, by hole and then by row.
    ///
    /// # Panics
    ///
    /// If `added` has another metric than the base.
    pub fn solo_mixups(&self, added: &Points, control: &Control) -> Result<Vec<SoloMixup>> {
        self.base.check_comparable(added)?;
        solo::solo_mixups(self, added, control)
    }

    /// Labels the cycle that `birth` closes, and returns whether the label outlives its birth.
    fn label(&self, rank: Rank, birth: Edge, cocycles: &mut Cocycles) -> bool {
        if cocycles.classes.live() == 0 {
            return false;
        }
        let [mut a, mut b] = birth.rows();
        let mut cycle = cocycles.annotation(a, b);
        while a != b {
            if self.tree[a as usize].1 < self.tree[b as usize].1 {
                std::mem::swap(&mut a, &mut b);
            }
            let parent = self.tree[a as usize].0;
            let step = cocycles.annotation(a, parent);
            if step != Annotation::ZERO {
                cycle = cocycles.classes.add(cycle, step);
            }
            a = parent;
        }
        let label = cocycles.classes.create(rank);
        let relation = cocycles.classes.add(label, cycle);
        cocycles.classes.kill(relation) != Some(rank)
    }
}

fn untouched(hole: &Hole) -> Mixup {
    Mixup {
        mixup_death: hole.death,
        mixup: 0.0,
        base_rows: Vec::new(),
        added_rows: Vec::new(),
    }
}

/// The mixup death and mixup of a hole that dies at `length`, unless that is its own death.
/// A difference that is only rounding noise is none.
pub(super) fn shortened(points: &Points, hole: &Hole, length: f64) -> Option<(f64, f64)> {
    let [a, b] = hole.birth_edge;
    let noise = Space::Points(points).noise(hole.death, [a, b, a, b]);
    if length - hole.birth <= noise.min(hole.persistence() / 2.0) {
        return Some((hole.birth, 1.0));
    }
    (hole.death - length > noise).then(|| (length, (hole.death - length) / hole.persistence()))
}

/// Each row's parent and depth in the spanning tree, from row 0.
fn rooted(len: usize, forest: &[Edge]) -> Vec<(u32, u32)> {
    let mut neighbours = vec![Vec::new(); len];
    for [a, b] in forest.iter().map(|edge| edge.rows()) {
        neighbours[a as usize].push(b);
        neighbours[b as usize].push(a);
    }
    let mut tree = vec![(0, 0); len];
    let mut stack: Vec<u32> = (0..len.min(1) as u32).collect();
    while let Some(row) = stack.pop() {
        let (parent, depth) = tree[row as usize];
        for &child in neighbours[row as usize]
            .iter()
            .filter(|&&child| depth == 0 || child != parent)
        {
            tree[child as usize] = (row, depth + 1);
            stack.push(child);
        }
    }
    tree
}

/// Records how the labels of the followed holes die.
struct Labels<'a> {
    union: &'a Points,
    first_added: u32,
    places: &'a [Option<u32>],
    /// For each followed hole, the edge at which it dies and, unless that is its birth edge, the
    /// third row of the triangle.
    ends: Vec<Option<(Edge, Option<u32>)>>,
    open: usize,
}

impl Labels<'_> {
    fn end(&mut self, rank: Rank, edge: Edge, apex: Option<u32>) {
        if let Some(&Some(place)) = self.places.get(rank as usize) {
            self.ends[place as usize] = Some((edge, apex));
            self.open -= 1;
        }
    }

    fn reach(&self, edge: Edge, apex: u32) -> Edge {
        let [u, v] = edge.rows();
        let length = self
            .union
            .distance(u, apex)
            .max(self.union.distance(v, apex));
        Edge::new(length, 0, apex, self.first_added)
    }

    /// The added row nearest to both ends of `edge`. Taking the first in the lune instead would
    /// favour low ids.
    fn nearest_added(&self, edge: Edge) -> u32 {
        let added = self.first_added..self.union.len() as u32;
        added
            .min_by_key(|&row| self.reach(edge, row))
            .expect("rows were added")
    }
}

impl Observer for Labels<'_> {
    fn born(&mut self, _: Edge) -> Option<Rank> {
        Some(Rank::MAX)
    }

    fn died(&mut self, rank: Rank, death: Death, _: Annotation, _: &Classes) {
        self.end(rank, death.edge, Some(death.apex));
    }

    /// The base's own triangles come first, so that added rows are blamed only for what they do;
    /// then the smallest, so that ids do not decide who fills a hole.
    fn order(&self, edge: Edge, apex: u32) -> impl Ord + Copy {
        (apex >= self.first_added, self.reach(edge, apex))
    }

    fn is_satisfied(&self) -> bool {
        self.open == 0
    }
}
