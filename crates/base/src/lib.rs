//! The unsafe floor under the kernel, and the contract that lets the kernel forbid `unsafe`:
//!
//! - A program's memory is copied, with fault recovery, and never referenced ([`user`], [`io`]).
//! - A user pointer cannot leave its thread, so it is used only in that thread's address space.
//! - Mapping calls refuse the kernel's addresses ([`host::memory`]).
//! - A kick that lands in the kernel only sets a flag ([`cpu`]), so kernel code is never re-entered.
//! - The kernel's statics, heap and stacks are one memory, at the same address in every [`space`].

#![cfg_attr(not(test), no_std)]

extern crate alloc;

#[path = "arch/x86_64/mod.rs"]
pub mod arch;
pub mod cpu;
pub mod errno;
pub mod fiber;
pub mod heap;
pub mod host;
pub mod io;
pub mod isle;
pub mod space;
pub mod sync;
pub mod time;
pub mod user;

pub use errno::{Errno, Result};
