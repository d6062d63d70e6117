//! Replacing a process's program. All that can be refused is checked first, while the old program can still be told.

use super::{
    Ending,
    elf::{self, Elf},
    exit, ids,
    stack::{self, Contents},
};
use crate::{
    fs::{self, Fd, File},
    signal::{AltStack, Signal},
    task::Task,
};
use alloc::{format, string::String, sync::Arc, vec, vec::Vec};
use core::ops::Range;
use holm_base::{Errno, Result, arch::Registers, io::Sink, user::Addr};
use linux_raw_sys::general::RLIMIT_STACK;

/// The flag of `personality` that turns randomised layout off.
pub const NO_RANDOMIZE: u32 = 0x4_0000;
/// How much of a file is read to tell what it is. Linux takes no more of a `#!` line than the first 256 bytes.
const HEAD: usize = 1024;
const SCRIPT_LINE: usize = 256;
const MOST_SCRIPTS: usize = 5;

pub struct Command {
    pub folder: Fd,
    pub path: Vec<u8>,
    pub flags: u32,
    pub args: Vec<Vec<u8>>,
    pub env: Vec<Vec<u8>>,
}

/// What `/proc` tells of a running program.
pub struct Image {
    pub file: Arc<File>,
    pub args: Range<Addr>,
    pub env: Range<Addr>,
    pub auxiliary: Vec<[usize; 2]>,
    pub stack_start: Addr,
}

/// Why a program cannot be executed.
pub struct Refusal {
    pub error: Errno,
    /// For the user, where the error alone does not say it.
    pub cause: String,
    /// The file is text without a `#!` line.
    pub is_text: bool,
}

impl Refusal {
    pub(super) fn malformed(cause: impl Into<String>) -> Self {
        Self { cause: cause.into(), ..Errno::ENOEXEC.into() }
    }

    /// Blames the interpreter at `path`.
    fn of_interpreter(self, path: &[u8]) -> Self {
        let problem = match self.error {
            _ if !self.cause.is_empty() => format!("is unusable: {}", self.cause),
            Errno::ENOENT if path.ends_with(b"\r") => "is missing: the script has Windows line endings".into(),
            Errno::ENOENT => "is missing or hidden".into(),
            error => format!("cannot be executed ({error:?})"),
        };
        Self { error: self.error, cause: format!("its interpreter {} {problem}", path.escape_ascii()), is_text: false }
    }
}

impl From<Errno> for Refusal {
    fn from(error: Errno) -> Self {
        Self { error, cause: String::new(), is_text: false }
    }
}

fn open(task: &Task, folder: Fd, path: &[u8], flags: u32) -> Result<(Arc<File>, Vec<u8>)> {
    let file = fs::open_executable(task, folder, path, flags)?;
    let mut head = vec![0; HEAD];
    let len = file.read_at(task, 0, &mut Sink::kernel(&mut head))?;
    head.truncate(len);
    Ok((file, head))
}

/// The interpreter on a `#!` line, and its one argument if it has any.
fn parse_script_line(head: &[u8]) -> Option<(&[u8], &[u8])> {
    let is_blank = |byte: &u8| matches!(byte, b' ' | b'\t');
    let trim = |text: &'_ [u8]| {
        let start = text.iter().position(|byte| !is_blank(byte)).unwrap_or(text.len());
        start..text.iter().rposition(|byte| !is_blank(byte)).map_or(start, |last| last + 1)
    };
    let window = &head[2..head.len().min(SCRIPT_LINE - 1)];
    let end = window.iter().position(|byte| matches!(byte, b'\n' | 0));
    let line = &window[..end.unwrap_or(window.len())];
    let line = &line[trim(line).start..];
    let (name, rest) = line.split_at(line.iter().position(is_blank).unwrap_or(line.len()));
    let is_cut_short = end.is_none() && rest.is_empty() && head.len() >= SCRIPT_LINE;
    (!name.is_empty() && !is_cut_short).then(|| (name, &rest[trim(rest)]))
}

/// Follows `#!` lines to an ELF file, putting each interpreter before the arguments.
fn resolve(task: &Task, command: &mut Command, shown: &[u8]) -> Result<Elf, Refusal> {
    let (mut file, mut head) = open(task, command.folder, &command.path, command.flags)?;
    let mut name = shown.to_vec();
    for depth in 0..=MOST_SCRIPTS {
        if !head.starts_with(b"#!") {
            return Elf::parse(task, file, &head)
                .map_err(|why| if depth == 0 { why } else { why.of_interpreter(&name) });
        }
        let (interpreter, argument) =
            parse_script_line(&head).ok_or_else(|| Refusal::malformed("its #! line is empty or too long"))?;
        let before = [interpreter, argument, &name].map(<[u8]>::to_vec).into_iter().filter(|word| !word.is_empty());
        command.args.splice(..1, before);
        name = interpreter.to_vec();
        (file, head) = open(task, Fd::CWD, &name, 0).map_err(|error| Refusal::from(error).of_interpreter(&name))?;
    }
    Err(Errno::ELOOP.into())
}

pub fn execute(task: &mut Task, mut command: Command) -> Result<(), Refusal> {
    if command.args.is_empty() {
        command.args.push(Vec::new());
    }
    let shown = match (command.folder, &command.path[..]) {
        (Fd::CWD, _) | (_, [b'/', ..]) => command.path.clone(),
        (Fd(folder), []) => format!("/dev/fd/{folder}").into(),
        (Fd(folder), path) => [format!("/dev/fd/{folder}/").as_bytes(), path].concat(),
    };
    let program = resolve(task, &mut command, &shown)?;
    let load_interpreter = |path: &[u8]| {
        let (file, head) = open(task, Fd::CWD, path, 0)?;
        Elf::parse(task, file, &head).map_err(|why| Refusal { error: Errno::ELIBBAD, ..why })
    };
    let interpreter =
        program.interpreter.as_deref().map(|path| load_interpreter(path).map_err(|why| why.of_interpreter(path)));
    let interpreter = interpreter.transpose()?;
    let contents = Contents { args: command.args, env: command.env, name: shown };
    if contents.size() > stack::room(task) {
        return Err(Errno::E2BIG.into());
    }

    let replaced = become_only_thread(task).and_then(|()| replace(task, &program, interpreter.as_ref(), &contents));
    replaced.map_err(|error| {
        if !task.thread.is_doomed() {
            task.process.end(Ending::Killed(Signal::SEGV));
        }
        Refusal { cause: format!("it does not fit in memory ({error:?})"), ..error.into() }
    })
}

fn become_only_thread(task: &Task) -> Result<()> {
    let (process, thread) = (&task.process, &task.thread);
    if process.end_all_but(thread) && process.thread_count() > 1 {
        process.changed.subscribe(thread.clone());
        task.wait_deaf(|| process.thread_count() == 1);
        process.changed.unsubscribe(&(thread.clone() as _));
    }
    if thread.is_doomed() { Err(Errno::EINTR) } else { Ok(()) }
}

fn take_process_id(task: &Task) {
    let (old, new) = (task.thread.id(), task.process.id);
    if old != new {
        let mut state = task.process.state.lock();
        task.thread.set_id(new);
        state.threads = [(new, task.thread.clone())].into();
        drop(state);
        ids::hold(new);
        ids::assign(new, Some(task.thread.clone()));
        ids::assign(old, None);
        ids::release(old);
    }
}

fn replace(task: &mut Task, program: &Elf, interpreter: Option<&Elf>, contents: &Contents) -> Result<()> {
    exit::leave_program(task);
    take_process_id(task);
    let settings = {
        let mut settings = task.process.settings.lock();
        (settings.has_executed, settings.not_dumpable) = (true, false);
        settings.exit_signal = Some(Signal::CHLD);
        *settings
    };
    task.process.timers.clear(false);
    task.process.signals.forget_handlers();
    task.own.alt_stack = AltStack::default();
    task.thread.set_name(contents.name.rsplit(|&byte| byte == b'/').next().unwrap_or_default());
    task.unshare_files();
    task.files.close_on_exec(task);

    task.memory = task.memory.replace()?;
    task.process.state.lock().memory = Arc::downgrade(&task.memory);
    task.own.vfork.take().inspect(|vfork| vfork.finish());
    crate::memory::apply_policy(task);

    let stack_limit = task.process.limit(RLIMIT_STACK).soft;
    let top =
        task.memory.begin(stack_limit, program.wants_executable_stack, settings.personality & NO_RANDOMIZE == 0)?;
    let main = program.load(task, elf::Role::Program)?;
    let interpreter = interpreter.map(|interpreter| interpreter.load(task, elf::Role::Interpreter)).transpose()?;
    let image = stack::build(task, top, contents, &main, interpreter.as_ref(), program.file.clone())?;

    *task.context.registers_mut() = Registers::starting(interpreter.unwrap_or(main).entry, image.stack_start);
    task.context.vectors().reset();
    task.context.set_thread_pointer(Addr::NULL)?;
    let _old = task.process.state.lock().image.replace(Arc::new(image));
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::parse_script_line;

    #[test]
    fn a_script_line_is_one_name_and_one_argument() {
        assert_eq!(parse_script_line(b"#! /bin/sh \t-e -u \necho"), Some((&b"/bin/sh"[..], &b"-e -u"[..])));
        assert_eq!(parse_script_line(b"#!/bin/sh"), Some((&b"/bin/sh"[..], &b""[..])));
        assert_eq!(parse_script_line(b"#!  \n/bin/sh"), None);
        assert_eq!(parse_script_line(&[&b"#!"[..], &[b'x'; 300]].concat()), None);
    }
}
