//! How far a running call has come, and the thread that tells the listener.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use lacuna::Control;
use parking_lot::Mutex;

use crate::Listener;

const INTERVAL: Duration = Duration::from_millis(150);

/// A call is a series of steps, and a step a number of jobs that count alike.
#[derive(Default)]
pub(super) struct Progress(Mutex<Step>);

#[derive(Default)]
struct Step {
    label: &'static str,
    jobs: usize,
    done: usize,
    running: HashMap<usize, Control>,
}

impl Progress {
    pub fn begin(&self, label: &'static str, jobs: usize) {
        *self.0.lock() = Step {
            label,
            jobs,
            ..Step::default()
        };
    }

    /// Runs job number `job` of the current step under a control of its own.
    pub fn track<T>(&self, job: usize, parent: &Control, work: impl FnOnce(&Control) -> T) -> T {
        let control = parent.for_job();
        self.0.lock().running.insert(job, control.clone());
        let result = work(&control);
        let mut step = self.0.lock();
        step.running.remove(&job);
        step.done += 1;
        result
    }

    fn current(&self) -> (&'static str, f64) {
        let step = self.0.lock();
        let running: f64 = step.running.values().map(Control::progress).sum();
        let share = (step.done as f64 + running) / step.jobs.max(1) as f64;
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
