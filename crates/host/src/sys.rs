//! Host calls that `rustix` lacks, and small uses of `/proc`.

use rustix::fs::{Mode, OFlags};
use rustix::io::{Errno, Result};
use rustix::process::{Pid, WaitOptions, WaitStatus};
use rustix::thread::{CapabilitySet, CapabilitySets};
use std::ffi::{OsString, c_int, c_void};
use std::os::fd::{AsFd, AsRawFd, OwnedFd, RawFd};
use std::os::unix::ffi::OsStringExt;
use std::{io, mem::MaybeUninit, path::PathBuf, ptr};

/// Turns a C library's -1 into its error.
pub fn check<T: Into<i64>>(result: T) -> Result<i64> {
    match result.into() {
        -1 => Err(Errno::from_io_error(&io::Error::last_os_error()).unwrap_or(Errno::IO)),
        value => Ok(value),
    }
}

/// Ends a child without running the parent's destructors.
pub fn exit() -> ! {
    // SAFETY: the process ends.
    unsafe { libc::_exit(0) }
}

/// Runs `child` in a copy of this process. Its end sends no signal, so it can be awaited whatever the caller has done
/// with `SIGCHLD`.
pub fn fork(child: impl FnOnce()) -> Result<Pid> {
    // SAFETY: with no flags this is a fork, and the supervisor has one thread, so no lock is held in the copy.
    let pid = check(unsafe { libc::syscall(libc::SYS_clone, 0, 0, 0, 0, 0) })?;
    Ok(Pid::from_raw(pid as i32).unwrap_or_else(|| {
        child();
        exit()
    }))
}

/// A child's stack. Only what is touched costs memory.
pub struct Stack(Box<[MaybeUninit<u128>]>);

impl Stack {
    pub fn new() -> Self {
        Self(Box::new_uninit_slice(96 * 1024 / size_of::<u128>()))
    }
}

/// Runs `child` in a new process with this one's memory, in the new namespaces that `flags` asks for.
///
/// # Safety
/// The stack outlives the child. While the child uses the closure's captures or the allocator, the caller does not.
pub unsafe fn share_memory<F: FnMut()>(flags: c_int, stack: &mut Stack, child: &mut F) -> Result<Pid> {
    extern "C" fn enter<F: FnMut()>(child: *mut c_void) -> c_int {
        // SAFETY: this is the closure below, which its owner leaves alone.
        unsafe { (*child.cast::<F>())() };
        0
    }
    let top = stack.0.as_mut_ptr_range().end;
    // SAFETY: the caller's promise.
    let pid =
        check(unsafe { libc::clone(enter::<F>, top.cast(), flags | libc::CLONE_VM, ptr::from_mut(child).cast()) })?;
    Pid::from_raw(pid as i32).ok_or(Errno::CHILD)
}

/// Like [`share_memory`], but waits until the child has executed a file or returned.
pub fn vfork(flags: c_int, mut child: impl FnMut()) -> Result<Pid> {
    // SAFETY: CLONE_VFORK suspends the caller for as long as the child uses this memory.
    unsafe { share_memory(flags | libc::CLONE_VFORK, &mut Stack::new(), &mut child) }
}

/// Waits for a child to end.
pub fn reap(child: Pid) -> Option<WaitStatus> {
    let any_kind = WaitOptions::from_bits_retain(libc::__WALL as u32);
    let (_, status) = rustix::io::retry_on_intr(|| rustix::process::waitpid(Some(child), any_kind)).ok()??;
    Some(status)
}

/// Closes every descriptor but these.
///
/// # Safety
/// Nothing may use or drop the others afterwards.
pub unsafe fn close_all_but<const N: usize>(mut kept: [RawFd; N]) {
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
