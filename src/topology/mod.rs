//! Exact Vietoris-Rips persistence in dimensions 0 and 1, over Z/2, and mixup barcodes.
//!
//! [`Barcode`] finds the holes of a space and the rows round them. [`Landscape`] measures how far
//! added rows fill the holes of a base. Both stand on one sweep of the edges; `docs/method.md`
//! explains it.
//!
//! ```
//! use lacuna::Control;
//! use lacuna::space::{Metric, Points};
//! use lacuna::topology::Landscape;
//! use ndarray::array;
//!
//! let control = Control::default();
//! let square = array![[0.0, 0.0], [1.0, 0.0], [1.0, 1.0], [0.0, 1.0]];
//! let square = Points::new(square, Metric::Euclidean, &control)?;
//! let centre = Points::new(array![[0.5, 0.5]], Metric::Euclidean, &control)?;
//!
//! let landscape = Landscape::new(&square, 0.0, &control)?;
//! let hole = &landscape.holes()[0];
//! assert_eq!((hole.birth, hole.death), (1.0, 2f64.sqrt()));
//! assert_eq!(landscape.mixup(&centre, &[0], &control)?[0].mixup, 1.0);
//! # Ok::<(), lacuna::Error>(())
//! ```

mod adjacency;
mod barcode;
mod boundary;
mod classes;
mod cloud;
mod cocycles;
mod components;
mod cones;
mod edge;
mod history;
mod labels;
mod lunes;
mod mixup;
mod neighbours;

mod observer;
mod source;
mod sums;
mod sweep;
#[cfg(test)]
mod tests;
mod watch;
mod windows;

pub use barcode::{Barcode, Hole};
pub use components::{Component, components};
pub use mixup::{Landscape, Mixup, SoloMixup};
