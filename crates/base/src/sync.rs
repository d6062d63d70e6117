//! Locks. Kernel code is never pre-empted, so all of them spin. Drop every guard before waiting.

use crate::isle;
use core::sync::atomic::{AtomicBool, AtomicU32, Ordering};

pub type Lock<T> = lock_api::Mutex<RawLock, T>;
pub type Guard<'a, T> = lock_api::MutexGuard<'a, RawLock, T>;
pub type RwLock<T> = lock_api::RwLock<RawRwLock, T>;
pub use spin::Once;

/// Spins until `done`. The host may have descheduled the core that is awaited, so a long wait gives way to it.
#[cold]
pub fn spin_until(mut done: impl FnMut() -> bool) {
    const PATIENCE: u32 = 200;
    let mut spins = 0;
    while !done() {
        match isle::installed() {
            Some(isle) if spins == PATIENCE => isle.relax(),
            _ => {
                spins = PATIENCE.min(spins + 1);
                core::hint::spin_loop();
            }
        }
    }
}

pub struct RawLock(AtomicBool);

// SAFETY: only the caller that turns the flag from false to true holds the lock.
unsafe impl lock_api::RawMutex for RawLock {
    const INIT: Self = Self(AtomicBool::new(false));
    type GuardMarker = lock_api::GuardNoSend;

    #[inline]
    fn lock(&self) {
        if !self.try_lock() {
            spin_until(|| !self.0.load(Ordering::Relaxed) && self.try_lock());
        }
    }

    #[inline]
    fn try_lock(&self) -> bool {
        !self.0.swap(true, Ordering::Acquire)
    }

    #[inline]
    unsafe fn unlock(&self) {
        self.0.store(false, Ordering::Release);
    }
}

/// The number of readers, or `WRITER`.
pub struct RawRwLock(AtomicU32);

const WRITER: u32 = u32::MAX;

// SAFETY: the word goes to `WRITER` only from 0, and counts up only from a value that is not `WRITER`.
unsafe impl lock_api::RawRwLock for RawRwLock {
    const INIT: Self = Self(AtomicU32::new(0));
    type GuardMarker = lock_api::GuardNoSend;

    #[inline]
    fn lock_shared(&self) {
        if !self.try_lock_shared() {
            spin_until(|| self.try_lock_shared());
        }
    }

    #[inline]
    fn try_lock_shared(&self) -> bool {
        self.0.fetch_update(Ordering::Acquire, Ordering::Relaxed, |readers| readers.checked_add(1)).is_ok()
    }

    #[inline]
    unsafe fn unlock_shared(&self) {
        self.0.fetch_sub(1, Ordering::Release);
    }

    #[inline]
    fn lock_exclusive(&self) {
        if !self.try_lock_exclusive() {
            spin_until(|| self.0.load(Ordering::Relaxed) == 0 && self.try_lock_exclusive());
        }
    }

    #[inline]
    fn try_lock_exclusive(&self) -> bool {
        self.0.compare_exchange(0, WRITER, Ordering::Acquire, Ordering::Relaxed).is_ok()
    }

    #[inline]
    unsafe fn unlock_exclusive(&self) {
        self.0.store(0, Ordering::Release);
    }
}
