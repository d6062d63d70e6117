//! Event counters.

use super::{Access, File, Object, Queues, Waiters, Whence};
use crate::task::Task;
use alloc::sync::Arc;
use core::sync::atomic::{AtomicU64, Ordering::SeqCst};
use holm_base::{
    Errno, Result,
    io::{Sink, Source},
};
use linux_raw_sys::general::*;

const FULL: u64 = u64::MAX - 1;

struct Counter {
    count: AtomicU64,
    is_semaphore: bool,
    waiters: Waiters,
}

/// `flags` are `EFD_*`.
pub fn create(count: u32, flags: u32) -> Arc<File> {
    let is_semaphore = flags & EFD_SEMAPHORE != 0;
    let counter = Counter { count: AtomicU64::new(count.into()), is_semaphore, waiters: Waiters::new() };
    File::anonymous("eventfd", O_RDWR | flags & O_NONBLOCK, counter)
}

impl Counter {
    fn update(&self, change: impl FnMut(u64) -> Option<u64>) -> Result<u64> {
        self.count.fetch_update(SeqCst, SeqCst, change).map_err(|_| Errno::EAGAIN)
    }
}

impl Object for Counter {
    fn read(&self, access: Access, sink: &mut Sink) -> Result<usize> {
        access.on_stream()?;
        if sink.remaining() < size_of::<u64>() {
            return Err(Errno::EINVAL);
        }
        let share = |count| if self.is_semaphore { 1 } else { count };
        let count =
            access.persist(&self.waiters.readers, || self.update(|count| (count > 0).then(|| count - share(count))))?;
        self.waiters.writers.wake_all();
        sink.put(&share(count).to_ne_bytes())
    }

    fn write(&self, access: Access, source: &mut Source) -> Result<usize> {
        access.on_stream()?;
        let mut bytes = [0; size_of::<u64>()];
        if source.remaining() != bytes.len() {
            return Err(Errno::EINVAL);
        }
        let added = match source.take(&mut bytes)? {
            len if len < bytes.len() => return Err(Errno::EFAULT),
            _ => u64::from_ne_bytes(bytes),
        };
        if added > FULL {
            return Err(Errno::EINVAL);
        }
        access
            .persist(&self.waiters.writers, || self.update(|count| (added <= FULL - count).then(|| count + added)))?;
        self.waiters.readers.wake_all();
        Ok(bytes.len())
    }

    fn seek(&self, _: &Task, _: &File, _: i64, _: Whence) -> Result<u64> {
        Ok(0)
    }

    fn poll(&self, _: u32) -> u32 {
        let count = self.count.load(SeqCst);
        (if count > 0 { POLLIN } else { 0 }) | if count < FULL { POLLOUT } else { 0 }
    }

    fn waiters(&self) -> Option<Queues<'_>> {
        Some(self.waiters.queues())
    }
}
