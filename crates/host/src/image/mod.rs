//! Gets the embedded kernel image into a new process without copying it.
//!
//! Only a whole file can be executed, and writing the image into one would take a fifth of the start. So what is
//! executed is a loader of one page, which maps the image straight from `holm`'s own file and then closes that.

use crate::error::{Doing, Error, Result};
use object::elf::{self, FileHeader64, ProgramHeader64};
use object::read::elf::{FileHeader, ProgramHeader};
use object::{NativeEndian as Endian, U16, U32, U64, pod};
use rustix::fs::MemfdFlags;
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;
use std::{fs::File, slice};

const PAGE: u64 = 4096;

/// How the loader exits if the host refuses a mapping.
pub const NO_ADDRESS_SPACE: i32 = 12;

#[cfg(target_arch = "x86_64")]
std::arch::global_asm!(
    include_str!("x86_64.S"),
    mmap = const libc::SYS_mmap,
    close = const libc::SYS_close,
    exit = const libc::SYS_exit_group,
    failed = const NO_ADDRESS_SPACE,
);

/// A static, position-independent ELF file that relocates itself. It starts on a page, so that it can be mapped.
#[repr(C, align(4096))]
pub struct Image<Bytes: ?Sized = [u8]>(pub Bytes);

pub struct Loader {
    /// The file to execute.
    pub program: File,
    /// The file that holds the image. It has to stay open across `execve`, under the same number.
    pub source: File,
}

impl Loader {
    pub fn new(image: &Image) -> Result<Self> {
        let (source, start) = match in_own_file(&image.0) {
            Some(found) => found,
            None => (memory_file(&image.0)?, 0),
        };
        let bytes = loader(&image.0, &source, start).ok_or(Error::Jail("the kernel image is damaged".into()))?;
        Ok(Self { program: memory_file(&bytes)?, source })
    }
}

/// An executable file in memory.
pub fn memory_file(bytes: &[u8]) -> Result<File> {
    let create = |flags| rustix::fs::memfd_create("holm-enclave", flags | MemfdFlags::CLOEXEC);
    let file = create(MemfdFlags::EXEC).or_else(|_| create(MemfdFlags::empty()));
    let file = File::from(file.doing("make an executable file in memory")?);
    file.write_all_at(bytes, 0).doing("write the enclave's start-up files, which count against `ulimit -f`")?;
    Ok(file)
}

/// This program's own segments, and how far from their stated addresses they are loaded.
fn own_segments() -> (impl DoubleEndedIterator<Item = &'static ProgramHeader64<Endian>>, u64) {
    unsafe extern "C" {
        static __ehdr_start: FileHeader64<Endian>;
    }
    let own = &raw const __ehdr_start;
    // SAFETY: the linker puts the program headers in the first segment, at their offset in the file.
    let segments = unsafe {
        let first = own.byte_add((*own).e_phoff(Endian) as usize).cast::<ProgramHeader64<Endian>>();
        slice::from_raw_parts(first, (*own).e_phnum(Endian).into())
    };
    let loaded = segments.iter().filter(|segment| segment.p_type(Endian) == elf::PT_LOAD);
    let shift = own as u64 - loaded.clone().next().map_or(0, |first| first.p_vaddr(Endian));
    (loaded, shift)
}

/// Gives back the pages of `holm`'s own code and constants. Most served only to start, and the rest return when used.
pub fn shed_own_pages() {
    let (segments, shift) = own_segments();
    for segment in segments.filter(|segment| segment.p_flags(Endian) & elf::PF_W == 0) {
        let start = segment.p_vaddr(Endian) + shift;
        let pages = start.next_multiple_of(PAGE)..(start + segment.p_filesz(Endian)) / PAGE * PAGE;
        // SAFETY: these pages are never written, so reading them again from the file gives the same bytes.
        unsafe { libc::madvise(pages.start as _, pages.end.saturating_sub(pages.start) as usize, libc::MADV_DONTNEED) };
    }
}

/// This program's file and the image's offset in it, unless the file is unreadable or another program's.
fn in_own_file(image: &[u8]) -> Option<(File, u64)> {
    let (mut loaded, shift) = own_segments();
    let address = image.as_ptr() as u64 - shift;
    let holder = loaded.rfind(|segment| segment.p_vaddr(Endian) <= address)?;
    let start = address - holder.p_vaddr(Endian) + holder.p_offset(Endian);

    let file = File::open("/proc/self/exe").ok()?;
    let mut head = [0; 512];
    file.read_exact_at(&mut head, start).ok()?;
    image.starts_with(&head).then_some((file, start))
}

fn code() -> &'static [u8] {
    unsafe extern "C" {
        static holm_loader_start: u8;
        static holm_loader_end: u8;
    }
    let (start, end) = (&raw const holm_loader_start, &raw const holm_loader_end);
    // SAFETY: the two labels enclose the loader's code, in a read-only section.
    unsafe { slice::from_raw_parts(start, end as usize - start as usize) }
}

/// The arguments of an `mmap`, and how many bytes to clear after its end.
type Mapping = [u64; 7];

fn mapping(segment: &ProgramHeader64<Endian>, source: &File, start: u64) -> Mapping {
    let rights = [(elf::PF_R, libc::PROT_READ), (elf::PF_W, libc::PROT_WRITE), (elf::PF_X, libc::PROT_EXEC)];
    let rights: i32 =
        rights.iter().filter(|(flag, _)| segment.p_flags(Endian) & flag != 0).map(|(_, right)| right).sum();
    let slack = segment.p_vaddr(Endian) % PAGE;
    let length = slack + segment.p_filesz(Endian);
    let zeros = (segment.p_memsz(Endian) - segment.p_filesz(Endian)).min(length.next_multiple_of(PAGE) - length);
    let (flags, offset) = (libc::MAP_PRIVATE | libc::MAP_FIXED, start + segment.p_offset(Endian) - slack);
    [segment.p_vaddr(Endian) - slack, length, rights as u64, flags as u64, source.as_raw_fd() as u64, offset, zeros]
}

/// An ELF file of the loader's code, the number of mappings, the mappings, and the image's entry point.
fn loader(image: &[u8], source: &File, start: u64) -> Option<Vec<u8>> {
    let header = FileHeader64::<Endian>::parse(image).ok()?;
    let segments = header.program_headers(Endian, image).ok()?;
    let loaded = || segments.iter().filter(|segment| segment.p_type(Endian) == elf::PT_LOAD);
    let span = loaded().map(|segment| segment.p_vaddr(Endian) + segment.p_memsz(Endian)).max()?;
    let (rights, flags) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
    let mut mappings = vec![[0, span, rights as u64, flags as u64, !0, 0, 0]];
    mappings.extend(loaded().map(|segment| mapping(segment, source, start)).filter(|&[_, length, ..]| length > 0));
    let words = [&[mappings.len() as u64], mappings.as_flattened(), &[header.e_entry(Endian)]].concat();

    let headers = (size_of_val(header) + 2 * size_of::<ProgramHeader64<Endian>>()) as u64;
    let segment = |kind, flags, size| ProgramHeader64 {
        p_type: U32::new(Endian, kind),
        p_flags: U32::new(Endian, flags),
        p_offset: U64::default(),
        p_vaddr: U64::default(),
        p_paddr: U64::default(),
        p_filesz: U64::new(Endian, size),
        p_memsz: U64::new(Endian, size),
        p_align: U64::new(Endian, PAGE),
    };
    let size = headers + (code().len() + size_of_val(&*words)) as u64;
    let table =
        [segment(elf::PT_LOAD, elf::PF_R | elf::PF_X, size), segment(elf::PT_GNU_STACK, elf::PF_R | elf::PF_W, 0)];
    let own_header = FileHeader64 {
        e_entry: U64::new(Endian, headers),
        e_phoff: U64::new(Endian, size_of_val(header) as u64),
        e_phnum: U16::new(Endian, table.len() as u16),
        e_shoff: U64::default(),
        e_shnum: U16::default(),
        e_shstrndx: U16::default(),
        ..*header
    };
    Some([pod::bytes_of(&own_header), pod::bytes_of_slice(&table), code(), pod::bytes_of_slice(&words)].concat())
}
