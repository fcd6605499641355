use ndarray::{Array2, s};

use super::*;
use crate::Error;
use crate::space::Metric;
use crate::space::testing::{blobs, on_threads, points, refusing_controls};

fn brute_force(candidates: &Points, queries: &Points, k: usize) -> Vec<Vec<(u32, f64)>> {
    let nearest = |query| {
        let distance = |row| {
            candidates
                .metric()
                .distance(queries.row(query), candidates.row(row))
        };
        let mut all: Vec<_> = (0..candidates.len() as u32)
            .map(|row| (row, distance(row)))
            .collect();
        all.sort_by(|a, b| a.1.total_cmp(&b.1));
        all.truncate(k);
        all
    };
    (0..queries.len() as u32).map(nearest).collect()
}

fn assert_exact(candidates: &Array2<f64>, queries: &Array2<f64>, metric: Metric) {
    let (control, queries) = (Control::default(), points(queries, metric));
    let index = NearestIndex::new(points(candidates, metric), &control).unwrap();
    for k in [0, 1, 7, usize::MAX] {
        let found = index.search(&queries, k, &control).unwrap();
        assert!(
            found == brute_force(&index.candidates, &queries, k),
            "{metric:?}, k = {k}"
        );
    }
}

#[test]
fn every_metric_agrees_with_brute_force() {
    for metric in [Metric::Cosine, Metric::Euclidean, Metric::JensenShannon] {
        for (rows, dims) in [(0, 3), (1, 3), (17, 1), (300, 2), (500, 33)] {
            let vectors = blobs((rows + 41, dims), 5, 0.1, 1);
            let candidates = vectors.slice(s![..rows, ..]).to_owned();
            let queries = vectors.slice(s![rows.saturating_sub(9).., ..]).to_owned();
            assert_exact(&candidates, &queries, metric);
        }
    }
}

#[test]
fn ties_and_copies_break_by_row() {
    let vectors = blobs((400, 3), 4, 0.5, 2).mapv(|x| (2.0 * x).round() + 1.0);
    for metric in [Metric::Cosine, Metric::Euclidean, Metric::JensenShannon] {
        assert_exact(&vectors, &vectors.slice(s![..30, ..]).to_owned(), metric);
        assert_exact(&Array2::ones((90, 3)), &vectors, metric);
    }
}

#[test]
fn outliers_and_extreme_scales_stay_exact() {
    let mut vectors = blobs((300, 6), 3, 0.1, 3);
    for (row, factor) in [(5, 1e9), (6, 1.1e9), (40, -30.0), (41, 4.0), (299, 1e140)] {
        vectors.row_mut(row).mapv_inplace(|x| x * factor);
    }
    for scale in [1.0, 1e-130, 1e-200] {
        assert_exact(
            &(&vectors * scale),
            &(&vectors * 1.5 * scale),
            Metric::Euclidean,
        );
    }
    let tight = blobs((200, 6), 1, 1e-9, 4);
    assert_exact(&tight, &tight, Metric::Cosine);
    assert_exact(&tight, &tight, Metric::JensenShannon);
}

#[test]
fn the_approximate_search_finds_most_neighbours_in_any_batch_on_any_threads() {
    let (control, all) = (
        Control::default(),
        points(&blobs((6000, 16), 12, 0.4, 5), Metric::Cosine),
    );
    let rows = all.all_rows();
    let search = |queries: &[u32]| {
        let sieve = Sieve::with_reach(&all, &rows, 600, &control).unwrap();
        sieve
            .nearest(&all, (&all, queries), 10, &control, |_, found| found)
            .unwrap()
    };
    let found = on_threads(3, || search(&rows[..200]));
    assert_eq!(on_threads(1, || search(&rows[77..80])), found[77..80]);
    let exact = brute_force(&all, &all.select(&rows[..200], &control).unwrap(), 10);
    let mut hits = 0;
    for (found, exact) in found.iter().zip(&exact) {
        assert_eq!(found[0], exact[0]);
        hits += found.iter().filter(|x| exact.contains(x)).count();
    }
    assert!((1800..2000).contains(&hits), "{hits}");
}

#[test]
fn a_search_is_refused_for_other_dimensions_cancellation_and_lack_of_memory() {
    let of_dims = |dims| points(&blobs((100, dims), 2, 0.1, 6), Metric::Cosine);
    let index = NearestIndex::new(of_dims(4), &Control::default()).unwrap();
    let error = index.search(&of_dims(5), 1, &Control::default());
    assert_eq!(error, Err(Error::DimensionMismatch { base: 4, added: 5 }));
    let [cancelled, short] =
        refusing_controls().map(|control| index.search(&of_dims(4), 1, &control));
    assert_eq!(cancelled, Err(Error::Cancelled));
    assert!(matches!(short, Err(Error::OutOfMemory { .. })));
}
