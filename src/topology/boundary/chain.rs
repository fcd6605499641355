//! A sum of edges over Z/2 that gives up its longest first.

use std::collections::BinaryHeap;

use crate::topology::edge::Edge;

/// Edges to add to a [`Chain`] at once, and perhaps many times.
pub(super) struct Summand {
    /// The places of those that are listed.
    places: Vec<u32>,
    others: Vec<Edge>,
}

impl Summand {
    pub fn new(edges: impl Iterator<Item = Edge>, listed: &[Edge]) -> Self {
        let mut summand = Self {
            places: Vec::new(),
            others: Vec::new(),
        };
        for edge in edges {
            match listed.binary_search(&edge) {
                Ok(place) => summand.places.push(place as u32),
                Err(_) => summand.others.push(edge),
            }
        }
        summand
    }
}

pub(super) struct Chain<'a> {
    listed: &'a [Edge],
    /// A bit for each listed edge; then, level by level, one for each word below that may be set.
    levels: Vec<Vec<u64>>,
    /// Edges added one by one. Two copies cancel.
    heap: BinaryHeap<Edge>,
}

impl<'a> Chain<'a> {
    /// An empty chain. `listed` is in order.
    pub fn new(listed: &'a [Edge]) -> Self {
        let words = |bits: usize| bits.div_ceil(64).max(1);
        let sizes = std::iter::successors(Some(words(listed.len())), |&size| {
            (size > 1).then(|| words(size))
        });
        Self {
            listed,
            levels: sizes.map(|size| vec![0; size]).collect(),
            heap: BinaryHeap::new(),
        }
    }

    pub fn memory(&self) -> usize {
        let words: usize = self.levels.iter().map(Vec::len).sum();
        words * size_of::<u64>() + self.heap.capacity() * size_of::<Edge>()
    }

    pub fn extend(&mut self, edges: impl IntoIterator<Item = Edge>) {
        edges.into_iter().for_each(|edge| self.heap.push(edge));
    }

    pub fn add(&mut self, summand: &Summand) {
        self.extend(summand.others.iter().copied());
        let (bottom, above) = self.levels.split_first_mut().expect("there is a level");
        for &place in &summand.places {
            let mut index = place as usize / 64;
            bottom[index] ^= 1 << (place % 64);
            for level in above.iter_mut() {
                level[index / 64] |= 1 << (index % 64);
                index /= 64;
            }
        }
    }

    /// Removes and returns the longest edge.
    pub fn pop(&mut self) -> Option<Edge> {
        loop {
            let place = self.last_place();
            let longest = place
                .map(|place| self.listed[place])
                .max(self.heap.peek().copied())?;
            let mut is_odd = false;
            if let Some(place) = place.filter(|&place| self.listed[place] == longest) {
                self.levels[0][place / 64] ^= 1 << (place % 64);
                is_odd = true;
            }
            while self.heap.peek() == Some(&longest) {
                self.heap.pop();
                is_odd = !is_odd;
            }
            if is_odd {
                return Some(longest);
            }
        }
    }

    fn last_place(&mut self) -> Option<usize> {
        let top = self.levels.len() - 1;
        let (mut level, mut index) = (top, 0);
        loop {
            match self.levels[level][index].checked_ilog2() {
                Some(bit) if level == 0 => return Some(index * 64 + bit as usize),
                Some(bit) => (level, index) = (level - 1, index * 64 + bit as usize),
                None if level == top => return None,
                None => {
                    self.levels[level + 1][index / 64] ^= 1 << (index % 64);
                    (level, index) = (level + 1, index / 64);
                }
            }
        }
    }
}
