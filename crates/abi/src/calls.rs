//! The one list of host calls. It yields the seccomp filter, the supervisor's dispatcher and the table in the docs.
//!
//! Each is the Linux call of the same name. A path is always relative to a folder's descriptor: a share's, or one
//! opened from it. Where a forwarded path would leave that folder, by `..` or by a link, the call fails with `EXDEV`
//! and the kernel walks the path step by step. A call that changes an entry names it by one step from its parent.
//!
//! `Open` is `openat` because a filter cannot see the flags and mode of `openat2`, which lie in memory. With an empty
//! path it is always forwarded, and opens the descriptor's own file again. So is `ReadLink` with a null path, which
//! tells where in the shares the descriptor's file is now.

use linux_raw_sys::general as linux;

/// The shape of an argument, for calls that can be forwarded.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Arg {
    Word,
    Fd,
    /// A C string.
    Text,
    /// A buffer that the call reads.
    In(Size),
    /// A buffer that the call writes. A call has at most one.
    Out(Size),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Size {
    Fixed(usize),
    /// The argument at this position gives it.
    InArg(usize),
}

/// Who makes a call.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Route {
    /// The enclave itself: the call reaches only its own memory and descriptors.
    Own,
    /// The enclave where its jail makes that safe, and otherwise the supervisor. The filter may refuse only some
    /// uses of such a call, with `ENOSYS`; the enclave then forwards that use.
    Guarded(&'static [Arg]),
    /// Always the supervisor: no jail makes it safe.
    Served(&'static [Arg]),
}

macro_rules! host_calls {
    ($($name:ident = $number:ident, $route:expr, $purpose:literal;)*) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        #[repr(u8)]
        pub enum HostCall { $(#[doc = $purpose] $name,)* }

        impl HostCall {
            pub const ALL: &[Self] = &[$(Self::$name,)*];

            /// Linux's number for it.
            #[inline]
            pub const fn number(self) -> u32 {
                (const { &[$(linux::$number as u16,)*] })[self as usize] as u32
            }

            /// Linux's name for it.
            pub fn name(self) -> &'static str {
                &(match self { $(Self::$name => stringify!($number),)* })["__NR_".len()..]
            }

            pub const fn route(self) -> Route {
                use {Arg::*, Route::*, Size::*};
                match self { $(Self::$name => $route,)* }
            }

            pub const fn purpose(self) -> &'static str {
                match self { $(Self::$name => $purpose,)* }
            }
        }
    };
}

host_calls! {
    Clone = __NR_clone, Own, "a carrier thread or an address space";
    Exit = __NR_exit, Own, "ends a carrier";
    Prctl = __NR_prctl, Own, "turns Syscall User Dispatch on; dies with the parent";
    SignalStack = __NR_sigaltstack, Own, "a carrier's signal stack";
    SignalReturn = __NR_rt_sigreturn, Own, "resumes an interrupted kernel";
    Futex = __NR_futex, Own, "parks and wakes carriers";
    Yield = __NR_sched_yield, Own, "gives way while spinning";
    TimerCreate = __NR_timer_create, Own, "a carrier's one-shot timer";
    TimerSet = __NR_timer_settime, Own, "arms it";
    Clock = __NR_clock_gettime, Own, "the time, where the vDSO cannot tell it";
    Usage = __NR_getrusage, Own, "a space's faults and peak memory";
    Random = __NR_getrandom, Own, "random bytes";
    Kick = __NR_tgkill, Guarded(&[Word, Word, Word]), "interrupts a carrier";
    Bind = __NR_sched_setaffinity, Guarded(&[Word, Word, In(InArg(1))]), "binds a carrier to CPUs";

    Map = __NR_mmap, Own, "maps memory";
    Unmap = __NR_munmap, Own, "unmaps it";
    Protect = __NR_mprotect, Own, "changes its rights";
    Remap = __NR_mremap, Own, "moves it";
    Advise = __NR_madvise, Own, "frees it, or asks for huge pages";
    Resident = __NR_mincore, Own, "tells how densely it is used";
    SyncMap = __NR_msync, Own, "writes it back";
    Lock = __NR_mlock2, Own, "locks it";
    Unlock = __NR_munlock, Own, "unlocks it";
    BindMemory = __NR_mbind, Own, "a range's NUMA policy";
    SetMemoryPolicy = __NR_set_mempolicy, Own, "a carrier's NUMA policy";
    GetMemoryPolicy = __NR_get_mempolicy, Own, "reads either";
    MemoryFile = __NR_memfd_create, Own, "backs a file in `/tmp` or `/dev/shm`";

    Read = __NR_preadv2, Own, "reads";
    ReadAt = __NR_pread64, Own, "reads into one buffer, which is quicker";
    Write = __NR_pwritev2, Own, "writes";
    Seek = __NR_lseek, Own, "moves an offset";
    Close = __NR_close, Own, "closes";
    StatOpen = __NR_fstat, Own, "an open file's attributes";
    StatFileSystem = __NR_fstatfs, Own, "its file system's";
    List = __NR_getdents64, Own, "lists a folder";
    Truncate = __NR_ftruncate, Own, "sets a length";
    Allocate = __NR_fallocate, Own, "reserves or frees blocks";
    Sync = __NR_fsync, Own, "writes a file to its disk";
    LockFile = __NR_flock, Own, "whole-file locks";
    Control = __NR_fcntl, Own, "status flags, seals and byte-range locks";
    Terminal = __NR_ioctl, Own, "a terminal's modes and size; bytes waiting";
    Poll = __NR_ppoll, Own, "waits for host streams";
    Send = __NR_sendmsg, Own, "a request to the supervisor";
    Receive = __NR_recvmsg, Own, "its reply, or an event";

    Open = __NR_openat, Guarded(&[Fd, Text, Word, Word]), "opens or creates";
    Stat = __NR_statx, Guarded(&[Fd, Text, Word, Word, Out(Fixed(256))]), "attributes by path";
    Access = __NR_faccessat2, Guarded(&[Fd, Text, Word, Word]), "checks rights";
    ReadLink = __NR_readlinkat, Guarded(&[Fd, Text, Out(InArg(3)), Word]), "reads a link";
    MakeFolder = __NR_mkdirat, Guarded(&[Fd, Text, Word]), "makes a folder";
    MakeNode = __NR_mknodat, Guarded(&[Fd, Text, Word, Word]), "makes a FIFO";
    Remove = __NR_unlinkat, Guarded(&[Fd, Text, Word]), "removes an entry";
    Rename = __NR_renameat2, Guarded(&[Fd, Text, Fd, Text, Word]), "moves an entry";
    Link = __NR_linkat, Guarded(&[Fd, Text, Fd, Text, Word]), "makes a hard link";
    Symlink = __NR_symlinkat, Guarded(&[Text, Fd, Text]), "makes a symbolic link";

    SetMode = __NR_fchmod, Served(&[Fd, Word]), "changes a mode";
    SetOwner = __NR_fchown, Served(&[Fd, Word, Word]), "changes an owner";
    SetTimes = __NR_utimensat, Served(&[Fd, Text, In(Fixed(32)), Word]), "changes times";
    GetAttribute = __NR_fgetxattr, Served(&[Fd, Text, Out(InArg(3)), Word]), "reads an extended attribute, or lists them";
    SetAttribute = __NR_fsetxattr, Served(&[Fd, Text, In(InArg(3)), Word, Word]), "sets one, or removes it";
    SyncFileSystem = __NR_syncfs, Served(&[Fd]), "writes a file system to its disk";
}

const _: () = assert!(HostCall::ALL.len() <= 60);

impl HostCall {
    /// The call's bit in [`Jail::forwarded`](crate::boot::Jail::forwarded).
    #[inline]
    pub const fn bit(self) -> u64 {
        1 << self as u8
    }

    #[inline]
    pub const fn can_be_forwarded(self) -> bool {
        const SET: u64 = {
            let (mut set, mut index) = (0, 0);
            while index < HostCall::ALL.len() {
                set |= (HostCall::ALL[index].args().is_some() as u64) << index;
                index += 1;
            }
            set
        };
        SET & self.bit() != 0
    }

    /// The arguments of a call that can be forwarded.
    pub const fn args(self) -> Option<&'static [Arg]> {
        match self.route() {
            Route::Own => None,
            Route::Guarded(args) | Route::Served(args) => Some(args),
        }
    }
}

/// The only flags that `Clone` may have. Both kinds of child store their id, which spares a call to ask for it.
pub mod clone {
    use linux_raw_sys::general::*;

    /// A carrier thread.
    pub const CARRIER: u32 =
        CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD | CLONE_SYSVSEM | CLONE_PARENT_SETTID;
    /// An address space. It is a child of the keeper, like the first, and exits with status 0 unless it has failed.
    pub const SPACE: u32 = CLONE_FILES | CLONE_PARENT | CLONE_PARENT_SETTID | SIGCHLD;
}
