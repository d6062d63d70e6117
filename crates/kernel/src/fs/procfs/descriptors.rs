//! `fd` and `fdinfo`.

use super::process::Subject;
use crate::{
    fs::{
        self, Descriptors, Fd, File,
        catalog::{self, Text},
        generated::{Folder, Node},
    },
    task::Task,
};
use alloc::{sync::Arc, vec::Vec};
use holm_base::{Errno, Result};
use linux_raw_sys::general::{DT_LNK, DT_REG, O_CLOEXEC};

pub fn links(subject: &Subject) -> Node {
    Node::folder(Open { subject: subject.clone(), kind: DT_LNK })
}

pub fn details(subject: &Subject) -> Node {
    Node::folder(Open { subject: subject.clone(), kind: DT_REG })
}

/// A folder with an entry of this `DT_*` type for each descriptor.
struct Open {
    subject: Subject,
    kind: u32,
}

pub fn table(subject: &Subject) -> Option<Arc<Descriptors>> {
    subject.thread()?.files()
}

/// The file, and whether it closes on exec.
fn find(subject: &Subject, fd: Fd) -> Result<(Arc<File>, bool)> {
    table(subject).and_then(|table| table.get(fd).ok().zip(table.closes_on_exec(fd).ok())).ok_or(Errno::ENOENT)
}

impl Folder for Open {
    fn lookup(&self, _: &Task, name: &[u8]) -> Result<Node> {
        let (subject, fd) = (self.subject.clone(), Fd(catalog::number(name)? as i32));
        let (file, _) = find(&subject, fd)?;
        Ok(match self.kind {
            DT_LNK => {
                let permissions =
                    if file.is_readable() { 0o500 } else { 0 } | if file.is_writable() { 0o300 } else { 0 };
                Node::Jump(file.location(), permissions)
            }
            _ => catalog::file(move |task, text| describe(&subject, fd, task, text)),
        })
    }

    fn list(&self, _: &Task) -> Result<Vec<(Vec<u8>, u8)>> {
        let numbers = table(&self.subject).map(|table| table.numbers()).unwrap_or_default();
        Ok(numbers.iter().map(|fd| catalog::numbered(fd.0, self.kind)).collect())
    }
}

fn describe(subject: &Subject, fd: Fd, task: &Task, text: &mut Text) -> Result<()> {
    let (file, closes) = find(subject, fd)?;
    let (flags, path) = (file.flags() | if closes { O_CLOEXEC } else { 0 }, file.path());
    let holds_file =
        |top: &[u8]| path.strip_prefix(top).is_some_and(|rest| top == b"/" || matches!(rest, [] | [b'/', ..]));
    let mount = fs::mounts().into_iter().filter(|mount| holds_file(&mount.path)).max_by_key(|mount| mount.path.len());
    writeln!(text, "pos:\t{}\nflags:\t0{flags:o}", file.offset(task));
    writeln!(text, "mnt_id:\t{}\nino:\t{}", mount.map_or(0, |mount| mount.id), file.stat(task)?.stx_ino);
    Ok(())
}
