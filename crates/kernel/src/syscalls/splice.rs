//! Copying from one descriptor to another.

use super::{
    only,
    read_write::{self, unsigned},
};
use crate::{
    fs::{
        Fd,
        pipe::PipeEnd,
        stat,
        transfer::{Side, transfer},
    },
    task::Task,
};
use holm_base::{
    Errno, Result,
    io::{Piece, Source},
    user::UserPtr,
};
use linux_raw_sys::general::*;

const KNOWN_FLAGS: u32 = SPLICE_F_MOVE | SPLICE_F_NONBLOCK | SPLICE_F_MORE | SPLICE_F_GIFT;

/// A descriptor, and the place of an offset to use in place of its own.
type End = (Fd, UserPtr<i64>);

/// Decodes both ends, lets `run` move the bytes, and writes the offsets back.
fn between(task: &Task, from: End, to: End, run: impl FnOnce(&mut Side, &mut Side) -> Result<usize>) -> Result<usize> {
    let side = |(fd, offset): End| -> Result<Side> {
        let side = Side { file: task.files.get(fd)?, offset: offset.read_optional()?.map(unsigned).transpose()? };
        if side.offset.is_some() && side.pipe().is_some() { Err(Errno::ESPIPE) } else { Ok(side) }
    };
    let (mut source, mut target) = (side(from)?, side(to)?);
    if !source.file.is_readable() || !target.file.is_writable() {
        return Err(Errno::EBADF);
    }
    let moved = run(&mut source, &mut target)?;
    for (side, (_, offset)) in [(source, from), (target, to)] {
        offset.write_optional(&(side.offset.unwrap_or(0) as i64))?;
    }
    Ok(moved)
}

fn own_offset(fd: Fd) -> End {
    (fd, holm_base::user::Addr::NULL.ptr())
}

fn appends(side: &Side) -> bool {
    side.file.flags() & O_APPEND != 0 && side.file.kind() != Ok(S_IFIFO)
}

fn same_pipe(task: &Task, from: &Side, to: &Side) -> Result<bool> {
    Ok(stat::identity(&from.file.stat(task)?) == stat::identity(&to.file.stat(task)?))
}

pub fn sendfile(task: &mut Task, to: Fd, from: Fd, offset: UserPtr<i64>, len: usize) -> Result<usize> {
    between(task, (from, offset), own_offset(to), |from, to| match from.file.kind()? {
        S_IFIFO | S_IFDIR => Err(Errno::EINVAL),
        _ if appends(to) || len > isize::MAX as usize => Err(Errno::EINVAL),
        _ => transfer(task, from, to, len, true, false),
    })
}

pub fn splice(
    task: &mut Task,
    from: Fd,
    from_offset: UserPtr<i64>,
    to: Fd,
    to_offset: UserPtr<i64>,
    len: usize,
    flags: u32,
) -> Result<usize> {
    if len == 0 {
        return Ok(0);
    }
    let may_wait = only(flags, KNOWN_FLAGS)? & SPLICE_F_NONBLOCK == 0;
    between(task, (from, from_offset), (to, to_offset), |from, to| match (from.file.kind()?, to.file.kind()?) {
        (S_IFIFO, S_IFIFO) if same_pipe(task, from, to)? => Err(Errno::EINVAL),
        (S_IFDIR, _) => Err(Errno::EINVAL),
        (S_IFIFO, _) | (_, S_IFIFO) if !appends(to) => transfer(task, from, to, len, may_wait, false),
        _ => Err(Errno::EINVAL),
    })
}

/// A host pipe cannot be read without taking its bytes, so `from` must be one of the kernel's own.
pub fn tee(task: &mut Task, from: Fd, to: Fd, len: usize, flags: u32) -> Result<usize> {
    let may_wait = only(flags, KNOWN_FLAGS)? & SPLICE_F_NONBLOCK == 0;
    between(task, own_offset(from), own_offset(to), |from, to| {
        if from.pipe().is_none() || to.file.kind()? != S_IFIFO || same_pipe(task, from, to)? {
            return Err(Errno::EINVAL);
        }
        transfer(task, from, to, len, may_wait, true)
    })
}

pub fn vmsplice(task: &mut Task, fd: Fd, pieces: UserPtr<Piece>, count: usize, flags: u32) -> Result<usize> {
    let hurry = if only(flags, KNOWN_FLAGS)? & SPLICE_F_NONBLOCK == 0 { 0 } else { RWF_NOWAIT };
    let file = task.files.get(fd)?;
    if file.kind()? != S_IFIFO {
        return Err(Errno::EBADF);
    }
    if !file.is_writable() {
        return read_write::preadv2(task, fd, pieces, count, -1, 0, hurry);
    }
    // It waits only until there is some room.
    let has_room = file.object_as::<PipeEnd>().is_some_and(|pipe| pipe.stream().writer_events() != 0);
    file.write(
        file.access(task, None, if has_room { RWF_NOWAIT } else { hurry }),
        &mut Source::user_vector(pieces, count)?,
    )
}

pub fn copy_file_range(
    task: &mut Task,
    from: Fd,
    from_offset: UserPtr<i64>,
    to: Fd,
    to_offset: UserPtr<i64>,
    len: usize,
    flags: u32,
) -> Result<usize> {
    only(flags, 0)?;
    between(task, (from, from_offset), (to, to_offset), |from, to| {
        let (source, target) = (from.file.stat(task)?, to.file.stat(task)?);
        match (stat::kind(&source), stat::kind(&target)) {
            (S_IFDIR, _) | (_, S_IFDIR) => return Err(Errno::EISDIR),
            (S_IFREG, S_IFREG) if appends(to) => return Err(Errno::EBADF),
            (S_IFREG, S_IFREG) => {}
            _ => return Err(Errno::EINVAL),
        }
        let start = |side: &Side| side.offset.unwrap_or_else(|| side.file.offset(task));
        let overlaps = || start(from).abs_diff(start(to)) < source.stx_size.saturating_sub(start(from)).min(len as u64);
        if stat::identity(&source) != stat::identity(&target) {
            return transfer(task, from, to, len, true, false);
        }
        if overlaps() {
            return Err(Errno::EINVAL);
        }
        let len = len.min(source.stx_size.saturating_sub(start(from)) as usize);
        transfer(task, from, to, len, true, false)
    })
}
