//! Mapping, locking and placing memory.

use super::{only, require};
use crate::{
    fs::Fd,
    memory::{MapRequest, Placement, Policy},
    task::Task,
};
use holm_base::{
    Errno, Result,
    arch::PAGE,
    host::memory::{self as host, Nodes, Pages},
    user::{Addr, UserPtr},
};
use linux_raw_sys::{
    general::{membarrier_cmd::*, *},
    mempolicy::{MPOL_F_ADDR, MPOL_F_MEMS_ALLOWED, MPOL_F_NODE},
};

const RIGHTS: u32 = PROT_READ | PROT_WRITE | PROT_EXEC;

pub fn mmap(task: &mut Task, at: Addr, len: usize, protection: u32, flags: u32, fd: Fd, offset: u64) -> Result<Addr> {
    require(offset.is_multiple_of(PAGE as u64))?;
    let file = (flags & MAP_ANONYMOUS == 0).then(|| task.files.get(fd)).transpose()?;
    require(len != 0)?;
    let len = len.checked_next_multiple_of(PAGE).ok_or(Errno::ENOMEM)?;
    let kind = match flags & MAP_TYPE {
        MAP_SHARED_VALIDATE if file.is_some() && flags & !0x3_ffff & !MAP_FIXED_NOREPLACE != 0 => {
            Err(Errno::EOPNOTSUPP)
        }
        MAP_SHARED_VALIDATE if file.is_some() => Ok(MAP_SHARED),
        kind @ (MAP_SHARED | MAP_PRIVATE) => Ok(kind),
        _ => Err(Errno::EINVAL),
    }?;
    let place = match flags {
        _ if flags & MAP_FIXED_NOREPLACE != 0 => Placement::Exactly(at),
        _ if flags & MAP_FIXED != 0 => Placement::Fixed(at),
        _ => Placement::Near(at),
    };
    let (protection, flags, file) = (protection & RIGHTS, flags & !MAP_TYPE | kind, file.map(|file| (file, offset)));
    task.memory.map(task, MapRequest { place, len, protection, flags, file })
}

pub fn munmap(task: &mut Task, at: Addr, len: usize) -> Result<()> {
    task.memory.unmap(Pages::new(at, len).ok().filter(|pages| !pages.is_empty()).ok_or(Errno::EINVAL)?)
}

pub fn mprotect(task: &mut Task, at: Addr, len: usize, protection: u32) -> Result<()> {
    only(protection, RIGHTS | PROT_SEM | PROT_GROWSDOWN)?;
    let pages = Pages::new(at, len)?;
    if pages.is_empty() {
        Ok(())
    } else {
        task.memory.protect(pages, protection & RIGHTS, protection & PROT_GROWSDOWN != 0)
    }
}

/// An enclave has no protection keys to give.
pub fn pkey_alloc(_: &mut Task) -> Result<()> {
    Err(Errno::ENOSPC)
}

pub fn pkey_free(_: &mut Task) -> Result<()> {
    Err(Errno::EINVAL)
}

pub fn pkey_mprotect(task: &mut Task, at: Addr, len: usize, protection: u32, key: i32) -> Result<()> {
    require(key == -1)?;
    mprotect(task, at, len, protection)
}

pub fn mremap(task: &mut Task, at: Addr, old_len: usize, len: usize, flags: u32, to: Addr) -> Result<Addr> {
    only(flags, MREMAP_MAYMOVE | MREMAP_FIXED | MREMAP_DONTUNMAP)?;
    let len = Pages::new(Addr::NULL, len).map_err(|_| Errno::EINVAL)?.len();
    require(len != 0 && at.is_page_aligned() && (flags == 0 || flags & MREMAP_MAYMOVE != 0))?;
    let old = Pages::new(at, old_len).map_err(|_| Errno::EFAULT)?;
    require(flags & MREMAP_DONTUNMAP == 0 || old.len() == len)?;
    task.memory.remap(task, old, len, flags, to)
}

pub fn madvise(task: &mut Task, at: Addr, len: usize, advice: u32) -> Result<()> {
    task.memory.advise(Pages::new(at, len)?, advice)
}

pub fn brk(task: &mut Task, end: Addr) -> Result<Addr> {
    Ok(task.memory.set_break(task, end))
}

pub fn mincore(task: &mut Task, at: Addr, len: usize, to: UserPtr<u8>) -> Result<()> {
    task.memory.report_resident(Pages::new(at, len)?, to)
}

pub fn msync(task: &mut Task, at: Addr, len: usize, flags: u32) -> Result<()> {
    let (pages, flags) = (Pages::new(at, len)?, only(flags, MS_ASYNC | MS_SYNC | MS_INVALIDATE)?);
    let sync = || task.memory.sync(pages, flags);
    if flags & MS_SYNC != 0 { crate::sched::aside(task, sync) } else { sync() }
}

/// The pages that hold any of these bytes.
fn covering(at: Addr, len: usize) -> Result<Pages> {
    Pages::new(at.align_down(PAGE), len.checked_add(at.0 % PAGE).ok_or(Errno::EINVAL)?)
}

pub fn mlock(task: &mut Task, at: Addr, len: usize) -> Result<()> {
    mlock2(task, at, len, 0)
}

pub fn mlock2(task: &mut Task, at: Addr, len: usize, flags: u32) -> Result<()> {
    task.memory.lock(task, covering(at, len)?, only(flags, MLOCK_ONFAULT)?)
}

pub fn munlock(task: &mut Task, at: Addr, len: usize) -> Result<()> {
    task.memory.unlock(covering(at, len)?)
}

pub fn mlockall(task: &mut Task, flags: u32) -> Result<()> {
    require(only(flags, MCL_CURRENT | MCL_FUTURE | MCL_ONFAULT)? & !MCL_ONFAULT != 0)?;
    task.memory.lock_all(flags)
}

pub fn munlockall(task: &mut Task) -> Result<()> {
    task.memory.lock_all(0)
}

pub fn membarrier(task: &mut Task, command: u32, flags: u32) -> Result<u32> {
    const BARRIERS: u32 = MEMBARRIER_CMD_PRIVATE_EXPEDITED as u32 | MEMBARRIER_CMD_PRIVATE_EXPEDITED_SYNC_CORE as u32;
    // Each is registered for by the next bit up, which here takes no preparing.
    const COMMANDS: u32 = BARRIERS | BARRIERS << 1;
    require(flags == 0 && command & !COMMANDS == 0 && command.count_ones() <= 1)?;
    if command & BARRIERS != 0 {
        crate::sched::synchronize(task);
    }
    Ok(if command == 0 { COMMANDS } else { 0 })
}

/// Linux reads one bit fewer than `bits`.
fn read_policy(mode: u32, mask: UserPtr<u64>, bits: usize) -> Result<Policy> {
    let mut nodes = Nodes::default();
    let bits = if mask.is_null() { 0 } else { bits.saturating_sub(1) };
    require(bits <= PAGE * 8)?;
    for (index, word) in mask.read_vec(bits.div_ceil(64))?.into_iter().enumerate() {
        let word = word & u64::MAX >> (64 * (index + 1)).saturating_sub(bits);
        nodes.get_mut(index).map_or(require(word == 0), |slot| {
            *slot = word;
            Ok(())
        })?;
    }
    Ok(Policy { mode, nodes })
}

pub fn mbind(
    task: &mut Task,
    at: Addr,
    len: usize,
    mode: u32,
    mask: UserPtr<u64>,
    bits: usize,
    flags: u32,
) -> Result<()> {
    task.memory.bind(Pages::new(at, len)?, &read_policy(mode, mask, bits)?, flags)
}

pub fn set_mempolicy(task: &mut Task, mode: u32, mask: UserPtr<u64>, bits: usize) -> Result<()> {
    read_policy(mode, mask, bits)?.set(task)
}

pub fn get_mempolicy(
    task: &mut Task,
    mode: UserPtr<u32>,
    mask: UserPtr<u64>,
    bits: usize,
    at: Addr,
    flags: u32,
) -> Result<()> {
    only(flags, MPOL_F_NODE | MPOL_F_ADDR | MPOL_F_MEMS_ALLOWED)?;
    require(mask.is_null() || (1..=PAGE * 8).contains(&bits))?;
    if flags & MPOL_F_ADDR != 0 && !task.memory.is_mapped(at) {
        return Err(Errno::EFAULT);
    }
    let (found, nodes) = host::policy(at, flags)?;
    mode.write_optional(&found)?;
    let words = if mask.is_null() { 0 } else { (bits - 1).div_ceil(64) };
    (0..words).try_for_each(|index| mask.at(index).write(nodes.get(index).unwrap_or(&0)))
}
