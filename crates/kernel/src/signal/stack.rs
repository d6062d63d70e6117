//! A thread's alternate stack for handlers.

use holm_base::{Errno, Result, user::Addr};
use linux_raw_sys::general::{MINSIGSTKSZ, SS_AUTODISARM, SS_DISABLE, SS_ONSTACK};

/// Linux's `stack_t`.
#[derive(Clone, Copy, Default, zerocopy::FromBytes)]
#[repr(C)]
pub struct StackRecord {
    start: Addr,
    flags: u32,
    padding: u32,
    len: usize,
}

/// A length of zero means none.
#[derive(Clone, Copy, Default)]
pub struct AltStack {
    start: Addr,
    len: usize,
    /// The stack is forgotten while a handler runs.
    disarms: bool,
}

impl AltStack {
    pub fn holds(&self, sp: Addr) -> bool {
        sp > self.start && sp - self.start <= self.len
    }

    pub fn is_in_use(&self, sp: Addr) -> bool {
        !self.disarms && self.holds(sp)
    }

    /// Where a handler starts, if it can move here from `sp`.
    pub fn top(&self, sp: Addr) -> Option<Addr> {
        (self.len != 0 && !self.is_in_use(sp)).then(|| self.start + self.len)
    }

    pub fn handler_started(&mut self) {
        if self.disarms {
            *self = Self::default();
        }
    }

    pub fn record(&self, sp: Addr) -> StackRecord {
        let flag = |flag, set| if set { flag } else { 0 };
        let flags =
            flag(SS_DISABLE, self.len == 0) | flag(SS_ONSTACK, self.is_in_use(sp)) | flag(SS_AUTODISARM, self.disarms);
        StackRecord { start: self.start, flags, padding: 0, len: self.len }
    }

    pub fn set(&mut self, record: &StackRecord, sp: Addr) -> Result<()> {
        if self.is_in_use(sp) {
            return Err(Errno::EPERM);
        }
        let disarms = record.flags & SS_AUTODISARM != 0;
        *self = match record.flags & !SS_AUTODISARM {
            SS_DISABLE => Self::default(),
            0 | SS_ONSTACK if record.len < MINSIGSTKSZ as usize => return Err(Errno::ENOMEM),
            0 | SS_ONSTACK => Self { start: record.start, len: record.len, disarms },
            _ => return Err(Errno::EINVAL),
        };
        Ok(())
    }
}
