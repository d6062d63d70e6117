//! Resizing and moving a mapping.

use super::{
    Memory, Region, Traits,
    layout::{LOWEST, overlap},
};
use crate::task::Task;
use alloc::sync::Arc;
use holm_base::{Errno, Result, host::memory::Pages, user::Addr};
use linux_raw_sys::general::*;

impl Memory {
    /// `len` is whole pages, and `to` counts only with `MREMAP_FIXED`.
    pub fn remap(self: &Arc<Self>, task: &Task, mut old: Pages, len: usize, flags: u32, to: Addr) -> Result<Addr> {
        let mut layout = self.layout.lock();
        let (whole, region) = layout.regions.get_key_value(&old.start()).ok_or(Errno::EFAULT)?;
        let (whole, mut region) = (whole.clone(), region.clone());
        let fixed = (flags & MREMAP_FIXED != 0).then(|| Pages::new(to, len).map_err(|_| Errno::EINVAL)).transpose()?;
        if fixed.is_some_and(|new| new.start() < LOWEST || !overlap(&new.range(), &old.range()).is_empty()) {
            return Err(Errno::EINVAL);
        }
        if len < old.len() {
            layout.unmap(&(old.start() + len..old.end()))?;
            old = Pages::new(old.start(), len)?;
        }
        let keeps_source = flags & MREMAP_DONTUNMAP != 0;
        let must_move = fixed.is_some() || keeps_source;
        if len == old.len() && !must_move {
            return Ok(old.start());
        }
        if old.end() > whole.end {
            return Err(Errno::EFAULT);
        }
        layout.check_size(task, if keeps_source { len } else { len - old.len() })?;

        let in_place = Pages::new(old.start(), len).ok().filter(|_| !must_move && !old.is_empty());
        let new = match fixed.or(in_place.filter(|grown| layout.is_available(&(old.end()..grown.end())))) {
            Some(new) => new,
            None if flags & MREMAP_MAYMOVE != 0 => Pages::new(layout.place_anywhere(len)?, len)?,
            None => return Err(Errno::ENOMEM),
        };
        layout.undo_patches(&old.range());
        layout.vacate(&(if new.start() == old.start() { old.end() } else { new.start() }..new.end()));
        match old.remap(new, keeps_source) {
            // The kernel's own advice and reuse leave seams in the host's record that the program's does not have.
            Err(Errno::EFAULT) if region.is_anonymous() && !keeps_source => mend_and_remap(old, new, &region)?,
            result => result?,
        }
        if !keeps_source && !old.is_empty() {
            layout.remove(&old.range());
        }
        region.traits.remove(Traits::HEAP | Traits::FIRST_STACK);
        let plain = region.is_plain();
        layout.insert(&new.range(), region.moved(old.start(), new.start()));
        if plain && len > old.len() {
            self.watch(task, &mut layout, &(new.start() + old.len()..new.end()));
        }
        Ok(new.start())
    }
}

/// Maps the added part, and then moves the old one in pieces that each lie between seams.
fn mend_and_remap(old: Pages, new: Pages, region: &Region) -> Result<()> {
    let added = Pages::of(&(new.start() + old.len()..new.end()));
    if !added.is_empty() {
        added.map(region.protection, MAP_PRIVATE, None)?;
        let advice = [
            (Traits::NOT_FORKED, MADV_DONTFORK),
            (Traits::WIPED_ON_FORK, MADV_WIPEONFORK),
            (Traits::NO_HUGE_PAGES, MADV_NOHUGEPAGE),
        ];
        let mut advice = advice.iter().filter(|(marked, _)| region.traits.contains(*marked));
        advice.try_for_each(|&(_, advice)| added.advise(advice))?;
        if region.traits.contains(Traits::LOCKED) {
            added.lock(0)?;
        }
    }
    if new.start() == old.start() {
        return Ok(());
    }
    let mut done = 0;
    move_pieces(old.start(), new.start(), old.len(), &mut done).inspect_err(|_| {
        let _ = move_pieces(new.start(), old.start(), done, &mut 0);
        let _ = new.unmap();
    })
}

fn move_pieces(from: Addr, to: Addr, len: usize, done: &mut usize) -> Result<()> {
    let mut step = len;
    while *done < len {
        step = step.min(len - *done);
        let piece = Pages::new(from + *done, step)?;
        match piece.remap(Pages::new(to + *done, step)?, false) {
            Ok(()) => (*done, step) = (*done + piece.len(), piece.len() * 2),
            Err(Errno::EFAULT) if piece.len() > holm_base::arch::PAGE => step = piece.len() / 2,
            Err(error) => return Err(error),
        }
    }
    Ok(())
}
