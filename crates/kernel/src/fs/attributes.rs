//! Changing a file's mode, owner, times and length, and its extended attributes.

use super::{
    How, PathAt, host,
    mounts::Mount,
    node::Node,
    open,
    path::c_string,
    query, stat,
    walk::{self, Rules},
};
use crate::task::Task;
use alloc::vec::Vec;
use holm_base::{Errno, Result};
use linux_raw_sys::general::*;

/// In place of an id: leave it as it is.
pub const SAME_ID: u32 = u32::MAX;

#[derive(Clone, Copy)]
pub enum Change<'a> {
    Mode(u32),
    Owner {
        uid: u32,
        gid: u32,
    },
    /// The times of access and modification, as `utimensat` takes them.
    Times([__kernel_timespec; 2]),
    /// `flags` are `XATTR_*`.
    SetExtended {
        name: &'a [u8],
        value: &'a [u8],
        flags: u32,
    },
    RemoveExtended(&'a [u8]),
}

pub fn change(task: &Task, path: PathAt, change: Change) -> Result<()> {
    walk::noting_refusal(task, &path, || {
        let node = walk::node_by(task, path.clone(), Rules { write: true, ..Rules::default() })?;
        match (&node, change) {
            (_, Change::Mode(_)) if node.kind()? == S_IFLNK => Err(Errno::EOPNOTSUPP),
            (Node::Host(node), Change::Mode(mode)) => node.fd.set_mode(mode),
            (Node::Host(node), Change::Owner { uid, gid }) => node.fd.set_owner(uid, gid),
            (Node::Host(node), Change::Times(times)) => node.fd.set_times(&times),
            (Node::Host(node), Change::SetExtended { name, value, flags }) => {
                node.fd.set_attribute(&c_string(name), value, flags).map(|()| host::attribute_changed(name))
            }
            (Node::Host(node), Change::RemoveExtended(name)) => {
                node.fd.remove_attribute(&c_string(name)).map(|()| host::attribute_changed(name))
            }
            (Node::Tmp(inode), _) => inode.change(task, change),
            // `touch /dev/null` is common, and a device's times mean nothing.
            (Node::Fixed(point), Change::Times(_)) if matches!(point.get().mount, Mount::Device(_)) => Ok(()),
            (Node::Fixed(_), _) if node.kind()? == S_IFDIR => Err(Errno::EROFS),
            (Node::Generated(_), Change::SetExtended { .. } | Change::RemoveExtended(_)) => Err(Errno::EOPNOTSUPP),
            _ => Err(Errno::EPERM),
        }
    })
}

/// The value of the extended attribute `name`, or else all their names, and its length. With no `room`, only the length.
pub fn read_extended(task: &Task, path: PathAt, name: Option<&[u8]>, room: usize) -> Result<(usize, Vec<u8>)> {
    let bytes = match (walk::node(task, path)?, name) {
        (Node::Host(node), _) => return node.fd.read_attribute(name.map(c_string).as_deref(), room),
        (Node::Tmp(inode), _) => inode.read_extended(task, name)?,
        (_, None) => Vec::new(),
        (Node::Fixed(_), _) => return Err(Errno::ENODATA),
        _ => return Err(Errno::EOPNOTSUPP),
    };
    match room {
        0 => Ok((bytes.len(), Vec::new())),
        _ if room < bytes.len() => Err(Errno::ERANGE),
        _ => Ok((bytes.len(), bytes)),
    }
}

pub fn truncate(task: &Task, path: PathAt, len: u64) -> Result<()> {
    match stat::kind(&query::stat(task, path.clone(), STATX_TYPE)?) {
        S_IFREG => open(task, path, How::lenient(O_WRONLY | O_NONBLOCK, 0))?.object().truncate(task, len),
        S_IFDIR => Err(Errno::EISDIR),
        _ => Err(Errno::EINVAL),
    }
}
