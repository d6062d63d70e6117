//! The mode of something new in a share. The host's umask is clear, so the caller's is applied here, unless the folder
//! has a default ACL, which takes its place.

use super::{Follow, HostNode, whole};
use crate::fs::{path, stat};
use alloc::{collections::BTreeMap, sync::Arc};
use core::ffi::CStr;
use holm_base::{Errno, Result, sync::Lock};
use linux_raw_sys::general::*;

const DEFAULT_ACL: &CStr = c"system.posix_acl_default";

type Identity = (u64, u64);

/// The permission bits that a folder's default ACL withholds, if it has one. The host would clear them anyway; clearing
/// them here too keeps a file from being open to all if the ACL has just been removed.
type Withheld = Option<u32>;

/// The folders that were asked about in one [period](whole::period). Asking is a request to the supervisor.
static KNOWN: Lock<(u64, BTreeMap<Identity, Withheld>)> = Lock::new((0, BTreeMap::new()));

fn with_known<T>(act: impl FnOnce(&mut BTreeMap<Identity, Withheld>) -> T) -> T {
    let (now, mut known) = (whole::period(), KNOWN.lock());
    if core::mem::replace(&mut known.0, now) != now {
        known.1.clear();
    }
    act(&mut known.1)
}

pub fn attribute_changed(name: &[u8]) {
    if name == DEFAULT_ACL.to_bytes() {
        with_known(BTreeMap::clear);
    }
}

/// An ACL is a version word, then entries of a tag, permissions and an id. Any mask follows the group, and replaces it.
fn withheld_by(acl: &[u8]) -> u32 {
    const OWNER: u8 = 0x01;
    const GROUP: u8 = 0x04;
    const MASK: u8 = 0x10;
    const OTHERS: u8 = 0x20;
    acl.get(4..).unwrap_or_default().chunks_exact(8).fold(0o777, |withheld, entry| {
        let shift = match entry[0] {
            OWNER => 6,
            GROUP | MASK => 3,
            OTHERS => 0,
            _ => return withheld,
        };
        withheld & !(7 << shift) | u32::from(!entry[2] & 7) << shift
    })
}

fn ask(folder: &HostNode) -> Result<Withheld> {
    let read = |room| folder.fd.read_attribute(Some(DEFAULT_ACL), room);
    let withheld = match read(0).and_then(|(len, _)| read(len)) {
        Ok((_, acl)) => Some(withheld_by(&acl)),
        Err(Errno::ENODATA | Errno::EOPNOTSUPP) => None,
        Err(error) => return Err(error),
    };
    let identity = folder.identity()?;
    with_known(|known| known.insert(identity, withheld));
    Ok(withheld)
}

/// A mode that a program asked for.
#[derive(Clone, Copy)]
pub struct NewMode {
    pub asked: u32,
    pub umask: u32,
}

impl NewMode {
    /// Where there is no default ACL.
    pub fn masked(self) -> u32 {
        self.asked & !self.umask
    }

    /// For an entry of the folder that `below` leads to from `folder`. It is empty for `folder` itself.
    fn settle(self, folder: &HostNode, below: &[u8], is_new: impl FnOnce() -> bool) -> u32 {
        let find = || {
            let below = (!below.is_empty()).then(|| path::c_string(below));
            let identity = match &below {
                Some(below) => stat::identity(&folder.stat_at(below, Follow::Yes, STATX_INO)?),
                None => folder.identity()?,
            };
            match (with_known(|known| known.get(&identity).copied()), below) {
                (Some(withheld), _) => Ok(withheld),
                _ if !is_new() => Ok(None),
                (None, Some(below)) => ask(&*folder.open(&below, O_PATH, 0, Follow::Yes)?),
                (None, None) => ask(folder),
            }
        };
        let withheld = if self.asked == self.masked() { None } else { find().unwrap_or(None) };
        self.asked & !withheld.unwrap_or(self.umask)
    }

    pub fn within(self, folder: &HostNode) -> u32 {
        self.settle(folder, b"", || true)
    }

    /// Opens with `O_CREAT` or `O_TMPFILE`.
    #[inline(never)]
    pub fn open(self, folder: &HostNode, path: &CStr, flags: u32, follow: Follow) -> Result<Arc<HostNode>> {
        if flags & O_CREAT == 0 {
            return folder.open(path, flags, self.settle(folder, path.to_bytes(), || true), follow);
        }
        let is_new = || flags & O_EXCL != 0 || matches!(folder.stat_at(path, Follow::No, 0), Err(Errno::ENOENT));
        let mode = self.settle(folder, path::split_last(path.to_bytes()).0, is_new);
        match folder.open(path, flags, mode, Follow::No) {
            // The file that a link names may be in another folder, so the walk must follow it.
            Err(Errno::ELOOP) if follow == Follow::Yes => Err(Errno::EXDEV),
            result => result,
        }
    }

    pub fn make_folder(self, parent: &HostNode, name: &CStr) -> Result<()> {
        parent.fd.make_folder(name, self.within(parent))?;
        // It inherits its parent's default ACL, and may have the number of a folder that was just removed.
        if let (Ok(parent), Ok(made)) = (parent.identity(), parent.stat_at(name, Follow::No, STATX_INO)) {
            with_known(|known| match known.get(&parent) {
                Some(&withheld) => known.insert(stat::identity(&made), withheld),
                None => known.remove(&stat::identity(&made)),
            });
        }
        Ok(())
    }
}
