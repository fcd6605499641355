//! The mixup that each added row causes on its own, without a sweep for each.
//!
//! One added row is a cone over its *link*: the base rows within reach, with the base's edges
//! among them. So it fills exactly the cycles of that link, each from the time at which the cycle
//! is in it. One sweep of the base records every edge's annotation and every death's relation.
//! A row's cycles are then reduced against those relations, and whichever comes earlier takes the
//! class.

use std::collections::{HashMap, HashSet};

use rayon::prelude::*;

use super::classes::{Annotation, Classes, Rank};
use super::cloud::{Cloud, Window};
use super::cocycles::{Death, Observer};
use super::edge::{Edge, Level};
use super::mixup::{Landscape, shortened};
use super::neighbours::Neighbours;
use super::sweep::Sweep;
use crate::bits::symmetric_difference;
use crate::space::lattice::Lattice;
use crate::space::{Points, Space};
use crate::{Control, Result};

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

/// A sum of the base's classes, by ascending rank.
type Terms = Vec<Rank>;

/// A sum that is zero from some level on. Its last class is the one that it kills.
#[derive(Clone)]
struct Relation {
    terms: Terms,
    level: Level,
}

#[derive(Default)]
struct History {
    /// By the rank of the class that dies.
    relations: Vec<Relation>,
    annotated: Vec<(Edge, Terms)>,
}

impl Observer for History {
    fn born(&mut self, _: Edge) -> Option<Rank> {
        let rank = self.relations.len() as Rank;
        self.relations.push(Relation {
            terms: vec![rank],
            level: Level::NEVER,
        });
        Some(rank)
    }

    fn died(&mut self, rank: Rank, death: Death, relation: Annotation, classes: &Classes) {
        self.relations[rank as usize] = Relation {
            terms: classes.ranks(relation),
            level: death.edge.level(),
        };
    }

    fn annotated(&mut self, edge: Edge, annotation: Annotation, classes: &Classes) {
        self.annotated.push((edge, classes.ranks(annotation)));
    }
}

impl History {
    /// The level from which `terms` is zero in the base.
    fn expiry(&self, terms: &[Rank]) -> Level {
        let (mut terms, mut level) = (terms.to_vec(), Level::ZERO);
        while let Some(&last) = terms.last() {
            let relation = &self.relations[last as usize];
            level = level.max(relation.level);
            terms = symmetric_difference(&terms, &relation.terms);
        }
        level
    }
}

pub(super) fn solo_mixups(
    landscape: &Landscape<'_>,
    added: &Points,
    control: &Control,
) -> Result<Vec<SoloMixup>> {
    if added.is_empty() || landscape.holes().is_empty() {
        return Ok(Vec::new());
    }
    let (base, limit) = (landscape.base, landscape.limit);
    let mut history = History::default();
    Sweep::new(Space::Points(base), u32::MAX, limit, control)?.run_until(limit, &mut history)?;
    let all_terms = history
        .annotated
        .iter()
        .map(|(_, terms)| terms)
        .chain(history.relations.iter().map(|r| &r.terms));
    let _history_memory = control.reserve(all_terms.map(|terms| 80 + 4 * terms.len()).sum())?;
    let edges = {
        let _memory = control.reserve(Lattice::memory(base))?;
        Cloud::new(base, u32::MAX).edges(
            Window {
                after: Edge::START,
                until: limit,
            },
            control,
        )?
    };
    let _edge_memory = control.reserve(edges.edges.len() * size_of::<Level>())?;
    let expiries = history.annotated.par_iter().map(|(_, terms)| {
        control.check()?;
        Ok(history.expiry(terms).min(limit.level()))
    });
    let mut cones = Cones {
        landscape,
        neighbours: Neighbours::new(base.len(), &edges.edges, control)?,
        edges: &edges.edges,
        expiries: vec![Level::ZERO; edges.edges.len()],
        annotated: vec![Vec::new(); base.len()],
        history: &history,
    };
    for ((edge, terms), expiry) in history
        .annotated
        .iter()
        .zip(expiries.collect::<Result<Vec<_>>>()?)
    {
        cones.expiries[edges.edges.partition_point(|other| other < edge)] = expiry;
        cones.annotated[edge.rows()[0] as usize].push((expiry, *edge, terms));
    }
    for list in &mut cones.annotated {
        list.sort_unstable_by_key(|&(expiry, edge, _)| (std::cmp::Reverse(expiry), edge));
    }
    let stage = control.stage(added.len());
    let found = (0..added.len() as u32).into_par_iter().map(|row| {
        control.check()?;
        stage.advance(1);
        let found = cones.mixups(added, row);
        Ok((control.reserve(2 * size_of_val(found.as_slice()))?, found))
    });
    let mut found: Vec<_> = found
        .collect::<Result<Vec<_>>>()?
        .into_iter()
        .flat_map(|(_, found)| found)
        .collect();
    found.par_sort_by_key(|solo| solo.hole);
    Ok(found)
}

/// An edge of a link: when it enters, its base rows, and its annotation.
type LinkEdge<'a> = (Level, [u32; 2], &'a [Rank]);

struct Cones<'a> {
    landscape: &'a Landscape<'a>,
    history: &'a History,
    /// The base's edges up to the last death that matters.
    edges: &'a [Edge],
    neighbours: Neighbours,
    /// For each edge, the level from which its annotation is zero.
    expiries: Vec<Level>,
    /// The annotated edges at their lower row, the last to expire first.
    annotated: Vec<Vec<(Level, Edge, &'a Terms)>>,
}

impl Cones<'_> {
    fn mixups(&self, added: &Points, added_row: u32) -> Vec<SoloMixup> {
        let base = self.landscape.base;
        let distance = |row| base.metric().distance(base.row(row), added.row(added_row));
        let entries: Vec<Level> = (0..base.len() as u32)
            .map(|row| Level::of(distance(row)))
            .collect();
        let (mut link, mut horizon) = (Vec::new(), Level::ZERO);
        for (list, &entry) in self.annotated.iter().zip(&entries) {
            for &(expiry, edge, terms) in list.iter().take_while(|(expiry, ..)| *expiry > entry) {
                let level = edge
                    .level()
                    .max(entry)
                    .max(entries[edge.rows()[1] as usize]);
                if level < expiry {
                    link.push((level, edge.rows(), terms.as_slice()));
                    horizon = horizon.max(expiry);
                }
            }
        }
        self.add_plain_edges(&entries, horizon, &mut link);
        link.sort_unstable_by_key(|&(level, ..)| level);
        let mut taken = HashMap::new();
        for relation in cycles(&link, base.len()) {
            self.reduce(relation, &mut taken);
        }
        let mixups = taken
            .into_iter()
            .filter_map(|(rank, relation): (Rank, Relation)| {
                let hole = (*self.landscape.places.get(rank as usize)?)?;
                let (_, mixup) = shortened(
                    base,
                    &self.landscape.holes()[hole as usize],
                    relation.level.length(),
                )?;
                Some(SoloMixup {
                    hole,
                    added_row,
                    mixup,
                })
            });
        mixups.collect()
    }

    /// Adds enough of the link's edges without an annotation to connect what they all connect,
    /// at every level below `horizon`.
    ///
    /// Rows are taken as they enter. Each looks for its earliest way to the first row, and keeps
    /// only the edges that come before that: a later one closes a cycle without an annotation.
    fn add_plain_edges(&self, entries: &[Level], horizon: Level, link: &mut Vec<LinkEdge<'_>>) {
        let mut rows: Vec<(Level, u32)> = entries
            .iter()
            .copied()
            .zip(0..)
            .filter(|&(entry, _)| entry < horizon)
            .collect();
        rows.sort_unstable();
        let mut connected = vec![Level::NEVER; entries.len()];
        for (index, &(entry, row)) in rows.iter().enumerate() {
            let mut best = if index == 0 { entry } else { horizon };
            for neighbour in self.neighbours.of(row) {
                let earliest = self.edges[neighbour.place as usize].level().max(entry);
                if earliest >= best {
                    break;
                }
                let level = earliest.max(entries[neighbour.row as usize]);
                if level < best && self.expiries[neighbour.place as usize] <= level {
                    link.push((level, [row, neighbour.row], &[]));
                    best = best.min(level.max(connected[neighbour.row as usize]));
                }
            }
            connected[row as usize] = best;
        }
    }

    /// Reduces `relation` to nothing. Of two that kill one class the earlier takes it, and their
    /// sum holds from the later one's level on.
    fn reduce(&self, mut relation: Relation, taken: &mut HashMap<Rank, Relation>) {
        while let Some(&last) = relation.terms.last() {
            let holder = taken
                .get(&last)
                .unwrap_or(&self.history.relations[last as usize]);
            let sum = Relation {
                terms: symmetric_difference(&relation.terms, &holder.terms),
                level: relation.level.max(holder.level),
            };
            if relation.level < holder.level {
                taken.insert(last, relation);
            }
            relation = sum;
        }
    }
}

/// The distinct annotations, other than zero, of the cycles that the edges of a link close.
fn cycles(link: &[LinkEdge<'_>], len: usize) -> Vec<Relation> {
    // Union-find, in which a row also holds the annotation of its path to its parent.
    let mut parents: Vec<u32> = (0..len as u32).collect();
    let mut sizes = vec![1u32; len];
    let mut paths: Vec<u32> = vec![0; len];
    let mut sums: Vec<Terms> = vec![Vec::new()];
    let (mut seen, mut relations) = (HashSet::new(), Vec::new());
    for &(level, rows, terms) in link {
        let mut terms = terms.to_vec();
        let [a, b] = rows.map(|mut row| {
            while parents[row as usize] != row {
                if paths[row as usize] != 0 {
                    terms = symmetric_difference(&terms, &sums[paths[row as usize] as usize]);
                }
                row = parents[row as usize];
            }
            row as usize
        });
        if a != b {
            let (child, root) = if sizes[a] < sizes[b] { (a, b) } else { (b, a) };
            parents[child] = root as u32;
            sizes[root] += sizes[child];
            if !terms.is_empty() {
                paths[child] = sums.len() as u32;
                sums.push(terms);
            }
        } else if !terms.is_empty() && !seen.contains(&terms) {
            seen.insert(terms.clone());
            relations.push(Relation { terms, level });
        }
    }
    relations
}
