//! An open host file. Its contents, its offset and its mappings are the host's own.

use super::{HostNode, stream::HostStream, terminal};
use crate::{
    fs::{
        Access, File, Mappable, Object, Queues, Whence,
        file::{self, READABLE, WRITABLE},
        listing::Listing,
        node::Node,
    },
    task::Task,
};
use alloc::{boxed::Box, sync::Arc};
use core::sync::atomic::{AtomicBool, Ordering::Relaxed};
use holm_abi::boot::Descriptor;
use holm_base::{
    Errno, Result,
    host::file::Control,
    io::{Sink, Source},
    sync::Once,
    user::Addr,
};
use linux_raw_sys::general::*;

pub struct HostFile {
    node: Arc<HostNode>,
    /// Set once the file has proved to be a pipe, a socket or a device.
    stream: Once<Arc<HostStream>>,
    /// Set for a folder that holds mounts which the host does not see.
    listing: Option<Box<Listing>>,
}

static MET_FIFO: AtomicBool = AtomicBool::new(false);

pub fn note_fifo() {
    MET_FIFO.store(true, Relaxed);
}

pub fn inherit(descriptor: &Descriptor) -> Arc<File> {
    let node = HostNode::inherit(descriptor);
    let status = node.fd.control(Control::GetFlags, 0).unwrap_or(O_PATH);
    if descriptor.controlling_terminal {
        terminal::set_controlling(&node, status);
    }
    HostFile::open(node, status)
}

impl HostFile {
    pub fn open(node: Arc<HostNode>, status: u32) -> Arc<File> {
        let listing = node.point.filter(|point| point.children().next().is_some()).map(|_| Box::default());
        File::new(Node::Host(node.clone()), status, Self { node, stream: Once::new(), listing })
    }

    /// Finishes opening a FIFO. Telling one from a file costs a host call, so that is made only in an enclave that has
    /// met a FIFO.
    #[inline]
    pub fn finish_opening(&self, task: &Task, status: u32) -> Result<()> {
        if !MET_FIFO.load(Relaxed) || self.node.kind()? != S_IFIFO {
            return Ok(());
        }
        // If the supervisor opened it, the supervisor's copy is a reader or a writer too, until its next request.
        let _ = self.node.fd.path();
        let waits = status & (O_ACCMODE | O_NONBLOCK) == O_RDONLY;
        self.stream().filter(|_| waits).map_or(Ok(()), |stream| stream.await_writer(task))
    }

    /// `None` for a regular file or a folder. It may cost a host call.
    fn stream(&self) -> Option<&HostStream> {
        let kind = self.node.kind().ok().filter(|kind| !matches!(*kind, S_IFREG | S_IFDIR | S_IFBLK))?;
        Some(self.stream.call_once(|| HostStream::new(self.node.clone(), kind)))
    }

    /// The stream, if a plain host call might block. What the kernel opened itself never does.
    #[inline]
    fn known_stream(&self) -> Option<&HostStream> {
        if self.node.inherited { self.stream() } else { self.stream.get().map(|stream| &**stream) }
    }

    /// How much of a write `RLIMIT_FSIZE` allows.
    #[cold]
    fn room(&self, access: Access) -> Result<usize> {
        let appends = access.status & O_APPEND != 0 || access.flags & RWF_APPEND != 0;
        let start = match access.offset {
            _ if self.node.kind()? != S_IFREG => return Ok(usize::MAX),
            _ if appends => self.node.stat()?.stx_size,
            Some(offset) => offset,
            None => self.node.fd.seek(0, SEEK_CUR)?,
        };
        Ok((file::check_size(access.task, start + 1)? - start) as usize)
    }

    fn check_growth(&self, task: &Task, end: u64) -> Result<()> {
        if file::size_limit(task).is_some() && end > self.node.stat()?.stx_size {
            file::check_size(task, end)?;
        }
        Ok(())
    }
}

impl Object for HostFile {
    fn read(&self, access: Access, sink: &mut Sink) -> Result<usize> {
        if let Some(stream) = self.known_stream() {
            return stream.read(access, sink);
        }
        match self.node.fd.read(sink, access.offset, access.flags) {
            result @ (Ok(0) | Err(Errno::EAGAIN)) => self.stream().map_or(result, |stream| stream.read(access, sink)),
            result => result,
        }
    }

    fn write(&self, access: Access, source: &mut Source) -> Result<usize> {
        if let Some(stream) = self.known_stream() {
            return stream.write(access, source, 0);
        }
        let limited = file::size_limit(access.task).is_some() && source.remaining() > 0;
        let room = if limited { self.room(access)? } else { usize::MAX };
        let result = self.node.fd.write(source, room, access.offset, access.flags);
        match result {
            Ok(_) | Err(Errno::EAGAIN) if source.remaining() > 0 => {
                self.stream().map_or(result, |stream| stream.write(access, source, result.unwrap_or(0)))
            }
            _ => result,
        }
    }

    fn seek(&self, task: &Task, file: &File, offset: i64, whence: Whence) -> Result<u64> {
        match &self.listing {
            Some(listing) => listing.seek(task, file, offset, whence),
            None => self.node.fd.seek(offset, whence as u32),
        }
    }

    fn list(&self, task: &Task, file: &File, sink: &mut Sink) -> Result<usize> {
        match &self.listing {
            Some(listing) => listing.list(task, file, sink),
            None => self.node.fd.list(sink),
        }
    }

    fn poll(&self, wanted: u32) -> u32 {
        self.stream().map_or(READABLE | WRITABLE, |stream| stream.poll(wanted))
    }

    fn waiters(&self) -> Option<Queues<'_>> {
        self.stream().filter(|stream| stream.can_wait()).map(|stream| stream.waiters.queues())
    }

    fn unread(&self) -> Result<usize> {
        terminal::unread(&self.node)
    }

    fn ioctl(&self, task: &Task, request: u32, argument: Addr) -> Result<usize> {
        if self.stream().is_some() { terminal::ioctl(task, &self.node, request, argument) } else { Err(Errno::ENOTTY) }
    }

    fn control(&self, command: u32, value: u32) -> Result<u32> {
        let known = [Control::AddSeals, Control::GetSeals, Control::GetPipeSize, Control::SetPipeSize];
        self.node.fd.control(known.into_iter().find(|&known| known as u32 == command).ok_or(Errno::EINVAL)?, value)
    }

    fn set_status(&self, status: u32) -> Result<()> {
        // Host programs may share the description, so whether it blocks there is never changed.
        let blocking = self.node.fd.control(Control::GetFlags, 0)? & O_NONBLOCK;
        self.node.fd.control(Control::SetFlags, status & (O_APPEND | O_DIRECT | O_NOATIME) | blocking).map(drop)
    }

    fn mapping(&self, may_write: bool) -> Result<Mappable> {
        let (device, inode) = self.node.identity()?;
        match self.node.kind()? {
            S_IFREG | S_IFBLK => Ok(Mappable::Host { fd: self.node.clone(), device, inode, may_write }),
            _ => Err(Errno::ENODEV),
        }
    }

    fn truncate(&self, task: &Task, len: u64) -> Result<()> {
        self.check_growth(task, len)?;
        self.node.fd.truncate(len)
    }

    fn allocate(&self, task: &Task, mode: u32, offset: u64, len: u64) -> Result<()> {
        if mode & FALLOC_FL_KEEP_SIZE == 0 {
            self.check_growth(task, offset + len)?;
        }
        self.node.fd.allocate(mode, offset, len)
    }

    fn sync(&self) -> Result<()> {
        self.node.fd.sync()
    }
}
