//! The last few things that a program met and that may explain its failure.

use alloc::{collections::VecDeque, vec::Vec};
use holm_abi::control::Hint;
use holm_base::{Errno, sync::Lock};

/// Programs probe for many paths that the host lacks too, so more are kept than the supervisor shows.
const KEPT: usize = 20;

static HINTS: Lock<VecDeque<Hint>> = Lock::new(VecDeque::new());

pub fn note(hint: Hint) {
    let mut hints = HINTS.lock();
    hints.retain(|earlier| *earlier != hint);
    if hints.len() == KEPT {
        // Probes for paths do not push the rarer kinds out.
        let oldest = hints.iter().position(|hint| matches!(hint, Hint::Hidden { .. }));
        hints.remove(oldest.unwrap_or(0));
    }
    hints.push_back(hint);
}

/// Notes a use of a call that Linux has and this kernel lacks, and returns `error` for it.
pub fn unimplemented(what: core::fmt::Arguments, error: Errno) -> Errno {
    note(Hint::Unimplemented(alloc::fmt::format(what)));
    error
}

/// Oldest first.
pub fn take() -> Vec<Hint> {
    core::mem::take(&mut *HINTS.lock()).into()
}
