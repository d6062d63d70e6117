//! The parts of Linux's behaviour that are x86-64's own.

pub mod frame;
pub mod table;

use crate::{hints, task::Task};
use holm_base::{Errno, Result, user::Addr};

pub const NAME: &[u8] = b"x86_64";
pub const ELF_MACHINE: u16 = object::elf::EM_X86_64;

const ARCH_SET_GS: u32 = 0x1001;
const ARCH_SET_FS: u32 = 0x1002;
const ARCH_GET_FS: u32 = 0x1003;
const ARCH_GET_CPUID: u32 = 0x1011;
const ARCH_GET_XCOMP_SUPP: u32 = 0x1021;
const ARCH_GET_XCOMP_PERM: u32 = 0x1022;

fn arch_prctl(task: &mut Task, option: u32, address: Addr) -> Result<usize> {
    match option {
        ARCH_SET_FS => task.context.set_thread_pointer(address).map_err(|_| Errno::EPERM)?,
        ARCH_GET_FS => address.ptr().write(&task.context.thread_pointer())?,
        ARCH_GET_CPUID => return Ok(1),
        ARCH_GET_XCOMP_SUPP | ARCH_GET_XCOMP_PERM => address.ptr().write(&holm_base::arch::vector_features())?,
        ARCH_SET_GS => return Err(hints::unimplemented(format_args!("arch_prctl(ARCH_SET_GS)"), Errno::EINVAL)),
        _ => return Err(Errno::EINVAL),
    }
    Ok(0)
}
