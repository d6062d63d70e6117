//! The end of a thread, and of a process with its last.

use super::{Change, Process, Usage, first, groups, ids, last, tree};
use crate::{
    fs,
    futex::{self, Futex},
    sched::Thread,
    signal::{self, Signal},
    task::Task,
};
use holm_base::{sync::spin_until, user::Addr};

#[derive(Debug, Clone, Copy)]
pub enum Ending {
    Exited(u8),
    Killed(Signal),
}

impl Process {
    /// Tells all threads to end. The first ending given stands.
    pub fn end(&self, ending: Ending) {
        let mut state = self.state.lock();
        if state.ending.is_none() {
            state.ending = Some(ending);
            state.threads.values().for_each(|thread| thread.doom());
        }
    }

    pub fn ending(&self) -> Option<Ending> {
        self.state.lock().ending
    }

    /// Tells all threads but one to end. False if that one is itself doomed.
    pub(super) fn end_all_but(&self, survivor: &Thread) -> bool {
        let state = self.state.lock();
        let survives = !survivor.is_doomed();
        state
            .threads
            .values()
            .filter(|thread| survives && thread.id() != survivor.id())
            .for_each(|thread| thread.doom());
        survives
    }
}

pub fn exit_thread(task: &Task, status: u8) {
    if task.thread.id() == task.process.id {
        task.process.state.lock().first_status = status;
    }
    task.own.exit_status.set(status);
    task.thread.doom();
}

/// Lets go of what the thread holds in its program's memory, as it ends or executes another program.
pub(super) fn leave_program(task: &mut Task) {
    let _ = futex::release_robust(task);
    let word = task.own.exit_word.ptr::<u32>();
    if !word.is_null() && task.memory.is_shared() && word.write(&0).is_ok() {
        let _ = Futex::new(task, word, false).map(|futex| futex.wake(1, futex::ANY));
    }
    (task.own.exit_word, task.own.robust_list, task.own.rseq) = (Addr::NULL, Addr::NULL, None);
}

pub(super) fn finish(mut task: Task) {
    leave_program(&mut task);
    task.own.vfork.take().inspect(|vfork| vfork.finish());
    if task.thread.id() == task.process.id {
        let name = task.thread.name();
        task.process.state.lock().last_name = name;
    }
    ids::assign(task.thread.id(), None);
    let mut state = task.process.state.lock();
    state.leaving += 1;
    let is_last = state.leaving == state.threads.len();
    drop(state);
    if is_last {
        // The others are on other cores, a few steps from their ends.
        spin_until(|| task.process.thread_count() == 1);
        return finish_process(task);
    }
    let Task { thread, process, memory, files, place, .. } = task;
    drop((files, place, memory.release()));
    unlist(&thread, Usage::default());
    signal::pass_on(&process);
    process.changed.wake_all();
    // A stop may be waiting for this thread alone.
    if process.signals.is_stopped() {
        process.threads().iter().for_each(|thread| thread.interrupt());
    }
}

fn unlist(thread: &Thread, also_used: Usage) {
    let used = Usage::of(thread) + also_used;
    let mut state = thread.process().state.lock();
    state.threads.remove(&thread.id());
    (state.leaving, state.spent) = (state.leaving - 1, state.spent + used);
    drop(state);
    ids::release(thread.id());
}

fn finish_process(task: Task) {
    let state = task.process.state.lock();
    let ending = state.ending.unwrap_or(Ending::Exited(state.first_status));
    drop(state);
    let is_first = task.process.id == first::id();
    last::process_ends(is_first.then_some(ending));
    task.process.timers.clear(true);
    fs::release_process(&task);
    let Task { thread, process, memory, files, place, .. } = task;
    let mut state = process.state.lock();
    let program = (core::mem::take(&mut state.memory), state.image.take());
    drop(state);
    // The parent must find the child's files closed and its locks free, but need not wait for its pages.
    drop((files, place, program));
    let pages = memory.release();
    unlist(&thread, pages.usage);
    groups::hang_up_orphans(&process, &tree::abandon_children(&process));
    if !is_first {
        tree::report(&process, Change::Ended(ending));
    }
}
