//! Linear layers in 16-bit integers.
//!
//! Each row of weights and each token is scaled to the same Euclidean length and rounded. Then
//! the sum of any two elements fits an `i16`, and by the Cauchy-Schwarz inequality every dot
//! product fits an `i32`, whatever the model and the text.

use super::elementwise::sum_of;
use super::kernel::{self, BLOCKS, Column, I32x8, Integers, Plain, Quads, ROWS};
use crate::simd::{F32x8, with_simd};

/// The length of a scaled vector.
const LENGTH: f32 = 16_000.0;
/// The panels that stay in the cache while all the blocks pass them.
const SLAB: usize = 32;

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

/// Passes `values` to `each` four at a time, the last four filled up with zeros.
#[inline(always)]
fn in_fours<T: Copy + Default, U>(
    values: &[T],
    targets: &mut [U],
    mut each: impl FnMut([T; 4], &mut U),
) {
    let (fours, rest) = values.as_chunks::<4>();
    for (&four, target) in fours.iter().zip(&mut *targets) {
        each(four, target);
    }
    if !rest.is_empty() {
        let mut four = [T::default(); 4];
        four[..rest.len()].copy_from_slice(rest);
        each(four, &mut targets[fours.len()]);
    }
}

/// Blocks of tokens, scaled and rounded: the input of a [`Linear`].
#[derive(Default)]
pub(super) struct Rounded {
    tiles: Vec<Quads>,
    /// What 1 stands for, in each block.
    units: Vec<F32x8>,
}

impl Rounded {
    /// Replaces the contents by `blocks` of `width` features.
    pub fn set(&mut self, blocks: &[F32x8], width: usize) -> &Self {
        let (count, depth) = (blocks.len() / width, width.div_ceil(4));
        let length = self.tiles.len().max(count.div_ceil(BLOCKS) * depth);
        self.tiles.resize(length, Quads::default());
        self.units.clear();
        for (index, block) in blocks.chunks_exact(width).enumerate() {
            let tile = &mut self.tiles[index / BLOCKS * depth..];
            self.units
                .push(with_simd!(round_block(block, tile, index % BLOCKS)));
        }
        self
    }
}

/// Writes `block` at `place` in `tile`, and returns its units.
#[inline(always)]
fn round_block(block: &[F32x8], tile: &mut [Quads], place: usize) -> F32x8 {
    let factors = sum_of(block, |x| x * x).map(factor);
    in_fours(
        block,
        tile,
        #[inline(always)]
        |[a, b, c, d], quads| {
            for (lane, &factor) in factors.0.iter().enumerate() {
                quads[place][0].0[lane] = pair(a.0[lane], b.0[lane], factor);
                quads[place][1].0[lane] = pair(c.0[lane], d.0[lane], factor);
            }
        },
    );
    factors.map(f32::recip)
}

/// What turns a row's integer sum into its result.
struct Row {
    /// The row's term `-x·y` that a crossed product leaves out.
    correction: i32,
    /// What 1 stands for.
    unit: f32,
    bias: f32,
}

pub(super) struct Linear {
    panels: Vec<Column>,
    /// The columns of a panel.
    depth: usize,
    rows: Vec<Row>,
}

impl Linear {
    /// The memory of a layer with these outputs and inputs.
    pub fn bytes([outputs, inputs]: [usize; 2]) -> usize {
        let columns = outputs.div_ceil(ROWS) * inputs.div_ceil(4);
        columns * size_of::<Column>() + outputs * size_of::<Row>()
    }

    /// A layer with one row of `weights` for each of the `biases`.
    pub fn new(weights: &[f32], biases: &[f32]) -> Self {
        let width = weights.len() / biases.len();
        let depth = width.div_ceil(4);
        let mut panels = vec![Column::default(); biases.len().div_ceil(ROWS) * depth];
        let mut rows = Vec::with_capacity(biases.len());
        for (index, (row, &bias)) in weights.chunks_exact(width).zip(biases).enumerate() {
            let squares = row.iter().map(|&it| f64::from(it) * f64::from(it));
            let factor = factor(squares.sum::<f64>() as f32);
            let mut correction = 0_i32;
            with_simd!(in_fours(
                row,
                &mut panels[index / ROWS * depth..],
                #[inline(always)]
                |[a, b, c, d], column| {
                    let (x, y) = (pair(a, b, factor), pair(c, d, factor));
                    column[index % ROWS] = [x, y];
                    correction = correction.wrapping_sub(kernel::dot(x, y));
                }
            ));
            rows.push(Row {
                correction,
                unit: factor.recip(),
                bias,
            });
        }
        Self {
            panels,
            depth,
            rows,
        }
    }

    /// Sets the blocks of `output` to the layer's results.
    pub fn write(&self, input: &Rounded, output: &mut [F32x8]) {
        self.apply(input, output, false);
    }

    /// Adds the layer's results to the blocks of `output`.
    pub fn add(&self, input: &Rounded, output: &mut [F32x8]) {
        self.apply(input, output, true);
    }

    /// The layer's result for a single vector.
    pub fn of_vector(&self, vector: &[f32]) -> Vec<f32> {
        let block: Vec<_> = vector.iter().copied().map(F32x8::splat).collect();
        let mut output = vec![F32x8::ZERO; self.rows.len()];
        self.write(Rounded::default().set(&block, block.len()), &mut output);
        output.iter().map(|lanes| lanes.0[0]).collect()
    }

    fn apply(&self, input: &Rounded, output: &mut [F32x8], add: bool) {
        #[cfg(target_arch = "x86_64")]
        if let Some(avx2) = pulp::x86::V3::try_new() {
            return match kernel::has_one_multiplier() {
                true => self.multiply::<true>(avx2, input, output, add),
                false => self.multiply::<false>(avx2, input, output, add),
            };
        }
        self.multiply::<false>(Plain, input, output, add);
    }

    fn multiply<const CROSSED: bool>(
        &self,
        integers: impl Integers,
        input: &Rounded,
        output: &mut [F32x8],
        add: bool,
    ) {
        let (depth, outputs) = (self.depth, self.rows.len());
        let tiles = input.tiles.chunks(depth).zip(input.units.chunks(BLOCKS));
        let mut corrections = Vec::new();
        if CROSSED {
            for (tile, _) in tiles.clone() {
                corrections.extend(with_simd!(kernel::corrections(integers, tile)));
            }
        }
        let mut sums = [[I32x8::default(); ROWS]; BLOCKS];
        with_simd!(for slab in (0..outputs).step_by(SLAB * ROWS) {
            for (index, (tile, units)) in tiles.clone().enumerate() {
                let panels = self.panels[slab / ROWS * depth..].chunks(depth);
                for (first, panel) in (slab..).step_by(ROWS).zip(panels).take(SLAB) {
                    match units.len() {
                        1 => kernel::products::<CROSSED, 1>(integers, tile, panel, &mut sums),
                        2 => kernel::products::<CROSSED, 2>(integers, tile, panel, &mut sums),
                        3 => kernel::products::<CROSSED, 3>(integers, tile, panel, &mut sums),
                        _ => kernel::products::<CROSSED, 4>(integers, tile, panel, &mut sums),
                    }
                    for (offset, row) in self.rows[first..].iter().take(ROWS).enumerate() {
                        for (place, (sums, &units)) in sums.iter().zip(units).enumerate() {
                            let (block, mut sum) = (index * BLOCKS + place, sums[offset]);
                            if CROSSED {
                                sum = integers.add(sum, corrections[block]);
                                sum = integers.add(sum, I32x8::splat(row.correction));
                            }
                            let result = row.result(sum, units);
                            let target = &mut output[block * outputs + first + offset];
                            *target = if add { *target + result } else { result };
                        }
                    }
                }
            }
        });
    }
}

impl Row {
    #[inline(always)]
    fn result(&self, sum: I32x8, units: F32x8) -> F32x8 {
        let sum = F32x8(std::array::from_fn(|lane| sum.0[lane] as f32)) * units;
        sum.mul_add(F32x8::splat(self.unit), F32x8::splat(self.bias))
    }
}

#[cfg(test)]
mod tests {
    use rand::{Rng, SeedableRng};
    use rand_chacha::ChaCha8Rng;

    use super::*;

    /// The layer's results, which every kernel must give.
    fn by_every_kernel(linear: &Linear, input: &[F32x8], width: usize) -> Vec<F32x8> {
        let mut rounded = Rounded::default();
        let input = rounded.set(input, width);
        let mut plain = vec![F32x8::ZERO; input.units.len() * linear.rows.len()];
        let mut other = plain.clone();
        linear.multiply::<false>(Plain, input, &mut plain, false);
        linear.multiply::<true>(Plain, input, &mut other, false);
        assert_eq!(other, plain);
        #[cfg(target_arch = "x86_64")]
        if let Some(avx2) = pulp::x86::V3::try_new() {
            let mut results = [(); 2].map(|()| vec![F32x8::ZERO; plain.len()]);
            linear.multiply::<false>(avx2, input, &mut results[0], true);
            linear.multiply::<true>(avx2, input, &mut results[1], true);
            assert!(results.iter().all(|it| *it == plain));
        }
        plain
    }

    #[test]
    fn the_kernels_agree_and_give_the_products() {
        let mut random = ChaCha8Rng::seed_from_u64(1);
        for (outputs, width, blocks) in [(1, 1, 1), (6, 16, 2), (13, 77, 7), (131, 10, 8)] {
            let mut values = |count| -> Vec<f32> {
                (0..count).map(|_| random.random_range(-1.0..1.0)).collect()
            };
            let (weights, biases) = (values(outputs * width), values(outputs));
            let input = values(blocks * width * 8);
            let input: Vec<_> = input.as_chunks().0.iter().copied().map(F32x8).collect();
            let results = by_every_kernel(&Linear::new(&weights, &biases), &input, width);
            for (at, result) in results.iter().enumerate() {
                let (block, row) = (&input[at / outputs * width..][..width], at % outputs);
                let terms = block.iter().zip(&weights[row * width..]);
                let expected = terms.map(|(x, w)| x.0[5] * w).sum::<f32>() + biases[row];
                assert!((result.0[5] - expected).abs() < 5e-3);
            }
        }
    }

    #[test]
    fn the_largest_products_do_not_overflow() {
        let spike = (0..4096).map(|at| if at == 7 { 9.0 } else { 0.0 });
        for row in [vec![0.37; 4096], spike.collect(), vec![0.0; 4096]] {
            let opposite: Vec<f32> = row.iter().map(|it| -it).collect();
            let linear = Linear::new(&[&row[..], &opposite].concat(), &[0.0; 2]);
            let square: f32 = row.iter().map(|it| it * it).sum();
            let block: Vec<_> = row.iter().copied().map(F32x8::splat).collect();
            let result = by_every_kernel(&linear, &block, row.len());
            let result = [result[0].0[0], result[1].0[0]];
            assert!((result[0] - square).abs() <= 1e-3 * square, "{result:?}");
            assert_eq!(result[1], -result[0]);
        }
    }
}
