//! The end of the enclave.
//!
//! The first process may leave others behind that are still writing its output, as `tee >(gzip >log.gz)` does, or that
//! would wait for ever, as an agent does. So the enclave goes on for as long as they work.

use super::{Ending, thread_total};
use crate::{
    hints,
    sched::{self, Timer, Wake},
    signal::{SigSet, Signal},
};
use alloc::sync::Arc;
use core::time::Duration;
use holm_abi::control::{Hint, Outcome};
use holm_base::{host, sync::Lock, time::Instant};

/// What is left behind is working if it has had a core for a twentieth of each such period.
const PERIOD: Duration = Duration::from_millis(250);

/// How the first process ended, and the timer for the next look at the rest.
static LINGERING: Lock<Option<(Ending, Timer)>> = Lock::new(None);

fn end(ending: Ending) -> ! {
    let mut hints = hints::take();
    let left =
        super::all().iter().filter(|process| process.id != super::first::id() && process.thread_count() > 0).count();
    hints.extend((thread_total() > 0 && left > 0).then_some(Hint::LeftBehind(left as u32)));
    let outcome = match ending {
        Ending::Exited(status) => Outcome::Exited(status),
        Ending::Killed(signal) => Outcome::Killed { signal: signal.number() },
    };
    crate::trace::close();
    host::end(outcome, hints)
}

/// Holds the cores' busy time at the start of a period.
struct Look(Duration);

impl Look {
    fn later() -> Timer {
        Timer::start_running(Instant::now() + PERIOD, Arc::new(Self(sched::busy_time())))
    }
}

impl Wake for Look {
    fn wake(&self) {
        if let Some((ending, timer)) = &mut *LINGERING.lock() {
            if sched::busy_time() - self.0 < PERIOD / 20 {
                end(*ending);
            }
            *timer = Self::later();
        }
    }
}

/// Ends the enclave if this was all that it waited for. `first` is the ending of the first process, if this is it.
pub(super) fn process_ends(first: Option<Ending>) {
    let mut lingering = LINGERING.lock();
    match first.or(lingering.as_ref().map(|(ending, _)| *ending)) {
        Some(ending) if thread_total() == 0 || matches!(ending, Ending::Killed(_)) => end(ending),
        Some(ending) if first.is_some() => *lingering = Some((ending, Look::later())),
        _ => {}
    }
}

/// Once the first process is gone, a signal to `holm` acts as it does by default.
pub fn end_on_signal(signal: Signal) {
    if LINGERING.lock().is_some() && !(SigSet::HARMLESS | SigSet::STOPPING).contains(signal) {
        end(Ending::Killed(signal));
    }
}
