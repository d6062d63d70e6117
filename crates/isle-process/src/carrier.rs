//! Carriers: the host threads that run cores.
//!
//! A host thread cannot change its address space, so a core changes its thread: the carrier parks, and one in the
//! other space continues on the same kernel stack. Each carrier has a *slot* of private memory, on which it parks
//! and takes signals.

use crate::{arch, call, clock, fail, futex, isle, space::HostSpace};
use alloc::sync::Arc;
use core::{
    ptr,
    sync::atomic::{AtomicBool, AtomicI32, AtomicPtr, AtomicU32, AtomicU64, AtomicUsize, Ordering::*},
};
use holm_abi::{
    KICK_SIGNAL,
    calls::{HostCall, clone},
};
use holm_base::{
    Errno, Result,
    cpu::{Cpu, HostCpu},
    fiber::Suspended,
    time::Instant,
};
use linux_raw_sys::{general as linux, prctl};

/// A slot's size and alignment. Its last word points to its carrier.
pub const SLOT: usize = 128 << 10;

pub type CpuMask = [u64; 128];

pub fn cpu_mask(cpus: &[u32]) -> CpuMask {
    let mut mask = [0; _];
    cpus.iter().for_each(|&cpu| mask[cpu as usize / 64] |= 1 << (cpu % 64));
    mask
}

// What a parked carrier is told, and its last word.
const WAIT: u32 = 0;
const RUN: u32 = 1;
const QUIT: u32 = 2;
const GONE: u32 = 3;

const FLOATING: u32 = u32::MAX;

pub struct Carrier {
    space: Arc<HostSpace>,
    slot: usize,
    /// The host's id for the thread, or 0 until it exists.
    id: AtomicU32,
    /// Parked, and not yet promised to a core.
    free: AtomicBool,
    /// Running a core. Only its own thread looks at this.
    active: AtomicBool,
    order: AtomicU32,
    /// The core that it runs or last ran, and the stack to continue on.
    cpu: AtomicPtr<Cpu>,
    stack: AtomicUsize,
    /// The host CPU that it is bound to.
    home: AtomicU32,
    timer: AtomicI32,
    armed: AtomicU64,
}

/// The carrier that a core runs on.
fn running(cpu: &Cpu) -> &'static AtomicPtr<Carrier> {
    static RUNNING: [AtomicPtr<Carrier>; holm_kernel::MAX_CORES + holm_kernel::SPARE_CORES + 1] =
        [const { AtomicPtr::new(ptr::null_mut()) }; _];
    &RUNNING[cpu.id().map_or(0, |core| core.0 + 1)]
}

pub fn kick(cpu: &Cpu) {
    let address = cpu.address.load(SeqCst);
    if address != 0 {
        signal(address);
    }
}

/// `address` is a host process id above a thread id.
fn signal(address: u64) {
    // SAFETY: no memory is involved.
    unsafe { call(HostCall::Kick, [(address >> 32) as usize, address as u32 as usize, KICK_SIGNAL as usize]) };
}

impl Carrier {
    /// The carrier is not free, and has no thread yet.
    pub fn new(space: Arc<HostSpace>, slot: usize) -> Self {
        Self {
            space,
            slot: isle().slots + slot * SLOT,
            id: AtomicU32::new(0),
            free: AtomicBool::new(false),
            active: AtomicBool::new(false),
            order: AtomicU32::new(WAIT),
            cpu: AtomicPtr::default(),
            stack: AtomicUsize::new(0),
            home: AtomicU32::new(FLOATING),
            timer: AtomicI32::new(-1),
            armed: AtomicU64::new(Instant::NEVER.0),
        }
    }

    pub fn current() -> &'static Self {
        // SAFETY: a carrier registers itself before it runs a core, and is freed only after it has parked for good.
        unsafe { &*running(Cpu::current()).load(Relaxed) }
    }

    /// In a signal handler, the carrier that it runs on, unless that is still starting or is ending.
    pub fn signalled() -> Option<&'static Self> {
        // SAFETY: handlers run on a slot, whose last word is null or its live carrier.
        unsafe { Self::owner(arch::stack_pointer() & !(SLOT - 1)).load(Relaxed).as_ref() }
    }

    fn owner(slot: usize) -> &'static AtomicPtr<Self> {
        // SAFETY: slots are always mapped, and their stacks end below this word.
        unsafe { AtomicPtr::from_ptr((slot + SLOT - size_of::<usize>()) as *mut _) }
    }

    fn stack_top(&self) -> usize {
        self.slot + SLOT - 64
    }

    pub fn space(&self) -> &Arc<HostSpace> {
        &self.space
    }

    pub fn id(&self) -> u32 {
        self.id.load(Acquire)
    }

    fn address(&self) -> u64 {
        u64::from(self.space.process_id()) << 32 | u64::from(self.id())
    }

    pub fn interrupt(&self) {
        signal(self.address());
    }

    /// Makes the host thread or process, from `maker`'s thread. It starts in `begin`, with the carrier's address.
    pub fn spawn(&self, maker: &Self, flags: u32, begin: extern "C" fn(usize) -> !) -> Result<()> {
        self.home.store(maker.home.load(Relaxed), Relaxed);
        let this = ptr::from_ref(self) as usize;
        // SAFETY: the slot is this carrier's alone in the child's space.
        Errno::check(unsafe { arch::clone(flags as usize, self.stack_top(), self.id.as_ptr(), begin, this) }).map(drop)
    }

    /// Makes a thread in `maker`'s space. No core can go on without it.
    pub fn spawn_thread(&self, maker: &Self, begin: extern "C" fn(usize) -> !) {
        if let Err(error) = self.spawn(maker, clone::CARRIER, begin) {
            fail(format_args!("the host refused a thread ({error:?}); see `ulimit -u`"));
        }
    }

    /// Takes the calling thread, which the host started, as this carrier's.
    pub fn adopt(&self, id: u32) {
        self.id.store(id, Release);
    }

    /// The first thing that a carrier's thread does.
    pub fn settle(&self) {
        let stack = [self.slot, 0, self.stack_top() - self.slot];
        let text = &isle().text;
        let dispatch = [prctl::PR_SET_SYSCALL_USER_DISPATCH as usize, 1, text.start, text.len(), 0];
        // SAFETY: the first call reads `stack`, which describes this thread's slot; the second involves no memory.
        let dispatching = unsafe {
            // This fails only in a forked child that has inherited this very slot as its signal stack.
            call(HostCall::SignalStack, [stack.as_ptr() as usize]);
            call(HostCall::Prctl, dispatch) == 0
        };
        if !dispatching {
            fail(format_args!("the host lacks Syscall User Dispatch, which came with Linux 5.11"));
        }
        Self::owner(self.slot).store(ptr::from_ref(self).cast_mut(), SeqCst);
        self.space.serve_request(self);
    }

    /// The start of a carrier's thread.
    pub extern "C" fn begin(this: usize) -> ! {
        // SAFETY: `spawn` passes a carrier, which outlives its thread.
        let this = unsafe { &*(this as *const Self) };
        this.settle();
        // It may have swallowed the kick that asks for the watcher.
        isle().watcher.start(this);
        // SAFETY: `wait` has made this thread the core that the fiber expects.
        unsafe { holm_base::arch::resume(this.wait()) }
    }

    /// Becomes `cpu`.
    ///
    /// # Safety
    /// No other thread runs that core.
    pub unsafe fn occupy(&self, cpu: &'static Cpu) {
        // SAFETY: the caller's promise.
        unsafe { holm_base::arch::set_current_cpu(cpu) };
        running(cpu).store(ptr::from_ref(self).cast_mut(), Relaxed);
        self.cpu.store(ptr::from_ref(cpu).cast_mut(), Relaxed);
        self.active.store(true, SeqCst);
        cpu.address.store(self.address(), SeqCst);
    }

    pub fn is_active(&self) -> bool {
        self.active.load(SeqCst)
    }

    /// Parks until a core is given to this carrier, or its space ends.
    fn wait(&self) -> Suspended {
        loop {
            match self.order.load(Acquire) {
                WAIT => futex::wait(&self.order, WAIT, Instant::NEVER),
                RUN => {
                    // SAFETY: `give` has passed the core on, and cores are never freed.
                    unsafe { self.occupy(&*self.cpu.load(Relaxed)) };
                    return Suspended(self.stack.load(Relaxed));
                }
                _ => {
                    Self::owner(self.slot).store(ptr::null_mut(), SeqCst);
                    self.order.store(GONE, Release);
                    // SAFETY: nothing is borrowed from this thread.
                    unsafe { call(HostCall::Exit, [0]) };
                }
            }
        }
    }

    pub fn set_free(&self) {
        self.free.store(true, Release);
    }

    /// Promises the carrier to the caller, if it is free.
    pub fn claim(&self) -> bool {
        self.free.load(Relaxed) && self.free.swap(false, Acquire)
    }

    pub fn last_ran(&self, cpu: &Cpu) -> bool {
        ptr::eq(self.cpu.load(Relaxed), cpu)
    }

    /// Makes a claimed carrier run `cpu`.
    pub fn give(&self, cpu: &'static Cpu, fiber: Suspended) {
        self.cpu.store(ptr::from_ref(cpu).cast_mut(), Relaxed);
        self.stack.store(fiber.0, Relaxed);
        let order = &raw const self.order;
        self.order.store(RUN, Release);
        futex::wake(order);
    }

    /// Continues the caller on the claimed carrier `next`, and parks this one.
    pub fn hand_over(&self, next: &Self) {
        extern "C" fn park(next: usize, stack: usize) -> usize {
            let (this, cpu) = (Carrier::current(), Cpu::current());
            this.active.store(false, SeqCst);
            this.order.store(WAIT, Relaxed);
            this.set_free();
            // SAFETY: `hand_over` passes a carrier, whose space the suspended caller keeps alive.
            unsafe { &*(next as *const Carrier) }.give(cpu, Suspended(stack));
            this.wait().0
        }
        // SAFETY: the slot is unused while kernel code runs, and `park` passes the stack on once.
        unsafe { holm_base::arch::suspend(ptr::from_ref(next) as usize, self.stack_top(), park) }
    }

    /// Ends a parked carrier. Keep it until it [`is_gone`](Self::is_gone).
    pub fn dismiss(&self) {
        self.order.store(QUIT, Release);
        futex::wake(&self.order);
    }

    pub fn is_gone(&self) -> bool {
        self.order.load(Acquire) == GONE
    }

    pub fn home(&self) -> Option<HostCpu> {
        Some(self.home.load(Relaxed)).filter(|&home| home != FLOATING).map(HostCpu)
    }

    pub fn bind(&self, home: Option<HostCpu>) {
        if self.home() == home {
            return;
        }
        self.home.store(home.map_or(FLOATING, |cpu| cpu.0), Relaxed);
        let mask = home.map_or(isle().cpus, |cpu| cpu_mask(&[cpu.0]));
        let thread = if ptr::eq(self, Self::current()) { 0 } else { self.id() as usize };
        // A CPU that the host has since taken away is refused, and the thread stays where the host has put it.
        // SAFETY: the call reads the mask.
        unsafe { call(HostCall::Bind, [thread, size_of_val(&mask), mask.as_ptr() as usize]) };
    }

    /// An earlier deadline that is already armed stands: the kernel sets the timer again when it fires.
    pub fn set_timer(&self, deadline: Instant) {
        if self.armed.load(Relaxed) <= deadline.0 {
            return;
        }
        if self.timer.load(Relaxed) < 0 {
            let mut event = [0; 16];
            [event[2], event[3], event[4]] = [KICK_SIGNAL, linux::SIGEV_THREAD_ID, self.id()];
            let args = [linux::CLOCK_MONOTONIC as usize, event.as_ptr() as usize, self.timer.as_ptr() as usize];
            // SAFETY: the call reads a `sigevent` and writes the timer's id.
            if let Err(error) = Errno::check(unsafe { call(HostCall::TimerCreate, args) }) {
                fail(format_args!("the host refused a timer ({error:?}); see `ulimit -i`"));
            }
        }
        self.armed.store(deadline.0, Relaxed);
        let setting = [Instant(0), deadline.max(Instant(1))].map(clock::timespec);
        let args = [self.timer.load(Relaxed) as usize, linux::TIMER_ABSTIME as usize, setting.as_ptr() as usize];
        // SAFETY: the call reads an `itimerspec`.
        unsafe { call(HostCall::TimerSet, args) };
    }

    pub fn timer_fired(&self) {
        self.armed.store(Instant::NEVER.0, Relaxed);
    }
}
