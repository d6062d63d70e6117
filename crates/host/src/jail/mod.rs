//! The layers that confine an enclave. The keeper builds them, and the image starts inside them.

mod bpf;
mod filter;
mod landlock;
mod mounts;
mod users;

use crate::error::{Doing, Result};
use crate::survey::{self, Survey};
use crate::sys;
use holm_abi::boot::{Boot, Descriptor, Share};
use holm_policy::plan::{Access, Region};
use holm_policy::text::quote;
use rustix::fs::OFlags;
use rustix::process::{Resource, Rlimit};
use std::ffi::c_int;
use std::os::fd::{AsRawFd, OwnedFd};

pub use landlock::enter as enter_landlock;

/// A larger stack limit would change where the host puts mappings.
const MAX_STACK: u64 = 8 << 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    /// The enclave lives in a tree of mounts that holds only its shares, and makes path calls itself.
    Direct,
    /// The enclave can make no call that takes a path. The supervisor makes them.
    Forwarded,
}

impl Mode {
    /// The namespaces that the keeper starts in. Root needs no user namespace, and sees true owners without one.
    pub(crate) fn namespaces(self, is_root: bool) -> c_int {
        match self {
            Self::Direct if is_root => libc::CLONE_NEWNS | libc::CLONE_NEWPID,
            Self::Direct => libc::CLONE_NEWNS | libc::CLONE_NEWPID | libc::CLONE_NEWUSER,
            Self::Forwarded => 0,
        }
    }
}

/// What the first space needs to step into the jail.
pub struct Jail {
    pub boot: Boot,
    /// The descriptors that the boot record names.
    pub handed_over: Vec<OwnedFd>,
    pub landlock: Option<OwnedFd>,
}

/// Confines the calling process as far as a keeper can be, and prepares the rest.
pub fn build(survey: &Survey, mode: Mode) -> Result<Jail> {
    set_limits(survey)?;
    let shares = match mode {
        Mode::Direct => mounts::enter(survey)?,
        Mode::Forwarded => open_shares(survey)?,
    };
    sys::drop_capabilities().doing("drop capabilities")?;
    rustix::thread::set_no_new_privs(true).doing("give up new privileges")?;

    let landlock = landlock::Layer::build(mode, &shares)?;
    let direct = mode == Mode::Direct;
    let trust = filter::Trust {
        paths: direct,
        // A read-only mount lets a FIFO be opened for writing. Landlock does not, but its rights reach all that is nested.
        writing: landlock.is_some() && !survey.plan.nests_read_only(),
        kicks: direct || landlock.as_ref().is_some_and(|layer| layer.scopes_signals),
        binding: direct,
    };
    let mut boot = survey.boot.clone();
    boot.jail = filter::build(trust);

    let mut handed_over = Vec::new();
    for (region, fd) in shares {
        let owners_are_hidden = direct && (region.access == Access::Public || !survey.user.is_root);
        boot.shares.push(Share {
            path: survey::bytes(region.path.clone()),
            fd: fd.as_raw_fd(),
            is_folder: region.is_folder,
            writable: region.access == Access::Write,
            root_alias: Some(users::UNMAPPED).filter(|&alias| owners_are_hidden && alias != boot.program.uid),
        });
        handed_over.push(fd);
    }
    for file in &survey.inherited {
        let fd = match file.reopen.filter(|_| direct) {
            Some(flags) => rustix::fs::open(&file.name, flags | OFlags::NOFOLLOW | OFlags::CLOEXEC, 0.into()),
            None => rustix::io::fcntl_dupfd_cloexec(file.fd, 3),
        };
        let fd = fd.doing("pass a descriptor on")?;
        boot.program.descriptors.push(Descriptor {
            number: file.fd.as_raw_fd(),
            host: fd.as_raw_fd(),
            name: survey::bytes(file.name.clone()),
            controlling_terminal: file.controlling_terminal,
        });
        handed_over.push(fd);
    }
    Ok(Jail { boot, handed_over, landlock: landlock.map(|layer| layer.ruleset) })
}

fn open_shares(survey: &Survey) -> Result<Vec<(&Region, OwnedFd)>> {
    let visible = survey.plan.regions().iter().filter(|region| region.access != Access::Hidden);
    visible
        .map(|region| Ok((region, sys::open_path(&region.path).doing(&format!("open {}", quote(&region.path)))?)))
        .collect()
}

/// The program's true limits are in the boot record. These are the ones that its kernel needs.
fn set_limits(survey: &Survey) -> Result<()> {
    let set = |resource: Resource, soft: fn(u64, u64) -> u64| {
        let (current, maximum) = survey.boot.program.limits[resource as usize];
        rustix::process::setrlimit(resource, Rlimit { current: Some(soft(current, maximum)), maximum: Some(maximum) })
    };
    set(Resource::Stack, |_, hard| hard.min(MAX_STACK))
        .and_then(|()| set(Resource::Nofile, |_, hard| hard))
        .and_then(|()| set(Resource::Core, |_, _| 0))
        .doing("set the enclave's limits")?;
    if survey.boot.machine.pin {
        let cpus = survey::cpu_set(survey.boot.machine.cpus.iter().copied());
        rustix::thread::sched_setaffinity(None, &cpus).doing("move to the enclave's CPUs")?;
    }
    Ok(())
}
