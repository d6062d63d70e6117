//! Messages on a stream. Each lies in the ring after its length, and is written and read whole.

use super::Stream;
use crate::fs::Access;
use alloc::vec;
use holm_base::{
    Errno, Result,
    io::{Sink, Source},
};

const HEADER: usize = size_of::<usize>();

impl Stream {
    pub fn send_message(&self, access: Access, source: &mut Source) -> Result<usize> {
        let len = source.remaining();
        if HEADER + len > self.capacity() {
            return Err(Errno::EMSGSIZE);
        }
        let mut framed = vec![0; HEADER + len];
        framed[..HEADER].copy_from_slice(&len.to_ne_bytes());
        if source.take(&mut framed[HEADER..])? < len {
            return Err(Errno::EFAULT);
        }
        access.persist(&self.waiters.writers, || self.try_push(&mut Source::kernel(&framed), framed.len()))?;
        self.waiters.readers.wake_all_ordered();
        Ok(len)
    }

    /// Gives as much of the next message as fits and tells its whole length, or `None` at the end of the stream.
    pub fn receive_message(&self, access: Access, sink: &mut Sink, peek: bool) -> Result<Option<usize>> {
        let received = access.persist(&self.waiters.readers, || {
            let mut state = self.state.lock();
            if state.ring.len() == 0 {
                return if state.ends.is_cut() { Ok(None) } else { Err(Errno::EAGAIN) };
            }
            let len = state.next_message();
            let mut framed = vec![0; HEADER + len.min(sink.remaining())];
            state.ring.peek(&mut Sink::kernel(&mut framed))?;
            state.ring.discard(if peek { 0 } else { HEADER + len });
            Ok(Some((len, framed)))
        })?;
        self.waiters.writers.wake_all_ordered();
        received.map(|(len, framed)| sink.put(&framed[HEADER..]).map(|_| len)).transpose()
    }

    /// The length of the next message, or zero.
    pub fn next_message(&self) -> usize {
        self.state.lock().next_message()
    }
}

impl super::State {
    fn next_message(&self) -> usize {
        let mut header = [0; HEADER];
        self.ring.peek(&mut Sink::kernel(&mut header)).map_or(0, |_| usize::from_ne_bytes(header))
    }
}
