//! Interest lists. A file that may have become ready puts its interest on a queue, and a wait looks only at that.

use super::{Fd, File, Object, Queues, Waiters, Whence, file::READABLE};
use crate::{sched::Wake, task::Task};
use alloc::{
    collections::{BTreeMap, VecDeque},
    sync::{Arc, Weak},
    vec::Vec,
};
use core::sync::atomic::{AtomicBool, Ordering::SeqCst};
use holm_base::{Errno, Result, sync::Lock, time::Instant};
use linux_raw_sys::general::*;

/// How many lists may stand in a chain, as on Linux.
const DEEPEST: usize = 5;
const MODES: u32 = EPOLLET | EPOLLONESHOT | EPOLLEXCLUSIVE | EPOLLWAKEUP;

/// Held while one list is added to another, so that two such changes cannot close a loop between them.
static NESTING: Lock<()> = Lock::new(());

/// A descriptor and the address of its file.
type Key = (Fd, usize);

pub struct Epoll(Arc<List>);

#[derive(Default)]
struct List {
    interests: Lock<BTreeMap<Key, Arc<Interest>>>,
    candidates: Lock<VecDeque<Arc<Interest>>>,
    waiters: Waiters,
    /// The lists that hold this one.
    holders: Lock<Vec<Weak<List>>>,
}

pub(super) struct Interest {
    this: Weak<Self>,
    key: Key,
    file: Weak<File>,
    list: Weak<List>,
    /// The events that it subscribed for.
    subscribed: u32,
    /// The events to report, or none once it is spent or removed, and the program's word.
    wanted: Lock<(u32, u64)>,
    queued: AtomicBool,
}

pub fn create() -> Arc<File> {
    File::anonymous("eventpoll", O_RDWR, Epoll(Arc::default()))
}

impl Wake for Interest {
    fn wake(&self) {
        let Some(list) = self.list.upgrade() else { return };
        if !self.queued.swap(true, SeqCst) {
            list.candidates.lock().extend(self.this.upgrade());
        }
        list.waiters.readers.wake_all();
    }
}

impl Interest {
    fn events_now(&self) -> u32 {
        let wanted = self.wanted.lock().0 & !MODES;
        self.file.upgrade().filter(|_| wanted != 0).map_or(0, |file| file.object().poll(wanted) & wanted)
    }

    fn stop(self: &Arc<Self>, file: &File) {
        self.wanted.lock().0 = 0;
        let waker: Arc<dyn Wake> = self.clone();
        file.object().waiters().inspect(|waiters| waiters.unsubscribe(self.subscribed, &waker));
    }

    fn detach(self: &Arc<Self>) {
        if let Some(file) = self.file.upgrade() {
            self.stop(&file);
            file.interests.lock().retain(|other| !Arc::ptr_eq(other, self));
        }
    }

    pub fn file_closed(self: &Arc<Self>, file: &File) {
        self.stop(file);
        if let Some(list) = self.list.upgrade() {
            list.interests.lock().remove(&self.key);
        }
    }
}

impl List {
    fn holders(&self) -> Vec<Arc<Self>> {
        self.holders.lock().iter().filter_map(Weak::upgrade).collect()
    }

    fn inner(&self) -> Vec<Arc<Self>> {
        let files: Vec<_> = self.interests.lock().values().filter_map(|interest| interest.file.upgrade()).collect();
        files.iter().filter_map(|file| Some(file.object_as::<Epoll>()?.0.clone())).collect()
    }

    /// The length of the longest chain from here, or `None` if it meets `avoided`. No chain passes [`DEEPEST`].
    fn chain(self: &Arc<Self>, next: fn(&Self) -> Vec<Arc<Self>>, avoided: &Arc<Self>) -> Option<usize> {
        if Arc::ptr_eq(self, avoided) {
            return None;
        }
        next(self).iter().try_fold(1, |longest, list| Some(longest.max(1 + list.chain(next, avoided)?)))
    }
}

impl Epoll {
    /// `operation` is one of `EPOLL_CTL_*`.
    pub fn control(&self, operation: u32, fd: Fd, file: &Arc<File>, events: u32, word: u64) -> Result<()> {
        let waiters = file.object().waiters().ok_or(Errno::EPERM)?;
        let inner = file.object_as::<Self>().map(|inner| &inner.0);
        let exclusive = events & EPOLLEXCLUSIVE != 0;
        if inner.is_some_and(|inner| exclusive || Arc::ptr_eq(inner, &self.0))
            || exclusive && (operation == EPOLL_CTL_MOD || events & EPOLLONESHOT != 0)
        {
            return Err(Errno::EINVAL);
        }
        let _nesting = inner.map(|_| NESTING.lock());
        if let Some(inner) = inner.filter(|_| operation == EPOLL_CTL_ADD) {
            let chains = inner.chain(List::inner, &self.0).zip(self.0.chain(List::holders, inner));
            chains.filter(|(below, above)| below + above <= DEEPEST).ok_or(Errno::ELOOP)?;
        }

        let key = (fd, Arc::as_ptr(file).addr());
        let mut interests = self.0.interests.lock();
        match (operation, interests.get(&key)) {
            (EPOLL_CTL_ADD, Some(_)) => return Err(Errno::EEXIST),
            (EPOLL_CTL_ADD, None) => inner.iter().for_each(|inner| inner.holders.lock().push(Arc::downgrade(&self.0))),
            (EPOLL_CTL_MOD | EPOLL_CTL_DEL, None) => return Err(Errno::ENOENT),
            (EPOLL_CTL_MOD, Some(old)) if old.subscribed & EPOLLEXCLUSIVE != 0 => return Err(Errno::EINVAL),
            (EPOLL_CTL_MOD, Some(old)) => old.detach(),
            (EPOLL_CTL_DEL, Some(old)) => {
                old.detach();
                interests.remove(&key);
                if let Some(mut holders) = inner.map(|inner| inner.holders.lock()) {
                    let at = holders.iter().position(|holder| holder.as_ptr() == Arc::as_ptr(&self.0));
                    at.map(|at| holders.swap_remove(at));
                }
                return Ok(());
            }
            _ => return Err(Errno::EINVAL),
        }
        let interest = Arc::new_cyclic(|this| Interest {
            this: this.clone(),
            key,
            file: Arc::downgrade(file),
            list: Arc::downgrade(&self.0),
            subscribed: events,
            wanted: Lock::new((events | POLLERR | POLLHUP, word)),
            queued: AtomicBool::new(false),
        });
        interests.insert(key, interest.clone());
        file.interests.lock().push(interest.clone());
        waiters.subscribe(events, &(interest.clone() as Arc<dyn Wake>));
        drop(interests);
        if interest.events_now() != 0 {
            interest.wake();
        }
        Ok(())
    }

    /// Reports up to `most` ready interests, each with its position among them, and tells how many.
    fn harvest(&self, most: usize, report: &mut impl FnMut(usize, epoll_event) -> Result<()>) -> Result<usize> {
        let (mut count, mut round) = (0, self.0.candidates.lock().len());
        while count < most && round > 0 {
            let Some(interest) = self.0.candidates.lock().pop_front() else { break };
            round -= 1;
            interest.queued.store(false, SeqCst);
            let ready = interest.events_now();
            let mut wanted = interest.wanted.lock();
            let (modes, events) = (wanted.0, ready & wanted.0);
            if events == 0 {
                continue;
            }
            let reported = report(count, epoll_event { events, data: wanted.1 });
            if reported.is_ok() && modes & EPOLLONESHOT != 0 {
                wanted.0 = 0;
            }
            drop(wanted);
            if reported.is_err() || modes & (EPOLLET | EPOLLONESHOT) == 0 {
                interest.wake();
            }
            match reported {
                Ok(()) => count += 1,
                Err(_) if count > 0 => break,
                Err(fault) => return Err(fault),
            }
        }
        Ok(count)
    }

    /// With no deadline it only looks.
    pub fn wait(
        &self,
        task: &Task,
        deadline: Option<Instant>,
        most: usize,
        mut report: impl FnMut(usize, epoll_event) -> Result<()>,
    ) -> Result<usize> {
        let Some(deadline) = deadline else { return self.harvest(most, &mut report) };
        let ready = || Some(self.harvest(most, &mut report)).filter(|count| *count != Ok(0));
        match self.0.waiters.readers.wait_until(task, deadline, ready) {
            Err(Errno::ETIMEDOUT) => Ok(0),
            Err(Errno::RESTART) => Err(Errno::RESTART_UNHANDLED),
            count => count?,
        }
    }
}

impl Object for Epoll {
    fn seek(&self, _: &Task, _: &File, _: i64, _: Whence) -> Result<u64> {
        Ok(0)
    }

    fn poll(&self, _: u32) -> u32 {
        // An interest that is not ready leaves the queue, so that its next event wakes the list's waiters.
        let round = self.0.candidates.lock().len();
        for _ in 0..round {
            let Some(interest) = self.0.candidates.lock().front().cloned() else { break };
            if interest.events_now() != 0 {
                return READABLE;
            }
            let mut candidates = self.0.candidates.lock();
            if candidates.front().is_some_and(|first| Arc::ptr_eq(first, &interest)) {
                candidates.pop_front();
                drop(candidates);
                interest.queued.store(false, SeqCst);
                if interest.events_now() != 0 {
                    interest.wake();
                    return READABLE;
                }
            }
        }
        0
    }

    fn waiters(&self) -> Option<Queues<'_>> {
        Some(self.0.waiters.queues())
    }
}

impl Drop for Epoll {
    fn drop(&mut self) {
        let interests = core::mem::take(&mut *self.0.interests.lock());
        interests.values().for_each(Interest::detach);
    }
}
