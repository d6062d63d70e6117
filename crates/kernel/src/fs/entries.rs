//! Adding, removing and moving the entries of folders.

use super::{
    PathAt, host,
    mounts::{Mount, PointId},
    node::Node,
    path::{self, c_string},
    tmpfs::{Fresh, Inode},
    walk::{self, Rules},
};
use crate::task::Task;
use holm_base::{Errno, Result};
use linux_raw_sys::general::*;

/// A name in a folder. It need not exist.
struct Entry<'a> {
    folder: Node,
    name: &'a [u8],
    /// The name with any slashes after it, which say that it is a folder's.
    written: &'a [u8],
}

impl<'a> Entry<'a> {
    fn find(task: &Task, path: &'a PathAt) -> Result<Self> {
        if path.text.is_empty() {
            return Err(Errno::ENOENT);
        }
        let (before, name) = path::split_last(&path.text);
        let rules = Rules { write: true, tail: name, ..Rules::default() };
        let folder = walk::node_by(task, PathAt::new(path.folder, before.to_vec(), AT_EMPTY_PATH), rules)?;
        folder.search(task)?;
        if name.len() > NAME_MAX as usize {
            return Err(Errno::ENAMETOOLONG);
        }
        Ok(Self { folder, name, written: &path.text[before.len()..] })
    }

    fn has_slash(&self) -> bool {
        self.written.len() > self.name.len()
    }

    fn is_dots(&self) -> bool {
        path::is_dots(self.name)
    }

    fn point(&self) -> Option<PointId> {
        self.folder.point()?.child(self.name)
    }

    /// Why an entry of one of the kernel's fixed folders cannot change.
    fn refusal(&self) -> Errno {
        match &self.folder {
            Node::Generated(node) if matches!(node.mount.get().mount, Mount::Proc) => Errno::EPERM,
            _ => Errno::EROFS,
        }
    }

    fn check_new(&self, task: &Task, is_folder: bool) -> Result<()> {
        let fixed = !matches!(self.folder, Node::Host(_) | Node::Tmp(_));
        let needs_look = fixed || self.has_slash() && !is_folder;
        if self.is_dots() || self.point().is_some() || needs_look && self.folder.lookup(task, self.name).is_ok() {
            return Err(Errno::EEXIST);
        }
        match self.refusal() {
            Errno::EROFS if fixed => Err(Errno::EROFS),
            _ if needs_look => Err(Errno::ENOENT),
            _ => Ok(()),
        }
    }
}

/// Makes a folder, a link or another node. The umask or a default ACL applies to `mode`.
pub fn create(task: &Task, path: PathAt, fresh: Fresh, mode: u32) -> Result<()> {
    let mode = host::NewMode { asked: mode, umask: task.place.umask() };
    walk::noting_refusal(task, &path, || {
        let entry = Entry::find(task, &path)?;
        entry.check_new(task, matches!(fresh, Fresh::Folder))?;
        let name = c_string(entry.name);
        match (&entry.folder, fresh) {
            (Node::Host(folder), Fresh::Folder) => mode.make_folder(folder, &name),
            (Node::Host(folder), Fresh::File) => {
                mode.open(folder, &name, O_CREAT | O_EXCL | O_WRONLY, host::Follow::No).map(drop)
            }
            (Node::Host(folder), Fresh::Fifo) => {
                folder.fd.make_node(&name, S_IFIFO | mode.within(folder)).map(|()| host::note_fifo())
            }
            (Node::Host(folder), Fresh::Socket) => folder.fd.make_node(&name, S_IFSOCK | mode.within(folder)),
            (Node::Host(folder), Fresh::Link(text)) => {
                folder.fd.make_symlink(&name, &c_string(text)).inspect(|()| host::links_changed())
            }
            (Node::Tmp(folder), _) => folder.create(task, entry.name, fresh, mode.masked()).map(drop),
            _ => Err(entry.refusal()),
        }
    })
}

pub fn remove(task: &Task, path: PathAt, is_folder: bool) -> Result<()> {
    walk::noting_refusal(task, &path, || {
        let entry = Entry::find(task, &path)?;
        match (entry.name, &entry.folder) {
            _ if entry.is_dots() && !is_folder => Err(Errno::EISDIR),
            (b"", _) => Err(Errno::EBUSY),
            (b".", _) => Err(Errno::EINVAL),
            (b"..", _) => Err(Errno::ENOTEMPTY),
            (_, Node::Host(_) | Node::Tmp(_)) if entry.point().is_some() => {
                let mounted = entry.folder.lookup(task, entry.name)?.kind()?;
                Err(if mounted == S_IFDIR && !is_folder { Errno::EISDIR } else { Errno::EBUSY })
            }
            (_, Node::Host(folder)) => folder.fd.remove(
                &c_string(if is_folder { entry.name } else { entry.written }),
                AT_REMOVEDIR * u32::from(is_folder),
            ),
            (name, Node::Tmp(folder)) => folder.remove(task, name, is_folder, entry.has_slash()),
            (name, folder) => folder.lookup(task, name).and(Err(entry.refusal())),
        }
    })
}

/// Whether two folders may be on one file system. The host has the last word on two of its own.
fn may_share_volume(one: &Node, other: &Node) -> bool {
    match (one, other) {
        (Node::Tmp(one), Node::Tmp(other)) => one.shares_volume(other),
        (Node::Host(_), Node::Host(_)) | (Node::Fixed(_), Node::Fixed(_)) => true,
        (Node::Generated(one), Node::Generated(other)) => one.mount == other.mount,
        _ => false,
    }
}

/// Only a folder's name may be written with a slash after it. Faults that Linux reports first come first here too.
fn check_slashes(task: &Task, from: &Entry, to: &Entry, flags: u32) -> Result<()> {
    let moved = from.folder.lookup(task, from.name)?;
    match (flags, to.folder.lookup(task, to.name)) {
        (RENAME_NOREPLACE, Ok(_)) => Err(Errno::EEXIST),
        (RENAME_EXCHANGE, other) => [(to, other?), (from, moved)]
            .iter()
            .filter(|(entry, _)| entry.has_slash())
            .try_for_each(|(_, node)| node.require_folder()),
        _ => moved.require_folder(),
    }
}

/// `flags` is one of `RENAME_*`, or none.
pub fn rename(task: &Task, old: PathAt, new: PathAt, flags: u32) -> Result<()> {
    walk::noting_refusal(task, &new, || {
        let (from, to) = (Entry::find(task, &old)?, Entry::find(task, &new)?);
        if !may_share_volume(&from.folder, &to.folder) {
            return Err(Errno::EXDEV);
        }
        if to.is_dots() && !from.is_dots() && flags == RENAME_NOREPLACE {
            return Err(Errno::EEXIST);
        }
        if [&from, &to].iter().any(|entry| entry.is_dots() || entry.point().is_some()) {
            return Err(Errno::EBUSY);
        }
        if from.has_slash() || to.has_slash() {
            check_slashes(task, &from, &to, flags)?;
        }
        match (&from.folder, &to.folder) {
            (Node::Host(source), Node::Host(target)) => source
                .fd
                .rename(&c_string(from.name), &target.fd, &c_string(to.name), flags)
                .map(|()| host::links_changed()),
            (Node::Tmp(source), Node::Tmp(target)) => {
                Inode::rename(task, (source, from.name), (target, to.name), flags)
            }
            _ => Err(from.refusal()),
        }
    })
}

pub fn link(task: &Task, old: PathAt, new: PathAt) -> Result<()> {
    let source = walk::node(task, old.clone())?;
    walk::noting_refusal(task, &new, || {
        let to = Entry::find(task, &new)?;
        to.check_new(task, false)?;
        match (&source, &to.folder) {
            (Node::Tmp(source), Node::Tmp(target)) => target.link(task, to.name, source),
            (Node::Host(file), Node::Host(target)) if file.kind()? != S_IFDIR => {
                let name = c_string(to.name);
                // A link by descriptor is the supervisor's work, so it is the second choice.
                match (!old.follow).then(|| Entry::find(task, &old)) {
                    Some(Ok(Entry { folder: Node::Host(folder), name: old_name, .. })) => {
                        folder.fd.link(&c_string(old_name), &target.fd, &name)
                    }
                    _ => file.fd.link(c"", &target.fd, &name),
                }
                .map(|()| host::links_changed())
            }
            (_, folder) if folder.lookup(task, to.name).is_ok() => Err(Errno::EEXIST),
            (_, folder) => Err(if may_share_volume(&source, folder) { Errno::EPERM } else { Errno::EXDEV }),
        }
    })
}
