//! x86-64: registers, the gate between a program and the kernel, and the routines written in assembly.

mod context;
mod gate;
pub mod patch;
mod routines;
mod vectors;

pub(crate) use context::Frame;
pub use context::{Fault, Registers, Trap, UserContext, UserState};
pub(crate) use gate::{Gate, current_cpu};
pub use gate::{enter_from_trap, kick_detour, set_current_cpu};
pub(crate) use routines::{copy_user, exchange_user, first_stack, store_user_pair, switch, zero_user};
pub use routines::{fault_detour, resume, suspend};
pub use vectors::{VectorImage, probe, vector_features, vector_size};

pub const PAGE: usize = 4096;
pub const HUGE_PAGE: usize = 2 << 20;

/// `AT_HWCAP` and `AT_HWCAP2`. The second says that `wrfsbase` works.
pub fn hardware_capabilities() -> (u64, u64) {
    (vectors::basic_features().into(), 1 << 1)
}

/// The NUMA node of the caller's CPU, which stands above the CPU's number in `TSC_AUX`.
pub fn current_node() -> u32 {
    let mut place = 0;
    // SAFETY: it only reads registers, and every processor with XSAVE and FSGSBASE has it.
    unsafe { core::arch::x86_64::__rdtscp(&mut place) };
    place >> 12
}
