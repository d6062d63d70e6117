//! Pipes and the kernel's own FIFOs: a [`Stream`] behind an inode.

use super::{
    Access, File, Object, Queues,
    node::Node,
    stream::Stream,
    tmpfs::{Fresh, Inode},
};
use crate::{sched::WaitQueue, task::Task};
use alloc::sync::Arc;
use core::sync::atomic::{AtomicU32, Ordering::SeqCst};
use holm_base::{
    Errno, Result,
    arch::PAGE,
    io::{Sink, Source},
    time::Instant,
};
use linux_raw_sys::general::*;

const USUAL_CAPACITY: usize = 64 << 10;
const LARGEST_CAPACITY: usize = 1 << 20;

pub struct Pipe {
    stream: Stream,
    /// How often each end has been opened, so that an opener notices a partner that has come and gone.
    read_opens: AtomicU32,
    write_opens: AtomicU32,
    openers: WaitQueue,
}

impl Default for Pipe {
    fn default() -> Self {
        let (read_opens, write_opens) = Default::default();
        Self { stream: Stream::new(USUAL_CAPACITY), read_opens, write_opens, openers: WaitQueue::new() }
    }
}

pub struct PipeEnd {
    inode: Arc<Inode>,
    reads: bool,
    writes: bool,
    /// For a reader that came before any writer: `write_opens` at that time. It sees no hang-up until that changes.
    lonely_since: Option<u32>,
}

impl PipeEnd {
    fn join(inode: Arc<Inode>, status: u32) -> Self {
        let (reads, writes) = (status & O_ACCMODE != O_WRONLY, status & O_ACCMODE != O_RDONLY);
        let mut end = Self { inode, reads, writes, lonely_since: None };
        let (pipe, mut lonely_since) = (end.pipe(), None);
        pipe.stream.change_ends(|ends| {
            ends.readers += u32::from(reads);
            ends.writers += u32::from(writes);
            let read_opens = pipe.read_opens.fetch_add(reads.into(), SeqCst);
            let write_opens = pipe.write_opens.fetch_add(writes.into(), SeqCst);
            lonely_since = (ends.writers == 0).then_some(write_opens).or((ends.readers == 0).then_some(read_opens));
        });
        pipe.openers.wake_all();
        end.lonely_since = lonely_since.filter(|_| !end.inode.is_unnamed());
        end
    }

    #[inline]
    fn pipe(&self) -> &Pipe {
        self.inode.fifo().expect("a pipe's inode is a FIFO")
    }

    #[inline]
    pub fn stream(&self) -> &Stream {
        &self.pipe().stream
    }

    fn is_lonely(&self) -> bool {
        let partners = if self.reads { &self.pipe().write_opens } else { &self.pipe().read_opens };
        self.lonely_since == Some(partners.load(SeqCst))
    }

    fn into_file(self, status: u32) -> Arc<File> {
        File::new(Node::Tmp(self.inode.clone()), status, self)
    }
}

/// The reading end and the writing end of a new pipe.
pub fn create(task: &Task, status: u32) -> [Arc<File>; 2] {
    let inode = Inode::unnamed(task, Fresh::Fifo, 0o600);
    [O_RDONLY, O_WRONLY].map(|mode| PipeEnd::join(inode.clone(), mode).into_file(mode | status))
}

pub(super) fn open(task: &Task, inode: Arc<Inode>, status: u32) -> Result<Arc<File>> {
    let lacks_reader = || !inode.is_unnamed() && inode.fifo().is_some_and(|pipe| pipe.stream.ends().readers == 0);
    if status & (O_ACCMODE | O_NONBLOCK) == O_WRONLY | O_NONBLOCK && lacks_reader() {
        return Err(Errno::ENXIO);
    }
    let end = PipeEnd::join(inode, status);
    if status & O_NONBLOCK == 0 {
        end.pipe().openers.wait_until(task, Instant::NEVER, || (!end.is_lonely()).then_some(()))?;
    }
    Ok(end.into_file(status))
}

impl Object for PipeEnd {
    fn read(&self, access: Access, sink: &mut Sink) -> Result<usize> {
        access.on_stream()?;
        self.stream().read(access, sink, false)
    }

    fn write(&self, access: Access, source: &mut Source) -> Result<usize> {
        access.on_stream()?;
        self.stream().write(access, source)
    }

    fn poll(&self, _: u32) -> u32 {
        let reading = if self.reads && !self.is_lonely() { self.stream().reader_events() } else { 0 };
        reading | if self.writes { self.stream().writer_events() } else { 0 }
    }

    fn waiters(&self) -> Option<Queues<'_>> {
        Some(self.stream().waiters.queues())
    }

    fn unread(&self) -> Result<usize> {
        Ok(self.stream().unread())
    }

    fn control(&self, command: u32, value: u32) -> Result<u32> {
        match command {
            F_GETPIPE_SZ => {}
            F_SETPIPE_SZ if value > 1 << 31 => return Err(Errno::EINVAL),
            F_SETPIPE_SZ if value as usize > LARGEST_CAPACITY => return Err(Errno::EPERM),
            F_SETPIPE_SZ => self.stream().set_capacity(PAGE.max(value as usize).next_power_of_two())?,
            _ => return Err(Errno::EINVAL),
        }
        Ok(self.stream().capacity() as u32)
    }

    /// There is no packet mode.
    fn set_status(&self, status: u32) -> Result<()> {
        if status & O_DIRECT == 0 { Ok(()) } else { Err(Errno::EINVAL) }
    }

    fn allocate(&self, _: &Task, _: u32, _: u64, _: u64) -> Result<()> {
        Err(Errno::ESPIPE)
    }
}

impl Drop for PipeEnd {
    fn drop(&mut self) {
        self.stream().change_ends(|ends| {
            ends.readers -= u32::from(self.reads);
            ends.writers -= u32::from(self.writes);
        });
        self.stream().clear_if_unused();
    }
}
