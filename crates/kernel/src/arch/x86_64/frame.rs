//! The frame that a signal handler runs on, and the return from it.

use crate::{
    signal::{self, Action, SigInfo, SigSet, Signal, StackRecord},
    task::Task,
};
use core::mem::offset_of;
use holm_base::{
    Errno, Result,
    arch::{Registers, vector_features, vector_size},
    user::Addr,
};
use linux_raw_sys::general::{SA_ONSTACK, SA_RESTORER};

const RED_ZONE: usize = 128;
/// `UC_FP_XSTATE`, `UC_SIGCONTEXT_SS` and `UC_STRICT_RESTORE_SS`.
const CONTEXT_FLAGS: u64 = 7;
/// CS, GS, FS and SS, as on Linux.
const SEGMENTS: [u16; 4] = [0x33, 0, 0, 0x2b];
/// Where the vector image describes itself, and the words that mark its start and its end.
const DESCRIPTION: usize = 464;
const MAGIC: [u32; 2] = [0x4650_5853, 0x4650_5845];
/// The flags that a handler starts without: trap, direction and resume.
const CLEARED_FLAGS: usize = 0x10500;
/// Those that it may change in its context.
const CHANGEABLE_FLAGS: usize = 0x50dd5;

#[derive(Clone, Copy, zerocopy::FromBytes)]
#[repr(C)]
struct Context {
    flags: u64,
    link: Addr,
    stack: StackRecord,
    registers: Registers,
    segments: [u16; 4],
    error: u64,
    vector: u64,
    old_mask: SigSet,
    fault_address: Addr,
    vectors: Addr,
    reserved: [u64; 8],
    mask: SigSet,
}

#[derive(Clone, Copy, zerocopy::FromBytes)]
#[repr(C)]
struct Frame {
    return_address: Addr,
    context: Context,
    info: SigInfo,
    info_padding: [u8; SigInfo::SIZE - size_of::<SigInfo>()],
}

/// `AT_MINSIGSTKSZ`.
pub fn least_stack() -> usize {
    (vector_size() + 4 + 64 + size_of::<Frame>() + 16).next_multiple_of(16)
}

/// Makes the thread continue in a handler, which returns to the present state with `mask`.
pub fn push(task: &mut Task, info: &SigInfo, action: &Action, mask: SigSet) -> Result<()> {
    let (registers, fault, alternate) = (*task.context.registers(), task.context.fault(), task.own.alt_stack);
    let below = registers.sp() - RED_ZONE;
    let moved = alternate.top(below).filter(|_| action.has(SA_ONSTACK));
    let vectors = (moved.unwrap_or(below) - vector_size() - 4).align_down(64);
    let start = (vectors - size_of::<Frame>()).align_down(16) - 8;
    let overflows = (moved.is_some() || alternate.is_in_use(registers.sp())) && !alternate.holds(start);
    if overflows || !action.has(SA_RESTORER) {
        return Err(Errno::EFAULT);
    }

    let size = vector_size() as u32;
    vectors.ptr().write_slice(task.context.vectors().bytes())?;
    (vectors + DESCRIPTION).ptr().write(&[MAGIC[0], size + 4, vector_features() as u32, 0, size])?;
    (vectors + vector_size()).ptr().write(&MAGIC[1])?;
    let context = Context {
        flags: CONTEXT_FLAGS,
        link: Addr::NULL,
        stack: alternate.record(registers.sp()),
        registers,
        segments: SEGMENTS,
        error: fault.error,
        vector: fault.vector,
        old_mask: mask,
        fault_address: fault.address,
        vectors,
        reserved: [0; _],
        mask,
    };
    start.ptr().write(&Frame { return_address: action.restorer, context, info: *info, info_padding: [0; _] })?;

    task.own.alt_stack.handler_started();
    task.context.vectors().reset();
    *task.context.registers_mut() = Registers {
        rdi: info.number as usize,
        rsi: start.0 + offset_of!(Frame, info),
        rdx: start.0 + offset_of!(Frame, context),
        rax: 0,
        rsp: start.0,
        rflags: registers.rflags & !CLEARED_FLAGS,
        // With the two alike, the way out is a plain jump.
        rip: action.handler.0,
        rcx: action.handler.0,
        ..registers
    };
    Ok(())
}

/// Where `rt_sigreturn` finds the mask to put back.
pub fn mask_address(stack: Addr) -> Addr {
    stack + offset_of!(Context, mask)
}

pub fn rt_sigreturn(task: &mut Task) -> Result<usize> {
    if pop(task).is_err() {
        signal::force(task, Signal::SEGV);
    }
    Ok(task.context.registers().value())
}

fn pop(task: &mut Task) -> Result<()> {
    let context: Context = task.context.registers().sp().ptr().read()?;
    task.set_signal_mask(context.mask);
    let registers = task.context.registers_mut();
    let rflags = registers.rflags & !CHANGEABLE_FLAGS | context.registers.rflags & CHANGEABLE_FLAGS;
    *registers = Registers { rflags, ..context.registers };
    let _ = task.own.alt_stack.set(&context.stack, context.registers.sp());
    match context.vectors.ptr::<u8>().non_null() {
        Some(saved) => task.context.vectors().load(|image| saved.read_slice(image))?,
        None => task.context.vectors().reset(),
    }
    Ok(())
}
