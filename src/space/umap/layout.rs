//! Moves the nodes of a graph until the pull of their neighbours and the push of the rest balance.
//!
//! A node takes steps in proportion to its degree. Nodes are therefore put in *slots* by degree,
//! and each group of eight slots steps together.

use ndarray::{Array2, Axis};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;

use super::UmapOptions;
use super::forces::{Curve, PUSH_WEIGHT, PUSHES, RATE, gather, scatter, schedule, with_dims};
use super::graph::NeighbourGraph;
use crate::simd::F32x8;
use crate::{Control, Result};

/// Turns in a node's schedule for each unit of its degree: weights are kept to one over this.
const RESOLUTION: f32 = 24.0;
/// The most blocks of eight random nodes that are drawn for a sweep, to push the others away.
const POOL: usize = 1024;
/// Groups in a parallel task.
const CHUNK: usize = 32;

/// Eight slots.
struct Group {
    /// The slots that pull them, step by step and round and round.
    turns: Vec<[u32; 8]>,
    /// Their mean degree.
    degree: f64,
}

/// What every group reads in one sweep.
struct Sweep<'a> {
    number: usize,
    rate: f32,
    curve: Curve,
    /// By slot.
    positions: &'a [f32],
    /// Blocks of random slots: their coordinates and then their numbers.
    pool: &'a [F32x8],
}

/// Returns the nodes' positions, given those that they start from.
pub(super) fn optimise(
    graph: &NeighbourGraph,
    start: Array2<f32>,
    options: &UmapOptions,
    control: &Control,
) -> Result<Array2<f32>> {
    let (len, dims) = start.dim();
    if len < 2 {
        return Ok(start);
    }
    let (degrees, blocks) = (&graph.degrees, len.min(POOL));
    let turns: usize = degrees.iter().map(|x| (RESOLUTION * x) as usize + 16).sum();
    let _memory = control.reserve(4 * turns + len * (24 + 8 * dims) + 32 * blocks * (dims + 1))?;
    let mut nodes: Vec<usize> = (0..len).collect();
    nodes.par_sort_by(|&a, &b| degrees[b].total_cmp(&degrees[a]));
    let mut slots = vec![0; len];
    for (slot, &node) in nodes.iter().enumerate() {
        slots[node] = slot;
    }
    let mut random = ChaCha8Rng::seed_from_u64(options.seed);
    let phases: Vec<f32> = (0..len).map(|_| random.random()).collect();
    let group = |nodes: &[usize]| {
        control.check()?;
        let degree = nodes.iter().map(|&node| degrees[node]).sum::<f32>() / nodes.len() as f32;
        let mut turns = vec![[0; 8]; next_prime((RESOLUTION * degree) as usize)];
        for (lane, &node) in nodes.iter().enumerate() {
            schedule(&mut turns, lane, &graph.links[node], phases[node]);
        }
        for other in turns.as_flattened_mut() {
            *other = slots[*other as usize] as u32;
        }
        let degree = f64::from(degree);
        Ok(Group { turns, degree })
    };
    let groups: Vec<Group> = nodes.par_chunks(8).map(group).collect::<Result<_>>()?;

    let mut positions: Vec<f32> = nodes
        .iter()
        .flat_map(|&node| start.row(node))
        .copied()
        .collect();
    let (mut moved, mut pool) = (positions.clone(), vec![F32x8::ZERO; blocks * (dims + 1)]);
    // Each sweep is half an epoch of the reference, in which an edge pulls each of its ends twice.
    let sweeps = if len > 10_000 { 400 } else { 1000 };
    let (curve, stage) = (Curve::new(options.min_dist), control.stage(sweeps));
    for number in 0..sweeps {
        for block in pool.chunks_exact_mut(dims + 1) {
            let drawn = [0; 8].map(|_| random.random_range(0..len as u32));
            gather(&mut block[..dims], &positions, &drawn);
            block[dims] = F32x8(drawn.map(|slot| slot as f32));
        }
        let sweep = Sweep {
            number,
            rate: RATE * (1.0 - number as f32 / sweeps as f32),
            curve,
            positions: &positions,
            pool: &pool,
        };
        let tasks = moved
            .par_chunks_mut(CHUNK * 8 * dims)
            .zip(groups.par_chunks(CHUNK));
        tasks.enumerate().try_for_each(|(task, (moved, groups))| {
            with_dims!(dims, sweep.run(task * CHUNK, groups, dims, moved));
            control.check()
        })?;
        std::mem::swap(&mut positions, &mut moved);
        stage.advance(1);
    }
    let by_slot = Array2::from_shape_vec((len, dims), positions).expect("a position for each slot");
    Ok(by_slot.select(Axis(0), &slots))
}

impl Sweep<'_> {
    /// Writes the next positions of `groups`, the first of which has the number `first`.
    #[inline(always)]
    fn run(&self, first: usize, groups: &[Group], dims: usize, moved: &mut [f32]) {
        let mut scratch = vec![F32x8::ZERO; 2 * dims];
        let (position, neighbour) = scratch.split_at_mut(dims);
        let (last, blocks) = (
            self.positions.len() / dims - 1,
            self.pool.len() / (dims + 1),
        );
        let mut block = first * 7919 % blocks;
        for ((number, group), moved) in (first..).zip(groups).zip(moved.chunks_mut(8 * dims)) {
            let slots: [u32; 8] = std::array::from_fn(|lane| (8 * number + lane).min(last) as u32);
            let own = F32x8(slots.map(|slot| slot as f32));
            gather(position, self.positions, &slots);
            let taken = |sweeps: usize| (sweeps as f64 * group.degree) as usize;
            let mut turn = taken(self.number) % group.turns.len();
            for _ in taken(self.number)..taken(self.number + 1) {
                gather(neighbour, self.positions, &group.turns[turn]);
                turn = if turn + 1 == group.turns.len() {
                    0
                } else {
                    turn + 1
                };
                let mut others = [(self.pool, F32x8::ZERO); PUSHES];
                for other in &mut others {
                    let drawn = &self.pool[block * (dims + 1)..][..dims + 1];
                    let weight = |a: f32, b: f32| if a == b { 0.0 } else { PUSH_WEIGHT };
                    *other = (&drawn[..dims], drawn[dims].zip(own, weight));
                    block = if block + 1 == blocks { 0 } else { block + 1 };
                }
                self.curve.step(position, neighbour, others, self.rate);
            }
            scatter(position, moved);
        }
    }
}

fn next_prime(from: usize) -> usize {
    let is_prime = |x: &usize| (2..=x.isqrt()).all(|divisor| !x.is_multiple_of(divisor));
    (from.max(2)..).find(is_prime).unwrap_or(2)
}
