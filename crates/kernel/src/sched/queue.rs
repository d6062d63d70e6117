//! A fair run queue: the thread that has been charged least runs first.

use alloc::collections::VecDeque;

/// How far, in nanoseconds of charge, an arriving thread may stand from those already here. A sleeper gains no more
/// than this, and a thread from a busier core loses no more.
const SPREAD: u64 = 2_000_000;

pub struct RunQueue<T> {
    /// By rising charge. Most arrivals belong at one end.
    ready: VecDeque<(u64, T)>,
    /// The highest charge that was ever the lowest.
    floor: u64,
}

impl<T> Default for RunQueue<T> {
    fn default() -> Self {
        Self { ready: VecDeque::new(), floor: SPREAD }
    }
}

impl<T> RunQueue<T> {
    pub fn len(&self) -> usize {
        self.ready.len()
    }

    pub fn lowest(&self) -> Option<u64> {
        self.ready.front().map(|entry| entry.0)
    }

    /// Brings the floor up to the running thread's charge, as far as those that wait allow.
    pub fn advance(&mut self, running: u64) {
        self.floor = self.floor.max(self.lowest().map_or(running, |lowest| lowest.min(running)));
    }

    /// Adds a thread that has slept or comes from elsewhere.
    pub fn admit(&mut self, charge: u64, item: T) {
        self.insert(charge.clamp(self.floor - SPREAD, self.floor + SPREAD), item);
    }

    /// Adds a thread behind all others.
    pub fn append(&mut self, charge: u64, item: T) {
        self.insert(charge.max(self.ready.back().map_or(0, |entry| entry.0)), item);
    }

    pub fn insert(&mut self, charge: u64, item: T) {
        let index = self.ready.partition_point(|entry| entry.0 <= charge);
        self.ready.insert(index, (charge, item));
    }

    pub fn pop(&mut self) -> Option<(u64, T)> {
        self.ready.pop_front().inspect(|entry| self.floor = self.floor.max(entry.0))
    }

    /// Removes the first thread that is `wanted`.
    pub fn steal(&mut self, wanted: impl Fn(&T) -> bool) -> Option<(u64, T)> {
        self.ready.remove(self.ready.iter().position(|entry| wanted(&entry.1))?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn busy_threads_get_equal_time(threads in prop::collection::vec((any::<u32>(), 100_000..SPREAD), 2..8)) {
            let mut queue = RunQueue::default();
            threads.iter().enumerate().for_each(|(index, thread)| queue.admit(u64::from(thread.0), index));
            let mut time = vec![0; threads.len()];
            for _ in 0..2000 {
                let (charge, index) = queue.pop().unwrap();
                time[index] += threads[index].1;
                queue.insert(charge + threads[index].1, index);
            }
            prop_assert!(time.iter().max().unwrap() - time.iter().min().unwrap() <= 3 * SPREAD);
        }

        #[test]
        fn a_yielding_thread_runs_last(charges in prop::collection::vec(any::<u32>(), 0..20)) {
            let mut queue = RunQueue::default();
            charges.iter().for_each(|&charge| queue.insert(charge.into(), false));
            queue.append(0, true);
            prop_assert_eq!(core::iter::from_fn(|| queue.pop()).position(|entry| entry.1), Some(charges.len()));
        }
    }
}
