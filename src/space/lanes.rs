//! The SIMD kernels, with AVX2 where the processor has it and in plain Rust elsewhere.
//!
//! A lattice row is its squared length followed by its coordinates, two `i16` to an `i32`.
//! A panel is sixteen rows, transposed. Integer arithmetic is exact, and floats take the same
//! steps in both forms, so they agree to the bit.

/// One value for each of the sixteen rows of a panel.
pub(crate) type Line = [i32; 16];

/// Thirty-two lattice distances, rounded.
pub(crate) type Roots = [u16; 32];

pub(crate) trait Lanes: Copy {
    /// The squared distances from each of `rows` to the rows of `panel`.
    fn block<const R: usize>(self, rows: [&[i32]; R], panel: &[Line]) -> [Line; R];
    /// The squared distance between two rows.
    fn pair(self, a: &[i32], b: &[i32]) -> i32;
    /// A bit for each value below `bound`.
    fn below(self, line: &Line, bound: i32) -> u16;
    /// The square roots, rounded to the nearest.
    fn roots(self, line: &Line) -> [u16; 16];
    /// `sums` plus the squared differences, lane by lane.
    fn add_squares(self, sums: [f64; 4], a: [f64; 4], b: [f64; 4]) -> [f64; 4];
    /// The smaller in each lane.
    fn least(self, a: Roots, b: Roots) -> Roots;
    /// A bit for each lane in which `a` is at least `b`.
    fn at_least(self, a: Roots, b: Roots) -> u32;
    /// Each value less `margin`, times `share / 65536`, rounded down and at least 0.
    fn shrunk(self, values: Roots, margin: u16, share: u16) -> Roots;
}

/// Evaluates `$body` with `$lanes` bound to the best [`Lanes`], and compiled for its processor.
macro_rules! with_lanes {
    (|$lanes:ident| $body:expr) => {
        'chosen: {
            #[cfg(target_arch = "x86_64")]
            if let Some($lanes) = pulp::x86::V3::try_new() {
                #[target_feature(enable = "avx2,bmi1,bmi2,lzcnt,popcnt")]
                fn avx2<R>(body: impl FnOnce() -> R) -> R {
                    body()
                }
                let body = $crate::space::lanes::once(
                    #[inline(always)]
                    || $body,
                );
                // SAFETY: a `V3` exists only where the processor has all of these features.
                break 'chosen unsafe { avx2(body) };
            }
            let $lanes = $crate::space::lanes::Plain;
            #[allow(clippy::redundant_closure_call)]
            break 'chosen (|| $body)();
        }
    };
}
pub(crate) use with_lanes;

/// Makes a closure `FnOnce` alone. Any other is called through a shim that may not be inlined,
/// and would then be compiled without the processor's features.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
pub(crate) fn once<R>(closure: impl FnOnce() -> R) -> impl FnOnce() -> R {
    closure
}

/// Asks for the cache line of `value`.
#[inline(always)]
pub(crate) fn prefetch<T>(value: &T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has SSE, and a prefetch reads nothing.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(std::ptr::from_ref(value).cast());
    }
    let _ = value;
}

#[derive(Clone, Copy)]
pub(crate) struct Plain;

#[inline(always)]
fn dot(a: i32, b: i32) -> i32 {
    i32::from(a as i16) * i32::from(b as i16) + (a >> 16) * (b >> 16)
}

impl Lanes for Plain {
    #[inline(always)]
    fn block<const R: usize>(self, rows: [&[i32]; R], panel: &[Line]) -> [Line; R] {
        rows.map(|row| {
            let mut dots = [0; 16];
            for (&x, line) in row.iter().zip(panel).skip(1) {
                dots = std::array::from_fn(|lane| dots[lane] + dot(x, line[lane]));
            }
            std::array::from_fn(|lane| row[0] + panel[0][lane] - 2 * dots[lane])
        })
    }

    #[inline(always)]
    fn pair(self, a: &[i32], b: &[i32]) -> i32 {
        a[0] + b[0]
            - 2 * a[1..]
                .iter()
                .zip(&b[1..])
                .map(|(&x, &y)| dot(x, y))
                .sum::<i32>()
    }

    #[inline(always)]
    fn below(self, line: &Line, bound: i32) -> u16 {
        (0..16).fold(0, |mask, lane| mask | u16::from(line[lane] < bound) << lane)
    }

    #[inline(always)]
    fn roots(self, line: &Line) -> [u16; 16] {
        line.map(|value| (value as f32).sqrt().round_ties_even() as u16)
    }

    #[inline(always)]
    fn add_squares(self, sums: [f64; 4], a: [f64; 4], b: [f64; 4]) -> [f64; 4] {
        std::array::from_fn(|lane| sums[lane] + (a[lane] - b[lane]) * (a[lane] - b[lane]))
    }

    #[inline(always)]
    fn least(self, a: Roots, b: Roots) -> Roots {
        std::array::from_fn(|lane| a[lane].min(b[lane]))
    }

    #[inline(always)]
    fn at_least(self, a: Roots, b: Roots) -> u32 {
        (0..32).fold(0, |mask, lane| mask | u32::from(a[lane] >= b[lane]) << lane)
    }

    #[inline(always)]
    fn shrunk(self, values: Roots, margin: u16, share: u16) -> Roots {
        values.map(|value| {
            ((u32::from(value.saturating_sub(margin)) * u32::from(share)) >> 16) as u16
        })
    }
}

#[cfg(target_arch = "x86_64")]
mod avx2 {
    use std::arch::x86_64::__m256i;

    use pulp::cast;
    use pulp::x86::V3;

    use super::{Lanes, Line, Roots, dot};

    #[inline(always)]
    fn halves(line: &Line) -> [__m256i; 2] {
        cast(*line)
    }

    impl Lanes for V3 {
        #[inline(always)]
        fn block<const R: usize>(self, mut rows: [&[i32]; R], panel: &[Line]) -> [Line; R] {
            let Self { avx, avx2, .. } = self;
            for row in &mut rows {
                *row = &row[..panel.len()];
            }
            let mut sums = [[avx._mm256_setzero_si256(); 2]; R];
            for k in 1..panel.len() {
                let line = halves(&panel[k]);
                for (sums, row) in sums.iter_mut().zip(rows) {
                    let x = avx._mm256_set1_epi32(row[k]);
                    sums[0] = avx2._mm256_add_epi32(sums[0], avx2._mm256_madd_epi16(x, line[0]));
                    sums[1] = avx2._mm256_add_epi32(sums[1], avx2._mm256_madd_epi16(x, line[1]));
                }
            }
            let lengths = halves(&panel[0]);
            let mut block = [[0; 16]; R];
            for ((line, sums), row) in block.iter_mut().zip(&mut sums).zip(rows) {
                for (sum, lengths) in sums.iter_mut().zip(lengths) {
                    let both = avx2._mm256_add_epi32(avx._mm256_set1_epi32(row[0]), lengths);
                    *sum = avx2._mm256_sub_epi32(both, avx2._mm256_add_epi32(*sum, *sum));
                }
                *line = cast(*sums);
            }
            block
        }

        #[inline(always)]
        fn pair(self, a: &[i32], b: &[i32]) -> i32 {
            let Self { avx, avx2, .. } = self;
            let ((xs, x_rest), (ys, y_rest)) = (a[1..].as_chunks::<8>(), b[1..].as_chunks::<8>());
            let mut sums = avx._mm256_setzero_si256();
            for (&x, &y) in xs.iter().zip(ys) {
                sums = avx2._mm256_add_epi32(sums, avx2._mm256_madd_epi16(cast(x), cast(y)));
            }
            let mut sum: i32 = cast::<_, [i32; 8]>(sums).iter().sum();
            for (&x, &y) in x_rest.iter().zip(y_rest) {
                sum += dot(x, y);
            }
            a[0] + b[0] - 2 * sum
        }

        #[inline(always)]
        fn below(self, line: &Line, bound: i32) -> u16 {
            let Self { avx, avx2, .. } = self;
            let ([low, high], bound) = (halves(line), avx._mm256_set1_epi32(bound));
            let low = avx._mm256_movemask_ps(cast(avx2._mm256_cmpgt_epi32(bound, low)));
            let high = avx._mm256_movemask_ps(cast(avx2._mm256_cmpgt_epi32(bound, high)));
            (low | high << 8) as u16
        }

        #[inline(always)]
        fn roots(self, line: &Line) -> [u16; 16] {
            let Self { avx, avx2, .. } = self;
            let mut roots = halves(line);
            for half in &mut roots {
                *half = avx._mm256_cvtps_epi32(avx._mm256_sqrt_ps(avx._mm256_cvtepi32_ps(*half)));
            }
            // Packing interleaves the 128-bit halves; the permutation undoes that.
            let packed = avx2._mm256_packus_epi32(roots[0], roots[1]);
            cast(avx2._mm256_permute4x64_epi64::<0b11_01_10_00>(packed))
        }

        #[inline(always)]
        fn add_squares(self, sums: [f64; 4], a: [f64; 4], b: [f64; 4]) -> [f64; 4] {
            let Self { avx, .. } = self;
            let difference = avx._mm256_sub_pd(cast(a), cast(b));
            cast(avx._mm256_add_pd(cast(sums), avx._mm256_mul_pd(difference, difference)))
        }

        #[inline(always)]
        fn least(self, a: Roots, b: Roots) -> Roots {
            let (a, b): ([__m256i; 2], [__m256i; 2]) = (cast(a), cast(b));
            cast([
                self.avx2._mm256_min_epu16(a[0], b[0]),
                self.avx2._mm256_min_epu16(a[1], b[1]),
            ])
        }

        #[inline(always)]
        fn at_least(self, a: Roots, b: Roots) -> u32 {
            let Self { avx2, .. } = self;
            let (least, b): ([__m256i; 2], [__m256i; 2]) = (cast(self.least(a, b)), cast(b));
            let (low, high) = (
                avx2._mm256_cmpeq_epi16(least[0], b[0]),
                avx2._mm256_cmpeq_epi16(least[1], b[1]),
            );
            let packed =
                avx2._mm256_permute4x64_epi64::<0b11_01_10_00>(avx2._mm256_packs_epi16(low, high));
            avx2._mm256_movemask_epi8(packed) as u32
        }

        #[inline(always)]
        fn shrunk(self, values: Roots, margin: u16, share: u16) -> Roots {
            let Self { avx, avx2, .. } = self;
            let (margin, share) = (
                avx._mm256_set1_epi16(margin as i16),
                avx._mm256_set1_epi16(share as i16),
            );
            let mut values: [__m256i; 2] = cast(values);
            for half in &mut values {
                *half = avx2._mm256_mulhi_epu16(avx2._mm256_subs_epu16(*half, margin), share);
            }
            cast(values)
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::{Rng, SeedableRng};
    use rand_chacha::ChaCha8Rng;

    use super::*;

    #[test]
    fn the_chosen_comparisons_are_the_plain_ones() {
        let mut random = ChaCha8Rng::seed_from_u64(2);
        for _ in 0..100 {
            let (a, mut b): (Roots, Roots) = random.random();
            b[7] = a[7];
            fn all(lanes: impl Lanes, a: Roots, b: Roots) -> (Roots, u32, Roots) {
                (
                    lanes.least(a, b),
                    lanes.at_least(a, b),
                    lanes.shrunk(a, b[0], b[1]),
                )
            }
            assert_eq!(with_lanes!(|lanes| all(lanes, a, b)), all(Plain, a, b));
            let [sums, x, y]: [[f64; 4]; 3] = random.random();
            assert_eq!(
                with_lanes!(|lanes| lanes.add_squares(sums, x, y)),
                Plain.add_squares(sums, x, y)
            );
        }
    }

    #[test]
    fn the_chosen_kernels_and_the_plain_ones_give_the_distances() {
        let mut random = ChaCha8Rng::seed_from_u64(1);
        for pairs in [1, 3, 8, 21] {
            let bound = (23_000.0 / (2.0 * pairs as f64).sqrt()) as i32;
            let mut vector = || {
                (0..2 * pairs)
                    .map(|_| random.random_range(-bound..=bound))
                    .collect()
            };
            let vectors: [Vec<i32>; 16] = std::array::from_fn(|_| vector());
            let rows = vectors.each_ref().map(|v| {
                let packed = v.chunks(2).map(|c| c[0] & 0xffff | c[1] << 16);
                [v.iter().map(|x| x * x).sum()]
                    .into_iter()
                    .chain(packed)
                    .collect::<Vec<i32>>()
            });
            let panel: Vec<Line> = (0..=pairs)
                .map(|k| rows.each_ref().map(|row| row[k]))
                .collect();
            let squared = |a: &[i32], b: &[i32]| a.iter().zip(b).map(|(x, y)| (x - y).pow(2)).sum();
            let expected: Line = vectors.each_ref().map(|v| squared(v, &vectors[3]));
            fn all(
                lanes: impl Lanes,
                rows: &[Vec<i32>],
                panel: &[Line],
            ) -> (Line, i32, u16, [u16; 16]) {
                let [_, line] = lanes.block([&rows[0], &rows[3]], panel);
                (
                    line,
                    lanes.pair(&rows[3], &rows[9]),
                    lanes.below(&line, line[9]),
                    lanes.roots(&line),
                )
            }
            let plain = all(Plain, &rows, &panel);
            assert_eq!((plain.0, plain.1), (expected, expected[9]));
            assert_eq!(with_lanes!(|lanes| all(lanes, &rows, &panel)), plain);
        }
    }
}
