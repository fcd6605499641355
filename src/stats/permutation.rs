//! The two-sided permutation test on the difference of two means.
//!
//! Once the pooled values are centred, the difference of means of any split is a fixed multiple of
//! the sum of one side, so only the smaller side is ever added up. The result depends on the two
//! sets of values and the seed, not on their order or on the number of threads.

use rayon::prelude::*;

use super::sampling::{Sampler, choose};

/// The most values that one test may draw: `permutations` times the size of the smaller side.
pub const MAX_DRAWS: usize = 1_000_000_000;

/// This many splits are listed even if fewer permutations are asked for: it covers ten against
/// ten, and takes about a millisecond.
const ALWAYS_LISTED: usize = 200_000;

/// Random splits are drawn in blocks of this many, each from a random stream of its own.
const BLOCK: usize = 512;

/// The outcome of [`permutation_test`].
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Comparison {
    /// The mean of the first side.
    pub mean_a: f64,
    /// The mean of the second side.
    pub mean_b: f64,
    /// The share of splits whose means differ at least as much, the observed one included.
    pub p_value: f64,
}

/// Why [`permutation_test`] gave no result.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum TestError {
    /// One side has no values.
    #[error("one side has no values")]
    EmptySide,
    /// A value is NaN or infinite.
    #[error("a value is NaN or infinite")]
    NotFinite,
    /// The test would draw more than [`MAX_DRAWS`] values.
    #[error("this many values allow at most {most} permutations")]
    TooManyPermutations {
        /// The most permutations that these sides allow.
        most: usize,
    },
}

/// Tests whether `a` and `b` differ in mean.
///
/// Every split is listed if there are at most `permutations` or 200,000 of them; otherwise
/// `permutations` random ones are drawn.
///
/// ```
/// let test = lacuna::stats::permutation_test(&[1., 2., 3.], &[7., 8., 9.], 10_000, 0)?;
/// assert_eq!((test.mean_a, test.mean_b, test.p_value), (2.0, 8.0, 0.1));
/// # Ok::<(), lacuna::stats::TestError>(())
/// ```
pub fn permutation_test(
    a: &[f64],
    b: &[f64],
    permutations: usize,
    seed: u64,
) -> Result<Comparison, TestError> {
    if a.is_empty() || b.is_empty() {
        return Err(TestError::EmptySide);
    }
    let mut pool = [a, b].concat();
    if !pool.iter().all(|value| value.is_finite()) {
        return Err(TestError::NotFinite);
    }
    // Dividing by a power of two is exact, and keeps every sum below from overflowing.
    let scale = power_of_two_below(largest(&pool));
    pool.iter_mut().for_each(|value| *value /= scale);
    let (side_a, side_b) = pool.split_at_mut(a.len());
    side_a.sort_unstable_by(f64::total_cmp);
    side_b.sort_unstable_by(f64::total_cmp);
    let (mean_a, mean_b) = (mean(side_a) * scale, mean(side_b) * scale);

    if b.len() < a.len() {
        pool.rotate_left(a.len());
    }
    let size = a.len().min(b.len());
    // The second pass removes what rounding left of the mean in the first.
    for _ in 0..2 {
        let centre = mean(&pool);
        pool.iter_mut().for_each(|value| *value -= centre);
    }
    // A sum carries the rounding of each value, which was below 2, and of each addition.
    let terms = size as f64;
    let rounding = 16.0 * f64::EPSILON * terms * (2.0 + terms * largest(&pool));
    let threshold = pool[..size].iter().sum::<f64>().abs() - rounding;

    let p_value = match splits(pool.len(), size, permutations.max(ALWAYS_LISTED)) {
        Some(splits) => count_listed(&pool, size, 0.0, threshold) as f64 / splits as f64,
        None if permutations > MAX_DRAWS / size => {
            let most = MAX_DRAWS / size;
            return Err(TestError::TooManyPermutations { most });
        }
        None => {
            let extreme = count_drawn(&pool, size, threshold, permutations, seed);
            (extreme + 1) as f64 / (permutations + 1) as f64
        }
    };
    Ok(Comparison {
        mean_a,
        mean_b,
        p_value,
    })
}

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

fn largest(values: &[f64]) -> f64 {
    values.iter().fold(0.0, |most, it| most.max(it.abs()))
}

fn power_of_two_below(value: f64) -> f64 {
    let exponent_bits = f64::INFINITY.to_bits();
    f64::from_bits(value.to_bits() & exponent_bits).max(f64::MIN_POSITIVE)
}

/// The number of ways to choose `size` of `values`, at most half, unless it exceeds `limit`.
fn splits(values: usize, size: usize, limit: usize) -> Option<usize> {
    (0..size).try_fold(1, |ways, taken| {
        let ways = ways as u128 * (values - taken) as u128 / (taken + 1) as u128;
        (ways <= limit as u128).then_some(ways as usize)
    })
}

/// How many ways there are to add `size` of `pool` to `sum` and reach `threshold` on either side.
fn count_listed(pool: &[f64], size: usize, sum: f64, threshold: f64) -> usize {
    if size == 1 {
        let extreme = |value: &&f64| (sum + **value).abs() >= threshold;
        return pool.iter().filter(extreme).count();
    }
    (0..=pool.len() - size)
        .map(|first| count_listed(&pool[first + 1..], size - 1, sum + pool[first], threshold))
        .sum()
}

/// How many of `permutations` random choices of `size` of `pool` reach `threshold`.
fn count_drawn(pool: &[f64], size: usize, threshold: f64, permutations: usize, seed: u64) -> usize {
    let sampler = Sampler::new(seed, &[]);
    // Each block copies the pool, which must not cost more than its draws.
    let block = BLOCK.max(pool.len() / size);
    let count_block = |index: usize| {
        let (mut pool, mut random) = (pool.to_vec(), sampler.stream(index));
        (0..block.min(permutations - index * block))
            .filter(|_| {
                let side = choose(&mut pool, size, &mut random);
                side.iter().sum::<f64>().abs() >= threshold
            })
            .count()
    };
    let blocks = 0..permutations.div_ceil(block);
    blocks.into_par_iter().map(count_block).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn p_value(a: &[f64], b: &[f64]) -> f64 {
        permutation_test(a, b, 10_000, 0).unwrap().p_value
    }

    #[test]
    fn the_scale_and_the_origin_of_the_values_do_not_matter() {
        let (a, b) = ([1.0, 2.0, 4.0, 7.0], [3.0, 6.0, 8.0, 9.0, 9.0]);
        let expected = p_value(&a, &b);
        for (scale, origin) in [(0.1, 0.0), (1e307, 0.0), (1e-300, 0.0), (0.1, 1e6)] {
            let moved = |value| value * scale + origin;
            assert_eq!(p_value(&a.map(moved), &b.map(moved)), expected, "{scale}");
        }
    }

    #[test]
    fn equal_values_never_differ() {
        assert_eq!(p_value(&[0.0; 3], &[0.0; 4]), 1.0);
        assert_eq!(p_value(&[0.1; 30], &[0.1; 40]), 1.0);
        assert_eq!(p_value(&[0.1 + 0.2; 5], &[0.3; 5]), 1.0);
    }

    #[test]
    fn drawn_splits_agree_with_listed_ones() {
        let a: Vec<f64> = (0..12).map(|it| f64::from(it * it % 17)).collect();
        let b: Vec<f64> = (0..11).map(|it| f64::from(it * 7 % 13 + 4)).collect();
        let listed = permutation_test(&a, &b, 2_000_000, 0).unwrap().p_value;
        let drawn = permutation_test(&a, &b, 100_000, 0).unwrap().p_value;
        let deviation = (listed * (1.0 - listed) / 1e5).sqrt();
        assert!(drawn != listed && (drawn - listed).abs() < 4.0 * deviation);
    }

    #[test]
    fn bad_input_is_refused() {
        let test = |a: &[f64], b: &[f64]| permutation_test(a, b, 10_000_000, 0).unwrap_err();
        assert_eq!(test(&[], &[1.0]), TestError::EmptySide);
        assert_eq!(test(&[f64::NAN], &[1.0]), TestError::NotFinite);
        let too_many = TestError::TooManyPermutations { most: 1_000_000 };
        assert_eq!(test(&[0.0; 1000], &[1.0; 1000]), too_many);
    }
}
