//! The order in which edges enter the filtration.
//!
//! Edges are ordered by length, then base before added, then by their rows. Lengths are compared
//! to 40 bits, so that distances which are equal but for rounding tie, and the rows decide.

use rayon::prelude::*;

use crate::{Control, Result};

/// A length rounded to 40 bits. Levels compare as their lengths do.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Level(u64);

impl Level {
    pub const ZERO: Self = Self(0);
    pub const NEVER: Self = Self(f64::INFINITY.to_bits());

    #[inline(always)]
    pub fn of(length: f64) -> Self {
        // A finite length is never rounded up to infinity.
        const LAST: u64 = f64::MAX.to_bits() & !0xfff;
        let bits = length.to_bits();
        Self((bits + 0x800).min(bits.max(LAST)) & !0xfff)
    }

    #[inline(always)]
    pub fn length(self) -> f64 {
        f64::from_bits(self.0)
    }
}

/// An edge, or a bound between edges. Comparing two gives their order in the filtration.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Edge(u128);

impl Edge {
    /// Before every edge.
    pub const START: Self = Self(0);
    /// After every edge.
    pub const END: Self = Self((Level::NEVER.0 as u128) << 64);

    /// The edge between two rows; those from `first_added` on are not of the base.
    #[inline(always)]
    pub fn new(length: f64, a: u32, b: u32, first_added: u32) -> Self {
        let (a, b) = (a.min(b), a.max(b));
        let level = Level::of(length).0 | u64::from(b >= first_added);
        Self(u128::from(level) << 64 | u128::from(a) << 32 | u128::from(b))
    }

    /// An edge between two rows of the base.
    #[inline(always)]
    pub fn of_base(length: f64, a: u32, b: u32) -> Self {
        Self::new(length, a, b, u32::MAX)
    }

    /// The bound after the edges of `length`.
    pub fn after(length: f64) -> Self {
        let level = Level::of(length.max(0.0) + 0.0).0 | 1;
        Self(u128::from(level) << 64 | u128::from(u64::MAX)).min(Self::END)
    }

    /// The bound just before this edge.
    pub fn previous(self) -> Self {
        Self(self.0 - 1)
    }

    #[inline(always)]
    pub fn level(self) -> Level {
        Level((self.0 >> 64) as u64 & !0xfff)
    }

    /// The rows at its ends, ascending.
    #[inline(always)]
    pub fn rows(self) -> [u32; 2] {
        [(self.0 >> 32) as u32, self.0 as u32]
    }
}

/// All the edges of `parts`, in order.
pub(super) fn sorted(parts: Vec<Vec<Edge>>, control: &Control) -> Result<Vec<Edge>> {
    let total = parts.iter().map(Vec::len).sum();
    let mut edges = vec![Edge::START; total];
    if total <= IN_CACHE {
        sort_into(&parts, &mut edges, control)?;
        return Ok(edges);
    }
    let ends = spread(&parts, &mut edges, 2048, control)?;
    drop(parts);
    let buckets: Vec<_> = buckets(&mut edges, &ends).collect();
    buckets.into_par_iter().try_for_each(|bucket| {
        if bucket.len() > 64 * IN_CACHE {
            bucket.par_sort_unstable();
            control.check()
        } else {
            sort_into(&[bucket.to_vec()], bucket, control)
        }
    })?;
    Ok(edges)
}

/// How many edges are sorted in one step.
const IN_CACHE: usize = 1 << 16;

fn sort_into(parts: &[Vec<Edge>], edges: &mut [Edge], control: &Control) -> Result<()> {
    let ends = spread(parts, edges, edges.len() + 1, control)?;
    for bucket in buckets(edges, &ends).filter(|bucket| bucket.len() > 12) {
        bucket.sort_unstable();
    }
    // Every edge is now within a few places of its own.
    for index in 1..edges.len() {
        let (edge, mut place) = (edges[index], index);
        while place > 0 && edges[place - 1] > edge {
            edges[place] = edges[place - 1];
            place -= 1;
        }
        edges[place] = edge;
    }
    Ok(())
}

/// Deals the edges into `count` equal ranges of length, and returns where each ends.
fn spread(
    parts: &[Vec<Edge>],
    edges: &mut [Edge],
    count: usize,
    control: &Control,
) -> Result<Vec<usize>> {
    let all = || {
        parts
            .iter()
            .take_while(|_| control.check().is_ok())
            .flatten()
    };
    let range =
        |(low, high): (Level, Level), edge: &Edge| (low.min(edge.level()), high.max(edge.level()));
    let (low, high) = all().fold((Level::NEVER, Level::ZERO), range);
    let scale = count as f64 / (high.length() - low.length());
    let bucket = |edge: &Edge| {
        (((edge.level().length() - low.length()) * scale) as u32 as usize).min(count - 1)
    };
    let mut next = vec![0; count];
    all().for_each(|edge| next[bucket(edge)] += 1);
    let mut start = 0;
    for next in &mut next {
        start += std::mem::replace(next, start);
    }
    all().for_each(|edge| {
        let next = &mut next[bucket(edge)];
        edges[*next] = *edge;
        *next += 1;
    });
    control.check().map(|()| next)
}

fn buckets<'a>(mut edges: &'a mut [Edge], ends: &[usize]) -> impl Iterator<Item = &'a mut [Edge]> {
    let mut start = 0;
    ends.iter()
        .filter_map(move |&end| edges.split_off_mut(..end - std::mem::replace(&mut start, end)))
}
