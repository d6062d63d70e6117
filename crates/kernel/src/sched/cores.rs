//! All the cores together: which of them a thread may use, and which it gets.

use super::{Thread, core::Core};
use crate::{MAX_CORES, SPARE_CORES, machine, task::Task};
use alloc::{boxed::Box, sync::Arc, vec::Vec};
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use core::time::Duration;
use holm_abi::boot::Machine;
use holm_base::{
    cpu::{CoreId, HostCpu},
    sync::{Once, spin_until},
    time::Instant,
};

static CORES: Once<Box<[Core]>> = Once::new();
/// How many reasons there are to hold each core to its CPU: `--cpus`, and each affinity in use. Without any, the host
/// may move cores about, so that enclaves which share CPUs do not pile up on one.
static BINDINGS: AtomicUsize = AtomicUsize::new(0);

pub fn init(machine: &Machine) {
    let cpus = machine.cpus.iter().take(MAX_CORES).map(|&cpu| Some(HostCpu(cpu))).chain([None; SPARE_CORES]);
    CORES.call_once(|| cpus.enumerate().map(|(index, cpu)| Core::new(CoreId(index), cpu)).collect());
    BINDINGS.store(machine.pin.into(), Relaxed);
}

#[inline]
fn with_spares() -> &'static [Core] {
    CORES.get().expect("the scheduler has started")
}

#[inline]
pub(super) fn get(id: CoreId) -> &'static Core {
    &with_spares()[id.0]
}

/// Those that run programs.
pub(super) fn all() -> &'static [Core] {
    &with_spares()[..with_spares().len() - SPARE_CORES]
}

pub(super) fn least_busy_spare() -> &'static Core {
    let spares = with_spares()[all().len()..].iter();
    spares.min_by_key(|core| (!core.is_idle(), core.waiting())).expect("there are spare cores")
}

#[inline]
pub(super) fn are_bound() -> bool {
    BINDINGS.load(Relaxed) != 0
}

pub fn current_cpu() -> HostCpu {
    Core::current().host()
}

/// All cores, starting with `first`.
pub(super) fn from(first: &Core) -> impl Iterator<Item = &'static Core> + Clone + use<> {
    let (before, after) = all().split_at(first.id().0 % all().len());
    after.iter().chain(before)
}

/// An idle core if there is one, and otherwise `near` or the least loaded.
pub(super) fn choose(thread: &Thread, near: &'static Core) -> &'static Core {
    let is_allowed = thread.allowed();
    let mut allowed = from(near).filter(|core| is_allowed(core.id()));
    let idle = allowed.clone().find(|core| core.is_idle());
    let busy = || if thread.is_new() { allowed.min_by_key(|core| core.waiting()) } else { allowed.next() };
    idle.or_else(busy).expect("a thread may run on some core")
}

/// Finds a core for a thread that is new or has slept, last on `near`.
pub(super) fn place(thread: Arc<Thread>, near: &'static Core) {
    let core = choose(&thread, near);
    // With no core to spare, there is nothing to predict.
    let Some(here) = Core::try_current().filter(|here| !here.is_spare() && core.is_idle() && core.id() != here.id())
    else {
        return core.admit(thread);
    };
    if let Err(thread) = here.take_handoff(thread) {
        core.admit(thread);
        here.note_wake();
    }
}

/// Gives the threads that wait on a busy core to idle ones, which may be asleep and not looking.
pub(super) fn share_out(busy: &Core, now: Instant) {
    for idle in from(busy).skip(1).take_while(|_| busy.has_waiting()).filter(|core| core.is_idle()) {
        if let Some(thread) = busy.steal_for(idle.id(), now) {
            idle.admit(thread);
        }
    }
}

/// One of the running threads that are `wanted`, each in turn.
pub fn sample_running(wanted: impl Fn(&Thread) -> bool) -> Option<Arc<Thread>> {
    static TURN: AtomicUsize = AtomicUsize::new(0);
    let running: Vec<_> = all().iter().filter_map(Core::running).filter(|thread| wanted(thread)).collect();
    running.get(TURN.fetch_add(1, Relaxed).checked_rem(running.len())?).cloned()
}

/// The time for which cores have run threads, waits for a disk included.
pub fn busy_time() -> Duration {
    with_spares().iter().map(Core::busy_time).sum()
}

/// Some of the enclave's cores, but not all and not none.
pub struct CoreSet([u64; MAX_CORES / 64]);

impl CoreSet {
    pub fn contains(&self, core: CoreId) -> bool {
        self.0[core.0 / 64] & 1 << (core.0 % 64) != 0
    }
}

impl Drop for CoreSet {
    fn drop(&mut self) {
        BINDINGS.fetch_sub(1, Relaxed);
    }
}

/// Confines `thread` to the CPUs that are `wanted`. False if the enclave has none of them.
pub fn set_affinity(task: &Task, thread: &Thread, wanted: impl Fn(HostCpu) -> bool) -> bool {
    let (mut bits, mut count) = ([0; _], 0);
    for core in all().iter().filter(|core| wanted(core.host())) {
        bits[core.id().0 / 64] |= 1 << (core.id().0 % 64);
        count += 1;
    }
    if count == 0 {
        return false;
    }
    thread.confine((count < machine().cpus.len()).then(|| {
        BINDINGS.fetch_add(1, Relaxed);
        Arc::new(CoreSet(bits))
    }));
    // A thread that waits on a core which it has just lost moves when it first leaves the kernel there.
    get(thread.last_core()).kick();
    if !task.thread.may_run_on(Core::current().id()) {
        super::requeue(task, false);
    }
    Core::current().settle();
    true
}

/// Returns once every other core that runs this address space has passed through the kernel, which orders its memory.
pub fn synchronize(task: &Task) {
    let here = Core::current();
    for core in from(here).skip(1) {
        let Some(thread) = core.running().filter(|thread| thread.process().runs_in(&task.memory)) else { continue };
        let seen = core.kicks_seen();
        core.kick();
        spin_until(|| {
            // Two cores may be waiting here for each other.
            here.acknowledge_kick();
            core.kicks_seen() != seen || !core.running().is_some_and(|now| Arc::ptr_eq(&now, &thread))
        });
    }
    here.kick();
}
