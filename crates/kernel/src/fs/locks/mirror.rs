//! Showing the host the byte-range locks on one of its files. All of them are OFD locks of one host description.

use super::ranges::{Claim, ENDLESS, Kind, Owner, Ranges};
use crate::fs::{File, host::HostNode};
use alloc::sync::Arc;
use holm_base::{Errno, Result};
use linux_raw_sys::general::*;

pub struct Mirror {
    node: Arc<HostNode>,
    writable: bool,
}

pub fn encode(claim: &Claim) -> flock {
    let kind = match claim.kind {
        Kind::Read => F_RDLCK,
        Kind::Write => F_WRLCK,
        Kind::Unlock => F_UNLCK,
    };
    let l_len = if claim.end == ENDLESS { 0 } else { (claim.end - claim.start) as i64 };
    let l_pid = if let Owner::Process(pid) = claim.owner { pid as i32 } else { -1 };
    flock { l_type: kind as i16, l_whence: SEEK_SET as i16, l_start: claim.start as i64, l_len, l_pid }
}

pub fn for_host(claim: &Claim) -> flock {
    flock { l_pid: 0, ..encode(claim) }
}

impl Mirror {
    /// The file's own description serves, unless it cannot take a read lock or would outlive the enclave.
    pub fn new(file: &File, node: &Arc<HostNode>) -> Self {
        let writable = file.is_writable();
        let mode = if writable { O_RDWR } else { O_RDONLY };
        let reopened = (node.inherited || !file.is_readable()).then(|| node.reopen(mode, 0).ok()).flatten();
        Self { node: reopened.unwrap_or_else(|| node.clone()), writable }
    }

    pub fn node(&self) -> &HostNode {
        &self.node
    }

    /// Takes the lock on the host. `EAGAIN` if a host program is in the way.
    pub fn take(&mut self, file: &File, node: &Arc<HostNode>, held: &Ranges, claim: &Claim) -> Result<()> {
        if claim.kind == Kind::Write && !self.writable {
            // Only read locks are held so far, so both descriptions can hold them for a moment.
            let new = Self::new(file, node);
            held.held().iter().try_for_each(|claim| new.set(claim))?;
            core::mem::replace(self, new).set(&Claim::everything(claim.owner, Kind::Unlock))?;
        }
        self.set(claim)
    }

    pub fn set(&self, claim: &Claim) -> Result<()> {
        self.node.fd.try_lock_range(&for_host(claim)).map_err(|error| match error {
            Errno::EACCES => Errno::EAGAIN,
            Errno::EBADF => Errno::ENOLCK,
            error => error,
        })
    }
}
