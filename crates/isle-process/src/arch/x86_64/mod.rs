//! x86-64: raw system calls, and the host's signal frame.

use core::arch::{asm, naked_asm};
use holm_base::arch::Registers;
use linux_raw_sys::general as linux;

/// What `si_arch` says of a 64-bit `syscall`.
pub const NATIVE_CALLS: u32 = 0xc000_003e;
/// The bit of `AT_HWCAP2` that allows `wrfsbase` and `wrgsbase`.
pub const HAS_SEGMENT_BASES: usize = 1 << 1;
pub const VDSO_CLOCK: &[u8] = b"__vdso_clock_gettime";
const TRAP_FLAG: usize = 1 << 8;
const ALIGNMENT_FLAG: usize = 1 << 18;

/// # Safety
/// The call is sound with these arguments.
#[inline]
pub unsafe fn syscall<const N: usize>(number: u32, args: [usize; N]) -> isize {
    let arg = |index: usize| args.get(index).copied().unwrap_or(0);
    let result;
    // SAFETY: the caller's promise.
    unsafe {
        asm!(
            "syscall",
            inlateout("rax") number as isize => result,
            in("rdi") arg(0), in("rsi") arg(1), in("rdx") arg(2), in("r10") arg(3), in("r8") arg(4), in("r9") arg(5),
            lateout("rcx") _, lateout("r11") _,
            options(nostack, preserves_flags),
        );
    }
    result
}

/// Makes a host thread or process that runs `begin(argument)`, having stored its id in `id`.
///
/// # Safety
/// `stack` is the aligned end of a stack that is unused in the child.
#[unsafe(naked)]
pub unsafe extern "C" fn clone(
    flags: usize,
    stack: usize,
    id: *mut u32,
    begin: extern "C" fn(usize) -> !,
    argument: usize,
) -> isize {
    naked_asm!(
        "mov r9, rcx",
        "mov eax, {clone}",
        "syscall",
        "test eax, eax",
        "jz 2f",
        "ret",
        "2:",
        "mov rdi, r8",
        "call r9",
        clone = const linux::__NR_clone,
    )
}

#[unsafe(naked)]
pub unsafe extern "C" fn signal_return() {
    naked_asm!("mov eax, {}", "syscall", const linux::__NR_rt_sigreturn)
}

#[inline]
pub fn stack_pointer() -> usize {
    let pointer;
    // SAFETY: it only reads a register.
    unsafe { asm!("mov {}, rsp", out(reg) pointer, options(nomem, nostack, preserves_flags)) };
    pointer
}

/// The start of the host's `ucontext`.
#[repr(C)]
pub struct Interrupted {
    _head: [u64; 5],
    pub registers: Registers,
    _segments: u64,
    pub error: u64,
    pub vector: u64,
    _mask_and_address: [u64; 2],
    pub vectors: *const u8,
}

impl Interrupted {
    /// A handler inherits the program's alignment checking, which kernel code cannot run under.
    #[inline]
    pub fn settle_flags(&self) {
        if self.registers.rflags & ALIGNMENT_FLAG != 0 {
            // SAFETY: it only resets the flags.
            unsafe { asm!("push 0x202", "popfq") };
        }
    }

    pub fn stop_single_stepping(&mut self) {
        self.registers.rflags &= !TRAP_FLAG;
    }
}
