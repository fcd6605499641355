//! Searches in many dimensions, where boxes rule nothing out: every pair goes through the sieve.

use super::spanning::{Edge, Probe, Round, Search};
use crate::space::Points;
use crate::space::nearest::{Sieve, Visitor};
use crate::{Control, Result};

pub(super) struct Screened<'a> {
    points: &'a Points,
    rows: Vec<u32>,
    sieve: Sieve,
}

impl<'a> Screened<'a> {
    pub fn new(points: &'a Points, rows: Vec<u32>, control: &Control) -> Result<Self> {
        let sieve = Sieve::exact(points, &rows, control)?;
        Ok(Self {
            points,
            rows,
            sieve,
        })
    }
}

impl Search for Screened<'_> {
    fn rows(&self) -> &[u32] {
        &self.rows
    }

    fn nearest<T: Send>(
        &self,
        k: usize,
        control: &Control,
        keep: impl Fn(u32, &[(u32, f64)]) -> T + Sync,
    ) -> Result<Vec<T>> {
        let queries = (self.points, &self.rows[..]);
        self.sieve
            .nearest(self.points, queries, k, control, |row, mut found| {
                found.iter_mut().for_each(|(_, length)| *length *= *length);
                keep(row, &found)
            })
    }

    fn probe(&self, rows: &[u32], round: &Round, control: &Control) -> Result<Vec<Edge>> {
        let start = |row| Outward {
            search: self,
            probe: round.probe(row),
        };
        let (queries, bytes) = ((self.points, rows), size_of::<Outward>());
        self.sieve
            .sift(queries, bytes, control, start, |_, outward| {
                outward.probe.best
            })
    }
}

struct Outward<'a> {
    search: &'a Screened<'a>,
    probe: Probe<'a>,
}

impl Visitor for Outward<'_> {
    fn bound(&self) -> i32 {
        self.search.sieve.grid.bound(self.probe.limit().sqrt())
    }

    #[inline(always)]
    fn offer(&mut self, row: u32, _: i32, _: bool) {
        if self.probe.admits(row) {
            let length = self.search.points.distance(self.probe.row, row);
            self.probe.offer(row, length * length);
        }
    }
}
