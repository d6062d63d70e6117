//! New processes.

use crate::{TRUE, time};
use std::ptr::{null, null_mut};

pub fn fork_and_wait() -> f64 {
    // SAFETY: there is one thread, and the child only exits.
    time(|| match unsafe { libc::fork() } {
        // SAFETY: as above.
        0 => unsafe { libc::_exit(0) },
        child => wait_for(child),
    })
}

pub fn spawn_and_wait() -> f64 {
    let (arguments, environment) = ([TRUE.as_ptr().cast_mut(), null_mut()], [null_mut()]);
    time(|| {
        let mut child = 0;
        // SAFETY: both lists hold C strings and end with a null pointer.
        let error = unsafe {
            libc::posix_spawn(&mut child, TRUE.as_ptr(), null(), null(), arguments.as_ptr(), environment.as_ptr())
        };
        assert_eq!(error, 0);
        wait_for(child);
    })
}

fn wait_for(child: libc::pid_t) {
    let mut status = -1;
    // SAFETY: `status` has room for the result.
    assert!(child > 0 && unsafe { libc::waitpid(child, &mut status, 0) } == child && status == 0);
}
