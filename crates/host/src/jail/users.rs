//! User namespaces: one that lets an ordinary user mount, and one that takes root's files away from root.

use crate::sys;
use rustix::fs::{Mode, OFlags};
use rustix::io::Result;
use std::os::fd::OwnedFd;

/// How Linux reports an owner that a namespace or a mount does not map.
pub const UNMAPPED: u32 = 65534;

fn write(path: &str, text: &str) -> Result<()> {
    let file = rustix::fs::open(path, OFlags::WRONLY | OFlags::CLOEXEC, Mode::empty())?;
    rustix::io::write(file, text.as_bytes()).map(drop)
}

/// Gives this process, new in its user namespace, the ids that it had outside.
pub fn keep_ids(uid: u32, gid: u32) -> Result<()> {
    write("/proc/self/uid_map", &format!("{uid} {uid} 1"))?;
    write("/proc/self/setgroups", "deny")?;
    write("/proc/self/gid_map", &format!("{gid} {gid} 1"))
}

/// A namespace with every id but root's. On a mount that is mapped through it, root owns nothing.
pub fn without_root() -> Result<OwnedFd> {
    const ALL_BUT_ROOT: &str = "1 1 4294967294";
    // The child exits at once: until it is reaped, its namespace can still be set up. Only it can tell its number in
    // `/proc`, which belongs to the host's pid namespace.
    let mut number = Ok(Default::default());
    let child =
        sys::vfork(libc::CLONE_NEWUSER | libc::CLONE_FILES, || number = rustix::fs::readlink("/proc/self", []))?;
    let namespace = number.and_then(|number| {
        let folder = format!("/proc/{}", number.to_string_lossy());
        write(&format!("{folder}/uid_map"), ALL_BUT_ROOT)?;
        write(&format!("{folder}/gid_map"), ALL_BUT_ROOT)?;
        rustix::fs::open(format!("{folder}/ns/user"), OFlags::RDONLY | OFlags::CLOEXEC, Mode::empty())
    });
    sys::reap(child);
    namespace
}
