//! What the test binaries share: building guests, scratch folders, and commands with a time limit.
//!
//! Each binary uses a different part, hence the allowances.
#![allow(dead_code, unused_imports)]

mod build;
mod run;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

pub use build::{Toolchain, build, guest};
pub use run::{Outcome, Running, TIME_LIMIT, run};

/// The `holm` binary under test.
pub const HOLM: &str = env!("CARGO_BIN_EXE_holm");

/// A path given from the root of the repository.
pub fn repository(path: impl AsRef<Path>) -> PathBuf {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).expect("the crate is in crates/");
    root.join(path)
}

/// An empty folder that is removed when dropped. It is not under `/tmp`, which an enclave does not see.
pub struct Scratch(tempfile::TempDir);

impl Scratch {
    pub fn new() -> Self {
        let parent = Path::new(env!("CARGO_TARGET_TMPDIR")).join("scratch");
        std::fs::create_dir_all(&parent).expect("create the folder of scratch folders");
        let parent = parent.canonicalize().expect("resolve the folder of scratch folders");
        Self(tempfile::Builder::new().prefix("s").tempdir_in(parent).expect("create a scratch folder"))
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn join(&self, name: impl AsRef<Path>) -> PathBuf {
        self.path().join(name)
    }

    /// Writes a file, with the folders that lead to it, and returns its path.
    pub fn write(&self, name: impl AsRef<Path>, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.join(name);
        std::fs::create_dir_all(path.parent().expect("a file has a parent")).expect("create a folder");
        std::fs::write(&path, contents).expect("write a file");
        path
    }

    /// A command that starts in this folder with no input and with its output captured.
    pub fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command.current_dir(self.path()).env("PWD", self.path()).env_remove("HOLM_JAIL");
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    /// Likewise for `holm run`; the caller adds the options and the program.
    pub fn holm_run(&self) -> Command {
        let mut command = self.command(HOLM);
        command.arg("run");
        command
    }
}

/// Says that the current test, or a part of it, cannot run here. The test runner does not swallow this.
pub fn cannot_run(why: impl std::fmt::Display) {
    let thread = std::thread::current();
    let line = format!("NOT RUN: {}: {why}\n", thread.name().unwrap_or("a test"));
    // `eprintln!` is captured for tests that pass.
    let _ = std::io::stderr().write_all(line.as_bytes());
}

/// Finds a program as a shell would.
pub fn which(program: &str) -> Option<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    std::env::split_paths(&path).map(|folder| folder.join(program)).find(|file| file.is_file())
}

/// The CPUs that this process may use, in ascending order.
pub fn allowed_cpus() -> Vec<usize> {
    // SAFETY: all zeros is an empty set, and the size passed is the set's own.
    unsafe {
        let mut set: libc::cpu_set_t = std::mem::zeroed();
        assert_eq!(libc::sched_getaffinity(0, size_of_val(&set), &mut set), 0);
        (0..libc::CPU_SETSIZE as usize).filter(|&cpu| libc::CPU_ISSET(cpu, &set)).collect()
    }
}

pub fn is_root() -> bool {
    // SAFETY: `geteuid` has no precondition.
    unsafe { libc::geteuid() == 0 }
}
