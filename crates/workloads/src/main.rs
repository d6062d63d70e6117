//! The program that `holm bench` times. It knows nothing of Holm, and reaches the kernel through the system's C library.
//!
//! `holm` embeds it instead of linking it in, because `holm` is static and ordinary programs are not.
//!
//! `workloads NAME` prints the nanoseconds that one operation takes. Every result is checked, so that a call that fails
//! quickly cannot pass for a fast one.

mod calls;
mod memory;
mod openmp;
mod processes;
mod threads;

use std::hint::black_box;
use std::io::Read;
use std::process::ExitCode;
use std::time::{Duration, Instant};

const WARM_UP: Duration = Duration::from_millis(15);
const MEASURED: Duration = Duration::from_millis(70);

/// A dynamically linked program that every system has.
const TRUE: &std::ffi::CStr = c"/usr/bin/true";

fn main() -> ExitCode {
    let name = std::env::args().nth(1).unwrap_or_default();
    let nanoseconds = match name.as_str() {
        "getpid" => calls::getpid(),
        "yield" => calls::sched_yield(),
        "write" => calls::write_to_null(),
        "signal" => calls::raise(),
        "clock" => calls::clock_gettime(),
        "read" => calls::cached_read(),
        "stat" => calls::stat(),
        "open" => calls::open(),
        "futex" => threads::futex_round_trip(),
        "pipe" => threads::pipe_round_trip(),
        "thread" => threads::create_and_join(),
        "map-large" => memory::map_touch_unmap(64 << 20),
        "map-small" => memory::map_touch_unmap(256 << 10),
        "fork" => processes::fork_and_wait(),
        "spawn" => processes::spawn_and_wait(),
        "compute" => compute(),
        "openmp" => return openmp::main(),
        "idle" => return idle(),
        _ => {
            eprintln!("no workload is called {name:?}");
            return ExitCode::FAILURE;
        }
    };
    println!("{nanoseconds}");
    ExitCode::SUCCESS
}

/// The mean time of an operation after a warm-up, in nanoseconds.
fn time(mut operation: impl FnMut()) -> f64 {
    let mut repeat = |length: Duration| {
        let (start, mut done) = (Instant::now(), 0_u64);
        loop {
            // Batches grow, so that reading the clock costs nothing that shows.
            let batch = done / 8 + 1;
            (0..batch).for_each(|_| operation());
            done += batch;
            let spent = start.elapsed();
            if spent >= length {
                return spent.as_nanos() as f64 / done as f64;
            }
        }
    };
    repeat(WARM_UP);
    repeat(MEASURED)
}

/// A chain of integer and floating-point steps, with no memory and no call.
fn compute() -> f64 {
    let (mut random, mut sum) = (1_u64, 0.0_f64);
    time(|| {
        for _ in 0..10_000 {
            random ^= random << 13;
            random ^= random >> 7;
            random ^= random << 17;
            sum = sum * 0.5 + (random >> 40) as f64;
        }
        black_box(sum);
    })
}

/// Says that it has started, and sleeps until its standard input closes.
fn idle() -> ExitCode {
    println!();
    assert_eq!(std::io::stdin().read(&mut [0]).expect("read"), 0);
    ExitCode::SUCCESS
}
