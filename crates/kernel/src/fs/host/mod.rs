//! Files that are the host's: those in shares, and those that the first program inherits.

mod creation;
mod file;
mod node;
mod stream;
mod terminal;
mod whole;

pub(super) use creation::{NewMode, attribute_changed};
pub(super) use file::{HostFile, inherit, note_fifo};
pub(super) use node::{Follow, HostNode};
pub use stream::host_ready;
pub(super) use terminal::{controlling_terminal, open_terminal};
pub(super) use whole::{ask_last, ask_whole, init, links_changed};
