//! A place to run `holm`: a home, a working folder and a folder beside them, owned by the user under test.

use crate::support::{HOLM, Outcome, Running, cannot_run, is_root, run};
use std::ffi::OsStr;
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::os::unix::fs::{PermissionsExt, lchown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{fs, io, thread};

/// A user and group that root becomes. It owns nothing but what a test gives it.
const ORDINARY: u32 = 54321;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Jail {
    Direct,
    Forwarded,
}

pub struct Site {
    /// It is not in the build folder, which another user may be unable to reach.
    top: tempfile::TempDir,
    pub jail: Jail,
    pub landlock: bool,
    user: Option<u32>,
}

/// Runs the test in each jail, as each user.
pub fn everywhere(test: impl Fn(&Site)) {
    each(&[true], test);
}

/// Likewise, and also as on a host that has no Landlock.
pub fn in_every_jail(test: impl Fn(&Site)) {
    each(&[true, false], test);
}

fn each(landlocks: &[bool], test: impl Fn(&Site)) {
    for user in if is_root() { vec![None, Some(ORDINARY)] } else { vec![None] } {
        for jail in [Jail::Direct, Jail::Forwarded] {
            for &landlock in landlocks {
                let site = Site::new(jail, landlock, user);
                eprintln!("{jail:?} jail, Landlock {landlock}, user {user:?}");
                match site.why_not() {
                    Some(why) => cannot_run(why),
                    None => test(&site),
                }
            }
        }
    }
}

impl Site {
    fn new(jail: Jail, landlock: bool, user: Option<u32>) -> Self {
        let top = tempfile::Builder::new().prefix("holm-test-").tempdir_in("/var/tmp").unwrap();
        let site = Self { top, jail, landlock, user };
        site.give(site.top.path());
        for folder in ["home", "work", "outside"] {
            site.folder(folder);
        }
        site.install(Path::new(HOLM));
        site
    }

    /// For a test to which the jail and the user do not matter.
    pub fn any() -> Self {
        Self::new(Jail::Forwarded, true, None)
    }

    /// A host may forbid namespaces, which the direct jail needs. `unshare` tells that apart from a fault in Holm.
    fn why_not(&self) -> Option<&'static str> {
        let mut unshare = self.command("unshare");
        unshare.args((!self.is_root()).then_some("-Ur")).args(["-m", "true"]);
        (self.jail == Jail::Direct && !run(&mut unshare).succeeded()).then_some("the host allows no mount namespace")
    }

    pub fn is_root(&self) -> bool {
        is_root() && self.user.is_none()
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.top.path().canonicalize().unwrap().join(name)
    }

    pub fn text(&self, name: &str) -> String {
        self.path(name).to_str().unwrap().into()
    }

    pub fn give(&self, path: &Path) {
        lchown(path, self.user, self.user).unwrap();
    }

    pub fn folder(&self, name: impl AsRef<Path>) -> PathBuf {
        let path = self.path(name);
        if !path.exists() {
            self.folder(path.parent().unwrap());
            fs::create_dir(&path).unwrap();
            fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
            self.give(&path);
        }
        path
    }

    pub fn file(&self, name: &str, contents: impl AsRef<[u8]>, mode: u32) -> PathBuf {
        let path = self.path(name);
        self.folder(path.parent().unwrap());
        fs::write(&path, contents).unwrap();
        self.give(&path);
        fs::set_permissions(&path, fs::Permissions::from_mode(mode)).unwrap();
        path
    }

    pub fn link(&self, name: &str, target: impl AsRef<Path>) {
        self.folder(self.path(name).parent().unwrap());
        std::os::unix::fs::symlink(target, self.path(name)).unwrap();
        self.give(&self.path(name));
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// Puts a program where the user can run it.
    pub fn install(&self, program: &Path) -> PathBuf {
        let copy = self.path(program.file_name().unwrap());
        if !copy.exists() {
            fs::hard_link(program, &copy).or_else(|_| fs::copy(program, &copy).map(drop)).unwrap();
        }
        copy
    }

    /// A host command, as the user, in the working folder.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.path("work")).env_clear().env("PATH", "/usr/bin:/bin").env("HOME", self.path("home"));
        command.env("HOLM_JAIL", if self.jail == Jail::Direct { "direct" } else { "forwarded" });
        command.env("holm", self.path("holm")).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        if let Some(user) = self.user {
            command.uid(user).gid(user);
        }
        if !self.landlock {
            refuse(&mut command, libc::SYS_landlock_create_ruleset, libc::ENOSYS);
        }
        command
    }

    pub fn holm(&self, args: &[&str]) -> Command {
        let mut command = self.command(self.path("holm"));
        command.arg("run").args(args);
        command
    }

    pub fn run(&self, args: &[&str]) -> Outcome {
        run(&mut self.holm(args))
    }

    /// Runs a script on the host. `$holm` is the program under test.
    pub fn shell(&self, script: &str) -> Outcome {
        run(self.command("bash").args(["-c", script]))
    }
}

/// Runs `step` in the child, just before it executes the command. It may only make system calls.
pub fn before_exec(command: &mut Command, mut step: impl FnMut() -> bool + Send + Sync + 'static) {
    // SAFETY: each caller's step makes system calls and nothing else.
    unsafe { command.pre_exec(move || if step() { Ok(()) } else { Err(io::Error::last_os_error()) }) };
}

/// Makes one system call fail for the command, as on a host that lacks or forbids it.
pub fn refuse(command: &mut Command, call: i64, error: i32) {
    use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};
    let arch = std::env::consts::ARCH.try_into().unwrap();
    let filter =
        SeccompFilter::new([(call, vec![])].into(), SeccompAction::Allow, SeccompAction::Errno(error as u32), arch);
    let program: BpfProgram = filter.unwrap().try_into().unwrap();
    before_exec(command, move || seccompiler::apply_filter(&program).is_ok());
}

/// Gives the command a file under this number, which must be above any that the test has open.
pub fn pass(command: &mut Command, file: impl Into<OwnedFd>, number: RawFd) {
    let file = file.into();
    // SAFETY: `dup2` touches no memory.
    before_exec(command, move || unsafe { libc::dup2(file.as_raw_fd(), number) } == number);
}

#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(20);
    while !holds() {
        assert!(Instant::now() < deadline, "never came true: {what}");
        thread::sleep(Duration::from_millis(5));
    }
}

/// A host process, as `/proc` shows it.
pub struct Process {
    pub pid: i32,
    pub state: char,
    pub parent: i32,
    pub group: i32,
}

pub fn process(pid: i32) -> Option<Process> {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    let mut fields = stat.rsplit_once(") ")?.1.split(' ');
    let state = fields.next()?.chars().next()?;
    Some(Process { pid, state, parent: fields.next()?.parse().ok()?, group: fields.next()?.parse().ok()? })
}

/// The live processes in the group that `holm` leads, itself included.
pub fn processes_of(holm: &Running) -> Vec<Process> {
    let pids = fs::read_dir("/proc").unwrap().filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
    pids.filter_map(process).filter(|process| process.group == holm.pid() && process.state != 'Z').collect()
}
