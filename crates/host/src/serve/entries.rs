//! Making, moving and removing the entries of folders.

use super::{Server, open::plain_mode};
use crate::sys;
use rustix::fs::{AtFlags, CWD, FileType, Mode, OFlags, RenameFlags};
use rustix::io::{Errno, Result};
use std::os::fd::OwnedFd;

/// A folder, and a path below it.
type At<'a> = (&'a OwnedFd, &'a [u8]);

impl Server<'_> {
    pub(super) fn make_folder(&self, at: &OwnedFd, path: &[u8], mode: u32) -> Result<()> {
        let entry = self.entry(at, path)?;
        entry.check_creatable()?;
        rustix::fs::mkdirat(&entry.folder, entry.name, Mode::from(mode))
    }

    pub(super) fn make_node(&self, at: &OwnedFd, path: &[u8], mode: u32) -> Result<()> {
        let kind = match FileType::from_raw_mode(mode) {
            _ if mode & libc::S_IFMT == 0 => FileType::RegularFile,
            kind @ (FileType::RegularFile | FileType::Fifo | FileType::Socket) => kind,
            FileType::Symlink | FileType::Unknown => return Err(Errno::INVAL),
            _ => return Err(Errno::PERM),
        };
        let entry = self.entry(at, path)?;
        entry.check_creatable()?;
        rustix::fs::mknodat(&entry.folder, entry.name, kind, plain_mode(mode)?, 0)
    }

    pub(super) fn symlink(&self, target: &[u8], at: &OwnedFd, path: &[u8]) -> Result<()> {
        let entry = self.entry(at, path)?;
        entry.check_creatable()?;
        rustix::fs::symlinkat(target, &entry.folder, entry.name)
    }

    pub(super) fn remove(&self, at: &OwnedFd, path: &[u8], flags: u32) -> Result<()> {
        let entry = self.entry(at, path)?;
        self.check_movable(&entry)?;
        rustix::fs::unlinkat(&entry.folder, entry.name, AtFlags::from_bits_retain(flags))
    }

    pub(super) fn rename(&self, old: At, new: At, flags: u32) -> Result<()> {
        let flags = RenameFlags::from_bits_retain(flags);
        if flags.contains(RenameFlags::WHITEOUT) {
            return Err(Errno::PERM);
        }
        let (old, new) = (self.entry(old.0, old.1)?, self.entry(new.0, new.1)?);
        if old.place.region != new.place.region {
            return Err(Errno::XDEV);
        }
        self.check_movable(&old)?;
        self.check_movable(&new)?;
        rustix::fs::renameat_with(&old.folder, old.name, &new.folder, new.name, flags)
    }

    pub(super) fn link(&self, old: At, new: At, flags: u32) -> Result<()> {
        let follows = flags & AtFlags::SYMLINK_FOLLOW.bits() != 0;
        let (file, place) = self.find(old.0, old.1, if follows { OFlags::empty() } else { OFlags::NOFOLLOW })?;
        let new = self.entry(new.0, new.1)?;
        new.check_creatable()?;
        // A second name in a writable share would make the file writable.
        if place.region != new.place.region {
            return Err(Errno::XDEV);
        }
        rustix::fs::linkat(CWD, sys::fd_path(&file), &new.folder, new.name, AtFlags::SYMLINK_FOLLOW)
    }
}
