//! What `/proc` and `/etc` tell an enclave that they would not tell a program on the host.

use crate::site::{Site, everywhere};
use std::fs;

#[test]
fn meminfo_follows_the_limit() {
    let script = r#"
        free() { awk '/^MemFree/ { print int($2 / 1024) }' /proc/meminfo; }
        awk '/^MemTotal/ { print int($2 / 1024) }' /proc/meminfo
        free
        head -c 64M /dev/zero >/dev/shm/file
        free
        echo $(($(getconf _AVPHYS_PAGES) / 256))"#;
    let outcome = Site::any().run(&["--memory", "256M", "sh", "-c", script]).expect_code(0);
    let sizes: Vec<u32> = outcome.stdout.lines().map(|line| line.parse().unwrap()).collect();
    assert!(matches!(sizes[..], [256, 240..=256, 176..=192, 176..=256]), "{outcome}");
}

#[test]
fn the_user_and_the_machine_have_names() {
    everywhere(|site| {
        let script = "getent passwd $(id -u) >/dev/null && id -gn >/dev/null && getent ahostsv4 solver-1";
        let outcome = site.run(&["--name", "solver-1", "sh", "-c", script]).expect_code(0);
        assert!(outcome.stdout.starts_with("127.0.0.1 "), "{outcome}");
        let passwd = site.run(&["cat", "/etc/passwd"]).expect_code(0).stdout;
        assert!(passwd.starts_with(&fs::read_to_string("/etc/passwd").unwrap()), "{passwd}");
    });
}

#[test]
fn no_host_process_or_interface_is_listed() {
    everywhere(|site| {
        let script = "cd /proc; set -- [0-9]*; echo $(($1 - $$)) $#; ls /sys/class/net";
        assert_eq!(site.run(&["sh", "-c", script]).expect_code(0).stdout, "0 1\nlo\n");
    });
}

#[test]
fn enclaves_are_in_different_namespaces() {
    let site = Site::any();
    let namespace = || site.run(&["readlink", "/proc/self/ns/ipc"]).expect_code(0).stdout;
    assert_ne!(namespace(), namespace());
}

#[test]
fn the_list_of_users_has_the_usual_mode_and_cannot_be_written() {
    everywhere(|site| {
        let script = "stat -c %a /etc/passwd; ! test -w /etc/passwd && ! (: >> /etc/passwd)";
        assert_eq!(site.run(&["sh", "-c", script]).expect_code(0).stdout, "644\n");
    });
}

#[test]
fn nobody_has_privileges_in_the_private_tmp() {
    everywhere(|site| {
        let script = "cd /tmp && touch f && chown $(id -u) f && ! chown 7 f && ! chgrp 7 f && chmod 0 f && ! cat f";
        site.run(&["sh", "-c", script]).expect_code(0);
    });
}
