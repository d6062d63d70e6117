//! The host thread that waits for the world outside, so that no core has to. It lives in the first space.
//!
//! It is made only when it is first needed: every call on a descriptor is slower once two host threads share the table.

use crate::{arch, call, carrier::Carrier, fail, isle, supervisor};
use alloc::{boxed::Box, collections::BTreeMap, sync::Arc, vec::Vec};
use core::ptr;
use core::sync::atomic::{
    AtomicBool, AtomicPtr, AtomicU64,
    Ordering::{Acquire, Release},
};
use holm_abi::{KICK_SIGNAL, calls::HostCall, fd};
use holm_base::{
    cpu::Cpu,
    space::{Space, SpaceId},
    sync::{Lock, spin_until},
};
use holm_kernel::UPCALLS;
use linux_raw_sys::general::*;

static CPU: Cpu = Cpu::new(None);

pub struct Watcher {
    /// An eventfd that makes the thread read `watched` again.
    bell: i32,
    watched: Lock<BTreeMap<i32, u32>>,
    /// Odd while the thread polls.
    phase: AtomicU64,
    unstarted: AtomicPtr<Carrier>,
    wanted: AtomicBool,
}

impl Watcher {
    /// Has the first event kick this process. It must come before the filter.
    pub fn new(process_id: u32) -> Self {
        for (command, value) in [(F_SETOWN, process_id), (F_SETSIG, KICK_SIGNAL), (F_SETFL, FASYNC)] {
            // SAFETY: no memory is involved.
            if unsafe { arch::syscall(__NR_fcntl, [fd::EVENTS as usize, command as usize, value as usize]) } != 0 {
                fail(format_args!("the host refused to signal events"));
            }
        }
        // SAFETY: no memory is involved.
        let bell = unsafe { arch::syscall(__NR_eventfd2, [0, O_NONBLOCK as usize]) } as i32;
        if bell < 0 {
            fail(format_args!("the host refused an eventfd; see `ulimit -n`"));
        }
        Self {
            bell,
            watched: Lock::default(),
            phase: AtomicU64::new(0),
            unstarted: AtomicPtr::default(),
            wanted: AtomicBool::new(false),
        }
    }

    /// Lets the thread be made from now on. Call it in the first space, and only once the filter is installed.
    pub fn prepare(&self, first: SpaceId) {
        // SAFETY: `start` makes the thread in that space.
        unsafe { Space::adopt_first(first, &CPU) };
        let maker = Carrier::current();
        self.unstarted.store(Box::into_raw(Box::new(Carrier::new(maker.space().clone(), 0))), Release);
        if supervisor::has_input(fd::EVENTS) {
            self.start(maker);
        }
    }

    /// Makes the thread, if it is still to be made and `maker` is in its space. It may run in a signal handler.
    pub fn start(&self, maker: &Carrier) {
        extern "C" fn begin(carrier: usize) -> ! {
            // SAFETY: `spawn` passes the carrier, which is never freed.
            let carrier = unsafe { &*(carrier as *const Carrier) };
            // SAFETY: this is the only thread to use `CPU`.
            unsafe { carrier.occupy(&CPU) };
            carrier.settle();
            carrier.bind(None);
            isle().watcher.run()
        }
        // SAFETY: the carrier is never freed.
        let Some(carrier) = (unsafe { self.unstarted.load(Acquire).as_ref() }) else { return };
        if Arc::ptr_eq(carrier.space(), maker.space()) && !self.unstarted.swap(ptr::null_mut(), Acquire).is_null() {
            carrier.spawn_thread(maker, begin);
        }
    }

    /// Whether a core has asked for the thread. The host may merge that kick with a timer's.
    pub fn is_wanted(&self) -> bool {
        self.wanted.load(Acquire)
    }

    pub fn watch(&self, fd: i32, events: u32) {
        // SAFETY: the carrier is never freed.
        if let Some(unstarted) = unsafe { self.unstarted.load(Acquire).as_ref() }.filter(|_| events != 0) {
            self.wanted.store(true, Release);
            unstarted.space().interrupt();
        }
        let mut watched = self.watched.lock();
        let before = if events == 0 { watched.remove(&fd) } else { watched.insert(fd, events) };
        let phase = self.phase.load(Acquire);
        drop(watched);
        if before.unwrap_or(0) != events && phase % 2 == 1 {
            self.use_bell(HostCall::Write);
            // A poll keeps its files open, and the caller may be about to close this one.
            spin_until(|| events != 0 || self.phase.load(Acquire) != phase);
        }
    }

    fn use_bell(&self, how: HostCall) {
        let mut count = 1u64;
        let piece = [&raw mut count as usize, size_of_val(&count)];
        // SAFETY: the call reads or writes `count`.
        unsafe { call(how, [self.bell as usize, piece.as_ptr() as usize, 1, !0, !0]) };
    }

    fn run(&self) -> ! {
        let entry = |(&fd, &events): (&i32, &u32)| pollfd { fd, events: events as i16, revents: 0 };
        // SAFETY: no memory is involved.
        unsafe { call(HostCall::Control, [fd::EVENTS as usize, F_SETFL as usize, 0]) };
        let mut set = Vec::new();
        loop {
            set.clear();
            set.extend([(&self.bell, &POLLIN), (&fd::EVENTS, &POLLIN)].map(entry));
            let watched = self.watched.lock();
            set.extend(watched.iter().map(entry));
            self.phase.fetch_add(1, Release);
            drop(watched);
            // SAFETY: the call reads and writes the set.
            unsafe { call(HostCall::Poll, [set.as_mut_ptr() as usize, set.len()]) };
            self.phase.fetch_add(1, Release);
            for ready in set.iter().filter(|entry| entry.revents != 0) {
                match ready.fd {
                    fd if fd == self.bell => self.use_bell(HostCall::Read),
                    fd::EVENTS => (UPCALLS.event)(supervisor::next_event()),
                    fd => {
                        self.watched.lock().remove(&fd);
                        (UPCALLS.ready)(fd);
                    }
                }
            }
        }
    }
}
