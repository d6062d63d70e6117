//! A queue of bytes that takes memory only as it fills.

use alloc::{boxed::Box, vec};
use holm_base::{
    Result,
    io::{Sink, Source},
};

const SMALLEST: usize = 256;

#[derive(Default)]
pub struct Ring {
    /// Its length is zero or a power of two.
    memory: Box<[u8]>,
    start: usize,
    len: usize,
}

impl Ring {
    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline]
    fn pieces(&self) -> (&[u8], &[u8]) {
        let (wrapped, first) = self.memory.split_at(self.start);
        let first = &first[..self.len.min(first.len())];
        (first, &wrapped[..self.len - first.len()])
    }

    #[cold]
    fn grow(&mut self, len: usize) {
        let mut memory = vec![0; len.next_power_of_two().max(SMALLEST)].into_boxed_slice();
        let (first, second) = self.pieces();
        memory[..first.len()].copy_from_slice(first);
        memory[first.len()..self.len].copy_from_slice(second);
        (self.memory, self.start) = (memory, 0);
    }

    /// Appends `len` bytes from `source`, or as many as come before a fault.
    #[inline]
    pub fn push(&mut self, source: &mut Source, len: usize) -> Result<usize> {
        if self.len + len > self.memory.len() {
            self.grow(self.len + len);
        }
        let end = (self.start + self.len) & self.memory.len().wrapping_sub(1);
        let straight = len.min(self.memory.len() - end);
        let mut taken = source.take(&mut self.memory[end..end + straight])?;
        if taken == straight && taken < len {
            taken += source.take(&mut self.memory[..len - straight]).unwrap_or(0);
        }
        self.len += taken;
        Ok(taken)
    }

    /// Copies out the oldest bytes, and keeps them.
    #[inline]
    pub fn peek(&self, sink: &mut Sink) -> Result<usize> {
        let (first, second) = self.pieces();
        let put = sink.put(first)?;
        Ok(put + if put == first.len() && !second.is_empty() { sink.put(second).unwrap_or(0) } else { 0 })
    }

    #[inline]
    pub fn discard(&mut self, len: usize) {
        let len = len.min(self.len);
        self.len -= len;
        // Starting afresh keeps a short exchange in the same few cache lines.
        self.start = if self.len == 0 { 0 } else { (self.start + len) & (self.memory.len() - 1) };
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use alloc::{collections::VecDeque, vec::Vec};
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn bytes_come_out_as_they_went_in(steps in prop::collection::vec((any::<bool>(), 0usize..700), 0..60)) {
            let (mut ring, mut model, mut counter) = (Ring::default(), VecDeque::new(), (0..251u8).cycle());
            let mut fullest = 0;
            for (push, len) in steps {
                if push {
                    let bytes: Vec<u8> = counter.by_ref().take(len).collect();
                    prop_assert_eq!(ring.push(&mut Source::kernel(&bytes), len), Ok(len));
                    model.extend(bytes);
                } else {
                    let mut bytes = vec![0; len];
                    let got = ring.peek(&mut Sink::kernel(&mut bytes)).unwrap();
                    ring.discard(got);
                    prop_assert!(model.drain(..len.min(model.len())).eq(bytes[..got].iter().copied()));
                }
                fullest = model.len().max(fullest);
                prop_assert_eq!(ring.len(), model.len());
                prop_assert!(ring.memory.len() <= SMALLEST.max(2 * fullest));
            }
        }
    }
}
