//! NUMA policy. A range's is the host's business. A thread's must follow it from core to core.

use super::{Memory, Traits};
use crate::task::Task;
use alloc::sync::Arc;
use core::sync::atomic::{AtomicBool, Ordering::Relaxed};
use holm_base::{
    Errno, Result,
    host::memory::{self, Nodes, Pages},
};

#[derive(Default)]
pub struct Policy {
    pub mode: u32,
    pub nodes: Nodes,
}

/// Until some thread has a policy, every core has the one that the enclave was started with, which is this.
static INHERITED: holm_base::sync::Once<Policy> = holm_base::sync::Once::new();
static IN_USE: AtomicBool = AtomicBool::new(false);

impl Policy {
    pub fn set(self, task: &mut Task) -> Result<()> {
        let inherited = INHERITED.try_call_once(|| {
            memory::policy(holm_base::user::Addr::NULL, 0).map(|(mode, nodes)| Self { mode, nodes })
        })?;
        memory::set_policy(self.mode, &self.nodes)?;
        let differs = (self.mode, self.nodes) != (inherited.mode, inherited.nodes);
        IN_USE.fetch_or(differs, Relaxed);
        task.own.memory_policy = differs.then(|| Arc::new(self));
        Ok(())
    }
}

/// Gives the core the policy of the thread that it is about to run.
#[inline]
pub fn apply(task: &Task) {
    if IN_USE.load(Relaxed)
        && let Some(policy) = task.own.memory_policy.as_deref().or(INHERITED.get())
    {
        let _ = memory::set_policy(policy.mode, &policy.nodes);
    }
}

impl Memory {
    pub fn bind(&self, pages: Pages, policy: &Policy, flags: u32) -> Result<()> {
        let mut layout = self.layout.lock();
        layout.require_mapped(&pages.range()).map_err(|_| Errno::EFAULT)?;
        pages.bind(policy.mode, &policy.nodes, flags)?;
        layout.change(&pages.range(), |region| region.traits.insert(Traits::PLACED));
        Ok(())
    }
}
