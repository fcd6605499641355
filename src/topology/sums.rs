//! Sets of class numbers under XOR: a list while that is short, and a bitset once it fills in.

use crate::bits::{common, contains, ones, xor_into};

/// Where a set lies in [`Sums`].
#[derive(Clone, Copy)]
pub(super) enum Sum {
    One(u32),
    List { start: usize, len: u32 },
    Bits { start: usize, len: u32 },
}

impl Sum {
    pub const EMPTY: Self = Self::List { start: 0, len: 0 };
}

/// The store of sets. It only grows; its owner copies what it still needs to a new one.
#[derive(Default)]
pub(super) struct Sums {
    lists: Vec<u32>,
    bits: Vec<u64>,
}

fn span<T>(store: &[T], start: usize, len: u32) -> &[T] {
    &store[start..][..len as usize]
}

impl Sums {
    pub fn memory(&self) -> usize {
        self.lists.capacity() * 4 + self.bits.capacity() * 8
    }

    pub fn for_each(&self, sum: Sum, mut visit: impl FnMut(u32)) {
        match sum {
            Sum::One(class) => visit(class),
            Sum::List { start, len } => span(&self.lists, start, len)
                .iter()
                .copied()
                .for_each(visit),
            Sum::Bits { start, len } => {
                for (index, &word) in span(&self.bits, start, len).iter().enumerate() {
                    ones(index as u32, word).for_each(&mut visit);
                }
            }
        }
    }

    /// Whether `sum` has a member in the bitset `set`.
    #[inline(always)]
    pub fn meets(&self, sum: Sum, set: &[u64]) -> bool {
        match sum {
            Sum::One(class) => contains(set, class),
            Sum::List { start, len } => span(&self.lists, start, len)
                .iter()
                .any(|&class| contains(set, class)),
            Sum::Bits { start, len } => {
                let words = span(&self.bits, start, len).iter().zip(set);
                words.fold(0, |any, (a, b)| any | a & b) != 0
            }
        }
    }

    /// Appends the members of `sum` that are in the bitset `set`.
    pub fn common(&self, sum: Sum, set: &[u64], found: &mut Vec<u32>) {
        if let Sum::Bits { start, len } = sum {
            found.extend(common(span(&self.bits, start, len), set));
        } else {
            self.for_each(sum, |class| {
                if contains(set, class) {
                    found.push(class);
                }
            });
        }
    }
}

/// A running XOR of sets, whose cost follows their sizes and not the number of classes.
#[derive(Default)]
pub(super) struct Accumulator {
    words: Vec<u64>,
    /// Words past `dense` that may be set, perhaps with repeats.
    touched: Vec<u32>,
    /// The words up to here may be set.
    dense: usize,
}

impl Accumulator {
    /// Makes room for class numbers below `classes`.
    pub fn widen(&mut self, classes: usize) {
        self.words.resize(classes.div_ceil(64), 0);
    }

    #[inline(always)]
    pub fn flip(&mut self, class: u32) {
        let word = &mut self.words[class as usize / 64];
        if *word == 0 {
            self.touched.push(class / 64);
        }
        *word ^= 1 << (class % 64);
    }

    pub fn add(&mut self, sums: &Sums, sum: Sum) {
        if let Sum::Bits { start, len } = sum {
            xor_into(&mut self.words, span(&sums.bits, start, len));
            self.dense = self.dense.max(len as usize);
        } else {
            sums.for_each(sum, |class| self.flip(class));
        }
    }

    /// Stores the total and starts again from nothing.
    pub fn take(&mut self, sums: &mut Sums) -> Sum {
        self.take_over(sums, Sum::EMPTY)
    }

    /// The same, reusing the room of `old` if the total fits there.
    pub fn take_over(&mut self, sums: &mut Sums, old: Sum) -> Sum {
        let dense = std::mem::take(&mut self.dense);
        self.touched.retain(|&index| index as usize >= dense);
        let indices = || (0..dense as u32).chain(self.touched.iter().copied());
        let (mut count, mut len) = (0, 0);
        for index in indices() {
            let word = self.words[index as usize];
            count += word.count_ones();
            if word != 0 {
                len = len.max(index + 1);
            }
        }
        // XOR takes a bitset four words at a time and a list one member at a time.
        let sum = if count > 4 && count * 2 > len {
            let words = &mut self.words[..len as usize];
            let start = match old {
                Sum::Bits { start, len: room } if room >= len => {
                    sums.bits[start..][..words.len()].copy_from_slice(words);
                    start
                }
                _ => {
                    sums.bits.extend_from_slice(words);
                    sums.bits.len() - words.len()
                }
            };
            words.fill(0);
            Sum::Bits { start, len }
        } else {
            let start = sums.lists.len();
            for index in indices() {
                sums.lists
                    .extend(ones(index, std::mem::take(&mut self.words[index as usize])));
            }
            match sums.lists.len() - start {
                1 => Sum::One(sums.lists.swap_remove(start)),
                len => Sum::List {
                    start,
                    len: len as u32,
                },
            }
        };
        self.touched.clear();
        sum
    }
}
