//! Checking and mapping an ELF file.

use super::exec::Refusal;
use crate::{
    arch,
    fs::File,
    memory::{MapRequest, Placement},
    task::Task,
};
use alloc::{format, sync::Arc, vec, vec::Vec};
use core::ops::Range;
use holm_base::{Result, arch::PAGE, io::Sink, user::Addr};
use linux_raw_sys::general::{MAP_PRIVATE, PATH_MAX, PROT_EXEC, PROT_READ, PROT_WRITE};
use object::{
    LittleEndian as LE,
    elf::{self, FileHeader64, ProgramHeader64},
    pod,
};

type Header = ProgramHeader64<LE>;

/// Linux's limit on the table of segments.
const LARGEST_TABLE: usize = 64 << 10;

pub struct Elf {
    pub file: Arc<File>,
    pub interpreter: Option<Vec<u8>>,
    pub wants_executable_stack: bool,
    relocatable: bool,
    entry: usize,
    table: Range<usize>,
    segments: Vec<Segment>,
    /// The pages that the segments cover, and the alignment that they ask for.
    span: Range<usize>,
    alignment: usize,
}

struct Segment {
    memory: Range<usize>,
    file: Range<usize>,
    protection: u32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Program,
    Interpreter,
}

#[derive(Clone, Copy)]
pub struct Loaded {
    pub bias: usize,
    pub entry: Addr,
    pub table: Addr,
    pub table_entries: usize,
}

fn machine_name(machine: u16) -> alloc::string::String {
    match machine {
        elf::EM_386 => "32-bit x86".into(),
        elf::EM_ARM => "32-bit ARM".into(),
        elf::EM_AARCH64 => "AArch64".into(),
        elf::EM_RISCV => "RISC-V".into(),
        elf::EM_PPC64 => "POWER".into(),
        other => format!("ELF machine {other}"),
    }
}

fn check_header(head: &[u8]) -> Result<&FileHeader64<LE>, Refusal> {
    if !head.starts_with(&elf::ELFMAG) {
        let is_text = !head.iter().take_while(|&&byte| byte != b'\n').any(|&byte| byte == 0);
        return Err(Refusal { is_text, ..Refusal::malformed("it is neither an ELF file nor a script") });
    }
    let (header, _) =
        pod::from_bytes::<FileHeader64<LE>>(head).map_err(|()| Refusal::malformed("its ELF header is cut short"))?;
    let machine = header.e_machine.get(LE);
    let problem = if header.e_ident.data != elf::ELFDATA2LSB {
        "it is an ELF file for a big-endian machine, and Holm runs x86-64".into()
    } else if machine != arch::ELF_MACHINE {
        format!("it is an ELF file for {}, and Holm runs x86-64", machine_name(machine))
    } else if header.e_ident.class != elf::ELFCLASS64 {
        "it is a 32-bit ELF file, and Holm runs 64-bit ones".into()
    } else if ![elf::ET_EXEC, elf::ET_DYN].contains(&header.e_type.get(LE)) {
        "it is an ELF object or core file, not a program".into()
    } else if usize::from(header.e_phentsize.get(LE)) != size_of::<Header>() {
        "its ELF header is damaged".into()
    } else {
        return Ok(header);
    };
    Err(Refusal::malformed(problem))
}

fn range(start: u64, len: u64) -> Result<Range<usize>, Refusal> {
    let end = start.checked_add(len).filter(|&end| end as usize <= Addr::top().0);
    Ok(start as usize..end.ok_or_else(|| Refusal::malformed("an ELF segment is out of range"))? as usize)
}

impl Segment {
    fn parse(header: &Header) -> Result<Self, Refusal> {
        let memory = range(header.p_vaddr.get(LE), header.p_memsz.get(LE))?;
        let file = range(header.p_offset.get(LE), header.p_filesz.get(LE))?;
        if file.len() > memory.len() || !file.is_empty() && file.start % PAGE != memory.start % PAGE {
            return Err(Refusal::malformed("an ELF segment is damaged"));
        }
        let rights = [(elf::PF_R, PROT_READ), (elf::PF_W, PROT_WRITE), (elf::PF_X, PROT_EXEC)];
        let protection = rights.iter().filter(|right| header.p_flags.get(LE) & right.0 != 0).map(|right| right.1).sum();
        Ok(Self { memory, file, protection })
    }

    fn load(&self, task: &Task, file: &Arc<File>, bias: usize) -> Result<()> {
        let start = Addr(self.memory.start) + bias;
        let (filled, end) = (start + self.file.len(), start + self.memory.len());
        let mut mapped = start.align_down(PAGE);
        let mut map_up_to = |end: Addr, protection, file| {
            let (from, len) = (mapped, end.align_up(PAGE) - mapped);
            mapped = from + len;
            let request = MapRequest { place: Placement::Fixed(from), len, protection, flags: MAP_PRIVATE, file };
            if len == 0 { Ok(()) } else { task.memory.map(task, request).map(drop) }
        };
        if !self.file.is_empty() {
            map_up_to(filled, self.protection, Some((file.clone(), (self.file.start / PAGE * PAGE) as u64)))?;
            if end > filled && self.protection & PROT_WRITE != 0 {
                filled.ptr().fill_with_zeros(filled.align_up(PAGE) - filled)?;
            }
        }
        map_up_to(end, self.protection, None)
    }
}

impl Elf {
    /// `head` is the start of the file.
    pub fn parse(task: &Task, file: Arc<File>, head: &[u8]) -> Result<Self, Refusal> {
        let header = check_header(head)?;
        let cut_short = || Refusal::malformed("the ELF file is cut short");
        let read = |part: Range<usize>| match head.get(part.clone()) {
            Some(bytes) => Ok(bytes.to_vec()),
            None => {
                let mut bytes = vec![0; part.len()];
                let len = file.read_at(task, part.start as u64, &mut Sink::kernel(&mut bytes))?;
                if len == bytes.len() { Ok(bytes) } else { Err(cut_short()) }
            }
        };
        let table = range(header.e_phoff.get(LE), u64::from(header.e_phnum.get(LE)) * size_of::<Header>() as u64)?;
        if table.len() > LARGEST_TABLE {
            return Err(Refusal::malformed("it has too many ELF segments"));
        }
        let bytes = read(table.clone())?;
        let headers: &[Header] = pod::slice_from_all_bytes(&bytes).map_err(|()| cut_short())?;
        let of_kind = |kind| headers.iter().filter(move |header| header.p_type.get(LE) == kind);

        let segments = of_kind(elf::PT_LOAD).map(Segment::parse).collect::<Result<Vec<_>, _>>()?;
        let size = file.size()?;
        if segments.iter().any(|segment| !segment.file.is_empty() && segment.file.end as u64 > size) {
            return Err(cut_short());
        }
        let lowest = segments.iter().map(|segment| segment.memory.start).min().unwrap_or(0);
        let highest = segments.iter().map(|segment| segment.memory.end).max().filter(|&highest| highest > lowest);
        let highest = highest.ok_or_else(|| Refusal::malformed("the ELF file has nothing to load"))?;
        let alignments = of_kind(elf::PT_LOAD).map(|header| header.p_align.get(LE) as usize);

        let interpreter = of_kind(elf::PT_INTERP).next().map(|header| {
            let path = range(header.p_offset.get(LE), header.p_filesz.get(LE).min(PATH_MAX.into())).and_then(read)?;
            let path = core::ffi::CStr::from_bytes_until_nul(&path);
            Ok::<_, Refusal>(
                path.map_err(|_| Refusal::malformed("its interpreter's name is damaged"))?.to_bytes().to_vec(),
            )
        });
        Ok(Self {
            interpreter: interpreter.transpose()?,
            wants_executable_stack: of_kind(elf::PT_GNU_STACK).any(|header| header.p_flags.get(LE) & elf::PF_X != 0),
            relocatable: header.e_type.get(LE) == elf::ET_DYN,
            entry: header.e_entry.get(LE) as usize,
            span: lowest / PAGE * PAGE..highest.next_multiple_of(PAGE),
            alignment: alignments.filter(|&size| size.is_power_of_two() && size <= 1 << 30).fold(PAGE, usize::max),
            table,
            segments,
            file,
        })
    }

    pub fn load(&self, task: &Task, role: Role) -> Result<Loaded> {
        let start = match role {
            _ if !self.relocatable => Addr(self.span.start),
            Role::Program => task.memory.program_base().align_down(self.alignment),
            Role::Interpreter => task.memory.find_room(self.span.len(), self.alignment)?,
        };
        let bias = start.0.wrapping_sub(self.span.start);
        self.segments.iter().try_for_each(|segment| segment.load(task, &self.file, bias))?;
        if role == Role::Program {
            task.memory.start_heap(start + self.span.len());
        }
        let holder = self.segments.iter().find(|segment| segment.file.contains(&self.table.start));
        let table = holder.map_or(0, |segment| segment.memory.start + (self.table.start - segment.file.start));
        let table_entries = self.table.len() / size_of::<Header>();
        Ok(Loaded { bias, entry: Addr(self.entry) + bias, table: Addr(table) + bias, table_entries })
    }
}
