//! The kernel's own file system, for `/tmp`, `/dev/shm`, memory files and pipes.
//!
//! Whoever holds more than one inode's lock holds its volume's `tree` lock first.

mod attributes;
mod contents;
mod file;
mod folder;

pub use file::memory_file;
pub(super) use file::open;

use super::{
    mounts::{self, Mount, PointId},
    node, path,
    pipe::Pipe,
    stat::{self, Rights, Stat, Time},
};
use crate::{machine, task::Task};
use alloc::{
    boxed::Box,
    collections::BTreeMap,
    format,
    sync::{Arc, Weak},
    vec::Vec,
};
use contents::Contents;
use core::sync::atomic::{AtomicU64, Ordering::Relaxed};
use holm_base::{Result, arch::PAGE, sync::Lock};
use linux_raw_sys::general::*;

/// The kind of node to make.
#[derive(Clone, Copy)]
pub enum Fresh<'a> {
    File,
    Folder,
    Link(&'a [u8]),
    Fifo,
    Socket,
}

struct Volume {
    device: stat::Device,
    tree: Lock<()>,
}

static PIPES: Volume = Volume { device: mounts::PIPES, tree: Lock::new(()) };
static MEMORY_FILES: Volume = Volume { device: mounts::MEMORY_FILES, tree: Lock::new(()) };

pub struct Inode {
    volume: &'static Volume,
    number: u64,
    /// Set for a folder that is a mount, or that leads to one.
    pub point: Option<PointId>,
    special: Special,
    state: Lock<State>,
}

/// The kind of an inode, with what never changes about it.
enum Special {
    File,
    Folder,
    Link(Box<[u8]>),
    Fifo(Box<Pipe>),
    Socket,
}

struct State {
    rights: Rights,
    links: u32,
    accessed: Time,
    modified: Time,
    changed: Time,
    /// Where it was last put.
    parent: Weak<Inode>,
    name: Box<[u8]>,
    /// An unnamed file that may still be given a name.
    linkable: bool,
    sealable: bool,
    contents: Contents,
    entries: BTreeMap<Box<[u8]>, Arc<Inode>>,
    extended: BTreeMap<Box<[u8]>, Box<[u8]>>,
}

impl State {
    fn touch(&mut self) {
        self.modified = stat::now();
        self.changed = self.modified;
    }
}

impl Inode {
    /// `rights` holds only permissions; the kind is added.
    fn new(volume: &'static Volume, fresh: Fresh, rights: Rights) -> Self {
        static NUMBERS: AtomicU64 = AtomicU64::new(1);
        let (special, mode) = match fresh {
            Fresh::File => (Special::File, S_IFREG),
            Fresh::Folder => (Special::Folder, S_IFDIR),
            Fresh::Link(text) => (Special::Link(text.into()), S_IFLNK | 0o777),
            Fresh::Fifo => (Special::Fifo(Box::default()), S_IFIFO),
            Fresh::Socket => (Special::Socket, S_IFSOCK),
        };
        let now = stat::now();
        let state = State {
            rights: Rights { mode: mode | rights.mode, ..rights },
            links: if mode == S_IFDIR { 2 } else { 1 },
            accessed: now,
            modified: now,
            changed: now,
            parent: Weak::new(),
            name: Box::default(),
            linkable: false,
            sealable: false,
            contents: Contents::default(),
            entries: BTreeMap::new(),
            extended: BTreeMap::new(),
        };
        Self { volume, number: NUMBERS.fetch_add(1, Relaxed), point: None, special, state: Lock::new(state) }
    }

    fn owned_by(task: &Task, mode: u32) -> Rights {
        let who = task.process.credentials();
        Rights { mode, uid: who.uid, gid: who.gid }
    }

    /// A new volume's top folder, with the folders that lead to the mounts below it.
    pub fn mount(point: PointId) -> Arc<Self> {
        let volume = Box::leak(Box::new(Volume { device: point.get().device(), tree: Lock::new(()) }));
        let folder = |point| {
            let rights = Rights { mode: S_ISVTX | 0o777, uid: 0, gid: 0 };
            Arc::new(Self { point: Some(point), ..Self::new(volume, Fresh::Folder, rights) })
        };
        let top = folder(point);
        let mut pending = alloc::vec![(point, top.clone())];
        while let Some((point, above)) = pending.pop() {
            for child in point.children().filter(|child| matches!(child.get().mount, Mount::Nothing)) {
                let inode = folder(child);
                above.attach(&mut above.state.lock(), child.get().name(), &inode);
                pending.push((child, inode));
            }
        }
        top
    }

    /// The inode of a pipe or a socket that is in no folder.
    pub fn unnamed(task: &Task, fresh: Fresh, mode: u32) -> Arc<Self> {
        Arc::new(Self::new(&PIPES, fresh, Self::owned_by(task, mode)))
    }

    pub fn kind(&self) -> u32 {
        match self.special {
            Special::File => S_IFREG,
            Special::Folder => S_IFDIR,
            Special::Link(_) => S_IFLNK,
            Special::Fifo(_) => S_IFIFO,
            Special::Socket => S_IFSOCK,
        }
    }

    fn is_folder(&self) -> bool {
        matches!(self.special, Special::Folder)
    }

    pub fn shares_volume(&self, other: &Self) -> bool {
        core::ptr::eq(self.volume, other.volume)
    }

    pub fn is_unnamed(&self) -> bool {
        core::ptr::eq(self.volume, &PIPES)
    }

    pub fn link_text(&self) -> Option<&[u8]> {
        if let Special::Link(text) = &self.special { Some(text) } else { None }
    }

    #[inline]
    pub fn fifo(&self) -> Option<&Pipe> {
        if let Special::Fifo(pipe) = &self.special { Some(pipe) } else { None }
    }

    pub fn rights(&self) -> Rights {
        self.state.lock().rights
    }

    pub fn parent(&self) -> Option<Arc<Self>> {
        self.state.lock().parent.upgrade()
    }

    pub fn path(self: &Arc<Self>) -> Vec<u8> {
        if self.is_unnamed() {
            return format!("{}:[{}]", if self.fifo().is_some() { "pipe" } else { "socket" }, self.number).into_bytes();
        }
        let _tree = self.volume.tree.lock();
        let (mut names, mut top) = (Vec::new(), &b""[..]);
        for inode in core::iter::successors(Some(self.clone()), |inode| inode.parent()) {
            if let Some(point) = inode.point {
                top = &point.get().path;
                break;
            }
            names.push(inode.state.lock().name.clone());
        }
        let path = names.iter().rev().fold(top.to_vec(), |path, name| path::join(&path, name));
        [&path[..], if self.state.lock().links == 0 { b" (deleted)" } else { b"" }].concat()
    }

    pub fn stat(&self) -> Result<Stat> {
        /// What Linux's tmpfs counts for each entry of a folder.
        const ENTRY_SIZE: usize = 20;
        let state = self.state.lock();
        let (stx_size, stx_blocks) = match &self.special {
            Special::File => state.contents.measure()?,
            Special::Folder => (((state.entries.len() + 2) * ENTRY_SIZE) as u64, 0),
            Special::Link(text) => (text.len() as u64, 0),
            Special::Fifo(_) | Special::Socket => (0, 0),
        };
        Ok(Stat {
            stx_nlink: state.links,
            stx_uid: state.rights.uid,
            stx_gid: state.rights.gid,
            stx_atime: state.accessed,
            stx_mtime: state.modified,
            stx_ctime: state.changed,
            stx_size,
            stx_blocks,
            ..stat::blank(self.volume.device, self.number, state.rights.mode)
        })
    }

    /// The volumes have no size of their own: their files count against the enclave's memory.
    pub fn stat_file_system(&self) -> statfs {
        if self.is_unnamed() {
            return node::file_system(if self.fifo().is_some() { PIPEFS_MAGIC } else { SOCKFS_MAGIC }, 0);
        }
        let pages = (machine().memory / PAGE as u64) as i64;
        let empty = node::file_system(TMPFS_MAGIC, MS_NODEV);
        statfs { f_blocks: pages, f_bfree: pages, f_bavail: pages, f_files: pages, f_ffree: pages, ..empty }
    }
}
