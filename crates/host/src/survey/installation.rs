//! Finds the program's own installation, that of whatever interprets it, and those that the caller has activated.
//!
//! The clues (`#!` lines, loaders, `pyvenv.cfg`) may come from a stranger, so each is followed only to a file that is
//! plainly software, and from there only to folders that look like installed software.

use super::{paths::Finder, program};
use holm_policy::folders;
use holm_policy::plan::{Reason, User};
use std::collections::VecDeque;
use std::os::unix::{ffi::OsStrExt, fs::PermissionsExt};
use std::path::{Path, PathBuf};
use std::{env, ffi::OsStr, fs};

/// More than any real chain of links, or of interpreters, has.
const MAX_FILES: usize = 64;

/// Programs whose job is to start others by name. Scripts count too.
const LAUNCHERS: &[&str] = &["ash", "bash", "csh", "dash", "env", "fish", "gmake", "ksh", "make", "sh", "tcsh", "zsh"];

/// Where a managed prefix keeps programs, besides `lib*`.
const PROGRAM_FOLDERS: &[&str] = &["bin", "condabin", "plugins", "sbin", "shims", "versions"];

pub fn wish_for(program: &Path, env: &[Vec<u8>], search_path: &OsStr, user: &User, finder: &mut Finder) {
    let head = program::head(program, search_path);
    let mut clues = VecDeque::from(head.interpreters);
    clues.extend(wish_file(program, user, finder));

    // Were these hidden, a search of `PATH` would quietly find another program of the same name.
    let active = ["VIRTUAL_ENV", "CONDA_PREFIX"].into_iter().filter_map(|name| program::variable(env, name));
    let mut on_path: Vec<PathBuf> = active.map(|prefix| Path::new(&prefix).join("bin")).collect();
    // Shims are on `PATH` for good, and a further share would slow every start.
    if !head.is_elf || LAUNCHERS.iter().any(|name| program.ends_with(name)) {
        on_path.extend(env::split_paths(search_path).filter(|folder| folder.ends_with("shims")));
    }
    for folder in on_path.iter().filter(|folder| folder.is_absolute()) {
        if let Some(prefix) = finder.resolve(folder).ok().as_deref().and_then(|real| managed_prefix(real, user)) {
            clues.extend(wish_managed(prefix, finder));
            clues.extend(prefix.join("pyvenv.cfg").is_file().then(|| folder.join("python")));
        }
    }

    // A venv's Python leads back to the venv, and so to the same clues.
    let mut seen = Vec::new();
    while let Some(clue) = clues.pop_front().filter(|_| seen.len() < MAX_FILES) {
        if !seen.contains(&clue) && program::check_executable(&clue).is_ok() {
            let head = program::head(&clue, search_path);
            if head.is_elf || is_installed(&clue, search_path, user) {
                clues.extend(head.interpreters);
                clues.extend(wish_file(&clue, user, finder));
            }
            seen.push(clue);
        }
    }
}

/// Whether the file is on `PATH`, the system's or in a managed prefix. Any other script may be someone's private one.
fn is_installed(file: &Path, search_path: &OsStr, user: &User) -> bool {
    let holds = |folder: &Path| user.sees_as_system(folder) || managed_prefix(folder, user).is_some();
    env::split_paths(search_path).any(|folder| folder.is_absolute() && file.parent() == Some(&folder))
        || fs::canonicalize(file).is_ok_and(|real| real.parent().is_some_and(holds))
}

/// Asks for a file, and for the installation around it and around each link that leads to it. Returns further clues.
fn wish_file(path: &Path, user: &User, finder: &mut Finder) -> Vec<PathBuf> {
    let (mut path, mut clues) = (path.to_owned(), Vec::new());
    for _ in 0..MAX_FILES {
        let (Some(folder), Some(name)) = (path.parent(), path.file_name()) else { break };
        let Ok(folder) = finder.resolve(&Path::new(".").join(folder)) else { break };
        let file = folder.join(name);
        if !user.sees_as_system(&folder) {
            clues.extend(wish_around(&folder, user, finder));
        }
        let Ok(Some(target)) = finder.read_link(&file) else {
            _ = finder.wish(&file, Reason::Program);
            break;
        };
        path = folder.join(target);
    }
    clues
}

/// Asks for the installation that a program in this folder belongs to. Returns the base Python of a venv.
fn wish_around(folder: &Path, user: &User, finder: &mut Finder) -> Option<PathBuf> {
    if let Some(prefix) = managed_prefix(folder, user) {
        return wish_managed(prefix, finder);
    }
    let is_bin = folder.ends_with("bin") || folder.ends_with("sbin");
    let prefix = folder.parent().filter(|prefix| is_bin && may_be_prefix(prefix, user))?;
    // `~/.local/share` is where applications keep personal data, and `~/.cargo` holds credentials beside `bin`.
    let data = if prefix.ends_with(".local") { None } else { Some("share") };
    let is_go = prefix.join("pkg/tool").is_dir();
    let go = ["pkg", "src", "go.env", "VERSION"].into_iter().filter(|_| is_go);
    if is_go || ["lib", "lib64", "libexec"].iter().any(|part| prefix.join(part).is_dir()) {
        for part in ["bin", "sbin", "lib", "lib64", "libexec", "include"].into_iter().chain(data).chain(go) {
            wish_part(prefix, part, finder);
        }
    } else if folder.join("rustup").is_file() {
        _ = finder.wish(folder, Reason::Supplement);
        let beside = || prefix.with_file_name(".rustup");
        let toolchains = env::var_os("RUSTUP_HOME").map_or_else(beside, PathBuf::from);
        if toolchains.join("toolchains").is_dir() {
            wish_installation(&toolchains, finder);
        }
    }
    None
}

/// A part that is a link may lead anywhere, so it is followed only within the prefix.
fn wish_part(prefix: &Path, part: &str, finder: &mut Finder) {
    if let Some(real) = finder.resolve(&prefix.join(part)).ok().filter(|real| real.parent() == Some(prefix)) {
        _ = finder.wish(&real, Reason::Supplement);
    }
}

/// Anyone could have put a marker in a folder like `/tmp`, and it holds much else.
fn may_be_prefix(folder: &Path, user: &User) -> bool {
    let is_common = |found: fs::Metadata| found.permissions().mode() & (libc::S_ISVTX | libc::S_IWOTH) != 0;
    !folders::is_too_wide(folder, &user.homes) && !fs::metadata(folder).is_ok_and(is_common)
}

/// The nearest managed prefix that keeps programs in this folder.
fn managed_prefix<'a>(folder: &'a Path, user: &User) -> Option<&'a Path> {
    let holds_programs =
        |name: &OsStr| name.as_bytes().starts_with(b"lib") || PROGRAM_FOLDERS.iter().any(|known| name == *known);
    let parts = folder.ancestors().filter(|part| part.file_name().is_some_and(holds_programs));
    parts.filter_map(Path::parent).find(|prefix| is_managed(prefix) && may_be_prefix(prefix, user))
}

/// Returns the base Python of a venv.
fn wish_managed(prefix: &Path, finder: &mut Finder) -> Option<PathBuf> {
    wish_installation(prefix, finder);
    base_python(prefix).filter(|base| !base.starts_with(prefix))
}

/// A venv, a conda environment, or the root of pyenv or one of its kin.
fn is_managed(prefix: &Path) -> bool {
    prefix.join("pyvenv.cfg").is_file()
        || prefix.join("conda-meta").is_dir()
        || prefix.join("shims").is_dir() && prefix.join("versions").is_dir()
}

fn wish_installation(prefix: &Path, finder: &mut Finder) {
    let private = fs::metadata(prefix).is_ok_and(|found| found.permissions().mode() & 0o005 != 0o005);
    _ = finder.wish(prefix, Reason::Installation { private });
}

fn base_python(venv: &Path) -> Option<PathBuf> {
    let file = venv.join("pyvenv.cfg");
    let settings = file.is_file().then(|| fs::read_to_string(&file).ok())??;
    let home = settings.lines().filter_map(|line| line.split_once('=')).find(|(key, _)| key.trim() == "home")?.1.trim();
    ["python3", "python"].iter().map(|name| Path::new(home).join(name)).find(|python| python.is_file())
}
