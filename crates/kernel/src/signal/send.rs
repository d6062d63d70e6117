//! Sending a signal.

use super::{Action, SigInfo, SigSet, Signal, job};
use crate::{
    process::{self, Ending, Pid, Process},
    sched::Thread,
    task::Task,
    trace,
};
use holm_abi::control::Event;
use holm_base::Result;
use linux_raw_sys::general::{RLIMIT_SIGPENDING, SI_USER};

impl Process {
    pub fn discard_signals(&self, unwanted: SigSet) {
        self.signals.pending.discard(unwanted);
        self.threads().iter().for_each(|thread| thread.signals.pending.discard(unwanted));
    }
}

/// Does what a signal does as it is sent, and tells whether it is to be queued as well. `mask` is the receiver's.
fn prepare(process: &Process, signal: Signal, mask: impl FnOnce() -> SigSet) -> bool {
    if signal == Signal::KILL {
        process.end(Ending::Killed(signal));
        return false;
    }
    if signal == Signal::CONT {
        process.discard_signals(SigSet::STOPPING);
        job::resume(process);
    } else if SigSet::STOPPING.contains(signal) {
        process.discard_signals(Signal::CONT.into());
    }
    // The action for a blocked signal may change before it is unblocked. A trace shows ignored ones too, as on Linux.
    !process.signals.action(signal).ignores(signal) || mask().contains(signal) || trace::is_on()
}

/// Ends the process at once if the signal, which a thread accepts, can do nothing else. That reaches a thread which
/// is deaf to signals, too. A traced thread takes the signal itself, so as to show it.
fn end_if_fatal(process: &Process, thread: &Thread, signal: Signal) {
    let survivable = SigSet::HARMLESS | SigSet::STOPPING | thread.signals.mask();
    if !survivable.contains(signal)
        && process.signals.action(signal).handler == Action::DEFAULT
        && !process.signals.is_stopped()
        && !trace::is_on()
    {
        process.end(Ending::Killed(signal));
    }
}

pub fn to_thread(thread: &Thread, info: SigInfo) -> Result<()> {
    let (process, signal) = (thread.process(), info.signal());
    if prepare(process, signal, || thread.signals.mask()) {
        thread.signals.pending.add(info, || process.limit(RLIMIT_SIGPENDING).soft)?;
        if thread.signals.wanted().contains(signal) {
            end_if_fatal(process, thread, signal);
            thread.interrupt();
        }
    }
    Ok(())
}

pub fn to_process(process: &Process, info: SigInfo) -> Result<()> {
    let signal = info.signal();
    if prepare(process, signal, || process.find_thread(|_| true).map(|first| first.signals.mask()).unwrap_or_default())
    {
        process.signals.pending.add(info, || process.limit(RLIMIT_SIGPENDING).soft)?;
        // A timer on CPU time serves a profiler, which wants a fair sample of the threads that are running.
        let sample =
            || crate::sched::sample_running(|thread| thread.process().id() == process.id() && takes(thread, signal));
        let running = [Signal::PROF, Signal::VTALRM].contains(&signal).then(sample).flatten();
        if let Some(thread) = running.or_else(|| process.find_thread(|thread| takes(thread, signal))) {
            end_if_fatal(process, &thread, signal);
            thread.interrupt();
        }
    }
    Ok(())
}

fn takes(thread: &Thread, signal: Signal) -> bool {
    thread.signals.wanted().contains(signal) && !thread.is_doomed()
}

/// Finds takers for a process's pending signals, since the thread that was picked has blocked them or is ending.
pub fn pass_on(process: &Process) {
    let mut pending = process.signals.pending.set();
    while let Some(signal) = pending.first() {
        process.find_thread(|thread| takes(thread, signal)).inspect(|thread| thread.interrupt());
        pending = pending & !SigSet::from(signal);
    }
}

/// Tells whether the group has any member.
pub fn to_group(group: Pid, info: Option<SigInfo>) -> bool {
    to_each(|process| process.group() == group, info)
}

/// Tells whether any process was `wanted`.
pub fn to_each(wanted: impl Fn(&Process) -> bool, info: Option<SigInfo>) -> bool {
    let mut members = process::all();
    members.retain(|process| wanted(process));
    if let Some(info) = info {
        members.iter().for_each(|process| _ = to_process(process, info));
    }
    !members.is_empty()
}

/// A signal that was sent to `holm`.
pub fn from_outside(Event::Signal { signal, from_terminal, code, pid, uid, value }: Event) {
    let (Ok(signal), Some(first)) = (Signal::new(signal.into()), process::find(process::first::id())) else { return };
    process::end_on_signal(signal);
    let info = SigInfo::sent(signal, code, Pid(pid), uid, value);
    if signal == Signal::CONT {
        to_group(first.group(), Some(info));
    } else if from_terminal {
        to_group(process::foreground_group(), Some(info));
    } else {
        let _ = to_process(&first, info);
    }
}

impl Task {
    /// Sends this thread a signal that one of its calls has caused.
    pub fn raise(&self, signal: Signal) {
        let _ = to_thread(&self.thread, SigInfo::from(&self.process, signal, SI_USER as i32));
    }
}
