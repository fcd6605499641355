//! Places new rows on a finished map, which stays as it is.
//!
//! A new row feels the same balance of pull and push as a fitted one did, so it settles inside its
//! cluster and not on the rim. All rows are pushed by one fixed sequence of fitted rows, so nothing
//! about a row but its vector decides where it goes.

use ndarray::Array2;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;

use super::UmapOptions;
use super::forces::{Curve, PUSH_WEIGHT, PUSHES, RATE};
use super::forces::{gather, scatter, schedule, squared_distance, with_dims};
use super::graph::{Link, memberships};
use crate::control::Reservation;
use crate::simd::F32x8;
use crate::space::Points;
use crate::space::nearest::Sieve;
use crate::{Control, Error, Result};

/// The steps that a new row takes. It is a prime, as a schedule's length must be.
const STEPS: usize = 401;

/// Fitted vectors with their positions.
pub struct UmapModel {
    sources: Points,
    positions: Vec<f32>,
    dims: usize,
    /// The fitted rows that a new row is linked to.
    k: usize,
    sieve: Sieve,
    curve: Curve,
    /// The coordinates of the rows that push, step by step, the same in every lane.
    pushers: Vec<F32x8>,
    _memory: Reservation,
}

impl UmapModel {
    /// The model of the map that [`umap`](super::umap) made of `sources` with these options.
    pub fn new(
        sources: Points,
        positions: Array2<f32>,
        options: &UmapOptions,
        control: &Control,
    ) -> Result<Self> {
        if sources.is_empty() {
            let what = "fitted rows";
            return Err(Error::TooFewRows {
                what,
                rows: 0,
                needed: 1,
            });
        }
        let dims = options.dims;
        let fits = positions.dim() == (sources.len(), dims) && dims > 0;
        if !fits || !positions.iter().all(|x| x.is_finite()) {
            return Err(Error::BadModel(format!(
                "each fitted row needs a position of {dims} finite numbers"
            )));
        }
        let memory = control.reserve(4 * positions.len() + 32 * STEPS * PUSHES * dims)?;
        let rows = sources.distinct_rows();
        let k = (options.neighbors.max(2) - 1).min(rows.len());
        let mut random = ChaCha8Rng::seed_from_u64(options.seed);
        let drawn = (0..STEPS * PUSHES).map(|_| rows[random.random_range(0..rows.len())]);
        let pushers = drawn.flat_map(|row| positions.row(row as usize));
        Ok(Self {
            pushers: pushers.map(|&x| F32x8::splat(x)).collect(),
            positions: positions.iter().copied().collect(),
            sieve: Sieve::approximate(&sources, &rows, k, control)?,
            curve: Curve::new(options.min_dist),
            sources,
            dims,
            k,
            _memory: memory,
        })
    }

    /// A position for each row, which depends on its vector and the model alone. A vector equal to
    /// a fitted one gets that one's position.
    ///
    /// # Panics
    /// If the points have another metric than the model's sources.
    pub fn transform(&self, points: &Points, control: &Control) -> Result<Array2<f32>> {
        self.sources.check_comparable(points)?;
        let dims = self.dims;
        let _memory =
            control.reserve(points.len() * (64 + self.k * size_of::<Link>() + 4 * dims))?;
        let queries = (points, &points.all_rows()[..]);
        let found = self
            .sieve
            .nearest(&self.sources, queries, self.k, control, |_, found| {
                (memberships(&found), found[0].1 == 0.0)
            })?;
        let mut placed = vec![0.0; points.len() * dims];
        let groups = placed.par_chunks_mut(8 * dims).zip(found.par_chunks(8));
        groups.try_for_each(|(placed, found)| {
            with_dims!(dims, self.place(found, dims, placed));
            control.check()
        })?;
        Ok(Array2::from_shape_vec((points.len(), dims), placed).expect("a position for each row"))
    }

    /// Places up to eight rows, given the links of each and whether it equals its first neighbour.
    #[inline(always)]
    fn place(&self, found: &[(Vec<Link>, bool)], dims: usize, placed: &mut [f32]) {
        let mut scratch = vec![F32x8::ZERO; 2 * dims];
        let (position, neighbour) = scratch.split_at_mut(dims);
        let (mut turns, mut starts) = ([[0; 8]; STEPS], [0; 8]);
        for (lane, (links, _)) in found.iter().enumerate() {
            schedule(&mut turns, lane, links, 0.5);
            starts[lane] = self.most_central(links, position, neighbour);
        }
        gather(position, &self.positions, &starts);
        for (step, turn) in turns.iter().enumerate() {
            gather(neighbour, &self.positions, turn);
            let mut others = [(&self.pushers[..], F32x8::splat(PUSH_WEIGHT)); PUSHES];
            for (index, other) in others.iter_mut().enumerate() {
                other.0 = &self.pushers[(step * PUSHES + index) * dims..][..dims];
            }
            let rate = RATE * (1.0 - step as f32 / STEPS as f32);
            self.curve.step(position, neighbour, others, rate);
        }
        scatter(position, placed);
        for (placed, (links, is_fitted)) in placed.chunks_mut(dims).zip(found) {
            if *is_fitted {
                placed.copy_from_slice(&self.positions[links[0].0 as usize * dims..][..dims]);
            }
        }
    }

    /// Of the eight nearest neighbours, the one whose position is most like those of all. Their
    /// mean would often lie in the void between two clusters. The blocks are scratch space.
    #[inline(always)]
    fn most_central(&self, links: &[Link], block: &mut [F32x8], other: &mut [F32x8]) -> u32 {
        let nearest: [u32; 8] = std::array::from_fn(|lane| links[lane.min(links.len() - 1)].0);
        gather(block, &self.positions, &nearest);
        let mut scores = F32x8::ZERO;
        for &(row, weight) in links {
            gather(other, &self.positions, &[row; 8]);
            let unlikeness = self.curve.unlikeness(squared_distance(block, other));
            scores = scores + unlikeness.map(|x| weight / (1.0 + x));
        }
        let better = |a: usize, b: usize| if scores.0[b] > scores.0[a] { b } else { a };
        nearest[(1..8).fold(0, better)]
    }
}
