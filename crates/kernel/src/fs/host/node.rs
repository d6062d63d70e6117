//! A host file or folder, held by a descriptor.

use super::whole;
use crate::{
    fs::{
        Fd, PathAt,
        mounts::{self, PointId},
        node::Node,
        path, query,
        stat::{self, Stat},
        walk,
    },
    task::Task,
};
use alloc::{sync::Arc, vec::Vec};
use core::ffi::CStr;
use holm_abi::boot::{Descriptor, Share};
use holm_base::{
    Errno, Result,
    host::file::HostFd,
    sync::{Lock, Once},
    user::zeroed,
};
use linux_raw_sys::general::*;

/// What to do about a link at the end of a path.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Follow {
    Yes,
    No,
    /// Either follow it and succeed, or fail with `ELOOP`; so `ENOENT` means that no link was there.
    Probe,
}

#[derive(Clone, Copy)]
struct Facts {
    kind: u32,
    identity: (u64, u64),
}

pub struct HostNode {
    pub fd: HostFd,
    pub point: Option<PointId>,
    pub inherited: bool,
    root_alias: Option<u32>,
    /// Learnt from the first `stat`. Most files are opened without one.
    facts: Once<Facts>,
    /// The path that it was last known by.
    path: Lock<Vec<u8>>,
}

/// Keeps a FIFO from blocking the core, and a terminal from becoming the enclave's.
fn host_flags(flags: u32) -> u32 {
    flags | O_CLOEXEC | if flags & O_PATH == 0 { O_NONBLOCK | O_NOCTTY } else { 0 }
}

impl AsRef<HostFd> for HostNode {
    fn as_ref(&self) -> &HostFd {
        &self.fd
    }
}

impl HostNode {
    fn new(fd: HostFd, root_alias: Option<u32>) -> Self {
        Self { fd, point: None, inherited: false, root_alias, facts: Once::new(), path: Lock::default() }
    }

    pub fn share(share: &Share, point: PointId) -> Arc<Self> {
        Arc::new(Self { point: Some(point), ..Self::new(HostFd::adopt(share.fd), share.root_alias) })
    }

    pub fn inherit(descriptor: &Descriptor) -> Arc<Self> {
        let path = Lock::new(descriptor.name.clone());
        Arc::new(Self { inherited: true, path, ..Self::new(HostFd::adopt(descriptor.host), None) })
    }

    #[inline]
    fn present(&self, mut stat: Stat) -> Stat {
        self.show_root(&mut stat);
        stat
    }

    #[inline]
    fn show_root(&self, stat: &mut Stat) {
        for id in [&mut stat.stx_uid, &mut stat.stx_gid] {
            if Some(*id) == self.root_alias {
                *id = 0;
            }
        }
    }

    #[inline]
    pub fn stat(&self) -> Result<Stat> {
        let stat = self.present(stat::from_legacy(&self.fd.stat()?));
        self.facts.call_once(|| Facts { kind: stat::kind(&stat), identity: stat::identity(&stat) });
        Ok(stat)
    }

    /// With the fields that only `statx` has, if the host will tell them.
    pub fn stat_fully(&self, mask: u32) -> Result<Stat> {
        self.fd.stat_at(c"", AT_EMPTY_PATH, mask).map(|stat| self.present(stat)).or_else(|_| self.stat())
    }

    fn facts(&self) -> Result<Facts> {
        match self.facts.get() {
            Some(facts) => Ok(*facts),
            None => self.stat().map(|stat| Facts { kind: stat::kind(&stat), identity: stat::identity(&stat) }),
        }
    }

    pub fn kind(&self) -> Result<u32> {
        Ok(self.facts()?.kind)
    }

    pub fn identity(&self) -> Result<(u64, u64)> {
        Ok(self.facts()?.identity)
    }

    #[inline]
    pub fn stat_at(&self, path: &CStr, follow: Follow, mask: u32) -> Result<Stat> {
        self.with_stat_at(path, follow, mask, |stat| *stat)
    }

    /// Lends the attributes to `then`. They are large enough for copies to show in the time of a call.
    #[inline(always)]
    pub fn with_stat_at<T>(&self, path: &CStr, follow: Follow, mask: u32, then: impl FnOnce(&Stat) -> T) -> Result<T> {
        let flags = if follow == Follow::Yes { 0 } else { AT_SYMLINK_NOFOLLOW };
        let mut stat = zeroed();
        self.fd.stat_into(path, flags | AT_NO_AUTOMOUNT, mask | STATX_TYPE, &mut stat)?;
        self.check_found(&stat, follow)?;
        self.show_root(&mut stat);
        Ok(then(&stat))
    }

    #[inline]
    fn check_found(&self, stat: &Stat, follow: Follow) -> Result<()> {
        if follow == Follow::Probe && stat::kind(stat) == S_IFLNK {
            return Err(Errno::ELOOP);
        }
        if stat::kind(stat) == S_IFIFO {
            super::note_fifo();
        }
        whole::check_in_share(self, stat)
    }

    pub fn access_at(&self, path: &CStr, wanted: u32, follow: Follow) -> Result<()> {
        if wanted == F_OK {
            return self.with_stat_at(path, follow, STATX_TYPE, |_| ());
        }
        match self.fd.access(path, wanted, if follow == Follow::No { AT_SYMLINK_NOFOLLOW } else { 0 }) {
            Err(Errno::ENOENT) if follow == Follow::Probe => self.stat_at(path, follow, 0).and(Err(Errno::ENOENT)),
            result => result,
        }
    }

    #[inline(always)]
    pub fn open(&self, path: &CStr, flags: u32, mode: u32, follow: Follow) -> Result<Arc<Self>> {
        let flags = if follow == Follow::Yes { flags } else { flags | O_NOFOLLOW };
        let mut node = match self.fd.open(path, host_flags(flags), mode) {
            Err(Errno::ENOTDIR) if follow == Follow::Probe && flags & O_DIRECTORY != 0 => return Err(Errno::ELOOP),
            fd => Self::new(fd?, self.root_alias),
        };
        let may_be_skeleton =
            || flags & O_DIRECTORY != 0 || flags & O_ACCMODE == O_RDONLY && path::climbs(path.to_bytes());
        if flags & O_PATH != 0 || whole::is_direct() && may_be_skeleton() {
            let found = node.stat()?;
            self.check_found(&found, follow)?;
            node.point = mounts::overlaid_share(&found);
        }
        Ok(Arc::new(node))
    }

    /// One step down, to a descriptor that is only a path.
    pub fn lookup(&self, name: &CStr, point: Option<PointId>) -> Result<Arc<Self>> {
        let fd = self.fd.open(name, host_flags(O_PATH | O_NOFOLLOW), 0)?;
        Ok(Arc::new(Self { point, ..Self::new(fd, self.root_alias) }))
    }

    /// Opens the same file anew.
    pub fn reopen(&self, flags: u32, mode: u32) -> Result<Arc<Self>> {
        let itself = if self.kind()? == S_IFDIR { c"." } else { c"" };
        let fd = match self.fd.open(itself, host_flags(flags & !O_NOFOLLOW), mode) {
            // A folder may be readable and not searchable.
            Err(Errno::EACCES) if !itself.is_empty() => self.fd.open(c"", host_flags(flags & !O_NOFOLLOW), mode),
            fd => fd,
        }?;
        let point = self.point.filter(|_| flags & __O_TMPFILE == 0);
        let path = Lock::new(if self.inherited { self.path.lock().clone() } else { Vec::new() });
        Ok(Arc::new(Self { point, path, ..Self::new(fd, self.root_alias) }))
    }

    /// As `/proc` shows it.
    pub fn path(&self) -> Vec<u8> {
        match self.point {
            Some(point) => point.get().path.clone(),
            None if self.inherited => self.path.lock().clone(),
            None => self.fd.path().unwrap_or_else(|_| self.path.lock().clone()),
        }
    }

    /// The path that leads here now. The last one is tried first, since asking the supervisor takes longer.
    pub fn live_path(&self, task: &Task) -> Result<Vec<u8>> {
        if let Some(point) = self.point {
            return Ok(point.get().path.clone());
        }
        let identity = self.identity()?;
        let leads_here = |path: &[u8]| {
            query::stat(task, PathAt::new(Fd::CWD, path.to_vec(), AT_SYMLINK_NOFOLLOW), STATX_INO)
                .is_ok_and(|found| stat::identity(&found) == identity)
        };
        let known = self.path.lock().clone();
        if leads_here(&known) {
            return Ok(known);
        }
        let path = self.fd.path()?;
        if path.ends_with(b" (deleted)") && !leads_here(&path) {
            return Err(Errno::ENOENT);
        }
        self.path.lock().clone_from(&path);
        Ok(path)
    }

    /// The folder above this one.
    pub fn parent(&self, task: &Task) -> Result<Node> {
        let path = self.live_path(task).or_else(|_| self.fd.path())?;
        walk::absolute_folder(task, path::split_last(&path).0)
    }
}
