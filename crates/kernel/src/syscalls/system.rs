//! The machine, and a process's limits, usage and settings.

use super::{identity::find_process, only, require};
use crate::{
    arch, hints, machine,
    process::{self, Limit, Pid, Usage},
    signal::Signal,
    task::Task,
    time::{Clock, ticks},
};
use holm_abi::control::{Fact, Hint};
use holm_base::{
    Errno, Result, host,
    io::Sink,
    isle::isle,
    user::{Addr, UserPtr},
};
use linux_raw_sys::{general::*, prctl::*};

const AF_UNIX: u32 = 1;
const TIMER_SLACK: usize = 50_000;

pub fn uname(_: &mut Task, to: UserPtr<[[u8; 65]; 6]>) -> Result<()> {
    let machine = machine();
    let fields: [&[u8]; 6] = [b"Linux", &machine.host_name, &machine.release, &machine.version, arch::NAME, b"(none)"];
    to.write(&fields.map(|text| core::array::from_fn(|at| text.get(at).copied().filter(|_| at < 64).unwrap_or(0))))
}

/// Linux's `struct sysinfo`.
#[derive(Clone, Copy, Default, zerocopy::FromBytes)]
#[repr(C)]
pub struct SystemInfo {
    uptime: u64,
    loads: [u64; 3],
    total: u64,
    free: u64,
    shared_buffers_and_swap: [u64; 4],
    processes: u64,
    high_memory: [u64; 2],
    unit: u64,
}

/// The numbers in one of the host's files, in order, without their decimal points.
fn host_numbers(path: &[u8]) -> impl Iterator<Item = u64> + use<> {
    let Fact::File(mut text) = isle().fact(path) else { return alloc::vec::Vec::new().into_iter() };
    text.retain(|&byte| byte != b'.');
    let words = text.split(u8::is_ascii_whitespace).filter_map(|word| str::from_utf8(word).ok()?.parse().ok());
    words.collect::<alloc::vec::Vec<_>>().into_iter()
}

pub fn sysinfo(_: &mut Task, to: UserPtr<SystemInfo>) -> Result<()> {
    // glibc's `qsort` asks for the total, so the figures that take the supervisor's time are kept for a moment.
    static RECENT: holm_base::sync::Lock<Option<SystemInfo>> = holm_base::sync::Lock::new(None);
    let uptime = Clock::Machine(CLOCK_BOOTTIME).read().as_secs();
    let recent = RECENT.lock().filter(|recent| recent.uptime == uptime);
    let info = recent.unwrap_or_else(|| {
        let (mut loads, total) = (host_numbers(b"/proc/loadavg"), machine().memory);
        let loads = [(); 3].map(|()| (loads.next().unwrap_or(0) << 16) / 100);
        let free = crate::fs::free_memory().unwrap_or(0);
        *RECENT.lock().insert(SystemInfo { uptime, loads, total, free, unit: 1, ..SystemInfo::default() })
    });
    to.write(&SystemInfo { processes: process::all().len().min(u16::MAX.into()) as u64, ..info })
}

pub fn getrandom(_: &mut Task, to: UserPtr<u8>, len: usize, flags: u32) -> Result<usize> {
    require(!only(flags, GRND_NONBLOCK | GRND_RANDOM | GRND_INSECURE)? & (GRND_RANDOM | GRND_INSECURE) != 0)?;
    host::random(&mut Sink::user(to, len)?)
}

pub fn getrusage(task: &mut Task, who: i32, to: UserPtr<rusage>) -> Result<()> {
    task.memory.update_usage();
    let usage = match who {
        RUSAGE_CHILDREN => task.process.children_usage(),
        _ if who as u32 == RUSAGE_SELF => task.process.usage(),
        _ if who as u32 == RUSAGE_THREAD => Usage::of(&task.thread) + task.memory.usage(),
        _ => return Err(Errno::EINVAL),
    };
    to.write(&usage.record())
}

pub fn times(task: &mut Task, to: UserPtr<[u64; 4]>) -> Result<u64> {
    to.write_optional(&[ticks(task.process.cpu_time()), 0, ticks(task.process.children_usage().time), 0])?;
    Ok(ticks(Clock::MONOTONIC.read()))
}

pub fn prlimit64(task: &mut Task, id: Pid, resource: u32, new: UserPtr<Limit>, old: UserPtr<Limit>) -> Result<()> {
    let (new, process) = (new.read_optional()?, find_process(task, id)?);
    require(resource < RLIM_NLIMITS)?;
    let before = process.limit(resource);
    new.map_or(Ok(()), |new| process.set_limit(resource, new))?;
    old.write_optional(&before)
}

pub fn getrlimit(task: &mut Task, resource: u32, to: UserPtr<Limit>) -> Result<()> {
    prlimit64(task, Pid(0), resource, Addr::NULL.ptr(), to.non_null().ok_or(Errno::EFAULT)?)
}

pub fn setrlimit(task: &mut Task, resource: u32, from: UserPtr<Limit>) -> Result<()> {
    prlimit64(task, Pid(0), resource, from.non_null().ok_or(Errno::EFAULT)?, Addr::NULL.ptr())
}

pub fn personality(task: &mut Task, wanted: u32) -> Result<u32> {
    let mut settings = task.process.settings.lock();
    match wanted {
        u32::MAX => Ok(settings.personality),
        0 | process::NO_RANDOMIZE => Ok(core::mem::replace(&mut settings.personality, wanted)),
        _ => Err(hints::unimplemented(format_args!("personality({wanted:#x})"), Errno::EINVAL)),
    }
}

pub fn prctl(task: &mut Task, option: u32, value: usize) -> Result<usize> {
    let mut settings = task.process.settings.lock();
    let to = Addr(value);
    match option {
        PR_SET_PDEATHSIG => settings.parent_death_signal = Signal::optional(value.try_into().unwrap_or(-1))?,
        PR_GET_PDEATHSIG => {
            to.ptr().write(&settings.parent_death_signal.map_or(0, |signal| u32::from(signal.number())))?
        }
        PR_SET_DUMPABLE => settings.not_dumpable = require(value <= 1).map(|()| value == 0)?,
        PR_GET_DUMPABLE => return Ok((!settings.not_dumpable).into()),
        PR_SET_CHILD_SUBREAPER => settings.subreaper = value != 0,
        PR_GET_CHILD_SUBREAPER => to.ptr().write(&u32::from(settings.subreaper))?,
        PR_SET_THP_DISABLE => settings.no_huge_pages = value != 0,
        PR_GET_THP_DISABLE => return Ok(settings.no_huge_pages.into()),
        PR_SET_NAME => task.thread.set_name(&match to.ptr().read_string(15) {
            Err(Errno::ENAMETOOLONG) => to.ptr().read_vec(15),
            name => name,
        }?),
        PR_GET_NAME => {
            let mut name = task.thread.name();
            name.resize(16, 0);
            to.ptr().write_slice(&name)?;
        }
        // An enclave always has this set, and no capability in its bounding set.
        PR_SET_NO_NEW_PRIVS => require(value == 1)?,
        PR_GET_NO_NEW_PRIVS => return Ok(1),
        PR_CAPBSET_READ => require(value <= CAP_LAST_CAP as usize)?,
        PR_GET_KEEPCAPS | PR_GET_SECUREBITS | PR_GET_SECCOMP => {}
        PR_GET_TIMERSLACK => return Ok(TIMER_SLACK),
        // Linux refuses these too, when it is built without them.
        PR_SET_VMA | PR_SET_PTRACER => return Err(Errno::EINVAL),
        _ => return Err(hints::unimplemented(format_args!("prctl option {option}"), Errno::EINVAL)),
    }
    Ok(0)
}

/// The C library tries a local socket for every look-up of a user, so that alone explains no failure.
pub fn socket(_: &mut Task, family: u32) -> Result<()> {
    if family != AF_UNIX {
        hints::note(Hint::Network);
    }
    Err(Errno::EAFNOSUPPORT)
}
