//! Waiting for a condition that another thread makes true.

use crate::task::Task;
use alloc::{sync::Arc, vec::Vec};
use core::sync::atomic::{AtomicUsize, Ordering::*};
use holm_base::{Result, sync::Lock, time::Instant};

/// Something to tell of an event. It may not wait.
pub trait Wake: Send + Sync {
    fn wake(&self);
}

#[derive(Default)]
pub struct WaitQueue {
    count: AtomicUsize,
    wakers: Lock<Vec<Arc<dyn Wake>>>,
}

impl WaitQueue {
    pub const fn new() -> Self {
        Self { count: AtomicUsize::new(0), wakers: Lock::new(Vec::new()) }
    }

    /// Check the condition afterwards.
    pub fn subscribe(&self, waker: Arc<dyn Wake>) {
        let mut wakers = self.wakers.lock();
        wakers.push(waker);
        self.count.store(wakers.len(), SeqCst);
    }

    pub fn unsubscribe(&self, waker: &Arc<dyn Wake>) {
        self.remove(&**waker);
    }

    fn remove(&self, waker: &dyn Wake) {
        let mut wakers = self.wakers.lock();
        let found = wakers.iter().position(|other| core::ptr::addr_eq(Arc::as_ptr(other), waker));
        let _removed = found.map(|index| wakers.swap_remove(index));
        self.count.store(wakers.len(), Relaxed);
        drop(wakers);
    }

    pub fn is_empty(&self) -> bool {
        self.count.load(SeqCst) == 0
    }

    /// Call it after making the condition true.
    #[inline]
    pub fn wake_all(&self) {
        core::sync::atomic::fence(SeqCst);
        self.wake_all_ordered();
    }

    /// As [`wake_all`](Self::wake_all), for a condition that is changed and checked under one lock, which orders them.
    #[inline]
    pub fn wake_all_ordered(&self) {
        if self.count.load(Relaxed) != 0 {
            self.wakers.lock().iter().for_each(|waker| waker.wake());
        }
    }

    /// Waits until `ready` gives a value. Fails as [`Task::wait`] does.
    pub fn wait_until<T>(&self, task: &Task, deadline: Instant, mut ready: impl FnMut() -> Option<T>) -> Result<T> {
        if let Some(value) = ready() {
            return Ok(value);
        }
        self.subscribe(task.thread.clone());
        let result = loop {
            if let Some(value) = ready() {
                break Ok(value);
            }
            if let Err(error) = task.wait(deadline) {
                break Err(error);
            }
        };
        self.remove(&*task.thread);
        result
    }
}
