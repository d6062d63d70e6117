//! Open file descriptions, and what each kind of open file must provide.

use super::{
    Location, Queues, epoll, locks,
    node::Node,
    stat::{self, Stat},
};
use crate::{sched::WaitQueue, signal::Signal, task::Task};
use alloc::{boxed::Box, sync::Arc, vec::Vec};
use core::{
    any::Any,
    sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed},
};
use holm_base::{
    Errno, Result,
    host::file::HostFd,
    io::{Sink, Source},
    sync::Lock,
    time::Instant,
    user::Addr,
};
use linux_raw_sys::general::*;

pub const READABLE: u32 = POLLIN | POLLRDNORM;
pub const WRITABLE: u32 = POLLOUT | POLLWRNORM;

/// The status flags that `F_SETFL` changes.
const CHANGEABLE: u32 = O_APPEND | O_NONBLOCK | O_DIRECT | O_NOATIME;

/// A host descriptor, kept open by whatever owns it.
pub type HeldFd = Arc<dyn AsRef<HostFd>>;

/// What stands behind a mapping.
pub enum Mappable {
    Zeros,
    Host { fd: HeldFd, device: u64, inode: u64, may_write: bool },
}

/// One read or write.
#[derive(Clone, Copy)]
pub struct Access<'a> {
    pub task: &'a Task,
    /// The file's status flags.
    pub status: u32,
    /// Where, if not at the file's own offset.
    pub offset: Option<u64>,
    /// `RWF_*`.
    pub flags: u32,
}

impl Access<'_> {
    pub fn may_wait(self) -> bool {
        self.status & O_NONBLOCK == 0 && self.flags & RWF_NOWAIT == 0
    }

    /// Refuses an offset, which a stream does not have.
    #[inline]
    pub fn on_stream(self) -> Result<()> {
        if self.offset.is_some() { Err(Errno::ESPIPE) } else { Ok(()) }
    }

    /// Repeats `attempt` while it gives `EAGAIN`, if this access may wait for `queue`.
    #[inline]
    pub fn persist<T>(self, queue: &WaitQueue, mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
        let settled = || Some(attempt()).filter(|result| !matches!(result, Err(Errno::EAGAIN) if self.may_wait()));
        queue.wait_until(self.task, Instant::NEVER, settled)?
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u32)]
pub enum Whence {
    Start = SEEK_SET,
    Current = SEEK_CUR,
    End = SEEK_END,
    Data = SEEK_DATA,
    Hole = SEEK_HOLE,
}

impl Whence {
    pub fn from_raw(raw: u32) -> Result<Self> {
        [Self::Start, Self::Current, Self::End, Self::Data, Self::Hole].get(raw as usize).copied().ok_or(Errno::EINVAL)
    }

    /// Moves `position` in a file of `size` bytes that has no holes.
    pub fn apply(self, position: &mut u64, offset: i64, size: u64) -> Result<u64> {
        let target = match self {
            Self::Start => Some(offset),
            Self::Current => offset.checked_add_unsigned(*position),
            Self::End => offset.checked_add_unsigned(size),
            Self::Data | Self::Hole if offset as u64 >= size => return Err(Errno::ENXIO),
            Self::Data => Some(offset),
            Self::Hole => Some(size as i64),
        };
        *position = target.and_then(|target| target.try_into().ok()).ok_or(Errno::EINVAL)?;
        Ok(*position)
    }
}

/// The behaviour of one kind of open file. The defaults are what Linux answers for a kind that lacks the operation.
pub trait Object: Any + Send + Sync {
    fn read(&self, _access: Access, _sink: &mut Sink) -> Result<usize> {
        Err(Errno::EINVAL)
    }

    fn write(&self, _access: Access, _source: &mut Source) -> Result<usize> {
        Err(Errno::EINVAL)
    }

    fn seek(&self, _task: &Task, _file: &File, _offset: i64, _whence: Whence) -> Result<u64> {
        Err(Errno::ESPIPE)
    }

    /// Puts `linux_dirent64` records into `sink`.
    fn list(&self, _task: &Task, _file: &File, _sink: &mut Sink) -> Result<usize> {
        Err(Errno::ENOTDIR)
    }

    /// Whether every write succeeds and has no effect.
    fn discards(&self) -> bool {
        false
    }

    /// The poll events that hold now. If one of `wanted` does not, its [`waiters`](Self::waiters) are woken when it may.
    fn poll(&self, _wanted: u32) -> u32 {
        READABLE | WRITABLE
    }

    /// `None` for a file that is always ready.
    fn waiters(&self) -> Option<Queues<'_>> {
        None
    }

    /// `FIONREAD`.
    fn unread(&self) -> Result<usize> {
        Err(Errno::ENOTTY)
    }

    fn ioctl(&self, _task: &Task, _request: u32, _argument: Addr) -> Result<usize> {
        Err(Errno::ENOTTY)
    }

    /// The `fcntl` commands that belong to one kind of file.
    fn control(&self, command: u32, _value: u32) -> Result<u32> {
        Err(if matches!(command, F_GETPIPE_SZ | F_SETPIPE_SZ) { Errno::EBADF } else { Errno::EINVAL })
    }

    /// Status flags other than `O_NONBLOCK` are about to change.
    fn set_status(&self, _status: u32) -> Result<()> {
        Ok(())
    }

    fn mapping(&self, _may_write: bool) -> Result<Mappable> {
        Err(Errno::ENODEV)
    }

    fn truncate(&self, _task: &Task, _len: u64) -> Result<()> {
        Err(Errno::EINVAL)
    }

    fn allocate(&self, _task: &Task, _mode: u32, _offset: u64, _len: u64) -> Result<()> {
        Err(Errno::ENODEV)
    }

    fn sync(&self) -> Result<()> {
        Err(Errno::EINVAL)
    }
}

/// What `O_PATH` opens.
pub(super) struct PathOnly;

impl Object for PathOnly {}

/// An open file description.
pub struct File {
    status: AtomicU32,
    /// Whether it is open for writing, and [discards](Object::discards) what is written.
    pub(super) discards: bool,
    object: Box<dyn Object>,
    pub(super) node: Node,
    /// Whether it may own locks, which end with it.
    pub(super) has_locked: AtomicBool,
    pub(super) interests: Lock<Vec<Arc<epoll::Interest>>>,
}

impl File {
    pub(super) fn new(node: Node, status: u32, object: impl Object) -> Arc<Self> {
        Arc::new(Self {
            status: AtomicU32::new(status),
            discards: object.discards() && matches!(status & O_ACCMODE, O_WRONLY | O_RDWR),
            object: Box::new(object),
            node,
            has_locked: AtomicBool::new(false),
            interests: Lock::default(),
        })
    }

    /// A file that is on no file system, such as an eventfd.
    pub fn anonymous(name: &'static str, status: u32, object: impl Object) -> Arc<Self> {
        Self::new(Node::Anonymous(name), status, object)
    }

    #[inline]
    pub fn object(&self) -> &dyn Object {
        &*self.object
    }

    pub fn object_as<T: Object>(&self) -> Option<&T> {
        (self.object() as &dyn Any).downcast_ref()
    }

    /// The access mode and the status flags.
    #[inline]
    pub fn flags(&self) -> u32 {
        self.status.load(Relaxed)
    }

    pub fn set_flags(&self, wanted: u32) -> Result<()> {
        let old = self.flags();
        let new = old & !CHANGEABLE | wanted & CHANGEABLE;
        if (old ^ new) & !O_NONBLOCK != 0 {
            self.object.set_status(new)?;
        }
        self.status.store(new, Relaxed);
        Ok(())
    }

    #[inline]
    pub fn is_path_only(&self) -> bool {
        self.flags() & O_PATH != 0
    }

    #[inline]
    pub fn is_readable(&self) -> bool {
        matches!(self.flags() & (O_ACCMODE | O_PATH), O_RDONLY | O_RDWR)
    }

    #[inline]
    pub fn is_writable(&self) -> bool {
        matches!(self.flags() & (O_ACCMODE | O_PATH), O_WRONLY | O_RDWR)
    }

    #[inline]
    pub fn access<'a>(&self, task: &'a Task, offset: Option<u64>, flags: u32) -> Access<'a> {
        Access { task, status: self.flags(), offset, flags }
    }

    #[inline]
    pub fn read(&self, access: Access, sink: &mut Sink) -> Result<usize> {
        if self.is_readable() { self.object.read(access, sink) } else { Err(Errno::EBADF) }
    }

    #[inline]
    pub fn write(&self, access: Access, source: &mut Source) -> Result<usize> {
        if !self.is_writable() {
            return Err(Errno::EBADF);
        }
        let result = self.object.write(access, source);
        if result == Err(Errno::EPIPE) {
            access.task.raise(Signal::PIPE);
        }
        result
    }

    /// Fills `sink` from `offset`, unless the file ends first.
    pub fn read_at(&self, task: &Task, offset: u64, sink: &mut Sink) -> Result<usize> {
        let mut done = 0;
        while sink.remaining() > 0 {
            match self.read(self.access(task, Some(offset + done as u64), 0), sink)? {
                0 => break,
                len => done += len,
            }
        }
        Ok(done)
    }

    pub fn seek(&self, task: &Task, offset: i64, whence: Whence) -> Result<u64> {
        self.object.seek(task, self, offset, whence)
    }

    /// Zero for a file that has none.
    pub fn offset(&self, task: &Task) -> u64 {
        self.seek(task, 0, Whence::Current).unwrap_or(0)
    }

    pub fn stat(&self, task: &Task) -> Result<Stat> {
        self.node.stat(task)
    }

    /// `S_IFREG` or one of its kin.
    pub fn kind(&self) -> Result<u32> {
        self.node.kind()
    }

    /// The length of a file that can be mapped.
    pub fn size(&self) -> Result<u64> {
        match &self.node {
            Node::Host(node) => Ok(node.stat()?.stx_size),
            Node::Tmp(inode) => Ok(inode.stat()?.stx_size),
            _ => Ok(0),
        }
    }

    pub(super) fn identity(&self, task: &Task) -> Result<(u64, u64)> {
        match &self.node {
            Node::Host(node) => node.identity(),
            node => Ok(stat::identity(&node.stat(task)?)),
        }
    }

    /// As `/proc` shows it. For a host file this is a request to the supervisor.
    pub fn path(&self) -> Vec<u8> {
        self.node.path()
    }

    pub fn sync_file_system(&self) -> Result<()> {
        if let Node::Host(node) = &self.node { node.fd.sync_file_system() } else { Ok(()) }
    }

    pub fn location(&self) -> Location {
        Location(self.node.clone())
    }

    pub fn mapping(&self, shared: bool, write: bool) -> Result<Mappable> {
        if self.is_path_only() {
            return Err(Errno::EBADF);
        }
        if !self.is_readable() || shared && write && !self.is_writable() {
            return Err(Errno::EACCES);
        }
        self.object.mapping(!shared || self.is_writable())
    }
}

impl Drop for File {
    fn drop(&mut self) {
        for interest in core::mem::take(self.interests.get_mut()) {
            interest.file_closed(self);
        }
        if *self.has_locked.get_mut() {
            locks::description_closed(self);
        }
    }
}

/// How many bytes a regular file may grow to, if the process has a limit.
#[inline]
pub(super) fn size_limit(task: &Task) -> Option<u64> {
    Some(task.process.limit(RLIMIT_FSIZE).soft).filter(|&limit| limit <= i64::MAX as u64)
}

/// Checks that a file may reach `end`, and tells how far it may go.
pub(super) fn check_size(task: &Task, end: u64) -> Result<u64> {
    match size_limit(task) {
        Some(limit) if end > limit => {
            task.raise(Signal::XFSZ);
            Err(Errno::EFBIG)
        }
        None if end > i64::MAX as u64 => Err(Errno::EFBIG),
        limit => Ok(limit.unwrap_or(i64::MAX as u64)),
    }
}
