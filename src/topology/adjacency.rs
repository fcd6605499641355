//! The edges so far, as a symmetric matrix of bits over slots.

use crate::bits;
use crate::space::lanes::prefetch;

#[derive(Clone)]
pub(super) struct Adjacency {
    words: usize,
    bits: Vec<u64>,
    /// For each row, a bit for each of its words that is not empty.
    summaries: Vec<u64>,
    degrees: Vec<u32>,
    /// Whether some vertex is joined to all others, which leaves no hole from then on.
    is_cone: bool,
}

impl Adjacency {
    pub fn memory(len: usize) -> usize {
        len * (len.div_ceil(64) + len.div_ceil(64 * 64) + 1) * size_of::<u64>()
    }

    pub fn new(len: usize) -> Self {
        let words = len.div_ceil(64);
        Self {
            words,
            bits: vec![0; len * words],
            summaries: vec![0; len * words.div_ceil(64)],
            degrees: vec![0; len],
            is_cone: len <= 1,
        }
    }

    pub fn degrees(&self) -> &[u32] {
        &self.degrees
    }

    pub fn is_cone(&self) -> bool {
        self.is_cone
    }

    pub fn outgrows_cache(&self) -> bool {
        size_of_val(self.bits.as_slice()) > 2 << 20
    }

    /// Asks for the words that adding the edge between two slots always touches.
    #[inline(always)]
    pub fn prefetch(&self, u: u32, v: u32) {
        for slot in [u, v] {
            prefetch(&self.row(slot)[u as usize / 64]);
            prefetch(&self.row(slot)[v as usize / 64]);
            self.summary(slot).iter().step_by(8).for_each(prefetch);
        }
    }

    #[inline(always)]
    pub fn row(&self, slot: u32) -> &[u64] {
        &self.bits[slot as usize * self.words..][..self.words]
    }

    #[inline(always)]
    fn summary(&self, slot: u32) -> &[u64] {
        let words = self.words.div_ceil(64);
        &self.summaries[slot as usize * words..][..words]
    }

    /// Adds an edge that is not there yet.
    #[inline(always)]
    pub fn insert(&mut self, u: u32, v: u32) {
        for (from, to) in [(u as usize, v), (v as usize, u)] {
            bits::insert(&mut self.bits[from * self.words..], to);
            bits::insert(
                &mut self.summaries[from * self.words.div_ceil(64)..],
                to / 64,
            );
            self.degrees[from] += 1;
            self.is_cone |= self.degrees[from] as usize + 1 == self.degrees.len();
        }
    }

    /// Adds the edges from `u` to those of `neighbours` that it lacks.
    pub fn complete(&mut self, u: u32, neighbours: &[u64]) {
        for (index, word) in (0..).zip(neighbours) {
            let missing = word & !self.row(u)[index as usize];
            bits::ones(index, missing).for_each(|v| self.insert(u, v));
        }
    }

    /// Whether `test` holds for some word of the common neighbours of `u` and `v`, given its
    /// index and its bits. It is given every word that is not empty, and may be given one twice.
    #[inline(always)]
    pub fn any_common(&self, u: u32, v: u32, mut test: impl FnMut(u32, u64) -> bool) -> bool {
        let (of_u, of_v) = (self.row(u), self.row(v));
        let common = |index: u32| of_u[index as usize] & of_v[index as usize];
        // Near points have near slots, so the ends' own words are the likeliest.
        if test(u / 64, common(u / 64)) | test(v / 64, common(v / 64)) {
            return true;
        }
        for (group, (a, b)) in (0..).zip(self.summary(u).iter().zip(self.summary(v))) {
            for index in bits::ones(group, a & b) {
                if test(index, common(index)) {
                    return true;
                }
            }
        }
        false
    }
}
