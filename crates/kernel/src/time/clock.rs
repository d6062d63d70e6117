//! The clocks that a program can name.

use crate::{
    process::{self, Pid, Process},
    sched::Thread,
    task::Task,
};
use alloc::sync::{Arc, Weak};
use core::time::Duration;
use holm_base::{
    Errno, Result,
    time::{Instant, read_clock},
};
use linux_raw_sys::general::*;

/// CPU time is polled no more often than this.
const CPU_GRAIN: Duration = Duration::from_millis(1);

#[derive(Clone)]
pub enum Clock {
    Machine(u32),
    Process(Weak<Process>),
    Thread(Weak<Thread>),
}

impl Clock {
    pub const MONOTONIC: Self = Self::Machine(CLOCK_MONOTONIC);
    pub const REAL: Self = Self::Machine(CLOCK_REALTIME);

    pub fn of(process: &Arc<Process>) -> Self {
        Self::Process(Arc::downgrade(process))
    }

    pub fn find(task: &Task, id: i32) -> Result<Self> {
        // A negative id holds a process or thread id, a bit for threads, and which of three kinds of time.
        let (owner, is_thread, kind) = (Pid(!(id >> 3) as u32), id & 4 != 0, id & 3);
        let clock = match id as u32 {
            CLOCK_PROCESS_CPUTIME_ID => Some(Self::of(&task.process)),
            CLOCK_THREAD_CPUTIME_ID => Some(Self::Thread(Arc::downgrade(&task.thread))),
            id @ (CLOCK_REALTIME..=CLOCK_BOOTTIME | CLOCK_TAI) => Some(Self::Machine(id)),
            _ if id >= 0 || kind == 3 => None,
            _ if owner == Pid(0) => return Self::find(task, (CLOCK_PROCESS_CPUTIME_ID + u32::from(is_thread)) as i32),
            _ if is_thread => process::find_thread(owner)
                .filter(|thread| thread.process().id() == task.process.id())
                .map(|thread| Self::Thread(Arc::downgrade(&thread))),
            _ => process::find(owner).as_ref().map(Self::of),
        };
        clock.ok_or(Errno::EINVAL)
    }

    /// Whether one can sleep or set a timer on it.
    pub fn has_timers(&self) -> bool {
        !matches!(self, Self::Machine(CLOCK_MONOTONIC_RAW | CLOCK_REALTIME_COARSE | CLOCK_MONOTONIC_COARSE))
    }

    pub fn resolution(&self) -> Duration {
        let is_coarse = matches!(self, Self::Machine(CLOCK_REALTIME_COARSE | CLOCK_MONOTONIC_COARSE));
        // The host's tick is not known, and none is longer than this.
        if is_coarse { Duration::from_millis(10) } else { Duration::from_nanos(1) }
    }

    /// The clock of a thread or process that has gone reads zero.
    pub fn read(&self) -> Duration {
        match self {
            Self::Machine(clock) => read_clock(*clock),
            Self::Process(process) => process.upgrade().map(|process| process.cpu_time()).unwrap_or_default(),
            Self::Thread(thread) => thread.upgrade().map(|thread| thread.cpu_time()).unwrap_or_default(),
        }
    }

    /// The first moment at which the clock could read `time`. Only the monotonic clock is sure to by then.
    pub fn earliest(&self, time: Duration) -> Instant {
        let left = || time.saturating_sub(self.read());
        let wait = match self {
            Self::Machine(CLOCK_MONOTONIC) => return Instant::default() + time,
            Self::Machine(_) => left(),
            Self::Process(_) => (left() / crate::machine().cpus.len() as u32).max(CPU_GRAIN),
            Self::Thread(_) => left().max(CPU_GRAIN),
        };
        Instant::now() + wait
    }
}
