//! Farthest-point subsampling (Gonzalez 1985), and the bound on what it does to a barcode.
//!
//! Every row belongs to its nearest landmark. By the triangle inequality a new landmark can take
//! rows only from a landmark that lies within twice their distance, so most are never looked at.

use rayon::prelude::*;

use super::{Metric, Points};
use crate::{Control, Result};

/// A subsample that leaves no row far from it.
#[derive(Debug, Clone, PartialEq)]
pub struct Landmarks {
    /// The chosen rows, ascending.
    pub rows: Vec<u32>,
    /// A bound on the bottleneck distance between the subsample's bars and the exact ones, in
    /// the metric's units. It is 0 if only duplicates were left out.
    pub error_bound: f64,
}

/// A row with its distance to a landmark.
#[derive(Clone, Copy)]
struct Member {
    distance: f64,
    row: u32,
}

impl Member {
    /// The farther of two, or the lower row.
    fn farther(self, other: Self) -> Self {
        if (other.distance, self.row) > (self.distance, other.row) {
            other
        } else {
            self
        }
    }
}

struct Cell {
    landmark: u32,
    members: Vec<Member>,
    farthest: Member,
}

impl Cell {
    fn new(landmark: u32, members: Vec<Member>) -> Self {
        let itself = Member {
            distance: 0.0,
            row: landmark,
        };
        let farthest = members.iter().copied().fold(itself, Member::farther);
        Self {
            landmark,
            members,
            farthest,
        }
    }
}

/// Picks up to `count` rows: the first, then always the one farthest from those picked.
pub fn landmarks(points: &Points, count: usize, control: &Control) -> Result<Landmarks> {
    let all = 0..points.len() as u32;
    if count >= points.len() {
        return Ok(Landmarks {
            rows: all.collect(),
            error_bound: 0.0,
        });
    }
    if count == 0 {
        return Ok(Landmarks {
            rows: Vec::new(),
            error_bound: f64::INFINITY,
        });
    }
    let _memory =
        control.reserve(3 * points.len() * size_of::<Member>() + count * size_of::<Cell>())?;
    // Cosine distance breaks the triangle inequality; the chord has the same order and keeps it.
    let measure = |a, b| match points.metric() {
        Metric::Cosine => Metric::Euclidean.distance(points.row(a), points.row(b)),
        _ => points.distance(a, b),
    };
    let first = all.map(|row| Member {
        distance: measure(0, row),
        row,
    });
    let mut cells = vec![Cell::new(0, first.collect())];
    let radius = loop {
        control.check()?;
        control.set_progress(cells.len() as f64 / count as f64);
        let next = cells
            .iter()
            .map(|cell| cell.farthest)
            .fold(cells[0].farthest, Member::farther);
        if cells.len() == count || next.distance == 0.0 {
            break next.distance;
        }
        let cells_per_task = (cells.len() / 8).max(1);
        let taken = cells.par_chunks_mut(cells_per_task).flat_map_iter(|cells| {
            let mut taken = Vec::new();
            for cell in cells {
                let safe_within = 0.499_999 * measure(cell.landmark, next.row);
                if cell.farthest.distance < safe_within {
                    continue;
                }
                let mut members = std::mem::take(&mut cell.members);
                members.retain(|&Member { distance: old, row }| {
                    let distance = if old < safe_within {
                        old
                    } else {
                        measure(row, next.row)
                    };
                    taken.extend((distance < old).then_some(Member { distance, row }));
                    distance >= old
                });
                members.shrink_to(2 * members.len());
                *cell = Cell::new(cell.landmark, members);
            }
            taken
        });
        let cell = Cell::new(next.row, taken.collect());
        cells.push(cell);
    };
    let mut rows: Vec<u32> = cells.iter().map(|cell| cell.landmark).collect();
    rows.sort_unstable();
    // Moving both ends of an edge by the radius changes its length by at most twice that. On the
    // sphere both move by an angle, and 1 - cos changes by at most twice its sine.
    let error_bound = match points.metric() {
        Metric::Cosine => {
            2.0 * (2.0 * (radius / 2.0).min(1.0).asin())
                .min(std::f64::consts::FRAC_PI_2)
                .sin()
        }
        _ => 2.0 * radius,
    };
    Ok(Landmarks { rows, error_bound })
}
