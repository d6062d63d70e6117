//! `holm run` is a prefix like `env`: the program inherits what it would have.

use crate::site::{Site, everywhere};
use crate::support::{allowed_cpus, run};
use std::os::unix::process::ExitStatusExt;

/// Runs a host script twice, with `$run` empty and as `holm run`, and expects the same output.
#[track_caller]
fn is_transparent(site: &Site, script: &str) {
    let linux = site.shell(&format!("run=; {script}")).expect_code(0);
    let holm = site.shell(&format!("run=\"$holm run\"; {script}")).expect_code(0);
    assert!(!linux.stdout.is_empty() && holm.stdout == linux.stdout && holm.stderr == linux.stderr, "{linux}{holm}");
}

#[test]
fn the_status_or_fatal_signal_is_the_programs() {
    everywhere(|site| {
        for status in [0, 1, 42, 125, 255] {
            assert_eq!(site.run(&["sh", "-c", &format!("exit {status}")]).expect_code(status).stderr, "");
        }
        for signal in [libc::SIGTERM, libc::SIGKILL, libc::SIGSEGV, libc::SIGPIPE, 40] {
            let outcome = site.run(&["sh", "-c", &format!("kill -{signal} $$")]);
            assert!(outcome.status.signal() == Some(signal) && outcome.stderr.is_empty(), "{outcome}");
        }
    });
}

#[test]
fn options_end_at_the_programs_name() {
    let site = Site::any();
    let args = ["printf", "[%s]", "--ro", "--", "-h", "--help", "", "--cpus=x"];
    assert_eq!(site.run(&args).expect_code(0).stdout, "[--ro][--][-h][--help][][--cpus=x]");
    assert_eq!(site.run(&["--", "echo", "--", "x"]).expect_code(0).stdout, "-- x\n");
    assert_eq!(site.run(&["echo", "--", "x"]).expect_code(0).stdout, "-- x\n");
    is_transparent(&site, r"$run printf %s $'\xff\x01' | od -c");
}

#[test]
fn the_callers_state_is_kept() {
    everywhere(|site| {
        is_transparent(site, "$run pwd; $run id -u; $run id -g; $run uname -n; $run nproc");
        is_transparent(site, r"export ODD=$'a\xff\n=b'; $run env | grep -av '^_=' | od -c");
        is_transparent(site, "umask 027; rm -rf f d; $run sh -c 'umask; touch f; mkdir d'; stat -c '%a %u' f d");
        is_transparent(
            site,
            "ulimit -Sn 100; ulimit -St 500; ulimit -Ss 4000; ulimit -Sf 0; $run bash -c 'ulimit -a; ulimit -Ha'",
        );
        is_transparent(site, "nice -n 3 $run nice");
        is_transparent(
            site,
            &format!("taskset -c {} $run grep Cpus_allowed_list /proc/self/status", allowed_cpus().pop().unwrap()),
        );
        is_transparent(
            site,
            "env --ignore-signal=HUP,PIPE,CHLD --block-signal=USR1 $run env --list-signal-handling echo ok",
        );
    });
}

#[test]
fn streams_keep_their_offsets() {
    everywhere(|site| {
        is_transparent(site, "{ echo a; $run echo b; echo c; } > ../outside/log; cat ../outside/log");
        is_transparent(site, "seq 3 > ../outside/in; { read x; $run head -n 1; echo rest; cat; } < ../outside/in");
        is_transparent(site, "$run sh -c 'echo out; echo err >&2; echo again > /dev/stdout' 2>&1 | cat");
        is_transparent(site, "$run yes | head -n 1; echo ${PIPESTATUS[0]}");
    });
}

#[test]
fn a_closed_stream_stays_closed() {
    everywhere(|site| {
        is_transparent(site, "$run cat <&-; echo $?; $run sh -c 'echo x' >&-; echo $?; $run echo x 2>&- <&-");
        // The reader must see the end while the program still runs.
        is_transparent(
            site,
            "rm -f seen; $run sh -c 'exec >&-; until [ -e seen ]; do sleep 0.01; done' | { cat; echo end | tee seen; }",
        );
    });
}

#[test]
fn other_descriptors_pass_only_when_kept() {
    everywhere(|site| {
        site.file("outside/in", "data", 0o644);
        let kept = site.shell("$holm run --keep-fd 5 --keep-fd 9 sh -c 'cat <&5 >&9' 5< ../outside/in 9>&1");
        assert_eq!(kept.expect_code(0).stdout, "data");
        assert_eq!(site.shell("$holm run sh -c 'cat <&5' 5< ../outside/in").expect_code(2).stdout, "");
    });
}

#[test]
fn a_pipe_that_an_argument_names_is_kept() {
    everywhere(|site| {
        is_transparent(site, "$run diff <(echo a) <(echo b); echo $?");
        site.file("outside/in", "data", 0o644);
        assert_eq!(site.shell("$holm run cat /dev/fd/5 5< ../outside/in").expect_code(1).stdout, "");
    });
}

#[test]
fn the_environment_can_be_cleaned_and_set() {
    let site = Site::any();
    let env = |options: &[&str]| run(site.holm(options).arg("env").env("A", "1").env("B", "2")).expect_code(0).stdout;
    assert_eq!(env(&["--clean-env"]), "PATH=/usr/bin:/bin\n");
    let options = ["--clean-env", "--env", "A", "--env", "C=x=y", "--env", "UNSET", "--env", "PATH=/usr/bin"];
    assert_eq!(env(&options), "A=1\nC=x=y\nPATH=/usr/bin\n");
    let changed = env(&["--env", "A=3"]);
    assert!(changed.contains("A=3\n") && changed.contains("B=2\n") && !changed.contains("A=1\n"), "{changed}");
}

#[test]
fn the_name_and_the_cpus_are_what_the_program_sees() {
    everywhere(|site| {
        let cpu = allowed_cpus().pop().unwrap().to_string();
        let script = "uname -n; nproc; grep Cpus_allowed_list /proc/self/status";
        let outcome = site.run(&["--name", "solver-1", "--cpus", &cpu, "--poll", "sh", "-c", script]).expect_code(0);
        assert_eq!(outcome.stdout, format!("solver-1\n1\nCpus_allowed_list:\t{cpu}\n"));
    });
}
