//! One message to a packet, with descriptors attached.

use holm_abi::MAX_MESSAGE;
use rustix::io::{Errno, Result};
use rustix::net::{self, AddressFamily, RecvFlags, ReturnFlags, SendFlags, SocketFlags, SocketType};
use rustix::net::{RecvAncillaryBuffer, RecvAncillaryMessage, SendAncillaryBuffer, SendAncillaryMessage};
use serde::{Serialize, de::DeserializeOwned};
use std::io::{IoSlice, IoSliceMut};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::{cell::RefCell, mem::MaybeUninit};

/// No call takes more descriptors.
const MAX_ATTACHED: usize = 2;

pub fn sockets() -> Result<(OwnedFd, OwnedFd)> {
    net::socketpair(AddressFamily::UNIX, SocketType::SEQPACKET, SocketFlags::CLOEXEC, None)
}

pub struct Channel {
    socket: OwnedFd,
    inbox: RefCell<Vec<u8>>,
}

impl Channel {
    pub fn pair() -> Result<(Self, Self)> {
        let (a, b) = sockets()?;
        let end = |socket| Self { socket, inbox: RefCell::default() };
        Ok((end(a), end(b)))
    }

    /// Never waits: a full queue is `EAGAIN`.
    pub fn send(&self, message: &impl Serialize, attached: Option<BorrowedFd>) -> Result<()> {
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut control = SendAncillaryBuffer::new(&mut space);
        if attached.is_some() {
            control.push(SendAncillaryMessage::ScmRights(attached.as_slice()));
        }
        let bytes = holm_abi::encode(message);
        net::sendmsg(&self.socket, &[IoSlice::new(&bytes)], &mut control, SendFlags::NOSIGNAL | SendFlags::DONTWAIT)?;
        Ok(())
    }

    /// Waits for a message. `None` once the other end is closed, and `EBADMSG` for a packet that is no message.
    pub fn receive<T: DeserializeOwned>(&self) -> Result<Option<(T, Vec<OwnedFd>)>> {
        let mut inbox = self.inbox.borrow_mut();
        // Most channels carry a few bytes in their life, and clearing room for the longest message costs page faults.
        let waiting =
            rustix::io::retry_on_intr(|| net::recv(&self.socket, &mut [0u8; 0], RecvFlags::PEEK | RecvFlags::TRUNC));
        let length = match waiting {
            Ok((_, 0)) | Err(Errno::CONNRESET) => return Ok(None),
            other => other?.1,
        };
        inbox.resize(length.min(MAX_MESSAGE), 0);

        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MAX_ATTACHED))];
        let mut control = RecvAncillaryBuffer::new(&mut space);
        let packet =
            net::recvmsg(&self.socket, &mut [IoSliceMut::new(&mut inbox)], &mut control, RecvFlags::CMSG_CLOEXEC)?;
        let mut attached = Vec::new();
        for part in control.drain() {
            if let RecvAncillaryMessage::ScmRights(fds) = part {
                attached.extend(fds);
            }
        }
        if packet.flags.intersects(ReturnFlags::TRUNC | ReturnFlags::CTRUNC) {
            return Err(Errno::BADMSG);
        }
        Ok(Some((holm_abi::decode(&inbox[..packet.bytes]).ok_or(Errno::BADMSG)?, attached)))
    }
}

impl AsFd for Channel {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}
