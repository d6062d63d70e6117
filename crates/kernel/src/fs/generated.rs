//! Trees whose contents are made when they are asked for, such as `/proc`.

use super::{
    File, Location,
    file::{Access, Object, Whence},
    node::Node as Placed,
    stat::{self, Stat},
};
use crate::task::Task;
use alloc::{sync::Arc, vec, vec::Vec};
use core::hash::BuildHasher;
use holm_base::{
    Errno, Result,
    arch::PAGE,
    io::{Sink, Source},
    sync::Lock,
};
use linux_raw_sys::general::*;

#[derive(Clone)]
pub enum Node {
    Folder(Arc<dyn Folder>),
    File(Arc<dyn Contents>),
    /// A symbolic link with this text.
    Link(Vec<u8>),
    /// A magic link: it reads as the location's path, and leads there even if that path does not. Its
    /// permission bits only inform.
    Jump(Location, u32),
}

pub trait Folder: Send + Sync {
    /// `ENOENT` if there is no such entry.
    fn lookup(&self, task: &Task, name: &[u8]) -> Result<Node>;
    /// Each name with its `DT_*` type, without `.` and `..`.
    fn list(&self, task: &Task) -> Result<Vec<(Vec<u8>, u8)>>;
}

pub trait Contents: Send + Sync {
    /// The whole file. It is asked for again by each read from the start.
    fn read(&self, task: &Task) -> Result<Vec<u8>>;

    fn writable(&self) -> bool {
        false
    }

    fn permissions(&self) -> u32 {
        if self.writable() { 0o644 } else { 0o444 }
    }

    /// Takes what one `write` wrote, up to a page.
    fn write(&self, _task: &Task, _bytes: &[u8]) -> Result<()> {
        Err(Errno::EINVAL)
    }

    /// The size that `stat` reports.
    fn size(&self, _task: &Task) -> u64 {
        0
    }
}

struct Made<F>(F);

impl<F: Fn(&Task) -> Result<Vec<u8>> + Send + Sync> Contents for Made<F> {
    fn read(&self, task: &Task) -> Result<Vec<u8>> {
        self.0(task)
    }
}

impl Node {
    pub fn folder(folder: impl Folder + 'static) -> Self {
        Self::Folder(Arc::new(folder))
    }

    /// A read-only file.
    pub fn file(make: impl Fn(&Task) -> Result<Vec<u8>> + Send + Sync + 'static) -> Self {
        Self::File(Arc::new(Made(make)))
    }

    pub fn jump(to: Location) -> Self {
        Self::Jump(to, 0o777)
    }

    /// Its `DT_*` type.
    pub fn kind(&self) -> u8 {
        stat::entry_kind(self.mode())
    }

    fn mode(&self) -> u32 {
        match self {
            Self::Folder(_) => S_IFDIR | 0o555,
            Self::File(contents) => S_IFREG | contents.permissions(),
            Self::Link(_) => S_IFLNK | 0o777,
            Self::Jump(_, permissions) => S_IFLNK | permissions,
        }
    }
}

/// A generated node with the path that led to it.
pub(super) struct Generated {
    pub node: Node,
    pub path: Vec<u8>,
    /// `None` at the top of a tree.
    pub parent: Option<Arc<Generated>>,
    /// The mount point of its tree.
    pub mount: super::mounts::PointId,
}

impl Generated {
    pub fn lookup(self: &Arc<Self>, task: &Task, name: &[u8]) -> Result<Placed> {
        let Node::Folder(folder) = &self.node else { return Err(Errno::ENOTDIR) };
        let (node, path) = (folder.lookup(task, name)?, super::path::join(&self.path, name));
        Ok(Placed::Generated(Arc::new(Self { node, path, parent: Some(self.clone()), mount: self.mount })))
    }

    pub fn stat(&self, task: &Task) -> Stat {
        let mut stat = stat::fixed(self.mount.get().device(), inode_number(&self.path), self.node.mode());
        // Tools such as `ps` take a process's owner from its folder.
        if self.path.strip_prefix(b"/proc/").is_some_and(|rest| rest[0].is_ascii_digit()) {
            let owner = task.process.credentials();
            (stat.stx_uid, stat.stx_gid) = (owner.uid, owner.gid);
        }
        stat.stx_size = match &self.node {
            Node::File(contents) => contents.size(task),
            Node::Jump(..) => 64,
            _ => 0,
        };
        stat
    }
}

/// The same path always has the same number. A name such as `pid:[4026531836]` states its own.
pub(super) fn inode_number(path: &[u8]) -> u64 {
    let stated = path.strip_suffix(b"]").and_then(|rest| rest.rsplit(|&byte| byte == b'[').next());
    let stated = stated.and_then(|digits| super::catalog::number(digits).ok());
    stated.map_or_else(|| super::HASHER.hash_one(path) >> 33 | 2, u64::from)
}

/// An open generated file.
pub(super) struct Reader {
    contents: Arc<dyn Contents>,
    state: Lock<(u64, Option<Arc<Vec<u8>>>)>,
}

impl Reader {
    pub fn new(contents: Arc<dyn Contents>) -> Self {
        Self { contents, state: Lock::new((0, None)) }
    }
}

impl Object for Reader {
    fn read(&self, access: Access, sink: &mut Sink) -> Result<usize> {
        let (position, text) = self.state.lock().clone();
        let offset = access.offset.unwrap_or(position);
        let text = match text.filter(|_| offset > 0) {
            Some(text) => text,
            None => Arc::new(self.contents.read(access.task)?),
        };
        let len = sink.put(text.get(offset as usize..).unwrap_or_default())?;
        *self.state.lock() = (if access.offset.is_none() { offset + len as u64 } else { position }, Some(text));
        Ok(len)
    }

    fn write(&self, access: Access, source: &mut Source) -> Result<usize> {
        let mut bytes = vec![0; source.remaining().min(PAGE)];
        let len = source.take(&mut bytes)?;
        self.contents.write(access.task, &bytes[..len]).map(|()| len)
    }

    fn seek(&self, task: &Task, _: &File, offset: i64, whence: Whence) -> Result<u64> {
        let size = if whence == Whence::End { self.contents.size(task) } else { 0 };
        whence.apply(&mut self.state.lock().0, offset, size)
    }
}
