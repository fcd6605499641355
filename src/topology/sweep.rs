//! Takes the edges through [`Cocycles`] in order, a window at a time.
//!
//! At first every edge is swept. Once the graph is dense enough, the edges with an empty lune are
//! found all at once ([`lunes`]); and once few vertices touch a live class, a [`Watch`] skips the
//! edges of all others. The sweep ends when no class lives and none is to come.

use super::adjacency::Adjacency;
use super::cloud::{Batch, Cloud, Window};
use super::cocycles::{Cocycles, Observer};
use super::edge::Edge;
use super::lunes;
use super::watch::Watch;
use super::windows::{self, Quantiles};
use crate::control::Reservation;
use crate::space::Space;
use crate::space::lanes::with_lanes;
use crate::space::lattice::Lattice;
use crate::{Control, Error, Result};

/// How many edges pass between looks at the [`Control`].
const CHECK_EVERY: usize = 1024;
/// From this many edges on, another thread searches for empty lunes while a window is swept.
const WORTH_A_THREAD: usize = if cfg!(test) { 256 } else { 1 << 16 };

/// What sweeping an edge changes.
struct State {
    cocycles: Cocycles,
    watch: Option<Watch>,
    /// The place in the window of the next edge.
    next: usize,
    memory: Reservation,
}

pub(super) struct Sweep<'a> {
    state: State,
    /// `None` for a graph, whose edges are all in one window.
    cloud: Option<(Cloud<'a>, Quantiles)>,
    control: &'a Control,
    /// The last edge that matters.
    limit: Edge,
    /// The end of the window in `batch`.
    until: Edge,
    batch: Batch,
    /// The empty-lune edges, if they were found before the watch needs them.
    critical: Option<Vec<Edge>>,
    _fixed_memory: Reservation,
}

impl<'a> Sweep<'a> {
    /// A sweep of `space` up to `limit`. The rows from `first_added` on are not of the base.
    /// If even the narrowest windows would not fit the memory, it is refused before any work.
    pub fn new(
        space: Space<'a>,
        first_added: u32,
        limit: Edge,
        control: &'a Control,
    ) -> Result<Self> {
        let len = space.len();
        let mut fixed = Cocycles::fixed_memory(len);
        let least_besides = match space {
            Space::Points(points) => {
                fixed += Lattice::memory(points);
                2 * windows::least_size(len) * Batch::BYTES_PER_EDGE
                    + lunes::memory(len, points.dims())
                    + Cocycles::likely_memory(len, points.dims())
            }
            Space::Graph(graph) => graph.pairs().len() * Batch::BYTES_PER_EDGE,
        };
        let mut fixed_memory = control.reserve(fixed + least_besides)?;
        fixed_memory.resize(fixed)?;
        control.set_progress(0.0);
        let (cloud, rows, batch, until) = match space {
            Space::Points(points) => {
                let cloud = Cloud::new(points, first_added);
                let size = windows::first_size(len, points.dims()).min(windows::room(len, control));
                let (quantiles, rows) = (Quantiles::new(&cloud, size), cloud.lattice.rows.clone());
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
        let state = State {
            cocycles: Cocycles::new(rows),
            watch: None,
            next: 0,
            memory: control.reserve(0)?,
        };
        Ok(Self {
            state,
            cloud,
            control,
            limit,
            until,
            batch,
            critical: None,
            _fixed_memory: fixed_memory,
        })
    }

    pub fn cocycles(&mut self) -> &mut Cocycles {
        &mut self.state.cocycles
    }

    /// Sweeps up to and with `stop`, or until `observer` is satisfied.
    pub fn run_until(&mut self, stop: Edge, observer: &mut (impl Observer + Send)) -> Result<()> {
        loop {
            let (cloud, edges, control) = (
                self.cloud.as_ref().map(|(cloud, _)| cloud),
                &self.batch.edges,
                self.control,
            );
            let is_whole = self.state.next == 0 && self.until <= stop && self.until < self.limit;
            let is_searched = self.critical.is_some() || self.state.watch.is_some();
            let ahead = (is_whole
                && !is_searched
                && edges.len() >= WORTH_A_THREAD
                && rayon::current_num_threads() > 1)
                .then(|| self.graph_ahead())
                .flatten();
            let mut sweep = || self.state.sweep(edges, stop, cloud, observer, control);
            if let (Some(cloud), Some((graph, ends, _memory))) = (cloud, ahead) {
                let rest = Window {
                    after: self.until,
                    until: self.limit,
                };
                let (swept, critical) = rayon::join(sweep, || {
                    search_ahead(cloud, graph, edges, &ends, rest, control)
                });
                swept?;
                self.critical = critical?;
            } else {
                sweep()?;
            }
            if self.until >= stop.min(self.limit) || self.state.is_over(observer) {
                return Ok(());
            }
            self.load_window()?;
        }
    }

    /// A copy of the adjacency and the slot of each row, if there is memory to spare for them.
    fn graph_ahead(&self) -> Option<(Adjacency, Vec<u32>, Reservation)> {
        let cocycles = &self.state.cocycles;
        let bytes = Adjacency::memory(self.cloud.as_ref()?.0.len());
        let memory = self.control.reserve(bytes).ok().filter(|_| {
            self.control.available_memory() > 2 * bytes + size_of_val(self.batch.edges.as_slice())
        })?;
        Some((
            cocycles.adjacency.clone(),
            cocycles.slots().to_vec(),
            memory,
        ))
    }

    /// The rows in the lune of an edge between points, whether or not it has been swept.
    pub fn lune(&self, edge: Edge) -> Result<Vec<u32>> {
        let (cloud, _) = self
            .cloud
            .as_ref()
            .expect("only points are asked for a lune");
        cloud.lune(self.state.cocycles.ends(edge), edge, self.control)
    }

    fn load_window(&mut self) -> Result<()> {
        let (state, control) = (&mut self.state, self.control);
        (self.batch, state.next) = (Batch::new(Vec::new(), control)?, 0);
        state.cocycles.compact(control)?;
        state.account()?;
        let (cloud, quantiles) = self.cloud.as_ref().expect("a graph has one window");
        let (len, active, graph) = (
            cloud.len(),
            state.cocycles.active().count(),
            &state.cocycles.adjacency,
        );
        let mut after = self.until;
        if state.watch.is_none()
            && after > Edge::START
            && active <= len / 2
            && lunes::is_dense_enough(graph)
        {
            let critical = match self.critical.take() {
                Some(critical) => critical,
                None => lunes::empty_lunes(
                    cloud,
                    graph,
                    Window {
                        after,
                        until: self.limit,
                    },
                    control,
                )?,
            };
            state.watch = Some(Watch::new(len, after, critical));
        }
        if let Some(watch) = state.watch.as_ref().filter(|_| active == 0) {
            after = watch.next_critical().map_or(self.limit, Edge::previous);
        }
        let mut size = quantiles.size_after(after, state.watch.is_some());
        if state.watch.is_none() {
            size = size.min(windows::room(len, control));
        }
        loop {
            let window = Window {
                after,
                until: quantiles.bound(after, size).min(self.limit),
            };
            let parts = match &mut state.watch {
                None => cloud.parts(window, control),
                Some(watch) => watch.open(window, cloud, &mut state.cocycles, control),
            };
            match parts.and_then(|parts| Batch::new(parts, control)) {
                Err(Error::OutOfMemory { .. }) if size > windows::least_size(len) => size /= 2,
                batch => {
                    (self.batch, self.until) = (batch?, window.until);
                    return Ok(());
                }
            }
        }
    }
}

/// The empty-lune edges of `rest`, if `graph` with `edges` added is dense enough to find them.
fn search_ahead(
    cloud: &Cloud<'_>,
    mut graph: Adjacency,
    edges: &[Edge],
    slots: &[u32],
    rest: Window,
    control: &Control,
) -> Result<Option<Vec<Edge>>> {
    for edges in edges.chunks(CHECK_EVERY) {
        control.check()?;
        for [a, b] in edges.iter().map(|edge| edge.rows()) {
            graph.insert(slots[a as usize], slots[b as usize]);
        }
    }
    let is_useful = lunes::is_dense_enough(&graph) && !graph.is_cone();
    is_useful
        .then(|| lunes::empty_lunes(cloud, &graph, rest, control))
        .transpose()
}

impl State {
    fn is_over(&self, observer: &impl Observer) -> bool {
        let nothing_to_come =
            |watch: &Watch| watch.next_critical().is_none() && self.cocycles.classes.live() == 0;
        observer.is_satisfied()
            || self.cocycles.adjacency.is_cone()
            || self.watch.as_ref().is_some_and(nothing_to_come)
    }

    fn account(&mut self) -> Result<()> {
        self.memory
            .resize(self.cocycles.growing_memory() + self.watch.as_ref().map_or(0, Watch::memory))
    }

    /// Sweeps the window `edges` up to and with `stop`.
    fn sweep(
        &mut self,
        edges: &[Edge],
        stop: Edge,
        cloud: Option<&Cloud<'_>>,
        observer: &mut impl Observer,
        control: &Control,
    ) -> Result<()> {
        while !self.is_over(observer) {
            let swept =
                with_lanes!(|_lanes| self.sweep_some(edges, stop, cloud, observer, control))?;
            control.count_edges(swept);
            control.check()?;
            if self.cocycles.is_cluttered() {
                self.cocycles.compact(control)?;
            }
            if swept < CHECK_EVERY {
                break;
            }
            self.account()?;
        }
        Ok(())
    }

    /// Sweeps up to [`CHECK_EVERY`] edges, and returns how many.
    #[inline(always)]
    fn sweep_some(
        &mut self,
        edges: &[Edge],
        stop: Edge,
        cloud: Option<&Cloud<'_>>,
        observer: &mut impl Observer,
        control: &Control,
    ) -> Result<usize> {
        let cocycles = &mut self.cocycles;
        let far_apart = cocycles.adjacency.outgrows_cache();
        for count in 0..CHECK_EVERY {
            let listed = edges.get(self.next).copied().filter(|&edge| edge <= stop);
            let late = self
                .watch
                .as_mut()
                .and_then(|watch| watch.take_late(listed.unwrap_or(stop)));
            let Some(edge) = late.or(listed) else {
                return Ok(count);
            };
            self.next += usize::from(late.is_none());
            if far_apart {
                cocycles.prefetch(&edges[self.next..]);
            }
            let [u, v] = cocycles.ends(edge);
            let meets_a_class = cocycles.probe([u, v]);
            match (&mut self.watch, cloud) {
                (Some(watch), Some(cloud)) if meets_a_class => {
                    watch.add_probed(edge, cloud, cocycles, observer, control)?
                }
                _ if meets_a_class => _ = cocycles.add_probed(edge, observer),
                (watch, _) => {
                    let is_critical = match watch {
                        Some(watch) => watch.take_critical(edge),
                        None => !cocycles.adjacency.any_common(u, v, |_, lune| lune != 0),
                    };
                    if is_critical {
                        cocycles.add_critical(edge, observer);
                    }
                }
            }
            cocycles.adjacency.insert(u, v);
        }
        Ok(CHECK_EVERY)
    }
}
