//! A memory cgroup below Holm's own, so that whatever limits apply to Holm still apply to the enclave.

use crate::{keeper::Line, survey, sys};
use holm_policy::size::Size;
use rustix::process::Pid;
use std::io::{self, Write};
use std::os::fd::{AsFd, AsRawFd};
use std::path::{Path, PathBuf};
use std::{fs, thread, time::Duration};

/// The names of the files, which differ between the two versions of cgroups.
struct Version {
    limit: &'static str,
    /// The file that limits swap, and whether it counts memory too.
    swap: (&'static str, bool),
    members: &'static str,
    events: &'static str,
}

const V1: Version = Version {
    limit: "memory.limit_in_bytes",
    swap: ("memory.memsw.limit_in_bytes", true),
    members: "tasks",
    events: "memory.oom_control",
};
const V2: Version =
    Version { limit: "memory.max", swap: ("memory.swap.max", false), members: "cgroup.procs", events: "memory.events" };

pub struct Cgroup {
    events: PathBuf,
    members: fs::File,
    _sweeper: Sweeper,
}

impl Cgroup {
    pub fn create(size: Size) -> Option<Self> {
        let (parent, version) = own()?;
        rustix::fs::access(&parent, rustix::fs::Access::WRITE_OK).ok()?;
        // Process ids repeat across pid namespaces.
        let unique = std::time::UNIX_EPOCH.elapsed().ok()?.subsec_nanos();
        let folder = parent.join(format!("holm-{}-{unique}", std::process::id()));
        let sweeper = Sweeper::start(&folder)?;
        rustix::fs::mkdir(&folder, 0o755.into()).ok()?;

        let open = |name| fs::OpenOptions::new().write(true).open(folder.join(name));
        let set = |name, bytes: u64| open(name)?.write_all(bytes.to_string().as_bytes());
        set(version.limit, size.0).ok()?;
        // The file is missing where swap is not accounted for.
        _ = set(version.swap.0, if version.swap.1 { size.0 } else { 0 });
        Some(Self { events: folder.join(version.events), members: open(version.members).ok()?, _sweeper: sweeper })
    }

    pub fn join(&self) -> io::Result<()> {
        (&self.members).write_all(b"0")
    }

    pub fn has_killed(&self) -> bool {
        fs::read_to_string(&self.events)
            .is_ok_and(|events| sys::field(&events, "oom_kill ").is_some_and(|kills| kills > 0))
    }
}

/// The folder of the cgroup that controls this process's memory.
fn own() -> Option<(PathBuf, &'static Version)> {
    let memberships = fs::read_to_string("/proc/self/cgroup").ok()?;
    let has_memory = |list: &str| list.split(',').any(|name| name == "memory");
    let membership = |wanted: &dyn Fn(&str) -> bool| {
        let lines = memberships.lines().filter_map(|line| line.split_once(':')?.1.split_once(":/"));
        lines.into_iter().find(|(controllers, _)| wanted(controllers)).map(|(_, path)| path)
    };
    let mounts = survey::mounts().ok()?;
    let (folder, version) = match membership(&has_memory) {
        Some(path) => {
            (mounts.iter().find(|mount| mount.kind == "cgroup" && has_memory(&mount.options))?.path.join(path), &V1)
        }
        None => (mounts.iter().find(|mount| mount.kind == "cgroup2")?.path.join(membership(&str::is_empty)?), &V2),
    };
    // Where only part of the hierarchy is mounted, that path may be another cgroup's.
    let members = fs::read_to_string(folder.join("cgroup.procs")).ok()?;
    members.lines().any(|member| member.parse() == Ok(std::process::id())).then_some((folder, version))
}

/// A process that removes the cgroup once the supervisor is done or dead. It has a session of its own, so that it
/// outlives a SIGKILL to the whole job.
struct Sweeper {
    pid: Pid,
    line: Line,
}

impl Sweeper {
    fn start(folder: &Path) -> Option<Self> {
        let (line, far_line) = Line::pair().ok()?;
        let pid = sys::fork(|| {
            _ = rustix::process::setsid();
            _ = rustix::thread::set_name(c"holm-sweeper");
            // SAFETY: this process exits without returning to the owners of the others.
            unsafe { sys::close_all_but([far_line.as_fd().as_raw_fd()]) };
            far_line.receive();
            // A killed process with much memory takes a while to leave.
            for _ in 0..6000 {
                if rustix::fs::rmdir(folder) != Err(rustix::io::Errno::BUSY) {
                    break;
                }
                thread::sleep(Duration::from_millis(10));
            }
        });
        Some(Self { pid: pid.ok()?, line })
    }
}

impl Drop for Sweeper {
    fn drop(&mut self) {
        self.line.hang_up();
        sys::reap(self.pid);
    }
}
