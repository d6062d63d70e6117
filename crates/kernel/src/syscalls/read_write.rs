//! Reading, writing and sizing open files.

use super::only;
use crate::{
    fs::{self, Fd, Whence},
    sched::aside,
    task::Task,
};
use holm_base::{
    Errno, Result,
    io::{Piece, Sink, Source},
    user::UserPtr,
};
use linux_raw_sys::general::*;

const KNOWN_FLAGS: u32 = RWF_HIPRI | RWF_DSYNC | RWF_SYNC | RWF_NOWAIT | RWF_APPEND;

/// `EINVAL` for a negative offset or length.
pub(super) fn unsigned(value: i64) -> Result<u64> {
    value.try_into().map_err(|_| Errno::EINVAL)
}

/// For the calls in which -1 means the file's own offset.
fn optional(offset: i64) -> Result<Option<u64>> {
    (offset != -1).then(|| unsigned(offset)).transpose()
}

#[inline(always)]
fn read_into(task: &Task, fd: Fd, sink: Result<Sink>, offset: Option<u64>, flags: u32) -> Result<usize> {
    let file = task.files.get(fd)?;
    file.read(file.access(task, offset, flags), &mut sink?)
}

#[inline(always)]
fn write_from(task: &Task, fd: Fd, source: Result<Source>, offset: Option<u64>, flags: u32) -> Result<usize> {
    match task.files.get_for_writing(fd)? {
        Some(file) => file.write(file.access(task, offset, flags), &mut source?),
        None => Ok(source?.remaining()),
    }
}

pub fn read(task: &mut Task, fd: Fd, buffer: UserPtr<u8>, len: usize) -> Result<usize> {
    read_into(task, fd, Sink::user(buffer, len), None, 0)
}

pub fn write(task: &mut Task, fd: Fd, buffer: UserPtr<u8>, len: usize) -> Result<usize> {
    write_from(task, fd, Source::user(buffer, len), None, 0)
}

pub fn pread64(task: &mut Task, fd: Fd, buffer: UserPtr<u8>, len: usize, offset: i64) -> Result<usize> {
    read_into(task, fd, Sink::user(buffer, len), Some(unsigned(offset)?), 0)
}

pub fn pwrite64(task: &mut Task, fd: Fd, buffer: UserPtr<u8>, len: usize, offset: i64) -> Result<usize> {
    write_from(task, fd, Source::user(buffer, len), Some(unsigned(offset)?), 0)
}

pub fn readv(task: &mut Task, fd: Fd, pieces: UserPtr<Piece>, count: usize) -> Result<usize> {
    preadv2(task, fd, pieces, count, -1, 0, 0)
}

pub fn writev(task: &mut Task, fd: Fd, pieces: UserPtr<Piece>, count: usize) -> Result<usize> {
    pwritev2(task, fd, pieces, count, -1, 0, 0)
}

pub fn preadv(task: &mut Task, fd: Fd, pieces: UserPtr<Piece>, count: usize, offset: i64) -> Result<usize> {
    unsigned(offset).and_then(|_| preadv2(task, fd, pieces, count, offset, 0, 0))
}

pub fn pwritev(task: &mut Task, fd: Fd, pieces: UserPtr<Piece>, count: usize, offset: i64) -> Result<usize> {
    unsigned(offset).and_then(|_| pwritev2(task, fd, pieces, count, offset, 0, 0))
}

pub fn preadv2(
    task: &mut Task,
    fd: Fd,
    pieces: UserPtr<Piece>,
    count: usize,
    offset: i64,
    _: usize,
    flags: u32,
) -> Result<usize> {
    let flags = only(flags, KNOWN_FLAGS).map_err(|_| Errno::EOPNOTSUPP)?;
    read_into(task, fd, Sink::user_vector(pieces, count), optional(offset)?, flags)
}

pub fn pwritev2(
    task: &mut Task,
    fd: Fd,
    pieces: UserPtr<Piece>,
    count: usize,
    offset: i64,
    _: usize,
    flags: u32,
) -> Result<usize> {
    let flags = only(flags, KNOWN_FLAGS).map_err(|_| Errno::EOPNOTSUPP)?;
    write_from(task, fd, Source::user_vector(pieces, count), optional(offset)?, flags)
}

pub fn lseek(task: &mut Task, fd: Fd, offset: i64, whence: u32) -> Result<u64> {
    task.files.get_open(fd)?.seek(task, offset, Whence::from_raw(whence)?)
}

pub fn getdents64(task: &mut Task, fd: Fd, buffer: UserPtr<u8>, len: u32) -> Result<usize> {
    let file = task.files.get_open(fd)?;
    file.object().list(task, &file, &mut Sink::user(buffer, len as usize)?)
}

/// An old record is as long as a new one, but has its type last instead of before the name.
pub fn getdents(task: &mut Task, fd: Fd, buffer: UserPtr<u8>, len: u32) -> Result<usize> {
    let len = getdents64(task, fd, buffer, len)?;
    let mut records = buffer.read_vec(len)?;
    fs::move_types_last(&mut records);
    buffer.write_slice(&records).map(|()| len)
}

pub fn ftruncate(task: &mut Task, fd: Fd, len: i64) -> Result<()> {
    let (len, file) = (unsigned(len)?, task.files.get_open(fd)?);
    if file.is_writable() { file.object().truncate(task, len) } else { Err(Errno::EINVAL) }
}

pub fn fallocate(task: &mut Task, fd: Fd, mode: u32, offset: i64, len: i64) -> Result<()> {
    let file = task.files.get_open(fd)?;
    match (unsigned(offset)?, unsigned(len)?) {
        (_, 0) => Err(Errno::EINVAL),
        _ if !file.is_writable() => Err(Errno::EBADF),
        _ if offset.checked_add(len).is_none() => Err(Errno::EFBIG),
        (offset, len) => file.object().allocate(task, mode, offset, len),
    }
}

/// Advice changes no result, and the host reads ahead by itself.
pub fn fadvise64(task: &mut Task, fd: Fd, _offset: i64, len: i64, advice: u32) -> Result<()> {
    match task.files.get_open(fd)?.kind()? {
        S_IFIFO => Err(Errno::ESPIPE),
        _ if len < 0 || advice > POSIX_FADV_NOREUSE => Err(Errno::EINVAL),
        _ => Ok(()),
    }
}

/// Advice, like [`fadvise64`].
pub fn readahead(task: &mut Task, fd: Fd) -> Result<()> {
    match task.files.get(fd)? {
        file if !file.is_readable() => Err(Errno::EBADF),
        file if file.kind()? != S_IFREG => Err(Errno::EINVAL),
        _ => Ok(()),
    }
}

pub fn fsync(task: &mut Task, fd: Fd) -> Result<()> {
    let file = task.files.get_open(fd)?;
    aside(task, || file.object().sync())
}

pub fn sync_file_range(task: &mut Task, fd: Fd, offset: i64, len: i64, flags: u32) -> Result<()> {
    const WAIT_BEFORE: u32 = 1;
    const WRITE: u32 = 2;
    const WAIT_AFTER: u32 = 4;
    let file = task.files.get_open(fd)?;
    only(flags, WAIT_BEFORE | WRITE | WAIT_AFTER)?;
    unsigned(offset).and(unsigned(len)).and(unsigned(offset.wrapping_add(len)))?;
    match file.kind()? {
        // Only waiting promises anything.
        S_IFREG | S_IFDIR | S_IFBLK if flags & (WAIT_BEFORE | WAIT_AFTER) == 0 => Ok(()),
        S_IFREG | S_IFDIR | S_IFBLK => aside(task, || file.object().sync()),
        _ => Err(Errno::ESPIPE),
    }
}

pub fn sync(task: &mut Task) -> Result<()> {
    aside(task, fs::sync_shares);
    Ok(())
}

pub fn syncfs(task: &mut Task, fd: Fd) -> Result<()> {
    let file = task.files.get_open(fd)?;
    aside(task, || file.sync_file_system())
}
