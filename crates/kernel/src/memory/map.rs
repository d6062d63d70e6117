//! Making and removing mappings.

use super::{
    Backing, Memory, Region, Traits,
    layout::{LOWEST, Layout, READ_WRITE, size},
};
use crate::{
    fs::{File, HeldFd, Mappable},
    task::Task,
};
use alloc::{sync::Arc, vec::Vec};
use core::{
    ops::Range,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
};
use holm_base::{
    Errno, Result,
    arch::{HUGE_PAGE, PAGE},
    host::memory::Pages,
    user::Addr,
};
use linux_raw_sys::general::*;

/// The flags that the host needs to see.
const HOST_FLAGS: u32 = MAP_NORESERVE | MAP_POPULATE | MAP_NONBLOCK | MAP_HUGETLB | MAP_STACK;
/// Where `MAP_32BIT` maps.
const LOW_MEMORY: Range<Addr> = Addr(1 << 30)..Addr(2 << 30);

#[derive(Clone, Copy)]
pub enum Placement {
    /// Here if there is room, and otherwise anywhere.
    Near(Addr),
    Fixed(Addr),
    /// Here, unless something is mapped.
    Exactly(Addr),
}

pub struct MapRequest {
    pub place: Placement,
    /// Whole pages, and not zero.
    pub len: usize,
    pub protection: u32,
    /// `MAP_SHARED` or `MAP_PRIVATE`, and any others.
    pub flags: u32,
    /// With the offset in it.
    pub file: Option<(Arc<File>, u64)>,
}

impl MapRequest {
    fn has(&self, flag: u32) -> bool {
        self.flags & flag != 0
    }

    /// The region as it would be at address 0, and the host's file behind it.
    fn describe(&self) -> Result<(Region, Option<HeldFd>)> {
        static SHARED_ZEROS: AtomicU64 = AtomicU64::new(1);
        let shared = self.has(MAP_SHARED);
        let mut region = Region::anonymous(self.protection, Traits::empty());
        region.traits.set(Traits::SHARED, shared);
        region.traits.set(Traits::STACK, self.has(MAP_STACK | MAP_GROWSDOWN));
        if let Some((file, offset)) = &self.file
            && let Mappable::Host { fd, device, inode, may_write } =
                file.mapping(shared, self.protection & PROT_WRITE != 0)?
        {
            region.traits.set(Traits::NEVER_WRITABLE, shared && !may_write);
            region.backing = Backing::Object { file: Some(file.clone()), device, inode, bias: *offset };
            return Ok((region, Some(fd)));
        }
        if shared {
            region.backing =
                Backing::Object { file: None, device: 0, inode: SHARED_ZEROS.fetch_add(1, Relaxed), bias: 0 };
        }
        Ok((region, None))
    }
}

impl Layout {
    /// `ENOMEM` if `added` more bytes would pass `RLIMIT_AS`. The first stack is mapped whole, so it does not count.
    pub fn check_size(&self, task: &Task, added: usize) -> Result<()> {
        let total = self.size.saturating_sub(size(&self.plan.stack)).saturating_add(added);
        if total as u64 > task.process.limit(RLIMIT_AS).soft { Err(Errno::ENOMEM) } else { Ok(()) }
    }

    /// Large mappings start on a huge page.
    pub fn place_anywhere(&self, len: usize) -> Result<Addr> {
        self.find_room(len, if len >= HUGE_PAGE { HUGE_PAGE } else { PAGE })
    }

    fn place(&mut self, request: &MapRequest, reusable: bool) -> Result<Range<Addr>> {
        let at = |start| Pages::new(start, request.len).map(Pages::range);
        let hint = match request.place {
            Placement::Near(hint) => hint.align_down(PAGE),
            Placement::Fixed(start) | Placement::Exactly(start) => {
                let range = at(start)?;
                if start < LOWEST {
                    return Err(Errno::EPERM);
                }
                if matches!(request.place, Placement::Exactly(_)) && self.regions.overlaps(&range) {
                    return Err(Errno::EEXIST);
                }
                return Ok(range);
            }
        };
        if let Some(range) = at(hint).ok().filter(|range| hint >= LOWEST && self.is_available(range)) {
            return Ok(range);
        }
        let kept = || reusable.then(|| self.find_kept(request.len)).flatten();
        at(if request.has(MAP_32BIT) {
            self.highest_room(&LOW_MEMORY, request.len, PAGE)?
        } else if let Some(start) = kept() {
            start
        } else if request.has(MAP_DENYWRITE) && request.file.is_some() {
            self.place_library(request.len)?
        } else if request.has(MAP_STACK) {
            self.find_room(request.len, PAGE)?
        } else {
            self.place_anywhere(request.len)?
        })
    }

    /// Locks a new mapping if that is wanted.
    pub fn finish_mapping(&mut self, range: &Range<Addr>, flags: u32) -> Result<()> {
        let Some(how) = self.lock_future.or((flags & MAP_LOCKED != 0).then_some(0)) else { return Ok(()) };
        self.lock_new(range, how).map_err(|_| {
            let _ = self.unmap(range);
            Errno::EAGAIN
        })
    }

    pub fn unmap(&mut self, range: &Range<Addr>) -> Result<()> {
        if range.is_empty() {
            return Ok(());
        }
        self.undo_patches(range);
        if self.keep(range) {
            return Ok(());
        }
        // What lies between the program's mappings may be the kernel's.
        let mut runs: Vec<Range<Addr>> = Vec::new();
        for (piece, _) in self.pieces(range) {
            match runs.last_mut().filter(|run| run.end == piece.start) {
                Some(run) => run.end = piece.end,
                None => runs.push(piece),
            }
        }
        runs.iter().try_for_each(|run| Pages::of(run).unmap().map(|()| self.remove(run)))
    }
}

impl Memory {
    pub fn map(self: &Arc<Self>, task: &Task, request: MapRequest) -> Result<Addr> {
        let (region, fd) = request.describe()?;
        let flags = request.flags & HOST_FLAGS | if region.is_shared() { MAP_SHARED } else { MAP_PRIVATE };
        let plain = region.is_plain();
        let reusable = plain && flags == MAP_PRIVATE;
        let mut layout = self.layout.lock();
        let range = layout.place(&request, reusable)?;
        layout.check_size(task, layout.unmapped_bytes(&range))?;
        if reusable && layout.is_available(&range) {
            layout.map_zeros(&range, Traits::empty())?;
        } else {
            layout.vacate(&range);
            let file = fd.as_deref().map(AsRef::as_ref).zip(request.file.as_ref().map(|(_, offset)| *offset));
            Pages::of(&range).map(request.protection, flags, file)?;
            if region.is_shared() {
                self.has_shared.store(true, Relaxed);
            }
            layout.insert(&range, region.moved(Addr::NULL, range.start));
        }
        layout.finish_mapping(&range, request.flags)?;
        if plain {
            self.watch(task, &mut layout, &range);
        }
        Ok(range.start)
    }

    pub fn unmap(&self, pages: Pages) -> Result<()> {
        self.layout.lock().unmap(&pages.range())
    }
}

impl Layout {
    /// Maps private, writable zeros in an available range, from kept memory where there is any.
    pub fn map_zeros(&mut self, range: &Range<Addr>, traits: Traits) -> Result<()> {
        let fresh = self.kept.gaps(range);
        if fresh.first() == Some(range) {
            // So that keeping memory does not raise the program's peak.
            self.drop_kept(size(range));
        }
        if let Err(error) = fresh.iter().try_for_each(|gap| Pages::of(gap).map(READ_WRITE, MAP_PRIVATE, None)) {
            fresh.iter().for_each(|gap| _ = Pages::of(gap).unmap());
            return Err(error);
        }
        self.revive(range)?;
        self.insert(range, Region::anonymous(READ_WRITE, traits));
        Ok(())
    }
}
