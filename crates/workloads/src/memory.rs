//! Fresh memory.

use crate::time;
use std::ptr::null_mut;

const PAGE: usize = 4096;

/// Writes a byte to each page. Reading first would cost Linux a second fault, so only one other byte is checked.
pub fn map_touch_unmap(size: usize) -> f64 {
    let (access, kind) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
    // SAFETY: every access is inside a new mapping, which nothing else refers to.
    time(|| unsafe {
        let memory = libc::mmap(null_mut(), size, access, kind, -1, 0);
        assert_ne!(memory, libc::MAP_FAILED);
        let bytes = memory.cast::<u8>();
        (0..size).step_by(PAGE).for_each(|at| bytes.add(at).write_volatile(1));
        assert_eq!(bytes.add(size - 1).read_volatile(), 0);
        bytes.add(size - 1).write_volatile(1);
        assert_eq!(libc::munmap(memory, size), 0);
    })
}
