//! The host's own files under `/proc` and `/sys`. Each answer is a round trip to the supervisor, so whatever cannot
//! change is asked for once.

use super::{
    generated::{Contents, Folder, Node},
    path,
};
use crate::task::Task;
use alloc::{collections::BTreeMap, sync::Arc, vec::Vec};
use holm_abi::control::Fact;
use holm_base::{Errno, Result, arch::PAGE, isle::isle, sync::Once};
use linux_raw_sys::general::{DT_DIR, DT_LNK};

/// `EACCES` for a file that the host lacks or keeps to itself.
pub fn read(path: &[u8]) -> Result<Vec<u8>> {
    if let Fact::File(bytes) = isle().fact(path) { Ok(bytes) } else { Err(Errno::EACCES) }
}

/// The folder at this path of the host's `/sys`, and all below it.
pub fn mirror(path: &[u8]) -> Node {
    Node::folder(Mirror { path: path.to_vec(), entries: Once::new() })
}

/// Other cores go on while one asks, since the answer may take long.
fn remember<T>(slot: &Once<T>, ask: impl FnOnce() -> Result<T>) -> Result<&T> {
    slot.get().map_or_else(|| ask().map(|answer| slot.call_once(|| answer)), Ok)
}

/// Each name's `DT_*` type, and its node once that has been looked up.
type Listing = BTreeMap<Vec<u8>, (u8, Once<Node>)>;

struct Mirror {
    path: Vec<u8>,
    entries: Once<Listing>,
}

impl Mirror {
    fn entries(&self) -> Result<&Listing> {
        remember(&self.entries, || {
            let names = if let Fact::Folder(names) = isle().fact(&self.path) { names } else { Vec::new() };
            Ok(names.into_iter().map(|(name, kind)| (name, (kind, Once::new()))).collect())
        })
    }
}

impl Folder for Mirror {
    fn lookup(&self, _: &Task, name: &[u8]) -> Result<Node> {
        let (kind, node) = self.entries()?.get(name).ok_or(Errno::ENOENT)?;
        let make = || {
            let path = path::join(&self.path, name);
            match u32::from(*kind) {
                DT_DIR => Ok(mirror(&path)),
                DT_LNK => match isle().fact(&path) {
                    Fact::Link(target) => Ok(Node::Link(target)),
                    _ => Err(Errno::ENOENT),
                },
                _ => Ok(Node::File(Arc::new(Attribute { kept: is_constant(&path).then(Once::new), path }))),
            }
        };
        remember(node, make).cloned()
    }

    fn list(&self, _: &Task) -> Result<Vec<(Vec<u8>, u8)>> {
        Ok(self.entries()?.iter().map(|(name, (kind, _))| (name.clone(), *kind)).collect())
    }
}

struct Attribute {
    path: Vec<u8>,
    kept: Option<Once<Vec<u8>>>,
}

impl Contents for Attribute {
    fn read(&self, _: &Task) -> Result<Vec<u8>> {
        let ask = || read(&self.path);
        self.kept.as_ref().map_or_else(ask, |kept| remember(kept, ask).cloned())
    }

    fn size(&self, _: &Task) -> u64 {
        PAGE as u64
    }
}

/// Whether a file describes the machine's shape, which an enclave takes to be fixed, as its own cores are.
fn is_constant(path: &[u8]) -> bool {
    const SHAPE: &str = "topology cache online offline possible present kernel_max cpulist cpumap distance";
    path::steps(path).any(|step| SHAPE.split(' ').any(|name| name.as_bytes() == step))
}
