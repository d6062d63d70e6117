//! Starting, replacing, ending and waiting for processes and threads.

use super::{only, require};
use crate::{
    fs::Fd,
    process::{self, CloneRequest, Command, Ending, Pid, Target},
    signal::{SigInfo, Signal},
    task::Task,
};
use alloc::vec::Vec;
use holm_base::{
    Errno, Result,
    arch::PAGE,
    user::{Addr, UserPtr},
};
use linux_raw_sys::general::*;

const LONGEST_ARGUMENT: usize = 32 * PAGE;
const KINDS_OF_CHILD: u32 = __WALL | __WCLONE | __WNOTHREAD;

pub fn clone(
    task: &mut Task,
    flags: u32,
    stack: Addr,
    parent_word: Addr,
    child_word: Addr,
    thread_pointer: Addr,
) -> Result<Pid> {
    let exit_signal = Signal::optional((flags & CSIGNAL) as i32)?;
    let flags = (flags & !CSIGNAL).into();
    process::clone(task, CloneRequest { flags, exit_signal, stack, thread_pointer, parent_word, child_word })
}

pub fn clone3(task: &mut Task, args: UserPtr<u64>, size: usize) -> Result<Pid> {
    require(size >= CLONE_ARGS_SIZE_VER0 as usize && size.is_multiple_of(8))?;
    let words = (size <= PAGE).then(|| args.read_vec(size / 8)).ok_or(Errno::E2BIG)??;
    let Some((&[flags, _pidfd, child, parent, signal, stack, stack_size, pointer], later)) = words.split_first_chunk()
    else {
        return Err(Errno::EINVAL);
    };
    // Choosing ids or a cgroup takes a privilege.
    if let Some(field) = later.iter().position(|&word| word != 0) {
        return Err(if field < 3 { Errno::EPERM } else { Errno::E2BIG });
    }
    require((stack == 0) == (stack_size == 0) && signal <= 64 && flags & 0x7f == 0)?;
    let [stack, thread_pointer, parent_word, child_word] =
        [stack.wrapping_add(stack_size), pointer, parent, child].map(|word| Addr(word as usize));
    let exit_signal = Signal::optional(signal as i32)?;
    process::clone(task, CloneRequest { flags, exit_signal, stack, thread_pointer, parent_word, child_word })
}

pub fn fork(task: &mut Task) -> Result<Pid> {
    clone(task, SIGCHLD, Addr::NULL, Addr::NULL, Addr::NULL, Addr::NULL)
}

pub fn vfork(task: &mut Task) -> Result<Pid> {
    clone(task, CLONE_VM | CLONE_VFORK | SIGCHLD, Addr::NULL, Addr::NULL, Addr::NULL, Addr::NULL)
}

/// Reads a list that ends in a null, and takes its size from `room`.
fn read_strings(list: UserPtr<Addr>, room: &mut usize) -> Result<Vec<Vec<u8>>> {
    let mut strings = Vec::new();
    while let Some(text) =
        list.non_null().map(|list| list.at(strings.len()).read()).transpose()?.filter(|text| !text.is_null())
    {
        let too_long = |error| if error == Errno::ENAMETOOLONG { Errno::E2BIG } else { error };
        let text = text.ptr().read_string(LONGEST_ARGUMENT).map_err(too_long)?;
        *room = room.checked_sub(process::argument_cost(&text)).ok_or(Errno::E2BIG)?;
        strings.push(text);
    }
    Ok(strings)
}

pub fn execveat(
    task: &mut Task,
    folder: Fd,
    path: UserPtr<u8>,
    args: UserPtr<Addr>,
    env: UserPtr<Addr>,
    flags: u32,
) -> Result<()> {
    let (path, mut room) = (path.read_string(PATH_MAX as usize)?, process::argument_room(task));
    let (args, env) = (read_strings(args, &mut room)?, read_strings(env, &mut room)?);
    let flags = only(flags, AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW)?;
    process::execute(task, Command { folder, path, flags, args, env }).map_err(|refusal| refusal.error)
}

pub fn execve(task: &mut Task, path: UserPtr<u8>, args: UserPtr<Addr>, env: UserPtr<Addr>) -> Result<()> {
    execveat(task, Fd::CWD, path, args, env, 0)
}

pub fn exit(task: &mut Task, status: u32) -> Result<()> {
    process::exit_thread(task, status as u8);
    Ok(())
}

pub fn exit_group(task: &mut Task, status: u32) -> Result<()> {
    task.process.end(Ending::Exited(status as u8));
    Ok(())
}

pub fn set_tid_address(task: &mut Task, word: Addr) -> Result<Pid> {
    task.own.exit_word = word;
    Ok(task.thread.id())
}

pub fn wait4(task: &mut Task, id: i32, status: UserPtr<u32>, options: u32, usage: UserPtr<rusage>) -> Result<Pid> {
    let options = only(options, WNOHANG | WUNTRACED | WCONTINUED | KINDS_OF_CHILD)? | WEXITED;
    let target = match id {
        -1 => Target::Any,
        0 => Target::Group(task.process.group()),
        1.. => Target::Process(Pid(id as u32)),
        _ => Target::Group(Pid(id.unsigned_abs())),
    };
    let Some(report) = process::wait(task, target, options)? else { return Ok(Pid(0)) };
    status.write_optional(&report.status())?;
    usage.write_optional(&report.usage.record())?;
    Ok(report.child)
}

pub fn waitid(
    task: &mut Task,
    kind: u32,
    id: i32,
    info: UserPtr<SigInfo>,
    options: u32,
    usage: UserPtr<rusage>,
) -> Result<()> {
    const CHANGES: u32 = WEXITED | WSTOPPED | WCONTINUED;
    require(only(options, CHANGES | WNOHANG | WNOWAIT | KINDS_OF_CHILD)? & CHANGES != 0)?;
    let target = match (kind, id) {
        (P_ALL, _) => Target::Any,
        (P_PID, 1..) => Target::Process(Pid(id as u32)),
        (P_PGID, 0) => Target::Group(task.process.group()),
        (P_PGID, 1..) => Target::Group(Pid(id as u32)),
        _ => return Err(Errno::EINVAL),
    };
    let report = process::wait(task, target, options)?;
    report.as_ref().map_or(Ok(()), |report| usage.write_optional(&report.usage.record()))?;
    info.non_null()
        .map_or(Ok(()), |info| report.map(|report| report.info(Signal::CHLD)).unwrap_or_default().write(info))
}
