//! Clears the pairs of thirty-two slots at a time, from a table of their distances to all slots.

use super::Search;
use crate::space::lanes::{Lanes, Line, Roots, with_lanes};
use crate::space::lattice::Lattice;
use crate::space::screen::Bounds;
use crate::topology::edge::Edge;
use crate::topology::windows::Window;
use crate::{Control, Result, bits};

/// The slots that share a table, one to a lane.
pub(super) const GROUP: usize = 32;
/// The slots that share one minimum.
const BLOCK: usize = 16;
/// The witnesses that each lane remembers, since one tends to serve the next pairs too.
const RECENT: usize = 8;

#[derive(Default)]
pub(super) struct Table {
    /// From the group to each slot; the largest value where all are beyond the window.
    distances: Vec<Roots>,
    minima: Vec<Roots>,
}

impl Table {
    pub const BYTES_PER_SLOT: usize = size_of::<Roots>() * (BLOCK + 1) / BLOCK;

    /// The empty-lune edges that are the task of `group`.
    pub fn search(
        &mut self,
        search: &Search<'_>,
        group: &[u32],
        control: &Control,
    ) -> Result<Vec<Edge>> {
        let lattice = &search.cloud.lattice;
        let bounds = search.cloud.bounds(search.window);
        with_lanes!(|lanes| self.fill(lanes, lattice, group, bounds));
        let (margin, share) = lattice.comparison();
        let (margin, share) = (margin.ceil() as u16, (share * 65536.0) as u16);
        let mut recent = [[group[0]; RECENT]; GROUP];
        let mut found = Vec::new();
        let later = &search.order[search.places[group[0] as usize] as usize + 1..];
        with_lanes!(|lanes| {
            for &v in later {
                let distances = self.distances[v as usize];
                let mut open = lanes.at_least(distances, [bounds.near; GROUP])
                    & !lanes.at_least(distances, [bounds.far; GROUP]);
                if open == 0 {
                    continue;
                }
                // A helper clears the lanes in which it is below this.
                let needed = lanes.shrunk(distances, margin, share);
                let mut best = [u16::MAX; GROUP];
                for helpers in search.first_helpers(v).chunks(8) {
                    for &w in helpers {
                        best = lanes.least(best, self.distances[w as usize]);
                    }
                    open &= lanes.at_least(best, needed);
                    if open == 0 {
                        break;
                    }
                }
                'lanes: for lane in bits::ones(0, u64::from(open)).map(|lane| lane as usize) {
                    let Some(&u) = group
                        .get(lane)
                        .filter(|&&u| search.places[u as usize] < search.places[v as usize])
                    else {
                        break;
                    };
                    let recent = &mut recent[lane];
                    for index in 0..RECENT {
                        let w = recent[index];
                        if self.distances[w as usize][lane] < needed[lane]
                            && lanes.pair(lattice.slot(v), lattice.slot(w))
                                < i32::from(needed[lane]).pow(2)
                        {
                            recent.swap(0, index);
                            continue 'lanes;
                        }
                    }
                    control.check()?;
                    let edge = search.cloud.edge(u, v);
                    if !search.window.contains(edge) {
                        continue;
                    }
                    if let Some(witness) = self.witness(lanes, search, [u, v], edge, lane, recent) {
                        let place = recent
                            .iter()
                            .position(|&w| w == witness)
                            .unwrap_or(RECENT - 1);
                        recent[..=place].rotate_right(1);
                        recent[0] = witness;
                    } else {
                        found.push(edge);
                    }
                }
            }
            control.check()
        })?;
        Ok(found)
    }

    #[inline(always)]
    fn fill(&mut self, lanes: impl Lanes, lattice: &Lattice, group: &[u32], bounds: Bounds) {
        const BEYOND: Roots = [u16::MAX; GROUP];
        let panel = |first: usize| -> Vec<Line> {
            lattice
                .transposed(std::array::from_fn(|lane| {
                    group[(first + lane) % group.len()]
                }))
                .collect()
        };
        let panels = [panel(0), panel(16)];
        let blocks = lattice.rows.len().div_ceil(BLOCK);
        self.distances.resize(blocks * BLOCK, BEYOND);
        self.minima.resize(blocks, BEYOND);
        let mut within = u32::MAX;
        for (index, (block, minima)) in self
            .distances
            .chunks_exact_mut(BLOCK)
            .zip(&mut self.minima)
            .enumerate()
        {
            if let Some(balls) = lattice.balls.get(index / 32).filter(|_| index % 32 == 0) {
                within = 0;
                for &slot in group {
                    within |= balls.within(lanes, lattice.slot(slot), bounds.far);
                }
            }
            if within >> (index % 32) & 1 == 0 {
                if std::mem::replace(minima, BEYOND) != BEYOND {
                    block.fill(BEYOND);
                }
                continue;
            }
            for (four, slot) in block
                .as_chunks_mut::<4>()
                .0
                .iter_mut()
                .zip(((index * BLOCK) as u32..).step_by(4))
            {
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
            }
            *minima = BEYOND;
            for &distances in &*block {
                *minima = lanes.least(*minima, distances);
            }
        }
    }

    /// A slot in the lune of `edge`, whose end `u` has `lane`. The `recent` ones are tried first.
    #[inline(always)]
    fn witness(
        &self,
        lanes: impl Lanes,
        search: &Search<'_>,
        [u, v]: [u32; 2],
        edge: Edge,
        lane: usize,
        recent: &[u32],
    ) -> Option<u32> {
        let (cloud, lattice) = (search.cloud, &search.cloud.lattice);
        let bounds = cloud.bounds(Window::at(edge));
        let [near, far] = bounds.squared();
        let own = u as usize / BLOCK;
        let blocks = (own..self.minima.len())
            .chain(0..own)
            .filter(|&block| self.minima[block][lane] < bounds.far);
        let slots = blocks
            .flat_map(|block| (block * BLOCK) as u32..cloud.len().min((block + 1) * BLOCK) as u32);
        for w in recent.iter().copied().chain(slots) {
            let from_u = self.distances[w as usize][lane];
            if from_u >= bounds.far || w == u || w == v {
                continue;
            }
            let from_v = lanes.pair(lattice.slot(v), lattice.slot(w));
            if from_v < far
                && (from_v < near || cloud.edge(v, w) < edge)
                && (from_u < bounds.near || cloud.edge(u, w) < edge)
            {
                return Some(w);
            }
        }
        None
    }
}
