// Calls whose trace must read as strace's does. They follow `close(-42)`. The argument picks a story.
#include <fcntl.h>
#include <linux/futex.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/select.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#define CALL(name, ...) syscall(SYS_##name, __VA_ARGS__)
#define BAD 8L

static char room[4096];

static void files(void) {
    struct stat status;
    CALL(umask, 022);
    const char *name = "a \"name\"\n\033[0m that is longer than 32 bytes";
    long fd = CALL(openat, AT_FDCWD, name, O_RDWR | O_CREAT | O_CLOEXEC, 0640);
    CALL(write, fd, "tab\t\0" "1\0x\377\\ and more than fits in 32 bytes", 41L);
    CALL(lseek, fd, -41L, SEEK_END);
    CALL(read, fd, room, 4L);
    CALL(readv, fd, (struct iovec[]){{room, 3}, {room + 8, 100}}, 2);
    CALL(writev, fd, (struct iovec[]){{"one", 3}, {"", 0}}, 2);
    CALL(pread64, fd, room, 100L, 40L);
    CALL(newfstatat, fd, "", &status, AT_EMPTY_PATH);
    CALL(stat, "/dev/null", &status);
    CALL(stat, "missing", &status);
    CALL(open, "missing", O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
    CALL(access, ".", R_OK | X_OK);
    CALL(fcntl, fd, F_GETFD);
    CALL(fcntl, fd, F_GETFL);
    CALL(fcntl, fd, F_SETLK, &(struct flock){.l_type = F_WRLCK, .l_len = 7});
    CALL(ioctl, fd, TCGETS, room);
    CALL(mkdir, "folder", 0755);
    CALL(symlink, "folder", "link");
    CALL(readlink, "link", room, 64L);
    CALL(unlinkat, AT_FDCWD, "folder", AT_REMOVEDIR);
}

static void waiting(void) {
    int ends[2], word = 1;
    CALL(pipe2, ends, O_CLOEXEC);
    CALL(poll, (struct pollfd[]){{ends[0], POLLIN, 0}, {ends[1], POLLOUT, 0}}, 2, -1);
    CALL(poll, (struct pollfd[]){{ends[0], POLLIN, 0}}, 1, 1);
    CALL(select, ends[1] + 1, &(long){1 << ends[0]}, &(long){1 << ends[1]}, NULL, NULL);
    long epoll = CALL(epoll_create1, EPOLL_CLOEXEC);
    CALL(epoll_ctl, epoll, EPOLL_CTL_ADD, ends[1], &(struct epoll_event){EPOLLOUT | EPOLLET, {.u64 = 7}});
    CALL(epoll_wait, epoll, room, 4, 0);
    CALL(futex, &word, FUTEX_WAIT_PRIVATE, 1, &(struct timespec){0, 1000});
    CALL(futex, &word, FUTEX_WAIT_BITSET_PRIVATE | FUTEX_CLOCK_REALTIME, 0, NULL, NULL, FUTEX_BITSET_MATCH_ANY);
    CALL(futex, &word, FUTEX_WAKE, 1);
    CALL(clock_nanosleep, CLOCK_MONOTONIC, TIMER_ABSTIME, &(struct timespec){1, 2}, NULL);
}

static void memory_and_limits(void) {
    long at = CALL(mmap, NULL, 8192L, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0L);
    CALL(mprotect, at, 4096L, PROT_NONE);
    CALL(madvise, at, 4096L, MADV_DONTNEED);
    CALL(munmap, at, 8192L);
    CALL(prlimit64, 0, RLIMIT_CORE, &(struct rlimit){0, 0}, NULL);
    CALL(prlimit64, 0, RLIMIT_STACK, NULL, room);
    CALL(prctl, PR_SET_NAME, "traced");
}

static void bad_input(void) {
    CALL(open, BAD, O_RDONLY);
    CALL(write, -1, BAD, 5L);
    CALL(writev, -1, BAD, 1000000);
    CALL(nanosleep, BAD, NULL);
    CALL(rt_sigaction, SIGUSR1, BAD, NULL, 8L);
    CALL(execve, "missing", (char *[]){"a", "b c", NULL}, (char *[]){"A=1", NULL});
    CALL(execve, BAD, BAD, BAD);
    CALL(wait4, -1, room, WNOHANG | WUNTRACED, NULL);
    syscall(999, 1L, 2L, 3L, 4L, 5L, 0L);
}

static void ignore(int signal) {}

static void signals(void) {
    struct sigaction action = {.sa_handler = ignore, .sa_flags = SA_RESTART};
    sigaddset(&action.sa_mask, SIGINT);
    sigaction(SIGUSR1, &action, NULL);
    raise(SIGUSR1);
    raise(SIGWINCH);
    CALL(rt_sigprocmask, SIG_SETMASK, &(long){~(1L << 32)}, room, 8L);
    kill(getpid(), SIGUSR1);
    CALL(rt_sigsuspend, &(long){0}, 8L);
    CALL(rt_sigprocmask, SIG_SETMASK, &(long){0}, NULL, 8L);
}

static int channel[2];

static void *reader(void *unused) {
    CALL(read, channel[0], room, 10L);
    return NULL;
}

// The trace itself tells the test when to close the standard input.
static void threads(void) {
    pthread_t thread;
    CALL(pipe, channel);
    pthread_create(&thread, NULL, reader, NULL);
    CALL(read, 0, room, 1L);
    CALL(write, channel[1], "go", 2L);
    pthread_join(thread, NULL);
    if (fork() == 0) _exit(5);
    wait(&(int){0});
}

// None of these calls blocks or does harm with such arguments.
static void wild(void) {
    static const long calls[] = {
        SYS_read, SYS_write, SYS_readv, SYS_writev, SYS_open, SYS_openat2, SYS_stat, SYS_statx, SYS_getcwd, SYS_execve,
        SYS_rt_sigaction, SYS_sched_setaffinity, SYS_getgroups, SYS_epoll_ctl, SYS_utimensat, SYS_setxattr, SYS_clone3,
    };
    static const long values[] = {-1, BAD, 1L << 46, 1L << 63};
    for (size_t call = 0; call < sizeof calls / sizeof *calls; call++)
        for (int mix = 0; mix < 64; mix++) {
            long a = values[mix & 3], b = values[mix >> 2 & 3], c = values[mix >> 4];
            syscall(calls[call], a | 1 << 20, b, c, b, c, a);
        }
}

int main(int count, char **words) {
    const char *story = count > 1 ? words[1] : "";
    if (!strcmp(story, "threads")) return threads(), 0;
    if (!strcmp(story, "wild")) return wild(), 0;
    close(-42);
    files();
    waiting();
    memory_and_limits();
    bad_input();
    signals();
    close(2);
    dup2(open("/dev/null", O_WRONLY), 2);
    if (!strcmp(story, "fault")) *(volatile long *)(long)count = 0;
    if (!strcmp(story, "term")) raise(SIGTERM);
    _exit(3);
}
