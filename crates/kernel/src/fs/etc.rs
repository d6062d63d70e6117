//! The files in `/etc` that name the user and the machine. On a cluster those names come from services that an enclave
//! cannot reach, so where the host's file lacks them, the enclave sees a copy with lines added.

use super::{
    catalog::Text,
    generated::{Contents, Node},
    host::Follow,
    mounts::PointId,
    node::Node as Placed,
    path,
};
use crate::{boot_record, machine, task::Task};
use alloc::{string::ToString, sync::Arc, vec::Vec};
use holm_base::{Errno, Result, io::Sink, sync::Once};
use linux_raw_sys::general::O_RDONLY;

pub const NAMES: &[&str] = &["group", "hosts", "passwd"];

/// What to mount at `point`, unless the host's file will do.
pub fn file(name: &str, point: PointId) -> Option<&'static Node> {
    static FILES: [Once<Option<Node>>; NAMES.len()] = [const { Once::new() }; _];
    FILES[NAMES.iter().position(|&known| known == name)?].call_once(|| complete(name, point)).as_ref()
}

fn complete(name: &str, point: PointId) -> Option<Node> {
    let mut text = match read_host(name, point.get().parent) {
        Err(Errno::ENOENT) => Text::default(),
        // A link, or a file that the user may not read, stays as it is.
        text => Text(text.ok()?),
    };
    let (host_len, program) = (text.0.len(), &boot_record().program);
    let user = User { uid: program.uid, gid: program.gid, env: &program.env };
    match name {
        "group" => add_group(&mut text, &user),
        "passwd" => add_user(&mut text, &user),
        _ => [&b"localhost"[..], &machine().host_name].into_iter().for_each(|name| add_host(&mut text, name)),
    }
    (text.0.len() > host_len).then(|| Node::File(Arc::new(Completed(text.0))))
}

fn read_host(name: &str, folder: PointId) -> Result<Vec<u8>> {
    let Some(Placed::Host(folder)) = folder.node() else { return Err(Errno::ENOENT) };
    let file = folder.open(&path::c_string(name.as_bytes()), O_RDONLY, 0, Follow::No)?;
    let (mut text, mut piece) = (Vec::new(), [0; 8192]);
    while let len @ 1.. = file.fd.read(&mut Sink::kernel(&mut piece), None, 0)? {
        text.extend_from_slice(&piece[..len]);
    }
    Ok(text)
}

struct Completed(Vec<u8>);

impl Contents for Completed {
    fn read(&self, _: &Task) -> Result<Vec<u8>> {
        Ok(self.0.clone())
    }

    fn permissions(&self) -> u32 {
        0o644
    }

    fn size(&self, _: &Task) -> u64 {
        self.0.len() as u64
    }
}

struct User<'a> {
    uid: u32,
    gid: u32,
    env: &'a [Vec<u8>],
}

impl User<'_> {
    /// A variable's value, if it can stand as a field.
    fn variable(&self, prefix: &[u8]) -> Option<&[u8]> {
        let value = self.env.iter().find_map(|entry| entry.strip_prefix(prefix));
        value.filter(|value| !value.is_empty() && !value.iter().any(|&byte| byte == b':' || byte.is_ascii_control()))
    }

    /// The login name, unless the file gives that to another id.
    fn name_in(&self, text: &Text, id: u32) -> Vec<u8> {
        let login = self.variable(b"USER=").or(self.variable(b"LOGNAME=")).filter(|name| !has_field(text, 0, name));
        login.map_or_else(|| alloc::format!("holm{id}").into(), Vec::from)
    }
}

fn lines(text: &Text) -> impl Iterator<Item = &[u8]> {
    text.0.split(|&byte| byte == b'\n')
}

fn has_field(text: &Text, index: usize, value: &[u8]) -> bool {
    lines(text).any(|line| line.split(|&byte| byte == b':').nth(index) == Some(value))
}

fn add_line(text: &mut Text, fields: &[&[u8]], separator: u8) {
    if text.0.last().is_some_and(|&last| last != b'\n') {
        text.put(b"\n");
    }
    text.put(&fields.join(&separator));
    text.put(b"\n");
}

fn add_user(text: &mut Text, user: &User) {
    let [uid, gid] = [user.uid, user.gid].map(|id| id.to_string().into_bytes());
    if !has_field(text, 2, &uid) {
        let (home, shell) = (user.variable(b"HOME=").unwrap_or(b"/"), user.variable(b"SHELL=").unwrap_or(b"/bin/sh"));
        add_line(text, &[&user.name_in(text, user.uid), b"x", &uid, &gid, b"", home, shell], b':');
    }
}

fn add_group(text: &mut Text, user: &User) {
    let gid = user.gid.to_string().into_bytes();
    if !has_field(text, 2, &gid) {
        add_line(text, &[&user.name_in(text, user.gid), b"x", &gid, b""], b':');
    }
}

fn add_host(text: &mut Text, name: &[u8]) {
    let names_it = |line: &[u8]| {
        let entry = line.split(|&byte| byte == b'#').next().unwrap_or_default();
        entry.split(u8::is_ascii_whitespace).any(|word| word.eq_ignore_ascii_case(name))
    };
    if !lines(text).any(names_it) {
        add_line(text, &[b"127.0.0.1", name], b'\t');
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn completed(host: &str, add: impl FnOnce(&mut Text)) -> String {
        let mut text = Text(host.into());
        add(&mut text);
        String::from_utf8(text.0).unwrap()
    }

    fn passwd(host: &str, env: &[&str]) -> String {
        let env: Vec<_> = env.iter().map(|entry| entry.as_bytes().to_vec()).collect();
        completed(host, |text| add_user(text, &User { uid: 500, gid: 7, env: &env }))
    }

    #[test]
    fn only_a_missing_user_is_added() {
        assert_eq!(passwd("ada:x:500:7::/:/bin/sh\n", &["USER=bob"]), "ada:x:500:7::/:/bin/sh\n");
        assert_eq!(passwd("a:x:1:500:::", &["USER=bob", "HOME=/b"]), "a:x:1:500:::\nbob:x:500:7::/b:/bin/sh\n");
    }

    #[test]
    fn the_environment_cannot_take_a_name_or_add_fields() {
        assert_eq!(passwd("root:x:0:0:::\n", &["USER=root"]), "root:x:0:0:::\nholm500:x:500:7::/:/bin/sh\n");
        assert_eq!(passwd("", &["USER=a:b", "HOME=/a\nb"]), "holm500:x:500:7::/:/bin/sh\n");
    }

    #[test]
    fn only_a_missing_host_is_added() {
        let hosts = |host| completed(host, |text| add_host(text, b"node"));
        assert_eq!(hosts("10.0.0.1 a\tNode\n"), "10.0.0.1 a\tNode\n");
        assert_eq!(hosts("::1 node2 # node\n"), "::1 node2 # node\n127.0.0.1\tnode\n");
    }
}
