//! Mixup barcodes (Wagner, Arustamyan, Wheeler and Bubenik): how much earlier the holes of a
//! base die when rows are added.
//!
//! Many rows are swept together with the base ([`labels`]); a few are reduced against a record of
//! the base's own sweep ([`Cones`]).

use rayon::prelude::*;

use super::barcode::{Barcode, Hole};
use super::classes::Rank;
use super::cones::Cones;
use super::edge::Edge;
use super::labels::{self, Tree};
use crate::space::{Points, Space};
use crate::{Control, Result};

/// The most added rows that are treated as cones.
const FEW_ROWS: usize = 48;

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

/// An added row that shortens a hole on its own.
#[derive(Debug, Clone, PartialEq)]
pub struct SoloMixup {
    /// The hole's place among the followed ones.
    pub hole: u32,
    /// The added row.
    pub added_row: u32,
    /// The mixup that it causes alone; above 0.
    pub mixup: f64,
}

/// A base, prepared once for any number of additions.
pub struct Landscape<'a> {
    base: &'a Points,
    barcode: Barcode<'a>,
    followed: usize,
    /// For each bar's rank, its place among the followed holes.
    places: Vec<Option<u32>>,
    /// The last death among the followed holes.
    limit: Edge,
    tree: Tree,
    cones: Option<Cones>,
}

impl<'a> Landscape<'a> {
    /// Finds the holes of `base`, and follows those longer than `min_persistence`.
    pub fn new(base: &'a Points, min_persistence: f64, control: &Control) -> Result<Self> {
        let barcode = Barcode::new(Space::Points(base), f64::INFINITY, control)?;
        let followed = barcode.count_above(min_persistence);
        let (mut places, mut limit) = (Vec::new(), Edge::START);
        for (place, &rank) in (0..).zip(&barcode.ranks[..followed]) {
            places.resize(places.len().max(rank as usize + 1), None);
            places[rank as usize] = Some(place);
            let death = barcode.bars.all[rank as usize].death;
            limit = limit.max(death.expect("every hole among points dies").edge);
        }
        let tree = Tree::new(base.len(), &barcode.bars.forest);
        Ok(Self {
            base,
            barcode,
            followed,
            places,
            limit,
            tree,
            cones: None,
        })
    }

    /// Prepares for additions of as few as `rows` rows, which are then much quicker. It changes
    /// no death, but may change which of several triangles that enter together is named.
    pub fn prepare_for(&mut self, rows: usize, control: &Control) -> Result<()> {
        if rows <= FEW_ROWS && self.followed > 0 && self.cones.is_none() {
            self.cones = Some(Cones::new(self.base, self.limit, control)?);
        }
        Ok(())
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
        let ends = match self.cones.as_ref().filter(|_| rows.len() <= FEW_ROWS) {
            Some(cones) => {
                let mut ends = vec![None; self.followed];
                for (rank, triangle) in cones.early_deaths(self.base, added, rows, control)? {
                    if let Some(place) = self.place(rank) {
                        ends[place as usize] = Some(triangle);
                    }
                }
                ends
            }
            None => {
                let union = self.base.joined(added, rows, control)?;
                labels::ends(
                    &union,
                    &self.tree,
                    &self.barcode.bars,
                    &self.places,
                    self.limit,
                    control,
                )?
            }
        };
        let union = Union {
            base: self.base,
            added,
            rows,
        };
        let mixups = ends.into_iter().zip(self.holes());
        Ok(mixups
            .map(|(end, hole)| {
                end.and_then(|triangle| union.mixup(hole, triangle))
                    .unwrap_or_else(|| untouched(hole))
            })
            .collect())
    }

    /// Every row of `added` that shortens a followed hole on its own, by hole and then by row.
    ///
    /// # Panics
    ///
    /// If `added` has another metric than the base.
    pub fn solo_mixups(&self, added: &Points, control: &Control) -> Result<Vec<SoloMixup>> {
        self.base.check_comparable(added)?;
        if added.is_empty() || self.followed == 0 {
            return Ok(Vec::new());
        }
        let own;
        let cones = match &self.cones {
            Some(cones) => cones,
            None => {
                own = Cones::new(self.base, self.limit, control)?;
                &own
            }
        };
        let stage = control.stage(added.len());
        let found = (0..added.len() as u32).into_par_iter().map(|added_row| {
            stage.advance(1);
            let union = Union {
                base: self.base,
                added,
                rows: &[added_row],
            };
            let deaths = cones
                .early_deaths(self.base, added, union.rows, control)?
                .into_iter();
            let found = deaths.filter_map(|(rank, triangle)| {
                let hole = self.place(rank)?;
                let (_, mixup) = union.shortened(&self.holes()[hole as usize], triangle)?;
                Some(SoloMixup {
                    hole,
                    added_row,
                    mixup,
                })
            });
            let found: Vec<SoloMixup> = found.collect();
            Ok((control.reserve(2 * size_of_val(found.as_slice()))?, found))
        });
        let found = found.collect::<Result<Vec<_>>>()?;
        let mut found: Vec<_> = found.into_iter().flat_map(|(_, found)| found).collect();
        found.par_sort_by_key(|solo| solo.hole);
        Ok(found)
    }

    fn place(&self, rank: Rank) -> Option<u32> {
        *self.places.get(rank as usize)?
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

/// The base's rows, followed by the `rows` of `added`.
struct Union<'a> {
    base: &'a Points,
    added: &'a Points,
    rows: &'a [u32],
}

impl Union<'_> {
    fn vector(&self, row: u32) -> &[f64] {
        match (row as usize).checked_sub(self.base.len()) {
            Some(index) => self.added.row(self.rows[index]),
            None => self.base.row(row),
        }
    }

    fn distance(&self, a: u32, b: u32) -> f64 {
        self.base.metric().distance(self.vector(a), self.vector(b))
    }

    fn mixup(&self, hole: &Hole, mut triangle: [u32; 3]) -> Option<Mixup> {
        let (mixup_death, mixup) = self.shortened(hole, triangle)?;
        triangle.sort_unstable();
        let first_added = self.base.len() as u32;
        let (of_base, of_added) =
            triangle.split_at(triangle.partition_point(|&row| row < first_added));
        let added_rows = of_added
            .iter()
            .map(|row| self.rows[(row - first_added) as usize])
            .collect();
        Some(Mixup {
            mixup_death,
            mixup,
            base_rows: of_base.to_vec(),
            added_rows,
        })
    }

    /// The mixup death and mixup of a hole that `triangle` fills, unless it fills it no earlier
    /// than the base does. A difference that is only rounding noise is none.
    fn shortened(&self, hole: &Hole, [a, b, c]: [u32; 3]) -> Option<(f64, f64)> {
        let death = self
            .distance(a, b)
            .max(self.distance(a, c))
            .max(self.distance(b, c));
        let [u, v] = hole.birth_edge;
        let noise = Space::Points(self.base).noise(hole.death, [u, v, u, v]);
        if death - hole.birth <= noise.min(hole.persistence() / 2.0) {
            return Some((hole.birth, 1.0));
        }
        (hole.death - death > noise).then(|| (death, (hole.death - death) / hole.persistence()))
    }
}
