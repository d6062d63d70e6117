//! Predicts that a thread will sleep as soon as it has woken another, as both sides of a request and a reply do.
//!
//! The woken thread is then best run on the same core: its data is there, and no other core need be woken.

use core::{
    sync::atomic::{AtomicU8, AtomicU64, Ordering::Relaxed},
    time::Duration,
};
use holm_base::time::Instant;

/// Sleeping within this time of a wake is a hand-off.
pub const PROMPT: Duration = Duration::from_micros(2);
/// How many in a row it takes to expect the next.
const TRUSTED: u8 = 8;

/// Only the core that runs the thread touches this.
#[derive(Default)]
pub struct Habit {
    /// When the thread last woke another, unless it has slept since.
    woke: AtomicU64,
    streak: AtomicU8,
}

impl Habit {
    /// A new thread is likely to do as its maker does.
    pub fn inherit(&self) -> Self {
        Self { woke: 0.into(), streak: self.streak.load(Relaxed).into() }
    }

    pub fn hands_off(&self) -> bool {
        self.streak.load(Relaxed) >= TRUSTED && self.woke.load(Relaxed) == 0
    }

    pub fn note_wake(&self, now: Instant) {
        if self.woke.load(Relaxed) != 0 {
            self.streak.store(0, Relaxed);
        }
        self.woke.store(now.0, Relaxed);
    }

    pub fn note_sleep(&self, now: Instant) {
        let woke = self.woke.load(Relaxed);
        if woke != 0 {
            let streak = self.streak.load(Relaxed);
            // One late sleep may be the host's doing, so a long streak survives it.
            self.streak
                .store(if now - Instant(woke) < PROMPT { (streak + 1).min(2 * TRUSTED) } else { streak / 2 }, Relaxed);
            self.woke.store(0, Relaxed);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn round(habit: &Habit, work: Duration) -> bool {
        let expected = habit.hands_off();
        habit.note_wake(Instant(1));
        habit.note_sleep(Instant(1) + work);
        expected
    }

    #[test]
    fn only_a_steady_habit_is_trusted() {
        let (steady, mixed) = (Habit::default(), Habit::default());
        assert_eq!((0..100).filter(|_| round(&steady, PROMPT / 2)).count(), 100 - usize::from(TRUSTED));
        assert_eq!((0..100).filter(|turn| round(&mixed, PROMPT * (turn % 3 / 2))).count(), 0);
        assert_eq!((0..100).filter(|_| round(&steady, PROMPT)).count(), 2);
    }
}
