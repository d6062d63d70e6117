//! The plan of shares: from everything that asks for a path to be visible, the fewest regions that give each its due.
//!
//! Both jails work from it. The direct one makes a mount of each region; the forwarded one looks each file up in it.

use crate::folders;
use std::path::{Path, PathBuf};

/// Why a path should be visible. Where two wishes name one path, the earlier kind wins.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reason {
    /// Not visible at all: a file system of the host's kernel is mounted here.
    KernelMount,
    /// `--ro`.
    NamedReadOnly,
    /// `--rw`.
    NamedWritable,
    System,
    WorkingFolder,
    /// A venv, conda or pyenv prefix of the program. One that its owner has closed to others is private.
    Installation {
        private: bool,
    },
    /// Not visible at all: a home folder that a system folder would show.
    Home,
    /// A folder that the program probably needs. If it is visible anyway, it stays as it is.
    Supplement,
    /// The program's own file, or its interpreter's. Likewise.
    Program,
}

#[derive(Debug, Clone)]
pub struct Wish {
    /// Absolute and free of links.
    pub path: PathBuf,
    pub is_folder: bool,
    pub reason: Reason,
}

/// The strictest comes first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Access {
    Hidden,
    /// Read-only, and only what every user may read.
    Public,
    Read,
    Write,
}

/// A file or folder, and what the enclave may do there, apart from the regions nested in it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Region {
    pub path: PathBuf,
    pub is_folder: bool,
    pub access: Access,
}

/// Who starts the enclave.
#[derive(Debug, Clone, Default)]
pub struct User {
    pub is_root: bool,
    pub homes: Vec<PathBuf>,
}

impl User {
    fn homes_in_system(&self) -> impl Iterator<Item = &PathBuf> {
        self.homes.iter().filter(|home| folders::is_home_in_system(home))
    }

    /// Whether the path is the system's, and neither a project nor in this user's home.
    pub fn sees_as_system(&self, path: &Path) -> bool {
        folders::is_system(path) && !self.homes_in_system().any(|home| path.starts_with(home))
    }
}

#[derive(Debug, Clone, Default)]
pub struct Plan {
    /// Sorted by path.
    regions: Vec<Region>,
}

impl Plan {
    pub fn new(mut wishes: Vec<Wish>, user: &User) -> Self {
        wishes.retain(|wish| is_allowed(wish, user));
        for home in user.homes_in_system() {
            let is_option = |wish: &&Wish| matches!(wish.reason, Reason::NamedReadOnly | Reason::NamedWritable);
            if !wishes.iter().filter(is_option).any(|wish| home.starts_with(&wish.path)) {
                wishes.push(Wish { path: home.clone(), is_folder: true, reason: Reason::Home });
            }
        }
        wishes.sort_by(|a, b| (&a.path, a.reason).cmp(&(&b.path, b.reason)));
        wishes.dedup_by(|later, first| later.path == first.path);

        let mut plan = Self::default();
        for wish in wishes {
            let access = access(wish.reason, user);
            let around = plan.access(&wish.path);
            let adds_nothing = match wish.reason {
                Reason::Supplement | Reason::Program => around != Access::Hidden,
                Reason::Installation { .. } => around == Access::Read,
                _ => false,
            };
            if access != around && !adds_nothing {
                plan.add(Region { path: wish.path, is_folder: wish.is_folder, access });
            }
        }
        plan.regions.sort_by(|a, b| a.path.cmp(&b.path));
        plan
    }

    /// A region's own folder cannot be moved, but those above it could be, and it would go with them. So in a writable
    /// share each of those is a region too.
    fn add(&mut self, region: Region) {
        if let Some(around) = self.region(&region.path).filter(|around| around.access == Access::Write).cloned() {
            let between = region.path.ancestors().skip(1).take_while(|&folder| folder != around.path);
            self.regions.extend(between.map(|folder| Region { path: folder.into(), ..around.clone() }));
        }
        self.regions.push(region);
    }

    /// All of them, each before those nested in it.
    pub fn regions(&self) -> &[Region] {
        &self.regions
    }

    /// The innermost region that holds a path which is absolute and free of links.
    pub fn region(&self, path: &Path) -> Option<&Region> {
        let holders = self.regions.iter().filter(|region| path.starts_with(&region.path));
        holders.max_by_key(|region| region.path.as_os_str().len())
    }

    pub fn access(&self, path: &Path) -> Access {
        self.region(path).map_or(Access::Hidden, |region| region.access)
    }

    /// Whether a read-only region lies somewhere below a writable one.
    pub fn nests_read_only(&self) -> bool {
        let with =
            |wanted: &'static [Access]| self.regions.iter().filter(move |region| wanted.contains(&region.access));
        with(&[Access::Read, Access::Public])
            .any(|inner| with(&[Access::Write]).any(|outer| inner.path.starts_with(&outer.path)))
    }
}

fn is_allowed(Wish { path, reason, .. }: &Wish, user: &User) -> bool {
    match reason {
        Reason::KernelMount | Reason::System => true,
        _ if folders::is_kernel(path) => false,
        Reason::NamedReadOnly | Reason::NamedWritable | Reason::Program => true,
        _ => !user.sees_as_system(path) && !folders::is_too_wide(path, &user.homes),
    }
}

fn access(reason: Reason, user: &User) -> Access {
    match reason {
        Reason::KernelMount | Reason::Home => Access::Hidden,
        Reason::NamedWritable | Reason::WorkingFolder => Access::Write,
        Reason::System | Reason::Installation { private: false } | Reason::Supplement if user.is_root => Access::Public,
        _ => Access::Read,
    }
}

#[cfg(test)]
mod tests;
