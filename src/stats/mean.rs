//! The mean of vectors, with the same bits in whatever order they are added or merged.
//!
//! A float is cut into 32-bit digits at fixed binary places. Each place is summed exactly and
//! without carries, so places never affect each other, and the four highest that any addend
//! reaches are kept. That is at least 85 bits below the largest addend.

/// Digits of 32 bits leave room in an `i64` for this many addends.
const MAX_VECTORS: i64 = i32::MAX as i64;

const PLACES: usize = 4;

/// Why vectors have no mean.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum MeanError {
    /// Two vectors have these lengths, the shorter first.
    #[error("there are vectors of lengths {0} and {1}")]
    Ragged(usize, usize),
    /// An element is NaN or infinite.
    #[error("a vector has a NaN or infinite element")]
    NotFinite,
    /// An element of the mean is beyond the range of `f32`.
    #[error("the mean has an element beyond 3e38")]
    TooLarge,
    /// There are too many vectors.
    #[error("there are more than {MAX_VECTORS} vectors")]
    TooMany,
}

/// A sum of floats. `digits[i]` counts units of 2^(32 (top - i) - 1074).
#[derive(Debug, Clone, Copy, Default)]
struct Sum {
    top: usize,
    digits: [i64; PLACES],
}

impl Sum {
    fn of(value: f64) -> Self {
        let (biased, fraction) = (value.to_bits() >> 52 & 0x7ff, value.to_bits() << 12 >> 12);
        let mantissa = fraction | u64::from(biased > 0) << 52;
        let exponent = biased.saturating_sub(1) as usize;
        let shifted = u128::from(mantissa) << (exponent % 32);
        let sign = if value < 0.0 { -1 } else { 1 };
        let digit = |place: u32| sign * i64::from((shifted >> (32 * place)) as u32);
        Self {
            top: exponent / 32 + 2,
            digits: [digit(2), digit(1), digit(0), 0],
        }
    }

    fn add(&mut self, mut other: Self) {
        if other.top > self.top {
            std::mem::swap(self, &mut other);
        }
        let overlap = self.digits.iter_mut().skip(self.top - other.top);
        overlap.zip(other.digits).for_each(|(own, it)| *own += it);
    }

    fn divided_by(&self, count: i64) -> f64 {
        let [high, low] =
            [0, 2].map(|at| (i128::from(self.digits[at]) << 32) + i128::from(self.digits[at + 1]));
        // Digits of opposite signs cancel in integers, where nothing is lost.
        let (high, low) = (high + (low >> 64), low as u64);
        let units = match i64::try_from(high) {
            Ok(high) => ((i128::from(high) << 64) + i128::from(low)) as f64,
            Err(_) => high as f64 * power_of_two(64),
        };
        // The unit can be beyond the range of a float, but its root cannot.
        let root = power_of_two(16 * (self.top as i64 - 3) - 537);
        units / count as f64 * root * root
    }
}

fn power_of_two(exponent: i64) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

/// The running mean of vectors of one length.
#[derive(Debug, Clone, Default)]
pub struct VectorMean {
    count: i64,
    sums: Vec<Sum>,
}

impl VectorMean {
    /// Adds one vector.
    pub fn add(&mut self, vector: &[f64]) -> Result<(), MeanError> {
        if !vector.iter().all(|it| it.is_finite()) {
            return Err(MeanError::NotFinite);
        }
        self.add_sums(1, vector.iter().map(|&it| Sum::of(it)))
    }

    /// What has been added so far, for [`merge`](Self::merge).
    pub fn state(&self) -> Vec<i64> {
        let sums = (self.sums.iter()).flat_map(|it| [it.top as i64].into_iter().chain(it.digits));
        [self.count].into_iter().chain(sums).collect()
    }

    /// Adds the vectors behind another mean's [`state`](Self::state).
    pub fn merge(&mut self, state: &[i64]) -> Result<(), MeanError> {
        let &[count @ 1..=i64::MAX, ref sums @ ..] = state else {
            return Ok(());
        };
        let sum = |&[top, digits @ ..]: &[i64; PLACES + 1]| Sum {
            top: top as usize,
            digits,
        };
        self.add_sums(count, sums.as_chunks().0.iter().map(sum))
    }

    fn add_sums(
        &mut self,
        count: i64,
        sums: impl ExactSizeIterator<Item = Sum>,
    ) -> Result<(), MeanError> {
        if self.count == 0 {
            self.sums = vec![Sum::default(); sums.len()];
        }
        let (own, other) = (self.sums.len(), sums.len());
        if own != other {
            return Err(MeanError::Ragged(own.min(other), own.max(other)));
        }
        if count > MAX_VECTORS - self.count {
            return Err(MeanError::TooMany);
        }
        self.count += count;
        (self.sums.iter_mut().zip(sums)).for_each(|(own, it)| own.add(it));
        Ok(())
    }

    /// The mean; `None` of no vectors.
    pub fn mean(&self) -> Result<Option<Vec<f32>>, MeanError> {
        let element = |sum: &Sum| {
            let mean = sum.divided_by(self.count) as f32;
            mean.is_finite().then_some(mean).ok_or(MeanError::TooLarge)
        };
        let mean = || self.sums.iter().map(element).collect();
        (self.count > 0).then(mean).transpose()
    }

    /// The bytes that it holds.
    pub fn size(&self) -> usize {
        size_of::<Self>() + size_of_val(&self.sums[..])
    }
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;
    use rand_chacha::ChaCha8Rng;

    use super::*;

    fn mean_of(values: &[f64]) -> VectorMean {
        let mut mean = VectorMean::default();
        values.iter().for_each(|&it| mean.add(&[it]).unwrap());
        mean
    }

    #[test]
    fn small_addends_survive_cancellation() {
        for (values, expected) in [
            ([1e20, 3.0, -1e20], 1.0),
            ([-1e-30, -2e-30, 0.0], -1e-30),
            ([f64::MAX, f64::MIN, 0.0], 0.0),
            ([5e-324, -0.0, 0.0], 0.0),
            ([3e38, 3e38, 3e38], 3e38),
        ] {
            assert_eq!(mean_of(&values).mean(), Ok(Some(vec![expected])));
        }
        assert_eq!(mean_of(&[1e39]).mean(), Err(MeanError::TooLarge));
    }

    #[test]
    fn order_and_merging_change_no_bit() {
        let mut random = ChaCha8Rng::seed_from_u64(0);
        for spread in [1, 10, 120] {
            let value = |_| {
                random.random_range(-1.0..1.0) * power_of_two(random.random_range(-spread..spread))
            };
            let mut values: Vec<f64> = (0..200).map(value).collect();
            let whole = mean_of(&values);
            let plain = values.iter().sum::<f64>() / 200.0;
            assert_eq!(whole.mean(), Ok(Some(vec![plain as f32])));
            for size in [1, 7, 150] {
                values.shuffle(&mut random);
                let mut merged = VectorMean::default();
                for part in values.chunks(size).chain([&[][..]]) {
                    merged.merge(&mean_of(part).state()).unwrap();
                }
                assert_eq!(merged.state(), whole.state());
            }
        }
    }
}
