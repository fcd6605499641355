//! Seeded property tests of the engine against the [`oracle`].

mod extremes;
mod invariance;
mod memory;
mod oracle;

use std::collections::BTreeMap;

use ndarray::Array2;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;

use self::oracle::{Matrix, Pair, Reduction};
use super::{Barcode, Hole, Landscape, components};
use crate::Control;
use crate::space::{Graph, Metric, Points, Space};

const TOLERANCE: f64 = 1e-9;

fn close(a: f64, b: f64) -> bool {
    a == b || (a - b).abs() < TOLERANCE
}

/// A random input: smooth, or full of ties and duplicates, in few dimensions or many.
struct Case {
    vectors: Vec<Vec<f64>>,
    metric: Metric,
}

impl Case {
    fn new(seed: u64, most_rows: usize) -> Self {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        let metric = [Metric::Euclidean, Metric::Cosine, Metric::JensenShannon][seed as usize % 3];
        let len = random.random_range(most_rows / 3..=most_rows);
        let dims =
            [2, 3, 5, 40][random.random_range(0..4)] + usize::from(metric != Metric::Euclidean);
        let shape = random.random_range(0..5);
        let vector = |row: usize| {
            let angle = random.random::<f64>() * std::f64::consts::TAU;
            let element = |k: usize| match shape {
                0 => random.random::<f64>(),
                1 => f64::from(random.random_range(0..1 + 12 / dims.min(12) as u32)),
                2 => 2.0 + (angle + k as f64).cos() + 0.2 * random.random::<f64>(),
                3 => ((row % 4 * (k + 3)) % 5) as f64 + random.random::<f64>().powi(3),
                _ => {
                    random.random::<f64>()
                        * if row % 17 == 5 && k == row % dims {
                            30.0
                        } else {
                            1.0
                        }
                }
            };
            let mut vector: Vec<f64> = (0..dims).map(element).collect();
            vector[0] += f64::from(vector.iter().all(|&x| x == 0.0));
            vector
        };
        let mut vectors: Vec<_> = (0..len).map(vector).collect();
        for _ in 0..seed % 4 * len as u64 / 16 {
            vectors[random.random_range(0..len)] = vectors[random.random_range(0..len)].clone();
        }
        Self { vectors, metric }
    }

    fn points(&self, rows: std::ops::Range<usize>) -> Points {
        let vectors = &self.vectors[rows];
        let array = Array2::from_shape_fn((vectors.len(), self.vectors[0].len()), |(row, k)| {
            vectors[row][k]
        });
        Points::new(array, self.metric, &Control::default()).unwrap()
    }

    fn matrix(&self, rows: impl Iterator<Item = usize>) -> Matrix {
        oracle::distances(
            &rows
                .map(|row| self.vectors[row].clone())
                .collect::<Vec<_>>(),
            self.metric,
        )
    }
}

fn holes(space: Space<'_>, control: &Control) -> crate::Result<Vec<Hole>> {
    Ok(Barcode::new(space, f64::INFINITY, control)?
        .holes()
        .to_vec())
}

fn all(case: &Case) -> Points {
    case.points(0..case.vectors.len())
}

/// Runs `check` on many small cases and a few that span several words of a bitset, and returns
/// the sum of its counts, so that a test can tell that it was not empty.
fn for_cases(small: u64, large: u64, check: impl Fn(&Case) -> usize + Sync) -> usize {
    let count = |seed| {
        let case = Case::new(seed, if seed < small { 30 } else { 100 });
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| check(&case)));
        outcome.unwrap_or_else(|_| panic!("seed {seed} failed"))
    };
    (0..small + large).into_par_iter().map(count).sum()
}

/// Checks the bars of both dimensions and the boundaries, and returns how many holes there are.
fn check_space(space: Space<'_>, matrix: &Matrix, max_distance: f64) -> usize {
    let control = Control::default();
    let cut = |&length: &f64| {
        if length <= max_distance + 1e-13 {
            length
        } else {
            f64::INFINITY
        }
    };
    let matrix: Matrix = matrix
        .iter()
        .map(|row| row.iter().map(cut).collect())
        .collect();
    let length = |[a, b]: Pair| matrix[a as usize][b as usize];
    let reduction = Reduction::new(&matrix, matrix.len());
    let (merges, births) = reduction.merges_and_births(matrix.len());

    let mut deaths: BTreeMap<u32, f64> = (0..matrix.len() as u32)
        .map(|row| (row, f64::INFINITY))
        .collect();
    deaths.extend(merges.into_iter().map(|(death, row)| (row, death)));
    deaths.retain(|_, death| *death > 1e-13);
    let found = components(space, max_distance, &control).unwrap();
    assert_eq!(found.len(), deaths.len());
    assert!(found.iter().all(|bar| close(bar.death, deaths[&bar.row])));
    assert!(
        found
            .iter()
            .all(|bar| close(bar.death, bar.death_edge.map_or(f64::INFINITY, length)))
    );
    assert!(found.is_sorted_by(|a, b| a.death >= b.death - TOLERANCE));

    let lives = |&(birth, pair): &(f64, Pair)| {
        reduction
            .death(pair)
            .is_none_or(|(death, _)| death - birth > 1e-13)
    };
    let barcode = Barcode::new(space, max_distance, &control).unwrap();
    let holes = barcode.holes();
    let mut expected: Vec<Pair> = births
        .into_iter()
        .filter(lives)
        .map(|(_, pair)| pair)
        .collect();
    let mut actual: Vec<Pair> = holes.iter().map(|hole| hole.birth_edge).collect();
    expected.sort_unstable();
    actual.sort_unstable();
    assert_eq!(actual, expected);
    assert!(holes.is_sorted_by(|a, b| a.persistence() >= b.persistence() - TOLERANCE));

    let boundaries = barcode.boundaries(holes.len(), &control).unwrap();
    assert_eq!(
        barcode.boundaries(1, &control).unwrap(),
        boundaries[..holes.len().min(1)]
    );
    let place = |[a, b]: Pair| {
        reduction
            .edges
            .iter()
            .position(|&(_, pair)| pair == [a.min(b), a.max(b)])
    };
    for (hole, loops) in holes.iter().zip(&boundaries) {
        let death = reduction.death(hole.birth_edge);
        assert!(close(hole.birth, length(hole.birth_edge)));
        assert!(close(
            hole.death,
            death.map_or(f64::INFINITY, |(death, _)| death)
        ));
        let longest_side = hole
            .death_triangle
            .map(|[a, b, c]| [[a, b], [a, c], [b, c]].map(|side| place(side).unwrap()));
        assert_eq!(
            longest_side.and_then(|sides| sides.into_iter().max()),
            death.and_then(|(_, pair)| place(pair))
        );

        let steps = |rows: &Vec<u32>| {
            (0..rows.len())
                .map(|at| [rows[at], rows[(at + 1) % rows.len()]])
                .collect::<Vec<_>>()
        };
        let cycle: Vec<Pair> = loops.iter().flat_map(steps).collect();
        assert_eq!(cycle[0], hole.birth_edge);
        assert_eq!(
            cycle.iter().map(|&pair| place(pair).unwrap()).max(),
            place(hole.birth_edge)
        );
        assert_eq!(reduction.filled_at(&cycle), death);
    }
    holes.len()
}

#[test]
fn bars_and_boundaries_are_those_of_the_plain_reduction() {
    let holes = for_cases(600, 30, |case| {
        let all = 0..case.vectors.len();
        check_space(
            Space::Points(&case.points(all.clone())),
            &case.matrix(all),
            f64::INFINITY,
        )
    });
    assert!(holes > 2000, "only {holes} holes were checked");
}

#[test]
fn max_distance_is_inclusive_and_leaves_bars_open() {
    let holes = for_cases(300, 9, |case| {
        let all = 0..case.vectors.len();
        let matrix = case.matrix(all.clone());
        let mut lengths = matrix[0].clone();
        lengths.sort_by(f64::total_cmp);
        check_space(
            Space::Points(&case.points(all)),
            &matrix,
            lengths[lengths.len() / 4],
        )
    });
    assert!(holes > 500, "only {holes} holes were checked");
}

#[test]
fn graphs_need_not_be_complete_or_metric() {
    let holes = for_cases(300, 9, |case| {
        let len = case.vectors.len();
        let mut random = ChaCha8Rng::seed_from_u64(case.vectors[0][0].to_bits() ^ len as u64);
        let (density, values) = (random.random_range(0.1..1.2), [3, 1_000_000][len % 2]);
        let (mut matrix, mut pairs) = (vec![vec![f64::INFINITY; len]; len], Vec::new());
        for (a, b) in (0..len).flat_map(|a| (0..a).map(move |b| (a, b))) {
            if random.random::<f64>() < density {
                let length = f64::from(random.random_range(0..values)) / 7.0;
                (matrix[a][b], matrix[b][a]) = (length, length);
                pairs.push((a as u32, b as u32, length));
            }
        }
        let graph = Graph::new(len, pairs, &Control::default()).unwrap();
        check_space(Space::Graph(&graph), &matrix, f64::INFINITY)
    });
    assert!(holes > 3000, "only {holes} holes were checked");
}

#[test]
fn mixup_deaths_are_those_of_the_image() {
    check_mixups(false);
}

#[test]
fn so_are_those_of_small_additions() {
    check_mixups(true);
}

fn check_mixups(as_cones: bool) {
    let shortened = for_cases(900, 30, |case| {
        let (len, control) = (case.vectors.len(), Control::default());
        let split = len * (2 + len % 3) / 5;
        let (base, added) = (case.points(0..split), case.points(split..len));
        let rows: Vec<u32> = (0..(len - split) as u32)
            .filter(|row| row % 7 != 3)
            .collect();
        let matrix = case.matrix((0..split).chain(rows.iter().map(|&row| split + row as usize)));
        let image = Reduction::new(&matrix, split);
        let mut landscape = Landscape::new(&base, [0.0, 0.01][len % 2], &control).unwrap();
        if as_cones {
            landscape.prepare_for(1, &control).unwrap();
        }
        let mixups = landscape.mixup(&added, &rows, &control).unwrap();
        assert_eq!(mixups.len(), landscape.holes().len());
        for (hole, mixup) in landscape.holes().iter().zip(&mixups) {
            let (death, _) = image.death(hole.birth_edge).unwrap();
            assert!(close(mixup.mixup_death, death));
            assert!((mixup.mixup - (hole.death - death) / hole.persistence()).abs() < 1e-6);
            let of_added = mixup
                .added_rows
                .iter()
                .map(|row| split + rows.binary_search(row).unwrap());
            let triangle: Vec<usize> = mixup
                .base_rows
                .iter()
                .map(|&row| row as usize)
                .chain(of_added)
                .collect();
            if close(death, hole.death) {
                assert_eq!((mixup.mixup, triangle.len()), (0.0, 0));
            } else {
                let [a, b, c] = triangle[..] else {
                    panic!("{triangle:?} is no triangle")
                };
                assert!(close(
                    matrix[a][b].max(matrix[a][c]).max(matrix[b][c]),
                    death
                ));
            }
        }
        mixups.iter().filter(|mixup| mixup.mixup > 0.0).count()
    });
    assert!(shortened > 500, "only {shortened} holes were shortened");
}

#[test]
fn solo_mixups_are_those_of_each_row_added_alone() {
    let shortened = for_cases(600, 6, |case| {
        let (len, control) = (case.vectors.len(), Control::default());
        let split = len - (len / 3).min(8);
        let (base, added) = (case.points(0..split), case.points(split..len));
        let landscape = Landscape::new(&base, [0.0, 0.01][len % 2], &control).unwrap();
        let mut expected = BTreeMap::new();
        for row in split..len {
            let image = Reduction::new(&case.matrix((0..split).chain([row])), split);
            for (place, hole) in (0..).zip(landscape.holes()) {
                let (death, _) = image.death(hole.birth_edge).unwrap();
                if hole.death - death > 1e-13 {
                    expected.insert(
                        (place, (row - split) as u32),
                        (hole.death - death) / hole.persistence(),
                    );
                }
            }
        }
        let found = landscape.solo_mixups(&added, &control).unwrap();
        let keys: Vec<_> = found
            .iter()
            .map(|solo| (solo.hole, solo.added_row))
            .collect();
        assert_eq!(keys, expected.keys().copied().collect::<Vec<_>>());
        assert!(
            found
                .iter()
                .zip(expected.values())
                .all(|(solo, mixup)| (solo.mixup - mixup).abs() < 1e-6)
        );
        found.len()
    });
    assert!(shortened > 500, "only {shortened} holes were shortened");
}
