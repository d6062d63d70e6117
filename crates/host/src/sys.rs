//! Host calls that `rustix` lacks, and small uses of `/proc`.

use rustix::fs::{Mode, OFlags};
use rustix::io::{Errno, Result};
use rustix::process::{Pid, WaitOptions, WaitStatus};
use rustix::thread::{CapabilitySet, CapabilitySets};
use std::ffi::{OsString, c_int, c_void};
use std::os::fd::{AsFd, AsRawFd, OwnedFd, RawFd};
use std::os::unix::ffi::OsStringExt;
use std::{fs, io, mem::MaybeUninit, path::PathBuf};

/// Turns a C library's -1 into its error.
pub fn check<T: Into<i64>>(result: T) -> Result<i64> {
    match result.into() {
        -1 => Err(Errno::from_io_error(&io::Error::last_os_error()).unwrap_or(Errno::IO)),
        value => Ok(value),
    }
}

/// Runs `child` in a copy of this process, in the new namespaces that `flags` asks for. Its end sends no signal, so
/// it can be awaited whatever the caller has done with `SIGCHLD`.
pub fn fork(flags: c_int, child: impl FnOnce()) -> Result<Pid> {
    // SAFETY: without CLONE_VM this is a fork, and the supervisor has one thread, so no lock is held in the copy.
    let pid = check(unsafe { libc::syscall(libc::SYS_clone, flags, 0, 0, 0, 0) })?;
    Pid::from_raw(pid as i32).ok_or(Errno::CHILD).or_else(|_| {
        child();
        // SAFETY: ends the copy without running the parent's destructors.
        unsafe { libc::_exit(0) }
    })
}

/// Runs `child` in a new process that borrows this one's memory, and resumes when it has executed a file or returned.
pub fn vfork<F: FnMut()>(flags: c_int, mut child: F) -> Result<Pid> {
    extern "C" fn enter<F: FnMut()>(child: *mut c_void) -> c_int {
        // SAFETY: this is the closure below, whose owner is suspended.
        unsafe { (*child.cast::<F>())() };
        0
    }
    let mut stack = Box::<[u128]>::new_uninit_slice(4096);
    let top: *mut MaybeUninit<u128> = stack.as_mut_ptr_range().end;
    let flags = flags | libc::CLONE_VM | libc::CLONE_VFORK;
    // SAFETY: CLONE_VFORK suspends the only thread until the child has left both the stack and the closure.
    let pid = check(unsafe { libc::clone(enter::<F>, top.cast(), flags, (&raw mut child).cast()) })?;
    Pid::from_raw(pid as i32).ok_or(Errno::CHILD)
}

/// Waits for a child from [`fork`] or [`vfork`] to end.
pub fn reap(child: Pid) -> Option<WaitStatus> {
    let any_kind = WaitOptions::from_bits_retain(libc::__WALL as u32);
    let (_, status) = rustix::io::retry_on_intr(|| rustix::process::waitpid(Some(child), any_kind)).ok()??;
    Some(status)
}

/// Closes every descriptor but these.
///
/// # Safety
/// Nothing may use or drop the others afterwards.
pub unsafe fn close_all_but(kept: &[RawFd]) {
    let mut kept = kept.to_vec();
    kept.sort_unstable();
    let mut first = 0;
    for end in kept.into_iter().map(|fd| fd as u32).chain([u32::MAX]) {
        if first < end {
            // SAFETY: the caller's promise.
            unsafe { libc::syscall(libc::SYS_close_range, first, end - 1, 0) };
        }
        first = end.saturating_add(1);
    }
}

pub fn drop_capabilities() -> Result<()> {
    let none = CapabilitySet::empty();
    rustix::thread::set_capabilities(None, CapabilitySets { effective: none, permitted: none, inheritable: none })
}

/// A handle that names a file and gives no access to it.
pub fn open_path(path: impl rustix::path::Arg) -> Result<OwnedFd> {
    rustix::fs::open(path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty())
}

/// A path that leads to the descriptor's own file, even if that is a link or has been deleted.
pub fn fd_path(fd: impl AsFd) -> String {
    format!("/proc/self/fd/{}", fd.as_fd().as_raw_fd())
}

/// Where the descriptor's file is now.
pub fn path_of(fd: impl AsFd) -> Result<PathBuf> {
    Ok(OsString::from_vec(rustix::fs::readlink(fd_path(fd), Vec::new())?.into_bytes()).into())
}

/// The number after `label` in a file of lines such as `PPid: 7`.
pub fn field(text: &str, label: &str) -> Option<u64> {
    text.lines().find_map(|line| line.strip_prefix(label)?.split_whitespace().next()?.parse().ok())
}

/// The parent of the process that has this thread.
pub fn parent_of(thread: Pid) -> Option<Pid> {
    let status = fs::read(format!("/proc/{thread}/status")).ok()?;
    Pid::from_raw(field(&String::from_utf8_lossy(&status), "PPid:")? as i32)
}

/// The children of a process with one thread.
pub fn children_of(parent: Pid) -> Vec<Pid> {
    let pid = |text: &str| Pid::from_raw(text.parse().ok()?);
    if let Ok(list) = fs::read_to_string(format!("/proc/{parent}/task/{parent}/children")) {
        return list.split_whitespace().filter_map(pid).collect();
    }
    let everyone =
        fs::read_dir("/proc").into_iter().flatten().filter_map(|entry| pid(entry.ok()?.file_name().to_str()?));
    everyone.filter(|&process| parent_of(process) == Some(parent)).collect()
}
