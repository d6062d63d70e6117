//! The open files that the program inherits.

use crate::error::{Doing, Error, Result};
use crate::{Job, sys};
use holm_policy::plan::{Access, Plan};
use rustix::fs::{FileType, OFlags};
use std::os::fd::{AsRawFd, BorrowedFd, IntoRawFd, RawFd};
use std::os::unix::fs::FileTypeExt;
use std::{ffi::OsString, fs, path::PathBuf};

pub struct Inherited {
    pub fd: BorrowedFd<'static>,
    pub name: PathBuf,
    pub controlling_terminal: bool,
    /// Paths can be walked from a folder or an `O_PATH` descriptor, so a jail made of mounts must open it anew, with
    /// these flags.
    pub reopen: Option<OFlags>,
}

/// Must come before anything is opened. It fills the gaps among the standard streams, so that no file of Holm's own is
/// mistaken for one.
pub fn list(job: &Job) -> Result<Vec<Inherited>> {
    let kept = &job.keep_fds;
    // SAFETY: asking for a descriptor's flags touches no memory.
    let is_open = |number: RawFd| unsafe { libc::fcntl(number, libc::F_GETFD) } != -1;
    if let Some(&closed) = kept.iter().find(|&&number| !is_open(number)) {
        return Err(Error::ClosedDescriptor(closed));
    }
    let (mut numbers, gaps): (Vec<RawFd>, Vec<RawFd>) = (0..3).partition(|&number| is_open(number));
    for _ in gaps {
        _ = sys::open_path("/").doing("open /")?.into_raw_fd();
    }
    numbers.extend(kept);
    numbers.extend(job.command.iter().skip(1).filter_map(named_pipe));
    numbers.sort_unstable();
    numbers.dedup();
    numbers.into_iter().map(describe).collect()
}

/// The descriptor that a shell's `<(command)` stands for.
fn named_pipe(argument: &OsString) -> Option<RawFd> {
    let text = argument.to_str()?;
    let number = ["/dev/fd/", "/proc/self/fd/"].iter().find_map(|folder| text.strip_prefix(folder))?;
    fs::metadata(format!("/proc/self/fd/{number}")).ok().filter(|found| found.file_type().is_fifo())?;
    number.parse().ok()
}

fn describe(number: RawFd) -> Result<Inherited> {
    // SAFETY: it is open, and the supervisor keeps the number in use for as long as it lives.
    let fd = unsafe { BorrowedFd::borrow_raw(number) };
    let flags = rustix::fs::fcntl_getfl(fd).doing("inspect a descriptor")?;
    let kind = FileType::from_raw_mode(rustix::fs::fstat(fd).doing("inspect a descriptor")?.st_mode);
    let session = (kind == FileType::CharacterDevice).then(|| rustix::termios::tcgetsid(fd).ok()).flatten();
    Ok(Inherited {
        fd,
        name: sys::path_of(fd).doing("read /proc/self/fd")?,
        controlling_terminal: session.is_some() && session == rustix::process::getsid(None).ok(),
        reopen: (kind == FileType::Directory || flags.contains(OFlags::PATH)).then_some(flags & OFlags::PATH),
    })
}

pub fn check(inherited: &[Inherited], plan: &Plan) -> Result<()> {
    match inherited.iter().find(|file| file.reopen.is_some() && plan.access(&file.name) == Access::Hidden) {
        Some(file) => Err(Error::HiddenDescriptor { number: file.fd.as_raw_fd(), path: file.name.clone() }),
        None => Ok(()),
    }
}
