//! Address spaces. A core stays in the last one that it entered, and keeps it alive.

use crate::{Result, cpu::Cpu, fiber, isle::isle};
use alloc::sync::Arc;

/// The isle's name for a space.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct SpaceId(pub usize);

pub struct Space(SpaceId);

impl Space {
    /// Declares that `cpu` is in the space that the isle booted in, which is never destroyed.
    ///
    /// # Safety
    /// That is so, and `cpu` has not started or is the caller's.
    pub unsafe fn adopt_first(id: SpaceId, cpu: &Cpu) {
        static FIRST: spin::Once<Arc<Space>> = spin::Once::new();
        FIRST.call_once(|| Arc::new(Self(id))).install(cpu);
    }

    pub fn current() -> Arc<Self> {
        let slot = &Cpu::current().space;
        let space = slot.take().expect("a core is always in a space");
        slot.set(Some(space.clone()));
        space
    }

    /// A copy-on-write copy of the current space.
    pub fn fork_current() -> Result<Arc<Self>> {
        Ok(Arc::new(Self(isle().fork_space()?)))
    }

    /// Makes this the current space.
    #[inline]
    pub fn enter(self: &Arc<Self>) {
        let cpu = Cpu::current();
        if cpu.space_address.get() != Arc::as_ptr(self) {
            self.change_to(cpu);
        }
    }

    fn change_to(self: &Arc<Self>, cpu: &Cpu) {
        fiber::save_user_state();
        // SAFETY: `self` keeps the space alive.
        unsafe { isle().enter_space(self.0) };
        self.install(cpu);
        // The timer may have stayed behind.
        cpu.note_kick();
    }

    pub(crate) fn install(self: &Arc<Self>, cpu: &Cpu) {
        cpu.space_address.set(Arc::as_ptr(self));
        cpu.space.set(Some(self.clone()));
    }
}

impl Drop for Space {
    fn drop(&mut self) {
        // SAFETY: each core in a space holds a reference to it, and this was the last.
        unsafe { isle().destroy_space(self.0) }
    }
}
