//! Finds the file that a request means, and what the plan allows there.
//!
//! A file is first opened with `O_PATH`, which has no effect on it, then judged, and then used through that same
//! descriptor. So nothing can be swapped between the check and the use.

use super::Server;
use crate::survey::as_path;
use crate::sys;
use holm_policy::plan::{Access, Region};
use rustix::fs::{AtFlags, Mode, OFlags, ResolveFlags};
use rustix::io::{Errno, Result};
use std::cmp;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

/// Where a file is, in a share.
pub struct Place<'a> {
    pub path: PathBuf,
    pub region: &'a Region,
}

/// A name in a folder. It need not exist.
pub struct Entry<'a> {
    pub folder: OwnedFd,
    pub place: Place<'a>,
    /// With any slashes that follow it.
    pub name: &'a [u8],
}

impl Place<'_> {
    pub fn check_writable(&self) -> Result<()> {
        if self.region.access == Access::Write { Ok(()) } else { Err(Errno::ROFS) }
    }

    /// In a public share, demands that everyone has these rights to the file.
    pub fn check_public(&self, file: &OwnedFd, rights: Mode) -> Result<()> {
        let is_private =
            self.region.access == Access::Public && !Mode::from(rustix::fs::fstat(file)?.st_mode).contains(rights);
        if is_private { Err(Errno::ACCESS) } else { Ok(()) }
    }

    /// In a public share, demands that everyone may pass through the folders on the way.
    fn check_way(&self) -> Result<()> {
        let is_closed =
            |folder: &Path| !rustix::fs::stat(folder).is_ok_and(|found| Mode::from(found.st_mode).contains(Mode::XOTH));
        let mut way = self.path.ancestors().skip(1).take_while(|folder| folder.starts_with(&self.region.path));
        if self.region.access == Access::Public && way.any(is_closed) { Err(Errno::ACCESS) } else { Ok(()) }
    }
}

impl Entry<'_> {
    /// As on a read-only mount, a name that exists is reported first.
    pub fn check_creatable(&self) -> Result<()> {
        let exists = || rustix::fs::statat(&self.folder, self.bare_name(), AtFlags::SYMLINK_NOFOLLOW).is_ok();
        self.place.check_writable().map_err(|error| if exists() { Errno::EXIST } else { error })
    }

    pub fn bare_name(&self) -> &[u8] {
        trim_slashes(self.name)
    }
}

fn trim_slashes(path: &[u8]) -> &[u8] {
    &path[..path.iter().rposition(|&byte| byte != b'/').map_or(0, |last| last + 1)]
}

/// The folder part of a path and its last step.
fn split(path: &[u8]) -> (&[u8], &[u8]) {
    match trim_slashes(path).iter().rposition(|&byte| byte == b'/') {
        Some(slash) => path.split_at(slash + 1),
        None => (b".", path),
    }
}

fn beneath(at: &OwnedFd, path: &[u8], flags: OFlags) -> Result<OwnedFd> {
    let resolve = ResolveFlags::BENEATH | ResolveFlags::NO_MAGICLINKS;
    // `EAGAIN` means that something was moved during a walk through `..`. A walk step by step has none.
    rustix::fs::openat2(at, path, flags | OFlags::PATH | OFlags::CLOEXEC, Mode::empty(), resolve)
        .map_err(|error| if error == Errno::AGAIN { Errno::XDEV } else { error })
}

impl<'a> Server<'a> {
    /// `None` for a file outside every share: an inherited one, or one in memory.
    pub(super) fn place(&self, file: &OwnedFd) -> Result<Option<Place<'a>>> {
        let path = sys::path_of(file)?;
        // Such a name is not a path, although it looks like one.
        let text = path.as_os_str().as_encoded_bytes();
        let is_in_memory = text.starts_with(b"/memfd:");
        let mut region = self.plan.region(&path);
        // The host marks a file that was removed or replaced, but a name may end like that too. The stricter reading holds.
        if let Some(former) = text.strip_suffix(b" (deleted)") {
            region =
                cmp::min_by_key(region, self.plan.region(as_path(former)), |region| region.map(|region| region.access));
        }
        let region = region.filter(|region| region.access != Access::Hidden && !is_in_memory);
        Ok(region.map(|region| Place { path, region }))
    }

    /// The file at `path` below `at`, or `at` itself if the path is empty. `flags` may be `NOFOLLOW` or `DIRECTORY`.
    pub(super) fn find(&self, at: &OwnedFd, path: &[u8], flags: OFlags) -> Result<(OwnedFd, Place<'a>)> {
        let file = match path {
            [] => rustix::io::fcntl_dupfd_cloexec(at, 0)?,
            _ => beneath(at, path, flags).map_err(|error| self.without_telling(at, path, error))?,
        };
        let place = self.place(&file)?.ok_or(Errno::NOENT)?;
        place.check_way()?;
        Ok((file, place))
    }

    /// The error for a failed walk. It must not reveal which names a closed or hidden folder holds.
    fn without_telling(&self, at: &OwnedFd, mut path: &[u8], error: Errno) -> Errno {
        if !self.plan.regions().iter().any(|region| region.access <= Access::Public) {
            return error;
        }
        while path != b"." && !trim_slashes(path).is_empty() {
            path = split(path).0;
            if let Ok(folder) = beneath(at, path, OFlags::DIRECTORY) {
                let Ok(Some(place)) = self.place(&folder) else { return Errno::NOENT };
                return place.check_way().and_then(|()| place.check_public(&folder, Mode::XOTH)).err().unwrap_or(error);
            }
        }
        error
    }

    pub(super) fn entry<'p>(&self, at: &OwnedFd, path: &'p [u8]) -> Result<Entry<'p>>
    where
        'a: 'p,
    {
        let (folder, name) = split(path);
        match trim_slashes(name) {
            [] if name.is_empty() => return Err(Errno::NOENT),
            [] | b".." => return Err(Errno::XDEV),
            _ => {}
        }
        let (folder, place) = self.find(at, folder, OFlags::DIRECTORY)?;
        place.check_public(&folder, Mode::XOTH)?;
        Ok(Entry { folder, place, name })
    }

    /// Demands that the entry may be removed or replaced. A nested region may not, like a mount point.
    pub(super) fn check_movable(&self, entry: &Entry) -> Result<()> {
        entry.place.check_writable()?;
        let path = entry.place.path.join(as_path(entry.bare_name()));
        if self.plan.region(&path) == Some(entry.place.region) { Ok(()) } else { Err(Errno::BUSY) }
    }
}

/// `O_NOFOLLOW`, if these `AT_*` flags ask for it.
pub fn following(flags: u32) -> OFlags {
    if flags & libc::AT_SYMLINK_NOFOLLOW as u32 == 0 { OFlags::empty() } else { OFlags::NOFOLLOW }
}
