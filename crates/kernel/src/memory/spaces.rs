//! A supply of empty address spaces. Making one costs a fork, so a few are kept as their processes end.

use crate::process::Usage;
use alloc::{sync::Arc, vec::Vec};
use holm_base::{
    Result,
    host::memory::Pages,
    space::Space,
    sync::{Lock, Once},
    user::Addr,
};

const MOST_SPARE: usize = 4;
/// The host remembers a space's peak size, so one that was large would mislead its next process.
const LARGEST_SPARE_KIBIBYTES: u64 = 8 << 10;

static SPARE: Lock<Vec<(Arc<Space>, Usage)>> = Lock::new(Vec::new());
/// Always empty, for forking when there is no spare.
static TEMPLATE: Once<Arc<Space>> = Once::new();

/// Unmaps all of the program's memory in the current space.
pub fn clear() {
    Pages::of(&(Addr::NULL..Addr::top())).unmap().expect("unmapping everything splits nothing");
}

/// An empty space, and what the host has counted for it so far.
pub fn empty() -> Result<(Arc<Space>, Usage)> {
    if let Some(spare) = SPARE.lock().pop() {
        return Ok(spare);
    }
    let home = Space::current();
    if TEMPLATE.get().is_none() {
        Space::fork_current()?.enter();
        clear();
        // That copy has inherited the caller's peak size, but its own copies start afresh.
        TEMPLATE.call_once(Space::current);
    }
    TEMPLATE.wait().enter();
    let space = Space::fork_current().inspect_err(|_| home.enter())?;
    Ok((space, Usage::default()))
}

/// Empties a space that no thread has any more.
pub fn recycle(space: Arc<Space>, counts: Usage) {
    space.enter();
    clear();
    let mut spare = SPARE.lock();
    if spare.len() < MOST_SPARE && counts.peak_kibibytes <= LARGEST_SPARE_KIBIBYTES {
        spare.push((space, counts));
    }
}
