//! Calls that act on what is already mapped.

use super::{
    Memory, Traits,
    layout::{Layout, overlap, size},
    survey,
};
use crate::task::Task;
use alloc::vec::Vec;
use core::ops::Range;
use holm_base::{
    Errno, Result,
    host::memory::Pages,
    user::{Addr, UserPtr},
};
use linux_raw_sys::general::*;

impl Layout {
    /// Does `work` on each mapped part of a range. Like Linux, it reports a hole only afterwards.
    pub fn each_piece(&self, range: &Range<Addr>, work: impl Fn(Pages) -> Result<()>) -> Result<()> {
        if self.require_mapped(range).is_ok() {
            return work(Pages::of(range));
        }
        self.pieces(range).try_for_each(|(piece, _)| work(Pages::of(&piece))).and(Err(Errno::ENOMEM))
    }

    /// Locks a range. Pages that cannot be touched yet are locked when they are.
    pub fn lock_new(&mut self, range: &Range<Addr>, flags: u32) -> Result<()> {
        let later = |protection| if protection == PROT_NONE { MLOCK_ONFAULT } else { 0 };
        self.pieces(range).try_for_each(|(piece, region)| Pages::of(&piece).lock(flags | later(region.protection)))?;
        self.change(range, |region| region.traits.insert(Traits::LOCKED));
        Ok(())
    }
}

impl Memory {
    /// With `down`, the change reaches to the bottom of the stack that holds `pages`.
    pub fn protect(&self, pages: Pages, protection: u32, down: bool) -> Result<()> {
        let mut layout = self.layout.lock();
        let mut range = pages.range();
        if down {
            let (whole, region) = layout.regions.get_key_value(&range.start).ok_or(Errno::ENOMEM)?;
            region.traits.intersects(Traits::FIRST_STACK | Traits::STACK).then_some(()).ok_or(Errno::EINVAL)?;
            range.start = whole.start;
        }
        let mapped = range.start..layout.regions.gaps(&range).next().map_or(range.end, |hole| hole.start);
        if !mapped.is_empty() {
            if protection & PROT_WRITE != 0 {
                if layout.pieces(&mapped).any(|(_, region)| region.traits.contains(Traits::NEVER_WRITABLE)) {
                    return Err(Errno::EACCES);
                }
                layout.undo_patches(&mapped);
            }
            Pages::of(&mapped).protect(protection)?;
            layout.change(&mapped, |region| region.protection = protection);
        }
        if mapped == range { Ok(()) } else { Err(Errno::ENOMEM) }
    }

    pub fn advise(&self, pages: Pages, advice: u32) -> Result<()> {
        let mark = match advice {
            MADV_DONTFORK | MADV_DOFORK => Some((Traits::NOT_FORKED, advice == MADV_DONTFORK)),
            MADV_WIPEONFORK | MADV_KEEPONFORK => Some((Traits::WIPED_ON_FORK, advice == MADV_WIPEONFORK)),
            MADV_NOHUGEPAGE | MADV_HUGEPAGE => Some((Traits::NO_HUGE_PAGES, advice == MADV_NOHUGEPAGE)),
            MADV_NORMAL | MADV_RANDOM | MADV_SEQUENTIAL | MADV_WILLNEED | MADV_DONTNEED | MADV_FREE | MADV_REMOVE => {
                None
            }
            MADV_COLD | MADV_PAGEOUT | MADV_POPULATE_READ | MADV_POPULATE_WRITE | MADV_COLLAPSE => None,
            // An enclave writes no core files, so these have nothing to change.
            MADV_DONTDUMP | MADV_DODUMP => return self.layout.lock().require_mapped(&pages.range()),
            MADV_HWPOISON => return Err(Errno::EPERM),
            _ => return Err(Errno::EINVAL),
        };
        if pages.is_empty() {
            return Ok(());
        }
        let (mut layout, range) = (self.layout.lock(), pages.range());
        if advice == MADV_DONTNEED {
            layout.undo_patches(&range);
        }
        let result = layout.each_piece(&range, |piece| piece.advise(advice));
        if let Some((marked, on)) = mark.filter(|_| matches!(result, Ok(()) | Err(Errno::ENOMEM))) {
            layout.change(&range, |region| region.traits.set(marked, on));
        }
        result
    }

    /// Writes a byte for each page, which says whether it is in memory.
    pub fn report_resident(&self, pages: Pages, mut to: UserPtr<u8>) -> Result<()> {
        self.layout.lock().require_mapped(&pages.range())?;
        survey(&pages.range(), |pages| {
            to.write_slice(pages)?;
            to = to.at(pages.len());
            Ok(())
        })
    }

    pub fn sync(&self, pages: Pages, flags: u32) -> Result<()> {
        self.layout.lock().require_mapped(&pages.range())?;
        pages.sync(flags)
    }

    pub fn lock(&self, task: &Task, pages: Pages, flags: u32) -> Result<()> {
        let mut layout = self.layout.lock();
        layout.require_mapped(&pages.range())?;
        let locked = layout.regions.iter().filter(|(_, region)| region.traits.contains(Traits::LOCKED));
        let elsewhere = locked.map(|(range, _)| size(range) - size(&overlap(range, &pages.range()))).sum::<usize>();
        match task.process.limit(RLIMIT_MEMLOCK).soft {
            0 => return Err(Errno::EPERM),
            limit if (elsewhere + pages.len()) as u64 > limit => return Err(Errno::ENOMEM),
            _ => {}
        }
        pages.lock(flags)?;
        layout.change(&pages.range(), |region| region.traits.insert(Traits::LOCKED));
        Ok(())
    }

    pub fn unlock(&self, pages: Pages) -> Result<()> {
        let mut layout = self.layout.lock();
        layout.change(&pages.range(), |region| region.traits.remove(Traits::LOCKED));
        layout.each_piece(&pages.range(), Pages::unlock)
    }

    /// `flags` are `MCL_*`; none unlocks everything.
    pub fn lock_all(&self, flags: u32) -> Result<()> {
        /// Linux locks only as much of the first stack as has been used.
        const STACK_IN_USE: usize = 256 << 10;
        let how = if flags & MCL_ONFAULT != 0 { MLOCK_ONFAULT } else { 0 };
        let mut layout = self.layout.lock();
        let stack = layout.plan.stack.clone();
        let ranges: Vec<_> = layout.regions.iter().map(|(range, _)| range.clone()).collect();
        for range in ranges {
            if flags == 0 {
                Pages::of(&range).unlock()?;
                layout.change(&range, |region| region.traits.remove(Traits::LOCKED));
            } else if flags & MCL_CURRENT != 0 {
                let start =
                    if stack.contains(&range.start) { range.start.max(stack.end - STACK_IN_USE) } else { range.start };
                layout.lock_new(&(start.min(range.end)..range.end), how)?;
            }
        }
        layout.lock_future = (flags & MCL_FUTURE != 0).then_some(how);
        Ok(())
    }
}
