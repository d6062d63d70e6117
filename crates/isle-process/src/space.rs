//! Address spaces, each a host process with as many carriers as it has ever had cores in it at once.

use crate::{call, carrier::Carrier, isle};
use alloc::{sync::Arc, vec::Vec};
use core::{
    ptr,
    sync::atomic::{AtomicPtr, AtomicU32, Ordering::*},
};
use holm_abi::calls::{HostCall, clone};
use holm_base::{
    Result,
    arch::PAGE,
    cpu::{Cpu, HostCpu},
    space::SpaceId,
    sync::{Lock, Once, spin_until},
};
use linux_raw_sys::{general::*, prctl::PR_SET_PDEATHSIG};

/// The first slot is the watcher's.
const FIRST_SLOT: usize = 1;

#[derive(Default)]
pub struct HostSpace {
    process_id: AtomicU32,
    carriers: Lock<Vec<Arc<Carrier>>>,
    /// A carrier that waits for one of this space's threads to make its own, since no other can.
    request: AtomicPtr<Carrier>,
}

/// Dismissed carriers whose threads may not have noticed yet.
static LEAVING: Lock<Vec<Arc<Carrier>>> = Lock::new(Vec::new());

/// A space with one carrier, which has no thread yet.
pub fn create() -> (SpaceId, Arc<Carrier>) {
    let space = Arc::<HostSpace>::default();
    let first = Arc::new(Carrier::new(space.clone(), FIRST_SLOT));
    space.carriers.lock().push(first.clone());
    (SpaceId(Arc::as_ptr(&space) as usize), first)
}

/// # Safety
/// The space has not been destroyed, so its carriers keep it alive.
pub unsafe fn find(id: SpaceId) -> Arc<HostSpace> {
    // SAFETY: the caller's promise.
    unsafe {
        Arc::increment_strong_count(id.0 as *const HostSpace);
        Arc::from_raw(id.0 as *const HostSpace)
    }
}

pub fn fork() -> Result<SpaceId> {
    extern "C" fn begin(carrier: usize) -> ! {
        die_with_parent();
        Carrier::begin(carrier)
    }
    static PREPARED: Once<()> = Once::new();
    PREPARED.call_once(prepare_for_forks);
    let (id, first) = create();
    if let Err(error) = first.spawn(Carrier::current(), clone::SPACE, begin) {
        first.space().carriers.lock().clear();
        return Err(error);
    }
    first.space().set_process_id(first.id());
    first.set_free();
    Ok(id)
}

/// Spares each forked space a dozen page faults on the kernel's code. The host copies a mapping's page tables only if
/// it has been written to. The stack that the isle booted on, though, need not be copied at all.
fn prepare_for_forks() {
    let stack = &isle().boot_stack;
    let text = &isle().text;
    let (start, len) = (text.start / PAGE * PAGE, text.len() + text.start % PAGE);
    let protect = |rights: u32| [start, len, rights as usize];
    // SAFETY: the code stays executable throughout, and its contents do not change. The stack is unused.
    unsafe {
        call(HostCall::Advise, [stack.start, stack.len(), MADV_DONTFORK as usize]);
        call(HostCall::Advise, [start, len, MADV_POPULATE_READ as usize]);
        if call(HostCall::Protect, protect(PROT_READ | PROT_WRITE | PROT_EXEC)) == 0 {
            call(HostCall::Advise, [start, PAGE, MADV_POPULATE_WRITE as usize]);
            call(HostCall::Protect, protect(PROT_READ | PROT_EXEC));
        }
    }
}

pub fn die_with_parent() {
    // SAFETY: no memory is involved.
    unsafe { call(HostCall::Prctl, [PR_SET_PDEATHSIG as usize, SIGKILL as usize]) };
}

/// # Safety
/// As for `Isle::destroy_space`.
pub unsafe fn destroy(id: SpaceId) {
    // SAFETY: the caller's promise.
    let carriers = core::mem::take(&mut *unsafe { find(id) }.carriers.lock());
    carriers.iter().for_each(|carrier| carrier.dismiss());
    let mut leaving = LEAVING.lock();
    leaving.retain(|carrier| !carrier.is_gone());
    leaving.extend(carriers);
}

impl HostSpace {
    pub fn process_id(&self) -> u32 {
        self.process_id.load(Relaxed)
    }

    pub fn set_process_id(&self, id: u32) {
        self.process_id.store(id, Relaxed);
    }

    /// Claims a carrier for `cpu`: the one that last ran it, or any that is parked, or a new one.
    pub fn acquire(self: &Arc<Self>, cpu: &Cpu, home: Option<HostCpu>) -> &'static Carrier {
        let mut carriers = self.carriers.lock();
        let same = carriers.iter().position(|carrier| carrier.last_ran(cpu) && carrier.claim());
        let index = same.or_else(|| carriers.iter().position(|carrier| carrier.claim())).unwrap_or_else(|| {
            let new = Arc::new(Carrier::new(self.clone(), FIRST_SLOT + carriers.len()));
            self.request.store(Arc::as_ptr(&new).cast_mut(), SeqCst);
            match Carrier::current() {
                caller if Arc::ptr_eq(caller.space(), self) => self.serve_request(caller),
                _ => carriers[0].interrupt(),
            }
            spin_until(|| new.id() != 0);
            carriers.push(new);
            carriers.len() - 1
        });
        // SAFETY: a claimed carrier runs a core next, and a space with a core in it is not destroyed.
        let carrier = unsafe { &*Arc::as_ptr(&carriers[index]) };
        drop(carriers);
        carrier.bind(home);
        carrier
    }

    /// Makes one of the space's threads run the handler for kicks.
    pub fn interrupt(&self) {
        self.carriers.lock()[0].interrupt();
    }

    /// Makes the thread that `acquire` has asked for, if any. It may run in a signal handler, so it takes no lock.
    pub fn serve_request(&self, maker: &Carrier) {
        // SAFETY: `acquire` keeps the carrier alive.
        let Some(new) = (unsafe { self.request.swap(ptr::null_mut(), SeqCst).as_ref() }) else { return };
        new.spawn_thread(maker, Carrier::begin);
    }
}
