//! Messages between an enclave and its supervisor, one to a packet.

use crate::boot::Bytes;
use alloc::{borrow::Cow, string::String, vec::Vec};
use serde::{Deserialize, Serialize};

/// From the enclave. Only `Call` and `Fact` are answered.
#[derive(Debug, Serialize, Deserialize)]
pub enum Request {
    /// A forwarded host call, with one value for each of its [`Arg`](crate::calls::Arg)s.
    Call { call: u8, values: Vec<Value> },
    /// Asks for a harmless host file under `/proc` or `/sys`, such as `/proc/cpuinfo`, by a path with no link before
    /// its last step. The supervisor decides which those are.
    Fact { path: Bytes },
    /// The first process has stopped on this signal.
    Stopped { signal: u8 },
    /// The enclave is over. The supervisor ends what is left of it.
    Ended { outcome: Outcome, hints: Vec<Hint> },
    /// The first process, which had stopped, runs again.
    Continued,
}

/// One argument of a forwarded call.
#[derive(Debug, Serialize, Deserialize)]
pub enum Value {
    Word(u64),
    /// The next descriptor attached to the packet.
    Fd,
    /// A string without its terminator, or an input buffer.
    Bytes(Bytes),
    /// Room for this many bytes of output.
    Room(u32),
    /// A null pointer.
    Null,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Reply {
    /// What the call returned, or its negated error, and what it wrote to its one output buffer. A call that makes a
    /// descriptor returns 0 and attaches it.
    Call { result: i64, output: Bytes },
    /// One piece of a fact, and whether another packet follows with more of it.
    Fact { fact: Fact, more: bool },
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Fact {
    Missing,
    File(Bytes),
    Link(Bytes),
    /// Names, each with its `DT_*` type.
    Folder(Vec<(Bytes, u8)>),
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Outcome {
    Exited(u8),
    Killed {
        signal: u8,
    },
    /// The first program could not be started: `execve`'s error, and the cause in words.
    NotStarted {
        errno: u16,
        cause: String,
    },
    /// The kernel's own memory ran out.
    OutOfMemory,
    /// The kernel cannot go on.
    Failed(Cow<'static, str>),
}

/// Something that the program met, and that may explain its failure.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Hint {
    /// A path outside every share. The supervisor names it only if the host has it.
    Hidden { path: Bytes, write: bool },
    /// A write to a read-only share.
    ReadOnly { path: Bytes },
    /// A call, or a use of one, that the kernel lacks.
    Unimplemented(String),
    /// An attempt to use the network.
    Network,
    /// This many processes were still there at the end. It is shown even if the program succeeds.
    LeftBehind(u32),
}

/// From the supervisor.
#[derive(Debug, Serialize, Deserialize)]
pub enum Event {
    /// A signal that was sent to `holm`. One from the terminal goes to the foreground group, and `SIGCONT` to the
    /// first process's group. Any other goes to the first process alone.
    Signal { signal: u8, from_terminal: bool, code: i32, pid: u32, uid: u32, value: u64 },
}
