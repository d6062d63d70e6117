//! Process groups and sessions.

use super::{
    Pid, Process, find, first, ids,
    tree::{Node, TREE, Tree},
};
use crate::{
    signal::{self, SigInfo, Signal},
    task::Task,
};
use alloc::{collections::BTreeSet, sync::Arc};
use core::sync::atomic::{AtomicU32, Ordering::Relaxed};
use holm_base::{Errno, Result};

static FOREGROUND: AtomicU32 = AtomicU32::new(0);

fn has_group(tree: &Tree, group: Pid, session: Option<Pid>) -> bool {
    let fits = |node: &Node| node.process.group() == group && session.is_none_or(|id| node.process.session() == id);
    tree.values().any(fits)
}

fn move_to(field: &AtomicU32, id: Pid) {
    ids::hold(id);
    ids::release(Pid(field.swap(id.0, Relaxed)));
}

pub fn set_group(caller: &Process, id: Pid, group: Pid) -> Result<()> {
    let tree = TREE.lock();
    let process = &tree.get(&id).ok_or(Errno::ESRCH)?.process;
    if id != caller.id && process.parent_id() != caller.id {
        return Err(Errno::ESRCH);
    }
    if id != caller.id && process.session() == caller.session() && process.settings.lock().has_executed {
        return Err(Errno::EACCES);
    }
    let exists = group == id || has_group(&tree, group, Some(caller.session()));
    if process.session() != caller.session() || process.session() == id || !exists {
        return Err(Errno::EPERM);
    }
    move_to(&process.group, group);
    Ok(())
}

pub fn new_session(process: &Process) -> Result<Pid> {
    let tree = TREE.lock();
    if has_group(&tree, process.id, None) {
        return Err(Errno::EPERM);
    }
    move_to(&process.group, process.id);
    move_to(&process.session, process.id);
    Ok(process.id)
}

/// Whether no member has a parent in another group of its session, which could continue it if it stopped. The first
/// process has such a parent outside.
pub fn is_orphaned(group: Pid) -> bool {
    let tree = TREE.lock();
    let is_tended = |member: &Process| match tree.get(&member.parent_id()) {
        Some(parent) => parent.process.group() != group && parent.process.session() == member.session(),
        None => member.id == first::id() && member.session() != member.id,
    };
    !tree
        .values()
        .any(|node| node.process.group() == group && node.process.thread_count() > 0 && is_tended(&node.process))
}

/// Whether the caller is still in the session that began outside, to which any terminal belongs.
pub fn has_terminal(task: &Task) -> bool {
    task.process.session().0 == crate::boot_record().program.parent_pid
}

/// The group that the terminal's signals go to: one that a shell has chosen, or else the first process's.
pub fn foreground_group() -> Pid {
    match FOREGROUND.load(Relaxed) {
        0 => find(first::id()).map_or(first::id(), |first| first.group()),
        group => Pid(group),
    }
}

pub fn set_foreground_group(task: &Task, group: Pid) -> Result<()> {
    if !has_group(&TREE.lock(), group, Some(task.process.session())) {
        return Err(Errno::EPERM);
    }
    FOREGROUND.store(group.0, Relaxed);
    Ok(())
}

/// Hangs up each group with a stopped member that the end of `process` has orphaned: nobody is left to continue it.
pub(super) fn hang_up_orphans(process: &Process, children: &[Arc<Process>]) {
    if !signal::any_has_stopped() {
        return;
    }
    let tends =
        |parent: &Process, child: &Process| parent.group() != child.group() && parent.session() == child.session();
    let own = find(process.parent_id()).filter(|parent| tends(parent, process)).map(|_| process.group());
    let below = children.iter().filter(|child| tends(process, child)).map(|child| child.group());
    for group in below.chain(own).collect::<BTreeSet<_>>() {
        if is_orphaned(group) && signal::to_each(|member| member.group() == group && member.signals.is_stopped(), None)
        {
            for signal in [Signal::HUP, Signal::CONT] {
                signal::to_group(group, Some(SigInfo::kernel(signal)));
            }
        }
    }
}
