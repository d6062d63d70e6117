//! What a family of host processes costs while it sleeps.

use std::time::Duration;
use std::{fs, io, thread};

/// A process and all its descendants.
pub fn family(first: i32) -> io::Result<Vec<i32>> {
    let all = fs::read_dir("/proc")?.flatten().filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    let parents: Vec<(i32, i32)> =
        all.filter_map(|pid| Some((pid, field(pid, "status", "PPid:").ok()? as i32))).collect();
    let mut family = vec![first];
    let mut next = 0;
    while let Some(&member) = family.get(next) {
        family.extend(parents.iter().filter(|&&(_, parent)| parent == member).map(|&(pid, _)| pid));
        next += 1;
    }
    Ok(family)
}

/// A page that several processes share is split among them. Where Linux hides that, each counts it in full.
pub fn resident_bytes(family: &[i32]) -> io::Result<f64> {
    let kibibytes = |&pid: &i32| field(pid, "smaps_rollup", "Pss:").or_else(|_| field(pid, "status", "VmRSS:"));
    Ok(family.iter().map(kibibytes).sum::<io::Result<u64>>()? as f64 * 1024.0)
}

/// In nanoseconds.
pub fn cpu_time_in_a_second(family: &[i32]) -> io::Result<f64> {
    let total = || family.iter().map(|&pid| cpu_time(pid)).sum::<io::Result<Duration>>();
    let before = total()?;
    thread::sleep(Duration::from_secs(1));
    Ok(total()?.saturating_sub(before).as_nanos() as f64)
}

fn cpu_time(pid: i32) -> io::Result<Duration> {
    let (mut clock, mut time) = (0, libc::timespec { tv_sec: 0, tv_nsec: 0 });
    // SAFETY: both results have room.
    if unsafe { libc::clock_getcpuclockid(pid, &mut clock) != 0 || libc::clock_gettime(clock, &mut time) != 0 } {
        return Err(io::Error::other(format!("process {pid} has no CPU clock")));
    }
    Ok(Duration::new(time.tv_sec as u64, time.tv_nsec as u32))
}

fn field(pid: i32, file: &str, name: &str) -> io::Result<u64> {
    let path = format!("/proc/{pid}/{file}");
    let text = fs::read_to_string(&path)?;
    let value = text.lines().find_map(|line| line.strip_prefix(name)?.split_whitespace().next()?.parse().ok());
    value.ok_or_else(|| io::Error::other(format!("{path} has no {name}")))
}
