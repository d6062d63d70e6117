//! The keeper's own process. It starts with every signal blocked, and never reads anything that the enclave wrote.

use super::{Confirm, Report};
use crate::channel::Channel;
use crate::error::{Doing, Result};
use crate::image::{self, Loader};
use crate::jail::{self, Mode};
use crate::signals::{self, Signals};
use crate::{memory::Limit, survey::Survey, sys};
use rustix::event::{PollFd, PollFlags};
use rustix::io::{Errno, FdFlags};
use rustix::process::{self, Resource, Rlimit, Signal, WaitOptions};
use std::os::fd::{AsFd, AsRawFd};
use std::{convert::Infallible, fs::File, ptr};

pub struct Start<'a> {
    pub survey: &'a Survey,
    pub mode: Mode,
    pub limit: Option<&'a Limit>,
    pub file_size: Rlimit,
    pub loader: &'a Loader,
    pub requests: Channel,
    pub events: Channel,
}

pub fn keep(start: Start, line: Channel) {
    let mode = start.mode;
    match begin(start) {
        Ok(signals) => {
            // SAFETY: `begin` has dropped what it owned, and this process exits without returning to the others' owners.
            unsafe { sys::close_all_but(&[line.as_fd().as_raw_fd(), signals.as_fd().as_raw_fd()]) };
            _ = line.send(&Report::Started, None);
            watch(&line, &signals, mode);
        }
        Err(error) => _ = line.send(&Report::NotStarted(error.to_string()), None),
    }
    end_spaces(mode);
}

fn begin(start: Start) -> Result<Signals> {
    _ = rustix::thread::set_name(c"holm-keeper");
    signals::restore_default(libc::SIGCHLD);
    let signals = Signals::watch(signals::bit(libc::SIGCHLD) | signals::bit(libc::SIGCONT))?;
    let jail = jail::build(start.survey, start.mode)?;
    // The line tells of the supervisor's death, but a stopped keeper must be woken to see it.
    process::set_parent_process_death_signal(Some(Signal::CONT)).doing("watch the supervisor")?;

    let boot = image::memory_file(&holm_abi::encode(&jail.boot))?;
    let mut failure = None;
    sys::vfork(libc::SIGCHLD, || failure = become_image(&start, &jail, &boot).err()).doing("start the enclave")?;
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

/// Returns when the enclave has to end.
fn watch(line: &Channel, signals: &Signals, mode: Mode) {
    loop {
        let mut watched = [PollFd::new(line, PollFlags::IN), PollFd::new(signals, PollFlags::IN)];
        _ = rustix::event::poll(&mut watched, None);
        if !watched[0].revents().is_empty() {
            let Ok(Some((Confirm { signal }, _))) = line.receive() else { return };
            _ = line.send(&Report::Confirmed(signals::take_pending(signal)), None);
        }
        if signals.next().is_some_and(|info| info.ssi_signo == libc::SIGCONT as u32) {
            signal_spaces(Signal::CONT, mode);
        }
        if let Some(status) = reap_finished() {
            _ = line.send(&Report::Lost { status }, None);
            return;
        }
    }
}

/// Returns the status of a space that failed, since it may have held the kernel's locks, or 0 if none is left.
fn reap_finished() -> Option<i32> {
    loop {
        match process::wait(WaitOptions::NOHANG) {
            Ok(Some((_, status))) if status.as_raw() == 0 => {}
            Ok(other) => return other.map(|(_, status)| status.as_raw()),
            Err(_) => return Some(0),
        }
    }
}

fn signal_spaces(signal: Signal, mode: Mode) {
    if mode == Mode::Direct && process::getpid().is_init() {
        // SAFETY: the call touches no memory, and reaches only the pid namespace that this process is the first of.
        unsafe { libc::kill(-1, signal.as_raw()) };
    } else {
        // Only this process reaps them, so none of the numbers can have passed to another process.
        sys::children_of(process::getpid()).into_iter().for_each(|space| _ = process::kill_process(space, signal));
    }
}

/// A space may start another while the list is being worked through, so this repeats until no child is left.
fn end_spaces(mode: Mode) {
    loop {
        signal_spaces(Signal::KILL, mode);
        // The end of a pid namespace's first process waits for the rest, and the two can overlap.
        if mode == Mode::Direct || process::wait(WaitOptions::empty()).is_err_and(|error| error == Errno::CHILD) {
            return;
        }
        while let Ok(Some(_)) = process::wait(WaitOptions::NOHANG) {}
    }
}
