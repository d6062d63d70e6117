//! Resolves the paths to be shared, and remembers the links on the way, so that they work inside as they were typed.

use super::as_path;
use holm_policy::folders;
use holm_policy::plan::{Reason, Wish};
use std::collections::BTreeMap;
use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};
use std::{env, fs};

const MAX_LINKS: u32 = 40;

pub struct Finder {
    cwd: PathBuf,
    pub wishes: Vec<Wish>,
    /// Each link that was followed, with its target.
    pub links: BTreeMap<PathBuf, PathBuf>,
    /// Paths that are known not to be links. Most walks start alike.
    plain: Vec<PathBuf>,
}

impl Finder {
    pub fn new(cwd: &Path) -> Self {
        Self { cwd: cwd.into(), wishes: Vec::new(), links: BTreeMap::new(), plain: Vec::new() }
    }

    /// The path, made absolute and free of links.
    pub fn resolve(&mut self, path: &Path) -> io::Result<PathBuf> {
        if path.as_os_str().is_empty() {
            return Err(io::Error::from_raw_os_error(libc::ENOENT));
        }
        self.walk(self.cwd.clone(), path, &mut 0)
    }

    fn walk(&mut self, mut at: PathBuf, path: &Path, followed: &mut u32) -> io::Result<PathBuf> {
        for step in path.components() {
            match step {
                Component::RootDir => at = "/".into(),
                Component::ParentDir => _ = at.pop(),
                Component::Normal(name) => {
                    let next = at.join(name);
                    at = match self.read_link(&next)? {
                        Some(_) if *followed == MAX_LINKS => return Err(io::Error::from_raw_os_error(libc::ELOOP)),
                        Some(target) => {
                            *followed += 1;
                            self.walk(at, &target, followed)?
                        }
                        None => next,
                    }
                }
                Component::CurDir | Component::Prefix(_) => {}
            }
        }
        Ok(at)
    }

    /// The target, if the path's last step is a link. Its other steps must not be.
    pub fn read_link(&mut self, path: &Path) -> io::Result<Option<PathBuf>> {
        if self.plain.iter().any(|plain| plain.as_os_str() == path.as_os_str()) {
            return Ok(None);
        }
        if !self.links.contains_key(path) {
            match fs::read_link(path) {
                Ok(target) => _ = self.links.insert(path.into(), target),
                Err(error) if error.raw_os_error() == Some(libc::EINVAL) => self.plain.push(path.into()),
                Err(error) => return Err(error),
            }
        }
        Ok(self.links.get(path).cloned())
    }

    /// Asks for the path to be visible, and returns where it really is.
    pub fn wish(&mut self, path: &Path, reason: Reason) -> io::Result<PathBuf> {
        let path = self.resolve(path)?;
        self.wishes.push(Wish { path: path.clone(), is_folder: fs::metadata(&path)?.is_dir(), reason });
        Ok(path)
    }

    pub fn wish_defaults(&mut self) {
        for folder in folders::SYSTEM {
            _ = self.wish(Path::new(folder), Reason::System);
        }
        // A folder that the user cannot reach by its path, as after `su`, is left out.
        if self.cwd.join(".").is_dir() {
            self.wishes.push(Wish { path: self.cwd.clone(), is_folder: true, reason: Reason::WorkingFolder });
        }
        // The shell's name for the working folder may lead through links.
        if let Some(named) = env::var_os("PWD").map(PathBuf::from).filter(|named| *named != self.cwd)
            && fs::canonicalize(&named).is_ok_and(|real| real == self.cwd)
        {
            _ = self.resolve(&named);
        }
    }

    pub fn hide_kernel_mounts(&mut self) -> io::Result<()> {
        let is_shared = |path: &Path| self.wishes.iter().any(|wish| path.starts_with(&wish.path));
        let mut hidden: Vec<PathBuf> = mounts()?
            .into_iter()
            .filter(|mount| folders::KERNEL_FILE_SYSTEMS.contains(&&*mount.kind) && is_shared(&mount.path))
            .map(|mount| mount.path)
            .collect();
        if is_shared(Path::new("/")) {
            let is_named = |folder: &PathBuf| self.wishes.iter().any(|wish| wish.path == *folder);
            hidden.extend(folders::PRIVATE.iter().map(PathBuf::from).filter(|folder| !is_named(folder)));
        }
        for path in hidden {
            if let Ok(found) = fs::symlink_metadata(&path) {
                self.wishes.push(Wish { path, is_folder: found.is_dir(), reason: Reason::KernelMount });
            }
        }
        Ok(())
    }
}

pub struct Mount {
    pub path: PathBuf,
    pub kind: String,
    pub options: String,
}

pub fn mounts() -> io::Result<Vec<Mount>> {
    let mut table = Vec::with_capacity(8192);
    fs::File::open("/proc/self/mounts")?.read_to_end(&mut table)?;
    let mount = |line: &[u8]| {
        let mut fields = line.split(|&byte| byte == b' ');
        let path = as_path(&unescape(fields.nth(1)?)).into();
        let mut text = || Some(String::from_utf8_lossy(fields.next()?).into_owned());
        Some(Mount { path, kind: text()?, options: text()? })
    };
    Ok(table.split(|&byte| byte == b'\n').filter_map(mount).collect())
}

/// The mount table writes white space and backslashes as three octal digits.
fn unescape(mut field: &[u8]) -> Vec<u8> {
    let mut plain = Vec::new();
    loop {
        field = match field {
            [b'\\', a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', rest @ ..] => {
                plain.push((a - b'0') << 6 | (b - b'0') << 3 | (c - b'0'));
                rest
            }
            [byte, rest @ ..] => {
                plain.push(*byte);
                rest
            }
            [] => return plain,
        }
    }
}
