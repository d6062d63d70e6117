//! Connected pairs of Unix sockets: a [`Stream`] each way.

use super::{
    Access, File, Object, Queues,
    file::{READABLE, WRITABLE},
    node::Node,
    stream::{Ends, Stream},
    tmpfs::{Fresh, Inode},
};
use crate::task::Task;
use alloc::sync::Arc;
use core::sync::atomic::{AtomicBool, Ordering::SeqCst};
use holm_base::{
    Errno, Result,
    io::{Sink, Source},
};
use linux_raw_sys::{general::*, net::*};

/// Linux's default for `SO_SNDBUF`.
pub const CAPACITY: usize = 208 << 10;

struct Pair {
    /// `SOCK_STREAM`, `SOCK_SEQPACKET` or `SOCK_DGRAM`.
    kind: u32,
    /// The process that made it.
    maker: u32,
    /// What each side reads.
    streams: [Stream; 2],
    /// Whether a side has closed with bytes unread, and the other has yet to hear of it.
    reset: AtomicBool,
    /// Whether a side has closed.
    broken: AtomicBool,
}

pub struct Socket {
    pair: Arc<Pair>,
    side: usize,
}

pub struct Received {
    pub copied: usize,
    /// The whole length of a message, which may be more.
    pub len: usize,
}

pub fn create(task: &Task, kind: u32, status: u32) -> [Arc<File>; 2] {
    let streams = [(); 2].map(|()| Stream::new(CAPACITY));
    streams.iter().for_each(|stream| stream.change_ends(|ends| *ends = Ends { readers: 1, writers: 1 }));
    let (maker, (reset, broken)) = (task.process.id().0, Default::default());
    let pair = Arc::new(Pair { kind, maker, streams, reset, broken });
    [0, 1].map(|side| {
        let node = Node::Tmp(Inode::unnamed(task, Fresh::Socket, 0o777));
        File::new(node, O_RDWR | status, Socket { pair: pair.clone(), side })
    })
}

impl Socket {
    pub fn kind(&self) -> u32 {
        self.pair.kind
    }

    pub fn maker(&self) -> u32 {
        self.pair.maker
    }

    fn incoming(&self) -> &Stream {
        &self.pair.streams[self.side]
    }

    fn outgoing(&self) -> &Stream {
        &self.pair.streams[1 - self.side]
    }

    /// `SO_ERROR`.
    pub fn take_error(&self) -> Result<()> {
        if self.pair.reset.swap(false, SeqCst) { Err(Errno::ECONNRESET) } else { Ok(()) }
    }

    /// `flags` may hold `MSG_PEEK` and `MSG_WAITALL`.
    pub fn receive(&self, access: Access, sink: &mut Sink, flags: u32) -> Result<Received> {
        let (room, peek) = (sink.remaining(), flags & MSG_PEEK != 0);
        let len = match self.kind() {
            SOCK_STREAM => {
                let mut len = self.incoming().read(access, sink, peek)?;
                while flags & MSG_WAITALL != 0
                    && !peek
                    && let Ok(more @ 1..) = self.incoming().read(access, sink, false)
                {
                    len += more;
                }
                Some(len).filter(|&len| len > 0 || room == 0)
            }
            _ => self.incoming().receive_message(access, sink, peek)?,
        };
        let len = len.map_or_else(|| self.take_error().map(|()| 0), Ok)?;
        Ok(Received { copied: room - sink.remaining(), len })
    }

    /// Raising `SIGPIPE` is left to the caller.
    pub fn send(&self, access: Access, source: &mut Source) -> Result<usize> {
        match self.kind() {
            SOCK_STREAM if source.remaining() == 0 && self.outgoing().ends().is_cut() => Err(Errno::EPIPE),
            SOCK_STREAM => self.outgoing().write(access, source),
            kind => self.outgoing().send_message(access, source).map_err(|error| match error {
                Errno::EPIPE if kind == SOCK_DGRAM && self.pair.broken.load(SeqCst) => Errno::ECONNREFUSED,
                error => error,
            }),
        }
    }

    pub fn shut_down(&self, reading: bool, writing: bool) {
        self.incoming().change_ends(|ends| ends.readers &= u32::from(!reading));
        self.outgoing().change_ends(|ends| ends.writers &= u32::from(!writing));
        // A hang-up concerns those who wait on either stream.
        self.pair.streams.iter().for_each(|stream| stream.waiters.wake_all());
    }
}

impl Object for Socket {
    fn read(&self, access: Access, sink: &mut Sink) -> Result<usize> {
        access.on_stream()?;
        if sink.remaining() == 0 { Ok(0) } else { Ok(self.receive(access, sink, 0)?.copied) }
    }

    fn write(&self, access: Access, source: &mut Source) -> Result<usize> {
        access.on_stream()?;
        self.send(access, source)
    }

    fn poll(&self, _: u32) -> u32 {
        let (ended, refused) = (self.incoming().ends().is_cut(), self.outgoing().ends().is_cut());
        let when = |condition, events| if condition { events } else { 0 };
        self.incoming().reader_events() & READABLE
            | self.outgoing().writer_events() & WRITABLE
            | when(ended, READABLE | POLLRDHUP)
            | when(refused, WRITABLE)
            | when(ended && refused, POLLHUP)
            | when(self.pair.reset.load(SeqCst), POLLERR)
    }

    fn waiters(&self) -> Option<Queues<'_>> {
        Some(Queues { readers: &self.incoming().waiters.readers, writers: &self.outgoing().waiters.writers })
    }

    fn unread(&self) -> Result<usize> {
        Ok(if self.kind() == SOCK_STREAM { self.incoming().unread() } else { self.incoming().next_message() })
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        // A datagram socket's going is no end of file for its peer.
        let connected = self.kind() != SOCK_DGRAM;
        self.pair.broken.store(true, SeqCst);
        self.pair.reset.fetch_or(connected && self.incoming().unread() > 0, SeqCst);
        self.shut_down(true, connected);
    }
}
