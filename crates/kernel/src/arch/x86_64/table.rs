//! The system calls, each with its handler.

use crate::{syscalls::*, task::Task};
use ::syscalls::x86_64::Sysno;
use core::ffi::CStr;
use holm_base::Result;

macro_rules! table {
    ($($name:ident = $handler:path;)*) => {
        /// Indexed by number.
        static TABLE: [fn(&mut Task) -> Result<usize>; LENGTH] = {
            let mut table = [missing as fn(&mut Task) -> _; LENGTH];
            $(table[Sysno::$name as usize] = |task| Handler::call($handler, task);)*
            table
        };
    };
}

const LENGTH: usize = Sysno::fchmodat2 as usize + 1;

pub fn name(number: usize) -> Option<&'static str> {
    // Text in place, since a table of pointers would cost a relocation for each name at every start.
    static NAMES: [[u8; 32]; Sysno::last() as usize + 1] = {
        let mut names = [[0; 32]; Sysno::last() as usize + 1];
        let mut number = 0;
        while number < names.len() {
            if let Some(call) = Sysno::new(number) {
                names[number].split_at_mut(call.name().len()).0.copy_from_slice(call.name().as_bytes());
            }
            number += 1;
        }
        names
    };
    CStr::from_bytes_until_nul(NAMES.get(number)?).ok()?.to_str().ok().filter(|name| !name.is_empty())
}

/// Makes the call whose arguments are in the task's registers.
#[inline(always)]
pub fn call(task: &mut Task, number: usize) -> Result<usize> {
    // Like Linux, it reads the low half of the number.
    TABLE.get(number as u32 as usize).map_or(missing as fn(&mut Task) -> _, |handler| *handler)(task)
}

table! {
    mmap = memory::mmap;
    munmap = memory::munmap;
    mprotect = memory::mprotect;
    mremap = memory::mremap;
    madvise = memory::madvise;
    brk = memory::brk;
    mincore = memory::mincore;
    msync = memory::msync;
    mlock = memory::mlock;
    mlock2 = memory::mlock2;
    munlock = memory::munlock;
    mlockall = memory::mlockall;
    munlockall = memory::munlockall;
    membarrier = memory::membarrier;
    mbind = memory::mbind;
    set_mempolicy = memory::set_mempolicy;
    get_mempolicy = memory::get_mempolicy;
    pkey_alloc = memory::pkey_alloc;
    pkey_free = memory::pkey_free;
    pkey_mprotect = memory::pkey_mprotect;

    clone = process::clone;
    clone3 = process::clone3;
    fork = process::fork;
    vfork = process::vfork;
    execve = process::execve;
    execveat = process::execveat;
    exit = process::exit;
    exit_group = process::exit_group;
    wait4 = process::wait4;
    waitid = process::waitid;
    set_tid_address = process::set_tid_address;
    arch_prctl = super::arch_prctl;

    getpid = identity::getpid;
    gettid = identity::gettid;
    getppid = identity::getppid;
    getpgid = identity::getpgid;
    getpgrp = identity::getpgrp;
    setpgid = identity::setpgid;
    getsid = identity::getsid;
    setsid = identity::setsid;
    getuid = identity::getuid;
    geteuid = identity::getuid;
    getgid = identity::getgid;
    getegid = identity::getgid;
    getresuid = identity::getresuid;
    getresgid = identity::getresgid;
    getgroups = identity::getgroups;
    setuid = identity::setuid;
    setgid = identity::setgid;
    setreuid = identity::setreuid;
    setregid = identity::setregid;
    setresuid = identity::setresuid;
    setresgid = identity::setresgid;
    setfsuid = identity::getuid;
    setfsgid = identity::getgid;
    setgroups = identity::refuse;
    capget = identity::capget;
    capset = identity::capset;

    sched_yield = sched::sched_yield;
    sched_getaffinity = sched::sched_getaffinity;
    sched_setaffinity = sched::sched_setaffinity;
    getcpu = sched::getcpu;
    rseq = sched::rseq;
    getpriority = sched::getpriority;
    setpriority = sched::setpriority;
    sched_getscheduler = sched::sched_getscheduler;
    sched_setscheduler = sched::sched_setscheduler;
    sched_getparam = sched::sched_getparam;
    sched_setparam = sched::sched_setparam;
    sched_rr_get_interval = sched::sched_rr_get_interval;
    sched_get_priority_max = sched::sched_get_priority_max;
    sched_get_priority_min = sched::sched_get_priority_min;

    futex = futex::futex;
    get_robust_list = futex::get_robust_list;
    set_robust_list = futex::set_robust_list;

    rt_sigaction = signal::rt_sigaction;
    rt_sigprocmask = signal::rt_sigprocmask;
    rt_sigpending = signal::rt_sigpending;
    rt_sigsuspend = signal::rt_sigsuspend;
    rt_sigtimedwait = signal::rt_sigtimedwait;
    rt_sigreturn = super::frame::rt_sigreturn;
    sigaltstack = signal::sigaltstack;
    pause = signal::pause;
    kill = signal::kill;
    tkill = signal::tkill;
    tgkill = signal::tgkill;
    rt_sigqueueinfo = signal::rt_sigqueueinfo;
    rt_tgsigqueueinfo = signal::rt_tgsigqueueinfo;

    clock_gettime = time::clock_gettime;
    clock_getres = time::clock_getres;
    gettimeofday = time::gettimeofday;
    time = time::time;
    nanosleep = time::nanosleep;
    clock_nanosleep = time::clock_nanosleep;
    alarm = time::alarm;
    getitimer = time::getitimer;
    setitimer = time::setitimer;
    timer_create = time::timer_create;
    timer_settime = time::timer_settime;
    timer_gettime = time::timer_gettime;
    timer_getoverrun = time::timer_getoverrun;
    timer_delete = time::timer_delete;

    uname = system::uname;
    sysinfo = system::sysinfo;
    getrandom = system::getrandom;
    getrusage = system::getrusage;
    times = system::times;
    getrlimit = system::getrlimit;
    setrlimit = system::setrlimit;
    prlimit64 = system::prlimit64;
    prctl = system::prctl;
    personality = system::personality;
    socket = system::socket;
    socketpair = socket::socketpair;
    sendto = socket::sendto;
    sendmsg = socket::sendmsg;
    recvfrom = socket::recvfrom;
    recvmsg = socket::recvmsg;
    shutdown = socket::shutdown;
    getsockopt = socket::getsockopt;
    setsockopt = socket::setsockopt;
    getsockname = socket::getsockname;
    getpeername = socket::getsockname;

    chroot = identity::refuse;
    mount = identity::refuse;
    umount2 = identity::refuse;
    pivot_root = identity::refuse;
    sethostname = identity::refuse;
    setdomainname = identity::refuse;
    settimeofday = identity::refuse;
    clock_settime = identity::refuse;
    reboot = identity::refuse;
    swapon = identity::refuse;
    swapoff = identity::refuse;
    init_module = identity::refuse;
    finit_module = identity::refuse;
    delete_module = identity::refuse;
    acct = identity::refuse;
    iopl = identity::refuse;
    ioperm = identity::refuse;
    setns = identity::refuse;

    read = read_write::read;
    write = read_write::write;
    pread64 = read_write::pread64;
    pwrite64 = read_write::pwrite64;
    readv = read_write::readv;
    writev = read_write::writev;
    preadv = read_write::preadv;
    pwritev = read_write::pwritev;
    preadv2 = read_write::preadv2;
    pwritev2 = read_write::pwritev2;
    lseek = read_write::lseek;
    getdents64 = read_write::getdents64;
    getdents = read_write::getdents;
    ftruncate = read_write::ftruncate;
    fallocate = read_write::fallocate;
    fadvise64 = read_write::fadvise64;
    readahead = read_write::readahead;
    fsync = read_write::fsync;
    sync_file_range = read_write::sync_file_range;
    sync = read_write::sync;
    syncfs = read_write::syncfs;
    fdatasync = read_write::fsync;

    openat = descriptor::openat;
    open = descriptor::open;
    creat = descriptor::creat;
    openat2 = descriptor::openat2;
    close = descriptor::close;
    close_range = descriptor::close_range;
    dup = descriptor::dup;
    dup2 = descriptor::dup2;
    dup3 = descriptor::dup3;
    fcntl = descriptor::fcntl;
    ioctl = descriptor::ioctl;
    flock = descriptor::flock;
    pipe = descriptor::pipe;
    pipe2 = descriptor::pipe2;
    eventfd = descriptor::eventfd;
    eventfd2 = descriptor::eventfd2;
    memfd_create = descriptor::memfd_create;

    newfstatat = file_status::newfstatat;
    stat = file_status::stat;
    lstat = file_status::lstat;
    fstat = file_status::fstat;
    statx = file_status::statx;
    access = file_status::access;
    faccessat = file_status::faccessat;
    faccessat2 = file_status::faccessat2;
    readlink = file_status::readlink;
    readlinkat = file_status::readlinkat;
    statfs = file_status::statfs;
    fstatfs = file_status::fstatfs;

    getcwd = folder::getcwd;
    chdir = folder::chdir;
    fchdir = folder::fchdir;
    umask = folder::umask;
    mkdir = folder::mkdir;
    mkdirat = folder::mkdirat;
    mknod = folder::mknod;
    mknodat = folder::mknodat;
    symlink = folder::symlink;
    symlinkat = folder::symlinkat;
    link = folder::link;
    linkat = folder::linkat;
    unlink = folder::unlink;
    rmdir = folder::rmdir;
    unlinkat = folder::unlinkat;
    rename = folder::rename;
    renameat = folder::renameat;
    renameat2 = folder::renameat2;

    chmod = attribute::chmod;
    fchmod = attribute::fchmod;
    fchmodat = attribute::fchmodat;
    fchmodat2 = attribute::fchmodat2;
    chown = attribute::chown;
    lchown = attribute::lchown;
    fchown = attribute::fchown;
    fchownat = attribute::fchownat;
    utimensat = attribute::utimensat;
    futimesat = attribute::futimesat;
    utimes = attribute::utimes;
    utime = attribute::utime;
    truncate = attribute::truncate;
    getxattr = attribute::getxattr;
    listxattr = attribute::listxattr;
    setxattr = attribute::setxattr;
    removexattr = attribute::removexattr;
    lgetxattr = attribute::lgetxattr;
    llistxattr = attribute::llistxattr;
    lsetxattr = attribute::lsetxattr;
    lremovexattr = attribute::lremovexattr;
    fgetxattr = attribute::fgetxattr;
    flistxattr = attribute::flistxattr;
    fsetxattr = attribute::fsetxattr;
    fremovexattr = attribute::fremovexattr;

    poll = poll::poll;
    ppoll = poll::ppoll;
    select = poll::select;
    pselect6 = poll::pselect6;
    epoll_create = poll::epoll_create;
    epoll_create1 = poll::epoll_create1;
    epoll_ctl = poll::epoll_ctl;
    epoll_wait = poll::epoll_wait;
    epoll_pwait = poll::epoll_pwait;
    epoll_pwait2 = poll::epoll_pwait2;

    sendfile = splice::sendfile;
    splice = splice::splice;
    tee = splice::tee;
    vmsplice = splice::vmsplice;
    copy_file_range = splice::copy_file_range;
}
