//! Sending, masking, handling and waiting for signals.

use super::{identity::find_process, require};
use crate::{
    process::{self, Pid},
    signal::{self, Action, SigInfo, SigSet, Signal, StackRecord},
    task::Task,
    time::read_timespec,
};
use holm_base::{Errno, Result, time::Instant, user::UserPtr};
use linux_raw_sys::general::*;

fn require_set_size(size: usize) -> Result<()> {
    require(size == size_of::<SigSet>())
}

pub fn rt_sigaction(
    task: &mut Task,
    number: i32,
    new: UserPtr<Action>,
    old: UserPtr<Action>,
    size: usize,
) -> Result<()> {
    require_set_size(size)?;
    let signal = Signal::new(number)?;
    let Some(new) = new.read_optional()? else { return old.write_optional(&task.process.signals.action(signal)) };
    require(!SigSet::UNBLOCKABLE.contains(signal))?;
    let before = task.process.signals.set_action(signal, new);
    if new.ignores(signal) {
        task.process.discard_signals(signal.into());
    }
    old.write_optional(&before)
}

pub fn rt_sigprocmask(
    task: &mut Task,
    how: u32,
    set: UserPtr<SigSet>,
    old: UserPtr<SigSet>,
    size: usize,
) -> Result<()> {
    require_set_size(size)?;
    let before = task.thread.signals.mask();
    if let Some(set) = set.read_optional()? {
        task.set_signal_mask(match how {
            SIG_BLOCK => before | set,
            SIG_UNBLOCK => before & !set,
            SIG_SETMASK => set,
            _ => return Err(Errno::EINVAL),
        });
    }
    old.write_optional(&before)
}

pub fn rt_sigpending(task: &mut Task, to: UserPtr<u8>, size: usize) -> Result<()> {
    let pending = (task.thread.signals.pending.set() | task.process.signals.pending.set()) & task.thread.signals.mask();
    to.write_slice(pending.0.to_ne_bytes().get(..size).ok_or(Errno::EINVAL)?)
}

pub fn pause(task: &mut Task) -> Result<()> {
    while task.wait(Instant::NEVER).is_ok() {}
    Err(Errno::RESTART_UNHANDLED)
}

pub fn rt_sigsuspend(task: &mut Task, set: UserPtr<SigSet>, size: usize) -> Result<()> {
    task.with_signal_mask(set.non_null().ok_or(Errno::EFAULT)?, size)?;
    pause(task)
}

pub fn rt_sigtimedwait(
    task: &mut Task,
    set: UserPtr<SigSet>,
    to: UserPtr<SigInfo>,
    timeout: UserPtr<__kernel_timespec>,
    size: usize,
) -> Result<i32> {
    require_set_size(size)?;
    match signal::take_one_of(task, set.read()?, task.deadline(read_timespec(timeout)?)) {
        Ok(info) => to.non_null().map_or(Ok(()), |to| info.write(to)).and(Ok(info.number)),
        Err(Errno::ETIMEDOUT) => Err(Errno::EAGAIN),
        Err(_) => Err(Errno::RESTART_UNHANDLED),
    }
}

pub fn sigaltstack(task: &mut Task, new: UserPtr<StackRecord>, old: UserPtr<StackRecord>) -> Result<()> {
    let sp = task.context.registers().sp();
    let before = task.own.alt_stack.record(sp);
    new.read_optional()?.map_or(Ok(()), |new| task.own.alt_stack.set(&new, sp))?;
    old.write_optional(&before)
}

pub fn kill(task: &mut Task, id: i32, number: i32) -> Result<()> {
    let info = Signal::optional(number)?.map(|signal| SigInfo::from(&task.process, signal, SI_USER as i32));
    let found = match id {
        1.. => return send_to_process(task, Pid(id as u32), info),
        0 => signal::to_group(task.process.group(), info),
        -1 => signal::to_each(|process| process.id() != task.process.id(), info),
        _ => signal::to_group(Pid(id.unsigned_abs()), info),
    };
    if found { Ok(()) } else { Err(Errno::ESRCH) }
}

fn send_to_process(task: &Task, id: Pid, info: Option<SigInfo>) -> Result<()> {
    let process = find_process(task, id)?;
    info.map_or(Ok(()), |info| signal::to_process(&process, info))
}

fn send_to_thread(task: &Task, process: Option<i32>, id: i32, info: Option<SigInfo>) -> Result<()> {
    require(id > 0 && process.is_none_or(|id| id > 0))?;
    let other = (Pid(id as u32) != task.thread.id())
        .then(|| process::find_thread(Pid(id as u32)).ok_or(Errno::ESRCH))
        .transpose()?;
    let thread = other.as_ref().unwrap_or(&task.thread);
    if process.is_some_and(|id| Pid(id as u32) != thread.process().id()) {
        return Err(Errno::ESRCH);
    }
    info.map_or(Ok(()), |info| signal::to_thread(thread, info))
}

fn thread_info(task: &Task, number: i32) -> Result<Option<SigInfo>> {
    Ok(Signal::optional(number)?.map(|signal| SigInfo::from(&task.process, signal, SI_TKILL)))
}

pub fn tkill(task: &mut Task, id: i32, number: i32) -> Result<()> {
    send_to_thread(task, None, id, thread_info(task, number)?)
}

pub fn tgkill(task: &mut Task, process: i32, id: i32, number: i32) -> Result<()> {
    send_to_thread(task, Some(process), id, thread_info(task, number)?)
}

/// A program may pose as the kernel, or as `kill`, only to itself.
fn read_info(task: &Task, receiver: i32, number: i32, from: UserPtr<SigInfo>) -> Result<Option<SigInfo>> {
    let mut info = from.read()?;
    if (info.code >= 0 || info.code == SI_TKILL) && Pid(receiver as u32) != task.thread.id() {
        return Err(Errno::EPERM);
    }
    (info.number, info.from_timer) = (number, 0);
    Ok(Signal::optional(number)?.map(|_| info))
}

pub fn rt_sigqueueinfo(task: &mut Task, id: i32, number: i32, info: UserPtr<SigInfo>) -> Result<()> {
    let info = read_info(task, id, number, info)?;
    if id > 0 { send_to_process(task, Pid(id as u32), info) } else { Err(Errno::ESRCH) }
}

pub fn rt_tgsigqueueinfo(task: &mut Task, process: i32, id: i32, number: i32, info: UserPtr<SigInfo>) -> Result<()> {
    send_to_thread(task, Some(process), id, read_info(task, id, number, info)?)
}
