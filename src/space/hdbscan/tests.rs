use ndarray::{Array2, array};

use super::*;
use crate::space::testing::{blobs, on_threads, refusing_controls, squared};

/// Squared reachability, squared length and ends.
type PlainEdge = (f64, f64, usize, usize);

fn prim(vectors: &Array2<f64>, min_samples: usize) -> Vec<PlainEdge> {
    let len = vectors.nrows();
    let lengths =
        Array2::from_shape_fn((len, len), |(a, b)| squared(vectors.row(a), vectors.row(b)));
    let core = |row| {
        let mut lengths = lengths.row(row).to_vec();
        lengths.sort_by(f64::total_cmp);
        lengths[min_samples.min(len - 1)]
    };
    let cores: Vec<f64> = (0..len).map(core).collect();
    let edge = |a: usize, b: usize| {
        let length = lengths[[a, b]];
        (
            length.max(cores[a]).max(cores[b]),
            length,
            a.min(b),
            a.max(b),
        )
    };
    let mut outside: Vec<(PlainEdge, usize)> = (1..len).map(|row| (edge(0, row), row)).collect();
    let mut tree = Vec::new();
    while !outside.is_empty() {
        outside.sort_by(|a, b| b.partial_cmp(a).unwrap());
        let (least, added) = outside.pop().unwrap();
        tree.push(least);
        for (best, row) in &mut outside {
            if edge(added, *row) < *best {
                *best = edge(added, *row);
            }
        }
    }
    tree.sort_by(|a, b| a.partial_cmp(b).unwrap());
    tree
}

/// The rows that `edges` connect to `row`, and the edges among them.
fn side(row: usize, edges: &[PlainEdge]) -> (Vec<usize>, Vec<PlainEdge>) {
    let mut rows = std::collections::BTreeSet::from([row]);
    loop {
        let touching = edges
            .iter()
            .filter(|e| rows.contains(&e.2) || rows.contains(&e.3));
        let (touching, known): (Vec<PlainEdge>, _) = (touching.copied().collect(), rows.len());
        rows.extend(touching.iter().flat_map(|e| [e.2, e.3]));
        if rows.len() == known {
            return (rows.into_iter().collect(), touching);
        }
    }
}

/// Cuts a cluster's edges from the longest down. Returns the best clusters and their stability.
fn best_clusters(
    (rows, mut edges): (Vec<usize>, Vec<PlainEdge>),
    birth: Option<f64>,
    min_size: usize,
) -> (f64, Vec<Vec<usize>>) {
    let (mut stability, mut inner, mut clusters) = (0.0, 0.0, Vec::new());
    while let Some((reach, _, a, b)) = edges.pop() {
        let (density, sides) = (1.0 / reach.sqrt(), [side(a, &edges), side(b, &edges)]);
        let large = sides.iter().filter(|side| side.0.len() >= min_size).count();
        edges.clear();
        for side in sides {
            if large == 1 && side.0.len() >= min_size {
                edges = side.1;
                continue;
            }
            stability += side.0.len() as f64 * (density - birth.unwrap_or(0.0));
            if large == 2 {
                let (more, found) = best_clusters(side, Some(density), min_size);
                inner += more;
                clusters.extend(found);
            }
        }
    }
    match birth {
        Some(_) if stability >= inner => (stability, vec![rows]),
        _ => (inner, clusters),
    }
}

/// Compares with the plain algorithm, on one thread and on three, and returns the cluster count.
fn assert_exact(vectors: &Array2<f64>, min_size: usize, min_samples: Option<usize>) -> usize {
    let tree = prim(vectors, min_samples.unwrap_or(min_size));
    let (_, mut clusters) = best_clusters(side(0, &tree), None, min_size);
    clusters.sort_by_key(|rows| (std::cmp::Reverse(rows.len()), rows[0]));
    let label = |row| {
        clusters
            .iter()
            .position(|rows| rows.contains(&row))
            .map(|x| x as u32)
    };
    let expected: Vec<_> = (0..vectors.nrows()).map(label).collect();
    for threads in [1, 3] {
        let run = || hdbscan(vectors.view(), min_size, min_samples, &Control::default());
        assert_eq!(on_threads(threads, run).unwrap(), expected);
    }
    clusters.len()
}

#[test]
fn clusters_are_those_of_the_plain_algorithm() {
    for (dims, width) in [(1, 0.02), (2, 0.08), (5, 0.2), (40, 0.3)] {
        let vectors = blobs((330, dims), 7, width, dims as u64);
        for (min_size, min_samples) in [(5, None), (2, Some(1)), (12, Some(25))] {
            assert!(assert_exact(&vectors, min_size, min_samples) >= 2);
        }
    }
}

#[test]
fn ties_and_copies_are_as_in_the_plain_algorithm() {
    for (dims, width, steps) in [(2, 0.1, 8.0), (3, 0.15, 12.0), (14, 0.1, 2.0)] {
        let vectors = blobs((300, dims), 5, width, 9).mapv(|x| (steps * x).round());
        for (min_size, min_samples) in [(4, None), (15, None), (3, Some(20))] {
            assert!(assert_exact(&vectors, min_size, min_samples) >= 2);
        }
    }
}

#[test]
fn equal_rows_are_noise_alone_and_clusters_beside_others() {
    assert_eq!(assert_exact(&Array2::ones((20, 3)), 3, None), 0);
    assert_eq!(assert_exact(&Array2::ones((20, 0)), 3, None), 0);
    let two = Array2::from_shape_fn((50_000, 2), |(row, _)| f64::from(row % 3 == 0));
    let labels = hdbscan(two.view(), 15, None, &Control::default()).unwrap();
    assert!(
        (0..)
            .zip(labels)
            .all(|(row, label)| label == Some(u32::from(row % 3 == 0)))
    );
}

#[test]
fn small_and_bad_inputs() {
    let (control, four) = (Control::default(), array![[0.0], [1.0], [7.0], [9.0]]);
    assert_eq!(assert_exact(&four, 2, Some(1)), 2);
    assert_exact(&four, 2, Some(100));
    assert_eq!(
        hdbscan(Array2::zeros((0, 2)).view(), 5, None, &control),
        Ok(vec![])
    );
    let few = hdbscan(four.view(), 3, None, &control);
    assert!(matches!(
        few,
        Err(Error::TooFewRows {
            rows: 4,
            needed: 6,
            ..
        })
    ));
    let bad = hdbscan((&four / 0.0).view(), 2, None, &control);
    assert!(matches!(bad, Err(Error::BadVector { row: 0, .. })));
    let [cancelled, short] =
        refusing_controls().map(|control| hdbscan(four.view(), 2, None, &control));
    assert_eq!(cancelled, Err(Error::Cancelled));
    assert!(matches!(short, Err(Error::OutOfMemory { .. })));
}
