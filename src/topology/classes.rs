//! The live classes of H1, and the sums of them (annotations) that edges carry.
//!
//! A class that dies is rewritten as a sum of classes that live on. Annotations learn of that
//! only when they are next read, so a run of deaths costs each of them one rewrite. Equal sums
//! share one [`Annotation`], found by a 128-bit fingerprint: the XOR of a random word per class.

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hasher};

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::sums::{Accumulator, Sum, Sums};
use crate::{Result, bits};

/// A sum of classes, by name. Two are equal as sums if [`Classes::current`] gives one name.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Annotation(u32);

impl Annotation {
    pub const ZERO: Self = Self(0);
}

/// Of the classes in a relation, the one with the highest rank dies.
pub(super) type Rank = u32;

#[derive(Clone, Copy)]
struct Node {
    fingerprint: u128,
    sum: Sum,
    /// Itself, or a later name for the same sum.
    forward: Annotation,
    /// The number of deaths when it was last seen to hold live classes only.
    checked: u32,
}

#[derive(Clone, Copy)]
struct Class {
    fingerprint: u128,
    rank: Rank,
    /// Once dead, what it equals.
    replacement: Annotation,
}

/// Fingerprints are random already.
#[derive(Default)]
struct LowBits(u64);

impl Hasher for LowBits {
    fn finish(&self) -> u64 {
        self.0
    }

    fn write(&mut self, _: &[u8]) {
        unreachable!("only fingerprints are hashed")
    }

    fn write_u128(&mut self, fingerprint: u128) {
        self.0 = fingerprint as u64;
    }
}

pub(super) struct Classes {
    classes: Vec<Class>,
    dead: Vec<u64>,
    deaths: u32,
    nodes: Vec<Node>,
    names: HashMap<u128, Annotation, BuildHasherDefault<LowBits>>,
    sums: Sums,
    accumulator: Accumulator,
    stack: Vec<Annotation>,
    found: Vec<u32>,
    random: ChaCha8Rng,
}

impl Classes {
    pub fn new() -> Self {
        let mut classes = Self {
            classes: Vec::new(),
            dead: Vec::new(),
            deaths: 0,
            nodes: Vec::new(),
            names: HashMap::default(),
            sums: Sums::default(),
            accumulator: Accumulator::default(),
            stack: Vec::new(),
            found: Vec::new(),
            random: ChaCha8Rng::seed_from_u64(0),
        };
        classes.name(0, Sum::EMPTY);
        classes
    }

    /// How many classes live.
    pub fn live(&self) -> usize {
        self.classes.len() - self.deaths as usize
    }

    /// How many classes have died since the last compaction.
    pub fn deaths(&self) -> usize {
        self.deaths as usize
    }

    /// The bytes held.
    pub fn memory(&self) -> usize {
        self.classes.capacity() * size_of::<Class>()
            + self.nodes.capacity() * size_of::<Node>()
            + self.names.capacity() * size_of::<(u128, Annotation)>()
            + self.sums.memory()
    }

    /// Starts a class.
    pub fn create(&mut self, rank: Rank) -> Annotation {
        let class = self.classes.len() as u32;
        let fingerprint = self.random.random();
        self.classes.push(Class {
            fingerprint,
            rank,
            replacement: Annotation::ZERO,
        });
        self.dead.resize(self.classes.len().div_ceil(64), 0);
        self.accumulator.widen(self.classes.len());
        self.name(fingerprint, Sum::One(class))
    }

    /// The name that `annotation` has now, after all deaths so far.
    #[inline(always)]
    pub fn current(&mut self, annotation: Annotation) -> Annotation {
        let node = &self.nodes[annotation.0 as usize];
        if node.checked == self.deaths || annotation == Annotation::ZERO {
            return annotation;
        }
        if node.forward == annotation && !self.sums.meets(node.sum, &self.dead) {
            self.nodes[annotation.0 as usize].checked = self.deaths;
            return annotation;
        }
        self.rewrite(annotation)
    }

    /// The fingerprint of a current annotation. That of a sum is the XOR of its terms'.
    #[inline(always)]
    pub fn fingerprint(&self, annotation: Annotation) -> u128 {
        self.nodes[annotation.0 as usize].fingerprint
    }

    /// The ranks of an annotation's classes, ascending, as of when it was last made current.
    pub fn ranks(&self, annotation: Annotation) -> Vec<Rank> {
        let mut ranks = Vec::new();
        let sum = self.nodes[annotation.0 as usize].sum;
        self.sums
            .for_each(sum, |class| ranks.push(self.classes[class as usize].rank));
        ranks.sort_unstable();
        ranks
    }

    /// The sum of two annotations.
    pub fn add(&mut self, a: Annotation, b: Annotation) -> Annotation {
        let (a, b) = (self.current(a), self.current(b));
        if a == Annotation::ZERO || b == Annotation::ZERO {
            return Annotation(a.0 | b.0);
        }
        let fingerprint = self.fingerprint(a) ^ self.fingerprint(b);
        if let Some(&known) = self.names.get(&fingerprint) {
            return known;
        }
        for term in [a, b] {
            let sum = self.nodes[term.0 as usize].sum;
            self.accumulator.add(&self.sums, sum);
        }
        let sum = self.accumulator.take(&mut self.sums);
        self.name(fingerprint, sum)
    }

    /// The rank and number of the class that a current annotation would kill.
    pub fn victim(&self, relation: Annotation) -> Option<(Rank, u32)> {
        let mut victim = None;
        self.sums
            .for_each(self.nodes[relation.0 as usize].sum, |class| {
                victim = victim.max(Some((self.classes[class as usize].rank, class)));
            });
        victim
    }

    /// Makes `relation` zero. Returns the rank of the class that this kills, if any.
    pub fn kill(&mut self, relation: Annotation) -> Option<Rank> {
        let relation = self.current(relation);
        let node = self.nodes[relation.0 as usize];
        let (rank, class) = self.victim(relation)?;
        let fingerprint = node.fingerprint ^ self.classes[class as usize].fingerprint;
        let replacement = self.names.get(&fingerprint).copied().unwrap_or_else(|| {
            self.accumulator.add(&self.sums, node.sum);
            self.accumulator.flip(class);
            let sum = self.accumulator.take(&mut self.sums);
            self.name(fingerprint, sum)
        });
        self.classes[class as usize].replacement = replacement;
        bits::insert(&mut self.dead, class);
        self.deaths += 1;
        Some(rank)
    }

    /// Forgets the dead classes, and every annotation that `visit` does not pass to its argument,
    /// which returns the annotation's new name.
    pub fn compact(
        &mut self,
        visit: impl FnOnce(&mut dyn FnMut(Annotation) -> Annotation) -> Result<()>,
    ) -> Result<()> {
        let mut fresh = Self::new();
        fresh.random = self.random.clone();
        let mut positions = vec![0; self.classes.len()];
        for (index, class) in self.classes.iter().enumerate() {
            if !bits::contains(&self.dead, index as u32) {
                positions[index] = fresh.classes.len() as u32;
                fresh.classes.push(*class);
            }
        }
        fresh.dead.resize(fresh.classes.len().div_ceil(64), 0);
        fresh.accumulator.widen(fresh.classes.len());
        let mut renamed = vec![None; self.nodes.len()];
        renamed[0] = Some(Annotation::ZERO);
        visit(&mut |old| {
            if let Some(new) = renamed[old.0 as usize] {
                return new;
            }
            let current = self.current(old);
            let node = self.nodes[current.0 as usize];
            let new = fresh
                .names
                .get(&node.fingerprint)
                .copied()
                .unwrap_or_else(|| {
                    let flip = |class| fresh.accumulator.flip(positions[class as usize]);
                    self.sums.for_each(node.sum, flip);
                    let sum = fresh.accumulator.take(&mut fresh.sums);
                    fresh.name(node.fingerprint, sum)
                });
            renamed[old.0 as usize] = Some(new);
            new
        })?;
        *self = fresh;
        Ok(())
    }

    fn name(&mut self, fingerprint: u128, sum: Sum) -> Annotation {
        let annotation = Annotation(self.nodes.len() as u32);
        self.nodes.push(Node {
            fingerprint,
            sum,
            forward: annotation,
            checked: self.deaths,
        });
        self.names.insert(fingerprint, annotation);
        annotation
    }

    fn follow(&mut self, start: Annotation) -> Annotation {
        let mut last = start;
        while self.nodes[last.0 as usize].forward != last {
            last = self.nodes[last.0 as usize].forward;
        }
        self.nodes[start.0 as usize].forward = last;
        last
    }

    /// Whether a node that does not forward holds live classes only.
    fn is_current(&mut self, annotation: Annotation) -> bool {
        let node = &mut self.nodes[annotation.0 as usize];
        if node.checked != self.deaths && !self.sums.meets(node.sum, &self.dead) {
            node.checked = self.deaths;
        }
        node.checked == self.deaths
    }

    /// Substitutes for the dead classes, innermost first. Chains of deaths can be long, hence
    /// the explicit stack.
    fn rewrite(&mut self, annotation: Annotation) -> Annotation {
        self.stack.push(annotation);
        while let Some(&top) = self.stack.last() {
            let top = self.follow(top);
            if self.is_current(top) {
                self.stack.pop();
                continue;
            }
            let node = self.nodes[top.0 as usize];
            self.found.clear();
            self.sums.common(node.sum, &self.dead, &mut self.found);
            let depth = self.stack.len();
            let mut fingerprint = node.fingerprint;
            for index in 0..self.found.len() {
                let class = self.found[index] as usize;
                let replacement = self.follow(self.classes[class].replacement);
                self.classes[class].replacement = replacement;
                fingerprint ^= self.classes[class].fingerprint ^ self.fingerprint(replacement);
                if !self.is_current(replacement) {
                    self.stack.push(replacement);
                }
            }
            if self.stack.len() > depth {
                continue;
            }
            self.stack.pop();
            self.names.remove(&node.fingerprint);
            if let Some(&known) = self.names.get(&fingerprint) {
                self.nodes[top.0 as usize].forward = known;
                continue;
            }
            self.accumulator.add(&self.sums, node.sum);
            for &class in &self.found {
                let replacement = self.classes[class as usize].replacement;
                self.accumulator.flip(class);
                self.accumulator
                    .add(&self.sums, self.nodes[replacement.0 as usize].sum);
            }
            self.nodes[top.0 as usize] = Node {
                fingerprint,
                sum: self.accumulator.take_over(&mut self.sums, node.sum),
                forward: top,
                checked: self.deaths,
            };
            self.names.insert(fingerprint, top);
        }
        self.follow(annotation)
    }
}
