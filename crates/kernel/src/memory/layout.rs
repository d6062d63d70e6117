//! The record of an address space: what is mapped, and where there is room.

use super::{Region, Traits, huge::Watch, patches::Patches, reuse::Kept};
use alloc::vec::Vec;
use core::ops::Range;
use holm_base::{Errno, Result, user::Addr};
use linux_raw_sys::general::{PROT_READ, PROT_WRITE};
use rangemap::{RangeMap, RangeSet};

pub const READ_WRITE: u32 = PROT_READ | PROT_WRITE;
/// Nothing is mapped lower, as on most hosts.
pub const LOWEST: Addr = Addr(64 << 10);

#[derive(Default)]
pub struct Layout {
    /// What the program has mapped.
    pub regions: RangeMap<Addr, Region>,
    /// The size of all regions.
    pub size: usize,
    /// Where a new mapping may go: what is not in a region, kept for reuse, or set aside for stubs.
    pub free: RangeSet<Addr>,
    pub plan: Plan,
    pub patches: Patches,
    pub kept: Kept,
    pub watch: Watch,
    /// The flags with which to lock each new mapping.
    pub lock_future: Option<u32>,
}

/// Where the parts of a program lie.
#[derive(Clone, Default)]
pub struct Plan {
    pub program_base: Addr,
    /// From the heap's start to the break.
    pub heap: Range<Addr>,
    /// The highest that the break has been.
    pub heap_peak: Addr,
    /// Mappings go downwards from here. Above it is room for stubs, and then for the first stack to grow.
    pub ceiling: Addr,
    pub stack: Range<Addr>,
    pub randomized: bool,
}

pub fn overlap(a: &Range<Addr>, b: &Range<Addr>) -> Range<Addr> {
    a.start.max(b.start)..a.end.min(b.end)
}

pub fn size(range: &Range<Addr>) -> usize {
    range.end.0.saturating_sub(range.start.0)
}

impl Layout {
    /// The record for a forked copy.
    pub fn forked(&self) -> Self {
        let mut copy = Self {
            regions: self.regions.clone(),
            size: self.size,
            free: self.free.clone(),
            plan: self.plan.clone(),
            patches: self.patches.forked(),
            ..Self::default()
        };
        let special =
            self.regions.iter().filter(|(_, region)| region.traits.intersects(Traits::NOT_FORKED | Traits::LOCKED));
        for (range, region) in special {
            if region.traits.contains(Traits::NOT_FORKED) {
                copy.remove(range);
            } else {
                copy.change(range, |region| region.traits.remove(Traits::LOCKED));
            }
        }
        copy
    }

    /// The highest aligned place for `len` bytes within `bounds`.
    pub fn highest_room(&self, bounds: &Range<Addr>, len: usize, alignment: usize) -> Result<Addr> {
        let fit = |gap: &Range<Addr>| {
            let gap = overlap(gap, bounds);
            Some(Addr(gap.end.0.checked_sub(len)?).align_down(alignment)).filter(|&start| start >= gap.start)
        };
        self.free.overlapping(bounds).rev().find_map(fit).ok_or(Errno::ENOMEM)
    }

    pub fn find_room(&self, len: usize, alignment: usize) -> Result<Addr> {
        self.highest_room(&(LOWEST..self.plan.ceiling), len, alignment)
    }

    /// Whether the program may have this range, if kept memory makes way.
    pub fn is_available(&self, range: &Range<Addr>) -> bool {
        self.free.gaps(range).all(|taken| self.kept.covers(&taken))
    }

    /// `ENOMEM` unless all of the range is mapped.
    pub fn require_mapped(&self, range: &Range<Addr>) -> Result<()> {
        if range.is_empty() || self.regions.gaps(range).next().is_none() { Ok(()) } else { Err(Errno::ENOMEM) }
    }

    /// The mapped parts of a range.
    pub fn pieces<'a>(&'a self, range: &'a Range<Addr>) -> impl Iterator<Item = (Range<Addr>, &'a Region)> {
        self.regions
            .overlapping(range)
            .map(move |(piece, region)| (overlap(piece, range), region))
            .filter(|(piece, _)| !piece.is_empty())
    }

    pub fn unmapped_bytes(&self, range: &Range<Addr>) -> usize {
        size(range) - self.pieces(range).map(|(piece, _)| size(&piece)).sum::<usize>()
    }

    pub fn insert(&mut self, range: &Range<Addr>, region: Region) {
        self.size += self.unmapped_bytes(range);
        self.regions.insert(range.clone(), region);
        self.free.remove(range.clone());
    }

    pub fn remove(&mut self, range: &Range<Addr>) {
        for (piece, _) in self.regions.overlapping(range) {
            let piece = overlap(piece, range);
            self.size -= size(&piece);
            self.free.insert(piece);
        }
        self.regions.remove(range.clone());
    }

    pub fn change(&mut self, range: &Range<Addr>, change: impl Fn(&mut Region)) {
        let pieces: Vec<_> = self.pieces(range).map(|(piece, region)| (piece, region.clone())).collect();
        for (piece, mut region) in pieces {
            change(&mut region);
            self.regions.insert(piece, region);
        }
    }

    /// Gets the kernel's own things out of a range that the program is about to map over.
    pub fn vacate(&mut self, range: &Range<Addr>) {
        self.undo_patches(range);
        self.remove_stubs(range);
        self.drop_kept_in(range);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use holm_base::arch::PAGE;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        /// Against a model with one flag for each page.
        #[test]
        fn room_is_the_highest_free_run(steps in prop::collection::vec((0..3, 0..56usize, 1..8usize, 0..3u32), 1..60)) {
            let page = |index: usize| LOWEST + index * PAGE;
            let (mut layout, mut mapped) = (Layout::default(), [false; 64]);
            layout.plan.ceiling = page(64);
            layout.free.insert(page(0)..page(64));
            for (step, start, len, shift) in steps {
                let range = page(start)..page(start + len);
                match step {
                    0 => layout.insert(&range, Region::anonymous(shift, Traits::empty())),
                    1 => layout.remove(&range),
                    _ => layout.change(&range, |region| region.protection = shift),
                }
                if step < 2 {
                    mapped[start..start + len].fill(step == 0);
                }
                let fits = |&at: &usize| at.is_multiple_of(1 << shift) && !mapped[at..at + len].contains(&true);
                prop_assert_eq!(layout.find_room(len * PAGE, PAGE << shift).ok(), (0..=64 - len).rfind(fits).map(page));
                prop_assert_eq!(layout.size, mapped.iter().filter(|&&mapped| mapped).count() * PAGE);
                prop_assert_eq!(layout.require_mapped(&range).is_ok(), !mapped[start..start + len].contains(&false));
            }
        }
    }
}
