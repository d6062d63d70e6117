//! Clocks, timers, and time as programs write it.

mod clock;
mod timers;

pub use clock::Clock;
pub use timers::{Notice, Setting, TimerId, Timers};

use core::time::Duration;
use holm_base::{Errno, Result, user::UserPtr};
use linux_raw_sys::general::{__kernel_old_timeval as Timeval, __kernel_timespec as Timespec};

pub const TICKS_PER_SECOND: u64 = 100;

pub fn ticks(time: Duration) -> u64 {
    time.as_millis() as u64 * TICKS_PER_SECOND / 1000
}

fn duration(seconds: i64, fraction: i64, per_second: u32) -> Result<Duration> {
    let fraction = u32::try_from(fraction).ok().filter(|&fraction| fraction < per_second);
    let (seconds, fraction) = u64::try_from(seconds).ok().zip(fraction).ok_or(Errno::EINVAL)?;
    Ok(Duration::new(seconds, fraction * (1_000_000_000 / per_second)))
}

pub fn from_timespec(time: Timespec) -> Result<Duration> {
    duration(time.tv_sec, time.tv_nsec, 1_000_000_000)
}

pub fn from_timeval(time: Timeval) -> Result<Duration> {
    duration(time.tv_sec, time.tv_usec, 1_000_000)
}

/// `None` for a null pointer.
pub fn read_timespec(from: UserPtr<Timespec>) -> Result<Option<Duration>> {
    from.read_optional()?.map(from_timespec).transpose()
}

pub fn timespec(time: Duration) -> Timespec {
    Timespec { tv_sec: time.as_secs() as i64, tv_nsec: time.subsec_nanos().into() }
}

pub fn timeval(time: Duration) -> Timeval {
    Timeval { tv_sec: time.as_secs() as i64, tv_usec: time.subsec_micros().into() }
}
