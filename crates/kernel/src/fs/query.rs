//! Questions about a path.

use super::{
    PathAt,
    host::Follow,
    node::{Node, Target},
    stat::Stat,
    walk::{self, Found, Rules},
};
use crate::task::Task;
use alloc::vec::Vec;
use holm_base::{Errno, Result};
use linux_raw_sys::general::*;

/// `mask` holds the `STATX_*` fields that are wanted.
pub fn stat(task: &Task, path: PathAt, mask: u32) -> Result<Stat> {
    with_stat(task, path, mask, |stat| *stat)
}

/// As [`stat`], but only lends the attributes.
#[inline]
pub fn with_stat<T>(task: &Task, path: PathAt, mask: u32, then: impl Fn(&Stat) -> T) -> Result<T> {
    match walk::find(task, path, Rules::default(), |folder, path, follow| {
        folder.with_stat_at(path, follow, mask, &then)
    })? {
        Found::Answer(answer) => Ok(answer),
        Found::Node(Node::Host(node)) if mask & !STATX_BASIC_STATS != 0 => Ok(then(&node.stat_fully(mask)?)),
        Found::Node(node) => Ok(then(&node.stat(task)?)),
        Found::Missing { .. } => Err(Errno::ENOENT),
    }
}

/// `wanted` holds `R_OK`, `W_OK` and `X_OK`.
pub fn access(task: &Task, path: PathAt, wanted: u32) -> Result<()> {
    let rules = Rules { write: wanted & W_OK != 0, ..Rules::default() };
    match walk::find(task, path, rules, |folder, path, follow| folder.access_at(path, wanted, follow))? {
        Found::Node(node) if wanted != F_OK => node.check_access(task, wanted),
        Found::Answer(()) | Found::Node(_) => Ok(()),
        Found::Missing { .. } => Err(Errno::ENOENT),
    }
}

pub fn read_link(task: &Task, path: PathAt) -> Result<Vec<u8>> {
    let not_a_link = if path.text.is_empty() { Errno::ENOENT } else { Errno::EINVAL };
    let path = PathAt { follow: false, may_be_empty: true, ..path };
    match walk::find(task, path, Rules::default(), |folder, path, _: Follow| folder.fd.read_link(path))? {
        Found::Answer(text) => Ok(text),
        Found::Node(node) => match node.target()?.ok_or(not_a_link)? {
            Target::Path(text) => Ok(text),
            Target::Jump(node) => Ok(node.path()),
        },
        Found::Missing { .. } => Err(Errno::ENOENT),
    }
}

pub fn file_system(task: &Task, path: PathAt) -> Result<statfs> {
    walk::node(task, path)?.stat_file_system()
}
