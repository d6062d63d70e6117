//! Finds a process's children in `/proc`. It allocates nothing, so the keeper can use it.

use rustix::fs::{Mode, OFlags, RawDir};
use rustix::process::Pid;
use std::{fmt, io::Write, mem::MaybeUninit, os::fd::OwnedFd};

fn open(path: fmt::Arguments) -> Option<OwnedFd> {
    let mut text = std::io::Cursor::new([0; 64]);
    text.write_fmt(path).ok()?;
    rustix::fs::open(&text.get_ref()[..text.position() as usize], OFlags::RDONLY | OFlags::CLOEXEC, Mode::empty()).ok()
}

fn pid(digits: &[u8]) -> Option<Pid> {
    Pid::from_raw(str::from_utf8(digits).ok()?.parse().ok()?)
}

/// The parent of the process that has this thread.
pub fn parent_of(thread: Pid) -> Option<Pid> {
    let mut stat = [0; 256];
    let length = rustix::io::read(open(format_args!("/proc/{thread}/stat"))?, &mut stat).ok()?;
    let after_name = stat[..length].rsplit(|&byte| byte == b')').next()?;
    pid(after_name.split(|&byte| byte == b' ').nth(2)?)
}

/// Visits the children of a process with one thread.
pub fn each(parent: Pid, mut visit: impl FnMut(Pid)) {
    let Some(list) = open(format_args!("/proc/{parent}/task/{parent}/children")) else {
        return search(parent, visit);
    };
    let (mut text, mut number) = ([0; 4096], 0);
    while let Ok(length @ 1..) = rustix::io::read(&list, &mut text) {
        for byte in &text[..length] {
            match byte {
                b'0'..=b'9' => number = number * 10 + i32::from(byte - b'0'),
                _ => Pid::from_raw(std::mem::take(&mut number)).into_iter().for_each(&mut visit),
            }
        }
    }
}

/// For a host that keeps no list of children.
fn search(parent: Pid, mut visit: impl FnMut(Pid)) {
    let Some(everyone) = open(format_args!("/proc")) else { return };
    let mut room = [MaybeUninit::uninit(); 4096];
    let mut entries = RawDir::new(everyone, &mut room);
    while let Some(Ok(entry)) = entries.next() {
        let process = pid(entry.file_name().to_bytes());
        process.filter(|&process| parent_of(process) == Some(parent)).into_iter().for_each(&mut visit);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::io::{BufRead, BufReader};
    use std::process::{Command, Stdio};

    #[test]
    fn the_list_and_the_search_find_the_same_children() {
        let script = "exec 3<&0; cat <&3 & a=$!; cat <&3 & echo $a $!; wait";
        let mut shell =
            Command::new("sh").args(["-c", script]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let line = BufReader::new(shell.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        let mut expected: Vec<i32> = line.split(' ').map(|child| child.parse().unwrap()).collect();
        let (mut listed, mut found) = (Vec::new(), Vec::new());
        each(Pid::from_child(&shell), |child| listed.push(child.as_raw_pid()));
        search(Pid::from_child(&shell), |child| found.push(child.as_raw_pid()));
        shell.wait().unwrap();
        [&mut expected, &mut listed, &mut found].into_iter().for_each(|children| children.sort_unstable());
        assert_eq!([&listed, &found], [&expected, &expected]);
    }
}
