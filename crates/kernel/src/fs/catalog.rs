//! Generated folders that are written as tables, and the text of their files.

use super::{
    facts,
    generated::{Folder, Node},
};
use crate::task::Task;
use alloc::{string::ToString, vec::Vec};
use core::fmt::{self, Display};
use holm_base::{Errno, Result};
use linux_raw_sys::general::{DT_DIR, DT_LNK, DT_REG};

/// The entries of a folder that describes an `S`.
pub type Entries<S = ()> = &'static [(&'static str, Entry<S>)];

pub enum Entry<S: 'static> {
    /// A file that always holds this.
    Fixed(&'static str),
    File(fn(&S, &Task, &mut Text) -> Result<()>),
    Link(&'static str),
    Folder(Entries<S>),
    /// The host's file at this path, as it is at each read.
    HostFile(&'static str),
    /// Any other node, with its `DT_*` type.
    Made(u32, fn(&S, &Task) -> Result<Node>),
}

pub struct Catalog<S: 'static> {
    pub subject: S,
    pub entries: Entries<S>,
}

pub fn folder<S: Clone + Send + Sync>(subject: S, entries: Entries<S>) -> Node {
    Node::folder(Catalog { subject, entries })
}

/// A read-only file.
pub fn file(make: impl Fn(&Task, &mut Text) -> Result<()> + Send + Sync + 'static) -> Node {
    Node::file(move |task| {
        let mut text = Text::default();
        make(task, &mut text).map(|()| text.0)
    })
}

impl<S: Clone + Send + Sync> Folder for Catalog<S> {
    fn lookup(&self, task: &Task, name: &[u8]) -> Result<Node> {
        let (_, entry) = self.entries.iter().find(|(known, _)| known.as_bytes() == name).ok_or(Errno::ENOENT)?;
        let subject = self.subject.clone();
        Ok(match *entry {
            Entry::Fixed(text) => Node::file(move |_| Ok(text.into())),
            Entry::File(make) => file(move |task, text| make(&subject, task, text)),
            Entry::Link(target) => Node::Link(target.into()),
            Entry::Folder(entries) => folder(subject, entries),
            Entry::HostFile(path) => Node::file(move |_| facts::read(path.as_bytes())),
            Entry::Made(_, make) => make(&subject, task)?,
        })
    }

    fn list(&self, _: &Task) -> Result<Vec<(Vec<u8>, u8)>> {
        let kind = |entry: &Entry<S>| match *entry {
            Entry::Fixed(_) | Entry::File(_) | Entry::HostFile(_) => DT_REG,
            Entry::Link(_) => DT_LNK,
            Entry::Folder(_) => DT_DIR,
            Entry::Made(kind, _) => kind,
        };
        Ok(self.entries.iter().map(|(name, entry)| (name.as_bytes().to_vec(), kind(entry) as u8)).collect())
    }
}

/// The number that a name spells, if it does so as a listing would: without a sign or leading zeros.
pub fn number(name: &[u8]) -> Result<u32> {
    let plain = matches!(name, b"0" | [b'1'..=b'9', ..]);
    str::from_utf8(name).ok().filter(|_| plain).and_then(|name| name.parse().ok()).ok_or(Errno::ENOENT)
}

/// An entry of a listing that is named by a number.
pub fn numbered(number: impl Display, kind: u32) -> (Vec<u8>, u8) {
    (number.to_string().into_bytes(), kind as u8)
}

/// A file's contents, which need not be UTF-8. `write!` adds to it and cannot fail.
#[derive(Default)]
pub struct Text(pub Vec<u8>);

impl fmt::Write for Text {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.put(text.as_bytes());
        Ok(())
    }
}

impl Text {
    pub fn write_fmt(&mut self, arguments: fmt::Arguments) {
        let _ = fmt::write(self, arguments);
    }

    pub fn put(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    /// Ends a file whose last line this is.
    pub fn finish(&mut self, line: &[u8]) -> Result<()> {
        self.put(line);
        self.put(b"\n");
        Ok(())
    }

    /// Writes each of the `special` bytes as a backslash and three octal digits.
    pub fn escaped(&mut self, bytes: &[u8], special: &[u8]) {
        for byte in bytes {
            if special.contains(byte) { write!(self, "\\{byte:03o}") } else { self.0.push(*byte) }
        }
    }

    /// A set of `width` bits in hexadecimal, with a comma between words of 32.
    pub fn mask(&mut self, members: &[u32], width: u32) {
        for word in (0..width.div_ceil(32)).rev() {
            let bits = members.iter().filter(|&bit| bit / 32 == word).fold(0u32, |bits, bit| bits | 1 << (bit % 32));
            let digits = (width - word * 32).min(32).div_ceil(4) as usize;
            write!(self, "{bits:0digits$x}{}", if word > 0 { "," } else { "" });
        }
    }

    /// An ascending set as ranges, such as `0-3,8`.
    pub fn ranges(&mut self, members: &[u32]) {
        for (index, run) in members.chunk_by(|low, high| low + 1 == *high).enumerate() {
            write!(self, "{}{}", if index > 0 { "," } else { "" }, run[0]);
            if let [_, .., last] = run {
                write!(self, "-{last}");
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn written(write: impl FnOnce(&mut Text)) -> String {
        let mut text = Text::default();
        write(&mut text);
        String::from_utf8(text.0).unwrap()
    }

    #[test]
    fn sets_are_written_as_linux_does() {
        assert_eq!(written(|text| text.mask(&[0, 1], 2)), "3");
        assert_eq!(written(|text| text.mask(&[1], 32)), "00000002");
        assert_eq!(written(|text| text.mask(&[0, 31, 32, 65], 72)), "02,00000001,80000001");
        assert_eq!(written(|text| text.ranges(&[0, 1, 3, 8, 9, 10])), "0-1,3,8-10");
        assert_eq!(written(|text| text.ranges(&[])), "");
    }

    #[test]
    fn a_number_has_one_spelling() {
        assert_eq!([b"0", b"7"].map(|name| number(name)), [Ok(0), Ok(7)]);
        for name in ["", "07", "+7", "-1", "7x", "4294967296"] {
            assert_eq!(number(name.as_bytes()), Err(Errno::ENOENT), "{name}");
        }
    }
}
