//! Each failure gets its status and one clear message.

use crate::site::{Site, eventually, everywhere};
use crate::support::{Outcome, Running, cannot_run, run};
use std::{fs, os::unix::process::ExitStatusExt};

#[track_caller]
fn says_once(outcome: &Outcome, words: &str) {
    let own: Vec<_> = outcome.stderr.lines().filter(|line| line.starts_with("holm")).collect();
    assert!(
        own.len() == 1 && own[0].contains(words) && !outcome.stderr.contains('\x1b'),
        "expected {words:?}\n{outcome}"
    );
}

#[test]
fn a_bad_option_is_named() {
    let site = Site::any();
    let cases: &[(&[&str], &str)] = &[
        (&["--frobnicate"], "--frobnicate"),
        (&["--\x1b[2J"], "unexpected argument"),
        (&["--cpus", "3-1"], "runs backwards"),
        (&["--cpus", "1023"], "CPU 1023 is not available"),
        (&["--cpus", "0-99999999999"], "CPU numbers stop at"),
        (&["--memory", "lots"], "such as 512M"),
        (&["--memory", "1K"], "at least"),
        (&["--ro", "missing\x1b[2J"], r"missing\x1b[2J': No such file"),
        (&["--ro", ""], "--ro"),
        (&["--rw", "/proc/self"], "cannot be shared"),
        (&["--keep-fd", "999"], "not open"),
        (&["--keep-fd", "x"], "--keep-fd"),
        (&["--env", "=x"], "NAME=VALUE"),
        (&["--name", "a b"], "letters"),
        (&["--jail", "open"], "direct or forwarded"),
    ];
    for (options, words) in cases {
        says_once(&site.run(&[options, &["touch", "ran"][..]].concat()).expect_code(125), words);
    }
    says_once(&site.run(&[]).expect_code(125), "required");
    assert!(!site.path("work/ran").exists());
}

#[test]
fn a_program_that_cannot_start_gives_126_or_127() {
    everywhere(|site| {
        let elf = fs::read("/usr/bin/true").unwrap();
        let mut foreign = elf.clone();
        foreign[18] = 183;
        site.file("work/foreign", foreign, 0o755);
        site.file("work/cut", &elf[..100], 0o755);
        site.file("work/data", "", 0o644);
        site.file("work/orphan", "#!/no/such/interpreter\n", 0o755);
        site.link("work/loop", "loop");
        site.file("work/circular", "#!./circular\n", 0o755);
        for (program, status, words) in [
            ("no-such-command", 127, "command not found"),
            ("", 127, "command not found"),
            ("./missing", 127, "No such file"),
            ("./orphan", 127, "/no/such/interpreter"),
            ("./data", 126, "Permission denied"),
            ("/usr", 126, "Is a directory"),
            ("./loop", 126, "symbolic links"),
            ("./circular", 126, "symbolic links"),
            ("./foreign", 126, "./foreign"),
            ("./cut", 126, "./cut"),
        ] {
            says_once(&site.run(&[program]).expect_code(status), words);
        }
    });
}

#[test]
fn a_failure_after_a_hidden_path_names_the_option_that_helps() {
    everywhere(|site| {
        let (outside, file) = (site.text("outside"), site.text("outside/file"));
        site.file("outside/file", "data", 0o644);
        says_once(&site.run(&["cat", &file]).expect_code(1), &format!("--ro {file}"));
        assert_eq!(site.run(&["--ro", &file, "cat", &file]).expect_code(0).stdout, "data");

        let create = format!("echo > {outside}/new");
        says_once(&site.run(&["sh", "-c", &create]).expect_code(2), &format!("--rw {outside} "));
        says_once(&site.run(&["--ro", &outside, "sh", "-c", &create]).expect_code(2), "read-only");
        let labelled = site.run(&["--name", "job-7", "cat", &file]);
        says_once(&labelled, "holm[job-7]: ");

        // Neither success, nor a path that the host lacks too, needs explaining.
        assert_eq!(site.run(&["sh", "-c", &format!("! test -e {file}")]).expect_code(0).stderr, "");
        assert!(!site.run(&["cat", &format!("{outside}/missing")]).expect_code(1).stderr.contains("holm:"));
    });
}

#[test]
fn a_hint_names_the_deepest_path_and_never_a_home_folder() {
    everywhere(|site| {
        site.folder("home/.cache/build");
        let like_go = "test -d ~/.cache/build || test -d ~/.cache || test -d ~ || true > ~";
        let advice = format!("--rw {} ", site.text("home/.cache/build"));
        says_once(&site.run(&["sh", "-c", like_go]).expect_code(2), &advice);
        says_once(&site.run(&["sh", "-c", "echo > ~/new"]).expect_code(2), &format!("--rw {} ", site.text("home/new")));
        assert!(!site.run(&["ls", &site.text("home")]).expect_code(2).stderr.contains("holm:"));

        if !site.shell("perl -e 1").succeeded() {
            return cannot_run("perl is not installed");
        }
        let like_go = r#"$_ = $ENV{HOME}; -d "$_/.cache/build" or -d "$_/.cache" or -d or mkdir or exit 2"#;
        says_once(&site.run(&["perl", "-e", like_go]).expect_code(2), &advice);
    });
}

#[test]
fn an_empty_jail_variable_counts_as_unset() {
    Site::any().shell("HOLM_JAIL= $holm run true").expect_code(0);
}

#[test]
fn running_out_of_memory_gets_one_message() {
    everywhere(|site| {
        // The sleep gives the supervisor time to look, where it has no cgroup.
        for script in ["{ head -c 300M /dev/zero; sleep 20; } | tail", "head -c 300M /dev/zero > /tmp/file; sleep 20"] {
            let outcome = site.run(&["--memory", "64M", "sh", "-c", script]);
            assert_eq!(outcome.status.signal(), Some(libc::SIGKILL), "{outcome}");
            says_once(&outcome, "out of memory: the enclave needs more than --memory 64M");
        }
        let within = site.run(&["--memory", "64M", "sh", "-c", "{ head -c 10M /dev/zero; sleep 0.1; } | tail | wc -c"]);
        assert_eq!(within.expect_code(0).stdout, "10485760\n");
    });
}

#[test]
fn the_cgroup_is_removed_even_after_sigkill() {
    let site = Site::any();
    for signal in [libc::SIGTERM, libc::SIGKILL] {
        let holm = Running::start(&mut site.holm(&["--memory", "64M", "sh", "-c", "echo ready; sleep 60"]));
        holm.wait_for_output("ready");
        let cgroups = || site.shell(&format!("find /sys/fs/cgroup -type d -name 'holm-{}-*'", holm.pid())).stdout;
        if cgroups().is_empty() {
            return cannot_run("this user may make no memory cgroup");
        }
        // SAFETY: the group is that of a child which is not reaped yet.
        unsafe { libc::kill(-holm.pid(), signal) };
        eventually("the cgroup is gone", || cgroups().is_empty());
    }
}

#[test]
fn another_namespaces_proc_is_refused() {
    let site = Site::any();
    if !site.shell("unshare -Urpf true").succeeded() {
        return cannot_run("the host allows no pid namespace");
    }
    says_once(&site.shell("unshare -Urpf $holm run true").expect_code(125), "another pid namespace");
}

#[test]
fn a_shells_look_at_its_input_is_not_blamed_for_a_failure() {
    let site = Site::any();
    let (_peer, socket) = std::os::unix::net::UnixStream::pair().unwrap();
    for input in [std::process::Stdio::null(), std::os::fd::OwnedFd::from(socket).into()] {
        let mut command = site.holm(&["bash", "-c", "nosuch"]);
        let stderr = String::from_utf8(command.stdin(input).output().unwrap().stderr).unwrap();
        assert!(stderr.contains("nosuch") && !stderr.contains("getpeername") && !stderr.contains("socket"), "{stderr}");
    }
}

#[test]
fn a_shells_look_at_its_previous_folder_is_no_hint() {
    let site = Site::any();
    let previous = site.folder("outside");
    let outcome = run(site.holm(&["bash", "-c", "exit 1"]).env("OLDPWD", previous)).expect_code(1);
    assert_eq!(outcome.stderr, "");
}
