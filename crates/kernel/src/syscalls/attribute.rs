//! Changing a file's mode, owner, times and length, and its extended attributes.

use super::{only, read_write::unsigned};
use crate::{
    fs::{
        Fd, PathAt,
        attributes::{self, Change, change},
    },
    task::Task,
};
use alloc::vec::Vec;
use holm_base::{Errno, Result, user::UserPtr};
use linux_raw_sys::general::*;

type Text = UserPtr<u8>;
type Times = [__kernel_timespec; 2];

const NOW: Times = [__kernel_timespec { tv_sec: 0, tv_nsec: UTIME_NOW as _ }; 2];

fn named(folder: Fd, path: Text, flags: u32) -> Result<PathAt> {
    PathAt::read(folder, path, only(flags, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH)?)
}

fn followed(path: Text) -> Result<PathAt> {
    named(Fd::CWD, path, 0)
}

fn unfollowed(path: Text) -> Result<PathAt> {
    named(Fd::CWD, path, AT_SYMLINK_NOFOLLOW)
}

fn opened(task: &Task, fd: Fd) -> Result<PathAt> {
    task.files.get_open(fd).and(PathAt::descriptor(fd))
}

pub fn chmod(task: &mut Task, path: Text, mode: u32) -> Result<()> {
    fchmodat2(task, Fd::CWD, path, mode, 0)
}

pub fn fchmod(task: &mut Task, fd: Fd, mode: u32) -> Result<()> {
    change(task, opened(task, fd)?, Change::Mode(mode & 0o7777))
}

pub fn fchmodat(task: &mut Task, folder: Fd, path: Text, mode: u32) -> Result<()> {
    fchmodat2(task, folder, path, mode, 0)
}

pub fn fchmodat2(task: &mut Task, folder: Fd, path: Text, mode: u32, flags: u32) -> Result<()> {
    change(task, named(folder, path, flags)?, Change::Mode(mode & 0o7777))
}

pub fn chown(task: &mut Task, path: Text, uid: u32, gid: u32) -> Result<()> {
    fchownat(task, Fd::CWD, path, uid, gid, 0)
}

pub fn lchown(task: &mut Task, path: Text, uid: u32, gid: u32) -> Result<()> {
    fchownat(task, Fd::CWD, path, uid, gid, AT_SYMLINK_NOFOLLOW)
}

pub fn fchown(task: &mut Task, fd: Fd, uid: u32, gid: u32) -> Result<()> {
    change(task, opened(task, fd)?, Change::Owner { uid, gid })
}

pub fn fchownat(task: &mut Task, folder: Fd, path: Text, uid: u32, gid: u32, flags: u32) -> Result<()> {
    change(task, named(folder, path, flags)?, Change::Owner { uid, gid })
}

/// With no path, `folder` is the file.
fn set_times(task: &Task, folder: Fd, path: Text, times: Times, flags: u32) -> Result<()> {
    if times.iter().all(|time| time.tv_nsec == UTIME_OMIT.into()) {
        return Ok(());
    }
    let is_valid =
        |time: &__kernel_timespec| matches!(time.tv_nsec.try_into(), Ok(..1_000_000_000 | UTIME_NOW | UTIME_OMIT));
    let path = match path.is_null() && folder != Fd::CWD {
        true => only(flags, 0).and(opened(task, folder)),
        false => named(folder, path, flags),
    }?;
    if times.iter().all(is_valid) { change(task, path, Change::Times(times)) } else { Err(Errno::EINVAL) }
}

pub fn utimensat(task: &mut Task, folder: Fd, path: Text, times: UserPtr<Times>, flags: u32) -> Result<()> {
    set_times(task, folder, path, times.read_optional()?.unwrap_or(NOW), flags)
}

pub fn futimesat(task: &mut Task, folder: Fd, path: Text, times: UserPtr<[__kernel_old_timeval; 2]>) -> Result<()> {
    let times = times.read_optional()?;
    if times.iter().flatten().any(|time| !(0..1_000_000).contains(&time.tv_usec)) {
        return Err(Errno::EINVAL);
    }
    let convert = |time: __kernel_old_timeval| __kernel_timespec { tv_sec: time.tv_sec, tv_nsec: time.tv_usec * 1000 };
    set_times(task, folder, path, times.map_or(NOW, |times| times.map(convert)), 0)
}

pub fn utimes(task: &mut Task, path: Text, times: UserPtr<[__kernel_old_timeval; 2]>) -> Result<()> {
    futimesat(task, Fd::CWD, path, times)
}

pub fn utime(task: &mut Task, path: Text, times: UserPtr<[i64; 2]>) -> Result<()> {
    let convert = |tv_sec| __kernel_timespec { tv_sec, tv_nsec: 0 };
    set_times(task, Fd::CWD, path, times.read_optional()?.map_or(NOW, |times| times.map(convert)), 0)
}

pub fn truncate(task: &mut Task, path: Text, len: i64) -> Result<()> {
    let len = unsigned(len)?;
    attributes::truncate(task, followed(path)?, len)
}

fn read_name(name: Text) -> Result<Vec<u8>> {
    match name.read_string(XATTR_NAME_MAX as usize + 1) {
        Err(Errno::ENAMETOOLONG) => Err(Errno::ERANGE),
        Ok(name) if name.is_empty() => Err(Errno::ERANGE),
        name => name,
    }
}

fn read_extended(task: &Task, path: PathAt, name: Option<Text>, to: Text, room: usize) -> Result<usize> {
    let name = name.map(read_name).transpose()?;
    let (len, bytes) = attributes::read_extended(task, path, name.as_deref(), room.min(XATTR_SIZE_MAX as usize))?;
    to.write_slice(&bytes).map(|()| len)
}

fn set_extended(task: &Task, path: PathAt, name: Text, value: Text, len: usize, flags: u32) -> Result<()> {
    let (flags, name) = (only(flags, XATTR_CREATE | XATTR_REPLACE)?, read_name(name)?);
    if len > XATTR_SIZE_MAX as usize {
        return Err(Errno::E2BIG);
    }
    change(task, path, Change::SetExtended { name: &name, value: &value.read_vec(len)?, flags })
}

/// The four calls on extended attributes, for one way of naming the file.
macro_rules! extended_attribute_calls {
    ($get:ident $list:ident $set:ident $remove:ident, $file:ty, $path:expr) => {
        pub fn $get(task: &mut Task, file: $file, name: Text, to: Text, room: usize) -> Result<usize> {
            read_extended(task, $path(task, file)?, Some(name), to, room)
        }

        pub fn $list(task: &mut Task, file: $file, to: Text, room: usize) -> Result<usize> {
            read_extended(task, $path(task, file)?, None, to, room)
        }

        pub fn $set(task: &mut Task, file: $file, name: Text, value: Text, len: usize, flags: u32) -> Result<()> {
            set_extended(task, $path(task, file)?, name, value, len, flags)
        }

        pub fn $remove(task: &mut Task, file: $file, name: Text) -> Result<()> {
            change(task, $path(task, file)?, Change::RemoveExtended(&read_name(name)?))
        }
    };
}

extended_attribute_calls!(getxattr listxattr setxattr removexattr, Text, |_: &Task, path| followed(path));
extended_attribute_calls!(lgetxattr llistxattr lsetxattr lremovexattr, Text, |_: &Task, path| unfollowed(path));
extended_attribute_calls!(fgetxattr flistxattr fsetxattr fremovexattr, Fd, opened);
