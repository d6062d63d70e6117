//! Host descriptors, and the calls on them. A path is relative to the descriptor whose method takes it.

use super::call;
use crate::{
    Errno, Result,
    io::{Piece, Sink, Source},
    user::zeroed,
};
use alloc::{vec, vec::Vec};
use core::{ffi::CStr, ptr};
use holm_abi::calls::HostCall;
use linux_raw_sys::{general as linux, ioctl};

/// A descriptor in the table that all spaces share. Dropping it closes it.
#[derive(Debug)]
pub struct HostFd(i32);

/// The `fcntl` commands that take and give an integer.
#[derive(Debug, Clone, Copy)]
#[repr(u32)]
pub enum Control {
    GetFlags = linux::F_GETFL,
    SetFlags = linux::F_SETFL,
    AddSeals = linux::F_ADD_SEALS,
    GetSeals = linux::F_GET_SEALS,
    GetPipeSize = linux::F_GETPIPE_SZ,
    SetPipeSize = linux::F_SETPIPE_SZ,
}

/// Room for the argument of any request that [`HostFd::terminal`] takes.
pub type TerminalData = [u8; size_of::<linux::termios2>()];

/// What a request does with its argument.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TerminalArgument {
    Word,
    /// It reads this many bytes.
    In(usize),
    /// It writes this many.
    Out(usize),
}

impl TerminalArgument {
    /// `None` for a request that may not reach the host.
    pub fn of(request: u32) -> Option<Self> {
        Some(match request {
            ioctl::TCGETS => Self::Out(size_of::<linux::termios>()),
            ioctl::TCSETS | ioctl::TCSETSW | ioctl::TCSETSF => Self::In(size_of::<linux::termios>()),
            ioctl::TCGETS2 => Self::Out(size_of::<linux::termios2>()),
            ioctl::TCSETS2 | ioctl::TCSETSW2 | ioctl::TCSETSF2 => Self::In(size_of::<linux::termios2>()),
            ioctl::TIOCGWINSZ => Self::Out(size_of::<linux::winsize>()),
            ioctl::TIOCSWINSZ => Self::In(size_of::<linux::winsize>()),
            ioctl::FIONREAD | ioctl::TIOCOUTQ => Self::Out(size_of::<i32>()),
            ioctl::TCFLSH | ioctl::TCSBRK | ioctl::TCXONC => Self::Word,
            _ => return None,
        })
    }
}

fn text(text: &CStr) -> usize {
    text.as_ptr() as usize
}

impl HostFd {
    /// Takes over a descriptor that the boot record names.
    pub fn adopt(fd: i32) -> Self {
        Self(fd)
    }

    pub fn raw(&self) -> i32 {
        self.0
    }

    /// Makes a call whose first argument is this descriptor. A kick does not cut it short.
    ///
    /// # Safety
    /// The other arguments are sound for it.
    #[inline]
    unsafe fn call<const N: usize>(&self, which: HostCall, rest: [usize; N]) -> Result<usize> {
        let mut args = [self.0 as usize; 6];
        args[1..=N].copy_from_slice(&rest);
        args[N + 1..].fill(0);
        loop {
            // SAFETY: the caller's promise.
            match unsafe { call(which, args) } {
                Err(Errno::EINTR) => {}
                result => return result,
            }
        }
    }

    pub fn memory_file(flags: u32) -> Result<Self> {
        // SAFETY: the call reads the name.
        unsafe { call(HostCall::MemoryFile, [text(c"holm"), flags as usize]) }.map(|fd| Self(fd as i32))
    }

    /// Reads at `offset`, or else at the descriptor's own. `flags` are `RWF_*`.
    #[inline]
    pub fn read(&self, sink: &mut Sink, offset: Option<u64>, flags: u32) -> Result<usize> {
        // SAFETY: each piece is a start and a length, of memory that the sink may fill.
        sink.lend(
            usize::MAX,
            #[inline(always)]
            |pieces| unsafe {
                match (pieces, offset, flags) {
                    ([piece], Some(offset), 0) => {
                        let [start, len] = ptr::from_ref(piece).cast::<[usize; 2]>().read();
                        self.call(HostCall::ReadAt, [start, len, offset as usize])
                    }
                    _ => self.transfer(HostCall::Read, pieces, offset, flags),
                }
            },
        )
    }

    /// Writes up to `limit` bytes.
    #[inline]
    pub fn write(&self, source: &mut Source, limit: usize, offset: Option<u64>, flags: u32) -> Result<usize> {
        // SAFETY: the call only reads the pieces.
        source.lend(limit, |pieces| unsafe { self.transfer(HostCall::Write, pieces, offset, flags) })
    }

    /// # Safety
    /// The call may use the pieces.
    #[inline]
    unsafe fn transfer(&self, which: HostCall, pieces: &[Piece], offset: Option<u64>, flags: u32) -> Result<usize> {
        let offset = offset.unwrap_or(u64::MAX) as usize;
        // SAFETY: the caller's promise.
        unsafe { self.call(which, [pieces.as_ptr() as usize, pieces.len(), offset, 0, flags as usize]) }
    }

    pub fn seek(&self, offset: i64, whence: u32) -> Result<u64> {
        // SAFETY: no memory is involved.
        unsafe { self.call(HostCall::Seek, [offset as usize, whence as usize]) }.map(|offset| offset as u64)
    }

    #[inline]
    pub fn stat(&self) -> Result<linux::stat> {
        let mut stat: linux::stat = zeroed();
        // SAFETY: the call writes one `stat`.
        unsafe { self.call(HostCall::StatOpen, [&raw mut stat as usize]) }.map(|_| stat)
    }

    pub fn stat_file_system(&self) -> Result<linux::statfs> {
        let mut stat: linux::statfs = zeroed();
        // SAFETY: the call writes one `statfs`.
        unsafe { self.call(HostCall::StatFileSystem, [&raw mut stat as usize]) }.map(|_| stat)
    }

    /// Puts `linux_dirent64` records into the first piece of `sink`.
    pub fn list(&self, sink: &mut Sink) -> Result<usize> {
        // SAFETY: a piece is a start and a length, of memory that the sink may fill.
        sink.lend(
            usize::MAX,
            #[inline(always)]
            |pieces| unsafe { self.call(HostCall::List, pieces.as_ptr().cast::<[usize; 2]>().read()) },
        )
    }

    pub fn truncate(&self, len: u64) -> Result<()> {
        // SAFETY: no memory is involved.
        unsafe { self.call(HostCall::Truncate, [len as usize]) }.map(drop)
    }

    pub fn allocate(&self, mode: u32, offset: u64, len: u64) -> Result<()> {
        // SAFETY: no memory is involved.
        unsafe { self.call(HostCall::Allocate, [mode as usize, offset as usize, len as usize]) }.map(drop)
    }

    pub fn sync(&self) -> Result<()> {
        // SAFETY: no memory is involved.
        unsafe { self.call(HostCall::Sync, []) }.map(drop)
    }

    pub fn sync_file_system(&self) -> Result<()> {
        // SAFETY: no memory is involved.
        unsafe { self.call(HostCall::SyncFileSystem, []) }.map(drop)
    }

    /// `flock`, which never waits.
    pub fn try_lock_file(&self, operation: u32) -> Result<()> {
        // SAFETY: no memory is involved.
        unsafe { self.call(HostCall::LockFile, [(operation | linux::LOCK_NB) as usize]) }.map(drop)
    }

    /// `F_OFD_SETLK`.
    pub fn try_lock_range(&self, lock: &linux::flock) -> Result<()> {
        // SAFETY: the call reads one `flock`.
        unsafe { self.call(HostCall::Control, [linux::F_OFD_SETLK as usize, ptr::from_ref(lock) as usize]) }.map(drop)
    }

    /// `F_OFD_GETLK`.
    pub fn test_range(&self, mut lock: linux::flock) -> Result<linux::flock> {
        // SAFETY: the call reads and writes one `flock`.
        unsafe { self.call(HostCall::Control, [linux::F_OFD_GETLK as usize, &raw mut lock as usize]) }.map(|_| lock)
    }

    pub fn control(&self, command: Control, value: u32) -> Result<u32> {
        // SAFETY: none of these commands involves memory.
        unsafe { self.call(HostCall::Control, [command as usize, value as usize]) }.map(|value| value as u32)
    }

    /// An `ioctl` whose argument is `word` or `data`, as [`TerminalArgument::of`] says.
    pub fn terminal(&self, request: u32, word: usize, data: &mut TerminalData) -> Result<usize> {
        let argument = match TerminalArgument::of(request).ok_or(Errno::ENOTTY)? {
            TerminalArgument::Word => word,
            TerminalArgument::In(_) | TerminalArgument::Out(_) => data.as_mut_ptr() as usize,
        };
        // SAFETY: `data` has room for each of these requests.
        unsafe { self.call(HostCall::Terminal, [request as usize, argument]) }
    }

    /// Which of these poll events hold now.
    pub fn poll(&self, events: u32) -> u32 {
        let mut entry = linux::pollfd { fd: self.0, events: events as i16, revents: 0 };
        let mut now: linux::__kernel_timespec = zeroed();
        // SAFETY: the call uses one `pollfd` and one `timespec`.
        while unsafe { call(HostCall::Poll, [&raw mut entry as usize, 1, &raw mut now as usize]) } == Err(Errno::EINTR)
        {
        }
        u32::from(entry.revents as u16)
    }

    /// An empty path opens this descriptor's own file again.
    #[inline]
    pub fn open(&self, path: &CStr, flags: u32, mode: u32) -> Result<Self> {
        // SAFETY: the call reads the path.
        unsafe { self.call(HostCall::Open, [text(path), flags as usize, mode as usize]) }.map(|fd| Self(fd as i32))
    }

    #[inline]
    pub fn stat_at(&self, path: &CStr, flags: u32, mask: u32) -> Result<linux::statx> {
        let mut stat = zeroed();
        self.stat_into(path, flags, mask, &mut stat).map(|()| stat)
    }

    #[inline]
    pub fn stat_into(&self, path: &CStr, flags: u32, mask: u32, stat: &mut linux::statx) -> Result<()> {
        let args = [text(path), flags as usize, mask as usize, ptr::from_mut(stat) as usize];
        // SAFETY: the call reads the path and writes one `statx`.
        unsafe { self.call(HostCall::Stat, args) }.map(drop)
    }

    pub fn access(&self, path: &CStr, mode: u32, flags: u32) -> Result<()> {
        // SAFETY: the call reads the path.
        unsafe { self.call(HostCall::Access, [text(path), mode as usize, flags as usize]) }.map(drop)
    }

    pub fn read_link(&self, path: &CStr) -> Result<Vec<u8>> {
        self.read_link_or_path(Some(path))
    }

    /// This descriptor's own path. It costs a request to the supervisor.
    pub fn path(&self) -> Result<Vec<u8>> {
        self.read_link_or_path(None)
    }

    fn read_link_or_path(&self, path: Option<&CStr>) -> Result<Vec<u8>> {
        let mut room = [0u8; linux::PATH_MAX as usize];
        let args = [path.map_or(0, text), room.as_mut_ptr() as usize, room.len()];
        // SAFETY: the call reads the path and writes within `room`.
        unsafe { self.call(HostCall::ReadLink, args) }.map(|len| room[..len].to_vec())
    }

    pub fn make_folder(&self, name: &CStr, mode: u32) -> Result<()> {
        // SAFETY: the call reads the name.
        unsafe { self.call(HostCall::MakeFolder, [text(name), mode as usize]) }.map(drop)
    }

    pub fn make_node(&self, name: &CStr, mode: u32) -> Result<()> {
        // SAFETY: the call reads the name.
        unsafe { self.call(HostCall::MakeNode, [text(name), mode as usize]) }.map(drop)
    }

    pub fn make_symlink(&self, name: &CStr, target: &CStr) -> Result<()> {
        // SAFETY: the call reads both strings.
        unsafe { call(HostCall::Symlink, [text(target), self.0 as usize, text(name)]) }.map(drop)
    }

    pub fn remove(&self, name: &CStr, flags: u32) -> Result<()> {
        // SAFETY: the call reads the name.
        unsafe { self.call(HostCall::Remove, [text(name), flags as usize]) }.map(drop)
    }

    pub fn rename(&self, name: &CStr, to: &Self, new_name: &CStr, flags: u32) -> Result<()> {
        // SAFETY: the call reads both names.
        unsafe { self.call(HostCall::Rename, [text(name), to.0 as usize, text(new_name), flags as usize]) }.map(drop)
    }

    /// An empty name links this descriptor's own file.
    pub fn link(&self, name: &CStr, to: &Self, new_name: &CStr) -> Result<()> {
        let flags = if name.is_empty() { linux::AT_EMPTY_PATH } else { 0 };
        // SAFETY: the call reads both names.
        unsafe { self.call(HostCall::Link, [text(name), to.0 as usize, text(new_name), flags as usize]) }.map(drop)
    }

    pub fn set_mode(&self, mode: u32) -> Result<()> {
        // SAFETY: no memory is involved.
        unsafe { self.call(HostCall::SetMode, [mode as usize]) }.map(drop)
    }

    pub fn set_owner(&self, uid: u32, gid: u32) -> Result<()> {
        // SAFETY: no memory is involved.
        unsafe { self.call(HostCall::SetOwner, [uid as usize, gid as usize]) }.map(drop)
    }

    pub fn set_times(&self, times: &[linux::__kernel_timespec; 2]) -> Result<()> {
        // SAFETY: the call reads the path and both times.
        unsafe { self.call(HostCall::SetTimes, [text(c""), times.as_ptr() as usize]) }.map(drop)
    }

    /// The value of the extended attribute `name`, or else all their names. With no `room`, only the length counts.
    pub fn read_attribute(&self, name: Option<&CStr>, room: usize) -> Result<(usize, Vec<u8>)> {
        let mut bytes = vec![0u8; room];
        // SAFETY: the call reads the name, and writes within `bytes`.
        let len =
            unsafe { self.call(HostCall::GetAttribute, [name.map_or(0, text), bytes.as_mut_ptr() as usize, room]) }?;
        bytes.truncate(len);
        Ok((len, bytes))
    }

    pub fn set_attribute(&self, name: &CStr, value: &[u8], flags: u32) -> Result<()> {
        let args = [text(name), value.as_ptr() as usize, value.len(), flags as usize];
        // SAFETY: the call reads the name and the value.
        unsafe { self.call(HostCall::SetAttribute, args) }.map(drop)
    }

    pub fn remove_attribute(&self, name: &CStr) -> Result<()> {
        // SAFETY: the call reads the name.
        unsafe { self.call(HostCall::SetAttribute, [text(name), 0]) }.map(drop)
    }
}

impl AsRef<Self> for HostFd {
    fn as_ref(&self) -> &Self {
        self
    }
}

impl Drop for HostFd {
    fn drop(&mut self) {
        // SAFETY: no memory is involved.
        let _ = unsafe { call(HostCall::Close, [self.0 as usize]) };
    }
}
