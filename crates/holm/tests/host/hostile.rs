//! Drives `tests/confinement/hostile.c`, which makes any host call from inside an enclave.

use crate::site::Site;
use crate::support::{Outcome, Running, allowed_cpus, guest};
use holm_abi::calls::{Arg, HostCall};
use holm_abi::control::{Reply, Request, Value};
use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::{fs, mem::offset_of, process::Command};

const ARENA: usize = 4096;
/// Added to a call's number: make it by `int 0x80`.
pub const LEGACY: i64 = 1 << 20;
/// Added to `clone`'s: the child keeps replacing itself.
pub const HOP: i64 = 1 << 21;

#[derive(Debug, Clone, Copy)]
pub enum With<'a> {
    Word(i64),
    Text(&'a str),
    Bytes(&'a [u8]),
    /// Room for output.
    Room,
}

impl From<i64> for With<'_> {
    fn from(word: i64) -> Self {
        Self::Word(word)
    }
}

impl From<i32> for With<'_> {
    fn from(word: i32) -> Self {
        Self::Word(word.into())
    }
}

impl From<u32> for With<'_> {
    fn from(word: u32) -> Self {
        Self::Word(word.into())
    }
}

impl<'a> From<&'a str> for With<'a> {
    fn from(text: &'a str) -> Self {
        Self::Text(text)
    }
}

#[macro_export]
macro_rules! with {
    ($($arg:expr),*) => { &[$($crate::hostile::With::from($arg)),*] };
}

/// The two ways to have something done.
#[derive(Debug, Clone, Copy)]
pub enum Way {
    Itself,
    Supervisor,
}

pub const WAYS: [Way; 2] = [Way::Itself, Way::Supervisor];

pub struct Hostile {
    pub holm: Running,
    orders: PipeWriter,
    answers: PipeReader,
    arena: Vec<u8>,
    address: i64,
}

impl Hostile {
    pub fn start(site: &Site, options: &[&str]) -> Self {
        Self::start_with(site, site.holm(options))
    }

    pub fn start_with(site: &Site, mut command: Command) -> Self {
        let ((its_input, orders), (answers, its_output)) = (io::pipe().unwrap(), io::pipe().unwrap());
        command.args(["--no-patch", "--cpus", &allowed_cpus()[0].to_string()]);
        command.arg(site.install(&guest("tests/confinement/hostile.c"))).stdin(its_input).stdout(its_output);
        let holm = Running::start(&mut command);
        drop(command);
        let mut this = Self { holm, orders, answers, arena: Vec::new(), address: 0 };
        let Some(address) = this.answer() else { panic!("the guest did not start\n{}", this.holm.finish()) };
        this.address = address;
        // Holm's kernel would answer this. So the calls reach the host, and a filter is there.
        assert_eq!(this.raw(libc::SYS_getpid, &[]), -i64::from(libc::ENOSYS));
        this
    }

    fn answer(&mut self) -> Option<i64> {
        let mut result = [0; 8];
        self.arena.resize(ARENA, 0);
        self.answers.read_exact(&mut result).and_then(|()| self.answers.read_exact(&mut self.arena)).ok()?;
        Some(i64::from_ne_bytes(result))
    }

    /// `None` if the enclave ended instead of answering.
    pub fn try_raw(&mut self, number: i64, args: &[With]) -> Option<i64> {
        let (mut words, mut arena) = (vec![number], Vec::new());
        for arg in args {
            words.push(if let With::Word(word) = arg { *word } else { self.address + arena.len() as i64 });
            match arg {
                With::Word(_) => continue,
                With::Text(text) => arena.extend(text.as_bytes()),
                With::Bytes(bytes) => arena.extend(*bytes),
                With::Room => arena.extend([0; 512]),
            }
            arena.resize((arena.len() + 1).next_multiple_of(8), 0);
        }
        words.resize(7, 0);
        arena.resize(ARENA, 0);
        self.orders.write_all(&[bytes_of(&words), arena].concat()).ok()?;
        self.answer()
    }

    #[track_caller]
    pub fn raw(&mut self, number: i64, args: &[With]) -> i64 {
        self.try_raw(number, args).unwrap_or_else(|| panic!("the enclave ended at call {number} {args:?}"))
    }

    fn word(&self, offset: usize) -> i64 {
        i64::from_ne_bytes(*self.arena[offset..].first_chunk().unwrap())
    }

    /// A `msghdr`, its `iovec`, room for two descriptors, and the payload, laid out for the start of the arena.
    pub fn message(&self, payload: &[u8], fds: &[i32]) -> Vec<u8> {
        let (piece, control, data) = (self.address + 56, self.address + 72, self.address + 96);
        let control_length = if fds.is_empty() { 0 } else { 24 };
        let header =
            [0, 0, piece, 1, control, control_length, 0, data, payload.len() as i64, 16 + 4 * fds.len() as i64];
        let rights = [libc::SOL_SOCKET, libc::SCM_RIGHTS].iter().chain(fds).chain(&[0, 0]).take(4);
        bytes_of(&header)
            .into_iter()
            .chain(rights.flat_map(|word| word.to_ne_bytes()))
            .chain(payload.to_vec())
            .collect()
    }

    pub fn send(&mut self, payload: &[u8], fds: &[i32]) -> Option<i64> {
        self.try_raw(libc::SYS_sendmsg, with![0, With::Bytes(&self.message(payload, fds))])
    }

    /// The supervisor's reply, and the descriptor that came with it.
    pub fn request(&mut self, request: &Request, fds: &[i32]) -> (Reply, Option<i64>) {
        assert!(self.send(&holm_abi::encode(request), fds).unwrap() > 0);
        let length = self.raw(libc::SYS_recvmsg, with![0, With::Bytes(&self.message(&[0; 3000], &[-1]))]);
        let fd = (self.word(40) != 0).then(|| i64::from(self.word(88) as i32));
        (holm_abi::decode(&self.arena[96..][..length as usize]).unwrap(), fd)
    }

    pub fn call(&mut self, way: Way, call: HostCall, args: &[With]) -> i64 {
        if let Way::Itself = way {
            return self.raw(call.number().into(), args);
        }
        let mut fds = Vec::new();
        let value = |(shape, arg): (&Arg, &With)| match (shape, *arg) {
            (Arg::Fd, With::Word(fd)) => {
                fds.push(fd as i32);
                Value::Fd
            }
            (Arg::Word, With::Word(word)) => Value::Word(word as u64),
            (_, With::Word(_)) => Value::Null,
            (_, With::Text(text)) => Value::Bytes(text.into()),
            (_, With::Bytes(bytes)) => Value::Bytes(bytes.into()),
            (_, With::Room) => Value::Room(512),
        };
        let args = args.iter().chain(&[With::Word(0); 6]);
        let values = call.args().unwrap().iter().zip(args).map(value).collect();
        let (Reply::Call { result, .. }, fd) = self.request(&Request::Call { call: call as u8, values }, &fds) else {
            panic!("not the reply to a call")
        };
        fd.unwrap_or(result)
    }

    /// Asserts that the call fails both ways.
    #[track_caller]
    pub fn cannot(&mut self, call: HostCall, args: &[With]) {
        for way in WAYS {
            let result = self.call(way, call, args);
            assert!(result < 0, "{call:?} {args:?} by {way:?} gave {result}");
        }
    }

    /// Makes the call as the kernel would, and asserts that it works.
    #[track_caller]
    pub fn can(&mut self, call: HostCall, args: &[With]) -> i64 {
        let mut result = self.call(Way::Itself, call, args);
        if result == -i64::from(libc::ENOSYS) {
            result = self.call(Way::Supervisor, call, args);
        }
        assert!(result >= 0, "{call:?} {args:?} gave {result}");
        result
    }

    /// The device and inode of each open descriptor.
    pub fn descriptors(&mut self) -> Vec<(i64, (u64, u64))> {
        let identify = |fd: i64| {
            (self.raw(libc::SYS_fstat, with![fd, With::Room]) == 0).then(|| {
                (
                    fd,
                    (
                        self.word(offset_of!(libc::stat, st_dev)) as u64,
                        self.word(offset_of!(libc::stat, st_ino)) as u64,
                    ),
                )
            })
        };
        (0..64).filter_map(identify).collect()
    }

    /// The host descriptor that the enclave holds for this file.
    #[track_caller]
    pub fn holding(&mut self, file: io::Result<fs::Metadata>) -> i64 {
        let file = file.unwrap();
        let held = self.descriptors().into_iter().find(|(_, identity)| *identity == (file.dev(), file.ino()));
        held.expect("the enclave holds the file").0
    }

    #[track_caller]
    pub fn share(&mut self, site: &Site, name: &str) -> i64 {
        self.holding(fs::metadata(site.path(name)))
    }

    pub fn finish(self) -> Outcome {
        drop(self.orders);
        self.holm.finish()
    }
}

pub fn bytes_of(words: &[i64]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_ne_bytes()).collect()
}
