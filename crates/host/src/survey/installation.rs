//! Finds the program's own installation, and that of whatever interprets it.
//!
//! The clues (links, `#!` lines, `pyvenv.cfg`) may come from a stranger, so each is followed only to an executable
//! file, and from there only to folders that look like installed software.

use super::{paths::Finder, program};
use holm_policy::folders;
use holm_policy::plan::{Reason, User};
use std::collections::VecDeque;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::{env, ffi::OsStr, fs};

/// More files than any real chain of links and interpreters has.
const MAX_FILES: usize = 64;

pub fn wish_for(program: &Path, search_path: &OsStr, user: &User, finder: &mut Finder) {
    let mut queue = VecDeque::from([program.to_owned()]);
    for _ in 0..MAX_FILES {
        let Some(path) = queue.pop_front() else { return };
        let (Some(folder), Some(name)) = (path.parent(), path.file_name()) else { continue };
        let Ok(folder) = program::check_executable(&path).and_then(|()| finder.resolve(&Path::new(".").join(folder)))
        else {
            continue;
        };
        let file = folder.join(name);
        if !folders::is_system(&folder) {
            queue.extend(wish_around(&folder, user, finder));
        }
        match finder.read_link(&file) {
            Ok(Some(target)) => queue.push_back(folder.join(target)),
            _ => {
                _ = finder.wish(&file, Reason::Program);
                queue.extend(program::interpreters(&file, search_path));
            }
        }
    }
}

/// Asks for the installation that a program in this folder belongs to. Returns the base Python of a venv.
fn wish_around(folder: &Path, user: &User, finder: &mut Finder) -> Option<PathBuf> {
    let mut candidates = folder.ancestors().take_while(|prefix| !folders::is_too_wide(prefix, &user.homes));
    let is_bin = folder.ends_with("bin") || folder.ends_with("sbin");
    if let Some(prefix) = candidates.clone().find(|prefix| is_managed(prefix)) {
        wish_installation(prefix, finder);
        return base_python(prefix).filter(|base| !base.starts_with(prefix));
    }
    let prefix = candidates.nth(1).filter(|_| is_bin)?;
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
