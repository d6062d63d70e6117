//! The names of constants, signals and errors.

use alloc::{format, string::String, vec::Vec};
use core::fmt;
use holm_base::Errno;
use linux_raw_sys::{general::*, ioctl::*, mempolicy::*, prctl::*};

/// The constants that make up a value: one choice for the bits in `field`, and flags for the rest.
pub struct Set {
    field: u64,
    names: &'static str,
    values: &'static [u64],
}

impl Set {
    pub fn entries(&self) -> impl Iterator<Item = (&'static str, u64)> {
        self.names.split(' ').zip(self.values.iter().copied())
    }

    /// The names in `value`, and the bits that have none.
    pub fn split(&self, value: u64) -> (Vec<&'static str>, u64) {
        // The upper half of an `int`'s register means nothing.
        let is_wide = self.field != ONE_OF && self.values.iter().any(|value| value >> 32 != 0);
        let width = if is_wide { u64::MAX } else { ONE_OF };
        let (mut found, mut rest) = (Vec::new(), value & width);
        for (name, bits) in self.entries().map(|(name, bits)| (name, bits & width)) {
            let holds = match self.field {
                FLAGS if bits == 0 => value & width == 0,
                field if bits & !field == 0 => value & field == bits,
                _ => rest & bits == bits,
            };
            if holds {
                found.push(name);
                rest &= !bits;
            }
        }
        (found, rest)
    }

    pub fn show(&self, value: u64) -> String {
        match self.split(value) {
            (found, 0) if found.is_empty() => "0".into(),
            (found, 0) => found.join("|"),
            (found, rest) if found.is_empty() => format!("{rest:#x}"),
            (found, rest) => format!("{}|{rest:#x}", found.join("|")),
        }
    }
}

const FLAGS: u64 = 0;
const ONE_OF: u64 = u32::MAX as u64;

/// A constant that `linux-raw-sys` lacks is given its value here.
macro_rules! sets {
    (@value $name:ident) => { $name as u64 };
    (@value $name:ident $value:literal) => { $value };
    ($($set:ident($field:expr): $($name:ident $(= $value:literal)?)*;)*) => {
        #[allow(clippy::unnecessary_cast)]
        pub fn set(name: &str) -> Option<Set> {
            match name {
                $(stringify!($set) => Some(Set {
                    field: $field as u64,
                    names: concat!($(stringify!($name), " "),*),
                    values: &[$(sets!(@value $name $($value)?)),*],
                }),)*
                _ => None,
            }
        }
    };
}

// A name for several flags comes before theirs.
sets! {
    prot(FLAGS): PROT_NONE PROT_READ PROT_WRITE PROT_EXEC PROT_GROWSDOWN;
    map(MAP_TYPE): MAP_SHARED MAP_PRIVATE MAP_SHARED_VALIDATE MAP_FIXED MAP_ANONYMOUS MAP_32BIT MAP_NORESERVE
        MAP_POPULATE MAP_NONBLOCK MAP_GROWSDOWN MAP_DENYWRITE MAP_EXECUTABLE MAP_LOCKED MAP_STACK MAP_HUGETLB MAP_SYNC
        MAP_FIXED_NOREPLACE;
    remap(FLAGS): MREMAP_MAYMOVE MREMAP_FIXED MREMAP_DONTUNMAP;
    advice(ONE_OF): MADV_NORMAL MADV_RANDOM MADV_SEQUENTIAL MADV_WILLNEED MADV_DONTNEED MADV_FREE MADV_REMOVE
        MADV_DONTFORK MADV_DOFORK MADV_MERGEABLE MADV_UNMERGEABLE MADV_HUGEPAGE MADV_NOHUGEPAGE MADV_DONTDUMP
        MADV_DODUMP MADV_WIPEONFORK MADV_KEEPONFORK MADV_COLD MADV_PAGEOUT MADV_POPULATE_READ MADV_POPULATE_WRITE
        MADV_COLLAPSE;
    msync(FLAGS): MS_ASYNC MS_INVALIDATE MS_SYNC;
    lock_all(FLAGS): MCL_CURRENT MCL_FUTURE MCL_ONFAULT;
    barrier(FLAGS): MEMBARRIER_CMD_QUERY = 0 MEMBARRIER_CMD_GLOBAL = 1 MEMBARRIER_CMD_PRIVATE_EXPEDITED = 8
        MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED = 16;
    policy(0xff): MPOL_DEFAULT = 0 MPOL_PREFERRED = 1 MPOL_BIND = 2 MPOL_INTERLEAVE = 3 MPOL_LOCAL = 4
        MPOL_F_STATIC_NODES MPOL_F_RELATIVE_NODES;

    clone(FLAGS): CLONE_VM CLONE_FS CLONE_FILES CLONE_SIGHAND CLONE_PIDFD CLONE_PTRACE CLONE_VFORK CLONE_PARENT
        CLONE_THREAD CLONE_NEWNS CLONE_SYSVSEM CLONE_SETTLS CLONE_PARENT_SETTID CLONE_CHILD_CLEARTID CLONE_UNTRACED
        CLONE_CHILD_SETTID CLONE_NEWCGROUP CLONE_NEWUTS CLONE_NEWIPC CLONE_NEWUSER CLONE_NEWPID CLONE_NEWNET CLONE_IO
        CLONE_CLEAR_SIGHAND CLONE_INTO_CGROUP;
    wait(FLAGS): WNOHANG WEXITED WSTOPPED WCONTINUED WNOWAIT __WCLONE __WALL __WNOTHREAD;
    id_type(ONE_OF): P_ALL P_PID P_PGID P_PIDFD;
    arch(ONE_OF): ARCH_SET_GS = 0x1001 ARCH_SET_FS ARCH_GET_FS = 0x1003 ARCH_GET_GS = 0x1004
        ARCH_GET_CPUID = 0x1011 ARCH_GET_XCOMP_SUPP = 0x1021 ARCH_GET_XCOMP_PERM = 0x1022
        ARCH_REQ_XCOMP_PERM = 0x1023;
    prctl(ONE_OF): PR_SET_PDEATHSIG PR_GET_PDEATHSIG PR_GET_DUMPABLE PR_SET_DUMPABLE PR_GET_KEEPCAPS PR_SET_KEEPCAPS
        PR_SET_NAME PR_GET_NAME PR_GET_SECCOMP PR_SET_SECCOMP PR_CAPBSET_READ PR_CAPBSET_DROP PR_GET_SECUREBITS
        PR_SET_TIMERSLACK PR_GET_TIMERSLACK PR_SET_CHILD_SUBREAPER PR_GET_CHILD_SUBREAPER PR_SET_NO_NEW_PRIVS
        PR_GET_NO_NEW_PRIVS PR_SET_THP_DISABLE PR_GET_THP_DISABLE PR_CAP_AMBIENT PR_SET_VMA PR_SET_PTRACER;
    resource(ONE_OF): RLIMIT_CPU RLIMIT_FSIZE RLIMIT_DATA RLIMIT_STACK RLIMIT_CORE RLIMIT_RSS RLIMIT_NPROC RLIMIT_NOFILE
        RLIMIT_MEMLOCK RLIMIT_AS RLIMIT_LOCKS RLIMIT_SIGPENDING RLIMIT_MSGQUEUE RLIMIT_NICE RLIMIT_RTPRIO RLIMIT_RTTIME;
    who(ONE_OF): RUSAGE_SELF RUSAGE_CHILDREN RUSAGE_THREAD;
    random(FLAGS): GRND_NONBLOCK GRND_RANDOM GRND_INSECURE;
    priority(ONE_OF): PRIO_PROCESS PRIO_PGRP PRIO_USER;
    scheduler(0xff): SCHED_OTHER = 0 SCHED_FIFO SCHED_RR SCHED_BATCH SCHED_IDLE SCHED_DEADLINE SCHED_RESET_ON_FORK;
    futex(0xff): FUTEX_WAIT FUTEX_WAKE FUTEX_REQUEUE FUTEX_CMP_REQUEUE FUTEX_WAKE_OP FUTEX_LOCK_PI FUTEX_UNLOCK_PI
        FUTEX_TRYLOCK_PI FUTEX_WAIT_BITSET FUTEX_WAKE_BITSET FUTEX_WAIT_REQUEUE_PI FUTEX_CMP_REQUEUE_PI FUTEX_LOCK_PI2
        FUTEX_WAIT_PRIVATE FUTEX_WAKE_PRIVATE FUTEX_REQUEUE_PRIVATE FUTEX_CMP_REQUEUE_PRIVATE FUTEX_WAKE_OP_PRIVATE
        FUTEX_LOCK_PI_PRIVATE FUTEX_UNLOCK_PI_PRIVATE FUTEX_TRYLOCK_PI_PRIVATE FUTEX_WAIT_BITSET_PRIVATE
        FUTEX_WAKE_BITSET_PRIVATE FUTEX_WAIT_REQUEUE_PI_PRIVATE FUTEX_CMP_REQUEUE_PI_PRIVATE FUTEX_LOCK_PI2_PRIVATE
        FUTEX_CLOCK_REALTIME;
    bitset(ONE_OF): FUTEX_BITSET_MATCH_ANY;

    signals(ONE_OF): SIGHUP SIGINT SIGQUIT SIGILL SIGTRAP SIGABRT SIGBUS SIGFPE SIGKILL SIGUSR1 SIGSEGV SIGUSR2 SIGPIPE
        SIGALRM SIGTERM SIGSTKFLT SIGCHLD SIGCONT SIGSTOP SIGTSTP SIGTTIN SIGTTOU SIGURG SIGXCPU SIGXFSZ SIGVTALRM
        SIGPROF SIGWINCH SIGIO SIGPWR SIGSYS SIGRTMIN;
    how(ONE_OF): SIG_BLOCK SIG_UNBLOCK SIG_SETMASK;
    action(FLAGS): SA_RESTORER SA_ONSTACK SA_RESTART SA_NODEFER SA_RESETHAND SA_SIGINFO SA_NOCLDSTOP SA_NOCLDWAIT;
    stack_flags(FLAGS): SS_ONSTACK SS_DISABLE SS_AUTODISARM;
    origin(ONE_OF): SI_USER SI_KERNEL SI_QUEUE SI_TIMER SI_MESGQ SI_ASYNCIO SI_SIGIO SI_TKILL;
    child_code(ONE_OF): CLD_EXITED CLD_KILLED CLD_DUMPED CLD_TRAPPED CLD_STOPPED CLD_CONTINUED;
    segv_code(ONE_OF): SEGV_MAPERR SEGV_ACCERR;
    bus_code(ONE_OF): BUS_ADRALN BUS_ADRERR BUS_OBJERR;
    ill_code(ONE_OF): ILL_ILLOPC ILL_ILLOPN ILL_PRVOPC;
    fpe_code(ONE_OF): FPE_INTDIV FPE_INTOVF FPE_FLTDIV FPE_FLTOVF FPE_FLTUND FPE_FLTRES FPE_FLTINV;
    trap_code(ONE_OF): TRAP_BRKPT TRAP_TRACE;

    clock(ONE_OF): CLOCK_REALTIME CLOCK_MONOTONIC CLOCK_PROCESS_CPUTIME_ID CLOCK_THREAD_CPUTIME_ID CLOCK_MONOTONIC_RAW
        CLOCK_REALTIME_COARSE CLOCK_MONOTONIC_COARSE CLOCK_BOOTTIME CLOCK_REALTIME_ALARM CLOCK_BOOTTIME_ALARM CLOCK_TAI;
    timer(FLAGS): TIMER_ABSTIME;
    itimer(ONE_OF): ITIMER_REAL ITIMER_VIRTUAL ITIMER_PROF;

    open(O_ACCMODE): O_RDONLY O_WRONLY O_RDWR O_CREAT O_EXCL O_NOCTTY O_TRUNC O_APPEND O_NONBLOCK O_SYNC O_DSYNC
        O_DIRECT O_LARGEFILE O_NOFOLLOW O_NOATIME O_CLOEXEC O_PATH O_TMPFILE O_DIRECTORY FASYNC;
    status_flags(FLAGS): O_NONBLOCK O_DIRECT O_CLOEXEC;
    resolve(FLAGS): RESOLVE_NO_XDEV RESOLVE_NO_MAGICLINKS RESOLVE_NO_SYMLINKS RESOLVE_BENEATH RESOLVE_IN_ROOT
        RESOLVE_CACHED;
    at_flags(FLAGS): AT_SYMLINK_NOFOLLOW AT_REMOVEDIR AT_SYMLINK_FOLLOW AT_NO_AUTOMOUNT AT_EMPTY_PATH;
    access(FLAGS): F_OK R_OK W_OK X_OK;
    access_flags(FLAGS): AT_SYMLINK_NOFOLLOW AT_EACCESS AT_EMPTY_PATH;
    statx_flags(AT_STATX_SYNC_TYPE): AT_STATX_SYNC_AS_STAT AT_STATX_FORCE_SYNC AT_STATX_DONT_SYNC AT_SYMLINK_NOFOLLOW
        AT_NO_AUTOMOUNT AT_EMPTY_PATH;
    statx_mask(FLAGS): STATX_ALL STATX_BASIC_STATS STATX_TYPE STATX_MODE STATX_NLINK STATX_UID STATX_GID STATX_ATIME
        STATX_MTIME STATX_CTIME STATX_INO STATX_SIZE STATX_BLOCKS STATX_BTIME STATX_MNT_ID STATX_DIOALIGN;
    file_type(S_IFMT): S_IFREG S_IFDIR S_IFLNK S_IFCHR S_IFBLK S_IFIFO S_IFSOCK S_ISUID S_ISGID S_ISVTX;
    rename(FLAGS): RENAME_NOREPLACE RENAME_EXCHANGE RENAME_WHITEOUT;
    xattr(FLAGS): XATTR_CREATE XATTR_REPLACE;
    whence(ONE_OF): SEEK_SET SEEK_CUR SEEK_END SEEK_DATA SEEK_HOLE;
    transfer(FLAGS): RWF_HIPRI RWF_DSYNC RWF_SYNC RWF_NOWAIT RWF_APPEND;
    allocate(FLAGS): FALLOC_FL_KEEP_SIZE FALLOC_FL_PUNCH_HOLE FALLOC_FL_COLLAPSE_RANGE FALLOC_FL_ZERO_RANGE
        FALLOC_FL_INSERT_RANGE;
    file_advice(ONE_OF): POSIX_FADV_NORMAL POSIX_FADV_RANDOM POSIX_FADV_SEQUENTIAL POSIX_FADV_WILLNEED
        POSIX_FADV_DONTNEED POSIX_FADV_NOREUSE;
    splice(FLAGS): SPLICE_F_MOVE SPLICE_F_NONBLOCK SPLICE_F_MORE SPLICE_F_GIFT;
    close_range(FLAGS): CLOSE_RANGE_UNSHARE = 2 CLOSE_RANGE_CLOEXEC = 4;
    eventfd(FLAGS): EFD_SEMAPHORE EFD_CLOEXEC EFD_NONBLOCK;
    memfd(FLAGS): MFD_CLOEXEC MFD_ALLOW_SEALING MFD_HUGETLB MFD_NOEXEC_SEAL MFD_EXEC;
    fcntl(ONE_OF): F_DUPFD F_GETFD F_SETFD F_GETFL F_SETFL F_GETLK F_SETLK F_SETLKW F_SETOWN F_GETOWN F_SETSIG F_GETSIG
        F_OFD_GETLK F_OFD_SETLK F_OFD_SETLKW F_SETLEASE F_GETLEASE F_NOTIFY F_DUPFD_CLOEXEC F_SETPIPE_SZ F_GETPIPE_SZ
        F_ADD_SEALS F_GET_SEALS;
    descriptor_flags(FLAGS): FD_CLOEXEC;
    seals(FLAGS): F_SEAL_SEAL F_SEAL_SHRINK F_SEAL_GROW F_SEAL_WRITE F_SEAL_FUTURE_WRITE;
    lock_type(ONE_OF): F_RDLCK F_WRLCK F_UNLCK;
    lock_file(FLAGS): LOCK_SH LOCK_EX LOCK_NB LOCK_UN;
    ioctl(ONE_OF): TCGETS TCSETS TCSETSW TCSETSF TCGETS2 TCSETS2 TCSETSW2 TCSETSF2 TCSBRK TCXONC TCFLSH TIOCSCTTY
        TIOCNOTTY TIOCGPGRP TIOCSPGRP TIOCGSID TIOCOUTQ TIOCSTI TIOCGWINSZ TIOCSWINSZ TIOCGPTN TIOCSPTLCK FIONREAD
        FIONBIO FIOASYNC FIOCLEX FIONCLEX FICLONE FS_IOC_GETFLAGS FS_IOC_FIEMAP;
    poll_events(FLAGS): POLLIN POLLPRI POLLOUT POLLERR POLLHUP POLLNVAL POLLRDNORM POLLRDBAND POLLWRNORM POLLWRBAND
        POLLRDHUP;
    epoll_flags(FLAGS): EPOLL_CLOEXEC;
    epoll_change(ONE_OF): EPOLL_CTL_ADD EPOLL_CTL_DEL EPOLL_CTL_MOD;
    epoll_events(FLAGS): EPOLLIN EPOLLPRI EPOLLOUT EPOLLERR EPOLLHUP EPOLLRDNORM EPOLLWRNORM EPOLLRDHUP EPOLLEXCLUSIVE
        EPOLLWAKEUP EPOLLONESHOT EPOLLET;
    family(ONE_OF): AF_UNIX = 1 AF_INET = 2 AF_INET6 = 10 AF_NETLINK = 16 AF_PACKET = 17;
    socket(0xf): SOCK_STREAM = 1 SOCK_DGRAM = 2 SOCK_RAW = 3 SOCK_SEQPACKET = 5 SOCK_CLOEXEC = 0x80000
        SOCK_NONBLOCK = 0x800;
}

pub struct SignalName(pub i32);

impl fmt::Display for SignalName {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let name = set("signals").and_then(|signals| signals.split(self.0 as u64).0.pop());
        match (name, self.0) {
            (Some(name), _) => f.write_str(name),
            (None, number @ 33..=64) => write!(f, "SIGRT_{}", number - SIGRTMIN as i32),
            (None, number) => write!(f, "{number}"),
        }
    }
}

/// The C library's words for each error.
const MEANINGS: &str = "\
    EPERM Operation not permitted;ENOENT No such file or directory;ESRCH No such process;\
    EINTR Interrupted system call;EIO Input/output error;ENXIO No such device or address;\
    E2BIG Argument list too long;ENOEXEC Exec format error;EBADF Bad file descriptor;ECHILD No child processes;\
    EAGAIN Resource temporarily unavailable;ENOMEM Cannot allocate memory;EACCES Permission denied;\
    EFAULT Bad address;ENOTBLK Block device required;EBUSY Device or resource busy;EEXIST File exists;\
    EXDEV Invalid cross-device link;ENODEV No such device;ENOTDIR Not a directory;EISDIR Is a directory;\
    EINVAL Invalid argument;ENFILE Too many open files in system;EMFILE Too many open files;\
    ENOTTY Inappropriate ioctl for device;ETXTBSY Text file busy;EFBIG File too large;\
    ENOSPC No space left on device;ESPIPE Illegal seek;EROFS Read-only file system;EMLINK Too many links;\
    EPIPE Broken pipe;EDOM Numerical argument out of domain;ERANGE Numerical result out of range;\
    EDEADLK Resource deadlock avoided;ENAMETOOLONG File name too long;ENOLCK No locks available;\
    ENOSYS Function not implemented;ENOTEMPTY Directory not empty;ELOOP Too many levels of symbolic links;\
    ENOMSG No message of desired type;EIDRM Identifier removed;ENODATA No data available;ETIME Timer expired;\
    EOVERFLOW Value too large for defined data type;EBADFD File descriptor in bad state;\
    ELIBBAD Accessing a corrupted shared library;EILSEQ Invalid or incomplete multibyte or wide character;\
    ENOTSOCK Socket operation on non-socket;EDESTADDRREQ Destination address required;EMSGSIZE Message too long;\
    EPROTONOSUPPORT Protocol not supported;EOPNOTSUPP Operation not supported;\
    EAFNOSUPPORT Address family not supported by protocol;ENETUNREACH Network is unreachable;\
    ECONNRESET Connection reset by peer;ENOTCONN Transport endpoint is not connected;ETIMEDOUT Connection timed out;\
    ECONNREFUSED Connection refused;ESTALE Stale file handle;EDQUOT Disk quota exceeded;\
    ECANCELED Operation canceled;EOWNERDEAD Owner died";

/// What follows the `=` of a call that failed.
pub fn failure(error: Errno) -> String {
    let meaning = |name: &str| MEANINGS.split(';').find_map(|entry| entry.strip_prefix(name)?.strip_prefix(' '));
    match (error, error.name().map(|name| (name, meaning(name)))) {
        (Errno::RESTART, _) => "? ERESTARTSYS (To be restarted if SA_RESTART is set)".into(),
        (Errno::RESTART_ALWAYS, _) => "? ERESTARTNOINTR (To be restarted)".into(),
        (Errno::RESTART_UNHANDLED, _) => "? ERESTARTNOHAND (To be restarted if no handler)".into(),
        (_, Some((name, Some(meaning)))) => format!("-1 {name} ({meaning})"),
        (_, Some((name, None))) => format!("-1 {name}"),
        (_, None) => format!("-1 (errno {})", error.0),
    }
}
