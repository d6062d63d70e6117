//! The path walk.
//!
//! A step in a share costs a host call, so on entering one the walk first hands the host all that is left of the path,
//! along with the caller's question. It takes single steps only when the path leaves what the host can see.

use super::{
    Fd, PathAt,
    host::{self, Follow, HostNode},
    mounts::PointId,
    node::{Node, Target},
    path,
};
use crate::{hints, task::Task};
use alloc::{borrow::Cow, sync::Arc, vec::Vec};
use core::ffi::CStr;
use holm_abi::control::Hint;
use holm_base::{Errno, Result};
use linux_raw_sys::general::*;

/// The most links that one walk follows, as on Linux.
const MOST_LINKS: u32 = 40;

pub(super) enum Found<T> {
    /// The path ends in a share, and this is the host's answer to the question.
    Answer(T),
    Node(Node),
    /// All of the path exists but its last name, in a folder of the kernel's own.
    Missing {
        folder: Node,
        name: Vec<u8>,
    },
}

/// How one walk differs from the plainest.
#[derive(Clone, Copy, Default)]
pub(super) struct Rules<'a> {
    /// `RESOLVE_*`.
    pub resolve: u32,
    /// Whether the caller means to write, for hints.
    pub write: bool,
    /// What the caller has cut off the end of the path, for hints.
    pub tail: &'a [u8],
}

struct Walk<'a> {
    task: &'a Task,
    rules: Rules<'a>,
    at: Cow<'static, Node>,
    /// The folders that single steps have come through, for `..`.
    trail: Vec<Cow<'static, Node>>,
    /// The path with a terminator, and how much of it is done.
    text: Vec<u8>,
    done: usize,
    links: u32,
    /// Whether the rest of the path is worth offering to the host in one piece.
    hopeful: bool,
}

/// Follows a path. `ask` puts the caller's question to the host, about a path from one of its folders.
pub(super) fn find<T>(
    task: &Task,
    path: PathAt,
    rules: Rules,
    ask: impl Fn(&Arc<HostNode>, &CStr, Follow) -> Result<T>,
) -> Result<Found<T>> {
    if path.text.is_empty() {
        return if path.may_be_empty { start(task, path.folder).map(Found::Node) } else { Err(Errno::ENOENT) };
    }
    let absolute = path.text[0] == b'/' && rules.resolve & RESOLVE_IN_ROOT == 0;
    if absolute && rules.resolve & RESOLVE_BENEATH != 0 {
        return Err(Errno::EXDEV);
    }
    let at = if absolute { Cow::Borrowed(Node::root()) } else { Cow::Owned(start(task, path.folder)?) };
    let mut text = path.text;
    text.push(0);
    Walk { task, rules, at, trail: Vec::new(), text, done: 0, links: 0, hopeful: true }.run(path.follow, ask)
}

#[inline]
fn start(task: &Task, folder: Fd) -> Result<Node> {
    match folder {
        Fd::CWD => Ok(task.place.working_folder(task)?.0),
        _ => Ok(task.files.get(folder)?.node.clone()),
    }
}

impl Walk<'_> {
    fn rest(&self) -> &[u8] {
        &self.text[self.done..self.text.len() - 1]
    }

    fn run<T>(mut self, follow: bool, ask: impl Fn(&Arc<HostNode>, &CStr, Follow) -> Result<T>) -> Result<Found<T>> {
        let free = self.rules.resolve == 0;
        loop {
            let mut in_table = false;
            if let Some(point) = self.at.point().filter(|_| free) {
                let jump;
                (jump, in_table) = point.descend(self.rest());
                if let Some((mounted, used)) = jump {
                    self.restart_at(Cow::Borrowed(mounted));
                    self.done += used;
                }
            }
            let slashes = self.rest().iter().take_while(|&&byte| byte == b'/').count();
            self.done += slashes;
            let Some((name, after)) = path::first_step(self.rest()) else {
                return if slashes > 0 { self.at.require_folder() } else { Ok(()) }
                    .map(|()| Found::Node(self.at.into_owned()));
            };
            let is_dots = path::is_dots(name);
            let (name, last) = (self.done..self.done + name.len(), after.is_empty());
            let point = self.at.point();

            let mut link = None;
            if let Node::Host(folder) = &*self.at {
                let rest = CStr::from_bytes_until_nul(&self.text[self.done..]).map_err(|_| Errno::EINVAL)?;
                let in_table = in_table || point.is_some_and(|point| last && point.child(rest.to_bytes()).is_some());
                let leaves = point.is_some() && self.text[name.clone()] == *b"..";
                if free
                    && !(in_table || leaves || rest == c".")
                    && core::mem::take(&mut self.hopeful)
                    && let Some(answer) = host::ask_whole(folder, rest, follow, &ask)
                {
                    return answer.map(Found::Answer);
                }
                if last && !is_dots && !in_table {
                    match host::ask_last(folder, rest, follow, &ask)? {
                        Ok(answer) => return Ok(Found::Answer(answer)),
                        Err(text) => link = Some(Target::Path(text)),
                    }
                }
            }

            self.done = name.end;
            if is_dots {
                self.at.search(self.task)?;
                if name.len() == 2 {
                    self.climb()?;
                }
                continue;
            }
            if link.is_none() {
                let next = match self.at.lookup(self.task, &self.text[name.clone()]) {
                    Err(Errno::ENOENT) => return self.missing(name, last),
                    next => next?,
                };
                link = if follow || !last { next.target()? } else { None };
                if link.is_none() {
                    self.cross(&next)?;
                    self.hopeful |= next.point().is_some();
                    self.trail.push(core::mem::replace(&mut self.at, Cow::Owned(next)));
                }
            }
            if let Some(target) = link {
                self.follow(target)?;
            }
        }
    }

    #[inline]
    fn restart_at(&mut self, node: Cow<'static, Node>) {
        (self.at, self.hopeful) = (node, true);
        self.trail.clear();
    }

    fn forbid(&self, flags: u32, error: Errno) -> Result<()> {
        if self.rules.resolve & flags == 0 { Ok(()) } else { Err(error) }
    }

    /// Checks a move from here to `next` against `RESOLVE_NO_XDEV`.
    fn cross(&self, next: &Node) -> Result<()> {
        let device = |node: &Node| node.stat(self.task).map(|stat| super::stat::identity(&stat).0);
        if self.rules.resolve & RESOLVE_NO_XDEV != 0 && device(&self.at)? != device(next)? {
            return Err(Errno::EXDEV);
        }
        Ok(())
    }

    fn follow(&mut self, target: Target) -> Result<()> {
        self.links += 1;
        self.forbid(RESOLVE_NO_SYMLINKS, Errno::ELOOP)?;
        match target {
            _ if self.links > MOST_LINKS => return Err(Errno::ELOOP),
            Target::Jump(node) => {
                self.forbid(RESOLVE_NO_MAGICLINKS, Errno::ELOOP)?;
                self.forbid(RESOLVE_BENEATH | RESOLVE_IN_ROOT | RESOLVE_NO_XDEV, Errno::EXDEV)?;
                self.restart_at(Cow::Owned(node));
            }
            Target::Path(mut text) => {
                if text.starts_with(b"/") {
                    self.forbid(RESOLVE_BENEATH, Errno::EXDEV)?;
                    let root = match self.rules.resolve & RESOLVE_IN_ROOT {
                        0 => Cow::Borrowed(Node::root()),
                        _ => self.trail.first().unwrap_or(&self.at).clone(),
                    };
                    self.cross(&root)?;
                    self.restart_at(root);
                }
                text.extend_from_slice(&self.text[self.done..]);
                (self.text, self.done, self.hopeful) = (text, 0, true);
            }
        }
        Ok(())
    }

    fn climb(&mut self) -> Result<()> {
        let above = match self.trail.pop() {
            Some(above) => above,
            None if self.rules.resolve & RESOLVE_IN_ROOT != 0 => return Ok(()),
            None => {
                self.forbid(RESOLVE_BENEATH, Errno::EXDEV)?;
                Cow::Owned(parent(self.task, &self.at)?)
            }
        };
        self.cross(&above)?;
        (self.at, self.hopeful) = (above, true);
        Ok(())
    }

    fn missing<T>(self, name: core::ops::Range<usize>, last: bool) -> Result<Found<T>> {
        if let Node::Fixed(point) = *self.at {
            let asked = [&point.get().path[..], &self.text[name.start..self.text.len() - 1], self.rules.tail];
            hints::note(Hint::Hidden { path: path::tidy(&asked.join(&b'/')), write: self.rules.write });
        }
        match last {
            true => Ok(Found::Missing { name: self.text[name].to_vec(), folder: self.at.into_owned() }),
            false => Err(Errno::ENOENT),
        }
    }
}

/// The folder above a folder.
pub(super) fn parent(task: &Task, folder: &Node) -> Result<Node> {
    match (folder.point(), folder) {
        (Some(point), _) => Node::at(task, point.get().parent),
        (None, Node::Host(node)) => node.parent(task),
        (None, Node::Tmp(inode)) => inode.parent().map(Node::Tmp).ok_or(Errno::ENOENT),
        (None, Node::Generated(node)) => node.parent.clone().map(Node::Generated).ok_or(Errno::ENOENT),
        (None, _) => Node::at(task, PointId::ROOT),
    }
}

pub(super) fn node_by(task: &Task, path: PathAt, rules: Rules) -> Result<Node> {
    match find(task, path, rules, |folder, path, follow| folder.open(path, O_PATH, 0, follow))? {
        Found::Answer(node) => Ok(Node::Host(node)),
        Found::Node(node) => Ok(node),
        Found::Missing { .. } => Err(Errno::ENOENT),
    }
}

/// What a path names.
pub(super) fn node(task: &Task, path: PathAt) -> Result<Node> {
    node_by(task, path, Rules::default())
}

pub(super) fn absolute_folder(task: &Task, path: &[u8]) -> Result<Node> {
    node(task, PathAt::new(Fd::CWD, path.to_vec(), 0))
}

/// Notes the path if `change` is refused because the path is read-only.
pub(super) fn noting_refusal<T>(task: &Task, path: &PathAt, change: impl FnOnce() -> Result<T>) -> Result<T> {
    let result = change();
    if let Err(Errno::EROFS) = result {
        let folder = if path.text.starts_with(b"/") { Vec::new() } else { start(task, path.folder)?.path() };
        hints::note(Hint::ReadOnly { path: path::tidy(&path::join(&folder, &path.text)) });
    }
    result
}
