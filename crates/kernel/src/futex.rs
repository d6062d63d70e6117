//! Futexes: sleeping on a word of a program's memory.

use crate::{memory::WordKey, process::Pid, sched::Thread, task::Task};
use alloc::{boxed::Box, collections::VecDeque, sync::Arc};
use core::sync::atomic::Ordering::{Acquire, Release};
use holm_base::{
    Errno, Result,
    sync::{Guard, Lock, Once},
    time::Instant,
    user::{Addr, UserPtr},
};
use linux_raw_sys::general::{FUTEX_OWNER_DIED, FUTEX_TID_MASK, FUTEX_WAITERS, ROBUST_LIST_LIMIT};

/// Matches every waiter's set of bits.
pub const ANY: u32 = u32::MAX;

struct Waiter {
    key: WordKey,
    bits: u32,
    thread: Arc<Thread>,
}

type Queue = VecDeque<Waiter>;

#[derive(Default)]
#[repr(align(64))]
struct Shard(Lock<Queue>);

/// Made when a thread first waits: most small programs only ever wake.
static SHARDS: Once<Box<[Shard]>> = Once::new();

fn shards() -> &'static [Shard] {
    SHARDS.call_once(|| {
        let count = (crate::machine().cpus.len() * 16).next_power_of_two().max(256);
        (0..count).map(|_| Shard::default()).collect()
    })
}

#[derive(Clone, Copy)]
pub struct Futex {
    word: UserPtr<u32>,
    key: WordKey,
}

impl Futex {
    pub fn new(task: &Task, word: UserPtr<u32>, private: bool) -> Result<Self> {
        if !word.addr().0.is_multiple_of(4) {
            return Err(Errno::EINVAL);
        }
        word.addr().check(4)?;
        Ok(Self { word, key: task.memory.word_key(word.addr(), private) })
    }

    pub fn word(&self) -> UserPtr<u32> {
        self.word
    }

    fn shard(&self) -> usize {
        (self.key.hash() >> 32) as usize & (shards().len() - 1)
    }

    fn queue(&self) -> Guard<'static, Queue> {
        shards()[self.shard()].0.lock()
    }

    /// Sleeps until woken, if the word holds `expected`.
    pub fn wait(&self, task: &Task, expected: u32, bits: u32, deadline: Instant) -> Result<()> {
        let place = &task.thread.futex_queue;
        let mut queue = self.queue();
        if self.word.read()? != expected {
            return Err(Errno::EAGAIN);
        }
        place.store(self.shard() + 1, Release);
        queue.push_back(Waiter { key: self.key, bits, thread: task.thread.clone() });
        drop(queue);
        while let Some(shard) = place.load(Acquire).checked_sub(1) {
            let Err(error) = task.wait(deadline) else { continue };
            // A thread that is not in that queue has been woken, or moved to another.
            let mut queue = shards()[shard].0.lock();
            if let Some(index) = queue.iter().position(|waiter| Arc::ptr_eq(&waiter.thread, &task.thread)) {
                queue.remove(index);
                place.store(0, Release);
                return Err(error);
            }
        }
        Ok(())
    }

    /// Takes up to `most` of this futex's waiters out of its queue, oldest first.
    fn drain(&self, queue: &mut Queue, most: usize, bits: u32, mut each: impl FnMut(Waiter)) -> usize {
        let (mut taken, mut index) = (0, 0);
        while taken < most && index < queue.len() {
            if queue[index].key == self.key && queue[index].bits & bits != 0 {
                queue.remove(index).map(&mut each);
                taken += 1;
            } else {
                index += 1;
            }
        }
        taken
    }

    /// Wakes up to `most` waiters, and tells how many.
    pub fn wake(&self, most: usize, bits: u32) -> usize {
        core::sync::atomic::fence(core::sync::atomic::Ordering::SeqCst);
        if SHARDS.get().is_none() {
            return 0;
        }
        // Waking a sleeping core takes a host call, and the first thread woken is likely to want this queue.
        let (mut first, mut rest) = (None, alloc::vec::Vec::new());
        let woken = self.drain(&mut self.queue(), most, bits, |waiter| {
            waiter.thread.futex_queue.store(0, Release);
            rest.extend(first.replace(waiter.thread));
        });
        rest.iter().chain(&first).for_each(|thread| _ = thread.unpark());
        woken
    }

    /// Wakes `wake` waiters and moves `shift` more to `to`, if the word holds `expected`. Tells how many in all.
    pub fn requeue(&self, to: &Self, wake: usize, shift: usize, expected: Option<u32>) -> Result<usize> {
        let (from_shard, to_shard) = (self.shard(), to.shard());
        let mut low = shards()[from_shard.min(to_shard)].0.lock();
        let mut high = (from_shard != to_shard).then(|| shards()[from_shard.max(to_shard)].0.lock());
        if expected.is_some_and(|expected| self.word.read() != Ok(expected)) {
            return self.word.read().and(Err(Errno::EAGAIN));
        }
        let mut moved = Queue::new();
        let source = high.as_mut().filter(|_| from_shard > to_shard).unwrap_or(&mut low);
        let woken = self.drain(source, wake, ANY, |waiter| {
            waiter.thread.futex_queue.store(0, Release);
            waiter.thread.unpark();
        });
        let shifted = self.drain(source, shift, ANY, |waiter| {
            waiter.thread.futex_queue.store(to_shard + 1, Release);
            moved.push_back(Waiter { key: to.key, ..waiter });
        });
        high.as_mut().filter(|_| to_shard > from_shard).unwrap_or(&mut low).append(&mut moved);
        Ok(woken + shifted)
    }

    /// Takes a lock whose word holds its owner's id. With no real-time threads there is no priority to inherit.
    /// Without a deadline, it only tries.
    pub fn lock(&self, task: &Task, deadline: Option<Instant>) -> Result<()> {
        let mut contended = 0;
        loop {
            let old = self.word.update(|word| match word & FUTEX_TID_MASK {
                0 => Some(word | task.thread.id().0 | contended),
                owner => (owner != task.thread.id().0).then_some(word | FUTEX_WAITERS),
            })?;
            match Pid(old & FUTEX_TID_MASK) {
                Pid(0) => return Ok(()),
                owner if owner == task.thread.id() => return Err(Errno::EDEADLK),
                owner if crate::process::find_thread(owner).is_none() && self.word.read()? == old | FUTEX_WAITERS => {
                    return Err(Errno::ESRCH);
                }
                _ => {}
            }
            match self.wait(task, old | FUTEX_WAITERS, ANY, deadline.ok_or(Errno::EAGAIN)?) {
                Ok(()) | Err(Errno::EAGAIN) => contended = FUTEX_WAITERS,
                Err(Errno::RESTART) => return Err(Errno::RESTART_ALWAYS),
                Err(error) => return Err(error),
            }
        }
    }

    pub fn unlock(&self, task: &Task) -> Result<()> {
        let is_mine = |word| word & FUTEX_TID_MASK == task.thread.id().0;
        if !is_mine(self.word.update(|word| is_mine(word).then_some(0))?) {
            return Err(Errno::EPERM);
        }
        // All of them, since one alone may take a signal or time out instead of the lock.
        self.wake(usize::MAX, ANY);
        Ok(())
    }
}

/// Marks the robust locks that an ending thread holds, and wakes their waiters. A broken list ends the walk.
pub fn release_robust(task: &Task) -> Result<()> {
    let head = task.own.robust_list;
    let Some([mut entry, offset, pending]) = head.ptr::<[Addr; 3]>().read_optional()? else { return Ok(()) };
    // An entry's lowest bit says that the lock is of the priority-inheriting kind.
    let release = |entry: Addr| -> Result<()> {
        let futex = Futex::new(task, (entry.align_down(2) + offset.0).ptr(), false)?;
        let is_mine = |word| word & FUTEX_TID_MASK == task.thread.id().0;
        futex.word.update(|word| is_mine(word).then_some(word & FUTEX_WAITERS | FUTEX_OWNER_DIED))?;
        futex.wake(usize::MAX, ANY);
        Ok(())
    };
    for _ in 0..ROBUST_LIST_LIMIT {
        if entry.align_down(2) == head {
            break;
        }
        let next = entry.align_down(2).ptr::<Addr>().read()?;
        if entry != pending {
            release(entry)?;
        }
        entry = next;
    }
    if pending.is_null() { Ok(()) } else { release(pending) }
}
