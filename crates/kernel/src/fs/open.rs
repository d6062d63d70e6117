//! Opening a path.

use super::{
    Fd, File, PathAt,
    file::PathOnly,
    generated::{self, Reader},
    host::{Follow, HostFile, HostNode, NewMode},
    listing::Listing,
    mounts::Mount,
    node::Node,
    path, pipe,
    poll::Backoff,
    query, stat,
    tmpfs::{self, Fresh},
    walk::{self, Found, Rules},
};
use crate::task::Task;
use alloc::sync::Arc;
use core::ffi::CStr;
use holm_base::{Errno, Result};
use linux_raw_sys::general::*;

/// The arguments of `openat2`.
#[derive(Clone, Copy)]
pub struct How {
    pub flags: u32,
    pub mode: u32,
    /// `RESOLVE_*`.
    pub resolve: u32,
}

impl How {
    /// The flags that matter only while a file is being opened.
    const PASSING: u32 = O_CREAT | O_EXCL | O_NOCTTY | O_TRUNC | O_CLOEXEC;
    const STATUS: u32 = O_ACCMODE | O_APPEND | O_NONBLOCK | O_SYNC | FASYNC | O_DIRECT | O_LARGEFILE | O_NOATIME;
    const KNOWN: u32 = Self::PASSING | Self::STATUS | Self::WITH_PATH | O_TMPFILE;
    const WITH_PATH: u32 = O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;

    /// As `open` takes them: what makes no sense is dropped.
    pub fn lenient(flags: u32, mode: u32) -> Self {
        let flags = flags & if flags & O_PATH == 0 { Self::KNOWN } else { Self::WITH_PATH };
        Self { flags, mode: if flags & (O_CREAT | __O_TMPFILE) == 0 { 0 } else { mode & 0o7777 }, resolve: 0 }
    }

    /// As `openat2` takes them: what makes no sense is refused.
    pub fn strict(given: &open_how) -> Result<Self> {
        const SCOPES: u32 = RESOLVE_BENEATH | RESOLVE_IN_ROOT;
        const RULES: u32 = SCOPES | RESOLVE_NO_XDEV | RESOLVE_NO_MAGICLINKS | RESOLVE_NO_SYMLINKS | RESOLVE_CACHED;
        let how =
            Self { resolve: given.resolve as u32 & RULES, ..Self::lenient(given.flags as u32, given.mode as u32) };
        if [how.flags, how.mode, how.resolve].map(u64::from) != [given.flags, given.mode, given.resolve]
            || how.resolve & SCOPES == SCOPES
        {
            return Err(Errno::EINVAL);
        }
        // The kernel caches no names.
        if how.resolve & RESOLVE_CACHED != 0 { Err(Errno::EAGAIN) } else { Ok(how) }
    }

    fn has(self, flags: u32) -> bool {
        self.flags & flags == flags
    }

    fn writes(self) -> bool {
        self.flags & (O_ACCMODE | O_TRUNC) != 0
    }

    /// `R_OK` and `W_OK`.
    fn rights(self) -> u32 {
        (if self.flags & O_ACCMODE == O_WRONLY { 0 } else { R_OK }) | if self.writes() { W_OK } else { 0 }
    }

    fn status(self) -> u32 {
        self.flags & !Self::PASSING | if self.has(O_PATH) { 0 } else { O_LARGEFILE }
    }

    fn new_mode(self, task: &Task) -> NewMode {
        NewMode { asked: self.mode, umask: task.place.umask() }
    }

    fn for_host(self) -> u32 {
        self.flags & !FASYNC
    }
}

pub fn open(task: &Task, mut path: PathAt, how: How) -> Result<Arc<File>> {
    let unnamed = how.has(__O_TMPFILE);
    if how.has(O_CREAT | O_DIRECTORY) || unnamed && (!how.has(O_DIRECTORY) || how.flags & O_ACCMODE == O_RDONLY) {
        return Err(Errno::EINVAL);
    }
    path.follow = !how.has(O_NOFOLLOW) && !how.has(O_CREAT | O_EXCL);
    if !how.writes() && !how.has(O_CREAT) {
        return attempt(task, path, how);
    }
    let (before, name) = path::split_last(&path.text);
    if how.has(O_CREAT) && path.text.ends_with(b"/") && !path::is_dots(name) {
        let text = [before, b"."].concat();
        return walk::node(task, PathAt { text, ..path }).and(Err(Errno::EISDIR));
    }
    let is_fifo = || query::stat(task, path.clone(), STATX_TYPE).is_ok_and(|found| stat::kind(&found) == S_IFIFO);
    let mut backoff = Backoff::default();
    walk::noting_refusal(task, &path, || {
        loop {
            match attempt(task, path.clone(), how) {
                // The host cannot tell when a FIFO gets a reader.
                Err(Errno::ENXIO) if !how.has(O_NONBLOCK) && is_fifo() => backoff.wait(task)?,
                result => return result,
            }
        }
    })
}

fn attempt(task: &Task, path: PathAt, how: How) -> Result<Arc<File>> {
    let rules = Rules { resolve: how.resolve, write: how.writes() || how.has(O_CREAT), tail: b"" };
    let ask = |folder: &Arc<HostNode>, path: &CStr, follow: Follow| match how.flags & (O_CREAT | __O_TMPFILE) {
        0 => folder.open(path, how.for_host(), 0, follow),
        _ => how.new_mode(task).open(folder, path, how.for_host(), follow),
    };
    let finish = |file: Arc<File>| {
        file.object_as::<HostFile>().map_or(Ok(()), |host| host.finish_opening(task, how.flags)).map(|()| file)
    };
    match walk::find(task, path, rules, ask)? {
        Found::Answer(node) => finish(open_host(node, how)),
        Found::Node(node) => open_node(task, node, how).and_then(finish),
        Found::Missing { folder: Node::Tmp(folder), name } if how.has(O_CREAT) => {
            match folder.create(task, &name, Fresh::File, how.new_mode(task).masked()) {
                Ok(inode) => Ok(tmpfs::open(inode, how.status())),
                Err(Errno::EEXIST) => open_node(task, Node::Tmp(folder.lookup(task, &name)?), how),
                Err(error) => Err(error),
            }
        }
        Found::Missing { folder: Node::Fixed(_), .. } if how.has(O_CREAT) => Err(Errno::EROFS),
        Found::Missing { .. } => Err(Errno::ENOENT),
    }
}

fn open_host(node: Arc<HostNode>, how: How) -> Arc<File> {
    match how.has(O_PATH) {
        true => File::new(Node::Host(node), how.status(), PathOnly),
        false => HostFile::open(node, how.status()),
    }
}

fn open_node(task: &Task, node: Node, how: How) -> Result<Arc<File>> {
    let (kind, status) = (node.kind()?, how.status());
    match kind {
        _ if how.has(O_CREAT | O_EXCL) => return Err(Errno::EEXIST),
        S_IFDIR if how.has(O_CREAT) || how.writes() && !how.has(__O_TMPFILE) => return Err(Errno::EISDIR),
        _ if how.has(O_DIRECTORY) && kind != S_IFDIR => return Err(Errno::ENOTDIR),
        _ if how.has(O_PATH) => return Ok(File::new(node, status, PathOnly)),
        S_IFLNK => return Err(Errno::ELOOP),
        _ => {}
    }
    match &node {
        Node::Host(node) => {
            let mode = if how.has(__O_TMPFILE) { how.new_mode(task).within(node) } else { 0 };
            return Ok(open_host(node.reopen(how.for_host() & !O_CREAT, mode)?, how));
        }
        Node::Tmp(folder) if how.has(__O_TMPFILE) => {
            return Ok(tmpfs::open(
                folder.create_unnamed(task, how.new_mode(task).masked(), !how.has(O_EXCL))?,
                status,
            ));
        }
        Node::Fixed(_) if how.has(__O_TMPFILE) => return Err(Errno::EROFS),
        _ => node.check_access(task, how.rights())?,
    }
    match node {
        _ if kind == S_IFDIR => Ok(File::new(node, status, Listing::default())),
        Node::Tmp(inode) if kind == S_IFIFO => pipe::open(task, inode, status),
        Node::Tmp(inode) if kind == S_IFREG => {
            if how.has(O_TRUNC) {
                inode.truncate(task, 0)?;
            }
            Ok(tmpfs::open(inode, status))
        }
        Node::Generated(ref made) => match &made.node {
            generated::Node::File(contents) => Ok(File::new(node.clone(), status, Reader::new(contents.clone()))),
            _ => Err(Errno::ENXIO),
        },
        Node::Fixed(point) => match point.get().mount {
            Mount::Device(device) => device.open(task, node, status),
            _ => Err(Errno::ENXIO),
        },
        _ => Err(Errno::ENXIO),
    }
}

/// Opens a program to run, by the rules of `execveat`.
pub fn open_executable(task: &Task, folder: Fd, path: &[u8], flags: u32) -> Result<Arc<File>> {
    if flags & !(AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW) != 0 {
        return Err(Errno::EINVAL);
    }
    let how = How::lenient(O_RDONLY, 0);
    let ask = |folder: &Arc<HostNode>, path: &CStr, follow| {
        folder.access_at(path, X_OK, follow)?;
        folder.open(path, how.flags, 0, if follow == Follow::Probe { Follow::Yes } else { follow })
    };
    let file = match walk::find(task, PathAt::new(folder, path.to_vec(), flags), Rules::default(), ask)? {
        Found::Answer(node) => open_host(node, how),
        Found::Node(node) => match node.kind()? {
            S_IFLNK => return Err(Errno::ELOOP),
            S_IFREG => match node.check_access(task, X_OK).map(|()| node)? {
                Node::Tmp(inode) => tmpfs::open(inode, how.status()),
                node => open_node(task, node, how)?,
            },
            _ => return Err(Errno::EACCES),
        },
        Found::Missing { .. } => return Err(Errno::ENOENT),
    };
    if file.kind()? == S_IFREG { Ok(file) } else { Err(Errno::EACCES) }
}
