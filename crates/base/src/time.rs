//! Moments on the monotonic clock.

use crate::isle::isle;
use core::{ops, time::Duration};
use linux_raw_sys::general::CLOCK_MONOTONIC;

/// Nanoseconds on `CLOCK_MONOTONIC`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Instant(pub u64);

impl Instant {
    pub const NEVER: Self = Self(u64::MAX);

    pub fn now() -> Self {
        Self::default() + read_clock(CLOCK_MONOTONIC)
    }

    /// The moment `wait` from now, or never.
    pub fn after(wait: Option<Duration>) -> Self {
        wait.map_or(Self::NEVER, |wait| Self::now() + wait)
    }
}

impl ops::Add<Duration> for Instant {
    type Output = Self;

    fn add(self, span: Duration) -> Self {
        Self(self.0.saturating_add(span.as_nanos().try_into().unwrap_or(u64::MAX)))
    }
}

/// Zero if the first moment is the earlier.
impl ops::Sub for Instant {
    type Output = Duration;

    fn sub(self, earlier: Self) -> Duration {
        Duration::from_nanos(self.0.saturating_sub(earlier.0))
    }
}

/// Reads one of the machine's clocks, such as `CLOCK_REALTIME`.
pub fn read_clock(clock: u32) -> Duration {
    isle().clock(clock)
}
