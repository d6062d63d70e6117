//! Moving bytes from one file to another through the kernel: `sendfile`, `splice`, `tee` and `copy_file_range`.

use super::{
    Access, File, Whence,
    file::WRITABLE,
    pipe::PipeEnd,
    poll::{self, Watch},
};
use crate::{sched, task::Task};
use alloc::{sync::Arc, vec};
use holm_base::{
    Errno, Result,
    io::{MAX_TRANSFER, Sink, Source},
    time::Instant,
};
use linux_raw_sys::general::*;

const PIECE: usize = 128 << 10;

/// One side of a transfer.
pub struct Side {
    pub file: Arc<File>,
    /// Where, if not at the file's own offset. It moves on with the transfer.
    pub offset: Option<u64>,
}

impl Side {
    pub fn pipe(&self) -> Option<&PipeEnd> {
        self.file.object_as()
    }

    fn access<'a>(&self, task: &'a Task, may_wait: bool) -> Access<'a> {
        let access = self.file.access(task, self.offset, 0);
        Access { status: access.status | if may_wait { 0 } else { O_NONBLOCK }, ..access }
    }

    fn advance(&mut self, len: usize) {
        self.offset = self.offset.map(|offset| offset + len as u64);
    }

    /// Writes as much as there is room for, once there is any.
    fn write_some(&mut self, task: &Task, bytes: &[u8], may_wait: bool) -> Result<usize> {
        let written = loop {
            match self.file.write(self.access(task, false), &mut Source::kernel(bytes)) {
                Err(Errno::EAGAIN) => self.await_room(task, may_wait)?,
                written => break written?,
            }
        };
        self.advance(written);
        Ok(written)
    }

    fn await_room(&self, task: &Task, may_wait: bool) -> Result<()> {
        let mut watch = [Watch::new(self.file.clone(), WRITABLE | POLLERR | POLLHUP)];
        let deadline = self.access(task, may_wait).may_wait().then_some(Instant::NEVER);
        poll::wait(task, &mut watch, deadline).map_err(|_| Errno::RESTART)?;
        if watch[0].ready == 0 { Err(Errno::EAGAIN) } else { Ok(()) }
    }
}

/// Moves up to `len` bytes. No byte leaves `from` unless `to` has taken it; with `keep`, none leaves a pipe.
pub fn transfer(task: &Task, from: &mut Side, to: &mut Side, len: usize, may_wait: bool, keep: bool) -> Result<usize> {
    if let Some(pipe) = from.pipe() {
        let mut bytes = vec![0; len.min(PIECE)];
        let read = pipe.stream().read(from.access(task, may_wait), &mut Sink::kernel(&mut bytes), true)?;
        let written = to.write_some(task, &bytes[..read], may_wait)?;
        pipe.stream().discard(if keep { 0 } else { written });
        return Ok(written);
    }
    let own_offset = from.offset.is_none();
    match from.offset.map_or_else(|| from.file.seek(task, 0, Whence::Current), Ok) {
        Ok(start) => from.offset = Some(start),
        Err(_) => return from_host_stream(task, from, to, len, may_wait),
    }
    let moved = from_file(task, from, to, len.min(MAX_TRANSFER), may_wait)?;
    if own_offset {
        from.offset = None;
        from.file.seek(task, moved as i64, Whence::Current)?;
    }
    Ok(moved)
}

fn from_file(task: &Task, from: &mut Side, to: &mut Side, len: usize, may_wait: bool) -> Result<usize> {
    let (mut bytes, mut done) = (vec![0; len.min(PIECE)], 0);
    while done < len {
        // A long copy gives way to the core's other threads, and ends early for a signal.
        if done > 0 {
            sched::yield_now(task);
            if task.wait(Instant::default()) == Err(Errno::RESTART) {
                break;
            }
        }
        let piece = &mut bytes[..PIECE.min(len - done)];
        let moved = from
            .file
            .read(from.access(task, true), &mut Sink::kernel(piece))
            .and_then(|read| to.write_some(task, &piece[..read], may_wait && (done == 0 || to.pipe().is_none())));
        match moved {
            Ok(0) => break,
            Ok(moved) => {
                from.advance(moved);
                done += moved;
            }
            Err(_) if done > 0 => break,
            Err(error) => return Err(error),
        }
    }
    Ok(done)
}

/// What is read cannot be put back, so no more is read than one write is sure to take.
fn from_host_stream(task: &Task, from: &Side, to: &mut Side, len: usize, may_wait: bool) -> Result<usize> {
    to.await_room(task, may_wait)?;
    let mut bytes = vec![0; len.min(if to.file.object().waiters().is_some() { PIPE_BUF as usize } else { PIECE })];
    let read = from.file.read(from.access(task, may_wait), &mut Sink::kernel(&mut bytes))?;
    let access = to.access(task, true);
    let written =
        to.file.write(Access { status: access.status & !O_NONBLOCK, ..access }, &mut Source::kernel(&bytes[..read]))?;
    to.advance(written);
    Ok(written)
}
