//! On inputs too large for the oracle: what must not change the result, and what must stop it.

use std::sync::Arc;

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::{Case, all, close, holes};
use crate::control::FixedBudget;
use crate::space::{Graph, Metric, Space, landmarks};
use crate::topology::{Hole, Landscape};
use crate::{Control, Error};

/// A graph is swept edge by edge, with no lattice and no watch.
#[test]
fn skipping_edges_gives_the_holes_of_the_full_sweep() {
    for seed in 0..45 {
        let (points, control) = (all(&Case::new(seed, 700)), Control::default());
        let len = points.len() as u32;
        let pairs = (0..len).flat_map(|a| (0..a).map(move |b| (a, b)));
        let graph = Graph::new(
            points.len(),
            pairs.map(|(a, b)| (a, b, points.distance(a, b))).collect(),
            &control,
        );
        let expected = holes(Space::Graph(&graph.unwrap()), &control);
        assert_eq!(
            holes(Space::Points(&points), &control),
            expected,
            "seed {seed}"
        );
    }
}

#[test]
fn threads_change_nothing() {
    for seed in 0..6 {
        let case = Case::new(seed, 900);
        let (len, control) = (case.vectors.len(), Control::default());
        let run = || {
            let (base, added) = (case.points(0..len / 2), case.points(len / 2..len));
            let landscape = Landscape::new(&base, 0.0, &control).unwrap();
            let rows: Vec<u32> = (0..added.len() as u32).collect();
            (
                landscape
                    .barcode()
                    .boundaries(usize::MAX, &control)
                    .unwrap(),
                landscape.mixup(&added, &rows, &control).unwrap(),
                landscape.solo_mixups(&added, &control).unwrap(),
                landmarks(&base, 40, &control).unwrap(),
            )
        };
        let with = |threads| {
            rayon::ThreadPoolBuilder::new()
                .num_threads(threads)
                .build()
                .unwrap()
                .install(run)
        };
        assert_eq!(with(1), with(5), "seed {seed}");
    }
}

#[test]
fn less_memory_gives_the_same_holes_and_too_little_is_refused_at_once() {
    let mut random = ChaCha8Rng::seed_from_u64(0);
    let flat = |_| [random.random(), random.random()].repeat(20);
    let points = all(&Case {
        vectors: (0..6000).map(flat).collect(),
        metric: Metric::Euclidean,
    });
    let run = |bytes| {
        let control = Control::new(Arc::new(FixedBudget::new(bytes)));
        let found = holes(Space::Points(&points), &control);
        assert_eq!(
            control.available_memory(),
            bytes,
            "memory was not given back"
        );
        (found, control.counters())
    };
    let (expected, ample) = run(usize::MAX);
    let (found, tight) = run(ample.peak_memory * 2 / 3);
    assert!(found == expected, "{:?}", found.err());
    assert!(tight.peak_memory <= ample.peak_memory * 2 / 3);
    let (refused, counters) = run(100_000);
    assert!(matches!(
        refused,
        Err(Error::OutOfMemory {
            needed: 100_001..,
            available: 100_000
        })
    ));
    assert_eq!(counters.passes, 0);
}

#[test]
fn less_memory_takes_more_passes() {
    let len = 1500;
    let pairs = (0..len).flat_map(|a| (0..a).map(move |b| (a, b)));
    let round_a_ring = pairs.map(|(a, b): (u32, u32)| (a, b, f64::from((a - b).min(len + b - a))));
    let graph = Graph::new(len as usize, round_a_ring.collect(), &Control::default()).unwrap();
    let run = |bytes| {
        let control = Control::new(Arc::new(FixedBudget::new(bytes)));
        let found = holes(Space::Graph(&graph), &control).unwrap();
        // A ring is filled by the first triangle that goes round it.
        assert_eq!(
            found
                .iter()
                .map(|hole| (hole.birth, hole.death))
                .collect::<Vec<_>>(),
            [(1.0, 500.0)]
        );
        control.counters().passes
    };
    assert!(run(3 << 20) > 2 * run(usize::MAX));
}

#[test]
fn a_cancelled_control_stops_the_work() {
    let (points, control) = (all(&Case::new(0, 300)), Control::default());
    control.cancel();
    assert_eq!(
        holes(Space::Points(&points), &control),
        Err(Error::Cancelled)
    );
}

/// The far point leaves the lattice no resolution for the others.
#[test]
fn a_far_outlier_changes_no_hole() {
    let mut case = Case::new(0, 400);
    let expected = holes(Space::Points(&all(&case)), &Control::default()).unwrap();
    case.vectors.push(vec![1e12; case.vectors[0].len()]);
    assert!(!expected.is_empty());
    assert_eq!(
        holes(Space::Points(&all(&case)), &Control::default()),
        Ok(expected)
    );
}

#[test]
fn landmarks_are_the_farthest_points_and_keep_their_bound() {
    for seed in 0..30 {
        let (points, control) = (all(&Case::new(seed, 300)), Control::default());
        let chosen = landmarks(&points, points.len() / 2, &control).unwrap();
        let mut rows = vec![0];
        let gap = |row, rows: &[u32]| {
            rows.iter()
                .map(|&other| points.distance(row, other))
                .fold(f64::MAX, f64::min)
        };
        let farthest = |rows: &[u32]| {
            (0..points.len() as u32)
                .rev()
                .max_by(|&a, &b| gap(a, rows).total_cmp(&gap(b, rows)))
                .unwrap()
        };
        while rows.len() < chosen.rows.len() {
            rows.push(farthest(&rows));
        }
        // Rounding can settle a tie between cosines either way.
        if points.metric() != Metric::Cosine {
            rows.sort_unstable();
            assert_eq!(chosen.rows, rows, "seed {seed}");
            assert!(close(chosen.error_bound, 2.0 * gap(farthest(&rows), &rows)));
        }
        // Matched bars differ by at most the bound at each end, and so do bars of equal rank.
        let exact = holes(Space::Points(&points), &control).unwrap();
        let rough = holes(
            Space::Points(&points.select(&chosen.rows, &control).unwrap()),
            &control,
        )
        .unwrap();
        for rank in 0..exact.len().max(rough.len()) {
            let [a, b] =
                [&exact, &rough].map(|holes| holes.get(rank).map_or(0.0, Hole::persistence));
            assert!(
                (a - b).abs() <= 2.0 * chosen.error_bound + 1e-9,
                "seed {seed}"
            );
        }
    }
}
