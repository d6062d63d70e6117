//! One-shot timers. Each belongs to the core that started it.

use super::{Wake, core::Core};
use alloc::{collections::BTreeMap, sync::Arc};
use core::sync::atomic::{AtomicU64, Ordering::Relaxed};
use holm_base::{sync::Lock, time::Instant};

/// A deadline, and a number that tells equal ones apart.
type Key = (Instant, u64);
type Pending = BTreeMap<Key, Arc<dyn Wake>>;

pub struct Timers {
    first: AtomicU64,
    pending: Lock<(Pending, u64)>,
}

impl Timers {
    pub(super) fn new() -> Self {
        Self { first: AtomicU64::new(Instant::NEVER.0), pending: Lock::default() }
    }

    #[inline]
    pub(super) fn first(&self) -> Instant {
        Instant(self.first.load(Relaxed))
    }

    fn change<T>(&self, change: impl FnOnce(&mut Pending, u64) -> T) -> T {
        let (pending, changes) = &mut *self.pending.lock();
        *changes += 1;
        let result = change(pending, *changes);
        self.first.store(pending.first_key_value().map_or(Instant::NEVER, |(key, _)| key.0).0, Relaxed);
        result
    }

    /// Fires those that are due, with no lock held.
    pub(super) fn run(&self, now: Instant) {
        while self.first() <= now {
            let due =
                self.change(|pending, _| Some(pending.first_entry().filter(|first| first.key().0 <= now)?.remove()));
            due.inspect(|waker| waker.wake());
        }
    }
}

/// Dropping it cancels it.
pub struct Timer(&'static Core, Key);

impl Timer {
    /// For a thread that sleeps next.
    pub fn start(deadline: Instant, waker: Arc<dyn Wake>) -> Self {
        let core = Core::current();
        core.timers.change(|pending, number| {
            pending.insert((deadline, number), waker);
            Self(core, (deadline, number))
        })
    }

    /// For a thread that goes on running.
    pub fn start_running(deadline: Instant, waker: Arc<dyn Wake>) -> Self {
        let timer = Self::start(deadline, waker);
        timer.0.kick();
        timer
    }
}

impl Drop for Timer {
    fn drop(&mut self) {
        self.0.timers.change(|pending, _| pending.remove(&self.1));
    }
}
