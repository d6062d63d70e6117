//! `holm run --trace`, with strace as the oracle.

use crate::support::{HOLM, Running, Scratch, cannot_run, guest, run, which};
use std::io::Read;
use std::os::fd::AsRawFd;
use std::process::{Command, Stdio};
use std::time::Duration;

const GUEST: &str = "tests/with_host/traced.c";

fn traced(scratch: &Scratch, story: &str) -> Command {
    let mut command = scratch.holm_run();
    command.arg("--trace").arg(guest(GUEST)).arg(story);
    command
}

/// The lines from the guest's marker on, without what differs between runs: addresses and the process id, and with
/// their lengths the padding.
fn comparable(trace: &str) -> Vec<String> {
    let lines: Vec<_> = trace.lines().skip_while(|line| !line.starts_with("close(-42)")).collect();
    let pid = lines.iter().find_map(|line| line.strip_prefix("getpid()")?.rsplit(' ').next()).expect(trace);
    let plain = |line: &&str| {
        let words = line.split_inclusive(|letter: char| !letter.is_ascii_alphanumeric()).map(|piece| {
            let word = piece.trim_end_matches(|letter: char| !letter.is_ascii_alphanumeric());
            let varies = word == pid || word.starts_with("0x") && word.len() > 10;
            if varies { piece.replace(word, "#") } else { piece.into() }
        });
        let line: String = words.collect();
        if line.contains('#') { line.split_whitespace().collect::<Vec<_>>().join(" ") } else { line }
    };
    lines.iter().map(plain).collect()
}

#[test]
fn lines_read_as_straces_even_after_standard_error_is_replaced() {
    if which("strace").is_none() || !run(Scratch::new().command("strace").arg("true")).succeeded() {
        return cannot_run("strace is missing, or may not trace here");
    }
    for story in ["exit", "fault", "term"] {
        let linux = run(Scratch::new().command("strace").arg(guest(GUEST)).arg(story));
        let enclave = run(&mut traced(&Scratch::new(), story));
        let (expected, mut found) = (comparable(&linux.stderr), comparable(&enclave.stderr));
        found.retain(|line| !line.starts_with("holm: "));
        let differences: Vec<_> = expected.iter().zip(&found).filter(|(expected, found)| expected != found).collect();
        assert!(differences.is_empty(), "{differences:#?}");
        assert!(expected.len() > 60 && found.len() == expected.len(), "{enclave}\n{linux}");
        assert_eq!(enclave.status, linux.status);
    }
}

#[test]
fn threads_and_processes_are_told_apart() {
    let scratch = Scratch::new();
    let mut command = scratch.command("sh");
    command.args(["-c", "exec \"$@\" 2>&1", "sh", HOLM, "run", "--trace"]).arg(guest(GUEST)).arg("threads");
    let running = Running::start(command.stdin(Stdio::piped()));
    let pid = running.pid();
    // Both calls are seen while they block.
    running.wait_for_output("] read(3, ");
    running.wait_for_output("] read(0, ");
    let trace = running.finish().expect_code(0).stdout;
    let has = |start: &str, end: &str| trace.lines().any(|line| line.starts_with(start) && line.ends_with(end));
    assert!(has("pipe([3, 4])", "= 0"), "{trace}");
    assert!(has("[pid ", "] read(3,  <unfinished ...>"), "{trace}");
    assert!(trace.contains("] <... read resumed>\"go\", 10)"), "{trace}");
    assert!(trace.contains(&format!("[pid {pid:5}] write(4, \"go\", 2")), "{trace}");
    assert!(has("[pid ", "] +++ exited with 5 +++"), "{trace}");
    assert!(trace.contains("--- SIGCHLD {si_signo=SIGCHLD, si_code=CLD_EXITED, "), "{trace}");
    assert!(trace.contains("[{WIFEXITED(s) && WEXITSTATUS(s) == 5}]"), "{trace}");
    assert!(trace.ends_with("\n+++ exited with 0 +++\n"), "{trace}");
}

#[test]
fn wild_arguments_and_a_full_pipe_lose_no_line() {
    for flags in [0, libc::O_NONBLOCK] {
        let (mut reader, writer) = std::io::pipe().unwrap();
        // SAFETY: neither command takes a pointer.
        unsafe {
            assert_eq!(libc::fcntl(writer.as_raw_fd(), libc::F_SETFL, flags), 0);
            assert!(libc::fcntl(writer.as_raw_fd(), libc::F_SETPIPE_SZ, 4096) > 0);
        }
        let scratch = Scratch::new();
        let running = Running::start(traced(&scratch, "wild").stderr(writer));
        let late = std::thread::spawn(move || {
            std::thread::sleep(Duration::from_millis(200));
            let mut trace = String::new();
            reader.read_to_string(&mut trace).map(|_| trace).unwrap()
        });
        running.finish().expect_code(0);
        let trace = late.join().unwrap();
        for call in ["readv(", "execve(", "clone3("] {
            let lines = trace.lines().filter(|line| line.starts_with(call) && line.contains(" = -1 E"));
            assert_eq!(lines.count(), 64, "{call}\n{trace}");
        }
        assert!(trace.ends_with("+++ exited with 0 +++\n"), "{trace}");
    }
}
