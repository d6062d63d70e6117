//! Opening files, and looking at them by path.

use super::place::{Place, following};
use super::{Answer, Server};
use crate::{survey, sys};
use rustix::fs::{Access, AtFlags, CWD, FileType, Mode, OFlags};
use rustix::io::{Errno, Result};
use std::os::fd::{AsRawFd, OwnedFd};

/// A FIFO must not block the supervisor, and a terminal must not become its own.
const ALWAYS: OFlags = OFlags::NONBLOCK.union(OFlags::NOCTTY).union(OFlags::CLOEXEC);

/// Permission bits for a file. The enclave's user must never be lent to whoever runs it.
pub fn plain_mode(mode: u32) -> Result<Mode> {
    let mode = Mode::from_bits_truncate(mode & 0o7777);
    if mode.intersects(Mode::SUID | Mode::SGID) { Err(Errno::PERM) } else { Ok(mode) }
}

pub fn kind(file: &OwnedFd) -> Result<FileType> {
    Ok(FileType::from_raw_mode(rustix::fs::fstat(file)?.st_mode))
}

/// Whether these flags read, and whether they write.
fn rights(flags: OFlags) -> (bool, bool) {
    let access = flags & OFlags::ACCMODE;
    (access != OFlags::WRONLY, access != OFlags::RDONLY || flags.contains(OFlags::TRUNC))
}

fn reopen(file: &OwnedFd, flags: OFlags) -> Result<OwnedFd> {
    rustix::fs::open(sys::fd_path(file), flags - (OFlags::CREATE | OFlags::EXCL | OFlags::NOFOLLOW), Mode::empty())
}

fn open_in_share(file: &OwnedFd, place: &Place, flags: OFlags) -> Result<OwnedFd> {
    let (reads, writes) = rights(flags);
    match kind(file)? {
        FileType::Symlink => return Err(Errno::LOOP),
        FileType::CharacterDevice | FileType::BlockDevice => return Err(Errno::ACCESS),
        FileType::Directory if writes || flags.contains(OFlags::CREATE) => return Err(Errno::ISDIR),
        _ if writes => place.check_writable()?,
        _ => {}
    }
    if reads {
        place.check_public(file, Mode::ROTH)?;
    }
    reopen(file, flags)
}

impl Server<'_> {
    pub(super) fn open(&self, at: &OwnedFd, path: &[u8], flags: u32, mode: u32) -> Result<OwnedFd> {
        let flags = (OFlags::from_bits_retain(flags) | ALWAYS) - OFlags::ASYNC;
        let walk = flags & (OFlags::NOFOLLOW | OFlags::DIRECTORY);
        if flags.contains(OFlags::PATH) {
            return if path.is_empty() { reopen(at, flags) } else { Ok(self.find(at, path, walk)?.0) };
        }
        // Either of the two bits of `O_TMPFILE` is enough to be careful.
        if flags.intersects(OFlags::TMPFILE - OFlags::DIRECTORY) {
            let (folder, place) = self.find(at, path, walk)?;
            place.check_writable()?;
            return rustix::fs::openat(folder, ".", flags, plain_mode(mode)?);
        }
        if path.is_empty() {
            return self.open_again(at, flags);
        }
        if flags.contains(OFlags::CREATE) {
            return self.create(at, path, flags, mode);
        }
        let (file, place) = self.find(at, path, walk)?;
        open_in_share(&file, &place, flags)
    }

    fn create(&self, at: &OwnedFd, path: &[u8], flags: OFlags, mode: u32) -> Result<OwnedFd> {
        let entry = self.entry(at, path)?;
        // With `O_EXCL` no link is followed, so the new file is in the folder that was judged.
        let made = entry
            .check_creatable()
            .and_then(|()| rustix::fs::openat(&entry.folder, entry.name, flags | OFlags::EXCL, plain_mode(mode)?));
        match made {
            Err(Errno::EXIST) if !flags.contains(OFlags::EXCL) => match self.find(at, path, flags & OFlags::NOFOLLOW) {
                Ok((file, place)) => open_in_share(&file, &place, flags),
                // A link to a file that is yet to be made: the kernel follows it itself.
                Err(Errno::NOENT) => Err(Errno::XDEV),
                Err(error) => Err(error),
            },
            other => other,
        }
    }

    /// A descriptor can always be had again with the rights that it already has. For more, it must be in a share.
    fn open_again(&self, file: &OwnedFd, flags: OFlags) -> Result<OwnedFd> {
        let held = rustix::fs::fcntl_getfl(file)?;
        let ((reads, writes), (may_read, may_write)) = (rights(flags), rights(held & OFlags::ACCMODE));
        let is_open = !held.contains(OFlags::PATH) && held & OFlags::ACCMODE != OFlags::ACCMODE;
        let is_covered = is_open && (may_read || !reads) && (may_write || !writes);
        match kind(file)? {
            FileType::RegularFile | FileType::Fifo if is_covered => reopen(file, flags),
            // Opening another device again may give a new one, as with `/dev/ptmx`.
            FileType::CharacterDevice if is_covered && is_same_when_reopened(file)? => reopen(file, flags),
            _ => {
                let (file, place) = self.find(file, b"", OFlags::empty()).map_err(|_| Errno::ACCESS)?;
                open_in_share(&file, &place, flags)
            }
        }
    }

    /// The attributes of a file that the enclave holds are no secret, wherever it is.
    fn held_or_found(&self, at: &OwnedFd, path: &[u8], flags: OFlags) -> Result<OwnedFd> {
        if path.is_empty() { rustix::io::fcntl_dupfd_cloexec(at, 0) } else { Ok(self.find(at, path, flags)?.0) }
    }

    pub(super) fn stat(&self, at: &OwnedFd, path: &[u8], flags: u32, mask: u32) -> Result<Answer> {
        if path.is_empty() && flags & AtFlags::EMPTY_PATH.bits() == 0 {
            return Err(Errno::NOENT);
        }
        let file = self.held_or_found(at, path, following(flags))?;
        let mut output = vec![0u8; size_of::<linux_raw_sys::general::statx>()];
        let flags = flags | AtFlags::EMPTY_PATH.bits();
        // SAFETY: the path is a C string, and the buffer is as large as the structure.
        sys::check(unsafe {
            libc::syscall(libc::SYS_statx, file.as_raw_fd(), c"".as_ptr(), flags, mask, output.as_mut_ptr())
        })?;
        Ok(Answer::Output(0, output))
    }

    pub(super) fn access(&self, at: &OwnedFd, path: &[u8], mode: u32, flags: u32) -> Result<()> {
        let wanted = Access::from_bits(mode as _).filter(|_| mode <= 0o7).ok_or(Errno::INVAL)?;
        let (file, place) = self.find(at, path, following(flags))?;
        place.check_public(&file, Mode::from(mode))?;
        rustix::fs::accessat(CWD, sys::fd_path(&file), wanted, AtFlags::EACCESS)?;
        if wanted.contains(Access::WRITE_OK) { place.check_writable() } else { Ok(()) }
    }

    pub(super) fn locate(&self, file: &OwnedFd, room: usize) -> Result<Answer> {
        let mut path = survey::bytes(self.place(file)?.ok_or(Errno::NOENT)?.path);
        path.truncate(room);
        Ok(Answer::Output(path.len(), path))
    }

    pub(super) fn read_link(&self, at: &OwnedFd, path: &[u8], room: usize) -> Result<Answer> {
        let link = self.held_or_found(at, path, OFlags::NOFOLLOW)?;
        if room == 0 || kind(&link)? != FileType::Symlink {
            return Err(Errno::INVAL);
        }
        let mut target = rustix::fs::readlinkat(link, "", Vec::new())?.into_bytes();
        target.truncate(room);
        Ok(Answer::Output(target.len(), target))
    }
}

/// Whether the device is a terminal by its own name, or one of `/dev/null` and its kin.
fn is_same_when_reopened(device: &OwnedFd) -> Result<bool> {
    const MEMORY: u32 = 1;
    const TERMINAL_ALIASES: u32 = 5;
    let major = rustix::fs::major(rustix::fs::fstat(device)?.st_rdev);
    Ok(major == MEMORY || major != TERMINAL_ALIASES && rustix::termios::isatty(device))
}
