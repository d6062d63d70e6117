//! A thread as it sees itself, and the loop in which it lives.

use crate::{
    arch,
    fs::{Descriptors, Place},
    memory::Memory,
    process::{self, Process},
    sched::{self, Rseq, Thread},
    signal::{self, AltStack, SigSet},
    trace,
};
use alloc::sync::Arc;
use core::{cell::Cell, time::Duration};
use holm_base::{
    Errno, Result,
    arch::{Trap, UserContext},
    time::Instant,
    user::Addr,
};

/// It lives on the thread's kernel stack, so only that thread can touch it. What others need is in [`Thread`].
pub struct Task {
    pub context: UserContext,
    pub thread: Arc<Thread>,
    pub process: Arc<Process>,
    pub memory: Arc<Memory>,
    pub files: Arc<Descriptors>,
    pub place: Arc<Place>,
    pub own: Own,
}

/// The rest of a thread's private state.
#[derive(Default)]
pub struct Own {
    /// The word to clear and wake when the thread ends.
    pub exit_word: Addr,
    /// What the thread passed to `exit`.
    pub exit_status: Cell<u8>,
    pub robust_list: Addr,
    pub rseq: Option<Rseq>,
    pub alt_stack: AltStack,
    /// The mask to put back after a call that waits under another.
    pub saved_mask: Cell<Option<SigSet>>,
    pub memory_policy: Option<Arc<crate::memory::Policy>>,
    /// Set while the parent waits in `vfork`.
    pub vfork: Option<Arc<process::Vfork>>,
    /// The current call's deadline, and whether the call is being made again.
    deadline: Cell<Instant>,
    restarting: bool,
}

impl Task {
    /// Runs the thread's program until the thread must end.
    pub fn run(&mut self) {
        if trace::is_on() {
            self.serve::<true>();
            trace::end(self);
        } else {
            self.serve::<false>();
        }
    }

    /// There are two copies of this loop, so that a call does not ask whether it is traced.
    #[inline(never)]
    fn serve<const TRACED: bool>(&mut self) {
        let mut trap = Trap::Call;
        loop {
            if self.thread.needs_attention() && !signal::deliver(self, trap) {
                return;
            }
            trap = self.context.run();
            match trap {
                Trap::Call => self.system_call(TRACED),
                Trap::SlowCall => self.slow_system_call(),
                Trap::Fault => signal::fault(self),
                Trap::Kick => sched::kicked(self),
            }
        }
    }

    #[inline(always)]
    fn dispatch(&mut self, number: usize, traced: bool) -> Result<usize> {
        if traced { trace::call(self, number) } else { arch::table::call(self, number) }
    }

    #[inline(always)]
    fn system_call(&mut self, traced: bool) {
        let number = self.context.registers().value();
        match self.dispatch(number, traced) {
            Ok(value) => self.context.registers_mut().set_value(value),
            Err(error) => self.fail(number, error),
        }
    }

    #[inline(never)]
    fn slow_system_call(&mut self) {
        if crate::boot_record().patch {
            self.memory.count_trap(self.context.registers().ip() - holm_base::arch::Registers::SYSCALL_LENGTH);
        }
        self.system_call(trace::is_on());
    }

    /// Returns an error to the program. If a signal interrupted the call, the signal's action decides.
    #[inline(never)]
    fn fail(&mut self, number: usize, error: Errno) {
        let mut result = Err(error);
        while let Err(error @ (Errno::RESTART | Errno::RESTART_ALWAYS | Errno::RESTART_UNHANDLED)) = result {
            if signal::deliver_interrupting(self, number, error) {
                return;
            }
            self.own.restarting = true;
            result = self.dispatch(number, trace::is_on());
            self.own.restarting = false;
        }
        self.context.registers_mut().set_value(result.unwrap_or_else(|error| error.raw() as usize));
    }

    /// Gives the thread a table of descriptors that no other has.
    pub fn unshare_files(&mut self) {
        if Arc::strong_count(&self.files) > 1 {
            self.files = self.files.duplicate();
            self.thread.publish(&self.files, &self.place);
        }
    }

    /// When a call with this timeout gives up. A call that is made again keeps its first deadline.
    pub fn deadline(&self, timeout: Option<Duration>) -> Instant {
        if !self.own.restarting {
            self.own.deadline.set(Instant::after(timeout));
        }
        self.own.deadline.get()
    }

    /// Sleeps until the thread is woken, which may be for no reason. Fails, without sleeping, if a signal is due or
    /// the deadline has passed.
    pub fn wait(&self, deadline: Instant) -> Result<()> {
        if self.thread.needs_attention() && signal::is_due(&self.thread) {
            return Err(Errno::RESTART);
        }
        if deadline != Instant::NEVER && deadline <= Instant::now() {
            return Err(Errno::ETIMEDOUT);
        }
        let _timer = (deadline != Instant::NEVER).then(|| sched::Timer::start(deadline, self.thread.clone()));
        sched::park(self);
        Ok(())
    }

    /// Sleeps until `done`, through any signal but the thread's own end.
    pub fn wait_deaf(&self, mut done: impl FnMut() -> bool) {
        while !done() && !self.thread.is_doomed() {
            sched::park(self);
        }
    }
}
