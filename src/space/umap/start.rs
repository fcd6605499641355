//! The positions that a layout starts from: each connected part of the graph is spread along its
//! slowest modes of diffusion (a Laplacian eigenmap), round a projection of its mean vector.

use ndarray::{Array1, Array2, ArrayViewMut1, ArrayViewMut2, Axis};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;

use super::UmapOptions;
use super::graph::NeighbourGraph;
use crate::simd::{F32x8, with_simd};
use crate::space::Points;
use crate::space::sets::DisjointSets;
use crate::{Control, Result};

/// The standard deviation of each coordinate.
const SPREAD: f32 = 1.5;
/// Diffusion ends once a round leaves this share of the roughness.
const SETTLED: f32 = 0.9;

pub(super) fn spectral(
    points: &Points,
    graph: &NeighbourGraph,
    options: &UmapOptions,
    control: &Control,
) -> Result<Array2<f32>> {
    let (len, dims) = (graph.rows.len(), options.dims);
    let _memory = control.reserve((len + points.dims()) * (160 + 16 * dims))?;
    let mut random = ChaCha8Rng::seed_from_u64(options.seed);
    random.set_stream(1);
    let mut sets = DisjointSets::new(len);
    for (node, links) in (0..).zip(&graph.links) {
        control.check()?;
        for &(other, _) in links {
            sets.join(node, other);
        }
    }
    let parts = sets.groups();

    let mut modes = Array2::from_shape_simple_fn((len, dims), || random.random_range(-1.0..1.0));
    // Only long thin shapes, whose slow modes differ little, use up these steps.
    let budget = (30_000_000 / len).clamp(100, 3000);
    let (stage, mut taken, mut rough) = (control.stage(4 * budget), 0, f32::INFINITY);
    while taken < budget {
        let gap = (4.0 * rough).clamp(1e-4, 0.5);
        let steps = (3.0 / gap.sqrt()) as usize;
        for columns in modes.axis_chunks_iter_mut(Axis(1), 8) {
            diffuse(graph, columns, gap, steps, control)?;
        }
        for part in &parts {
            orthonormalise(&mut modes, part, &graph.degrees, control)?;
        }
        taken += steps;
        stage.advance(steps);
        let before = std::mem::replace(&mut rough, roughness(graph, &modes));
        if rough >= SETTLED * before {
            break;
        }
    }

    let centres = centres(points, graph, &parts, dims, &mut random, control)?;
    for (part, centre) in parts.iter().zip(centres.rows()) {
        let size = (part.len() as f32 / len as f32).sqrt();
        for &node in part {
            for (x, centre) in modes.row_mut(node as usize).into_iter().zip(centre) {
                let jitter = random.random_range(-1e-3..1e-3);
                *x = SPREAD * (2.0 * centre + size * x.clamp(-4.0, 4.0)) + jitter;
            }
        }
    }
    Ok(modes)
}

/// The mean of one minus the eigenvalues that the modes have reached, from a sample of the nodes.
fn roughness(graph: &NeighbourGraph, modes: &Array2<f32>) -> f32 {
    let (mut change, mut size) = (0.0, 1e-9);
    for node in (0..modes.nrows()).step_by(modes.nrows() / 2048 + 1) {
        for &(other, weight) in &graph.links[node] {
            for (x, y) in modes.row(node).iter().zip(modes.row(other as usize)) {
                change += weight * (x - y) * (x - y);
                size += weight * (x * x + y * y);
            }
        }
    }
    change / size
}

/// Applies a Chebyshev polynomial of the graph's random walk to up to eight columns. It favours the
/// modes with eigenvalues within `gap` of 1 far more than as many plain steps do.
fn diffuse(
    graph: &NeighbourGraph,
    mut columns: ArrayViewMut2<f32>,
    gap: f32,
    steps: usize,
    control: &Control,
) -> Result<()> {
    let (middle, radius) = (-gap / 2.0, 1.0 - gap / 2.0);
    let mut values = vec![F32x8::ZERO; columns.nrows()];
    for (lanes, row) in values.iter_mut().zip(columns.rows()) {
        lanes.0.iter_mut().zip(row).for_each(|(lane, &x)| *lane = x);
    }
    let mut older = vec![F32x8::ZERO; values.len()];
    for step in 0..steps {
        let factor = F32x8::splat(if step == 0 { 1.0 } else { 2.0 } / radius);
        older
            .par_chunks_mut(512)
            .enumerate()
            .try_for_each(|(task, older)| {
                with_simd!(for (node, older) in (512 * task..).zip(older) {
                    let mut sum = F32x8::ZERO;
                    for &(other, weight) in &graph.links[node] {
                        sum = sum + values[other as usize] * F32x8::splat(weight);
                    }
                    let mean = sum * F32x8::splat(1.0 / graph.degrees[node].max(1e-9));
                    *older = (mean - values[node] * F32x8::splat(middle)) * factor - *older;
                });
                control.check()
            })?;
        std::mem::swap(&mut values, &mut older);
    }
    for (lanes, row) in values.iter().zip(columns.rows_mut()) {
        lanes.0.iter().zip(row).for_each(|(&lane, x)| *x = lane);
    }
    Ok(())
}

/// Gives the columns mean 0, variance 1 and no correlation over the nodes of `part`, weighted by
/// degree. A column that depends on the earlier ones becomes 0.
fn orthonormalise(
    modes: &mut Array2<f32>,
    part: &[u32],
    degrees: &[f32],
    control: &Control,
) -> Result<()> {
    let mut weights: Array1<f32> = part
        .iter()
        .map(|&node| degrees[node as usize] + 1e-9)
        .collect();
    weights /= weights.sum();
    let mut basis = vec![Array1::ones(part.len())];
    for mut column in modes.columns_mut() {
        control.check()?;
        let mut own: Array1<f32> = part.iter().map(|&node| column[node as usize]).collect();
        for earlier in &basis {
            let overlap: f32 = (&own * &weights).dot(earlier);
            own.scaled_add(-overlap, earlier);
        }
        let deviation = (&own * &weights).dot(&own).sqrt();
        own *= if deviation > 1e-3 {
            1.0 / deviation
        } else {
            0.0
        };
        part.iter()
            .zip(&own)
            .for_each(|(&node, &x)| column[node as usize] = x);
        basis.push(own);
    }
    Ok(())
}

/// A random projection of each part's mean vector, with each column standardised.
fn centres(
    points: &Points,
    graph: &NeighbourGraph,
    parts: &[Vec<u32>],
    dims: usize,
    random: &mut impl Rng,
    control: &Control,
) -> Result<Array2<f32>> {
    let shape = (dims, points.dims());
    let projection = Array2::from_shape_simple_fn(shape, || random.random_range(-1.0..1.0));
    let mut centres = Array2::zeros((parts.len(), dims));
    for (mut centre, part) in centres.rows_mut().into_iter().zip(parts) {
        control.check()?;
        let sample = part.iter().step_by(part.len() / 256 + 1);
        let (mut mean, weight) = (Array1::zeros(points.dims()), 1.0 / sample.len() as f64);
        for &node in sample {
            mean.scaled_add(
                weight,
                &ndarray::aview1(points.row(graph.rows[node as usize])),
            );
        }
        centre.assign(&projection.dot(&mean));
    }
    centres.columns_mut().into_iter().for_each(standardise);
    Ok(centres.mapv(|x| x as f32))
}

fn standardise(mut column: ArrayViewMut1<f64>) {
    column -= column.mean().unwrap_or(0.0);
    let deviation = (column.dot(&column) / column.len() as f64).sqrt();
    column /= deviation.max(1e-150);
}
