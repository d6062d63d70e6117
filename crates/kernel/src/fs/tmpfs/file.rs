//! An open regular file of the kernel's own.

use super::{Fresh, Inode, MEMORY_FILES, contents::Contents};
use crate::{
    fs::{Access, File, Mappable, Object, Whence, file::check_size, node::Node, stat},
    task::Task,
};
use alloc::sync::Arc;
use holm_base::{
    Errno, Result,
    host::file::Control,
    io::{Sink, Source},
    sync::Lock,
};
use linux_raw_sys::general::*;

struct TmpFile {
    inode: Arc<Inode>,
    position: Lock<u64>,
}

pub fn open(inode: Arc<Inode>, status: u32) -> Arc<File> {
    File::new(Node::Tmp(inode.clone()), status, TmpFile { inode, position: Lock::new(0) })
}

/// `memfd_create`. The host keeps its seals.
pub fn memory_file(task: &Task, name: &[u8], flags: u32) -> Result<Arc<File>> {
    let no_exec = flags & MFD_NOEXEC_SEAL != 0;
    let mut inode = Inode::new(&MEMORY_FILES, Fresh::File, Inode::owned_by(task, if no_exec { 0o666 } else { 0o777 }));
    let state = inode.state.get_mut();
    (state.links, state.name) = (0, [b"memfd:", name].concat().into());
    if no_exec || flags & MFD_ALLOW_SEALING != 0 {
        let fd = holm_base::host::file::HostFd::memory_file(flags & MFD_NOEXEC_SEAL | MFD_CLOEXEC | MFD_ALLOW_SEALING)?;
        (state.contents, state.sealable) = (Contents::Host(Arc::new(fd)), true);
    }
    Ok(open(Arc::new(inode), O_RDWR | O_LARGEFILE))
}

impl Inode {
    pub fn truncate(&self, task: &Task, len: u64) -> Result<()> {
        if len > 0 && len > self.stat()?.stx_size {
            check_size(task, len)?;
        }
        let mut state = self.state.lock();
        state.contents.truncate(len).map(|()| state.touch())
    }
}

impl TmpFile {
    /// Runs a transfer at the offset that `access` means. It may move the offset first.
    fn at(&self, access: Access, transfer: impl FnOnce(&mut u64) -> Result<usize>) -> Result<usize> {
        match access.offset {
            Some(mut offset) => transfer(&mut offset),
            None => {
                let mut position = self.position.lock();
                transfer(&mut position).inspect(|&len| *position += len as u64)
            }
        }
    }
}

impl Object for TmpFile {
    fn read(&self, access: Access, sink: &mut Sink) -> Result<usize> {
        self.at(access, |offset| {
            let mut state = self.inode.state.lock();
            let moment = |time: stat::Time| (time.tv_sec, time.tv_nsec);
            if moment(state.accessed) <= moment(state.changed) && access.status & O_NOATIME == 0 {
                state.accessed = stat::now();
            }
            // Readers of a large file do not wait for each other.
            let Contents::Host(fd) = &state.contents else { return state.contents.read(*offset, sink) };
            let contents = Contents::Host(fd.clone());
            drop(state);
            contents.read(*offset, sink)
        })
    }

    fn write(&self, access: Access, source: &mut Source) -> Result<usize> {
        if source.remaining() == 0 {
            return Ok(0);
        }
        let appends = access.flags & RWF_APPEND != 0 || access.status & O_APPEND != 0;
        self.at(access, |offset| {
            let mut state = self.inode.state.lock();
            if appends {
                *offset = state.contents.len()?;
            }
            let room = check_size(access.task, *offset + 1)? - *offset;
            let len = source.remaining().min(room as usize);
            state.contents.write(*offset, source, len).inspect(|_| state.touch())
        })
    }

    fn seek(&self, _: &Task, _: &File, offset: i64, whence: Whence) -> Result<u64> {
        let mut position = self.position.lock();
        self.inode.state.lock().contents.seek(&mut position, offset, whence)
    }

    fn unread(&self) -> Result<usize> {
        Ok(self.inode.stat()?.stx_size.wrapping_sub(*self.position.lock()) as usize)
    }

    fn control(&self, command: u32, value: u32) -> Result<u32> {
        let mut state = self.inode.state.lock();
        match (command, state.sealable) {
            (F_GET_SEALS, true) => state.contents.host()?.control(Control::GetSeals, 0),
            (F_GET_SEALS, false) => Ok(F_SEAL_SEAL),
            (F_ADD_SEALS, true) => state.contents.host()?.control(Control::AddSeals, value),
            (F_ADD_SEALS, false) => Err(Errno::EPERM),
            _ => Err(Errno::EBADF),
        }
    }

    fn mapping(&self, may_write: bool) -> Result<Mappable> {
        let fd = self.inode.state.lock().contents.host()?;
        let device = stat::encode_device(self.inode.volume.device);
        Ok(Mappable::Host { fd, device, inode: self.inode.number, may_write })
    }

    fn truncate(&self, task: &Task, len: u64) -> Result<()> {
        self.inode.truncate(task, len)
    }

    fn allocate(&self, task: &Task, mode: u32, offset: u64, len: u64) -> Result<()> {
        if mode & FALLOC_FL_KEEP_SIZE == 0 && offset + len > self.inode.stat()?.stx_size {
            check_size(task, offset + len)?;
        }
        let fd = self.inode.state.lock().contents.host()?;
        fd.allocate(mode, offset, len).map(|()| self.inode.state.lock().touch())
    }

    fn sync(&self) -> Result<()> {
        Ok(())
    }
}
