//! The mixup that a few added rows cause, without a sweep.
//!
//! An added row is a cone over its *link*: the base rows within reach, with the base's edges
//! among them. Each triangle of the cone equates two of its spokes, up to the annotation of a
//! base edge, so a union-find over the spokes yields the cycles that the row fills. Triangles with
//! two or three added rows relate spokes of different cones. All these relations are reduced
//! against the base's own from its [`History`], and whichever comes earlier takes the class.

use std::collections::{BTreeMap, HashSet};

use super::classes::Rank;
use super::edge::{Edge, Level};
use super::history::{History, Moment, Relation, Terms};
use super::neighbours::Neighbours;
use super::windows;
use crate::bits::symmetric_difference;
use crate::control::{Reservation, Tally};
use crate::space::{Points, Space};
use crate::{Control, Result};

/// Up to this many edges of the base are listed even where a sweep's first window has fewer.
const LISTED_EDGES: usize = if cfg!(test) { 64 } else { 1 << 20 };

/// A triangle at an added row: the spokes among its sides, and the annotation of the rest.
struct Triangle<'a> {
    moment: Moment,
    spokes: [u32; 2],
    third: Side<'a>,
}

enum Side<'a> {
    Spoke(u32),
    Base(&'a [Rank]),
}

/// One added row's view of the base.
struct Cone {
    /// Its number among the rows of base and addition.
    apex: u32,
    /// The number of its spoke to row 0.
    first_spoke: u32,
    /// When each base row enters the link.
    entries: Vec<Level>,
    /// The rows that enter before the horizon, in order.
    link: Vec<u32>,
    /// When each row is joined to the first of the link by edges without an annotation.
    joined: Vec<Level>,
}

impl Cone {
    /// The triangle over a base edge.
    fn over<'a>(&self, level: Level, [a, b]: [u32; 2], terms: &'a [Rank]) -> Triangle<'a> {
        let reach = self.entries[a as usize].max(self.entries[b as usize]);
        Triangle {
            moment: Moment {
                level: level.max(reach),
                reach,
                triangle: [a, b, self.apex],
            },
            spokes: [self.first_spoke + a, self.first_spoke + b],
            third: Side::Base(terms),
        }
    }
}

pub(super) struct Cones {
    history: History,
    /// Copies of a base row are in no link.
    distinct_rows: Vec<u32>,
    neighbours: Neighbours,
    /// For each listed edge, the level from which its annotation is zero.
    expiries: Vec<Level>,
    _memory: Reservation,
}

impl Cones {
    /// Prepares `base` for the deaths up to `limit`.
    pub fn new(base: &Points, limit: Edge, control: &Control) -> Result<Self> {
        let history = History::new(base, limit, control)?;
        let size = |len| windows::first_size(len, base.dims()).max(LISTED_EDGES);
        let neighbours =
            Neighbours::new(Space::Points(base), size, limit, [].into_iter(), control)?;
        let memory = control.reserve(neighbours.edges().len() * size_of::<Level>())?;
        let mut expiries = vec![Level::ZERO; neighbours.edges().len()];
        for annotated in history.annotated.iter().flatten() {
            if let Some(expiry) = expiries.get_mut(neighbours.place(annotated.edge) as usize) {
                *expiry = annotated.expiry;
            }
        }
        Ok(Self {
            history,
            distinct_rows: base.distinct_rows(),
            neighbours,
            expiries,
            _memory: memory,
        })
    }

    /// The base's classes that die early with the `rows` of `added`, each with the triangle that
    /// kills it. In a triangle the added rows are numbered on from the base's.
    pub fn early_deaths(
        &self,
        base: &Points,
        added: &Points,
        rows: &[u32],
        control: &Control,
    ) -> Result<Vec<(Rank, [u32; 3])>> {
        let len = base.len() as u32;
        let spokes = rows.len() * (base.len() + rows.len());
        let per_spoke = 2 * size_of::<Level>() + size_of::<u32>() + size_of::<Spoke>();
        let tally = &mut Tally::new(spokes * per_spoke, control)?;
        let cone = |(index, &row): (u32, &u32)| {
            let mut entries = vec![Level::NEVER; base.len()];
            for &other in &self.distinct_rows {
                entries[other as usize] =
                    Level::of(base.metric().distance(base.row(other), added.row(row)));
            }
            Cone {
                apex: len + index,
                first_spoke: index * len,
                entries,
                link: Vec::new(),
                joined: Vec::new(),
            }
        };
        let mut cones: Vec<Cone> = (0..).zip(rows).map(cone).collect();
        // A cycle that is filled early has an annotated edge in some link, so nothing can happen
        // after the last of those expires.
        let (mut triangles, mut horizon) = (Vec::new(), Level::ZERO);
        for cone in &cones {
            control.check()?;
            for (list, &entry) in self.history.annotated.iter().zip(&cone.entries) {
                for annotated in list.iter().take_while(|annotated| annotated.expiry > entry) {
                    let triangle = cone.over(
                        annotated.edge.level(),
                        annotated.edge.rows(),
                        &annotated.terms,
                    );
                    if triangle.moment.level < annotated.expiry {
                        tally.push(&mut triangles, triangle)?;
                        horizon = horizon.max(annotated.expiry);
                    }
                }
            }
        }
        for cone in &mut cones {
            self.span_link(base, cone, horizon, &mut triangles, tally, control)?;
        }
        let gap = |i: usize, j: usize| Level::of(added.distance(rows[i], rows[j]));
        between_cones(&cones, gap, horizon, &mut triangles, tally, control)?;
        triangles.sort_unstable_by_key(|triangle| triangle.moment);
        let mut taken = BTreeMap::new();
        let classes = self.history.relations.len() as Rank;
        for relation in relations(&triangles, spokes, classes, tally, control)? {
            control.check()?;
            self.reduce(relation, horizon, &mut taken, tally)?;
        }
        Ok(taken
            .range(..classes)
            .map(|(&rank, relation)| (rank, relation.moment.triangle))
            .collect())
    }

    /// Adds the triangles over enough of the link's edges without an annotation to join what they
    /// all join, at every level below `horizon`.
    ///
    /// Rows are taken as they enter. Each looks for its earliest way to the first, and keeps only
    /// the edges that come before that: a later one closes a cycle without an annotation.
    fn span_link(
        &self,
        base: &Points,
        cone: &mut Cone,
        horizon: Level,
        triangles: &mut Vec<Triangle<'_>>,
        tally: &mut Tally,
        control: &Control,
    ) -> Result<()> {
        let mut link: Vec<u32> = (0..)
            .zip(&cone.entries)
            .filter_map(|(row, &entry)| (entry < horizon).then_some(row))
            .collect();
        link.sort_unstable_by_key(|&row| (cone.entries[row as usize], row));
        let mut joined = vec![horizon; cone.entries.len()];
        for &row in &link {
            control.check()?;
            let found = triangles.len();
            let entry = cone.entries[row as usize];
            let mut best = if row == link[0] { entry } else { horizon };
            let mut offer =
                |best: &mut Level, length: Level, other: u32, is_plain: &dyn Fn(Level) -> bool| {
                    let level = length.max(entry).max(cone.entries[other as usize]);
                    if level < *best && is_plain(level) {
                        triangles.push(cone.over(length, [row.min(other), row.max(other)], &[]));
                        *best = level.max(joined[other as usize]).min(*best);
                    }
                };
            for neighbour in self.neighbours.of(row) {
                let length = self.neighbours.edge(neighbour).level();
                if length.max(entry) >= best {
                    break;
                }
                offer(&mut best, length, neighbour.row, &|level| {
                    self.expiries[neighbour.place as usize] <= level
                });
            }
            // The edges beyond the lists are measured as needed.
            let unlisted = self.neighbours.complete_until().level().max(entry);
            for &other in link.iter().filter(|&&other| other != row) {
                if unlisted.max(cone.entries[other as usize]) >= best {
                    break;
                }
                let length = Level::of(base.distance(row, other));
                offer(&mut best, length, other, &|level| {
                    !self.history.is_annotated(row, other, level)
                });
            }
            joined[row as usize] = best;
            tally.add(size_of_val(&triangles[found..]))?;
        }
        (cone.link, cone.joined) = (link, joined);
        Ok(())
    }

    /// Reduces `relation` to nothing. Of two that kill one class the earlier takes it, and their
    /// sum holds from the later one's moment on.
    fn reduce(
        &self,
        mut relation: Relation,
        horizon: Level,
        taken: &mut BTreeMap<Rank, Relation>,
        tally: &mut Tally,
    ) -> Result<()> {
        while let Some(&last) = relation
            .terms
            .last()
            .filter(|_| relation.moment.level < horizon)
        {
            let Some(holder) = taken
                .get(&last)
                .or(self.history.relations.get(last as usize))
            else {
                return take(taken, last, relation, tally);
            };
            let sum = Relation {
                terms: symmetric_difference(&relation.terms, &holder.terms),
                moment: relation.moment.max(holder.moment),
            };
            if relation.moment < holder.moment {
                take(taken, last, relation, tally)?;
            }
            relation = sum;
        }
        Ok(())
    }
}

/// Makes `relation` the one that kills the class `rank`.
fn take(
    taken: &mut BTreeMap<Rank, Relation>,
    rank: Rank,
    relation: Relation,
    tally: &mut Tally,
) -> Result<()> {
    let bytes = |relation: &Relation| 2 * size_of::<Relation>() + heap_bytes(&relation.terms);
    let new = bytes(&relation);
    let old = taken.insert(rank, relation).as_ref().map_or(0, bytes);
    tally.add(new.saturating_sub(old))
}

/// What `terms` takes on the heap, with the allocator's share.
fn heap_bytes(terms: &Terms) -> usize {
    terms.capacity() * size_of::<Rank>() + 24
}

/// Adds the triangles below `horizon` that have two or three added rows.
fn between_cones(
    cones: &[Cone],
    gap: impl Fn(usize, usize) -> Level,
    horizon: Level,
    triangles: &mut Vec<Triangle<'_>>,
    tally: &mut Tally,
    control: &Control,
) -> Result<()> {
    let count = cones.len();
    let gaps: Vec<Vec<Level>> = (0..count)
        .map(|j| (0..j).map(|i| gap(i, j)).collect())
        .collect();
    let spoke = |i: usize, j: usize| (count * cones[0].entries.len() + j * count + i) as u32;
    for (i, j) in (0..count)
        .flat_map(|j| (0..j).map(move |i| (i, j)))
        .filter(|&(i, j)| gaps[j][i] < horizon)
    {
        control.check()?;
        let found = triangles.len();
        let (p, q, gap) = (&cones[i], &cones[j], gaps[j][i]);
        let mut push = |level: Level, reach, triangle, spokes| {
            let moment = Moment {
                level,
                reach,
                triangle,
            };
            triangles.push(Triangle {
                moment,
                spokes,
                third: Side::Spoke(spoke(i, j)),
            });
        };
        // All rows that are joined to the first of both links say the same: one of them will do.
        let mut settled = horizon;
        for &row in &p.link {
            let at = row as usize;

            let reach = p.entries[at].max(q.entries[at]);
            let (level, joined) = (reach.max(gap), p.joined[at].max(q.joined[at]));
            if level < settled.max(joined) {
                push(
                    level,
                    reach,
                    [row, p.apex, q.apex],
                    [p.first_spoke + row, q.first_spoke + row],
                );
                settled = settled.min(level.max(joined));
            }
        }
        for k in 0..i {
            let level = gap.max(gaps[i][k]).max(gaps[j][k]);
            if level < horizon {
                push(
                    level,
                    level,
                    [cones[k].apex, p.apex, q.apex],
                    [spoke(k, i), spoke(k, j)],
                );
            }
        }
        tally.add(size_of_val(&triangles[found..]))?;
    }
    Ok(())
}

/// A node of a union-find. It equals its parent plus a sum of the base's classes.
#[derive(Clone, Copy, Default)]
struct Spoke {
    /// The number of its parent plus 1, or 0 for a root.
    parent: u32,
    /// Which sum, counting from 1; 0 is none.
    sum: u32,
    height: u8,
    /// Whether a relation names it.
    is_named: bool,
}

/// The distinct relations that `triangles` make, in order. Spokes rank on from `classes`.
fn relations(
    triangles: &[Triangle<'_>],
    spokes: usize,
    classes: Rank,
    tally: &mut Tally,
    control: &Control,
) -> Result<Vec<Relation>> {
    let mut nodes = vec![Spoke::default(); spokes];
    let mut sums: Vec<Terms> = Vec::new();
    let (mut seen, mut relations) = (HashSet::new(), Vec::new());
    for triangle in triangles {
        control.check()?;
        let mut terms = if let Side::Base(terms) = triangle.third {
            terms.to_vec()
        } else {
            Vec::new()
        };
        let mut root = |mut spoke: u32| loop {
            let node = nodes[spoke as usize];
            if node.sum != 0 {
                terms = symmetric_difference(&terms, &sums[node.sum as usize - 1]);
            }
            match node.parent {
                0 => break spoke,
                parent => spoke = parent - 1,
            }
        };
        let [mut a, mut b] = triangle.spokes.map(&mut root);
        let mut named = Vec::new();
        if let Side::Spoke(third) = triangle.third {
            named.extend([a, b, third]);
        } else if a != b {
            if nodes[a as usize].height > nodes[b as usize].height {
                (a, b) = (b, a);
            }
            let child = nodes[a as usize];
            nodes[b as usize].height = nodes[b as usize].height.max(child.height + 1);
            nodes[a as usize].parent = b + 1;
            if !terms.is_empty() {
                tally.add(heap_bytes(&terms))?;
                tally.push(&mut sums, terms.clone())?;
                nodes[a as usize].sum = sums.len() as u32;
            }
            if !child.is_named {
                continue;
            }
            named.extend([a, b]);
        }
        named.sort_unstable();
        for spoke in named {
            nodes[spoke as usize].is_named = true;
            terms.push(classes + spoke);
        }
        if !terms.is_empty() && seen.insert(terms.clone()) {
            // The set holds a copy, in a table that may be less than half full.
            tally.add(2 * heap_bytes(&terms) + 3 * size_of::<Terms>())?;
            let moment = triangle.moment;
            tally.push(&mut relations, Relation { terms, moment })?;
        }
    }
    Ok(relations)
}
