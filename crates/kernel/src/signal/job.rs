//! Job control: stopping all of a process's threads, and letting them go on.

use super::{ProcessSignals, Signal};
use crate::{
    process::{self, Change, Process},
    task::Task,
};
use core::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use holm_base::sync::Lock;

#[derive(Default)]
pub struct Job {
    stopped: AtomicBool,
    /// How many times SIGCONT has been sent.
    resumes: AtomicU64,
    state: Lock<State>,
}

#[derive(Default)]
struct State {
    /// The signal of a stop that the parent has yet to hear of. It hears when every thread has stopped.
    unreported: Option<Signal>,
    parked: usize,
}

impl ProcessSignals {
    pub fn is_stopped(&self) -> bool {
        self.job.stopped.load(SeqCst)
    }
}

/// Spares most enclaves the search for stopped processes.
static ANY_HAS_STOPPED: AtomicBool = AtomicBool::new(false);

pub fn any_has_stopped() -> bool {
    ANY_HAS_STOPPED.load(SeqCst)
}

/// Read it before taking a signal, for [`stop`].
pub fn resumes(process: &Process) -> u64 {
    process.signals.job.resumes.load(SeqCst)
}

/// Does nothing if a SIGCONT has overtaken the signal since `resumes` was read.
pub fn stop(process: &Process, signal: Signal, resumes: u64) {
    ANY_HAS_STOPPED.store(true, SeqCst);
    let job = &process.signals.job;
    let mut state = job.state.lock();
    if job.resumes.load(SeqCst) == resumes && !job.stopped.swap(true, SeqCst) {
        state.unreported = Some(signal);
        drop(state);
        process.threads().iter().for_each(|thread| thread.interrupt());
    }
}

pub fn resume(process: &Process) {
    let job = &process.signals.job;
    let mut state = job.state.lock();
    job.resumes.fetch_add(1, SeqCst);
    if job.stopped.swap(false, SeqCst) {
        state.unreported = None;
        // Under the lock, so that the parent hears of this before the next stop.
        process::report(process, Change::Continued);
        drop(state);
        process.threads().iter().for_each(|thread| thread.interrupt());
    }
}

/// Holds the calling thread while its process is stopped.
pub fn hold(task: &Task) {
    let (process, job) = (&task.process, &task.process.signals.job);
    job.state.lock().parked += 1;
    task.wait_deaf(|| {
        let mut state = job.state.lock();
        let report = (state.parked >= process.thread_count()).then(|| state.unreported.take()).flatten();
        report.inspect(|&signal| process::report(process, Change::Stopped(signal)));
        !process.signals.is_stopped()
    });
    job.state.lock().parked -= 1;
}
