//! Takes the edges through [`Cocycles`] in order, a window at a time, skipping those that cannot
//! matter.
//!
//! At first every edge is swept. Once few vertices touch a live class, the edges with an empty
//! lune are found all at once, and from then on only the edges at *watched* vertices are swept:
//! those that touch a live class or are about to. Any other edge has a lune that proposes zero.
//! The adjacency is complete in the rows and columns of watched vertices. Where the windows fall
//! changes the speed and never the result.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use super::cloud::{Batch, Cloud, Part, Quantiles, Window};
use super::cocycles::{Cocycles, Observer};
use super::edge::Edge;
use super::lunes;
use crate::control::Reservation;
use crate::space::Space;
use crate::space::lattice::Lattice;
use crate::{Control, Error, Result, bits};

/// The most edges in one window, whatever the memory.
const MAX_WINDOW: usize = 1 << 27;
/// How many edges pass between looks at the [`Control`].
const CHECK_EVERY: usize = 1024;

/// How many edges the first window of `len` points should have.
///
/// In high dimension a pass is dear, and one window should reach the scale at which most pairs
/// have a common neighbour. In low dimension passes are cheap, and the windows start small.
pub(super) fn first_window(len: usize, dims: usize) -> usize {
    let degree = (len as f64).sqrt() * (dims as f64 / 10.0).clamp(0.5, 3.5);
    ((len as f64 * degree / 2.0) as usize).clamp(if cfg!(test) { 1 } else { 4096 }, MAX_WINDOW)
}

/// The state of a sweep that skips edges.
struct Watch {
    /// The empty-lune edges still to come.
    critical: VecDeque<Edge>,
    watched: Vec<bool>,
    /// The window's edges at vertices that came to be watched within it.
    late: BinaryHeap<Reverse<Edge>>,
}

pub(super) struct Sweep<'a> {
    pub cocycles: Cocycles,
    cloud: Option<(Cloud<'a>, Quantiles)>,
    control: &'a Control,
    /// The last edge that matters.
    limit: Edge,
    /// The end of the window in `batch`.
    until: Edge,
    batch: Batch,
    next: usize,
    watch: Option<Watch>,
    _fixed_memory: Reservation,
    growing_memory: Reservation,
}

impl<'a> Sweep<'a> {
    /// A sweep of `space` up to `limit`. The rows from `first_added` on are not of the base.
    pub fn new(
        space: Space<'a>,
        first_added: u32,
        limit: Edge,
        control: &'a Control,
    ) -> Result<Self> {
        let len = space.len();
        let mut fixed = Cocycles::fixed_memory(len);
        let least_for_edges = match space {
            Space::Points(points) => {
                fixed += Lattice::memory(points);
                let window = least_window(len) * 4 * Batch::BYTES_PER_EDGE;
                window + lunes::memory(len, points.dims())
            }
            Space::Graph(graph) => graph.pairs().len() * Batch::BYTES_PER_EDGE,
        };
        let mut fixed_memory = control.reserve(fixed + least_for_edges)?;
        fixed_memory.resize(fixed)?;
        control.set_progress(0.0);
        let (cloud, rows, batch, until) = match space {
            Space::Points(points) => {
                let cloud = Cloud::new(points, first_added);
                let quantiles =
                    cloud.quantiles(first_window(len, points.dims()).min(room(len, control)));
                let rows = cloud.lattice.rows.clone();
                (
                    Some((cloud, quantiles)),
                    rows,
                    Batch::new(Vec::new(), control)?,
                    Edge::START,
                )
            }
            Space::Graph(graph) => (
                None,
                (0..len as u32).collect(),
                Batch::of_graph(graph, limit, control)?,
                limit,
            ),
        };
        Ok(Self {
            cocycles: Cocycles::new(rows),
            cloud,
            control,
            limit,
            until,
            batch,
            next: 0,
            watch: None,
            _fixed_memory: fixed_memory,
            growing_memory: control.reserve(0)?,
        })
    }

    /// Sweeps up to and with `stop`, or until `observer` is satisfied.
    pub fn run_until(&mut self, stop: Edge, observer: &mut impl Observer) -> Result<()> {
        loop {
            let stage = self.control.stage(self.batch.edges.len());
            loop {
                let swept = pulp::Arch::new().dispatch(
                    #[inline(always)]
                    || self.sweep_some(stop, observer),
                )?;
                self.control.count_edges(swept);
                self.control.check()?;
                if self.cocycles.is_cluttered() {
                    self.cocycles.compact(self.control)?;
                }
                if swept < CHECK_EVERY {
                    break;
                }
                self.account()?;
                if self.watch.is_none() {
                    stage.advance(swept);
                }
            }
            if self.until >= stop.min(self.limit) || self.is_over(observer) {
                return Ok(());
            }
            self.load_window()?;
        }
    }

    fn is_over(&self, observer: &impl Observer) -> bool {
        let nothing_to_come =
            |watch: &Watch| watch.critical.is_empty() && self.cocycles.classes.live() == 0;
        observer.is_satisfied()
            || self.cocycles.adjacency.is_cone()
            || self.watch.as_ref().is_some_and(nothing_to_come)
    }

    fn account(&mut self) -> Result<()> {
        let late = self.watch.as_ref().map_or(0, |watch| watch.late.capacity());
        self.growing_memory
            .resize(self.cocycles.growing_memory() + late * size_of::<Edge>())
    }

    /// Sweeps up to [`CHECK_EVERY`] edges of the window, and returns how many.
    #[inline(always)]
    fn sweep_some(&mut self, stop: Edge, observer: &mut impl Observer) -> Result<usize> {
        if self.is_over(observer) {
            return Ok(0);
        }
        for count in 0..CHECK_EVERY {
            let Some(edge) = self.next_edge(stop) else {
                return Ok(count);
            };
            let [u, v] = self.cocycles.ends(edge);
            if self.cocycles.probe([u, v]) {
                self.add_probed(edge, observer)?;
            } else if self.is_critical(edge, [u, v]) {
                self.cocycles.add_critical(edge, observer);
            }
            self.cocycles.adjacency.insert(u, v);
        }
        Ok(CHECK_EVERY)
    }

    #[inline(always)]
    fn next_edge(&mut self, stop: Edge) -> Option<Edge> {
        let next = self.batch.edges.get(self.next).copied();
        if let Some(watch) = &mut self.watch
            && let Some(&Reverse(late)) = watch.late.peek()
            && late <= next.map_or(stop, |next| next.min(stop))
        {
            watch.late.pop();
            return Some(late);
        }
        let next = next.filter(|&next| next <= stop)?;
        self.next += 1;
        Some(next)
    }

    #[inline(always)]
    fn is_critical(&mut self, edge: Edge, [u, v]: [u32; 2]) -> bool {
        match &mut self.watch {
            None => !self
                .cocycles
                .adjacency
                .any_common(u, v, |_, lune| lune != 0),
            Some(watch) => watch.critical.pop_front_if(|next| *next == edge).is_some(),
        }
    }

    /// Settles an edge that meets a live class, watching its other end if that is needed.
    fn add_probed(&mut self, edge: Edge, observer: &mut impl Observer) -> Result<()> {
        let [u, v] = self.cocycles.ends(edge);
        let (Some(watch), Some((cloud, _))) = (&mut self.watch, &self.cloud) else {
            self.cocycles.add_probed(edge, observer);
            return Ok(());
        };
        let [known, new] = if watch.watched[u as usize] {
            [u, v]
        } else {
            [v, u]
        };
        if watch.watched[new as usize] {
            self.cocycles.add_probed(edge, observer);
            return Ok(());
        }
        let adjacency = &mut self.cocycles.adjacency;
        let unknown = adjacency
            .row(known)
            .iter()
            .zip(adjacency.row(new))
            .map(|(a, b)| a & !b);
        for w in cloud.joined_before(new, bits::members(&unknown.collect::<Vec<_>>()), edge) {
            adjacency.insert(new, w);
        }
        if self.cocycles.add_probed(edge, observer) {
            let window = Window {
                after: edge.previous(),
                until: self.until,
            };
            let unwatched = |_, other: u32| !watch.watched[other as usize];
            let (row, edges) = cloud.stars(&[new], window, unwatched, self.control)?;
            self.cocycles.adjacency.complete(new, &row);
            watch.late.extend(edges.into_iter().map(Reverse));
            watch.watched[new as usize] = true;
        }
        Ok(())
    }

    fn load_window(&mut self) -> Result<()> {
        self.batch = Batch::new(Vec::new(), self.control)?;
        self.next = 0;
        self.cocycles.compact(self.control)?;
        self.account()?;
        let (cloud, quantiles) = self.cloud.as_ref().expect("a graph has one window");
        let len = cloud.len();
        let active: Vec<u32> = self.cocycles.active().collect();
        let degrees = self.cocycles.adjacency.degrees();
        let lonely = degrees.iter().filter(|&&degree| degree < 2).count();
        let (few_active, few_lonely) = (active.len() <= len / 4, lonely <= len / 8);
        if self.watch.is_none() && self.until > Edge::START && few_active && few_lonely {
            let rest = Window {
                after: self.until,
                until: self.limit,
            };
            let critical =
                lunes::empty_lunes(cloud, &self.cocycles.adjacency, rest, self.control)?.into();
            self.watch = Some(Watch {
                critical,
                watched: vec![false; len],
                late: BinaryHeap::new(),
            });
        }
        let mut after = self.until;
        if let Some(watch) = self.watch.as_ref().filter(|_| active.is_empty()) {
            after = watch
                .critical
                .front()
                .map_or(self.limit, |next| next.previous());
        }
        let swept = quantiles.edges_until(after) as f64;
        let mut size = first_window(len, cloud.points.dims()).max((swept * 0.6) as usize);
        loop {
            size = size.min(match self.watch {
                None => room(len, self.control),
                Some(_) => usize::MAX,
            });
            let window = Window {
                after,
                until: quantiles.bound(after, size).min(self.limit),
            };
            let batch = match &mut self.watch {
                None => cloud.edges(window, self.control),
                Some(watch) => watch.open(window, &active, cloud, &mut self.cocycles, self.control),
            };
            match batch {
                Err(Error::OutOfMemory { .. }) if size > least_window(len) => size /= 2,
                batch => {
                    (self.batch, self.until) = (batch?, window.until);
                    return Ok(());
                }
            }
        }
    }
}

impl Watch {
    /// Chooses the vertices to watch in `window`, completes their rows, and returns their edges.
    fn open(
        &mut self,
        window: Window,
        active: &[u32],
        cloud: &Cloud<'_>,
        cocycles: &mut Cocycles,
        control: &Control,
    ) -> Result<Batch> {
        let coming = self
            .critical
            .iter()
            .take_while(|&&edge| edge <= window.until);
        self.watched.fill(false);
        for slot in coming
            .flat_map(|&edge| cocycles.ends(edge))
            .chain(active.iter().copied())
        {
            self.watched[slot as usize] = true;
        }
        let slots: Vec<u32> = (0..cloud.len() as u32)
            .filter(|&slot| self.watched[slot as usize])
            .collect();
        let mut parts = Vec::new();
        for slots in slots.chunks(128) {
            let once = |u: u32, v: u32| u < v || !self.watched[v as usize];
            let (rows, edges) = cloud.stars(slots, window, once, control)?;
            for (&slot, row) in slots.iter().zip(rows.chunks(cloud.len().div_ceil(64))) {
                cocycles.adjacency.complete(slot, row);
            }
            parts.push(Part::new(edges, control)?);
        }
        Batch::new(parts, control)
    }
}

/// The fewest edges that a window is cut down to when memory is short.
fn least_window(len: usize) -> usize {
    (len * len / 1024).max(len)
}

/// How many edges a window may have, leaving half of the free memory to the classes.
fn room(len: usize, control: &Control) -> usize {
    (control.available_memory() / (2 * Batch::BYTES_PER_EDGE))
        .min(MAX_WINDOW)
        .max(least_window(len))
}
