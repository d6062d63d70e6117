//! Looks at the host and at this process, once, before anything is started.

mod descriptors;
mod installation;
mod paths;
mod process;
mod program;

pub use descriptors::Inherited;
pub use paths::mounts;
pub use process::cpu_set;

use crate::Job;
use crate::error::{Doing, Error, Result};
use holm_abi::boot::{Boot, Link};
use holm_policy::folders;
use holm_policy::plan::{Access, Plan, Reason, User};
use paths::Finder;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::{env, ffi::OsStr, fs, path::Path, path::PathBuf};

pub struct Survey {
    /// The boot record, but for what depends on the jail: its filter, the shares and the descriptors.
    pub boot: Boot,
    pub plan: Plan,
    pub user: User,
    pub inherited: Vec<Inherited>,
}

impl Survey {
    pub fn take(job: &Job) -> Result<Self> {
        let inherited = descriptors::list(job)?;
        process::check_proc()?;
        let machine = process::machine(job)?;
        let cwd = env::current_dir().doing("find the working folder")?;
        let env = process::environment(job)?;
        let search_path = program::search_path(&env);
        let path = program::look_up(job.command.first().map_or(OsStr::new(""), |name| name), &search_path)?;

        let user = user();
        let mut finder = Finder::new(&cwd);
        finder.wish_defaults();
        for (option, paths, reason) in
            [("--ro", &job.read_only, Reason::NamedReadOnly), ("--rw", &job.writable, Reason::NamedWritable)]
        {
            for path in paths {
                let found =
                    finder.wish(path, reason).map_err(|cause| Error::Share { option, path: path.clone(), cause })?;
                if folders::is_kernel(&found) {
                    return Err(Error::KernelShare { option, path: path.clone() });
                }
            }
        }
        installation::wish_for(&path, &env, &search_path, &user, &mut finder);
        finder.hide_kernel_mounts().doing("read /proc/self/mounts")?;

        let plan = Plan::new(finder.wishes, &user);
        descriptors::check(&inherited, &plan)?;
        let links = finder.links.into_iter().filter(|(path, _)| plan.access(path) == Access::Hidden);
        let links = links.filter(|(path, _)| !folders::is_kernel(path));
        let hidden = plan.regions().iter().filter(|region| region.access == Access::Hidden);
        let hidden = hidden.filter(|region| user.homes.contains(&region.path));
        let boot = Boot {
            program: process::program(job, path, env, cwd),
            machine,
            links: links.map(|(path, target)| Link { path: bytes(path), target: bytes(target) }).collect(),
            hidden: hidden.map(|region| bytes(region.path.clone())).collect(),
            patch: job.patch,
            trace: job.trace,
            ..Boot::default()
        };
        Ok(Self { boot, plan, user, inherited })
    }
}

pub fn bytes(path: PathBuf) -> Vec<u8> {
    path.into_os_string().into_vec()
}

pub fn as_path(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

/// `/etc/passwd` is read as a file, because a name service could take far longer than the rest of the start.
fn user() -> User {
    let uid = rustix::process::geteuid();
    let number = uid.as_raw().to_string();
    let passwd = fs::read("/etc/passwd").unwrap_or_default();
    let listed = passwd.split(|&byte| byte == b'\n').find_map(|line| {
        let mut fields = line.split(|&byte| byte == b':');
        (fields.nth(2)? == number.as_bytes()).then(|| fields.nth(2).map(|home| as_path(home).to_owned()))?
    });
    let mut homes: Vec<PathBuf> = env::var_os("HOME").map(PathBuf::from).into_iter().chain(listed).collect();
    homes.dedup();
    let homes = homes.iter().filter_map(|home| fs::canonicalize(home).ok());
    // One that has to be covered must be a folder.
    let homes = homes.filter(|home| !folders::is_home_in_system(home) || home.is_dir());
    User { is_root: uid.is_root(), homes: homes.collect() }
}
