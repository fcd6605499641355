//! Packed rows laid out for the block kernel, and the loop that runs queries past them.

use crate::space::lanes::{Lanes, Line, with_lanes};
use crate::{Control, Result};

/// Queries that go through the kernel together.
const GROUP: usize = 4;

/// Rows in panels of sixteen. The last panel is filled up with copies of the last row.
pub(super) struct Panels {
    len: usize,
    stride: usize,
    lines: Vec<Line>,
}

impl Panels {
    pub fn new(rows: &[&[i32]], stride: usize, control: &Control) -> Result<Self> {
        let mut lines = Vec::with_capacity(rows.len().div_ceil(16) * stride);
        for rows in rows.chunks(16) {
            control.check()?;
            let rows: [&[i32]; 16] = std::array::from_fn(|lane| rows[lane.min(rows.len() - 1)]);
            lines.extend((0..stride).map(|k| rows.map(|row| row[k])));
        }
        Ok(Self {
            len: rows.len(),
            stride,
            lines,
        })
    }

    pub fn len(&self) -> usize {
        self.len
    }

    /// The squared length of a row.
    #[inline(always)]
    pub fn squared_length(&self, row: usize) -> i32 {
        self.lines[row / 16 * self.stride][row % 16]
    }

    /// Calls `visit(query, row, squared)` for each pair below the query's bound, in the order of
    /// the rows, and takes its result as the new bound.
    /// `queries` are indices into `bounds` and into the rows of `packed`.
    #[inline(always)]
    pub fn scan(
        &self,
        packed: &[i32],
        queries: &[u32],
        bounds: &mut [i32],
        control: &Control,
        mut visit: impl FnMut(usize, usize, i32) -> i32,
    ) -> Result<()> {
        let stride = self.stride;
        with_lanes!(|lanes| {
            for (index, panel) in self.lines.chunks_exact(stride).enumerate() {
                control.check()?;
                let live = u16::MAX >> (16 * (index + 1)).saturating_sub(self.len);
                for group in queries.chunks(GROUP) {
                    let mut rows = [packed; GROUP];
                    for (member, row) in rows.iter_mut().enumerate() {
                        let query = group[member.min(group.len() - 1)] as usize;
                        *row = &packed[query * stride..][..stride];
                    }
                    for (&query, line) in group.iter().zip(&lanes.block(rows, panel)) {
                        let bound = &mut bounds[query as usize];
                        let mut near = lanes.below(line, *bound) & live;
                        while near != 0 {
                            let lane = near.trailing_zeros() as usize;
                            near &= near - 1;
                            if line[lane] < *bound {
                                *bound = visit(query as usize, 16 * index + lane, line[lane]);
                            }
                        }
                    }
                }
            }
            Ok(())
        })
    }
}
