//! Host pipes, sockets and terminals. A thread waits for one in the kernel, never in a host call, so its core runs on.

use super::{HostNode, terminal};
use crate::{
    fs::{Access, Waiters, file::READABLE, poll::Backoff},
    task::Task,
};
use alloc::{
    collections::BTreeMap,
    sync::{Arc, Weak},
};
use core::sync::atomic::{AtomicBool, AtomicU32, Ordering::*};
use holm_base::{
    Errno, Result,
    io::{Sink, Source},
    isle::isle,
    sync::Lock,
    time::Instant,
};
use linux_raw_sys::general::*;

/// The streams that the isle has been asked to watch, by host descriptor.
static WATCHED: Lock<BTreeMap<i32, Weak<HostStream>>> = Lock::new(BTreeMap::new());

pub struct HostStream {
    node: Arc<HostNode>,
    kind: u32,
    pub waiters: Waiters,
    this: Weak<Self>,
    /// The events that the isle is watching for. It changes only under the lock of `WATCHED`.
    watched: AtomicU32,
    /// Whether the host has refused `RWF_NOWAIT` on it.
    must_poll: AtomicBool,
    /// A byte that [`await_writer`](Self::await_writer) could not help reading.
    early: Lock<Option<u8>>,
}

/// The upcall for [`Isle::watch`](holm_base::isle::Isle::watch).
pub fn host_ready(fd: i32) {
    let mut all = WATCHED.lock();
    let Some(stream) = all.get_mut(&fd).and_then(|stream| stream.upgrade()) else { return };
    stream.watched.store(0, SeqCst);
    drop(all);
    stream.waiters.wake_all();
}

impl HostStream {
    pub fn new(node: Arc<HostNode>, kind: u32) -> Arc<Self> {
        Arc::new_cyclic(|this| Self {
            node,
            kind,
            waiters: Waiters::new(),
            this: this.clone(),
            watched: AtomicU32::new(0),
            must_poll: AtomicBool::new(false),
            early: Lock::new(None),
        })
    }

    /// False for a device such as `/dev/null`, which is always ready.
    pub fn can_wait(&self) -> bool {
        self.kind != S_IFCHR || terminal::is_terminal(&self.node)
    }

    fn watch(&self, events: u32) {
        if self.watched.load(SeqCst) & events != events {
            let mut all = WATCHED.lock();
            all.insert(self.node.fd.raw(), self.this.clone());
            isle().watch(self.node.fd.raw(), self.watched.fetch_or(events, SeqCst) | events);
        }
    }

    pub fn poll(&self, wanted: u32) -> u32 {
        let ready = self.node.fd.poll(wanted) | if self.early.lock().is_some() { READABLE } else { 0 };
        // Whoever means to wait subscribes, and then polls again.
        if ready & (POLLHUP | POLLERR) == 0 && !self.waiters.is_empty() {
            self.watch(wanted & !ready | POLLHUP);
        }
        ready
    }

    /// Makes `call(flags, limit)` in a way that does not block. On `EAGAIN`, the waiters will be woken.
    fn attempt(&self, event: u32, mut call: impl FnMut(u32, usize) -> Result<usize>) -> Result<usize> {
        let mut result = match self.node.inherited {
            false => call(0, usize::MAX),
            true if self.must_poll.load(Relaxed) => Err(Errno::EOPNOTSUPP),
            true => call(RWF_NOWAIT, usize::MAX),
        };
        if result == Err(Errno::EOPNOTSUPP) {
            self.must_poll.store(true, Relaxed);
            // Readiness promises room for only so much.
            result = if self.node.fd.poll(event) == 0 { Err(Errno::EAGAIN) } else { call(0, PIPE_BUF as usize) };
        }
        if result == Err(Errno::EAGAIN) {
            self.watch(event);
        }
        result
    }

    /// Waits until a FIFO has had a writer. Only a read can tell a silent writer from none.
    pub fn await_writer(&self, task: &Task) -> Result<()> {
        let (mut backoff, mut byte) = (Backoff::default(), [0]);
        // A watch would keep this end open for a moment after the wait is given up.
        while self.node.fd.poll(POLLIN) == 0 {
            match self.node.fd.read(&mut Sink::kernel(&mut byte), None, 0) {
                Ok(0) => backoff.wait(task)?,
                read => {
                    *self.early.lock() = read.ok().map(|_| byte[0]);
                    break;
                }
            }
        }
        Ok(())
    }

    pub fn read(&self, access: Access, sink: &mut Sink) -> Result<usize> {
        if sink.remaining() == 0 {
            return Ok(0);
        }
        if self.kind == S_IFCHR {
            terminal::check_read(access.task, &self.node)?;
        }
        let early = self.early.lock().take();
        if let Some(byte) = early {
            return Ok(sink.put(&[byte])? + self.node.fd.read(sink, None, 0).unwrap_or(0));
        }
        let may_be_early = self.kind == S_IFIFO && access.may_wait() && !self.node.inherited;
        // Only a real read stops the enclave if it is a background job of the host's. A new description never blocks.
        if self.kind == S_IFCHR
            && access.may_wait()
            && self.node.fd.poll(POLLIN) == 0
            && let Ok(terminal) = self.node.fd.open(c"", O_RDONLY | O_NONBLOCK, 0)
            && let Ok(len @ 1..) = terminal.read(sink, None, 0)
        {
            return Ok(len);
        }
        let mut attempt = || match self.attempt(POLLIN, |flags, _| self.node.fd.read(sink, access.offset, flags)) {
            // A FIFO that was not known for one was opened without waiting for a writer, so the read waits instead.
            Ok(0) if may_be_early && self.poll(POLLIN) != POLLHUP => {
                self.watch(POLLIN);
                Err(Errno::EAGAIN)
            }
            result => result,
        };
        let mut result = attempt();
        if result == Err(Errno::EAGAIN) && access.may_wait() {
            let patience = if self.kind == S_IFCHR { terminal::patience(&self.node) } else { None };
            let ready = || Some(attempt()).filter(|result| *result != Err(Errno::EAGAIN));
            result = match self.waiters.readers.wait_until(access.task, Instant::after(patience), ready) {
                Err(Errno::ETIMEDOUT) => Ok(0),
                result => result?,
            };
        }
        // An edge-triggered watcher may take a short read to mean that the stream is empty, and wait for more.
        if access.status & O_NONBLOCK != 0 && result.is_ok_and(|len| len > 0) {
            self.watch(POLLIN);
        }
        result
    }

    /// Goes on with a write of which `done` bytes are already written.
    pub fn write(&self, access: Access, source: &mut Source, mut done: usize) -> Result<usize> {
        if self.kind == S_IFCHR && done == 0 {
            terminal::check_write(access.task, &self.node)?;
        }
        while source.remaining() > 0 {
            let attempt =
                || self.attempt(POLLOUT, |flags, limit| self.node.fd.write(source, limit, access.offset, flags));
            match access.persist(&self.waiters.writers, attempt) {
                Ok(0) => break,
                Ok(len) => done += len,
                Err(_) if done > 0 => break,
                Err(error) => return Err(error),
            }
        }
        Ok(done)
    }
}

impl Drop for HostStream {
    fn drop(&mut self) {
        let mut all = WATCHED.lock();
        let fd = self.node.fd.raw();
        if all.get(&fd).is_some_and(|stream| stream.ptr_eq(&self.this)) {
            all.remove(&fd);
            isle().watch(fd, 0);
        }
    }
}
