//! The keeper: a small trusted process that is the parent of every address space of one enclave.
//!
//! It exists so that the enclave ends with its supervisor even if that is killed outright, whatever the enclave does.
//! This is the supervisor's handle on it.
//!
//! The two share their memory, because copying it would add a tenth to the start. They take turns: the supervisor
//! waits while the keeper does `setup`, and from then on the keeper runs `watch`, which uses only its own stack.

mod line;
mod setup;
mod watch;

pub use line::{Line, Message};

use crate::channel::Channel;
use crate::error::{Doing, Error, Result};
use crate::image::{Image, Loader};
use crate::jail::Mode;
use crate::{memory::Limit, survey::Survey, sys};
use rustix::process::{Pid, Resource, Rlimit, Signal};
use std::cell::Cell;
use std::os::fd::{AsFd, AsRawFd};

/// Dropping it ends the enclave, and waits until nothing is left.
pub struct Keeper {
    pub pid: Pid,
    pub line: Line,
    pub requests: Channel,
    pub events: Channel,
    _stack: sys::Stack,
}

impl Keeper {
    /// Returns once the image runs in its jail.
    pub fn start(survey: &Survey, mode: Option<Mode>, image: &Image, limit: Option<&Limit>) -> Result<Self> {
        // The loader and the boot record are files, so the limit on their size must not apply yet.
        let file_size = rustix::process::getrlimit(Resource::Fsize);
        _ = rustix::process::setrlimit(Resource::Fsize, Rlimit { current: file_size.maximum, ..file_size });
        let loader = Loader::new(image)?;
        let attempt = |mode| Self::start_in(mode, survey, &loader, limit, file_size);
        match mode {
            Some(mode) => attempt(mode),
            None => attempt(Mode::Direct).or_else(|_| attempt(Mode::Forwarded)),
        }
        .map_err(|cause| Error::Jail(cause.to_string()))
    }

    fn start_in(
        mode: Mode,
        survey: &Survey,
        loader: &Loader,
        limit: Option<&Limit>,
        file_size: Rlimit,
    ) -> Result<Self> {
        let pair = || Channel::pair().doing("make a socket");
        let ((requests, far_requests), (events, far_events)) = (pair()?, pair()?);
        let (line, far_line) = Line::pair().doing("make a socket")?;
        let start = setup::Start { survey, mode, limit, file_size, loader, requests: far_requests, events: far_events };

        let (failure, mut stack) = (Cell::new(None), sys::Stack::new());
        let far_number = far_line.as_fd().as_raw_fd();
        let mut keep = || {
            let signals = setup::run(&start).map_err(|error| failure.set(Some(error))).ok();
            // SAFETY: the keeper has a descriptor table of its own, and `watch` never returns to the others' owners.
            unsafe { watch::run(far_number, signals, mode) }
        };
        // SAFETY: until the keeper's first message, or its death, this process only closes a descriptor and waits.
        // After it the keeper touches nothing but its stack, which is kept until it is reaped.
        let pid = unsafe { sys::share_memory(mode.namespaces(survey.user.is_root), &mut stack, &mut keep) };
        drop(far_line);
        let doing = if mode == Mode::Direct { "make the enclave's namespaces" } else { "start the enclave's keeper" };
        let keeper = Self { pid: pid.doing(doing)?, line, requests, events, _stack: stack };
        match keeper.line.receive() {
            Some(_) => failure.take().map_or(Ok(keeper), Err),
            None => Err(rustix::io::Errno::CHILD).doing("hear from the enclave's keeper"),
        }
    }

    /// Asks whether a signal that the supervisor received went to its whole process group. Linux signals a group's
    /// newest member first, so by now the keeper has it or never will.
    pub fn confirm(&self, signal: i32) -> Option<Message> {
        self.line.send(Message::Confirm { signal });
        self.line.receive()
    }

    /// Continues the keeper and the spaces, in case the host stopped them.
    pub fn resume(&self) {
        _ = rustix::process::kill_process(self.pid, Signal::CONT);
    }
}

impl Drop for Keeper {
    fn drop(&mut self) {
        self.line.hang_up();
        self.resume();
        sys::reap(self.pid);
    }
}
