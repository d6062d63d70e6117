//! `/sys`: the host's processors and memory, and a loopback interface.
//!
//! All of the host's CPUs appear, under their own numbers. The affinity mask tells which of them the enclave has, as
//! it does on Linux under `taskset`.

use super::{
    catalog::{
        self, Entries,
        Entry::{Fixed, Folder, Link, Made},
    },
    facts,
    generated::Node,
};
use holm_base::sync::Once;
use linux_raw_sys::general::DT_DIR;

/// One mirror for each path, since it remembers the host's answers.
macro_rules! host {
    ($path:literal) => {
        Made(DT_DIR, |(), _| {
            static MIRROR: Once<Node> = Once::new();
            Ok(MIRROR.call_once(|| facts::mirror($path)).clone())
        })
    };
}

pub fn root() -> Node {
    catalog::folder((), ROOT)
}

const ROOT: Entries = &[
    ("class", Folder(&[("net", Folder(&[("lo", Link("../../devices/virtual/net/lo"))]))])),
    ("devices", Folder(DEVICES)),
    ("fs", Folder(&[("cgroup", Folder(&[]))])),
    ("kernel", Folder(&[("mm", Folder(MEMORY))])),
];

const DEVICES: Entries =
    &[("system", Folder(SYSTEM)), ("virtual", Folder(&[("net", Folder(&[("lo", Folder(LOOPBACK))]))]))];

const SYSTEM: Entries = &[
    ("clocksource", host!(b"/sys/devices/system/clocksource")),
    ("cpu", host!(b"/sys/devices/system/cpu")),
    ("node", host!(b"/sys/devices/system/node")),
];

const MEMORY: Entries = &[
    ("hugepages", host!(b"/sys/kernel/mm/hugepages")),
    ("transparent_hugepage", host!(b"/sys/kernel/mm/transparent_hugepage")),
];

const LOOPBACK: Entries = &[
    ("addr_len", Fixed("6\n")),
    ("address", Fixed("00:00:00:00:00:00\n")),
    ("broadcast", Fixed("00:00:00:00:00:00\n")),
    ("carrier", Fixed("1\n")),
    ("flags", Fixed("0x9\n")),
    ("ifindex", Fixed("1\n")),
    ("iflink", Fixed("1\n")),
    ("mtu", Fixed("65536\n")),
    ("operstate", Fixed("unknown\n")),
    ("subsystem", Link("../../../../class/net")),
    ("type", Fixed("772\n")),
    ("uevent", Fixed("INTERFACE=lo\nIFINDEX=1\n")),
];
