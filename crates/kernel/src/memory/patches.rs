//! Patching hot `syscall` instructions into jumps, and undoing that before the program can notice.
//!
//! The trap is always correct, so any doubt leaves a site alone. Stubs live in pages of their own, which the program's
//! record does not show.

use super::{
    Memory,
    layout::{LOWEST, Layout, READ_WRITE, overlap},
};
use alloc::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    vec,
    vec::Vec,
};
use core::ops::Range;
use hashbrown::HashMap;
use holm_base::{
    Result,
    arch::{
        PAGE,
        patch::{self, PUN_DISTANCES, Route, STUB_LENGTH, SYSCALL, WINDOW},
    },
    host::memory::Pages,
    user::Addr,
};
use linux_raw_sys::general::{MAP_PRIVATE, PROT_EXEC, PROT_READ};

/// A patch costs about as much as this many traps.
const HOT: u8 = 16;
const CODE: u32 = PROT_READ | PROT_EXEC;
/// How far from its site a stub may be.
pub const REACH: usize = (2 << 30) - PAGE;
/// Libraries of this size, among them glibc, get room for their punned jumps. Larger ones would be in their own way.
const PUNNING_SIZES: Range<usize> = 1 << 20..PUN_DISTANCES[0] - PAGE;
/// That room is never given back, and glibc is among the first libraries that a program loads.
const MOST_PUNNING: u8 = 32;

#[derive(Default)]
pub struct Patches {
    libraries: u8,
    traps: HashMap<Addr, u8>,
    /// Shared with forked copies until one of them patches.
    made: Arc<Made>,
}

#[derive(Clone, Default)]
struct Made {
    /// Each patched site, with its hop if it has one.
    sites: BTreeMap<Addr, Option<Addr>>,
    /// Each stub's site. A thread may be in a stub at any time, so one outlives its patch.
    stubs: BTreeMap<Addr, Addr>,
    pages: BTreeSet<Addr>,
}

impl Patches {
    pub fn forked(&self) -> Self {
        Self { libraries: self.libraries, traps: HashMap::new(), made: self.made.clone() }
    }
}

/// Writes to code that has `protection`. It stays executable meanwhile, for other threads.
fn poke(writes: &[(Addr, &[u8])], protection: u32) -> Result<()> {
    let start = writes.iter().map(|write| write.0).min().unwrap_or_default().align_down(PAGE);
    let end = writes.iter().map(|write| write.0 + write.1.len()).max().unwrap_or_default();
    let pages = Pages::new(start, end - start)?;
    pages.protect(protection | READ_WRITE)?;
    let written = writes.iter().try_for_each(|&(at, bytes)| match *bytes {
        [first, second] => at.ptr().write_at_once([first, second]),
        _ => at.ptr().write_slice(bytes),
    });
    pages.protect(protection).and(written)
}

impl Layout {
    /// Finds room for a library, and sets aside the places that its punned jumps would lead to.
    pub fn place_library(&mut self, len: usize) -> Result<Addr> {
        if !crate::boot_record().patch || !PUNNING_SIZES.contains(&len) || self.patches.libraries == MOST_PUNNING {
            return self.place_anywhere(len);
        }
        self.patches.libraries += 1;
        let start = self.find_room(len + PUN_DISTANCES[1].next_multiple_of(PAGE) + PAGE, PAGE)?;
        for target in PUN_DISTANCES.map(|distance| (start + distance).align_down(PAGE)) {
            self.free.remove(target..target + len + PAGE);
        }
        Ok(start)
    }

    /// An unused place for a stub among `starts`, in a page that is already for stubs.
    fn stub_in_use(&self, starts: &Range<Addr>) -> Option<Addr> {
        let made = &self.patches.made;
        let slots = |page: &Addr| {
            let starts = overlap(starts, &(*page..*page + PAGE));
            (starts.start.align_up(STUB_LENGTH).0..starts.end.0).step_by(STUB_LENGTH).map(Addr)
        };
        made.pages
            .range(starts.start.align_down(PAGE)..starts.end)
            .flat_map(slots)
            .find(|slot| !made.stubs.contains_key(slot))
    }

    fn add_stub_page(&mut self, page: Addr) -> Option<()> {
        let pages = Pages::new(page, PAGE).ok().filter(|_| page >= LOWEST && page < self.plan.ceiling + REACH)?;
        let range = pages.range();
        let heap_would_grow_here = page >= self.plan.heap.start && page - self.plan.heap.start < REACH;
        if self.regions.overlaps(&range) || self.kept.covers(&range) || heap_would_grow_here {
            return None;
        }
        if !self.patches.made.pages.contains(&page) {
            pages.map(CODE, MAP_PRIVATE, None).ok()?;
            self.free.remove(range);
            Arc::make_mut(&mut self.patches.made).pages.insert(page);
        }
        Some(())
    }

    /// Writes a stub for `site` at one of `starts`, in one of `pages` if no page in use has room.
    fn add_stub(&mut self, site: Addr, starts: &Range<Addr>, pages: [Option<Addr>; 2]) -> Option<Addr> {
        let stub = self.stub_in_use(starts).or_else(|| {
            pages
                .into_iter()
                .flatten()
                .find_map(|page| self.add_stub_page(page).and_then(|()| self.stub_in_use(starts)))
        })?;
        poke(&[(stub, &patch::stub(stub, site)?)], CODE).ok()?;
        Arc::make_mut(&mut self.patches.made).stubs.insert(stub, site);
        Some(stub)
    }

    fn patch(&mut self, site: Addr) -> Option<()> {
        let (whole, region) = self.regions.get_key_value(&site)?;
        if region.protection != CODE || region.is_shared() {
            return None;
        }
        let window = overlap(whole, &(site - WINDOW..site + WINDOW));
        let mut code = vec![0; window.end - window.start];
        window.start.ptr().read_slice(&mut code).ok()?;
        // Another site would read as a jump, and any no-ops after it as dead.
        for (&other, _) in self.patches.made.sites.range(window.clone()) {
            code[other - window.start..].iter_mut().zip(SYSCALL).for_each(|(byte, original)| *byte = original);
        }
        let route = patch::plan(&code, window.start, site)?;
        // A pun's operand is the three bytes after it, which must then stay as they are.
        let sites = &self.patches.made.sites;
        if patch::is_bare_signal_return(&code, site - window.start) || sites.range(site - 4..site + 5).next().is_some()
        {
            return None;
        }
        let hop = match route {
            Route::Hop(padding) if sites.range(padding.start - 4..padding.start).any(|(_, hop)| hop.is_none()) => {
                return None;
            }
            Route::Hop(padding) => {
                let near = Addr(site.0.saturating_sub(REACH))..site + REACH;
                let below = self.highest_room(&(near.start..site), PAGE, PAGE).ok();
                let above = self.free.overlapping(&(site..near.end)).next().map(|gap| gap.start);
                let hop = patch::hop(&padding, self.add_stub(site, &near, [below, above])?)?;
                poke(&[(padding.start, &hop.bytes), (site, &patch::jump_to_hop(site, hop.entry))], CODE).ok()?;
                Some(hop.entry)
            }
            Route::Pun(starts) => {
                starts.start.check(PAGE).ok()?;
                let pages = [starts.start, starts.end - 1].map(|start| Some(start.align_down(PAGE)));
                let stub = self.add_stub(site, &starts, pages)?;
                poke(&[(site, &patch::punned_jump(site, stub))], CODE).ok()?;
                None
            }
        };
        Arc::make_mut(&mut self.patches.made).sites.insert(site, hop);
        Some(())
    }

    fn undo(&mut self, sites: Vec<Addr>) {
        for site in sites {
            if let Some(region) = self.regions.get(&site) {
                // This fails for a file that has been cut short, whose patched page is gone.
                let _ = poke(&[(site, &SYSCALL)], region.protection);
            }
            Arc::make_mut(&mut self.patches.made).sites.remove(&site);
            self.patches.traps.remove(&site);
        }
    }

    /// Undoes every patch that has a byte in a range, which is about to change.
    pub fn undo_patches(&mut self, range: &Range<Addr>) {
        let touches = |start: Addr| start < range.end && start + 5 > range.start;
        let near = self.patches.made.sites.range(Addr(range.start.0.saturating_sub(WINDOW))..range.end + WINDOW);
        self.undo(
            near.filter(|(site, hop)| touches(**site) || hop.is_some_and(touches)).map(|(site, _)| *site).collect(),
        );
    }

    /// Gives up the stubs in a range that the program insists on.
    pub fn remove_stubs(&mut self, range: &Range<Addr>) {
        if self.patches.made.pages.range(range.clone()).next().is_some() {
            self.undo(
                self.patches
                    .made
                    .stubs
                    .range(range.clone())
                    .map(|(_, site)| *site)
                    .filter(|site| self.patches.made.sites.contains_key(site))
                    .collect(),
            );
            let made = Arc::make_mut(&mut self.patches.made);
            made.stubs.retain(|stub, _| !range.contains(stub));
            for page in made.pages.extract_if(range.clone(), |_| true) {
                let _ = Pages::of(&(page..page + PAGE)).unmap();
            }
        }
    }
}

impl Memory {
    /// Counts a trap at a `syscall` instruction, and patches it once it is hot.
    pub fn count_trap(&self, site: Addr) {
        let mut layout = self.layout.lock();
        let traps = layout.patches.traps.entry(site).or_default();
        *traps = traps.saturating_add(1);
        if *traps == HOT {
            layout.patch(site);
        }
    }

    /// Where a thread that was interrupted at `ip` would be without patches. In a hop or a stub, that is its site.
    pub fn original_address(&self, ip: Addr) -> Addr {
        let layout = self.layout.lock();
        let made = &layout.patches.made;
        let by_hop = || {
            made.sites
                .range(Addr(ip.0.saturating_sub(WINDOW))..Addr(ip.0.saturating_add(WINDOW)))
                .find(|(_, hop)| **hop == Some(ip))
        };
        made.stubs.get(&ip.align_down(STUB_LENGTH)).or_else(|| Some(by_hop()?.0)).copied().unwrap_or(ip)
    }
}
