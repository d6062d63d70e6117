//! Linux's behaviour, written once for every isle. `docs/architecture.md` gives a reading order.

#![cfg_attr(not(test), no_std)]
#![forbid(unsafe_code)]

extern crate alloc;

#[path = "arch/x86_64/mod.rs"]
mod arch;
mod fs;
mod futex;
mod hints;
mod memory;
mod process;
mod sched;
mod signal;
mod syscalls;
mod task;
mod time;
mod trace;

use alloc::sync::Arc;
use holm_abi::boot::{Boot, Machine};
use holm_base::{fiber::Fiber, isle::Upcalls, sync::Once};

pub const MAX_CORES: usize = 1024;
/// Cores beyond the enclave's CPUs, which run no program. Threads wait on them for slow host calls.
pub const SPARE_CORES: usize = 4;

pub static UPCALLS: Upcalls = Upcalls { event: signal::from_outside, ready: fs::host_ready };

static BOOT: Once<Boot> = Once::new();

fn boot_record() -> &'static Boot {
    BOOT.get().expect("the kernel has booted")
}

fn machine() -> &'static Machine {
    &boot_record().machine
}

/// Prepares the kernel on its first core, and returns the fiber that this core is to run. Upcalls may come from now on.
pub fn boot(record: Boot) -> Arc<Fiber> {
    let record = BOOT.call_once(|| record);
    sched::init(&record.machine);
    sched::run_first(process::first::create(record))
}
