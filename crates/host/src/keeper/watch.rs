//! The keeper's life once the enclave runs. It has every signal blocked, and reads nothing that the enclave wrote.
//!
//! The supervisor now uses the memory that they share, so nothing here may allocate or borrow from a caller.

use super::line::{Line, Message};
use crate::signals::{self, Signals};
use crate::{children, jail::Mode, sys};
use rustix::event::{PollFd, PollFlags};
use rustix::io::Errno;
use rustix::process::{self, Signal, WaitOptions};
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd, RawFd};

/// Without `signals` the setup has failed, and there is only cleaning up to do.
///
/// # Safety
/// `line` is open, and this closes every other descriptor.
pub unsafe fn run(line: RawFd, signals: Option<Signals>, mode: Mode) -> ! {
    // SAFETY: the caller's promise.
    let line = unsafe {
        sys::close_all_but([line, signals.as_ref().map_or(line, |signals| signals.as_fd().as_raw_fd())]);
        Line(OwnedFd::from_raw_fd(line))
    };
    line.send(Message::Ready);
    if let Some(signals) = &signals {
        watch(&line, signals, mode);
    }
    end_spaces(mode);
    sys::exit()
}

/// Returns when the enclave has to end.
fn watch(line: &Line, signals: &Signals, mode: Mode) {
    loop {
        let mut watched = [PollFd::new(line, PollFlags::IN), PollFd::new(signals, PollFlags::IN)];
        _ = rustix::event::poll(&mut watched, None);
        if !watched[0].revents().is_empty() {
            let Some(Message::Confirm { signal }) = line.receive() else { return };
            line.send(Message::Confirmed(signals::take_pending(signal)));
        }
        if signals.next().is_some_and(|info| info.ssi_signo == libc::SIGCONT as u32) {
            signal_spaces(Signal::CONT, mode);
        }
        if let Some(status) = reap_finished() {
            return line.send(Message::Lost { status });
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
        // Process group 1 is how `kill` spells everyone, which here is only the namespace that this process leads.
        _ = process::kill_process_group(process::Pid::INIT, signal);
    } else {
        // Only this process reaps them, so none of the numbers can have passed to another process.
        children::each(process::getpid(), |space| _ = process::kill_process(space, signal));
    }
}

/// A space may start another while the list is being worked through, so this repeats until no child is left.
fn end_spaces(mode: Mode) {
    loop {
        signal_spaces(Signal::KILL, mode);
        // A pid namespace would end them by itself, but only a wait adds their CPU time to the job's.
        if process::wait(WaitOptions::empty()).is_err_and(|error| error == Errno::CHILD) {
            return;
        }
        while let Ok(Some(_)) = process::wait(WaitOptions::NOHANG) {}
    }
}
