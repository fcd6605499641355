//! A cycle round each hole.
//!
//! The four rows of a death span a cycle of the dying class. Its longest edge is replaced, again
//! and again, until that is the birth edge: by two shorter edges through its lune or, if it is
//! itself a birth edge, by the rest of its own bar's cycle. Each step adds something that bounds
//! before the death, so the result bounds at the death and not before. It is then shortened across
//! triangles that exist at the birth.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use rayon::prelude::*;

use super::barcode::{Bar, Bars};
use super::classes::Rank;
use super::cloud::{Batch, Cloud, Window};
use super::cocycles::Death;
use super::edge::Edge;
use super::neighbours::Neighbours;
use super::sweep::first_window;
use crate::bits::symmetric_difference;
use crate::space::Space;
use crate::space::lattice::Lattice;
use crate::{Control, Result};

/// The edges of a cycle, in order.
type Cycle = Vec<Edge>;
type Loops = Vec<Vec<u32>>;

/// The loops round the bars of `ranks`.
pub(super) fn boundaries(
    space: Space<'_>,
    bars: &Bars,
    ranks: &[Rank],
    control: &Control,
) -> Result<Vec<Loops>> {
    if ranks.is_empty() {
        return Ok(Vec::new());
    }
    let tracer = Tracer::new(space, bars, control)?;
    let mut memory = control.reserve(0)?;
    let mut done: HashMap<Rank, Cycle> = HashMap::new();
    let mut edge_count = 0;
    let stage = control.stage(ranks.len());
    // Most cycles need no other bar's, and are traced in parallel. The rest wait on a stack.
    for ranks in ranks.chunks(4096) {
        let tried = ranks
            .par_iter()
            .filter(|rank| !done.contains_key(rank))
            .map_init(
                || Marks::new(space.len()),
                |marks, &rank| {
                    let mut cycle = tracer.start(rank);
                    let waits_for = tracer.push_down(rank, &mut cycle, &done, marks, control)?;
                    Ok((rank, cycle, waits_for.is_some()))
                },
            );
        let mut stack: Vec<_> = tried.collect::<Result<_>>()?;
        stack.sort_by_key(|&(rank, _, waits)| (!waits, rank));
        let mut marks = Marks::new(space.len());
        while let Some((rank, mut cycle, waits)) = stack.pop() {
            if done.contains_key(&rank) {
                continue;
            }
            if waits
                && let Some(other) =
                    tracer.push_down(rank, &mut cycle, &done, &mut marks, control)?
            {
                stack.extend([(rank, cycle, true), (other, tracer.start(other), true)]);
                continue;
            }
            edge_count += cycle.len() + 4;
            memory.resize(edge_count * (size_of::<Edge>() + size_of::<u32>()))?;
            done.insert(rank, cycle);
        }
        stage.advance(ranks.len());
    }
    Ok(ranks.par_iter().map(|rank| loops(&done[rank])).collect())
}

/// Marks on rows, cleared in constant time.
struct Marks {
    stamps: Vec<u64>,
    now: u64,
}

impl Marks {
    fn new(len: usize) -> Self {
        Self {
            stamps: vec![0; len],
            now: 0,
        }
    }

    /// Forgets all marks. A row may get up to eight until the next time.
    fn clear(&mut self) {
        self.now += 8;
    }

    /// Marks a row, and returns how often it now is.
    #[inline(always)]
    fn mark(&mut self, row: u32) -> u64 {
        let stamp = &mut self.stamps[row as usize];
        *stamp = (*stamp).max(self.now) + 1;
        *stamp - self.now
    }
}

struct Tracer<'a> {
    space: Space<'a>,
    bars: &'a [Bar],
    /// The short edges and all those with an empty lune: a graph that depends on the space alone.
    known: Batch,
    neighbours: Neighbours,
}

impl<'a> Tracer<'a> {
    fn new(space: Space<'a>, bars: &'a Bars, control: &Control) -> Result<Self> {
        let known = match space {
            Space::Graph(graph) => Batch::of_graph(graph, Edge::END, control)?,
            Space::Points(points) => {
                let _memory = control.reserve(Lattice::memory(points))?;
                let cloud = Cloud::new(points, u32::MAX);
                let size = first_window(points.len(), points.dims()) / 2;
                let until = cloud.quantiles(size).bound(Edge::START, size);
                let mut known = cloud.edges(
                    Window {
                        after: Edge::START,
                        until,
                    },
                    control,
                )?;
                let critical = bars
                    .all
                    .iter()
                    .map(|bar| bar.birth)
                    .chain(bars.forest.iter().copied());
                known.edges.extend(
                    critical
                        .filter(|&edge| edge > until)
                        .collect::<BTreeSet<_>>(),
                );
                known
            }
        };
        let neighbours = Neighbours::new(space.len(), &known.edges, control)?;
        Ok(Self {
            space,
            bars: &bars.all,
            known,
            neighbours,
        })
    }

    fn edge(&self, a: u32, b: u32) -> Edge {
        Edge::of_base(self.space.distance(a, b), a, b)
    }

    /// How many known edges come before `edge`.
    fn place(&self, edge: Edge) -> u32 {
        self.known.edges.partition_point(|&known| known < edge) as u32
    }

    fn cycle<'r>(&self, loops: impl IntoIterator<Item = &'r Vec<u32>>) -> Cycle {
        let mut edges = Vec::new();
        for rows in loops {
            let next = rows.iter().cycle().skip(1);
            edges.extend(
                rows.iter()
                    .zip(next)
                    .filter(|(a, b)| a != b)
                    .map(|(&a, &b)| self.edge(a, b)),
            );
        }
        edges.sort_unstable();
        edges
            .chunk_by(|a, b| a == b)
            .filter(|run| run.len() % 2 == 1)
            .map(|run| run[0])
            .collect()
    }

    /// The first cycle of a bar: that of its death or, if it has none, a short one.
    fn start(&self, rank: Rank) -> Cycle {
        let bar = self.bars[rank as usize];
        self.cycle([&match bar.death {
            Some(Death { edge, apex, via }) => vec![edge.rows()[0], via, edge.rows()[1], apex],
            None => self.shortest_path(bar.birth),
        }])
    }

    /// Pushes `cycle` down to its bar's birth and shortens it, or returns the rank of a bar whose
    /// cycle it needs first.
    fn push_down(
        &self,
        rank: Rank,
        cycle: &mut Cycle,
        done: &HashMap<Rank, Cycle>,
        marks: &mut Marks,
        control: &Control,
    ) -> Result<Option<Rank>> {
        let birth = self.bars[rank as usize].birth;
        while let Some(&longest) = cycle.last().filter(|&&longest| longest != birth) {
            control.check()?;
            if let Ok(other) = self.bars.binary_search_by_key(&longest, |bar| bar.birth) {
                let Some(other) = done.get(&(other as Rank)) else {
                    return Ok(Some(other as Rank));
                };
                *cycle = symmetric_difference(cycle, other);
            } else {
                let [x, y] = self.detour(longest, marks);
                *cycle = symmetric_difference(cycle, &[x.min(y), x.max(y), longest]);
            }
        }
        let mut loops = loops(cycle);
        let changed = loops
            .iter_mut()
            .map(|rows| self.shorten(rows, birth, marks))
            .fold(false, |a, b| a | b);
        if changed {
            *cycle = self.cycle(&loops);
        }
        Ok(None)
    }

    /// Two shorter edges that span a triangle with `edge`; the shortest, if they are known.
    fn detour(&self, edge: Edge, marks: &mut Marks) -> [Edge; 2] {
        let ([u, v], end) = (edge.rows(), self.place(edge));
        let mut lists = [
            self.neighbours.before(u, end),
            self.neighbours.before(v, end),
        ];
        let longer = *lists
            .iter()
            .max_by_key(|list| list.len())
            .unwrap_or(&lists[0]);
        marks.clear();
        loop {
            let first = |list: &[_]| {
                list.first()
                    .map_or(u32::MAX, |first: &super::neighbours::Neighbour| first.place)
            };
            let side = usize::from(first(lists[1]) < first(lists[0]));
            let Some(next) = lists[side].split_off_first() else {
                break;
            };
            if marks.mark(next.row) == 2 {
                return [self.edge(u, next.row), self.edge(v, next.row)];
            }
        }
        let rows = longer
            .iter()
            .map(|neighbour| neighbour.row)
            .chain(0..self.space.len() as u32);
        let mut detours = rows.filter(|&w| w != u && w != v).filter_map(|w| {
            let first = Some(self.edge(u, w)).filter(|&first| first < edge)?;
            Some([
                first,
                Some(self.edge(v, w)).filter(|&second| second < edge)?,
            ])
        });
        detours
            .next()
            .expect("an edge that closes a cycle and starts no class has a lune")
    }

    /// Cuts corners of a loop, and replaces two rows by one that is joined to them and to their
    /// neighbours. Neither move can lose the birth edge, whose lune is empty.
    fn shorten(&self, rows: &mut Vec<u32>, birth: Edge, marks: &mut Marks) -> bool {
        let (end, original) = (self.place(birth), rows.len());
        // A loop through the birth edge has at least four rows, and any other may vanish.
        let least = if rows[..2] == birth.rows() { 4 } else { 2 };
        let (mut at, mut unchanged) = (0, 0);
        while rows.len() > least && unchanged < rows.len() {
            let len = rows.len();
            let [a, b, c, d] = std::array::from_fn(|step| rows[(at + step) % len]);
            if a == c || self.edge(a, c) < birth {
                rows.remove((at + 1) % len);
            } else if let Some(hub) = self.hub([a, b, c, d], end, marks) {
                rows[(at + 1) % len] = hub;
                rows.remove((at + 2) % len);
            } else {
                (at, unchanged) = ((at + 1) % len, unchanged + 1);
                continue;
            }
            (at, unchanged) = ((at + 2 * rows.len() - 2) % rows.len(), 0);
        }
        rows.len() < original
    }

    /// A row with known edges before the place `end` to all of `rows`.
    fn hub(&self, rows: [u32; 4], end: u32, marks: &mut Marks) -> Option<u32> {
        marks.clear();
        let mut hub = None;
        for (count, row) in (1..).zip([rows[0], rows[3], rows[1], rows[2]]) {
            hub = None;
            for neighbour in self.neighbours.before(row, end) {
                if marks.mark(neighbour.row) == count {
                    hub = hub.or(Some(neighbour.row));
                }
            }
            hub?;
        }
        hub
    }

    /// A path of few earlier edges between the ends of `edge`, searched from both.
    fn shortest_path(&self, edge: Edge) -> Vec<u32> {
        let end = self.place(edge);
        let mut parents = edge.rows().map(|row| HashMap::from([(row, row)]));
        let mut fronts = edge.rows().map(|row| vec![row]);
        let meeting = 'search: loop {
            let side = usize::from(fronts[1].len() < fronts[0].len());
            assert!(!fronts[side].is_empty(), "a birth edge closes a cycle");
            for row in std::mem::take(&mut fronts[side]) {
                for neighbour in self.neighbours.before(row, end) {
                    if let Entry::Vacant(entry) = parents[side].entry(neighbour.row) {
                        entry.insert(row);
                        fronts[side].push(neighbour.row);
                        if parents[1 - side].contains_key(&neighbour.row) {
                            break 'search neighbour.row;
                        }
                    }
                }
            }
        };
        let [mut path, rest] = parents.map(|parents| {
            let up = |row: &u32| Some(parents[row]).filter(|parent| parent != row);
            std::iter::successors(Some(meeting), up).collect::<Vec<_>>()
        });
        path.reverse();
        path.extend(&rest[1..]);
        path
    }
}

/// Splits a cycle into loops that repeat no row. The first starts along the longest edge.
fn loops(cycle: &[Edge]) -> Loops {
    let mut unused: BTreeMap<u32, Vec<u32>> = BTreeMap::new();
    for [a, b] in cycle.iter().map(|edge| edge.rows()) {
        unused.entry(a).or_default().push(b);
        unused.entry(b).or_default().push(a);
    }
    let mut loops = Vec::new();
    for edge in cycle.iter().rev() {
        let (mut path, first) = (vec![edge.rows()[0]], loops.len());
        let mut places = BTreeMap::from([(path[0], 0)]);
        // Every row has an even number of edges, so the walk can stop only where it began.
        while let Some(&row) = path.last()
            && let Some(next) = unused.get_mut(&row).and_then(Vec::pop)
        {
            unused
                .entry(next)
                .or_default()
                .retain(|&other| other != row);
            if let Some(&place) = places.get(&next) {
                loops.push(path[place..].to_vec());
                path.drain(place + 1..)
                    .for_each(|row| _ = places.remove(&row));
                if place == 0 {
                    loops[first..].rotate_right(1);
                    break;
                }
            } else {
                places.insert(next, path.len());
                path.push(next);
            }
        }
    }
    loops
}
