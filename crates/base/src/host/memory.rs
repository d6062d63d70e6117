//! Mapping calls on the current space. Each takes [`Pages`], which cannot name the kernel's memory.

use super::{call, file::HostFd};
use crate::{Errno, Result, arch::PAGE, user::Addr};
use core::ops::Range;
use holm_abi::calls::HostCall;
use linux_raw_sys::general as linux;

/// Whole pages below the kernel.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Pages {
    start: Addr,
    len: usize,
}

/// A set of NUMA nodes.
pub type Nodes = [u64; 16];

/// Linux reads one bit fewer than it is told.
const NODE_BITS: usize = size_of::<Nodes>() * 8 + 1;

impl Pages {
    /// Rounds `len` up. `EINVAL` if `start` is not on a page boundary, and `ENOMEM` if the range reaches the kernel.
    pub fn new(start: Addr, len: usize) -> Result<Self> {
        if !start.is_page_aligned() {
            return Err(Errno::EINVAL);
        }
        let len = len.checked_next_multiple_of(PAGE).ok_or(Errno::ENOMEM)?;
        start.check(len).map_err(|_| Errno::ENOMEM)?;
        Ok(Self { start, len })
    }

    /// The pages of a range that is known to be valid.
    pub fn of(range: &Range<Addr>) -> Self {
        Self::new(range.start, range.end - range.start).expect("a range of user pages")
    }

    pub fn start(self) -> Addr {
        self.start
    }

    pub fn end(self) -> Addr {
        self.start + self.len
    }

    pub fn len(self) -> usize {
        self.len
    }

    pub fn is_empty(self) -> bool {
        self.len == 0
    }

    pub fn range(self) -> Range<Addr> {
        self.start..self.end()
    }

    fn call(self, which: HostCall, rest: [usize; 4]) -> Result<()> {
        // SAFETY: each caller's call acts on these pages alone, and any pointer in `rest` is to a buffer of the size
        // that the call uses.
        unsafe { call(which, [self.start.0, self.len, rest[0], rest[1], rest[2], rest[3]]) }.map(drop)
    }

    /// Replaces whatever is here.
    pub fn map(self, protection: u32, flags: u32, file: Option<(&HostFd, u64)>) -> Result<()> {
        let (fd, offset, kind) = file.map_or((-1, 0, linux::MAP_ANONYMOUS), |(fd, offset)| (fd.raw(), offset, 0));
        // A huge-page file would round the length up, past these pages.
        if flags & linux::MAP_HUGETLB != 0 {
            return Err(Errno::ENOMEM);
        }
        let flags = flags | kind | linux::MAP_FIXED;
        self.call(HostCall::Map, [protection as usize, flags as usize, fd as usize, offset as usize])
    }

    pub fn unmap(self) -> Result<()> {
        self.call(HostCall::Unmap, [0; 4])
    }

    pub fn protect(self, protection: u32) -> Result<()> {
        self.call(HostCall::Protect, [protection as usize, 0, 0, 0])
    }

    /// Moves these pages over `to`, or resizes them in place if it starts where they do.
    pub fn remap(self, to: Self, keep_source: bool) -> Result<()> {
        let moving = if to.start == self.start { 0 } else { linux::MREMAP_MAYMOVE | linux::MREMAP_FIXED };
        let flags = moving | if keep_source { linux::MREMAP_DONTUNMAP } else { 0 };
        self.call(HostCall::Remap, [to.len, flags as usize, to.start.0, 0])
    }

    pub fn advise(self, advice: u32) -> Result<()> {
        self.call(HostCall::Advise, [advice as usize, 0, 0, 0])
    }

    /// Sets bit 0 of a byte for each page that is in memory.
    pub fn resident(self, pages: &mut [u8]) -> Result<()> {
        assert_eq!(pages.len(), self.len / PAGE);
        self.call(HostCall::Resident, [pages.as_mut_ptr() as usize, 0, 0, 0])
    }

    pub fn sync(self, flags: u32) -> Result<()> {
        self.call(HostCall::SyncMap, [flags as usize, 0, 0, 0])
    }

    pub fn lock(self, flags: u32) -> Result<()> {
        self.call(HostCall::Lock, [flags as usize, 0, 0, 0])
    }

    pub fn unlock(self) -> Result<()> {
        self.call(HostCall::Unlock, [0; 4])
    }

    pub fn bind(self, mode: u32, nodes: &Nodes, flags: u32) -> Result<()> {
        self.call(HostCall::BindMemory, [mode as usize, nodes.as_ptr() as usize, NODE_BITS, flags as usize])
    }
}

/// Sets the NUMA policy for this core's faults in this space.
pub fn set_policy(mode: u32, nodes: &Nodes) -> Result<()> {
    // SAFETY: the call reads `nodes`.
    unsafe { call(HostCall::SetMemoryPolicy, [mode as usize, nodes.as_ptr() as usize, NODE_BITS]) }.map(drop)
}

/// `get_mempolicy`: a mode or a node, and a set of nodes.
pub fn policy(at: Addr, flags: u32) -> Result<(u32, Nodes)> {
    let (mut mode, mut nodes) = (0u32, Nodes::default());
    let args = [&raw mut mode as usize, nodes.as_mut_ptr() as usize, NODE_BITS, at.0, flags as usize];
    // SAFETY: the call writes `mode` and `nodes`, and only looks `at` up.
    unsafe { call(HostCall::GetMemoryPolicy, args) }?;
    Ok((mode, nodes))
}
