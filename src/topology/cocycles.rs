//! What one new edge does to H0 and H1.
//!
//! Every edge carries an annotation: a sum of live classes, such that a cycle's class is the sum
//! over its edges (Dey, Fan and Wang 2014). The *lune* of a new edge uv is the set of vertices w
//! already joined to both ends. Each w proposes the annotation of uw plus that of wv. With no
//! proposal the edge joins two components or starts a class; where proposals differ, their
//! difference is a cycle that has just been filled, and a class dies.
//!
//! Few edges have an annotation other than zero, and only those are stored.

use super::adjacency::Adjacency;
use super::classes::{Annotation, Classes};
use super::edge::Edge;
use super::observer::{Death, Observer};
use crate::space::lanes::prefetch;
use crate::space::sets::DisjointSets;
use crate::{Control, Result, bits};

/// Edges from one vertex to some slots of one word, all with one annotation.
#[derive(Clone, Copy)]
struct Entry {
    word: u32,
    annotation: Annotation,
    slots: u64,
}

/// Some vertices of a lune, with the annotations of their edges to its two ends.
#[derive(Clone, Copy)]
struct Proposal {
    word: u32,
    slots: u64,
    terms: [Annotation; 2],
}

pub(super) struct Cocycles {
    pub adjacency: Adjacency,
    pub classes: Classes,
    rows: Vec<u32>,
    slots: Vec<u32>,
    components: DisjointSets,
    /// For each slot, by word.
    entries: Vec<Vec<Entry>>,
    entry_count: usize,
    /// The entries read since the last compaction.
    work: usize,
    memory_when_compact: usize,
    hits: [Vec<Entry>; 2],
    proposals: Vec<Proposal>,
    /// The slots of `proposals`, while an edge is being added.
    covered: Vec<u64>,
}

impl Cocycles {
    /// `rows` gives the row in each slot.
    pub fn new(rows: Vec<u32>) -> Self {
        let len = rows.len();
        let row_count = rows.iter().max().map_or(0, |&last| last + 1);
        let mut slots = vec![0; row_count as usize];
        (0..)
            .zip(&rows)
            .for_each(|(slot, &row)| slots[row as usize] = slot);
        Self {
            adjacency: Adjacency::new(len),
            classes: Classes::new(),
            rows,
            slots,
            components: DisjointSets::new(row_count as usize),
            entries: vec![Vec::new(); len],
            entry_count: 0,
            work: 0,
            memory_when_compact: 0,
            hits: Default::default(),
            proposals: Vec::new(),
            covered: vec![0; len.div_ceil(64)],
        }
    }

    /// The bytes that `len` vertices, chosen from `rows` rows, take before any class is born.
    pub fn fixed_memory(len: usize, rows: usize) -> usize {
        Adjacency::memory(len) + (len + 2 * rows) * size_of::<u32>() + len * size_of::<Vec<Entry>>()
    }

    /// The bytes that the classes of real embeddings come to: about three live at a time for each
    /// row in high dimension, and far fewer in low.
    pub fn likely_memory(len: usize, dims: usize) -> usize {
        len * 16 * dims.min(100)
    }

    /// The rows joined to both ends of an edge.
    pub fn common_neighbours(&self, edge: Edge) -> Vec<u32> {
        let [of_u, of_v] = self.ends(edge).map(|slot| self.adjacency.row(slot));
        bits::common(of_u, of_v)
            .map(|slot| self.rows[slot as usize])
            .collect()
    }

    /// The slot of each row.
    pub fn slots(&self) -> &[u32] {
        &self.slots
    }

    /// The bytes that the classes and annotations take.
    pub fn growing_memory(&self) -> usize {
        self.classes.memory() + self.entry_count * size_of::<Entry>() * 3 / 2
    }

    /// The slots at the ends of an edge.
    #[inline(always)]
    pub fn ends(&self, edge: Edge) -> [u32; 2] {
        let [a, b] = edge.rows();
        [self.slots[a as usize], self.slots[b as usize]]
    }

    /// The slots that may have an annotated edge; just those, after [`Self::compact`].
    pub fn active(&self) -> impl Iterator<Item = u32> {
        (0..)
            .zip(&self.entries)
            .filter_map(|(slot, entries)| (!entries.is_empty()).then_some(slot))
    }

    /// The annotation of the edge between two rows, which has been added.
    pub fn annotation(&self, a: u32, b: u32) -> Annotation {
        let (u, v) = (self.slots[a as usize], self.slots[b as usize]);
        let entries = &self.entries[u as usize];
        let from = entries.partition_point(|entry| entry.word < v / 64);
        let mut in_word = entries[from..]
            .iter()
            .take_while(|entry| entry.word == v / 64);
        in_word
            .find(|entry| entry.slots >> (v % 64) & 1 == 1)
            .map_or(Annotation::ZERO, |entry| entry.annotation)
    }

    /// Asks for the memory that some of the `coming` edges will need, each step of it in time for
    /// the next.
    #[inline(always)]
    pub fn prefetch(&self, coming: &[Edge]) {
        let Some(coming) = coming.first_chunk::<12>() else {
            return;
        };
        for slot in self.ends(coming[11]) {
            prefetch(&self.entries[slot as usize]);
        }
        let [u, v] = self.ends(coming[7]);
        self.adjacency.prefetch(u, v);
        for slot in [u, v] {
            self.entries[slot as usize]
                .iter()
                .step_by(4)
                .take(4)
                .for_each(prefetch);
        }
        let [u, v] = self.ends(coming[3]);
        for (from, other) in [(u, v), (v, u)] {
            for entry in self.entries[from as usize].iter().take(12) {
                prefetch(&self.adjacency.row(other)[entry.word as usize]);
            }
        }
    }

    /// Finds the annotated edges from either end of a new edge into its lune, and returns whether
    /// there are any. Of the adjacency it reads only the rows' bits for active slots.
    #[inline(always)]
    pub fn probe(&mut self, [u, v]: [u32; 2]) -> bool {
        let mut any = 0;
        for (from, other) in [(u, v), (v, u)] {
            let (entries, neighbours) = (&self.entries[from as usize], self.adjacency.row(other));
            self.work += entries.len();
            for entry in entries {
                any |= entry.slots & neighbours[entry.word as usize];
            }
        }
        any != 0 && self.gather_hits([u, v])
    }

    fn gather_hits(&mut self, [u, v]: [u32; 2]) -> bool {
        for (hits, (from, other)) in self.hits.iter_mut().zip([(u, v), (v, u)]) {
            hits.clear();
            let (entries, neighbours) =
                (&mut self.entries[from as usize], self.adjacency.row(other));
            let mut dead = 0;
            for entry in entries.iter_mut() {
                let slots = entry.slots & neighbours[entry.word as usize];
                if slots != 0 {
                    entry.annotation = self.classes.current(entry.annotation);
                    if entry.annotation == Annotation::ZERO {
                        dead += 1;
                    } else {
                        hits.push(Entry { slots, ..*entry });
                    }
                }
            }
            if dead > 0 {
                entries.retain(|entry| entry.annotation != Annotation::ZERO);
                self.entry_count -= dead;
            }
        }
        !(self.hits[0].is_empty() && self.hits[1].is_empty())
    }

    /// Adds an edge whose lune is empty.
    pub fn add_critical(&mut self, edge: Edge, observer: &mut impl Observer) {
        let [a, b] = edge.rows().map(|row| self.components.find(row));
        if self.components.join(a, b).is_some() {
            observer.merged(edge, a.max(b));
        } else if let Some(rank) = observer.born(edge) {
            let class = self.classes.create(rank);
            self.annotate(edge, class, observer);
        }
    }

    /// Settles an edge for which [`Self::probe`] has just found something, and returns whether
    /// it gets an annotation. The adjacency must hold its whole lune.
    pub fn add_probed(&mut self, edge: Edge, observer: &mut impl Observer) -> bool {
        self.propose();
        let [u, v] = self.ends(edge);
        let value = |proposal: &Proposal| self.value(proposal);
        let first = self.proposals[0];
        let agreed = self.proposals[1..]
            .iter()
            .all(|other| value(other) == value(&first));
        if agreed && value(&first) == 0 {
            return false;
        }
        for proposal in &self.proposals {
            self.covered[proposal.word as usize] |= proposal.slots;
        }
        let uncovered = |word: u32, lune: u64| lune & !self.covered[word as usize] != 0;
        let annotation = if agreed && !self.adjacency.any_common(u, v, uncovered) {
            self.classes.add(first.terms[0], first.terms[1])
        } else {
            self.resolve(edge, observer)
        };
        for proposal in &self.proposals {
            self.covered[proposal.word as usize] = 0;
        }
        if annotation != Annotation::ZERO {
            self.annotate(edge, annotation, observer);
        }
        annotation != Annotation::ZERO
    }

    #[inline(always)]
    fn value(&self, proposal: &Proposal) -> u128 {
        self.classes.fingerprint(proposal.terms[0]) ^ self.classes.fingerprint(proposal.terms[1])
    }

    /// Pairs the hits of the two ends.
    fn propose(&mut self) {
        self.proposals.clear();
        let [of_u, of_v] = &mut self.hits;
        let mut push = |word, slots, terms| {
            if slots != 0 {
                self.proposals.push(Proposal { word, slots, terms });
            }
        };
        let mut start = 0;
        for x in of_u {
            start += of_v[start..].iter().take_while(|y| y.word < x.word).count();
            for y in of_v[start..].iter_mut().take_while(|y| y.word == x.word) {
                let both = x.slots & y.slots;
                push(x.word, both, [x.annotation, y.annotation]);
                x.slots ^= both;
                y.slots ^= both;
            }
            push(x.word, x.slots, [x.annotation, Annotation::ZERO]);
        }
        for y in of_v {
            push(y.word, y.slots, [Annotation::ZERO, y.annotation]);
        }
    }

    /// Takes the triangles on `edge` in order: the first gives it its annotation, which is
    /// returned, and each one that disagrees kills a class.
    fn resolve(&mut self, edge: Edge, observer: &mut impl Observer) -> Annotation {
        let [u, v] = self.ends(edge);
        self.adjacency.any_common(u, v, |word, lune| {
            let slots = lune & !self.covered[word as usize];
            if slots != 0 {
                self.covered[word as usize] |= slots;
                self.proposals.push(Proposal {
                    word,
                    slots,
                    terms: [Annotation::ZERO; 2],
                });
            }
            false
        });
        if let Some(annotation) = self.resolve_quietly(observer) {
            return annotation;
        }
        let mut firsts: Vec<(_, u32, u128, [Annotation; 2])> = Vec::new();
        for proposal in &self.proposals {
            let value = self.value(proposal);
            for slot in bits::ones(proposal.word, proposal.slots) {
                let apex = self.rows[slot as usize];
                let triangle = (observer.order(edge, apex), apex, value, proposal.terms);
                match firsts.iter_mut().rfind(|first| first.2 == value) {
                    Some(first) if triangle.0 < first.0 => *first = triangle,
                    Some(_) => {}
                    None => firsts.push(triangle),
                }
            }
        }
        firsts.sort_unstable_by_key(|first| first.0);
        let (_, via, _, [a, b]) = firsts[0];
        let annotation = self.classes.add(a, b);
        for &(_, apex, _, [a, b]) in &firsts[1..] {
            let other = self.classes.add(a, b);
            let relation = self.classes.add(annotation, other);
            if let Some(rank) = self.classes.kill(relation) {
                observer.died(rank, Death { edge, apex, via }, relation, &self.classes);
            }
        }
        self.classes.current(annotation)
    }

    /// The same without ordering the triangles, where just one class dies and nobody follows it.
    fn resolve_quietly(&mut self, observer: &impl Observer) -> Option<Annotation> {
        let first = self.proposals[0];
        let mut others = self
            .proposals
            .iter()
            .filter(|other| self.value(other) != self.value(&first));
        let second = *others.next()?;
        if others.any(|other| self.value(other) != self.value(&second)) {
            return None;
        }
        let [a, b] =
            [first, second].map(|Proposal { terms, .. }| self.classes.add(terms[0], terms[1]));
        let relation = self.classes.add(a, b);
        if observer.follows(self.classes.victim(relation)?.0) {
            return None;
        }
        self.classes.kill(relation);
        Some(self.classes.current(a))
    }

    fn annotate(&mut self, edge: Edge, annotation: Annotation, observer: &mut impl Observer) {
        observer.annotated(edge, annotation, &self.classes);
        let [u, v] = self.ends(edge);
        for (from, to) in [(u, v), (v, u)] {
            let (word, slots) = (to / 64, 1 << (to % 64));
            let entries = &mut self.entries[from as usize];
            let place = entries.partition_point(|entry| entry.word < word);
            let mut in_word = entries[place..]
                .iter_mut()
                .take_while(|entry| entry.word == word);
            if let Some(entry) = in_word.find(|entry| entry.annotation == annotation) {
                entry.slots |= slots;
            } else {
                entries.insert(
                    place,
                    Entry {
                        word,
                        annotation,
                        slots,
                    },
                );
                self.entry_count += 1;
            }
        }
    }

    /// Whether a compaction would pay for itself, in time or in memory.
    pub fn is_cluttered(&self) -> bool {
        let slow = self.classes.deaths() > self.classes.live() / 2
            && self.work > 32 * self.entry_count + 2 * self.rows.len();
        slow || self.classes.memory() > 3 * self.memory_when_compact + (8 << 20)
    }

    /// Drops the annotations that have become zero, and the classes that have died.
    pub fn compact(&mut self, control: &Control) -> Result<()> {
        self.entry_count = 0;
        self.classes.compact(|rename| {
            for entries in self
                .entries
                .iter_mut()
                .filter(|entries| !entries.is_empty())
            {
                control.check()?;
                let mut kept = 0;
                for index in 0..entries.len() {
                    let Entry {
                        word,
                        annotation,
                        slots,
                    } = entries[index];
                    let annotation = rename(annotation);
                    if annotation == Annotation::ZERO {
                        continue;
                    }
                    let mut in_word = entries[..kept]
                        .iter_mut()
                        .rev()
                        .take_while(|entry| entry.word == word);
                    if let Some(entry) = in_word.find(|entry| entry.annotation == annotation) {
                        entry.slots |= slots;
                    } else {
                        entries[kept] = Entry {
                            word,
                            annotation,
                            slots,
                        };
                        kept += 1;
                    }
                }
                entries.truncate(kept);
                entries.shrink_to(2 * kept + 4);
                self.entry_count += kept;
            }
            Ok(())
        })?;
        self.work = 0;
        self.memory_when_compact = self.classes.memory();
        Ok(())
    }
}
