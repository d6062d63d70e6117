//! The working folder and the umask, which `CLONE_FS` shares.

use super::{Location, PathAt, mounts, node::Node, walk};
use crate::task::Task;
use alloc::{sync::Arc, vec::Vec};
use core::sync::atomic::{AtomicU32, Ordering::Relaxed};
use holm_base::{Errno, Result, sync::Lock};
use linux_raw_sys::general::X_OK;

pub struct Place {
    /// `None` until the first program's folder is needed.
    folder: Lock<Option<Node>>,
    umask: AtomicU32,
}

impl Place {
    pub(super) fn first(umask: u32) -> Arc<Self> {
        Arc::new(Self { folder: Lock::new(None), umask: AtomicU32::new(umask) })
    }

    pub fn duplicate(&self) -> Arc<Self> {
        Arc::new(Self { folder: Lock::new(self.folder.lock().clone()), umask: AtomicU32::new(self.umask()) })
    }

    pub fn umask(&self) -> u32 {
        self.umask.load(Relaxed)
    }

    /// Returns the old mask.
    pub fn set_umask(&self, mask: u32) -> u32 {
        self.umask.swap(mask & 0o777, Relaxed)
    }

    #[inline]
    pub fn working_folder(&self, task: &Task) -> Result<Location> {
        static FIRST: Lock<Option<Node>> = Lock::new(None);
        if let Some(folder) = self.folder.lock().clone() {
            return Ok(Location(folder));
        }
        let known = FIRST.lock().clone();
        let first = known.map_or_else(|| walk::absolute_folder(task, mounts::first_folder()), Ok)?;
        let first = FIRST.lock().get_or_insert(first).clone();
        Ok(Location(self.folder.lock().get_or_insert(first).clone()))
    }

    /// `getcwd`.
    pub fn working_path(&self, task: &Task) -> Result<Vec<u8>> {
        let folder = self.working_folder(task)?.0;
        match &folder {
            Node::Host(node) => node.live_path(task),
            _ if folder.stat(task)?.stx_nlink == 0 => Err(Errno::ENOENT),
            _ => Ok(folder.path()),
        }
    }

    pub fn change_folder(&self, task: &Task, path: PathAt) -> Result<()> {
        let folder = walk::node(task, path)?;
        folder.require_folder()?;
        folder.check_access(task, X_OK)?;
        let _old = self.folder.lock().replace(folder);
        Ok(())
    }
}
