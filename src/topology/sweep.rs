//! Takes the edges through [`Cocycles`] in order, a window at a time.
//!
//! At first every edge is swept. Once the graph is dense enough, the edges with an empty lune are
//! found all at once ([`lunes`]); and once few vertices touch a live class, a [`Watch`] skips the
//! edges of all others. The sweep ends when no class lives and none is to come.

use rayon::prelude::*;

use super::adjacency::Adjacency;
use super::cloud::Cloud;
use super::cocycles::Cocycles;
use super::edge::Edge;
use super::lunes;
use super::observer::Observer;
use super::source::Source;
use super::watch::Watch;
use super::windows::{self, Batch, Part, Quantiles, Window};
use crate::control::Reservation;
use crate::space::Space;
use crate::space::lanes::with_lanes;

use crate::{Control, Error, Result};

/// How many edges pass between looks at the [`Control`].
const CHECK_EVERY: usize = 1024;
/// The dimension whose windows suit a graph.
const GRAPH_DIMS: usize = 40;
/// From this many edges on, another thread searches for empty lunes while a window is swept.
const WORTH_A_THREAD: usize = if cfg!(test) { 256 } else { 1 << 16 };

/// What sweeping an edge changes.
struct State {
    cocycles: Cocycles,
    /// The empty-lune edges, if they were found before the watch needs them.
    critical: Option<Vec<Edge>>,
    watch: Option<Watch>,
    /// The place in the window of the next edge.
    next: usize,
    memory: Reservation,
}

pub(super) struct Sweep<'a> {
    state: State,
    source: Source<'a>,
    quantiles: Quantiles,
    /// The number of slots, and what a distance costs.
    len: usize,
    dims: usize,
    control: &'a Control,
    /// The last edge that matters.
    limit: Edge,
    /// The end of the window in `batch`.
    until: Edge,
    batch: Batch,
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
        let rows = space.distinct_rows();
        let len = rows.len();
        let (dims, search) = match space {
            Space::Points(points) => (points.dims(), lunes::memory(len, points.dims())),
            Space::Graph(_) => (GRAPH_DIMS, 0),
        };
        let fixed = Cocycles::fixed_memory(len, space.len()) + Source::memory(space);
        let window = 2 * windows::least_size(len) * Batch::BYTES_PER_EDGE;
        let mut fixed_memory =
            control.reserve(fixed + window + search + Cocycles::likely_memory(len, dims))?;
        fixed_memory.resize(fixed)?;
        control.set_progress(0.0);
        let source = Source::new(space, rows, first_added);
        let quantiles = Quantiles::new(
            &source,
            windows::first_size(len, dims).min(windows::room(len, control)),
        );
        let state = State {
            cocycles: Cocycles::new(source.rows()),
            critical: None,
            watch: None,
            next: 0,
            memory: control.reserve(0)?,
        };
        Ok(Self {
            state,
            source,
            quantiles,
            len,
            dims,
            control,
            limit,
            until: Edge::START,
            batch: Batch::new(Vec::new(), control)?,
            _fixed_memory: fixed_memory,
        })
    }

    pub fn cocycles(&mut self) -> &mut Cocycles {
        &mut self.state.cocycles
    }

    /// Sweeps up to and with `stop`, or until `observer` is satisfied.
    pub fn run_until(&mut self, stop: Edge, observer: &mut (impl Observer + Send)) -> Result<()> {
        loop {
            let (cloud, edges, control) = (self.source.cloud(), &self.batch.edges, self.control);
            let is_whole = self.state.next == 0 && self.until <= stop && self.until < self.limit;
            let is_searched = self.state.critical.is_some() || self.state.watch.is_some();
            let ahead = (is_whole
                && !is_searched
                && edges.len() >= WORTH_A_THREAD
                && rayon::current_num_threads() > 1)
                .then(|| self.graph_ahead())
                .flatten();
            let mut sweep = || self.state.sweep(edges, stop, cloud, observer, control);
            if let (Some(cloud), Some((graph, ends, memory))) = (cloud, ahead) {
                let rest = Window {
                    after: self.until,
                    until: self.limit,
                };
                let (swept, critical) = rayon::join(sweep, || {
                    search_ahead(cloud, graph, edges, &ends, rest, control)
                });
                drop(memory);
                self.state.critical = if_it_fits(critical)?.flatten();
                // The search may have held the memory that the sweep wanted.
                if if_it_fits(swept)?.is_none() {
                    self.state.account(observer)?;
                    self.state
                        .sweep(edges, stop, Some(cloud), observer, control)?;
                }
            } else {
                sweep()?;
            }
            if self.until >= stop.min(self.limit) || self.state.is_over(observer) {
                return Ok(());
            }
            self.load_window(observer)?;
        }
    }

    /// A copy of the adjacency and the slot of each row, if there is memory to spare for them.
    fn graph_ahead(&self) -> Option<(Adjacency, Vec<u32>, Reservation)> {
        let cocycles = &self.state.cocycles;
        let bytes = Adjacency::memory(self.source.cloud()?.len());
        let memory = self.control.reserve(bytes).ok().filter(|_| {
            self.control.available_memory() > 2 * bytes + size_of_val(self.batch.edges.as_slice())
        })?;
        Some((
            cocycles.adjacency.clone(),
            cocycles.slots().to_vec(),
            memory,
        ))
    }

    /// The rows in the lune of the edge between points that the sweep has just been run until.
    pub fn lune(&self, edge: Edge) -> Result<Vec<u32>> {
        let cocycles = &self.state.cocycles;
        if self.state.watch.is_none() && !cocycles.adjacency.is_cone() {
            return Ok(cocycles.common_neighbours(edge));
        }
        let cloud = self
            .source
            .cloud()
            .expect("only points are asked for a lune");
        cloud.lune(cocycles.ends(edge), edge, self.control)
    }

    fn load_window(&mut self, observer: &impl Observer) -> Result<()> {
        let (state, control) = (&mut self.state, self.control);
        (self.batch, state.next) = (Batch::new(Vec::new(), control)?, 0);
        state.cocycles.compact(control)?;
        state.account(observer)?;
        let (len, active, graph) = (
            self.len,
            state.cocycles.active().count(),
            &state.cocycles.adjacency,
        );
        let (mut after, cloud) = (self.until, self.source.cloud());
        let rest = Window {
            after,
            until: self.limit,
        };
        if let Some(cloud) = cloud
            && state.watch.is_none()
            && after > Edge::START
            && active <= len / 2
            && lunes::is_dense_enough(graph)
        {
            // Without room for the search, every edge of the next window is swept.
            let critical = match state.critical.take() {
                None => if_it_fits(lunes::empty_lunes(cloud, graph, rest, control))?,
                found => found,
            };
            state.watch = critical.map(|critical| Watch::new(len, after, critical));
            state.account(observer)?;
        }
        if let Some(watch) = state.watch.as_ref().filter(|_| active == 0) {
            after = watch.next_critical().map_or(self.limit, Edge::previous);
        }
        let mut size = self
            .quantiles
            .size_after(after, len, self.dims, state.watch.is_some());
        // Nothing lives in a graph's sweep, so most likely nothing happens for a long time.
        let is_idle = cloud.is_none() && active == 0 && after > Edge::START;
        if is_idle {
            size *= 3;
        }
        let room = windows::room(len, control);
        if state.watch.is_none() && size > room {
            size = room;
            self.quantiles.refine(&self.source, size);
        }
        loop {
            let window = Window {
                after,
                until: self.quantiles.bound(after, size).min(self.limit),
            };
            let parts = match (&mut state.watch, cloud) {
                (Some(watch), Some(cloud)) => {
                    watch.open(window, cloud, &mut state.cocycles, control)
                }
                _ => self.source.parts(window, control),
            };
            let batch = parts.and_then(|mut parts| {
                if is_idle && insert_if_spanned(&mut state.cocycles.adjacency, &parts) {
                    parts.clear();
                }
                Batch::new(parts, control)
            });
            match batch {
                Err(Error::OutOfMemory { .. }) if size > windows::least_size(len) => {
                    size = size.min(self.source.edge_count()) / 2;
                    self.quantiles.refine(&self.source, size);
                }
                batch => {
                    (self.batch, self.until) = (batch?, window.until);
                    return Ok(());
                }
            }
        }
    }
}

/// The result of a step that the sweep can do without, or none if it ran out of memory.
fn if_it_fits<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(Error::OutOfMemory { .. }) => Ok(None),
        other => other.map(Some),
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

/// Adds a window of a graph's edges in no order, if the ends of each have a common neighbour
/// already. None of them can then start a class.
fn insert_if_spanned(graph: &mut Adjacency, parts: &[Part]) -> bool {
    let is_spanned =
        |edge: &Edge| graph.any_common(edge.rows()[0], edge.rows()[1], |_, lune| lune != 0);
    let all_are = parts
        .par_iter()
        .all(|part| part.edges.iter().all(is_spanned));
    for part in parts.iter().filter(|_| all_are) {
        part.edges
            .iter()
            .for_each(|edge| graph.insert(edge.rows()[0], edge.rows()[1]));
    }
    all_are
}

impl State {
    fn is_over(&self, observer: &impl Observer) -> bool {
        let nothing_to_come =
            |watch: &Watch| watch.next_critical().is_none() && self.cocycles.classes.live() == 0;
        observer.is_satisfied()
            || self.cocycles.adjacency.is_cone()
            || self.watch.as_ref().is_some_and(nothing_to_come)
    }

    fn account(&mut self, observer: &impl Observer) -> Result<()> {
        let critical = self.critical.as_deref().map_or(0, size_of_val);
        let watch = self.watch.as_ref().map_or(0, Watch::memory);
        self.memory
            .resize(self.cocycles.growing_memory() + critical + watch + observer.memory())
    }

    /// Sweeps the window `edges` up to and with `stop`. Without a watch, it can be resumed after
    /// it has run out of memory.
    fn sweep(
        &mut self,
        edges: &[Edge],
        stop: Edge,
        cloud: Option<&Cloud<'_>>,
        observer: &mut impl Observer,
        control: &Control,
    ) -> Result<()> {
        // Watched windows are many and short, and would soon use up the progress that is left.
        let stage = (self.next == 0 && self.watch.is_none()).then(|| control.stage(edges.len()));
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
            self.account(observer)?;
            stage.iter().for_each(|stage| stage.advance(swept));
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
