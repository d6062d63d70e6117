// What test guests share. A guest exits 0 if all is as on Linux; a failed check names its line and exits 1.
#pragma once

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define PAGE 4096L
#define MIB (1L << 20)
#define GIB (1L << 30)
#define MS 1000000L // in nanoseconds
#define RW (PROT_READ | PROT_WRITE)
#define COUNT(array) ((int)(sizeof(array) / sizeof *(array)))

#define FAIL(format, ...) (fprintf(stderr, "%s:%d: " format "\n", __FILE__, __LINE__, ##__VA_ARGS__), _exit(1))
#define CHECK(condition) ((condition) ? (void)0 : FAIL("%s is false (errno: %m)", #condition))
#define EQ(got, want) ({ long got_ = (long)(got), want_ = (long)(want); \
    if (got_ != want_) FAIL("%s is %ld (%#lx), not %s = %ld (errno: %m)", #got, got_, got_, #want, want_); })
#define STREQ(got, want) ({ const char *got_text_ = (got), *want_text_ = (want); \
    if (!got_text_ || strcmp(got_text_, want_text_)) FAIL("%s is \"%s\", not \"%s\"", #got, got_text_ ?: "", want_text_); })
// Yields the result of a call that must not give -1.
#define OK(call) ({ __auto_type ok_ = (call); if ((long)ok_ == -1) FAIL("%s: %m", #call); ok_; })
#define FAILS(call, error) ({ errno = 0; long failed_ = (long)(call); \
    if (failed_ != -1 || errno != (error)) FAIL("%s gave %ld (errno: %m), not %s", #call, failed_, #error); })
// Waits for what another thread or process is about to do.
#define UNTIL(condition) ({ for (long limit_ = now() + 20000 * MS; !(condition); sleep_ms(1)) \
    if (now() > limit_) FAIL("%s never came true", #condition); })
// Runs the statements in a new process and yields its id.
#define CHILD(...) ({ fflush(NULL); pid_t child_ = OK(fork()); if (!child_) { __VA_ARGS__; _exit(0); } child_; })
#define CHILD_PASSES(...) ({ pid_t passes_ = CHILD(__VA_ARGS__); EQ(end_of(passes_), 0); })

// For when Linux itself lacks what the guest needs.
static inline void cannot_run(const char *why) {
    fprintf(stderr, "%s\n", why);
    _exit(77);
}

static inline long nanoseconds(clockid_t clock) {
    struct timespec time;
    OK(clock_gettime(clock, &time));
    return time.tv_sec * 1000 * MS + time.tv_nsec;
}

static inline long now(void) { return nanoseconds(CLOCK_MONOTONIC); }
static inline struct timespec timespec_of(long ns) { return (struct timespec){ns / (1000 * MS), ns % (1000 * MS)}; }
static inline struct timespec in_ms(clockid_t clock, long ms) { return timespec_of(nanoseconds(clock) + ms * MS); }

static inline void sleep_ms(long ms) {
    struct timespec left = timespec_of(ms * MS);
    while (nanosleep(&left, &left)) EQ(errno, EINTR);
}

// Sends SIGALRM at this period; 0 stops it. It repeats, so one arrives while the guest is blocked, however late.
static inline void alarm_every_us(long us) { OK(setitimer(ITIMER_REAL, &(struct itimerval){{0, us}, {0, us}}, NULL)); }

// Reaps a child, and returns its exit code or minus the signal that killed it.
static inline int end_of(pid_t child) {
    int status;
    while (waitpid(child, &status, 0) != child) EQ(errno, EINTR);
    return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
}

static inline void no_core_dumps(void) { OK(setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0})); }
static inline pid_t tid(void) { return syscall(SYS_gettid); }

static inline pthread_t start(void *(*body)(void *), void *argument) {
    pthread_t thread;
    EQ(pthread_create(&thread, NULL, body, argument), 0);
    return thread;
}

static inline void *join(pthread_t thread) {
    void *result;
    EQ(pthread_join(thread, &result), 0);
    return result;
}

static inline void pin_to(int cpu) {
    cpu_set_t set;
    CPU_ZERO(&set);
    CPU_SET(cpu, &set);
    OK(sched_setaffinity(0, sizeof set, &set));
}

// Makes this thread and those it starts compete for one CPU.
static inline void share_one_cpu(void) { pin_to(OK(sched_getcpu())); }

static inline void handle(int number, void (*handler)(int, siginfo_t *, void *), int flags) {
    OK(sigaction(number, &(struct sigaction){.sa_sigaction = handler, .sa_flags = SA_SIGINFO | flags}, NULL));
}

static inline void do_nothing(int number, siginfo_t *info, void *context) {}

static inline sigset_t set_of(int number) {
    sigset_t set;
    sigemptyset(&set);
    if (number) sigaddset(&set, number);
    return set;
}

static inline void mask(int how, int number) {
    sigset_t set = set_of(number);
    EQ(pthread_sigmask(how, &set, NULL), 0);
}

static inline bool is_blocked(int number) {
    sigset_t set;
    EQ(pthread_sigmask(SIG_BLOCK, NULL, &set), 0);
    return sigismember(&set, number);
}

static inline bool is_pending(int number) {
    sigset_t set;
    OK(sigpending(&set));
    return sigismember(&set, number);
}

static inline void *map(size_t size) { return OK(mmap(NULL, size, RW, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)); }
static inline void *map_shared(size_t size) { return OK(mmap(NULL, size, RW, MAP_SHARED | MAP_ANONYMOUS, -1, 0)); }

static inline bool is_all(const void *bytes, int value, size_t size) {
    const unsigned char *first = bytes;
    return *first == value && !memcmp(first, first + 1, size - 1);
}

// The whole of a small file, valid until the thread's next call.
static inline char *contents(const char *path) {
    static _Thread_local char *text;
    if (!text) text = malloc(MIB);
    int file = open(path, O_RDONLY);
    if (file < 0) FAIL("cannot open %s: %m", path);
    size_t length = 0;
    for (ssize_t got; (got = OK(read(file, text + length, MIB - 1 - length)));) length += got;
    text[length] = 0;
    OK(close(file));
    return text;
}

// Likewise for the target of a symbolic link.
static inline char *target_of(const char *path) {
    static _Thread_local char text[PAGE];
    ssize_t length = readlink(path, text, sizeof text - 1);
    if (length < 0) FAIL("cannot read the link %s: %m", path);
    text[length] = 0;
    return text;
}

#define TEXT(...) ({ char *text_; OK(asprintf(&text_, __VA_ARGS__)); text_; })
#define PUT(file, text) EQ(write(file, text, strlen(text)), strlen(text))
// Requires that one read gives exactly this text.
#define GET(file, text) ({ char read_[256] = ""; OK(read(file, read_, sizeof read_ - 1)); STREQ(read_, text); })

static inline void create(const char *path, const char *text, mode_t mode) {
    int file = OK(open(path, O_WRONLY | O_CREAT | O_TRUNC, mode));
    PUT(file, text);
    OK(close(file));
}
