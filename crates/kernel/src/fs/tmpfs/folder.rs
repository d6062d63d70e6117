//! The entries of the kernel's own folders.

use super::{Fresh, Inode, State};
use crate::{
    fs::{
        listing::Entry,
        stat::{self, Rights},
    },
    task::Task,
};
use alloc::{format, sync::Arc, vec::Vec};
use holm_base::{Errno, Result};
use linux_raw_sys::general::*;

impl State {
    fn check_writable(&self, task: &Task) -> Result<()> {
        if self.links == 0 { Err(Errno::ENOENT) } else { self.rights.check(task, W_OK | X_OK) }
    }

    fn check_vacant(&self, task: &Task, name: &[u8]) -> Result<()> {
        if self.entries.contains_key(name) { Err(Errno::EEXIST) } else { self.check_writable(task) }
    }

    /// Checks that the entry of a file with these rights may be taken out of this folder.
    fn check_removable(&self, task: &Task, entry: Rights) -> Result<()> {
        self.check_writable(task)?;
        let who = task.process.credentials();
        let protected = self.rights.mode & S_ISVTX != 0 && !self.rights.is_owner(&who) && !entry.is_owner(&who);
        if protected { Err(Errno::EPERM) } else { Ok(()) }
    }

    fn detach(&mut self, name: &[u8]) {
        self.links -= u32::from(self.entries.remove(name).is_some_and(|inode| inode.is_folder()));
        self.touch();
    }

    /// The rights of something new in this folder.
    fn bequeath(&self, task: &Task, mode: u32, is_folder: bool) -> Rights {
        let rights = Inode::owned_by(task, mode);
        match self.rights.mode & S_ISGID {
            0 => rights,
            _ => Rights { mode: mode | if is_folder { S_ISGID } else { 0 }, gid: self.rights.gid, ..rights },
        }
    }
}

impl Inode {
    pub fn lookup(&self, task: &Task, name: &[u8]) -> Result<Arc<Self>> {
        if !self.is_folder() {
            return Err(Errno::ENOTDIR);
        }
        let state = self.state.lock();
        state.rights.check(task, X_OK)?;
        state.entries.get(name).cloned().ok_or(Errno::ENOENT)
    }

    pub fn list(&self, entries: &mut Vec<Entry>) {
        entries.extend(self.state.lock().entries.iter().map(|(name, inode)| Entry {
            name: name.to_vec(),
            inode: inode.number,
            kind: stat::entry_kind(inode.kind()),
        }));
    }

    /// The bytes held by all that has a name in or below this folder.
    pub fn bytes_held(self: &Arc<Self>) -> u64 {
        let (mut unseen, mut bytes) = (Vec::from([self.clone()]), 0);
        while let Some(inode) = unseen.pop() {
            bytes += inode.stat().map_or(0, |stat| stat.stx_blocks * 512 / u64::from(stat.stx_nlink.max(1)));
            unseen.extend(inode.state.lock().entries.values().cloned());
        }
        bytes
    }

    /// Enters `inode` in this folder, whose `state` the caller has locked.
    pub(super) fn attach(self: &Arc<Self>, state: &mut State, name: &[u8], inode: &Arc<Self>) {
        let mut placed = inode.state.lock();
        (placed.parent, placed.name, placed.changed) = (Arc::downgrade(self), name.into(), stat::now());
        state.links += u32::from(inode.is_folder());
        state.entries.insert(name.into(), inode.clone());
        state.touch();
    }

    /// Counts one name fewer. A folder must be empty.
    fn drop_link(&self) -> Result<()> {
        let mut state = self.state.lock();
        if !state.entries.is_empty() {
            return Err(Errno::ENOTEMPTY);
        }
        state.links = if self.is_folder() { 0 } else { state.links - 1 };
        state.changed = stat::now();
        Ok(())
    }

    pub fn create(self: &Arc<Self>, task: &Task, name: &[u8], fresh: Fresh, mode: u32) -> Result<Arc<Self>> {
        let mut state = self.state.lock();
        state.check_vacant(task, name)?;
        let inode = Arc::new(Self::new(self.volume, fresh, state.bequeath(task, mode, matches!(fresh, Fresh::Folder))));
        self.attach(&mut state, name, &inode);
        Ok(inode)
    }

    /// `O_TMPFILE`.
    pub fn create_unnamed(self: &Arc<Self>, task: &Task, mode: u32, linkable: bool) -> Result<Arc<Self>> {
        let folder = self.state.lock();
        folder.check_writable(task)?;
        let mut inode = Self::new(self.volume, Fresh::File, folder.bequeath(task, mode, false));
        let state = inode.state.get_mut();
        (state.links, state.linkable, state.parent) = (0, linkable, Arc::downgrade(self));
        state.name = format!("#{}", inode.number).as_bytes().into();
        Ok(Arc::new(inode))
    }

    pub fn link(self: &Arc<Self>, task: &Task, name: &[u8], inode: &Arc<Self>) -> Result<()> {
        let _tree = self.volume.tree.lock();
        let mut state = self.state.lock();
        state.check_vacant(task, name)?;
        if !self.shares_volume(inode) {
            return Err(Errno::EXDEV);
        }
        if inode.is_folder() {
            return Err(Errno::EPERM);
        }
        let mut linked = inode.state.lock();
        let was_linkable = core::mem::take(&mut linked.linkable);
        if linked.links == 0 && !was_linkable {
            return Err(Errno::ENOENT);
        }
        linked.links += 1;
        linked.changed = stat::now();
        if was_linkable {
            (linked.parent, linked.name) = (Arc::downgrade(self), name.into());
        }
        state.entries.insert(name.into(), inode.clone());
        state.touch();
        Ok(())
    }

    pub fn remove(&self, task: &Task, name: &[u8], is_folder: bool, has_slash: bool) -> Result<()> {
        let tree = self.volume.tree.lock();
        let mut state = self.state.lock();
        let inode = state.entries.get(name).cloned().ok_or(Errno::ENOENT)?;
        state.check_removable(task, inode.rights())?;
        match inode.is_folder() {
            true if !is_folder => return Err(Errno::EISDIR),
            false if is_folder || has_slash => return Err(Errno::ENOTDIR),
            _ => inode.drop_link()?,
        }
        state.detach(name);
        // Freeing a large file takes time.
        drop((state, tree));
        Ok(())
    }

    fn holds(self: &Arc<Self>, inner: &Arc<Self>) -> bool {
        core::iter::successors(Some(inner.clone()), |inode| inode.parent()).any(|inode| Arc::ptr_eq(&inode, self))
    }

    /// Both folders are on one volume. `flags` are `RENAME_*`.
    pub fn rename(task: &Task, from: (&Arc<Self>, &[u8]), to: (&Arc<Self>, &[u8]), flags: u32) -> Result<()> {
        let ((source, old_name), (target, new_name)) = (from, to);
        let exchange = flags & RENAME_EXCHANGE != 0;
        let _tree = source.volume.tree.lock();
        // With the tree locked, entries can appear but none can go.
        let moved = source.lookup(task, old_name)?;
        let seen = target.lookup(task, new_name).ok();
        match &seen {
            Some(_) if flags & RENAME_NOREPLACE != 0 => return Err(Errno::EEXIST),
            None if exchange => return Err(Errno::ENOENT),
            _ if moved.holds(target) => return Err(Errno::EINVAL),
            Some(seen) if seen.holds(source) => return Err(if exchange { Errno::EINVAL } else { Errno::ENOTEMPTY }),
            Some(seen) if Arc::ptr_eq(seen, &moved) => return Ok(()),
            _ => {}
        }

        let mut new_folder = target.state.lock();
        let mut old_folder = (!Arc::ptr_eq(source, target)).then(|| source.state.lock());
        old_folder.as_ref().unwrap_or(&new_folder).check_removable(task, moved.rights())?;
        let replaced = new_folder.entries.get(new_name).cloned();
        match &replaced {
            None => new_folder.check_writable(task)?,
            Some(_) if flags & RENAME_NOREPLACE != 0 => return Err(Errno::EEXIST),
            Some(replaced) => {
                new_folder.check_removable(task, replaced.rights())?;
                match (moved.is_folder(), replaced.is_folder()) {
                    _ if exchange => {}
                    (true, false) => return Err(Errno::ENOTDIR),
                    (false, true) => return Err(Errno::EISDIR),
                    _ => replaced.drop_link()?,
                }
                new_folder.detach(new_name);
            }
        }
        target.attach(&mut new_folder, new_name, &moved);
        let old_folder = old_folder.as_mut().unwrap_or(&mut new_folder);
        old_folder.detach(old_name);
        if let Some(replaced) = replaced.filter(|_| exchange) {
            source.attach(old_folder, old_name, &replaced);
        }
        Ok(())
    }
}
