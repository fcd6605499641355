//! Mixup by one sweep of base and added rows together.
//!
//! As each birth edge of the base goes by, its cycle in the base's spanning tree gets a class of
//! its own, a *label*, equated with the cycle's annotation. Labels rank by age below all other
//! classes, so one dies only when a combination of the base's cycles is filled: that is the death
//! of its bar in the image of the base's homology.

use super::barcode::Bars;
use super::classes::{Annotation, Classes, Rank};
use super::cocycles::Cocycles;
use super::edge::{Edge, Level};
use super::observer::{Death, Observer};
use super::sweep::Sweep;
use crate::space::{Points, Space};
use crate::{Control, Result};

/// The base's spanning tree: for each row, its parent and its depth below row 0.
pub(super) struct Tree(Vec<(u32, u32)>);

impl Tree {
    pub fn new(len: usize, edges: &[Edge]) -> Self {
        let mut neighbours = vec![Vec::new(); len];
        for [a, b] in edges.iter().map(|edge| edge.rows()) {
            neighbours[a as usize].push(b);
            neighbours[b as usize].push(a);
        }
        let mut tree = vec![(0, 0); len];
        let mut stack: Vec<u32> = (0..len.min(1) as u32).collect();
        while let Some(row) = stack.pop() {
            let (parent, depth) = tree[row as usize];
            for &child in neighbours[row as usize]
                .iter()
                .filter(|&&child| child != parent)
            {
                tree[child as usize] = (row, depth + 1);
                stack.push(child);
            }
        }
        Self(tree)
    }

    /// The annotation of the cycle that `edge` closes.
    fn cycle(&self, edge: Edge, cocycles: &mut Cocycles) -> Annotation {
        let [mut a, mut b] = edge.rows();
        let mut cycle = cocycles.annotation(a, b);
        while a != b {
            if self.0[a as usize].1 < self.0[b as usize].1 {
                std::mem::swap(&mut a, &mut b);
            }
            let parent = self.0[a as usize].0;
            let step = cocycles.annotation(a, parent);
            if step != Annotation::ZERO {
                cycle = cocycles.classes.add(cycle, step);
            }
            a = parent;
        }
        cycle
    }
}

/// The triangle that kills each followed bar in `union`, whose first rows are those of `tree`. `places` gives
/// each rank's place among the followed bars, and `limit` is the last of their deaths.
pub(super) fn ends(
    union: &Points,
    tree: &Tree,
    bars: &Bars,
    places: &[Option<u32>],
    limit: Edge,
    control: &Control,
) -> Result<Vec<Option<[u32; 3]>>> {
    let (first_added, open) = (tree.0.len() as u32, places.iter().flatten().count());
    let mut sweep = Sweep::new(Space::Points(union), first_added, limit, control)?;
    let mut labels = Labels {
        union,
        first_added,
        places,
        ends: vec![None; open],
        open,
    };
    for (rank, bar) in (0..).zip(&bars.all[..places.len()]) {
        sweep.run_until(bar.birth, &mut labels)?;
        let cocycles = sweep.cocycles();
        let cycle = match cocycles.classes.live() {
            0 => Annotation::ZERO,
            _ => tree.cycle(bar.birth, cocycles),
        };
        let label = cocycles.classes.create(rank);
        let relation = cocycles.classes.add(label, cycle);
        if cocycles.classes.kill(relation) == Some(rank) && labels.follows(rank) {
            // The bar is filled as it is born, by an added row in the lune of its birth edge.
            let apex = sweep
                .lune(bar.birth)?
                .into_iter()
                .min_by_key(|&apex| labels.order(bar.birth, apex));
            let [u, v] = bar.birth.rows();
            labels.end(
                rank,
                [u, v, apex.expect("an edge that starts no class has a lune")],
            );
        }
    }
    sweep.run_until(limit, &mut labels)?;
    Ok(labels.ends)
}

struct Labels<'a> {
    union: &'a Points,
    first_added: u32,
    places: &'a [Option<u32>],
    ends: Vec<Option<[u32; 3]>>,
    /// How many followed bars have not ended.
    open: usize,
}

impl Labels<'_> {
    fn end(&mut self, rank: Rank, triangle: [u32; 3]) {
        if let Some(&Some(place)) = self.places.get(rank as usize) {
            self.ends[place as usize] = Some(triangle);
            self.open -= 1;
        }
    }
}

impl Observer for Labels<'_> {
    fn born(&mut self, _: Edge) -> Option<Rank> {
        Some(Rank::MAX)
    }

    fn follows(&self, rank: Rank) -> bool {
        self.places.get(rank as usize).is_some_and(Option::is_some)
    }

    fn died(&mut self, rank: Rank, death: Death, _: Annotation, _: &Classes) {
        self.end(rank, death.triangle());
    }

    /// The base's own triangles come first, so that added rows are blamed only for what they do;
    /// then the smallest, so that ids do not decide who fills a hole.
    fn order(&self, edge: Edge, apex: u32) -> (bool, Level, u32) {
        let [from_u, from_v] = edge.rows().map(|end| self.union.distance(end, apex));
        (
            apex >= self.first_added,
            Level::of(from_u.max(from_v)),
            apex,
        )
    }

    fn is_satisfied(&self) -> bool {
        self.open == 0
    }
}
