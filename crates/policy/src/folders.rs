//! The folders that have a meaning of their own. Every path here is absolute and free of links.

use std::path::{Path, PathBuf};

/// Software and its settings: visible and read-only by default.
pub const SYSTEM: &[&str] =
    &["/bin", "/etc", "/gnu/store", "/lib", "/lib32", "/lib64", "/nix/store", "/opt", "/sbin", "/usr"];

/// The enclave has its own of each, so a share of `/` leaves them out.
pub const PRIVATE: &[&str] = &["/dev", "/proc", "/sys", "/tmp"];

/// Parts of the system folders where people keep projects.
const PROJECTS: &[&str] = &["/opt", "/usr/local/src", "/usr/src"];

/// File systems that control the host's kernel or devices. They stay hidden even where a share has one mounted.
pub const KERNEL_FILE_SYSTEMS: &[&str] = &[
    "binfmt_misc",
    "bpf",
    "cgroup",
    "cgroup2",
    "configfs",
    "debugfs",
    "devpts",
    "devtmpfs",
    "efivarfs",
    "fusectl",
    "mqueue",
    "proc",
    "pstore",
    "resctrl",
    "securityfs",
    "selinuxfs",
    "sysfs",
    "tracefs",
];

/// Whether the path is the system's, and not a project that is kept among the system's folders.
pub fn is_system(path: &Path) -> bool {
    SYSTEM.iter().any(|folder| path.starts_with(folder))
        && !PROJECTS.iter().any(|folder| path.starts_with(folder) && path != Path::new(folder))
}

/// Whether the path belongs to the host's kernel, which no option can share.
pub fn is_kernel(path: &Path) -> bool {
    ["/dev", "/proc", "/sys"].iter().any(|folder| path.starts_with(folder)) && !path.starts_with("/dev/shm")
}

/// Whether sharing this folder would show a whole home folder, the user's or another's. Only an option may do that.
pub fn is_too_wide(folder: &Path, homes: &[PathBuf]) -> bool {
    ["/", "/home", "/root"].iter().any(|wide| folder == Path::new(wide))
        || folder.parent() == Some(Path::new("/home"))
        || homes.iter().any(|home| home.starts_with(folder))
}

/// Whether a system folder would show this home. Service accounts have homes such as `/usr/sbin`, which are not theirs.
pub fn is_home_in_system(home: &Path) -> bool {
    const PARTS: &[&str] =
        &["bin", "etc", "games", "include", "lib", "lib32", "lib64", "libexec", "local", "sbin", "share", "src"];
    let is_part_of =
        |prefix| home.strip_prefix(prefix).is_ok_and(|rest| PARTS.iter().any(|part| rest == Path::new(part)));
    SYSTEM.iter().any(|folder| home.starts_with(folder) && home != Path::new(folder))
        && !["/usr", "/usr/local"].into_iter().any(is_part_of)
}
