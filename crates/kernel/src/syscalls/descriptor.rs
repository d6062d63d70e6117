//! Making, copying, controlling and closing descriptors.

use super::{FromArg, IntoValue, only};
use crate::{
    fs::{self, Fd, File, How, PathAt, eventfd, locks, pipe},
    hints,
    task::Task,
};
use alloc::sync::Arc;
use holm_base::{
    Errno, Result,
    arch::PAGE,
    user::{Addr, UserPtr},
};
use linux_raw_sys::{general::*, ioctl};

impl FromArg for Fd {
    fn from_arg(raw: usize) -> Self {
        Self(raw as i32)
    }
}

impl IntoValue for Fd {
    fn into_value(self) -> usize {
        self.0 as usize
    }
}

fn open_by(task: &Task, folder: Fd, path: UserPtr<u8>, how: How) -> Result<Fd> {
    let path = PathAt::read(folder, path, 0)?;
    task.files.add_made(task, 0, how.flags & O_CLOEXEC != 0, || fs::open(task, path, how))
}

pub fn openat(task: &mut Task, folder: Fd, path: UserPtr<u8>, flags: u32, mode: u32) -> Result<Fd> {
    open_by(task, folder, path, How::lenient(flags, mode))
}

pub fn open(task: &mut Task, path: UserPtr<u8>, flags: u32, mode: u32) -> Result<Fd> {
    openat(task, Fd::CWD, path, flags, mode)
}

pub fn creat(task: &mut Task, path: UserPtr<u8>, mode: u32) -> Result<Fd> {
    open(task, path, O_CREAT | O_WRONLY | O_TRUNC, mode)
}

pub fn openat2(task: &mut Task, folder: Fd, path: UserPtr<u8>, how: UserPtr<open_how>, size: usize) -> Result<Fd> {
    let unknown = size.checked_sub(size_of::<open_how>()).ok_or(Errno::EINVAL)?;
    if size > PAGE || how.at(1).addr().ptr::<u8>().read_vec(unknown)?.iter().any(|&byte| byte != 0) {
        return Err(Errno::E2BIG);
    }
    open_by(task, folder, path, How::strict(&how.read()?)?)
}

pub fn close(task: &mut Task, fd: Fd) -> Result<()> {
    task.files.close(task, fd)
}

pub fn close_range(task: &mut Task, first: u32, last: u32, flags: u32) -> Result<()> {
    const UNSHARE: u32 = 2;
    const CLOSE_ON_EXEC: u32 = 4;
    only(flags, UNSHARE | CLOSE_ON_EXEC)?;
    if first > last {
        return Err(Errno::EINVAL);
    }
    if flags & UNSHARE != 0 {
        task.unshare_files();
    }
    for fd in task.files.numbers().into_iter().filter(|fd| (first..=last).contains(&(fd.0 as u32))) {
        let _ = if flags & CLOSE_ON_EXEC == 0 {
            task.files.close(task, fd)
        } else {
            task.files.set_close_on_exec(fd, true)
        };
    }
    Ok(())
}

pub fn dup(task: &mut Task, fd: Fd) -> Result<Fd> {
    task.files.add(task, task.files.get(fd)?, false)
}

pub fn dup2(task: &mut Task, old: Fd, new: Fd) -> Result<Fd> {
    if old == new { task.files.get(old).map(|_| new) } else { dup3(task, old, new, 0) }
}

pub fn dup3(task: &mut Task, old: Fd, new: Fd, flags: u32) -> Result<Fd> {
    if only(flags, O_CLOEXEC).is_err() || old == new {
        return Err(Errno::EINVAL);
    }
    task.files.replace(task, new, task.files.get(old)?, flags != 0).map(|()| new)
}

pub fn fcntl(task: &mut Task, fd: Fd, command: u32, argument: Addr) -> Result<usize> {
    let (file, value) = (task.files.get(fd)?, argument.0 as u32);
    let by_description = matches!(command, F_OFD_GETLK | F_OFD_SETLK | F_OFD_SETLKW);
    match command {
        F_DUPFD | F_DUPFD_CLOEXEC => {
            return task.files.add_from(task, value as usize, file, command == F_DUPFD_CLOEXEC).map(Fd::into_value);
        }
        F_GETFD => return task.files.closes_on_exec(fd).map(usize::from),
        F_SETFD => task.files.set_close_on_exec(fd, value & FD_CLOEXEC != 0)?,
        F_GETFL => return Ok(file.flags() as usize),
        F_DUPFD_QUERY => return Ok(Arc::ptr_eq(&file, &task.files.get(Fd(value as i32))?).into()),
        _ if file.is_path_only() => return Err(Errno::EBADF),
        F_SETFL => file.set_flags(value)?,
        F_GETLK | F_OFD_GETLK => {
            argument.ptr().write(&locks::test(task, &file, &argument.ptr().read()?, by_description)?)?
        }
        F_SETLK | F_OFD_SETLK => locks::set(task, &file, &argument.ptr().read()?, by_description, false)?,
        F_SETLKW | F_OFD_SETLKW => locks::set(task, &file, &argument.ptr().read()?, by_description, true)?,
        F_ADD_SEALS if !file.is_writable() => return Err(Errno::EPERM),
        F_ADD_SEALS | F_GET_SEALS | F_GETPIPE_SZ | F_SETPIPE_SZ => {
            return file.object().control(command, value).map(|value| value as usize);
        }
        // Nothing can set these, so they keep their first values.
        F_GETOWN | F_GETSIG => {}
        F_GETOWN_EX => argument.ptr().write(&[F_OWNER_TID, 0])?,
        F_GETLEASE => return Ok(F_UNLCK as usize),
        F_SETOWN | F_SETOWN_EX | F_SETSIG | F_SETLEASE | F_NOTIFY => {
            return Err(hints::unimplemented(format_args!("fcntl command {command}"), Errno::EINVAL));
        }
        _ => return Err(Errno::EINVAL),
    }
    Ok(0)
}

pub fn ioctl(task: &mut Task, fd: Fd, request: u32, argument: Addr) -> Result<usize> {
    let file = task.files.get_open(fd)?;
    match request {
        ioctl::FIOCLEX | ioctl::FIONCLEX => task.files.set_close_on_exec(fd, request == ioctl::FIOCLEX)?,
        ioctl::FIONBIO => {
            let wanted = if argument.ptr::<i32>().read()? == 0 { 0 } else { O_NONBLOCK };
            file.set_flags(file.flags() & !O_NONBLOCK | wanted)?;
        }
        ioctl::FIONREAD => argument.ptr().write(&(file.object().unread()? as i32))?,
        ioctl::FICLONE | ioctl::FICLONERANGE | ioctl::FS_IOC_FIEMAP => return Err(Errno::EOPNOTSUPP),
        _ => return file.object().ioctl(task, request, argument),
    }
    Ok(0)
}

pub fn flock(task: &mut Task, fd: Fd, operation: u32) -> Result<()> {
    locks::lock_whole(task, &*task.files.get_open(fd)?, operation)
}

fn add(task: &Task, file: Arc<File>, flags: u32) -> Result<Fd> {
    task.files.add(task, file, flags & O_CLOEXEC != 0)
}

pub fn pipe(task: &mut Task, ends: UserPtr<[i32; 2]>) -> Result<()> {
    pipe2(task, ends, 0)
}

pub fn pipe2(task: &mut Task, ends: UserPtr<[i32; 2]>, flags: u32) -> Result<()> {
    add_pair(task, pipe::create(task, only(flags, O_CLOEXEC | O_NONBLOCK)? & O_NONBLOCK), flags, ends)
}

/// Gives both files descriptors, or neither.
pub(super) fn add_pair(task: &Task, files: [Arc<File>; 2], flags: u32, ends: UserPtr<[i32; 2]>) -> Result<()> {
    let [reader, writer] = files;
    let undo = |fd| _ = task.files.close(task, fd);
    let reader = add(task, reader, flags)?;
    let given =
        add(task, writer, flags).and_then(|writer| ends.write(&[reader.0, writer.0]).inspect_err(|_| undo(writer)));
    given.inspect_err(|_| undo(reader))
}

pub fn eventfd(task: &mut Task, count: u32) -> Result<Fd> {
    eventfd2(task, count, 0)
}

pub fn eventfd2(task: &mut Task, count: u32, flags: u32) -> Result<Fd> {
    add(task, eventfd::create(count, only(flags, EFD_CLOEXEC | EFD_NONBLOCK | EFD_SEMAPHORE)?), flags)
}

pub fn memfd_create(task: &mut Task, name: UserPtr<u8>, flags: u32) -> Result<Fd> {
    const NAME_ROOM: usize = NAME_MAX as usize - "memfd:".len() + 1;
    only(flags, MFD_CLOEXEC | MFD_ALLOW_SEALING | if flags & MFD_EXEC == 0 { MFD_NOEXEC_SEAL } else { MFD_EXEC })?;
    let name =
        name.read_string(NAME_ROOM).map_err(|error| if error == Errno::EFAULT { error } else { Errno::EINVAL })?;
    task.files.add(task, fs::memory_file(task, &name, flags)?, flags & MFD_CLOEXEC != 0)
}
