//! One core: its queue, the thread that it runs, and its timers.

use super::{Thread, cores, handoff, idle, queue::RunQueue, timer::Timers};
use alloc::{boxed::Box, sync::Arc};
use core::{
    sync::atomic::{AtomicBool, AtomicU32, AtomicU64, AtomicUsize, Ordering::*},
    time::Duration,
};
use holm_base::{
    cpu::{CoreId, Cpu, HostCpu},
    fiber::Fiber,
    isle::isle,
    sync::{Lock, Once},
    time::Instant,
};

/// How long a thread runs while others wait.
pub const SLICE: Duration = Duration::from_millis(2);
/// How far behind the running thread, in nanoseconds of charge, another must be to cut its slice short.
const LEAD: u64 = 500_000;

/// How long a thread that was expected to sleep may keep the one that it woke from an idle core.
const HANDOFF_LIMIT: Duration = Duration::from_micros(250);

// What a core is doing. Only a holder of the core's lock changes it.
const BUSY: u32 = 0;
const SPINNING: u32 = 1;
const SLEEPING: u32 = 2;
/// It has never been needed, and so has not been started.
const OFF: u32 = 3;

#[repr(align(128))]
pub struct Core {
    id: CoreId,
    /// `None` for a spare core.
    host: Option<HostCpu>,
    cpu: Once<&'static Cpu>,
    idle: Once<Arc<Fiber>>,
    mode: AtomicU32,
    /// The length of the queue.
    waiting: AtomicUsize,
    slice_end: AtomicU64,
    bound: AtomicBool,
    kicks_seen: AtomicU64,
    state: Lock<State>,
    pub(super) timers: Timers,
}

#[derive(Default)]
struct State {
    queue: RunQueue<Arc<Thread>>,
    running: Option<Arc<Thread>>,
    /// When the running thread got the core, and when it was last charged.
    began: Instant,
    since: Instant,
    busy: Duration,
    /// Time on a spare core is spent waiting.
    free_of_charge: bool,
}

impl State {
    fn charge(&mut self, now: Instant) -> u64 {
        let ran = if self.free_of_charge { Duration::ZERO } else { now - self.since };
        let charge = self.running.as_ref().map_or(0, |thread| thread.charge_for(ran));
        self.busy += if self.running.is_some() { now - self.since } else { Duration::ZERO };
        self.since = self.since.max(now);
        self.queue.advance(charge);
        charge
    }
}

impl Core {
    pub(super) fn new(id: CoreId, host: Option<HostCpu>) -> Self {
        Self {
            id,
            host,
            cpu: Once::new(),
            idle: Once::new(),
            mode: AtomicU32::new(OFF),
            waiting: AtomicUsize::new(0),
            slice_end: AtomicU64::new(Instant::NEVER.0),
            bound: AtomicBool::new(false),
            kicks_seen: AtomicU64::new(0),
            state: Lock::new(State { free_of_charge: host.is_none(), ..State::default() }),
            timers: Timers::new(),
        }
    }

    #[inline]
    pub fn current() -> &'static Self {
        Self::try_current().expect("only a core runs threads")
    }

    /// `None` in an upcall.
    #[inline]
    pub fn try_current() -> Option<&'static Self> {
        Cpu::current().id().map(cores::get)
    }

    pub fn id(&self) -> CoreId {
        self.id
    }

    pub fn host(&self) -> HostCpu {
        self.host.unwrap_or_else(|| cores::all()[0].host())
    }

    pub fn is_spare(&self) -> bool {
        self.host.is_none()
    }

    fn cpu(&self) -> &'static Cpu {
        self.cpu.call_once(|| Box::leak(Box::new(Cpu::new(Some(self.id)))))
    }

    pub fn kick(&self) {
        self.cpu().kick();
    }

    pub fn acknowledge_kick(&self) {
        self.cpu().clear_kick();
        self.kicks_seen.fetch_add(1, SeqCst);
    }

    pub fn kicks_seen(&self) -> u64 {
        self.kicks_seen.load(SeqCst)
    }

    pub fn is_idle(&self) -> bool {
        self.mode.load(Acquire) != BUSY
    }

    #[inline]
    pub fn waiting(&self) -> usize {
        self.waiting.load(Relaxed)
    }

    #[inline]
    pub fn has_waiting(&self) -> bool {
        self.waiting() != 0
    }

    pub fn running(&self) -> Option<Arc<Thread>> {
        self.state.lock().running.clone()
    }

    /// Brings the running thread's times up to `now`.
    pub fn charge(&self, now: Instant) {
        self.state.lock().charge(now);
    }

    pub fn busy_time(&self) -> Duration {
        let mut state = self.state.lock();
        state.charge(Instant::now());
        state.busy
    }

    fn idle_fiber(&self) -> Arc<Fiber> {
        self.idle.call_once(idle::fiber).clone()
    }

    /// Makes `thread` the first that this core, which the isle has booted on, runs.
    pub fn occupy(&self, thread: Arc<Thread>) -> Arc<Fiber> {
        self.cpu.call_once(Cpu::current);
        self.state.lock().queue.admit(0, thread);
        self.next(Instant::now())
    }

    /// Queues a thread that is new, has slept or comes from another core, and sees that the core notices.
    pub fn admit(&'static self, thread: Arc<Thread>) {
        let mut state = self.state.lock();
        state.queue.admit(thread.charge(), thread);
        self.waiting.store(state.queue.len(), Relaxed);
        let mode = self.mode.load(Relaxed);
        self.mode.store(BUSY, Release);
        let running = state.running.is_some();
        let timed = self.slice_end.load(Relaxed) != Instant::NEVER.0;
        drop(state);
        match mode {
            OFF => self.idle_fiber().start_core(self.cpu(), self.home()),
            SLEEPING => isle().wake(&self.mode),
            // A thread that wakes another on its own core is likely to sleep soon, so the slice timer is enough.
            BUSY if running && !(timed && Cpu::current().id() == Some(self.id)) => self.kick(),
            _ => {}
        }
    }

    /// Queues a thread that the running one has woken, if that one is expected to sleep now. Otherwise returns it.
    pub fn take_handoff(&self, thread: Arc<Thread>) -> Result<(), Arc<Thread>> {
        let mut state = self.state.lock();
        // Another process would need a change of space, which is slower than a change of core.
        let is_partner =
            |waker: &&Arc<Thread>| waker.habit.hands_off() && Arc::ptr_eq(waker.process(), thread.process());
        let Some(waker) =
            state.running.as_ref().filter(is_partner).filter(|_| state.queue.len() == 0 && thread.may_run_on(self.id))
        else {
            return Err(thread);
        };
        let now = Instant::now();
        waker.habit.note_wake(now);
        state.queue.admit(thread.charge(), thread);
        self.waiting.store(1, Relaxed);
        self.slice_end.store(self.slice_end.load(Relaxed).min((now + HANDOFF_LIMIT).0), Relaxed);
        drop(state);
        self.arm();
        Ok(())
    }

    /// Records that the running thread has woken one on another core.
    pub fn note_wake(&self) {
        if let Some(waker) = &self.state.lock().running {
            waker.habit.note_wake(Instant::now());
        }
    }

    /// Queues the running thread again, in its place or `last`.
    pub fn readmit(&self, thread: Arc<Thread>, last: bool) {
        let queue = &mut self.state.lock().queue;
        if last { queue.append(thread.charge(), thread) } else { queue.insert(thread.charge(), thread) }
    }

    pub fn steal_for(&self, thief: CoreId, now: Instant) -> Option<Arc<Thread>> {
        let mut state = self.state.lock();
        // A core that runs nothing, or is in the middle of a hand-off, is about to take its first thread itself.
        if state.queue.len() < 2 && (state.running.is_none() || now - state.began < 4 * handoff::PROMPT) {
            return None;
        }
        let running = state.running.as_ref().map(Arc::as_ptr);
        let (_, thread) =
            state.queue.steal(|thread| thread.may_run_on(thief) && Some(Arc::as_ptr(thread)) != running)?;
        self.waiting.store(state.queue.len(), Relaxed);
        Some(thread)
    }

    /// Takes the core from the thread that has it, and returns the fiber to run: the next thread's, or the idle one.
    pub fn next(&self, now: Instant) -> Arc<Fiber> {
        self.next_thread(now).unwrap_or_else(|| self.idle_fiber())
    }

    pub fn next_thread(&self, now: Instant) -> Option<Arc<Fiber>> {
        let mut state = self.state.lock();
        state.charge(now);
        state.began = now;
        state.running.as_ref().inspect(|thread| thread.habit.note_sleep(now));
        let next = state.queue.pop().map(|(charge, thread)| {
            thread.take_core(self.id, charge);
            thread
        });
        let fiber = next.as_ref().map(|thread| thread.fiber());
        self.mode.store(if next.is_some() { BUSY } else { SPINNING }, Release);
        let previous = core::mem::replace(&mut state.running, next);
        self.waiting.store(state.queue.len(), Relaxed);
        // A slice that has begun is left to run out, which spares threads that wake each other a timer each time.
        let same_process =
            previous.as_ref().zip(state.running.as_ref()).is_some_and(|(a, b)| Arc::ptr_eq(a.process(), b.process()));
        if state.queue.len() == 0 && !same_process {
            self.slice_end.store(Instant::NEVER.0, Relaxed);
        } else if state.queue.len() > 0 && self.slice_end.load(Relaxed) == Instant::NEVER.0 {
            self.slice_end.store((now + SLICE).0, Relaxed);
        }
        drop(state);
        drop(previous);
        fiber
    }

    /// Whether the running thread should give way. Starts or ends the slice as needed.
    pub fn should_preempt(&self, now: Instant) -> bool {
        let mut state = self.state.lock();
        let charge = state.charge(now);
        let slice_end = Instant(self.slice_end.load(Relaxed));
        let expired = slice_end <= now;
        if expired || slice_end == Instant::NEVER {
            let end = if state.queue.len() > 0 { now + SLICE } else { Instant::NEVER };
            self.slice_end.store(end.0, Relaxed);
        }
        state.queue.lowest().is_some_and(|lowest| lowest + if expired { 0 } else { LEAD } < charge)
    }

    /// Sets the isle's timer for the end of the slice or the first timer, if there is either.
    #[inline]
    pub fn arm(&self) {
        let deadline = self.timers.first().min(Instant(self.slice_end.load(Relaxed)));
        if deadline != Instant::NEVER {
            isle().set_timer(deadline);
        }
    }

    fn home(&self) -> Option<HostCpu> {
        let bound = cores::are_bound();
        self.bound.store(bound, Relaxed);
        self.host.filter(|_| bound)
    }

    /// Binds the core to its CPU or lets it float, if that has changed.
    #[inline]
    pub fn settle(&self) {
        if self.bound.load(Relaxed) != cores::are_bound() {
            isle().bind(self.home());
        }
    }

    pub fn run_timers(&self, now: Instant) {
        self.timers.run(now);
    }

    /// Stops an idle core until a thread is admitted or its first timer is due.
    pub fn sleep(&self) {
        if self.change_mode(SPINNING, SLEEPING) {
            isle().sleep(&self.mode, SLEEPING, self.timers.first());
            self.change_mode(SLEEPING, SPINNING);
        }
    }

    fn change_mode(&self, from: u32, to: u32) -> bool {
        let _state = self.state.lock();
        self.mode.compare_exchange(from, to, Relaxed, Relaxed).is_ok()
    }
}
