//! A one-way stream of bytes between threads. It knows nothing of how its ends are named.

mod messages;
mod ring;

use super::{
    Access, Waiters,
    file::{READABLE, WRITABLE},
};
use holm_base::{
    Errno, Result,
    io::{Sink, Source},
    sync::Lock,
};
use linux_raw_sys::general::{PIPE_BUF, POLLERR, POLLHUP};
use ring::Ring;

/// A write of up to this many bytes is never split.
const ATOMIC: usize = PIPE_BUF as usize;

pub struct Stream {
    state: Lock<State>,
    pub waiters: Waiters,
}

struct State {
    ring: Ring,
    capacity: usize,
    ends: Ends,
}

/// How many readers and writers a stream has.
#[derive(Clone, Copy, Default)]
pub struct Ends {
    pub readers: u32,
    pub writers: u32,
}

impl Ends {
    /// Whether no more bytes can enter.
    #[inline]
    pub fn is_cut(self) -> bool {
        self.readers == 0 || self.writers == 0
    }
}

impl State {
    #[inline]
    fn room(&self) -> usize {
        self.capacity - self.ring.len()
    }
}

impl Stream {
    pub fn new(capacity: usize) -> Self {
        Self {
            state: Lock::new(State { ring: Ring::default(), capacity, ends: Ends::default() }),
            waiters: Waiters::new(),
        }
    }

    pub fn ends(&self) -> Ends {
        self.state.lock().ends
    }

    pub fn change_ends(&self, change: impl FnOnce(&mut Ends)) {
        let mut state = self.state.lock();
        let before = state.ends;
        change(&mut state.ends);
        let after = state.ends;
        drop(state);
        if (before.readers == 0, before.writers == 0) != (after.readers == 0, after.writers == 0) {
            self.waiters.wake_all();
        }
    }

    /// Drops the bytes, if no end is left.
    pub fn clear_if_unused(&self) {
        let mut state = self.state.lock();
        if state.ends.readers + state.ends.writers == 0 {
            state.ring = Ring::default();
        }
    }

    pub fn unread(&self) -> usize {
        self.state.lock().ring.len()
    }

    pub fn capacity(&self) -> usize {
        self.state.lock().capacity
    }

    pub fn set_capacity(&self, capacity: usize) -> Result<()> {
        let mut state = self.state.lock();
        if capacity < state.ring.len() {
            return Err(Errno::EBUSY);
        }
        state.capacity = capacity;
        drop(state);
        self.waiters.writers.wake_all();
        Ok(())
    }

    /// The poll events at the reading end.
    pub fn reader_events(&self) -> u32 {
        let state = self.state.lock();
        (if state.ring.len() > 0 { READABLE } else { 0 }) | if state.ends.writers == 0 { POLLHUP } else { 0 }
    }

    /// The poll events at the writing end.
    pub fn writer_events(&self) -> u32 {
        let state = self.state.lock();
        (if state.room() >= ATOMIC { WRITABLE } else { 0 }) | if state.ends.readers == 0 { POLLERR } else { 0 }
    }

    /// Takes what there is, once there is something. With `peek` the bytes stay.
    #[inline]
    pub fn read(&self, access: Access, sink: &mut Sink, peek: bool) -> Result<usize> {
        if sink.remaining() == 0 {
            return Ok(0);
        }
        access.persist(&self.waiters.readers, || {
            let state = self.state.lock();
            if state.ring.len() == 0 {
                return if state.ends.is_cut() { Ok(0) } else { Err(Errno::EAGAIN) };
            }
            state.ring.peek(sink).inspect(|&len| self.release(state, if peek { 0 } else { len }))
        })
    }

    /// Drops bytes that were peeked at.
    pub fn discard(&self, len: usize) {
        self.release(self.state.lock(), len);
    }

    #[inline]
    fn release(&self, mut state: holm_base::sync::Guard<State>, len: usize) {
        let was_full = state.room() < ATOMIC;
        state.ring.discard(len);
        drop(state);
        if was_full && len > 0 {
            self.waiters.writers.wake_all_ordered();
        }
    }

    /// Takes what fits, if that is at least `least`.
    #[inline]
    fn try_push(&self, source: &mut Source, least: usize) -> Result<usize> {
        match &mut *self.state.lock() {
            state if state.ends.is_cut() => Err(Errno::EPIPE),
            state if state.room() < least => Err(Errno::EAGAIN),
            state => state.ring.push(source, source.remaining().min(state.room())),
        }
    }

    #[inline]
    pub fn write(&self, access: Access, source: &mut Source) -> Result<usize> {
        let least = if source.remaining() <= ATOMIC { source.remaining() } else { 1 };
        let mut done = 0;
        while source.remaining() > 0 {
            match access.persist(&self.waiters.writers, || self.try_push(source, least)) {
                Ok(len) => done += len,
                Err(_) if done > 0 => break,
                Err(error) => return Err(error),
            }
            self.waiters.readers.wake_all_ordered();
        }
        Ok(done)
    }
}
