//! The process isle. Each address space is a host process, each core a host thread in whichever space it is in, and
//! the host's signals stand in for traps and interrupts.

#![no_std]

extern crate alloc;

#[path = "arch/x86_64/mod.rs"]
mod arch;
mod boot;
mod carrier;
mod clock;
mod futex;
mod space;
mod supervisor;
mod trap;
mod watcher;

pub use boot::boot;
pub use supervisor::fail;

use carrier::Carrier;
use core::{ops::Range, sync::atomic::AtomicU32, time::Duration};
use holm_abi::{
    calls::HostCall,
    control::{Fact, Request},
};
use holm_base::{
    Result,
    cpu::{Cpu, HostCpu},
    fiber::Suspended,
    isle::Isle,
    space::SpaceId,
    sync::Once,
    time::Instant,
    user::Addr,
};

struct ProcessIsle {
    /// The image's code: the only place from which a `syscall` instruction reaches the host.
    text: Range<usize>,
    boot_stack: Range<usize>,
    /// The carriers' own stacks, private to each space.
    slots: usize,
    /// The enclave's CPUs, as a mask for the host.
    cpus: carrier::CpuMask,
    forwarded: u64,
    clock: clock::Clock,
    watcher: watcher::Watcher,
}

static ISLE: Once<ProcessIsle> = Once::new();

fn isle() -> &'static ProcessIsle {
    ISLE.get().expect("the isle has booted")
}

/// Makes a host call, here or through the supervisor.
///
/// # Safety
/// The call is sound with these arguments.
#[inline(always)]
unsafe fn call<const N: usize>(call: HostCall, args: [usize; N]) -> isize {
    // SAFETY: the caller's promise.
    unsafe {
        let can_forward = call.can_be_forwarded();
        if !(can_forward && supervisor::serves(call, &args)) {
            let result = arch::syscall(call.number(), args);
            // The filter refuses some uses of a call that it otherwise allows.
            if result != holm_base::Errno::ENOSYS.raw() || !can_forward {
                return result;
            }
        }
        supervisor::forward(call, &args)
    }
}

// SAFETY: `boot` shares the kernel's memory before any fork and finds the lowest address in use, and a carrier sets GS
// before it runs a core.
unsafe impl Isle for ProcessIsle {
    fn start(&self, cpu: &'static Cpu, home: Option<HostCpu>, fiber: Suspended) {
        Carrier::current().space().acquire(cpu, home).give(cpu, fiber);
    }

    fn kick(&self, cpu: &Cpu) {
        carrier::kick(cpu);
    }

    fn set_timer(&self, deadline: Instant) {
        Carrier::current().set_timer(deadline);
    }

    fn sleep(&self, word: &AtomicU32, value: u32, deadline: Instant) {
        futex::wait(word, value, deadline);
    }

    fn wake(&self, word: &AtomicU32) {
        futex::wake(word);
    }

    fn relax(&self) {
        // SAFETY: no memory is involved.
        unsafe { call(HostCall::Yield, []) };
    }

    fn bind(&self, cpu: Option<HostCpu>) {
        Carrier::current().bind(cpu);
    }

    fn fork_space(&self) -> Result<SpaceId> {
        space::fork()
    }

    unsafe fn enter_space(&self, space: SpaceId) {
        let carrier = Carrier::current();
        // SAFETY: the caller's promise.
        carrier.hand_over(unsafe { space::find(space) }.acquire(Cpu::current(), carrier.home()));
    }

    unsafe fn destroy_space(&self, space: SpaceId) {
        // SAFETY: the caller's promise.
        unsafe { space::destroy(space) }
    }

    fn clock(&self, clock: u32) -> Duration {
        self.clock.read(clock)
    }

    fn vdso(&self) -> Option<core::ops::Range<Addr>> {
        self.clock.vdso()
    }

    unsafe fn host_call(&self, which: HostCall, args: [usize; 6]) -> isize {
        // SAFETY: the caller's promise.
        unsafe { call(which, args) }
    }

    fn watch(&self, fd: i32, events: u32) {
        self.watcher.watch(fd, events);
    }

    fn tell(&self, request: &Request) {
        supervisor::tell(request);
    }

    fn fact(&self, path: &[u8]) -> Fact {
        supervisor::fact(path)
    }
}
