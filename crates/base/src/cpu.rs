//! The state that each core keeps for itself.

use crate::{arch, fiber::Fiber, heap::Cache, isle::isle, space::Space};
use alloc::sync::Arc;
use core::{
    cell::{Cell, UnsafeCell},
    ptr,
    sync::atomic::{AtomicU32, AtomicU64, Ordering},
};

/// The host's number for a CPU.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct HostCpu(pub u32);

/// A core's position among the enclave's, from 0.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct CoreId(pub usize);

#[repr(C, align(128))]
pub struct Cpu {
    pub(crate) gate: arch::Gate,
    /// Set by a kick, and checked on the way out to the program.
    pub(crate) kicked: AtomicU32,
    id: Option<CoreId>,
    /// For the isle's own use: how to reach the core.
    pub address: AtomicU64,
    pub(crate) fiber: Cell<*const Fiber>,
    /// A fiber that has returned, whose stack the next one frees.
    pub(crate) finished: Cell<Option<Arc<Fiber>>>,
    pub(crate) space: Cell<Option<Arc<Space>>>,
    pub(crate) space_address: Cell<*const Space>,
    pub(crate) cache: UnsafeCell<Cache>,
}

// SAFETY: the cells are used only by the core itself, or before it starts. The rest is atomic or constant.
unsafe impl Sync for Cpu {}

impl Cpu {
    /// An isle's helper thread has a `Cpu` with no id.
    pub const fn new(id: Option<CoreId>) -> Self {
        Self {
            gate: arch::Gate::new(),
            kicked: AtomicU32::new(0),
            id,
            address: AtomicU64::new(0),
            fiber: Cell::new(ptr::null()),
            finished: Cell::new(None),
            space: Cell::new(None),
            space_address: Cell::new(ptr::null()),
            cache: UnsafeCell::new(Cache::new()),
        }
    }

    /// The caller's core, which any switch of fibers may change.
    #[inline]
    pub fn current() -> &'static Self {
        arch::current_cpu()
    }

    #[inline]
    pub fn id(&self) -> Option<CoreId> {
        self.id
    }

    /// Makes the core's next or current run of a program end with a kick.
    pub fn kick(&self) {
        if self.kicked.swap(1, Ordering::SeqCst) == 0 && !ptr::eq(self, Self::current()) {
            isle().kick(self);
        }
    }

    /// Records a kick that has landed on this core.
    pub fn note_kick(&self) {
        self.kicked.store(1, Ordering::SeqCst);
    }

    /// Forgets a kick. Look for its cause afterwards.
    #[inline]
    pub fn clear_kick(&self) {
        if self.kicked.load(Ordering::Relaxed) != 0 {
            self.kicked.swap(0, Ordering::SeqCst);
        }
    }
}
