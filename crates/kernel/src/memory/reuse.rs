//! Keeping freed memory for the program's next mapping, which spares it a page fault on every page.
//!
//! Kept memory has no rights, is dropped before a fork, and is zeroed when it is reused, so a program cannot tell.

use super::{
    layout::{Layout, READ_WRITE, overlap, size},
    resident_bytes,
};
use alloc::vec::Vec;
use core::{
    ops::Range,
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
};
use holm_base::{Result, arch::PAGE, host::memory::Pages, user::Addr};
use linux_raw_sys::general::PROT_NONE;
use rangemap::RangeSet;

const SMALLEST: usize = 32 << 10;
const MOST_BLOCKS: usize = 64;
/// The enclave keeps at most this part of its memory.
const SHARE_OF_MEMORY: u64 = 8;
/// Reuse makes a block resident even if the program then leaves it alone. One that reads as zeros may have been, so
/// after this many such blocks one is dropped, and the next mapping shows the truth.
const MOST_BLANK: u8 = 8;

static TOTAL: AtomicUsize = AtomicUsize::new(0);

#[derive(Default)]
pub struct Kept {
    blocks: RangeSet<Addr>,
    blank: u8,
}

impl Kept {
    pub fn covers(&self, range: &Range<Addr>) -> bool {
        self.blocks.gaps(range).next().is_none()
    }

    /// The parts of a range that are not kept.
    pub fn gaps(&self, range: &Range<Addr>) -> Vec<Range<Addr>> {
        self.blocks.gaps(range).collect()
    }

    fn take(&mut self, range: &Range<Addr>) -> Vec<Range<Addr>> {
        let taken: Vec<_> = self.blocks.overlapping(range).map(|block| overlap(block, range)).collect();
        for block in &taken {
            self.blocks.remove(block.clone());
            TOTAL.fetch_sub(size(block), Relaxed);
        }
        taken
    }
}

impl Drop for Kept {
    fn drop(&mut self) {
        self.blocks.iter().for_each(|block| _ = TOTAL.fetch_sub(size(block), Relaxed));
    }
}

fn looks_blank(range: &Range<Addr>) -> bool {
    let pages = size(range) / PAGE;
    (1..8).all(|part| (range.start + pages * part / 8 * PAGE).ptr::<[u64; 8]>().read() == Ok([0; 8]))
}

impl Layout {
    /// Keeps a range that the program unmaps, if it has used it densely. Tells whether it did.
    pub fn keep(&mut self, range: &Range<Addr>) -> bool {
        let (len, cap) = (size(range), (crate::machine().memory / SHARE_OF_MEMORY) as usize);
        let plain = self
            .regions
            .get_key_value(&range.start)
            .is_some_and(|(all, region)| all.end >= range.end && region.is_plain());
        if !plain || len < SMALLEST || len > cap || resident_bytes(range) < len / 4 * 3 {
            return false;
        }
        self.watch.note_dense(len);
        self.kept.blank = if looks_blank(range) { self.kept.blank % MOST_BLANK + 1 } else { 0 };
        let full = self.kept.blocks.len() >= MOST_BLOCKS || TOTAL.load(Relaxed) + len > cap;
        if full || self.kept.blank == MOST_BLANK || Pages::of(range).protect(PROT_NONE).is_err() {
            return false;
        }
        self.remove(range);
        self.free.remove(range.clone());
        self.kept.blocks.insert(range.clone());
        TOTAL.fetch_add(len, Relaxed);
        true
    }

    /// The smallest block that holds `len` bytes. Those that the heap has given back are left for it to regrow into.
    pub fn find_kept(&self, len: usize) -> Option<Addr> {
        let heap = self.plan.heap.start..self.plan.heap_peak;
        let fitting = self.kept.blocks.iter().filter(|block| size(block) >= len && !heap.contains(&block.start));
        Some(fitting.min_by_key(|block| size(block)).filter(|_| len >= SMALLEST)?.start)
    }

    /// Turns what is kept in a range into writable zeros.
    pub fn revive(&mut self, range: &Range<Addr>) -> Result<()> {
        self.kept.take(range).iter().try_for_each(|block| {
            Pages::of(block).protect(READ_WRITE)?;
            block.start.ptr().fill_with_zeros(size(block))
        })
    }

    pub fn drop_kept_in(&mut self, range: &Range<Addr>) {
        for block in self.kept.take(range) {
            let _ = Pages::of(&block).unmap();
            self.free.insert(block);
        }
    }

    /// Gives `len` bytes of kept memory back, or all of it if there is less.
    pub fn drop_kept(&mut self, mut len: usize) {
        while let Some(block) = self.kept.blocks.first().filter(|_| len >= SMALLEST).cloned() {
            let dropped = size(&block).min(len);
            self.drop_kept_in(&(block.end - dropped..block.end));
            len -= dropped;
        }
    }
}
