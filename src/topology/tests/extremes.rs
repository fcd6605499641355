//! Lengths at the ends of what f64 can hold or tell apart.

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::{Case, all, holes};
use crate::space::{Graph, Metric, Space};
use crate::topology::{Barcode, Landscape};
use crate::{Control, Error};

/// Squares that share no row, each given by its side and its diagonal.
fn squares(lengths: &[(f64, f64)]) -> crate::Result<Graph> {
    let square = |(first, &(side, diagonal)): (u32, &(f64, f64))| {
        let sides = (0..4).map(move |k| (first + k, first + (k + 1) % 4, side));
        sides.chain([(first, first + 2, diagonal)])
    };
    let pairs = (0..).step_by(4).zip(lengths).flat_map(square).collect();
    Graph::new(4 * lengths.len(), pairs, &Control::default())
}

/// Near the uniform distribution, the distance is a multiple of the Euclidean one.
#[test]
fn a_tight_cloud_under_jensen_shannon_is_euclidean() {
    let control = Control::default();
    for (seed, spread) in (0..).zip([1e-6, 1e-9, 1e-11, 1e-14, 1e-15].repeat(3)) {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        let dims = [3, 6, 40][seed as usize % 3];
        let offsets = |_| {
            let row: Vec<f64> = (0..dims).map(|_| random.random()).collect();
            let mean = row.iter().sum::<f64>() / dims as f64;
            row.iter().map(|x| x - mean).collect()
        };
        let flat = Case {
            vectors: (0..200).map(offsets).collect(),
            metric: Metric::Euclidean,
        };
        let shift = |row: &Vec<f64>| row.iter().map(|x| 1.0 + spread * x).collect();
        let tight = Case {
            vectors: flat.vectors.iter().map(shift).collect(),
            metric: Metric::JensenShannon,
        };
        let unit = spread / (8.0 * dims as f64 * 2f64.ln()).sqrt();
        // Each hole's persistence and the part of it that the other rows take, in `unit`.
        let measure = |case: &Case, unit: f64| {
            let (base, added) = (case.points(0..120), case.points(120..200));
            let landscape = Landscape::new(&base, 0.0, &control).unwrap();
            let rows: Vec<u32> = (0..80).collect();
            let mixups = landscape.mixup(&added, &rows, &control).unwrap();
            let holes = landscape.holes().iter().zip(mixups);
            holes.fold([0.0; 2], |[all, taken], (hole, mixup)| {
                let length = hole.persistence() / unit;
                [all + length, taken + length * mixup.mixup]
            })
        };
        let (found, expected) = (measure(&tight, unit), measure(&flat, 1.0));
        // The last spreads are in the coordinates' last bits: any hole there is mostly noise.
        let tolerance = (1e-13 / spread).clamp(1e-4, 1.0) * expected[0];
        for (found, expected) in found.into_iter().zip(expected) {
            assert!(
                expected > 0.0 && (found - expected).abs() <= tolerance,
                "{found} for {expected} at a spread of {spread}"
            );
        }
    }
}

#[test]
fn tiny_coordinates_give_the_same_holes_to_scale() {
    let (mut case, control) = (Case::new(0, 200), Control::default());
    let mut expected = holes(Space::Points(&all(&case)), &control).unwrap();
    assert!(!expected.is_empty());
    let scale = 2f64.powi(-180);
    for _ in 0..5 {
        case.vectors.iter_mut().flatten().for_each(|x| *x *= scale);
        let found = holes(Space::Points(&all(&case)), &control).unwrap();
        assert_eq!(found.len(), expected.len());
        for (found, hole) in found.iter().zip(&mut expected) {
            (hole.birth, hole.death) = (hole.birth * scale, hole.death * scale);
            assert_eq!(found.birth_edge, hole.birth_edge);
            assert!(super::close(found.birth / hole.birth, 1.0));
            assert!(super::close(found.death / hole.death, 1.0));
        }
    }
}

#[test]
fn every_normal_distance_is_in_order_and_a_subnormal_one_is_refused() {
    let lengths = [
        (1.0, f64::MAX),
        (f64::MIN_POSITIVE, 1.5 * f64::MIN_POSITIVE),
    ];
    let graph = squares(&lengths).unwrap();
    let found = holes(Space::Graph(&graph), &Control::default()).unwrap();
    let bars: Vec<_> = found.iter().map(|hole| (hole.birth, hole.death)).collect();
    assert_eq!(bars, lengths);
    let refusal = Error::BadDistance {
        pair: [0, 1],
        distance: 1e-320,
    };
    assert_eq!(squares(&[(1e-320, 1.0)]).err(), Some(refusal));
}

#[test]
fn holes_that_tie_are_counted_together() {
    let (below, above) = (2f64.next_down(), 2f64.next_up());
    let deaths = [above, 3.0, above, below, above, above, above, 1.5];
    let graph = squares(&deaths.map(|death| (1.0, death))).unwrap();
    let barcode = Barcode::new(Space::Graph(&graph), f64::INFINITY, &Control::default()).unwrap();
    let counts = [0.0, 0.5, 0.999, 1.0, 1.001, 2.0].map(|least| barcode.count_above(least));
    assert_eq!(counts, [8, 7, 7, 1, 1, 0]);
}
