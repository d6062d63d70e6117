//! A program's memory. It is only ever copied, and a fault in the copy is `EFAULT`.

use crate::{Errno, Result, arch};
use alloc::vec::Vec;
use core::{
    fmt,
    marker::PhantomData,
    mem::MaybeUninit,
    ops,
    sync::atomic::{AtomicUsize, Ordering},
};
use linux_raw_sys::general as linux;

static TOP: AtomicUsize = AtomicUsize::new(0);

pub(crate) fn set_top(top: Addr) {
    TOP.store(top.0, Ordering::Relaxed);
}

/// An address in some program's space.
#[derive(
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    zerocopy::FromBytes,
    zerocopy::IntoBytes,
    zerocopy::Immutable,
)]
#[repr(transparent)]
pub struct Addr(pub usize);

impl Addr {
    pub const NULL: Self = Self(0);

    /// Where programs' addresses end and the kernel's begin.
    #[inline]
    pub fn top() -> Self {
        Self(TOP.load(Ordering::Relaxed))
    }

    pub fn is_null(self) -> bool {
        self.0 == 0
    }

    pub fn is_page_aligned(self) -> bool {
        self.0.is_multiple_of(arch::PAGE)
    }

    pub fn align_down(self, to: usize) -> Self {
        Self(self.0 & !(to - 1))
    }

    pub fn align_up(self, to: usize) -> Self {
        (self + (to - 1)).align_down(to)
    }

    /// The address as a pointer in the current space.
    #[inline]
    pub fn ptr<T>(self) -> UserPtr<T> {
        UserPtr(self, PhantomData)
    }

    /// Fails unless `len` bytes from here lie below the kernel.
    #[inline]
    pub fn check(self, len: usize) -> Result<()> {
        if self.0.checked_add(len).is_some_and(|end| end <= Self::top().0) { Ok(()) } else { Err(Errno::EFAULT) }
    }
}

/// Arithmetic wraps: a program may pass any address, and the range is checked when it is used.
impl ops::Add<usize> for Addr {
    type Output = Self;

    fn add(self, bytes: usize) -> Self {
        Self(self.0.wrapping_add(bytes))
    }
}

impl ops::Sub<usize> for Addr {
    type Output = Self;

    fn sub(self, bytes: usize) -> Self {
        Self(self.0.wrapping_sub(bytes))
    }
}

impl ops::Sub for Addr {
    type Output = usize;

    fn sub(self, lower: Self) -> usize {
        self.0.wrapping_sub(lower.0)
    }
}

impl fmt::Debug for Addr {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:#x}", self.0)
    }
}

/// Data that may cross to a program and back: what derives zerocopy's traits, and Linux's own structures. `By` only
/// keeps those two kinds apart, and is always inferred.
///
/// # Safety
/// Every pattern of bits is a value of the type.
pub unsafe trait Plain<By>: Copy {}

pub enum ByZerocopy {}
pub enum ByLinux {}

// SAFETY: that is what `FromBytes` means.
unsafe impl<T: zerocopy::FromBytes + Copy> Plain<ByZerocopy> for T {}
// SAFETY: an array adds no bits of its own.
unsafe impl<T: Plain<ByLinux>, const N: usize> Plain<ByLinux> for [T; N] {}

macro_rules! linux_structures {
    ($($name:ty),* $(,)?) => {$(
        // SAFETY: a C structure of integers and raw pointers.
        unsafe impl Plain<ByLinux> for $name {}
    )*};
}

linux_structures! {
    linux::__kernel_timespec, linux::__kernel_old_timeval, linux::__kernel_itimerspec, linux::__kernel_old_itimerval,
    linux::epoll_event, linux::flock, linux::iovec, linux::open_how, linux::pollfd, linux::rusage,
    linux::stat, linux::statfs, linux::statx, linux::termios, linux::termios2, linux::winsize,
}

/// The value whose bits are all zero.
pub fn zeroed<T: Plain<By>, By>() -> T {
    // SAFETY: every pattern of bits is a `T`.
    unsafe { MaybeUninit::zeroed().assume_init() }
}

/// A pointer that a program gave. It cannot leave its thread, so it is used in that thread's space alone.
pub struct UserPtr<T>(Addr, PhantomData<*mut T>);

impl<T> Clone for UserPtr<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for UserPtr<T> {}

impl<T> UserPtr<T> {
    pub fn addr(self) -> Addr {
        self.0
    }

    pub fn is_null(self) -> bool {
        self.0.is_null()
    }

    pub fn non_null(self) -> Option<Self> {
        (!self.is_null()).then_some(self)
    }

    /// The element `index` places on.
    pub fn at(self, index: usize) -> Self {
        (self.0 + index.wrapping_mul(size_of::<T>())).ptr()
    }

    #[inline]
    pub fn read<By>(self) -> Result<T>
    where
        T: Plain<By>,
    {
        let mut value = zeroed();
        self.read_slice(core::slice::from_mut(&mut value))?;
        Ok(value)
    }

    #[inline]
    pub fn write<By>(self, value: &T) -> Result<()>
    where
        T: Plain<By>,
    {
        self.write_slice(core::slice::from_ref(value))
    }

    /// `None` for a null pointer.
    #[inline]
    pub fn read_optional<By>(self) -> Result<Option<T>>
    where
        T: Plain<By>,
    {
        self.non_null().map(Self::read).transpose()
    }

    /// Does nothing for a null pointer.
    #[inline]
    pub fn write_optional<By>(self, value: &T) -> Result<()>
    where
        T: Plain<By>,
    {
        self.non_null().map_or(Ok(()), |to| to.write(value))
    }

    #[inline]
    pub fn read_slice<By>(self, to: &mut [T]) -> Result<()>
    where
        T: Plain<By>,
    {
        self.0.check(size_of_val(to))?;
        // SAFETY: the source is a program's, and any bits may be written to `to`.
        unsafe { arch::copy_user(to.as_mut_ptr().cast(), self.0.0 as *const u8, size_of_val(to)) }
    }

    #[inline]
    pub fn write_slice<By>(self, from: &[T]) -> Result<()>
    where
        T: Plain<By>,
    {
        self.0.check(size_of_val(from))?;
        // SAFETY: the destination is a program's.
        unsafe { arch::copy_user(self.0.0 as *mut u8, from.as_ptr().cast(), size_of_val(from)) }
    }

    /// The caller bounds `count`.
    pub fn read_vec<By>(self, count: usize) -> Result<Vec<T>>
    where
        T: Plain<By>,
    {
        let mut values = alloc::vec![zeroed(); count];
        self.read_slice(&mut values)?;
        Ok(values)
    }
}

impl UserPtr<u8> {
    /// Reads a C string, without its terminator. `ENAMETOOLONG` if the first `limit` bytes do not hold one.
    pub fn read_string(self, limit: usize) -> Result<Vec<u8>> {
        let mut text = Vec::new();
        while text.len() < limit {
            let mut piece = [0; 128];
            let from = self.at(text.len());
            let len = piece.len().min(limit - text.len()).min(arch::PAGE - from.0.0 % arch::PAGE);
            from.read_slice(&mut piece[..len])?;
            let end = piece[..len].iter().position(|&byte| byte == 0);
            // Room for the terminator that a host call will want.
            text.reserve(end.unwrap_or(len) + 1);
            text.extend_from_slice(&piece[..end.unwrap_or(len)]);
            if end.is_some() {
                return Ok(text);
            }
        }
        Err(Errno::ENAMETOOLONG)
    }

    /// Writes two bytes in one store, so that a thread which executes them sees both or neither.
    pub fn write_at_once(self, pair: [u8; 2]) -> Result<()> {
        self.0.check(pair.len())?;
        // SAFETY: the bytes are a program's.
        unsafe { arch::store_user_pair(self.0.0 as *mut u8, pair) }
    }

    pub fn fill_with_zeros(self, len: usize) -> Result<()> {
        self.0.check(len)?;
        // SAFETY: the memory is a program's.
        unsafe { arch::zero_user(self.0.0 as *mut u8, len) }
    }
}

impl UserPtr<u32> {
    /// Atomically replaces the word with what `change` makes of it, unless that is `None`. Returns the old value.
    pub fn update(self, mut change: impl FnMut(u32) -> Option<u32>) -> Result<u32> {
        let mut old = self.read()?;
        while let Some(new) = change(old) {
            // SAFETY: `read` has checked that the word is a program's.
            let found = unsafe { arch::exchange_user(self.0.0 as *mut u32, old, new) }?;
            if found == old {
                break;
            }
            old = found;
        }
        Ok(old)
    }
}
