//! Which of the host's files under `/proc` and `/sys` an enclave may read. They describe the hardware and the
//! kernel's tuning, and no process or user.

const FILES: &[&str] = &[
    "/proc/cpuinfo",
    "/proc/loadavg",
    "/proc/meminfo",
    "/proc/stat",
    "/proc/uptime",
    "/proc/version",
    "/proc/vmstat",
    "/proc/sys/kernel/numa_balancing",
    "/proc/sys/kernel/random/boot_id",
    "/proc/sys/kernel/threads-max",
    "/proc/sys/vm/max_map_count",
    "/proc/sys/vm/min_free_kbytes",
    "/proc/sys/vm/nr_hugepages",
    "/proc/sys/vm/overcommit_memory",
    "/proc/sys/vm/overcommit_ratio",
    "/proc/sys/vm/swappiness",
    "/proc/sys/vm/zone_reclaim_mode",
];

const TREES: &[&str] = &[
    "/sys/devices/system/clocksource",
    "/sys/devices/system/cpu",
    "/sys/devices/system/node",
    "/sys/kernel/mm/hugepages",
    "/sys/kernel/mm/transparent_hugepage",
];

/// Whether the enclave may read this path. Only its plain spelling passes: no `.`, `..` or doubled slash.
pub fn is_readable(path: &[u8]) -> bool {
    let is_plain = |steps: &[u8]| steps.split(|&byte| byte == b'/').all(|step| !matches!(step, b"" | b"." | b".."));
    FILES.iter().any(|file| file.as_bytes() == path)
        || TREES.iter().any(|tree| match path.strip_prefix(tree.as_bytes()) {
            Some([]) => true,
            Some([b'/', steps @ ..]) => is_plain(steps),
            _ => false,
        })
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn hardware_is_readable_and_processes_are_not() {
        for path in ["/proc/cpuinfo", "/sys/devices/system/cpu", "/sys/devices/system/cpu/cpu0/topology/core_id"] {
            assert!(is_readable(path.as_bytes()), "{path}");
        }
        for path in ["/proc", "/proc/self/environ", "/proc/1/cmdline", "/proc/cmdline", "/sys/devices/system/cpux", ""]
        {
            assert!(!is_readable(path.as_bytes()), "{path}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn no_path_climbs_out(before in "(/[a-z.]{0,3}){0,3}", after in "(/[a-z.]{0,3}){0,3}") {
            let path = format!("/sys/devices/system/cpu{before}/..{after}");
            prop_assert!(!is_readable(path.as_bytes()));
        }
    }
}
