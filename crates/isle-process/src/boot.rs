//! From the host's `execve` to the kernel's first thread. No code of the program's has run yet, so this part is
//! trusted to install the seccomp filter.

use crate::{
    ISLE, ProcessIsle, arch,
    arch::syscall,
    carrier::{self, SLOT},
    clock::Clock,
    fail, space, supervisor, trap,
    watcher::Watcher,
};
use core::{ops::Range, slice};
use holm_abi::{
    boot::Boot,
    control::{Outcome, Request},
    fd,
};
use holm_base::{
    Errno, Result,
    arch::PAGE,
    cpu::{CoreId, Cpu},
    heap::Heap,
    space::Space,
    user::Addr,
};
use linux_raw_sys::{auxvec, general::*};
use object::{
    NativeEndian as Endian,
    elf::{self, FileHeader64, ProgramHeader64},
    read::elf::{FileHeader, ProgramHeader},
};

/// Address space for the kernel's heap and stacks. Only what is touched costs memory.
const KERNEL_MEMORY: usize = 64 << 30;
const LEAST_KERNEL_MEMORY: usize = 8 << 20;
/// More than the host has mapped of the first stack, and less than it leaves free for it.
const BOOT_STACK: usize = 1 << 20;
const SECCOMP_SET_MODE_FILTER: usize = 1;
/// Older hosts otherwise turn on costly guards against speculation for every filtered process.
const SECCOMP_FILTER_FLAG_SPEC_ALLOW: usize = 4;

static FIRST_CPU: Cpu = Cpu::new(Some(CoreId(0)));

/// # Safety
/// Only the entry point calls this, with the host's initial stack and the image's own header.
pub unsafe extern "C" fn boot(stack: *const usize, image: &'static FileHeader64<Endian>) -> ! {
    let base = core::ptr::from_ref(image) as usize;
    // SAFETY: the caller's promise. The steps come in the order that each needs, on the only thread.
    unsafe {
        let headers = (base + image.e_phoff(Endian) as usize) as *const ProgramHeader64<Endian>;
        let segments = Segments { base, headers: slice::from_raw_parts(headers, image.e_phnum(Endian).into()) };
        let Some(kernel_memory) = share_kernel_memory(&segments) else { give_up("too little address space") };
        if auxiliary(stack, auxvec::AT_HWCAP2) & arch::HAS_SEGMENT_BASES == 0 {
            give_up("the processor or the host lacks FSGSBASE");
        }
        holm_base::arch::set_current_cpu(&FIRST_CPU);
        holm_base::arch::probe().unwrap_or_else(|reason| fail(format_args!("{reason}")));
        let record = read_record().unwrap_or_else(|| fail(format_args!("the boot record is unreadable")));

        let slots = reserve_slots(record.machine.cpus.len())
            .unwrap_or_else(|error| fail(format_args!("the host refused memory ({error:?}); see `ulimit -v`")));
        let vdso = auxiliary(stack, auxvec::AT_SYSINFO_EHDR);
        let id = syscall(__NR_getpid, []) as u32;
        let isle = ISLE.call_once(|| ProcessIsle {
            text: segments.last(elf::PT_LOAD, elf::PF_X).0,
            // The host puts the program's name at the very top.
            boot_stack: {
                let top = auxiliary(stack, auxvec::AT_EXECFN).next_multiple_of(PAGE);
                top - BOOT_STACK..top
            },
            slots,
            cpus: carrier::cpu_mask(&record.machine.cpus),
            forwarded: record.jail.forwarded,
            clock: Clock::new(vdso),
            watcher: Watcher::new(id),
        });
        // The host maps downwards from near its stack, and the vDSO's data lies just under its code.
        let lowest = [base, slots, kernel_memory, vdso.wrapping_sub(SLOT)].into_iter().min().unwrap_or(0);
        holm_base::isle::install(isle, Addr(lowest - SLOT).align_down(SLOT));

        let (first, carrier) = space::create();
        carrier.adopt(id);
        carrier.space().set_process_id(id);
        carrier.occupy(&FIRST_CPU);
        carrier.settle();
        Space::adopt_first(first, &FIRST_CPU);
        space::die_with_parent();
        trap::install();
        confine(&record.jail.filter);

        let fiber = holm_kernel::boot(record);
        isle.watcher.prepare(first);
        fiber.start_here()
    }
}

/// Fails before the heap can be used.
fn give_up(reason: &'static str) -> ! {
    supervisor::tell(&Request::Ended { outcome: Outcome::Failed(reason.into()), hints: alloc::vec::Vec::new() });
    loop {
        // SAFETY: the process ends.
        unsafe { syscall(__NR_exit_group, [1]) };
    }
}

struct Segments {
    base: usize,
    headers: &'static [ProgramHeader64<Endian>],
}

impl Segments {
    /// The memory of the last segment of this kind with these flags, and the end of what the file fills.
    fn last(&self, kind: u32, flags: u32) -> (Range<usize>, usize) {
        let wanted =
            |header: &&ProgramHeader64<_>| header.p_type(Endian) == kind && header.p_flags(Endian) & flags == flags;
        self.headers.iter().rfind(wanted).map_or((0..0, 0), |header| {
            let start = self.base + header.p_vaddr(Endian) as usize;
            (start..start + header.p_memsz(Endian) as usize, start + header.p_filesz(Endian) as usize)
        })
    }
}

/// # Safety
/// `stack` is the host's initial stack.
unsafe fn auxiliary(stack: *const usize, key: u32) -> usize {
    // SAFETY: the count, the arguments and the environment each end in a null, and then come pairs up to a null key.
    unsafe {
        let mut word = stack.add(*stack + 2);
        while *word != 0 {
            word = word.add(1);
        }
        let pairs = (0..).map(|index| *word.add(1).cast::<[usize; 2]>().add(index));
        pairs.take_while(|pair| pair[0] != 0).find(|pair| pair[0] == key as usize).map_or(0, |pair| pair[1])
    }
}

fn reserve(len: usize, kind: u32) -> Result<usize> {
    let (protection, flags) = (PROT_READ | PROT_WRITE, kind | MAP_ANONYMOUS | MAP_NORESERVE);
    // SAFETY: the host chooses unused addresses.
    Errno::check(unsafe { syscall(__NR_mmap, [0, len, protection as usize, flags as usize, !0, 0]) })
}

/// Moves the image's statics into a shared mapping, and gives the rest of it to the heap and the stacks. Returns its
/// address.
///
/// # Safety
/// No static has been written yet.
unsafe fn share_kernel_memory(segments: &Segments) -> Option<usize> {
    let mut limit = [0usize; 2];
    // SAFETY: the call writes one `rlimit`.
    unsafe { syscall(__NR_getrlimit, [RLIMIT_AS as usize, limit.as_mut_ptr() as usize]) };
    // A host that limits address space, or never overcommits, gives less.
    let sizes = core::iter::successors(Some(KERNEL_MEMORY), |size| Some(size / 4));
    let mut sizes = sizes.take_while(|&size| size >= LEAST_KERNEL_MEMORY).filter(|&size| size <= limit[0] / 4);
    let (start, size) = sizes.find_map(|size| Some((reserve(size, MAP_SHARED).ok()?, size)))?;

    let (data, filled) = segments.last(elf::PT_LOAD, elf::PF_W);
    let statics = data.start.max(segments.last(elf::PT_GNU_RELRO, 0).0.end) / PAGE * PAGE;
    let len = (data.end - statics).next_multiple_of(PAGE);
    let moving = (MREMAP_MAYMOVE | MREMAP_FIXED) as usize;
    // SAFETY: the copy replaces the statics with their own contents, and the rest of the mapping is unused.
    unsafe {
        core::ptr::copy_nonoverlapping(statics as *const u8, start as *mut u8, filled - statics);
        Errno::check(syscall(__NR_mremap, [start, len, len, moving, statics])).ok()?;
        Heap::claim((start + len) as *mut u8, size / 2 - len);
        holm_base::fiber::claim_stacks(start + size / 2..start + size);
    }
    Some(start)
}

/// A slot for each core and for the watcher. A forked space has no use for their contents.
fn reserve_slots(cores: usize) -> Result<usize> {
    let len = (cores + holm_kernel::SPARE_CORES + 2) * SLOT;
    let start = reserve(len, MAP_PRIVATE)?;
    // SAFETY: the advice applies to the new mapping alone.
    Errno::check(unsafe { syscall(__NR_madvise, [start, len, MADV_WIPEONFORK as usize]) })?;
    Ok(start.next_multiple_of(SLOT))
}

fn read_record() -> Option<Boot> {
    let record = fd::BOOT as usize;
    // SAFETY: the read fills `bytes`.
    unsafe {
        let mut bytes = alloc::vec![0; Errno::check(syscall(__NR_lseek, [record, 0, SEEK_END as usize])).ok()?];
        let len = Errno::check(syscall(__NR_pread64, [record, bytes.as_mut_ptr() as usize, bytes.len(), 0])).ok()?;
        syscall(__NR_close, [record]);
        holm_abi::decode(&bytes[..len])
    }
}

fn confine(filter: &[u64]) {
    let program = [filter.len(), filter.as_ptr() as usize];
    let args = [SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_SPEC_ALLOW, program.as_ptr() as usize];
    // SAFETY: the call reads a `sock_fprog` and the filter that it points to.
    if let Err(error) = Errno::check(unsafe { syscall(__NR_seccomp, args) }) {
        fail(format_args!("the host refused the seccomp filter ({error:?}), so the enclave cannot be confined"));
    }
}
