//! Restartable sequences: a thread learns its CPU from memory, and code that it marks is aborted if interrupted.

use holm_base::{Errno, Result, arch::Registers, cpu::HostCpu, user::Addr};

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Rseq {
    pub area: Addr,
    /// The word that must stand before each abort handler.
    pub signature: u32,
}

#[derive(Clone, Copy, zerocopy::FromBytes)]
#[repr(C)]
struct Sequence {
    version_and_flags: u64,
    start: Addr,
    len: usize,
    abort: Addr,
}

impl Rseq {
    /// The size and alignment of the area.
    pub const SIZE: usize = 32;

    /// A program that has unmapped its area has no use for it.
    #[inline]
    pub fn publish(&self, cpu: HostCpu) {
        let _ = self.area.ptr().write(&[cpu.0; 2]);
    }

    pub fn withdraw(&self) -> Result<()> {
        self.area.ptr().write(&[0, u32::MAX])
    }

    pub(super) fn abort(&self, registers: &mut Registers) -> Result<()> {
        let current = (self.area + 8).ptr::<Addr>();
        let Some(sequence) = current.read()?.ptr::<Sequence>().read_optional()? else { return Ok(()) };
        if registers.ip() - sequence.start < sequence.len {
            if sequence.version_and_flags != 0 || (sequence.abort - 4).ptr::<u32>().read()? != self.signature {
                return Err(Errno::EINVAL);
            }
            registers.set_ip(sequence.abort);
        }
        current.write(&Addr::NULL)
    }
}
