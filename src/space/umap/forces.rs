//! One step of stochastic gradient descent for eight rows at once, each in its own lane.
//!
//! No lane affects another. Positions at squared distance `s` are alike by `1 / (1 + a * s^b)`.

use super::graph::{Link, degree};
use crate::simd::F32x8;

/// Random rows that push a row away in each step.
pub(super) const PUSHES: usize = 2;
/// The weight of a push. The reference has five pushes for every two pulls that a row feels.
pub(super) const PUSH_WEIGHT: f32 = 2.5 / PUSHES as f32;
/// The first learning rate, which falls evenly to 0. A higher one tears rings apart.
pub(super) const RATE: f32 = 0.25;
/// The largest force along a coordinate.
const CLIP: f32 = 4.0;

#[derive(Clone, Copy)]
pub(super) struct Curve {
    pub a: f32,
    pub b: f32,
}

impl Curve {
    /// The least-squares fit, up to distance 3, to a likeness that is 1 up to `min_dist` and then
    /// decays exponentially.
    pub fn new(min_dist: f64) -> Self {
        let min_dist = min_dist.clamp(0.0, 1.0);
        let (mut a, mut b) = (1.0, 1.0);
        for _ in 0..64 {
            let [mut aa, mut ab, mut bb, mut along_a, mut along_b] = [0.0; 5];
            for x in (1..300).map(|step| f64::from(step) * 3.0 / 299.0) {
                let power = x.powf(2.0 * b);
                let likeness = 1.0 / (1.0 + a * power);
                let residual = (min_dist - x).exp().min(1.0) - likeness;
                let by_a = -power * likeness * likeness;
                let by_b = by_a * a * 2.0 * x.ln();
                (aa, ab, bb) = (aa + by_a * by_a, ab + by_a * by_b, bb + by_b * by_b);
                (along_a, along_b) = (along_a + by_a * residual, along_b + by_b * residual);
            }
            // Whole Gauss-Newton steps overshoot where `min_dist` is large.
            let share = 0.25 / (aa * bb - ab * ab);
            a += share * (bb * along_a - ab * along_b);
            b += share * (aa * along_b - ab * along_a);
        }
        Self {
            a: a as f32,
            b: b as f32,
        }
    }

    /// `a * squared^b` within 12%, from the bits of a float, which are nearly its logarithm.
    #[inline(always)]
    pub fn unlikeness(self, squared: F32x8) -> F32x8 {
        const ONE: u32 = 1f32.to_bits();
        let b = (self.b * 4096.0) as u32;
        let offset = ONE.wrapping_sub((ONE >> 12).wrapping_mul(b));
        let power =
            |x: f32| f32::from_bits((x.to_bits() >> 12).wrapping_mul(b).wrapping_add(offset));
        squared.map(power) * F32x8::splat(self.a)
    }

    /// Pulls `position` towards `neighbour`, and pushes it from each of `others` by its weight.
    #[inline(always)]
    pub fn step(
        self,
        position: &mut [F32x8],
        neighbour: &[F32x8],
        others: [(&[F32x8], F32x8); PUSHES],
        rate: f32,
    ) {
        let (one, twice_b) = (F32x8::splat(1.0), F32x8::splat(2.0 * self.b));
        let squared = squared_distance(position, neighbour);
        let unlikeness = self.unlikeness(squared);
        let pull = (twice_b * unlikeness).zip(squared * (one + unlikeness), |x, y| x / y);
        let mut pushes = [F32x8::ZERO; PUSHES];
        for (push, (other, _)) in pushes.iter_mut().zip(&others) {
            let squared = squared_distance(position, other);
            let divisor = (squared + F32x8::splat(0.001)) * (one + self.unlikeness(squared));
            *push = twice_b.zip(divisor, |x, y| x / y);
        }
        for (k, x) in position.iter_mut().enumerate() {
            let mut force = clip(pull * (neighbour[k] - *x));
            for (&push, &(other, weight)) in pushes.iter().zip(&others) {
                force = clip(push * (*x - other[k])).mul_add(weight, force);
            }
            *x = force.mul_add(F32x8::splat(rate), *x);
        }
    }
}

/// Kept within the range in which [`Curve::unlikeness`] neither overflows nor underflows.
#[inline(always)]
pub(super) fn squared_distance(a: &[F32x8], b: &[F32x8]) -> F32x8 {
    let mut sum = F32x8::splat(1e-10);
    for (&x, &y) in a.iter().zip(&b[..a.len()]) {
        sum = (x - y).mul_add(x - y, sum);
    }
    sum.map(|x| if x < 1e10 { x } else { 1e10 })
}

#[inline(always)]
fn clip(force: F32x8) -> F32x8 {
    let force = force.map(|x| if x < CLIP { x } else { CLIP });
    force.map(|x| if x > -CLIP { x } else { -CLIP })
}

/// Puts eight rows of `positions` into the lanes of `block`, which has an element per coordinate.
#[inline(always)]
pub(super) fn gather(block: &mut [F32x8], positions: &[f32], rows: &[u32; 8]) {
    let dims = block.len();
    let mut sources = [positions; 8];
    for (source, &row) in sources.iter_mut().zip(rows) {
        *source = &positions[row as usize * dims..][..dims];
    }
    for (k, lanes) in block.iter_mut().enumerate() {
        let mut values = [0.0; 8];
        for (value, source) in values.iter_mut().zip(&sources) {
            *value = source[k];
        }
        *lanes = F32x8(values);
    }
}

/// Writes the lanes of `block` to as many rows as `positions` has.
#[inline(always)]
pub(super) fn scatter(block: &[F32x8], positions: &mut [f32]) {
    for (lane, position) in positions.chunks_exact_mut(block.len()).enumerate() {
        for (x, lanes) in position.iter_mut().zip(block) {
            *x = lanes.0[lane];
        }
    }
}

/// Fills a lane of `turns`, whose length is a prime, with the neighbours of `links`: each as often
/// as its weight says, at even intervals. `phase`, from 0 to 1, decides the rounding.
pub(super) fn schedule(turns: &mut [[u32; 8]], lane: usize, links: &[Link], phase: f32) {
    let len = turns.len();
    let (interval, stride) = (
        degree(links) / len as f32,
        (len as f64 * 0.618_034) as usize,
    );
    let (mut link, mut covered) = (0, links[0].1);
    let mut place = (phase * 4096.0) as usize % len;
    for turn in 0..len {
        while covered < (turn as f32 + phase) * interval && link + 1 < links.len() {
            link += 1;
            covered += links[link].1;
        }
        turns[place][lane] = links[link].0;
        place += stride;
        place -= if place >= len { len } else { 0 };
    }
}

/// Evaluates `$body` with SIMD, and with `$dims` as a constant if it is one of the usual values.
macro_rules! with_dims {
    ($dims:ident, $body:expr) => {
        match $dims {
            2 => $crate::simd::with_simd!({
                let $dims = 2;
                $body
            }),
            5 => $crate::simd::with_simd!({
                let $dims = 5;
                $body
            }),
            _ => $crate::simd::with_simd!($body),
        }
    };
}
pub(super) use with_dims;
