//! Clears pairs that have a common neighbour, 512 at a time, without measuring them.
//!
//! Slots that a sample shows to be out of reach of many others are left to the tables at once.
//! For the rest, a slab of the adjacency's columns is copied to where it stays in the cache, and
//! each slot ORs its neighbours' rows of that slab until no column is open.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rayon::prelude::*;

use super::Search;
use crate::space::lanes::{Lanes, with_lanes};
use crate::topology::adjacency::Adjacency;
use crate::{Control, Result, bits};

/// The slots in the sample.
const SAMPLE: usize = 128;
/// A slot that more of the sample miss costs less in a table than pair by pair.
const MOST_MISSES: u8 = 16;

/// One cache line of columns.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct Columns([u64; 8]);

impl Columns {
    fn of(set: &[u64], slab: usize) -> Self {
        Self(std::array::from_fn(|word| {
            set.get(8 * slab + word).copied().unwrap_or(0)
        }))
    }

    #[inline(always)]
    fn remove(&mut self, other: &Self) {
        for word in 0..8 {
            self.0[word] &= !other.0[word];
        }
    }
}

/// For each slot, how many of a sample of slots have no neighbour in common with it. Members of
/// the sample that miss most slots are themselves to blame, and do not count.
pub(super) fn misses(swept: &Adjacency) -> Vec<u8> {
    let len = swept.degrees().len();
    let reach = |slot: u32| {
        let mut reached = swept.row(slot).to_vec();
        for neighbour in bits::members(swept.row(slot)) {
            reached
                .iter_mut()
                .zip(swept.row(neighbour))
                .for_each(|(a, b)| *a |= b);
        }
        reached
    };
    let sample = (0..len as u32)
        .into_par_iter()
        .step_by(len.div_ceil(SAMPLE));
    let mut reached: Vec<Vec<u64>> = sample.map(reach).collect();
    reached.sort_by_cached_key(|set| std::cmp::Reverse(bits::members(set).count()));
    reached.truncate(reached.len() - reached.len() / 8);
    let count = |slot| {
        reached
            .iter()
            .filter(|set| !bits::contains(set, slot))
            .count() as u8
    };
    (0..len as u32).map(count).collect()
}

/// The slots, in the search's order, that still have a pair to clear.
pub(super) fn open_slots(
    search: &Search<'_>,
    misses: &[u8],
    control: &Control,
) -> Result<Vec<u32>> {
    let len = search.order.len();
    let mut easy = vec![0; len.div_ceil(64)];
    for slot in (0..len).filter(|&slot| misses[slot] <= MOST_MISSES) {
        bits::insert(&mut easy, slot as u32);
    }
    let open: Vec<_> = (0..len as u32)
        .map(|slot| AtomicBool::new(!bits::contains(&easy, slot)))
        .collect();
    let stage = control.stage(len * len / 1024);
    (0..len.div_ceil(512))
        .rev()
        .par_bridge()
        .try_for_each(|slab| {
            let rows: Vec<Columns> = (0..len as u32)
                .map(|slot| Columns::of(search.swept.row(slot), slab))
                .collect();
            stage.advance(512 * slab);
            with_lanes!(|lanes| {
                for u in bits::members(&easy).take_while(|&u| (u as usize) < 512 * (slab + 1)) {
                    control.check()?;
                    let mut left = Columns::of(&easy, slab);
                    left.remove(&Columns(std::array::from_fn(|word| {
                        bits::word_below(8 * slab + word, u as usize + 1)
                    })));
                    left.remove(&rows[u as usize]);
                    for helpers in search.helpers[u as usize].chunks(16) {
                        for &w in helpers {
                            left.remove(&rows[w as usize]);
                        }
                        if left.0 == [0; 8] {
                            break;
                        }
                    }
                    for v in bits::members(&left.0).map(|column| 512 * slab as u32 + column) {
                        let [first, second] =
                            if search.places[u as usize] < search.places[v as usize] {
                                [u, v]
                            } else {
                                [v, u]
                            };
                        let is_open = &open[first as usize];
                        if !is_open.load(Relaxed)
                            && !has_nearer_helper(lanes, search, first, second)
                        {
                            is_open.store(true, Relaxed);
                        }
                    }
                }
                Ok(())
            })
        })?;
    Ok(search
        .order
        .iter()
        .copied()
        .filter(|&slot| open[slot as usize].load(Relaxed))
        .collect())
}

/// Rule 2 for one pair, from either end.
#[inline(always)]
fn has_nearer_helper(lanes: impl Lanes, search: &Search<'_>, u: u32, v: u32) -> bool {
    let lattice = &search.cloud.lattice;
    let (margin, share) = lattice.comparison();
    let distance = f64::from(lanes.pair(lattice.slot(u), lattice.slot(v))).sqrt();
    let bound = ((distance - margin).max(0.0) * share).powi(2) as i32;
    for (end, other) in [(u, v), (v, u)] {
        for &w in search.first_helpers(other) {
            if lanes.pair(lattice.slot(end), lattice.slot(w)) < bound {
                return true;
            }
        }
    }
    false
}
