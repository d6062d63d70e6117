//! A thread as other threads see it.

use super::{CoreSet, Wake, cores, handoff::Habit};
use crate::{
    fs::{Descriptors, Place},
    process::{Pid, Process},
    signal::ThreadSignals,
};
use alloc::{
    sync::{Arc, Weak},
    vec::Vec,
};
use core::{
    sync::atomic::{AtomicBool, AtomicU8, AtomicU32, AtomicU64, AtomicUsize, Ordering::*},
    time::Duration,
};
use holm_base::{
    cpu::{CoreId, HostCpu},
    fiber::Fiber,
    sync::Lock,
    time::Instant,
};

// A thread is awake, awake with a wake that it has not yet used, or blocked.
const AWAKE: u8 = 0;
const WOKEN: u8 = 1;
const BLOCKED: u8 = 2;

const NO_CORE: usize = usize::MAX;
/// The rate of charge at nice 0.
const PAR: u64 = 1024;

pub struct Thread {
    state: AtomicU8,
    /// Something awaits the thread before it returns to its program.
    attention: AtomicBool,
    doomed: AtomicBool,
    confined: AtomicBool,
    id: AtomicU32,
    core: AtomicUsize,
    /// Nanoseconds run, and the same weighted by priority.
    time: AtomicU64,
    charge: AtomicU64,
    rate: AtomicU64,
    switches: AtomicU64,
    pub(super) habit: Habit,
    this: Weak<Self>,
    fiber: Arc<Fiber>,
    process: Arc<Process>,
    pub signals: ThreadSignals,
    /// The futex queue that holds the thread, counted from 1.
    pub futex_queue: AtomicUsize,
    details: Lock<Details>,
}

/// What a new thread inherits, and rarely changes.
#[derive(Clone, Default)]
struct Details {
    name: [u8; 16],
    affinity: Option<Arc<CoreSet>>,
    priority: Priority,
    files: Weak<Descriptors>,
    place: Weak<Place>,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Priority {
    pub nice: i32,
    /// `SCHED_NORMAL`, `SCHED_BATCH` or `SCHED_IDLE`.
    pub policy: u32,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ThreadState {
    Running,
    Sleeping,
    Stopped,
}

impl Thread {
    pub fn new(
        id: Pid,
        process: Arc<Process>,
        fiber: Arc<Fiber>,
        signals: ThreadSignals,
        maker: Option<&Self>,
    ) -> Arc<Self> {
        let details = maker.map(|maker| maker.details.lock().clone()).unwrap_or_default();
        Arc::new_cyclic(|this| Self {
            habit: maker.map(|maker| maker.habit.inherit()).unwrap_or_default(),
            this: this.clone(),
            state: AtomicU8::new(AWAKE),
            attention: AtomicBool::new(true),
            doomed: AtomicBool::new(false),
            confined: AtomicBool::new(details.affinity.is_some()),
            id: AtomicU32::new(id.0),
            core: AtomicUsize::new(NO_CORE),
            time: AtomicU64::new(0),
            charge: AtomicU64::new(maker.map_or(0, Self::charge)),
            rate: AtomicU64::new(maker.map_or(PAR, |maker| maker.rate.load(Relaxed))),
            switches: AtomicU64::new(0),
            fiber,
            process,
            signals,
            futex_queue: AtomicUsize::new(0),
            details: Lock::new(details),
        })
    }

    #[inline]
    pub fn id(&self) -> Pid {
        Pid(self.id.load(Relaxed))
    }

    /// A thread that calls `execve` takes its process's id.
    pub fn set_id(&self, id: Pid) {
        self.id.store(id.0, Relaxed);
    }

    pub fn process(&self) -> &Arc<Process> {
        &self.process
    }

    pub(super) fn fiber(&self) -> Arc<Fiber> {
        self.fiber.clone()
    }

    /// Marks the thread blocked, unless it has been woken meanwhile.
    pub(super) fn try_block(&self) -> bool {
        let blocked = self.state.compare_exchange(AWAKE, BLOCKED, SeqCst, SeqCst).is_ok();
        if !blocked {
            self.state.swap(AWAKE, SeqCst);
        }
        blocked
    }

    /// Ends the thread's current or next sleep. Tells whether it was asleep.
    pub fn unpark(&self) -> bool {
        let before =
            self.state.fetch_update(SeqCst, SeqCst, |state| Some(if state == BLOCKED { AWAKE } else { WOKEN }));
        let slept = before == Ok(BLOCKED);
        if let Some(this) = slept.then(|| self.this.upgrade()).flatten() {
            cores::place(this, cores::get(self.last_core()));
        }
        slept
    }

    #[inline]
    pub fn needs_attention(&self) -> bool {
        self.attention.load(SeqCst)
    }

    /// For the thread itself, which will look before it leaves the kernel.
    #[inline]
    pub fn flag_attention(&self) {
        self.attention.store(true, Relaxed);
    }

    /// Look for causes afterwards.
    pub fn clear_attention(&self) {
        self.attention.store(false, SeqCst);
    }

    /// Makes the thread look at its signals soon, wherever it is.
    pub fn interrupt(&self) {
        self.attention.store(true, SeqCst);
        if !self.unpark() {
            let core = cores::get(self.last_core());
            if core.running().is_some_and(|running| core::ptr::eq(&*running, self)) {
                core.kick();
            }
        }
    }

    /// Makes the thread end without returning to its program.
    pub fn doom(&self) {
        self.doomed.store(true, SeqCst);
        self.interrupt();
    }

    pub fn is_doomed(&self) -> bool {
        self.doomed.load(SeqCst)
    }

    pub(super) fn is_new(&self) -> bool {
        self.core.load(Relaxed) == NO_CORE
    }

    pub(super) fn last_core(&self) -> CoreId {
        CoreId(Some(self.core.load(SeqCst)).filter(|&core| core != NO_CORE).unwrap_or(0))
    }

    pub fn last_cpu(&self) -> HostCpu {
        cores::get(self.last_core()).host()
    }

    pub(super) fn take_core(&self, core: CoreId, charge: u64) {
        self.core.store(core.0, Relaxed);
        self.charge.store(charge, Relaxed);
        self.switches.store(self.switches() + 1, Relaxed);
    }

    /// How often the thread has been given a core.
    pub fn switches(&self) -> u64 {
        self.switches.load(Relaxed)
    }

    pub(super) fn charge(&self) -> u64 {
        self.charge.load(Relaxed)
    }

    /// Adds time run, and returns the new charge.
    pub(super) fn charge_for(&self, ran: Duration) -> u64 {
        let ran = ran.as_nanos() as u64;
        self.time.fetch_add(ran, Relaxed);
        let charge = self.charge() + (u128::from(ran) * u128::from(self.rate.load(Relaxed)) / u128::from(PAR)) as u64;
        self.charge.store(charge, Relaxed);
        charge
    }

    /// The time for which the thread has had a core.
    pub fn cpu_time(&self) -> Duration {
        if self.state.load(Relaxed) != BLOCKED && !self.is_new() {
            cores::get(self.last_core()).charge(Instant::now());
        }
        Duration::from_nanos(self.time.load(Relaxed))
    }

    pub fn state(&self) -> ThreadState {
        match self.state.load(Relaxed) {
            BLOCKED if self.process.signals.is_stopped() => ThreadState::Stopped,
            BLOCKED => ThreadState::Sleeping,
            _ => ThreadState::Running,
        }
    }

    #[inline]
    pub(super) fn may_run_on(&self, core: CoreId) -> bool {
        self.allowed()(core)
    }

    /// Tells which cores the thread may use, as of now. Another thread may change that at any time.
    #[inline]
    pub(super) fn allowed(&self) -> impl Fn(CoreId) -> bool + use<> {
        let set = self.confined.load(Relaxed).then(|| self.details.lock().affinity.clone()).flatten();
        move |core| set.as_ref().is_none_or(|set| set.contains(core))
    }

    pub(super) fn confine(&self, cores: Option<Arc<CoreSet>>) {
        let mut details = self.details.lock();
        self.confined.store(cores.is_some(), SeqCst);
        details.affinity = cores;
    }

    /// Ascending.
    pub fn affinity(&self) -> Vec<HostCpu> {
        let is_allowed = self.allowed();
        cores::all().iter().filter(|core| is_allowed(core.id())).map(|core| core.host()).collect()
    }

    pub fn priority(&self) -> Priority {
        self.details.lock().priority
    }

    /// Each step of nice is worth a quarter more or less of a contested core, as on Linux.
    pub fn set_priority(&self, priority: Priority) {
        let nice = if priority.policy == linux_raw_sys::general::SCHED_IDLE { 26 } else { priority.nice };
        let step = |rate: u64, _| if nice > 0 { rate * 5 / 4 } else { rate * 4 / 5 };
        self.rate.store((0..nice.abs()).fold(PAR, step), Relaxed);
        self.details.lock().priority = priority;
    }

    pub fn name(&self) -> Vec<u8> {
        self.details.lock().name.into_iter().take_while(|&byte| byte != 0).collect()
    }

    /// Keeps the first 15 bytes.
    pub fn set_name(&self, name: &[u8]) {
        self.details.lock().name = core::array::from_fn(|at| name.get(at).copied().filter(|_| at < 15).unwrap_or(0));
    }

    pub fn files(&self) -> Option<Arc<Descriptors>> {
        self.details.lock().files.upgrade()
    }

    pub fn place(&self) -> Option<Arc<Place>> {
        self.details.lock().place.upgrade()
    }

    /// Tells other threads which descriptors and folder this one uses.
    pub fn publish(&self, files: &Arc<Descriptors>, place: &Arc<Place>) {
        let mut details = self.details.lock();
        (details.files, details.place) = (Arc::downgrade(files), Arc::downgrade(place));
    }
}

impl Wake for Thread {
    fn wake(&self) {
        self.unpark();
    }
}
