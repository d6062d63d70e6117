//! Deciding whether the host's answer about a whole path is the enclave's answer too.
//!
//! A forwarded call says `EXDEV` when a path leaves its folder. A direct call sees the jail's tree, which has the shares
//! and a skeleton but none of the kernel's own file systems. So its `ENOENT` is true only if the name is missing from a
//! folder that really is in a share, and a folder that it finds must not be the skeleton's.

use super::{Follow, HostNode};
use crate::fs::{HASHER, mounts::PointId, node::Node, path, stat};
use alloc::{sync::Arc, vec::Vec};
use core::{
    ffi::CStr,
    hash::BuildHasher,
    sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
};
use holm_abi::{boot::Jail, calls::HostCall};
use holm_base::{Errno, Result, sync::Once, time::read_clock};
use linux_raw_sys::general::*;

static DIRECT: AtomicBool = AtomicBool::new(false);

/// Hashes of folders that lately proved to be in a share, or truly missing. A search path asks for each many times.
static PROVEN: [AtomicU64; 64] = [const { AtomicU64::new(0) }; 64];
static LINK_CHANGES: AtomicU64 = AtomicU64::new(0);
/// A proof lasts for up to 2^26 ns, which bounds how long a link that a host program makes can go unnoticed.
const PROOF_SPAN: u32 = 26;

pub fn init(jail: &Jail) {
    DIRECT.store(jail.forwarded & HostCall::Stat.bit() == 0, Relaxed);
}

pub fn is_direct() -> bool {
    DIRECT.load(Relaxed)
}

/// What is learnt about the host's folders is trusted until this changes.
pub fn period() -> u64 {
    read_clock(CLOCK_MONOTONIC_COARSE).as_nanos() as u64 >> PROOF_SPAN
}

/// A link may have appeared in a share.
pub fn links_changed() {
    LINK_CHANGES.fetch_add(1, Relaxed);
}

/// `EXDEV` if these are the attributes of something in the jail's skeleton.
#[inline]
pub fn check_in_share(folder: &HostNode, found: &stat::Stat) -> Result<()> {
    static SKELETON: Once<Option<u64>> = Once::new();
    if !is_direct() || !matches!(stat::kind(found), S_IFDIR | S_IFLNK) {
        return Ok(());
    }
    let skeleton = SKELETON.call_once(|| match PointId::ROOT.node() {
        Some(Node::Host(_)) => None,
        _ => folder.fd.stat_at(c"/", 0, STATX_TYPE).ok().map(|root| stat::identity(&root).0),
    });
    if *skeleton == Some(stat::identity(found).0) { Err(Errno::EXDEV) } else { Ok(()) }
}

/// Asks about all of `path` at once. `None` if it must be walked in steps.
#[inline]
pub fn ask_whole<T>(
    folder: &Arc<HostNode>,
    path: &CStr,
    follow: bool,
    ask: impl Fn(&Arc<HostNode>, &CStr, Follow) -> Result<T>,
) -> Option<Result<T>> {
    let direct = is_direct();
    let mut how = match (follow, direct) {
        (false, _) => Follow::No,
        (true, true) => Follow::Probe,
        (true, false) => Follow::Yes,
    };
    let answer = loop {
        match ask(folder, path, how) {
            Err(Errno::ELOOP) if how == Follow::Probe => how = Follow::Yes,
            Err(Errno::ENOENT) if direct && (how == Follow::Yes || !ends_in_share(folder, path.to_bytes())) => {
                return None;
            }
            answer => break answer,
        }
    };
    (!matches!(answer, Err(Errno::EXDEV | Errno::EROFS))).then_some(answer)
}

/// Asks about one name. If that is a link to follow, the inner error is its text.
pub fn ask_last<T>(
    folder: &Arc<HostNode>,
    name: &CStr,
    follow: bool,
    ask: impl Fn(&Arc<HostNode>, &CStr, Follow) -> Result<T>,
) -> Result<Result<T, Vec<u8>>> {
    match follow.then(|| folder.fd.read_link(name)) {
        Some(Ok(text)) => Ok(Err(text)),
        _ => ask(folder, name, Follow::No).map(Ok),
    }
}

/// Whether the longest part of `path` that exists, short of its last name, is a folder in a share.
fn ends_in_share(folder: &HostNode, path: &[u8]) -> bool {
    let Some(slash) = path.iter().rposition(|&byte| byte == b'/') else { return true };
    let hash = HASHER.hash_one((folder.identity().ok(), &path[..slash], period(), LINK_CHANGES.load(Relaxed)));
    let proof = &PROVEN[hash as usize % PROVEN.len()];
    if proof.load(Relaxed) == hash {
        return true;
    }
    let mut rest = &path[..slash];
    let proven = loop {
        let (before, last) = path::split_last(rest);
        let text = path::c_string(&rest[..before.len() + last.len()]);
        match folder.stat_at(&text, Follow::Probe, STATX_TYPE) {
            Err(Errno::ENOENT) if before.is_empty() => break true,
            Err(Errno::ENOENT) => rest = before,
            Err(Errno::ELOOP) => break folder.stat_at(&text, Follow::Yes, STATX_TYPE).is_ok(),
            found => break found.is_ok(),
        }
    };
    if proven {
        proof.store(hash, Relaxed);
    }
    proven
}
