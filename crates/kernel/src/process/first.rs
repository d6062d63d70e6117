//! The enclave's first process.

use super::{
    Command, Limit, Pid, Process, Settings,
    clone::{self, Inheritance},
    exec, ids,
    limits::Limits,
    tree,
};
use crate::{
    fs::{self, Fd},
    hints,
    memory::Memory,
    sched::{Priority, Thread},
    signal::{ProcessSignals, SigSet, ThreadSignals},
    task::{Own, Task},
};
use alloc::{sync::Arc, vec::Vec};
use holm_abi::{boot::Boot, control::Outcome};
use holm_base::{arch::UserState, fiber::Fiber, host};
use linux_raw_sys::general::SCHED_NORMAL;

const SHELL: &[u8] = b"/bin/sh";

pub fn id() -> Pid {
    Pid(crate::boot_record().program.pid)
}

pub fn create(record: &'static Boot) -> Arc<Thread> {
    let program = &record.program;
    let limits = Limits::new(|resource| {
        let (soft, hard) = program.limits[resource as usize];
        Limit { soft, hard }
    });
    let personality = if program.randomize_layout { 0 } else { exec::NO_RANDOMIZE };
    let signals = ProcessSignals::new(SigSet(program.ignored_signals));
    // Like a command of a shell's, it leads a group in a session that began outside.
    let parent = Pid(program.parent_pid);
    let process =
        Process::new(id(), [parent, id(), parent], limits, signals, Settings { personality, ..Settings::default() });
    tree::insert(&process);

    let fiber = Fiber::new(&UserState::default()).expect("there is a first stack");
    let thread =
        Thread::new(id(), process.clone(), fiber.clone(), ThreadSignals::new(SigSet(program.blocked_signals)), None);
    thread.set_priority(Priority { nice: program.nice, policy: SCHED_NORMAL });
    ids::hold(id());
    process.state.lock().threads.insert(id(), thread.clone());
    let inherit = || {
        let (files, place) = fs::init(record);
        crate::trace::open(&files);
        Inheritance { memory: Memory::first(), files, place, own: Own::default() }
    };
    clone::launch(&thread, &fiber, inherit, start_program);
    thread
}

fn start_program(task: &mut Task) {
    let program = &crate::boot_record().program;
    let command = |path: &[u8], args: Vec<Vec<u8>>| Command {
        folder: Fd::CWD,
        path: path.to_vec(),
        flags: 0,
        args,
        env: program.env.clone(),
    };
    task.process.timers.limit_cpu_time(&task.process);
    let result = match exec::execute(task, command(&program.path, program.args.clone())) {
        // As `env` and the shells do.
        Err(refusal) if refusal.is_text => {
            let args = [SHELL.to_vec(), program.path.clone()].into_iter().chain(program.args.iter().skip(1).cloned());
            exec::execute(task, command(SHELL, args.collect()))
        }
        result => result,
    };
    if let Err(refusal) = result {
        host::end(Outcome::NotStarted { errno: refusal.error.0 as u16, cause: refusal.cause }, hints::take());
    }
}
