//! The seccomp filter: the calls in `holm_abi::calls`, each with the arguments that it may have. All else is `ENOSYS`.

use super::bpf::{self, Alternatives, Test};
use holm_abi::calls::{HostCall, Route, clone};
use holm_abi::{KICK_SIGNAL, boot::Jail, fd};
use linux_raw_sys::{general::*, ioctl::*, prctl::*};

/// Which guarded calls the rest of the jail makes safe.
#[derive(Debug, Clone, Copy)]
pub struct Trust {
    /// Every path ends in a share.
    pub paths: bool,
    /// Nothing in a read-only share can be opened for writing.
    pub writing: bool,
    /// No signal reaches another process.
    pub kicks: bool,
    /// No other process can be named.
    pub binding: bool,
}

fn one_of(position: usize, values: &[u32]) -> Alternatives {
    values.iter().map(|&value| vec![Test::equal(position, value)]).collect()
}

const SET_ID: u32 = S_ISUID | S_ISGID;

const ADVICE: &[u32] = &[
    MADV_DONTNEED,
    MADV_HUGEPAGE,
    MADV_DONTFORK,
    MADV_DOFORK,
    MADV_POPULATE_WRITE,
    MADV_POPULATE_READ,
    MADV_NORMAL,
    MADV_RANDOM,
    MADV_SEQUENTIAL,
    MADV_WILLNEED,
    MADV_FREE,
    MADV_REMOVE,
    MADV_NOHUGEPAGE,
    MADV_WIPEONFORK,
    MADV_KEEPONFORK,
    MADV_COLD,
    MADV_PAGEOUT,
    MADV_COLLAPSE,
];

const FILE_CONTROLS: &[u32] =
    &[F_GETFL, F_OFD_GETLK, F_OFD_SETLK, F_OFD_SETLKW, F_ADD_SEALS, F_GET_SEALS, F_GETPIPE_SZ, F_SETPIPE_SZ];

const TERMINAL_CONTROLS: &[u32] = &[
    TCGETS, TCSETS, TCSETSW, TCSETSF, TCGETS2, TCSETS2, TCSETSW2, TCSETSF2, TIOCGWINSZ, TIOCSWINSZ, FIONREAD, TIOCOUTQ,
    TCFLSH, TCSBRK, TCXONC,
];

/// Linux reads only the low 32 bits of each argument that is tested here.
fn uses(call: HostCall, trust: Trust) -> Alternatives {
    use HostCall::*;
    let (always, never) = (|| vec![Vec::new()], Vec::new);
    let masked = |position, mask, values: &[u32]| {
        values.iter().map(|&value| vec![Test::masked(position, mask, value)]).collect()
    };
    let (requests, events) = (fd::REQUESTS as u32, fd::EVENTS as u32);
    match call {
        Clone => one_of(0, &[clone::CARRIER, clone::SPACE]),
        Prctl => one_of(0, &[PR_SET_SYSCALL_USER_DISPATCH, PR_SET_PDEATHSIG]),
        Futex => masked(1, !(FUTEX_PRIVATE_FLAG | FUTEX_CLOCK_REALTIME), &[FUTEX_WAKE, FUTEX_WAIT, FUTEX_WAIT_BITSET]),
        Advise => one_of(2, ADVICE),
        Control => [one_of(1, FILE_CONTROLS), vec![vec![Test::equal(1, F_SETFL), Test::masked(2, FASYNC, 0)]]].concat(),
        Terminal => one_of(1, TERMINAL_CONTROLS),
        // An inherited socket could address any peer. So these two keep to the supervisor's, which stay where they are.
        Send => one_of(0, &[requests]),
        Receive => one_of(0, &[requests, events]),
        Close => vec![vec![Test::above(0, requests.max(events))]],

        Kick if trust.kicks => one_of(2, &[KICK_SIGNAL]),
        Kick => never(),
        Bind if trust.binding => always(),
        Bind => one_of(0, &[0]),
        _ if matches!(call.route(), Route::Guarded(_)) && !trust.paths => never(),
        Open if trust.writing => masked(3, SET_ID, &[0]),
        Open => vec![vec![Test::masked(2, O_ACCMODE, O_RDONLY), Test::masked(3, SET_ID, 0)]],
        MakeNode => masked(2, S_IFMT | SET_ID, &[0, S_IFREG, S_IFIFO, S_IFSOCK]),
        // A whiteout is a device node.
        Rename => masked(4, RENAME_WHITEOUT, &[0]),

        _ if matches!(call.route(), Route::Served(_)) => never(),
        _ => always(),
    }
}

pub fn build(trust: Trust) -> Jail {
    // Linux makes this call itself, to resume a wait that a stop interrupted.
    let (mut table, mut forwarded) = (vec![(__NR_restart_syscall, vec![Vec::new()])], 0);
    for &call in HostCall::ALL {
        let uses = uses(call, trust);
        if uses.is_empty() || call == HostCall::Bind && !trust.binding {
            forwarded |= call.bit();
        }
        if !uses.is_empty() {
            table.push((call.number(), uses));
        }
    }
    Jail { filter: bpf::compile(table), forwarded }
}
