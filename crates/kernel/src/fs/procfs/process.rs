//! The folder of a process, or of one of its threads.

use super::{descriptors, maps, mounts, namespaces, status};
use crate::{
    fs::{
        Location,
        catalog::{
            self, Catalog, Entries,
            Entry::{File, Fixed, Folder as Holding, Made},
            Text,
        },
        generated::{Contents, Folder, Node},
    },
    process::{self, Image, Pid, Process},
    sched::Thread,
    task::Task,
};
use alloc::{sync::Arc, vec::Vec};
use core::ops::Range;
use holm_base::{Errno, Result, user::Addr};
use linux_raw_sys::general::{DT_DIR, DT_LNK, DT_REG};

/// Whom a folder describes. An open folder stays with its process even if the id is used again.
#[derive(Clone)]
pub struct Subject {
    process: Arc<Process>,
    pub id: Pid,
    /// Under `task`, the figures are one thread's and not the sum of all.
    pub is_thread: bool,
}

impl Subject {
    /// `ESRCH` once the subject is gone. A process that has ended is not, until it has been waited for.
    pub fn process(&self) -> Result<&Arc<Process>> {
        let listed = process::find(self.process.id()).is_some_and(|found| Arc::ptr_eq(&found, &self.process));
        let exists = listed && (self.id == self.process.id() || self.thread().is_some());
        exists.then_some(&self.process).ok_or(Errno::ESRCH)
    }

    /// `None` if it has ended.
    pub fn thread(&self) -> Option<Arc<Thread>> {
        process::find_thread(self.id).filter(|thread| Arc::ptr_eq(thread.process(), &self.process))
    }

    pub fn name(&self) -> Vec<u8> {
        self.thread().map_or_else(|| self.process.last_name(), |thread| thread.name())
    }
}

/// The folder at the top of `/proc`. Every thread has one, though only processes are listed.
pub fn folder(id: Pid) -> Result<Node> {
    let process = process::find(id).or_else(|| Some(process::find_thread(id)?.process().clone()));
    Ok(Node::folder(Subject { process: process.ok_or(Errno::ENOENT)?, id, is_thread: false }))
}

const ENTRIES: Entries<Subject> = &[
    ("task", Made(DT_DIR, |subject, _| Ok(Node::folder(Threads(subject.process.clone()))))),
    ("auxv", File(auxv)),
    ("cgroup", Fixed("0::/\n")),
    ("cmdline", File(cmdline)),
    ("comm", Made(DT_REG, |subject, _| Ok(Node::File(Arc::new(Name(subject.clone())))))),
    ("cpuset", Fixed("/\n")),
    ("cwd", Made(DT_LNK, cwd)),
    ("environ", File(environ)),
    ("exe", Made(DT_LNK, |subject, _| Ok(Node::jump(subject.process.image().ok_or(Errno::ENOENT)?.file.location())))),
    ("fd", Made(DT_DIR, |subject, _| Ok(descriptors::links(subject)))),
    ("fdinfo", Made(DT_DIR, |subject, _| Ok(descriptors::details(subject)))),
    ("limits", File(status::limits)),
    ("maps", File(maps::maps)),
    ("mountinfo", File(|_, _, text| mounts::mountinfo(text))),
    ("mounts", File(|_, _, text| mounts::mounts(text))),
    ("net", Holding(NETWORK)),
    ("ns", Made(DT_DIR, |_, _| Ok(namespaces::folder()))),
    ("personality", File(personality)),
    ("root", Made(DT_LNK, |subject, _| subject.thread().map(|_| Node::jump(Location::root())).ok_or(Errno::ENOENT))),
    ("smaps", File(maps::smaps)),
    ("smaps_rollup", File(maps::rollup)),
    ("stat", File(status::stat)),
    ("statm", File(status::statm)),
    ("status", File(status::status)),
    ("wchan", Fixed("0")),
    ("children", File(children)),
];

const NETWORK: Entries<Subject> = &[("if_inet6", Fixed("00000000000000000000000000000001 01 80 10 80       lo\n"))];

impl Subject {
    fn catalog(&self) -> Result<Catalog<Self>> {
        self.process().map_err(|_| Errno::ENOENT)?;
        // Only a process has the first entry, and only a thread the last.
        let entries = if self.is_thread { &ENTRIES[1..] } else { &ENTRIES[..ENTRIES.len() - 1] };
        Ok(Catalog { subject: self.clone(), entries })
    }
}

impl Folder for Subject {
    fn lookup(&self, task: &Task, name: &[u8]) -> Result<Node> {
        self.catalog()?.lookup(task, name)
    }

    fn list(&self, task: &Task) -> Result<Vec<(Vec<u8>, u8)>> {
        self.catalog()?.list(task)
    }
}

struct Threads(Arc<Process>);

impl Folder for Threads {
    fn lookup(&self, _: &Task, name: &[u8]) -> Result<Node> {
        let subject = Subject { process: self.0.clone(), id: Pid(catalog::number(name)?), is_thread: true };
        subject.catalog()?;
        Ok(Node::folder(subject))
    }

    /// The first thread stays listed until its process is gone.
    fn list(&self, _: &Task) -> Result<Vec<(Vec<u8>, u8)>> {
        let others = self.0.threads().into_iter().map(|thread| thread.id()).filter(|&id| id != self.0.id());
        Ok([self.0.id()].into_iter().chain(others).map(|id| catalog::numbered(id.0, DT_DIR)).collect())
    }
}

struct Name(Subject);

impl Contents for Name {
    fn read(&self, _: &Task) -> Result<Vec<u8>> {
        self.0.process().map(|_| [&self.0.name()[..], b"\n"].concat())
    }

    fn writable(&self) -> bool {
        true
    }

    fn write(&self, task: &Task, name: &[u8]) -> Result<()> {
        if !Arc::ptr_eq(self.0.process()?, &task.process) {
            return Err(Errno::EINVAL);
        }
        self.0.thread().ok_or(Errno::ESRCH)?.set_name(name);
        Ok(())
    }
}

fn cwd(subject: &Subject, task: &Task) -> Result<Node> {
    let place = subject.thread().and_then(|thread| thread.place()).ok_or(Errno::ENOENT)?;
    place.working_folder(task).map(Node::jump)
}

/// What is now in a part of the first stack. It is empty if the program has unmapped that, or has ended.
fn strings(subject: &Subject, part: fn(&Image) -> Range<Addr>) -> Result<Vec<u8>> {
    let Some((memory, image)) = subject.process()?.memory().zip(subject.process.image()) else { return Ok(Vec::new()) };
    let range = part(&image);
    let mut bytes = alloc::vec![0; range.end - range.start];
    Ok(memory.read(range.start, &mut bytes).map(|()| bytes).unwrap_or_default())
}

fn cmdline(subject: &Subject, _: &Task, text: &mut Text) -> Result<()> {
    text.0 = strings(subject, |image| image.args.clone())?;
    // A program that gives itself a longer title lets that run on into its environment.
    if text.0.last().is_some_and(|&byte| byte != 0) {
        let both = strings(subject, |image| image.args.start..image.env.end.max(image.args.end))?;
        text.0 = both.split_inclusive(|&byte| byte == 0).next().unwrap_or_default().to_vec();
    }
    Ok(())
}

fn environ(subject: &Subject, _: &Task, text: &mut Text) -> Result<()> {
    strings(subject, |image| image.env.clone()).map(|bytes| text.0 = bytes)
}

fn auxv(subject: &Subject, _: &Task, text: &mut Text) -> Result<()> {
    if let Some(image) = subject.process.image() {
        let pairs = image.auxiliary.iter().take_while(|[key, _]| *key != 0).chain(&[[0; 2]]);
        pairs.flatten().for_each(|word| text.put(&word.to_ne_bytes()));
    }
    Ok(())
}

fn personality(subject: &Subject, _: &Task, text: &mut Text) -> Result<()> {
    writeln!(text, "{:08x}", subject.process()?.settings.lock().personality);
    Ok(())
}

/// Children belong to a process, so its first thread lists them all.
fn children(subject: &Subject, _: &Task, text: &mut Text) -> Result<()> {
    let all = process::all();
    all.iter().filter(|child| child.parent_id() == subject.id).for_each(|child| write!(text, "{} ", child.id().0));
    Ok(())
}
