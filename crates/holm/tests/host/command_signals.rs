//! Signals and the terminal reach the program as they would without Holm, and once.

use crate::site::{Site, before_exec, eventually, everywhere, process, processes_of};
use crate::support::{Running, guest};
use libc::*;
use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::{fs::OpenOptionsExt, process::ExitStatusExt};

/// The two ends of a new pseudo-terminal.
pub fn terminal() -> (File, File) {
    let keyboard =
        File::options().read(true).write(true).custom_flags(O_NOCTTY | O_NONBLOCK).open("/dev/ptmx").unwrap();
    // SAFETY: neither call touches memory, and the second returns a new descriptor.
    let screen = unsafe {
        assert_eq!(unlockpt(keyboard.as_raw_fd()), 0);
        File::from_raw_fd(ioctl(keyboard.as_raw_fd(), TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC))
    };
    (keyboard, screen)
}

/// An interactive shell on a terminal, as a user has.
struct Session {
    _shell: Running,
    keyboard: File,
    unread: String,
}

impl Session {
    fn start(site: &Site) -> Self {
        let (keyboard, screen) = terminal();
        site.give(&std::fs::read_link(format!("/proc/self/fd/{}", screen.as_raw_fd())).unwrap());
        let mut command = site.command("bash");
        command.args(["--norc", "--noediting", "-i", "-b"]).env("PS1", "prompt> ").env("report", reporter(site));
        command.stdin(screen.try_clone().unwrap()).stdout(screen.try_clone().unwrap()).stderr(screen);
        // SAFETY: neither call touches memory.
        before_exec(&mut command, || unsafe { setsid() > 0 && ioctl(0, TIOCSCTTY, 0) == 0 });
        let mut session = Self { _shell: Running::start_as_is(&mut command), keyboard, unread: String::new() };
        session.expect("", "prompt> ");
        session
    }

    /// Types, waits for the answer, and returns what came before it.
    #[track_caller]
    fn expect(&mut self, keys: &str, answer: &str) -> String {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
        eventually(answer, || {
            let mut bytes = [0; 1024];
            let length = self.keyboard.read(&mut bytes).unwrap_or(0);
            let text = String::from_utf8_lossy(&bytes[..length]);
            eprint!("{text}");
            self.unread.push_str(&text);
            self.unread.contains(answer)
        });
        self.unread.drain(..self.unread.find(answer).unwrap() + answer.len()).collect()
    }
}

fn reporter(site: &Site) -> String {
    site.install(&guest("tests/confinement/report_signals.c")).to_str().unwrap().into()
}

#[test]
fn a_signal_to_holm_reaches_the_first_process_once_and_one_to_its_group_reaches_all() {
    everywhere(|site| {
        let holm = Running::start(&mut site.holm(&[&reporter(site)]));
        let mut expected = holm.wait_for_output("ready\n");
        for signal in [SIGHUP, SIGINT, SIGQUIT, SIGUSR1, SIGTERM, SIGWINCH, SIGURG, SIGSEGV, SIGALRM, 40] {
            holm.signal(signal);
            expected += &format!("parent {signal}\n");
            holm.wait_for_output(&expected);
        }
        // SAFETY: the group is that of a child which is not reaped yet.
        unsafe { kill(-holm.pid(), SIGUSR1) };
        holm.wait_for_output("child");
        holm.signal(SIGUSR2);
        let stdout = holm.finish().expect_code(0).stdout;
        let mut rest: Vec<_> = stdout.strip_prefix(&expected).unwrap().lines().collect();
        rest.sort_unstable();
        assert_eq!(rest, [format!("child {SIGUSR1}"), format!("parent {SIGUSR1}")]);
    });
}

#[test]
fn nothing_is_left_after_a_fatal_signal_or_the_programs_end() {
    everywhere(|site| {
        for signal in [SIGTERM, SIGKILL] {
            let holm = Running::start(&mut site.holm(&[
                "sh",
                "-c",
                "sleep 60 & sleep 60 & echo ready > /dev/shm/x; cat /dev/shm/x; wait",
            ]));
            holm.wait_for_output("ready");
            holm.signal(signal);
            eventually("all are gone", || processes_of(&holm).is_empty());
            assert_eq!(holm.finish().status.signal(), Some(signal));
        }
        let left = site.run(&["sh", "-c", "sleep 60 & sleep 60 & exit 3"]).expect_code(3);
        assert!(left.stderr.contains("ended 2 idle"), "{}", left.stderr);
    });
}

#[test]
fn background_processes_finish_their_work() {
    everywhere(|site| {
        let outcome = site.run(&["bash", "-c", "seq 300000 | tee >(sort -rn >sorted) >/dev/null"]).expect_code(0);
        assert_eq!((site.read("work/sorted").lines().count(), &*outcome.stderr), (300_000, ""));

        let busy = "(while [ -e /proc/$$/fd/0 ]; do :; done; echo alone; while :; do :; done) &";
        let holm = Running::start(&mut site.holm(&["sh", "-c", busy]));
        holm.wait_for_output("alone");
        holm.signal(SIGTERM);
        assert_eq!(holm.finish().status.signal(), Some(SIGTERM));
    });
}

#[test]
fn holm_stops_and_continues_with_the_program() {
    everywhere(|site| {
        let holm = Running::start(&mut site.holm(&["sh", "-c", "kill -STOP $$; echo resumed"]));
        eventually("holm stops", || process(holm.pid()).unwrap().state == 'T');
        holm.signal(SIGCONT);
        assert_eq!(holm.finish().expect_code(0).stdout, "resumed\n");

        let from_inside =
            "(until grep -q stopped /proc/$$/status; do sleep 0.05; done; touch x; kill -CONT $$) & kill -STOP $$";
        site.run(&["sh", "-c", from_inside]).expect_code(0);
    });
}

#[test]
fn the_terminals_keys_reach_every_process_once() {
    everywhere(|site| {
        let mut session = Session::start(site);
        session.expect("$holm run $report\n", "ready\r\n");
        let mut seen = session.expect("\x03", "\n") + &session.expect("", "\n");
        seen += &session.expect("\x1a", "Stopped");
        seen += &session.expect("fg\n", &format!("parent {SIGCONT}"));
        seen += &session.expect("\x1a", "Stopped");
        seen += &session.expect("kill -USR2 %1; fg; echo status=$?\n", "status=0");
        for line in [format!("parent {SIGINT}\r"), format!("child {SIGINT}\r")] {
            assert_eq!(seen.matches(&line).count(), 1, "{seen}");
        }
        session.expect("$holm run sh -c 'echo $((6*7)); exec sleep 60'\n", "42");
        session.expect("\x03", "prompt> ");
        session.expect("echo status=$?\n", "status=130");
    });
}

#[test]
fn the_terminal_is_the_programs_own() {
    everywhere(|site| {
        let mut session = Session::start(site);
        session.expect("stty rows 33 cols 77; $holm run sh -c 'test -t 1 && stty size > /dev/tty'\n", "33 77");
        session.expect("$holm run sh -c 'test $(tty) = $0 && echo named=$? > $0' $(tty)\n", "named=0");
        session.expect("$holm run stty tostop; stty -a | grep -c ' tostop' | sed s/^/set=/; stty -tostop\n", "set=1");
        // A read from the background stops the job, and works in the foreground.
        session.expect("$holm run sh -c 'read x; echo got=$x' &\n", "Stopped");
        session.expect("fg\n", "echo got=$x'\r\n");
        session.expect("word\n", "got=word");
    });
}

#[test]
fn a_background_job_of_a_shell_inside_is_kept_from_the_terminal() {
    everywhere(|site| {
        let mut session = Session::start(site);
        session.expect("PS1=in$((6*7)) $holm run bash --norc --noediting -i -b\n", "in42");
        session.expect("sh -c 'read x; echo got=$x' &\n", "Stopped");
        session.expect("fg\n", "echo got=$x'\r\n");
        session.expect("word\n", "got=word");
        session.expect("(trap '' TTIN; exec cat) & wait\n", "Input/output error");
        session.expect("stty -echoe &\n", "Stopped");
        session.expect("fg; echo status=$?\n", "status=0");
        session.expect("stty tostop; /bin/echo late=$((6*7)) &\n", "Stopped");
        session.expect("fg\n", "late=42");
        // `timeout` makes a group of its own, which is in the background unless it is the whole job.
        session.expect("sh -c 'timeout 0.2 cat; echo status=$?'\n", "status=124");
        session.expect("exit\n", "prompt> ");
        session.expect("$holm run timeout 20 sh -c 'echo $((6*7)); read x; echo got=$x'\n", "42\r\n");
        session.expect("word\n", "got=word");
    });
}

#[test]
fn the_callers_clock_sees_the_programs_cpu_time() {
    everywhere(|site| {
        let script = "TIMEFORMAT=%2U; time $holm run awk 'BEGIN { for (i = 0; i < 1e7; i++) sum += i }'";
        let outcome = crate::support::run(site.command("bash").args(["-c", script])).expect_code(0);
        assert!(outcome.stderr.trim().parse::<f64>().unwrap() >= 0.02, "{}", outcome.stderr);
    });
}
