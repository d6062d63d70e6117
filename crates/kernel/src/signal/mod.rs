//! Signals: sending queues one and picks a thread to interrupt, and that thread acts on it before it next runs.

mod deliver;
mod info;
mod job;
mod pending;
mod send;
mod set;
mod stack;

pub use deliver::{deliver, deliver_interrupting, fault, force, is_due, take_one_of};
pub use info::SigInfo;
pub use job::any_has_stopped;
pub use pending::{Action, ProcessSignals, ThreadSignals};
pub use send::{from_outside, pass_on, to_each, to_group, to_process, to_thread};
pub use set::{SigSet, Signal};
pub use stack::{AltStack, StackRecord};
