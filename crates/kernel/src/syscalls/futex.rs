//! Futex operations.

use super::require;
use crate::{
    futex::{ANY, Futex},
    hints,
    process::{self, Pid},
    task::Task,
    time::{Clock, read_timespec},
};
use holm_base::{
    Errno, Result,
    time::Instant,
    user::{Addr, UserPtr},
};
use linux_raw_sys::general::*;

/// `extra` is a pointer to a timeout or a second count.
pub fn futex(
    task: &mut Task,
    word: UserPtr<u32>,
    operation: u32,
    value: u32,
    extra: Addr,
    other: UserPtr<u32>,
    last: u32,
) -> Result<usize> {
    let (command, private) = (operation & FUTEX_CMD_MASK as u32, operation & FUTEX_PRIVATE_FLAG != 0);
    let real_time = operation & FUTEX_CLOCK_REALTIME != 0;
    if real_time && ![FUTEX_WAIT_BITSET, FUTEX_WAIT_REQUEUE_PI, FUTEX_LOCK_PI2].contains(&command) {
        return Err(Errno::ENOSYS);
    }
    let futex = Futex::new(task, word, private)?;
    let count = |count: u32| (count as i32).max(1) as usize;
    let until = || {
        let clock = if real_time || command == FUTEX_LOCK_PI { Clock::REAL } else { Clock::MONOTONIC };
        Ok(read_timespec(extra.ptr())?.map_or(Instant::NEVER, |time| clock.earliest(time)))
    };
    let wait = |bits, deadline| match futex.wait(task, value, bits, deadline) {
        Err(Errno::RESTART) if deadline != Instant::NEVER => Err(Errno::RESTART_UNHANDLED),
        result => result.and(Ok(0)),
    };
    match command {
        FUTEX_WAIT => wait(ANY, task.deadline(read_timespec(extra.ptr())?)),
        FUTEX_WAIT_BITSET => require(last != 0).and_then(|()| wait(last, until()?)),
        FUTEX_WAKE => Ok(futex.wake(count(value), ANY)),
        FUTEX_WAKE_BITSET => require(last != 0).map(|()| futex.wake(count(value), last)),
        FUTEX_REQUEUE | FUTEX_CMP_REQUEUE => {
            require(value as i32 >= 0 && extra.0 as i32 >= 0)?;
            let expected = (command == FUTEX_CMP_REQUEUE).then_some(last);
            futex.requeue(&Futex::new(task, other, private)?, value as usize, extra.0 as u32 as usize, expected)
        }
        FUTEX_WAKE_OP => {
            let other = Futex::new(task, other, private)?;
            let both = apply(other.word(), last)?;
            Ok(futex.wake(count(value), ANY) + if both { other.wake(count(extra.0 as u32), ANY) } else { 0 })
        }
        FUTEX_LOCK_PI | FUTEX_LOCK_PI2 => futex.lock(task, Some(until()?)).and(Ok(0)),
        FUTEX_TRYLOCK_PI => futex.lock(task, None).and(Ok(0)),
        FUTEX_UNLOCK_PI => futex.unlock(task).and(Ok(0)),
        _ => Err(hints::unimplemented(format_args!("futex operation {command}"), Errno::ENOSYS)),
    }
}

/// Changes a word as `FUTEX_WAKE_OP` encodes it, and tells whether its old value passes the comparison.
fn apply(word: UserPtr<u32>, code: u32) -> Result<bool> {
    let (operand, bound) = ((code << 8) as i32 >> 20, (code << 20) as i32 >> 20);
    let operand = if code >> 28 & FUTEX_OP_OPARG_SHIFT != 0 { 1 << (operand & 31) } else { operand as u32 };
    let change: fn(u32, u32) -> u32 = match code >> 28 & 7 {
        FUTEX_OP_SET => |_, operand| operand,
        FUTEX_OP_ADD => u32::wrapping_add,
        FUTEX_OP_OR => |old, operand| old | operand,
        FUTEX_OP_ANDN => |old, operand| old & !operand,
        FUTEX_OP_XOR => |old, operand| old ^ operand,
        _ => return Err(Errno::ENOSYS),
    };
    let order = (word.update(|old| Some(change(old, operand)))? as i32).cmp(&bound);
    let outcomes = [order.is_eq(), order.is_ne(), order.is_lt(), order.is_le(), order.is_gt(), order.is_ge()];
    outcomes.get(code as usize >> 24 & 15).copied().ok_or(Errno::ENOSYS)
}

/// A thread's list is known only to itself.
pub fn get_robust_list(task: &mut Task, id: Pid, head: UserPtr<Addr>, size: UserPtr<usize>) -> Result<()> {
    if id != Pid(0) && id != task.thread.id() {
        return Err(if process::find_thread(id).is_some() { Errno::EPERM } else { Errno::ESRCH });
    }
    size.write(&size_of::<robust_list_head>())?;
    head.write(&task.own.robust_list)
}

pub fn set_robust_list(task: &mut Task, head: Addr, size: usize) -> Result<()> {
    require(size == size_of::<robust_list_head>())?;
    task.own.robust_list = head;
    Ok(())
}
