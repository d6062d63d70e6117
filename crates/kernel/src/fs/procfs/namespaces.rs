//! `ns`. An enclave is one namespace of each kind. MPI libraries compare these to learn whether a peer's ids and
//! memory mean anything to them, so no two enclaves on a host have the same.

use crate::{
    fs::{
        Location,
        generated::{Folder, Generated, Node},
        mounts::PointId,
        node::Node as Placed,
    },
    process::first,
    task::Task,
};
use alloc::{format, sync::Arc, vec::Vec};
use holm_base::{Errno, Result};
use linux_raw_sys::general::DT_LNK;

const NAMES: &str = "cgroup ipc mnt net pid time user uts pid_for_children time_for_children";
/// Above the numbers that Linux gives out first.
const FIRST_NUMBER: u32 = 0xf400_0000;

pub fn folder() -> Node {
    Node::folder(Namespaces)
}

struct Namespaces;

impl Folder for Namespaces {
    fn lookup(&self, _: &Task, name: &[u8]) -> Result<Node> {
        let name = NAMES.split(' ').find(|known| known.as_bytes() == name).ok_or(Errno::ENOENT)?;
        let kind = name.trim_end_matches("_for_children");
        let index = NAMES.split(' ').take_while(|&known| known != kind).count() as u32;
        let path = format!("{kind}:[{}]", FIRST_NUMBER + (first::id().0 << 3) + index).into();
        // With a parent, the file is not taken for the top of a mount.
        let parent = Some(Arc::new(Generated { node: folder(), path: "/".into(), parent: None, mount: PointId::ROOT }));
        let file = Generated { node: Node::file(|_| Err(Errno::EINVAL)), path, parent, mount: PointId::ROOT };
        Ok(Node::jump(Location(Placed::Generated(Arc::new(file)))))
    }

    fn list(&self, _: &Task) -> Result<Vec<(Vec<u8>, u8)>> {
        Ok(NAMES.split(' ').map(|name| (name.into(), DT_LNK as u8)).collect())
    }
}
