//! Runs a command under a time limit, so that a hang is a failed test and leaves nothing behind.

use std::fmt;
use std::io::Read;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

/// How long a command may take. `HOLM_TEST_SECONDS` overrides it.
pub const TIME_LIMIT: Duration = Duration::from_secs(30);

/// Runs a command to its end.
pub fn run(command: &mut Command) -> Outcome {
    Running::start(command).finish()
}

/// How a command ended. It displays as a report fit for a failed assertion.
pub struct Outcome {
    pub command: String,
    pub status: ExitStatus,
    pub timed_out: bool,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    pub fn succeeded(&self) -> bool {
        self.status.success() && !self.timed_out
    }

    /// Asserts the exit code.
    #[track_caller]
    pub fn expect_code(self, code: i32) -> Self {
        assert!(self.status.code() == Some(code) && !self.timed_out, "expected exit code {code}\n{self}");
        self
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(f, "$ {}", self.command)?;
        writeln!(f, "{}{}", self.status, if self.timed_out { ", past the time limit" } else { "" })?;
        for (name, text) in [("stdout", &self.stdout), ("stderr", &self.stderr)] {
            if !text.is_empty() {
                writeln!(f, "--- {name}\n{}", text.trim_end())?;
            }
        }
        Ok(())
    }
}

/// A started command. Dropping it kills the command and its process group.
pub struct Running {
    /// For its standard input. Output that was piped is collected in the background.
    pub child: Child,
    command: String,
    deadline: Instant,
    stdout: Collector,
    stderr: Collector,
    reaped: bool,
}

impl Running {
    /// Starts the command as the leader of a new process group.
    pub fn start(command: &mut Command) -> Self {
        Self::start_as_is(command.process_group(0))
    }

    /// For a command that makes its own session, which the leader of a group cannot do.
    pub fn start_as_is(command: &mut Command) -> Self {
        let seconds = std::env::var("HOLM_TEST_SECONDS").ok().and_then(|text| text.parse().ok());
        let deadline = Instant::now() + seconds.map_or(TIME_LIMIT, Duration::from_secs);
        let mut child = loop {
            match command.spawn() {
                Ok(child) => break child,
                // Another test's fork can hold a freshly written program open for a moment.
                Err(error) if error.raw_os_error() == Some(libc::ETXTBSY) && Instant::now() < deadline => pause(),
                Err(error) => panic!("cannot start {command:?}: {error}"),
            }
        };
        let (stdout, stderr) = (Collector::new(child.stdout.take()), Collector::new(child.stderr.take()));
        Self { child, command: format!("{command:?}"), deadline, stdout, stderr, reaped: false }
    }

    /// Allows this much time from now, in place of [`TIME_LIMIT`].
    pub fn within(mut self, limit: Duration) -> Self {
        self.deadline = Instant::now() + limit;
        self
    }

    pub fn pid(&self) -> i32 {
        self.child.id() as i32
    }

    /// Sends a signal to the command's first process.
    pub fn signal(&self, signal: i32) {
        // SAFETY: the child is not reaped yet, so the id is still its own.
        assert_eq!(unsafe { libc::kill(self.pid(), signal) }, 0);
    }

    /// Waits until the standard output holds `text`, and returns all of it so far.
    #[track_caller]
    pub fn wait_for_output(&self, text: &str) -> String {
        loop {
            let over = self.stdout.is_closed() || Instant::now() > self.deadline;
            let seen = self.stdout.text();
            if seen.contains(text) {
                return seen;
            }
            assert!(!over, "{} never printed {text:?}\n{seen}{}", self.command, self.stderr.text());
            pause();
        }
    }

    /// Waits for the command to end and for its output to close.
    pub fn finish(mut self) -> Outcome {
        drop(self.child.stdin.take());
        let is_over = |this: &Self| this.has_ended() && this.stdout.is_closed() && this.stderr.is_closed();
        while !is_over(&self) && Instant::now() < self.deadline {
            pause();
        }
        let timed_out = !is_over(&self);
        if timed_out {
            self.kill();
        }
        let status = self.child.wait().expect("wait for the command");
        self.reaped = true;
        let (stdout, stderr) = (self.stdout.text(), self.stderr.text());
        Outcome { command: self.command.clone(), status, timed_out, stdout, stderr }
    }

    /// Leaves the child unreaped, so that its id cannot pass to a stranger before `kill`.
    fn has_ended(&self) -> bool {
        // SAFETY: all zeros is a valid `siginfo_t`, which `waitid` fills in if the child has ended.
        unsafe {
            let mut info: libc::siginfo_t = std::mem::zeroed();
            libc::waitid(libc::P_PID, self.child.id(), &mut info, libc::WEXITED | libc::WNOHANG | libc::WNOWAIT);
            info.si_pid() != 0
        }
    }

    fn kill(&mut self) {
        // SAFETY: the child is not reaped yet, so a group of this id can only be its own.
        unsafe { libc::kill(-self.pid(), libc::SIGKILL) };
        let _ = self.child.kill();
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if !self.reaped {
            self.kill();
            let _ = self.child.wait();
        }
    }
}

/// Drains a pipe, so that the command never blocks on it.
struct Collector {
    bytes: Arc<Mutex<Vec<u8>>>,
    reader: Option<JoinHandle<()>>,
}

impl Collector {
    fn new(pipe: Option<impl Read + Send + 'static>) -> Self {
        let bytes = Arc::new(Mutex::new(Vec::new()));
        let sink = Arc::clone(&bytes);
        let reader = pipe.map(|mut pipe| {
            thread::spawn(move || {
                let mut chunk = [0; 16384];
                while let Ok(length @ 1..) = pipe.read(&mut chunk) {
                    sink.lock().unwrap().extend_from_slice(&chunk[..length]);
                }
            })
        });
        Self { bytes, reader }
    }

    fn is_closed(&self) -> bool {
        self.reader.as_ref().is_none_or(JoinHandle::is_finished)
    }

    fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes.lock().unwrap()).into_owned()
    }
}

fn pause() {
    thread::sleep(Duration::from_millis(2));
}
