//! The enclave's end of the channels to its supervisor.

use crate::{arch, futex, isle};
use alloc::{string::ToString, vec, vec::Vec};
use core::{ffi::CStr, slice, sync::atomic::AtomicU32};
use holm_abi::{
    MAX_MESSAGE,
    calls::{Arg, HostCall, Size},
    control::{Event, Fact, Outcome, Reply, Request, Value},
    fd,
};
use holm_base::{Errno, isle::Isle, sync::Lock, time::Instant};
use linux_raw_sys::{
    general::{__NR_recvmsg, __NR_sendmsg, POLLIN, iovec, pollfd},
    net::{MSG_CTRUNC, MSG_NOSIGNAL, SCM_RIGHTS, SOL_SOCKET, cmsghdr, msghdr},
};

/// The buffer for replies. Its lock pairs each with its request.
static REPLIES: Lock<Vec<u8>> = Lock::new(Vec::new());

/// Descriptors attached to a packet.
#[repr(C)]
struct Attached {
    header: cmsghdr,
    fds: [i32; 2],
}

impl Attached {
    fn new(fds: &[i32]) -> Self {
        let cmsg_len = size_of::<cmsghdr>() + size_of_val(fds);
        let header = cmsghdr { cmsg_len, cmsg_level: SOL_SOCKET as i32, cmsg_type: SCM_RIGHTS as i32 };
        Self { header, fds: [0, 1].map(|index| fds.get(index).copied().unwrap_or(-1)) }
    }
}

/// Sends or receives one packet. Returns the call's result and the packet's flags.
///
/// # Safety
/// The bytes are valid for that call.
unsafe fn transfer(call: u32, channel: i32, bytes: *mut [u8], attached: Option<&mut Attached>) -> (isize, u32) {
    let mut piece = iovec { iov_base: bytes.cast(), iov_len: bytes.len() as u64 };
    let mut message = msghdr {
        msg_name: core::ptr::null_mut(),
        msg_namelen: 0,
        msg_iov: (&raw mut piece).cast(),
        msg_iovlen: 1,
        msg_controllen: attached.as_ref().map_or(0, |_| size_of::<Attached>()),
        msg_control: attached.map_or(core::ptr::null_mut(), |attached| core::ptr::from_mut(attached).cast()),
        msg_flags: 0,
    };
    loop {
        // SAFETY: the message describes memory that the caller has lent.
        let result =
            unsafe { arch::syscall(call, [channel as usize, &raw mut message as usize, MSG_NOSIGNAL as usize]) };
        if result != Errno::EINTR.raw() {
            return (result, message.msg_flags);
        }
    }
}

fn send(bytes: &[u8], fds: &[i32]) -> Result<usize, Errno> {
    let mut attached = (!fds.is_empty()).then(|| Attached::new(fds));
    // SAFETY: sending only reads the bytes.
    let (result, _) = unsafe { transfer(__NR_sendmsg, fd::REQUESTS, &raw const *bytes as _, attached.as_mut()) };
    Errno::check(result)
}

/// The next packet, and the descriptor that came with it or the error that lost it.
fn receive(channel: i32, buffer: &mut [u8]) -> (&[u8], Option<isize>) {
    let mut attached = Attached::new(&[]);
    // SAFETY: the buffer is borrowed mutably.
    let (len, flags) = unsafe { transfer(__NR_recvmsg, channel, buffer, Some(&mut attached)) };
    if len <= 0 {
        // The supervisor has gone, and the keeper is about to end the enclave.
        halt();
    }
    let lost = (flags & MSG_CTRUNC != 0).then_some(Errno::EMFILE.raw());
    (&buffer[..len as usize], lost.or((attached.fds[0] >= 0).then_some(attached.fds[0] as isize)))
}

pub fn has_input(channel: i32) -> bool {
    let (mut entry, at_once) = (pollfd { fd: channel, events: POLLIN as i16, revents: 0 }, [0u64; 2]);
    // SAFETY: the call reads the timeout, and reads and writes the entry.
    unsafe { crate::call(HostCall::Poll, [&raw mut entry as usize, 1, &raw const at_once as usize]) != 0 }
}

fn reply(buffer: &mut Vec<u8>) -> (Reply, Option<isize>) {
    if buffer.is_empty() {
        *buffer = vec![0; MAX_MESSAGE];
    }
    // Sleeping and being woken would take several times as long as the answer does.
    let give_up = Instant::now() + holm_abi::EAGER;
    while !has_input(fd::REQUESTS) && Instant::now() < give_up {
        isle().relax();
    }
    let (bytes, fd) = receive(fd::REQUESTS, buffer);
    (holm_abi::decode(bytes).expect("the supervisor's reply is well formed"), fd)
}

fn halt() -> ! {
    loop {
        futex::wait(&AtomicU32::new(0), 0, Instant::NEVER);
    }
}

/// A short request needs no heap, which may be what has run out.
pub fn tell(request: &Request) {
    let _ = match holm_abi::encode_into(request, &mut [0; 512]) {
        Some(bytes) => send(bytes, &[]),
        None => send(&holm_abi::encode(request), &[]),
    };
}

/// Ends the enclave, with a message for the user.
pub fn fail(reason: core::fmt::Arguments) -> ! {
    tell(&Request::Ended { outcome: Outcome::Failed(reason.to_string().into()), hints: Vec::new() });
    halt()
}

pub fn next_event() -> Event {
    holm_abi::decode(receive(fd::EVENTS, &mut [0; 256]).0).expect("the supervisor's event is well formed")
}

pub fn fact(path: &[u8]) -> Fact {
    let mut buffer = REPLIES.lock();
    tell(&Request::Fact { path: path.to_vec() });
    let mut whole = Fact::Missing;
    loop {
        let (Reply::Fact { fact, more }, _) = reply(&mut buffer) else { panic!("a fact was asked for") };
        match (&mut whole, fact) {
            (Fact::File(bytes), Fact::File(piece)) => bytes.extend(piece),
            (Fact::Folder(names), Fact::Folder(piece)) => names.extend(piece),
            (_, fact) => whole = fact,
        }
        if !more {
            return whole;
        }
    }
}

/// Whether the supervisor makes this call.
///
/// # Safety
/// The call is sound with these arguments.
#[inline]
pub unsafe fn serves(call: HostCall, args: &[usize]) -> bool {
    match call {
        // SAFETY: the second argument is a C string. An empty one names the descriptor's own file.
        HostCall::Open | HostCall::Link if unsafe { *(args[1] as *const u8) } == 0 => true,
        HostCall::ReadLink if args[1] == 0 => true,
        HostCall::Bind if args[0] == 0 => false,
        _ => isle().forwarded & call.bit() != 0,
    }
}

/// # Safety
/// The call is sound with these arguments, and its pointers are to kernel memory.
#[cold]
pub unsafe fn forward(call: HostCall, args: &[usize]) -> isize {
    let len = |size| match size {
        Size::Fixed(len) => len,
        Size::InArg(index) => args[index],
    };
    let (mut fds, mut out) = (Vec::new(), &mut [][..]);
    // SAFETY: the list of host calls describes each argument, and the caller vouches for them.
    let describe = |(shape, &arg): (&Arg, &usize)| unsafe {
        match *shape {
            Arg::Word => Value::Word(arg as u64),
            Arg::Fd => {
                fds.push(arg as i32);
                Value::Fd
            }
            _ if arg == 0 => Value::Null,
            Arg::Text => Value::Bytes(CStr::from_ptr(arg as _).to_bytes().to_vec()),
            Arg::In(size) => Value::Bytes(slice::from_raw_parts(arg as *const u8, len(size)).to_vec()),
            Arg::Out(size) => {
                out = slice::from_raw_parts_mut(arg as *mut u8, len(size));
                Value::Room(out.len() as u32)
            }
        }
    };
    let values = call.args().unwrap_or_default().iter().zip(args.iter().chain(&[0; 6])).map(describe).collect();
    let request = holm_abi::encode(&Request::Call { call: call as u8, values });
    let mut buffer = REPLIES.lock();
    if let Err(error) = send(&request, &fds) {
        return error.raw();
    }
    let (Reply::Call { result, output }, fd) = reply(&mut buffer) else { panic!("a call was made") };
    out[..output.len()].copy_from_slice(&output);
    fd.unwrap_or(result as isize)
}
