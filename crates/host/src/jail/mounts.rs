//! The direct jail's tree: an empty root, with each share mounted at its own path.
//!
//! The tree is mounted on top of `/` in the keeper's own mount namespace and entered with `chroot`. From there `..`
//! leads nowhere, just as after `pivot_root`, and nothing has to be unmounted, which would wait for every CPU.

use super::users;
use crate::error::{Doing, Result};
use crate::survey::{Survey, as_path};
use crate::sys::check;
use holm_policy::plan::{Access, Region};
use holm_policy::text::quote;
use linux_raw_sys::general::{MOUNT_ATTR_IDMAP, MOUNT_ATTR_NODEV, MOUNT_ATTR_NOSUID, MOUNT_ATTR_RDONLY, mount_attr};
use rustix::fs::{CWD, FileType, Mode};
use rustix::io::{self, Errno};
use rustix::mount::{
    self, FsMountFlags, FsOpenFlags, MountAttrFlags, MountPropagationFlags, MoveMountFlags, OpenTreeFlags,
};
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::Path;

/// Builds the tree and makes it this process's root. Returns a descriptor for each share.
pub fn enter(survey: &Survey) -> Result<Vec<(&Region, OwnedFd)>> {
    let program = &survey.boot.program;
    let rootless = if survey.user.is_root {
        rustix::thread::set_thread_groups(&[]).doing("leave root's groups")?;
        Some(users::without_root().doing("make a user namespace")?)
    } else {
        users::keep_ids(program.uid, program.gid).doing("set up a user namespace")?;
        None
    };
    // Nothing mounted here may show on the host, and nothing that the host mounts later may show here.
    mount::mount_change("/", MountPropagationFlags::PRIVATE | MountPropagationFlags::REC)
        .doing("make mounts private")?;

    let mut tree = Tree::default();
    let mut shares = Vec::new();
    let regions = survey.plan.regions();
    if regions.first().is_none_or(|first| first.path != Path::new("/")) {
        tree.mount_blank(Path::new("/")).doing("mount an empty root")?;
    }
    for region in regions {
        let mounted =
            tree.make_mount_point(&region.path, region.is_folder, survey).and_then(|()| match region.access {
                Access::Hidden => tree.mount_blank(&region.path),
                _ => copy(region, rootless.as_ref()).and_then(|copy| {
                    tree.attach(&copy, &region.path)?;
                    shares.push((region, copy));
                    Ok(())
                }),
            });
        mounted.or_else(|cause| Err(cause).doing(&format!("mount {}", quote(&region.path))))?;
    }
    for link in &survey.boot.links {
        let path = as_path(&link.path);
        let made =
            tree.make_parents(path, survey).and_then(|()| rustix::fs::symlinkat(&*link.target, CWD, inside(path)));
        made.doing("make a link in the jail")?;
    }
    tree.seal().doing("enter the jail")?;
    Ok(shares)
}

/// The tree's root is the working folder while it is built, so absolute paths still name the host's files.
fn inside(path: &Path) -> &Path {
    path.strip_prefix("/").unwrap_or(path)
}

#[derive(Default)]
struct Tree {
    /// The empty file systems, which hold only mount points and links.
    blanks: Vec<OwnedFd>,
}

impl Tree {
    fn attach(&self, mount: &OwnedFd, path: &Path) -> io::Result<()> {
        let is_root = path == Path::new("/");
        mount::move_mount(
            mount,
            "",
            CWD,
            if is_root { path } else { inside(path) },
            MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH,
        )?;
        if is_root { rustix::process::fchdir(mount) } else { Ok(()) }
    }

    fn mount_blank(&mut self, path: &Path) -> io::Result<()> {
        let context = mount::fsopen("tmpfs", FsOpenFlags::FSOPEN_CLOEXEC)?;
        mount::fsconfig_create(&context)?;
        let blank = mount::fsmount(&context, FsMountFlags::FSMOUNT_CLOEXEC, MountAttrFlags::empty())?;
        self.attach(&blank, path)?;
        self.blanks.push(blank);
        Ok(())
    }

    /// Makes the folders above `path` that no share provides.
    fn make_parents(&self, path: &Path, survey: &Survey) -> io::Result<()> {
        let parents = path.ancestors().skip(1).take_while(|&folder| is_blank(folder, survey));
        for folder in parents.collect::<Vec<_>>().into_iter().rev() {
            match rustix::fs::mkdirat(CWD, inside(folder), Mode::from(0o755)) {
                Ok(()) | Err(Errno::EXIST) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    fn make_mount_point(&self, path: &Path, is_folder: bool, survey: &Survey) -> io::Result<()> {
        if !is_blank(path, survey) {
            return Ok(());
        }
        self.make_parents(path, survey)?;
        match is_folder {
            true => rustix::fs::mkdirat(CWD, inside(path), Mode::empty()),
            false => rustix::fs::mknodat(CWD, inside(path), FileType::RegularFile, Mode::empty(), 0),
        }
    }

    fn seal(self) -> io::Result<()> {
        self.blanks.iter().try_for_each(|blank| restrict(blank, 0, MOUNT_ATTR_RDONLY, None))?;
        rustix::process::chroot(".")
    }
}

/// Whether the path is an entry in one of the empty file systems.
fn is_blank(path: &Path, survey: &Survey) -> bool {
    path.parent().is_some_and(|folder| survey.plan.access(folder) == Access::Hidden)
}

/// A detached copy of the host's mounts at and below the region.
fn copy(region: &Region, rootless: Option<&OwnedFd>) -> io::Result<OwnedFd> {
    let flags = OpenTreeFlags::OPEN_TREE_CLONE | OpenTreeFlags::OPEN_TREE_CLOEXEC | OpenTreeFlags::AT_SYMLINK_NOFOLLOW;
    let copy = mount::open_tree(CWD, &region.path, flags | OpenTreeFlags::AT_RECURSIVE)?;
    match region.access {
        Access::Write => restrict(&copy, libc::AT_RECURSIVE, 0, None),
        Access::Public => restrict(&copy, libc::AT_RECURSIVE, MOUNT_ATTR_RDONLY | MOUNT_ATTR_IDMAP, rootless),
        _ => restrict(&copy, libc::AT_RECURSIVE, MOUNT_ATTR_RDONLY, None),
    }?;
    Ok(copy)
}

fn restrict(mount: &OwnedFd, flags: i32, attributes: u32, users: Option<&OwnedFd>) -> io::Result<()> {
    let change = mount_attr {
        attr_set: (attributes | MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV).into(),
        attr_clr: 0,
        propagation: 0,
        userns_fd: users.map_or(0, |namespace| namespace.as_raw_fd() as u64),
    };
    let (fd, flags) = (mount.as_raw_fd(), flags | libc::AT_EMPTY_PATH);
    // SAFETY: the path is a C string, and the structure is live and of the stated size.
    check(unsafe { libc::syscall(libc::SYS_mount_setattr, fd, c"".as_ptr(), flags, &change, size_of_val(&change)) })
        .map(drop)
}
