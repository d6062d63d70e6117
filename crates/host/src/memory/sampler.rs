//! Measures an enclave's memory from time to time, where no cgroup can limit it.

use crate::{children, sys};
use holm_policy::size::Size;
use rustix::process::Pid;
use std::collections::HashMap;
use std::os::unix::fs::MetadataExt;
use std::time::{Duration, Instant};
use std::{ffi::OsStr, fs, os::unix::ffi::OsStrExt};

/// About the most that a program can touch in a second. The next sample comes before that could reach the limit.
const BYTES_A_SECOND: f64 = 8e9;
const SHORTEST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
/// A pause is at least this many times as long as a sample took.
const THRIFT: u32 = 20;

pub struct Sampler {
    keeper: Pid,
    limit: u64,
    due: Instant,
}

impl Sampler {
    pub fn new(keeper: Pid, limit: Size) -> Self {
        Self { keeper, limit: limit.0, due: Instant::now() + SHORTEST_PAUSE }
    }

    pub fn due(&self) -> Instant {
        self.due
    }

    /// Takes a sample, if one is due.
    pub fn is_over_limit(&mut self) -> bool {
        let start = Instant::now();
        if start < self.due {
            return false;
        }
        let mut spaces = Vec::new();
        children::each(self.keeper, |space| spaces.push(space));
        let Some(room) = self.limit.checked_sub(usage(&spaces)) else { return true };
        let pause = Duration::from_secs_f64(room as f64 / BYTES_A_SECOND).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
        self.due = Instant::now() + pause.max(start.elapsed() * THRIFT);
        false
    }
}

/// Private memory, plus shared memory or the files in `/tmp`, whichever is more: a mapped file is in both.
fn usage(spaces: &[Pid]) -> u64 {
    let (mut private, mut shared, mut files) = (0, 0, None);
    // A space's first thread may have exited, and then only the others show its memory.
    for space in spaces {
        for thread in fs::read_dir(format!("/proc/{space}/task")).into_iter().flatten().flatten() {
            let totals = fs::read_to_string(thread.path().join("smaps_rollup")).unwrap_or_default();
            let Some(anonymous) = sys::field(&totals, "Pss_Anon:") else { continue };
            private += (anonymous + sys::field(&totals, "SwapPss:").unwrap_or(0)) << 10;
            shared += sys::field(&totals, "Pss_Shmem:").unwrap_or(0) << 10;
            files.get_or_insert_with(|| memory_files(thread.path().join("fd").as_os_str()));
            break;
        }
    }
    private + shared.max(files.unwrap_or(0))
}

/// The bytes held by the memory files in a descriptor table.
fn memory_files(table: &OsStr) -> u64 {
    let descriptors = fs::read_dir(table).into_iter().flatten().flatten().map(|entry| entry.path());
    let in_memory = descriptors
        .filter(|fd| fs::read_link(fd).is_ok_and(|name| name.as_os_str().as_bytes().starts_with(b"/memfd:")));
    let sizes: HashMap<u64, u64> =
        in_memory.flat_map(fs::metadata).map(|file| (file.ino(), file.blocks() * 512)).collect();
    sizes.values().sum()
}
