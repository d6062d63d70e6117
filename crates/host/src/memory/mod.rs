//! `--memory`: a cgroup where Holm may make one, and otherwise a watch on the enclave's use.

mod cgroup;
mod sampler;

pub use sampler::Sampler;

use cgroup::Cgroup;
use holm_policy::size::Size;
use rustix::process::Pid;

pub struct Limit {
    pub size: Size,
    cgroup: Option<Cgroup>,
}

impl Limit {
    pub fn new(size: Size) -> Self {
        Self { size, cgroup: Cgroup::create(size) }
    }

    /// Puts the calling process, and all that it starts, under the limit.
    pub fn join(&self) -> std::io::Result<()> {
        self.cgroup.as_ref().map_or(Ok(()), Cgroup::join)
    }

    /// What has to watch the keeper's children, if no cgroup does.
    pub fn sampler(&self, keeper: Pid) -> Option<Sampler> {
        self.cgroup.is_none().then(|| Sampler::new(keeper, self.size))
    }

    /// Whether the host has killed a process for passing the limit.
    pub fn was_hit(&self) -> bool {
        self.cgroup.as_ref().is_some_and(Cgroup::has_killed)
    }
}
