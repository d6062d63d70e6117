//! Why Holm could not run a program.

use holm_policy::{cpus::CpuList, size::Size, text::quote};
use std::{ffi::OsString, io, os::fd::RawFd, path::PathBuf};

/// The exit status for a failure of Holm's own.
pub const FAILURE: u8 = 125;
pub const CANNOT_EXECUTE: u8 = 126;
pub const NOT_FOUND: u8 = 127;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{}: command not found", quote(.0))]
    NotInPath(OsString),
    #[error("cannot run {}: {}", quote(.0), describe(.1))]
    Program(PathBuf, io::Error),
    #[error("{option} {}: {}", quote(path), describe(cause))]
    Share { option: &'static str, path: PathBuf, cause: io::Error },
    #[error("{option} {}: the host's /proc, /sys and devices cannot be shared", quote(path))]
    KernelShare { option: &'static str, path: PathBuf },
    #[error("--cpus: CPU {cpu} is not available; this process may use {allowed}")]
    Cpu { cpu: u32, allowed: CpuList },
    #[error("--memory: an enclave needs at least {0}")]
    TooLittleMemory(Size),
    #[error("--env {}: expected NAME=VALUE or NAME", quote(.0))]
    Variable(OsString),
    #[error("--keep-fd {0}: that descriptor is not open")]
    ClosedDescriptor(RawFd),
    #[error("descriptor {number} leads to {0}, which is not shared; close it, or add --ro {0}", quote(path))]
    HiddenDescriptor { number: RawFd, path: PathBuf },
    #[error("the enclave was not started, as it could not be confined: {0}")]
    Jail(String),
    #[error("cannot {doing}: {}", describe(cause))]
    Host { doing: String, cause: io::Error },
}

impl Error {
    pub fn status(&self) -> u8 {
        match self {
            Self::NotInPath(_) => NOT_FOUND,
            Self::Program(_, cause) if cause.kind() == io::ErrorKind::NotFound => NOT_FOUND,
            Self::Program(..) => CANNOT_EXECUTE,
            _ => FAILURE,
        }
    }
}

/// An error's text as other commands print it, without Rust's "(os error N)".
pub fn describe(cause: &io::Error) -> String {
    let text = cause.to_string();
    text.split(" (os error").next().unwrap_or_default().to_owned()
}

pub trait Doing<T> {
    /// Says what failed, in words that follow "cannot".
    fn doing(self, what: &str) -> Result<T>;
}

impl<T, E: Into<io::Error>> Doing<T> for std::result::Result<T, E> {
    fn doing(self, what: &str) -> Result<T> {
        self.map_err(|cause| Error::Host { doing: what.into(), cause: cause.into() })
    }
}
