//! The steps between the matrix products: layer normalisation and activations.

use crate::simd::{F32x8, exp, with_simd};

/// The sum of `term` over `values`, in four chains so that no addition waits for the last.
#[inline(always)]
pub(super) fn sum_of(values: &[F32x8], term: impl Fn(F32x8) -> F32x8) -> F32x8 {
    let (fours, rest) = values.as_chunks::<4>();
    let mut sums = [F32x8::ZERO; 4];
    for four in fours {
        for chain in 0..4 {
            sums[chain] = sums[chain] + term(four[chain]);
        }
    }
    for &value in rest {
        sums[0] = sums[0] + term(value);
    }
    (sums[0] + sums[1]) + (sums[2] + sums[3])
}

pub(super) struct LayerNorm {
    pub gains: Vec<f32>,
    pub biases: Vec<f32>,
    pub epsilon: f32,
}

impl LayerNorm {
    pub fn apply(&self, blocks: &mut [F32x8]) {
        let share = F32x8::splat(1.0 / self.gains.len() as f32);
        with_simd!(for block in blocks.chunks_exact_mut(self.gains.len()) {
            let mean = sum_of(block, |x| x) * share;
            let variance = sum_of(block, |x| (x - mean) * (x - mean)) * share;
            let scale = variance.map(|it| 1.0 / (it + self.epsilon).sqrt());
            for ((x, &gain), &bias) in block.iter_mut().zip(&self.gains).zip(&self.biases) {
                *x = ((*x - mean) * scale).mul_add(F32x8::splat(gain), F32x8::splat(bias));
            }
        });
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Activation {
    Gelu,
    GeluTanh,
    Relu,
}

impl Activation {
    pub fn apply(self, values: &mut [F32x8]) {
        #[inline(always)]
        fn each(values: &mut [f32], function: impl Fn(f32) -> f32) {
            for value in values {
                *value = function(*value);
            }
        }
        let values = bytemuck::cast_slice_mut(values);
        with_simd!(match self {
            Self::Gelu => each(values, gelu),
            Self::GeluTanh => each(values, gelu_tanh),
            Self::Relu => each(values, relu),
        });
    }
}

#[inline(always)]
fn relu(x: f32) -> f32 {
    if x < 0.0 { 0.0 } else { x }
}

/// `x` times the normal distribution function, with `erfc` by Abramowitz and Stegun's 7.1.28.
#[inline(always)]
fn gelu(x: f32) -> f32 {
    const SERIES: [f32; 7] = [
        4.30638e-5,
        2.765672e-4,
        1.520143e-4,
        9.270527e-3,
        4.228201e-2,
        7.052308e-2,
        1.0,
    ];
    // Beyond this the tail is negligible, and would come to subnormal numbers, which are slow.
    let size = if x.abs() < 8.0 { x.abs() } else { 8.0 };
    let z = size * std::f32::consts::FRAC_1_SQRT_2;
    let mut power = SERIES[0];
    for &coefficient in &SERIES[1..] {
        power = power.mul_add(z, coefficient);
    }
    for _ in 0..4 {
        power *= power;
    }
    (size / power).mul_add(-0.5, relu(x))
}

/// The approximation of Hendrycks and Gimpel, as `(1 + tanh u) / 2 = 1 / (1 + exp(-2u))`.
#[inline(always)]
fn gelu_tanh(x: f32) -> f32 {
    const SLOPE: f32 = std::f32::consts::FRAC_2_SQRT_PI * std::f32::consts::SQRT_2;
    x / (1.0 + exp(-SLOPE * x * (x * x).mul_add(0.044_715, 1.0)))
}
