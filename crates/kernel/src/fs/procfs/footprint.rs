//! How much memory a process has mapped, and how much of that it holds.

use crate::memory::{Memory, Region, Traits};
use core::ops::Range;
use holm_base::user::Addr;
use linux_raw_sys::general::{PROT_EXEC, PROT_WRITE};

/// What one question to the host covers.
const PIECE: usize = 32 << 20;
/// In an empty stretch, the next probe is further on by this fraction of the stretch.
const STRIDE_DIVISOR: usize = 16;
/// The size of a new process's stack on Linux.
const FIRST_STACK: usize = 132 << 10;

/// In bytes.
#[derive(Default)]
pub struct Footprint {
    pub mapped: usize,
    pub locked: usize,
    pub data: usize,
    pub stack: usize,
    pub code: usize,
    /// These four are resident sizes.
    pub anonymous: usize,
    pub files: usize,
    pub shared: usize,
    pub peak: usize,
}

impl Footprint {
    pub fn of(memory: &Memory) -> Self {
        let mut sum = Self::default();
        for (range, region) in memory.regions() {
            let (mut size, held) = (range.end - range.start, resident(memory, &range, &region));
            if region.traits.contains(Traits::FIRST_STACK) {
                // It is mapped whole, where Linux would grow it.
                size = size.min(held.max(FIRST_STACK));
                sum.stack += size;
            } else if region.protection & PROT_WRITE != 0 && !region.is_shared() {
                sum.data += size;
            } else if region.protection & (PROT_WRITE | PROT_EXEC) == PROT_EXEC {
                sum.code += size;
            }
            sum.mapped += size;
            sum.locked += if region.traits.contains(Traits::LOCKED) { size } else { 0 };
            match () {
                () if region.is_anonymous() => sum.anonymous += held,
                () if region.is_shared() => sum.shared += held,
                () => sum.files += held,
            }
        }
        memory.update_usage();
        let peak = (memory.usage().peak_kibibytes as usize) << 10;
        // A file's pages seem resident if the host has them cached at all, but the host's peak counts only ours.
        sum.shared = sum.shared.min(peak.saturating_sub(sum.anonymous));
        sum.files = sum.files.min(peak.saturating_sub(sum.anonymous + sum.shared));
        sum.peak = peak.max(sum.resident());
        sum
    }

    pub fn resident(&self) -> usize {
        self.anonymous + self.files + self.shared
    }
}

pub fn resident(memory: &Memory, range: &Range<Addr>, region: &Region) -> usize {
    if region.protection == 0 {
        return 0;
    }
    // From the top, which is where a stack's pages are.
    let size = range.end - range.start;
    let below_top = |pieces: usize| range.end - (pieces * PIECE).min(size);
    sum_sparse(size.div_ceil(PIECE), |index| memory.resident(&(below_top(index + 1)..below_top(index))))
}

/// Adds up `count` pieces. Programs reserve terabytes and touch little of it, so a long empty stretch is only probed,
/// and an island that is small beside the stretch before it may be missed.
fn sum_sparse(count: usize, mut piece: impl FnMut(usize) -> usize) -> usize {
    let (mut sum, mut unseen, mut empty_from) = (0, 0, 0);
    while unseen < count {
        let probe = (unseen + (unseen - empty_from) / STRIDE_DIVISOR).min(count - 1);
        let found = piece(probe);
        if found > 0 {
            sum += found + (unseen..probe).rev().map(&mut piece).take_while(|&held| held > 0).sum::<usize>();
            empty_from = probe + 1;
        }
        unseen = probe + 1;
    }
    sum
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_small_range_is_counted_exactly() {
        for pattern in 0..1usize << 12 {
            assert_eq!(sum_sparse(12, |index| pattern >> index & 1), pattern.count_ones() as usize);
        }
    }

    #[test]
    fn a_vast_range_takes_few_probes_and_its_ends_and_large_islands_count() {
        let (count, mut probes) = (1 << 20, 0);
        let sum = sum_sparse(count, |index| {
            probes += 1;
            usize::from(index < 3 || (1000..1100).contains(&index) || index >= count - 2)
        });
        assert_eq!(sum, 105);
        assert!(probes < 500, "{probes}");
    }
}
