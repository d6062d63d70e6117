//! The working folder, and the entries of folders.

use super::only;
use crate::{
    fs::{Fd, Fresh, PathAt, entries},
    task::Task,
};
use holm_base::{Errno, Result, user::UserPtr};
use linux_raw_sys::general::*;

type Text = UserPtr<u8>;

pub fn getcwd(task: &mut Task, to: Text, room: usize) -> Result<usize> {
    let mut path = task.place.working_path(task)?;
    path.push(0);
    if path.len() > PATH_MAX as usize {
        return Err(Errno::ENAMETOOLONG);
    }
    if path.len() > room { Err(Errno::ERANGE) } else { to.write_slice(&path).map(|()| path.len()) }
}

pub fn chdir(task: &mut Task, path: Text) -> Result<()> {
    task.place.change_folder(task, PathAt::read(Fd::CWD, path, 0)?)
}

pub fn fchdir(task: &mut Task, fd: Fd) -> Result<()> {
    task.place.change_folder(task, PathAt::descriptor(fd)?)
}

pub fn umask(task: &mut Task, mask: u32) -> Result<u32> {
    Ok(task.place.set_umask(mask))
}

pub fn mkdir(task: &mut Task, path: Text, mode: u32) -> Result<()> {
    mkdirat(task, Fd::CWD, path, mode)
}

pub fn mkdirat(task: &mut Task, folder: Fd, path: Text, mode: u32) -> Result<()> {
    entries::create(task, PathAt::read(folder, path, 0)?, Fresh::Folder, mode & (S_ISVTX | 0o777))
}

pub fn mknod(task: &mut Task, path: Text, mode: u32) -> Result<()> {
    mknodat(task, Fd::CWD, path, mode)
}

pub fn mknodat(task: &mut Task, folder: Fd, path: Text, mode: u32) -> Result<()> {
    let fresh = match mode & S_IFMT {
        0 | S_IFREG => Fresh::File,
        S_IFIFO => Fresh::Fifo,
        S_IFSOCK => Fresh::Socket,
        S_IFCHR | S_IFBLK | S_IFDIR => return Err(Errno::EPERM),
        _ => return Err(Errno::EINVAL),
    };
    entries::create(task, PathAt::read(folder, path, 0)?, fresh, mode & 0o7777)
}

pub fn symlink(task: &mut Task, target: Text, path: Text) -> Result<()> {
    symlinkat(task, target, Fd::CWD, path)
}

pub fn symlinkat(task: &mut Task, target: Text, folder: Fd, path: Text) -> Result<()> {
    let target = target.read_string(PATH_MAX as usize)?;
    if target.is_empty() {
        return Err(Errno::ENOENT);
    }
    entries::create(task, PathAt::read(folder, path, 0)?, Fresh::Link(&target), 0)
}

pub fn link(task: &mut Task, old: Text, new: Text) -> Result<()> {
    linkat(task, Fd::CWD, old, Fd::CWD, new, 0)
}

pub fn linkat(task: &mut Task, old_folder: Fd, old: Text, new_folder: Fd, new: Text, flags: u32) -> Result<()> {
    let follows = only(flags, AT_SYMLINK_FOLLOW | AT_EMPTY_PATH)? & AT_SYMLINK_FOLLOW != 0;
    let old = PathAt::read(old_folder, old, flags | if follows { 0 } else { AT_SYMLINK_NOFOLLOW })?;
    entries::link(task, old, PathAt::read(new_folder, new, 0)?)
}

pub fn unlink(task: &mut Task, path: Text) -> Result<()> {
    unlinkat(task, Fd::CWD, path, 0)
}

pub fn rmdir(task: &mut Task, path: Text) -> Result<()> {
    unlinkat(task, Fd::CWD, path, AT_REMOVEDIR)
}

pub fn unlinkat(task: &mut Task, folder: Fd, path: Text, flags: u32) -> Result<()> {
    let is_folder = only(flags, AT_REMOVEDIR)? != 0;
    entries::remove(task, PathAt::read(folder, path, 0)?, is_folder)
}

pub fn rename(task: &mut Task, old: Text, new: Text) -> Result<()> {
    renameat2(task, Fd::CWD, old, Fd::CWD, new, 0)
}

pub fn renameat(task: &mut Task, old_folder: Fd, old: Text, new_folder: Fd, new: Text) -> Result<()> {
    renameat2(task, old_folder, old, new_folder, new, 0)
}

pub fn renameat2(task: &mut Task, old_folder: Fd, old: Text, new_folder: Fd, new: Text, flags: u32) -> Result<()> {
    if !matches!(flags, 0 | RENAME_NOREPLACE | RENAME_EXCHANGE) {
        return Err(Errno::EINVAL);
    }
    entries::rename(task, PathAt::read(old_folder, old, 0)?, PathAt::read(new_folder, new, 0)?, flags)
}
