use ndarray::{ArrayView1, array, s};

use super::forces::{Curve, schedule};
use super::*;
use crate::Error;
use crate::simd::F32x8;
use crate::space::Metric;
use crate::space::testing::{blobs, on_threads, points, refusing_controls, squared};

fn options(dims: usize) -> UmapOptions {
    UmapOptions {
        dims,
        ..UmapOptions::default()
    }
}

fn fit(vectors: &Array2<f64>, options: &UmapOptions) -> Array2<f32> {
    umap(
        &points(vectors, Metric::Euclidean),
        options,
        &Control::default(),
    )
    .unwrap()
}

fn model(vectors: &Array2<f64>, positions: &Array2<f32>) -> UmapModel {
    let (sources, options) = (
        points(vectors, Metric::Euclidean),
        options(positions.ncols()),
    );
    UmapModel::new(sources, positions.clone(), &options, &Control::default()).unwrap()
}

fn place(model: &UmapModel, vectors: &Array2<f64>) -> Array2<f32> {
    model
        .transform(&points(vectors, Metric::Euclidean), &Control::default())
        .unwrap()
}

/// The rows of `positions`, nearest to `to` first.
fn ranked(positions: &Array2<f32>, to: ArrayView1<f32>) -> Vec<usize> {
    let mut rows: Vec<usize> = (0..positions.nrows()).collect();
    rows.sort_by_cached_key(|&row| squared(positions.row(row), to).to_bits());
    rows
}

#[test]
fn the_curve_is_the_references_and_its_power_is_close() {
    for (min_dist, a, b) in [
        (0.0, 1.933, 0.790),
        (0.1, 1.577, 0.895),
        (1.0, 0.115, 1.929),
    ] {
        let curve = Curve::new(min_dist);
        assert!((curve.a - a).abs() < 2e-3 && (curve.b - b).abs() < 2e-3);
        for squared in (-230..230).map(|step| (step as f32 / 10.0).exp()) {
            let ratio = curve.unlikeness(F32x8::splat(squared)).0[0] / (a * squared.powf(b));
            assert!((0.88..1.08).contains(&ratio), "{squared}: {ratio}");
        }
    }
}

#[test]
fn memberships_sum_to_the_logarithm_and_turns_follow_them() {
    let found: Vec<(u32, f64)> = (0..15)
        .map(|row| (row, 3.0 + f64::from(row).sqrt()))
        .collect();
    let links = graph::memberships(&found);
    assert_eq!(links[0], (0, 1.0));
    assert!((graph::degree(&links) - 4.0).abs() < 0.01);
    assert!((links[4].1 - links[1].1.powi(2)).abs() < 1e-5);
    let mut turns = [[u32::MAX; 8]; 101];
    schedule(&mut turns, 3, &links, 0.3);
    for (row, weight) in links {
        let count = turns.iter().filter(|turn| turn[3] == row).count();
        assert!((count as f32 - 101.0 * weight / 4.0).abs() < 1.05);
    }
}

#[test]
fn a_ring_stays_a_ring() {
    let mut vectors = blobs((400, 10), 1, 0.02, 1);
    for (row, mut vector) in vectors.rows_mut().into_iter().enumerate() {
        let angle = row as f64 * std::f64::consts::TAU / 400.0;
        vector[2] += angle.cos();
        vector[7] += angle.sin();
    }
    for seed in 0..3 {
        let positions = fit(&vectors, &UmapOptions { seed, ..options(2) });
        for row in 0..400 {
            let near = ranked(&positions, positions.row(row));
            let apart = |other: usize| row.abs_diff(other).min(400 - row.abs_diff(other));
            assert!(
                near[..10].iter().all(|&other| apart(other) < 25),
                "{seed}: {row} is crossed"
            );
            assert!(
                near[..40].contains(&((row + 1) % 400)),
                "{seed}: {row} is torn"
            );
        }
    }
}

#[test]
fn blobs_stay_apart_and_the_map_is_centred() {
    for dims in [2, 5, 9] {
        let positions = fit(&blobs((360, 20), 12, 0.05, 2), &options(dims));
        assert!(
            positions
                .mean_axis(Axis(0))
                .unwrap()
                .iter()
                .all(|x| x.abs() < 1e-4)
        );
        for row in 0..360 {
            let near = ranked(&positions, positions.row(row));
            assert!(near[..20].iter().all(|other| other % 12 == row % 12));
        }
    }
}

#[test]
fn the_bytes_depend_on_the_seed_and_not_on_the_threads() {
    let vectors = blobs((1100, 8), 4, 0.3, 3);
    let positions = on_threads(1, || fit(&vectors, &options(5)));
    assert_eq!(on_threads(3, || fit(&vectors, &options(5))), positions);
    assert_ne!(
        fit(
            &vectors,
            &UmapOptions {
                seed: 1,
                ..options(5)
            }
        ),
        positions
    );
}

#[test]
fn new_rows_land_inside_their_clusters_whatever_their_batch() {
    let vectors = blobs((1200, 30), 4, 0.1, 4);
    let [old, new] = [s![..800, ..], s![800.., ..]].map(|rows| vectors.slice(rows).to_owned());
    let positions = fit(&old, &options(2));
    let model = model(&old, &positions);
    let placed = on_threads(3, || place(&model, &new));
    let few = [399, 7, 7, 130];
    let alone = on_threads(1, || place(&model, &new.select(Axis(0), &few)));
    assert_eq!(alone, placed.select(Axis(0), &few));
    assert_eq!(place(&model, &old), positions);
    for blob in 0..4 {
        let [old, new] = [&positions, &placed].map(|all| all.slice(s![blob..;4, ..]));
        let centre = old.mean_axis(Axis(0)).unwrap();
        let radius = |row| squared(row, centre.view());
        let mut radii: Vec<f64> = old.rows().into_iter().map(radius).collect();
        radii.sort_by(f64::total_cmp);
        // A fifth of the fitted rows are beyond this radius.
        let outer = new
            .rows()
            .into_iter()
            .filter(|&row| radius(row) > radii[160])
            .count();
        assert!((3..=30).contains(&outer), "{outer} of 100");
    }
}

#[test]
fn a_handful_of_rows_and_copies_are_ordinary_input() {
    for distinct in 1..=6 {
        let vectors = blobs((30, 3), distinct, 0.0, 5);
        for neighbors in [0, 15] {
            let positions = fit(
                &vectors,
                &UmapOptions {
                    neighbors,
                    ..options(5)
                },
            );
            assert!(positions.iter().all(|x| x.abs() < 100.0));
            for row in 0..30 {
                assert_eq!(positions.row(row) == positions.row(0), row % distinct == 0);
            }
            let model = model(&vectors, &positions);
            assert_eq!(place(&model, &vectors), positions);
            assert!(
                place(&model, &(&vectors + 0.1))
                    .iter()
                    .all(|x| x.abs() < 100.0)
            );
        }
    }
    assert_eq!(fit(&Array2::zeros((0, 3)), &options(2)).dim(), (0, 2));
    assert_eq!(fit(&array![[4.0]], &options(2)), array![[0.0, 0.0]]);
}

#[test]
fn bad_models_cancellation_and_lack_of_memory_are_errors() {
    let sources = || points(&blobs((50, 3), 2, 0.1, 6), Metric::Cosine);
    for positions in [Array2::zeros((49, 2)), Array2::from_elem((50, 2), f32::NAN)] {
        let model = UmapModel::new(sources(), positions, &options(2), &Control::default());
        assert!(matches!(model, Err(Error::BadModel(_))));
    }
    let [cancelled, short] =
        refusing_controls().map(|control| umap(&sources(), &options(2), &control));
    assert_eq!(cancelled, Err(Error::Cancelled));
    assert!(matches!(short, Err(Error::OutOfMemory { .. })));
}
