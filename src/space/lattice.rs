//! A copy of the points on an integer lattice, for screening pairs at SIMD speed.
//!
//! Rounding moves each point by a known amount, so by the triangle inequality a lattice distance
//! bounds the true one from both sides. The lattice only ever rules pairs out or in where those
//! bounds are decisive; every other pair is measured in f64. Its rows are called *slots*, and are
//! ordered so that near points have near slots.

use rayon::prelude::*;

use super::lanes::{Lanes, Line, with_lanes};
use super::screen::{Balls, Bounds};
use super::{Metric, Points};

/// The farthest that a point lies from the origin. Its diameter squared fits an `i32`.
pub(super) const RADIUS: f64 = 23_000.0;
/// Elements of work that are worth a parallel task.
const GRAIN: usize = 1 << 16;

pub(crate) struct Lattice {
    /// The row of the points in each slot. Copies of an earlier row have none.
    pub rows: Vec<u32>,
    pub balls: Vec<Balls>,
    stride: usize,
    by_slot: Vec<i32>,
    panels: Vec<Line>,
    metric: Metric,
    /// Lattice units per unit of chord.
    scale: f64,
    /// The most that a lattice distance, or its rounded root, differs from the scaled chord.
    error: f64,
}

impl Lattice {
    /// The most bytes that the lattice of `points` takes.
    pub fn memory(points: &Points) -> usize {
        points.len().next_multiple_of(64) * (2 * stride(points) + 3) * size_of::<i32>()
    }

    /// A lattice with a slot for each of `rows`.
    pub fn new(points: &Points, rows: Vec<u32>) -> Self {
        let (metric, stride) = (points.metric(), stride(points));
        let all = || {
            (0..points.len() as u32)
                .into_par_iter()
                .with_min_len(GRAIN / stride + 1)
        };
        let mut centre = vec![0.0; points.dims()];
        let sample = (0..points.len() as u32).step_by(points.len() / 512 + 1);
        let weight = 1.0 / sample.len() as f64;
        for row in sample {
            for (sum, &x) in centre.iter_mut().zip(points.row(row)) {
                *sum += metric.embed(x) * weight;
            }
        }
        let centred = |row| {
            points
                .row(row)
                .iter()
                .zip(&centre)
                .map(|(&x, c)| metric.embed(x) - c)
        };
        let radius = all()
            .map(|row| centred(row).map(|x| x * x).sum())
            .reduce(|| 0.0, f64::max)
            .sqrt();
        // Rounding lengthens a vector by up to half the diagonal of a cell.
        let room = (RADIUS - (points.dims() as f64).sqrt() / 2.0).max(0.0);
        // Squares underflow below this radius, and then the lattice rules nothing out.
        let scale = if radius > 1e-140 { room / radius } else { 0.0 };

        let mut by_row = vec![0; points.len() * stride];
        let moves = by_row
            .par_chunks_mut(stride)
            .zip(all())
            .map(|(packed, row)| round_into(packed, centred(row).map(|x| x * scale)));
        let moved = moves.reduce(|| 0.0, f64::max).sqrt();
        let error = 2.0 * moved + 0.6 + scale * metric.embedding_error();

        let mut order: Vec<(i32, u32)> = rows.into_iter().map(|row| (0, row)).collect();
        arrange(&mut order, &by_row, stride);
        let rows: Vec<u32> = order.into_iter().map(|(_, row)| row).collect();
        let mut by_slot = vec![0; rows.len().next_multiple_of(64) * stride];
        for (packed, &row) in by_slot.chunks_mut(stride).zip(&rows) {
            packed.copy_from_slice(&by_row[row as usize * stride..][..stride]);
        }
        drop(by_row);
        let mut lattice = Self {
            rows,
            balls: Vec::new(),
            stride,
            by_slot,
            panels: Vec::new(),
            metric,
            scale,
            error,
        };
        let mut panels = Vec::with_capacity(lattice.by_slot.len() / 16);
        for first in (0..(lattice.by_slot.len() / stride) as u32).step_by(16) {
            panels.extend(lattice.transposed(std::array::from_fn(|lane| first + lane as u32)));
        }
        lattice.panels = panels;
        lattice.balls = Balls::all(&lattice, points.dims());
        lattice
    }

    /// The `i32` in a row: a measure of the cost of one pair.
    pub fn stride(&self) -> usize {
        self.stride
    }

    /// A slot's packed row. Slots are padded with the origin to a multiple of 64.
    #[inline(always)]
    pub fn slot(&self, slot: u32) -> &[i32] {
        &self.by_slot[slot as usize * self.stride..][..self.stride]
    }

    /// The panel of slots `16 * index..16 * (index + 1)`.
    #[inline(always)]
    pub fn panel(&self, index: usize) -> &[Line] {
        &self.panels[index * self.stride..][..self.stride]
    }

    /// The lines of a panel of any sixteen slots.
    pub fn transposed(&self, slots: [u32; 16]) -> impl Iterator<Item = Line> {
        let rows = slots.map(|slot| self.slot(slot));
        (0..self.stride).map(move |k| rows.map(|row| row[k]))
    }

    /// The bounds for the range of scales between two distances.
    pub fn bounds(&self, from: f64, to: f64) -> Bounds {
        let near = self.metric.chord(from) * self.metric.chord_ratio() * self.scale - self.error;
        // `min` also takes the NaN of an infinite distance at scale 0.
        let far = (self.metric.chord(to) * self.scale + self.error + 1.0).min(f64::from(u16::MAX));
        Bounds {
            near: near as u16,
            far: far as u16,
        }
    }

    /// Returns `(margin, share)`: of two pairs with lattice distances `x` and `y`, the first is
    /// nearer if `x < (y - margin) * share`.
    pub fn comparison(&self) -> (f64, f64) {
        let ratio = self.metric.chord_ratio();
        (self.error * (1.0 + 1.0 / ratio), ratio)
    }
}

/// Writes the packed row that is nearest to `coordinates`, and returns its squared distance from them.
pub(super) fn round_into(packed: &mut [i32], coordinates: impl Iterator<Item = f64>) -> f64 {
    let (mut length, mut moved) = (0, 0.0);
    let cells: &mut [i16] = pulp::bytemuck::cast_slice_mut(&mut packed[1..]);
    for (cell, x) in cells.iter_mut().zip(coordinates) {
        *cell = (x + 0.5f64.copysign(x)) as i16;
        length += i32::from(*cell).pow(2);
        moved += (x - f64::from(*cell)).powi(2);
    }
    packed[0] = length;
    moved
}

fn stride(points: &Points) -> usize {
    1 + points.dims().div_ceil(2)
}

/// Orders rows by halving them along their main direction, again and again.
fn arrange(order: &mut [(i32, u32)], by_row: &[i32], stride: usize) {
    if order.len() <= 16 {
        return;
    }
    let packed = |row: u32| &by_row[row as usize * stride..][..stride];
    let sample = order
        .iter()
        .step_by(order.len().isqrt())
        .map(|&(_, row)| packed(row));
    let direction = main_direction(sample.collect());
    with_lanes!(|lanes| for (key, row) in order.iter_mut() {
        *key = lanes.pair(packed(*row), &direction) - packed(*row)[0];
    });
    let half = (order.len() / 2).next_multiple_of(if order.len() > 64 { 64 } else { 16 });
    order.select_nth_unstable(half);
    let (low, high) = order.split_at_mut(half);
    if half * stride > GRAIN {
        rayon::join(
            || arrange(low, by_row, stride),
            || arrange(high, by_row, stride),
        );
    } else {
        arrange(low, by_row, stride);
        arrange(high, by_row, stride);
    }
}

/// Roughly the first principal component of some packed rows, packed likewise.
fn main_direction(sample: Vec<&[i32]>) -> Vec<i32> {
    let cells = |row: usize| pulp::bytemuck::cast_slice::<i32, i16>(&sample[row][1..]);
    let shape = (sample.len(), cells(0).len());
    let mut rows = ndarray::Array2::from_shape_fn(shape, |(row, k)| f32::from(cells(row)[k]));
    rows -= &(rows.sum_axis(ndarray::Axis(0)) / shape.0 as f32);
    let mut direction = rows.row(0).to_owned();
    for _ in 0..3 {
        let weights = rows.dot(&direction);
        direction.fill(0.0);
        for (row, weight) in rows.rows().into_iter().zip(weights) {
            direction.scaled_add(weight, &row);
        }
        direction /= direction.dot(&direction).sqrt().max(1e-9);
    }
    let mut packed = vec![0; sample[0].len()];
    let cells: &mut [i16] = pulp::bytemuck::cast_slice_mut(&mut packed[1..]);
    for (cell, x) in cells.iter_mut().zip(direction) {
        *cell = (x * 16_000.0) as i16;
    }
    packed
}
