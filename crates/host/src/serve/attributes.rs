//! Modes, owners, times and extended attributes. Linux lets a file's owner change these through any descriptor, even a
//! read-only one, so no jail can leave them to the enclave.

use super::open::{kind, plain_mode};
use super::place::following;
use super::{Answer, Server};
use crate::sys::{self, fd_path};
use rustix::fs::{AtFlags, CWD, FileType, Mode, Timespec, Timestamps, UTIME_NOW, XattrFlags};
use rustix::io::{Errno, Result};
use std::os::fd::{AsRawFd, OwnedFd};

/// The others hold capabilities and security labels.
fn check_name(name: &[u8]) -> Result<()> {
    let is_plain = name.starts_with(b"user.") || name.starts_with(b"system.posix_acl_") || name == b"system.nfs4_acl";
    let is_privileged = name.starts_with(b"security.") || name.starts_with(b"trusted.");
    if is_plain { Ok(()) } else { Err(if is_privileged { Errno::PERM } else { Errno::OPNOTSUPP }) }
}

/// With no room, these calls tell how much they need.
fn filled(room: usize, fill: impl FnOnce(&mut [u8]) -> Result<usize>) -> Result<Answer> {
    let mut output = vec![0; if room == 0 { super::MAX_OUTPUT } else { room }];
    let length = fill(&mut output)?;
    output.truncate(length.min(room));
    Ok(Answer::Output(length, output))
}

impl Server<'_> {
    fn check_changeable(&self, file: &OwnedFd) -> Result<()> {
        self.place(file)?.ok_or(Errno::PERM)?.check_writable()
    }

    pub(super) fn set_mode(&self, file: &OwnedFd, mode: u32) -> Result<()> {
        self.check_changeable(file)?;
        let mode = match kind(file)? {
            // On a folder these bits only choose the group of new files.
            FileType::Directory => Mode::from(mode),
            FileType::Symlink => return Err(Errno::OPNOTSUPP),
            _ => plain_mode(mode)?,
        };
        rustix::fs::chmod(fd_path(file), mode)
    }

    pub(super) fn set_owner(&self, file: &OwnedFd, owner: u32, group: u32) -> Result<()> {
        self.check_changeable(file)?;
        // SAFETY: the path is a C string.
        sys::check(unsafe { libc::fchownat(file.as_raw_fd(), c"".as_ptr(), owner, group, libc::AT_EMPTY_PATH) })
            .map(drop)
    }

    pub(super) fn set_times(&self, at: &OwnedFd, path: &[u8], times: &[u8], flags: u32) -> Result<()> {
        let time = |tv_sec, tv_nsec| Timespec { tv_sec, tv_nsec };
        let (last_access, last_modification) = match times.as_chunks() {
            ([], []) => (time(0, UTIME_NOW), time(0, UTIME_NOW)),
            (&[a, b, c, d], []) => {
                let [a, b, c, d] = [a, b, c, d].map(i64::from_ne_bytes);
                (time(a, b), time(c, d))
            }
            _ => return Err(Errno::INVAL),
        };
        let found = if path.is_empty() { None } else { Some(self.find(at, path, following(flags))?.0) };
        let file = found.as_ref().unwrap_or(at);
        self.check_changeable(file)?;
        rustix::fs::utimensat(CWD, fd_path(file), &Timestamps { last_access, last_modification }, AtFlags::empty())
    }

    pub(super) fn get_attribute(&self, file: &OwnedFd, name: &[u8], room: usize) -> Result<Answer> {
        if let Some(place) = self.place(file)?.filter(|_| name.starts_with(b"user.")) {
            place.check_public(file, Mode::ROTH)?;
        }
        filled(room, |output| rustix::fs::getxattr(fd_path(file), name, output))
    }

    pub(super) fn list_attributes(&self, file: &OwnedFd, room: usize) -> Result<Answer> {
        filled(room, |output| rustix::fs::listxattr(fd_path(file), output))
    }

    pub(super) fn set_attribute(&self, file: &OwnedFd, name: &[u8], value: &[u8], flags: u32) -> Result<()> {
        self.check_changeable(file)?;
        check_name(name)?;
        rustix::fs::setxattr(fd_path(file), name, value, XattrFlags::from_bits_retain(flags))
    }

    /// Outside the writable shares the enclave has written nothing that `fsync` does not cover.
    pub(super) fn sync_file_system(&self, file: &OwnedFd) -> Result<()> {
        if self.check_changeable(file).is_err() {
            return Ok(());
        }
        rustix::fs::syncfs(self.open(file, b"", libc::O_RDONLY as u32, 0)?)
    }

    pub(super) fn remove_attribute(&self, file: &OwnedFd, name: &[u8]) -> Result<()> {
        self.check_changeable(file)?;
        check_name(name)?;
        rustix::fs::removexattr(fd_path(file), name)
    }
}
