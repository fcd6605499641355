//! Linear layers in 16-bit integers, which multiply at twice the rate of floats.
//!
//! Each row of weights and each token is scaled to the same Euclidean length and rounded. Then
//! every element fits an `i16`, and by the Cauchy-Schwarz inequality every partial sum of a dot
//! product fits an `i32`. The sums are exact, so both kernels agree to the bit.

use super::LANES;
use super::elementwise::sum_of;
use crate::simd::{F32x8, with_simd};

/// The length of a scaled vector. Its square is under half of `i32::MAX`, which leaves room for
/// the rounding.
const LENGTH: f32 = 32_000.0;
/// The rows of weights in a panel. With two blocks, their sums take 12 of the 16 registers.
const ROWS: usize = 6;

/// Two neighbouring weights of each row of a panel, an `i16` in each half.
type Column = [i32; ROWS];

/// For each token of a block, two neighbouring features in the same way, or a sum of products.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
#[repr(align(32))]
struct I32x8([i32; LANES]);

/// The factor that brings a vector to [`LENGTH`]. A vector that is all but 0 is left shorter.
#[inline(always)]
fn factor(squared_length: f32) -> f32 {
    LENGTH / (squared_length + 1e-24).sqrt()
}

/// Two values times `factor`, rounded, as the halves of an `i32`.
#[inline(always)]
fn pair(low: f32, high: f32, factor: f32) -> i32 {
    // Adding this leaves the nearest integer in the low bits.
    const ROUND: f32 = 12_582_912.0;
    let (low, high) = (low.mul_add(factor, ROUND), high.mul_add(factor, ROUND));
    (low.to_bits() & 0xffff | high.to_bits() << 16) as i32
}

/// Blocks of tokens, scaled and rounded: the input of a [`Linear`].
#[derive(Default)]
pub(super) struct Rounded {
    pairs: Vec<I32x8>,
    /// What 1 stands for, in each block.
    units: Vec<F32x8>,
}

impl Rounded {
    /// Replaces the contents by `blocks` of `width` features.
    pub fn set(&mut self, blocks: &[F32x8], width: usize) -> &Self {
        let (count, depth) = (blocks.len() / width, width.div_ceil(2));
        if self.pairs.len() < count * depth {
            self.pairs.resize(count * depth, I32x8::default());
        }
        self.units.resize(count, F32x8::ZERO);
        let targets = self.pairs.chunks_exact_mut(depth).zip(&mut self.units);
        for (block, (pairs, unit)) in blocks.chunks_exact(width).zip(targets) {
            *unit = with_simd!(round_block(block, pairs));
        }
        self
    }
}

#[inline(always)]
fn round_block(block: &[F32x8], pairs: &mut [I32x8]) -> F32x8 {
    let factors = sum_of(block, |x| x * x).map(factor);
    let round = |low: F32x8, high: F32x8| {
        let pairs = |lane| pair(low.0[lane], high.0[lane], factors.0[lane]);
        I32x8(std::array::from_fn(pairs))
    };
    let (twos, rest) = block.as_chunks::<2>();
    for (target, &[low, high]) in pairs.iter_mut().zip(twos) {
        *target = round(low, high);
    }
    if let &[odd] = rest {
        pairs[twos.len()] = round(odd, F32x8::ZERO);
    }
    factors.map(f32::recip)
}

pub(super) struct Linear {
    panels: Vec<Column>,
    /// The columns of a panel.
    depth: usize,
    /// What 1 stands for, in each row.
    units: Vec<f32>,
    biases: Vec<f32>,
}

impl Linear {
    /// The memory of a layer with these outputs and inputs, apart from its biases.
    pub fn bytes([outputs, inputs]: [usize; 2]) -> usize {
        outputs.div_ceil(ROWS) * inputs.div_ceil(2) * size_of::<Column>() + 4 * outputs
    }

    /// A layer with one row of `weights` for each of the `biases`.
    pub fn new(weights: &[f32], biases: Vec<f32>) -> Self {
        let width = weights.len() / biases.len();
        let depth = width.div_ceil(2);
        let mut panels = vec![[0; ROWS]; biases.len().div_ceil(ROWS) * depth];
        let mut units = Vec::with_capacity(biases.len());
        with_simd!(
            for (index, row) in weights.chunks_exact(width).enumerate() {
                let squares = row.iter().map(|&it| f64::from(it) * f64::from(it));
                let factor = factor(squares.sum::<f64>() as f32);
                for (column, two) in panels[index / ROWS * depth..].iter_mut().zip(row.chunks(2)) {
                    column[index % ROWS] = pair(two[0], *two.get(1).unwrap_or(&0.0), factor);
                }
                units.push(factor.recip());
            }
        );
        Self {
            panels,
            depth,
            units,
            biases,
        }
    }

    /// Sets the blocks of `output` to the layer's results.
    pub fn write(&self, input: &Rounded, output: &mut [F32x8]) {
        self.apply::<false>(input, output);
    }

    /// Adds the layer's results to the blocks of `output`.
    pub fn add(&self, input: &Rounded, output: &mut [F32x8]) {
        self.apply::<true>(input, output);
    }

    /// The layer's result for a single vector.
    pub fn of_vector(&self, vector: &[f32]) -> Vec<f32> {
        let block: Vec<_> = vector.iter().copied().map(F32x8::splat).collect();
        let mut output = vec![F32x8::ZERO; self.biases.len()];
        self.write(Rounded::default().set(&block, block.len()), &mut output);
        output.iter().map(|lanes| lanes.0[0]).collect()
    }

    fn apply<const ADD: bool>(&self, input: &Rounded, output: &mut [F32x8]) {
        #[cfg(target_arch = "x86_64")]
        if let Some(kernel) = pulp::x86::V3::try_new() {
            return with_simd!(self.multiply::<ADD>(kernel, input, output));
        }
        self.multiply::<ADD>(Plain, input, output);
    }

    /// A panel stays in the first cache while all the blocks pass it.
    #[inline(always)]
    fn multiply<const ADD: bool>(
        &self,
        kernel: impl Kernel,
        input: &Rounded,
        output: &mut [F32x8],
    ) {
        let (blocks, outputs) = (input.units.len(), self.biases.len());
        let block = |index: usize| &input.pairs[index * self.depth..][..self.depth];
        for (index, panel) in self.panels.chunks_exact(self.depth).enumerate() {
            for first in (0..blocks).step_by(2) {
                let mut sums = [[I32x8::default(); ROWS]; 2];
                if first + 1 < blocks {
                    sums = kernel.products([block(first), block(first + 1)], panel);
                } else {
                    [sums[0]] = kernel.products([block(first)], panel);
                }
                for (at, sums) in (first..blocks).zip(&sums) {
                    let target = &mut output[at * outputs..][..outputs];
                    self.store::<ADD>(index * ROWS, sums, input.units[at], target);
                }
            }
        }
    }

    /// Turns the `sums` of the rows from `first` on into features of `block`.
    #[inline(always)]
    fn store<const ADD: bool>(
        &self,
        first: usize,
        sums: &[I32x8; ROWS],
        units: F32x8,
        block: &mut [F32x8],
    ) {
        let rows = self.units[first..].iter().zip(&self.biases[first..]);
        for ((target, sum), (&unit, &bias)) in block[first..].iter_mut().zip(sums).zip(rows) {
            let sum = F32x8(std::array::from_fn(|lane| sum.0[lane] as f32)) * units;
            let result = sum.mul_add(F32x8::splat(unit), F32x8::splat(bias));
            *target = if ADD { *target + result } else { result };
        }
    }
}

trait Kernel: Copy {
    /// `sums` plus the products of both halves of `pairs` with those of `weights`.
    fn add_products(self, sums: I32x8, pairs: I32x8, weights: i32) -> I32x8;

    /// The dot products of the tokens of `blocks` with the rows of `panel`.
    #[inline(always)]
    fn products<const N: usize>(
        self,
        mut blocks: [&[I32x8]; N],
        panel: &[Column],
    ) -> [[I32x8; ROWS]; N] {
        for block in &mut blocks {
            *block = &block[..panel.len()];
        }
        let mut sums = [[I32x8::default(); ROWS]; N];
        for (at, column) in panel.iter().enumerate() {
            for (row, &weights) in column.iter().enumerate() {
                for (sums, block) in sums.iter_mut().zip(blocks) {
                    sums[row] = self.add_products(sums[row], block[at], weights);
                }
            }
        }
        sums
    }
}

#[derive(Clone, Copy)]
struct Plain;

impl Kernel for Plain {
    #[inline(always)]
    fn add_products(self, sums: I32x8, pairs: I32x8, weights: i32) -> I32x8 {
        // Only a NaN among the features makes these wrap, and then its unit is NaN too.
        I32x8(std::array::from_fn(|lane| {
            let low = i32::from(pairs.0[lane] as i16) * i32::from(weights as i16);
            let high = (pairs.0[lane] >> 16) * (weights >> 16);
            sums.0[lane].wrapping_add(low).wrapping_add(high)
        }))
    }
}

#[cfg(target_arch = "x86_64")]
impl Kernel for pulp::x86::V3 {
    #[inline(always)]
    fn add_products(self, sums: I32x8, pairs: I32x8, weights: i32) -> I32x8 {
        use pulp::cast;
        let weights = self.avx._mm256_set1_epi32(weights);
        let products = self.avx2._mm256_madd_epi16(cast(pairs.0), weights);
        I32x8(cast(self.avx2._mm256_add_epi32(cast(sums.0), products)))
    }
}

#[cfg(test)]
mod tests {
    use rand::{Rng, SeedableRng};
    use rand_chacha::ChaCha8Rng;

    use super::*;

    #[test]
    fn the_chosen_kernel_is_the_plain_one() {
        let mut random = ChaCha8Rng::seed_from_u64(1);
        for (outputs, inputs, blocks) in [(1, 1, 1), (6, 16, 2), (13, 77, 5)] {
            let mut values = |count| (0..count).map(|_| random.random_range(-3.0..3.0)).collect();
            let (weights, biases): (Vec<f32>, _) = (values(outputs * inputs), values(outputs));
            let linear = Linear::new(&weights, biases);
            let input = values(blocks * inputs * LANES);
            let input: Vec<_> = input.as_chunks().0.iter().copied().map(F32x8).collect();
            let mut rounded = Rounded::default();
            let mut chosen = vec![F32x8::splat(1.0); blocks * outputs];
            let mut plain = chosen.clone();
            linear.add(rounded.set(&input, inputs), &mut chosen);
            linear.multiply::<true>(Plain, &rounded, &mut plain);
            assert_eq!(chosen, plain);
        }
    }

    #[test]
    fn the_largest_products_do_not_overflow() {
        let spike = (0..4096).map(|at| if at == 7 { 9.0 } else { 0.0 });
        for row in [vec![0.37; 4096], spike.collect(), vec![0.0; 4096]] {
            let opposite: Vec<f32> = row.iter().map(|it| -it).collect();
            let linear = Linear::new(&[&row[..], &opposite].concat(), vec![0.0; 2]);
            let square: f32 = row.iter().map(|it| it * it).sum();
            let result = linear.of_vector(&row);
            assert!((result[0] - square).abs() <= 1e-3 * square, "{result:?}");
            assert_eq!(result[1], -result[0]);
        }
    }
}
