//! `/proc/sys`, which is read-only: this kernel's own limits, and the host's settings where those apply.

use crate::{
    fs::catalog::{
        Entries,
        Entry::{File, Fixed, Folder, HostFile},
        Text,
    },
    machine,
    task::Task,
};
use holm_base::{Result, host, io::Sink};

pub const ENTRIES: Entries = &[("fs", Folder(FILES)), ("kernel", Folder(KERNEL)), ("vm", Folder(MEMORY))];

const FILES: Entries = &[
    ("file-max", Fixed("9223372036854775807\n")),
    ("nr_open", Fixed("1048576\n")),
    ("pipe-max-size", Fixed("1048576\n")),
];

const KERNEL: Entries = &[
    ("cap_last_cap", File(last_capability)),
    ("domainname", Fixed("(none)\n")),
    ("hostname", File(|(), _, text| text.finish(&machine().host_name))),
    ("ngroups_max", Fixed("65536\n")),
    ("numa_balancing", HostFile("/proc/sys/kernel/numa_balancing")),
    ("osrelease", File(|(), _, text| text.finish(&machine().release))),
    ("ostype", Fixed("Linux\n")),
    ("overflowgid", Fixed("65534\n")),
    ("overflowuid", Fixed("65534\n")),
    ("pid_max", Fixed("4194304\n")),
    ("random", Folder(RANDOM)),
    ("randomize_va_space", Fixed("2\n")),
    ("threads-max", HostFile("/proc/sys/kernel/threads-max")),
    ("version", File(|(), _, text| text.finish(&machine().version))),
];

const RANDOM: Entries = &[
    ("boot_id", HostFile("/proc/sys/kernel/random/boot_id")),
    ("entropy_avail", Fixed("256\n")),
    ("poolsize", Fixed("256\n")),
    ("uuid", File(uuid)),
];

const MEMORY: Entries = &[
    ("max_map_count", HostFile("/proc/sys/vm/max_map_count")),
    ("min_free_kbytes", HostFile("/proc/sys/vm/min_free_kbytes")),
    ("mmap_min_addr", Fixed("65536\n")),
    ("nr_hugepages", HostFile("/proc/sys/vm/nr_hugepages")),
    ("overcommit_memory", HostFile("/proc/sys/vm/overcommit_memory")),
    ("overcommit_ratio", HostFile("/proc/sys/vm/overcommit_ratio")),
    ("swappiness", HostFile("/proc/sys/vm/swappiness")),
    ("zone_reclaim_mode", HostFile("/proc/sys/vm/zone_reclaim_mode")),
];

fn last_capability((): &(), _: &Task, text: &mut Text) -> Result<()> {
    writeln!(text, "{}", linux_raw_sys::general::CAP_LAST_CAP);
    Ok(())
}

/// A new one at each read, of version 4.
fn uuid((): &(), _: &Task, text: &mut Text) -> Result<()> {
    let mut bytes = [0; 16];
    host::random(&mut Sink::kernel(&mut bytes))?;
    (bytes[6], bytes[8]) = (bytes[6] & 0x0f | 0x40, bytes[8] & 0x3f | 0x80);
    for (index, byte) in bytes.iter().enumerate() {
        write!(text, "{}{byte:02x}", if matches!(index, 4 | 6 | 8 | 10) { "-" } else { "" });
    }
    text.finish(b"")
}
