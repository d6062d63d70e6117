//! Waiting for any of several files.

use super::File;
use crate::{sched::Wake, task::Task};
use alloc::sync::Arc;
use core::time::Duration;
use holm_base::{Errno, Result, time::Instant};

/// One file that a thread waits for.
pub struct Watch {
    pub file: Arc<File>,
    /// The poll events that end the wait.
    pub wanted: u32,
    /// Those of them that hold.
    pub ready: u32,
}

impl Watch {
    pub fn new(file: Arc<File>, wanted: u32) -> Self {
        Self { file, wanted, ready: 0 }
    }
}

fn any_ready(watches: &mut [Watch]) -> bool {
    watches.iter_mut().fold(false, |any, watch| {
        watch.ready = watch.file.object().poll(watch.wanted) & watch.wanted;
        any || watch.ready != 0
    })
}

/// Waits until a watch is ready or `deadline` has passed. With no deadline it only looks.
pub fn wait(task: &Task, watches: &mut [Watch], deadline: Option<Instant>) -> Result<()> {
    let Some(deadline) = deadline else {
        any_ready(watches);
        return Ok(());
    };
    if any_ready(watches) {
        return Ok(());
    }
    let waker: Arc<dyn Wake> = task.thread.clone();
    for watch in &*watches {
        watch.file.object().waiters().inspect(|waiters| waiters.subscribe(watch.wanted, &waker));
    }
    let mut result = Ok(());
    while !any_ready(watches) && result.is_ok() {
        result = task.wait(deadline);
    }
    for watch in &*watches {
        watch.file.object().waiters().inspect(|waiters| waiters.unsubscribe(watch.wanted, &waker));
    }
    match result {
        Err(Errno::RESTART) if watches.iter().all(|watch| watch.ready == 0) => Err(Errno::RESTART_UNHANDLED),
        _ => Ok(()),
    }
}

/// Growing pauses, for waiting on something of the host's that gives no notice.
#[derive(Default)]
pub(super) struct Backoff(Duration);

impl Backoff {
    /// When to try again.
    pub fn next(&mut self) -> Instant {
        self.0 = (self.0 * 2).clamp(Duration::from_micros(100), Duration::from_millis(20));
        Instant::now() + self.0
    }

    pub fn wait(&mut self, task: &Task) -> Result<()> {
        match task.wait(self.next()) {
            Err(Errno::ETIMEDOUT) => Ok(()),
            result => result,
        }
    }
}
