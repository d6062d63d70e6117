//! The Rust side of `gate.S`.

use super::{
    context::{Fault, Frame, Registers, Trap},
    vectors,
};
use crate::cpu::Cpu;
use core::{
    arch::{asm, global_asm},
    cell::Cell,
    mem::offset_of,
    ptr::{self, NonNull},
};

/// The start of a [`Cpu`], where assembly finds it through GS.
#[repr(C)]
pub(crate) struct Gate {
    /// Stubs jump through this word, at offset 0.
    entry: unsafe extern "C" fn(),
    cpu: Cell<*const Cpu>,
    frame: Cell<*mut Frame>,
    /// The kernel's stack pointer while a program runs. It points at the address to continue from.
    stack: Cell<usize>,
}

unsafe extern "C" {
    fn holm_enter();
    fn holm_leave();
    fn holm_leave_end();
    fn holm_kicked();
    fn holm_return();
}

global_asm!(
    include_str!("gate.S"),
    frame = const offset_of!(Gate, frame),
    stack = const offset_of!(Gate, stack),
    kicked = const offset_of!(Cpu, kicked),
    xmm = const offset_of!(Frame, vectors) + vectors::XMM,
    call = const Trap::Call as u32,
    kick = const Trap::Kick as u32,
);

impl Gate {
    pub(crate) const fn new() -> Self {
        Self { entry: holm_enter, cpu: Cell::new(ptr::null()), frame: Cell::new(ptr::null_mut()), stack: Cell::new(0) }
    }

    pub(crate) fn frame(&self) -> *mut Frame {
        self.frame.get()
    }

    pub(crate) fn set_frame(&self, frame: NonNull<Frame>) {
        self.frame.set(frame.as_ptr());
    }
}

/// # Safety
/// No other thread runs kernel code as this core.
pub unsafe fn set_current_cpu(cpu: &'static Cpu) {
    cpu.gate.cpu.set(cpu);
    // SAFETY: GS is the kernel's.
    unsafe { asm!("wrgsbase {}", in(reg) cpu, options(nostack, preserves_flags)) };
}

#[inline]
pub(crate) fn current_cpu() -> &'static Cpu {
    let cpu: *const Cpu;
    // SAFETY: the isle has called `set_current_cpu`. Without one, the load faults.
    unsafe {
        asm!("mov {}, gs:[{}]", out(reg) cpu, const offset_of!(Gate, cpu), options(nostack, preserves_flags, readonly));
        &*cpu
    }
}

/// # Safety
/// `frame` is the running fiber's, with all but its general registers and XMM0-15 restored.
#[inline(always)]
pub(super) unsafe fn run(frame: *mut Frame) -> Trap {
    let trap: u32;
    // SAFETY: every way back lands on the label with this stack pointer and a `Trap` in eax. All other registers are
    // saved here or declared lost.
    unsafe {
        asm!(
            "push rbx",
            "push rbp",
            "lea rax, [rip + 2f]",
            "push rax",
            "mov gs:[{stack}], rsp",
            "jmp {leave}",
            "2:",
            "mov rbp, [rsp + 8]",
            "mov rbx, [rsp + 16]",
            "add rsp, 24",
            stack = const offset_of!(Gate, stack),
            leave = sym holm_leave,
            inout("r11") frame => _,
            out("eax") trap,
            out("r12") _, out("r13") _, out("r14") _, out("r15") _,
            clobber_abi("C"),
        );
        core::mem::transmute::<u32, Trap>(trap)
    }
}

/// Where kernel code that a kick interrupted at `ip` must continue, if it has already checked for kicks.
pub fn kick_detour(ip: usize) -> Option<usize> {
    let leaving = holm_leave as *const () as usize..holm_leave_end as *const () as usize;
    leaving.contains(&ip).then_some(holm_kicked as *const () as usize)
}

/// Ends the current [`run`] with a trap that the isle took. `vectors` is an image in XSAVE's standard format.
///
/// # Safety
/// This core was running a program, with these registers, and nothing on the caller's stack is needed again.
pub unsafe fn enter_from_trap(trap: Trap, fault: Fault, registers: &Registers, vectors: *const u8) -> ! {
    // SAFETY: `run` has lent the frame to the program, and waits at `holm_return`'s destination.
    unsafe {
        let frame = &mut *current_cpu().gate.frame();
        frame.registers = *registers;
        frame.fault = fault;
        let _ = frame.vectors.load(|image| {
            ptr::copy_nonoverlapping(vectors, image.as_mut_ptr(), image.len());
            Ok(())
        });
        frame.vectors_saved = true;
        asm!("jmp {}", sym holm_return, in("eax") trap as u32, options(noreturn))
    }
}
