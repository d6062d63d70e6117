//! A process's memory. The kernel decides every address and keeps the record; the isle's mapping calls do the work.

mod huge;
mod layout;
mod map;
mod patches;
mod policy;
mod ranges;
mod region;
mod remap;
mod reuse;
mod spaces;
mod start;

pub use map::{MapRequest, Placement};
pub use policy::{Policy, apply as apply_policy};
pub use region::{Backing, Region, Traits};

use crate::process::Usage;
use alloc::{sync::Arc, vec::Vec};
use core::{
    ops::Range,
    sync::atomic::{AtomicBool, AtomicUsize, Ordering::*},
};
use holm_base::{
    Result,
    arch::PAGE,
    host::{self, memory::Pages},
    space::Space,
    sync::Lock,
    user::Addr,
};
use layout::Layout;

pub struct Memory {
    space: Arc<Space>,
    /// The threads that run in it.
    users: AtomicUsize,
    /// Whether any mapping has ever been shared, so that a futex's address alone may not name it.
    has_shared: AtomicBool,
    /// Held across each mapping call, so that the record and the isle agree.
    layout: Lock<Layout>,
    /// The host's counts for the space when this memory took it over, and when it last looked.
    counts: Lock<[Usage; 2]>,
}

/// Names a word of memory, alike in every space that maps it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct WordKey([u64; 3]);

impl WordKey {
    /// Use its high bits.
    pub fn hash(&self) -> u64 {
        (self.0[0] ^ self.0[1].rotate_left(20) ^ self.0[2]).wrapping_mul(0x9e37_79b9_7f4a_7c15)
    }
}

/// Does the slow part of giving a memory up when it is dropped.
pub struct Released {
    space: Option<(Arc<Space>, Usage)>,
    /// Nothing, if other threads still have the memory.
    pub usage: Usage,
}

impl Drop for Released {
    fn drop(&mut self) {
        if let Some((space, counts)) = self.space.take() {
            spaces::recycle(space, counts);
        }
    }
}

impl Memory {
    fn new(space: Arc<Space>, layout: Layout, counts: Usage) -> Arc<Self> {
        let has_shared = layout.regions.iter().any(|(_, region)| region.is_shared()).into();
        Arc::new(Self { space, users: 1.into(), has_shared, layout: Lock::new(layout), counts: Lock::new([counts; 2]) })
    }

    /// The empty memory of the space that the isle booted in.
    pub fn first() -> Arc<Self> {
        Self::new(Space::current(), Layout::default(), Usage::default())
    }

    /// Makes this the core's space.
    #[inline]
    pub fn enter(&self) {
        self.space.enter();
    }

    /// Runs `work` in this memory's space, from any other.
    fn visit<T>(&self, work: impl FnOnce() -> T) -> T {
        let home = Space::current();
        self.enter();
        let result = work();
        home.enter();
        result
    }

    /// Counts one more thread in.
    pub fn share(self: &Arc<Self>) -> Arc<Self> {
        self.users.fetch_add(1, Relaxed);
        self.clone()
    }

    pub fn is_shared(&self) -> bool {
        self.users.load(Acquire) > 1
    }

    pub fn fork(&self) -> Result<Arc<Self>> {
        let mut layout = self.layout.lock();
        layout.drop_kept(usize::MAX);
        let space = Space::fork_current()?;
        Ok(Self::new(space, layout.forked(), Usage::default()))
    }

    /// Counts the calling thread out. If it was the last, the pages stay until the result is dropped.
    pub fn release(&self) -> Released {
        if self.users.fetch_sub(1, AcqRel) > 1 {
            return Released { space: None, usage: Usage::default() };
        }
        let _layout = core::mem::take(&mut *self.layout.lock());
        self.update_usage();
        let counts = self.counts.lock()[1];
        Released { space: Some((self.space.clone(), counts)), usage: self.usage() }
    }

    /// Gives the calling thread an empty memory, and enters it: this one if no other thread has it.
    pub fn replace(self: &Arc<Self>) -> Result<Arc<Self>> {
        if !self.is_shared() {
            let _old = core::mem::take(&mut *self.layout.lock());
            spaces::clear();
            return Ok(self.clone());
        }
        let (space, counts) = spaces::empty()?;
        let new = Self::new(space, Layout::default(), counts);
        self.release();
        new.enter();
        Ok(new)
    }

    /// Faults and peak size, as of the last [`update_usage`](Self::update_usage).
    pub fn usage(&self) -> Usage {
        let [before, now] = *self.counts.lock();
        Usage {
            minor_faults: now.minor_faults - before.minor_faults,
            major_faults: now.major_faults - before.major_faults,
            ..now
        }
    }

    pub fn update_usage(&self) {
        let now = self.visit(host_usage);
        self.counts.lock()[1] = now;
    }

    pub fn word_key(&self, address: Addr, private: bool) -> WordKey {
        let shared = || self.layout.lock().regions.get(&address)?.shared_key(address);
        let key = (!private && self.has_shared.load(Relaxed)).then(shared).flatten();
        WordKey(key.unwrap_or([u64::MAX, core::ptr::from_ref(self) as u64, address.0 as u64]))
    }

    pub fn is_mapped(&self, address: Addr) -> bool {
        self.layout.lock().regions.contains_key(&address)
    }

    /// By rising address.
    pub fn regions(&self) -> Vec<(Range<Addr>, Region)> {
        self.layout.lock().regions.iter().map(|(range, region)| (range.clone(), region.clone())).collect()
    }

    /// How many bytes of a mapped range are in memory. For a file, that counts pages that only the host has cached.
    pub fn resident(&self, range: &Range<Addr>) -> usize {
        self.visit(|| resident_bytes(range))
    }

    /// Copies from this memory, which need not be the caller's.
    pub fn read(&self, from: Addr, bytes: &mut [u8]) -> Result<()> {
        self.visit(|| from.ptr().read_slice(bytes))
    }
}

fn host_usage() -> Usage {
    let counts = host::usage();
    Usage {
        minor_faults: counts.ru_minflt as u64,
        major_faults: counts.ru_majflt as u64,
        peak_kibibytes: counts.ru_maxrss as u64,
        ..Usage::default()
    }
}

/// Calls `each` with the residency of a range of the current space, in pieces that are aligned as its start is.
fn survey(range: &Range<Addr>, mut each: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
    let mut pages = [0; 8192];
    for start in (range.start.0..range.end.0).step_by(pages.len() * PAGE).map(Addr) {
        let piece = Pages::new(start, (range.end - start).min(pages.len() * PAGE))?;
        let pages = &mut pages[..piece.len() / PAGE];
        piece.resident(pages)?;
        each(pages)?;
    }
    Ok(())
}

fn count_resident(pages: &[u8]) -> usize {
    pages.iter().map(|&page| usize::from(page & 1)).sum()
}

fn resident_bytes(range: &Range<Addr>) -> usize {
    let mut bytes = 0;
    let _ = survey(range, |pages| {
        bytes += count_resident(pages) * PAGE;
        Ok(())
    });
    bytes
}
