//! Dot products of 16-bit integers, a few blocks of tokens by a few rows of weights at a time.
//!
//! Sums wrap. They are exact whenever the result fits an `i32`, so all the kernels agree.

use super::LANES;

/// The rows of weights in a panel.
pub(super) const ROWS: usize = 2;
/// The blocks in a tile. Their sums take half of the sixteen registers.
pub(super) const BLOCKS: usize = 4;

/// Four neighbouring weights of each row of a panel, two `i16` to an `i32`.
pub(super) type Column = [[i32; 2]; ROWS];
/// Four neighbouring features of each token of a tile, in the same way.
pub(super) type Quads = [[I32x8; 2]; BLOCKS];

#[derive(Debug, Clone, Copy, Default, PartialEq)]
#[repr(align(32))]
pub(super) struct I32x8(pub [i32; LANES]);

impl I32x8 {
    #[inline(always)]
    pub fn splat(value: i32) -> Self {
        Self([value; LANES])
    }

    #[inline(always)]
    fn zip(self, other: Self, f: impl Fn(i32, i32) -> i32) -> Self {
        Self(std::array::from_fn(|lane| f(self.0[lane], other.0[lane])))
    }
}

/// The dot product of two pairs of `i16`.
#[inline(always)]
pub(super) fn dot(a: i32, b: i32) -> i32 {
    (i32::from(a as i16) * i32::from(b as i16)).wrapping_add((a >> 16) * (b >> 16))
}

/// The instructions that the products are made of.
pub(super) trait Integers: Copy {
    fn add(self, a: I32x8, b: I32x8) -> I32x8;
    /// The sums of the low halves and of the high halves.
    fn add_halves(self, a: I32x8, b: I32x8) -> I32x8;
    /// [`dot`] in each lane.
    fn dots(self, a: I32x8, b: I32x8) -> I32x8;
}

#[derive(Clone, Copy)]
pub(super) struct Plain;

impl Integers for Plain {
    #[inline(always)]
    fn add(self, a: I32x8, b: I32x8) -> I32x8 {
        a.zip(b, i32::wrapping_add)
    }

    #[inline(always)]
    fn add_halves(self, a: I32x8, b: I32x8) -> I32x8 {
        a.zip(b, |a, b| {
            a.wrapping_add(b) & 0xffff | ((a >> 16) + (b >> 16)) << 16
        })
    }

    #[inline(always)]
    fn dots(self, a: I32x8, b: I32x8) -> I32x8 {
        a.zip(b, dot)
    }
}

#[cfg(target_arch = "x86_64")]
impl Integers for pulp::x86::V3 {
    #[inline(always)]
    fn add(self, a: I32x8, b: I32x8) -> I32x8 {
        I32x8(pulp::cast(
            self.avx2._mm256_add_epi32(pulp::cast(a.0), pulp::cast(b.0)),
        ))
    }

    #[inline(always)]
    fn add_halves(self, a: I32x8, b: I32x8) -> I32x8 {
        I32x8(pulp::cast(
            self.avx2._mm256_add_epi16(pulp::cast(a.0), pulp::cast(b.0)),
        ))
    }

    #[inline(always)]
    fn dots(self, a: I32x8, b: I32x8) -> I32x8 {
        I32x8(pulp::cast(
            self.avx2
                ._mm256_madd_epi16(pulp::cast(a.0), pulp::cast(b.0)),
        ))
    }
}

/// For each block, the tokens' term `-a·b` that [`products`] leaves out when it is `CROSSED`.
#[inline(always)]
pub(super) fn corrections(integers: impl Integers, tile: &[Quads]) -> [I32x8; BLOCKS] {
    let mut sums = [I32x8::default(); BLOCKS];
    for quads in tile {
        for (sum, &[a, b]) in sums.iter_mut().zip(quads) {
            *sum = integers.add(*sum, integers.dots(a, b));
        }
    }
    sums.map(|sum| I32x8(sum.0.map(i32::wrapping_neg)))
}

/// The dot products of the tokens of the first `N` blocks of `tile` with the rows of `panel`.
///
/// When `CROSSED` it makes half as many multiplications, by Winograd's (1968) identity
/// `a·x + b·y = (a + y)·(b + x) - a·b - x·y`, and leaves the last two terms to the caller.
/// The sum of a feature and a weight must then fit an `i16`.
#[inline(always)]
pub(super) fn products<const CROSSED: bool, const N: usize>(
    integers: impl Integers,
    tile: &[Quads],
    panel: &[Column],
    results: &mut [[I32x8; ROWS]; BLOCKS],
) {
    // An addition reads memory at no cost, and a load is an instruction of its own. So when
    // `CROSSED` the compiler is kept from seeing that both rows read the same features.
    let again = if CROSSED {
        std::hint::black_box(tile)
    } else {
        tile
    };
    let mut sums = [[I32x8::default(); ROWS]; N];
    for ((column, first), second) in panel.iter().zip(tile).zip(again) {
        for (row, quads) in [first, second].into_iter().enumerate() {
            let (x, y) = (I32x8::splat(column[row][0]), I32x8::splat(column[row][1]));
            for (sums, &[a, b]) in sums.iter_mut().zip(quads) {
                let term = match CROSSED {
                    true => integers.dots(integers.add_halves(a, y), integers.add_halves(b, x)),
                    false => integers.add(integers.dots(a, x), integers.dots(b, y)),
                };
                sums[row] = integers.add(sums[row], term);
            }
        }
    }
    results[..N].copy_from_slice(&sums);
}

/// Whether the processor has three integer adders and one multiplier, as Zen and Zen 2 have.
/// SSE4a marks AMD's processors, and VAES came with Zen 3.
#[cfg(target_arch = "x86_64")]
pub(super) fn has_one_multiplier() -> bool {
    is_x86_feature_detected!("sse4a") && !is_x86_feature_detected!("vaes")
}
