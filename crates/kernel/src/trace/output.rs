//! The stream that all threads' lines go to.
//!
//! A write blocks in the host and keeps its core. So a slow reader holds the enclave up, but no line is lost, and
//! tracing never switches threads.

use crate::{
    fs::{Descriptors, Fd, File},
    process::{self, Pid},
};
use alloc::{format, string::String, sync::Arc};
use core::{
    sync::atomic::{AtomicU32, Ordering::SeqCst},
    time::Duration,
};
use holm_base::{Errno, host::file::HostFd, io::Source, isle::isle, sync::Lock, time::Instant};

const STANDARD_ERROR: i32 = 2;
/// Where a result starts, if the call leaves room.
const RESULT_COLUMN: usize = 40;
/// How long to wait for a full stream that the caller made non-blocking.
const PAUSE: Duration = Duration::from_millis(2);

struct Output {
    fd: HostFd,
    /// It owns `fd`, and keeps it open whatever the program closes.
    _file: Arc<File>,
    /// How many lines have been started.
    lines: u64,
    /// The length of the last one, or 0 once it is complete.
    column: usize,
    is_closed: bool,
}

/// The first half of a call's line.
#[derive(Clone, Copy, PartialEq)]
pub struct Line(u64);

static OUTPUT: Lock<Option<Output>> = Lock::new(None);
/// Counts the releases of `OUTPUT`, for cores that sleep until the next.
static TURNS: AtomicU32 = AtomicU32::new(0);

/// Takes the standard error that the first process inherits, if there is one.
pub fn open(files: &Descriptors) {
    let inherited = crate::boot_record().program.descriptors.iter().find(|file| file.number == STANDARD_ERROR);
    if let (true, Some(inherited), Ok(file)) = (super::is_on(), inherited, files.get(Fd(STANDARD_ERROR))) {
        let fd = HostFd::adopt(inherited.host);
        *OUTPUT.lock() = Some(Output { fd, _file: file, lines: 0, column: 0, is_closed: false });
    }
}

/// The enclave is about to end. Its other processes must not leave half a line behind.
pub fn close() {
    if super::is_on() {
        with(|output| {
            output.write(output.interruption());
            output.is_closed = true;
        });
    }
}

fn with<T>(work: impl FnOnce(&mut Output) -> T) -> Option<T> {
    let mut guard = loop {
        let turn = TURNS.load(SeqCst);
        match OUTPUT.try_lock() {
            Some(guard) => break guard,
            None => isle().sleep(&TURNS, turn, Instant::NEVER),
        }
    };
    let result = guard.as_mut().map(work);
    drop(guard);
    TURNS.fetch_add(1, SeqCst);
    isle().wake(&TURNS);
    result
}

impl Output {
    fn write(&mut self, text: &str) {
        let mut source = Source::kernel(text.as_bytes());
        while source.remaining() > 0 && !self.is_closed {
            match self.fd.write(&mut source, usize::MAX, None, 0) {
                Ok(1..) => {}
                Err(Errno::EAGAIN) => isle().sleep(&AtomicU32::new(0), 0, Instant::now() + PAUSE),
                Ok(0) | Err(_) => self.is_closed = true,
            }
        }
    }

    fn interruption(&self) -> &'static str {
        if self.column == 0 { "" } else { " <unfinished ...>\n" }
    }

    /// Starts a line, and returns what is to be written for that.
    fn start(&mut self, thread: Pid, text: &str) -> String {
        let interruption = self.interruption();
        let prefix = if process::thread_total() > 1 { format!("[pid {:5}] ", thread.0) } else { String::new() };
        (self.lines, self.column) = (self.lines + 1, prefix.len() + text.len());
        [interruption, &prefix, text].concat()
    }

    fn complete(&mut self, text: String) {
        self.write(&(text + "\n"));
        self.column = 0;
    }
}

pub fn line(thread: Pid, text: &str) {
    with(|output| {
        let text = output.start(thread, text);
        output.complete(text);
    });
}

pub fn begin(thread: Pid, text: &str) -> Option<Line> {
    with(|output| {
        let text = output.start(thread, text);
        output.write(&text);
        Line(output.lines)
    })
}

/// Completes `line`, or resumes it if others have come since.
pub fn finish(thread: Pid, line: Option<Line>, name: &str, arguments: &str, outcome: &str) {
    with(|output| {
        let is_last = line == Some(Line(output.lines));
        let start = if is_last { String::new() } else { output.start(thread, &format!("<... {name} resumed>")) };
        let padding = RESULT_COLUMN.saturating_sub(output.column + arguments.len() + ") ".len());
        output.complete(format!("{start}{arguments}) {:padding$}= {outcome}", ""));
    });
}
