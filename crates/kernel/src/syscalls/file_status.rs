//! Asking about files.

use super::only;
use crate::{
    fs::{Fd, PathAt, query, stat::to_legacy},
    task::Task,
};
use holm_base::{Errno, Result, user::UserPtr};
use linux_raw_sys::general::{self as linux, *};

const STAT_FLAGS: u32 = AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH | AT_NO_AUTOMOUNT | AT_STATX_SYNC_TYPE;

pub fn newfstatat(task: &mut Task, folder: Fd, path: UserPtr<u8>, to: UserPtr<linux::stat>, flags: u32) -> Result<()> {
    let path = PathAt::read(folder, path, only(flags, STAT_FLAGS)?)?;
    query::with_stat(task, path, STATX_BASIC_STATS, |found| to.write(&to_legacy(found)))?
}

pub fn stat(task: &mut Task, path: UserPtr<u8>, to: UserPtr<linux::stat>) -> Result<()> {
    newfstatat(task, Fd::CWD, path, to, 0)
}

pub fn lstat(task: &mut Task, path: UserPtr<u8>, to: UserPtr<linux::stat>) -> Result<()> {
    newfstatat(task, Fd::CWD, path, to, AT_SYMLINK_NOFOLLOW)
}

pub fn fstat(task: &mut Task, fd: Fd, to: UserPtr<linux::stat>) -> Result<()> {
    to.write(&to_legacy(&task.files.get(fd)?.stat(task)?))
}

pub fn statx(
    task: &mut Task,
    folder: Fd,
    path: UserPtr<u8>,
    flags: u32,
    mask: u32,
    to: UserPtr<linux::statx>,
) -> Result<()> {
    /// The host's mounts are not the enclave's.
    const MOUNT_IDS: u32 = STATX_MNT_ID | STATX_MNT_ID_UNIQUE;
    if flags & AT_STATX_SYNC_TYPE == AT_STATX_SYNC_TYPE || mask & STATX__RESERVED != 0 {
        return Err(Errno::EINVAL);
    }
    let found = query::stat(task, PathAt::read(folder, path, only(flags, STAT_FLAGS)?)?, mask & !MOUNT_IDS)?;
    to.write(&linux::statx { stx_mask: found.stx_mask & !MOUNT_IDS, stx_mnt_id: 0, ..found })
}

pub fn access(task: &mut Task, path: UserPtr<u8>, wanted: u32) -> Result<()> {
    faccessat2(task, Fd::CWD, path, wanted, 0)
}

pub fn faccessat(task: &mut Task, folder: Fd, path: UserPtr<u8>, wanted: u32) -> Result<()> {
    faccessat2(task, folder, path, wanted, 0)
}

/// Real and effective ids are always the same, so `AT_EACCESS` changes nothing.
pub fn faccessat2(task: &mut Task, folder: Fd, path: UserPtr<u8>, wanted: u32, flags: u32) -> Result<()> {
    only(wanted, R_OK | W_OK | X_OK)?;
    query::access(
        task,
        PathAt::read(folder, path, only(flags, AT_EACCESS | AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH)?)?,
        wanted,
    )
}

pub fn readlink(task: &mut Task, path: UserPtr<u8>, to: UserPtr<u8>, room: i32) -> Result<usize> {
    readlinkat(task, Fd::CWD, path, to, room)
}

pub fn readlinkat(task: &mut Task, folder: Fd, path: UserPtr<u8>, to: UserPtr<u8>, room: i32) -> Result<usize> {
    if room <= 0 {
        return Err(Errno::EINVAL);
    }
    let mut text = query::read_link(task, PathAt::read(folder, path, 0)?)?;
    text.truncate(room as usize);
    to.write_slice(&text).map(|()| text.len())
}

pub fn statfs(task: &mut Task, path: UserPtr<u8>, to: UserPtr<linux::statfs>) -> Result<()> {
    to.write(&query::file_system(task, PathAt::read(Fd::CWD, path, 0)?)?)
}

pub fn fstatfs(task: &mut Task, fd: Fd, to: UserPtr<linux::statfs>) -> Result<()> {
    to.write(&query::file_system(task, PathAt::descriptor(fd)?)?)
}
