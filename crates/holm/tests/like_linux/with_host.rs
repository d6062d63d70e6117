//! Files that a program and a host process use at the same time.

use std::fs::{self, File};
use std::io::Write;
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;
use std::process::Stdio;

use crate::Mode;
use crate::support::{Running, Scratch, guest, run};

/// Locks exclude host programs and other enclaves, and writes through a shared mapping are seen at once.
pub fn locks_and_mappings(mode: Mode) {
    let program = guest("tests/with_host/files.c");
    let scratch = Scratch::new();
    let path = scratch.write("file", "..");
    let file = File::options().read(true).write(true).open(&path).unwrap();
    assert!(lock(&file, libc::F_WRLCK, 0) && flock(&file, libc::LOCK_EX));

    let guest = Running::start(mode.command(&scratch).arg(&program).stdin(Stdio::piped()));
    guest.wait_for_output("waiting");
    assert_eq!(fs::read_to_string(&path).unwrap(), "G.");
    assert!(!lock(&file, libc::F_RDLCK, 1));
    run(mode.command(&scratch).arg(&program).arg("1")).expect_code(libc::EAGAIN);
    run(mode.command(&scratch).arg(&program).arg("2")).expect_code(0);
    file.write_all_at(b"H", 1).unwrap();
    assert!(lock(&file, libc::F_UNLCK, 0) && flock(&file, libc::LOCK_UN));

    guest.wait_for_output("holding");
    assert!(!lock(&file, libc::F_RDLCK, 0) && !flock(&file, libc::LOCK_SH));
    guest.child.stdin.as_ref().unwrap().write_all(b"\n").unwrap();

    guest.wait_for_output("released");
    assert!(lock(&file, libc::F_WRLCK, 0) && lock(&file, libc::F_WRLCK, 1) && !flock(&file, libc::LOCK_SH));
    guest.finish().expect_code(0);
    assert!(flock(&file, libc::LOCK_EX));
}

/// Tries to lock or unlock one byte. The lock is the open file's, since a process's own would end at any close.
fn lock(file: &File, kind: i32, at: i64) -> bool {
    let range = libc::flock { l_type: kind as i16, l_whence: 0, l_start: at, l_len: 1, l_pid: 0 };
    // SAFETY: the command reads one `flock`, which outlives the call.
    unsafe { libc::fcntl(file.as_raw_fd(), libc::F_OFD_SETLK, &range) == 0 }
}

fn flock(file: &File, operation: i32) -> bool {
    // SAFETY: the call takes no pointer.
    unsafe { libc::flock(file.as_raw_fd(), operation | libc::LOCK_NB) == 0 }
}
