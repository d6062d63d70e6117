//! The boot record: all that an enclave knows of the world when it starts.

use alloc::vec::Vec;
use serde::{Deserialize, Serialize};

/// A path, argument or other C string, without its terminator.
pub type Bytes = Vec<u8>;

#[derive(Debug, Default, Clone, Serialize, Deserialize)]
pub struct Boot {
    pub jail: Jail,
    pub program: Program,
    pub machine: Machine,
    /// Sorted by path, so a share comes before those nested in it.
    pub shares: Vec<Share>,
    /// Host symbolic links outside every share that lead to one, such as `/bin` to `usr/bin`.
    pub links: Vec<Link>,
    /// Folders inside a share that hold nothing but the shares and links below them.
    pub hidden: Vec<Bytes>,
    pub patch: bool,
    pub trace: bool,
}

/// What the image needs before it touches anything of the program's.
#[derive(Debug, Default, Clone, Serialize, Deserialize)]
pub struct Jail {
    /// The seccomp filter, one `sock_filter` to a word. The image installs it first, or does not start.
    pub filter: Vec<u64>,
    /// The calls that the filter refuses and the supervisor serves: bit `HostCall as u8` for each.
    pub forwarded: u64,
}

/// The first program and the state that it inherits.
#[derive(Debug, Default, Clone, Serialize, Deserialize)]
pub struct Program {
    /// The file to execute, already looked up in `PATH`.
    pub path: Bytes,
    pub args: Vec<Bytes>,
    pub env: Vec<Bytes>,
    /// The working folder, absolute and free of links. It need not be in a share.
    pub cwd: Bytes,
    pub descriptors: Vec<Descriptor>,
    /// The program takes the supervisor's process id, which is unique on the host, as programs expect of theirs.
    pub pid: u32,
    pub parent_pid: u32,
    pub uid: u32,
    pub gid: u32,
    pub groups: Vec<u32>,
    /// The kernel applies it. The host's own mask is zero for the enclave and for forwarded calls.
    pub umask: u32,
    pub nice: i32,
    /// Soft and hard limits, indexed by `RLIMIT_*`.
    pub limits: [(u64, u64); 16],
    /// Bit `n - 1` for signal `n`.
    pub ignored_signals: u64,
    pub blocked_signals: u64,
    /// False under `setarch -R`.
    pub randomize_layout: bool,
}

/// An open file that the program inherits.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Descriptor {
    /// The number that the program sees.
    pub number: i32,
    /// The number in the image's own table.
    pub host: i32,
    /// What `/proc/self/fd` shows for it.
    pub name: Bytes,
    /// Whether this is the controlling terminal, which `/dev/tty` names.
    pub controlling_terminal: bool,
}

#[derive(Debug, Default, Clone, Serialize, Deserialize)]
pub struct Machine {
    /// The host's numbers for the enclave's CPUs, ascending. The program sees the same numbers.
    pub cpus: Vec<u32>,
    /// One more than the highest CPU number that the host could have.
    pub possible_cpus: u32,
    /// Bind each core to its CPU from the start. Otherwise cores float until a thread asks for an affinity.
    pub pin: bool,
    /// Idle cores never sleep.
    pub poll: bool,
    /// The host's memory, or the enclave's limit if that is less.
    pub memory: u64,
    pub host_name: Bytes,
    /// The host's `uname -r` and `uname -v`.
    pub release: Bytes,
    pub version: Bytes,
}

/// A host file or folder that is visible at its own path.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Share {
    /// Absolute and free of links.
    pub path: Bytes,
    /// An `O_PATH` descriptor of the folder, or of the file itself.
    pub fd: i32,
    pub is_folder: bool,
    pub writable: bool,
    /// An owner or group that the host reports here in place of root's, and that the kernel shows as 0.
    pub root_alias: Option<u32>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Link {
    pub path: Bytes,
    pub target: Bytes,
}
