//! Kernel stacks, and switching between them. Each thread of a program has a fiber, and each core one to idle on.

use crate::{
    arch::{self, Frame, UserContext, UserState},
    cpu::{Cpu, HostCpu},
    isle::isle,
    space::Space,
    sync::Lock,
};
use alloc::{boxed::Box, sync::Arc, vec::Vec};
use core::{
    ops::Range,
    ptr::NonNull,
    sync::atomic::{AtomicUsize, Ordering},
};

/// No guard page lies between stacks, since all spaces share them: the kernel does not recurse without a small bound.
const STACK: usize = 128 << 10;

struct Stacks {
    unused: Range<usize>,
    /// The tops of freed stacks.
    free: Vec<usize>,
}

static STACKS: Lock<Stacks> = Lock::new(Stacks { unused: 0..0, free: Vec::new() });

/// # Safety
/// The memory is page-aligned and shared by all spaces, and is for stacks for ever.
pub unsafe fn claim_stacks(memory: Range<usize>) {
    STACKS.lock().unused = memory;
}

/// Runs on a new fiber, and names the fiber to run after it.
type Body = Box<dyn FnOnce(UserContext) -> Arc<Fiber> + Send>;

pub struct Fiber {
    /// The stack pointer to resume at, or 0 while the fiber runs.
    resume: AtomicUsize,
    /// Lies at the top of the stack.
    frame: NonNull<Frame>,
    body: Lock<Option<Body>>,
}

// SAFETY: the frame is used only by the core that took `resume`.
unsafe impl Send for Fiber {}
// SAFETY: the same.
unsafe impl Sync for Fiber {}

/// The stack pointer of a fiber that the holder alone may resume.
pub struct Suspended(pub usize);

impl Fiber {
    /// A fiber that will first enter a program in this state. `None` when no stack is left.
    pub fn new(user: &UserState) -> Option<Arc<Self>> {
        let mut stacks = STACKS.lock();
        let top = stacks.free.pop().or_else(|| stacks.unused.nth(STACK - 1).map(|last| last + 1))?;
        drop(stacks);
        let frame = NonNull::new((top - size_of::<Frame>()) as *mut Frame)?;
        // SAFETY: the stack is free, and a page's alignment suits the frame.
        let resume = unsafe {
            Frame::init(frame.as_ptr(), user);
            arch::first_stack(frame.addr().get(), begin)
        };
        Some(Arc::new(Self { resume: AtomicUsize::new(resume), frame, body: Lock::new(None) }))
    }

    /// Sets what the fiber does when it is first switched to.
    pub fn set_body(&self, body: impl FnOnce(UserContext) -> Arc<Fiber> + Send + 'static) {
        *self.body.lock() = Some(Box::new(body));
    }

    /// Suspends the caller and runs this fiber, as soon as it is suspended itself.
    #[inline]
    pub fn switch_to(self: Arc<Self>) {
        save_user_state();
        // The reference that the core held stays on this stack, so a suspended fiber is never freed.
        let previous = self.make_current(Cpu::current());
        // SAFETY: both fibers are alive, and `resume` lets one core at a time onto a stack.
        unsafe {
            arch::switch(&(*previous).resume, &(*Cpu::current().fiber.get()).resume);
            drop(Arc::from_raw(previous));
        }
        Cpu::current().finished.set(None);
    }

    /// Starts another core on this fiber, which has not run, in the caller's space.
    pub fn start_core(self: Arc<Self>, cpu: &'static Cpu, home: Option<HostCpu>) {
        let stack = self.claim(cpu);
        Space::current().install(cpu);
        isle().start(cpu, home, stack);
    }

    /// Leaves the stack that the isle booted on, for good.
    pub fn start_here(self: Arc<Self>) -> ! {
        let stack = self.claim(Cpu::current());
        // SAFETY: `claim` gave this core the fiber.
        unsafe { arch::resume(stack) }
    }

    fn claim(self: Arc<Self>, cpu: &Cpu) -> Suspended {
        let stack = self.resume.swap(0, Ordering::Acquire);
        assert!(stack != 0 && self.make_current(cpu).is_null(), "a core starts once, on a suspended fiber");
        Suspended(stack)
    }

    /// Hands the core a reference to this fiber, and returns the one that it had.
    fn make_current(self: Arc<Self>, cpu: &Cpu) -> *const Self {
        cpu.gate.set_frame(self.frame);
        cpu.fiber.replace(Arc::into_raw(self))
    }
}

impl Drop for Fiber {
    fn drop(&mut self) {
        STACKS.lock().free.push(self.frame.addr().get() + size_of::<Frame>());
    }
}

/// Puts away the program's registers that the kernel otherwise leaves in the CPU.
#[inline]
pub(crate) fn save_user_state() {
    // SAFETY: the frame is the running fiber's, and nothing refers to the parts that `save` writes.
    unsafe { Frame::save(Cpu::current().gate.frame()) }
}

extern "C" fn begin() -> ! {
    Cpu::current().finished.set(None);
    // SAFETY: the core holds a reference to the running fiber.
    let fiber = unsafe { &*Cpu::current().fiber.get() };
    let body = fiber.body.lock().take().expect("a fiber has a body before it runs");
    // SAFETY: this is the only context for the frame, and it cannot leave the fiber.
    let next = body(unsafe { UserContext::new(fiber.frame) });
    let cpu = Cpu::current();
    // SAFETY: the core's reference to this fiber outlives the switch in `finished`. The stack pointer goes to a word
    // that nobody reads, so the fiber is never resumed.
    unsafe {
        cpu.finished.set(Some(Arc::from_raw(next.make_current(cpu))));
        arch::switch(&AtomicUsize::new(0), &(*cpu.fiber.get()).resume);
    }
    unreachable!("a finished fiber was resumed")
}
