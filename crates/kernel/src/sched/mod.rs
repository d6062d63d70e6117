//! The scheduler: a run queue on each core, and no tick.
//!
//! A waking thread goes to an idle core if there is one. A core takes work from another only when it is idle. The slice
//! timer is armed only while threads compete for a core, and then the one that has had least of it runs.

mod core;
mod cores;
mod handoff;
mod idle;
mod queue;
mod rseq;
mod thread;
mod timer;
mod wait;

pub use self::core::SLICE;
pub use cores::{CoreSet, busy_time, current_cpu, init, sample_running, set_affinity, synchronize};
pub use rseq::Rseq;
pub use thread::{Priority, Thread, ThreadState};
pub use timer::Timer;
pub use wait::{WaitQueue, Wake};

use self::core::Core;
use crate::task::Task;
use alloc::sync::Arc;
use holm_base::{fiber::Fiber, time::Instant};

/// Makes `thread` the first core's, and returns its fiber.
pub fn run_first(thread: Arc<Thread>) -> Arc<Fiber> {
    Core::current().occupy(thread)
}

/// Lets a new thread run. If its maker is about to wait for it, it stays on this core.
pub fn start(thread: Arc<Thread>, maker_waits: bool) {
    let here = Core::current();
    if maker_waits { here.admit(thread) } else { cores::place(thread, here) }
}

/// Sleeps until the thread is woken. A wake that came since the last `park` counts.
pub fn park(task: &Task) {
    if task.thread.try_block() {
        switch(task, Instant::now());
    }
}

/// Gives the core to the threads that wait for it, if any.
#[inline]
pub fn yield_now(task: &Task) {
    if Core::current().has_waiting() {
        requeue(task, true);
    }
}

/// Puts the running thread back on a queue, which may be another core's.
fn requeue(task: &Task, last: bool) {
    let (here, now) = (Core::current(), Instant::now());
    here.charge(now);
    match cores::choose(&task.thread, here) {
        core if core.id() == here.id() => here.readmit(task.thread.clone(), last),
        core => core.admit(task.thread.clone()),
    }
    switch(task, now);
}

/// Makes a host call that may take long, on a spare core, so that other threads can have this one meanwhile.
pub fn aside<T>(task: &Task, call: impl FnOnce() -> T) -> T {
    if crate::process::thread_total() == 1 {
        return call();
    }
    let home = Core::current();
    cores::least_busy_spare().admit(task.thread.clone());
    switch(task, Instant::now());
    let result = call();
    cores::choose(&task.thread, home).admit(task.thread.clone());
    switch(task, Instant::now());
    result
}

fn switch(task: &Task, now: Instant) {
    Core::current().next(now).switch_to();
    resume(task);
}

/// What a thread does each time that it gets a core.
pub fn resume(task: &Task) {
    task.memory.enter();
    let core = Core::current();
    core.arm();
    core.settle();
    crate::memory::apply_policy(task);
    if let Some(rseq) = &task.own.rseq {
        rseq.publish(core.host());
    }
}

/// Ends the caller's time on its core, and returns the fiber to run next.
pub fn leave() -> Arc<Fiber> {
    Core::current().next(Instant::now())
}

/// A kick means that a timer is due, that another thread wants the core, or that this one needs attention.
#[inline(never)]
pub fn kicked(task: &mut Task) {
    let core = Core::current();
    core.acknowledge_kick();
    let now = Instant::now();
    core.run_timers(now);
    cores::share_out(core, now);
    if core.should_preempt(now) || !task.thread.may_run_on(core.id()) {
        interrupt_sequence(task);
        requeue(task, false);
    } else {
        core.arm();
        core.settle();
    }
}

/// Aborts a restartable sequence that the thread was in the middle of.
pub fn interrupt_sequence(task: &mut Task) {
    if task.own.rseq.is_some_and(|rseq| rseq.abort(task.context.registers_mut()).is_err()) {
        crate::signal::force(task, crate::signal::Signal::SEGV);
    }
}
