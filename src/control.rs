//! The caller's hold on a running algorithm: cancellation, a memory budget, progress and counters.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};

use crate::{Error, Result};

/// A pool of memory that algorithms draw on before they allocate.
pub trait MemoryBudget: Send + Sync {
    /// Takes `bytes` from the pool, or takes nothing and returns false.
    fn try_grow(&self, bytes: usize) -> bool;
    /// Gives `bytes` back.
    fn shrink(&self, bytes: usize);
    /// How many more bytes the pool could give now.
    fn available(&self) -> usize;
}

/// A budget of a fixed number of bytes.
#[derive(Debug)]
pub struct FixedBudget(AtomicUsize);

impl FixedBudget {
    /// A budget of `bytes`.
    pub fn new(bytes: usize) -> Self {
        Self(AtomicUsize::new(bytes))
    }
}

impl MemoryBudget for FixedBudget {
    fn try_grow(&self, bytes: usize) -> bool {
        let take = |left: usize| left.checked_sub(bytes);
        self.0.fetch_update(Relaxed, Relaxed, take).is_ok()
    }

    fn shrink(&self, bytes: usize) {
        self.0.fetch_add(bytes, Relaxed);
    }

    fn available(&self) -> usize {
        self.0.load(Relaxed)
    }
}

/// What the algorithms under one [`Control`] have done so far.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Counters {
    /// Edges that were put in order and swept.
    pub edges: u64,
    /// Passes over all the distances.
    pub passes: u64,
    /// The most bytes that were reserved at once.
    pub peak_memory: usize,
}

struct Shared {
    budget: Arc<dyn MemoryBudget>,
    cancelled: AtomicBool,
    edges: AtomicU64,
    passes: AtomicU64,
    reserved: AtomicUsize,
    peak: AtomicUsize,
}

/// A handle that every long algorithm takes. Clones share everything.
#[derive(Clone)]
pub struct Control {
    shared: Arc<Shared>,
    progress: Arc<AtomicU64>,
}

impl Default for Control {
    /// A control without a memory limit.
    fn default() -> Self {
        Self::new(Arc::new(FixedBudget::new(usize::MAX)))
    }
}

impl Control {
    /// A control whose algorithms draw on `budget`.
    pub fn new(budget: Arc<dyn MemoryBudget>) -> Self {
        let shared = Shared {
            budget,
            cancelled: AtomicBool::new(false),
            edges: AtomicU64::new(0),
            passes: AtomicU64::new(0),
            reserved: AtomicUsize::new(0),
            peak: AtomicUsize::new(0),
        };
        Self {
            shared: Arc::new(shared),
            progress: Arc::default(),
        }
    }

    /// A control for one job among many: it shares all but its progress with this one.
    pub fn for_job(&self) -> Self {
        Self {
            shared: Arc::clone(&self.shared),
            progress: Arc::default(),
        }
    }

    /// Makes the algorithms return [`Error::Cancelled`] soon.
    pub fn cancel(&self) {
        self.shared.cancelled.store(true, Relaxed);
    }

    /// Fails once [`cancel`](Self::cancel) has been called.
    pub fn check(&self) -> Result<()> {
        if self.shared.cancelled.load(Relaxed) {
            return Err(Error::Cancelled);
        }
        Ok(())
    }

    /// A rough share, from 0 to 1, of the running algorithm that is done.
    pub fn progress(&self) -> f64 {
        f64::from_bits(self.progress.load(Relaxed))
    }

    /// Sets what [`progress`](Self::progress) returns.
    pub fn set_progress(&self, share: f64) {
        self.progress.store(share.to_bits(), Relaxed);
    }

    /// Starts a stage of `units` of work, in a job whose number of stages is not known.
    pub(crate) fn stage(&self, units: usize) -> Stage<'_> {
        Stage {
            control: self,
            start: self.progress(),
            units: units.max(1),
            done: AtomicUsize::new(0),
        }
    }

    /// The work done so far.
    pub fn counters(&self) -> Counters {
        Counters {
            edges: self.shared.edges.load(Relaxed),
            passes: self.shared.passes.load(Relaxed),
            peak_memory: self.shared.peak.load(Relaxed),
        }
    }

    pub(crate) fn count_pass(&self) {
        self.shared.passes.fetch_add(1, Relaxed);
    }

    pub(crate) fn count_edges(&self, edges: usize) {
        self.shared.edges.fetch_add(edges as u64, Relaxed);
    }

    /// How many more bytes could be reserved now.
    pub fn available_memory(&self) -> usize {
        self.shared.budget.available()
    }

    /// Reserves `bytes` until the result is dropped.
    pub fn reserve(&self, bytes: usize) -> Result<Reservation> {
        let mut reservation = Reservation {
            shared: Arc::clone(&self.shared),
            bytes: 0,
        };
        reservation.resize(bytes)?;
        Ok(reservation)
    }
}

/// A step of a job. It moves the progress a fixed part of the way that is left.
pub(crate) struct Stage<'a> {
    control: &'a Control,
    start: f64,
    units: usize,
    done: AtomicUsize,
}

impl Stage<'_> {
    pub fn advance(&self, units: usize) {
        let done = (self.done.fetch_add(units, Relaxed) + units).min(self.units);
        let share = 0.4 * done as f64 / self.units as f64;
        // Stages may run side by side. The bits of floats from 0 up are ordered as they are.
        let progress = self.start + (1.0 - self.start) * share;
        self.control.progress.fetch_max(progress.to_bits(), Relaxed);
    }
}

/// Memory taken from a budget, and given back on drop.
pub struct Reservation {
    shared: Arc<Shared>,
    bytes: usize,
}

impl Reservation {
    /// Grows or shrinks the reservation to `bytes`.
    pub fn resize(&mut self, bytes: usize) -> Result<()> {
        let shared = &self.shared;
        if bytes > self.bytes {
            let more = bytes - self.bytes;
            if !shared.budget.try_grow(more) {
                let held = shared.reserved.load(Relaxed);
                return Err(Error::OutOfMemory {
                    needed: held.saturating_add(more),
                    available: held.saturating_add(shared.budget.available()),
                });
            }
            let held = shared.reserved.fetch_add(more, Relaxed) + more;
            shared.peak.fetch_max(held, Relaxed);
            self.bytes = bytes;
        } else {
            self.release(self.bytes - bytes);
        }
        Ok(())
    }

    fn release(&mut self, bytes: usize) {
        self.shared.budget.shrink(bytes);
        self.shared.reserved.fetch_sub(bytes, Relaxed);
        self.bytes -= bytes;
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.release(self.bytes);
    }
}

/// A running count of the bytes of many small things, reserved a step ahead.
pub(crate) struct Tally {
    memory: Reservation,
    bytes: usize,
}

impl Tally {
    const STEP: usize = 1 << 16;

    /// A count that starts at `bytes`.
    pub fn new(bytes: usize, control: &Control) -> Result<Self> {
        let memory = control.reserve(bytes.next_multiple_of(Self::STEP))?;
        Ok(Self { memory, bytes })
    }

    #[inline]
    pub fn add(&mut self, bytes: usize) -> Result<()> {
        self.bytes += bytes;
        if self.bytes > self.memory.bytes {
            self.memory
                .resize(self.bytes.next_multiple_of(Self::STEP))?;
        }
        Ok(())
    }

    /// Counts `item` and appends it to `list`.
    #[inline]
    pub fn push<T>(&mut self, list: &mut Vec<T>, item: T) -> Result<()> {
        self.add(size_of::<T>())?;
        list.push(item);
        Ok(())
    }
}
