//! What crosses the boundary between an enclave and its supervisor.
//!
//! The supervisor starts the image with no arguments, no environment and the descriptors named in [`fd`]. From then
//! on the two exchange [`control`] messages, and the enclave makes the host calls listed in [`calls`]. Everything that
//! the enclave sends is untrusted.

#![no_std]
#![forbid(unsafe_code)]

extern crate alloc;

pub mod boot;
pub mod calls;
pub mod control;

use alloc::vec::Vec;

/// The descriptors that the image finds open. The boot record names the rest.
pub mod fd {
    /// A `SOCK_SEQPACKET` socket: the enclave sends each `Request` here, and reads the `Reply` if one is due.
    pub const REQUESTS: i32 = 0;
    /// A `SOCK_SEQPACKET` socket on which each `Event` arrives.
    pub const EVENTS: i32 = 1;
    /// A memfd that holds the `Boot` record.
    pub const BOOT: i32 = 2;
}

/// The one signal that an enclave may send. Its default action is to do nothing.
pub const KICK_SIGNAL: u32 = linux_raw_sys::general::SIGURG;

/// How long each side looks for the other's next message before it sleeps, once calls are being forwarded.
pub const EAGER: core::time::Duration = core::time::Duration::from_micros(80);

/// The longest control message, in bytes.
pub const MAX_MESSAGE: usize = 96 * 1024;

/// Turns a record or a message into bytes.
pub fn encode(value: &impl serde::Serialize) -> Vec<u8> {
    postcard::to_allocvec(value).expect("plain data always encodes")
}

/// Like [`encode`], without the heap; `None` if the value does not fit.
pub fn encode_into<'a>(value: &impl serde::Serialize, buffer: &'a mut [u8]) -> Option<&'a [u8]> {
    postcard::to_slice(value, buffer).ok().map(|bytes| &*bytes)
}

/// The reverse of [`encode`]; `None` if the bytes are malformed.
pub fn decode<'a, T: serde::Deserialize<'a>>(bytes: &'a [u8]) -> Option<T> {
    postcard::from_bytes(bytes).ok()
}
