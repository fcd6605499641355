//! The minimum spanning tree under mutual reachability, by Borůvka's rounds: each component takes
//! its least edge to another. All distances here are squared.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::space::sets::DisjointSets;
use crate::{Control, Result};

/// The neighbours of a row that are remembered. They give most edges without a search.
const KEPT: usize = 16;
/// The bytes that a row takes here.
pub(super) const ROW_BYTES: usize = 16 * KEPT + 192;

/// An edge, ordered by reachability, then length, then ends. The first two are the bits of floats.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Edge {
    reach: u64,
    length: u64,
    pub ends: [u32; 2],
}

impl Edge {
    /// Comes after every real edge.
    const NONE: Self = Self {
        reach: f64::INFINITY.to_bits(),
        length: f64::INFINITY.to_bits(),
        ends: [u32::MAX; 2],
    };

    /// The edge between two rows, the larger of whose core distances is `core`.
    #[inline(always)]
    pub fn new([a, b]: [u32; 2], length: f64, core: f64) -> Self {
        Self {
            reach: length.to_bits().max(core.to_bits()),
            length: length.to_bits(),
            ends: [a.min(b), a.max(b)],
        }
    }

    pub fn reach(self) -> f64 {
        f64::from_bits(self.reach)
    }
}

/// A way to find near rows among some distinct ones.
pub(super) trait Search {
    /// The rows, in the order in which they are best searched.
    fn rows(&self) -> &[u32];
    /// Gives `keep` each row and its `k` nearest, itself included, in order of distance and row.
    fn nearest<T: Send>(
        &self,
        k: usize,
        control: &Control,
        keep: impl Fn(u32, &[(u32, f64)]) -> T + Sync,
    ) -> Result<Vec<T>>;
    /// Runs a [`Probe`] for each of `rows`, and returns the edges that they end with.
    fn probe(&self, rows: &[u32], round: &Round, control: &Control) -> Result<Vec<Edge>>;
}

/// The state of a round, by row.
pub(super) struct Round<'a> {
    pub cores: &'a [f64],
    /// The row that stands for each row's component.
    pub components: Vec<u32>,
    /// The least reachability seen so far out of each component. Threads race to lower it, which
    /// changes how soon a search gives up and never which edge is least.
    limits: Vec<AtomicU64>,
}

impl Round<'_> {
    pub fn probe(&self, row: u32) -> Probe<'_> {
        let component = self.components[row as usize];
        Probe {
            round: self,
            row,
            component,
            core: self.cores[row as usize],
            limit: &self.limits[component as usize],
            best: Edge::NONE,
        }
    }
}

/// The search for a row's least edge out of its component, if that is within the component's limit.
pub(super) struct Probe<'a> {
    round: &'a Round<'a>,
    pub row: u32,
    pub component: u32,
    core: f64,
    limit: &'a AtomicU64,
    pub best: Edge,
}

impl Probe<'_> {
    #[inline(always)]
    pub fn limit(&self) -> f64 {
        f64::from_bits(self.limit.load(Relaxed))
    }

    /// Whether a row that is at least `length` away, with at least this `core`, may be of use.
    #[inline(always)]
    pub fn wants(&self, length: f64, core: f64) -> bool {
        let least = Edge::new([0, 0], length, core.max(self.core));
        least.reach <= self.limit.load(Relaxed) && least <= self.best
    }

    /// Whether `other` may be of use, whatever its distance.
    #[inline(always)]
    pub fn admits(&self, other: u32) -> bool {
        self.round.components[other as usize] != self.component
            && self.wants(0.0, self.round.cores[other as usize])
    }

    /// Takes the edge to a row that it admits.
    #[inline(always)]
    pub fn offer(&mut self, other: u32, length: f64) {
        let core = self.core.max(self.round.cores[other as usize]);
        let edge = Edge::new([self.row, other], length, core);
        if edge < self.best && edge.reach <= self.limit.load(Relaxed) {
            self.best = edge;
            self.limit.fetch_min(edge.reach, Relaxed);
        }
    }
}

/// What is known about a row's edges out of its component.
struct Outlook {
    /// Its nearest rows, nearest first.
    neighbours: Vec<(u32, f64)>,
    /// None of the edges has a lower reachability.
    floor: f64,
}

/// Returns the tree's edges and each row's core distance. `copies` counts the rows equal to each.
pub(super) fn spanning_tree(
    search: impl Search,
    copies: &[usize],
    min_samples: usize,
    control: &Control,
) -> Result<(Vec<Edge>, Vec<f64>)> {
    let rows = search.rows();
    let k = rows.len().min(min_samples + 1);
    let mut outlooks = search.nearest(k, control, |_, found| {
        let mut counted = 0;
        let within = found.iter().take_while(|&&(row, _)| {
            let short = counted <= min_samples;
            counted += copies[row as usize];
            short
        });
        Outlook {
            floor: within.last().map_or(0.0, |&(_, length)| length),
            neighbours: found[..found.len().min(KEPT)].to_vec(),
        }
    })?;
    let mut cores = vec![0.0; copies.len()];
    for (&row, outlook) in rows.iter().zip(&outlooks) {
        cores[row as usize] = outlook.floor;
    }

    let mut sets = DisjointSets::new(copies.len());
    let mut edges = Vec::with_capacity(copies.len());
    while edges.len() + 1 < rows.len() {
        let round = Round {
            cores: &cores,
            components: (0..copies.len() as u32).map(|row| sets.find(row)).collect(),
            limits: copies.iter().map(|_| Edge::NONE.reach.into()).collect(),
        };
        for edge in least_edges(&search, &round, &mut outlooks, control)? {
            if edge != Edge::NONE && sets.join(edge.ends[0], edge.ends[1]).is_some() {
                edges.push(edge);
            }
        }
    }
    Ok((edges, cores))
}

/// The least edge out of each component, at the row that stands for it.
fn least_edges(
    search: &impl Search,
    round: &Round,
    outlooks: &mut [Outlook],
    control: &Control,
) -> Result<Vec<Edge>> {
    let rows = search.rows();
    let mut least = vec![Edge::NONE; round.cores.len()];
    let mut take = |row: u32, edge: Edge| {
        let least = &mut least[round.components[row as usize] as usize];
        *least = edge.min(*least);
    };
    let mut open = Vec::new();
    for (index, (&row, outlook)) in rows.iter().zip(&mut *outlooks).enumerate() {
        control.check()?;
        let mut probe = round.probe(row);
        if outlook.floor > probe.limit() {
            continue;
        }
        let outside =
            |&(other, _): &(u32, f64)| round.components[other as usize] != probe.component;
        outlook.neighbours.retain(outside);
        for &(other, length) in &outlook.neighbours {
            probe.offer(other, length);
        }
        take(row, probe.best);
        // No edge is below the row's own core distance, and no other one as low is shorter.
        if probe.best.reach() > probe.core {
            open.push(index);
        }
    }
    open.retain(|&index| outlooks[index].floor <= round.probe(rows[index]).limit());
    let queries: Vec<u32> = open.iter().map(|&index| rows[index]).collect();
    for (index, edge) in open
        .into_iter()
        .zip(search.probe(&queries, round, control)?)
    {
        take(rows[index], edge);
        // A probe misses only edges above the limit, which has not risen since.
        let floor = &mut outlooks[index].floor;
        *floor = floor.max(round.probe(rows[index]).limit());
    }
    Ok(least)
}
