//! A thread acting on its signals.

use super::{Action, SigInfo, SigSet, Signal, job};
use crate::{arch, process, sched, sched::Thread, task::Task, trace};
use core::sync::atomic::Ordering::SeqCst;
use holm_base::{
    Errno, Result,
    arch::{Registers, Trap},
    time::Instant,
};
use linux_raw_sys::general::{SA_NODEFER, SA_RESETHAND, SA_RESTART, SEGV_ACCERR, SEGV_MAPERR};

/// Whether the thread must cut a wait short. Its flag may have been raised for a signal that another thread took.
pub fn is_due(thread: &Thread) -> bool {
    let shared = &thread.process().signals;
    let pending = (thread.signals.pending.set() | shared.pending.set()) & !thread.signals.mask();
    !pending.is_empty() || thread.is_doomed() || shared.is_stopped()
}

fn take(task: &Task, wanted: SigSet) -> Option<SigInfo> {
    loop {
        let info = task.thread.signals.pending.take(wanted).or_else(|| task.process.signals.pending.take(wanted))?;
        if let Some(info) = task.process.timers.complete(info) {
            return Some(info);
        }
    }
}

/// Waits for one of `set`, and takes it without acting on it.
pub fn take_one_of(task: &Task, set: SigSet, deadline: Instant) -> Result<SigInfo> {
    let set = set & !SigSet::UNBLOCKABLE;
    task.thread.signals.awaited.store(set.0, SeqCst);
    let result = loop {
        if let Some(info) = take(task, set) {
            break Ok(info);
        }
        if let Err(error) = task.wait(deadline) {
            break take(task, set).ok_or(error);
        }
    };
    task.thread.signals.awaited.store(0, SeqCst);
    super::pass_on(&task.process);
    result
}

/// Takes default actions until a signal has a handler, or none is left, or the thread is doomed.
fn next_handled(task: &Task) -> Option<(SigInfo, Action)> {
    let shared = &task.process.signals;
    while !task.thread.is_doomed() {
        if shared.is_stopped() {
            job::hold(task);
            continue;
        }
        let resumes = job::resumes(&task.process);
        let info = take(task, !task.thread.signals.mask())?;
        trace::signal(task, &info);
        let (signal, action) = (info.signal(), shared.action(info.signal()));
        if action.is_handler() {
            if action.has(SA_RESETHAND) {
                shared.set_action(signal, Action { handler: Action::DEFAULT, ..action });
            }
            return Some((info, action));
        } else if action.ignores(signal) {
            continue;
        } else if !SigSet::STOPPING.contains(signal) {
            task.process.end(process::Ending::Killed(signal));
        } else if signal == Signal::STOP || !process::is_orphaned(task.process.group()) {
            trace::stop(task, signal);
            job::stop(&task.process, signal, resumes);
        }
    }
    None
}

fn start_handler(task: &mut Task, info: &SigInfo, action: &Action) {
    let mask = task.thread.signals.mask();
    let mask_after = task.own.saved_mask.take().unwrap_or(mask);
    if arch::frame::push(task, info, action, mask_after).is_ok() {
        let own = if action.has(SA_NODEFER) { SigSet::default() } else { info.signal().into() };
        task.set_signal_mask(mask | action.mask | own);
    } else if info.signal() == Signal::SEGV {
        task.process.end(process::Ending::Killed(Signal::SEGV));
    } else {
        force(task, Signal::SEGV);
    }
}

fn restore_mask(task: &Task) {
    task.own.saved_mask.take().inspect(|&mask| task.set_signal_mask(mask));
}

/// Acts on all that is due before the thread returns to its program, which `trap` interrupted. False if it must end.
#[inline(never)]
pub fn deliver(task: &mut Task, trap: Trap) -> bool {
    restore_mask(task);
    task.thread.clear_attention();
    let mut anywhere = matches!(trap, Trap::Kick | Trap::Fault);
    while let Some((info, action)) = next_handled(task) {
        if core::mem::take(&mut anywhere) {
            let ip = task.memory.original_address(task.context.registers().ip());
            task.context.registers_mut().set_ip(ip);
            sched::interrupt_sequence(task);
        }
        start_handler(task, &info, &action);
    }
    !task.thread.is_doomed()
}

/// Acts on the signals that interrupted call `number` with `error`. False if the program need not know, so that the
/// call is simply made again.
pub fn deliver_interrupting(task: &mut Task, number: usize, error: Errno) -> bool {
    let Some((info, action)) = next_handled(task) else {
        restore_mask(task);
        return task.thread.is_doomed();
    };
    let registers = task.context.registers_mut();
    if error == Errno::RESTART_ALWAYS || error == Errno::RESTART && action.has(SA_RESTART) {
        registers.set_ip(registers.ip() - Registers::SYSCALL_LENGTH);
        registers.set_value(number);
    } else {
        registers.set_value(Errno::EINTR.raw() as usize);
    }
    start_handler(task, &info, &action);
    true
}

/// Sends a signal that the thread cannot go on without handling.
pub fn force(task: &Task, signal: Signal) {
    force_with(task, SigInfo::kernel(signal));
}

fn force_with(task: &Task, info: SigInfo) {
    let signal = info.signal();
    if task.thread.signals.mask().contains(signal) || !task.process.signals.action(signal).is_handler() {
        trace::signal(task, &info);
        task.process.end(process::Ending::Killed(signal));
    } else {
        let _ = task.thread.signals.pending.add(info, || u64::MAX);
        task.thread.flag_attention();
    }
}

/// Turns the processor's exception into a signal.
#[inline(never)]
pub fn fault(task: &Task) {
    let fault = task.context.fault();
    let signal = Signal::new(fault.signal.into()).unwrap_or(Signal::SEGV);
    // Memory that the kernel keeps for reuse is mapped for the host, but not for the program.
    let unmapped = signal == Signal::SEGV && fault.code == SEGV_ACCERR as i32 && !task.memory.is_mapped(fault.address);
    force_with(task, SigInfo::fault(signal, if unmapped { SEGV_MAPERR as i32 } else { fault.code }, fault.address));
}
