//! The keeper's first job: it builds the jail, and starts the image in it.

use crate::channel::Channel;
use crate::error::{Doing, Result};
use crate::image::{self, Loader};
use crate::jail::{self, Mode};
use crate::signals::{self, Signals};
use crate::{memory::Limit, survey::Survey, sys};
use rustix::io::FdFlags;
use rustix::process::{self, Resource, Rlimit, Signal};
use std::{convert::Infallible, fs::File, os::fd::AsRawFd, ptr};

pub struct Start<'a> {
    pub survey: &'a Survey,
    pub mode: Mode,
    pub limit: Option<&'a Limit>,
    pub file_size: Rlimit,
    pub loader: &'a Loader,
    pub requests: Channel,
    pub events: Channel,
}

/// Returns the signals that the keeper has to watch.
pub fn run(start: &Start) -> Result<Signals> {
    _ = rustix::thread::set_name(c"holm-keeper");
    signals::restore_default(libc::SIGCHLD);
    let signals = Signals::watch(signals::bit(libc::SIGCHLD) | signals::bit(libc::SIGCONT))?;
    let jail = jail::build(start.survey, start.mode)?;
    // The line tells of the supervisor's death, but a stopped keeper must be woken to see it.
    process::set_parent_process_death_signal(Some(Signal::CONT)).doing("watch the supervisor")?;

    let boot = image::memory_file(&holm_abi::encode(&jail.boot))?;
    let mut failure = None;
    sys::vfork(libc::SIGCHLD, || failure = become_image(start, &jail, &boot).err()).doing("start the enclave")?;
    failure.map_or(Ok(signals), Err)
}

/// Runs in the first space.
fn become_image(start: &Start, jail: &jail::Jail, boot: &File) -> Result<Infallible> {
    const _: () = assert!(holm_abi::fd::REQUESTS == 0 && holm_abi::fd::EVENTS == 1 && holm_abi::fd::BOOT == 2);
    if let Some(limit) = start.limit {
        limit.join().doing("join the enclave's cgroup")?;
    }
    process::setrlimit(Resource::Fsize, start.file_size).doing("set the enclave's limits")?;
    process::set_parent_process_death_signal(Some(Signal::KILL)).doing("watch the keeper")?;
    // SAFETY: marking descriptors to be closed by `execve` closes none yet.
    sys::check(unsafe { libc::syscall(libc::SYS_close_range, 3, u32::MAX, libc::CLOSE_RANGE_CLOEXEC) })
        .doing("close descriptors, which needs Linux 5.11")?;
    rustix::stdio::dup2_stdin(&start.requests)
        .and_then(|()| rustix::stdio::dup2_stdout(&start.events))
        .and_then(|()| rustix::stdio::dup2_stderr(boot))
        .and_then(|()| jail.handed_over.iter().try_for_each(|fd| rustix::io::fcntl_setfd(fd, FdFlags::empty())))
        .and_then(|()| rustix::io::fcntl_setfd(&start.loader.source, FdFlags::empty()))
        .doing("arrange the enclave's descriptors")?;
    if let Some(ruleset) = &jail.landlock {
        jail::enter_landlock(ruleset).doing("apply Landlock")?;
    }
    let (args, env) = ([c"holm-enclave".as_ptr(), ptr::null()], [ptr::null::<u8>()]);
    let image = start.loader.program.as_raw_fd();
    // SAFETY: the path is a C string, and both lists end with a null pointer.
    unsafe { libc::syscall(libc::SYS_execveat, image, c"".as_ptr(), &args, &env, libc::AT_EMPTY_PATH) };
    Err(std::io::Error::last_os_error()).doing("execute the kernel image")
}
