//! The socket between the supervisor and a helper process of its own. Using it allocates nothing.

use rustix::io::{Errno, Result};
use rustix::net::{self, SendFlags};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

#[derive(Debug, Clone, Copy)]
pub enum Message {
    /// The keeper has finished its setup, well or badly.
    Ready,
    /// The supervisor asks: did this signal reach you too?
    Confirm {
        signal: i32,
    },
    Confirmed(bool),
    /// A space failed, with this wait status, or the last one is gone. The keeper ends the rest and exits.
    Lost {
        status: i32,
    },
}

pub struct Line(pub OwnedFd);

impl Line {
    pub fn pair() -> Result<(Self, Self)> {
        crate::channel::sockets().map(|(a, b)| (Self(a), Self(b)))
    }

    pub fn send(&self, message: Message) {
        let words: [i32; 2] = match message {
            Message::Ready => [0, 0],
            Message::Confirm { signal } => [1, signal],
            Message::Confirmed(answer) => [2, answer.into()],
            Message::Lost { status } => [3, status],
        };
        _ = net::send(self, words.map(i32::to_ne_bytes).as_flattened(), SendFlags::NOSIGNAL);
    }

    /// Waits for a message. `None` once the other end has hung up or died.
    pub fn receive(&self) -> Option<Message> {
        let mut words = [[0; 4]; 2];
        // A reset only says that the other end left a message unread. Its own last one may still follow.
        let length = loop {
            match rustix::io::read(self, words.as_flattened_mut()) {
                Err(Errno::INTR | Errno::CONNRESET) => {}
                result => break result.ok()?,
            }
        };
        match words.map(i32::from_ne_bytes) {
            _ if length == 0 => None,
            [0, _] => Some(Message::Ready),
            [1, signal] => Some(Message::Confirm { signal }),
            [2, answer] => Some(Message::Confirmed(answer != 0)),
            [_, status] => Some(Message::Lost { status }),
        }
    }

    /// Tells the other end that nothing more will come, even if another process holds a copy of this one.
    pub fn hang_up(&self) {
        _ = net::shutdown(self, net::Shutdown::Write);
    }
}

impl AsFd for Line {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
