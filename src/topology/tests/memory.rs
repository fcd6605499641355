//! What is reserved, and what happens when the budget says no.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::{Case, all, holes};
use crate::control::{FixedBudget, MemoryBudget};
use crate::space::{Graph, Metric, Space};
use crate::topology::{Barcode, Landscape, lunes};
use crate::{Control, Error};

fn limited(bytes: usize) -> Control {
    Control::new(Arc::new(FixedBudget::new(bytes)))
}

/// A budget that promises plenty, as a shared pool may, and then refuses some requests.
struct Fickle<F>(F);

impl<F: Fn(usize) -> bool + Send + Sync> MemoryBudget for Fickle<F> {
    fn try_grow(&self, bytes: usize) -> bool {
        !self.0(bytes)
    }

    fn shrink(&self, _: usize) {}

    fn available(&self) -> usize {
        1 << 40
    }
}

fn circle(len: usize, radius: f64) -> impl Iterator<Item = Vec<f64>> {
    (0..len).map(move |row| {
        let (sin, cos) = (row as f64 / len as f64 * std::f64::consts::TAU).sin_cos();
        vec![radius * cos, radius * sin]
    })
}

#[test]
fn the_triangles_of_cones_are_reserved() {
    let case = Case {
        vectors: circle(200, 1.0).chain(circle(48, 0.01)).collect(),
        metric: Metric::Euclidean,
    };
    let (base, added) = (case.points(0..200), case.points(200..248));
    let mut landscape = Landscape::new(&base, 0.0, &Control::default()).unwrap();
    landscape.prepare_for(48, &Control::default()).unwrap();
    let rows: Vec<u32> = (0..48).collect();
    let mixup = |bytes| landscape.mixup(&added, &rows, &limited(bytes));
    assert!(matches!(mixup(1 << 20), Err(Error::OutOfMemory { .. })));
    assert!((mixup(1 << 26).unwrap()[0].mixup_death - 1.0).abs() < 0.02);
}

#[test]
fn copies_of_rows_take_no_square_of_memory() {
    let case = |len| Case {
        vectors: circle(300, 1.0)
            .collect::<Vec<_>>()
            .into_iter()
            .cycle()
            .take(len)
            .collect(),
        metric: Metric::Euclidean,
    };
    let run = |len| {
        let (points, control) = (all(&case(len)), limited(8 << 20));
        let barcode = Barcode::new(Space::Points(&points), f64::INFINITY, &control).unwrap();
        (
            barcode.holes().to_vec(),
            barcode.boundaries(1, &control).unwrap(),
        )
    };
    assert_eq!(run(60_000), run(300));
}

#[test]
fn the_sweep_goes_on_without_room_to_search_for_lunes() {
    let points = all(&Case::new(0, 700));
    let space = Space::Points(&points);
    let expected = holes(space, &Control::default()).unwrap();
    for threads in [1, 3] {
        let refusals = Arc::new(AtomicUsize::new(0));
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build();
        let found = pool.unwrap().install(|| {
            let search = lunes::memory(space.distinct_rows().len(), points.dims());
            let refusals = Arc::clone(&refusals);
            let refuses = move |bytes| {
                refusals.fetch_add(usize::from(bytes == search), Relaxed);
                bytes == search
            };
            holes(space, &Control::new(Arc::new(Fickle(refuses))))
        });
        assert_eq!(found.as_ref(), Ok(&expected));
        assert!(refusals.load(Relaxed) > 0);
    }
}

/// These edges are so few that they are meant for one window, and none is sampled.
#[test]
fn a_single_window_that_does_not_fit_is_split() {
    let len = 400;
    let near = |a: u32| (1..=10).map(move |step| (a, (a + step) % len, f64::from(step)));
    let pairs = (0..len).flat_map(near).collect();
    let graph = Graph::new(len as usize, pairs, &Control::default()).unwrap();
    let control = Control::new(Arc::new(Fickle(|bytes| bytes == 4000 * 32)));
    let found = holes(Space::Graph(&graph), &control).unwrap();
    let bars: Vec<_> = found.iter().map(|hole| (hole.birth, hole.death)).collect();
    assert_eq!(bars, [(1.0, f64::INFINITY)]);
    assert!(control.counters().passes > 2);
}
