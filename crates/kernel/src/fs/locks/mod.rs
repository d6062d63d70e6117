//! POSIX, OFD and `flock` locks.
//!
//! To the host, all of an enclave's processes are one owner. So the kernel settles byte-range locks among them itself,
//! and shows the host their union. `flock` on a host file is left to the host, where each description is its own owner.

mod mirror;
mod ranges;

use super::{File, Whence, node::Node, poll::Backoff};
use crate::{sched::WaitQueue, task::Task};
use alloc::{collections::BTreeMap, vec::Vec};
use core::sync::atomic::{AtomicBool, Ordering::SeqCst};
use holm_base::{Errno, Result, sync::Lock, time::Instant};
use linux_raw_sys::general::*;
use mirror::Mirror;
use ranges::{Claim, ENDLESS, Kind, Owner, Ranges};

/// A file's device and inode numbers.
type Key = (u64, u64);

static TABLE: Lock<Table> = Lock::new(Table { files: BTreeMap::new(), blocked: Vec::new() });
/// Whether any file has a lock, so that closing costs nothing while none has.
static ANY: AtomicBool = AtomicBool::new(false);
static RELEASED: WaitQueue = WaitQueue::new();

struct Table {
    files: BTreeMap<Key, Locked>,
    /// Who waits for whom.
    blocked: Vec<(Owner, Owner)>,
}

#[derive(Default)]
struct Locked {
    ranges: Ranges,
    mirror: Option<Mirror>,
}

/// Why a lock was not granted.
enum Obstacle {
    Inside(Owner),
    Host,
}

impl Locked {
    fn unlock(&mut self, claim: Claim) {
        let before = self.ranges.held().iter().any(|held| held.owner == claim.owner);
        self.ranges.apply(claim);
        if let Some(mirror) = self.mirror.as_ref().filter(|_| before) {
            self.ranges.gaps(&claim).iter().for_each(|gap| _ = mirror.set(gap));
        }
    }

    fn try_claim(&mut self, file: &File, claim: Claim) -> Result<Option<Obstacle>> {
        if claim.kind == Kind::Unlock {
            self.unlock(claim);
            return Ok(None);
        }
        if let Some(held) = self.ranges.conflict(&claim) {
            return Ok(Some(Obstacle::Inside(held.owner)));
        }
        if let Node::Host(node) = &file.node {
            match self.mirror.get_or_insert_with(|| Mirror::new(file, node)).take(file, node, &self.ranges, &claim) {
                Err(Errno::EAGAIN) => return Ok(Some(Obstacle::Host)),
                taken => taken?,
            }
        }
        self.ranges.apply(claim);
        Ok(None)
    }
}

impl Table {
    fn change<T>(&mut self, key: Key, change: impl FnOnce(&mut Locked) -> T) -> T {
        let locked = self.files.entry(key).or_default();
        let result = change(locked);
        if locked.ranges.held().is_empty() {
            self.files.remove(&key);
        }
        ANY.store(!self.files.is_empty(), SeqCst);
        result
    }

    /// Whether `holder` is already waiting, through others, for `waiter`.
    fn would_deadlock(&self, waiter: Owner, holder: Owner) -> bool {
        let next = |owner: &Owner| self.blocked.iter().find(|(blocked, _)| blocked == owner).map(|&(_, by)| by);
        core::iter::successors(Some(holder), next).take(self.blocked.len() + 1).any(|owner| owner == waiter)
    }
}

fn claim(task: &Task, file: &File, claim: Claim, may_wait: bool) -> Result<()> {
    let key = file.identity(task)?;
    let mut backoff = Backoff::default();
    let mut recorded = None;
    let mut attempt = |give_up: bool| {
        let mut table = TABLE.lock();
        let record = recorded.take().and_then(|edge| table.blocked.iter().position(|other| *other == edge));
        record.map(|at| table.blocked.swap_remove(at));
        if give_up {
            return Ok(None);
        }
        let obstacle = table.change(key, |locked| locked.try_claim(file, claim))?;
        match (claim.owner, &obstacle) {
            (_, Some(_)) if !may_wait => return Err(Errno::EAGAIN),
            (Owner::Process(_), &Some(Obstacle::Inside(holder))) => {
                if table.would_deadlock(claim.owner, holder) {
                    return Err(Errno::EDEADLK);
                }
                table.blocked.push(*recorded.insert((claim.owner, holder)));
            }
            _ => {}
        }
        Ok(obstacle)
    };
    loop {
        let outcome = RELEASED.wait_until(task, Instant::NEVER, || match attempt(false) {
            Ok(Some(Obstacle::Inside(_))) => None,
            settled => Some(settled),
        });
        if outcome.inspect_err(|_| _ = attempt(true))??.is_none() {
            // Even a new lock can free others: a read lock may replace a write lock.
            RELEASED.wake_all();
            return Ok(());
        }
        backoff.wait(task)?;
    }
}

fn address(file: &File) -> usize {
    core::ptr::from_ref(file).addr()
}

/// `by_description` picks OFD locks over POSIX ones.
fn decode(task: &Task, file: &File, lock: &flock, by_description: bool) -> Result<Claim> {
    let base = match Whence::from_raw(lock.l_whence as u32)? {
        Whence::Start => 0,
        Whence::Current => file.offset(task),
        Whence::End => file.stat(task)?.stx_size,
        Whence::Data | Whence::Hole => return Err(Errno::EINVAL),
    };
    let (from, len) = (i128::from(base) + i128::from(lock.l_start), i128::from(lock.l_len));
    let (start, end) = if len == 0 { (from, ENDLESS.into()) } else { (from.min(from + len), from.max(from + len)) };
    if from >= ENDLESS.into() || end > ENDLESS.into() {
        return Err(Errno::EOVERFLOW);
    }
    let kind = match lock.l_type as u32 {
        _ if start < 0 || by_description && lock.l_pid != 0 => return Err(Errno::EINVAL),
        F_RDLCK => Kind::Read,
        F_WRLCK => Kind::Write,
        F_UNLCK => Kind::Unlock,
        _ => return Err(Errno::EINVAL),
    };
    let owner = if by_description { Owner::Description(address(file)) } else { Owner::Process(task.process.id().0) };
    Ok(Claim { owner, kind, start: start as u64, end: end as u64 })
}

/// `F_SETLK` and its kin.
pub fn set(task: &Task, file: &File, lock: &flock, by_description: bool, may_wait: bool) -> Result<()> {
    let wanted = decode(task, file, lock, by_description)?;
    if wanted.kind == Kind::Read && !file.is_readable() || wanted.kind == Kind::Write && !file.is_writable() {
        return Err(Errno::EBADF);
    }
    file.has_locked.fetch_or(by_description, SeqCst);
    claim(task, file, wanted, may_wait)
}

/// `F_GETLK` and `F_OFD_GETLK`.
pub fn test(task: &Task, file: &File, lock: &flock, by_description: bool) -> Result<flock> {
    let (wanted, key) = (decode(task, file, lock, by_description)?, file.identity(task)?);
    if wanted.kind == Kind::Unlock {
        return Err(Errno::EINVAL);
    }
    let table = TABLE.lock();
    let locked = table.files.get(&key);
    if let Some(held) = locked.and_then(|locked| locked.ranges.conflict(&wanted)) {
        return Ok(mirror::encode(&held));
    }
    let outside = match &file.node {
        Node::Host(node) => {
            let mirror = locked.and_then(|locked| locked.mirror.as_ref());
            Some(mirror.map_or(&**node, Mirror::node).fd.test_range(mirror::for_host(&wanted))?)
        }
        _ => None,
    };
    Ok(outside.filter(|held| held.l_type != F_UNLCK as i16).unwrap_or(flock { l_type: F_UNLCK as i16, ..*lock }))
}

/// `flock`.
pub fn lock_whole(task: &Task, file: &File, operation: u32) -> Result<()> {
    let may_wait = operation & LOCK_NB == 0;
    let kind = match operation & !LOCK_NB {
        LOCK_SH => Kind::Read,
        LOCK_EX => Kind::Write,
        LOCK_UN => Kind::Unlock,
        _ => return Err(Errno::EINVAL),
    };
    file.has_locked.store(true, SeqCst);
    let Node::Host(node) = &file.node else {
        let owner = Owner::WholeFile(address(file));
        return match claim(task, file, Claim::everything(owner, kind), false) {
            // As on Linux, a lock that cannot change its kind at once is given up first.
            Err(Errno::EAGAIN) => [Kind::Unlock, kind]
                .into_iter()
                .try_for_each(|kind| claim(task, file, Claim::everything(owner, kind), may_wait)),
            result => result,
        };
    };
    let mut backoff = Backoff::default();
    loop {
        let attempt =
            || Some(node.fd.try_lock_file(operation)).filter(|taken| !may_wait || *taken != Err(Errno::EAGAIN));
        match RELEASED.wait_until(task, backoff.next(), attempt) {
            Err(Errno::ETIMEDOUT) => {}
            taken => return taken?.map(|()| RELEASED.wake_all()),
        }
    }
}

/// Ends all that `owner` holds, on one file or on every one.
fn release(owner: Owner, only: Option<Key>) {
    let mut table = TABLE.lock();
    let keys: Vec<Key> = only.map_or_else(|| table.files.keys().copied().collect(), |key| Vec::from([key]));
    for key in keys {
        table.change(key, |locked| locked.unlock(Claim::everything(owner, Kind::Unlock)));
    }
    drop(table);
    RELEASED.wake_all();
}

/// Closing any descriptor of a file ends the process's POSIX locks on it.
#[inline]
pub(super) fn file_closed(task: &Task, file: &File) {
    if ANY.load(SeqCst)
        && !file.is_path_only()
        && let Ok(key) = file.identity(task)
    {
        release(Owner::Process(task.process.id().0), Some(key));
    }
}

pub(super) fn description_closed(file: &File) {
    // The host's description may live on as a mirror. An inherited one's lock is its other holders' too.
    if let Node::Host(node) = &file.node
        && !node.inherited
    {
        let _ = node.fd.try_lock_file(LOCK_UN);
    }
    release(Owner::Description(address(file)), None);
    release(Owner::WholeFile(address(file)), None);
}

/// Ends a process's POSIX locks.
pub fn release_process(task: &Task) {
    if ANY.load(SeqCst) {
        release(Owner::Process(task.process.id().0), None);
    }
}
