//! What threads and processes have used.

use crate::{sched::Thread, time};
use core::{ops::Add, time::Duration};
use holm_base::user::zeroed;
use linux_raw_sys::general::rusage;

#[derive(Debug, Clone, Copy, Default)]
pub struct Usage {
    /// Time on a core. A system call is a function call, so all of it counts as the program's.
    pub time: Duration,
    pub switches: u64,
    pub minor_faults: u64,
    pub major_faults: u64,
    pub peak_kibibytes: u64,
}

impl Usage {
    pub fn of(thread: &Thread) -> Self {
        Self { time: thread.cpu_time(), switches: thread.switches(), ..Self::default() }
    }

    pub fn record(&self) -> rusage {
        rusage {
            ru_utime: time::timeval(self.time),
            ru_maxrss: self.peak_kibibytes as _,
            ru_minflt: self.minor_faults as _,
            ru_majflt: self.major_faults as _,
            ru_nvcsw: self.switches as _,
            ..zeroed()
        }
    }
}

impl Add for Usage {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            time: self.time + other.time,
            switches: self.switches + other.switches,
            minor_faults: self.minor_faults + other.minor_faults,
            major_faults: self.major_faults + other.major_faults,
            peak_kibibytes: self.peak_kibibytes.max(other.peak_kibibytes),
        }
    }
}
