//! Takes one sample on one side.

use super::footprint;
use super::rows::{Method, Row};
use holm_policy::cpus::{CpuList, MAX_CPUS};
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};
use std::io::{self, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

static WORKLOADS: &[u8] = include_bytes!(env!("HOLM_WORKLOADS"));

/// A workload's exit status when this machine lacks something that it needs.
const CANNOT_RUN: i32 = 77;
const TRUE: &str = "/usr/bin/true";
const STARTS_IN_A_SAMPLE: u32 = 20;
/// Time for a program that has gone to sleep to be truly idle.
const SETTLING: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, PartialEq)]
pub enum Side {
    Linux,
    Holm,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot {0}: {1}")]
    Io(&'static str, io::Error),
    #[error("CPU {0} is not among those that Holm may use here: {1}")]
    Cpu(u32, CpuList),
    /// The machine lacks something.
    #[error("{0}")]
    Unavailable(String),
    #[error("it failed {0}")]
    Failed(String),
    #[error("interrupted")]
    Interrupted(u8),
}

impl Error {
    pub fn while_trying<E: Into<io::Error>>(action: &'static str) -> impl Fn(E) -> Self {
        move |error| Self::Io(action, error.into())
    }
}

pub struct Rig {
    pub cpus: CpuList,
    /// Whether the user named the CPUs, as they would to `holm run`.
    bind: bool,
    holm: PathBuf,
    /// Holds the workloads, and is their working folder.
    folder: tempfile::TempDir,
}

impl Rig {
    /// Confines this process, and so both sides, to the CPUs.
    pub fn new(wanted: Option<&CpuList>) -> Result<Self, Error> {
        let cpus = confine_to(wanted)?;
        catch_interruptions();
        let holm = env::current_exe().map_err(Error::while_trying("find holm's own file"))?;
        let folder = tempfile::Builder::new().prefix("holm-bench-").tempdir();
        let folder = folder.map_err(Error::while_trying("make a temporary folder"))?;
        let rig = Self { cpus, bind: wanted.is_some(), holm, folder };
        fs::write(rig.workloads(), WORKLOADS)
            .and_then(|()| fs::set_permissions(rig.workloads(), fs::Permissions::from_mode(0o700)))
            .map_err(Error::while_trying("write the workloads to the temporary folder"))?;
        Ok(rig)
    }

    /// In the unit of the row's method.
    pub fn sample(&self, row: &Row, side: Side) -> Result<f64, Error> {
        let workload = || self.command(side, &self.holm, &self.workloads());
        match row.method {
            Method::Operation => {
                let printed = finish(side, workload().arg(row.name).output())?;
                printed.trim().parse().map_err(|_| Error::Failed(format!("to print a time: {printed}")))
            }
            Method::Program => mean_time(1, || finish(side, workload().arg(row.name).output())),
            Method::Start(options) if side == Side::Linux => self.time_bubblewrap(options),
            Method::Start(_) => {
                let mut command = self.command(side, &self.holm, Path::new(TRUE));
                mean_time(STARTS_IN_A_SAMPLE, || finish(side, command.output()))
            }
            Method::Memory => {
                // Pages that an enclave shared with this process would count only in part.
                let copy = self.folder.path().join("holm");
                fs::copy(&self.holm, &copy).map_err(Error::while_trying("copy holm to the temporary folder"))?;
                while_idle(side, self.command(side, &copy, &self.workloads()), footprint::resident_bytes)
            }
            Method::IdleCpu => while_idle(side, workload(), footprint::cpu_time_in_a_second),
        }
    }

    fn workloads(&self) -> PathBuf {
        self.folder.path().join("workloads")
    }

    fn command(&self, side: Side, holm: &Path, program: &Path) -> Command {
        let mut command = Command::new(if side == Side::Holm { holm } else { program });
        if side == Side::Holm {
            command.arg("run").args(self.bind.then(|| format!("--cpus={}", self.cpus))).arg(program);
        }
        command.current_dir(self.folder.path());
        command
    }

    fn time_bubblewrap(&self, options: &[&str]) -> Result<f64, Error> {
        // A search of the PATH at each start would count against it.
        let path = env::var_os("PATH").unwrap_or_default();
        let found = env::split_paths(&path).map(|folder| folder.join("bwrap")).find(|file| file.is_file());
        let bwrap = found.ok_or_else(|| Error::Unavailable("bwrap is not installed".into()))?;
        let mut command = self.command(Side::Linux, &self.holm, &bwrap);
        command.args(["--unshare-all", "--ro-bind", "/", "/"]).args(options).arg(TRUE);
        let time = mean_time(STARTS_IN_A_SAMPLE, || finish(Side::Linux, command.output()));
        time.map_err(|error| Error::Unavailable(format!("bwrap does not work here: {error}")))
    }
}

fn confine_to(wanted: Option<&CpuList>) -> Result<CpuList, Error> {
    let current = sched_getaffinity(None).map_err(Error::while_trying("read the CPU affinity"))?;
    let allowed: CpuList = (0..MAX_CPUS).filter(|&cpu| current.is_set(cpu as usize)).collect();
    let Some(wanted) = wanted else { return Ok(allowed) };
    if let Some(cpu) = wanted.iter().find(|&cpu| !allowed.contains(cpu)) {
        return Err(Error::Cpu(cpu, allowed));
    }
    let mut set = CpuSet::new();
    wanted.iter().for_each(|cpu| set.set(cpu as usize));
    sched_setaffinity(None, &set).map_err(Error::while_trying("set the CPU affinity"))?;
    Ok(wanted.clone())
}

/// What a run printed, if it went well.
fn finish(side: Side, output: io::Result<Output>) -> Result<String, Error> {
    let output = output.map_err(Error::while_trying("start a workload"))?;
    let said = || String::from_utf8_lossy(&output.stderr).trim().replace('\n', " ");
    match (output.status.code(), side) {
        (Some(0), _) => Ok(String::from_utf8_lossy(&output.stdout).into_owned()),
        (Some(CANNOT_RUN), Side::Linux) => Err(Error::Unavailable(said())),
        (_, Side::Linux) => Err(Error::Failed(format!("on Linux ({}): {}", output.status, said()))),
        (_, Side::Holm) => Err(Error::Failed(format!("in an enclave ({}): {}", output.status, said()))),
    }
}

fn mean_time(runs: u32, mut run: impl FnMut() -> Result<String, Error>) -> Result<f64, Error> {
    let start = Instant::now();
    (0..runs).try_for_each(|_| run().map(drop))?;
    Ok(start.elapsed().as_nanos() as f64 / f64::from(runs))
}

/// Looks at the processes of a workload that sleeps.
fn while_idle(side: Side, mut command: Command, look: fn(&[i32]) -> io::Result<f64>) -> Result<f64, Error> {
    command.arg("idle").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().map_err(Error::while_trying("start a workload"))?;
    let started = child.stdout.as_mut().expect("it is piped").read_exact(&mut [0]);
    let figure = started.and_then(|()| {
        thread::sleep(SETTLING);
        look(&footprint::family(child.id() as i32)?)
    });
    finish(side, child.wait_with_output())?;
    figure.map_err(Error::while_trying("inspect a workload"))
}

static INTERRUPTION: AtomicU8 = AtomicU8::new(0);

/// Puts off the end until the current sample is over, so that the temporary folder is removed. A second signal is fatal.
fn catch_interruptions() {
    extern "C" fn note(signal: i32) {
        INTERRUPTION.store(signal as u8, Relaxed);
        // SAFETY: `signal` may be called in a handler.
        unsafe { libc::signal(signal, libc::SIG_DFL) };
    }
    for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGHUP, libc::SIGPIPE] {
        // SAFETY: the handler does only what a handler may.
        unsafe {
            if libc::signal(signal, note as extern "C" fn(i32) as libc::sighandler_t) == libc::SIG_IGN {
                libc::signal(signal, libc::SIG_IGN);
            }
        }
    }
}

pub fn check_interrupted() -> Result<(), Error> {
    match INTERRUPTION.load(Relaxed) {
        0 => Ok(()),
        signal => Err(Error::Interrupted(signal)),
    }
}
