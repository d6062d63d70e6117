//! The state that a program inherits from its caller, and the machine that it is given.

use super::bytes;
use crate::error::{Doing, Error, Result};
use crate::{Job, signals};
use holm_abi::boot::{Bytes, Machine, Program};
use holm_policy::{cpus::CpuList, size::Size};
use rustix::{process, thread::CpuSet};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::{array, env, fs, path::PathBuf};

const LEAST_MEMORY: Size = Size(4 << 20);

/// What `--clean-env` keeps, so that the program can still find commands.
const HARMLESS_VARIABLES: &[&str] = &["PATH"];

pub fn environment(job: &Job) -> Result<Vec<Bytes>> {
    let is_kept =
        |name: &std::ffi::OsString| !job.clean_env || HARMLESS_VARIABLES.iter().any(|harmless| name == harmless);
    let join = |name: &[u8], value: &[u8]| [name, b"=", value].concat();
    let kept = env::vars_os().filter(|(name, _)| is_kept(name));
    let mut variables: Vec<Bytes> = kept.map(|(name, value)| join(name.as_bytes(), value.as_bytes())).collect();
    for setting in &job.env {
        let mut parts = setting.as_bytes().splitn(2, |&byte| byte == b'=');
        let name = parts.next().filter(|name| !name.is_empty()).ok_or_else(|| Error::Variable(setting.clone()))?;
        let value = parts.next().map(<[u8]>::to_vec).or_else(|| env::var_os(setting).map(OsStringExt::into_vec));
        let start = join(name, b"");
        variables.retain(|variable| !variable.starts_with(&start));
        variables.extend(value.map(|value| join(name, &value)));
    }
    Ok(variables)
}

/// Also clears this process's umask, which is the only way to read it. The kernel applies it from here on.
pub fn program(job: &Job, path: PathBuf, env: Vec<Bytes>, cwd: PathBuf) -> Program {
    let limit = |resource: usize| {
        let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
        // SAFETY: the pointer is to a live `rlimit`.
        unsafe { libc::getrlimit(resource as _, &mut limit) };
        (limit.rlim_cur, limit.rlim_max)
    };
    // SAFETY: this value only asks for the personality.
    let personality = unsafe { libc::personality(0xffff_ffff) };
    Program {
        path: bytes(path),
        args: job.command.iter().map(|arg| arg.as_bytes().to_vec()).collect(),
        env,
        cwd: bytes(cwd),
        descriptors: Vec::new(),
        pid: std::process::id(),
        parent_pid: std::os::unix::process::parent_id(),
        uid: process::geteuid().as_raw(),
        gid: process::getegid().as_raw(),
        groups: process::getgroups().unwrap_or_default().into_iter().map(|group| group.as_raw()).collect(),
        umask: process::umask(rustix::fs::Mode::empty()).bits(),
        nice: process::getpriority_process(None).unwrap_or(0),
        limits: array::from_fn(limit),
        ignored_signals: signals::ignored(),
        blocked_signals: signals::blocked(),
        randomize_layout: personality == -1 || personality & libc::ADDR_NO_RANDOMIZE == 0,
    }
}

/// The supervisor and the keeper act on process ids that they read in `/proc`, so those have to be its own namespace's.
pub fn check_proc() -> Result<()> {
    let own = fs::read_link("/proc/self").is_ok_and(|id| id.as_os_str() == &*std::process::id().to_string());
    own.then_some(()).ok_or_else(|| Error::Jail("/proc shows another pid namespace; mount one for this".into()))
}

pub fn cpu_set(cpus: impl IntoIterator<Item = u32>) -> CpuSet {
    let mut set = CpuSet::new();
    cpus.into_iter().for_each(|cpu| set.set(cpu as usize));
    set
}

pub fn machine(job: &Job) -> Result<Machine> {
    let affinity = rustix::thread::sched_getaffinity(None).doing("read this process's CPUs")?;
    let allowed: CpuList = (0..CpuSet::MAX_CPU as u32).filter(|&cpu| affinity.is_set(cpu as usize)).collect();
    let cpus: Vec<u32> = job.cpus.as_ref().unwrap_or(&allowed).iter().collect();
    if let Some(&cpu) = cpus.iter().find(|&&cpu| !allowed.contains(cpu)) {
        return Err(Error::Cpu { cpu, allowed });
    }
    if job.memory.is_some_and(|limit| limit < LEAST_MEMORY) {
        return Err(Error::TooLittleMemory(LEAST_MEMORY));
    }
    let possible =
        fs::read_to_string("/sys/devices/system/cpu/possible").ok().and_then(|list| list.trim().parse().ok());
    let highest = possible.unwrap_or(allowed).iter().next_back().unwrap_or(0);
    let totals = rustix::system::sysinfo();
    let names = rustix::system::uname();
    Ok(Machine {
        cpus,
        possible_cpus: highest + 1,
        pin: job.cpus.is_some(),
        poll: job.poll,
        memory: (totals.totalram * u64::from(totals.mem_unit)).min(job.memory.map_or(u64::MAX, |limit| limit.0)),
        host_name: job.name.as_ref().map_or(names.nodename().to_bytes(), |name| name.as_bytes()).to_vec(),
        release: names.release().to_bytes().to_vec(),
        version: names.version().to_bytes().to_vec(),
    })
}
