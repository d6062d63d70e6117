//! Finds the program as `execvp` would, and reads which interpreter it names.

use super::as_path;
use crate::error::{Error, Result};
use holm_policy::folders;
use object::NativeEndian as Endian;
use object::elf::{ELFMAG, FileHeader64, PT_INTERP};
use object::read::elf::{FileHeader, ProgramHeader};
use rustix::fs::{Access, AtFlags, CWD};
use std::ffi::{OsStr, OsString};
use std::os::unix::{ffi::OsStrExt, fs::FileExt};
use std::path::{Path, PathBuf};
use std::{env, fs, io};

const DEFAULT_PATH: &str = "/usr/local/bin:/usr/bin:/bin";

/// The value that the program will see, or else the caller's.
pub fn variable(env: &[Vec<u8>], name: &str) -> Option<OsString> {
    let given = env.iter().find_map(|variable| variable.strip_prefix(name.as_bytes())?.strip_prefix(b"="));
    given.map(|value| OsStr::from_bytes(value).into()).or_else(|| env::var_os(name))
}

pub fn search_path(env: &[Vec<u8>]) -> OsString {
    variable(env, "PATH").unwrap_or(DEFAULT_PATH.into())
}

pub fn check_executable(path: &Path) -> io::Result<()> {
    let found = fs::metadata(path)?;
    if !found.is_file() {
        return Err(io::Error::from_raw_os_error(if found.is_dir() { libc::EISDIR } else { libc::EACCES }));
    }
    Ok(rustix::fs::accessat(CWD, path, Access::EXEC_OK, AtFlags::EACCESS)?)
}

pub fn look_up(name: &OsStr, search_path: &OsStr) -> Result<PathBuf> {
    if name.as_bytes().contains(&b'/') {
        return check_executable(name.as_ref())
            .map(|()| name.into())
            .map_err(|cause| Error::Program(name.into(), cause));
    }
    let mut refused = None;
    for path in env::split_paths(search_path).map(|folder| folder.join(name)).filter(|path| path.is_file()) {
        match check_executable(&path) {
            Ok(()) => return Ok(path),
            Err(cause) => _ = refused.get_or_insert(Error::Program(path, cause)),
        }
    }
    Err(refused.unwrap_or_else(|| Error::NotInPath(name.into())))
}

/// What the start of a file says. The kernel judges the file; whatever is odd here only yields nothing.
#[derive(Default)]
pub struct Head {
    pub is_elf: bool,
    /// An ELF file's loader, or a script's interpreter with the command that `env` would start.
    pub interpreters: Vec<PathBuf>,
}

pub fn head(path: &Path, search_path: &OsStr) -> Head {
    let mut head = vec![0; 2048];
    let Ok(file) = fs::File::open(path) else { return Head::default() };
    let length = file.read_at(&mut head, 0).unwrap_or(0);
    match head[..length].strip_prefix(b"#!") {
        Some(script) => Head { is_elf: false, interpreters: script_interpreters(script, search_path) },
        None => Head { is_elf: head.starts_with(&ELFMAG), interpreters: loader(&file, &head).into_iter().collect() },
    }
}

fn script_interpreters(script: &[u8], search_path: &OsStr) -> Vec<PathBuf> {
    let line = script.split(|&byte| byte == b'\n').next().unwrap_or_default();
    let mut words = line.split(|byte| b" \t".contains(byte)).filter(|word| !word.is_empty());
    let Some(first) = words.next().map(as_path) else { return Vec::new() };
    // An `env` of the script's own need not start the command, and could read it instead.
    let is_env = first.ends_with("env") && fs::canonicalize(first).is_ok_and(|real| folders::is_system(&real));
    let command = words.find(|word| !word.starts_with(b"-") && !word.contains(&b'='));
    let command = command.filter(|name| is_env && !name.contains(&b'/'));
    let command = command.and_then(|name| look_up(OsStr::from_bytes(name), search_path).ok());
    [first.to_owned()].into_iter().chain(command).collect()
}

fn loader(file: &fs::File, head: &[u8]) -> Option<PathBuf> {
    let segments = FileHeader64::<Endian>::parse(head).ok()?.program_headers(Endian, head).ok()?;
    let segment = segments.iter().find(|segment| segment.p_type(Endian) == PT_INTERP)?;
    let mut name = vec![0; segment.p_filesz(Endian).min(libc::PATH_MAX as u64) as usize];
    file.read_exact_at(&mut name, segment.p_offset(Endian)).ok()?;
    Some(as_path(name.strip_suffix(b"\0")?).into())
}
