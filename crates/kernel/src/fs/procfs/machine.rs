//! The files at the top of `/proc`.

use super::{footprint::Footprint, settings};
use crate::{
    fs::{
        catalog::{
            Entries,
            Entry::{File, Fixed, Folder, HostFile, Link, Made},
            Text,
        },
        facts,
        generated::Node,
        mounts,
    },
    machine, process,
    sched::ThreadState,
    task::Task,
};
use alloc::{format, string::String, sync::Arc, vec::Vec};
use holm_base::Result;
use linux_raw_sys::general::DT_LNK;

pub const ENTRIES: Entries = &[
    ("self", Made(DT_LNK, |(), task| Ok(Node::Link(format!("{}", task.process.id().0).into())))),
    ("thread-self", Made(DT_LNK, thread_self)),
    ("cgroups", Fixed("#subsys_name\thierarchy\tnum_cgroups\tenabled\n")),
    ("cpuinfo", HostFile("/proc/cpuinfo")),
    ("filesystems", Fixed("nodev\tsysfs\nnodev\ttmpfs\nnodev\tproc\nnodev\tpipefs\nnodev\thostfs\n")),
    ("loadavg", File(loadavg)),
    ("meminfo", File(|(), _, text| meminfo(text))),
    ("mounts", Link("self/mounts")),
    ("net", Link("self/net")),
    ("stat", HostFile("/proc/stat")),
    ("swaps", Fixed("Filename\t\t\t\tType\t\tSize\t\tUsed\t\tPriority\n")),
    ("sys", Folder(settings::ENTRIES)),
    ("uptime", HostFile("/proc/uptime")),
    ("version", HostFile("/proc/version")),
    ("vmstat", HostFile("/proc/vmstat")),
];

fn thread_self((): &(), task: &Task) -> Result<Node> {
    Ok(Node::Link(format!("{}/task/{}", task.process.id().0, task.thread.id().0).into()))
}

/// The host's averages, and the enclave's threads.
fn loadavg((): &(), _: &Task, text: &mut Text) -> Result<()> {
    facts::read(b"/proc/loadavg")?.split_inclusive(|&byte| byte == b' ').take(3).for_each(|load| text.put(load));
    let threads: Vec<_> = process::all().iter().flat_map(|process| process.threads()).collect();
    let running = threads.iter().filter(|thread| thread.state() == ThreadState::Running).count();
    writeln!(text, "{running}/{} {}", threads.len(), threads.iter().map(|thread| thread.id().0).max().unwrap_or(0));
    Ok(())
}

/// `MemFree`, in bytes.
pub fn free_memory() -> Result<u64> {
    let mut text = Text::default();
    meminfo(&mut text)?;
    Ok(size_in(&String::from_utf8_lossy(&text.0), "MemFree:").unwrap_or(0) << 10)
}

fn meminfo(text: &mut Text) -> Result<()> {
    let host = facts::read(b"/proc/meminfo")?;
    let host = String::from_utf8_lossy(&host);
    let limit = machine().memory >> 10;
    if size_in(&host, "MemTotal:").is_none_or(|total| total <= limit) {
        text.put(host.as_bytes());
        return Ok(());
    }
    let mut memories: Vec<_> = process::all().iter().filter_map(|process| process.memory()).collect();
    memories.sort_unstable_by_key(Arc::as_ptr);
    memories.dedup_by_key(|memory| Arc::as_ptr(memory));
    let anonymous = memories.iter().map(|memory| Footprint::of(memory).anonymous as u64 >> 10).sum();
    within_limit(&host, limit, anonymous, mounts::bytes_in_memory() >> 10, text);
    Ok(())
}

fn field(line: &str) -> Option<(&str, u64)> {
    let mut words = line.split_ascii_whitespace();
    Some((words.next()?, words.next()?.parse().ok()?))
}

fn size_in(meminfo: &str, wanted: &str) -> Option<u64> {
    meminfo.lines().filter_map(field).find_map(|(name, size)| (name == wanted).then_some(size))
}

/// Rewrites the host's `meminfo` for a machine that holds only the enclave. Sizes are in kibibytes.
fn within_limit(host: &str, limit: u64, anonymous: u64, files: u64, text: &mut Text) {
    let files = files.min(limit);
    let anonymous = anonymous.min(limit - files);
    let free = (limit - anonymous - files).min(size_in(host, "MemAvailable:").unwrap_or(limit));
    for line in host.lines() {
        let Some((name, _)) = field(line) else { continue };
        let size = match name {
            "MemTotal:" | "CommitLimit:" => limit,
            "MemFree:" | "MemAvailable:" => free,
            "AnonPages:" => anonymous,
            "Cached:" | "Shmem:" => files,
            "Active:" | "Active(anon):" | "Committed_AS:" => anonymous + files,
            _ if name.starts_with("Huge") || name == "VmallocTotal:" => {
                writeln!(text, "{line}");
                continue;
            }
            _ => 0,
        };
        writeln!(text, "{name:16}{size:8} kB");
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn meminfo_never_shows_more_than_the_limit() {
        let host = "MemTotal: 9000 kB\nMemFree: 7000 kB\nMemAvailable: 8000 kB\nSwapTotal: 50 kB\nHugePages_Free: 3\n";
        let sizes = |anonymous, files| {
            let mut text = Text::default();
            within_limit(host, 1000, anonymous, files, &mut text);
            String::from_utf8(text.0).unwrap().lines().map(|line| field(line).unwrap().1).collect::<Vec<_>>()
        };
        assert_eq!(sizes(300, 100), [1000, 600, 600, 0, 3]);
        assert_eq!(sizes(3000, 100), [1000, 0, 0, 0, 3]);
    }
}
