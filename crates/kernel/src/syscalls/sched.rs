//! Where and when threads run.

use super::require;
use crate::{
    machine,
    process::{self, Pid},
    sched::{self, Priority, Rseq, Thread},
    task::Task,
};
use alloc::{sync::Arc, vec, vec::Vec};
use holm_base::{
    Errno, Result,
    user::{Addr, UserPtr},
};
use linux_raw_sys::general::*;

const RSEQ_UNREGISTER: u32 = 1;

fn find_thread(task: &Task, id: Pid) -> Result<Arc<Thread>> {
    if id == Pid(0) { Ok(task.thread.clone()) } else { process::find_thread(id).ok_or(Errno::ESRCH) }
}

pub fn sched_yield(task: &mut Task) -> Result<()> {
    sched::yield_now(task);
    Ok(())
}

fn mask_size() -> usize {
    machine().possible_cpus.div_ceil(64) as usize * 8
}

pub fn sched_getaffinity(task: &mut Task, id: Pid, size: u32, to: UserPtr<u8>) -> Result<usize> {
    require(size as usize >= mask_size() && size.is_multiple_of(8))?;
    let mut mask = vec![0; mask_size()];
    find_thread(task, id)?.affinity().iter().for_each(|cpu| mask[cpu.0 as usize / 8] |= 1 << (cpu.0 % 8));
    to.write_slice(&mask).and(Ok(mask.len()))
}

pub fn sched_setaffinity(task: &mut Task, id: Pid, size: u32, from: UserPtr<u8>) -> Result<()> {
    let mask = from.read_vec(mask_size().min(size as usize))?;
    let thread = find_thread(task, id)?;
    require(sched::set_affinity(task, &thread, |cpu| {
        mask.get(cpu.0 as usize / 8).is_some_and(|bits| bits >> (cpu.0 % 8) & 1 != 0)
    }))
}

pub fn getcpu(_: &mut Task, cpu: UserPtr<u32>, node: UserPtr<u32>) -> Result<()> {
    cpu.write_optional(&sched::current_cpu().0)?;
    node.write_optional(&holm_base::arch::current_node())
}

pub fn rseq(task: &mut Task, area: Addr, size: u32, flags: u32, signature: u32) -> Result<()> {
    let asked = Rseq { area, signature };
    require(size as usize == Rseq::SIZE && area.0.is_multiple_of(Rseq::SIZE))?;
    match (task.own.rseq, flags) {
        (None, 0) => {
            area.ptr::<[u8; Rseq::SIZE]>().read()?;
            task.own.rseq.insert(asked).publish(sched::current_cpu());
            Ok(())
        }
        (Some(own), 0) if own == asked => Err(Errno::EBUSY),
        (Some(own), RSEQ_UNREGISTER) if own == asked => {
            task.own.rseq = None;
            own.withdraw()
        }
        (Some(own), 0 | RSEQ_UNREGISTER) if own.area == area => Err(Errno::EPERM),
        _ => Err(Errno::EINVAL),
    }
}

fn select(task: &Task, kind: u32, id: Pid) -> Result<Vec<Arc<Thread>>> {
    let group = match kind {
        PRIO_PROCESS => return Ok(vec![find_thread(task, id)?]),
        PRIO_PGRP => Some(if id == Pid(0) { task.process.group() } else { id }),
        PRIO_USER if id == Pid(0) || id.0 == task.process.credentials().uid => None,
        PRIO_USER => return Err(Errno::ESRCH),
        _ => return Err(Errno::EINVAL),
    };
    let members = process::all().into_iter().filter(|process| group.is_none_or(|group| process.group() == group));
    Some(members.flat_map(|process| process.threads()).collect::<Vec<_>>())
        .filter(|all| !all.is_empty())
        .ok_or(Errno::ESRCH)
}

pub fn getpriority(task: &mut Task, kind: u32, id: Pid) -> Result<i32> {
    select(task, kind, id)?.iter().map(|thread| 20 - thread.priority().nice).max().ok_or(Errno::ESRCH)
}

pub fn setpriority(task: &mut Task, kind: u32, id: Pid, nice: i32) -> Result<()> {
    let nice = nice.clamp(-20, 19);
    select(task, kind, id)?.iter().try_for_each(|thread| {
        if nice < thread.priority().nice && (20 - nice) as u64 > thread.process().limit(RLIMIT_NICE).soft {
            return Err(Errno::EACCES);
        }
        thread.set_priority(Priority { nice, ..thread.priority() });
        Ok(())
    })
}

pub fn sched_getscheduler(task: &mut Task, id: Pid) -> Result<u32> {
    Ok(find_thread(task, id)?.priority().policy)
}

pub fn sched_setscheduler(task: &mut Task, id: Pid, policy: u32, level: UserPtr<u32>) -> Result<()> {
    let level = level.read_optional()?.ok_or(Errno::EINVAL)?;
    require((sched_get_priority_min(task, policy)?..=sched_get_priority_max(task, policy)?).contains(&level))?;
    let thread = find_thread(task, id)?;
    if ![SCHED_NORMAL, SCHED_BATCH, SCHED_IDLE].contains(&policy) {
        return Err(Errno::EPERM);
    }
    thread.set_priority(Priority { policy, ..thread.priority() });
    Ok(())
}

pub fn sched_getparam(task: &mut Task, id: Pid, level: UserPtr<u32>) -> Result<()> {
    find_thread(task, id)?;
    level.non_null().ok_or(Errno::EINVAL)?.write(&0)
}

pub fn sched_setparam(task: &mut Task, id: Pid, level: UserPtr<u32>) -> Result<()> {
    let policy = sched_getscheduler(task, id)?;
    sched_setscheduler(task, id, policy, level)
}

pub fn sched_rr_get_interval(task: &mut Task, id: Pid, to: UserPtr<__kernel_timespec>) -> Result<()> {
    find_thread(task, id)?;
    to.write(&crate::time::timespec(sched::SLICE))
}

pub fn sched_get_priority_max(_: &mut Task, policy: u32) -> Result<u32> {
    match policy {
        SCHED_FIFO | SCHED_RR => Ok(99),
        SCHED_NORMAL | SCHED_BATCH | SCHED_IDLE | SCHED_DEADLINE => Ok(0),
        _ => Err(Errno::EINVAL),
    }
}

pub fn sched_get_priority_min(task: &mut Task, policy: u32) -> Result<u32> {
    Ok(sched_get_priority_max(task, policy)?.min(1))
}
