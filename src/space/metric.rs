//! The metrics, in f64 and in one order of summation, whatever the processor.
//!
//! Each metric is also bounded by a *chord*: the Euclidean distance between the vectors as
//! [`Metric::embed`] places them. That lets one integer kernel screen pairs for all of them.

use std::f64::consts::{LN_2, SQRT_2};

use crate::VectorFault;

/// How vectors are compared.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Metric {
    /// One minus the cosine of the angle, from 0 to 2.
    Cosine,
    /// The length of the difference.
    Euclidean,
    /// The root of the Jensen-Shannon divergence in bits, from 0 to 1. Counts are normalised.
    JensenShannon,
}

impl Metric {
    /// Checks a vector and scales it to the form that [`Self::distance`] takes.
    pub(super) fn prepare(self, vector: &mut [f64]) -> Result<(), VectorFault> {
        if !vector.iter().all(|x| x.is_finite()) {
            return Err(VectorFault::NotFinite);
        }
        let largest = magnitude(vector);
        match self {
            Self::Euclidean if largest > 1e150 => return Err(VectorFault::TooLarge),
            Self::Euclidean => return Ok(()),
            Self::JensenShannon if vector.iter().any(|&x| x < 0.0) => {
                return Err(VectorFault::Negative);
            }
            _ if largest == 0.0 => return Err(VectorFault::Zero),
            _ => {}
        }
        // Dividing by the largest element first keeps the sum from overflow and underflow.
        vector.iter_mut().for_each(|x| *x /= largest);
        let size = match self {
            Self::Cosine => vector.iter().map(|x| x * x).sum::<f64>().sqrt(),
            _ => vector.iter().sum(),
        };
        vector.iter_mut().for_each(|x| *x /= size);
        Ok(())
    }

    /// The distance between two prepared vectors.
    #[inline(always)]
    pub(crate) fn distance(self, a: &[f64], b: &[f64]) -> f64 {
        match self {
            // Half the squared chord is 1 - cos without the cancellation near 0.
            Self::Cosine => (0.5 * squared_distance(a, b)).min(2.0),
            Self::Euclidean => squared_distance(a, b).sqrt(),
            Self::JensenShannon => jensen_shannon(a, b),
        }
    }

    /// An element of a prepared vector, as a coordinate of the space of chords.
    #[inline(always)]
    pub(super) fn embed(self, element: f64) -> f64 {
        match self {
            Self::JensenShannon => element.sqrt(),
            _ => element,
        }
    }

    /// The longest chord of a pair at `distance`.
    pub(super) fn chord(self, distance: f64) -> f64 {
        match self {
            Self::Cosine => (2.0 * distance).sqrt(),
            Self::Euclidean => distance,
            Self::JensenShannon => SQRT_2 * distance,
        }
    }

    /// The shortest chord of a pair at some distance, as a share of the longest.
    ///
    /// The divergence in bits lies between the squared Hellinger distance and that over ln 2.
    pub(super) fn chord_ratio(self) -> f64 {
        match self {
            Self::JensenShannon => LN_2.sqrt(),
            _ => 1.0,
        }
    }
}

/// The largest absolute element.
pub(super) fn magnitude(vector: &[f64]) -> f64 {
    vector.iter().fold(0.0, |largest, x| x.abs().max(largest))
}

#[inline(always)]
fn squared_distance(a: &[f64], b: &[f64]) -> f64 {
    const LANES: usize = 16;
    let ((a_chunks, a_rest), (b_chunks, b_rest)) = (a.as_chunks::<LANES>(), b.as_chunks::<LANES>());
    let mut rest = 0.0;
    for (x, y) in a_rest.iter().zip(b_rest) {
        rest += (x - y) * (x - y);
    }
    if a_chunks.is_empty() {
        return rest;
    }
    let sums = pulp::Arch::new().dispatch(
        #[inline(always)]
        || {
            let mut sums = [0.0; LANES];
            for (x, y) in a_chunks.iter().zip(b_chunks) {
                for lane in 0..LANES {
                    sums[lane] += (x[lane] - y[lane]) * (x[lane] - y[lane]);
                }
            }
            sums
        },
    );
    let four: [f64; 4] =
        std::array::from_fn(|i| (sums[i] + sums[i + 4]) + (sums[i + 8] + sums[i + 12]));
    (four[0] + four[2]) + (four[1] + four[3]) + rest
}

fn jensen_shannon(p: &[f64], q: &[f64]) -> f64 {
    let term = |x: f64, sum: f64| {
        if x > 0.0 {
            x * (2.0 * x / sum).ln()
        } else {
            0.0
        }
    };
    let nats: f64 = p
        .iter()
        .zip(q)
        .map(|(&x, &y)| term(x, x + y) + term(y, x + y))
        .sum();
    (nats / (2.0 * LN_2)).clamp(0.0, 1.0).sqrt().abs()
}
