//! The kernel's heap: one shared arena, behind a cache of small blocks on each core.

use crate::{arch::PAGE, cpu::Cpu, host, sync::Lock};
use core::{
    alloc::{GlobalAlloc, Layout},
    ptr,
};
use holm_abi::{calls::HostCall, control::Outcome};
use talc::{DefaultBinning, base::Talc, source::Manual};

const STEP: usize = 32;
const CLASSES: usize = 32;
/// How many blocks of one size a core keeps.
const KEPT: u32 = 64;
/// A freed block of this size gives its pages back to the host.
const RELEASED: usize = 512 << 10;

static ARENA: Lock<Talc<Manual, DefaultBinning>> = Lock::new(Talc::new(Manual));

/// Lists of free blocks by size, linked through their first words.
pub(crate) struct Cache([(*mut u8, u32); CLASSES]);

impl Cache {
    pub(crate) const fn new() -> Self {
        Self([(ptr::null_mut(), 0); CLASSES])
    }

    fn pop(&mut self, class: usize) -> Option<*mut u8> {
        let (head, count) = &mut self.0[class];
        *count = count.checked_sub(1)?;
        // SAFETY: `push` stored the link in this block, which the list owns.
        Some(core::mem::replace(head, unsafe { head.cast::<*mut u8>().read() }))
    }

    /// Takes the block, unless the list is full.
    ///
    /// # Safety
    /// The block is the caller's, and of this class.
    unsafe fn push(&mut self, class: usize, block: *mut u8) -> bool {
        let (head, count) = &mut self.0[class];
        if *count == KEPT {
            return false;
        }
        // SAFETY: every class has room and alignment for a pointer.
        unsafe { block.cast::<*mut u8>().write(*head) };
        (*head, *count) = (block, *count + 1);
        true
    }
}

/// The class that caches blocks of this layout, and the layout to ask the arena for.
fn classify(layout: Layout) -> (Option<usize>, Layout) {
    let class = layout.size().saturating_sub(1) / STEP;
    match Layout::from_size_align((class + 1) * STEP, 16) {
        Ok(rounded) if class < CLASSES && layout.align() <= 16 => (Some(class), rounded),
        _ => (None, layout),
    }
}

pub struct Heap;

impl Heap {
    /// # Safety
    /// The memory is shared by all spaces, and is the heap's for ever.
    pub unsafe fn claim(start: *mut u8, len: usize) {
        // SAFETY: the caller's promise.
        unsafe { ARENA.lock().claim(start, len) }.expect("the heap is too small");
    }
}

// SAFETY: a block comes from the arena with its class's layout, and is in at most one cache until it is handed out.
unsafe impl GlobalAlloc for Heap {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let (class, layout) = classify(layout);
        // SAFETY: only this core uses its cache, and kernel code is not re-entered.
        let cached = class.and_then(|class| unsafe { &mut *Cpu::current().cache.get() }.pop(class));
        cached.unwrap_or_else(|| {
            // SAFETY: the size is not zero.
            let block = unsafe { ARENA.lock().allocate(layout) };
            block.unwrap_or_else(|| host::end(Outcome::OutOfMemory, alloc::vec::Vec::new())).as_ptr()
        })
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        let (class, layout) = classify(layout);
        // SAFETY: as in `alloc`; the caller gives the block up.
        if class.is_some_and(|class| unsafe { (*Cpu::current().cache.get()).push(class, block) }) {
            return;
        }
        if layout.size() >= RELEASED {
            let start = block.addr().next_multiple_of(PAGE);
            let len = (block.addr() + layout.size() - start) / PAGE * PAGE;
            // SAFETY: the pages lie wholly inside the block, whose contents no longer matter.
            let _ = unsafe { host::call(HostCall::Advise, [start, len, linux_raw_sys::general::MADV_REMOVE as usize]) };
        }
        // SAFETY: the block came from the arena with this layout.
        unsafe { ARENA.lock().deallocate(block, layout) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_class_holds_every_layout_that_maps_to_it(size in 1usize..4096, align in 0u32..8) {
            let asked = Layout::from_size_align(size, 1 << align).unwrap();
            let (class, given) = classify(asked);
            prop_assert!(given.size() >= size && given.align() >= asked.align());
            prop_assert_eq!(classify(given), (class, given));
        }

        #[test]
        fn a_cache_is_a_bounded_stack(pushes in prop::collection::vec(prop::bool::weighted(0.7), 0..400)) {
            let mut blocks = vec![0usize; pushes.len()];
            let (mut cache, mut model) = (Cache::new(), Vec::new());
            for (block, push) in blocks.iter_mut().zip(pushes) {
                let block = ptr::from_mut(block).cast();
                if push {
                    // SAFETY: each block is pushed once, outlives the cache and holds a pointer.
                    let taken = unsafe { cache.push(0, block) };
                    prop_assert_eq!(taken, model.len() < KEPT as usize);
                    model.extend(taken.then_some(block));
                } else {
                    prop_assert_eq!(cache.pop(0), model.pop());
                }
            }
        }
    }
}
