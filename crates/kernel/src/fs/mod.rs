//! Files: descriptors, the mount table, the path walk, and all that a descriptor can name.
//!
//! A path leads through the [`mounts`] by a [`walk`] to a [`node`]. Opening a node gives a [`File`], whose
//! [`Object`] does the reading and writing, and the [`Descriptors`] give it a number.

pub mod attributes;
mod catalog;
mod descriptors;
mod devices;
pub mod entries;
pub mod epoll;
mod etc;
pub mod eventfd;
mod facts;
mod file;
pub mod generated;
mod host;
mod listing;
pub mod locks;
mod mounts;
mod node;
mod open;
mod path;
pub mod pipe;
mod place;
pub mod poll;
mod procfs;
pub mod query;
pub mod socket_pair;
pub mod stat;
pub mod stream;
mod sysfs;
mod tmpfs;
pub mod transfer;
mod waiters;
mod walk;

pub use descriptors::{Descriptors, Fd};
pub use file::{Access, File, HeldFd, Mappable, Object, Whence};
pub use host::host_ready;
pub use listing::move_types_last;
pub use locks::release_process;
pub use mounts::{MountInfo, mounts, sync_shares};
pub use node::Location;
pub use open::{How, open, open_executable};
pub use path::PathAt;
pub use place::Place;
pub use procfs::free_memory;
pub use tmpfs::{Fresh, memory_file};
pub use waiters::{Queues, Waiters};

use alloc::sync::Arc;
use foldhash::fast::FixedState;
use holm_abi::boot::Boot;

const HASHER: FixedState = FixedState::with_seed(0);

/// Builds the mount table, and gives the first process its descriptors and its working folder.
pub fn init(boot: &Boot) -> (Arc<Descriptors>, Arc<Place>) {
    let descriptors = Descriptors::new();
    for inherited in &boot.program.descriptors {
        descriptors.inherit(Fd(inherited.number), host::inherit(inherited));
    }
    mounts::init(boot);
    (descriptors, Place::first(boot.program.umask))
}
