//! Resource limits.

use super::Process;
use alloc::sync::Arc;
use core::sync::atomic::{AtomicU64, Ordering::Relaxed};
use holm_base::{Errno, Result};
use linux_raw_sys::general::{RLIM_NLIMITS, RLIMIT_CPU, RLIMIT_STACK};

/// Linux's `struct rlimit`.
#[derive(Debug, Clone, Copy, zerocopy::FromBytes)]
#[repr(C)]
pub struct Limit {
    pub soft: u64,
    pub hard: u64,
}

impl Limit {
    pub const NONE: u64 = u64::MAX;
}

pub struct Limits([(AtomicU64, AtomicU64); RLIM_NLIMITS as usize]);

impl Limits {
    pub fn new(limit: impl Fn(u32) -> Limit) -> Self {
        Self(
            core::array::from_fn(|resource| limit(resource as u32)).map(|limit| (limit.soft.into(), limit.hard.into())),
        )
    }
}

impl Process {
    /// `resource` is one of `RLIMIT_*`.
    #[inline]
    pub fn limit(&self, resource: u32) -> Limit {
        let (soft, hard) = &self.limits.0[resource as usize];
        Limit { soft: soft.load(Relaxed), hard: hard.load(Relaxed) }
    }

    pub fn set_limit(self: &Arc<Self>, resource: u32, limit: Limit) -> Result<()> {
        if limit.soft > limit.hard {
            return Err(Errno::EINVAL);
        }
        if limit.hard > self.limit(resource).hard {
            return Err(Errno::EPERM);
        }
        let (soft, hard) = &self.limits.0[resource as usize];
        soft.store(limit.soft, Relaxed);
        hard.store(limit.hard, Relaxed);
        match resource {
            RLIMIT_CPU => self.timers.limit_cpu_time(self),
            RLIMIT_STACK => self.memory().iter().for_each(|memory| memory.raise_stack_limit(limit.soft)),
            _ => {}
        }
        Ok(())
    }
}
