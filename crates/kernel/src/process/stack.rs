//! What a program finds on its stack: arguments, environment and the auxiliary vector.

use super::{Image, elf::Loaded};
use crate::{arch, fs::File, task::Task};
use alloc::{sync::Arc, vec, vec::Vec};
use holm_base::{
    Result,
    arch::{PAGE, hardware_capabilities},
    host,
    io::Sink,
    isle::isle,
    user::Addr,
};
use linux_raw_sys::{auxvec::*, general::RLIMIT_STACK};

pub struct Contents {
    pub args: Vec<Vec<u8>>,
    pub env: Vec<Vec<u8>>,
    /// The path that was executed.
    pub name: Vec<u8>,
}

impl Contents {
    /// What counts against [`room`].
    pub fn size(&self) -> usize {
        self.args.iter().chain(&self.env).map(|text| cost(text)).sum::<usize>() + self.name.len()
    }
}

/// What one argument takes of the [`room`].
pub fn cost(text: &[u8]) -> usize {
    text.len() + 1 + size_of::<Addr>()
}

/// Linux's limit on arguments and environment together.
pub fn room(task: &Task) -> usize {
    (task.process.limit(RLIMIT_STACK).soft / 4).clamp(128 << 10, 6 << 20) as usize
}

pub fn build(
    task: &Task,
    top: Addr,
    contents: &Contents,
    program: &Loaded,
    interpreter: Option<&Loaded>,
    file: Arc<File>,
) -> Result<Image> {
    const RANDOM: usize = 16;
    let mut strings = vec![0; RANDOM];
    host::random(&mut Sink::kernel(&mut strings))?;
    let mut add = |text: &[u8]| {
        let offset = strings.len();
        strings.extend_from_slice(text);
        strings.push(0);
        offset
    };
    let platform = add(arch::NAME);
    let args: Vec<_> = contents.args.iter().map(|text| add(text)).collect();
    let env: Vec<_> = contents.env.iter().map(|text| add(text)).collect();
    let name = add(&contents.name);
    let base = top - size_of::<Addr>() - strings.len();
    base.ptr().write_slice(&strings)?;

    let (credentials, capabilities) = (task.process.credentials(), hardware_capabilities());
    let vdso = isle().vdso().map(|vdso| (AT_SYSINFO_EHDR, vdso.start.0));
    let always = [
        (AT_MINSIGSTKSZ, arch::frame::least_stack()),
        (AT_HWCAP, capabilities.0 as usize),
        (AT_PAGESZ, PAGE),
        (AT_CLKTCK, crate::time::TICKS_PER_SECOND as usize),
        (AT_PHDR, program.table.0),
        (AT_PHENT, size_of::<object::elf::ProgramHeader64<object::LittleEndian>>()),
        (AT_PHNUM, program.table_entries),
        (AT_BASE, interpreter.map_or(0, |interpreter| interpreter.bias)),
        (AT_FLAGS, 0),
        (AT_ENTRY, program.entry.0),
        (AT_UID, credentials.uid as usize),
        (AT_EUID, credentials.uid as usize),
        (AT_GID, credentials.gid as usize),
        (AT_EGID, credentials.gid as usize),
        (AT_SECURE, 0),
        (AT_RANDOM, base.0),
        (AT_HWCAP2, capabilities.1 as usize),
        (AT_EXECFN, base.0 + name),
        (AT_PLATFORM, base.0 + platform),
        (AT_NULL, 0),
    ];
    let auxiliary: Vec<_> = vdso.into_iter().chain(always).map(|(key, value)| [key as usize, value]).collect();

    let mut words = vec![args.len()];
    for list in [&args, &env] {
        words.extend(list.iter().map(|offset| base.0 + offset).chain([0]));
    }
    words.extend(auxiliary.as_flattened());
    let stack_start = (base - size_of_val(&words[..])).align_down(16);
    stack_start.ptr().write_slice(&words)?;
    let env_start = base + env.first().copied().unwrap_or(name);
    Ok(Image { file, args: base + args[0]..env_start, env: env_start..base + name, auxiliary, stack_start })
}
