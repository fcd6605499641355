//! Bitsets as plain slices of words.

use crate::space::lanes::with_lanes;

/// The positions of the ones in `word`, which is word number `index` of its set.
#[inline(always)]
pub(crate) fn ones(index: u32, mut word: u64) -> impl Iterator<Item = u32> {
    std::iter::from_fn(move || {
        let bit = (word != 0).then(|| word.trailing_zeros())?;
        word &= word - 1;
        Some(index * 64 + bit)
    })
}

/// The members of `set`, ascending.
#[inline(always)]
pub(crate) fn members(set: &[u64]) -> impl Iterator<Item = u32> {
    (0..).zip(set).flat_map(|(index, &word)| ones(index, word))
}

/// The members of both sets, ascending.
pub(crate) fn common(a: &[u64], b: &[u64]) -> impl Iterator<Item = u32> {
    (0..)
        .zip(a.iter().zip(b))
        .flat_map(|(index, (a, b))| ones(index, a & b))
}

#[inline(always)]
pub(crate) fn contains(set: &[u64], member: u32) -> bool {
    set[member as usize / 64] >> (member % 64) & 1 == 1
}

#[inline(always)]
pub(crate) fn insert(set: &mut [u64], member: u32) {
    set[member as usize / 64] |= 1 << (member % 64);
}

/// The word number `index` of the set of all numbers below `end`.
#[inline(always)]
pub(crate) fn word_below(index: usize, end: usize) -> u64 {
    match end.saturating_sub(index * 64) {
        64.. => u64::MAX,
        count => (1 << count) - 1,
    }
}

/// XORs `other` into the start of `set`.
pub(crate) fn xor_into(set: &mut [u64], other: &[u64]) {
    with_lanes!(|_lanes| for (a, b) in set.iter_mut().zip(other) {
        *a ^= b;
    });
}

/// The members of exactly one of two ascending lists.
pub(crate) fn symmetric_difference<T: Ord + Copy>(a: &[T], b: &[T]) -> Vec<T> {
    let mut result = Vec::with_capacity(a.len() + b.len());
    let (mut i, mut j) = (0, 0);
    while let (Some(&x), Some(&y)) = (a.get(i), b.get(j)) {
        if x != y {
            result.push(x.min(y));
        }
        i += usize::from(x <= y);
        j += usize::from(y <= x);
    }
    result.extend_from_slice(&a[i..]);
    result.extend_from_slice(&b[j..]);
    result
}
