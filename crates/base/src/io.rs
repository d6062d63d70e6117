//! The buffers of a read or a write, which may be a program's or the kernel's, in one piece or many.

use crate::{
    Errno, Result, arch,
    user::{Addr, UserPtr},
};
use alloc::vec::Vec;
use core::marker::PhantomData;

/// The most that one call moves, as on Linux.
pub const MAX_TRANSFER: usize = i32::MAX as usize & !(arch::PAGE - 1);

/// Laid out as an `iovec`.
#[derive(Clone, Copy, zerocopy::FromBytes)]
#[repr(C)]
pub struct Piece {
    start: usize,
    len: usize,
}

/// A cursor over buffers. Use it as a [`Sink`] or a [`Source`].
pub struct Buffers<'a, const WRITABLE: bool> {
    /// What is left of the piece under the cursor.
    piece: Piece,
    /// The pieces after it, last first.
    rest: Vec<Piece>,
    remaining: usize,
    _borrow: PhantomData<(&'a mut [u8], *mut u8)>,
}

/// Memory to fill.
pub type Sink<'a> = Buffers<'a, true>;
/// Memory to take bytes from.
pub type Source<'a> = Buffers<'a, false>;

impl<const WRITABLE: bool> Buffers<'_, WRITABLE> {
    #[inline]
    fn whole(start: usize, len: usize) -> Self {
        Self { piece: Piece { start, len }, rest: Vec::new(), remaining: len, _borrow: PhantomData }
    }

    #[inline]
    pub fn user(start: UserPtr<u8>, len: usize) -> Result<Self> {
        start.addr().check(len)?;
        Ok(Self::whole(start.addr().0, len.min(MAX_TRANSFER)))
    }

    /// From a program's array of `iovec`s.
    pub fn user_vector(pieces: UserPtr<Piece>, count: usize) -> Result<Self> {
        if count > linux_raw_sys::general::UIO_MAXIOV as usize {
            return Err(Errno::EINVAL);
        }
        let mut all = Self::whole(0, 0);
        all.rest = pieces.read_vec(count)?;
        for piece in &mut all.rest {
            isize::try_from(piece.len).map_err(|_| Errno::EINVAL)?;
            Addr(piece.start).check(piece.len)?;
            piece.len = piece.len.min(MAX_TRANSFER - all.remaining);
            all.remaining += piece.len;
        }
        all.rest.retain(|piece| piece.len > 0);
        all.rest.reverse();
        all.piece = all.rest.pop().unwrap_or(all.piece);
        Ok(all)
    }

    #[inline]
    pub fn remaining(&self) -> usize {
        self.remaining
    }

    /// Moves the cursor on by `len`, or to the end.
    #[inline]
    pub fn skip(&mut self, len: usize) {
        let mut len = len.min(self.remaining);
        self.remaining -= len;
        while len >= self.piece.len {
            let Some(next) = self.rest.pop() else { break };
            len -= self.piece.len;
            self.piece = next;
        }
        self.piece = Piece { start: self.piece.start + len, len: self.piece.len - len };
    }

    /// Lends the next `limit` bytes or fewer, as `iovec`s, to a host call, and moves on by what that returns.
    #[inline(always)]
    pub fn lend(&mut self, limit: usize, call: impl FnOnce(&[Piece]) -> Result<usize>) -> Result<usize> {
        let mut room = limit;
        let mut clip = |piece: &Piece| {
            let len = piece.len.min(room);
            room -= len;
            Piece { len, ..*piece }
        };
        let (one, many);
        let pieces: &[Piece] = if self.rest.is_empty() {
            one = [clip(&self.piece)];
            &one
        } else {
            many = [self.piece].iter().chain(self.rest.iter().rev()).map(clip).collect::<Vec<_>>();
            &many
        };
        let moved = call(pieces)?;
        self.skip(moved);
        Ok(moved)
    }

    /// Runs `copy(buffer address, bytes done, length)` over up to `len` bytes. A fault ends it early, and is an error
    /// only if nothing was copied.
    #[inline]
    fn transfer(&mut self, len: usize, mut copy: impl FnMut(usize, usize, usize) -> Result<()>) -> Result<usize> {
        let len = len.min(self.remaining);
        let (mut done, mut by_page) = (0, false);
        while done < len {
            let room = if by_page { arch::PAGE - self.piece.start % arch::PAGE } else { usize::MAX };
            let step = self.piece.len.min(len - done).min(room);
            match copy(self.piece.start, done, step) {
                Ok(()) => {
                    self.skip(step);
                    done += step;
                }
                Err(_) if !by_page => by_page = true,
                Err(fault) if done == 0 => return Err(fault),
                Err(_) => break,
            }
        }
        Ok(done)
    }
}

impl<'a> Sink<'a> {
    pub fn kernel(memory: &'a mut [u8]) -> Self {
        Self::whole(memory.as_mut_ptr().expose_provenance(), memory.len())
    }

    /// Copies in as much of `bytes` as fits, and tells how much that was.
    #[inline]
    pub fn put(&mut self, bytes: &[u8]) -> Result<usize> {
        // SAFETY: each piece is a program's or is borrowed mutably, and `transfer` stays within `bytes`.
        self.transfer(bytes.len(), |to, done, len| unsafe { arch::copy_user(to as _, bytes.as_ptr().add(done), len) })
    }

    pub fn put_zeros(&mut self, len: usize) -> Result<usize> {
        // SAFETY: each piece is a program's or is borrowed mutably.
        self.transfer(len, |to, _, len| unsafe { arch::zero_user(to as _, len) })
    }
}

impl<'a> Source<'a> {
    pub fn kernel(memory: &'a [u8]) -> Self {
        Self::whole(memory.as_ptr().expose_provenance(), memory.len())
    }

    /// Fills as much of `bytes` as it can, and tells how much that was.
    #[inline]
    pub fn take(&mut self, bytes: &mut [u8]) -> Result<usize> {
        let to = bytes.as_mut_ptr();
        // SAFETY: each piece is a program's or is borrowed, and `transfer` stays within `bytes`.
        self.transfer(bytes.len(), |from, done, len| unsafe { arch::copy_user(to.add(done), from as _, len) })
    }
}
