//! Runs each test guest and each real program on Linux and in enclaves, and requires the same output.
//!
//! Tests are found by file; `tests/README.md` says how to add one.

mod bench;
mod cases;
#[path = "../support/mod.rs"]
mod support;
mod with_host;

use std::process::{Command, ExitCode};
use std::sync::Arc;

use cases::Case;
use libtest_mimic::{Arguments, Completion, Failed, Trial};
use support::{Scratch, allowed_cpus, run};

/// The exit status with which a program says, on Linux, that this machine lacks something it needs.
const CANNOT_RUN: i32 = 77;

/// Where and how a program runs.
#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Linux,
    Patched,
    Unpatched,
    OneCpu,
    Forwarded,
}

const MODES: [(Mode, &str); 5] = [
    (Mode::Linux, "linux"),
    (Mode::Patched, "patched"),
    (Mode::Unpatched, "no-patch"),
    (Mode::OneCpu, "one-cpu"),
    (Mode::Forwarded, "forwarded"),
];

impl Mode {
    /// The prefix that runs a program this way.
    fn command(self, scratch: &Scratch) -> Command {
        let mut command = if self == Mode::Linux { scratch.command("env") } else { scratch.holm_run() };
        match self {
            Mode::Linux | Mode::Patched => &mut command,
            Mode::Unpatched => command.arg("--no-patch"),
            Mode::OneCpu => command.arg("--cpus").arg(allowed_cpus().last().expect("one CPU at least").to_string()),
            Mode::Forwarded => command.env("HOLM_JAIL", "forwarded"),
        };
        // The system's own tools, not ones from the home folder, which an enclave does not see.
        command.env("PATH", "/usr/bin:/bin").env("LC_ALL", "C").env_remove("LD_LIBRARY_PATH").env_remove("TMPDIR");
        command
    }
}

fn main() -> ExitCode {
    let mut trials = Vec::new();
    for case in cases::discover().into_iter().map(Arc::new) {
        for (mode, label) in MODES {
            let case = Arc::clone(&case);
            trials.push(Trial::ignorable_test(format!("{}::{label}", case.name), move || compare(&case, mode)));
        }
    }
    for (mode, label) in MODES {
        let name = format!("with_host::locks_and_mappings::{label}");
        trials.push(asserting(name, move || with_host::locks_and_mappings(mode)));
    }
    trials.extend(bench::TESTS.map(|(name, test)| asserting(format!("bench::{name}"), test)));
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}

fn asserting(name: String, test: impl FnOnce() + Send + 'static) -> Trial {
    Trial::test(name, || {
        test();
        Ok(())
    })
}

fn compare(case: &Case, mode: Mode) -> Result<Completion, Failed> {
    let words = match case.command() {
        Ok(words) => words,
        Err(why) => return Ok(Completion::ignored_with(why)),
    };
    let linux = case.on_linux.get_or_init(|| run(Mode::Linux.command(&Scratch::new()).args(words)));
    if linux.status.code() == Some(CANNOT_RUN) {
        return Ok(Completion::ignored_with(linux.stderr.trim()));
    }
    if !linux.succeeded() {
        return Err(format!("it fails on Linux:\n{linux}").into());
    }
    if mode != Mode::Linux {
        let enclave = run(mode.command(&Scratch::new()).args(case.holm_options()).args(words));
        if !enclave.succeeded() {
            return Err(enclave.into());
        }
        if (&enclave.stdout, &enclave.stderr) != (&linux.stdout, &linux.stderr) {
            return Err(format!("the output differs from Linux's:\n{enclave}\n{linux}").into());
        }
    }
    Ok(Completion::Completed)
}
