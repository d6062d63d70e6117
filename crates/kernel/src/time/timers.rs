//! A process's timers: POSIX timers, the three interval timers, and the limit on CPU time.

use super::Clock;
use crate::{
    process::{Limit, Process},
    sched::{Thread, Timer, Wake},
    signal::{self, SigInfo, Signal},
};
use alloc::{
    collections::BTreeMap,
    sync::{Arc, Weak},
};
use core::time::Duration;
use holm_base::{Errno, Result, sync::Lock};
use linux_raw_sys::general::{RLIMIT_CPU, RLIMIT_SIGPENDING};

/// A periodic timer fires no more often than this, and counts what it skips as overruns. Many timers stretch it, so
/// that the program still gets to run.
fn shortest_period(timers: usize) -> Duration {
    Duration::from_micros(4 * timers.max(5) as u64)
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum TimerId {
    Posix(i32),
    /// One of `ITIMER_*`.
    Interval(u32),
    SoftCpuLimit,
    HardCpuLimit,
}

/// Whom a timer tells, and how.
#[derive(Clone)]
pub struct Notice {
    pub signal: Option<Signal>,
    /// `None` is the timer's id.
    pub value: Option<u64>,
    pub thread: Option<Weak<Thread>>,
}

#[derive(Clone, Copy, Default)]
pub struct Setting {
    /// Zero is off.
    pub first: Duration,
    pub period: Duration,
}

struct Entry {
    clock: Clock,
    notice: Notice,
    /// On the timer's clock.
    due: Option<Duration>,
    period: Duration,
    /// Expiries beyond the one whose signal is pending, and the count that the last signal carried.
    overruns: Option<i32>,
    last_overruns: i32,
    _armed: Option<Timer>,
}

#[derive(Default)]
pub struct Timers(Lock<(BTreeMap<TimerId, Entry>, i32)>);

struct Expiry(Weak<Process>, TimerId);

impl Entry {
    fn new(clock: Clock, notice: Notice) -> Self {
        Self { clock, notice, due: None, period: Duration::ZERO, overruns: None, last_overruns: 0, _armed: None }
    }

    fn arm(&mut self, process: &Arc<Process>, id: TimerId, at: Option<Duration>) {
        let expiry = || Arc::new(Expiry(Arc::downgrade(process), id));
        self._armed = at.map(|at| Timer::start_running(self.clock.earliest(at), expiry()));
    }

    fn setting(&self) -> Setting {
        // A timer that is due has not fired yet, so it does not read as off.
        let first = self.due.map(|due| due.saturating_sub(self.clock.read()).max(Duration::from_micros(1)));
        Setting { first: first.unwrap_or_default(), period: self.period }
    }

    /// Moves the timer on if it is due, and returns the signal to send.
    fn expire(&mut self, process: &Arc<Process>, id: TimerId, pause: Duration) -> Option<SigInfo> {
        let (due, now) = (self.due?, self.clock.read());
        let Some(late) = now.checked_sub(due) else {
            self.arm(process, id, self.due);
            return None;
        };
        let missed = late.as_nanos().checked_div(self.period.as_nanos());
        self.due = missed.map(|missed| {
            due.saturating_add(Duration::from_nanos((missed * self.period.as_nanos()) as u64))
                .saturating_add(self.period)
        });
        self.arm(process, id, self.due.map(|due| due.max(now + pause)));
        let signal = self.notice.signal?;
        let TimerId::Posix(number) = id else { return Some(SigInfo::kernel(signal)) };
        let missed = i32::try_from(missed.unwrap_or(0)).unwrap_or(i32::MAX);
        let is_queued = match &self.notice.thread {
            Some(thread) => thread.upgrade()?.signals.pending.has_timer(number),
            None => process.signals.pending.has_timer(number),
        };
        let before = self.overruns.filter(|_| is_queued).map_or(0, |overruns| overruns.saturating_add(1));
        self.overruns = Some(before.saturating_add(missed));
        (!is_queued).then(|| SigInfo::timer(signal, number, self.notice.value.unwrap_or(number as u64)))
    }
}

impl Wake for Expiry {
    fn wake(&self) {
        let Some(process) = self.0.upgrade() else { return };
        let mut timers = process.timers.0.lock();
        let pause = shortest_period(timers.0.len());
        let Some(entry) = timers.0.get_mut(&self.1) else { return };
        let (Some(info), thread) = (entry.expire(&process, self.1, pause), entry.notice.thread.clone()) else { return };
        drop(timers);
        let _ = match thread {
            Some(thread) => thread.upgrade().map_or(Ok(()), |thread| signal::to_thread(&thread, info)),
            None => signal::to_process(&process, info),
        };
    }
}

impl Timers {
    pub fn create(&self, process: &Process, clock: Clock, notice: Notice) -> Result<i32> {
        let (timers, next) = &mut *self.0.lock();
        let id = *next;
        *next = id
            .checked_add(1)
            .filter(|_| (timers.len() as u64) < process.limit(RLIMIT_SIGPENDING).soft)
            .ok_or(Errno::EAGAIN)?;
        timers.insert(TimerId::Posix(id), Entry::new(clock, notice));
        Ok(id)
    }

    /// Makes one of the timers that every process has, if this is its first use.
    pub fn provide(&self, id: TimerId, clock: Clock, signal: Signal) {
        let notice = Notice { signal: Some(signal), value: None, thread: None };
        self.0.lock().0.entry(id).or_insert_with(|| Entry::new(clock, notice));
    }

    pub fn delete(&self, id: TimerId) -> Result<()> {
        self.0.lock().0.remove(&id).map(drop).ok_or(Errno::EINVAL)
    }

    fn with<T>(&self, id: TimerId, work: impl FnOnce(&mut Entry) -> T) -> Result<T> {
        self.0.lock().0.get_mut(&id).map(work).ok_or(Errno::EINVAL)
    }

    pub fn get(&self, id: TimerId) -> Result<Setting> {
        self.with(id, |entry| entry.setting())
    }

    pub fn overruns(&self, id: TimerId) -> Result<i32> {
        self.with(id, |entry| entry.last_overruns)
    }

    /// Returns the old setting.
    pub fn set(&self, process: &Arc<Process>, id: TimerId, setting: Setting, absolute: bool) -> Result<Setting> {
        self.with(id, |entry| {
            let old = entry.setting();
            let origin = if absolute { Duration::ZERO } else { entry.clock.read() };
            entry.due = (!setting.first.is_zero()).then(|| origin.saturating_add(setting.first));
            (entry.period, entry.last_overruns) = (entry.due.map_or(Duration::ZERO, |_| setting.period), 0);
            entry.arm(process, id, entry.due);
            old
        })
    }

    /// Adds a timer's overruns to its signal as that is taken. `None` if the timer has been deleted since.
    #[inline]
    pub fn complete(&self, mut info: SigInfo) -> Option<SigInfo> {
        let Some(id) = info.timer_id() else { return Some(info) };
        let take = |entry: &mut Entry| {
            entry.last_overruns = entry.overruns.take().unwrap_or(0);
            entry.last_overruns
        };
        info.set_overruns(self.with(TimerId::Posix(id), take).ok()?);
        Some(info)
    }

    /// Deletes the POSIX timers, as `execve` does, or all of them.
    pub fn clear(&self, all: bool) {
        self.0.lock().0.retain(|id, _| !all && !matches!(id, TimerId::Posix(_)));
    }

    /// Follows `RLIMIT_CPU`.
    pub fn limit_cpu_time(&self, process: &Arc<Process>) {
        let Limit { soft, hard } = process.limit(RLIMIT_CPU);
        let soft = if soft == hard { Limit::NONE } else { soft };
        for (id, signal, seconds) in
            [(TimerId::SoftCpuLimit, Signal::XCPU, soft), (TimerId::HardCpuLimit, Signal::KILL, hard)]
        {
            let _ = self.delete(id);
            if seconds != Limit::NONE {
                self.provide(id, Clock::of(process), signal);
                let setting = Setting { first: Duration::from_secs(seconds.max(1)), period: Duration::from_secs(1) };
                let _ = self.set(process, id, setting, true);
            }
        }
    }
}
