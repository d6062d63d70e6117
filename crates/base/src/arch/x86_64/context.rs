//! A thread's registers while the kernel runs.
//!
//! Entry saves the general registers and XMM0-15, which are all that kernel code changes. FS and the other vector
//! state stay in the CPU until the thread is switched out or takes a signal.

use super::{gate, vectors::VectorImage};
use crate::user::Addr;
use core::{arch::asm, ptr::NonNull};

/// In the order of Linux's `sigcontext`.
#[derive(Debug, Clone, Copy, Default, zerocopy::FromBytes)]
#[repr(C)]
pub struct Registers {
    pub r8: usize,
    pub r9: usize,
    pub r10: usize,
    pub r11: usize,
    pub r12: usize,
    pub r13: usize,
    pub r14: usize,
    pub r15: usize,
    pub rdi: usize,
    pub rsi: usize,
    pub rbp: usize,
    pub rbx: usize,
    pub rdx: usize,
    pub rax: usize,
    pub rcx: usize,
    pub rsp: usize,
    pub rip: usize,
    pub rflags: usize,
}

impl Registers {
    pub const SYSCALL_LENGTH: usize = 2;

    /// As at the start of a program.
    pub fn starting(ip: Addr, sp: Addr) -> Self {
        Self { rip: ip.0, rsp: sp.0, rflags: 0x202, ..Self::default() }
    }

    pub fn ip(&self) -> Addr {
        Addr(self.rip)
    }

    pub fn set_ip(&mut self, ip: Addr) {
        self.rip = ip.0;
    }

    pub fn sp(&self) -> Addr {
        Addr(self.rsp)
    }

    pub fn set_sp(&mut self, sp: Addr) {
        self.rsp = sp.0;
    }

    /// A system call's number on entry, and its result afterwards.
    #[inline]
    pub fn value(&self) -> usize {
        self.rax
    }

    #[inline]
    pub fn set_value(&mut self, value: usize) {
        self.rax = value;
    }

    #[inline]
    pub fn args(&self) -> [usize; 6] {
        [self.rdi, self.rsi, self.rdx, self.r10, self.r8, self.r9]
    }
}

/// An exception, described as Linux would to a handler.
#[derive(Debug, Clone, Copy, Default)]
pub struct Fault {
    pub signal: u8,
    pub code: i32,
    pub address: Addr,
    /// The processor's vector and error code.
    pub vector: u64,
    pub error: u64,
}

/// Why a program stopped running.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[repr(u32)]
pub enum Trap {
    /// A system call through a patched site.
    Call,
    /// A `syscall` instruction.
    SlowCall,
    /// See [`UserContext::fault`].
    Fault,
    Kick,
}

#[repr(C)]
pub(crate) struct Frame {
    pub(super) registers: Registers,
    thread_pointer: usize,
    /// Whether the frame, and not the CPU, holds the thread pointer; and the same for the vector state beyond XMM.
    pointer_saved: bool,
    pub(super) vectors_saved: bool,
    pub(super) fault: Fault,
    pub(super) vectors: VectorImage,
}

/// The state in which a new fiber first enters a program.
#[derive(Default)]
pub struct UserState<'a> {
    pub registers: Registers,
    pub thread_pointer: Addr,
    /// `None` is the state at the start of a program.
    pub vectors: Option<&'a VectorImage>,
}

impl Frame {
    /// # Safety
    /// `frame` is memory for a frame, and nothing refers to it.
    pub(crate) unsafe fn init(frame: *mut Self, user: &UserState) {
        // SAFETY: the caller's promise. Stack memory starts as zeros and is never uninitialised; the two flags, which
        // alone have invalid patterns, are written before a reference is made.
        let frame = unsafe {
            (&raw mut (*frame).pointer_saved).write(true);
            (&raw mut (*frame).vectors_saved).write(true);
            &mut *frame
        };
        frame.registers = user.registers;
        frame.thread_pointer = user.thread_pointer.0;
        match user.vectors {
            Some(vectors) => frame.vectors.bytes_mut().copy_from_slice(vectors.bytes()),
            None => frame.vectors.reset(),
        }
    }

    /// # Safety
    /// `frame` is the running fiber's. What is not yet saved is not borrowed, since borrowing saves it.
    #[inline]
    pub(crate) unsafe fn save(frame: *mut Self) {
        // SAFETY: the caller's promise; `probe` has checked that `rdfsbase` works.
        unsafe {
            if !(*frame).pointer_saved {
                asm!("rdfsbase {}", out(reg)(*frame).thread_pointer, options(nomem, nostack, preserves_flags));
                (*frame).pointer_saved = true;
            }
            if !(*frame).vectors_saved {
                (*frame).vectors.save();
                (*frame).vectors_saved = true;
            }
        }
    }
}

/// A fiber's way into its program.
pub struct UserContext(NonNull<Frame>);

impl UserContext {
    /// # Safety
    /// `frame` is the running fiber's, and has no other context.
    pub(crate) unsafe fn new(frame: NonNull<Frame>) -> Self {
        Self(frame)
    }

    #[inline]
    pub fn registers(&self) -> &Registers {
        // SAFETY: only `run` changes the registers behind this context, and it borrows it mutably.
        unsafe { &(*self.0.as_ptr()).registers }
    }

    #[inline]
    pub fn registers_mut(&mut self) -> &mut Registers {
        // SAFETY: as above.
        unsafe { &mut (*self.0.as_ptr()).registers }
    }

    /// The last exception.
    pub fn fault(&self) -> Fault {
        // SAFETY: as above.
        unsafe { (*self.0.as_ptr()).fault }
    }

    fn saved(&mut self) -> &mut Frame {
        // SAFETY: the context cannot leave its fiber, and nothing else writes to a frame that is wholly saved.
        unsafe {
            Frame::save(self.0.as_ptr());
            self.0.as_mut()
        }
    }

    pub fn thread_pointer(&mut self) -> Addr {
        Addr(self.saved().thread_pointer)
    }

    /// Fails for an address that is not a program's.
    pub fn set_thread_pointer(&mut self, pointer: Addr) -> crate::Result<()> {
        pointer.check(0)?;
        self.saved().thread_pointer = pointer.0;
        Ok(())
    }

    pub fn vectors(&mut self) -> &mut VectorImage {
        &mut self.saved().vectors
    }

    /// The state for a thread that continues from here.
    pub fn state(&mut self) -> UserState<'_> {
        let frame = self.saved();
        UserState {
            registers: frame.registers,
            thread_pointer: Addr(frame.thread_pointer),
            vectors: Some(&frame.vectors),
        }
    }

    /// Runs the program until it next needs the kernel.
    #[inline(always)]
    pub fn run(&mut self) -> Trap {
        // SAFETY: the frame is the running fiber's, and is not otherwise borrowed.
        unsafe {
            let frame = self.0.as_ptr();
            if (*frame).pointer_saved | (*frame).vectors_saved {
                Self::restore(&mut *frame);
            }
            gate::run(frame)
        }
    }

    #[inline(never)]
    fn restore(frame: &mut Frame) {
        if core::mem::take(&mut frame.pointer_saved) {
            // A non-canonical value would fault here, in the kernel.
            let pointer = ((frame.thread_pointer as isize) << 16) >> 16;
            // SAFETY: the kernel does not use FS.
            unsafe { asm!("wrfsbase {}", in(reg) pointer, options(nomem, nostack, preserves_flags)) };
        }
        if core::mem::take(&mut frame.vectors_saved) {
            frame.vectors.restore();
        }
    }
}
