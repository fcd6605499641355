//! A record of one sweep: every edge's annotation as it entered, and every death's relation.

use rayon::prelude::*;

use super::classes::{Annotation, Classes, Rank};
use super::edge::{Edge, Level};
use super::observer::{Death, Observer};
use super::sweep::Sweep;
use crate::bits::symmetric_difference;
use crate::control::Reservation;
use crate::space::{Points, Space};
use crate::{Control, Result};

/// A sum of classes, by ascending rank.
pub(super) type Terms = Vec<Rank>;

/// When a triangle enters, and which it is.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Moment {
    pub level: Level,
    /// Its longest side at an added row. Among triangles of one level the base's come first, and
    /// then those whose added rows are nearest.
    pub reach: Level,
    pub triangle: [u32; 3],
}

/// A sum that is zero from some moment on. Its last class is the one that it kills.
pub(super) struct Relation {
    pub terms: Terms,
    pub moment: Moment,
}

/// An edge with an annotation other than zero.
pub(super) struct Annotated {
    pub edge: Edge,
    pub terms: Terms,
    /// The level from which the annotation is zero, or no longer matters.
    pub expiry: Level,
}

pub(super) struct History {
    /// By the rank of the class that dies.
    pub relations: Vec<Relation>,
    /// By their lower row, the last to expire first.
    pub annotated: Vec<Vec<Annotated>>,
    /// What the lists of terms take.
    bytes: usize,
    /// Empty while the sweep runs, which reserves the record as it grows.
    memory: Reservation,
}

impl History {
    /// Sweeps `points` up to `limit`.
    pub fn new(points: &Points, limit: Edge, control: &Control) -> Result<Self> {
        let annotated = std::iter::repeat_with(Vec::new)
            .take(points.len())
            .collect();
        let mut history = Self {
            relations: Vec::new(),
            annotated,
            memory: control.reserve(0)?,
            bytes: 0,
        };
        Sweep::new(Space::Points(points), u32::MAX, limit, control)?
            .run_until(limit, &mut history)?;
        history.memory.resize(history.memory())?;
        let relations = &history.relations;
        history.annotated.par_iter_mut().try_for_each(|list| {
            for annotated in list.iter_mut() {
                control.check()?;
                annotated.expiry = expiry(&annotated.terms, relations).min(limit.level());
            }
            list.sort_by_key(|annotated| std::cmp::Reverse(annotated.expiry));
            Ok(())
        })?;
        Ok(history)
    }

    /// Whether the edge between two rows still has an annotation at `level`.
    pub fn is_annotated(&self, a: u32, b: u32, level: Level) -> bool {
        let mut lasting = self.annotated[a.min(b) as usize]
            .iter()
            .take_while(|annotated| annotated.expiry > level);
        lasting.any(|annotated| annotated.edge.rows()[1] == a.max(b))
    }

    fn terms(&mut self, annotation: Annotation, classes: &Classes) -> Terms {
        let terms = classes.ranks(annotation);
        self.bytes += 2 * size_of::<Annotated>() + size_of_val(terms.as_slice());
        terms
    }
}

impl Observer for History {
    fn born(&mut self, _: Edge) -> Option<Rank> {
        let rank = self.relations.len() as Rank;
        let moment = Moment {
            level: Level::NEVER,
            reach: Level::ZERO,
            triangle: [0; 3],
        };
        self.relations.push(Relation {
            terms: vec![rank],
            moment,
        });
        Some(rank)
    }

    fn died(&mut self, rank: Rank, death: Death, relation: Annotation, classes: &Classes) {
        let moment = Moment {
            level: death.edge.level(),
            reach: Level::ZERO,
            triangle: death.triangle(),
        };
        self.relations[rank as usize] = Relation {
            terms: self.terms(relation, classes),
            moment,
        };
    }

    fn annotated(&mut self, edge: Edge, annotation: Annotation, classes: &Classes) {
        let terms = self.terms(annotation, classes);
        self.annotated[edge.rows()[0] as usize].push(Annotated {
            edge,
            terms,
            expiry: Level::NEVER,
        });
    }

    fn memory(&self) -> usize {
        self.bytes + size_of_val(self.annotated.as_slice())
    }
}

/// The level from which `terms` is zero.
fn expiry(terms: &[Rank], relations: &[Relation]) -> Level {
    let (mut terms, mut level) = (terms.to_vec(), Level::ZERO);
    while let Some(&last) = terms.last() {
        let relation = &relations[last as usize];
        level = level.max(relation.moment.level);
        terms = symmetric_difference(&terms, &relation.terms);
    }
    level
}
