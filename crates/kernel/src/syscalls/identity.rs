//! Who a process is. It keeps the ids of the user who started the enclave, and has no capabilities, even as root.

use super::require;
use crate::{
    process::{self, Pid, Process},
    task::Task,
};
use alloc::sync::Arc;
use holm_base::{Errno, Result, user::UserPtr};
use linux_raw_sys::general::{_LINUX_CAPABILITY_VERSION_1, _LINUX_CAPABILITY_VERSION_2, _LINUX_CAPABILITY_VERSION_3};

/// The process that has this id or a thread with it, or the caller's for 0.
pub(super) fn find_process(task: &Task, id: Pid) -> Result<Arc<Process>> {
    let by_thread = || Some(process::find_thread(id)?.process().clone());
    if id == Pid(0) { Ok(task.process.clone()) } else { process::find(id).or_else(by_thread).ok_or(Errno::ESRCH) }
}

/// For the calls that take a privilege.
pub fn refuse(_: &mut Task) -> Result<()> {
    Err(Errno::EPERM)
}

pub fn getpid(task: &mut Task) -> Result<Pid> {
    Ok(task.process.id())
}

pub fn gettid(task: &mut Task) -> Result<Pid> {
    Ok(task.thread.id())
}

pub fn getppid(task: &mut Task) -> Result<Pid> {
    Ok(task.process.parent_id())
}

pub fn getpgid(task: &mut Task, id: Pid) -> Result<Pid> {
    Ok(find_process(task, id)?.group())
}

pub fn getpgrp(task: &mut Task) -> Result<Pid> {
    Ok(task.process.group())
}

pub fn setpgid(task: &mut Task, id: Pid, group: i32) -> Result<()> {
    require(group >= 0)?;
    let id = if id == Pid(0) { task.process.id() } else { id };
    process::set_group(&task.process, id, if group == 0 { id } else { Pid(group as u32) })
}

pub fn getsid(task: &mut Task, id: Pid) -> Result<Pid> {
    Ok(find_process(task, id)?.session())
}

pub fn setsid(task: &mut Task) -> Result<Pid> {
    process::new_session(&task.process)
}

pub fn getuid(task: &mut Task) -> Result<u32> {
    Ok(task.process.credentials().uid)
}

pub fn getgid(task: &mut Task) -> Result<u32> {
    Ok(task.process.credentials().gid)
}

pub fn getresuid(task: &mut Task, real: UserPtr<u32>, effective: UserPtr<u32>, saved: UserPtr<u32>) -> Result<()> {
    [real, effective, saved].iter().try_for_each(|to| to.write(&task.process.credentials().uid))
}

pub fn getresgid(task: &mut Task, real: UserPtr<u32>, effective: UserPtr<u32>, saved: UserPtr<u32>) -> Result<()> {
    [real, effective, saved].iter().try_for_each(|to| to.write(&task.process.credentials().gid))
}

pub fn getgroups(task: &mut Task, room: i32, to: UserPtr<u32>) -> Result<usize> {
    let groups = task.process.credentials().groups;
    if room != 0 {
        require(usize::try_from(room).is_ok_and(|room| room >= groups.len()))?;
        to.write_slice(groups)?;
    }
    Ok(groups.len())
}

/// Allows a change only to the id that the process has. -1 asks for no change.
fn keep(own: u32, asked: &[u32]) -> Result<()> {
    if asked.iter().all(|&id| id == own || id == u32::MAX) { Ok(()) } else { Err(Errno::EPERM) }
}

pub fn setuid(task: &mut Task, id: u32) -> Result<()> {
    require(id != u32::MAX).and(keep(getuid(task)?, &[id]))
}

pub fn setgid(task: &mut Task, id: u32) -> Result<()> {
    require(id != u32::MAX).and(keep(getgid(task)?, &[id]))
}

pub fn setreuid(task: &mut Task, real: u32, effective: u32) -> Result<()> {
    keep(getuid(task)?, &[real, effective])
}

pub fn setregid(task: &mut Task, real: u32, effective: u32) -> Result<()> {
    keep(getgid(task)?, &[real, effective])
}

pub fn setresuid(task: &mut Task, real: u32, effective: u32, saved: u32) -> Result<()> {
    keep(getuid(task)?, &[real, effective, saved])
}

pub fn setresgid(task: &mut Task, real: u32, effective: u32, saved: u32) -> Result<()> {
    keep(getgid(task)?, &[real, effective, saved])
}

/// How many words of sets go with a header. An unknown version is replaced by the current one.
fn capability_words(task: &Task, header: UserPtr<u32>) -> Result<usize> {
    let words = match header.read()? {
        _LINUX_CAPABILITY_VERSION_1 => 3,
        _LINUX_CAPABILITY_VERSION_2 | _LINUX_CAPABILITY_VERSION_3 => 6,
        _ => return header.write(&_LINUX_CAPABILITY_VERSION_3).and(Err(Errno::EINVAL)),
    };
    find_process(task, Pid(header.at(1).read()?)).and(Ok(words))
}

pub fn capget(task: &mut Task, header: UserPtr<u32>, sets: UserPtr<u32>) -> Result<()> {
    match capability_words(task, header) {
        Ok(_) | Err(Errno::EINVAL) if sets.is_null() => Ok(()),
        words => sets.write_slice(&[0; 6][..words?]),
    }
}

pub fn capset(task: &mut Task, header: UserPtr<u32>, sets: UserPtr<u32>) -> Result<()> {
    let wanted = sets.read_vec(capability_words(task, header)?)?;
    if wanted.iter().all(|&set| set == 0) { Ok(()) } else { Err(Errno::EPERM) }
}
