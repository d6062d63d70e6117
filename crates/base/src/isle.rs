//! What an isle gives the kernel, and what it reports upward.

use crate::{
    Result,
    cpu::{Cpu, HostCpu},
    fiber::Suspended,
    space::SpaceId,
    time::Instant,
    user::Addr,
};
use core::{sync::atomic::AtomicU32, time::Duration};
use holm_abi::{
    calls::HostCall,
    control::{Event, Fact, Request},
};

/// What an enclave stands on. System calls, faults and kicks come up through
/// [`UserContext::run`](crate::arch::UserContext::run).
///
/// # Safety
/// Kernel memory is the same in every space, all of it lies above the limit given to [`install`], and GS names the
/// running [`Cpu`].
pub unsafe trait Isle: Sync {
    /// Brings a core to life in the caller's space, bound to `home` or floating, running `fiber`.
    fn start(&self, cpu: &'static Cpu, home: Option<HostCpu>, fiber: Suspended);
    /// Makes a core leave the program soon.
    fn kick(&self, cpu: &Cpu);
    /// Kicks this core at `deadline` or before. A change of space may cancel that.
    fn set_timer(&self, deadline: Instant);
    /// Stops this core while `word` holds `value`, until `deadline`. It may return early.
    fn sleep(&self, word: &AtomicU32, value: u32, deadline: Instant);
    fn wake(&self, word: &AtomicU32);
    /// Lets whatever else wants this CPU have it for a moment.
    fn relax(&self);
    /// Holds this core to one CPU, or lets it float over the enclave's.
    fn bind(&self, cpu: Option<HostCpu>);

    /// Makes a copy-on-write copy of the current space.
    fn fork_space(&self) -> Result<SpaceId>;
    /// Continues the caller in another space. The program's registers do not come along.
    ///
    /// # Safety
    /// The space has not been destroyed.
    unsafe fn enter_space(&self, space: SpaceId);
    /// # Safety
    /// No core is in the space, and none will enter it.
    unsafe fn destroy_space(&self, space: SpaceId);

    fn clock(&self, clock: u32) -> Duration;
    /// The pages of the vDSO's ELF file, which every space holds.
    fn vdso(&self) -> Option<core::ops::Range<Addr>>;

    /// # Safety
    /// The arguments are sound for the Linux call of that name.
    unsafe fn host_call(&self, call: HostCall, args: [usize; 6]) -> isize;
    /// Asks for one [`Upcalls::ready`] when a host descriptor has any of these poll events. No events cancels it.
    fn watch(&self, fd: i32, events: u32);
    /// Sends the supervisor a request that has no reply.
    fn tell(&self, request: &Request);
    fn fact(&self, path: &[u8]) -> Fact;
}

/// The kernel's entries for what happens outside. They run on no core, so they may wake threads but never wait.
pub struct Upcalls {
    pub event: fn(Event),
    /// A watched descriptor is ready.
    pub ready: fn(i32),
}

static ISLE: spin::Once<&'static dyn Isle> = spin::Once::new();

/// # Safety
/// Nothing that the kernel or the isle uses lies below `user_top`, in any space, now or later.
pub unsafe fn install(isle: &'static dyn Isle, user_top: Addr) {
    ISLE.call_once(|| isle);
    crate::user::set_top(user_top);
}

#[inline]
pub fn isle() -> &'static dyn Isle {
    installed().expect("no isle is installed")
}

/// Unit tests run on no isle.
#[inline]
pub(crate) fn installed() -> Option<&'static dyn Isle> {
    ISLE.get().copied()
}
