//! `holm run --trace`: calls, signals and exits, in strace's notation.
//!
//! A call's [`signature`] names a kind for each argument, and a [`Printer`](print::Printer) knows the kinds. The tables
//! are text and plain numbers, since each pointer in a static table would cost every enclave a relocation at its start.

mod names;
mod output;
mod print;
mod signature;
mod structures;

use crate::{
    arch,
    process::Ending,
    signal::{SigInfo, Signal},
    task::Task,
};
use alloc::{format, string::String};
use holm_base::{Errno, Result};
use names::SignalName;
use print::Printer;

pub use output::{close, open};

#[inline]
pub fn is_on() -> bool {
    crate::boot_record().trace
}

/// Makes a call. Its inputs are shown first, so that a call which never returns is seen too.
#[inline(never)]
pub fn call(task: &mut Task, number: usize) -> Result<usize> {
    let name = match arch::table::name(number as u32 as usize) {
        Some(name) => name.into(),
        None => format!("syscall_{:#x}", number as u32),
    };
    let mut printer = Printer::new(task.context.registers().args(), task.context.registers().sp());
    let signature = signature::find(&name, &printer.args);
    let first_output = signature.arguments.iter().position(|argument| argument.is_output);
    let (before, after) = signature.arguments.split_at(first_output.unwrap_or(signature.arguments.len()));
    printer.arguments(before);
    let comma = if before.is_empty() || after.is_empty() { "" } else { ", " };
    let line = output::begin(task.thread.id(), &format!("{name}({}{comma}", printer.take()));

    let result = arch::table::call(task, number);

    // `rt_sigreturn` passes an earlier call's error on as a value.
    let shown = result.and_then(|value| Errno::check(value as isize));
    printer.result = shown.ok();
    printer.arguments(after);
    let rest = printer.take();
    let outcome = match shown {
        _ if task.thread.is_doomed() => String::from("?"),
        Ok(value) => printer.returned(signature.result, value),
        Err(error) => names::failure(error),
    };
    output::finish(task.thread.id(), line, &name, &rest, &outcome);
    result
}

/// The thread acts on a signal.
pub fn signal(task: &Task, info: &SigInfo) {
    if is_on() {
        let mut printer = Printer::default();
        printer.signal_info(info);
        output::line(task.thread.id(), &format!("--- {} {} ---", SignalName(info.number), printer.take()));
    }
}

pub fn stop(task: &Task, signal: Signal) {
    if is_on() {
        output::line(task.thread.id(), &format!("--- stopped by {} ---", SignalName(signal.number().into())));
    }
}

/// The thread has left its program for good.
pub fn end(task: &Task) {
    let text = match task.process.ending().unwrap_or(Ending::Exited(task.own.exit_status.get())) {
        Ending::Exited(status) => format!("+++ exited with {status} +++"),
        Ending::Killed(signal) => format!("+++ killed by {} +++", SignalName(signal.number().into())),
    };
    output::line(task.thread.id(), &text);
}
