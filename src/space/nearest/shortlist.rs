//! One query's nearest candidates so far. Measuring is put off while grid distances can decide.

use std::collections::BinaryHeap;

use super::grid::Grid;
use super::sieve::Visitor;
use crate::space::Points;
use crate::space::lanes::prefetch;

pub(super) struct Shortlist<'a> {
    grid: &'a Grid,
    candidates: &'a Points,
    query: &'a [f64],
    k: usize,
    bound: i32,
    /// Squared grid distances and rows, not yet measured.
    pending: Vec<(i32, u32)>,
    /// The bits of distances, which are ordered as the distances are, and rows.
    measured: BinaryHeap<(u64, u32)>,
}

impl<'a> Shortlist<'a> {
    /// The most bytes that a shortlist of `k` takes.
    pub fn memory(k: usize) -> usize {
        size_of::<Self>() + 8 * capacity(k) + 16 * k
    }

    pub fn new(grid: &'a Grid, candidates: &'a Points, query: &'a [f64], k: usize) -> Self {
        Self {
            grid,
            candidates,
            query,
            k,
            bound: if k == 0 { 0 } else { i32::MAX },
            pending: Vec::with_capacity(capacity(k)),
            measured: BinaryHeap::with_capacity(k),
        }
    }

    /// The rows and their distances, nearest first.
    pub fn finish(mut self) -> Vec<(u32, f64)> {
        self.measure_pending();
        let sorted = self.measured.into_sorted_vec().into_iter();
        sorted
            .map(|(bits, row)| (row, f64::from_bits(bits)))
            .collect()
    }

    #[inline(never)]
    fn prune(&mut self) {
        let (_, &mut (kth, _), _) = self.pending.select_nth_unstable_by_key(self.k - 1, |x| x.0);
        self.bound = self.bound.min(self.grid.widen(kth));
        self.pending.retain(|&(squared, _)| squared < self.bound);
        if self.pending.len() > (self.k + capacity(self.k)) / 2 {
            self.measure_pending();
        }
    }

    fn measure_pending(&mut self) {
        self.pending.sort_unstable();
        for index in 0..self.pending.len() {
            let (squared, row) = self.pending[index];
            if squared >= self.bound {
                break;
            }
            if let Some(&(_, next)) = self.pending.get(index + 1) {
                self.candidates
                    .row(next)
                    .iter()
                    .step_by(8)
                    .for_each(prefetch);
            }
            self.measure(row);
        }
        self.pending.clear();
    }

    #[inline(never)]
    fn measure(&mut self, row: u32) {
        let metric = self.candidates.metric();
        let distance = metric.distance(self.query, self.candidates.row(row));
        let entry = (distance.to_bits(), row);
        if self.measured.len() < self.k {
            self.measured.push(entry);
        } else if let Some(mut farthest) = self.measured.peek_mut() {
            *farthest = entry.min(*farthest);
        }
        if let Some(&(bits, _)) = self.measured.peek()
            && self.measured.len() == self.k
        {
            self.bound = self.bound.min(self.grid.bound(f64::from_bits(bits)));
        }
    }
}

impl Visitor for Shortlist<'_> {
    fn bound(&self) -> i32 {
        self.bound
    }

    #[inline(always)]
    fn offer(&mut self, row: u32, squared: i32, clipped: bool) {
        if clipped {
            return self.measure(row);
        }
        self.pending.push((squared, row));
        if self.pending.len() == capacity(self.k) {
            self.prune();
        }
    }
}

fn capacity(k: usize) -> usize {
    2 * k + 16
}
