//! The keeper: a small trusted process that is the parent of every address space of one enclave.
//!
//! It exists so that the enclave ends with its supervisor even if that is killed outright, whatever the enclave does.
//! This is the supervisor's handle on it; `inside` is the process itself.

mod inside;

use crate::channel::Channel;
use crate::error::{Doing, Error, Result};
use crate::image::{Image, Loader};
use crate::jail::Mode;
use crate::{memory::Limit, survey::Survey, sys};
use rustix::process::{Pid, Resource, Rlimit, Signal};
use serde::{Deserialize, Serialize};
use std::os::fd::{AsFd, AsRawFd};

/// The supervisor's one question: did this signal reach you too? To close the line instead ends the enclave.
#[derive(Debug, Serialize, Deserialize)]
struct Confirm {
    signal: i32,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Report {
    Started,
    NotStarted(String),
    Confirmed(bool),
    /// A space failed, with this wait status, or the last one is gone. The keeper ends the rest and exits.
    Lost {
        status: i32,
    },
}

/// Dropping it ends the enclave, and waits until nothing is left.
pub struct Keeper {
    pub pid: Pid,
    pub line: Channel,
    pub requests: Channel,
    pub events: Channel,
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
    }

    fn start_in(
        mode: Mode,
        survey: &Survey,
        loader: &Loader,
        limit: Option<&Limit>,
        file_size: Rlimit,
    ) -> Result<Self> {
        let pair = || Channel::pair().doing("make a socket");
        let ((line, far_line), (requests, far_requests), (events, far_events)) = (pair()?, pair()?, pair()?);
        let start =
            inside::Start { survey, mode, limit, file_size, loader, requests: far_requests, events: far_events };
        let pid = sys::fork(mode.namespaces(survey.user.is_root), || {
            // SAFETY: this copy of the supervisor's end is never used or dropped. Left open, it would hide a death.
            unsafe { libc::close(line.as_fd().as_raw_fd()) };
            inside::keep(start, far_line)
        });
        let doing = if mode == Mode::Direct { "make the enclave's namespaces" } else { "start the enclave's keeper" };
        let keeper = Self { pid: pid.doing(doing)?, line, requests, events };

        match keeper.report() {
            Some(Report::Started) => Ok(keeper),
            Some(Report::NotStarted(cause)) => Err(Error::Jail(cause)),
            _ => Err(Error::Jail("its keeper died".into())),
        }
    }

    /// Waits for the next report. `None` if the keeper has died.
    pub fn report(&self) -> Option<Report> {
        self.line.receive().ok()?.map(|(report, _)| report)
    }

    /// Asks whether a signal that the supervisor received went to its whole process group. Linux signals a group's
    /// newest member first, so by now the keeper has it or never will.
    pub fn confirm(&self, signal: i32) -> Option<Report> {
        _ = self.line.send(&Confirm { signal }, None);
        self.report()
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
