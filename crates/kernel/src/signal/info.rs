//! What a handler is told of a signal.

use super::Signal;
use crate::process::{Pid, Process};
use holm_base::{
    Result,
    user::{Addr, UserPtr},
};
use linux_raw_sys::general::{SI_KERNEL, SI_TIMER};

/// The part of `siginfo_t` that Linux keeps. What `fields` means depends on the signal and the code.
#[derive(Debug, Clone, Copy, Default, zerocopy::FromBytes)]
#[repr(C)]
pub struct SigInfo {
    pub number: i32,
    error: i32,
    pub code: i32,
    /// Padding to a program. Until a signal is taken, it tells one from a timer from one that claims to be.
    pub from_timer: i32,
    fields: [u64; 4],
}

fn pair(low: u32, high: u32) -> u64 {
    u64::from(high) << 32 | u64::from(low)
}

impl SigInfo {
    /// The size of the whole structure.
    pub const SIZE: usize = 128;

    fn new(signal: Signal, code: i32, fields: [u64; 4]) -> Self {
        Self { number: signal.number().into(), code, fields, ..Self::default() }
    }

    pub fn kernel(signal: Signal) -> Self {
        Self::new(signal, SI_KERNEL as i32, [0; 4])
    }

    pub fn sent(signal: Signal, code: i32, pid: Pid, uid: u32, value: u64) -> Self {
        Self::new(signal, code, [pair(pid.0, uid), value, 0, 0])
    }

    pub fn from(sender: &Process, signal: Signal, code: i32) -> Self {
        Self::sent(signal, code, sender.id(), crate::boot_record().program.uid, 0)
    }

    pub fn fault(signal: Signal, code: i32, address: Addr) -> Self {
        Self::new(signal, code, [address.0 as u64, 0, 0, 0])
    }

    /// `code` is one of `CLD_*`, and `ticks` the child's time on a CPU.
    pub fn child(signal: Signal, code: u32, child: Pid, status: u8, ticks: u64) -> Self {
        Self::new(signal, code as i32, [pair(child.0, crate::boot_record().program.uid), status.into(), ticks, 0])
    }

    pub fn timer(signal: Signal, id: i32, value: u64) -> Self {
        Self { from_timer: 1, ..Self::new(signal, SI_TIMER, [pair(id as u32, 0), value, 0, 0]) }
    }

    pub fn fields(&self) -> [u64; 4] {
        self.fields
    }

    pub fn timer_id(&self) -> Option<i32> {
        (self.from_timer != 0).then_some(self.fields[0] as i32)
    }

    pub fn set_overruns(&mut self, overruns: i32) {
        self.from_timer = 0;
        self.fields[0] = pair(self.fields[0] as u32, overruns as u32);
    }

    pub fn signal(&self) -> Signal {
        Signal::new(self.number).expect("a queued signal has a valid number")
    }

    pub fn write(&self, to: UserPtr<Self>) -> Result<()> {
        to.write(self)?;
        to.at(1).addr().ptr().write(&[0u8; Self::SIZE - size_of::<Self>()])
    }
}
