//! Single calls.

use crate::{TRUE, time};
use std::fs::File;
use std::io::Write;
use std::mem::MaybeUninit;
use std::os::unix::fs::FileExt;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

pub fn getpid() -> f64 {
    // SAFETY: the call takes no pointer.
    time(|| assert!(unsafe { libc::getpid() } > 0))
}

pub fn sched_yield() -> f64 {
    // SAFETY: the call takes no pointer.
    time(|| assert_eq!(unsafe { libc::sched_yield() }, 0))
}

pub fn write_to_null() -> f64 {
    let mut null = File::create("/dev/null").expect("open /dev/null");
    time(|| assert_eq!(null.write(b"x").expect("write"), 1))
}

pub fn raise() -> f64 {
    static HANDLED: AtomicBool = AtomicBool::new(false);
    extern "C" fn handle(_: i32) {
        HANDLED.store(true, Relaxed);
    }
    // SAFETY: the handler only stores to an atomic.
    unsafe { libc::signal(libc::SIGUSR1, handle as extern "C" fn(i32) as libc::sighandler_t) };
    time(|| {
        HANDLED.store(false, Relaxed);
        // SAFETY: the call takes no pointer.
        unsafe { libc::raise(libc::SIGUSR1) };
        assert!(HANDLED.load(Relaxed));
    })
}

pub fn clock_gettime() -> f64 {
    let mut now = MaybeUninit::uninit();
    // SAFETY: `now` has room for the result.
    time(|| assert_eq!(unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, now.as_mut_ptr()) }, 0))
}

/// Goes round a file of 1 MiB in the working folder.
pub fn cached_read() -> f64 {
    const BLOCK: usize = 4096;
    let blocks: Vec<u8> = (0..=u8::MAX).flat_map(|index| [index; BLOCK]).collect();
    std::fs::write("blocks", blocks).expect("write a file");
    let file = File::open("blocks").expect("open the file");
    let (mut block, mut index) = ([0; BLOCK], 0_u8);
    time(|| {
        index = index.wrapping_add(1);
        assert_eq!(file.read_at(&mut block, u64::from(index) * BLOCK as u64).expect("read"), BLOCK);
        assert_eq!(block[BLOCK - 1], index);
    })
}

pub fn stat() -> f64 {
    let mut status = MaybeUninit::uninit();
    // SAFETY: the path is a C string, and `status` has room for the result.
    time(|| assert_eq!(unsafe { libc::stat(TRUE.as_ptr(), status.as_mut_ptr()) }, 0))
}

pub fn open() -> f64 {
    // SAFETY: the path is a C string, and what is closed was just opened.
    time(|| assert_eq!(unsafe { libc::close(libc::open(TRUE.as_ptr(), libc::O_RDONLY)) }, 0))
}
