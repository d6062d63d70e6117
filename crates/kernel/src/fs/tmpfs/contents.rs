//! The bytes of the kernel's own files. They lie in kernel memory until the file is large, sparse or mapped, and from
//! then on in a host memory file.

use crate::fs::Whence;
use alloc::{sync::Arc, vec::Vec};
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use holm_base::{
    Errno, Result,
    arch::PAGE,
    host::file::HostFd,
    io::{Sink, Source},
};
use linux_raw_sys::general::*;

/// The longest file in kernel memory, and the most that all of them hold.
const SMALL: usize = 256 << 10;
const ALL_SMALL: usize = 256 << 20;

static SMALL_BYTES: AtomicUsize = AtomicUsize::new(0);

pub enum Contents {
    Small(Vec<u8>),
    Host(Arc<HostFd>),
}

impl Default for Contents {
    fn default() -> Self {
        Self::Small(Vec::new())
    }
}

fn resize(bytes: &mut Vec<u8>, len: usize) {
    SMALL_BYTES.fetch_add(len.wrapping_sub(bytes.len()), Relaxed);
    bytes.resize(len, 0);
    bytes.shrink_to(len * 2);
}

impl Contents {
    /// The length, and the blocks of 512 bytes that it takes.
    pub fn measure(&self) -> Result<(u64, u64)> {
        match self {
            Self::Small(bytes) => Ok((bytes.len() as u64, bytes.len().next_multiple_of(PAGE) as u64 / 512)),
            Self::Host(fd) => fd.stat().map(|stat| (stat.st_size as u64, stat.st_blocks as u64)),
        }
    }

    pub fn len(&self) -> Result<u64> {
        Ok(self.measure()?.0)
    }

    /// Moves the bytes to the host, if they are not there yet.
    pub fn host(&mut self) -> Result<Arc<HostFd>> {
        let bytes = match self {
            Self::Host(fd) => return Ok(fd.clone()),
            Self::Small(bytes) => bytes,
        };
        let fd = HostFd::memory_file(MFD_CLOEXEC | MFD_ALLOW_SEALING).map_err(|_| Errno::ENOSPC)?;
        let mut source = Source::kernel(bytes);
        while source.remaining() > 0 {
            fd.write(&mut source, usize::MAX, None, 0)?;
        }
        let fd = Arc::new(fd);
        *self = Self::Host(fd.clone());
        Ok(fd)
    }

    /// The bytes in kernel memory, if a change from `start` to `end` lets them stay there.
    fn small(&mut self, start: u64, end: u64) -> Option<&mut Vec<u8>> {
        let Self::Small(bytes) = self else { return None };
        let grows_within_bounds = || end <= SMALL as u64 && SMALL_BYTES.load(Relaxed) < ALL_SMALL;
        let leaves_no_hole = start < (bytes.len() + PAGE) as u64;
        (end <= bytes.len() as u64 || leaves_no_hole && grows_within_bounds()).then_some(bytes)
    }

    pub fn read(&self, offset: u64, sink: &mut Sink) -> Result<usize> {
        match self {
            Self::Small(bytes) => sink.put(bytes.get(offset as usize..).unwrap_or_default()),
            Self::Host(fd) => fd.read(sink, Some(offset), 0),
        }
    }

    pub fn write(&mut self, offset: u64, source: &mut Source, len: usize) -> Result<usize> {
        let Some(bytes) = self.small(offset, offset + len as u64) else {
            return self.host()?.write(source, len, Some(offset), 0);
        };
        let (start, old_len) = (offset as usize, bytes.len());
        resize(bytes, old_len.max(start + len));
        let taken = source.take(&mut bytes[start..start + len]);
        if taken != Ok(len) {
            resize(bytes, taken.map_or(old_len, |taken| old_len.max(start + taken)));
        }
        taken
    }

    pub fn truncate(&mut self, len: u64) -> Result<()> {
        match self.small(len, len) {
            Some(bytes) => resize(bytes, len as usize),
            None => self.host()?.truncate(len)?,
        }
        Ok(())
    }

    pub fn seek(&self, position: &mut u64, offset: i64, whence: Whence) -> Result<u64> {
        match (self, whence) {
            (Self::Host(fd), Whence::Data | Whence::Hole) => {
                fd.seek(offset, whence as u32).inspect(|&to| *position = to)
            }
            (_, Whence::Start | Whence::Current) => whence.apply(position, offset, 0),
            _ => whence.apply(position, offset, self.len()?),
        }
    }
}

impl Drop for Contents {
    fn drop(&mut self) {
        if let Self::Small(bytes) = self {
            SMALL_BYTES.fetch_sub(bytes.len(), Relaxed);
        }
    }
}
