//! Shows each query the candidates that may be within its bound: all of them, or, in an
//! approximate sieve, those in the cells whose centres are nearest to it.

use rayon::prelude::*;

use super::grid::Grid;
use super::panels::Panels;
use super::partition::partition;
use super::shortlist::Shortlist;
use crate::control::Reservation;
use crate::space::Points;
use crate::{Control, Result};

/// The most queries in a parallel task.
const CHUNK: usize = 512;
/// The most bytes that a task's queries should take.
const TASK_MEMORY: usize = 8 << 20;

/// What one query does with the candidates.
pub(in crate::space) trait Visitor {
    /// The squared grid distance from which candidates are of no interest. It never rises.
    fn bound(&self) -> i32;
    /// Takes a candidate below the bound. If either end is `clipped`, it may be much farther.
    fn offer(&mut self, row: u32, squared: i32, clipped: bool);
}

/// Some rows of some points.
pub(in crate::space) type Queries<'a> = (&'a Points, &'a [u32]);

struct Cell {
    rows: Vec<u32>,
    panels: Panels,
}

pub(in crate::space) struct Sieve {
    pub grid: Grid,
    cells: Vec<Cell>,
    /// The centre of each cell, unless there is but one.
    centres: Option<Panels>,
    /// A query visits cells until it has seen this many candidates.
    reach: usize,
    _memory: Reservation,
}

impl Sieve {
    /// A sieve over `rows` that misses nothing.
    pub fn exact(points: &Points, rows: &[u32], control: &Control) -> Result<Self> {
        Self::with_reach(points, rows, rows.len(), control)
    }

    /// A sieve that finds most of the `k` nearest of `rows`, or all where that costs little more.
    pub fn approximate(points: &Points, rows: &[u32], k: usize, control: &Control) -> Result<Self> {
        let reach = (16 * rows.len().isqrt()).max(32 * k).max(2048);
        Self::with_reach(points, rows, reach, control)
    }

    pub(super) fn with_reach(
        points: &Points,
        rows: &[u32],
        reach: usize,
        control: &Control,
    ) -> Result<Self> {
        let grid = Grid::new(points, rows);
        let stride = grid.stride();
        let count = if rows.len() > 2 * reach {
            2 * rows.len().isqrt()
        } else {
            1
        };
        let memory = control.reserve((rows.len() + 18 * count) * (stride + 1) * 4)?;
        let _packed_memory = control.reserve(rows.len() * (stride + 6) * 4)?;
        let mut packed = vec![0; rows.len() * stride];
        let tasks = packed.par_chunks_mut(stride).zip(rows).with_min_len(64);
        tasks.try_for_each(|(packed, &row)| {
            grid.pack(points.row(row), packed);
            control.check()
        })?;
        let (centres, members) = if count > 1 {
            let (centres, members) = partition(&packed, stride, count, control)?;
            (Some(centres), members)
        } else {
            (None, vec![(0..rows.len() as u32).collect()])
        };
        let cell = |members: Vec<u32>| {
            let own = members
                .iter()
                .map(|&index| &packed[index as usize * stride..][..stride]);
            Ok(Cell {
                panels: Panels::new(&own.collect::<Vec<_>>(), stride, control)?,
                rows: members.iter().map(|&index| rows[index as usize]).collect(),
            })
        };
        Ok(Self {
            grid,
            cells: members.into_par_iter().map(cell).collect::<Result<_>>()?,
            centres,
            reach,
            _memory: memory,
        })
    }

    /// Gives `keep` each query's row and its `k` nearest `candidates`, with their distances.
    pub fn nearest<T: Send>(
        &self,
        candidates: &Points,
        queries: Queries,
        k: usize,
        control: &Control,
        keep: impl Fn(u32, Vec<(u32, f64)>) -> T + Sync,
    ) -> Result<Vec<T>> {
        let start = |row| Shortlist::new(&self.grid, candidates, queries.0.row(row), k);
        let finish = |row, shortlist: Shortlist| keep(row, shortlist.finish());
        self.sift(queries, Shortlist::memory(k), control, start, finish)
    }

    /// Runs a visitor of `visitor_bytes` for each query, from `start` to `finish`.
    pub fn sift<V: Visitor, T: Send>(
        &self,
        (points, rows): Queries,
        visitor_bytes: usize,
        control: &Control,
        start: impl Fn(u32) -> V + Sync,
        finish: impl Fn(u32, V) -> T + Sync,
    ) -> Result<Vec<T>> {
        let (stride, threads) = (self.grid.stride(), rayon::current_num_threads());
        let bytes = visitor_bytes + 4 * stride + 12 * self.cells.len();
        let chunk = rows.len().div_ceil(threads).min(TASK_MEMORY / bytes);
        let chunk = chunk.clamp(1, CHUNK);
        let _memory = control.reserve(rows.len().min(threads * chunk) * bytes)?;
        let stage = control.stage(rows.len());
        let task = |rows: &[u32]| {
            let mut packed = vec![0; rows.len() * stride];
            for (packed, &row) in packed.chunks_mut(stride).zip(rows) {
                self.grid.pack(points.row(row), packed);
            }
            let mut visitors: Vec<V> = rows.iter().map(|&row| start(row)).collect();
            self.visit(&packed, &mut visitors, control)?;
            stage.advance(rows.len());
            let finished = rows.iter().zip(visitors);
            finished
                .map(|(&row, visitor)| control.check().map(|()| finish(row, visitor)))
                .collect()
        };
        let chunks: Vec<Vec<T>> = rows.par_chunks(chunk).map(task).collect::<Result<_>>()?;
        Ok(chunks.into_iter().flatten().collect())
    }

    fn visit(
        &self,
        packed: &[i32],
        visitors: &mut [impl Visitor],
        control: &Control,
    ) -> Result<()> {
        let (stride, rim) = (self.grid.stride(), self.grid.rim());
        let mut bounds: Vec<i32> = visitors.iter().map(Visitor::bound).collect();
        for (cell, queries) in self.cells.iter().zip(self.callers(packed, control)?) {
            let offer = |query: usize, index: usize, squared| {
                let clipped = packed[query * stride].max(cell.panels.squared_length(index)) >= rim;
                visitors[query].offer(cell.rows[index], squared, clipped);
                visitors[query].bound()
            };
            cell.panels
                .scan(packed, &queries, &mut bounds, control, offer)?;
        }
        Ok(())
    }

    /// For each cell, the indices of the packed queries that visit it.
    fn callers(&self, packed: &[i32], control: &Control) -> Result<Vec<Vec<u32>>> {
        let all: Vec<u32> = (0..(packed.len() / self.grid.stride()) as u32).collect();
        let Some(centres) = &self.centres else {
            return Ok(vec![all]);
        };
        let count = self.cells.len();
        let mut keys = vec![0u64; all.len() * count];
        let bounds = &mut vec![i32::MAX; all.len()];
        centres.scan(packed, &all, bounds, control, |query, cell, squared| {
            keys[query * count + cell] = (squared as u64) << 32 | cell as u64;
            i32::MAX
        })?;
        let mut callers = vec![Vec::new(); count];
        for (query, keys) in (0..).zip(keys.chunks_mut(count)) {
            let (mut seen, mut rest) = (0, keys);
            while seen < self.reach {
                // Only the nearest few cells need to be put in order.
                let few = rest.len().min(32);
                rest.select_nth_unstable(few - 1);
                let nearest = rest.split_off_mut(..few).unwrap_or_default();
                nearest.sort_unstable();
                for &mut key in nearest {
                    if seen < self.reach {
                        seen += self.cells[key as u32 as usize].rows.len();
                        callers[key as u32 as usize].push(query);
                    }
                }
            }
        }
        Ok(callers)
    }
}
