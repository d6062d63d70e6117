//! The time, from the host's vDSO, which programs are given too.

use crate::{arch, call};
use core::time::Duration;
use holm_abi::calls::HostCall;
use holm_base::{time::Instant, user::Addr};
use linux_raw_sys::general::__kernel_timespec as Timespec;
use object::{
    NativeEndian,
    elf::{FileHeader64, SHT_DYNSYM},
    read::elf::{FileHeader, Sym},
};

type ReadClock = unsafe extern "C" fn(u32, *mut Timespec) -> i32;

pub struct Clock {
    vdso: usize,
    vdso_len: usize,
    read: Option<ReadClock>,
}

impl Clock {
    /// # Safety
    /// `vdso` is what `AT_SYSINFO_EHDR` gave, or 0.
    pub unsafe fn new(vdso: usize) -> Self {
        let mut vdso_len = 0;
        let mut find = || {
            // SAFETY: the host maps the vDSO's whole file, which ends with its section headers.
            let (header, file) = unsafe {
                let header = (vdso as *const FileHeader64<NativeEndian>).as_ref()?;
                let sections = usize::from(header.e_shnum(NativeEndian) * header.e_shentsize(NativeEndian));
                let len = header.e_shoff(NativeEndian) as usize + sections;
                (header, core::slice::from_raw_parts(vdso as *const u8, len))
            };
            vdso_len = file.len().next_multiple_of(holm_base::arch::PAGE);
            let symbols = header.sections(NativeEndian, file).ok()?.symbols(NativeEndian, file, SHT_DYNSYM).ok()?;
            let symbol =
                symbols.iter().find(|symbol| symbols.symbol_name(NativeEndian, symbol) == Ok(arch::VDSO_CLOCK))?;
            // SAFETY: the vDSO is linked at 0, and this function has this signature.
            Some(unsafe { core::mem::transmute::<usize, ReadClock>(vdso + symbol.st_value(NativeEndian) as usize) })
        };
        Self { read: find(), vdso, vdso_len }
    }

    pub fn vdso(&self) -> Option<core::ops::Range<Addr>> {
        (self.vdso != 0).then_some(Addr(self.vdso)..Addr(self.vdso + self.vdso_len))
    }

    #[inline]
    pub fn read(&self, clock: u32) -> Duration {
        let mut time = Timespec { tv_sec: 0, tv_nsec: 0 };
        // SAFETY: both write one `timespec`.
        unsafe {
            // When the vDSO falls back on a system call, `trap` refuses it.
            if self.read.is_none_or(|read| read(clock, &mut time) != 0) {
                call(HostCall::Clock, [clock as usize, &raw mut time as usize]);
            }
        }
        Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
    }
}

pub fn timespec(moment: Instant) -> Timespec {
    Timespec { tv_sec: (moment.0 / 1_000_000_000) as i64, tv_nsec: (moment.0 % 1_000_000_000) as i64 }
}
