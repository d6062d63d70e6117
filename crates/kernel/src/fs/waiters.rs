//! Where threads and interest lists wait for a file to become ready.

use super::file::{READABLE, WRITABLE};
use crate::sched::{WaitQueue, Wake};
use alloc::sync::Arc;
use linux_raw_sys::general::POLLRDHUP;

/// Those who wait for a file. A hang-up or an error wakes both kinds.
#[derive(Default)]
pub struct Waiters {
    pub readers: WaitQueue,
    pub writers: WaitQueue,
}

impl Waiters {
    pub fn is_empty(&self) -> bool {
        self.readers.is_empty() && self.writers.is_empty()
    }

    pub const fn new() -> Self {
        Self { readers: WaitQueue::new(), writers: WaitQueue::new() }
    }

    pub fn wake_all(&self) {
        self.readers.wake_all();
        self.writers.wake_all();
    }

    pub fn queues(&self) -> Queues<'_> {
        Queues { readers: &self.readers, writers: &self.writers }
    }
}

/// Where one file's readers and writers wait.
#[derive(Clone, Copy)]
pub struct Queues<'a> {
    pub readers: &'a WaitQueue,
    pub writers: &'a WaitQueue,
}

impl Queues<'_> {
    fn select(&self, events: u32) -> impl Iterator<Item = &WaitQueue> {
        let writing = events & WRITABLE != 0;
        let reading = !writing || events & (READABLE | POLLRDHUP) != 0;
        reading.then_some(self.readers).into_iter().chain(writing.then_some(self.writers))
    }

    pub fn subscribe(&self, events: u32, waker: &Arc<dyn Wake>) {
        self.select(events).for_each(|queue| queue.subscribe(waker.clone()));
    }

    pub fn unsubscribe(&self, events: u32, waker: &Arc<dyn Wake>) {
        self.select(events).for_each(|queue| queue.unsubscribe(waker));
    }
}
