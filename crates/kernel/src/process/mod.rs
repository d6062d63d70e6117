//! Processes: their making, their family, their programs and their ends.

mod clone;
mod elf;
mod exec;
mod exit;
pub mod first;
mod groups;
mod ids;
mod last;
mod limits;
mod stack;
mod tree;
mod usage;

pub use clone::{CloneRequest, Vfork, clone, thread_total};
pub use exec::{Command, Image, NO_RANDOMIZE, execute};
pub use exit::{Ending, exit_thread};
pub use groups::{foreground_group, has_terminal, is_orphaned, new_session, set_foreground_group, set_group};
pub use ids::{Pid, find_thread};
pub use last::end_on_signal;
pub use limits::Limit;
pub use stack::{cost as argument_cost, room as argument_room};
pub use tree::{Change, Target, all, find, report, wait};
pub use usage::Usage;

use crate::{
    memory::Memory,
    sched::{Thread, WaitQueue},
    signal::{ProcessSignals, Signal},
    time::Timers,
};
use alloc::{
    collections::BTreeMap,
    sync::{Arc, Weak},
    vec::Vec,
};
use core::{
    sync::atomic::{AtomicU32, Ordering::Relaxed},
    time::Duration,
};
use holm_base::{sync::Lock, time::Instant};

pub struct Process {
    id: Pid,
    /// These three change only under the tree's lock.
    parent: AtomicU32,
    group: AtomicU32,
    session: AtomicU32,
    pub started: Instant,
    limits: limits::Limits,
    pub signals: ProcessSignals,
    pub timers: Timers,
    /// Woken when a child has something to report, and when a thread ends.
    changed: WaitQueue,
    state: Lock<State>,
    pub settings: Lock<Settings>,
}

#[derive(Default)]
struct State {
    threads: BTreeMap<Pid, Arc<Thread>>,
    /// How many of them are ending.
    leaving: usize,
    memory: Weak<Memory>,
    image: Option<Arc<Image>>,
    /// Set once all threads have been told to end.
    ending: Option<Ending>,
    /// The first thread's own status, which stands if the threads end one by one.
    first_status: u8,
    /// The name that the first thread ended with.
    last_name: Vec<u8>,
    /// Of threads that have ended and programs that have been replaced.
    spent: Usage,
    /// Of children that have been waited for.
    children: Usage,
}

/// What `prctl` and `personality` set.
#[derive(Clone, Copy, Default)]
pub struct Settings {
    pub personality: u32,
    pub not_dumpable: bool,
    pub no_huge_pages: bool,
    pub subreaper: bool,
    pub parent_death_signal: Option<Signal>,
    /// What the parent is sent when this process ends.
    pub exit_signal: Option<Signal>,
    pub has_executed: bool,
}

/// Every process has the ids of the user who started the enclave.
pub struct Credentials {
    pub uid: u32,
    pub gid: u32,
    pub groups: &'static [u32],
}

impl Process {
    /// `family` is the parent, the group and the session.
    fn new(
        id: Pid,
        family: [Pid; 3],
        limits: limits::Limits,
        signals: ProcessSignals,
        settings: Settings,
    ) -> Arc<Self> {
        let [parent, group, session] = family.map(|id| AtomicU32::new(id.0));
        Arc::new(Self {
            id,
            parent,
            group,
            session,
            started: Instant::now(),
            limits,
            signals,
            timers: Timers::default(),
            changed: WaitQueue::new(),
            state: Lock::default(),
            settings: Lock::new(settings),
        })
    }

    #[inline]
    pub fn id(&self) -> Pid {
        self.id
    }

    pub fn parent_id(&self) -> Pid {
        Pid(self.parent.load(Relaxed))
    }

    pub fn group(&self) -> Pid {
        Pid(self.group.load(Relaxed))
    }

    pub fn session(&self) -> Pid {
        Pid(self.session.load(Relaxed))
    }

    pub fn credentials(&self) -> Credentials {
        let program = &crate::boot_record().program;
        Credentials { uid: program.uid, gid: program.gid, groups: &program.groups }
    }

    /// Empty for a process that has ended.
    pub fn threads(&self) -> Vec<Arc<Thread>> {
        self.state.lock().threads.values().cloned().collect()
    }

    pub fn last_name(&self) -> Vec<u8> {
        self.state.lock().last_name.clone()
    }

    pub fn thread_count(&self) -> usize {
        self.state.lock().threads.len()
    }

    /// A thread that is `wanted`: the first thread, if it is.
    pub fn find_thread(&self, wanted: impl Fn(&Thread) -> bool) -> Option<Arc<Thread>> {
        let threads = &self.state.lock().threads;
        threads.get(&self.id).into_iter().chain(threads.values()).find(|thread| wanted(thread)).cloned()
    }

    pub fn memory(&self) -> Option<Arc<Memory>> {
        self.state.lock().memory.upgrade()
    }

    pub fn runs_in(&self, memory: &Arc<Memory>) -> bool {
        self.state.lock().memory.as_ptr() == Arc::as_ptr(memory)
    }

    pub fn image(&self) -> Option<Arc<Image>> {
        self.state.lock().image.clone()
    }

    pub fn cpu_time(&self) -> Duration {
        self.usage().time
    }

    /// Its own use. Faults and peak memory are as of its last [`Memory::update_usage`].
    pub fn usage(&self) -> Usage {
        let state = self.state.lock();
        let memory = state.memory.upgrade();
        let threads = state.threads.values().fold(state.spent, |sum, thread| sum + Usage::of(thread));
        drop(state);
        threads + memory.map(|memory| memory.usage()).unwrap_or_default()
    }

    pub fn children_usage(&self) -> Usage {
        self.state.lock().children
    }
}
