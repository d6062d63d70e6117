//! What a path leads to, on any of the file systems.

use super::{
    generated::{self, Generated},
    host::HostNode,
    mounts::{self, Mount, PointId},
    path,
    stat::{self, Rights, Stat},
    tmpfs::Inode,
};
use crate::task::Task;
use alloc::{format, sync::Arc, vec::Vec};
use holm_base::{Errno, Result, arch::PAGE, user::zeroed};
use linux_raw_sys::general::*;

#[derive(Clone)]
pub(super) enum Node {
    /// A folder of the skeleton, or a link or a device in one.
    Fixed(PointId),
    Host(Arc<HostNode>),
    Tmp(Arc<Inode>),
    Generated(Arc<Generated>),
    /// On no file system, and named by its kind.
    Anonymous(&'static str),
}

/// A file or folder, however it is renamed.
#[derive(Clone)]
pub struct Location(pub(super) Node);

impl Location {
    pub fn root() -> Self {
        Self(Node::root().clone())
    }
}

/// Where a link leads.
pub(super) enum Target {
    Path(Vec<u8>),
    Jump(Node),
}

impl Node {
    #[inline]
    pub fn root() -> &'static Self {
        PointId::ROOT.node().expect("the root is mounted")
    }

    /// The node at a point of the mount table.
    pub fn at(task: &Task, point: PointId) -> Result<Self> {
        let (mut top, mut below) = (point, Vec::new());
        let mounted = loop {
            match top.node() {
                Some(node) => break node,
                None => below.push(top),
            }
            top = top.get().parent;
        };
        below.iter().rev().try_fold(mounted.clone(), |folder, point| folder.lookup(task, point.get().name()))
    }

    /// Its place in the mount table, if it is a mount or leads to one.
    #[inline]
    pub fn point(&self) -> Option<PointId> {
        match self {
            Self::Fixed(point) => Some(*point),
            Self::Host(node) => node.point,
            Self::Tmp(inode) => inode.point,
            Self::Generated(node) => node.parent.is_none().then_some(node.mount),
            Self::Anonymous(_) => None,
        }
    }

    /// `S_IFREG` or one of its kin.
    pub fn kind(&self) -> Result<u32> {
        Ok(match self {
            Self::Fixed(point) => fixed_mode(*point) & S_IFMT,
            Self::Host(node) => node.kind()?,
            Self::Tmp(inode) => inode.kind(),
            Self::Generated(node) => u32::from(node.node.kind()) << 12,
            Self::Anonymous(_) => 0,
        })
    }

    pub fn require_folder(&self) -> Result<()> {
        if self.kind()? == S_IFDIR { Ok(()) } else { Err(Errno::ENOTDIR) }
    }

    /// Checks that this is a folder whose entries may be looked up.
    pub fn search(&self, task: &Task) -> Result<()> {
        self.require_folder()?;
        if let Self::Tmp(inode) = self { inode.rights().check(task, X_OK) } else { Ok(()) }
    }

    /// One step down. It follows no link, and `name` is neither `.` nor `..`.
    pub fn lookup(&self, task: &Task, name: &[u8]) -> Result<Self> {
        if name.len() > NAME_MAX as usize {
            return Err(Errno::ENAMETOOLONG);
        }
        let point = self.point().and_then(|point| point.child(name));
        if let Some(mounted) = point.and_then(PointId::node) {
            return Ok(mounted.clone());
        }
        match self {
            Self::Fixed(_) => self.require_folder().and(Err(Errno::ENOENT)),
            Self::Host(folder) => folder.lookup(&path::c_string(name), point).map(Self::Host),
            Self::Tmp(folder) => folder.lookup(task, name).map(Self::Tmp),
            Self::Generated(folder) => folder.lookup(task, name),
            Self::Anonymous(_) => Err(Errno::ENOTDIR),
        }
    }

    /// `None` if this is not a link.
    pub fn target(&self) -> Result<Option<Target>> {
        Ok(match self {
            Self::Fixed(point) => match &point.get().mount {
                Mount::Link(text) => Some(Target::Path(text.clone())),
                _ => None,
            },
            Self::Host(node) if node.kind()? == S_IFLNK => Some(Target::Path(node.fd.read_link(c"")?)),
            Self::Tmp(inode) => inode.link_text().map(|text| Target::Path(text.into())),
            Self::Generated(node) => match &node.node {
                generated::Node::Link(text) => Some(Target::Path(text.clone())),
                generated::Node::Jump(location, _) => Some(Target::Jump(location.0.clone())),
                _ => None,
            },
            Self::Host(_) | Self::Anonymous(_) => None,
        })
    }

    pub fn path(&self) -> Vec<u8> {
        match self {
            Self::Fixed(point) => point.get().path.clone(),
            Self::Host(node) => node.path(),
            Self::Tmp(inode) => inode.path(),
            Self::Generated(node) => node.path.clone(),
            Self::Anonymous(name) => format!("anon_inode:[{name}]").into_bytes(),
        }
    }

    #[inline]
    pub fn stat(&self, task: &Task) -> Result<Stat> {
        match self {
            Self::Fixed(point) => Ok(fixed_stat(*point)),
            Self::Host(node) => node.stat(),
            Self::Tmp(inode) => inode.stat(),
            Self::Generated(node) => Ok(node.stat(task)),
            Self::Anonymous(_) => Ok(stat::fixed(mounts::ANONYMOUS, 1, 0o600)),
        }
    }

    /// `wanted` holds `R_OK`, `W_OK` and `X_OK`.
    pub fn check_access(&self, task: &Task, wanted: u32) -> Result<()> {
        match self {
            Self::Host(node) => node.fd.access(c"", wanted, AT_EMPTY_PATH),
            Self::Tmp(inode) => inode.rights().check(task, wanted),
            Self::Fixed(_) if wanted & W_OK != 0 && self.kind()? == S_IFDIR => Err(Errno::EROFS),
            Self::Generated(node) if wanted & W_OK != 0 && matches!(node.mount.get().mount, Mount::Etc(_)) => {
                Err(Errno::EROFS)
            }
            Self::Generated(_) if wanted & W_OK != 0 && self.stat(task)?.stx_mode & 0o200 == 0 => Err(Errno::EACCES),
            _ => Rights::of(&self.stat(task)?).check(task, wanted),
        }
    }

    pub fn stat_file_system(&self) -> Result<statfs> {
        let (magic, point) = match self {
            Self::Host(node) => return node.fd.stat_file_system(),
            Self::Tmp(inode) => return Ok(inode.stat_file_system()),
            Self::Fixed(point) => (TMPFS_MAGIC, *point),
            Self::Generated(node) => match node.mount.get().mount {
                Mount::Proc => (PROC_SUPER_MAGIC, node.mount),
                Mount::Sys => (SYSFS_MAGIC, node.mount),
                _ => (TMPFS_MAGIC, node.mount),
            },
            Self::Anonymous(_) => return Ok(file_system(ANON_INODE_FS_MAGIC, 0)),
        };
        Ok(file_system(magic, if matches!(point.get().mount, Mount::Proc) { 0 } else { MS_RDONLY }))
    }
}

/// An empty file system's description.
pub(super) fn file_system(magic: u32, flags: u32) -> statfs {
    const FLAGS_ARE_VALID: u32 = 0x20;
    let f_flags = (flags | MS_NOSUID | FLAGS_ARE_VALID).into();
    statfs {
        f_type: magic.into(),
        f_bsize: PAGE as _,
        f_frsize: PAGE as _,
        f_namelen: NAME_MAX.into(),
        f_flags,
        ..zeroed()
    }
}

fn fixed_mode(point: PointId) -> u32 {
    match point.get().mount {
        Mount::Link(_) => S_IFLNK | 0o777,
        Mount::Device(_) => S_IFCHR | 0o666,
        _ => S_IFDIR | 0o755,
    }
}

fn fixed_stat(point: PointId) -> Stat {
    let mut stat = stat::fixed(PointId::ROOT.get().device(), point.number().into(), fixed_mode(point));
    match &point.get().mount {
        Mount::Link(text) => stat.stx_size = text.len() as u64,
        Mount::Device(device) => (stat.stx_rdev_major, stat.stx_rdev_minor) = device.number(),
        _ => {}
    }
    stat
}
