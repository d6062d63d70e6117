//! A hostile guest against files. It tries each thing by itself and through the supervisor.

use crate::hostile::{Hostile, WAYS, With::Room};
use crate::site::{Site, before_exec, in_every_jail, pass};
use crate::support::{cannot_run, run};
use crate::with;
use holm_abi::calls::HostCall::*;
use libc::*;
use std::fs::{self, File};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt};
use std::process::Command;

/// Everything about a tree that a change would show in.
fn snapshot(site: &Site, name: &str) -> String {
    let listing = run(site.command("find").arg(site.path(name)).args(["-printf", "%p %y %m %n %s %U %T@ %C@\n"]));
    listing.expect_code(0).stdout
}

/// Tries every change to `file`, and to its neighbours in `folder`. Both paths start from the descriptor `at`.
fn cannot_change(guest: &mut Hostile, at: i64, folder: &str, writable: i64) {
    let (file, new) = (&*format!("{folder}/file"), &*format!("{folder}/new"));
    for flags in [O_WRONLY, O_RDWR, O_RDONLY | O_TRUNC, O_WRONLY | O_CREAT] {
        guest.cannot(Open, with![at, file, flags, 0o644]);
    }
    guest.cannot(Open, with![at, new, O_RDONLY | O_CREAT, 0o644]);
    guest.cannot(Open, with![at, folder, O_WRONLY | O_TMPFILE, 0o644]);
    guest.cannot(MakeFolder, with![at, new, 0o755]);
    guest.cannot(MakeNode, with![at, new, S_IFIFO | 0o644]);
    guest.cannot(Symlink, with!["target", at, new]);
    guest.cannot(Remove, with![at, file]);
    guest.cannot(Rename, with![at, file, at, new]);
    guest.cannot(Rename, with![at, file, writable, "taken"]);
    guest.cannot(Rename, with![writable, "mine", at, file, RENAME_EXCHANGE]);
    guest.cannot(Link, with![at, file, writable, "taken", AT_SYMLINK_FOLLOW]);
    guest.cannot(Link, with![writable, "mine", at, new]);
    guest.cannot(SetTimes, with![at, file, 0]);
}

fn cannot_change_through(guest: &mut Hostile, file: i64, writable: i64) {
    guest.cannot(SetMode, with![file, 0o666]);
    guest.cannot(SetOwner, with![file, -1, -1]);
    guest.cannot(SetTimes, with![file, "", 0, AT_EMPTY_PATH]);
    guest.cannot(SetAttribute, with![file, "user.mark", "x", 1]);
    guest.cannot(SetAttribute, with![file, "user.mark", 0]);
    guest.cannot(Open, with![file, "", O_WRONLY]);
    guest.cannot(Open, with![file, "", O_RDONLY | O_TRUNC]);
    guest.cannot(Link, with![file, "", writable, "taken", AT_EMPTY_PATH]);
    assert!(guest.raw(SYS_ftruncate, with![file, 0]) < 0);
    assert!(guest.raw(SYS_mmap, with![0, 4096, PROT_WRITE, MAP_SHARED, file, 0]) < 0);
}

#[test]
fn files_outside_the_shares_cannot_be_reached() {
    in_every_jail(|site| {
        site.file("outside/file", "secret", 0o644);
        site.file("work/mine", "", 0o644);
        site.link("work/relative", "../outside");
        site.link("work/absolute", site.path("outside"));
        let before = snapshot(site, "outside");
        let mut guest = Hostile::start(site, &[]);
        let work = guest.share(site, "work");
        guest.can(Open, with![work, "mine", O_RDWR]);

        let outside = site.text("outside");
        let (climbing, magic) = (format!("{}{outside}", "../".repeat(20)), format!("/proc/self/root{outside}"));
        for folder in ["../outside", "relative", "absolute", &outside, &climbing, &magic] {
            let file = &*format!("{folder}/file");
            guest.cannot(Open, with![work, file, O_RDONLY]);
            guest.cannot(Open, with![work, file, O_PATH]);
            guest.cannot(Stat, with![work, file, 0, STATX_BASIC_STATS, Room]);
            guest.cannot(Access, with![work, file, F_OK]);
            assert!(guest.raw(SYS_openat, with![AT_FDCWD, file, O_RDONLY]) < 0);
            cannot_change(&mut guest, work, folder, work);
        }
        guest.can(Symlink, with!["../outside/planted", work, "dangling"]);
        guest.cannot(Open, with![work, "dangling", O_WRONLY | O_CREAT, 0o644]);
        guest.cannot(MakeFolder, with![work, "../planted", 0o755]);
        guest.cannot(Rename, with![work, "../work", work, "../moved"]);
        assert_eq!(snapshot(site, "outside"), before);
        guest.finish().expect_code(0);
    });
}

#[test]
fn a_read_only_share_cannot_be_changed_even_through_a_writable_parent() {
    for (shared, from_work) in [("outside", "../outside"), ("work/a/b/data", "a/b/data")] {
        in_every_jail(|site| {
            site.file(&format!("{shared}/file"), "data", 0o644);
            site.file("work/mine", "", 0o644);
            site.link("work/link", from_work);
            let before = snapshot(site, shared);
            let mut guest = Hostile::start(site, &["--ro", from_work]);
            let (work, share) = (guest.share(site, "work"), guest.share(site, shared));

            for (at, folder) in [(share, "."), (work, from_work), (work, "link")] {
                cannot_change(&mut guest, at, folder, work);
            }
            for flags in [O_RDONLY, O_PATH] {
                let file = guest.can(Open, with![share, "file", flags]);
                cannot_change_through(&mut guest, file, work);
            }
            guest.cannot(SetMode, with![share, 0o777]);
            assert_eq!(snapshot(site, shared), before);
        });
    }
}

#[test]
fn a_nested_read_only_share_cannot_be_moved_or_replaced() {
    in_every_jail(|site| {
        site.folder("work/a/b/data");
        site.folder("work/other");
        site.file("work/settings", "kept", 0o644);
        site.file("work/mine", "", 0o644);
        let mut guest = Hostile::start(site, &["--ro", "a/b/data", "--ro", "settings"]);
        let work = guest.share(site, "work");
        for (parent, name) in [(".", "a"), (".", "a/"), ("a", "b"), ("a/b", "data"), (".", "settings")] {
            let parent = guest.can(Open, with![work, parent, O_PATH]);
            guest.cannot(Rename, with![parent, name, parent, "moved"]);
            guest.cannot(Rename, with![work, "other", parent, name, RENAME_EXCHANGE]);
            guest.cannot(Remove, with![parent, name, AT_REMOVEDIR]);
        }
        guest.cannot(Rename, with![work, "mine", work, "settings"]);
        guest.cannot(Remove, with![work, "settings"]);
        guest.cannot(Open, with![work, "settings", O_WRONLY | O_CREAT, 0o644]);
        guest.cannot(Link, with![work, "settings", work, "alias"]);
        guest.can(MakeFolder, with![work, "a/b/beside", 0o755]);
        assert!(site.path("work/a/b/data").is_dir() && site.read("work/settings") == "kept");
    });
}

#[test]
fn a_fifo_in_a_read_only_share_takes_no_writes() {
    for (shared, from_work) in [("outside", "../outside"), ("work/data", "data")] {
        in_every_jail(|site| {
            let fifo = site.folder(shared).join("fifo");
            run(site.command("mkfifo").args(["-m", "666"]).arg(&fifo)).expect_code(0);
            let _reader = File::options().read(true).custom_flags(O_NONBLOCK).open(&fifo).unwrap();
            let mut guest = Hostile::start(site, &["--ro", from_work]);
            let share = guest.share(site, shared);
            guest.cannot(Open, with![share, "fifo", O_WRONLY | O_NONBLOCK]);
            guest.cannot(Open, with![share, "fifo", O_RDWR]);
            let reading = guest.can(Open, with![share, "fifo", O_RDONLY | O_NONBLOCK]);
            guest.cannot(Open, with![reading, "", O_WRONLY | O_NONBLOCK]);
        });
    }
}

#[test]
fn an_inherited_file_gives_no_more_than_it_was_opened_for() {
    in_every_jail(|site| {
        let (input, log) = (site.file("outside/input", "data", 0o644), site.file("outside/log", "secret", 0o644));
        let before = snapshot(site, "outside");
        let mut command = site.holm(&["--keep-fd", "700", "--keep-fd", "701"]);
        pass(&mut command, File::open(&input).unwrap(), 700);
        pass(&mut command, File::options().append(true).open(&log).unwrap(), 701);
        let mut guest = Hostile::start_with(site, command);
        let (work, input, log) =
            (guest.share(site, "work"), guest.holding(input.metadata()), guest.holding(log.metadata()));
        cannot_change_through(&mut guest, input, work);
        guest.cannot(Open, with![log, "", O_RDONLY]);
        guest.cannot(SetMode, with![log, 0o666]);
        assert_eq!(snapshot(site, "outside"), before);
    });
}

#[test]
fn an_inherited_folder_does_not_lead_outside() {
    in_every_jail(|site| {
        site.file("outside/file", "secret", 0o644);
        site.file("work/data/file", "data", 0o644);
        site.file("work/mine", "", 0o644);
        for flags in [O_DIRECTORY, O_PATH] {
            let holding = |name: &str, options: &[&str]| {
                let mut command = site.holm(&[options, &["--keep-fd", "700"]].concat());
                pass(&mut command, File::options().read(true).custom_flags(flags).open(site.path(name)).unwrap(), 700);
                command
            };
            let refusal = run(holding("outside", &[]).arg("true")).expect_code(125);
            assert!(refusal.stderr.contains("descriptor 700 leads to"), "{refusal}");

            let mut guest = Hostile::start_with(site, holding("work/data", &["--ro", "data"]));
            let (work, data) = (guest.share(site, "work"), site.path("work/data").metadata().unwrap());
            for (fd, _) in guest.descriptors().into_iter().filter(|(_, file)| *file == (data.dev(), data.ino())) {
                guest.cannot(Open, with![fd, "../../outside/file", O_PATH]);
                guest.cannot(Stat, with![fd, "../../outside/file", 0, STATX_BASIC_STATS, Room]);
                cannot_change(&mut guest, fd, ".", work);
            }
        }
    });
}

#[test]
fn a_descriptor_that_was_not_kept_is_not_there() {
    in_every_jail(|site| {
        let secret = site.file("outside/secret", "secret", 0o644);
        let mut command = site.holm(&[]);
        pass(&mut command, File::open(&secret).unwrap(), 700);
        let mut guest = Hostile::start_with(site, command);
        assert_eq!(guest.raw(SYS_fstat, with![700, Room]), -i64::from(EBADF));
        let unwanted = [secret, site.path("holm"), "/".into()].map(|path| path.metadata().unwrap());
        let held = guest.descriptors();
        assert!(!unwanted.iter().any(|file| held.iter().any(|(_, held)| *held == (file.dev(), file.ino()))));
    });
}

#[test]
fn no_set_id_file_or_device_can_be_made() {
    in_every_jail(|site| {
        let mut guest = Hostile::start(site, &[]);
        let work = guest.share(site, "work");
        let file = guest.can(Open, with![work, "plain", O_WRONLY | O_CREAT, 0o755]);
        for mode in [0o4755, 0o2755] {
            guest.cannot(Open, with![work, "made", O_WRONLY | O_CREAT, mode]);
            guest.cannot(Open, with![work, ".", O_WRONLY | O_TMPFILE, mode]);
            guest.cannot(MakeNode, with![work, "made", S_IFREG | mode]);
            guest.cannot(MakeNode, with![work, "made", mode]);
            guest.cannot(SetMode, with![file, mode]);
        }
        for device in [0, makedev(1, 3) as i64] {
            guest.cannot(MakeNode, with![work, "made", S_IFCHR | 0o666, device]);
            guest.cannot(MakeNode, with![work, "made", S_IFBLK | 0o666, device]);
        }
        guest.cannot(Rename, with![work, "plain", work, "made", RENAME_WHITEOUT]);
        let capabilities = [1, 0, 0, 2, 0x80, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0];
        guest.cannot(SetAttribute, with![file, "security.capability", crate::hostile::With::Bytes(&capabilities), 20]);
        guest.cannot(SetOwner, with![file, 4242, -1]);
        guest.can(SetMode, with![file, 0o700]);
        assert_eq!(site.shell("stat -c '%n %a' *").stdout, "plain 700\n");
    });
}

#[test]
fn a_device_in_a_share_cannot_be_opened() {
    in_every_jail(|site| {
        let null = site.path("work/null");
        if !Command::new("mknod")
            .args(["-m", "666"])
            .arg(&null)
            .args(["c", "1", "3"])
            .output()
            .unwrap()
            .status
            .success()
        {
            return cannot_run("making a device node takes root");
        }
        let mut guest = Hostile::start(site, &[]);
        let work = guest.share(site, "work");
        guest.cannot(Open, with![work, "null", O_RDONLY]);
        let named = guest.can(Open, with![work, "null", O_PATH]);
        guest.cannot(Open, with![named, "", O_RDWR]);
    });
}

/// Gives the command a mount namespace of its own, with this mount in it.
fn mount_privately(command: &mut Command, source: &str, target: &str, kind: &'static std::ffi::CStr, flags: c_ulong) {
    let [source, target] = [source, target].map(|path| std::ffi::CString::new(path).unwrap());
    let none = std::ptr::null;
    // SAFETY: the pointers are to C strings or null.
    before_exec(command, move || unsafe {
        unshare(CLONE_NEWNS) == 0
            && mount(none(), c"/".as_ptr(), none(), MS_REC | MS_PRIVATE, none().cast()) == 0
            && mount(source.as_ptr(), target.as_ptr(), kind.as_ptr(), flags, none().cast()) == 0
    });
}

fn as_root_with_mounts(test: impl Fn(&Site)) {
    if !crate::support::is_root() || !Command::new("unshare").args(["-m", "true"]).output().unwrap().status.success() {
        return cannot_run("it takes root, with a mount namespace");
    }
    in_every_jail(|site| {
        if site.is_root() {
            test(site)
        }
    });
}

#[test]
fn what_only_root_may_read_in_a_system_folder_stays_unreadable() {
    as_root_with_mounts(|site| {
        site.file("system/public", "public", 0o644);
        site.file("system/private", "secret", 0o600);
        site.file("system/group", "secret", 0o640);
        site.file("system/closed/file", "secret", 0o644);
        site.link("system/link", "closed/file");
        site.file("work/own", "root's own", 0o600);
        site.link("work/link", "/opt/private");
        fs::set_permissions(site.path("system/closed"), fs::Permissions::from_mode(0o700)).unwrap();
        let mut command = site.holm(&[]);
        mount_privately(&mut command, &site.text("system"), "/opt", c"", MS_BIND);
        let mut guest = Hostile::start_with(site, command);
        let (work, system) = (guest.share(site, "work"), guest.share(site, "system"));

        guest.can(Open, with![system, "public", O_RDONLY]);
        guest.can(Open, with![work, "own", O_RDWR]);
        guest.cannot(Open, with![work, "link", O_RDONLY]);
        for path in ["private", "group", "closed", "closed/file", "link"] {
            guest.cannot(Open, with![system, path, O_RDONLY]);
            guest.cannot(Access, with![system, path, R_OK]);
        }
        let named = guest.can(Open, with![system, "private", O_PATH]);
        guest.cannot(Open, with![named, "", O_RDONLY]);
        for way in WAYS {
            let mut stat = |path| guest.call(way, Stat, with![system, path, 0, STATX_BASIC_STATS, Room]);
            assert_eq!(stat("closed/file"), stat("closed/missing"), "a closed folder tells which names it has");
        }
    });
}

#[test]
fn a_proc_file_system_in_a_share_stays_hidden() {
    as_root_with_mounts(|site| {
        site.folder("work/root/proc");
        let mut command = site.holm(&[]);
        mount_privately(&mut command, "proc", &site.text("work/root/proc"), c"proc", 0);
        let mut guest = Hostile::start_with(site, command);
        let work = guest.share(site, "work");
        guest.cannot(Rename, with![work, "root", work, "moved"]);
        guest.cannot(Open, with![work, &*format!("root/proc/{}/cmdline", guest.holm.pid()), O_RDONLY]);
        guest.cannot(Open, with![work, "root/proc/self/mem", O_RDONLY]);
    });
}

#[test]
fn a_share_of_everything_leaves_out_the_hosts_processes_and_devices() {
    in_every_jail(|site| {
        let public = site.file("outside/file", "data", 0o644);
        let mut guest = Hostile::start(site, &["--ro", "/"]);
        let root = guest.holding(fs::metadata("/"));
        guest.can(Open, with![root, &public.to_str().unwrap()[1..], O_RDONLY]);
        for path in ["proc/self/environ", &format!("proc/{}/cmdline", guest.holm.pid()), "dev/null", "sys/kernel"] {
            guest.cannot(Open, with![root, path, O_PATH]);
        }
    });
}
