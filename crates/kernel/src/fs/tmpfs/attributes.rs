//! Changing the attributes of the kernel's own files.

use super::{Inode, State};
use crate::{
    fs::{
        attributes::{Change, SAME_ID},
        stat::{self, in_group},
    },
    task::Task,
};
use alloc::vec::Vec;
use holm_base::{Errno, Result};
use linux_raw_sys::general::*;

/// The most bytes that one file's extended attributes take.
const EXTENDED_ROOM: usize = 128 << 10;

fn permit(allowed: bool) -> Result<()> {
    if allowed { Ok(()) } else { Err(Errno::EPERM) }
}

impl Inode {
    pub fn change(&self, task: &Task, change: Change) -> Result<()> {
        let who = task.process.credentials();
        let state = &mut *self.state.lock();
        let (now, rights) = (stat::now(), state.rights);
        let is_owner = rights.is_owner(&who);
        match change {
            Change::Mode(mode) => {
                permit(is_owner)?;
                let barred = if in_group(&who, rights.gid) { 0 } else { S_ISGID };
                state.rights.mode = self.kind() | mode & !barred;
            }
            Change::Owner { uid, gid } => {
                permit(uid == SAME_ID || is_owner && uid == rights.uid)?;
                permit(gid == SAME_ID || is_owner && (gid == rights.gid || in_group(&who, gid)))?;
                state.rights.uid = if uid == SAME_ID { rights.uid } else { uid };
                state.rights.gid = if gid == SAME_ID { rights.gid } else { gid };
                if !self.is_folder() {
                    state.rights.mode &= !(S_ISUID | if rights.mode & S_IXGRP != 0 { S_ISGID } else { 0 });
                }
            }
            Change::Times(times) => {
                match times.iter().all(|time| time.tv_nsec == UTIME_NOW.into()) {
                    true if !is_owner => rights.check(task, W_OK)?,
                    _ => permit(is_owner)?,
                }
                for (kept, time) in [&mut state.accessed, &mut state.modified].into_iter().zip(times) {
                    match time.tv_nsec as u32 {
                        UTIME_OMIT => {}
                        UTIME_NOW => *kept = now,
                        nanoseconds => *kept = stat::time(time.tv_sec, nanoseconds),
                    }
                }
            }
            Change::SetExtended { name, value, flags } => {
                self.check_extended(task, state, name, W_OK)?;
                let others = state.extended.iter().filter(|(other, _)| ***other != *name);
                let used: usize = others.map(|(name, value)| name.len() + value.len()).sum();
                match state.extended.contains_key(name) {
                    true if flags & XATTR_CREATE != 0 => return Err(Errno::EEXIST),
                    false if flags & XATTR_REPLACE != 0 => return Err(Errno::ENODATA),
                    _ if used + name.len() + value.len() > EXTENDED_ROOM => return Err(Errno::ENOSPC),
                    _ => state.extended.insert(name.into(), value.into()),
                };
            }
            Change::RemoveExtended(name) => {
                self.check_extended(task, state, name, W_OK)?;
                state.extended.remove(name).ok_or(Errno::ENODATA)?;
            }
        }
        state.changed = now;
        Ok(())
    }

    /// Only files and folders have extended attributes, and only the user's kind.
    fn check_extended(&self, task: &Task, state: &State, name: &[u8], wanted: u32) -> Result<()> {
        let absent = if wanted == W_OK { Errno::EPERM } else { Errno::ENODATA };
        match name.split(|&byte| byte == b'.').next() {
            Some(b"user") if matches!(self.kind(), S_IFREG | S_IFDIR) => state.rights.check(task, wanted),
            Some(b"user" | b"trusted" | b"security") => Err(absent),
            _ => Err(Errno::EOPNOTSUPP),
        }
    }

    /// The value of the attribute `name`, or else all their names.
    pub fn read_extended(&self, task: &Task, name: Option<&[u8]>) -> Result<Vec<u8>> {
        let state = self.state.lock();
        let Some(name) = name else {
            return Ok(state.extended.keys().flat_map(|name| name.iter().copied().chain([0])).collect());
        };
        self.check_extended(task, &state, name, R_OK)?;
        state.extended.get(name).map(|value| value.to_vec()).ok_or(Errno::ENODATA)
    }
}
