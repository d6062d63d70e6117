//! Makes host calls for an enclave. Nothing in a request is trusted, descriptors included: each file is judged by where
//! the host says that it is.

mod attributes;
mod entries;
mod facts;
mod open;
mod place;

pub use facts::fact;

use crate::survey::{self, Survey};
use crate::{children, sys};
use holm_abi::calls::HostCall;
use holm_abi::control::{Reply, Value};
use holm_policy::plan::Plan;
use rustix::io::{Errno, Result};
use rustix::process::Pid;
use std::os::fd::OwnedFd;

/// The most that Linux returns from any forwarded call.
const MAX_OUTPUT: usize = 64 * 1024;

pub struct Server<'a> {
    plan: &'a Plan,
    cpus: &'a [u32],
    keeper: Pid,
}

/// An argument, with its descriptor in place.
enum Given {
    Word(u64),
    Fd(OwnedFd),
    Bytes(Vec<u8>),
    Room(usize),
    Null,
}

enum Answer {
    Done,
    Opened(OwnedFd),
    /// What the call returns, and what it wrote.
    Output(usize, Vec<u8>),
}

impl<'a> Server<'a> {
    pub fn new(survey: &'a Survey, keeper: Pid) -> Self {
        Self { plan: &survey.plan, cpus: &survey.boot.machine.cpus, keeper }
    }

    pub fn call(&self, call: u8, values: Vec<Value>, attached: Vec<OwnedFd>) -> (Reply, Option<OwnedFd>) {
        let (result, output, opened) = match self.decode_and_make(call, values, attached) {
            Ok(Answer::Done) => (0, Vec::new(), None),
            Ok(Answer::Opened(fd)) => (0, Vec::new(), Some(fd)),
            Ok(Answer::Output(result, output)) => (result as i64, output, None),
            Err(error) => (-i64::from(error.raw_os_error()), Vec::new(), None),
        };
        (Reply::Call { result, output }, opened)
    }

    fn decode_and_make(&self, call: u8, values: Vec<Value>, attached: Vec<OwnedFd>) -> Result<Answer> {
        let call = *HostCall::ALL.get(usize::from(call)).ok_or(Errno::NOSYS)?;
        if call.args().ok_or(Errno::NOSYS)?.len() != values.len() {
            return Err(Errno::INVAL);
        }
        let mut attached = attached.into_iter();
        let given = values.into_iter().map(|value| match value {
            Value::Word(word) => Ok(Given::Word(word)),
            Value::Fd => attached.next().map(Given::Fd).ok_or(Errno::BADF),
            Value::Bytes(bytes) => Ok(Given::Bytes(bytes)),
            Value::Room(room) => Ok(Given::Room(MAX_OUTPUT.min(room as usize))),
            Value::Null => Ok(Given::Null),
        });
        self.make(call, &given.collect::<Result<Vec<_>>>()?)
    }

    fn make(&self, call: HostCall, args: &[Given]) -> Result<Answer> {
        use {Given::*, HostCall::*};
        let done = |result: Result<()>| result.map(|()| Answer::Done);
        match (call, args) {
            (Kick, &[Word(space), Word(thread), Word(signal)]) => done(self.kick(space as i32, thread as i32, signal)),
            (Bind, [Word(thread), _, Bytes(mask)]) => done(self.bind(*thread as i32, mask)),

            (Open, [Fd(at), Bytes(path), Word(flags), Word(mode)]) => {
                self.open(at, path, *flags as u32, *mode as u32).map(Answer::Opened)
            }
            (Stat, [Fd(at), path, Word(flags), Word(mask), _]) => {
                self.stat(at, path.bytes(), *flags as u32, *mask as u32)
            }
            (Access, [Fd(at), path, Word(mode), Word(flags)]) => {
                done(self.access(at, path.bytes(), *mode as u32, *flags as u32))
            }
            (ReadLink, [Fd(file), Null, room, _]) => self.locate(file, room.room()),
            (ReadLink, [Fd(at), Bytes(path), room, _]) => self.read_link(at, path, room.room()),

            (MakeFolder, [Fd(at), Bytes(path), Word(mode)]) => done(self.make_folder(at, path, *mode as u32)),
            (MakeNode, [Fd(at), Bytes(path), Word(mode), _]) => done(self.make_node(at, path, *mode as u32)),
            (Remove, [Fd(at), Bytes(path), Word(flags)]) => done(self.remove(at, path, *flags as u32)),
            (Rename, [Fd(from), Bytes(old), Fd(to), Bytes(new), Word(flags)]) => {
                done(self.rename((from, old), (to, new), *flags as u32))
            }
            (Link, [Fd(from), Bytes(old), Fd(to), Bytes(new), Word(flags)]) => {
                done(self.link((from, old), (to, new), *flags as u32))
            }
            (Symlink, [Bytes(target), Fd(at), Bytes(path)]) => done(self.symlink(target, at, path)),

            (SetMode, [Fd(file), Word(mode)]) => done(self.set_mode(file, *mode as u32)),
            (SetOwner, [Fd(file), Word(owner), Word(group)]) => {
                done(self.set_owner(file, *owner as u32, *group as u32))
            }
            (SetTimes, [Fd(at), path, times, Word(flags)]) => {
                done(self.set_times(at, path.bytes(), times.bytes(), *flags as u32))
            }
            (GetAttribute, [Fd(file), Bytes(name), room, _]) => self.get_attribute(file, name, room.room()),
            (GetAttribute, [Fd(file), Null, room, _]) => self.list_attributes(file, room.room()),
            (SetAttribute, [Fd(file), Bytes(name), Null, ..]) => done(self.remove_attribute(file, name)),
            (SetAttribute, [Fd(file), Bytes(name), value, _, Word(flags)]) => {
                done(self.set_attribute(file, name, value.bytes(), *flags as u32))
            }
            (SyncFileSystem, [Fd(file)]) => done(self.sync_file_system(file)),
            _ => Err(Errno::INVAL),
        }
    }

    /// The thread, if it is one of the enclave's.
    fn carrier(&self, thread: i32) -> Result<Pid> {
        let thread = Pid::from_raw(thread.max(0)).ok_or(Errno::SRCH)?;
        if children::parent_of(thread) == Some(self.keeper) { Ok(thread) } else { Err(Errno::SRCH) }
    }

    fn kick(&self, space: i32, thread: i32, signal: u64) -> Result<()> {
        if signal != u64::from(holm_abi::KICK_SIGNAL) {
            return Err(Errno::PERM);
        }
        let thread = self.carrier(thread)?.as_raw_pid();
        // SAFETY: the call touches no memory.
        sys::check(unsafe { libc::syscall(libc::SYS_tgkill, space, thread, signal) }).map(drop)
    }

    fn bind(&self, thread: i32, mask: &[u8]) -> Result<()> {
        let is_wanted = |&cpu: &u32| mask.get(cpu as usize / 8).is_some_and(|byte| byte >> (cpu % 8) & 1 == 1);
        let cpus = survey::cpu_set(self.cpus.iter().copied().filter(is_wanted));
        rustix::thread::sched_setaffinity(Some(self.carrier(thread)?), &cpus)
    }
}

impl Given {
    /// A buffer that may be left out.
    fn bytes(&self) -> &[u8] {
        if let Self::Bytes(bytes) = self { bytes } else { &[] }
    }

    fn room(&self) -> usize {
        if let Self::Room(room) = self { *room } else { 0 }
    }
}
