//! Threads that wake each other. The kernel chooses where they run.

use crate::time;
use std::ffi::c_void;
use std::io::{Read, Write, pipe};
use std::ptr::{null, null_mut};
use std::sync::atomic::{AtomicU32, Ordering};
use std::thread;

/// Whose turn it is.
static TURN: AtomicU32 = AtomicU32::new(FIRST);
const FIRST: u32 = 0;
const SECOND: u32 = 1;

fn futex(operation: i32, value: u32) {
    // SAFETY: the word is static, and there is no timeout.
    let result = unsafe {
        libc::syscall(libc::SYS_futex, TURN.as_ptr(), operation | libc::FUTEX_PRIVATE_FLAG, value, null::<c_void>())
    };
    assert!(result >= 0 || std::io::Error::last_os_error().raw_os_error() == Some(libc::EAGAIN));
}

fn give_turn_to(player: u32) {
    TURN.store(player, Ordering::Release);
    futex(libc::FUTEX_WAKE, 1);
}

fn wait_during(turn: u32) {
    while TURN.load(Ordering::Acquire) == turn {
        futex(libc::FUTEX_WAIT, turn);
    }
}

pub fn futex_round_trip() -> f64 {
    thread::spawn(|| {
        loop {
            wait_during(FIRST);
            give_turn_to(FIRST);
        }
    });
    time(|| {
        give_turn_to(SECOND);
        wait_during(SECOND);
    })
}

pub fn pipe_round_trip() -> f64 {
    let (mut requests, mut ask) = pipe().expect("make a pipe");
    let (mut answers, mut answer) = pipe().expect("make a pipe");
    let mut message = [0_u8; 128];
    thread::spawn(move || {
        while requests.read_exact(&mut message).is_ok() {
            message[127] = message[0];
            answer.write_all(&message).expect("write");
        }
    });
    time(|| {
        message[0] = message[0].wrapping_add(1);
        ask.write_all(&message).expect("write");
        answers.read_exact(&mut message).expect("read");
        assert_eq!(message[127], message[0]);
    })
}

/// Through pthreads, since `std::thread` adds calls of its own.
pub fn create_and_join() -> f64 {
    extern "C" fn body(argument: *mut c_void) -> *mut c_void {
        argument.wrapping_byte_add(1)
    }
    time(|| {
        let (mut thread, mut result) = (0, null_mut());
        // SAFETY: both results have room, and the thread that is joined was just made.
        unsafe {
            assert_eq!(libc::pthread_create(&mut thread, null(), body, null_mut()), 0);
            assert_eq!(libc::pthread_join(thread, &mut result), 0);
        }
        assert_eq!(result.addr(), 1);
    })
}
