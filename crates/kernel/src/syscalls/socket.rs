//! Socket pairs.

use super::{descriptor::add_pair, only};
use crate::{
    fs::{
        Access, Fd,
        socket_pair::{self, Received, Socket},
    },
    hints,
    signal::Signal,
    task::Task,
};
use holm_base::{
    Errno, Result,
    io::{Sink, Source},
    user::{Addr, UserPtr},
};
use linux_raw_sys::{general::*, net::*};
use zerocopy::{FromBytes, IntoBytes};

/// A `msghdr`.
#[derive(Clone, Copy, FromBytes)]
#[repr(C)]
pub struct Message {
    name: Addr,
    name_len: u32,
    pieces: Addr,
    count: usize,
    control: Addr,
    control_len: usize,
    flags: u32,
}

fn lacking(what: &str) -> Errno {
    hints::unimplemented(format_args!("{what}"), Errno::EOPNOTSUPP)
}

/// `flags` may hold `MSG_DONTWAIT`.
fn with_socket<T>(task: &Task, fd: Fd, flags: u32, act: impl FnOnce(&Socket, Access) -> Result<T>) -> Result<T> {
    let file = task.files.get_open(fd)?;
    match file.object_as() {
        _ if flags & MSG_OOB != 0 => Err(lacking("out-of-band data")),
        Some(socket) => act(socket, file.access(task, None, if flags & MSG_DONTWAIT == 0 { 0 } else { RWF_NOWAIT })),
        None if file.kind()? == S_IFSOCK => Err(lacking("a socket call on an inherited socket")),
        None => Err(Errno::ENOTSOCK),
    }
}

pub fn socketpair(task: &mut Task, family: u32, kind: u32, protocol: u32, ends: UserPtr<[i32; 2]>) -> Result<()> {
    const KINDS: u32 = 0xf;
    let flags = only(kind & !KINDS, O_CLOEXEC | O_NONBLOCK)?;
    match (family, kind & KINDS, protocol) {
        (AF_UNIX, kind @ (SOCK_STREAM | SOCK_SEQPACKET | SOCK_DGRAM), 0 | AF_UNIX) => {
            add_pair(task, socket_pair::create(task, kind, flags & O_NONBLOCK), flags, ends)
        }
        (AF_UNIX, _, 0 | AF_UNIX) => Err(Errno::ESOCKTNOSUPPORT),
        (AF_UNIX, ..) => Err(Errno::EPROTONOSUPPORT),
        (AF_INET | AF_INET6, ..) => Err(Errno::EOPNOTSUPP),
        _ => Err(Errno::EAFNOSUPPORT),
    }
}

fn send(task: &Task, fd: Fd, mut source: Source, flags: u32, has_address: bool) -> Result<usize> {
    with_socket(task, fd, flags, |socket, access| {
        let sent = match socket.kind() {
            SOCK_STREAM if has_address => Err(Errno::EISCONN),
            SOCK_DGRAM if has_address => Err(lacking("sending to a socket's address")),
            _ => socket.send(access, &mut source),
        };
        if sent == Err(Errno::EPIPE) && flags & MSG_NOSIGNAL == 0 && socket.kind() == SOCK_STREAM {
            task.raise(Signal::PIPE);
        }
        sent
    })
}

pub fn sendto(
    task: &mut Task,
    fd: Fd,
    buffer: UserPtr<u8>,
    len: usize,
    flags: u32,
    to: Addr,
    to_len: u32,
) -> Result<usize> {
    send(task, fd, Source::user(buffer, len)?, flags, !to.is_null() && to_len > 0)
}

pub fn sendmsg(task: &mut Task, fd: Fd, message: UserPtr<Message>, flags: u32) -> Result<usize> {
    let message = message.read()?;
    if !message.control.is_null() && message.control_len > 0 {
        return with_socket(task, fd, flags, |_, _| Err(lacking("passing descriptors over a socket")));
    }
    let has_address = !message.name.is_null() && message.name_len > 0;
    send(task, fd, Source::user_vector(message.pieces.ptr(), message.count)?, flags, has_address)
}

/// The call's result, and whether the message was cut short.
fn receive(task: &Task, fd: Fd, mut sink: Sink, flags: u32) -> Result<(usize, bool)> {
    let Received { copied, len } =
        with_socket(task, fd, flags, |socket, access| socket.receive(access, &mut sink, flags))?;
    Ok((if flags & MSG_TRUNC == 0 { copied } else { len }, copied < len))
}

pub fn recvfrom(
    task: &mut Task,
    fd: Fd,
    buffer: UserPtr<u8>,
    len: usize,
    flags: u32,
    from: Addr,
    from_len: UserPtr<u32>,
) -> Result<usize> {
    let (len, _) = receive(task, fd, Sink::user(buffer, len)?, flags)?;
    if from.is_null() { Ok(len) } else { from_len.write(&0).map(|()| len) }
}

pub fn recvmsg(task: &mut Task, fd: Fd, at: UserPtr<Message>, flags: u32) -> Result<usize> {
    let message = at.read()?;
    let (len, cut) = receive(task, fd, Sink::user_vector(message.pieces.ptr(), message.count)?, flags)?;
    let flags = flags & MSG_CMSG_CLOEXEC | if cut { MSG_TRUNC } else { 0 };
    at.write(&Message { name_len: 0, control_len: 0, flags, ..message }).map(|()| len)
}

pub fn shutdown(task: &mut Task, fd: Fd, how: u32) -> Result<()> {
    with_socket(task, fd, 0, |socket, _| {
        (how <= SHUT_RDWR).then(|| socket.shut_down(how != SHUT_WR, how != SHUT_RD)).ok_or(Errno::EINVAL)
    })
}

/// Writes as much of `value` as there is room for, and tells how much that was.
fn fill(to: UserPtr<u8>, room: UserPtr<i32>, value: &[u8]) -> Result<i32> {
    let len = value.len().min(room.read()?.try_into().map_err(|_| Errno::EINVAL)?);
    to.write_slice(&value[..len]).map(|()| len as i32)
}

/// Neither end of a pair has a name, so this is `getpeername` too.
pub fn getsockname(task: &mut Task, fd: Fd, to: UserPtr<u8>, room: UserPtr<i32>) -> Result<()> {
    // Shells ask this of their standard input and go on whatever the answer, so it is not worth a hint.
    let file = task.files.get_open(fd)?;
    if file.object_as::<Socket>().is_none() && file.kind()? == S_IFSOCK {
        return Err(Errno::EOPNOTSUPP);
    }
    let family = (AF_UNIX as u16).to_ne_bytes();
    with_socket(task, fd, 0, |_, _| fill(to, room, &family).and_then(|_| room.write(&(family.len() as i32))))
}

pub fn getsockopt(task: &mut Task, fd: Fd, level: u32, option: u32, to: UserPtr<u8>, room: UserPtr<i32>) -> Result<()> {
    with_socket(task, fd, 0, |socket, _| {
        let who = task.process.credentials();
        let value: &[u32] = match option {
            _ if level != SOL_SOCKET => return Err(Errno::EOPNOTSUPP),
            SO_TYPE => &[socket.kind()],
            SO_DOMAIN => &[AF_UNIX],
            SO_PROTOCOL | SO_ACCEPTCONN => &[0],
            SO_ERROR => &[socket.take_error().map_or_else(|error| error.0 as u32, |()| 0)],
            SO_SNDBUF | SO_RCVBUF => &[socket_pair::CAPACITY as u32],
            SO_PEERCRED => &[socket.maker(), who.uid, who.gid],
            _ => return Err(unknown_option(option)),
        };
        room.write(&fill(to, room, value.as_bytes())?)
    })
}

/// A buffer's size is a wish, which Linux also bounds as it sees fit.
pub fn setsockopt(task: &mut Task, fd: Fd, level: u32, option: u32) -> Result<()> {
    with_socket(task, fd, 0, |_, _| match (level, option) {
        (SOL_SOCKET, SO_SNDBUF | SO_RCVBUF) => Ok(()),
        (SOL_SOCKET, _) => Err(unknown_option(option)),
        _ => Err(Errno::EOPNOTSUPP),
    })
}

fn unknown_option(option: u32) -> Errno {
    hints::unimplemented(format_args!("socket option {option}"), Errno::ENOPROTOOPT)
}
