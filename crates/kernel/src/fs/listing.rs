//! Reading a folder whose entries the kernel knows. They are gathered when the reader is at the start.

use super::{
    Access, File, Object, Whence, generated,
    node::Node,
    path,
    stat::{self, entry_kind},
    walk,
};
use crate::task::Task;
use alloc::{vec, vec::Vec};
use holm_base::{Errno, Result, io::Sink, sync::Lock};
use linux_raw_sys::general::*;
use zerocopy::{FromBytes, IntoBytes};

pub struct Entry {
    pub name: Vec<u8>,
    pub inode: u64,
    /// `DT_*`.
    pub kind: u8,
}

/// The start of a `linux_dirent64`.
#[derive(FromBytes, IntoBytes, zerocopy::Immutable)]
#[repr(C, packed)]
struct Header {
    inode: u64,
    next: u64,
    len: u16,
    kind: u8,
}

/// Calls `visit` with each entry among some `linux_dirent64` records.
fn for_each_entry(mut records: &[u8], mut visit: impl FnMut(Entry)) {
    while let Ok((header, rest)) = Header::read_from_prefix(records) {
        let name = rest.iter().copied().take_while(|&byte| byte != 0).collect();
        visit(Entry { name, inode: header.inode, kind: header.kind });
        records = records.get(size_of::<Header>().max(header.len.into())..).unwrap_or_default();
    }
}

/// Turns `linux_dirent64` records into `linux_dirent` ones.
pub fn move_types_last(mut records: &mut [u8]) {
    while let Ok((header, _)) = Header::read_from_prefix(records)
        && let Some((record, rest)) = records.split_at_mut_checked(size_of::<Header>().max(header.len.into()))
    {
        record[size_of::<Header>() - 1..].rotate_left(1);
        records = rest;
    }
}

/// The reader's position, and the entries.
#[derive(Default)]
pub struct Listing(Lock<(u64, Option<Vec<Entry>>)>);

fn gather(task: &Task, folder: &Node) -> Result<Vec<Entry>> {
    let this = folder.stat(task)?;
    if this.stx_nlink == 0 {
        return Err(Errno::ENOENT);
    }
    let above = walk::parent(task, folder).and_then(|above| above.stat(task)).unwrap_or(this);
    let dots = |name: &str, stat: stat::Stat| Entry { name: name.into(), inode: stat.stx_ino, kind: DT_DIR as u8 };
    let mut entries = vec![dots(".", this), dots("..", above)];
    match folder {
        Node::Tmp(inode) => inode.list(&mut entries),
        Node::Generated(node) => {
            let generated::Node::Folder(contents) = &node.node else { return Err(Errno::ENOTDIR) };
            let inode = |name: &[u8]| generated::inode_number(&path::join(&node.path, name));
            entries.extend(contents.list(task)?.into_iter().map(|(name, kind)| Entry {
                inode: inode(&name),
                name,
                kind,
            }));
        }
        Node::Host(node) => {
            entries.clear();
            node.fd.seek(0, SEEK_SET)?;
            let mut records = vec![0; 32 << 10];
            while let len @ 1.. = node.fd.list(&mut Sink::kernel(&mut records))? {
                for_each_entry(&records[..len], |entry| entries.push(entry));
            }
        }
        Node::Fixed(_) | Node::Anonymous(_) => {}
    }
    for child in folder.point().into_iter().flat_map(|point| point.children()) {
        let name = child.get().name();
        if let Some(node) = child.node() {
            let stat = node.stat(task)?;
            entries.retain(|entry| entry.name != name);
            entries.push(Entry { name: name.into(), inode: stat.stx_ino, kind: entry_kind(stat.stx_mode.into()) });
        }
    }
    Ok(entries)
}

impl Object for Listing {
    fn read(&self, _: Access, _: &mut Sink) -> Result<usize> {
        Err(Errno::EISDIR)
    }

    fn seek(&self, _: &Task, _: &File, offset: i64, whence: Whence) -> Result<u64> {
        match whence {
            Whence::Start | Whence::Current => whence.apply(&mut self.0.lock().0, offset, 0),
            _ => Err(Errno::EINVAL),
        }
    }

    fn list(&self, task: &Task, file: &File, sink: &mut Sink) -> Result<usize> {
        let stale = matches!(*self.0.lock(), (0, _) | (_, None));
        let fresh = stale.then(|| gather(task, &file.node)).transpose()?;
        let (position, entries) = &mut *self.0.lock();
        *entries = fresh.or(entries.take());
        let (mut records, mut next) = (Vec::new(), *position);
        for entry in entries.iter().flatten().skip(next as usize) {
            let len = (size_of::<Header>() + entry.name.len() + 1).next_multiple_of(8);
            let end = records.len() + len;
            if end > sink.remaining() {
                if records.is_empty() {
                    return Err(Errno::EINVAL);
                }
                break;
            }
            next += 1;
            records
                .extend_from_slice(Header { inode: entry.inode, next, len: len as u16, kind: entry.kind }.as_bytes());
            records.extend_from_slice(&entry.name);
            records.resize(end, 0);
        }
        if sink.put(&records)? < records.len() {
            return Err(Errno::EFAULT);
        }
        *position = next;
        Ok(records.len())
    }

    fn sync(&self) -> Result<()> {
        Ok(())
    }
}
