//! Reading clocks, sleeping, and timers.

use super::require;
use crate::{
    process::{self, Pid},
    signal::Signal,
    task::Task,
    time::{Clock, Notice, Setting, TimerId, from_timespec, from_timeval, timespec, timeval},
};
use alloc::sync::Arc;
use core::time::Duration;
use holm_base::{Errno, Result, time::Instant, user::UserPtr};
use linux_raw_sys::general::{
    __kernel_itimerspec as TimerSpec, __kernel_old_itimerval as TimerValue, __kernel_old_timeval as Timeval,
    __kernel_timespec as Timespec, *,
};

pub fn clock_gettime(task: &mut Task, clock: i32, to: UserPtr<Timespec>) -> Result<()> {
    to.write(&timespec(Clock::find(task, clock)?.read()))
}

pub fn clock_getres(task: &mut Task, clock: i32, to: UserPtr<Timespec>) -> Result<()> {
    to.write_optional(&timespec(Clock::find(task, clock)?.resolution()))
}

pub fn gettimeofday(_: &mut Task, to: UserPtr<Timeval>, zone: UserPtr<[i32; 2]>) -> Result<()> {
    to.write_optional(&timeval(Clock::REAL.read()))?;
    zone.write_optional(&[0; 2])
}

pub fn time(_: &mut Task, to: UserPtr<u64>) -> Result<u64> {
    let seconds = Clock::Machine(CLOCK_REALTIME_COARSE).read().as_secs();
    to.write_optional(&seconds).and(Ok(seconds))
}

pub fn nanosleep(task: &mut Task, time: UserPtr<Timespec>, left: UserPtr<Timespec>) -> Result<()> {
    clock_nanosleep(task, CLOCK_MONOTONIC as i32, 0, time, left)
}

pub fn clock_nanosleep(
    task: &mut Task,
    id: i32,
    flags: u32,
    time: UserPtr<Timespec>,
    left: UserPtr<Timespec>,
) -> Result<()> {
    let (clock, relative) = (Clock::find(task, id)?, flags & TIMER_ABSTIME == 0);
    if !clock.has_timers() || matches!(clock, Clock::Thread(_)) {
        return Err(Errno::EOPNOTSUPP);
    }
    let time = from_timespec(time.read()?)?;
    let (clock, due) = match clock {
        Clock::Machine(_) if relative => (Clock::MONOTONIC, task.deadline(Some(time)) - Instant::default()),
        _ if relative => (clock.clone(), clock.read().saturating_add(time)),
        _ => (clock, time),
    };
    while clock.read() < due {
        if task.wait(clock.earliest(due)) == Err(Errno::RESTART) {
            if relative {
                left.write_optional(&timespec(due.saturating_sub(clock.read())))?;
            }
            return Err(Errno::RESTART_UNHANDLED);
        }
    }
    Ok(())
}

fn interval_timer(task: &Task, which: u32) -> Result<TimerId> {
    let (clock, signal) = match which {
        ITIMER_REAL => (Clock::MONOTONIC, Signal::ALRM),
        ITIMER_VIRTUAL => (Clock::of(&task.process), Signal::VTALRM),
        ITIMER_PROF => (Clock::of(&task.process), Signal::PROF),
        _ => return Err(Errno::EINVAL),
    };
    task.process.timers.provide(TimerId::Interval(which), clock, signal);
    Ok(TimerId::Interval(which))
}

fn timer_value(setting: Setting) -> TimerValue {
    TimerValue { it_value: timeval(setting.first), it_interval: timeval(setting.period) }
}

pub fn getitimer(task: &mut Task, which: u32, to: UserPtr<TimerValue>) -> Result<()> {
    to.write(&timer_value(task.process.timers.get(interval_timer(task, which)?)?))
}

pub fn setitimer(task: &mut Task, which: u32, new: UserPtr<TimerValue>, old: UserPtr<TimerValue>) -> Result<()> {
    let setting = match new.read_optional()? {
        Some(new) => Setting { first: from_timeval(new.it_value)?, period: from_timeval(new.it_interval)? },
        None => Setting::default(),
    };
    old.write_optional(&timer_value(task.process.timers.set(
        &task.process,
        interval_timer(task, which)?,
        setting,
        false,
    )?))
}

pub fn alarm(task: &mut Task, seconds: u32) -> Result<u64> {
    let setting = Setting { first: Duration::from_secs(seconds.into()), period: Duration::ZERO };
    let left = task.process.timers.set(&task.process, interval_timer(task, ITIMER_REAL)?, setting, false)?.first;
    Ok((left + Duration::from_millis(500)).as_secs().max((!left.is_zero()).into()))
}

/// The start of a `sigevent`.
#[derive(Clone, Copy, zerocopy::FromBytes)]
#[repr(C)]
pub struct Event {
    value: u64,
    signal: i32,
    kind: u32,
    thread: Pid,
}

pub fn timer_create(task: &mut Task, clock: i32, event: UserPtr<Event>, to: UserPtr<i32>) -> Result<()> {
    let clock = Some(Clock::find(task, clock)?).filter(Clock::has_timers).ok_or(Errno::EOPNOTSUPP)?;
    let mut notice = Notice { signal: Some(Signal::ALRM), value: None, thread: None };
    if let Some(event) = event.read_optional()? {
        require([SIGEV_SIGNAL, SIGEV_NONE, SIGEV_THREAD, SIGEV_THREAD_ID].contains(&event.kind))?;
        notice.value = Some(event.value);
        notice.signal = (event.kind != SIGEV_NONE).then(|| Signal::new(event.signal)).transpose()?;
        if event.kind == SIGEV_THREAD_ID {
            let thread =
                process::find_thread(event.thread).filter(|thread| Arc::ptr_eq(thread.process(), &task.process));
            notice.thread = Some(Arc::downgrade(&thread.ok_or(Errno::EINVAL)?));
        }
    }
    let id = task.process.timers.create(&task.process, clock, notice)?;
    to.write(&id).inspect_err(|_| _ = timer_delete(task, id))
}

fn timer_spec(setting: Setting) -> TimerSpec {
    TimerSpec { it_value: timespec(setting.first), it_interval: timespec(setting.period) }
}

pub fn timer_settime(
    task: &mut Task,
    id: i32,
    flags: u32,
    new: UserPtr<TimerSpec>,
    old: UserPtr<TimerSpec>,
) -> Result<()> {
    let new = new.read_optional()?.ok_or(Errno::EINVAL)?;
    let setting = Setting { first: from_timespec(new.it_value)?, period: from_timespec(new.it_interval)? };
    old.write_optional(&timer_spec(task.process.timers.set(
        &task.process,
        TimerId::Posix(id),
        setting,
        flags & TIMER_ABSTIME != 0,
    )?))
}

pub fn timer_gettime(task: &mut Task, id: i32, to: UserPtr<TimerSpec>) -> Result<()> {
    to.write(&timer_spec(task.process.timers.get(TimerId::Posix(id))?))
}

pub fn timer_getoverrun(task: &mut Task, id: i32) -> Result<i32> {
    task.process.timers.overruns(TimerId::Posix(id))
}

pub fn timer_delete(task: &mut Task, id: i32) -> Result<()> {
    task.process.timers.delete(TimerId::Posix(id))
}
