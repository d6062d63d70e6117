//! Signals as data: the supervisor and the keeper block them all and read them from a descriptor.

use crate::error::{Doing, Result};
use crate::sys::check;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::{ffi::c_int, mem, ptr};

pub const LAST: c_int = 64;
pub const STOPPING: [c_int; 4] = [libc::SIGSTOP, libc::SIGTSTP, libc::SIGTTIN, libc::SIGTTOU];

/// The size of the kernel's signal set. The C library's wrappers would leave out the two signals that it reserves.
const SET_SIZE: usize = size_of::<u64>();

pub const fn bit(signal: c_int) -> u64 {
    1 << (signal - 1)
}

fn change_mask(how: c_int, set: u64) -> u64 {
    let mut before = 0u64;
    // SAFETY: both pointers are to live sets of the stated size.
    unsafe { libc::syscall(libc::SYS_rt_sigprocmask, how, &set, &mut before, SET_SIZE) };
    before
}

pub fn blocked() -> u64 {
    change_mask(libc::SIG_BLOCK, 0)
}

pub fn ignored() -> u64 {
    let is_ignored = |&signal: &c_int| {
        let mut action = [0usize; 4];
        // SAFETY: the kernel's `sigaction` is four words, of which the handler is the first.
        unsafe { libc::syscall(libc::SYS_rt_sigaction, signal, 0usize, &mut action, SET_SIZE) };
        action[0] == libc::SIG_IGN
    };
    (1..=LAST).filter(is_ignored).map(bit).sum()
}

pub fn restore_default(signal: c_int) {
    // SAFETY: a `sigaction` of four zero words asks for the default action.
    unsafe { libc::syscall(libc::SYS_rt_sigaction, signal, &[0usize; 4], 0usize, SET_SIZE) };
}

/// Lets a blocked signal act, if it is pending.
fn let_through(signal: c_int) {
    let before = change_mask(libc::SIG_UNBLOCK, bit(signal));
    change_mask(libc::SIG_SETMASK, before);
}

/// Takes the signal's default action.
pub fn suffer(signal: c_int) {
    restore_default(signal);
    // SAFETY: neither call touches memory.
    unsafe { libc::kill(libc::getpid(), signal) };
    let_through(signal);
}

/// Stops until continued, unless `is_needed`. A stop discards an earlier `SIGCONT`, so that is asked only once the stop
/// is pending. `SIGSTOP` cannot be held pending by a mask, so a child sends it while this process waits in `vfork`.
pub fn stop_unless(signal: c_int, is_needed: impl Fn() -> bool) {
    let this = rustix::process::getpid().as_raw_nonzero().get();
    restore_default(signal);
    let child = crate::sys::vfork(libc::CLONE_FILES, || {
        let mut about_input = [0; 32];
        (about_input[0], about_input[2]) = (libc::SIGCONT, libc::SI_SIGIO);
        // SAFETY: the second call reads a whole `siginfo`, and the first touches no memory.
        unsafe {
            libc::kill(this, signal);
            if is_needed() {
                libc::syscall(libc::SYS_rt_sigqueueinfo, this, libc::SIGCONT, &about_input);
            }
        }
    });
    let_through(signal);
    _ = child.map(crate::sys::reap);
}

/// Whether a `SIGCONT` with this code comes from [`stop_unless`] or [`continue_on_input`].
pub fn is_about_input(code: c_int) -> bool {
    code == libc::SI_SIGIO || (1..libc::SI_KERNEL).contains(&code)
}

/// Has input on the socket send this process a `SIGCONT`, whose code is then one of `POLL_*`.
pub fn continue_on_input(socket: impl AsFd, on: bool) {
    let fd = socket.as_fd().as_raw_fd();
    // SAFETY: none of the calls touches memory.
    unsafe {
        libc::fcntl(fd, libc::F_SETOWN, libc::getpid());
        libc::fcntl(fd, linux_raw_sys::general::F_SETSIG as c_int, libc::SIGCONT);
        libc::fcntl(fd, libc::F_SETFL, if on { libc::O_ASYNC } else { 0 });
    }
}

pub fn is_pending(signal: c_int) -> bool {
    let mut set = 0u64;
    // SAFETY: the pointer is to a live set of the stated size.
    unsafe { libc::syscall(libc::SYS_rt_sigpending, &mut set, SET_SIZE) };
    set & bit(signal) != 0
}

/// Removes one pending instance of a blocked signal, and tells whether there was one.
pub fn take_pending(signal: c_int) -> bool {
    let now = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the set and the time are live, and no information is asked for.
    unsafe { libc::syscall(libc::SYS_rt_sigtimedwait, &bit(signal), ptr::null::<u8>(), &now, SET_SIZE) > 0 }
}

pub struct Signals(OwnedFd);

impl Signals {
    /// Blocks every signal and reads them all.
    pub fn take_over() -> Result<Self> {
        change_mask(libc::SIG_SETMASK, !0);
        Self::watch(!0)
    }

    /// Reads the signals in this set, which must be blocked.
    pub fn watch(set: u64) -> Result<Self> {
        let flags = libc::SFD_CLOEXEC | libc::SFD_NONBLOCK;
        // SAFETY: the pointer is to a live set of the stated size.
        let fd =
            check(unsafe { libc::syscall(libc::SYS_signalfd4, -1, &set, SET_SIZE, flags) }).doing("watch signals")?;
        // SAFETY: the descriptor is new.
        Ok(Self(unsafe { OwnedFd::from_raw_fd(fd as i32) }))
    }

    pub fn next(&self) -> Option<libc::signalfd_siginfo> {
        let mut bytes = [0u8; size_of::<libc::signalfd_siginfo>()];
        rustix::io::read(&self.0, &mut bytes).ok()?;
        // SAFETY: the structure holds only integers.
        Some(unsafe { mem::transmute::<[u8; 128], libc::signalfd_siginfo>(bytes) })
    }
}

impl AsFd for Signals {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
