//! What is mapped in a range.

use crate::fs::File;
use alloc::sync::Arc;
use holm_base::user::Addr;

/// Nothing in it depends on where its range starts, so a range splits and joins freely.
#[derive(Clone, PartialEq)]
pub struct Region {
    /// `PROT_*`.
    pub protection: u32,
    pub traits: Traits,
    pub backing: Backing,
}

bitflags::bitflags! {
    #[derive(Clone, Copy, PartialEq, Eq)]
    pub struct Traits: u16 {
        const SHARED = 1;
        const HEAP = 1 << 1;
        /// The first thread's stack, and any other.
        const FIRST_STACK = 1 << 2;
        const STACK = 1 << 3;
        const LOCKED = 1 << 4;
        const NOT_FORKED = 1 << 5;
        const WIPED_ON_FORK = 1 << 6;
        const NO_HUGE_PAGES = 1 << 7;
        /// It has a NUMA policy of its own.
        const PLACED = 1 << 8;
        /// A shared mapping of a file that is not open for writing.
        const NEVER_WRITABLE = 1 << 9;
    }
}

#[derive(Clone)]
pub enum Backing {
    /// Private zeros.
    Anonymous,
    /// A file's contents, or with no file, shared zeros.
    Object {
        file: Option<Arc<File>>,
        device: u64,
        inode: u64,
        /// An address plus this, wrapping, is its offset in the object.
        bias: u64,
    },
}

impl PartialEq for Backing {
    fn eq(&self, other: &Self) -> bool {
        let identity = |backing: &Self| match *backing {
            Self::Anonymous => None,
            Self::Object { device, inode, bias, .. } => Some((device, inode, bias)),
        };
        identity(self) == identity(other)
    }
}

impl Region {
    pub fn anonymous(protection: u32, traits: Traits) -> Self {
        Self { protection, traits, backing: Backing::Anonymous }
    }

    pub fn is_shared(&self) -> bool {
        self.traits.contains(Traits::SHARED)
    }

    pub fn is_anonymous(&self) -> bool {
        matches!(self.backing, Backing::Anonymous)
    }

    /// Private, writable zeros that the host treats in no special way.
    pub(super) fn is_plain(&self) -> bool {
        self.is_anonymous() && self.protection == super::layout::READ_WRITE && Traits::HEAP.contains(self.traits)
    }

    pub(super) fn shared_key(&self, address: Addr) -> Option<[u64; 3]> {
        match self.backing {
            Backing::Object { device, inode, bias, .. } if self.is_shared() => {
                Some([device, inode, bias.wrapping_add(address.0 as u64)])
            }
            _ => None,
        }
    }

    /// The same contents, moved from one address to another.
    pub(super) fn moved(mut self, from: Addr, to: Addr) -> Self {
        if let Backing::Object { bias, .. } = &mut self.backing {
            *bias = bias.wrapping_add((from - to) as u64);
        }
        self
    }
}
