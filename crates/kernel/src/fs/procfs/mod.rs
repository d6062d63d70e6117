//! `/proc`: the enclave's own processes, and the machine that they run on. Programs parse these files, so each has
//! Linux's exact format.

mod descriptors;
mod footprint;
mod machine;
mod maps;
mod mounts;
mod namespaces;
mod process;
mod settings;
mod status;

pub use machine::free_memory;

use super::{
    catalog::{self, Catalog},
    generated::{Folder, Node},
};
use crate::{process::Pid, task::Task};
use alloc::vec::Vec;
use holm_base::Result;
use linux_raw_sys::general::DT_DIR;

pub fn root() -> Node {
    Node::folder(Root)
}

struct Root;

const NAMED: Catalog<()> = Catalog { subject: (), entries: machine::ENTRIES };

impl Folder for Root {
    fn lookup(&self, task: &Task, name: &[u8]) -> Result<Node> {
        catalog::number(name).map_or_else(|_| NAMED.lookup(task, name), |id| process::folder(Pid(id)))
    }

    fn list(&self, task: &Task) -> Result<Vec<(Vec<u8>, u8)>> {
        let mut names = NAMED.list(task)?;
        names.extend(crate::process::all().iter().map(|process| catalog::numbered(process.id().0, DT_DIR)));
        Ok(names)
    }
}
