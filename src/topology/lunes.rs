//! Finds the edges with an empty lune among all those not yet swept.
//!
//! Only these edges start a class or join components, so once they are known the sweep can skip
//! every edge that is far from a live class. Nearly all pairs are cleared in bulk by the graph
//! swept so far, since a swept edge is shorter than any edge in question:
//!
//! 1. a pair with a common neighbour has that neighbour in its lune;
//! 2. so has a pair uv for which a neighbour of v is nearer to u than v is.
//!
//! The few that are left are searched one by one, exactly. Each pair is the task of its end with
//! fewer neighbours, so that the better connected end supplies them.

use rayon::prelude::*;

use super::adjacency::Adjacency;
use super::cloud::{Cloud, Window};
use super::edge::Edge;
use crate::bits;
use crate::space::lanes::{Lanes, Line, with_lanes};
use crate::{Control, Result};

/// The vertices whose distances to all others are tabled together.
const GROUP: usize = 32;
/// Lattice distances from the members of a group to one slot.
type Distances = [u16; GROUP];
/// The slots that share one minimum in a table.
const BLOCK: usize = 16;
/// From this many dimensions a pair costs more to measure than to clear by rule 1.
const HIGH_DIMENSION: usize = 32;

/// The edges of `window` whose lune is empty, in order. `swept` holds all edges before it.
pub(super) fn empty_lunes(
    cloud: &Cloud<'_>,
    swept: &Adjacency,
    window: Window,
    control: &Control,
) -> Result<Vec<Edge>> {
    let _memory = control.reserve(memory(cloud.len(), cloud.points.dims()))?;
    let search = Search::new(cloud, swept, window);
    let mut open = search.order.clone();
    if cloud.points.dims() >= HIGH_DIMENSION {
        open = search.without_common_neighbours(control)?;
    }
    let stage = control.stage(open.len());
    let found = open
        .chunks(GROUP)
        .par_bridge()
        .map_init(Table::default, |table, group| {
            stage.advance(group.len());
            with_lanes!(|lanes| search.search_group(lanes, group, table, control))
        });
    let mut edges = found.collect::<Result<Vec<_>>>()?.concat();
    edges.sort_unstable();
    control.count_pass();
    Ok(edges)
}

/// The bytes that a search takes.
pub(super) fn memory(len: usize, dims: usize) -> usize {
    let table = size_of::<Distances>() * (BLOCK + 1) / BLOCK;
    len * (4 * (helpers_per_slot(dims).min(len) + 5) + table * rayon::current_num_threads())
}

/// How many of a slot's neighbours rule 2 tries. In high dimension each is less likely to help.
fn helpers_per_slot(dims: usize) -> usize {
    (2 * dims).clamp(16, 256)
}

#[derive(Default)]
struct Table {
    distances: Vec<Distances>,
    minima: Vec<Distances>,
}

struct Search<'a> {
    cloud: &'a Cloud<'a>,
    swept: &'a Adjacency,
    window: Window,
    /// The slots, roughly by their number of neighbours. A pair is the task of the earlier.
    order: Vec<u32>,
    places: Vec<u32>,
    /// For each slot some of its neighbours, or itself if it has none.
    helpers: Vec<u32>,
    helpers_per_slot: usize,
}

impl<'a> Search<'a> {
    fn new(cloud: &'a Cloud<'a>, swept: &'a Adjacency, window: Window) -> Self {
        let len = cloud.len();
        let mut order: Vec<u32> = (0..len as u32).collect();
        order.sort_by_key(|&slot| (swept.degrees()[slot as usize] + 1).ilog2());
        let mut places = vec![0; len];
        (0..)
            .zip(&order)
            .for_each(|(place, &slot)| places[slot as usize] = place);
        let per_slot = helpers_per_slot(cloud.points.dims())
            .min(len)
            .next_multiple_of(4);
        let mut helpers = vec![0; len * per_slot];
        let lists = helpers
            .par_chunks_mut(per_slot)
            .enumerate()
            .with_min_len(2048);
        lists.for_each_init(Vec::new, |neighbours, (slot, list)| {
            neighbours.clear();
            bits::members(swept.row(slot as u32)).for_each(|neighbour| neighbours.push(neighbour));
            // Steps of the golden ratio spread any run of helpers over the whole neighbourhood.
            for (step, helper) in (0u32..).zip(list) {
                let place =
                    (u64::from(step.wrapping_mul(0x9e37_79b9)) * neighbours.len() as u64) >> 32;
                *helper = neighbours
                    .get(place as usize)
                    .copied()
                    .unwrap_or(slot as u32);
            }
        });
        Self {
            cloud,
            swept,
            window,
            order,
            places,
            helpers,
            helpers_per_slot: per_slot,
        }
    }

    #[inline(always)]
    fn helpers(&self, slot: u32) -> &[u32] {
        let useful = (2 * self.swept.degrees()[slot as usize] as usize).next_multiple_of(4);
        &self.helpers[slot as usize * self.helpers_per_slot..][..useful.min(self.helpers_per_slot)]
    }

    /// The slots, in order, that have a pair which rule 1 and a short try of rule 2 leave open.
    fn without_common_neighbours(&self, control: &Control) -> Result<Vec<u32>> {
        let len = self.order.len();
        let set_of = |slots: &[u32]| {
            let mut set = vec![0; len.div_ceil(64)];
            slots.iter().for_each(|&slot| bits::insert(&mut set, slot));
            set
        };
        // The best connected neighbours clear most, and their rows stay in the cache.
        let starts = [len, len - len / 32, len - len / 8, 0];
        let tiers: Vec<_> = starts
            .array_windows()
            .map(|&[end, start]| set_of(&self.order[start..end]))
            .collect();
        let stage = control.stage(len);
        let open = self.order.par_chunks(256).map(|slots| {
            let mut later = set_of(&self.order[self.places[slots[0] as usize] as usize..]);
            let mut open = Vec::new();
            for &u in slots {
                control.check()?;
                later[u as usize / 64] ^= 1 << (u % 64);
                if with_lanes!(|lanes| self.has_open_pair(lanes, u, &later, &tiers)) {
                    open.push(u);
                }
            }
            stage.advance(slots.len());
            Ok(open)
        });
        Ok(open.collect::<Result<Vec<_>>>()?.concat())
    }

    #[inline(always)]
    fn has_open_pair(&self, lanes: impl Lanes, u: u32, later: &[u64], tiers: &[Vec<u64>]) -> bool {
        let own = self.swept.row(u);
        let mut open: Vec<u64> = later
            .iter()
            .zip(own)
            .map(|(later, own)| later & !own)
            .collect();
        let mut neighbours = tiers.iter().flat_map(|tier| {
            (0..)
                .zip(tier.iter().zip(own))
                .flat_map(|(index, (a, b))| bits::ones(index, a & b))
        });
        let len = self.order.len() as u32;
        let mut left = len;
        // Whole rows while many pairs are open; then each open pair on its own.
        while left > len / 1024 + 2 {
            let Some(first) = neighbours.next() else {
                break;
            };
            let mut row = || self.swept.row(neighbours.next().unwrap_or(first));
            let (a, b, c, d) = (self.swept.row(first), row(), row(), row());
            for (open, (((a, b), c), d)) in open.iter_mut().zip(a.iter().zip(b).zip(c).zip(d)) {
                *open &= !(a | b | c | d);
            }
            left = 0;
            for word in &open {
                left += word.count_ones();
            }
        }
        if left > len / 32 {
            return true;
        }
        let lattice = &self.cloud.lattice;
        let (margin, share) = lattice.comparison();
        'pairs: for v in bits::members(&open) {
            if left <= len / 1024 + 2 && self.swept.any_common(u, v, |_, common| common != 0) {
                continue;
            }
            let distance = f64::from(lanes.pair(lattice.slot(u), lattice.slot(v))).sqrt();
            let bound = ((distance - margin).max(0.0) * share).powi(2) as i32;
            for &w in self.helpers(v) {
                if lanes.pair(lattice.slot(u), lattice.slot(w)) < bound {
                    continue 'pairs;
                }
            }
            return true;
        }
        false
    }

    /// The empty-lune edges that are the task of `group`.
    #[inline(always)]
    fn search_group(
        &self,
        lanes: impl Lanes,
        group: &[u32],
        table: &mut Table,
        control: &Control,
    ) -> Result<Vec<Edge>> {
        self.fill(lanes, group, table);
        let lattice = &self.cloud.lattice;
        let [near, far] = self.cloud.bounds(self.window);
        let (margin, share) = lattice.comparison();
        let (margin, share) = (margin.ceil() as u16, (share * 65536.0) as u16);
        let mut recent = [group[0]; GROUP];
        let mut found = Vec::new();
        for &v in &self.order[self.places[group[0] as usize] as usize + 1..] {
            // A helper clears the lanes in which it is below `needed`.
            let mut needed = table.distances[v as usize];
            for needed in &mut needed {
                let bound = (u32::from(needed.saturating_sub(margin)) * u32::from(share)) >> 16;
                *needed = if *needed < near || *needed >= far {
                    u16::MAX
                } else {
                    bound as u16
                };
            }
            let mut best = [u16::MAX - 1; GROUP];
            let mut helpers = self.helpers(v).as_chunks::<4>().0.iter();
            let cleared = loop {
                let mut open = false;
                for lane in 0..GROUP {
                    open |= best[lane] >= needed[lane];
                }
                if !open {
                    break true;
                }
                let Some(four) = helpers.next() else {
                    break false;
                };
                for &w in four {
                    let distances = &table.distances[w as usize];
                    for lane in 0..GROUP {
                        best[lane] = best[lane].min(distances[lane]);
                    }
                }
            };
            if cleared {
                continue;
            }
            control.check()?;
            for (lane, &u) in group.iter().enumerate() {
                if best[lane] >= needed[lane] && self.places[u as usize] < self.places[v as usize] {
                    let edge = self.cloud.edge(u, v);
                    if self.window.contains(edge)
                        && !self.has_witness(lanes, [u, v], edge, table, lane, &mut recent[lane])
                    {
                        found.push(edge);
                    }
                }
            }
        }
        control.check().map(|()| found)
    }

    #[inline(always)]
    fn fill(&self, lanes: impl Lanes, group: &[u32], table: &mut Table) {
        let lattice = &self.cloud.lattice;
        let panel = |first: usize| -> Vec<Line> {
            lattice
                .transposed(std::array::from_fn(|lane| {
                    group[(first + lane) % group.len()]
                }))
                .collect()
        };
        let panels = [panel(0), panel(16)];
        let blocks = self.order.len().div_ceil(BLOCK);
        table.distances.resize(blocks * BLOCK, [0; GROUP]);
        table.minima.resize(blocks, [0; GROUP]);
        let mut slot = 0;
        for (block, minima) in table
            .distances
            .chunks_exact_mut(BLOCK)
            .zip(&mut table.minima)
        {
            for four in block.as_chunks_mut::<4>().0 {
                let rows = [
                    lattice.slot(slot),
                    lattice.slot(slot + 1),
                    lattice.slot(slot + 2),
                    lattice.slot(slot + 3),
                ];
                for (half, panel) in panels.iter().enumerate() {
                    for (distances, line) in four.iter_mut().zip(&lanes.block(rows, panel)) {
                        distances.as_chunks_mut().0[half] = lanes.roots(line);
                    }
                }
                slot += 4;
            }
            *minima = [u16::MAX; GROUP];
            for distances in block {
                for lane in 0..GROUP {
                    minima[lane] = minima[lane].min(distances[lane]);
                }
            }
        }
    }

    /// Whether the lune of `edge` holds a vertex. `recent` is tried first, and gets the one found.
    #[inline(always)]
    fn has_witness(
        &self,
        lanes: impl Lanes,
        [u, v]: [u32; 2],
        edge: Edge,
        table: &Table,
        lane: usize,
        recent: &mut u32,
    ) -> bool {
        let lattice = &self.cloud.lattice;
        let at_edge = Window {
            after: edge,
            until: edge,
        };
        let ([near_root, far_root], [near, far]) = (
            self.cloud.bounds(at_edge),
            self.cloud.squared_bounds(at_edge),
        );
        let (len, blocks) = (self.order.len() as u32, table.minima.len());
        let own = u as usize / BLOCK;
        let within = (own..blocks)
            .chain(0..own)
            .filter(|&block| table.minima[block][lane] < far_root);
        let slots =
            within.flat_map(|block| (block * BLOCK) as u32..len.min(((block + 1) * BLOCK) as u32));
        for w in std::iter::once(*recent).chain(slots) {
            let from_u = table.distances[w as usize][lane];
            if from_u >= far_root || w == u || w == v {
                continue;
            }
            let from_v = lanes.pair(lattice.slot(v), lattice.slot(w));
            if from_v < far
                && (from_v < near || self.cloud.edge(v, w) < edge)
                && (from_u < near_root || self.cloud.edge(u, w) < edge)
            {
                *recent = w;
                return true;
            }
        }
        false
    }
}
