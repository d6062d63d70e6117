//! The trusted side of an enclave.
//!
//! [`run`] surveys the host (`survey`), starts a keeper that builds the jail and executes the image in it (`keeper`,
//! `jail`), answers the enclave until it is over (`supervisor`, `serve`), and says how it ended (`report`).
//!
//! ```text
//! supervisor (holm)  ->  keeper  ->  the enclave's address spaces
//! ```

mod channel;
mod children;
mod error;
mod image;
mod jail;
mod keeper;
mod memory;
mod report;
mod serve;
mod signals;
mod supervisor;
mod survey;
mod sys;

pub use error::FAILURE;
pub use image::Image;
pub use jail::Mode;
pub use report::Exit;

use holm_policy::{cpus::CpuList, size::Size};
use std::{ffi::OsString, os::fd::RawFd, path::PathBuf};

/// What to run, and in what kind of enclave.
#[derive(Debug, Default)]
pub struct Job {
    /// The program, and then its arguments.
    pub command: Vec<OsString>,
    pub clean_env: bool,
    /// Each is `NAME=VALUE`, or a `NAME` whose value is the caller's.
    pub env: Vec<OsString>,
    pub cpus: Option<CpuList>,
    pub memory: Option<Size>,
    pub read_only: Vec<PathBuf>,
    pub writable: Vec<PathBuf>,
    pub keep_fds: Vec<RawFd>,
    pub name: Option<String>,
    pub poll: bool,
    pub patch: bool,
    pub trace: bool,
    /// Without one, the jail is direct if the host allows it.
    pub mode: Option<Mode>,
}

/// Runs the job in an enclave made from this kernel image, and explains any failure on standard error.
///
/// The calling process becomes the supervisor for good: it must have one thread, and gives up its standard input and
/// output, its signals and its capabilities.
pub fn run(job: &Job, image: &Image) -> Exit {
    let voice = report::Voice::new(job.name.as_deref());
    supervise(job, image, &voice).unwrap_or_else(|error| {
        voice.say(&error);
        Exit::Status(error.status())
    })
}

fn supervise(job: &Job, image: &Image, voice: &report::Voice) -> error::Result<Exit> {
    let survey = survey::Survey::take(job)?;
    report::warn_of_working_folder(&survey, voice);
    let signals = signals::Signals::take_over()?;
    let limit = job.memory.map(memory::Limit::new);
    let keeper = keeper::Keeper::start(&survey, job.mode, image, limit.as_ref())?;
    let ending = supervisor::serve(&survey, &keeper, &signals, limit.as_ref());
    drop(keeper);
    Ok(report::conclude(ending?, &survey, limit.as_ref(), voice))
}
