//! By default software is visible and personal data is not.

use crate::site::{Jail, Site, everywhere};
use crate::support::{Running, cannot_run, run};
use std::{fs, os::unix::fs::PermissionsExt, path::Path};

/// What a shell in the enclave may do with each path: `r`ead, `w`rite, or `-`.
const PROBE: &str =
    r#"for p; do if [ -w "$p" ]; then printf w; elif [ -r "$p" ]; then printf r; else printf -- -; fi; done"#;

fn rights(site: &Site, from: &str, command: &[&str], paths: &[&str]) -> String {
    let mut command = site.holm(command);
    command.args(["-c", PROBE, "sh"]).args(paths.iter().map(|path| site.path(path))).current_dir(site.path(from));
    run(&mut command).expect_code(0).stdout
}

fn install_shell(site: &Site, name: &str) -> String {
    site.file(name, fs::read("/bin/sh").unwrap(), 0o755);
    site.text(name)
}

#[test]
fn only_the_working_folder_and_the_system_are_there() {
    everywhere(|site| {
        site.file("home/.ssh/key", "secret", 0o600);
        site.file("outside/file", "data", 0o644);
        site.file("work/file", "data", 0o600);
        let paths = ["work/file", "home/.ssh/key", "outside/file", "/usr/bin/env", "/etc/passwd"];
        assert_eq!(rights(site, "work", &["sh"], &paths), "w--rr");
        assert_eq!(
            rights(site, "work", &["--ro", "../home", "--rw", "../outside/file", "--ro", ".", "sh"], &paths),
            "rrwrr"
        );
        for wide in ["home", ".", "/"] {
            assert_eq!(rights(site, wide, &["sh"], &paths), "---rr", "from {wide}");
        }
        assert_eq!(rights(site, "/etc", &["sh"], &paths), "---rr");
        assert_eq!(rights(site, "home", &["--rw", ".", "sh"], &paths), "-w-rr");
        assert_eq!(rights(site, "/", &["--rw", "/", "sh"], &paths), "wwwrr");
    });
}

#[test]
fn writes_reach_the_host_only_in_shares() {
    everywhere(|site| {
        let name = site.path(".").canonicalize().unwrap().file_name().unwrap().to_str().unwrap().to_owned();
        site.file("outside/single", "", 0o644);
        let script =
            format!("for f in new ../outside/single /tmp/{name} /dev/shm/{name}; do echo x > $f && cat $f; done");
        assert_eq!(
            site.run(&["--rw", "../outside/single", "sh", "-c", &script]).expect_code(0).stdout,
            "x\n".repeat(4)
        );
        assert_eq!([site.read("work/new"), site.read("outside/single")], ["x\n", "x\n"]);
        assert!(!Path::new("/tmp").join(&name).exists() && !Path::new("/dev/shm").join(&name).exists());
        assert_eq!(site.run(&["find", "/tmp", "/dev/shm", "-mindepth", "1"]).expect_code(0).stdout, "");
    });
}

#[test]
fn a_share_works_by_the_name_that_it_was_given() {
    everywhere(|site| {
        site.file("outside/real/file", "data", 0o644);
        site.link("outside/hop", "real");
        site.link("alias", site.path("outside/hop"));
        let outcome = site.run(&["--ro", "../alias", "cat", "../alias/file", &site.text("outside/real/file")]);
        assert_eq!(outcome.expect_code(0).stdout, "datadata");
    });
}

#[test]
fn the_programs_installation_is_visible_and_read_only() {
    everywhere(|site| {
        site.file("home/notes", "secret", 0o644);
        for (prefix, marker) in
            [("home/conda", "conda-meta/history"), ("work/.venv", "pyvenv.cfg"), ("home/tool", "lib/x")]
        {
            let (marker, shell) = (format!("{prefix}/{marker}"), install_shell(site, &format!("{prefix}/bin/sh")));
            site.file(&marker, "", 0o644);
            site.file("work/script", format!("#!{shell}\nexec {shell} \"$@\"\n"), 0o755);
            for program in [&shell, "./script"] {
                assert_eq!(rights(site, "work", &[program], &[&marker, "home/notes", "work"]), "r-w", "{program}");
            }
        }
    });
}

#[test]
fn a_program_in_the_home_folder_brings_no_personal_data() {
    everywhere(|site| {
        let private =
            ["home/notes", "home/.local/share/keyring", "home/.cargo/credentials.toml", "home/Downloads/scan"];
        for name in private.iter().chain(&["home/pyvenv.cfg", "home/lib/x", "home/.local/lib/x"]) {
            site.file(name, "", 0o644);
        }
        for folder in ["home", "home/bin", "home/.local/bin", "home/.cargo/bin", "home/Downloads"] {
            assert_eq!(
                rights(site, "work", &[&install_shell(site, &format!("{folder}/sh"))], &private),
                "----",
                "{folder}"
            );
        }
    });
}

#[test]
fn a_strangers_files_cannot_ask_for_personal_data() {
    everywhere(|site| {
        site.file("home/.ssh/key", "secret", 0o600);
        site.file("work/env/pyvenv.cfg", format!("home = {}\n", site.text("home/.ssh")), 0o644);
        site.link("work/tool/lib", site.path("home/.ssh"));
        for shell in ["work/env/bin/sh", "work/tool/bin/sh"] {
            assert_eq!(rights(site, "work", &[&install_shell(site, shell)], &["home/.ssh/key"]), "-");
        }
    });
}

#[test]
fn a_venv_brings_its_base_and_a_shim_its_versions() {
    everywhere(|site| {
        let python = install_shell(site, "home/.pyenv/versions/3/bin/python3");
        site.file("home/.pyenv/shims/python3", format!("#!/usr/bin/env sh\nexec {python} \"$@\"\n"), 0o755);
        site.file("home/.pyenv/versions/3/lib/os.py", "", 0o644);
        site.link("outside/linked/bin/python3", &python);
        site.file("outside/linked/pyvenv.cfg", "", 0o644);
        install_shell(site, "outside/copied/bin/python3");
        site.file("outside/copied/pyvenv.cfg", format!("home = {}\n", site.text("home/.pyenv/versions/3/bin")), 0o644);
        site.file("work/script", "#!/usr/bin/env python3\nexec python3 \"$@\"\n", 0o755);
        let path = format!("PATH={}:/usr/bin:/bin", site.text("home/.pyenv/shims"));
        for program in ["python3", "./script", "../outside/linked/bin/python3", "../outside/copied/bin/python3"] {
            assert_eq!(
                rights(site, "work", &["--env", &path, program], &["home/.pyenv/versions/3/lib/os.py"]),
                "r",
                "{program}"
            );
        }
    });
}

#[test]
fn a_real_venv_runs() {
    everywhere(|site| {
        if !site.shell("python3 -m venv --without-pip ../home/venv").succeeded() {
            return cannot_run("python3 cannot make a venv");
        }
        let outcome =
            site.run(&["../home/venv/bin/python", "-c", "import json, sys; print(sys.prefix)"]).expect_code(0);
        assert_eq!(outcome.stdout.trim(), site.text("home/venv"));
    });
}

#[test]
fn a_script_cannot_choose_a_private_script_as_its_share() {
    everywhere(|site| {
        let private = site.file("outside/private/bin/t", "#!/bin/sh\n", 0o755);
        site.file("outside/private/lib/data", "secret", 0o644);
        let elf = install_shell(site, "outside/private/bin/elf");
        let probe = format!("#!/bin/sh\ntest -e {} || test -e {elf} || echo hidden\n", private.display());
        site.file("work/env", &probe, 0o755);
        site.file("work/script", format!("#!./env {elf}\n"), 0o755);
        site.file("work/by-name", "#!./env t\n", 0o755);
        site.file("work/venv/bin/probe", &probe, 0o755);
        site.link("work/venv/base/python3", &private);
        site.file("work/venv/pyvenv.cfg", format!("home = {}\n", site.text("work/venv/base")), 0o644);
        let path = format!("PATH={}:/usr/bin", site.text("outside/private/bin"));
        for program in ["./script", "./by-name", "venv/bin/probe"] {
            assert_eq!(site.run(&["--env", &path, program]).expect_code(0).stdout, "hidden\n", "{program}");
        }
        for line in [format!("#!/usr/bin/env {elf}\n"), format!("#!{}\n", private.display())] {
            site.file("work/script", line, 0o755);
            site.run(&["./script"]).expect_code(127);
        }
    });
}

#[test]
fn a_stray_marker_does_not_make_an_installation() {
    everywhere(|site| {
        for (top, program, mode) in [("a", "job/bin/sh", 0o755), ("b", "bin/sh", 0o1755), ("c", "bin/sh", 0o777)] {
            let data = format!("outside/{top}/lib/data");
            site.file(&data, "secret", 0o644);
            let marker = site.folder(format!("outside/{top}/conda-meta"));
            fs::set_permissions(marker.parent().unwrap(), fs::Permissions::from_mode(mode)).unwrap();
            let shell = install_shell(site, &format!("outside/{top}/{program}"));
            assert_eq!(rights(site, "work", &[&shell], &[&data]), "-", "{top}");
        }
    });
}

#[test]
fn a_home_in_a_system_folder_is_hidden() {
    everywhere(|site| {
        let Ok(home) = tempfile::Builder::new().prefix("holm-test-").tempdir_in("/opt") else {
            return cannot_run("this user cannot write to /opt");
        };
        fs::set_permissions(&home, fs::Permissions::from_mode(0o755)).unwrap();
        let [key, job, shell] = ["key", "job", "tool/sh"].map(|name| format!("{}/{name}", home.path().display()));
        site.file(&key, "secret", 0o644);
        site.folder(&job);
        install_shell(site, &shell);
        let script = "cat ../key; echo data > new && cat $PWD/new ../job/new; test -e ../key";
        let outcome = run(site.holm(&[&shell, "-c", script]).env("HOME", home.path()).current_dir(&job));
        assert_eq!(outcome.expect_code(1).stdout, "data\ndata\n");
    });
}

#[test]
fn an_unshared_working_folder_is_announced() {
    let site = Site::any();
    let said = |from, args| run(site.holm(args).current_dir(site.path(from))).expect_code(0).stderr;
    let line = said("home", &["ls"]);
    assert!(line.lines().count() == 1 && line.contains("--ro . or --rw ."), "{line}");
    assert_eq!([said("home", &["--ro", ".", "ls"]), said("/", &["ls"]), said("work", &["ls"])], ["", "", ""]);
}

#[test]
fn a_shell_finds_the_activated_environment() {
    everywhere(|site| {
        site.folder("home/.pyenv/versions");
        site.folder("home/conda/conda-meta");
        site.file("home/venv/pyvenv.cfg", "", 0o644);
        for (variable, prefix, part) in [
            ("VIRTUAL_ENV", "home/venv", "bin"),
            ("CONDA_PREFIX", "home/conda", "bin"),
            ("UNUSED", "home/.pyenv", "shims"),
        ] {
            site.file(&format!("{prefix}/{part}/python3"), "#!/bin/sh\ntest -w $0 || echo activated\n", 0o755);
            let mut holm = site.holm(&["sh", "-c", "python3"]);
            holm.env(variable, site.path(prefix)).env("PATH", format!("{}/{part}:/usr/bin", site.text(prefix)));
            assert_eq!(run(&mut holm).expect_code(0).stdout, "activated\n", "{prefix}");
        }
    });
}

#[test]
fn a_read_only_file_stays_so_when_the_host_replaces_it() {
    everywhere(|site| {
        let file = site.file("work/cfg", "old", 0o644);
        fs::hard_link(&file, site.path("outside/old")).unwrap();
        let script = "exec 3< cfg; echo ready; until [ -e go ]; do sleep 0.01; done; echo x > cfg; echo x > /dev/fd/3";
        let holm = Running::start(&mut site.holm(&["--ro", "cfg", "sh", "-c", script]));
        holm.wait_for_output("ready");
        fs::rename(site.file("work/next", "new", 0o644), &file).unwrap();
        site.file("work/go", "", 0o644);
        holm.finish().expect_code(2);
        assert_eq!(site.read("outside/old"), "old");
        // In the direct jail Linux drops the mount.
        assert!(site.jail == Jail::Direct || site.read("work/cfg") == "new");
    });
}
