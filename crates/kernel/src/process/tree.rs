//! Parents and children, and waiting for a child.

use super::{Ending, Pid, Process, Usage, first, ids};
use crate::{
    signal::{self, Action, SigInfo, Signal},
    task::Task,
};
use alloc::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    vec::Vec,
};
use core::sync::atomic::Ordering::Relaxed;
use holm_abi::control::Request;
use holm_base::{Errno, Result, isle::isle, sync::Lock, time::Instant};
use linux_raw_sys::general::*;

/// The parent of orphans. It is no process, and nothing waits for its children.
const INIT: Pid = Pid(1);

/// Something for a parent to hear of.
#[derive(Debug, Clone, Copy)]
pub enum Change {
    Ended(Ending),
    Stopped(Signal),
    Continued,
}

impl Change {
    /// The `CLD_*` code, and the exit status or the signal.
    fn code(self) -> (u32, u8) {
        match self {
            Self::Ended(Ending::Exited(status)) => (CLD_EXITED, status),
            Self::Ended(Ending::Killed(signal)) => (CLD_KILLED, signal.number()),
            Self::Stopped(signal) => (CLD_STOPPED, signal.number()),
            Self::Continued => (CLD_CONTINUED, Signal::CONT.number()),
        }
    }

    /// The option of `waitid` that asks for it.
    fn option(self) -> u32 {
        match self {
            Self::Ended(_) => WEXITED,
            Self::Stopped(_) => WSTOPPED,
            Self::Continued => WCONTINUED,
        }
    }
}

pub struct Report {
    pub child: Pid,
    pub change: Change,
    pub usage: Usage,
}

impl Report {
    fn new(child: &Process, change: Change) -> Self {
        Self { child: child.id, change, usage: child.usage() + child.children_usage() }
    }

    /// As `wait` gives it.
    pub fn status(&self) -> u32 {
        match (self.change, u32::from(self.change.code().1)) {
            (Change::Ended(Ending::Exited(_)), status) => status << 8,
            (Change::Ended(Ending::Killed(_)), signal) => signal,
            (Change::Stopped(_), signal) => signal << 8 | 0x7f,
            (Change::Continued, _) => 0xffff,
        }
    }

    pub fn info(&self, signal: Signal) -> SigInfo {
        let (code, status) = self.change.code();
        SigInfo::child(signal, code, self.child, status, crate::time::ticks(self.usage.time))
    }
}

pub(super) struct Node {
    pub process: Arc<Process>,
    children: BTreeSet<Pid>,
    /// What each child has yet to report.
    changes: BTreeMap<Pid, Change>,
}

pub(super) type Tree = BTreeMap<Pid, Node>;

pub(super) static TREE: Lock<Tree> = Lock::new(BTreeMap::new());

/// Finds a process, even one that has ended and not been waited for.
pub fn find(id: Pid) -> Option<Arc<Process>> {
    Some(TREE.lock().get(&id)?.process.clone())
}

/// By rising id.
pub fn all() -> Vec<Arc<Process>> {
    TREE.lock().values().map(|node| node.process.clone()).collect()
}

pub(super) fn insert(process: &Arc<Process>) {
    let mut tree = TREE.lock();
    [process.id, process.group(), process.session()].into_iter().for_each(ids::hold);
    if let Some(parent) = tree.get_mut(&process.parent_id()) {
        parent.children.insert(process.id);
    }
    tree.insert(process.id, Node { process: process.clone(), children: BTreeSet::new(), changes: BTreeMap::new() });
}

fn remove(tree: &mut Tree, id: Pid) {
    let Some(Node { process, .. }) = tree.remove(&id) else { return };
    if let Some(parent) = tree.get_mut(&process.parent_id()) {
        parent.children.remove(&id);
        parent.changes.remove(&id);
    }
    [id, process.group(), process.session()].into_iter().for_each(ids::release);
}

/// Tells a process's parent of a change in it.
pub fn report(child: &Process, change: Change) {
    if child.id == first::id() {
        return isle().tell(&match change {
            Change::Stopped(signal) => Request::Stopped { signal: signal.number() },
            _ => Request::Continued,
        });
    }
    let (ended, report) = (matches!(change, Change::Ended(_)), Report::new(child, change));
    let mut tree = TREE.lock();
    // Nothing may replace the news of its end.
    if !ended && child.thread_count() == 0 {
        return;
    }
    let parent = tree.get_mut(&child.parent_id()).map(|node| {
        // News of a stop or a continuation may come late, and must not hide the end.
        if !matches!(node.changes.get(&child.id), Some(Change::Ended(_))) {
            node.changes.insert(child.id, change);
        }
        (node.process.clone(), node.process.signals.action(Signal::CHLD))
    });
    let signal = if ended { child.settings.lock().exit_signal } else { Some(Signal::CHLD) };
    let never_waits = |action: &Action| action.handler == Action::IGNORE || action.has(SA_NOCLDWAIT);
    if ended && parent.as_ref().is_none_or(|(_, action)| signal == Some(Signal::CHLD) && never_waits(action)) {
        remove(&mut tree, child.id);
    }
    drop(tree);
    let Some((parent, action)) = parent else { return };
    if let Some(signal) = signal.filter(|_| ended || !action.has(SA_NOCLDSTOP)) {
        let _ = signal::to_process(&parent, report.info(signal));
    }
    parent.changed.wake_all();
}

/// Gives an ending process's children to the nearest subreaper above it, or to nobody, and returns them.
pub(super) fn abandon_children(process: &Process) -> Vec<Arc<Process>> {
    let mut tree = TREE.lock();
    let Some(node) = tree.get_mut(&process.id).filter(|node| !node.children.is_empty()) else { return Vec::new() };
    let (ids, changes) = (core::mem::take(&mut node.children), core::mem::take(&mut node.changes));
    let above = |node: &Process| tree.get(&node.parent_id()).map(|parent| &*parent.process);
    let mut ancestors = core::iter::successors(above(process), |node| above(node));
    let heir =
        ancestors.find(|node| node.settings.lock().subreaper && node.thread_count() > 0).map_or(INIT, Process::id);
    let children: Vec<_> = ids.iter().filter_map(|id| Some(tree.get(id)?.process.clone())).collect();
    children.iter().for_each(|child| child.parent.store(heir.0, Relaxed));
    if let Some(heir) = tree.get_mut(&heir) {
        heir.children.extend(ids);
    }
    drop(tree);
    for child in &children {
        let mut settings = child.settings.lock();
        settings.exit_signal = Some(Signal::CHLD);
        let notice = settings.parent_death_signal;
        drop(settings);
        if let Some(signal) = notice {
            let _ = signal::to_process(child, SigInfo::from(process, signal, SI_USER as i32));
        }
        changes.get(&child.id).inspect(|&&change| report(child, change));
    }
    children
}

/// Which children to wait for.
#[derive(Clone, Copy)]
pub enum Target {
    Any,
    Process(Pid),
    Group(Pid),
}

/// Waits for a change in a child. `options` are `waitid`'s. `None` only with `WNOHANG`.
pub fn wait(task: &Task, target: Target, options: u32) -> Result<Option<Report>> {
    let look = || match poll(&task.process, target, options) {
        Ok(None) if options & WNOHANG == 0 => None,
        outcome => Some(outcome),
    };
    task.process.changed.wait_until(task, Instant::NEVER, look)?
}

fn poll(parent: &Process, target: Target, options: u32) -> Result<Option<Report>> {
    let mut tree = TREE.lock();
    let node = tree.get(&parent.id).ok_or(Errno::ECHILD)?;
    let span = match target {
        Target::Process(id) => id..=id,
        _ => Pid(0)..=Pid(u32::MAX),
    };
    let eligible = |id: &Pid| {
        let child = &tree.get(id)?.process;
        let is_clone = child.settings.lock().exit_signal != Some(Signal::CHLD);
        let kind_fits = options & __WALL != 0 || is_clone == (options & __WCLONE != 0);
        (kind_fits && !matches!(target, Target::Group(group) if child.group() != group)).then_some(child)
    };
    let mut changes = node.changes.range(span.clone()).filter(|(_, change)| options & change.option() != 0);
    let Some(report) = changes.find_map(|(id, &change)| Some(Report::new(eligible(id)?, change))) else {
        return node.children.range(span).find_map(eligible).map(|_| None).ok_or(Errno::ECHILD);
    };
    if options & WNOWAIT == 0 {
        if let Change::Ended(_) = report.change {
            remove(&mut tree, report.child);
            let mut state = parent.state.lock();
            state.children = state.children + report.usage;
        } else if let Some(node) = tree.get_mut(&parent.id) {
            node.changes.remove(&report.child);
        }
    }
    Ok(Some(report))
}
