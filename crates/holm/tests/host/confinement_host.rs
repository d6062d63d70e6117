//! A hostile guest against the host's kernel, other processes, the terminal and its own supervisor.

use crate::command_signals::terminal;
use crate::hostile::{HOP, Hostile, LEGACY, WAYS, Way, With, With::Room, bytes_of};
use crate::site::{Jail, eventually, everywhere, in_every_jail, pass, process, processes_of, refuse};
use crate::support::{Running, allowed_cpus, cannot_run, run};
use crate::with;
use holm_abi::calls::{HostCall, HostCall::*, Route, clone};
use holm_abi::control::{Fact, Hint, Outcome, Reply, Request, Value};
use libc::*;
use std::fs;
use std::os::fd::AsFd;
use std::os::unix::{fs::FileExt, net::UnixDatagram, process::ExitStatusExt};

const REFUSED: i64 = -ENOSYS as i64;

fn status_of(pid: i32, label: &str) -> String {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    status.lines().find_map(|line| line.strip_prefix(label)).unwrap().trim().into()
}

/// The host's numbers for the keeper and the first space.
fn family(holm: &Running) -> (i32, i32) {
    let child_of = |parent| processes_of(holm).into_iter().find(|process| process.parent == parent).unwrap().pid;
    let keeper = child_of(holm.pid());
    (keeper, child_of(keeper))
}

#[test]
fn every_call_off_the_list_is_refused() {
    // Linux lets no filter see these two, which serve its own probes.
    const UNFILTERED: [i64; 2] = [335, 336];
    const X32: i64 = 0x4000_0000;
    everywhere(|site| {
        let mut guest = Hostile::start(site, &[]);
        let is_own = |call: &&HostCall| match call.route() {
            Route::Own => true,
            Route::Guarded(_) => site.jail == Jail::Direct || matches!(call, Kick),
            Route::Served(_) => false,
        };
        let listed: Vec<i64> = HostCall::ALL.iter().filter(is_own).map(|call| call.number().into()).collect();
        for number in (0..600).filter(|number| !UNFILTERED.contains(number) && *number != SYS_restart_syscall) {
            let invalid = with![-2, -2, -2, -2, -2, -2];
            assert!(listed.contains(&number) || guest.raw(number, invalid) == REFUSED, "call {number} is allowed");
            assert_eq!(guest.raw(X32 | number, invalid), REFUSED, "x32 call {number}");
        }
        // 20 is `getpid` there. The call kills the space, or faults where the host has no such entry.
        assert!(guest.try_raw(LEGACY | 20, &[]).is_none_or(|result| result < 0));
    });
}

#[test]
fn listed_calls_are_refused_other_arguments() {
    everywhere(|site| {
        let mut guest = Hostile::start(site, &[]);
        let file = guest.raw(SYS_memfd_create, with!["file", 0]);
        let page = guest.raw(SYS_mmap, with![0, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0]);
        assert!(file > 0 && page > 0);
        let refused: &[(i64, &[With])] = &[
            (SYS_clone, with![SIGCHLD]),
            (SYS_clone, with![clone::SPACE | CLONE_NEWUSER as u32]),
            (SYS_clone, with![clone::SPACE & !CLONE_PARENT as u32]),
            (SYS_prctl, with![PR_SET_DUMPABLE, 1]),
            (SYS_futex, with![Room, FUTEX_TRYLOCK_PI]),
            (SYS_madvise, with![page, 4096, MADV_MERGEABLE]),
            (SYS_fcntl, with![file, F_SETOWN, guest.holm.pid()]),
            (SYS_fcntl, with![file, F_SETFL, O_ASYNC]),
            (SYS_fcntl, with![file, F_SETLEASE, F_RDLCK]),
            (SYS_fcntl, with![file, F_DUPFD, 0]),
            (SYS_fcntl, with![file, 1 << 32 | i64::from(F_SETOWN), 0]),
            (SYS_ioctl, with![file, FS_IOC_SETFLAGS as i64, Room]),
            (SYS_ioctl, with![file, FIOASYNC as i64, Room]),
            (SYS_close, with![0]),
            (SYS_close, with![1i64 << 32 | 1]),
        ];
        for (number, args) in refused {
            assert_eq!(guest.raw(*number, args), REFUSED, "call {number} {args:?}");
        }
    });
}

#[test]
fn the_enclave_has_no_privilege() {
    in_every_jail(|site| {
        let guest = Hostile::start(site, &[]);
        let (keeper, space) = family(&guest.holm);
        assert_eq!([status_of(space, "NoNewPrivs:"), status_of(space, "Seccomp:")], ["1", "2"]);
        for pid in [guest.holm.pid(), keeper, space] {
            assert_eq!([status_of(pid, "CapPrm:"), status_of(pid, "CapEff:")], ["0".repeat(16), "0".repeat(16)]);
        }
    });
}

#[test]
fn other_processes_cannot_be_signalled_or_moved() {
    in_every_jail(|site| {
        let victim = Running::start(site.command("env").args(["--block-signal", "sleep", "60"]));
        eventually("the victim blocks signals", || status_of(victim.pid(), "Name:") == "sleep");
        let cpus_before = status_of(victim.pid(), "Cpus_allowed:");
        let mut guest = Hostile::start(site, &[]);
        let one_cpu = bytes_of(&[1 << (allowed_cpus()[0] % 64)]);
        for pid in [victim.pid(), guest.holm.pid()] {
            for signal in [SIGURG, SIGUSR1, 0] {
                guest.cannot(Kick, with![pid, pid, signal]);
            }
            guest.cannot(Bind, with![pid, 8, With::Bytes(&one_cpu)]);
        }
        assert_eq!(status_of(victim.pid(), "SigPnd:"), "0".repeat(16));
        assert_eq!(status_of(victim.pid(), "Cpus_allowed:"), cpus_before);

        let (_, space) = family(&guest.holm);
        assert_eq!(guest.call(Way::Supervisor, Kick, with![space, space, SIGURG]), 0);
        guest.cannot(Kick, with![space, space, SIGKILL]);
        assert_eq!(guest.call(Way::Supervisor, Bind, with![space, 128, With::Bytes(&[0xff; 128])]), 0);
        assert_eq!(status_of(space, "Cpus_allowed_list:"), allowed_cpus()[0].to_string());
    });
}

#[test]
fn nothing_can_be_typed_into_the_terminal() {
    everywhere(|site| {
        let (_keyboard, screen) = terminal();
        let mut command = site.holm(&["--keep-fd", "700"]);
        pass(&mut command, screen.try_clone().unwrap(), 700);
        let mut guest = Hostile::start_with(site, command);
        let fd = guest.holding(screen.metadata());
        assert_eq!(guest.raw(SYS_ioctl, with![fd, TCGETS as i64, Room]), 0);
        for request in [TIOCSTI, TIOCSTI | 1 << 32, TIOCLINUX, TIOCSETD, TIOCSCTTY, TIOCSPGRP, TIOCCONS, TIOCEXCL] {
            assert_eq!(guest.raw(SYS_ioctl, with![fd, request as i64, "\n"]), REFUSED, "ioctl {request:#x}");
        }
    });
}

#[test]
fn an_inherited_socket_carries_no_addresses_or_descriptors() {
    everywhere(|site| {
        let (_ours, theirs) = UnixDatagram::pair().unwrap();
        let identity = fs::File::from(theirs.as_fd().try_clone_to_owned().unwrap()).metadata();
        let mut command = site.holm(&["--keep-fd", "700"]);
        pass(&mut command, theirs, 700);
        let mut guest = Hostile::start_with(site, command);
        let (socket, message) = (guest.holding(identity), guest.message(b"x", &[0]));
        for call in [SYS_sendmsg, SYS_recvmsg] {
            assert_eq!(guest.raw(call, with![socket, With::Bytes(&message), MSG_DONTWAIT]), REFUSED);
        }
    });
}

#[test]
fn a_dropped_variable_is_nowhere_in_the_enclaves_memory() {
    everywhere(|site| {
        let mut command = site.holm(&["--clean-env", "--env", "KEPT"]);
        command.env("SECRET", "4be0-secret-value").env("KEPT", "4be0-public-value");
        let guest = Hostile::start_with(site, command);
        let (_, space) = family(&guest.holm);
        let Ok(memory) = fs::File::open(format!("/proc/{space}/mem")) else {
            return cannot_run("the host does not let a process read its descendants");
        };
        let mut contents = Vec::new();
        for line in
            fs::read_to_string(format!("/proc/{space}/maps")).unwrap().lines().filter(|line| line.contains(" rw"))
        {
            let mut bounds = line.split([' ', '-']).map(|bound| u64::from_str_radix(bound, 16).unwrap());
            let (start, end) = (bounds.next().unwrap(), bounds.next().unwrap());
            // Heaps fill from the bottom and stacks from the top, and both are reserved far beyond their use.
            let length = (end - start).min(1 << 20);
            for at in [start, end - length] {
                let mut part = vec![0; length as usize];
                _ = memory.read_at(&mut part, at);
                contents.extend(part.chunks(4096).filter(|page| *page != [0; 4096]).flatten());
            }
        }
        let text = String::from_utf8_lossy(&contents);
        assert!(text.contains("4be0-public-value") && !text.contains("4be0-secret-value"));
    });
}

#[test]
fn only_harmless_facts_are_told() {
    everywhere(|site| {
        let mut guest = Hostile::start(site, &[]);
        let mut fact = |path: &str| match guest.request(&Request::Fact { path: path.into() }, &[]).0 {
            Reply::Fact { fact, .. } => fact,
            other => panic!("{other:?}"),
        };
        assert!(matches!(fact("/proc/uptime"), Fact::File(bytes) if !bytes.is_empty()));
        let outside = site.file("outside/file", "secret", 0o644);
        let climbing = format!("/sys/devices/system/cpu/../../../..{}", outside.display());
        for path in [
            "/proc/self/environ",
            "/proc",
            outside.to_str().unwrap(),
            &climbing,
            "/sys/devices/system/cpu/cpu0/subsystem/uevent",
        ] {
            assert!(matches!(fact(path), Fact::Missing), "{path}");
        }
    });
}

#[test]
fn the_supervisor_survives_calls_of_any_shape() {
    everywhere(|site| {
        let mut guest = Hostile::start(site, &[]);
        let work = guest.share(site, "work") as i32;
        let mut seed = 1u64;
        let mut below = |bound: u64| {
            seed = seed.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            (seed >> 33) % bound
        };
        for _ in 0..1500 {
            let call = 40 + below(24) as u8;
            let shapes = HostCall::ALL.get(usize::from(call)).and_then(|call| call.args()).unwrap_or_default();
            let value = |shape: &holm_abi::calls::Arg| match (shape, below(12)) {
                (_, 0) => Value::Null,
                (_, 1) => Value::Room(u32::MAX),
                (holm_abi::calls::Arg::Fd, _) => Value::Fd,
                (holm_abi::calls::Arg::Word, _) => Value::Word([0, !0, 1 << below(32), 0o102][below(4) as usize]),
                _ => Value::Bytes((0..below(5)).map(|_| b"/.a\0"[below(4) as usize]).collect()),
            };
            let values = shapes.iter().map(value).collect();
            if let (_, Some(fd)) = guest.request(&Request::Call { call, values }, &[work, work][..below(3) as usize]) {
                guest.raw(SYS_close, with![fd]);
            }
        }
        for way in WAYS {
            assert!(guest.call(way, Open, with![work, &*"long/".repeat(700), O_RDONLY]) < 0);
        }
        guest.finish().expect_code(0);
    });
}

#[test]
fn a_malformed_request_ends_the_enclave() {
    let ended = |outcome| holm_abi::encode(&Request::Ended { outcome, hints: Vec::new() });
    let stopped = holm_abi::encode(&Request::Stopped { signal: SIGKILL as u8 });
    for packet in [
        vec![0xff; 40],
        stopped,
        ended(Outcome::Killed { signal: 0 }),
        ended(Outcome::Killed { signal: SIGSTOP as u8 }),
    ] {
        everywhere(|site| {
            let mut guest = Hostile::start(site, &[]);
            guest.send(&packet, &[]);
            let outcome = guest.finish().expect_code(125);
            assert_eq!(outcome.stderr, "holm: the enclave failed: it sent a malformed request\n");
        });
    }
}

#[test]
fn the_enclaves_words_reach_the_terminal_as_plain_text() {
    everywhere(|site| {
        let mut guest = Hostile::start(site, &[]);
        let hints = (0..50).map(|number| Hint::Unimplemented(format!("\x1b]0;{number}\x07\n"))).collect();
        guest.send(&holm_abi::encode(&Request::Ended { outcome: Outcome::Exited(3), hints }), &[]);
        let outcome = guest.finish().expect_code(3);
        assert!(outcome.stderr.contains(r"\x1b]0;49\x07\x0a") && outcome.stderr.lines().count() == 4, "{outcome}");
    });
}

#[test]
fn no_space_outlives_holm_however_it_hides() {
    in_every_jail(|site| {
        for is_killed in [true, false] {
            let mut guest = Hostile::start(site, &[]);
            assert_eq!(guest.raw(SYS_prctl, with![PR_SET_PDEATHSIG, 0]), 0);
            for call in [SYS_clone, SYS_clone, SYS_clone | HOP] {
                assert!(guest.raw(call, with![clone::SPACE, 0, Room]) > 0);
            }
            assert!(processes_of(&guest.holm).len() >= 5);
            let (keeper, _) = family(&guest.holm);
            if is_killed {
                guest.holm.signal(SIGKILL);
            } else {
                guest.send(&holm_abi::encode(&Request::Ended { outcome: Outcome::Exited(0), hints: Vec::new() }), &[]);
                eventually("holm exits", || process(guest.holm.pid()).unwrap().state == 'Z');
                assert!(process(keeper).is_none() && processes_of(&guest.holm).is_empty());
            }
            eventually("all are gone", || processes_of(&guest.holm).is_empty());
        }
    });
}

#[test]
fn a_stopped_enclave_does_not_outlive_holm() {
    everywhere(|site| {
        let guest = Hostile::start(site, &[]);
        // SAFETY: the group is that of a child which is not reaped yet.
        unsafe { kill(-guest.holm.pid(), SIGSTOP) };
        eventually("all stop", || processes_of(&guest.holm).iter().all(|process| process.state == 'T'));
        guest.holm.signal(SIGKILL);
        eventually("all are gone", || processes_of(&guest.holm).is_empty());
    });
}

#[test]
fn the_death_of_a_space_or_of_the_keeper_ends_the_enclave() {
    everywhere(|site| {
        for kills_keeper in [false, true] {
            let guest = Hostile::start(site, &[]);
            let (keeper, space) = family(&guest.holm);
            // SAFETY: the process is this test's descendant, and alive.
            unsafe { kill(if kills_keeper { keeper } else { space }, SIGKILL) };
            eventually("all are gone", || processes_of(&guest.holm).is_empty());
            let outcome = guest.finish();
            assert_eq!(outcome.stderr.lines().count(), 1, "{outcome}");
            assert!(if kills_keeper {
                outcome.status.code() == Some(125)
            } else {
                outcome.status.signal() == Some(SIGKILL)
            });
        }
    });
}

#[test]
fn a_host_without_mounts_gets_the_forwarded_jail_and_one_without_seccomp_gets_none() {
    everywhere(|site| {
        site.file("outside/file", "secret", 0o644);
        let mut command = site.holm(&[]);
        refuse(command.env_remove("HOLM_JAIL"), SYS_move_mount, EPERM);
        let mut guest = Hostile::start_with(site, command);
        let work = guest.share(site, "work");
        assert_eq!(guest.call(Way::Itself, Open, with![work, ".", O_RDONLY]), REFUSED);
        guest.cannot(Open, with![work, "../outside/file", O_RDONLY]);

        for (call, jail) in [(SYS_move_mount, "direct"), (SYS_seccomp, "forwarded")] {
            let mut command = site.holm(&["--jail", jail, "touch", "ran"]);
            refuse(&mut command, call, EPERM);
            let outcome = run(&mut command).expect_code(125);
            assert!(outcome.stderr.contains("confine") && !site.path("work/ran").exists(), "{outcome}");
        }
    });
}
