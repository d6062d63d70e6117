//! The Rust side of `routines.S`: access to a program's memory, and changes of stack.

use crate::{Errno, Result, fiber::Suspended};
use core::{arch::global_asm, sync::atomic::AtomicUsize};

global_asm!(include_str!("routines.S"));

unsafe extern "C" {
    fn holm_copy(to: *mut u8, from: *const u8, len: usize) -> isize;
    fn holm_store_pair(to: *mut u8, pair: u16) -> isize;
    fn holm_zero(memory: *mut u8, len: usize) -> isize;
    fn holm_exchange(word: *mut u32, expected: u32, new: u32) -> isize;
    fn holm_fault();
    fn holm_switch(leave: &AtomicUsize, take: &AtomicUsize);
    fn holm_resume(stack: usize) -> !;
    fn holm_suspend(argument: usize, top: usize, then: extern "C" fn(usize, usize) -> usize);
}

#[inline]
fn check(result: isize) -> Result<u32> {
    if result < 0 { Err(Errno::EFAULT) } else { Ok(result as u32) }
}

/// # Safety
/// Each range is a program's, or is valid for the access.
#[inline]
pub(crate) unsafe fn copy_user(to: *mut u8, from: *const u8, len: usize) -> Result<()> {
    // SAFETY: the caller's promise.
    check(unsafe { holm_copy(to, from, len) }).map(drop)
}

/// # Safety
/// The range is a program's, or is valid for writes.
pub(crate) unsafe fn zero_user(memory: *mut u8, len: usize) -> Result<()> {
    // SAFETY: the caller's promise.
    check(unsafe { holm_zero(memory, len) }).map(drop)
}

/// # Safety
/// The bytes are a program's.
pub(crate) unsafe fn store_user_pair(to: *mut u8, pair: [u8; 2]) -> Result<()> {
    // SAFETY: the caller's promise.
    check(unsafe { holm_store_pair(to, u16::from_ne_bytes(pair)) }).map(drop)
}

/// # Safety
/// The word is a program's.
pub(crate) unsafe fn exchange_user(word: *mut u32, expected: u32, new: u32) -> Result<u32> {
    // SAFETY: the caller's promise.
    check(unsafe { holm_exchange(word, expected, new) })
}

/// Where kernel code that faulted at `ip` continues, if it was touching a program's memory.
pub fn fault_detour(ip: usize) -> Option<usize> {
    let detour = holm_fault as *const () as usize;
    (holm_copy as *const () as usize..detour).contains(&ip).then_some(detour)
}

/// Builds a suspended stack that starts in `begin`.
///
/// # Safety
/// `top` is the aligned end of an unused stack.
pub(crate) unsafe fn first_stack(top: usize, begin: extern "C" fn() -> !) -> usize {
    // Six saved registers, the address to return to, and a null return address for `begin` itself.
    let words = [0, 0, 0, 0, 0, 0, begin as usize, 0];
    let stack = top - size_of_val(&words);
    // SAFETY: the caller's promise.
    unsafe { (stack as *mut [usize; 8]).write(words) };
    stack
}

/// # Safety
/// `take` holds a suspended stack or will, and this stack stays valid while `leave` holds it.
#[inline]
pub(crate) unsafe fn switch(leave: &AtomicUsize, take: &AtomicUsize) {
    // SAFETY: the caller's promise.
    unsafe { holm_switch(leave, take) }
}

/// # Safety
/// Nothing on the caller's stack is needed again, and the current core is the one that the fiber expects.
pub unsafe fn resume(fiber: Suspended) -> ! {
    // SAFETY: the caller's promise.
    unsafe { holm_resume(fiber.0) }
}

/// Suspends the caller, and calls `then(argument, its stack pointer)` on the stack that ends at `top`. That returns
/// the suspended stack to resume next.
///
/// # Safety
/// `top` is the aligned end of an unused stack, and `then` sees that each suspended stack is resumed once.
pub unsafe fn suspend(argument: usize, top: usize, then: extern "C" fn(usize, usize) -> usize) {
    // SAFETY: the caller's promise.
    unsafe { holm_suspend(argument, top, then) }
}
