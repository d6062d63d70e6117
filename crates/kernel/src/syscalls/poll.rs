//! Waiting for several descriptors.

use super::only;
use crate::{
    fs::{
        Fd,
        epoll::{self, Epoll},
        poll::{self, Watch},
    },
    signal::SigSet,
    task::Task,
    time,
};
use alloc::{vec, vec::Vec};
use core::time::Duration;
use holm_base::{
    Errno, Result,
    time::Instant,
    user::{Addr, UserPtr},
};
use linux_raw_sys::general::*;

/// `None` for a call that only looks.
fn deadline(task: &Task, timeout: Option<Duration>) -> Option<Instant> {
    (timeout != Some(Duration::ZERO)).then(|| task.deadline(timeout))
}

fn milliseconds(timeout: i32) -> Option<Duration> {
    timeout.try_into().ok().map(Duration::from_millis)
}

/// Runs a wait whose caller is told how much of its timeout is left.
fn timed(
    task: &Task,
    timeout: Option<Duration>,
    tell: impl FnOnce(Duration) -> Result<()>,
    wait: impl FnOnce(Option<Instant>) -> Result<usize>,
) -> Result<usize> {
    let deadline = deadline(task, timeout);
    let result = wait(deadline);
    if let Some(deadline) = deadline.filter(|_| timeout.is_some()) {
        let _ = tell(deadline - Instant::now());
    }
    result
}

fn poll_until(task: &Task, entries: UserPtr<pollfd>, count: u32, mut deadline: Option<Instant>) -> Result<usize> {
    if u64::from(count) > task.process.limit(RLIMIT_NOFILE).soft.min(1 << 20) {
        return Err(Errno::EINVAL);
    }
    let mut asked = entries.read_vec(count as usize)?;
    let mut watches = Vec::with_capacity(asked.len());
    for entry in &mut asked {
        entry.revents = 0;
        match task.files.get_open(Fd(entry.fd)) {
            Ok(file) => watches.push(Watch::new(file, u32::from(entry.events as u16) | POLLERR | POLLHUP)),
            Err(_) if entry.fd >= 0 => (entry.revents, deadline) = (POLLNVAL as i16, None),
            Err(_) => {}
        }
    }
    let waited = poll::wait(task, &mut watches, deadline);
    for (entry, watch) in asked.iter_mut().filter(|entry| entry.fd >= 0 && entry.revents == 0).zip(&watches) {
        entry.revents = watch.ready as i16;
    }
    entries.write_slice(&asked)?;
    waited.map(|()| asked.iter().filter(|entry| entry.revents != 0).count())
}

pub fn poll(task: &mut Task, entries: UserPtr<pollfd>, count: u32, timeout: i32) -> Result<usize> {
    poll_until(task, entries, count, deadline(task, milliseconds(timeout)))
}

pub fn ppoll(
    task: &mut Task,
    entries: UserPtr<pollfd>,
    count: u32,
    timeout: UserPtr<__kernel_timespec>,
    mask: UserPtr<SigSet>,
    mask_size: usize,
) -> Result<usize> {
    let span = time::read_timespec(timeout)?;
    task.with_signal_mask(mask, mask_size)?;
    timed(
        task,
        span,
        |left| timeout.write(&time::timespec(left)),
        |deadline| poll_until(task, entries, count, deadline),
    )
}

fn select_until(task: &Task, count: i32, sets: [UserPtr<u64>; 3], deadline: Option<Instant>) -> Result<usize> {
    const EVENTS: [u32; 3] =
        [POLLIN | POLLRDNORM | POLLRDBAND | POLLHUP | POLLERR, POLLOUT | POLLWRNORM | POLLWRBAND | POLLERR, POLLPRI];
    let count = usize::try_from(count).map_err(|_| Errno::EINVAL)?.min(task.files.capacity());
    let words = count.div_ceil(64);
    let read = |set: UserPtr<u64>| if set.is_null() { Ok(vec![0; words]) } else { set.read_vec(words) };
    let mut bits = [read(sets[0])?, read(sets[1])?, read(sets[2])?];

    let (mut watches, mut asked) = (Vec::new(), Vec::new());
    for number in 0..count {
        let in_sets = bits.each_ref().map(|set| set[number / 64] >> (number % 64) & 1 != 0);
        let wanted = EVENTS.iter().zip(in_sets).fold(0, |all, (events, in_set)| all | if in_set { *events } else { 0 });
        if wanted != 0 {
            watches.push(Watch::new(task.files.get(Fd(number as i32))?, wanted));
            asked.push((number, in_sets));
        }
    }
    poll::wait(task, &mut watches, deadline)?;

    let mut ready = 0;
    for (index, set) in bits.iter_mut().enumerate().filter(|(index, _)| !sets[*index].is_null()) {
        set.fill(0);
        for ((number, in_sets), watch) in asked.iter().zip(&watches) {
            if in_sets[index] && watch.ready & EVENTS[index] != 0 {
                set[number / 64] |= 1 << (number % 64);
                ready += 1;
            }
        }
        sets[index].write_slice(set)?;
    }
    Ok(ready)
}

pub fn select(
    task: &mut Task,
    count: i32,
    read: UserPtr<u64>,
    write: UserPtr<u64>,
    urgent: UserPtr<u64>,
    timeout: UserPtr<__kernel_old_timeval>,
) -> Result<usize> {
    // Unlike other calls, this one carries whole seconds over from the microseconds.
    let span = |time: __kernel_old_timeval| -> Option<Duration> {
        Some(Duration::from_secs(time.tv_sec.try_into().ok()?) + Duration::from_micros(time.tv_usec.try_into().ok()?))
    };
    let span = timeout.read_optional()?.map(|time| span(time).ok_or(Errno::EINVAL)).transpose()?;
    let wait = |deadline| select_until(task, count, [read, write, urgent], deadline);
    timed(task, span, |left| timeout.write(&time::timeval(left)), wait)
}

pub fn pselect6(
    task: &mut Task,
    count: i32,
    read: UserPtr<u64>,
    write: UserPtr<u64>,
    urgent: UserPtr<u64>,
    timeout: UserPtr<__kernel_timespec>,
    mask: UserPtr<[usize; 2]>,
) -> Result<usize> {
    let span = time::read_timespec(timeout)?;
    let [mask, mask_size] = mask.read_optional()?.unwrap_or_default();
    task.with_signal_mask(Addr(mask).ptr(), mask_size)?;
    let wait = |deadline| select_until(task, count, [read, write, urgent], deadline);
    timed(task, span, |left| timeout.write(&time::timespec(left)), wait)
}

pub fn epoll_create(task: &mut Task, size: i32) -> Result<Fd> {
    if size > 0 { epoll_create1(task, 0) } else { Err(Errno::EINVAL) }
}

pub fn epoll_create1(task: &mut Task, flags: u32) -> Result<Fd> {
    let close_on_exec = only(flags, EPOLL_CLOEXEC)? != 0;
    task.files.add(task, epoll::create(), close_on_exec)
}

pub fn epoll_ctl(task: &mut Task, list: Fd, operation: u32, fd: Fd, event: UserPtr<epoll_event>) -> Result<()> {
    let event = if operation == EPOLL_CTL_DEL { epoll_event { events: 0, data: 0 } } else { event.read()? };
    let (list, file) = (task.files.get_open(list)?, task.files.get_open(fd)?);
    list.object_as::<Epoll>().ok_or(Errno::EINVAL)?.control(operation, fd, &file, event.events, event.data)
}

fn epoll_for(
    task: &Task,
    list: Fd,
    events: UserPtr<epoll_event>,
    most: i32,
    timeout: Option<Duration>,
) -> Result<usize> {
    let list = task.files.get_open(list)?;
    let epoll = list.object_as::<Epoll>().filter(|_| most > 0).ok_or(Errno::EINVAL)?;
    epoll.wait(task, deadline(task, timeout), most as usize, |index, event| events.at(index).write(&event))
}

pub fn epoll_wait(task: &mut Task, list: Fd, events: UserPtr<epoll_event>, most: i32, timeout: i32) -> Result<usize> {
    epoll_for(task, list, events, most, milliseconds(timeout))
}

pub fn epoll_pwait(
    task: &mut Task,
    list: Fd,
    events: UserPtr<epoll_event>,
    most: i32,
    timeout: i32,
    mask: UserPtr<SigSet>,
    mask_size: usize,
) -> Result<usize> {
    task.with_signal_mask(mask, mask_size)?;
    epoll_wait(task, list, events, most, timeout)
}

pub fn epoll_pwait2(
    task: &mut Task,
    list: Fd,
    events: UserPtr<epoll_event>,
    most: i32,
    timeout: UserPtr<__kernel_timespec>,
    mask: UserPtr<SigSet>,
    mask_size: usize,
) -> Result<usize> {
    let timeout = time::read_timespec(timeout)?;
    task.with_signal_mask(mask, mask_size)?;
    epoll_for(task, list, events, most, timeout)
}
