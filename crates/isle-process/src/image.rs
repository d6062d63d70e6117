//! The image: the kernel on the process isle, with no C library under it.

#![no_std]
#![no_main]

core::arch::global_asm!(include_str!("arch/x86_64/runtime.S"), boot = sym holm_isle_process::boot);

#[global_allocator]
static HEAP: holm_base::heap::Heap = holm_base::heap::Heap;

#[panic_handler]
fn panic(info: &core::panic::PanicInfo) -> ! {
    holm_isle_process::fail(format_args!("{info}"))
}
