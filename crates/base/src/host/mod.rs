//! Safe forms of the host calls.

pub mod file;
pub mod memory;

use crate::{Errno, Result, io::Sink, isle::isle, user::zeroed};
use alloc::vec::Vec;
use holm_abi::{
    calls::HostCall,
    control::{Hint, Outcome, Request},
};
use linux_raw_sys::general as linux;

/// # Safety
/// The arguments are sound for the Linux call of that name.
#[inline]
pub(crate) unsafe fn call<const N: usize>(call: HostCall, args: [usize; N]) -> Result<usize> {
    let mut all = [0; 6];
    all[..N].copy_from_slice(&args);
    // SAFETY: the caller's promise.
    Errno::check(unsafe { isle().host_call(call, all) })
}

/// Reports the enclave's end. The host can start to clear up without waiting for the supervisor.
pub fn end(outcome: Outcome, hints: Vec<Hint>) -> ! {
    isle().tell(&Request::Ended { outcome, hints });
    loop {
        // SAFETY: the core stops for good, and its stack stays as it is.
        let _ = unsafe { call(HostCall::Exit, [0]) };
    }
}

/// Fills `sink` with random bytes, unless it faults on the way, and tells how many.
pub fn random(sink: &mut Sink) -> Result<usize> {
    let mut done = 0;
    while sink.remaining() > 0 {
        let filled = sink.lend(1 << 20, |pieces| {
            // SAFETY: a piece is a start and a length, of memory that the sink may fill.
            unsafe { call(HostCall::Random, pieces.as_ptr().cast::<[usize; 2]>().read()) }
        });
        match filled {
            Ok(len) => done += len,
            Err(Errno::EINTR) => {}
            Err(_) if done > 0 => break,
            Err(error) => return Err(error),
        }
    }
    Ok(done)
}

/// What the host has counted for the current space.
pub fn usage() -> linux::rusage {
    let mut usage: linux::rusage = zeroed();
    // SAFETY: the call writes one `rusage`.
    let _ = unsafe { call(HostCall::Usage, [linux::RUSAGE_SELF as usize, &raw mut usage as usize]) };
    usage
}
