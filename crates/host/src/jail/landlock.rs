//! Landlock, as a further layer: it allows changes only in writable shares, and keeps signals inside.

use super::Mode;
use crate::error::{Error, Result};
use crate::sys::check;
use holm_policy::plan::{Access, Region};
use landlock::{ABI, Access as _, AccessFs, AccessNet, PathBeneath, Ruleset, RulesetAttr, RulesetCreatedAttr, Scope};
use linux_raw_sys::landlock::LANDLOCK_CREATE_RULESET_VERSION;
use std::os::fd::{AsRawFd, OwnedFd};

/// The newest version whose rights are used. The crate leaves out what the host lacks.
const NEWEST: ABI = ABI::V6;

pub struct Layer {
    pub ruleset: OwnedFd,
    pub scopes_signals: bool,
}

impl Layer {
    /// `None` where the host has no Landlock, or only the first version, which refuses every move between folders.
    pub fn build(mode: Mode, shares: &[(&Region, OwnedFd)]) -> Result<Option<Self>> {
        // SAFETY: with this flag the call only reports a version.
        let version = unsafe {
            libc::syscall(libc::SYS_landlock_create_ruleset, 0usize, 0usize, LANDLOCK_CREATE_RULESET_VERSION)
        };
        if version < ABI::V2 as i64 {
            return Ok(None);
        }
        let ruleset = ruleset(mode, shares).map_err(|cause| Error::Jail(format!("Landlock: {cause}")))?;
        Ok(ruleset.map(|ruleset| Self { ruleset, scopes_signals: version >= ABI::V6 as i64 }))
    }
}

fn ruleset(
    mode: Mode,
    shares: &[(&Region, OwnedFd)],
) -> std::result::Result<Option<OwnedFd>, Box<dyn std::error::Error>> {
    // Checking reads would add a fifth to every open. So would checking truncation, whose right is looked up just in case.
    let changes = AccessFs::from_write(NEWEST) & !AccessFs::Truncate;
    let mut rules = Ruleset::default()
        .handle_access(if mode == Mode::Direct { changes } else { AccessFs::from_all(NEWEST) })?
        .handle_access(AccessNet::from_all(NEWEST))?
        .scope(Scope::from_all(NEWEST))?
        .create()?;
    // A forwarded enclave opens nothing itself, so it is granted nothing.
    let granted = changes & !(AccessFs::MakeChar | AccessFs::MakeBlock | AccessFs::IoctlDev);
    for (_, fd) in shares.iter().filter(|(region, _)| mode == Mode::Direct && region.access == Access::Write) {
        rules = rules.add_rule(PathBeneath::new(fd, granted))?;
    }
    Ok(rules.into())
}

/// Puts the calling process under the rules.
pub fn enter(ruleset: &OwnedFd) -> rustix::io::Result<()> {
    // SAFETY: the call touches no memory.
    check(unsafe { libc::syscall(libc::SYS_landlock_restrict_self, ruleset.as_raw_fd(), 0) }).map(drop)
}
