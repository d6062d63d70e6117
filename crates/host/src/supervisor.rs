//! The supervisor's loop: answers requests, passes signals on, and notices the end.

use crate::error::{Doing, Result};
use crate::keeper::{Keeper, Message};
use crate::memory::{Limit, Sampler};
use crate::signals::{self, Signals};
use crate::{serve::Server, survey::Survey, sys};
use holm_abi::control::{Event, Hint, Outcome, Reply, Request};
use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::io::Errno;
use std::ops::ControlFlow::{self, Break, Continue};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::time::{Duration, Instant};

/// How long an enclave may leave its replies unread.
const PATIENCE: Timespec = Timespec { tv_sec: 10, tv_nsec: 0 };

/// A job that lasts this long gains more from a small supervisor than it loses by a few page faults at its end.
const SETTLING: Duration = Duration::from_millis(10);

pub enum Ending {
    /// As the enclave tells it.
    Told(Outcome, Vec<Hint>),
    /// A space died with this wait status.
    Lost(i32),
    OverLimit,
    /// Something that no working enclave does.
    Broken(&'static str),
}

struct Supervisor<'a> {
    keeper: &'a Keeper,
    signals: &'a Signals,
    server: Server<'a>,
    /// An event that the enclave had no room for. Further signals wait in the host's queue until it has gone.
    unsent: Option<Event>,
    /// Whether the enclave still has its end of the request socket.
    connected: bool,
    /// The signal that the program has stopped on.
    stopped: Option<i32>,
    /// Until then the next request is expected at any moment.
    eager: Instant,
}

pub fn serve(survey: &Survey, keeper: &Keeper, signals: &Signals, limit: Option<&Limit>) -> Result<Ending> {
    sys::drop_capabilities().doing("drop capabilities")?;
    let_go_of_streams(survey);
    let mut sampler = limit.and_then(|limit| limit.sampler(keeper.pid));
    let server = Server::new(survey, keeper.pid);
    let mut supervisor =
        Supervisor { keeper, signals, server, unsent: None, connected: true, stopped: None, eager: Instant::now() };
    let mut settling = Some(Instant::now() + SETTLING);
    loop {
        let due = settling.into_iter().chain(sampler.as_ref().map(Sampler::due)).min();
        let timeout = due.and_then(|due| due.saturating_duration_since(Instant::now()).try_into().ok());
        if let Break(ending) = supervisor.step(timeout) {
            return Ok(ending);
        }
        if settling.take_if(|due| *due <= Instant::now()).is_some() {
            crate::image::shed_own_pages();
        }
        if sampler.as_mut().is_some_and(Sampler::is_over_limit) {
            return Ok(Ending::OverLimit);
        }
    }
}

/// When the program closes a pipe, its other end must see that. Standard error stays, for Holm's own messages.
fn let_go_of_streams(survey: &Survey) {
    let Ok(placeholder) = sys::open_path("/") else { return };
    for number in
        survey.inherited.iter().map(|file| file.fd.as_raw_fd()).filter(|&number| number != libc::STDERR_FILENO)
    {
        // SAFETY: the number stays open, and nothing reads or writes through it again.
        unsafe { libc::dup2(placeholder.as_raw_fd(), number) };
    }
}

impl Supervisor<'_> {
    fn step(&mut self, timeout: Option<Timespec>) -> ControlFlow<Ending> {
        let Keeper { line, requests, events, .. } = self.keeper;
        let mut watched = [
            PollFd::new(line, PollFlags::IN),
            match self.unsent {
                None => PollFd::new(self.signals, PollFlags::IN),
                Some(_) => PollFd::new(events, PollFlags::OUT),
            },
            PollFd::new(requests, PollFlags::IN),
        ];
        let is_eager = Instant::now() < self.eager;
        if is_eager {
            rustix::thread::sched_yield();
        }
        let timeout = if is_eager || self.stopped.is_some() { Some(Timespec::default()) } else { timeout };
        _ = rustix::event::poll(&mut watched[..if self.connected { 3 } else { 2 }], timeout.as_ref());
        let [reported, signalled, requested] = watched.map(|watched| !watched.revents().is_empty());
        if reported {
            return Break(self.last_words(line.receive()));
        }
        if signalled {
            self.pass_signal()?;
        }
        if let Some(signal) = self.stopped.filter(|_| !signalled && !requested) {
            self.stop(signal);
        }
        if requested { self.answer() } else { Continue(()) }
    }

    /// The keeper has ended the enclave. If that had already said how the program ended, its word stands.
    fn last_words(&mut self, report: Option<Message>) -> Ending {
        let Some(Message::Lost { status }) = report else { return Ending::Broken("its keeper was killed") };
        while let Ok(Some((request, _))) = self.keeper.requests.receive() {
            if let Request::Ended { outcome, hints } = request {
                return Ending::Told(outcome, hints);
            }
        }
        Ending::Lost(status)
    }

    fn answer(&mut self) -> ControlFlow<Ending> {
        let (request, attached) = match self.keeper.requests.receive() {
            Ok(Some(message)) => message,
            Ok(None) => {
                self.connected = false;
                return Continue(());
            }
            Err(_) => return Break(Ending::Broken("it sent a malformed request")),
        };
        match request {
            Request::Call { call, values } => {
                let (reply, opened) = self.server.call(call, values, attached);
                self.eager = Instant::now() + holm_abi::EAGER;
                self.reply(&reply, opened)
            }
            Request::Fact { path } => crate::serve::fact(&path).iter().try_for_each(|piece| self.reply(piece, None)),
            Request::Stopped { signal } if signals::STOPPING.contains(&signal.into()) => {
                self.stopped = Some(signal.into());
                Continue(())
            }
            Request::Continued => {
                self.stopped = None;
                Continue(())
            }
            Request::Stopped { .. } => Break(Ending::Broken("it sent a malformed request")),
            Request::Ended { outcome, hints } => Break(Ending::Told(outcome, hints)),
        }
    }

    fn reply(&self, reply: &Reply, opened: Option<OwnedFd>) -> ControlFlow<Ending> {
        let requests = &self.keeper.requests;
        loop {
            match requests.send(reply, opened.as_ref().map(AsFd::as_fd)) {
                // If the enclave is gone, the keeper will say why.
                Ok(()) | Err(Errno::PIPE | Errno::CONNRESET) => return Continue(()),
                Err(Errno::AGAIN)
                    if rustix::event::poll(&mut [PollFd::new(requests, PollFlags::OUT)], Some(&PATIENCE)) != Ok(0) => {}
                Err(_) => return Break(Ending::Broken("it does not read its replies")),
            }
        }
    }

    /// Stops as the program has, so that the shell sees it. Other processes of the enclave may still run, and may
    /// continue the first, so a request wakes the supervisor for as long as it takes to answer.
    fn stop(&mut self, signal: i32) {
        let requests = &self.keeper.requests;
        signals::continue_on_input(requests, true);
        let has_request =
            || rustix::event::poll(&mut [PollFd::new(requests, PollFlags::IN)], Some(&Timespec::default())) != Ok(0);
        // Stopping would discard a SIGCONT that has come in the meantime.
        if !signals::is_pending(libc::SIGCONT) {
            signals::stop_unless(signal, || self.connected && has_request());
            // In an orphaned process group Linux discards the terminal's stop signals, and nobody would send SIGCONT.
            if !signals::is_pending(libc::SIGCONT) {
                _ = rustix::process::kill_process(rustix::process::getpid(), rustix::process::Signal::CONT);
            }
        }
        signals::continue_on_input(requests, false);
    }

    fn pass_signal(&mut self) -> ControlFlow<Ending> {
        let event = match self.unsent.take() {
            Some(event) => Some(event),
            None => self.next_event()?,
        };
        self.unsent = event.filter(|event| self.keeper.events.send(event, None) == Err(Errno::AGAIN));
        Continue(())
    }

    fn next_event(&mut self) -> ControlFlow<Ending, Option<Event>> {
        let Some(info) = self.signals.next() else { return Continue(None) };
        let signal = info.ssi_signo as i32;
        let to_group = match signal {
            libc::SIGCONT if signals::is_about_input(info.ssi_code) => return Continue(None),
            libc::SIGCONT => {
                self.stopped = None;
                self.keeper.resume();
                false
            }
            // About a child that this process had before it became Holm.
            libc::SIGCHLD if info.ssi_code > 0 => return Continue(None),
            libc::SIGCHLD => false,
            _ => match self.keeper.confirm(signal) {
                Some(Message::Confirmed(to_group)) => to_group,
                other => return Break(self.last_words(other)),
            },
        };
        if to_group && matches!(signal, libc::SIGTTIN | libc::SIGTTOU) {
            // The host has stopped the spaces itself.
            self.stopped = Some(signal);
            return Continue(None);
        }
        Continue(Some(Event::Signal {
            signal: signal as u8,
            from_terminal: to_group,
            code: info.ssi_code,
            pid: info.ssi_pid,
            uid: info.ssi_uid,
            value: info.ssi_ptr,
        }))
    }
}
