//! A process's descriptor table.
//!
//! Each slot has its own lock and never moves, so a look-up touches nothing that other descriptors use.

use super::{File, locks};
use crate::task::Task;
use alloc::{boxed::Box, sync::Arc, vec::Vec};
use holm_base::{
    Errno, Result,
    sync::{Lock, Once},
};
use linux_raw_sys::general::{AT_FDCWD, RLIMIT_NOFILE};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Fd(pub i32);

impl Fd {
    /// In place of a folder's descriptor: the working folder.
    pub const CWD: Self = Self(AT_FDCWD);
}

type Slot = Lock<Option<Arc<File>>>;

/// The slots in the first block. Each further block has twice as many as the one before.
const FIRST: usize = 16;
const BLOCKS: usize = 17;
/// The most descriptors that a table holds, whatever the limit says.
const MOST: usize = 1 << 20;

pub struct Descriptors {
    blocks: [Once<Box<[Slot]>>; BLOCKS],
    numbers: Lock<Numbers>,
}

#[derive(Clone, Default)]
struct Numbers {
    used: Bits,
    close_on_exec: Bits,
    /// Every number below this one is used.
    search_from: usize,
}

#[derive(Clone, Default)]
struct Bits(Vec<u64>);

impl Bits {
    fn get(&self, index: usize) -> bool {
        self.0.get(index / 64).is_some_and(|word| word >> (index % 64) & 1 != 0)
    }

    fn set(&mut self, index: usize, value: bool) {
        if self.0.len() <= index / 64 {
            self.0.resize(index / 64 + 1, 0);
        }
        let word = &mut self.0[index / 64];
        *word = *word & !(1 << (index % 64)) | u64::from(value) << (index % 64);
    }

    fn first_clear(&self, mut from: usize) -> usize {
        while let Some(word) = self.0.get(from / 64) {
            match !word >> (from % 64) {
                0 => from = (from / 64 + 1) * 64,
                clear => return from + clear.trailing_zeros() as usize,
            }
        }
        from
    }

    fn ones(&self) -> impl Iterator<Item = usize> {
        self.0.iter().enumerate().flat_map(|(index, &word)| {
            core::iter::successors(Some(word), |word| Some(word & word.wrapping_sub(1)))
                .take_while(|&word| word != 0)
                .map(move |word| index * 64 + word.trailing_zeros() as usize)
        })
    }
}

#[inline]
fn position(number: usize) -> (usize, usize) {
    let block = (number / FIRST + 1).ilog2() as usize;
    (block, number + FIRST - (FIRST << block))
}

fn limit(task: &Task) -> usize {
    MOST.min(task.process.limit(RLIMIT_NOFILE).soft as usize)
}

impl Descriptors {
    pub(super) fn new() -> Arc<Self> {
        Arc::new(Self { blocks: [const { Once::new() }; BLOCKS], numbers: Lock::default() })
    }

    #[inline]
    fn slot(&self, fd: Fd) -> Option<&Slot> {
        let (block, index) = position(fd.0 as u32 as usize);
        self.blocks.get(block)?.get()?.get(index)
    }

    fn make_slot(&self, number: usize) -> &Slot {
        let (block, index) = position(number);
        &self.blocks[block].call_once(|| (0..FIRST << block).map(|_| Slot::default()).collect())[index]
    }

    fn put(&self, numbers: &mut Numbers, number: usize, file: Arc<File>, close_on_exec: bool) -> Option<Arc<File>> {
        numbers.used.set(number, true);
        numbers.close_on_exec.set(number, close_on_exec);
        self.make_slot(number).lock().replace(file)
    }

    pub(super) fn inherit(&self, fd: Fd, file: Arc<File>) {
        if (fd.0 as usize) < MOST {
            self.put(&mut self.numbers.lock(), fd.0 as usize, file, false);
        }
    }

    #[inline]
    pub fn get(&self, fd: Fd) -> Result<Arc<File>> {
        self.slot(fd).and_then(|slot| slot.lock().clone()).ok_or(Errno::EBADF)
    }

    /// As [`get`](Self::get), but gives `None` for a file such as `/dev/null`. Counting a reference to it would take
    /// longer than the rest of the write.
    #[inline]
    pub fn get_for_writing(&self, fd: Fd) -> Result<Option<Arc<File>>> {
        let slot = self.slot(fd).ok_or(Errno::EBADF)?.lock();
        slot.as_ref().map(|file| (!file.discards).then(|| file.clone())).ok_or(Errno::EBADF)
    }

    /// As [`get`](Self::get), but refuses a descriptor that is only a path.
    #[inline]
    pub fn get_open(&self, fd: Fd) -> Result<Arc<File>> {
        self.get(fd).and_then(|file| if file.is_path_only() { Err(Errno::EBADF) } else { Ok(file) })
    }

    /// Gives a file the lowest free number.
    pub fn add(&self, task: &Task, file: Arc<File>, close_on_exec: bool) -> Result<Fd> {
        self.add_made(task, 0, close_on_exec, || Ok(file))
    }

    /// `F_DUPFD`.
    pub fn add_from(&self, task: &Task, lowest: usize, file: Arc<File>, close_on_exec: bool) -> Result<Fd> {
        if lowest >= limit(task) {
            return Err(Errno::EINVAL);
        }
        self.add_made(task, lowest, close_on_exec, || Ok(file))
    }

    /// Takes the number before it calls `make`, so that nothing is created or truncated when the table is full.
    pub fn add_made(
        &self,
        task: &Task,
        lowest: usize,
        close_on_exec: bool,
        make: impl FnOnce() -> Result<Arc<File>>,
    ) -> Result<Fd> {
        let limit = limit(task);
        let number = {
            let mut numbers = self.numbers.lock();
            let number = numbers.used.first_clear(lowest.max(numbers.search_from));
            if number >= limit {
                return Err(Errno::EMFILE);
            }
            if lowest <= numbers.search_from {
                numbers.search_from = number + 1;
            }
            numbers.used.set(number, true);
            numbers.close_on_exec.set(number, close_on_exec);
            number
        };
        let file = make().inspect_err(|_| self.numbers.lock().free(number))?;
        *self.make_slot(number).lock() = Some(file);
        Ok(Fd(number as i32))
    }

    /// Gives a file this number, and closes what had it.
    pub fn replace(&self, task: &Task, fd: Fd, file: Arc<File>, close_on_exec: bool) -> Result<()> {
        let number = usize::try_from(fd.0).ok().filter(|&number| number < limit(task)).ok_or(Errno::EBADF)?;
        let mut numbers = self.numbers.lock();
        if numbers.used.get(number) && self.make_slot(number).lock().is_none() {
            return Err(Errno::EBUSY);
        }
        let old = self.put(&mut numbers, number, file, close_on_exec);
        drop(numbers);
        old.inspect(|old| locks::file_closed(task, old));
        Ok(())
    }

    pub fn close(&self, task: &Task, fd: Fd) -> Result<()> {
        let mut numbers = self.numbers.lock();
        let file = self.slot(fd).and_then(|slot| slot.lock().take()).ok_or(Errno::EBADF)?;
        numbers.free(fd.0 as usize);
        drop(numbers);
        locks::file_closed(task, &file);
        Ok(())
    }

    pub fn closes_on_exec(&self, fd: Fd) -> Result<bool> {
        let numbers = self.numbers.lock();
        self.check(fd).map(|()| numbers.close_on_exec.get(fd.0 as usize))
    }

    pub fn set_close_on_exec(&self, fd: Fd, value: bool) -> Result<()> {
        let mut numbers = self.numbers.lock();
        self.check(fd).map(|()| numbers.close_on_exec.set(fd.0 as usize, value))
    }

    fn check(&self, fd: Fd) -> Result<()> {
        self.slot(fd).filter(|slot| slot.lock().is_some()).map(drop).ok_or(Errno::EBADF)
    }

    /// The numbers in use, ascending.
    pub fn numbers(&self) -> Vec<Fd> {
        self.numbers.lock().used.ones().map(|number| Fd(number as i32)).collect()
    }

    /// A round number above every descriptor that has been used.
    pub fn capacity(&self) -> usize {
        (self.numbers.lock().used.0.len() * 64).next_power_of_two().max(64)
    }

    pub fn duplicate(&self) -> Arc<Self> {
        let copy = Self::new();
        let (numbers, mut new_numbers) = (self.numbers.lock(), Numbers::default());
        for number in numbers.used.ones() {
            if let Ok(file) = self.get(Fd(number as i32)) {
                copy.put(&mut new_numbers, number, file, numbers.close_on_exec.get(number));
            }
        }
        *copy.numbers.lock() = new_numbers;
        copy
    }

    pub fn close_on_exec(&self, task: &Task) {
        let marked = self.numbers.lock().close_on_exec.clone();
        for number in marked.ones() {
            let _ = self.close(task, Fd(number as i32));
        }
    }
}

impl Numbers {
    fn free(&mut self, number: usize) {
        self.used.set(number, false);
        self.close_on_exec.set(number, false);
        self.search_from = self.search_from.min(number);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use alloc::collections::BTreeSet;
    use proptest::prelude::*;

    #[test]
    fn every_number_has_a_slot_of_its_own() {
        let slots = (0..BLOCKS).flat_map(|block| (0..FIRST << block).map(move |index| (block, index)));
        assert!(slots.take(MOST).eq((0..MOST).map(position)));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn bits_behave_as_a_set(
            changes in prop::collection::vec((0usize..140, prop::bool::weighted(0.95)), 0..900),
            from in 0usize..200,
        ) {
            let (mut bits, mut model) = (Bits::default(), BTreeSet::new());
            for (index, value) in changes {
                bits.set(index, value);
                if value { model.insert(index) } else { model.remove(&index) };
            }
            prop_assert!(bits.ones().eq(model.iter().copied()));
            prop_assert_eq!(Some(bits.first_clear(from)), (from..).find(|index| !model.contains(index)));
        }
    }
}
