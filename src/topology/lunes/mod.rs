//! Finds the edges with an empty lune among all those not yet swept.
//!
//! Only these edges start a class or join components, so once they are known the sweep can skip
//! every edge that is far from a live class. Nearly all pairs are cleared in bulk by the graph
//! swept so far, since a swept edge is shorter than any edge in question:
//!
//! 1. a pair with a common neighbour has that neighbour in its lune ([`common`]);
//! 2. so has a pair uv for which a neighbour of v is nearer to u than v is ([`table`]).
//!
//! The few that are left are searched one by one, exactly. Each pair is the task of its worse
//! connected end, so that the better connected one supplies the neighbours.

mod common;
mod table;

use std::cmp::Reverse;

use rayon::prelude::*;

use self::table::{GROUP, Table};
use super::adjacency::Adjacency;
use super::cloud::Cloud;
use super::edge::Edge;
use super::windows::Window;
use crate::{Control, Result, bits};

/// From this many dimensions a pair costs more to measure than to clear by rule 1.
const HIGH_DIMENSION: usize = 32;

/// The edges of `window` whose lune is empty, in order. `swept` holds all edges before it.
pub(super) fn empty_lunes(
    cloud: &Cloud<'_>,
    swept: &Adjacency,
    window: Window,
    control: &Control,
) -> Result<Vec<Edge>> {
    let (len, dims) = (cloud.len(), cloud.points.dims());
    let mut memory = control.reserve(memory(len, dims))?;
    let (mut most_helpers, mut misses) = (tries(dims), vec![0; len]);
    if dims >= HIGH_DIMENSION {
        // Rule 1 wants all neighbours, but is right with as many as there is room for.
        most_helpers = most_helpers.max(control.available_memory() / (4 * size_of::<u32>() * len));
        misses = common::misses(swept);
    }
    let lengths: Vec<usize> = swept
        .degrees()
        .iter()
        .map(|&degree| most_helpers.min(degree as usize))
        .collect();
    memory.resize(self::memory(len, 0) + lengths.iter().sum::<usize>() * size_of::<u32>())?;
    let mut order: Vec<u32> = (0..len as u32).collect();
    order.sort_by_key(|&slot| {
        (
            Reverse(misses[slot as usize]),
            (swept.degrees()[slot as usize] + 1).ilog2(),
        )
    });
    let mut places = vec![0; len];
    (0..)
        .zip(&order)
        .for_each(|(place, &slot)| places[slot as usize] = place);
    let helpers = (0..len as u32)
        .into_par_iter()
        .zip(lengths)
        .with_min_len(1024);
    let helpers = helpers.map_init(Vec::new, |all, (slot, length)| {
        control
            .check()
            .map(|()| spread(swept.row(slot), length, all))
    });
    let search = Search {
        cloud,
        swept,
        window,
        order,
        places,
        helpers: helpers.collect::<Result<_>>()?,
        tries: tries(dims),
    };

    let open = if dims >= HIGH_DIMENSION {
        common::open_slots(&search, &misses, control)?
    } else {
        search.order.clone()
    };
    let stage = control.stage(open.len());
    let found = open
        .chunks(GROUP)
        .par_bridge()
        .map_init(Table::default, |table, group| {
            stage.advance(group.len());
            table.search(&search, group, control)
        });
    let mut edges = found.collect::<Result<Vec<_>>>()?.concat();
    edges.sort_unstable();
    control.count_pass();
    Ok(edges)
}

/// Whether enough vertices of `swept` have neighbours for the search to be quick.
pub(super) fn is_dense_enough(swept: &Adjacency) -> bool {
    let lonely = swept.degrees().iter().filter(|&&degree| degree < 2).count();
    lonely <= swept.degrees().len() / 8
}

/// The bytes that a search needs.
pub(super) fn memory(len: usize, dims: usize) -> usize {
    len * (size_of::<u32>() * tries(dims).min(len)
        + 48
        + Table::BYTES_PER_SLOT * rayon::current_num_threads())
}

/// How many of a slot's neighbours rule 2 tries. In high dimension each is less likely to help.
fn tries(dims: usize) -> usize {
    (2 * dims).clamp(16, 256)
}

/// `length` members of `set`, in an order that spreads any run of them over all of it.
fn spread(set: &[u64], length: usize, all: &mut Vec<u32>) -> Vec<u32> {
    all.clear();
    bits::members(set).for_each(|member| all.push(member));
    let is_coprime = |&step: &usize| {
        let (mut a, mut b) = (step, all.len());
        while b != 0 {
            (a, b) = (b, a % b);
        }
        a == 1
    };
    // Steps of about the golden ratio leave the most even gaps.
    let step = (all.len() * 618 / 1000..all.len())
        .find(is_coprime)
        .unwrap_or(0);
    let mut place = 0;
    let next = |_| {
        place += step;
        place = place.checked_sub(all.len()).unwrap_or(place);
        all[place]
    };
    (0..length).map(next).collect()
}

struct Search<'a> {
    cloud: &'a Cloud<'a>,
    swept: &'a Adjacency,
    window: Window,
    /// The slots, worst connected first. A pair is the task of the earlier.
    order: Vec<u32>,
    /// Each slot's place in `order`.
    places: Vec<u32>,
    /// For each slot, some or all of its neighbours.
    helpers: Vec<Vec<u32>>,
    tries: usize,
}

impl Search<'_> {
    /// The neighbours of a slot that rule 2 tries.
    #[inline(always)]
    fn first_helpers(&self, slot: u32) -> &[u32] {
        let helpers = &self.helpers[slot as usize];
        &helpers[..helpers.len().min(self.tries)]
    }
}
