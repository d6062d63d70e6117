//! A whole OpenMP program that allocates large temporaries at each step, as array code in C++ or Fortran does.
//!
//! It calls libgomp as gcc's output for `#pragma omp parallel` does, so no compiler is needed to run it.

use std::ffi::{CStr, c_void};
use std::mem::{MaybeUninit, transmute};
use std::process::ExitCode;

/// 40 MB: past the 32 MiB up to which glibc's `malloc` keeps freed blocks for itself.
const CELLS: usize = 5_000_000;
const STEPS: i32 = 8;
const LIBRARY: &CStr = c"libgomp.so.1";
/// The exit status that tells `holm bench` that this machine cannot run the workload.
const CANNOT_RUN: u8 = 77;

type Parallel = unsafe extern "C" fn(extern "C" fn(*mut c_void), *mut c_void, u32, u32);
type Count = extern "C" fn() -> i32;

struct Runtime {
    parallel: Parallel,
    thread_number: Count,
    thread_count: Count,
}

impl Runtime {
    fn load() -> Option<Self> {
        // SAFETY: the names are C strings, and libgomp's functions have these types.
        unsafe {
            let library = libc::dlopen(LIBRARY.as_ptr(), libc::RTLD_NOW).as_mut()?;
            let mut find = |name: &CStr| libc::dlsym(library, name.as_ptr());
            Some(Self {
                parallel: transmute::<*mut c_void, Option<Parallel>>(find(c"GOMP_parallel"))?,
                thread_number: transmute::<*mut c_void, Option<Count>>(find(c"omp_get_thread_num"))?,
                thread_count: transmute::<*mut c_void, Option<Count>>(find(c"omp_get_num_threads"))?,
            })
        }
    }

    fn on_each_thread<F: Fn() + Sync>(&self, body: F) {
        extern "C" fn enter<F: Fn()>(body: *mut c_void) {
            // SAFETY: this is the closure that was passed below.
            unsafe { (*body.cast::<F>())() }
        }
        // SAFETY: the closure outlives the region, which ends before the call returns.
        unsafe { (self.parallel)(enter::<F>, (&raw const body).cast_mut().cast(), 0, 0) }
    }

    /// A new array, filled by a parallel loop with a static schedule.
    fn array(&self, value: impl Fn(usize) -> f64 + Sync) -> Box<[f64]> {
        let mut array = Box::new_uninit_slice(CELLS);
        let start = array.as_mut_ptr().expose_provenance();
        self.on_each_thread(|| {
            let (number, count) = ((self.thread_number)() as usize, (self.thread_count)() as usize);
            let cells = std::ptr::with_exposed_provenance_mut::<MaybeUninit<f64>>(start);
            for index in CELLS * number / count..CELLS * (number + 1) / count {
                // SAFETY: the threads' ranges lie inside the array and do not overlap.
                unsafe { cells.add(index).write(MaybeUninit::new(value(index))) };
            }
        });
        // SAFETY: the threads' ranges cover the array.
        unsafe { array.assume_init() }
    }
}

/// Diffusion on a ring, which must keep the total.
pub fn main() -> ExitCode {
    let Some(runtime) = Runtime::load() else {
        eprintln!("{} is not installed", LIBRARY.to_string_lossy());
        return CANNOT_RUN.into();
    };
    let mut heat = runtime.array(|index| (index % 4) as f64);
    for _ in 0..STEPS {
        let flow = runtime.array(|index| heat.get(index + 1).unwrap_or(&heat[0]) - heat[index]);
        let before = |index: usize| flow.get(index.wrapping_sub(1)).unwrap_or(&flow[CELLS - 1]);
        heat = runtime.array(|index| heat[index] + (flow[index] - before(index)) / 4.0);
    }
    // Every value is a small multiple of a power of two, so the sum is exact.
    assert_eq!(heat.iter().sum::<f64>(), 1.5 * CELLS as f64);
    ExitCode::SUCCESS
}
