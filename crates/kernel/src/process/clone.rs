//! Making threads and processes.

use super::{Pid, Process, Settings, exit, ids, limits::Limits, tree};
use crate::{
    fs::{Descriptors, Place},
    hints,
    memory::Memory,
    sched::{self, Thread},
    signal::{Signal, ThreadSignals},
    task::{Own, Task},
};
use alloc::sync::Arc;
use core::sync::atomic::{AtomicBool, AtomicU64, Ordering::*};
use holm_base::{Errno, Result, fiber::Fiber, user::Addr};
use linux_raw_sys::general::*;

static THREADS: AtomicU64 = AtomicU64::new(0);

/// How many threads the whole enclave has.
pub fn thread_total() -> u64 {
    THREADS.load(Relaxed)
}

#[derive(Default)]
pub struct CloneRequest {
    pub flags: u64,
    pub exit_signal: Option<Signal>,
    /// Null keeps the caller's.
    pub stack: Addr,
    pub thread_pointer: Addr,
    pub parent_word: Addr,
    pub child_word: Addr,
}

impl CloneRequest {
    fn has(&self, flag: u32) -> bool {
        self.flags & u64::from(flag) != 0
    }

    fn check(&self) -> Result<()> {
        const NAMESPACES: u32 =
            CLONE_NEWNS | CLONE_NEWCGROUP | CLONE_NEWUTS | CLONE_NEWIPC | CLONE_NEWUSER | CLONE_NEWPID | CLONE_NEWNET;
        let lacking = |what, error| Err(hints::unimplemented(format_args!("clone({what})"), error));
        if self.has(CLONE_THREAD) && !self.has(CLONE_SIGHAND) || self.has(CLONE_SIGHAND) && !self.has(CLONE_VM) {
            Err(Errno::EINVAL)
        } else if self.has(NAMESPACES | CLONE_NEWTIME) {
            lacking("CLONE_NEW*", Errno::EPERM)
        } else if self.has(CLONE_PIDFD) {
            lacking("CLONE_PIDFD", Errno::EINVAL)
        } else if self.has(CLONE_SIGHAND) && !self.has(CLONE_THREAD) {
            lacking("CLONE_SIGHAND without CLONE_THREAD", Errno::EINVAL)
        } else if self.flags & !(u64::from(u32::MAX) | CLONE_CLEAR_SIGHAND) != 0 {
            Err(Errno::EINVAL)
        } else {
            Ok(())
        }
    }
}

/// A parent that waits until its child no longer needs its stack.
pub struct Vfork {
    parent: Arc<Thread>,
    done: AtomicBool,
}

impl Vfork {
    pub fn finish(&self) {
        self.done.store(true, SeqCst);
        self.parent.unpark();
    }
}

/// What a thread starts with.
pub(super) struct Inheritance {
    pub memory: Arc<Memory>,
    pub files: Arc<Descriptors>,
    pub place: Arc<Place>,
    pub own: Own,
}

/// Lists a new thread, and sets its fiber to run `begin` and then the program.
pub(super) fn launch(
    thread: &Arc<Thread>,
    fiber: &Fiber,
    inherit: impl FnOnce() -> Inheritance + Send + 'static,
    begin: impl FnOnce(&mut Task) + Send + 'static,
) {
    THREADS.fetch_add(1, Relaxed);
    ids::assign(thread.id(), Some(thread.clone()));
    let thread = thread.clone();
    fiber.set_body(move |context| {
        let Inheritance { memory, files, place, own } = inherit();
        thread.publish(&files, &place);
        let mut task = Task { context, process: thread.process().clone(), thread, memory, files, place, own };
        sched::resume(&task);
        begin(&mut task);
        task.run();
        THREADS.fetch_sub(1, Relaxed);
        exit::finish(task);
        sched::leave()
    });
}

fn fork_process(parent: &Process, id: Pid, request: &CloneRequest, memory: &Arc<Memory>) -> Arc<Process> {
    let above = if request.has(CLONE_PARENT) { parent.parent_id() } else { parent.id };
    let Settings { personality, not_dumpable, no_huge_pages, .. } = *parent.settings.lock();
    let settings =
        Settings { personality, not_dumpable, no_huge_pages, exit_signal: request.exit_signal, ..Settings::default() };
    let limits = Limits::new(|resource| parent.limit(resource));
    let child = Process::new(id, [above, parent.group(), parent.session()], limits, parent.signals.fork(), settings);
    if request.flags & CLONE_CLEAR_SIGHAND != 0 {
        child.signals.forget_handlers();
    }
    let mut state = child.state.lock();
    (state.memory, state.image) = (Arc::downgrade(memory), parent.image());
    drop(state);
    child
}

pub fn clone(task: &mut Task, request: CloneRequest) -> Result<Pid> {
    request.check()?;
    if thread_total() >= task.process.limit(RLIMIT_NPROC).soft && task.process.credentials().uid != 0 {
        return Err(Errno::EAGAIN);
    }
    let mut state = task.context.state();
    state.registers.set_value(0);
    if !request.stack.is_null() {
        state.registers.set_sp(request.stack);
    }
    if request.has(CLONE_SETTLS) {
        request.thread_pointer.check(0).map_err(|_| Errno::EPERM)?;
        state.thread_pointer = request.thread_pointer;
    }
    let fiber = Fiber::new(&state).ok_or(Errno::EAGAIN)?;
    let memory = if request.has(CLONE_VM) { task.memory.share() } else { task.memory.fork()? };

    let id = ids::allocate();
    let is_thread = request.has(CLONE_THREAD);
    let process = if is_thread { task.process.clone() } else { fork_process(&task.process, id, &request, &memory) };
    let signals = ThreadSignals::new(task.thread.signals.mask());
    let thread = Thread::new(id, process.clone(), fiber.clone(), signals, Some(&task.thread));
    let vfork = request.has(CLONE_VFORK).then(|| Arc::new(Vfork { parent: task.thread.clone(), done: false.into() }));

    let mut own = Own::default();
    own.exit_word = if request.has(CLONE_CHILD_CLEARTID) { request.child_word } else { Addr::NULL };
    own.rseq = task.own.rseq.filter(|_| !request.has(CLONE_VM));
    own.memory_policy = task.own.memory_policy.clone();
    own.vfork = vfork.clone();
    if !request.has(CLONE_VM) || request.has(CLONE_VFORK) {
        own.alt_stack = task.own.alt_stack;
    }
    let files = if request.has(CLONE_FILES) { task.files.clone() } else { task.files.duplicate() };
    let place = if request.has(CLONE_FS) { task.place.clone() } else { task.place.duplicate() };
    let child_word = request.has(CLONE_CHILD_SETTID).then_some(request.child_word);
    let begin = move |_: &mut Task| _ = child_word.map(|word| word.ptr().write(&id));
    launch(&thread, &fiber, move || Inheritance { memory, files, place, own }, begin);
    if request.has(CLONE_PARENT_SETTID) {
        let _ = request.parent_word.ptr().write(&id);
    }

    process.state.lock().threads.insert(id, thread.clone());
    if !is_thread {
        tree::insert(&process);
        process.timers.limit_cpu_time(&process);
    }
    // Whoever dooms a process's threads does so under the lock above, and so has seen the new one or marked this one.
    let doomed = is_thread && task.thread.is_doomed();
    sched::start(thread.clone(), vfork.is_some());
    if doomed {
        thread.doom();
    }
    vfork.inspect(|vfork| task.wait_deaf(|| vfork.done.load(SeqCst)));
    Ok(id)
}
