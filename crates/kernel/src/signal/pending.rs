//! The signal state of processes and threads: actions, masks, and what is pending.

use super::{SigInfo, SigSet, Signal, job::Job};
use crate::task::Task;
use alloc::{collections::VecDeque, sync::Arc};
use core::sync::atomic::{AtomicU64, Ordering::*};
use holm_base::{
    Errno, Result,
    sync::Lock,
    user::{Addr, UserPtr},
};
use linux_raw_sys::general::*;

/// Linux's `struct sigaction`.
#[derive(Debug, Clone, Copy, Default, zerocopy::FromBytes)]
#[repr(C)]
pub struct Action {
    pub handler: Addr,
    pub flags: u64,
    pub restorer: Addr,
    pub mask: SigSet,
}

impl Action {
    pub const DEFAULT: Addr = Addr(0);
    pub const IGNORE: Addr = Addr(1);
    const KNOWN_FLAGS: u32 =
        SA_NOCLDSTOP | SA_NOCLDWAIT | SA_SIGINFO | SA_ONSTACK | SA_RESTART | SA_NODEFER | SA_RESETHAND | SA_RESTORER;

    pub fn has(&self, flag: u32) -> bool {
        self.flags & u64::from(flag) != 0
    }

    pub fn is_handler(&self) -> bool {
        self.handler > Self::IGNORE
    }

    pub fn ignores(&self, signal: Signal) -> bool {
        self.handler == Self::IGNORE || self.handler == Self::DEFAULT && SigSet::HARMLESS.contains(signal)
    }
}

#[derive(Default)]
pub struct Pending {
    /// Mirrors `queue`, for reading without the lock.
    set: AtomicU64,
    queue: Lock<VecDeque<SigInfo>>,
}

impl Pending {
    #[inline]
    pub fn set(&self) -> SigSet {
        SigSet(self.set.load(SeqCst))
    }

    /// Fails only for a real-time signal past `limit`.
    pub(super) fn add(&self, info: SigInfo, limit: impl FnOnce() -> u64) -> Result<()> {
        let (mut queue, signal) = (self.queue.lock(), info.signal());
        // Each timer has at most one signal pending, and is always told of it.
        if info.timer_id().is_none() {
            if !signal.queues() && self.set().contains(signal) {
                return Ok(());
            }
            if signal.queues() && queue.len() as u64 >= limit() {
                return Err(Errno::EAGAIN);
            }
        }
        queue.push_back(info);
        self.set.fetch_or(SigSet::from(signal).0, SeqCst);
        Ok(())
    }

    #[inline]
    pub(super) fn take(&self, wanted: SigSet) -> Option<SigInfo> {
        (self.set() & wanted).first()?;
        let mut queue = self.queue.lock();
        let signal = (self.set() & wanted).first()?;
        let is_it = |info: &SigInfo| info.signal() == signal;
        let index = queue.iter().position(is_it)?;
        let info = queue.remove(index);
        if !queue.range(index..).any(is_it) {
            self.set.store((self.set() & !SigSet::from(signal)).0, Release);
        }
        info
    }

    pub fn has_timer(&self, id: i32) -> bool {
        self.queue.lock().iter().any(|info| info.timer_id() == Some(id))
    }

    pub(super) fn discard(&self, unwanted: SigSet) {
        if !(self.set() & unwanted).is_empty() {
            let mut queue = self.queue.lock();
            queue.retain(|info| !unwanted.contains(info.signal()));
            self.set.fetch_and(!unwanted.0, SeqCst);
        }
    }
}

#[derive(Default)]
pub struct ThreadSignals {
    mask: AtomicU64,
    /// Blocked signals that the thread is waiting for.
    pub(super) awaited: AtomicU64,
    pub pending: Pending,
}

impl ThreadSignals {
    pub fn new(mask: SigSet) -> Self {
        Self { mask: AtomicU64::new((mask & !SigSet::UNBLOCKABLE).0), ..Self::default() }
    }

    #[inline]
    pub fn mask(&self) -> SigSet {
        SigSet(self.mask.load(SeqCst))
    }

    /// Those that should interrupt the thread.
    pub(super) fn wanted(&self) -> SigSet {
        !self.mask() | SigSet(self.awaited.load(SeqCst))
    }
}

impl Task {
    #[inline]
    pub fn set_signal_mask(&self, mask: SigSet) {
        let (own, mask) = (&self.thread.signals, mask & !SigSet::UNBLOCKABLE);
        let before = SigSet(own.mask.swap(mask.0, SeqCst));
        let shared = self.process.signals.pending.set();
        if !((own.pending.set() | shared) & !mask).is_empty() {
            self.thread.flag_attention();
        }
        if !(shared & mask & !before).is_empty() {
            super::pass_on(&self.process);
        }
    }

    /// Waits under another mask for the rest of this call, unless `set` is null.
    pub fn with_signal_mask(&self, set: UserPtr<SigSet>, size: usize) -> Result<()> {
        if !set.is_null() && size != size_of::<SigSet>() {
            return Err(Errno::EINVAL);
        }
        if let Some(mask) = set.read_optional()? {
            self.own.saved_mask.set(Some(self.thread.signals.mask()));
            self.set_signal_mask(mask);
            self.thread.flag_attention();
        }
        Ok(())
    }
}

pub struct ProcessSignals {
    /// Shared with forked processes until one of them changes it.
    actions: Lock<Arc<[Action; 64]>>,
    pub pending: Pending,
    pub(super) job: Job,
}

impl ProcessSignals {
    pub fn new(ignored: SigSet) -> Self {
        Self::with(Self::only_ignoring(ignored))
    }

    fn only_ignoring(ignored: SigSet) -> Arc<[Action; 64]> {
        Arc::new(core::array::from_fn(|index| Action {
            handler: Addr(ignored.0 as usize >> index & 1),
            ..Action::default()
        }))
    }

    fn with(actions: Arc<[Action; 64]>) -> Self {
        Self { actions: Lock::new(actions), pending: Pending::default(), job: Job::default() }
    }

    pub fn fork(&self) -> Self {
        Self::with(self.actions.lock().clone())
    }

    /// As at `execve`: what is ignored stays so, and the rest is reset.
    pub fn forget_handlers(&self) {
        let kept = Self::only_ignoring(self.select(|action| action.handler == Action::IGNORE));
        *self.actions.lock() = kept;
    }

    /// The signals whose actions are `wanted`.
    pub fn select(&self, wanted: impl Fn(&Action) -> bool) -> SigSet {
        SigSet(self.actions.lock().iter().rev().fold(0, |set, action| set << 1 | u64::from(wanted(action))))
    }

    pub fn action(&self, signal: Signal) -> Action {
        self.actions.lock()[signal.index()]
    }

    /// Returns the old action.
    pub fn set_action(&self, signal: Signal, action: Action) -> Action {
        let flags = action.flags & u64::from(Action::KNOWN_FLAGS);
        let action = Action { flags, mask: action.mask & !SigSet::UNBLOCKABLE, ..action };
        core::mem::replace(&mut Arc::make_mut(&mut self.actions.lock())[signal.index()], action)
    }
}
