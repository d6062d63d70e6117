//! The host's futexes, on kernel memory and so shared between spaces.

use crate::call;
use core::sync::atomic::AtomicU32;
use holm_abi::calls::HostCall;
use holm_base::time::Instant;
use linux_raw_sys::general as linux;

pub fn wait(word: &AtomicU32, value: u32, deadline: Instant) {
    let until = crate::clock::timespec(deadline);
    let until = if deadline == Instant::NEVER { 0 } else { &raw const until as usize };
    let args = [word.as_ptr() as usize, linux::FUTEX_WAIT_BITSET as usize, value as usize, until, 0, !0];
    // SAFETY: the call reads the word and the deadline.
    unsafe { call(HostCall::Futex, args) };
}

/// The word may have been freed already.
pub fn wake(word: *const AtomicU32) {
    // SAFETY: the address serves only as a key.
    unsafe { call(HostCall::Futex, [word as usize, linux::FUTEX_WAKE as usize, 1]) };
}
