//! Host terminals. Their modes and size are the host's; their process groups are the kernel's.

use super::{HostFile, HostNode};
use crate::{
    fs::{Access, File, Object, Queues, node::Node},
    process::{self, Pid},
    signal::{self, SigInfo, Signal},
    task::Task,
};
use alloc::sync::Arc;
use core::{mem::offset_of, time::Duration};
use holm_base::{
    Errno, Result,
    host::file::{TerminalArgument, TerminalData},
    io::{Sink, Source},
    sync::{Lock, Once},
    user::Addr,
};
use linux_raw_sys::{general::*, ioctl::*};

/// The inherited descriptor that `/dev/tty` stands for, and whether it is open both ways.
static CONTROLLING: Lock<Option<(Arc<HostNode>, bool)>> = Lock::new(None);

pub fn set_controlling(node: &Arc<HostNode>, status: u32) {
    let mut controlling = CONTROLLING.lock();
    if controlling.as_ref().is_none_or(|(_, both_ways)| !both_ways) {
        *controlling = Some((node.clone(), status & O_ACCMODE == O_RDWR));
    }
}

pub fn controlling_terminal() -> Option<Arc<HostNode>> {
    CONTROLLING.lock().as_ref().map(|(node, _)| node.clone())
}

fn query(node: &HostNode, request: u32) -> Result<TerminalData> {
    let mut data = [0; size_of::<TerminalData>()];
    node.fd.terminal(request, 0, &mut data).map(|_| data)
}

fn word_at(data: &TerminalData, at: usize) -> u32 {
    u32::from_ne_bytes(core::array::from_fn(|index| data[at + index]))
}

pub fn is_terminal(node: &HostNode) -> bool {
    query(node, TCGETS).is_ok()
}

pub fn unread(node: &HostNode) -> Result<usize> {
    query(node, FIONREAD).map(|data| word_at(&data, 0) as usize)
}

/// How long a read waits before it returns nothing, if the terminal's mode sets a limit.
pub fn patience(node: &HostNode) -> Option<Duration> {
    let modes = query(node, TCGETS).ok()?;
    let character = |index: u32| modes[offset_of!(termios, c_cc) + index as usize];
    let timed = word_at(&modes, offset_of!(termios, c_lflag)) & ICANON == 0 && character(VMIN) == 0;
    timed.then(|| Duration::from_millis(100 * u64::from(character(VTIME))))
}

/// The session whose controlling terminal this is, if the caller is in it.
fn session(task: &Task, node: &HostNode) -> Result<Pid> {
    let is_ours = controlling_terminal().is_some_and(|ours| ours.identity() == node.identity());
    if is_ours && process::has_terminal(task) { Ok(task.process.session()) } else { Err(Errno::ENOTTY) }
}

fn is_in_background(task: &Task, node: &HostNode) -> bool {
    task.process.group() != process::foreground_group() && session(task, node).is_ok()
}

/// Sends `signal` to a background job, whose call starts again once it is continued. `Ok` if the caller refuses that
/// signal.
fn stop_job(task: &Task, signal: Signal) -> Result<()> {
    let group = task.process.group();
    if task.thread.signals.mask().contains(signal) || task.process.signals.action(signal).ignores(signal) {
        return Ok(());
    }
    if process::is_orphaned(group) {
        return Err(Errno::EIO);
    }
    signal::to_group(group, Some(SigInfo::kernel(signal)));
    Err(Errno::RESTART)
}

pub fn check_read(task: &Task, node: &HostNode) -> Result<()> {
    if is_in_background(task, node) { stop_job(task, Signal::TTIN).and(Err(Errno::EIO)) } else { Ok(()) }
}

pub fn check_write(task: &Task, node: &HostNode) -> Result<()> {
    let stops = |modes| word_at(&modes, offset_of!(termios, c_lflag)) & TOSTOP != 0;
    if is_in_background(task, node) && query(node, TCGETS).is_ok_and(stops) {
        stop_job(task, Signal::TTOU)
    } else {
        Ok(())
    }
}

pub fn ioctl(task: &Task, node: &HostNode, request: u32, argument: Addr) -> Result<usize> {
    const CHANGES: [u32; 10] =
        [TCSETS, TCSETSW, TCSETSF, TCSETS2, TCSETSW2, TCSETSF2, TCFLSH, TCSBRK, TCXONC, TIOCSPGRP];
    if CHANGES.contains(&request) && is_in_background(task, node) {
        match stop_job(task, Signal::TTOU) {
            Err(Errno::EIO) if request == TIOCSPGRP => return Err(Errno::ENOTTY),
            result => result?,
        }
    }
    let mut data: TerminalData = [0; size_of::<TerminalData>()];
    match (request, TerminalArgument::of(request)) {
        (TIOCGSID, _) => argument.ptr().write(&session(task, node)?.0)?,
        (TIOCGPGRP, _) => session(task, node).and_then(|_| argument.ptr().write(&process::foreground_group().0))?,
        (TIOCSPGRP, _) => {
            session(task, node)?;
            let group = argument.ptr::<i32>().read()?.try_into().map_err(|_| Errno::EINVAL)?;
            process::set_foreground_group(task, Pid(group))?;
        }
        (_, Some(TerminalArgument::Out(len))) => argument.ptr().write_slice(&query(node, request)?[..len])?,
        (_, Some(TerminalArgument::In(len))) => {
            argument.ptr().read_slice(&mut data[..len])?;
            node.fd.terminal(request, 0, &mut data)?;
        }
        _ => return node.fd.terminal(request, argument.0, &mut data),
    }
    Ok(0)
}

/// `/dev/tty`: a description of its own, over the inherited one.
struct Controlling(&'static File);

pub fn open_terminal(task: &Task, node: Node, status: u32) -> Result<Arc<File>> {
    static SHARED: Once<Arc<File>> = Once::new();
    let terminal = controlling_terminal().filter(|_| process::has_terminal(task)).ok_or(Errno::ENXIO)?;
    Ok(File::new(node, status, Controlling(SHARED.call_once(|| HostFile::open(terminal, O_RDWR)))))
}

impl Object for Controlling {
    fn read(&self, access: Access, sink: &mut Sink) -> Result<usize> {
        self.0.object().read(access, sink)
    }

    fn write(&self, access: Access, source: &mut Source) -> Result<usize> {
        self.0.object().write(access, source)
    }

    fn poll(&self, wanted: u32) -> u32 {
        self.0.object().poll(wanted)
    }

    fn waiters(&self) -> Option<Queues<'_>> {
        self.0.object().waiters()
    }

    fn unread(&self) -> Result<usize> {
        self.0.object().unread()
    }

    fn ioctl(&self, task: &Task, request: u32, argument: Addr) -> Result<usize> {
        self.0.object().ioctl(task, request, argument)
    }
}
