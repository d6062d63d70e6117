//! Signal numbers, and sets of them.

use core::ops;
use holm_base::{Errno, Result};
use linux_raw_sys::general::*;

/// From 1 to 64.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Signal(u8);

macro_rules! signals {
    ($($name:ident = $number:ident),*) => { impl Signal { $(pub const $name: Self = Self($number as u8);)* } };
}

signals! {
    HUP = SIGHUP, ILL = SIGILL, TRAP = SIGTRAP, BUS = SIGBUS, FPE = SIGFPE, KILL = SIGKILL, SEGV = SIGSEGV, PIPE = SIGPIPE,
    ALRM = SIGALRM, CHLD = SIGCHLD, CONT = SIGCONT, STOP = SIGSTOP, TSTP = SIGTSTP, TTIN = SIGTTIN, TTOU = SIGTTOU,
    URG = SIGURG, XCPU = SIGXCPU, XFSZ = SIGXFSZ, VTALRM = SIGVTALRM, PROF = SIGPROF, WINCH = SIGWINCH, SYS = SIGSYS
}

impl Signal {
    pub fn new(number: i32) -> Result<Self> {
        if (1..=64).contains(&number) { Ok(Self(number as u8)) } else { Err(Errno::EINVAL) }
    }

    /// `None` for 0, which asks whether a signal could be sent.
    pub fn optional(number: i32) -> Result<Option<Self>> {
        (number != 0).then(|| Self::new(number)).transpose()
    }

    pub fn number(self) -> u8 {
        self.0
    }

    pub fn index(self) -> usize {
        usize::from(self.0 - 1)
    }

    /// Whether each one sent is kept, rather than merged with one that is pending.
    pub fn queues(self) -> bool {
        u32::from(self.0) >= SIGRTMIN
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, zerocopy::FromBytes)]
#[repr(transparent)]
pub struct SigSet(pub u64);

impl SigSet {
    pub const UNBLOCKABLE: Self = Self::of(&[Signal::KILL, Signal::STOP]);
    pub const STOPPING: Self = Self::of(&[Signal::STOP, Signal::TSTP, Signal::TTIN, Signal::TTOU]);
    /// Those whose default action is to do nothing.
    pub const HARMLESS: Self = Self::of(&[Signal::CHLD, Signal::CONT, Signal::URG, Signal::WINCH]);
    const FAULTS: Self = Self::of(&[Signal::SEGV, Signal::BUS, Signal::ILL, Signal::TRAP, Signal::FPE, Signal::SYS]);

    pub const fn of(signals: &[Signal]) -> Self {
        match signals {
            [] => Self(0),
            [first, rest @ ..] => Self(1 << (first.0 - 1) | Self::of(rest).0),
        }
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn contains(self, signal: Signal) -> bool {
        self.0 & 1 << signal.index() != 0
    }

    /// The one to deliver first: a fault, or else the lowest.
    pub fn first(self) -> Option<Signal> {
        let faults = self & Self::FAULTS;
        let from = if faults.is_empty() { self } else { faults };
        (!from.is_empty()).then(|| Signal(from.0.trailing_zeros() as u8 + 1))
    }
}

impl From<Signal> for SigSet {
    fn from(signal: Signal) -> Self {
        Self(1 << signal.index())
    }
}

impl ops::BitOr for SigSet {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl ops::BitAnd for SigSet {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl ops::Not for SigSet {
    type Output = Self;

    fn not(self) -> Self {
        Self(!self.0)
    }
}
