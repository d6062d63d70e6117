//! Turns the end of an enclave into Holm's own end, and into the few lines that explain a failure.

use crate::error::{CANNOT_EXECUTE, FAILURE, NOT_FOUND, describe};
use crate::survey::{Survey, as_path};
use crate::{memory::Limit, signals, supervisor::Ending};
use holm_abi::control::{Hint, Outcome};
use holm_policy::folders;
use holm_policy::plan::Access;
use holm_policy::text::{escape, quote};
use rustix::process::DumpableBehavior;
use std::{fmt::Display, fs, io::Write, path::Path};

const MAX_HINTS: usize = 4;

/// How `holm` should end.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    Status(u8),
    Signal(i32),
}

impl Exit {
    /// Dies by the signal, if there is one. Otherwise returns the status to exit with.
    pub fn perform(self) -> u8 {
        match self {
            Self::Status(status) => status,
            Self::Signal(signal) => {
                // A core dump would be of the supervisor, not of the program.
                _ = rustix::process::set_dumpable_behavior(DumpableBehavior::NotDumpable);
                signals::suffer(signal);
                // The first process of a container cannot signal itself to death.
                128 + signal as u8
            }
        }
    }
}

/// Writes Holm's own messages.
pub struct Voice(String);

impl Voice {
    pub fn new(name: Option<&str>) -> Self {
        Self(name.map_or("holm".into(), |name| format!("holm[{}]", escape(name))))
    }

    pub fn say(&self, message: impl Display) {
        _ = std::io::stderr().write_all(format!("{}: {message}\n", self.0).as_bytes());
    }
}

/// Without this, a program that lists or packs its working folder would succeed on an empty one.
pub fn warn_of_working_folder(survey: &Survey, voice: &Voice) {
    let folder = as_path(&survey.boot.program.cwd);
    if folder != Path::new("/")
        && folders::is_too_wide(folder, &survey.user.homes)
        && survey.plan.access(folder) == Access::Hidden
    {
        let folder = quote(folder);
        voice.say(format!(
            "the working folder {folder} is not shared, as it is or holds a home folder; --ro . or --rw . shares it"
        ));
    }
}

fn is_fatal(signal: i32) -> bool {
    let harmless = [libc::SIGCHLD, libc::SIGCONT, libc::SIGURG, libc::SIGWINCH];
    (1..=signals::LAST).contains(&signal) && !harmless.contains(&signal) && !signals::STOPPING.contains(&signal)
}

pub fn conclude(ending: Ending, survey: &Survey, limit: Option<&Limit>, voice: &Voice) -> Exit {
    let fail = |exit, message: String| {
        voice.say(message);
        exit
    };
    let broken = |cause: &str| fail(Exit::Status(FAILURE), format!("the enclave failed: {cause}"));
    let killed = Exit::Signal(libc::SIGKILL);
    let out_of_memory = || match limit {
        Some(limit) => fail(killed, format!("out of memory: the enclave needs more than --memory {}", limit.size)),
        None => fail(killed, "out of memory".into()),
    };
    let (exit, hints) = match ending {
        Ending::OverLimit | Ending::Told(Outcome::OutOfMemory, _) => return out_of_memory(),
        Ending::Lost(_) if limit.is_some_and(Limit::was_hit) => return out_of_memory(),
        Ending::Lost(libc::SIGKILL) => {
            return fail(
                killed,
                "the host killed the enclave, perhaps because it ran out of memory or CPU time".into(),
            );
        }
        Ending::Lost(status) if libc::WIFSIGNALED(status) => {
            return broken(&format!("its kernel died of signal {}", libc::WTERMSIG(status)));
        }
        Ending::Lost(status) if libc::WEXITSTATUS(status) == crate::image::NO_ADDRESS_SPACE => {
            return broken("the host refused memory; see `ulimit -v`");
        }
        Ending::Lost(status) => return broken(&format!("its kernel exited with status {}", libc::WEXITSTATUS(status))),
        Ending::Broken(cause) => return broken(cause),
        Ending::Told(Outcome::Failed(cause), _) => return broken(&escape(&*cause)),
        Ending::Told(Outcome::Exited(status), hints) => (Exit::Status(status), hints),
        Ending::Told(Outcome::Killed { signal }, hints) if is_fatal(signal.into()) => {
            (Exit::Signal(signal.into()), hints)
        }
        Ending::Told(Outcome::Killed { .. }, _) => return broken("it sent a malformed request"),
        Ending::Told(Outcome::NotStarted { errno, cause }, hints) => {
            let status = if i32::from(errno) == libc::ENOENT { NOT_FOUND } else { CANNOT_EXECUTE };
            let program = quote(as_path(&survey.boot.program.path));
            let cause = match cause.is_empty() {
                true => describe(&std::io::Error::from_raw_os_error(errno.into())),
                false => escape(cause),
            };
            (fail(Exit::Status(status), format!("cannot run {program}: {cause}")), hints)
        }
    };
    if let (Exit::Status(_), Some(Hint::LeftBehind(count))) = (&exit, hints.last()) {
        voice.say(format!("ended {count} idle process(es) that the program left behind; `wait` for them to keep them"));
    }
    // Someone asked for these ends, so there is nothing to explain.
    let asked_for = [libc::SIGHUP, libc::SIGINT, libc::SIGKILL, libc::SIGPIPE, libc::SIGTERM].map(Exit::Signal);
    if exit != Exit::Status(0) && !asked_for.contains(&exit) {
        explain(hints, survey).iter().for_each(|line| voice.say(line));
    }
    exit
}

/// The latest hints are the likeliest to be the cause.
fn explain(mut hints: Vec<Hint>, survey: &Survey) -> Vec<String> {
    carry_writes_down(&mut hints);
    let advised: Vec<_> = hints.iter().filter_map(|hint| Some((path_of(hint), advice(hint, survey)?))).collect();
    let leads_to_another = |path: &Path| {
        advised.iter().filter_map(|(other, _)| *other).any(|other| other != path && other.starts_with(path))
    };
    let mut lines = Vec::new();
    for (path, line) in advised.iter().rev() {
        if !lines.contains(line) && !path.is_some_and(leads_to_another) {
            lines.insert(0, line.clone());
        }
        if lines.len() == MAX_HINTS {
            break;
        }
    }
    lines
}

fn path_of(hint: &Hint) -> Option<&Path> {
    if let Hint::Hidden { path, .. } | Hint::ReadOnly { path } = hint { Some(as_path(path)) } else { None }
}

/// To make a folder, a program looks for it and then for each above it, and fails to make the topmost that is missing.
/// The one that it wants to write is the first.
fn carry_writes_down(hints: &mut [Hint]) {
    for index in (1..hints.len()).rev() {
        if let [
            Hint::Hidden { path: below, write },
            Hint::Hidden { path: above, write: true } | Hint::ReadOnly { path: above },
        ] = &mut hints[index - 1..=index]
        {
            *write |= as_path(below).starts_with(as_path(above));
        }
    }
}

fn advice(hint: &Hint, survey: &Survey) -> Option<String> {
    let (path, write) = match hint {
        Hint::LeftBehind(_) => return None,
        Hint::Network => return Some("the program tried to use the network, and an enclave has none".into()),
        Hint::Unimplemented(what) => {
            return Some(format!("the program used {}, which is not implemented", escape(what)));
        }
        Hint::Hidden { path, write } => (as_path(path), *write),
        Hint::ReadOnly { path } => (as_path(path), true),
    };
    // Every shell looks at its previous folder as it starts.
    if !write && std::env::var_os("OLDPWD").is_some_and(|previous| previous == path) {
        return None;
    }
    // A file that was to be made does not exist, so its folder is what has to be shared.
    let existing = [Some(path), path.parent().filter(|_| write)].into_iter().flatten().find(|path| path.exists())?;
    let real = fs::canonicalize(existing).ok().filter(|real| path.is_absolute() && !folders::is_kernel(real))?;
    let (is_new, is_too_wide) = (path != existing, folders::is_too_wide(&real, &survey.user.homes));
    let (path, share) = (quote(path), quote(existing));
    match survey.plan.access(&real) {
        Access::Hidden if is_too_wide && is_new => {
            Some(format!("{path} is hidden from the enclave; make it first, and --rw {path} lets it write there"))
        }
        // A whole home folder is no advice.
        Access::Read | Access::Public if is_too_wide && write => Some(format!("{path} is read-only in the enclave")),
        _ if is_too_wide => None,
        // The enclave has its own `/tmp`.
        Access::Hidden if !write && existing == Path::new("/tmp") => None,
        Access::Hidden if write => Some(format!("{path} is hidden from the enclave; --rw {share} lets it write there")),
        Access::Read | Access::Public if write => {
            Some(format!("{path} is read-only in the enclave; --rw {share} lets it write there"))
        }
        // The file is visible, but by way of a link that is not.
        Access::Read | Access::Public | Access::Write if real == existing => None,
        _ => {
            Some(format!("{path} is hidden from the enclave; {} {share} shows it", if write { "--rw" } else { "--ro" }))
        }
    }
}
