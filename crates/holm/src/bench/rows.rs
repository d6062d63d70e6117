//! What is measured, and the least that Holm must reach.

use serde::Serialize;

/// An enclave has these to itself.
const LIKE_AN_ENCLAVE: &[&str] = &["--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"];

pub struct Row {
    /// On the command line and in JSON. For an operation or a program, also the workload's name.
    pub name: &'static str,
    pub work: &'static str,
    pub method: Method,
    pub goal: Goal,
}

#[derive(Clone, Copy)]
pub enum Method {
    /// The workload times one operation.
    Operation,
    /// The workload is timed from outside, the enclave's start and end included.
    Program,
    /// `true` is timed in an enclave and in bubblewrap's sandbox, which gets these further options.
    Start(&'static [&'static str]),
    Memory,
    IdleCpu,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Goal {
    /// Linux's time divided by Holm's.
    RatioAtLeast(f64),
    /// Holm's figure less Linux's.
    AddsAtMost(f64),
}

#[derive(Clone, Copy, Serialize)]
pub enum Unit {
    #[serde(rename = "ns")]
    Nanoseconds,
    #[serde(rename = "bytes")]
    Bytes,
}

impl Method {
    pub fn unit(self) -> Unit {
        if matches!(self, Self::Memory) { Unit::Bytes } else { Unit::Nanoseconds }
    }

    /// These samples are slow to take and hardly vary.
    pub fn most_rounds(self) -> u16 {
        match self {
            Self::IdleCpu => 1,
            Self::Memory => 3,
            _ => u16::MAX,
        }
    }
}

const fn timed(name: &'static str, work: &'static str, method: Method, least: f64) -> Row {
    Row { name, work, method, goal: Goal::RatioAtLeast(least) }
}

const fn operation(name: &'static str, work: &'static str, least: f64) -> Row {
    timed(name, work, Method::Operation, least)
}

const MIB: f64 = (1 << 20) as f64;

pub static ROWS: &[Row] = &[
    operation("getpid", "getpid", 8.0),
    operation("yield", "sched_yield", 8.0),
    operation("write", "write to /dev/null", 5.0),
    operation("futex", "futex round trip", 5.0),
    operation("pipe", "128-byte pipe round trip", 5.0),
    operation("thread", "create and join a thread", 5.0),
    operation("signal", "raise and handle a signal", 3.0),
    operation("map-large", "map, touch and unmap 64 MiB", 4.0),
    operation("map-small", "map, touch and unmap 256 KiB", 2.0),
    timed("openmp", "a whole OpenMP program", Method::Program, 2.0),
    operation("compute", "pure computation", 0.99),
    operation("clock", "clock_gettime", 0.8),
    operation("read", "cached 4 KiB read", 0.7),
    operation("stat", "stat a host file", 0.6),
    operation("open", "open and close a host file", 0.6),
    operation("fork", "fork and wait", 0.5),
    operation("spawn", "spawn and wait", 0.5),
    timed("start", "run true (Linux: in bwrap)", Method::Start(LIKE_AN_ENCLAVE), 1.0 / 0.75),
    timed("start-bare", "the same, bwrap hiding nothing", Method::Start(&[]), 1.0 / 0.75),
    Row { name: "memory", work: "resident memory", method: Method::Memory, goal: Goal::AddsAtMost(5.0 * MIB) },
    Row { name: "idle", work: "CPU time in an idle second", method: Method::IdleCpu, goal: Goal::AddsAtMost(0.0) },
];
