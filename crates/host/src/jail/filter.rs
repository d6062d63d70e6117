//! The seccomp filter: the calls in `holm_abi::calls`, each with the arguments that it may have. All else is `ENOSYS`.

use crate::error::{Error, Result};
use holm_abi::calls::{HostCall, Route, clone};
use holm_abi::{KICK_SIGNAL, fd};
use linux_raw_sys::{general::*, ioctl::*, prctl::*};
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule,
};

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

/// A test of an argument's low 32 bits. Linux reads no more of any that is tested here.
type Test = (u8, SeccompCmpOp, u32);

/// A call passes if all the tests of any one alternative do.
enum Uses {
    Any,
    None,
    Only(Vec<Vec<Test>>),
}

fn one_of(position: u8, values: &[u32]) -> Uses {
    Uses::Only(values.iter().map(|&value| vec![(position, SeccompCmpOp::Eq, value)]).collect())
}

fn masked(position: u8, mask: u32, value: u32) -> Test {
    (position, SeccompCmpOp::MaskedEq(mask.into()), value)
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

fn uses(call: HostCall, trust: Trust) -> Uses {
    use {HostCall::*, SeccompCmpOp::*};
    let (requests, events) = (fd::REQUESTS as u32, fd::EVENTS as u32);
    match call {
        Clone => one_of(0, &[clone::CARRIER, clone::SPACE]),
        Prctl => one_of(0, &[PR_SET_SYSCALL_USER_DISPATCH, PR_SET_PDEATHSIG]),
        Futex => {
            let command = !(FUTEX_PRIVATE_FLAG | FUTEX_CLOCK_REALTIME);
            Uses::Only([FUTEX_WAKE, FUTEX_WAIT, FUTEX_WAIT_BITSET].map(|op| vec![masked(1, command, op)]).into())
        }
        Advise => one_of(2, ADVICE),
        Control => {
            let plain = FILE_CONTROLS.iter().map(|&command| vec![(1, Eq, command)]);
            Uses::Only(plain.chain([vec![(1, Eq, F_SETFL), masked(2, FASYNC, 0)]]).collect())
        }
        Terminal => one_of(1, TERMINAL_CONTROLS),
        // An inherited socket could address any peer. So these two keep to the supervisor's, which stay where they are.
        Send => one_of(0, &[requests]),
        Receive => one_of(0, &[requests, events]),
        Close => Uses::Only(vec![vec![(0, Gt, requests.max(events))]]),

        Kick if trust.kicks => one_of(2, &[KICK_SIGNAL]),
        Bind if trust.binding => Uses::Any,
        Bind => one_of(0, &[0]),
        Kick => Uses::None,
        _ if matches!(call.route(), Route::Guarded(_)) && !trust.paths => Uses::None,
        Open => {
            let reading = (!trust.writing).then(|| masked(2, O_ACCMODE, O_RDONLY));
            Uses::Only(vec![reading.into_iter().chain([masked(3, SET_ID, 0)]).collect()])
        }
        MakeNode => {
            Uses::Only([0, S_IFREG, S_IFIFO, S_IFSOCK].map(|kind| vec![masked(2, S_IFMT | SET_ID, kind)]).into())
        }
        // A whiteout is a device node.
        Rename => Uses::Only(vec![vec![masked(4, RENAME_WHITEOUT, 0)]]),

        _ if matches!(call.route(), Route::Served(_)) => Uses::None,
        _ => Uses::Any,
    }
}

/// The calls that the enclave should not try itself.
pub fn forwarded(trust: Trust) -> u64 {
    let is_forwarded =
        |call: HostCall| matches!(uses(call, trust), Uses::None) || call == HostCall::Bind && !trust.binding;
    HostCall::ALL.iter().filter(|&&call| is_forwarded(call)).map(|call| call.bit()).sum()
}

/// The filter, one instruction to a word. A call by another architecture's numbers kills the process.
pub fn compile(trust: Trust) -> Result<Vec<u64>> {
    let program = program(trust).map_err(|cause| Error::Jail(format!("seccomp: {cause}")))?;
    let word = |op: &seccompiler::sock_filter| {
        u64::from(op.code) | u64::from(op.jt) << 16 | u64::from(op.jf) << 24 | u64::from(op.k) << 32
    };
    Ok(program.iter().map(word).collect())
}

fn program(trust: Trust) -> std::result::Result<BpfProgram, seccompiler::BackendError> {
    let condition =
        |(position, op, value): Test| SeccompCondition::new(position, SeccompCmpArgLen::Dword, op, value.into());
    let rule =
        |tests: Vec<Test>| SeccompRule::new(tests.into_iter().map(condition).collect::<std::result::Result<_, _>>()?);
    // Linux makes this call itself, to resume a wait that a stop interrupted.
    let mut rules = std::collections::BTreeMap::from([(__NR_restart_syscall.into(), Vec::new())]);
    for &call in HostCall::ALL {
        match uses(call, trust) {
            Uses::None => None,
            Uses::Any => rules.insert(call.number().into(), Vec::new()),
            Uses::Only(uses) => {
                rules.insert(call.number().into(), uses.into_iter().map(rule).collect::<std::result::Result<_, _>>()?)
            }
        };
    }
    let refuse = SeccompAction::Errno(libc::ENOSYS as u32);
    SeccompFilter::new(rules, refuse, SeccompAction::Allow, std::env::consts::ARCH.try_into()?)?.try_into()
}
