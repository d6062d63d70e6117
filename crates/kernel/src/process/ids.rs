//! Process and thread ids.

use crate::sched::Thread;
use alloc::{collections::BTreeMap, sync::Arc};
use core::{
    ops::Range,
    sync::atomic::{AtomicU32, Ordering::Relaxed},
};
use holm_base::sync::Lock;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, zerocopy::FromBytes)]
#[repr(transparent)]
pub struct Pid(pub u32);

const IDS: Range<u32> = 1 << 15..1 << 22;
const SHARDS: usize = 32;

/// An id stays taken while its thread lives, or while a process, group or session has it.
#[derive(Default)]
struct Entry {
    thread: Option<Arc<Thread>>,
    holds: usize,
}

#[repr(align(64))]
struct Shard(Lock<BTreeMap<Pid, Entry>>);

static TABLE: [Shard; SHARDS] = [const { Shard(Lock::new(BTreeMap::new())) }; _];
static ISSUED: AtomicU32 = AtomicU32::new(0);

fn shard(id: Pid) -> &'static Lock<BTreeMap<Pid, Entry>> {
    &TABLE[id.0 as usize / 8 % SHARDS].0
}

/// Takes an unused id, with one hold on it. Each enclave counts from a different place, since programs name files in
/// shared folders after their ids. There are more ids than kernel stacks, so one is always free.
pub fn allocate() -> Pid {
    let origin = super::first::id().0.wrapping_mul(0x9e37_79b9) >> 8;
    loop {
        let id = Pid(IDS.start + origin.wrapping_add(ISSUED.fetch_add(1, Relaxed)) % IDS.len() as u32);
        if let alloc::collections::btree_map::Entry::Vacant(free) = shard(id).lock().entry(id) {
            free.insert(Entry { thread: None, holds: 1 });
            return id;
        }
    }
}

pub fn hold(id: Pid) {
    shard(id).lock().entry(id).or_default().holds += 1;
}

pub fn release(id: Pid) {
    if let alloc::collections::btree_map::Entry::Occupied(mut entry) = shard(id).lock().entry(id) {
        entry.get_mut().holds -= 1;
        if entry.get().holds == 0 {
            entry.remove();
        }
    }
}

/// Says which thread has an id that the caller holds.
pub fn assign(id: Pid, thread: Option<Arc<Thread>>) {
    shard(id).lock().entry(id).or_default().thread = thread;
}

pub fn find_thread(id: Pid) -> Option<Arc<Thread>> {
    shard(id).lock().get(&id)?.thread.clone()
}
