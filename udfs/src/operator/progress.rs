//! How far a running call has come, and the thread that tells the listener.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use lacuna::Control;
use parking_lot::Mutex;

use crate::Listener;

const INTERVAL: Duration = Duration::from_millis(150);

/// A call is a series of steps, and a step a number of units of work, which its jobs share.
#[derive(Default)]
pub(super) struct Progress(Mutex<Step>);

#[derive(Default)]
struct Step {
    label: &'static str,
    /// It may be an estimate.
    units: usize,
    done: usize,
    /// The units and the control of each running job.
    running: HashMap<usize, (usize, Control)>,
}

impl Progress {
    pub fn begin(&self, label: &'static str, units: usize) {
        *self.0.lock() = Step {
            label,
            units,
            ..Step::default()
        };
    }

    /// Runs job number `job` of the current step, which is `units` of it, under a control of its
    /// own.
    pub fn track<T>(
        &self,
        job: usize,
        units: usize,
        parent: &Control,
        work: impl FnOnce(&Control) -> T,
    ) -> T {
        let control = parent.for_job();
        self.0.lock().running.insert(job, (units, control.clone()));
        let result = work(&control);
        let mut step = self.0.lock();
        step.running.remove(&job);
        step.done += units;
        result
    }

    fn current(&self) -> (&'static str, f64) {
        let step = self.0.lock();
        let (mut begun, mut done) = (step.done, step.done as f64);
        for (units, control) in step.running.values() {
            begun += units;
            done += *units as f64 * control.progress();
        }
        let share = done / step.units.max(begun).max(1) as f64;
        (step.label, share.min(1.0))
    }

    /// Reports to `listener` for as long as `work` runs.
    pub fn report<T>(
        &self,
        function: &str,
        listener: &dyn Listener,
        work: impl FnOnce() -> T,
    ) -> T {
        static TASKS: AtomicU64 = AtomicU64::new(0);
        let task = TASKS.fetch_add(1, Relaxed);
        std::thread::scope(|scope| {
            let (_while_working, ended) = channel::<()>();
            scope.spawn(move || {
                while ended.recv_timeout(INTERVAL) == Err(RecvTimeoutError::Timeout) {
                    let (label, share) = self.current();
                    listener.progress(task, &format!("{function}: {label}"), share);
                }
                listener.finished(task);
            });
            work()
        })
    }
}
