//! The mount table: a tree of the paths that lead to something mounted. It never changes once it is built.

use super::{
    devices::Device,
    etc,
    generated::Generated,
    host::{self, HostNode},
    node::Node,
    path, procfs, stat, sysfs,
    tmpfs::Inode,
};
use alloc::{sync::Arc, vec, vec::Vec};
use holm_abi::boot::Boot;
use holm_base::sync::Once;

static TABLE: Once<Table> = Once::new();

struct Table {
    points: Vec<Point>,
    overlaid: Vec<PointId>,
    first_folder: Vec<u8>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct PointId(u32);

pub struct Point {
    pub path: Vec<u8>,
    name_at: usize,
    pub parent: PointId,
    /// Each with the [`key`] of its name.
    children: Vec<(u64, PointId)>,
    pub mount: Mount,
    /// Made at first use, to keep the start short.
    node: Once<Node>,
}

pub enum Mount {
    /// A folder of whatever is mounted above it.
    Nothing,
    /// A read-only folder that holds only its children in this table.
    Skeleton,
    Link(Vec<u8>),
    Device(Device),
    /// The inherited controlling terminal, under the name that it has on the host.
    Terminal,
    Share {
        writable: bool,
    },
    Tmp,
    Proc,
    Sys,
    /// As if it were not in the table, if the host's file will do.
    Etc(&'static str),
}

/// The minor number of the skeleton's device, far above those that the host gives out.
const FIRST_MINOR: u32 = 0xf_0003;
pub const PIPES: stat::Device = (0, FIRST_MINOR - 1);
pub const ANONYMOUS: stat::Device = (0, FIRST_MINOR - 2);
pub const MEMORY_FILES: stat::Device = (0, FIRST_MINOR - 3);

/// A name's first eight bytes. No name holds a NUL, so a shorter name shares its key with no other.
#[inline]
fn key(name: &[u8]) -> u64 {
    name.iter().take(8).fold(0, |key, &byte| key << 8 | u64::from(byte))
}

impl PointId {
    pub const ROOT: Self = Self(0);

    #[inline]
    pub fn get(self) -> &'static Point {
        &table().points[self.0 as usize]
    }

    pub fn number(self) -> u32 {
        self.0 + 1
    }

    pub fn children(self) -> impl Iterator<Item = Self> {
        self.get().children.iter().map(|&(_, child)| child)
    }

    #[inline(always)]
    pub fn child(self, name: &[u8]) -> Option<Self> {
        let wanted = key(name);
        let is_it = |&&(key, child): &&(u64, Self)| key == wanted && (name.len() < 8 || child.get().name() == name);
        let &(_, child) = self.get().children.iter().find(is_it)?;
        (!matches!(child.get().mount, Mount::Etc(_)) || child.node().is_some()).then_some(child)
    }

    /// What is mounted here, if anything is.
    #[inline]
    pub fn node(self) -> Option<&'static Node> {
        let point = self.get();
        match point.mount {
            Mount::Nothing => None,
            Mount::Etc(name) => etc::file(name, self).map(|file| point.node.call_once(|| self.generated(file.clone()))),
            _ => Some(point.node.call_once(|| self.make_node())),
        }
    }

    #[cold]
    fn make_node(self) -> Node {
        match self.get().mount {
            Mount::Tmp => Node::Tmp(Inode::mount(self)),
            Mount::Proc => self.generated(procfs::root()),
            Mount::Sys => self.generated(sysfs::root()),
            _ => Node::Fixed(self),
        }
    }

    fn generated(self, node: super::generated::Node) -> Node {
        Node::Generated(Arc::new(Generated { node, path: self.get().path.clone(), parent: None, mount: self }))
    }

    /// Follows `path` by its text alone, to the last mount on it, and gives what is left. The flag tells that the path
    /// never left the table.
    #[inline]
    pub fn descend(self, path: &[u8]) -> (Option<(&'static Node, usize)>, bool) {
        let (mut at, mut rest, mut last) = (self, path, None);
        while let Some((name, after)) = path::first_step(rest) {
            let Some(child) = (if name == b"." { Some(at) } else { at.child(name) }) else { break };
            match child.get().mount {
                Mount::Link(_) => break,
                Mount::Nothing => {}
                _ if child == at => {}
                _ => last = Some((child, path.len() - after.len())),
            }
            (at, rest) = (child, after);
        }
        (last.and_then(|(point, used)| Some((point.node()?, used))), path::first_step(rest).is_none())
    }
}

impl Point {
    #[inline]
    pub fn name(&self) -> &[u8] {
        &self.path[self.name_at..]
    }

    /// The device of the kernel's own file system that is mounted here.
    pub fn device(&self) -> stat::Device {
        let own = matches!(self.mount, Mount::Tmp | Mount::Proc | Mount::Sys);
        let index = table().points.iter().position(|point| own && core::ptr::eq(point, self));
        (0, FIRST_MINOR + index.unwrap_or(0) as u32)
    }
}

#[inline]
fn table() -> &'static Table {
    TABLE.get().expect("the mount table is built first")
}

/// The first program's working folder.
pub fn first_folder() -> &'static [u8] {
    &table().first_folder
}

/// The share that has these attributes, if the kernel mounts something of its own directly in it.
pub fn overlaid_share(found: &stat::Stat) -> Option<PointId> {
    let is_found =
        |id: &PointId| matches!(id.node(), Some(Node::Host(node)) if node.identity() == Ok(stat::identity(found)));
    table().overlaid.iter().copied().find(is_found)
}

struct Builder(Vec<Point>);

impl Builder {
    /// The point for `path`, which is added if it is new.
    fn reach(&mut self, path: &[u8]) -> PointId {
        path::steps(path).fold(PointId::ROOT, |parent, name| {
            let above = &self.0[parent.0 as usize];
            above
                .children
                .iter()
                .map(|&(_, child)| child)
                .find(|child| self.0[child.0 as usize].name() == name)
                .unwrap_or_else(|| {
                    let id = PointId(self.0.len() as u32);
                    let above = &mut self.0[parent.0 as usize];
                    above.children.push((key(name), id));
                    let path = path::join(&above.path, name);
                    let name_at = path.len() - name.len();
                    self.0.push(Point {
                        path,
                        name_at,
                        parent,
                        children: vec![],
                        mount: Mount::Nothing,
                        node: Once::new(),
                    });
                    id
                })
        })
    }

    fn mount(&mut self, path: &[u8], mount: Mount) -> PointId {
        let id = self.reach(path);
        self.0[id.0 as usize].mount = mount;
        id
    }
}

pub fn init(boot: &Boot) {
    let (parent, node) = (PointId::ROOT, Once::new());
    let mut builder = Builder(Vec::with_capacity(40 + boot.shares.len() + boot.links.len()));
    builder.0.push(Point { path: b"/".to_vec(), name_at: 1, parent, children: vec![], mount: Mount::Skeleton, node });

    for folder in &boot.hidden {
        builder.mount(folder, Mount::Skeleton);
    }
    for link in &boot.links {
        builder.mount(&link.path, Mount::Link(link.target.clone()));
    }
    for (path, mount) in [("/proc", Mount::Proc), ("/sys", Mount::Sys), ("/tmp", Mount::Tmp), ("/dev", Mount::Skeleton)]
    {
        builder.mount(path.as_bytes(), mount);
    }
    builder.mount(b"/dev/shm", Mount::Tmp);
    for (path, device) in Device::ALL {
        builder.mount(path.as_bytes(), Mount::Device(device));
    }
    for (path, target) in [
        ("/dev/fd", "/proc/self/fd"),
        ("/dev/stdin", "/proc/self/fd/0"),
        ("/dev/stdout", "/proc/self/fd/1"),
        ("/dev/stderr", "/proc/self/fd/2"),
    ] {
        builder.mount(path.as_bytes(), Mount::Link(target.into()));
    }
    // `ttyname` checks that the terminal's name leads to it.
    if let Some(terminal) = host::controlling_terminal()
        && let path = terminal.path()
        && path.starts_with(b"/dev/")
        && path != b"/dev/tty"
    {
        let id = builder.mount(&path, Mount::Terminal);
        builder.0[id.0 as usize].node = Once::initialized(Node::Host(terminal));
    }
    // An `/etc` that may be written, or that is a link, is left as the host has it.
    let host_owns_etc = boot.shares.iter().any(|share| share.writable && share.path == b"/etc")
        || boot.links.iter().any(|link| link.path == b"/etc");
    for name in etc::NAMES.iter().filter(|_| !host_owns_etc) {
        builder.mount(&path::join(b"/etc", name.as_bytes()), Mount::Etc(name));
    }
    for share in &boot.shares {
        let id = builder.mount(&share.path, Mount::Share { writable: share.writable });
        builder.0[id.0 as usize].node = Once::initialized(Node::Host(HostNode::share(share, id)));
    }
    // The working folder exists even where nothing shares it.
    let cwd = &boot.program.cwd;
    let holds_cwd = |top: &[u8]| cwd.strip_prefix(top).is_some_and(|rest| rest.starts_with(b"/") || top == b"/");
    if !boot.shares.iter().map(|share| &share.path[..]).chain([&b"/proc"[..], b"/sys"]).any(holds_cwd) {
        builder.reach(cwd);
    }

    let mut points = builder.0;
    for index in 1..points.len() {
        let in_skeleton = matches!(points[points[index].parent.0 as usize].mount, Mount::Skeleton);
        if in_skeleton && matches!(points[index].mount, Mount::Nothing) {
            points[index].mount = Mount::Skeleton;
        }
    }
    let is_share = |point: &Point| matches!(point.mount, Mount::Share { .. });
    let own = points.iter().filter(|point| !is_share(point) && !matches!(point.mount, Mount::Nothing));
    let mut overlaid: Vec<_> = own.map(|point| point.parent).filter(|id| is_share(&points[id.0 as usize])).collect();
    overlaid.dedup();
    TABLE.call_once(|| Table { points, overlaid, first_folder: cwd.clone() });
    host::init(&boot.jail);
}

/// One line of `/proc/mounts`.
pub struct MountInfo {
    pub id: u32,
    pub parent_id: u32,
    pub path: Vec<u8>,
    pub kind: &'static str,
    pub device: (u32, u32),
    pub writable: bool,
}

/// The file systems, each after the one that it is mounted on.
pub fn mounts() -> Vec<MountInfo> {
    let kind = |id: PointId| match id.get().mount {
        Mount::Share { writable } => Some(("hostfs", writable)),
        Mount::Tmp => Some(("tmpfs", true)),
        Mount::Proc => Some(("proc", true)),
        Mount::Sys => Some(("sysfs", false)),
        _ => (id == PointId::ROOT).then_some(("tmpfs", false)),
    };
    let describe = |id: PointId| {
        let (point, (kind_name, writable)) = (id.get(), kind(id)?);
        let mut parent = core::iter::successors(Some(point.parent), |id| Some(id.get().parent));
        let parent_id = parent.find(|&id| kind(id).is_some())?.number();
        let device = match point.node.get() {
            Some(Node::Host(node)) => node.stat().map_or((0, 0), |stat| (stat.stx_dev_major, stat.stx_dev_minor)),
            _ => point.device(),
        };
        Some(MountInfo { id: id.number(), parent_id, path: point.path.clone(), kind: kind_name, device, writable })
    };
    (0..table().points.len() as u32).map(PointId).filter_map(describe).collect()
}

/// The bytes in the named files of `/tmp` and `/dev/shm`.
pub fn bytes_in_memory() -> u64 {
    let held = |point: &Point| if let Some(Node::Tmp(top)) = point.node.get() { top.bytes_held() } else { 0 };
    table().points.iter().map(held).sum()
}

/// Writes the file systems of the writable shares to their disks.
pub fn sync_shares() {
    for point in table().points.iter().filter(|point| matches!(point.mount, Mount::Share { writable: true })) {
        if let Some(Node::Host(node)) = point.node.get() {
            let _ = node.fd.sync_file_system();
        }
    }
}
